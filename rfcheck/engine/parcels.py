"""What is sent to a worker for one task, and what comes back."""

import pickle
import sys
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from itertools import count
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.engine.serialisation import Unserialisable, pack, unpack
from rfcheck.engine.user_program import ProgramWriter, is_users_code
from rfcheck.errors import InputError
from rfcheck.mdp.model import MDP
from rfcheck.native.origins import source_digest
from rfcheck.shadowing.fallback import DISTRUSTED

# A job's small settings. Each task runs with the values that these had when it was handed out, wherever it runs, and
# they are part of a checkpoint's key. Each needs a default.
JOB_SETTINGS: tuple[ContextVar[Any], ...] = (DISTRUSTED,)


class Parcel(NamedTuple):
    """A task, and the parts that it shares with others: the program's instalments, in order, and its models."""

    task: bytes
    parts: dict[str, bytes]


class Reply(NamedTuple):
    result: Any = None
    error: BaseException | None = None
    traceback: str = ""


def job_settings() -> tuple[Any, ...]:
    return tuple(variable.get() for variable in JOB_SETTINGS)


def installation() -> bytes:
    """What a worker must have in common with the sender. Bytecode differs between versions of Python."""
    return f"Python {sys.version_info.major}.{sys.version_info.minor} and rfcheck {source_digest()[:12]}".encode()


class Sender:
    """Packs the tasks of one job. The program and each model are packed once."""

    def __init__(self) -> None:
        self._program = ProgramWriter()
        self._parts = {"installation": installation()}
        self._models: WeakKeyDictionary[MDP, tuple[str, bytes]] = WeakKeyDictionary()
        self._numbers = count()

    def parcels(self, function: Callable[..., Any], tasks: Sequence[tuple[Any, ...]]) -> list[Parcel]:
        try:
            parcels = [self._parcel((function, task, job_settings(), np.geterr())) for task in tasks]
            if (instalment := self._program.instalment()) is not None:
                self._parts[f"program {next(self._numbers)}"] = instalment
        except Exception as error:  # an object refuses with any type of error
            raise Unserialisable(f"The algorithm cannot be sent to another process: {error}") from None
        return [Parcel(task, self._parts | models) for task, models in parcels]

    def _parcel(self, content: Any) -> Parcel:
        models = {}

        def name_of(value: Any) -> str | None:
            if isinstance(value, MDP):
                if value not in self._models:
                    self._models[value] = f"model {next(self._numbers)}", pickle.dumps(value)
                name, models[name] = self._models[value]
                return name
            return self._program.name_of(value) if isinstance(value, Algorithm) or is_users_code(value) else None

        return Parcel(pack(content, name_of), models)

    def result(self, content: bytes) -> Any:
        """What the task returned. If it raised an exception, that is raised here."""
        reply: Reply = unpack(content, self._program.objects)
        if reply.error is None:
            return reply.result
        if isinstance(reply.error, InputError):
            raise reply.error
        raise reply.error from RuntimeError(f"On a worker:\n{reply.traceback}")
