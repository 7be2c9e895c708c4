"""Pickles what cloudpickle would turn into another program, and lets a pickle name objects that its reader has."""

import functools
import io
import marshal
import pickle
import random
import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from types import CellType, CodeType, FunctionType, ModuleType
from typing import IO, Any

import cloudpickle
import numpy as np
from numba.extending import is_jitted

from rfcheck.errors import InputError
from rfcheck.native.origins import origin_of_module

_ATTRIBUTES = "__name__", "__qualname__", "__module__", "__doc__", "__defaults__", "__kwdefaults__", "__annotations__"
# After `from random import random`, a worker's draws must still come from its global generator.
_GLOBAL_GENERATORS = ("random", "_inst"), ("numpy.random.mtrand", "_rand")


class Unserialisable(InputError):
    """The work holds something that cannot be sent to another process."""


class Packer(cloudpickle.Pickler):
    """An object for which `name_of` gives a name is written as that name."""

    def __init__(self, file: IO[bytes], name_of: Callable[[Any], str | None] = lambda value: None) -> None:
        super().__init__(file)
        self._name_of = name_of

    def reducer_override(self, value: Any) -> Any:
        if (name := self._name_of(value)) is not None:
            return _named, (name,)
        if isinstance(value, CodeType):  # cloudpickle drops the file's name
            return marshal.loads, (marshal.dumps(value),)
        if isinstance(value, FunctionType) and not _is_in_a_library(value) and (home := library_of(value)):
            return reduce_function(value, home)
        if is_jitted(value) and origin_of_module(value.__module__) == "rfcheck":
            return _member, (value.__module__, value.__name__)  # by name, so that the worker uses its kernel cache
        if isinstance(value, CellType):
            return _reduce_cell(value)
        if isinstance(value, functools.cached_property):  # it holds a lock
            return type(value), (value.func,), {"attrname": value.attrname}
        if isinstance(value, BaseException) and isinstance(type(value).__init__, FunctionType):
            return _exception, (type(value), value.args), vars(value)  # its constructor may take other arguments
        for place in _GLOBAL_GENERATORS if isinstance(value, (random.Random, np.random.RandomState)) else ():
            if value is _member(*place):
                return _member, place
        return super().reducer_override(value)


class Unpacker(pickle.Unpickler):
    def __init__(self, file: IO[bytes], named: Mapping[str, Any]) -> None:
        super().__init__(file)
        self._named = named

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self._named.__getitem__ if found is _named else found


def pack(value: Any, name_of: Callable[[Any], str | None] = lambda value: None) -> bytes:
    buffer = io.BytesIO()
    Packer(buffer, name_of).dump(value)
    return buffer.getvalue()


def unpack(content: bytes, named: Mapping[str, Any]) -> Any:
    return Unpacker(io.BytesIO(content), named).load()


def module_of(scope: dict[str, Any]) -> ModuleType | None:
    """The imported module that has these globals."""
    module = sys.modules.get(scope.get("__name__", ""))
    return module if getattr(module, "__dict__", None) is scope else None


def library_of(function: FunctionType) -> ModuleType | None:
    """The module whose globals the function reads, unless that is the user's."""
    module = module_of(function.__globals__)
    return None if module is None or origin_of_module(module) == "user" else module


def reduce_function(function: FunctionType, home: Any, then: Any = None) -> tuple[Any, ...]:
    """The function, with the globals of the module that `home` unpickles as. `then` is unpickled once it exists."""
    attributes = {name: getattr(function, name) for name in _ATTRIBUTES} | vars(function)
    return _function, (function.__code__, home, function.__closure__), (attributes, then), None, None, _set_attributes


def _is_in_a_library(function: FunctionType) -> bool:
    """Whether a library has it under its name."""
    found: Any = sys.modules.get(function.__module__)
    for name in function.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is function and origin_of_module(function.__module__) != "user"


def _reduce_cell(cell: CellType) -> tuple[Any, ...]:
    """Closures that share a variable go on sharing it."""
    try:
        return _cell, (), ({"cell_contents": cell.cell_contents}, None), None, None, _set_attributes
    except ValueError:  # not assigned yet
        return _cell, ()


def _named(name: str) -> Any:
    raise pickle.UnpicklingError(f"Only an Unpacker knows {name}.")


def _function(code: CodeType, home: ModuleType, closure: tuple[CellType, ...] | None) -> FunctionType:
    return FunctionType(code, vars(home), closure=closure)


def _cell() -> CellType:
    return CellType()


def _set_attributes(owner: Any, state: tuple[dict[str, Any], Any]) -> None:
    for name, value in state[0].items():
        setattr(owner, name, value)


def _member(module: str, name: str) -> Any:
    return getattr(import_module(module), name)


def _exception(kind: type[BaseException], arguments: tuple[Any, ...]) -> BaseException:
    error = kind.__new__(kind)
    error.args = arguments
    return error
