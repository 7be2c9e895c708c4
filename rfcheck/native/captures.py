"""What a Python function can reach: its globals, its closure, and the members of modules that it names."""

import contextlib
import dis
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

from numba.extending import is_jitted

# numba has its own versions of these packages' functions.
_LIBRARIES = ("math", "cmath", "operator", "builtins", "numpy", "numba", "llvmlite", "scipy", "random")


def plain(function: Any) -> Any:
    """The Python function behind a numba one."""
    return getattr(function, "original", function.py_func) if is_jitted(function) else function


def is_library(value: Any) -> bool:
    """Whether numba supplies the value itself, so that its Python code does not matter."""
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", type(value).__module__)
    return isinstance(name, str) and name.partition(".")[0] in _LIBRARIES and not is_jitted(value)


def captured(function: FunctionType) -> dict[str, Any]:
    """The globals and closure variables that a function uses."""
    scope = function.__globals__
    values = {name: scope[name] for name in _global_names(function.__code__) if name in scope}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # not assigned yet
            values[name] = cell.cell_contents
    return values


def module_members(module: ModuleType, user: FunctionType) -> dict[str, Any]:
    """The members of a module that a function may use. A library's are left out."""
    if is_library(module):
        return {}
    return {name: getattr(module, name) for name in sorted(mentions(user.__code__)) if hasattr(module, name)}


@lru_cache(maxsize=4096)
def mentions(code: CodeType) -> frozenset[str]:
    """Every global name, attribute name and string in the code."""
    names = (name for inner in _codes(code) for name in (*inner.co_names, *inner.co_consts))
    return frozenset(name for name in names if isinstance(name, str))


@lru_cache(maxsize=4096)
def _global_names(code: CodeType) -> list[str]:
    steps = (step for inner in _codes(code) for step in dis.get_instructions(inner))
    return sorted({step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")})


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)
