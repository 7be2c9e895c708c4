"""A digest of all that a piece of work depends on: code, the values that the code captures, and data."""

import contextlib
import functools
import hashlib
import os
import sys
import weakref
from collections.abc import Iterator, Mapping
from enum import Enum
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.mdp.model import MDP
from rfcheck.native import user_code
from rfcheck.native.origins import origin_of_module, source_digest

_ATOMS = (type(None), bool, int, float, complex, str, bytes, range, slice, Enum, type(Ellipsis))
# What Python, abc and `Struct` add to a class by themselves.
_BOOKKEEPING = {"__dict__", "__weakref__", "__module__", "__slotnames__", "_abc_impl", "_layout", "_references"}


class Unkeyable(Exception):
    """Something in the work has a state that cannot be read."""


class Fingerprints:
    """Digests for one job, during which an algorithm or a model is taken not to change."""

    def __init__(self) -> None:
        self._known: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()

    def of(self, value: Any) -> str:
        digest = hashlib.sha256(
            repr((source_digest(), sys.version, *map(_release, ("numpy", "numba", "scipy")))).encode()
        )
        try:
            self._add(value, digest, {}, value)
        except (TypeError, ValueError, RecursionError, AttributeError) as error:
            raise Unkeyable(str(error)) from None
        return digest.hexdigest()

    def _add(self, value: Any, digest: Any, seen: dict[int, tuple[int, Any]], root: Any) -> None:
        value = user_code.plain(value)
        if isinstance(value, _ATOMS):
            digest.update(f"{type(value).__name__}:{value!r};".encode())
        elif isinstance(value, (Algorithm, MDP)) and value is not root:
            if value not in self._known:
                self._known[value] = self.of(value)
            digest.update(self._known[value].encode())
        elif id(value) in seen:
            digest.update(f"again {seen[id(value)][0]};".encode())
        else:
            if not isinstance(value, tuple):  # whether equal tuples are one object is an accident
                seen[id(value)] = len(seen), value  # held, so that its id is not reused
            digest.update(f"{type(value).__qualname__}(".encode())
            for piece in _pieces(value):
                self._add(piece, digest, seen, root)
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
        yield from (value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_exceptiontable)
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
    """Installed code goes by its name and release. The user's goes by its content."""
    home = value.__name__ if isinstance(value, ModuleType) else value.__module__
    is_users = origin_of_module(value if isinstance(value, ModuleType) else home) == "user"
    yield getattr(value, "__qualname__", home)
    if not is_users:
        yield from (home, _release(home))
    if isinstance(value, FunctionType):
        yield from (value.__code__, value.__defaults__, value.__kwdefaults__)
        yield user_code.captured(value) if is_users else [cell.cell_contents for cell in value.__closure__ or ()]
    elif is_users and isinstance(value, type):
        yield from (value.__bases__, {name: item for name, item in vars(value).items() if name not in _BOOKKEEPING})
    elif is_users:
        yield {name: item for name, item in vars(value).items() if not name.startswith("__")}


def _release(module: str) -> tuple[Any, ...]:
    """An installed module's version and, since a file can be patched in place, its size and time."""
    top = module.partition(".")[0]
    if top == "rfcheck":
        return ()
    with contextlib.suppress(OSError, TypeError, AttributeError, KeyError):
        status = os.stat(vars(sys.modules[module])["__file__"])
        return str(vars(sys.modules[top]).get("__version__")), status.st_size, status.st_mtime_ns
    return ()
