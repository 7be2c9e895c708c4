"""Cheap indexing for the hottest loops. A signed index costs a test for wrap-around, and each axis a product."""

from typing import Any

from numba import types
from numba.extending import lower_builtin, type_callable
from numpy.typing import NDArray

from rfcheck.native.numba_internals import array_at, parts_of


def flat(array: NDArray) -> NDArray:
    """A one-dimensional view of a contiguous array. In a kernel it is free, and does not keep the array alive."""
    return array.reshape(-1)


def unsigned(index: Any) -> int:
    """An index that is known not to be negative. In a kernel, add it only to others of its kind."""
    return int(index)


@type_callable(flat)
def _type_of_flat(_: Any) -> Any:
    return lambda array: array.copy(ndim=1) if array.layout == "C" else None


@lower_builtin(flat, types.Array)
def _lower_flat(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    whole = parts_of(context, builder, signature.args[0], values[0])
    return array_at(context, builder, signature.return_type, whole.data, [whole.nitems])


@type_callable(unsigned)
def _type_of_unsigned(_: Any) -> Any:
    return lambda index: types.uint64


@lower_builtin(unsigned, types.Integer)
def _lower_unsigned(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return context.cast(builder, values[0], signature.args[0], types.uint64)
