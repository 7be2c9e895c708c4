"""The kind that holds the values of several ways, and the variables that a value of that kind takes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import numpy as np

from rfcheck.native.compiler.kinds import (
    NONE,
    Array,
    Generator,
    Known,
    LearntKind,
    List,
    Maybe,
    Number,
    Unsupported,
    Value,
    cast,
    described,
    dtype_code,
    is_number,
    number,
    wider,
)


def join(first: Value, *others: Value) -> Value:
    """The kind that holds them all."""
    return reduce(_join_two, others, _join_two(first, first))


def widen(cell: LearntKind, value: Value) -> None:
    cell.kind = join(value) if cell.kind is None else join(cell.kind, value)


def _join_two(one: Value, other: Value) -> Value:
    match one, other:
        case _ if is_number(one) and is_number(other):
            one, other = number(one), number(other)
            return Number("", one.types | other.types, wider(one.dtype, other.dtype))
        case (Known(), Known()) if one == other:
            return one
        case (Known(None), _) | (_, Known(None)) | (Maybe(), _) | (_, Maybe()):
            inner = [value.inner if isinstance(value, Maybe) else value for value in (one, other) if value != NONE]
            return Maybe("", join(*inner))
        case (tuple(), tuple()) if len(one) == len(other):
            return tuple(map(join, one, other))
        case (dict(), dict()) if list(one) == list(other):
            return {key: join(one[key], other[key]) for key in one}
        case (Array(), Array()) if (one.dtype, one.rank) == (other.dtype, other.rank):
            both = one.is_contiguous and other.is_contiguous, one.is_writeable and other.is_writeable
            return Array("", one.dtype, one.rank, *both)
        case (List(), List()):
            for cell, given in (one.items, other.items), (other.items, one.items):
                if given.kind is not None:
                    widen(cell, given.kind)
            return replace(one, code="")
        case (Generator(), Generator()) if one.is_legacy == other.is_legacy:
            return replace(one, code="")
    first, second = described(one), described(other)
    raise Unsupported(f"one name holds {first} at one time, and later {'another' if second == first else second}")


def leaves(kind: Value) -> list[Value]:
    """The parts that take a variable each."""
    if isinstance(kind, dict):
        return leaves(tuple(kind.values()))
    if isinstance(kind, tuple):
        return [leaf for part in kind for leaf in leaves(part)]
    if isinstance(kind, Maybe):
        return [Number.of(kind.code, bool), *leaves(kind.inner)]
    return [] if isinstance(kind, Known) else [kind]


def with_codes(kind: Value, codes: Iterator[str]) -> Value:
    """A value of this kind, from the codes of its leaves."""
    if isinstance(kind, dict):
        return {key: with_codes(part, codes) for key, part in kind.items()}
    if isinstance(kind, tuple):
        return tuple(with_codes(part, codes) for part in kind)
    if isinstance(kind, Maybe):
        return Maybe(next(codes), with_codes(kind.inner, codes))
    return kind if isinstance(kind, Known) else replace(kind, code=next(codes))


def codes_as(value: Value, kind: Value) -> list[str]:
    """The codes of the leaves, once the value is widened to this kind."""
    if isinstance(kind, dict):
        return codes_as(tuple(value.values()), tuple(kind.values()))
    if isinstance(kind, tuple):
        return [code for part, wanted in zip(value, kind, strict=True) for code in codes_as(part, wanted)]
    if isinstance(kind, Maybe) and value == NONE:
        return ["False", *map(_placeholder, leaves(kind.inner))]
    if isinstance(kind, Maybe):
        is_present, inner = (value.code, value.inner) if isinstance(value, Maybe) else ("True", value)
        return [is_present, *codes_as(inner, kind.inner)]
    if isinstance(kind, Number):
        return [cast(number(value), kind.dtype)]
    return [] if isinstance(kind, Known) else [value.code]


def _placeholder(leaf: Value) -> str:
    if isinstance(leaf, Array):
        return f"np.empty({(0,) * leaf.rank}, {dtype_code(leaf.dtype)})"
    return "[0.0][:0]" if isinstance(leaf, List) else f"{dtype_code(getattr(leaf, 'dtype', np.int64))}(0)"
