"""What generated code calls, and the struct in which it reports."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from rfcheck.jit import inlined_kernel
from rfcheck.native import numba_internals
from rfcheck.native.calls import Call
from rfcheck.native.structs import Ints1, Struct

_WORD = ir.IntType(64)


class Failed(Exception):
    """Compiled code came to something that Python alone can answer, usually with an error."""


class Watch(Struct):
    """Compiled code that is bound to one run, with what it has done there."""

    _outlasts_restarts = True

    place: int = 0  # of a failure. `require` writes this word
    record: int = 0  # the address of the instance's attributes
    mode: int = 0  # an argument, for code that has several uses
    work: int = 0
    jitter: int = 0  # unless it is 0, sums are rounded at random, from this seed
    seen: Ints1  # a bit for each branch that has been taken
    took_a_new_branch: bool = False
    # When a step is played in Python too: see `shadowing`.
    calls: int = 0
    scales: Ints1
    next_scale: int = 0
    to_shadow: int = 0
    wanted: Ints1
    episodes: int = 0
    native: Call
    python: Call


@intrinsic
def require(_: Any, watch: Any, condition: Any, place: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        with builder.if_then(builder.not_(values[1]), likely=False):
            builder.store(values[2], builder.bitcast(values[0], _WORD.as_pointer()))
            numba_internals.emit_raise(context, builder, Failed)
        return context.get_dummy_value()

    return types.void(watch, types.boolean, types.int64), generate


@intrinsic
def select(_: Any, condition: Any, one: Any, other: Any) -> Any:
    kind = types.unliteral(one)
    return kind(types.boolean, kind, kind), lambda _, builder, __, values: builder.select(*values)


@intrinsic(prefer_literal=True)
def words_on_the_stack(_: Any, count: Any) -> Any:
    """Zeros, which LLVM keeps in registers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = builder.alloca(kind := ir.ArrayType(_WORD, count.literal_value))
        builder.store(kind(None), words)
        return builder.bitcast(words, _WORD.as_pointer())

    return (types.CPointer(types.int64)(count), generate) if isinstance(count, types.IntegerLiteral) else None


def _combining(instruction: str) -> Any:
    @intrinsic
    def combine(_: Any, notes: Any, word: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            slot = builder.gep(values[0], [values[1]])
            builder.store(getattr(builder, instruction)(builder.load(slot), values[2]), slot)
            return context.get_dummy_value()

        return types.void(notes, types.int64, types.int64), generate

    return combine


@inlined_kernel
def note_branches(watch: Watch, word: int, taken: int) -> None:
    if taken & ~watch.seen[word]:
        watch.seen[word] |= taken
        watch.took_a_new_branch = True


@inlined_kernel
def rounded(watch: Watch, total: float) -> float:
    """NumPy adds in another order. Jitter shows which results can depend on that."""
    if not watch.jitter:
        return total
    watch.jitter = watch.jitter * 48271 % 2147483647
    return total * (1 + (watch.jitter % 9 - 4) * 2.0**-52)


@inlined_kernel
def at_most(watch: Watch, x: float, size: float) -> float:
    require(watch, abs(1.0 * x) < size, 0)
    return x


@inlined_kernel
def power(watch: Watch, base: float, exponent: float) -> float:
    require(watch, (base != -np.inf) & ((base != 0) | (not np.signbit(base))), 0)  # NumPy may take a square root
    return base**exponent


@inlined_kernel
def checked(watch: Watch, index: int, length: int) -> int:
    require(watch, (-length <= index) & (index < length), 0)
    return index


KERNELS = {
    "checked": checked,
    "power": power,
    "note_branches": note_branches,
    "rounded": rounded,
    "at_most": at_most,
}
INTRINSICS = {"note": _combining("or_"), "charge": _combining("add"), "Failed": Failed}
INTRINSICS |= {"require": require, "select": select, "words_on_the_stack": words_on_the_stack}
INTRINSICS |= {name: getattr(numba_internals, name) for name in ("fetch", "fetch_fixed", "keep")}
