"""Calls from a cached kernel to a function that is chosen at run time, compiled or not.

Unlike a C callback, a call by address here carries exceptions back to the caller.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from rfcheck.jit import inlined_kernel
from rfcheck.native.numba_internals import call_by_address, is_jitted, native_address
from rfcheck.native.structs import Struct

_Callback = ctypes.CFUNCTYPE(ctypes.c_int64)
_ARITY = 3


class CallbackFailed(Exception):
    """Unwinds the kernels above a Python function that raised. Its `Routine` keeps the original exception."""


class Call(Struct):
    """A function bound to up to three structs."""

    native: int = 0
    callback: int = 0
    first: int = 0
    second: int = 0
    third: int = 0


class Routine:
    """A function bound to its arguments. Python calls the object; a kernel passes its `.call` to `invoke`."""

    def __init__(self, function: Callable[..., Any], *arguments: Any, call: Call | None = None) -> None:
        self.function, self.arguments, self.call = function, arguments, call or Call()
        self.errors: list[BaseException] = []
        self.call.native = _address(function, *map(type, arguments)) if is_jitted(function) else 0
        if self.call.native:
            addresses = [argument.address for argument in arguments] + [0] * (_ARITY - len(arguments))
            self.call.first, self.call.second, self.call.third = addresses
        else:
            self._callback = _Callback(_guarded(function, arguments, self.errors))
            self.call.callback = ctypes.c_void_p.from_buffer(self._callback).value or 0

    def __call__(self) -> None:
        self.function(*self.arguments)


@cache
def _address(function: Any, *kinds: type) -> int:
    """Of a numba function for arguments of these classes; 0 unless they are all structs."""
    structs = [kind._numba_type_ for kind in kinds if issubclass(kind, Struct)]
    return native_address(function, types.void(*structs)) if len(structs) == len(kinds) else 0


def _guarded(
    function: Callable[..., Any], arguments: tuple[Any, ...], errors: list[BaseException]
) -> Callable[[], int]:
    def call() -> int:
        try:
            function(*arguments)
        except BaseException as error:  # ctypes would print it and carry on
            errors.append(error)
            return 1
        return 0

    return call


@intrinsic
def _call_native(_: Any, address: Any, first: Any, second: Any, third: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # A function of fewer arguments ignores the registers that hold the rest.
        call_by_address(context, builder, types.void, signature.args[1:], values[0], values[1:])
        return context.get_dummy_value()

    return types.void(types.int64, types.int64, types.int64, types.int64), generate


@intrinsic
def _call_python(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.call(builder.inttoptr(values[0], ir.FunctionType(ir.IntType(64), []).as_pointer()), [])

    return types.int64(types.int64), generate


@intrinsic
def call_at(_: Any, address: Any) -> Any:
    """The `Call` at an address, which is how a kernel walks a list of them."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], ir.IntType(8).as_pointer())

    return Call._numba_type_(types.int64), generate


@inlined_kernel
def invoke(call: Call) -> None:
    """Run a bound function from a kernel."""
    if call.native:
        _call_native(call.native, call.first, call.second, call.third)
    elif _call_python(call.callback):
        raise CallbackFailed
