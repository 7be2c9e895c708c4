"""A NumPy `Generator`'s methods in compiled code. They call NumPy's own C functions, so the draws are the same."""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from llvmlite import binding
from numba import types

from rfcheck.native.classes.forms import Form, broadcast, form, labelled, listed, loops, rank

REQUIRED = object()
# Each method's parameters before `size`, with their defaults; one draw; and the parameters that NumPy refuses.
METHODS: dict[str, tuple[dict[str, Any], str, str]] = {
    "random": ({}, "standard_uniform(x0)", "False"),
    "standard_normal": ({}, "normal(x0, 0.0, 1.0)", "False"),
    "standard_exponential": ({}, "exponential(x0, 1.0)", "False"),
    "uniform": ({"low": 0.0, "high": 1.0}, "uniform(x0, {0}, {1} - {0})", "{1} < {0}"),
    "normal": ({"loc": 0.0, "scale": 1.0}, "normal(x0, {0}, {1})", "{1} < 0"),
    "exponential": ({"scale": 1.0}, "exponential(x0, {0})", "{0} < 0"),
    "standard_gamma": ({"shape": REQUIRED}, "gamma(x0, {0}, 1.0)", "not {0} >= 0"),
    "gamma": ({"shape": REQUIRED, "scale": 1.0}, "gamma(x0, {0}, {1})", "not ({0} >= 0 and {1} >= 0)"),
    "beta": ({"a": REQUIRED, "b": REQUIRED}, "beta(x0, {0}, {1})", "not ({0} > 0 and {1} > 0)"),
    "integers": ({"low": REQUIRED, "high": None}, "bounded_uint64(x0, {0}, {1} - {0} - 1, 0, False)", "{1} <= {0}"),
    "choice": ({"a": REQUIRED}, "", ""),
    "dirichlet": ({"alpha": REQUIRED}, "", ""),
}
_ARGUMENTS = {"standard_uniform": 0, "exponential": 1, "uniform": 2, "normal": 2, "gamma": 2, "beta": 2}


@cache
def _c_functions() -> dict[str, Any]:
    library = ctypes.CDLL(np.random._generator.__file__)
    signatures = {name: types.float64(types.int64, *[types.float64] * count) for name, count in _ARGUMENTS.items()}
    signatures["bounded_uint64"] = types.int64(*[types.int64] * 4, types.boolean)
    for name in signatures:
        address = ctypes.cast(getattr(library, f"random_{name}"), ctypes.c_void_p).value
        binding.add_symbol(f"rfcheck_{name}", address)
    return {name: types.ExternalFunction(f"rfcheck_{name}", signature) for name, signature in signatures.items()}


def address_of(generator: np.random.Generator) -> int:
    """How compiled code holds a generator, whose state it shares with Python."""
    return _pointer_in(generator.bit_generator.capsule, b"BitGenerator")


_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@labelled
def draw(method: str) -> Form:
    """A function of (the generator's address, size, *parameters)."""

    def write(_: Any, size: Any, *kinds: Any) -> list[str]:
        is_sized = size != types.none
        axes = range(
            (len(size) if isinstance(size, types.BaseTuple) else 1) if is_sized else max(map(rank, kinds), default=0)
        )
        head = [f"{listed('n', axes) if isinstance(size, types.BaseTuple) else 'n0'} = x1"] if is_sized else []
        checks, items = broadcast({f"x{2 + i}": kind for i, kind in enumerate(kinds)}, len(axes), is_sized=is_sized)
        one, refused = (text.format(*items) for text in METHODS[method][1:])
        if not axes:
            return [f"if {refused}: raise Failed", f"return {one}"]
        filling = loops(axes, [f"if {refused}: raise Failed", f"out[{listed('i', axes)}] = {one}"])
        dtype = "np.int64" if method == "integers" else "np.float64"
        return [*head, *checks, f"out = np.empty({listed('n', axes)}, {dtype})", *filling, "return out"]

    return form({"choice": _write_choice, "dirichlet": _write_dirichlet}.get(method, write), **_c_functions())


def _write_choice(_: Any, size: Any, options: Any, weights: Any) -> list[str]:
    is_count = isinstance(options, types.Integer)
    lines = [f"count = {'x2' if is_count else 'len(x2)'}", "if count <= 0: raise Failed"]
    if weights == types.none:
        lines += ["at = bounded_uint64(x0, 0, count - 1, 0, False)"]
    else:
        lines += _WEIGHTED_CHOICE.splitlines()
    return [*lines, "return at" if is_count else "return x2[at]"]


_WEIGHTED_CHOICE = """\
total = below = 0.0
for weight in x3:
    if not weight >= 0: raise Failed
    total += weight
if len(x3) != count or abs(total - 1) > 1.5e-8: raise Failed
u, at = standard_uniform(x0), 0
for weight in x3:
    below += weight
    at += below / total <= u"""

# Where all weights are small the gammas would underflow, and NumPy breaks a stick.
_DIRICHLET = """\
out, largest, total = np.zeros(len(x2)), 0.0, 0.0
for weight in x2:
    if not weight >= 0: raise Failed
    largest = max(largest, weight)
if largest >= 0.1:
    for i in range(len(x2)):
        out[i] = gamma(x0, x2[i], 1.0)
        total += out[i]
    for i in range(len(x2)):
        out[i] *= 1 / total
elif largest > 0:
    for i in range(len(x2) - 1, -1, -1):
        total += x2[i]
        out[i] = total
    left = 1.0
    for i in range(len(x2) - 1):
        share = beta(x0, x2[i], out[i + 1])
        out[i], left = left * share, left * (1 - share)
        if out[i + 1] == 0: break
    out[-1] = left
return out"""


def _write_dirichlet(*_: Any) -> list[str]:
    return _DIRICHLET.splitlines()
