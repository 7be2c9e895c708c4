"""What an expression is at compile time: a known object, or generated code whose Python type is known.

A value with its code left blank is a kind.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

BOOLS, INTEGERS, FLOATS = (
    frozenset({bool, np.bool_}),
    frozenset({int, np.int32, np.int64}),
    frozenset({float, np.float64}),
)
NUMBERS = BOOLS | INTEGERS | FLOATS
DTYPES = (np.bool_, np.int32, np.int64, np.float64)  # each can hold those before it

Value = Any  # one of the classes here, or a tuple or a dict of values


class Unsupported(Exception):
    """Says what a line does that is not compiled."""


class Ended(Exception):
    """Control does not reach what follows in this block."""


class Raises(Ended):
    """Python raises an error here, if it ever comes here."""


@dataclass(frozen=True, eq=False)
class Known:
    """An object that is settled at compile time. With a path from the instance, each run has one of its own."""

    value: Any
    path: tuple[Any, ...] | None = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Known) and self.value is other.value


NONE = Known(None)


@dataclass(frozen=True)
class Number:
    """`types` are those that it may have in Python. An integer is stored as a float where it may have any size."""

    code: str
    types: frozenset[type]
    dtype: type

    @staticmethod
    def of(code: str, kind: type) -> "Number":
        if kind is np.int32:  # only an array stores it so
            return Number(f"np.int64({code})", frozenset({kind}), np.int64)
        return Number(code, frozenset({kind}), np.dtype(kind).type)


@dataclass(frozen=True)
class Array:
    code: str
    dtype: type
    rank: int
    is_contiguous: bool = True
    is_writeable: bool = True


@dataclass(eq=False)
class LearntKind:
    """The kind of all that is ever put in an attribute or a list. Translating starts again when it widens."""

    kind: Value = None


@dataclass(frozen=True)
class List:
    """A list of numbers, or of tuples of numbers. Compiled code holds them end to end, as floats."""

    code: str
    items: LearntKind


@dataclass(frozen=True)
class Maybe:
    """`inner` if the code is true, and otherwise None."""

    code: str
    inner: Value


@dataclass(frozen=True)
class Generator:
    """The address of a NumPy bit generator."""

    code: str
    is_legacy: bool = False


@dataclass(frozen=True)
class View:
    """A `Struct`, with its numba type."""

    code: str
    struct: Any


@dataclass(frozen=True)
class Namespace:
    """A read-only object with these attributes, such as the `c` of a formula."""

    members: dict[str, Value]


@dataclass(frozen=True)
class Iteration:
    """What a loop can go through: the code of its length, and its item at an index. Only a range can be used twice."""

    length: str
    at: Callable[[str], Value]
    is_range: bool = False


def is_number(value: Value) -> bool:
    return isinstance(value, Number) or (isinstance(value, Known) and type(value.value) in NUMBERS)


def number(value: Value) -> Number:
    if not is_number(value):
        raise misfit(value, "a number")
    if isinstance(value, Number):
        return value
    kind, constant = type(value.value), value.value
    if kind in INTEGERS and abs(int(constant)) >= 2**62:
        return Number(f"({float(constant)!r})", frozenset({kind}), np.float64)
    return Number.of(f"({np.asarray(constant).item()!r})", kind)


def constant(value: Value) -> Any:
    """The Python object, which must be known."""
    if isinstance(value, tuple):
        return tuple(map(constant, value))
    if not isinstance(value, Known):
        raise misfit(value, "a constant")
    return value.value


def misfit(value: Value, wanted: str) -> Exception:
    """An attribute that starts as None may be given a value by code that is translated later."""
    return Raises() if value == NONE else Unsupported(f"it has {described(value)} where only {wanted} is compiled")


def described(value: Value) -> str:
    if isinstance(value, Array):
        return f"an array of {value.dtype.__name__} with ndim {value.rank}"
    if isinstance(value, Number):
        return f"a number ({' or '.join(sorted(kind.__name__ for kind in value.types))})"
    return f"a {type(value.value).__name__}" if isinstance(value, Known) else f"a {type(value).__name__.lower()}"


def cast(value: Number, dtype: type) -> str:
    return value.code if value.dtype is dtype else f"{dtype_code(dtype)}({value.code})"


def fixed_dtype(value: Number) -> type:
    """Of the array that NumPy would make of it."""
    dtype, *others = {np.dtype(kind).type for kind in value.types}
    if others:
        raise Unsupported(
            "the dtype of an array hangs on whether a number is an integer. Write float(x) for that number"
        )
    return dtype


def wider(*dtypes: type) -> type:
    return max(dtypes, key=DTYPES.index)


def dtype_code(dtype: type) -> str:
    return "np.bool_" if dtype is np.bool_ else f"np.{dtype.__name__}"
