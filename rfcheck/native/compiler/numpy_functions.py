"""The functions of NumPy that compile. Each takes the writer, and then its arguments as values."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rfcheck.native.compiler import loops, reductions, scalars, subscripts
from rfcheck.native.compiler.kinds import (
    DTYPES,
    FLOATS,
    NONE,
    Array,
    Known,
    Number,
    Unsupported,
    Value,
    cast,
    constant,
    fixed_dtype,
    is_number,
    number,
)
from rfcheck.native.compiler.objects import array_kind
from rfcheck.native.compiler.sequences import as_array
from rfcheck.native.compiler.writer import Writer, listed

_FALSE = Known(False)


def _shape(writer: Writer, a: Value) -> tuple[Number, ...]:
    return tuple(Number.of(writer.let(f"{a.code}.shape[{axis}]", 0), int) for axis in range(a.rank))


def _ndim(writer: Writer, a: Value) -> Known:
    if is_number(a):
        return Known(0)
    return Known(as_array(writer, a, None if isinstance(a, Array) else np.float64).rank)


def _size(writer: Writer, a: Value) -> Value:
    return Known(1) if is_number(a) else Number.of(writer.let(f"{as_array(writer, a).code}.size"), int)


def _transposed(writer: Writer, a: Array) -> Array:
    return replace(a, code=writer.let(f"{a.code}.T"), is_contiguous=False)


def _dtype(dtype: Value, default: Any = None) -> Any:
    if dtype != NONE and np.dtype(constant(dtype)) not in DTYPES:
        raise Unsupported(f"it makes an array of {np.dtype(dtype.value)}; bool, int32, int64 and float64 compile")
    return default if dtype == NONE else np.dtype(dtype.value).type


def _full(writer: Writer, shape: Value, fill_value: Value, dtype: Value = NONE) -> Array:
    fill, lengths = number(fill_value), scalars.lengths(writer, shape)
    kind = Array("", _dtype(dtype) or fixed_dtype(fill), len(lengths))
    head, value = [f"{loops.each('n', range(kind.rank))} = x0"], scalars.exact(writer, fill, kind.dtype)
    return loops.filled(writer, kind, [listed(lengths), value], head, [], "x1")


def _blank_like(fill: float, writer: Writer, a: Value, dtype: Value = NONE) -> Array:
    return _full_like(writer, a, Known(fill), dtype)


def _blank(fill: float, writer: Writer, shape: Value, dtype: Value = NONE) -> Array:
    return _full(writer, shape, Known(fill), dtype)


def _full_like(writer: Writer, a: Value, fill_value: Value, dtype: Value = NONE) -> Array:
    a = as_array(writer, a)
    return _full(writer, _shape(writer, a), fill_value, Known(_dtype(dtype, a.dtype)))


def _asarray(writer: Writer, a: Value, dtype: Value = NONE) -> Array:
    return as_array(writer, a, _dtype(dtype))


def _array(writer: Writer, a: Value, dtype: Value = NONE) -> Array:
    converted = _asarray(writer, a, dtype)
    return loops.copied(writer, a) if converted is a else converted


def _arange(writer: Writer, *ends: Value) -> Array:
    if len(ends) > 1 or not number(ends[0]).types <= FLOATS:
        ends = tuple(Number.of(code, int) for code in scalars.lengths(writer, ends))
    return _delegated(np.arange, writer, *ends)


def _reshape(writer: Writer, a: Array, *shape: Value) -> Array:
    if not a.is_contiguous:
        raise Unsupported("it reshapes a view that may have gaps, of which NumPy may or may not make a copy")
    lengths = scalars.lengths(writer, shape[0] if len(shape) == 1 else shape)
    return replace(a, code=writer.let(f"np.ascontiguousarray({a.code}).reshape({listed(lengths)})"), rank=len(lengths))


def _reduction(name: str, writer: Writer, a: Value, axis: Value = NONE, *, keepdims: Value = _FALSE) -> Value:
    array = as_array(writer, a, np.float64 if name.startswith("arg") and not isinstance(a, Array) else None)
    return reductions.along(writer, name, array, constant(axis), constant(keepdims))


def _einsum(writer: Writer, subscripts: Value, *operands: Value) -> Value:
    inputs, arrow, result = constant(subscripts).replace(" ", "").partition("->")
    if not arrow or "." in inputs or len(operands) < 2:
        raise Unsupported("einsum is compiled for two or more arrays, with -> and without ...")
    np.einsum(subscripts.value, *(np.ones((1,) * len(letters)) for letters in inputs.split(",")))
    return reductions.contraction(writer, inputs.split(","), result, [as_array(writer, x) for x in operands])


def matmul(writer: Writer, left: Value, right: Value) -> Value:
    return reductions.matrix_product(writer, as_array(writer, left), as_array(writer, right))


def _ufunc(function: Any, writer: Writer, *operands: Value, out: Value = NONE, where: Value = NONE) -> Value:
    if len(operands) != function.nin or (out == NONE and where != NONE):
        raise Unsupported(f"{function.__name__} is compiled with `out` as a keyword, and `where` only beside it")
    result = loops.apply(writer, function, [_operand(writer, x) for x in operands])
    if out == NONE:
        return result
    if where != NONE:
        result = loops.apply(writer, np.where, [where, result, out])
    subscripts.overwrite(writer, out, loops.made(writer, result))
    return out


def _where(writer: Writer, condition: Value, *choices: Value) -> Value:
    if not choices:
        return subscripts.nonzero(writer, as_array(writer, loops.made(writer, condition)))
    return loops.apply(writer, np.where, [_operand(writer, x) for x in (condition, *choices)])


def _operand(writer: Writer, value: Value) -> Value:
    return value if is_number(value) or loops.rank_of(value) else as_array(writer, value)


def _delegated(function: Any, writer: Writer, *arguments: Value, **keywords: Value) -> Value:
    """numba's own version. NumPy shows on samples what kind it gives."""

    def code_and_sample(value: Value) -> tuple[str, Any]:
        if isinstance(value, Known):
            return repr(value.value), value.value
        if isinstance(value, Number):
            return value.code, fixed_dtype(value)(1)
        if type(value) is tuple:
            codes, samples = zip(*map(code_and_sample, value), strict=True)
            return listed(codes), samples
        array = as_array(writer, value)
        return array.code, np.ones((1,) * array.rank, array.dtype)

    def result(code: str, sample: Any) -> Value:
        if isinstance(sample, tuple):
            return tuple(result(writer.let(f"{code}[{index}]"), part) for index, part in enumerate(sample))
        if not isinstance(sample, np.ndarray):
            return Number.of(code, type(sample))
        return replace(array_kind(sample), code=code, is_contiguous=function is np.arange)

    (codes, samples), options = code_and_sample(arguments), {name: constant(one) for name, one in keywords.items()}
    is_algebra = "linalg" in function.__module__
    call = f"{'np.linalg' if is_algebra else 'np'}.{function.__name__}"
    call += listed([*(f"{codes}[{i}]" for i in range(len(samples))), *(f"{k}={one!r}" for k, one in options.items())])
    return result(writer.let(call, 1000 if is_algebra else 100), function(*samples, **options))


def _argsort(writer: Writer, a: Value, *, kind: Value = NONE) -> Value:
    if constant(kind) not in ("stable", "mergesort") or as_array(writer, a).rank > 1:
        raise Unsupported('argsort is compiled for one axis, with kind="stable", which fixes the order of ties')
    return _delegated(np.argsort, writer, a, kind=Known("mergesort"))


def _squeeze(writer: Writer, a: Array, axis: Value) -> Value:
    place = range(a.rank)[constant(axis)]
    writer.require(f"{a.code}.shape[{place}] == 1")
    return subscripts.get(writer, a, (subscripts.WHOLE,) * place + (Known(0),))


def _expand_dims(writer: Writer, a: Array, axis: Value) -> Value:
    return subscripts.get(writer, a, (subscripts.WHOLE,) * range(a.rank + 1)[constant(axis)] + (NONE,))


_FILLS = {"zeros": 0.0, "empty": 0.0, "ones": 1.0}
_OF_NUMBA: list[Any] = [np.eye, np.diag, np.broadcast_to, np.concatenate, np.stack, np.append, np.sort, np.prod]
_OF_NUMBA += [np.linalg.solve, np.linalg.inv, np.linalg.qr, np.linalg.cholesky]
FUNCTIONS: dict[Any, Callable[..., Value]] = {
    np.float64: lambda writer, x: Number.of(cast(number(x), np.float64), np.float64),
    np.ndim: _ndim,
    np.size: _size,
    np.full: _full,
    np.full_like: _full_like,
    np.array: _array,
    np.asarray: _asarray,
    np.arange: _arange,
    np.einsum: _einsum,
    np.where: _where,
    np.argsort: _argsort,
    np.expand_dims: _expand_dims,
    np.squeeze: _squeeze,
    np.matmul: matmul,
    np.amax: partial(_reduction, "max"),
    np.amin: partial(_reduction, "min"),
    np.nonzero: lambda writer, a: _where(writer, a),
    **{getattr(np, name): partial(_blank, fill) for name, fill in _FILLS.items()},
    **{getattr(np, f"{name}_like"): partial(_blank_like, fill) for name, fill in _FILLS.items()},
    **{getattr(np, name): partial(_reduction, name) for name in reductions.REDUCTIONS},
    **{function: partial(_ufunc, function) for function in loops.UFUNCS},
    **{function: partial(_delegated, function) for function in _OF_NUMBA},
}
ATTRIBUTES = {"shape": _shape, "ndim": _ndim, "size": _size, "T": _transposed}  # of an array
METHODS: dict[str, Callable[..., Value]] = {
    "copy": _array,
    "astype": _array,
    "reshape": _reshape,
    "squeeze": _squeeze,
    "ravel": lambda writer, a: _reshape(writer, a, Known(-1)),
    **{name: partial(_reduction, name) for name in reductions.REDUCTIONS},
}
