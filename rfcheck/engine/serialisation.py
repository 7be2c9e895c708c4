"""Packs work for another process. The user's own code travels by value, so a worker needs none of their files."""

import io
import pickle
import sys
import uuid
import warnings
from collections.abc import Callable, Sequence
from functools import lru_cache
from importlib import import_module
from types import ModuleType
from typing import Any

import cloudpickle
from numba.extending import is_jitted

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.errors import InputError
from rfcheck.mdp.model import MDP
from rfcheck.native.fingerprint import Answers, once_per_job, snapshot
from rfcheck.native.origins import origin_of_module, source_digest
from rfcheck.native.user_code import SlowCodeWarning


class Unserialisable(InputError):
    """The work holds something that cannot be sent to another process."""


class _Packer(cloudpickle.Pickler):
    root: Any = None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Algorithm | MDP) and value is not self.root:
            return _unpacked_once, (_packed_once(value), _job_token())
        if is_jitted(value) and origin_of_module(value.__module__) == "rfcheck":
            return _member, (value.__module__, value.__name__)  # by name, so that the worker uses its kernel cache
        return super().reducer_override(value)


def _packed(value: Any) -> bytes:
    buffer = io.BytesIO()
    packer = _Packer(buffer)
    packer.root = value
    packer.dump(value)
    return buffer.getvalue()


@once_per_job
def _packed_once(value: Algorithm | MDP) -> bytes:
    return _packed(value)


@once_per_job
def _job_token() -> str:
    """So that a job's tasks share what a worker has worked out, and no later job meets any of it."""
    return uuid.uuid4().hex


def pack_tasks(function: Callable[..., Any], tasks: Sequence[tuple[Any, ...]]) -> list[bytes]:
    """Each task with its function, for `run_packed`."""
    already = cloudpickle.list_registry_pickle_by_value()
    users = [
        module
        for name, module in list(sys.modules.items())
        if type(module) is ModuleType and module.__name__ == name not in already and origin_of_module(module) == "user"
    ]
    for module in users:
        cloudpickle.register_pickle_by_value(module)
    try:
        return [pickle.dumps((source_digest(), _job_token(), _packed((function, task)))) for task in tasks]
    except (pickle.PicklingError, TypeError, ValueError, AttributeError) as error:
        raise Unserialisable(f"The algorithm cannot be sent to another process: {error}") from None
    finally:
        for module in users:
            cloudpickle.unregister_pickle_by_value(module)


def run_packed(packed: bytes) -> Any:
    """What a worker does with a task."""
    digest, job, content = pickle.loads(packed)
    if digest != source_digest():
        raise Unserialisable("A worker has another copy of rfcheck than this one. Install the same on every machine.")
    try:
        function, task = pickle.loads(content)
    except ImportError as error:
        raise Unserialisable(f"A worker lacks a library that the algorithm uses: {error}.") from None
    with warnings.catch_warnings(), snapshot(_answers_of(job)):
        warnings.simplefilter("ignore", SlowCodeWarning)  # the sender has said it
        return function(*task)


@lru_cache(maxsize=1)
def _answers_of(job: str) -> Answers:
    return {}


@lru_cache(maxsize=64)
def _unpacked_once(content: bytes, job: str) -> Algorithm | MDP:
    """The same object in each task, so that what is known of it is worked out once."""
    return pickle.loads(content)


def _member(module: str, name: str) -> Any:
    return getattr(import_module(module), name)
