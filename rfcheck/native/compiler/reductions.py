"""Reductions and products of arrays, written out as loops."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rfcheck.native.compiler import loops
from rfcheck.native.compiler.kinds import Array, Unsupported, Value, described, dtype_code, wider
from rfcheck.native.compiler.writer import WORK, Writer, listed

# How loops.each reduction starts, and takes in its k-th item x.
REDUCTIONS = {
    "sum": ("0", "result += x"),
    "any": ("0", "result |= x != 0"),
    "all": ("1", "result &= x != 0"),
    "max": ("0", "result = select((k == 0) | (x > result) | (x != x), x, result)"),
    "min": ("0", "result = select((k == 0) | (x < result) | (x != x), x, result)"),
    "argmax": ("0", "if k == 0 or not (x <= best or best != best): best, result = x, k"),
    "argmin": ("0", "if k == 0 or not (x >= best or best != best): best, result = x, k"),
}


def along(writer: Writer, name: str, array: Array, axis: Any, keepdims: bool) -> Value:
    every, start, update = range(array.rank), *REDUCTIONS[name]
    gone = list(every) if axis is None else sorted(every[one] for one in np.atleast_1d(axis))
    shown = [one for one in every if keepdims or one not in gone]
    dtype = getattr(np.ones((1,) * array.rank, array.dtype), name)(axis=axis).dtype.type
    head = [f"{loops.each('m', every)} = x0.shape", f"charge(notes, {WORK}, x0.size)"]
    head += [f"n{place} = {1 if one in gone else f'm{one}'}" for place, one in enumerate(shown)]
    head += [f"n_{one} = m{one}" for one in gone]
    if name.endswith(("max", "min")):
        head += [f"require(watch, m{one} > 0, 0)" for one in gone]
    place = listed(f"i_{one}" if one in gone else f"i{shown.index(one)}" for one in every)
    body = [f"result, best, k = {dtype_code(dtype)}({start}), {dtype_code(array.dtype)}(0), 0"]
    body += loops.nest((f"_{one}" for one in gone), [f"x = x0[{place}]", update, "k += 1"])
    item = "rounded(watch, result)" if (name, dtype) == ("sum", np.float64) else "result"
    return loops.filled(writer, Array("", dtype, len(shown)), [array.code], head, body, item)


def contraction(writer: Writer, subscripts: Sequence[str], result: str, arrays: Sequence[Array]) -> Value:
    """As `np.einsum`, but no axis is broadcast."""
    dtype = wider(*(array.dtype for array in arrays))
    if list(map(len, subscripts)) != list(map(loops.rank_of, arrays)) or dtype in (np.bool_, np.int32):
        raise Unsupported(f"it multiplies {' and '.join(map(described, arrays))}")
    summed = sorted(set("".join(subscripts)) - set(result))
    axes = {letter: str(place) for place, letter in enumerate(result)} | {letter: f"_{letter}" for letter in summed}
    head, factors, seen = [], [], set()
    for index, letters in enumerate(subscripts):
        for own, letter in enumerate(letters):
            length, other = f"n{axes[letter]}", f"x{index}.shape[{own}]"
            head.append(f"require(watch, {length} == {other}, 0)" if letter in seen else f"{length} = {other}")
            seen.add(letter)
        factors.append(f"x{index}[{loops.each('i', map(axes.get, letters))}]")
    body = [f"total = {dtype_code(dtype)}(0)", *loops.nest(map(axes.get, summed), [f"total += {' * '.join(factors)}"])]
    item, kind = "rounded(watch, total)" if dtype is np.float64 else "total", Array("", dtype, len(result))
    return loops.filled(
        writer, kind, [array.code for array in arrays], [*head, loops.charged(axes.values())], body, item
    )


def matrix_product(writer: Writer, left: Array, right: Array) -> Value:
    rows, columns = "r" if left.rank > 1 else "", "c" if right.rank > 1 else ""
    first, second = ("defg"[: max(array.rank - 2, 0)][::-1] for array in (left, right))
    result = max(first, second, key=len) + rows + columns
    return contraction(writer, [f"{first}{rows}k", f"{second}k{columns}"], result, [left, right])
