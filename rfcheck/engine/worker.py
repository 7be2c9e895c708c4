"""What a worker process does with each parcel. It serves one job."""

import pickle
import traceback
import warnings
from importlib import import_module
from typing import Any

import numpy as np

from rfcheck.engine import parcels
from rfcheck.engine.executor import keep_to_one_core
from rfcheck.engine.parcels import Parcel, Reply, installation
from rfcheck.engine.serialisation import Unserialisable, pack, unpack
from rfcheck.engine.user_program import ProgramReader
from rfcheck.mdp.model import MDP
from rfcheck.native.fingerprint import Answers, snapshot
from rfcheck.native.user_code import SlowCodeWarning


class _Worker:
    def __init__(self) -> None:
        self._program, self._instalments = ProgramReader(), set[str]()
        self._models: dict[str, MDP] = {}  # those of the last parcel, which are not sent again
        self._answers: Answers = {}

    def reply_to(self, parcel: Parcel) -> bytes:
        try:
            reply = Reply(self._run(*self._open(parcel)))
        except BaseException as error:
            reply = Reply(None, error, traceback.format_exc())
        names = {id(value): name for name, value in self._program.objects.items()}
        try:
            return pack(reply, lambda value: names.get(id(value)))
        except Exception as error:  # an object refuses with any type of error
            return pack(Reply(error=Unserialisable(f"A worker cannot send back {reply.error or 'a result'}: {error}")))

    def _open(self, parcel: Parcel) -> Any:
        if (needed := parcel.parts["installation"]) not in (b"", installation()):
            raise Unserialisable(
                f"A worker has {installation().decode()}, and the job has {needed.decode()}. "
                "Install the same on every machine."
            )
        try:
            models = {}
            for name, part in parcel.parts.items():
                if name.startswith("model"):
                    models[name] = self._models.get(name) or pickle.loads(part)
                elif name.startswith("program") and name not in self._instalments:
                    self._program.read(part)
                    self._instalments.add(name)
            self._models = models
            return unpack(parcel.task, self._program.objects | models)
        except ImportError as error:
            raise Unserialisable(f"A worker lacks a library that the algorithm uses: {error}.") from None
        except Exception as error:
            raise Unserialisable(f"A worker cannot load the algorithm: {error}.") from None

    def _run(self, function: Any, arguments: tuple[Any, ...], settings: tuple[Any, ...], numpy_errors: Any) -> Any:
        for variable, value in zip(parcels.JOB_SETTINGS, settings, strict=True):
            variable.set(value)
        with warnings.catch_warnings(), np.errstate(**numpy_errors), snapshot(self._answers):
            warnings.simplefilter("ignore", SlowCodeWarning)  # the sender has said it
            return function(*arguments)


import_module("rfcheck.lemmas")  # it and `claims` import each other, which works only in this order
_WORKER = _Worker()


def reply_to(parcel: Parcel) -> bytes:
    keep_to_one_core()
    return _WORKER.reply_to(parcel)
