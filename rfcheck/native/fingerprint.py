"""A digest of all that a piece of work depends on: code, the values that the code captures, and data.

Compiled code and checkpoints are keyed on it. It is taken afresh in each job, so the code that runs is the code that
the user has when they call `check` or `run`.
"""

import contextlib
import functools
import hashlib
import os
import sys
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextvars import ContextVar
from enum import Enum
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import is_jitted

from rfcheck.native.captures import captured, is_library, module_members
from rfcheck.native.origins import origin_of_file, origin_of_module

Function = TypeVar("Function", bound=Callable[..., Any])

_ATOMS = (type(None), bool, int, float, complex, str, bytes, range, slice, Enum, type(Ellipsis), numba.types.Type)
# What Python, abc and `Struct` add to a class by themselves.
_BOOKKEEPING = {"__dict__", "__weakref__", "__module__", "__slotnames__", "_abc_impl", "_layout"}
_LOWERING = ("numba_internals.py", "structs.py", "vectors.py", "compiler/runtime.py")

Answers = dict[Hashable, tuple[Any, Any]]
_ANSWERS: ContextVar[Answers | None] = ContextVar("answers", default=None)
_ONE_AT_A_TIME = threading.RLock()


class Unkeyable(Exception):
    """Something in the work has a state that cannot be read."""


@contextlib.contextmanager
def snapshot(earlier: Answers | None = None) -> Iterator[Answers]:
    """Within the outermost such block, users' code and what it captures are taken not to change.

    Given what an `earlier` block yielded, the code is as it was compiled then.
    """
    answers = next(known for known in (earlier, _ANSWERS.get(), {}) if known is not None)
    token = _ANSWERS.set(answers)
    try:
        yield answers
    finally:
        _ANSWERS.reset(token)


def once_per_job(function: Function) -> Function:
    """Remember the answers until the `snapshot` ends. Unhashable arguments go by their identity."""

    @functools.wraps(function)
    def remembering(*arguments: Any) -> Any:
        answers = _ANSWERS.get()
        if answers is None:
            return function(*arguments)
        key = function, *(id(item) if type(item).__hash__ is None else item for item in arguments)
        if key not in answers:
            with _ONE_AT_A_TIME:
                if key not in answers:
                    answers[key] = function(*arguments), arguments  # held, so that no id is reused
        return answers[key][0]

    return cast(Function, remembering)


def fingerprint(value: Any) -> str:
    """The user's code and compiled functions go by their content; other installed code by its name and release."""
    digest = hashlib.sha256(_environment())
    try:
        _add(value, digest, {})
    except Exception as error:  # an object refuses to be pickled with any type of error
        raise Unkeyable(str(error)) from None
    return digest.hexdigest()


@functools.cache
def _environment() -> bytes:
    lowering = [_digest_of_file(str(Path(__file__).parent / name)) for name in _LOWERING]
    return repr((sys.version, np.__version__, numba.__version__, numba.config.BOUNDSCHECK, lowering)).encode()


def _add(value: Any, digest: Any, seen: dict[int, tuple[int, Any]]) -> None:
    if isinstance(value, _ATOMS):
        digest.update(f"{type(value).__name__}:{value!r};".encode())
    elif id(value) in seen:
        digest.update(f"again {seen[id(value)][0]};".encode())
    else:
        if not isinstance(value, tuple):  # whether equal tuples are one object is an accident
            seen[id(value)] = len(seen), value  # held, so that its id is not reused
        digest.update(f"{type(value).__qualname__}(".encode())
        for piece in _pieces(value):
            _add(piece, digest, seen)
        digest.update(b")")


def _pieces(value: Any) -> Iterator[Any]:
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield from (str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest())
    elif type(value) in (tuple, list):
        yield from value
    elif isinstance(value, (set, frozenset)):
        yield from sorted(value, key=repr)
    elif type(value) is dict:
        yield from value.items()
    elif isinstance(value, CodeType):
        yield from (value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_freevars)
        yield from (value.co_exceptiontable, value.co_argcount, value.co_kwonlyargcount)
    elif is_jitted(value):
        yield from (value.__module__, value.__qualname__, value.targetoptions, *_content(value.py_func))
    elif isinstance(value, (ModuleType, type, FunctionType)):
        yield from _definition(value)
    elif isinstance(value, (MethodType, staticmethod, classmethod)):
        yield from (value.__func__, getattr(value, "__self__", None))
    elif isinstance(value, property):
        yield from (value.fget, value.fset)
    elif isinstance(value, functools.cached_property):
        yield value.func
    elif hasattr(value, "__wrapped__"):
        yield value.__wrapped__
    elif isinstance(value, Mapping) and not hasattr(value, "__dict__"):
        yield dict(value)
    else:
        reduced = value.__reduce_ex__(4)
        yield from (
            [reduced] if isinstance(reduced, str) else (list(p) if isinstance(p, Iterator) else p for p in reduced)
        )


def _definition(value: Any) -> Iterator[Any]:
    home = value.__name__ if isinstance(value, ModuleType) else value.__module__
    is_function = isinstance(value, FunctionType)
    origin = origin_of_module(value if isinstance(value, ModuleType) else home)
    if is_function and origin != "user":  # a wrapper takes the module of what it wraps
        origin = origin_of_file(value.__code__.co_filename)
    yield getattr(value, "__qualname__", home)
    if origin != "user":
        yield from (home, _release(home))
        if is_function:
            yield from (value.__code__, value.__defaults__, [cell.cell_contents for cell in value.__closure__ or ()])
        if is_function and origin == "rfcheck":  # how a kernel's call to it is compiled stands beside it
            yield _digest_of_file(value.__code__.co_filename)
            yield [member for _, member in sorted(value.__globals__.items()) if is_jitted(member)]
    elif is_function:
        yield from (*_content(value), _variables_named(value.__code__))
    elif isinstance(value, type):
        yield from (value.__bases__, {name: item for name, item in vars(value).items() if name not in _BOOKKEEPING})
    else:
        yield {name: item for name, item in vars(value).items() if not name.startswith("__")}


def _content(function: FunctionType) -> Iterator[Any]:
    yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
    yield {name: _as_used(value, function, ()) for name, value in captured(function).items()}


def _variables_named(code: CodeType) -> list[Any]:
    """The environment variables that the code may read."""
    inner = [item for const in code.co_consts if isinstance(const, CodeType) for item in _variables_named(const)]
    return inner + [os.environ.get(name) for name in code.co_consts if isinstance(name, str) and name.isidentifier()]


def _as_used(value: Any, user: FunctionType, outer: tuple[ModuleType, ...]) -> Any:
    if not isinstance(value, ModuleType):
        return value
    if is_library(value) or value in outer:
        return value.__name__
    return {name: _as_used(member, user, (*outer, value)) for name, member in module_members(value, user).items()}


@functools.cache
def _digest_of_file(filename: str) -> str:
    return hashlib.sha256(Path(filename).read_bytes()).hexdigest()


def _release(module: str | None) -> tuple[Any, ...]:
    """An installed module's version and, since a file can be patched in place, its size and time."""
    top = (module or "").partition(".")[0]
    if top == "rfcheck":
        return ()
    with contextlib.suppress(OSError, TypeError, AttributeError, KeyError):
        status = os.stat(vars(sys.modules[module or ""])["__file__"])
        return str(vars(sys.modules[top]).get("__version__")), status.st_size, status.st_mtime_ns
    return ()
