"""Vectors of one float per lane, for kernels that hold several runs side by side, or sum long rows.

Each operation rounds as the same one on scalars does, so a lane gets bit for bit what a run alone would get. LLVM
splits a vector into whatever registers the processor has.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from rfcheck.native.numba_internals import parts_of

LANES = 16
_CACHE_LINE = 64

_FLOATS = ir.VectorType(ir.DoubleType(), LANES)
_INDEX = ir.IntType(32)


class _VectorType(types.Type):
    pass


_VECTOR = _VectorType("rfcheck.Vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, _FLOATS)


def lane_table(rows: int, fill: float = 0, dtype: Any = np.float64) -> NDArray:
    """A (rows, LANES) table that starts on a cache line, so that no vector straddles two."""
    size = rows * LANES * np.dtype(dtype).itemsize
    raw = np.empty(size + _CACHE_LINE, np.uint8)
    table = raw[-raw.ctypes.data % _CACHE_LINE :][:size].view(dtype).reshape(rows, LANES)
    table[:] = fill
    return table


def _kind_of_row(table: Any) -> Any:
    return _VECTOR if table.ndim == 2 else types.float64


def _row(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    table = signature.args[0]
    data = parts_of(context, builder, table, values[0]).data
    row = context.cast(builder, values[1], signature.args[1], types.int64)
    if table.ndim == 1:
        return builder.gep(data, [row])
    start = builder.gep(data, [builder.mul(row, row.type(LANES))])
    return builder.bitcast(start, ir.VectorType(context.get_data_type(table.dtype), LANES).as_pointer())


def _widened(builder: Any, value: Any, like: Any) -> Any:
    """A float in every lane, if `like` is a vector and the value is not."""
    if value.type == _FLOATS or not isinstance(like, ir.VectorType):
        return value
    first = builder.insert_element(_FLOATS(ir.Undefined), value, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)(None))


def _common_kind(*kinds: Any) -> Any:
    is_valid = all(kind in (_VECTOR, types.float64) for kind in kinds)
    return None if not is_valid else _VECTOR if _VECTOR in kinds else types.float64


@intrinsic
def load(_: Any, table: Any, row: Any) -> Any:
    """One row of a contiguous table of floats or ints: a vector if its last axis is the lane, a float if it is flat."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = builder.load(_row(context, builder, signature, values), align=4)
        as_floats = context.get_value_type(signature.return_type)
        return value if table.dtype == types.float64 else builder.sitofp(value, as_floats)

    return _kind_of_row(table)(table, row), generate


@intrinsic
def load_from(_: Any, floats: Any, start: Any) -> Any:
    """The next LANES items of a contiguous row of floats."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.gep(parts_of(context, builder, floats, values[0]).data, [values[1]])
        return builder.load(builder.bitcast(first, _FLOATS.as_pointer()), align=8)

    return (_VECTOR(floats, types.int64), generate) if floats == floats.copy(types.float64, 1, "C") else None


@intrinsic
def sum_of_lanes(_: Any, vector: Any) -> Any:
    """Added by halves, in a fixed order."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rest, width = values[0], LANES
        while width := width // 2:
            halves = (ir.VectorType(_INDEX, width)(list(range(at, at + width))) for at in (0, width))
            rest = builder.fadd(*(builder.shuffle_vector(rest, rest, half) for half in halves))
        return builder.extract_element(rest, _INDEX(0))

    return types.float64(vector), generate


@intrinsic
def store(_: Any, table: Any, row: Any, value: Any) -> Any:
    """Write one row of such a table."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        target, kind = _row(context, builder, signature, values), context.get_data_type(table.dtype)
        stored = _widened(builder, values[2], context.get_value_type(_kind_of_row(table)))
        if table.dtype != types.float64:
            stored = builder.fptosi(stored, ir.VectorType(kind, LANES) if table.ndim == 2 else kind)
        builder.store(stored, target, align=4)
        return context.get_dummy_value()

    return types.void(table, row, _common_kind(value) or types.float64), generate


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """The same number in every lane."""
    return _VECTOR(types.float64), lambda _, builder, __, values: _widened(builder, values[0], _FLOATS)


@intrinsic
def same_in_each_lane(_: Any, table: Any, value: Any) -> Any:
    """The number, in the form of a row of this table."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _widened(builder, values[1], context.get_value_type(signature.return_type))

    return _kind_of_row(table)(table, types.float64), generate


@intrinsic
def if_less(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """Lane by lane: `then` if left < right, else `otherwise`. Each may be a vector or a float."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a, b, c, d = (_widened(builder, value, context.get_value_type(signature.return_type)) for value in values)
        return builder.select(builder.fcmp_ordered("<", a, b), c, d)

    kind = _common_kind(left, right, then, otherwise)
    return kind and (kind(left, right, then, otherwise), generate)


@intrinsic
def may_differ(_: Any, left: Any, right: Any) -> Any:
    """Whether two floats differ. Vectors are taken to, since in some lane they nearly always do."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return ir.IntType(1)(1) if left == _VECTOR else builder.fcmp_unordered("!=", *values)

    return types.boolean(left, right), generate


@intrinsic
def count_less(_: Any, left: Any, right: Any) -> Any:
    """In how many lanes left < right."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", values[0], values[1]), ir.IntType(LANES))
        return builder.zext(builder.ctpop(bits), ir.IntType(64))

    return types.int64(left, right), generate


@intrinsic
def count_of_four_up_to(_: Any, floats: Any, start: Any, limit: Any) -> Any:
    """How many of the next four items of a contiguous row of floats are at most `limit`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        four = ir.VectorType(ir.DoubleType(), 4)
        first = builder.gep(parts_of(context, builder, floats, values[0]).data, [values[1]])
        limits = builder.insert_element(four(ir.Undefined), values[2], _INDEX(0))
        limits = builder.shuffle_vector(limits, limits, ir.VectorType(_INDEX, 4)(None))
        bits = builder.fcmp_ordered("<=", builder.load(builder.bitcast(first, four.as_pointer()), align=8), limits)
        return builder.ctpop(builder.zext(builder.bitcast(bits, ir.IntType(4)), ir.IntType(64)))

    return types.int64(floats, types.int64, types.float64), generate


@intrinsic
def draw_uniforms(_: Any, words: Any, draws: Any) -> Any:
    """`streams.uniform` in each lane. The four words of the streams lie in four rows."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.VectorType(ir.IntType(64), LANES)
        state, out = (
            parts_of(context, builder, array, value).data for array, value in zip(signature.args, values, strict=True)
        )
        rows = [builder.gep(builder.bitcast(state, kind.as_pointer()), [_INDEX(row)]) for row in range(4)]
        s0, s1, s2, s3 = (builder.load(row, align=8) for row in rows)

        def rotate_left(word: Any, bits: int) -> Any:
            return builder.or_(builder.shl(word, kind(bits)), builder.lshr(word, kind(64 - bits)))

        top = builder.lshr(builder.add(rotate_left(builder.add(s0, s3), 23), s0), kind(11))
        drawn = builder.fmul(builder.sitofp(top, _FLOATS), _FLOATS(2.0**-53))
        builder.store(drawn, builder.bitcast(out, _FLOATS.as_pointer()), align=8)
        s2, s3 = builder.xor(s2, s0), builder.xor(s3, s1)
        following = (
            builder.xor(s0, s3),
            builder.xor(s1, s2),
            builder.xor(s2, builder.shl(s1, kind(17))),
            rotate_left(s3, 45),
        )
        for row, word in zip(rows, following, strict=True):
            builder.store(word, row, align=8)
        return context.get_dummy_value()

    return types.void(words, draws), generate


def _define(function: Any, instruction: str) -> None:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*(_widened(builder, value, _FLOATS) for value in values))

    type_callable(function)(lambda _: lambda left, right: _VECTOR if _common_kind(left, right) == _VECTOR else None)
    for kinds in (_VectorType, _VectorType), (_VectorType, types.Float), (types.Float, _VectorType):
        lower_builtin(function, *kinds)(generate)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
