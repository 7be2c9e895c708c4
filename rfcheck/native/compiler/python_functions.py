"""The functions of Python and of `math` that compile. Each takes the writer, and then its arguments as values."""

import ast
import itertools
import math
from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Any

import numpy as np

from rfcheck.native.compiler import loops, scalars, sequences
from rfcheck.native.compiler.kinds import (
    NONE,
    Array,
    Generator,
    Iteration,
    Known,
    List,
    Maybe,
    Number,
    Unsupported,
    Value,
    cast,
    constant,
    is_number,
    misfit,
    number,
)
from rfcheck.native.compiler.objects import FixedList
from rfcheck.native.compiler.sequences import iteration
from rfcheck.native.compiler.writer import Writer

_ONE = Known(1)
_PYTHON_TYPES = {Array: np.ndarray, List: list, FixedList: list, sequences.NestedList: list, tuple: tuple, dict: dict}


def truth(writer: Writer, value: Value) -> Known | Number:
    match value:
        case Known(plain) if plain is None or isinstance(plain, str) or is_number(value):
            return Known(bool(plain))
        case tuple():
            return Known(bool(value))
        case Maybe(code, inner):
            return Number.of(writer.let(f"{code} and {number(truth(writer, inner)).code}"), bool)
        case List(code):
            return Number.of(writer.let(f"len({code}) > 0"), bool)
        case Number(code, _, dtype):
            return Number.of(code if dtype is np.bool_ else writer.let(f"{code} != 0"), bool)
    raise misfit(value, "the truth of a number, a list or None")


def _float(writer: Writer, x: Value) -> Value:
    if isinstance(x, Known) and isinstance(x.value, str):
        return Known(float(x.value))
    return Number.of(cast(number(x), np.float64), float)


def _math_pow(writer: Writer, x: Value, y: Value) -> Number:
    return scalars.binary(writer, ast.Pow, *(_float(writer, number(side)) for side in (x, y)))


def _abs(writer: Writer, x: Value) -> Value:
    return loops.apply(writer, np.abs, [x]) if isinstance(x, Array) else scalars.unary(writer, abs, number(x))


def _length(writer: Writer, items: Value) -> Value:
    if isinstance(items, Iteration) and not items.is_range:
        raise misfit(items, "something with a length")
    is_static = isinstance(items, (tuple, dict))
    return Known(len(items)) if is_static else Number.of(writer.let(iteration(writer, items).length), int)


def _range(writer: Writer, first: Value, end: Value = NONE, step: Value = _ONE) -> Iteration:
    start, stop = (scalars.integer(writer, x) for x in ((Known(0), first) if end == NONE else (first, end)))
    stride = scalars.integer(writer, step)
    if step == _ONE:
        length = f"{stop} - {start}"
    else:
        writer.require(f"{stride} != 0")
        length = f"-(({start} - {stop}) // {stride})"
    length = writer.let(f"select({length} > 0, {length}, 0)")
    return Iteration(length, lambda index: Number.of(writer.let(f"{start} + {index} * {stride}"), int), is_range=True)


def _reversed(writer: Writer, items: Value) -> Iteration:
    last = writer.let(f"{number(_length(writer, items)).code} - 1")
    return Iteration(f"({last} + 1)", lambda index: iteration(writer, items).at(writer.let(f"{last} - {index}")))


def _enumerate(writer: Writer, items: Value) -> Value:
    if isinstance(items, tuple):
        return tuple((Known(index), item) for index, item in enumerate(items))
    return Iteration((inner := iteration(writer, items)).length, lambda index: (Number.of(index, int), inner.at(index)))


def _zip(writer: Writer, first: Value, *others: Value) -> Iteration:
    parts = [iteration(writer, items) for items in (first, *others)]
    length = reduce("min({}, {})".format, (part.length for part in parts))
    return Iteration(length, lambda index: tuple(part.at(index) for part in parts))


def _product(writer: Writer, *ranges: Value) -> Iteration:
    if not all(isinstance(part, Iteration) and part.is_range for part in ranges):
        raise Unsupported("itertools.product is compiled for ranges")
    strides = [writer.let(" * ".join(["1", *(part.length for part in ranges[i:])])) for i in range(len(ranges) + 1)]

    def at(index: str) -> Value:
        return tuple(r.at(writer.let(f"{index} // {n} % {r.length}")) for r, n in zip(ranges, strides[1:], strict=True))

    return Iteration(strides[0], at)


def _ndindex(writer: Writer, *shape: Value) -> Iteration:
    lengths = scalars.lengths(writer, shape[0] if len(shape) == 1 else shape)
    writer.require(f"min(0, 0, {', '.join(lengths)}) == 0")
    return _product(writer, *(_range(writer, Number.of(length, int)) for length in lengths))


def _is_instance(writer: Writer, value: Value, classes: Value) -> Known:
    types: Iterable[type]
    if isinstance(value, Number):
        types = value.types
    elif isinstance(value, Generator):
        types = [np.random.RandomState if value.is_legacy else np.random.Generator]
    else:
        types = [_PYTHON_TYPES.get(type(value)) or type(constant(value))]
    answer, *others = {issubclass(kind, constant(classes)) for kind in types}
    if others:
        raise misfit(value, "a value of one type")
    return Known(answer)


def _clear(writer: Writer, items: List) -> Value:
    writer.effect(f"{items.code}.clear()")
    return NONE


def _append(writer: Writer, items: List, item: Value) -> Value:
    sequences.append(writer, items, item)
    return NONE


FUNCTIONS: dict[Any, Callable[..., Value]] = {
    bool: truth,
    float: _float,
    int: partial(scalars.rounded, "trunc"),
    round: partial(scalars.rounded, "rint"),
    math.floor: partial(scalars.rounded, "floor"),
    math.ceil: partial(scalars.rounded, "ceil"),
    abs: _abs,
    max: partial(scalars.extreme, ">"),
    min: partial(scalars.extreme, "<"),
    pow: lambda writer, x, y: scalars.binary(writer, ast.Pow, number(x), number(y)),
    math.pow: _math_pow,
    len: _length,
    range: _range,
    reversed: _reversed,
    enumerate: _enumerate,
    zip: _zip,
    itertools.product: _product,
    np.ndindex: _ndindex,
    isinstance: _is_instance,
    slice: lambda writer, start, stop, step=NONE: slice(start, stop, step),
    dict: lambda writer, **members: members,
    **{function: partial(scalars.of_math, function) for function in scalars.MATH},
}
METHODS: dict[str, Callable[..., Value]] = {"append": _append, "clear": _clear}  # of a list
