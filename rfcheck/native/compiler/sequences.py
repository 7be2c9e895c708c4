"""Lists, what loops go through, and the arrays that are made of them."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from rfcheck.native.compiler import loops, scalars, subscripts
from rfcheck.native.compiler.joins import codes_as, join, leaves, widen, with_codes
from rfcheck.native.compiler.kinds import (
    FLOATS,
    Array,
    Iteration,
    List,
    Number,
    Raises,
    Unsupported,
    Value,
    cast,
    fixed_dtype,
    is_number,
    misfit,
    number,
)
from rfcheck.native.compiler.writer import Writer, listed

_WORK_PER_LIST = 80


@dataclass(frozen=True)
class NestedList:
    """A list of arrays or of lists, which only `np.array` takes: all their numbers, and the code of each length."""

    numbers: List
    shape: tuple[str, ...]


def width(items: List) -> int:
    return 1 if items.items.kind is None else len(leaves(items.items.kind))


def _as_floats(writer: Writer, items: List, value: Value) -> list[str]:
    widen(items.items, value)
    kinds = leaves(items.items.kind)
    if not kinds or not all(isinstance(leaf, Number) for leaf in kinds):
        raise misfit(value, "a number or a tuple of numbers, as an item of a list,")
    codes = codes_as(value, items.items.kind)
    for leaf, code in zip(kinds, codes, strict=True):
        if leaf.dtype is np.int64:
            writer.require(f"abs(np.float64({code})) < 2.0**53")
    return [f"np.float64({code})" for code in codes]


def append(writer: Writer, items: List, value: Value) -> None:
    for code in _as_floats(writer, items, value):
        writer.effect(f"{items.code}.append({code})")


def put_item(writer: Writer, items: List, index: Value, value: Value) -> None:
    codes = _as_floats(writer, items, value)
    at = scalars.checked_index(writer, index, iteration(writer, items).length)
    for place, code in enumerate(codes):
        writer.effect(f"{items.code}[{at} * {len(codes)} + {place}] = {code}")


def iteration(writer: Writer, value: Value) -> Iteration:
    """The length of a list is read anew each time, as in Python."""

    def of_list(index: str) -> Value:
        if (kind := value.items.kind) is None:  # nothing is ever put in it
            raise Raises
        writer.require(f"{index} * {width(value)} < len({value.code})")
        stored = [Number.of(f"{value.code}[{index} * {width(value)} + {i}]", float) for i in range(width(value))]
        return with_codes(kind, (writer.let(cast(x, leaf.dtype)) for x, leaf in zip(stored, leaves(kind), strict=True)))

    def of_tuple(index: str) -> Value:
        if not value:
            raise Raises
        kind = join(*value)
        columns = zip(*(codes_as(item, kind) for item in value), strict=True)
        return with_codes(kind, (writer.let(f"{listed(column)}[{index}]") for column in columns))

    match value:
        case Iteration():
            return value
        case Array():
            return Iteration(f"len({value.code})", lambda index: subscripts.get(writer, value, Number.of(index, int)))
        case List():
            return Iteration(f"(len({value.code}) // {width(value)})", of_list)
        case tuple():
            return Iteration(str(len(value)), of_tuple)
    raise misfit(value, "a range, an array, a list or a tuple")


def _item_kind(value: Value) -> Number:
    """Of the numbers in an array, or in lists and tuples however nested."""
    match value:
        case Array():
            return Number.of("", value.dtype)
        case NestedList():
            return _item_kind(value.numbers)
        case List() if value.items.kind is None:
            return Number.of("", float)
        case List():
            return _item_kind(value.items.kind)
        case tuple() if value:
            return join(*map(_item_kind, value))
    return number(value)


def as_array(writer: Writer, value: Value, dtype: type | None = None) -> Array:
    """`np.asarray`, but not of a number."""
    if is_number(value):
        raise misfit(value, "an array")
    dtype = dtype or _own_dtype(value)
    if isinstance(value, Array):
        return value if value.dtype is dtype else loops.copied(writer, value, dtype)
    if isinstance(value, tuple):
        value = of_items(writer, value, (writer.place, _item_kind(value).types))
    if isinstance(value, List):
        columns = [str(len(value.items.kind))] if isinstance(value.items.kind, tuple) else []
        value = NestedList(value, (iteration(writer, value).length, *columns))
    rank, numbers, shape = len(value.shape), value.numbers.code, listed(value.shape)
    if rank > 1 or dtype is not np.float64:  # an empty list gives floats, with one axis
        writer.require(f"len({numbers}) == {' * '.join(value.shape)} > 0")
    head, item = [f"{loops.each('n', range(rank))}, k = x1, -1"], loops.converted("x0[k]", np.float64, dtype)
    return loops.filled(writer, Array("", dtype, rank), [numbers, shape], head, ["k += 1"], item)


def _own_dtype(value: Value) -> type:
    has_a_float = isinstance(value, tuple) and any(_item_kind(item).types <= FLOATS for item in value)
    return np.float64 if has_a_float else fixed_dtype(_item_kind(value))


class Collector:
    """Builds a list, item by item."""

    def __init__(self, writer: Writer, key: Hashable) -> None:
        self.writer, self.items = writer, List(writer.let("[0.0][:0]", _WORK_PER_LIST), writer.cells[key])
        self.start, self.shape = writer.gap(), list[str]()  # variables, if its items are rows

    def add(self, value: Value) -> None:
        effects = self.writer.effects
        if isinstance(value, (Array, List, NestedList)):
            self._add_row(value)
        else:
            append(self.writer, self.items, value)
        self.writer.effects = effects  # nothing else can see this list yet

    def _add_row(self, value: Value) -> None:
        writer, kind = self.writer, _item_kind(value)
        row = as_array(writer, value, kind.dtype)
        widen(self.items.items, kind)
        self.shape = self.shape or [writer.name() for _ in range(1 + row.rank)]
        count, lengths = self.shape[0], listed(self.shape[1:])
        writer.require(f"({count} == 0) | ({lengths} == {row.code}.shape)")
        writer.line(f"{count}, {lengths} = {count} + 1, {row.code}.shape")
        copy = [
            "for x in x1.flat:",
            f"    require(watch, {kind.dtype is not np.int64} | (abs(1.0 * x) < 2.0**53), 0)",
            "    x0.append(1.0 * x)",
        ]
        writer.line(writer.helper(copy, [self.items.code, row.code]))

    def result(self) -> Value:
        self.start.lines += [f"{name} = 0" for name in self.shape]
        return NestedList(self.items, tuple(self.shape)) if self.shape else self.items


def of_items(writer: Writer, items: tuple[Value, ...], key: Hashable) -> Value:
    if len({isinstance(item, (Array, List, NestedList)) for item in items}) > 1:
        raise Unsupported("its list holds both numbers and arrays")
    collector = Collector(writer, key)
    for item in items:
        collector.add(item)
    return collector.result()
