"""NumPy operations that numba lacks or is slow to compile, written out as loops for the types at hand."""

import ast
import hashlib
import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache, wraps
from typing import Any

import numpy as np
from llvmlite import ir
from numba import TypingError, types
from numba.extending import intrinsic, overload

from rfcheck.native.classes.record import common_type

Form = Callable[..., Any]


class Failed(Exception):
    """Compiled code met what would be an exception in Python. Running the step in Python tells which."""


@intrinsic
def _keep_rolled(_: Any) -> Any:
    """Stops LLVM from unrolling and vectorising a loop, which takes it seconds and gains nothing on small tables."""

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], True).attributes.add("convergent")
        return context.get_dummy_value()

    return types.void(), generate


def form(write: Callable[..., Sequence[str]], *, boundscheck: bool = False, **scope: Any) -> Form:
    """A function for compiled code, whose body is write(*types of its arguments x0, x1, ...)."""

    def function(*arguments: Any) -> Any:
        raise NotImplementedError

    @overload(
        function,
        strict=False,
        jit_options={"boundscheck": boundscheck, "error_model": "numpy", "no_cfunc_wrapper": True},
    )
    def choose(*kinds: Any) -> Any:
        try:
            body = "\n    ".join(write(*kinds))
        except (TypeError, AttributeError, IndexError) as error:  # numba tries again once it knows the types better
            raise TypingError(str(error)) from None
        callees = [getattr(callee, "label", callee.__name__) for callee in scope.values()]
        name = (
            f"form_{hashlib.sha256(repr((body, callees)).encode()).hexdigest()[:16]}"  # cached code is linked by name
        )
        names = {"np": np, "math": math, "Failed": Failed, "keep_rolled": _keep_rolled, "__name__": __name__, **scope}
        exec(f"def {name}({', '.join(f'x{i}' for i in range(len(kinds)))}):\n    {body}", names)
        return names[name]

    return function


def labelled(make: Callable[..., Form]) -> Callable[..., Form]:
    """Make each form once, with a `label` that identifies it in any process."""

    @cache
    @wraps(make)
    def make_once(*arguments: Any) -> Form:
        made = make(*arguments)
        vars(made)["label"] = repr((make.__name__, arguments))
        return made

    return make_once


def loops(axes: Iterable[Any], body: Sequence[str]) -> list[str]:
    """The body, inside a loop of i<axis> up to n<axis> for each axis."""
    for place, axis in enumerate(reversed(list(axes))):
        body = body if place else ["keep_rolled()", *body]
        body = [f"for i{axis} in range(n{axis}):", *(f"    {line}" for line in body)]
    return list(body)


def listed(prefix: str, axes: Iterable[Any]) -> str:
    return "(" + "".join(f"{prefix}{axis}, " for axis in axes) + ")"


def rank(kind: Any) -> int:
    if not isinstance(kind, (types.Array, types.Number, types.Boolean)):
        raise TypingError(f"expected a number or an array, not {kind}")
    return getattr(kind, "ndim", 0)


def _dtype(*kinds: Any) -> str:
    name = np.result_type(*(str(getattr(kind, "dtype", kind)) for kind in kinds)).name
    return "np.bool_" if name == "bool" else f"np.{name}"


def broadcast(operands: dict[str, Any], ndim: int, *, is_sized: bool) -> tuple[list[str], list[str]]:
    """Lines that find the lengths n0, n1, ... (or check them, if `is_sized`), and each operand's item at i0, i1, ..."""
    lines, items = [] if is_sized else [f"n{axis} = 1" for axis in range(ndim)], []
    for name, kind in operands.items():
        if rank(kind) > ndim:
            raise TypingError("the value has more axes than its place")
        places = []
        for own, axis in enumerate(range(ndim - rank(kind), ndim)):
            length = f"{name}.shape[{own}]"
            lines += [] if is_sized else [f"if n{axis} == 1: n{axis} = {length}"]
            lines += [f"if {length} != 1 and {length} != n{axis}: raise Failed"]
            places.append(f"i{axis} * ({length} != 1), ")
        items.append(f"{name}[({''.join(places)})]" if isinstance(kind, types.Array) else name)
    return lines, items


_SPREAD = ["gap = x - mean", "mean += gap / (k + 1)", "total += gap * (x - mean)"]
# How each reduction starts, takes in its k-th item x, and ends.
REDUCTIONS = {
    "sum": ("total = {dtype}(0)", ["total += x"], "total"),
    "prod": ("total = {dtype}(1)", ["total *= x"], "total"),
    "mean": ("total = 0.0", ["total += x"], "total / k"),
    "var": ("mean = total = 0.0", _SPREAD, "total / (k - {ddof})"),
    "std": ("mean = total = 0.0", _SPREAD, "math.sqrt(total / (k - {ddof}))"),
    "count_nonzero": ("count = 0", ["count += x != 0"], "count"),
    "norm": ("total = 0.0", ["total += x * 1.0 * x"], "math.sqrt(total)"),
    "any": ("found = False", ["found |= x != 0"], "found"),
    "all": ("found = True", ["found &= x != 0"], "found"),
    "max": ("best = {dtype}(0)", ["best = x if (k == 0) | (x > best) | (x != x) else best"], "best"),
    "min": ("best = {dtype}(0)", ["best = x if (k == 0) | (x < best) | (x != x) else best"], "best"),
    "argmax": ("best, at = {dtype}(0), 0", ["if k == 0 or not (x <= best or best != best): best, at = x, k"], "at"),
    "argmin": ("best, at = {dtype}(0), 0", ["if k == 0 or not (x >= best or best != best): best, at = x, k"], "at"),
}


@labelled
def reduction(name: str, axes: tuple[int, ...] | None, keepdims: bool, ddof: int = 0) -> Form:
    start, update, result = REDUCTIONS[name]
    result = result.format(ddof=ddof)

    def write(kind: Any) -> list[str]:
        if not isinstance(kind, types.Array):
            return ["return again(stacked(x0))"]
        every = range(kind.ndim)
        gone = list(every) if axes is None else [every[axis] for axis in axes]
        kept = [axis for axis in every if axis not in gone]
        is_counted = name in ("sum", "prod") and not isinstance(kind.dtype, types.Float)
        dtype = "np.int64" if is_counted else _dtype(kind)
        inner = loops(gone, [f"x = x0[{listed('i', every)}]", *update, "k += 1"])
        inner = [start.format(dtype=dtype), "k = 0", *inner]
        head = [f"{listed('n', every)} = x0.shape"]
        head += [f"if n{axis} == 0: raise Failed" for axis in gone if name[-3:] in ("max", "min")]
        if not kept and not keepdims:
            return [*head, *inner, f"return {result}"]
        dtype = {"at": "np.int64", "count": "np.int64", "found": "np.bool_", "best": dtype, "total": dtype}.get(
            result, "np.float64"
        )
        shown = every if keepdims else kept
        shape = "".join(f"n{axis}, " if axis in kept else "1, " for axis in shown)
        place = "".join(f"i{axis}, " if axis in kept else "0, " for axis in shown)
        filling = loops(kept, [*inner, f"out[({place})] = {result}"])
        return [*head, f"out = np.empty(({shape}), {dtype})", *filling, "return out"]

    return form(write, again=form(write), stacked=stacked())


def _contraction(subscripts: Sequence[Any], result: Any, kinds: Sequence[Any]) -> list[str]:
    if [len(letters) for letters in subscripts] != [rank(kind) for kind in kinds]:
        raise TypingError("the subscripts do not fit the arrays")
    head, lengths = [], set()
    *subscripts, result = ([ord(letter) for letter in letters] for letters in (*subscripts, result))
    for index, letters in enumerate(subscripts):
        for axis, letter in enumerate(letters):
            length = f"x{index}.shape[{axis}]"
            head.append(f"if n{letter} != {length}: raise Failed" if letter in lengths else f"n{letter} = {length}")
            lengths.add(letter)
    product = " * ".join(f"x{index}[{listed('i', letters)}]" for index, letters in enumerate(subscripts))
    inner = [f"total = {_dtype(*kinds)}(0)", *loops(sorted(lengths - set(result)), [f"total += {product}"])]
    if not result:
        return [*head, *inner, "return total"]
    filling = loops(result, [*inner, f"out[{listed('i', result)}] = total"])
    return [*head, f"out = np.empty({listed('n', result)}, {_dtype(*kinds)})", *filling, "return out"]


@labelled
def einsum(subscripts: str) -> Form:
    inputs, arrow, result = subscripts.replace(" ", "").partition("->")
    result = (
        result if arrow else "".join(sorted(letter for letter in inputs.replace(",", "") if inputs.count(letter) == 1))
    )
    return form(lambda *kinds: _contraction(inputs.split(","), result, kinds))


@labelled
def product(name: str) -> Form:
    """`np.matmul`, `np.dot`, `np.inner`, or `np.tensordot` over one axis."""
    stacks = name == "matmul"

    def write(left: Any, right: Any) -> list[str]:
        if not rank(left) or not rank(right):
            return ["return x0 * x1"]
        if name in ("tensordot", "inner"):
            first, second = "defg"[: left.ndim - 1], "tuvw"[: right.ndim - 1]
            return _contraction(
                [f"{first}k", f"{second}k" if name == "inner" else f"k{second}"], first + second, (left, right)
            )
        rows, columns = "r" if left.ndim > 1 else "", "c" if right.ndim > 1 else ""
        first = "defg"[: max(left.ndim - 2, 0)][::-1]
        second = ("defg" if stacks else "tuvw")[: max(right.ndim - 2, 0)][::-1]
        result = max(first, second, key=len) + rows + columns if stacks else first + rows + second + columns
        return _contraction([f"{first}{rows}k", f"{second}k{columns}"], result, (left, right))

    return form(write)


@labelled
def elementwise(formula: str) -> Form:
    """A formula in x0, x1, ... made of operators, NumPy's ufuncs and `np.where`, as one loop."""

    def write(*kinds: Any) -> list[str]:
        if not any(isinstance(kind, types.Array) for kind in kinds):
            return [f"return {_for_numbers(formula)}"]
        operands = {f"x{i}": kind for i, kind in enumerate(kinds)}
        axes = range(max(map(rank, kinds)))
        head, items = broadcast(operands, len(axes), is_sized=False)
        with np.errstate(all="ignore"):
            result = eval(formula, {"np": np}, {name: _sample(kind) for name, kind in operands.items()})
        body = [f"y{i} = {item}" for i, item in enumerate(items)]
        body += [f"out[{listed('i', axes)}] = {re.sub(_OPERAND, 'y', _for_numbers(formula))}"]
        return [*head, f"out = np.empty({listed('n', axes)}, {_dtype(result)})", *loops(axes, body), "return out"]

    return form(write)


_OPERAND = r"\bx(?=\d)"


def _sample(kind: Any) -> Any:
    return np.ones(1, str(kind.dtype)) if rank(kind) else np.ones((), str(kind)).item()


class _WhereAsIf(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> Any:
        self.generic_visit(node)
        return ast.IfExp(*node.args) if getattr(node.func, "attr", "") == "where" else node


def _for_numbers(formula: str) -> str:
    return ast.unparse(_WhereAsIf().visit(ast.parse(formula)))


@labelled
def update(operator: str) -> Form:
    """x0 after `x0 += x1`, or the like."""

    def write(left: Any, right: Any) -> list[str]:
        is_float = operator == "/" or isinstance(getattr(right, "dtype", right), types.Float)
        if is_float and isinstance(left, types.Array) and not isinstance(left.dtype, types.Float):
            raise TypingError("NumPy refuses to update an array of integers with floats")
        return ["fill(x0, combine(x0, x1))" if isinstance(left, types.Array) else f"x0 {operator}= x1", "return x0"]

    return form(write, fill=_FILL, combine=elementwise(f"x0 {operator} x1"))


@labelled
def overwrite() -> Form:
    """x0, filled with x1, as by a ufunc's `out`."""
    return form(lambda *_: ["fill(x0, x1)", "return x0"], fill=_FILL)


def _index_arrays(index: Any) -> list[Any]:
    parts = index if isinstance(index, types.BaseTuple) else [index]
    return [part for part in parts if isinstance(part, (types.Array, types.List))]


def _is_mask(index: Any) -> bool:
    return isinstance(index, types.Array) and index.dtype == types.boolean


def _over_mask(mask: Any) -> tuple[list[str], range, str]:
    """Lines that check the mask x1 against x0, `count` what it selects and set k to 0; its axes; and one cell."""
    axes = range(mask.ndim)
    head = [f"{listed('n', axes)} = x1.shape", f"if x1.shape != x0.shape[:{mask.ndim}]: raise Failed"]
    return [*head, "count = k = 0", *loops(axes, [f"count += x1[{listed('i', axes)}]"])], axes, listed("i", axes)


def _at_each(index: Any) -> tuple[list[str], range, str]:
    """For an index made of integer arrays and integers: lines that find its shape, its axes, and one place."""
    if any(map(_is_mask, index)):
        raise TypingError("a mask stands beside another array in an index")
    axes = range(max(map(rank, index)))
    head, items = broadcast({f"j{i}": part for i, part in enumerate(index)}, len(axes), is_sized=False)
    return [f"{listed('j', range(len(index)))} = x1", *head], axes, f"x0[{', '.join(items)}]"


@labelled
def gather() -> Form:
    """x0[x1], where x1 may hold several integer arrays."""

    def write(array: Any, index: Any) -> list[str]:
        if _is_mask(index):
            head, axes, cell = _over_mask(index)
            head += [f"out = np.empty((count,) + x0.shape[{index.ndim}:], {_dtype(array)})"]
            return [*head, *loops(axes, [f"if x1[{cell}]: put(out, k, x0[{cell}]); k += 1"]), "return out"]
        if len(_index_arrays(index)) < 2:
            return ["return x0[x1]"]
        head, axes, item = _at_each(index)
        rest = f"x0.shape[{len(index)}:]"
        filling = loops(axes, [f"put(out, {listed('i', axes)}, {item})"])
        return [*head, f"out = np.empty({listed('n', axes)} + {rest}, {_dtype(array)})", *filling, "return out"]

    return form(write, boundscheck=True, put=assignment(True))


@labelled
def assignment(is_fresh: bool) -> Form:
    """x0[x1] = x2. A fresh value shares no memory with its place."""

    def write(array: Any, index: Any, value: Any) -> list[str]:
        selectors, is_array = _index_arrays(index), isinstance(value, types.Array)
        copying = ["x2 = x2.copy()"] if is_array and not is_fresh else []
        if len(selectors) > 1:
            head, axes, place = _at_each(index)
            checks, (item,) = broadcast({"x2": value}, len(axes), is_sized=True)
            return [*head, *checks, *copying, *loops(axes, [f"{place} = {item}"])]
        if _is_mask(index):
            (head, axes, cell), has_rows = _over_mask(index), rank(value) > array.ndim - index.ndim
            if has_rows:
                head.append("if len(x2) != 1 and len(x2) != count: raise Failed")
            head += copying
            item = "x2[k * (len(x2) != 1)]" if has_rows else "x2"
            return [*head, *loops(axes, [f"if x1[{cell}]: x0[{cell}] = {item}; k += 1"])]
        if isinstance(array, types.List) and common_type(array.dtype, value) != array.dtype:
            raise TypingError(f"a list of {array.dtype} is given {value}")
        if isinstance(value, types.Float) and isinstance(getattr(array, "dtype", None), types.Integer):
            return ["if not abs(x2) < 2.0**63: raise Failed", "x0[x1] = x2"]
        if selectors or not is_array or not isinstance(array, types.Array):
            return ["x0[x1] = x2"]
        return [*copying, f"fill({'x0' if index == types.ellipsis else 'x0[x1]'}, x2)"]

    return form(write, boundscheck=True, fill=_FILL)


def _write_fill(place: Any, value: Any) -> list[str]:
    axes = range(rank(place))
    checks, (item,) = broadcast({"x1": value}, len(axes), is_sized=True)
    return [f"{listed('n', axes)} = x0.shape", *checks, *loops(axes, [f"x0[{listed('i', axes)}] = {item}"])]


_FILL = form(_write_fill)


@labelled
def stacked() -> Form:
    """`np.array` of an array, or of lists and tuples, however nested, of numbers or of arrays."""

    def write(kind: Any) -> list[str]:
        if not isinstance(kind, (types.List, types.UniTuple)):
            return ["return np.array(x0)"]
        item, first, shape = kind, "x0", ""
        while isinstance(item, (types.List, types.UniTuple)):
            item, first, shape = item.dtype, f"{first}[0]", f"{shape}len({first}), "
        axes = range(shape.count(","))
        place = "x0" + "".join(f"[i{axis}]" for axis in axes)
        checks = [f"if len({place.split(f'[i{axis}]')[0]}) != n{axis}: raise Failed" for axis in axes[1:]]
        head = [f"{listed('n', axes)} = ({shape})"]
        head += [f"out = np.empty(({shape}){f' + {first}.shape' if rank(item) else ''}, {_dtype(item)})"]
        return [*head, *loops(axes, [*checks, f"put(out, {listed('i', axes)}, {place})"]), "return out"]

    return form(write, boundscheck=True, put=assignment(True))


@labelled
def backwards() -> Form:
    """`reversed`."""
    of_range = ["last = x0.start + (len(x0) - 1) * x0.step", "return range(last, x0.start - x0.step, -x0.step)"]
    return form(lambda kind: of_range if isinstance(kind, types.RangeType) else ["return x0[::-1]"])


@labelled
def as_array() -> Form:
    """An array from a list. Anything else is left as it is."""
    return form(
        lambda kind: [f"return {'stacked(x0)' if isinstance(kind, types.List) else 'x0'}"],
        stacked=stacked(),
    )


@intrinsic
def present(_: Any, kind: Any) -> Any:
    """A variable that holds None while it is unset. The cast of its argument raises if it still does."""
    inner = kind.type if isinstance(kind, types.Optional) else types.unliteral(kind)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        context.nrt.incref(builder, inner, values[0])
        return values[0]

    return None if kind == types.none else (inner(inner), generate)


@labelled
def squeezed(axis: int) -> Form:
    def write(kind: Any) -> list[str]:
        place = ", ".join("0" if own == range(kind.ndim)[axis] else ":" for own in range(kind.ndim))
        return [f"if x0.shape[{axis}] != 1: raise Failed", f"return x0[{place}]"]

    return form(write)


@labelled
def running_sum(axis: int) -> Form:
    """`np.cumsum` along an axis."""

    def write(kind: Any) -> list[str]:
        axes, along = range(kind.ndim), range(kind.ndim)[axis]
        cell, dtype = listed("i", axes), _dtype(kind) if isinstance(kind.dtype, types.Float) else "np.int64"
        before = cell.replace(f"i{along}", f"i{along} - 1")
        body = [f"out[{cell}] = x0[{cell}]", f"if i{along}: out[{cell}] += out[{before}]"]
        return [
            f"{listed('n', axes)} = x0.shape",
            f"out = np.empty(x0.shape, {dtype})",
            *loops(axes, body),
            "return out",
        ]

    return form(write)


@labelled
def repeated(axis: int | None) -> Form:
    """`np.repeat` along an axis, or `np.tile` if there is none."""

    def write(array: Any, times: Any) -> list[str]:
        counts = [f"x1[{i}]" for i in range(len(times))] if isinstance(times, types.BaseTuple) else ["int(x1)"]
        counts += [] if axis is None else ["1"] * (array.ndim - 1 - range(array.ndim)[axis])
        axes = range(max(array.ndim, len(counts)))
        lengths = ["1"] * (len(axes) - array.ndim) + [f"x0.shape[{own}]" for own in range(array.ndim)]
        counts = ["1"] * (len(axes) - len(counts)) + counts
        places = [f"i{i} % {lengths[i]}" if axis is None else f"i{i} // {counts[i]}" for i in axes][-array.ndim :]
        head = [*(f"n{i} = {lengths[i]} * {counts[i]}" for i in axes), f"out = np.empty({listed('n', axes)}, x0.dtype)"]
        return [*head, *loops(axes, [f"out[{listed('i', axes)}] = x0[{', '.join(places)}]"]), "return out"]

    return form(write)


@labelled
def take_along(axis: int) -> Form:
    """`np.take_along_axis`."""

    def write(array: Any, index: Any) -> list[str]:
        axes, along = range(index.ndim), range(array.ndim)[axis]
        checks = [f"if n{own} != x0.shape[{own}]: raise Failed" for own in axes if own != along]
        cell = listed("i", axes)
        filling = loops(axes, [f"out[{cell}] = x0[{cell.replace(f'i{along}', f'x1[{cell}]')}]"])
        head = [f"{listed('n', axes)} = x1.shape", *checks, f"out = np.empty(x1.shape, {_dtype(array)})"]
        return [*head, *filling, "return out"]

    return form(write, boundscheck=True)
