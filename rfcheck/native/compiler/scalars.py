"""Arithmetic on numbers. Python itself says which type results, and the code fails wherever it could differ."""

import ast
import math
import operator
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from rfcheck.native.compiler.joins import join
from rfcheck.native.compiler.kinds import (
    BOOLS,
    INTEGERS,
    NUMBERS,
    Number,
    Unsupported,
    Value,
    cast,
    described,
    misfit,
    number,
    wider,
)
from rfcheck.native.compiler.writer import Writer

# Each operator's symbol, and its function for numbers and for arrays.
OPERATORS: dict[type, tuple[str, Callable[..., Any], Any]] = {
    ast.Add: ("+", operator.add, np.add),
    ast.Sub: ("-", operator.sub, np.subtract),
    ast.Mult: ("*", operator.mul, np.multiply),
    ast.Div: ("/", operator.truediv, np.divide),
    ast.FloorDiv: ("//", operator.floordiv, np.floor_divide),
    ast.Mod: ("%", operator.mod, np.remainder),
    ast.Pow: ("**", operator.pow, np.power),
    ast.BitAnd: ("&", operator.and_, np.bitwise_and),
    ast.BitOr: ("|", operator.or_, np.bitwise_or),
    ast.Lt: ("<", operator.lt, np.less),
    ast.LtE: ("<=", operator.le, np.less_equal),
    ast.Gt: (">", operator.gt, np.greater),
    ast.GtE: (">=", operator.ge, np.greater_equal),
    ast.Eq: ("==", operator.eq, np.equal),
    ast.NotEq: ("!=", operator.ne, np.not_equal),
    ast.USub: ("-", operator.neg, np.negative),
    ast.Invert: ("~", operator.invert, np.invert),
}
# Where each function of `math` raises, and its work.
MATH = {
    math.sqrt: ("{0} < 0", 1),
    **dict.fromkeys((math.log, math.log2, math.log10), ("{0} <= 0", 5)),
    math.log1p: ("{0} <= -1", 5),
    **dict.fromkeys((math.exp, math.expm1), ("(709.78 < {0}) & ({0} < inf)", 5)),
    **dict.fromkeys((math.fabs, math.isnan, math.isinf, math.isfinite), ("False", 0.2)),
    math.tanh: ("False", 10),
}
_EXACT, _WORD = 2.0**53, 2.0**62  # a float holds integers below the first. Integers below the second can be added


def result_types(function: Callable[..., Any], *operands: Number) -> frozenset[type]:
    samples = product(*([kind(1) for kind in operand.types] for operand in operands))
    types = frozenset(type(function(*sample)) for sample in samples)
    if not types <= NUMBERS:
        raise Unsupported(f"it applies {function.__name__} to {' and '.join(map(described, operands))}")
    return types


def integer(writer: Writer, value: Value) -> str:
    """The code of an index or a size."""
    value = number(value)
    if not value.types <= INTEGERS:
        raise misfit(value, "an integer")
    return exact(writer, value, np.int64)


def lengths(writer: Writer, shape: Value) -> list[str]:
    return [integer(writer, length) for length in (shape if isinstance(shape, tuple) else [shape])]


def checked_index(writer: Writer, index: Value, length: str) -> str:
    code = integer(writer, index)
    writer.require(f"(-{length} <= {code}) & ({code} < {length})")
    return writer.let(f"select({code} < 0, {code} + {length}, {code})")


def exact(writer: Writer, value: Number, dtype: type) -> str:
    """The code of a number as it would be stored in an array."""
    if dtype is np.int32 or (dtype is np.int64 and value.dtype is np.float64):
        writer.require(f"abs(1.0 * {value.code}) < {2.0**31 if dtype is np.int32 else _EXACT}")
    return f"({value.code} != 0)" if dtype is np.bool_ else cast(value, dtype)


def binary(writer: Writer, operation: type, left: Number, right: Number) -> Number:
    return within_32_bits(writer, _binary(writer, operation, left, right), left, right)


def within_32_bits(writer: Writer, result: Number, *operands: Number) -> Number:
    """Past that, an int32 wraps, or refuses a Python integer."""
    for value in (result, *operands) if np.int32 in result.types else ():
        writer.require(f"abs(1.0 * {value.code}) < {2.0**31}")
    return result


def _binary(writer: Writer, operation: type, left: Number, right: Number) -> Number:
    symbol, function, _ = OPERATORS[operation]
    types, dtype = result_types(function, left, right), wider(left.dtype, right.dtype)
    if issubclass(operation, ast.cmpop):
        if dtype is np.float64 and int in left.types | right.types and not (_is_small(left) or _is_small(right)):
            size = f"abs({cast(left, dtype)})"  # large integers that differ can round to one float
            writer.require(f"({left.code} != {right.code}) | ({size} < {_EXACT}) | ({size} == inf)")
        return Number(writer.let(f"{left.code} {symbol} {right.code}"), types, np.bool_)
    if symbol in "&|":
        dtype = np.bool_ if dtype is np.bool_ else np.int64
        return Number(writer.let(f"{exact(writer, left, dtype)} {symbol} {exact(writer, right, dtype)}"), types, dtype)
    if any(np.bool_ in one.types and other.types & BOOLS for one, other in ((left, right), (right, left))):
        raise Unsupported("it does arithmetic on two of NumPy's booleans")
    if symbol == "**":
        return _power(writer, left, right, types)
    dtype = np.float64 if symbol == "/" else wider(dtype, np.int64)
    a, b, is_whole = cast(left, dtype), cast(right, dtype), bool(types & INTEGERS)
    if symbol in ("/", "//", "%") and types != {np.float64}:
        writer.require(f"{b} != 0")
    if symbol in ("//", "%") and is_whole and dtype is np.float64:
        writer.require(f"(abs({a}) < {_EXACT}) & (abs({b}) < {_EXACT})")
    if symbol in "+-*" and dtype is np.int64 and (symbol == "*" or not (_is_small(left) or _is_small(right))):
        writer.require(f"abs({cast(left, np.float64)} {symbol} {cast(right, np.float64)}) < {_WORD}")
    result = Number(writer.let(f"{a} {symbol} {b}", 1 if symbol in "//%" else 0.1), types, dtype)
    if symbol in "+-*" and is_whole and dtype is np.float64:
        require_no_overflow(writer, result, a, b)
        if symbol != "*":  # integers cancel exactly
            writer.require(f"select(abs({a}) >= {_EXACT}, abs({result.code}) >= abs({a}) / 2, True)")
    return result


def _is_small(value: Number) -> bool:
    return value.dtype is np.bool_ or (value.code.strip("(-)").isdigit() and len(value.code) < 8)


def require_no_overflow(writer: Writer, result: Number, *operands: str) -> None:
    """Of finite operands, Python gives no infinity or NaN, and NumPy's integers wrap."""
    limit = _WORD if np.int64 in result.types else "inf"
    is_finite = " & ".join(f"(abs({code}) < inf)" for code in operands)
    writer.require(f"select({is_finite}, abs({result.code}) < {limit}, True)")


def _power(writer: Writer, base: Number, exponent: Number, types: frozenset[type]) -> Number:
    """It is stored as a float, since Python's integer may have any size, and 2 ** -1 is 0.5."""
    a, is_count = cast(base, np.float64), _is_small(exponent) and exponent.code.strip("()").isdigit()
    b = exponent.code if is_count else cast(exponent, np.float64)
    if types & {np.int32, np.int64} and not is_count:
        writer.require(f"{b} >= 0")
    if int in types and not is_count:
        types |= {float}
        writer.require(f"abs({b}) < {_EXACT}")  # or else it could be odd
    result = Number(writer.let(f"{a} ** {b}", 0.4 if is_count else 10), types, np.float64)
    if types != {np.float64}:
        require_no_overflow(writer, result, a, b)
    return result


def unary(writer: Writer, function: Callable[..., Any], value: Number) -> Number:
    """−x, ~x or abs(x)."""
    types = result_types(function, value)
    if function is operator.invert and value.types == {np.bool_}:
        return Number(writer.let(f"not {value.code}"), types, np.bool_)
    if function is operator.invert:
        raise misfit(value, "one of NumPy's booleans")
    dtype = wider(value.dtype, np.int64)
    if dtype is np.int64:
        writer.require(f"{value.code} > -{_WORD}")
    code = writer.let(f"{'abs' if function is abs else '-'}({cast(value, dtype)})")
    return within_32_bits(writer, Number(code, types, dtype))


def of_math(function: Any, writer: Writer, value: Value) -> Number:
    x, (raises, work) = cast(number(value), np.float64), MATH[function]
    if raises != "False":
        writer.require(f"select({raises.format(x)}, False, True)")
    return Number.of(writer.let(f"math.{function.__name__}({x})", work), type(function(1.0)))


def rounded(ufunc: str, writer: Writer, value: Value) -> Number:
    """`int`, `round`, `math.floor` or `math.ceil`."""
    value = number(value)
    if value.dtype is not np.float64:
        return Number.of(cast(value, np.int64), int)
    writer.require(f"abs({value.code}) < inf")
    return Number(writer.let(f"np.{ufunc}({value.code}) + 0.0"), frozenset({int}), np.float64)


def extreme(beats: str, writer: Writer, first: Value, second: Value, *others: Value) -> Number:
    """`max` or `min`. The first of equals wins, and so does a NaN that comes first."""
    kind = join(*map(number, (first, second, *others)))
    best = cast(number(first), kind.dtype)
    for code in (cast(number(value), kind.dtype) for value in (second, *others)):
        best = writer.let(f"select({code} {beats} {best}, {code}, {best})")
    return replace(kind, code=best)
