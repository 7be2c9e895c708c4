"""Reads and writes parts of arrays."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rfcheck.native.compiler import loops, scalars
from rfcheck.native.compiler.kinds import (
    INTEGERS,
    NONE,
    NUMBERS,
    Array,
    Known,
    Number,
    Unsupported,
    Value,
    misfit,
    number,
)
from rfcheck.native.compiler.writer import Writer, listed

WHOLE = slice(NONE, NONE, NONE)


def slice_code(writer: Writer, part: slice) -> str:
    ends = part.start, part.stop, *([] if part.step == NONE else [part.step])
    return ":".join("" if end == NONE else scalars.integer(writer, end) for end in ends)


def _spelled_out(array: Array, index: Value) -> list[Value]:
    """The parts of an index, with no ellipsis and no whole axes at the end."""
    parts = list(index) if isinstance(index, tuple) else [index]
    used = sum(part.rank if _is_mask(part) else part not in (NONE, Known(...)) for part in parts)
    if used > array.rank or parts.count(Known(...)) > 1:
        raise Unsupported("it has too many indices")
    if Known(...) in parts:
        if used == array.rank:
            raise Unsupported("its ... stands for no axis")
        parts[(at := parts.index(Known(...))) : at + 1] = [WHOLE] * (array.rank - used)
    while parts and parts[-1] == WHOLE:
        parts.pop()
    return parts


def _is_mask(part: Value) -> bool:
    return isinstance(part, Array) and part.dtype is np.bool_


def _view(writer: Writer, array: Array, parts: Sequence[Value]) -> Value:
    codes, rank, is_contiguous = [], array.rank, array.is_contiguous
    for place, part in enumerate(parts):
        if isinstance(part, slice):
            codes.append(slice_code(writer, part))
            is_contiguous &= part.step == NONE and place == len(parts) - 1
        elif part == NONE:
            codes.append("None")
            rank, is_contiguous = rank + 1, False
        else:
            codes.append(scalars.integer(writer, part))
            rank -= 1
    code = writer.let(f"{array.code}[{', '.join(codes)}]") if codes else array.code
    return replace(array, code=code, rank=rank, is_contiguous=is_contiguous) if rank else Number.of(code, array.dtype)


def nonzero(writer: Writer, mask: Array) -> tuple[Array, ...]:
    axes = range(mask.rank)
    is_set = f"x0[{loops.each('i', axes)}] != 0"
    lines = [f"{loops.each('n', axes)} = x0.shape", f"out, k = np.empty(({mask.rank}, x0.size), np.int64), 0"]
    lines += loops.nest(axes, [*(f"out[{axis}, k] = i{axis}" for axis in axes), f"k += {is_set}"])
    lines += [loops.charged(axes), f"return {listed(f'out[{axis}, :k]' for axis in axes)}"]
    found = writer.let(writer.helper(lines, [mask.code]), 55)
    return tuple(Array(writer.let(f"{found}[{axis}]"), np.int64, 1, is_contiguous=False) for axis in axes)


def _selection(writer: Writer, array: Array, parts: list[Value]) -> tuple[list[str], str, int, list[str]]:
    """For indices on the first axes: lines that find the lengths, one place, its rank, and the arguments."""
    indices: list[Value] = []
    for part in parts:
        if _is_mask(part):
            writer.require(f"{part.code}.shape == {array.code}.shape[{len(indices)}:{len(indices) + part.rank}]")
            indices += nonzero(writer, part)
        elif isinstance(part, Array) and part.dtype in INTEGERS:
            indices.append(part)
        elif isinstance(part, (slice, Array)) or part == NONE:
            raise Unsupported("it has an array in an index after a slice, or one of floats")
        else:
            indices.append(Number.of(scalars.checked_index(writer, part, f"{array.code}.shape[{len(indices)}]"), int))
    rank, others = max(map(loops.rank_of, indices), default=0), array.rank - len(indices)
    head, items = loops.broadcast(indices, 1, rank, is_sized=False)
    items = [f"checked(watch, {item}, x0.shape[{axis}])" for axis, item in enumerate(items)]
    head += [f"n{rank + axis} = x0.shape[{len(indices) + axis}]" for axis in range(others)]
    place = f"x0[{listed([*items, *(f'i{rank + axis}' for axis in range(others))])}]"
    return head, place, rank + others, [array.code, *(index.code for index in indices)]


def selects(index: Value) -> bool:
    """Whether it gives a copy, and no view."""
    return any(isinstance(part, Array) for part in (index if isinstance(index, tuple) else [index]))


def get(writer: Writer, array: Array, index: Value) -> Value:
    parts = _spelled_out(array, index)
    if not selects(index):
        return _view(writer, array, parts)
    head, place, rank, arguments = _selection(writer, array, parts)
    return loops.filled(writer, Array("", array.dtype, rank), arguments, head, [], place)


def overwrite(writer: Writer, array: Array, result: Value) -> None:
    """As `+=` or `out=` does."""
    if not isinstance(result, Array) or (result.dtype, result.rank) != (array.dtype, array.rank):
        raise Unsupported("it updates an array in place with a result of another dtype or shape")
    writer.require(f"{array.code}.shape == {result.code}.shape")
    put(writer, array, (), result)


def put(writer: Writer, array: Array, index: Value, value: Value) -> None:
    if not array.is_writeable:
        raise Unsupported("it writes into an array that is read-only, or that all runs share")
    parts = _spelled_out(array, index)
    if not isinstance(value, Array):
        value = Number(writer.let(scalars.exact(writer, number(value), array.dtype)), NUMBERS, array.dtype)
    elif value.code not in writer.unnamed:  # it may overlap its place
        value = loops.copied(writer, value)
    if not selects(index):
        if len(parts) == array.rank and not any(isinstance(part, slice) or part == NONE for part in parts):
            if isinstance(value, Array):
                raise misfit(value, "a number")
            writer.effect(f"{array.code}[{', '.join(scalars.integer(writer, part) for part in parts)}] = {value.code}")
            return
        array, parts = _view(writer, array, parts), []
    may_overlap = [isinstance(part, Array) and part.dtype is array.dtype is not np.bool_ for part in parts]
    parts = [loops.copied(writer, part) if copies else part for part, copies in zip(parts, may_overlap, strict=True)]
    head, place, rank, arguments = _selection(writer, array, parts)
    checks, (item,) = loops.broadcast([value], len(arguments), rank, is_sized=True)
    store = loops.nest(range(rank), [f"{place} = {loops.converted(item, value.dtype, array.dtype)}"])
    lines = [*head, *checks, *store, loops.charged(range(rank))]
    writer.effect(writer.helper(lines, [*arguments, value.code]))
