"""Operations on whole arrays, written out as loops. numba's own are slow to compile, or take no axis."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rfcheck.native.compiler import scalars
from rfcheck.native.compiler.kinds import (
    Array,
    Known,
    Number,
    Unsupported,
    Value,
    dtype_code,
    fixed_dtype,
    number,
    wider,
)
from rfcheck.native.compiler.writer import WORK, Suite, Writer, indented, listed

_ALLOCATION = 55  # work
_SYMBOLS = {ufunc: symbol for symbol, _, ufunc in scalars.OPERATORS.values() if symbol != "~"}
_NAMED = "sqrt log log2 log10 log1p exp expm1 abs floor ceil sign square minimum maximum tanh sin cos"
_LOGICAL = "isnan isinf isfinite logical_and logical_or logical_not"
UFUNCS = {getattr(np, name) for name in f"{_NAMED} {_LOGICAL}".split()} | {row[2] for row in scalars.OPERATORS.values()}


def nest(axes: Iterable[Any], body: list[str]) -> list[str]:
    """The body, inside a loop of i<axis> up to n<axis> for each axis."""
    for axis in reversed(list(axes)):
        body = [f"for i{axis} in range(n{axis}):", *indented(body)]
    return body


def each(prefix: str, axes: Iterable[Any]) -> str:
    return listed(f"{prefix}{axis}" for axis in axes)


def charged(axes: Iterable[Any], per_item: int = 1) -> str:
    return f"charge(notes, {WORK}, {' * '.join([str(per_item), *(f'n{axis}' for axis in axes)])})"


def rank_of(value: Value) -> int:
    return value.rank if isinstance(value, (Array, Elementwise)) else 0


def broadcast(operands: Sequence[Value], first: int, rank: int, *, is_sized: bool) -> tuple[list[str], list[str]]:
    """Of the arguments from x<first> on: lines that find the lengths n0, n1, ... or check them, and each one's item."""
    lines, checks, items = [] if is_sized else [f"n{axis} = 1" for axis in range(rank)], [], []
    for index, operand in enumerate(operands, first):
        if rank_of(operand) > rank:
            raise Unsupported("a value has more axes than its place")
        places = []
        for own, axis in enumerate(range(rank - rank_of(operand), rank)):
            lines.append(f"{(length := f'm{index}_{own}')} = x{index}.shape[{own}]")
            lines += [] if is_sized else [f"n{axis} = select(n{axis} == 1, {length}, n{axis})"]
            checks.append(f"require(watch, ({length} == 1) | ({length} == n{axis}), 0)")
            places.append(f"i{axis} * ({length} != 1)")
        items.append(f"x{index}[{listed(places)}]" if places else f"x{index}")
    return lines + checks, items


def filled(writer: Writer, kind: Array, arguments: list[str], head: list[str], body: list[str], item: str) -> Value:
    """A new array of lengths n0, n1, ..., which `head` sets. `body` leads to each item. With no axes it is a number."""
    if not kind.rank:
        call = writer.helper([*head, *body, f"return {item}"], arguments)
        return Number.of(writer.let(call), kind.dtype)
    axes = range(kind.rank)
    loops = nest(axes, [*body, f"out[{each('i', axes)}] = {item}"])
    lines = [*head, f"out = np.empty({each('n', axes)}, {dtype_code(kind.dtype)})", *loops, charged(axes), "return out"]
    writer.unnamed.add(name := writer.let(writer.helper(lines, arguments), _ALLOCATION))
    return Array(name, kind.dtype, kind.rank)


@dataclass(frozen=True, eq=False)
class Elementwise:
    """An array not made yet, so that arithmetic on it can join its loop. If it is made, that is done in its gap."""

    template: str  # with {} for each operand
    operands: tuple[Value, ...]
    dtype: type
    rank: int
    gap: Suite
    effects: int


def made(writer: Writer, value: Value) -> Value:
    if isinstance(value, Elementwise):
        with writer.into(value.gap):
            head, items = broadcast(value.operands, 0, value.rank, is_sized=False)
            head.append(charged(range(value.rank), len(items) // 2 + 4 * value.template.count("np.log")))
            kind, codes = Array("", value.dtype, value.rank), [operand.code for operand in value.operands]
            value = filled(writer, kind, codes, head, [], value.template.format(*items))
    return value


def elementwise(writer: Writer, template: str, operands: Sequence[Value], dtype: type) -> Elementwise:
    rank, parts, inner = max(map(rank_of, operands)), [], list[Value]()
    for operand in operands:
        if isinstance(operand, Elementwise) and (operand.rank, operand.effects) == (rank, writer.effects):
            parts.append(f"({operand.template})")
            inner += operand.operands
        else:
            parts.append("{}")
            inner.append(made(writer, operand) if rank_of(operand) else number(operand))
    return Elementwise(template.format(*parts), tuple(inner), dtype, rank, writer.gap(), writer.effects)


def copied(writer: Writer, array: Array, dtype: type | None = None) -> Array:
    dtype = dtype or array.dtype
    return made(writer, elementwise(writer, converted("{}", array.dtype, dtype), [array], dtype))


def converted(code: str, given: type, dtype: type) -> str:
    """An item, for an array of this dtype."""
    if given is dtype:
        return code
    if dtype is np.int32 or (dtype is np.int64 and given is np.float64):
        return f"{dtype_code(dtype)}(at_most(watch, {code}, {2.0**31 if dtype is np.int32 else 2.0**53}))"
    return f"({code} != 0)" if dtype is np.bool_ else f"{dtype_code(dtype)}({code})"


def apply(writer: Writer, function: Any, operands: Sequence[Value]) -> Value:
    """A ufunc, or `np.where`."""
    if function is np.power and operands[1] == Known(2):
        function, operands = np.square, operands[:1]
    operands = [x if rank_of(x) else number(x) for x in operands]
    items = [Number("", frozenset({x.dtype}), x.dtype) if rank_of(x) else x for x in operands]
    types = scalars.result_types(_where if function is np.where else function, *items)
    is_array = any(map(rank_of, operands))
    dtype = fixed_dtype(Number("", types, np.float64)) if is_array else wider(*types)
    if function is np.where and not is_array:
        raise Unsupported("np.where of three numbers gives an array with no axes")
    if not is_array and dtype is np.int32:  # a number is stored in 64 bits
        dtype = np.int64
    common = wider(*(item.dtype for item in items)) if dtype is np.bool_ else dtype
    wanted = [np.bool_, dtype, dtype] if function is np.where else [common] * len(items)
    template = _template(function, common, [converted("{}", x.dtype, to) for x, to in zip(items, wanted, strict=True)])
    if is_array:
        return elementwise(writer, f"np.int32({template})" if dtype is np.int32 else template, operands, dtype)
    codes = [operand.code for operand in operands]
    result = Number(writer.let(f"{dtype_code(dtype)}({template.format(*codes)})", 2), types, dtype)
    if np.int64 in types and dtype is np.float64:
        scalars.require_no_overflow(writer, result, *codes)
    return scalars.within_32_bits(writer, result, *operands)


def _where(*operands: Any) -> Any:
    return np.where(*operands)[()]


def _template(function: Any, dtype: type, items: list[str]) -> str:
    if function is np.where:
        return f"select({', '.join(items)})"
    if function is np.power and dtype is not np.float64:
        raise Unsupported("it takes a power of NumPy's integers")
    if function is np.power:
        return f"power(watch, {', '.join(items)})"
    if function in _SYMBOLS and dtype is not np.bool_ and (dtype is np.float64 or _SYMBOLS[function] not in "//%"):
        return f"{items[0]} {_SYMBOLS[function]} {items[1]}" if items[1:] else f"-{items[0]}"
    return f"np.{function.__name__}({', '.join(items)})"
