"""Rewrites calls of NumPy, `math` and the built-ins as what numba can compile."""

import ast
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rfcheck.native.classes import forms, python_arithmetic, random_methods
from rfcheck.native.classes.generators import Family

Namer = Callable[[Any], ast.expr]  # gives the name by which compiled code reaches an object

_REDUCTIONS = {getattr(np, name, np.linalg.norm): name for name in forms.REDUCTIONS} | {np.amax: "max", np.amin: "min"}
_AS_METHODS = {**_REDUCTIONS, **{f: f.__name__ for f in (np.dot, np.clip, np.squeeze, np.cumsum, np.repeat)}}
# numba's versions of these do not check their indices, or order a set otherwise than Python does.
UNSAFE = frozenset({"flat", "itemset", "put", "put_along_axis", "choose", "as_strided", "ctypes", "set"})
_ALLOCATION = 55


class Unsupported(Exception):
    """Says what the line does that cannot be compiled."""


def call(function: ast.expr, *arguments: ast.expr) -> ast.Call:
    return ast.Call(function, list(arguments), [])


def charged(value: ast.expr, once: int = _ALLOCATION, per_item: int = 1) -> ast.expr:
    """The value, which counts as this much work if it is an array."""
    return call(ast.Name("_charge", ast.Load()), RECORD, value, ast.Constant(once), ast.Constant(per_item))


RECORD = ast.Name("_record", ast.Load())


def _bind(node: ast.Call, **defaults: Any) -> list[ast.expr]:
    """The arguments of a call, in the order of `defaults`."""
    given = dict(zip(defaults, node.args, strict=False)) | {item.arg or "": item.value for item in node.keywords}
    missing = [name for name, default in defaults.items() if default is random_methods.REQUIRED and name not in given]
    if len(node.args) > len(defaults) or given.keys() - defaults.keys() or missing:
        raise Unsupported(f"only the arguments {', '.join(defaults)} are supported here")
    return [given.get(name, ast.Constant(default)) for name, default in defaults.items()]


def _literal(node: ast.expr) -> Any:
    try:
        return ast.literal_eval(node)
    except ValueError:
        raise Unsupported("an axis, or the subscripts of einsum, must be a constant") from None


def product(left: ast.expr, right: ast.expr, name: Namer, kind: str) -> ast.expr:
    return charged(call(name(forms.product(kind)), charged(left, 0), charged(right, 0)))


def method_call(receiver: ast.expr, method: str, node: ast.Call, name: Namer) -> ast.expr | None:
    """In place of receiver.method(the node's arguments), where the receiver is an array; None to leave it."""
    if method in forms.REDUCTIONS:
        first, last = {"ord": None} if method == "norm" else {}, {"ddof": 0} if method in ("var", "std") else {}
        defaults: dict[str, Any] = {**first, "axis": None, "keepdims": False, **last}
        if len(node.args) > len(first) + 1:
            raise Unsupported("only the axis can be given without a keyword")
        given = dict(zip(defaults, map(_literal, _bind(node, **defaults)), strict=True))
        if given.pop("ord", None) is not None:
            raise Unsupported("only the Euclidean norm is supported")
        axis = given.pop("axis")
        reduction = forms.reduction(method, (axis,) if isinstance(axis, int) else axis, *given.values())
        return charged(call(name(reduction), charged(receiver, 0)))
    if method in ("squeeze", "cumsum") and (axis := _literal(*_bind(node, axis=None))) is not None:
        return charged(call(name((forms.squeezed if method == "squeeze" else forms.running_sum)(axis)), receiver))
    if method == "repeat":
        times, along = _bind(node, repeats=random_methods.REQUIRED, axis=None)
        return None if _is_none(along) else charged(call(name(forms.repeated(_literal(along))), receiver, times))
    if method == "dot":
        return product(receiver, _bind(node, b=random_methods.REQUIRED)[0], name, "dot")
    if method == "clip":
        for item in node.keywords:
            item.arg = (item.arg or "").removeprefix("a_")
        formula, operands = "x0", [receiver]
        for limit, function in zip(_bind(node, min=None, max=None), ("maximum", "minimum"), strict=True):
            if not _is_none(limit):
                formula, operands = f"np.{function}({formula}, x{len(operands)})", [*operands, limit]
        return charged(call(name(forms.elementwise(formula)), *operands))
    return None


def _is_none(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def draw_call(generator: ast.expr, family: Family, called: str, node: ast.Call, name: Namer) -> ast.expr:
    if (method := random_methods.NAMES[family].get(called)) is None:
        raise Unsupported(f"of the methods of a {family}, only {', '.join(random_methods.NAMES[family])} are compiled")
    if called in ("rand", "randn") and node.args:
        node.args = [ast.Tuple(node.args, ast.Load())]
    if family == "Random" and (node.keywords or len(node.args) > 2):
        raise Unsupported(f"{called} is compiled with at most two arguments, and no keywords")
    if family == "Random" and called == "randint":  # its upper end is included
        node.args[-1] = ast.BinOp(node.args[-1], ast.Add(), ast.Constant(1))
    if method in ("choice", "dirichlet", "permutation"):  # one draw at a time
        if len(node.args) > 1:
            raise Unsupported(f"{called} is compiled for one draw at a time")
        size: ast.expr = ast.Constant(None)
        parameters = _bind(node, **random_methods.METHODS[method][0], **{"p": None} if method == "choice" else {})
    else:
        *parameters, size = _bind(node, **random_methods.METHODS[method][0], size=None)
    if method == "integers" and _is_none(parameters[1]):
        parameters = [ast.Constant(0), parameters[0]]
    return charged(call(name(random_methods.draw(family, method)), generator, size, *parameters), per_item=20)


def ufunc_name(function: Any, count: int) -> str | None:
    """Its name in NumPy, if it works item by item when given this many arguments."""
    if function is abs or function is np.where:
        return function.__name__ if count == (1 if function is abs else 3) else None
    is_numpys = isinstance(function, np.ufunc) and getattr(np, function.__name__, None) is function
    return function.__name__ if is_numpys and function.signature is None and function.nin == count else None


def function_call(function: Any, node: ast.Call, name: Namer) -> ast.expr:
    """In place of a call of a library's function, whose arguments are already rewritten."""
    arguments = node.args
    if getattr(function, "__name__", "") in UNSAFE:
        raise Unsupported(f"it calls {function.__name__}")
    if function in _AS_METHODS and arguments:
        rest = ast.Call(node.func, arguments[1:], node.keywords)
        if (supplied := method_call(arguments[0], _AS_METHODS[function], rest, name)) is not None:
            return supplied
    if function is np.take_along_axis:
        array, index, axis = _bind(node, arr=random_methods.REQUIRED, indices=random_methods.REQUIRED, axis=-1)
        return charged(call(name(forms.take_along(_literal(axis))), array, index))
    if function is float and len(arguments) == 1:  # numba's takes no bool
        return call(name(np.float64), *arguments)
    if function is math.pow and len(arguments) == 2:
        return call(name(python_arithmetic.operation("**", True, True, False)), *arguments)
    if ufunc_name(function, len(arguments)) and (out := _keyword(node, "out")) is not None:
        formula = f"np.{function.__name__}({', '.join(f'x{i}' for i in range(len(arguments)))})"
        return call(name(forms.overwrite()), out, charged(call(name(forms.elementwise(formula)), *arguments)))
    if function is np.tile and len(arguments) == 2:
        return charged(call(name(forms.repeated(None)), call(name(forms.as_array()), arguments[0]), arguments[1]))
    if function in (np.matmul, np.inner):
        left, right = _bind(node, a=random_methods.REQUIRED, b=random_methods.REQUIRED)
        return product(left, right, name, function.__name__)
    if function is np.tensordot:
        left, right, axes = _bind(node, a=random_methods.REQUIRED, b=random_methods.REQUIRED, axes=2)
        if _literal(axes) == 1:
            return product(left, right, name, "tensordot")
    is_first_axis = function is np.stack and getattr(_keyword(node, "axis"), "value", None) == 0
    if function in (np.array, np.stack) and len(arguments) == 1 and (is_first_axis or not node.keywords):
        return charged(call(name(forms.stacked()), *arguments))
    if function in (max, min) and len(arguments) == 1 and isinstance(key := _keyword(node, "key"), ast.Lambda):
        each = ast.comprehension(ast.Name(key.args.args[0].arg, ast.Store()), arguments[0], [], 0)
        place = call(name(forms.reduction(f"arg{function.__name__}", None, False)), ast.ListComp(key.body, [each]))
        return ast.Subscript(call(name(list), arguments[0]), place, ast.Load())
    if function is np.einsum and "." not in (subscripts := _literal(arguments[0])):
        return charged(call(name(forms.einsum(subscripts)), *(charged(array, 0) for array in arguments[1:])))
    if function is np.divide and {item.arg for item in node.keywords} == {"out", "where"}:
        left, right, out, where = _bind(
            node, a=random_methods.REQUIRED, b=random_methods.REQUIRED, out=None, where=None
        )
        if isinstance(out, ast.Call):  # an array made for the purpose
            return charged(call(name(forms.elementwise("np.where(x0, x1 / x2, x3)")), where, left, right, out))
    if function is math.log and len(arguments) == 2:
        above, below = (call(name(python_arithmetic.guarded("math.log")), argument) for argument in arguments)
        return ast.BinOp(above, ast.Div(), below)
    if (guarded := python_arithmetic.guarded_name(function)) and len(arguments) == 1 and not node.keywords:
        return call(name(python_arithmetic.guarded(guarded)), *arguments)
    if function is reversed:
        return call(name(forms.backwards()), *arguments)
    if function is itertools.product and all(_is_range(argument, name) for argument in arguments):
        return call(name(np.ndindex), *(argument.args[0] for argument in arguments))  # type: ignore[attr-defined]
    if function is zip:
        return call(name(zip), *arguments)
    if function is print or _draws_globally(function):
        raise Unsupported(
            "it prints" if function is print else "it makes or seeds a generator, which only __init__ may"
        )
    plain = ast.Call(name(function), arguments, node.keywords)
    vars(plain)["work"] = getattr(function, "work", 0)  # a kernel may say what a call of it costs
    return charged(plain) if getattr(function, "__module__", None) == "numpy" else plain


def _keyword(node: ast.Call, name: str) -> ast.expr | None:
    return node.keywords[0].value if [item.arg for item in node.keywords] == [name] else None


def _is_range(node: ast.expr, name: Namer) -> bool:
    return isinstance(node, ast.Call) and len(node.args) == 1 and ast.dump(node.func) == ast.dump(name(range))


def _draws_globally(function: Any) -> bool:
    home = getattr(function, "__module__", None) or type(getattr(function, "__self__", None)).__module__
    return "random" in home
