"""What a Python function can reach: its globals, its closure, and the members of modules that it names."""

import contextlib
import dis
from collections.abc import Iterator
from functools import lru_cache, partial
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from numba.extending import is_jitted

from rfcheck.native.origins import origin_of_module

# numba has its own versions of these packages' functions.
_LIBRARIES = ("math", "cmath", "operator", "builtins", "numpy", "numba", "llvmlite", "scipy", "random")


def plain(function: Any) -> Any:
    """The Python function behind a numba one."""
    return function.py_func if is_jitted(function) else function


def is_library(value: Any, but: tuple[str, ...] = ()) -> bool:
    """Whether numba supplies the value itself, so that its Python code does not matter."""
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", type(value).__module__)
    return isinstance(name, str) and name not in but and name.partition(".")[0] in _LIBRARIES and not is_jitted(value)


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


def attributes_read(function: Any) -> frozenset[str] | None:
    """The attributes that a callable, or anything it can call, may read of its arguments; None if it has no code.

    `c.mean.W` gives "mean", "W" and "mean.W". An attribute of which nothing further is read gives "mean." too.
    """
    functions = list(reachable_functions(function))
    return frozenset().union(*(_attributes(found.__code__) for found in functions)) if functions else None


def attributes_read_by_user(function: Any) -> frozenset[str]:
    """As `attributes_read`, without what rfcheck's helpers read of their own arguments."""
    own = (found for found in reachable_functions(function) if origin_of_module(found.__module__) != "rfcheck")
    return frozenset().union(*(_attributes(found.__code__) for found in own))


def reachable_functions(root: Any) -> Iterator[FunctionType]:
    seen, pending = dict[int, Any](), [root]
    while pending:
        value = plain(pending.pop())
        if id(value) in seen or isinstance(value, (int, float, str, ModuleType)) or is_library(value, ("builtins",)):
            continue
        seen[id(value)] = value
        if isinstance(value, FunctionType):
            yield value
            found = [*captured(value).values(), *(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
            pending += _with_members(found, value)
        elif isinstance(value, partial):
            pending += [value.func, *value.args, *value.keywords.values()]
        elif isinstance(value, (MethodType, staticmethod, classmethod)):
            pending += [value.__func__, getattr(value, "__self__", None)]
        elif isinstance(value, (tuple, list, dict)):
            pending += value.values() if isinstance(value, dict) else value
        elif hasattr(value, "__wrapped__"):
            pending.append(value.__wrapped__)
        elif isinstance(value, SimpleNamespace) or origin_of_module(getattr(value, "__module__", "builtins")) == "user":
            pending += [*getattr(value, "__dict__", {}).values(), *getattr(value, "__bases__", [type(value)])]


def _with_members(values: list[Any], user: FunctionType) -> list[Any]:
    """The values, and all that the function may use of those that are modules."""
    for value in values:  # the list grows as it is read
        if isinstance(value, ModuleType):
            members = module_members(value, user).values()
            values += [member for member in members if not any(member is known for known in values)]
    return values


@lru_cache(maxsize=4096)
def _attributes(code: CodeType) -> frozenset[str]:
    found = set(mentions(code)) if "getattr" in mentions(code) else set()
    found |= {f"{name}." for name in found}
    for inner in _codes(code):
        steps = [step for step in dis.get_instructions(inner) if step.opname != "EXTENDED_ARG"]
        names = [step.argval if step.opname in ("LOAD_ATTR", "LOAD_METHOD") else "" for step in steps]
        for before, name, following in zip(steps, names[1:], names[2:], strict=False):
            if name and before.opname != "LOAD_GLOBAL":
                found |= {name, f"{name}.{following}"}
    return frozenset(found)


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
