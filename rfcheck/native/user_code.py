"""Compiles a plain Python function together with the helpers that it calls, as they stand now."""

import builtins
import re
import warnings
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from types import CellType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from rfcheck.jit import keep_on_disk
from rfcheck.native.captures import attributes_read, captured, is_library, module_members, plain
from rfcheck.native.extrema import strict_max, strict_min
from rfcheck.native.fingerprint import Unkeyable, fingerprint, once_per_job
from rfcheck.native.numba_internals import native_address
from rfcheck.native.origins import GENERATED, origin_of_file
from rfcheck.native.scalars import as_function, as_record

_REMEMBERED = 2048
_COMPILED: OrderedDict[tuple[str, Any], Any] = OrderedDict()


class SlowCodeWarning(UserWarning):
    """A function runs in Python because numba cannot compile it faithfully."""


class NotCompilable(Exception):
    """Says why."""


def compiled(function: Callable[..., Any], signature: Any, *, vectorised: bool = False, strict: bool = False) -> Any:
    """A numba function of this signature, cached by its fingerprint. The original is untouched.

    With `strict`, `min` and `max` pass a NaN on. With `vectorised`, so that loops can use SIMD, x/0 does not raise.
    """
    result = _compiled(function, signature, vectorised, strict)
    if isinstance(result, NotCompilable):
        raise NotCompilable(str(result))
    result.original = plain(function)  # for errors, which are traced in Python
    return result


@once_per_job
def _compiled(function: Callable[..., Any], signature: Any, vectorised: bool, strict: bool) -> Any:
    translation = _Translation(vectorised, strict)
    result = translation.of(function, is_root=True)
    if not is_jitted(result):
        return NotCompilable(f"it is a {type(function).__name__}, not a plain function")
    if not translation.copies:
        return _tried(result, signature)
    try:
        key = fingerprint(result)
    except Unkeyable:
        return _tried(result, signature)
    if (key, signature) not in _COMPILED:
        for copy in translation.copies.values():  # code from the cache is linked by name, so names must not recur
            copy.py_func.__qualname__ += f"_{key[:16]}"
        keep_on_disk(result, lambda: key)
        _COMPILED[key, signature] = _tried(result, signature)
        if len(_COMPILED) > _REMEMBERED:
            _COMPILED.popitem(last=False)
    return _COMPILED[key, signature]


@once_per_job
def interpreted(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function for Python to call. A helper that the user compiled is not used: numba has frozen its globals."""
    translation = _Translation(compiles=False)
    copy = translation.of(plain(function), is_root=True)
    return copy if translation.has_compiled_helper else plain(function)


def _tried(dispatcher: Any, signature: Any) -> Any:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", numba.NumbaWarning)
            native_address(dispatcher, signature)
    except Exception as error:  # numba reports unsupported code with many types of error
        return NotCompilable(_reason(error))
    return dispatcher


@dataclass
class _Translation:
    """Copies a function and its helpers as numba functions, with copies of the arrays that they read."""

    vectorised: bool = False
    strict: bool = False
    compiles: bool = True
    has_compiled_helper: bool = False
    copies: dict[int, Any] = field(default_factory=dict)
    originals: list[FunctionType] = field(default_factory=list)

    def of(self, value: Any, is_root: bool = False) -> Any:
        if is_jitted(value) and origin_of_file(value.py_func.__code__.co_filename) == "user":
            value, self.has_compiled_helper = value.py_func, True  # numba has frozen its globals
        if isinstance(value, np.ndarray):
            return value.copy()
        if self.compiles and not is_root and not is_jitted(value):
            value = as_record(as_function(value))
        if not isinstance(value, FunctionType) or is_library(value):
            return value
        return self.copies[id(value)] if id(value) in self.copies else self._copy(value, is_root)

    def _copy(self, function: FunctionType, is_root: bool) -> Any:
        # The name of a user's module is left out, since that of a file changes with any edit to it.
        scope: dict[str, Any] = {"__name__": __name__, "__builtins__": builtins}
        scope |= {"min": strict_min, "max": strict_max} if self.strict else {}
        cells = {name: CellType() for name in function.__code__.co_freevars}
        copy = FunctionType(function.__code__, scope, function.__name__, function.__defaults__, tuple(cells.values()))
        copy.__kwdefaults__, copy.__qualname__ = function.__kwdefaults__, f"{function.__name__}_{len(self.copies)}"
        options = {"error_model": "numpy" if self.vectorised else "python", "forceinline": self.strict and not is_root}
        options["boundscheck"] = function.__code__.co_filename != GENERATED
        jit = numba.njit(nogil=True, no_cfunc_wrapper=True, no_cpython_wrapper=not is_root, **options)
        self.originals.append(function)  # held, so that no id is reused
        self.copies[id(function)] = jit(copy) if self.compiles else copy
        for name, value in captured(function).items():
            if name in cells:
                cells[name].cell_contents = self._as_used(value, function, ())
            else:
                scope[name] = self._as_used(value, function, ())
        return self.copies[id(function)]

    def _as_used(self, value: Any, user: FunctionType, outer: tuple[ModuleType, ...]) -> Any:
        if not isinstance(value, ModuleType) or is_library(value) or value in outer:
            return self.of(value)
        stand_in = ModuleType(value.__name__)
        for name, member in module_members(value, user).items():
            setattr(stand_in, name, self._as_used(member, user, (*outer, value)))
        return stand_in


def warn_slow(function: Callable[..., Any], reason: object) -> None:
    message = f"{describe(function)} runs in Python, which is slower, because it cannot be compiled: {reason}"
    warnings.warn(message, SlowCodeWarning, stacklevel=2)


def describe(function: Callable[..., Any]) -> str:
    """A function's name, with its file and line."""
    function = plain(function.func if isinstance(function, partial) else function)
    name, code = getattr(function, "__name__", type(function).__name__), getattr(function, "__code__", None)
    return name if code is None else f"{name} ({code.co_filename}, line {code.co_firstlineno})"


def may_read(function: Callable[..., Any], attribute: str) -> bool:
    """Whether the function, or anything it can call, mentions `.attribute`. True where that cannot be told."""
    return attribute in (attributes_read(function) or {attribute})


def _reason(error: Exception) -> str:
    lines = re.sub(r"\x1b\[[0-9;]*m", "", str(error)).splitlines()
    what = next((line.strip() for line in lines if line.strip() and "nopython mode pipeline" not in line), repr(error))
    places = re.findall(r'File "([^"<]+)", line (\d+)', "\n".join(lines))
    place = next((f" ({file}, line {line})" for file, line in places if origin_of_file(file) == "user"), "")
    return what.removesuffix(" found for signature:") + place
