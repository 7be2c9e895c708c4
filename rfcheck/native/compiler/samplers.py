"""Draws the very numbers that NumPy would, by calling the samplers of its C interface."""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from llvmlite import binding
from numba import types

from rfcheck.native.compiler import loops, scalars
from rfcheck.native.compiler.kinds import NONE, Array, Generator, Known, Number, Unsupported, Value, number
from rfcheck.native.compiler.writer import Names, Writer, listed

_REQUIRED = object()
_BELOW = "bounded_uint64(x0, {0}, {1} - {0} - 1, 0, False)"
_MASKED = (
    "bounded_uint64(x0, {0}, {1} - {0} - 1, (1 << math.frexp(1.0 * ({1} - {0} - 1))[1]) - 1, True)"  # `np.random`'s
)
# Each method's parameters before `size`, with their defaults; what NumPy asks of them; and one draw.
METHODS: dict[str, tuple[dict[str, Any], str, str]] = {
    "random": ({}, "True", "standard_uniform(x0)"),
    "standard_normal": ({}, "True", "normal(x0, 0.0, 1.0)"),
    "uniform": ({"low": 0.0, "high": 1.0}, "0 <= {1} - {0} < inf", "{0} + ({1} - {0}) * standard_uniform(x0)"),
    "normal": ({"loc": 0.0, "scale": 1.0}, "not np.signbit({1})", "normal(x0, {0}, {1})"),
    "gumbel": ({"loc": 0.0, "scale": 1.0}, "not np.signbit({1})", "gumbel(x0, {0}, {1})"),
    "exponential": ({"scale": 1.0}, "not np.signbit({0})", "exponential(x0, {0})"),
    "standard_gamma": ({"shape": _REQUIRED}, "not np.signbit({0})", "gamma(x0, {0}, 1.0)"),
    "gamma": ({"shape": _REQUIRED, "scale": 1.0}, "not (np.signbit({0}) | np.signbit({1}))", "gamma(x0, {0}, {1})"),
    "beta": ({"a": _REQUIRED, "b": _REQUIRED}, "({0} > 0) & ({1} > 0)", "beta(x0, {0}, {1})"),
    "integers": ({"low": _REQUIRED, "high": None}, "{0} < {1}", _BELOW),
}
_LEGACY = {"random": "random", "rand": "random", "uniform": "uniform", "randint": "integers"}  # of `np.random`


@cache
def of_numpy() -> dict[str, Any]:
    word, real = types.int64, types.float64
    signatures = {
        "standard_uniform": real(word),
        "exponential": real(word, real),
        **dict.fromkeys(("normal", "gamma", "beta", "gumbel"), real(word, real, real)),
        "bounded_uint64": word(word, word, word, word, types.boolean),
    }
    library = ctypes.CDLL(np.random._generator.__file__)
    for name in signatures:
        binding.add_symbol(f"rfcheck_{name}", ctypes.cast(getattr(library, f"random_{name}"), ctypes.c_void_p).value)
    return {name: types.ExternalFunction(f"rfcheck_{name}", signature) for name, signature in signatures.items()}


def draw(writer: Writer, generator: Generator, name: str, arguments: list[Value], keywords: Names) -> Value:
    if (method := _LEGACY.get(name) if generator.is_legacy else name) not in METHODS:
        raise Unsupported(
            f"it draws with {name}" + (" from np.random, and not from c.rng" if generator.is_legacy else "")
        )
    defaults, is_valid, one = METHODS[method]
    *parameters, size = _in_order(name, {**defaults, "size": None}, arguments, keywords)
    dtype = np.int64 if method == "integers" else np.float64
    if method == "integers":
        ends = (Known(0), parameters[0]) if parameters[1] == NONE else tuple(parameters)
        parameters = [Number.of(code, int) for code in scalars.lengths(writer, ends)]
    parameters = [value if isinstance(value, Array) else number(value) for value in parameters]
    lengths = [] if size == NONE else scalars.lengths(writer, size)
    rank = len(lengths) or max(map(loops.rank_of, parameters), default=0)
    head, items = loops.broadcast(parameters, 2, rank, is_sized=bool(lengths))
    items = [loops.converted(item, value.dtype, dtype) for item, value in zip(items, parameters, strict=True)]
    head = [*([f"{loops.each('n', range(rank))} = x1"] if lengths else []), *head, loops.charged(range(rank), 20)]
    body, item = (
        [f"require(watch, {is_valid.format(*items)}, 0)"],
        (_MASKED if name == "randint" else one).format(*items),
    )
    codes = [generator.code, listed(lengths), *(value.code for value in parameters)]
    drawn = loops.filled(writer, Array("", dtype, rank), codes, head, body, item)
    writer.effects += 1
    return drawn if rank or name == "integers" else Number.of(drawn.code, int if name == "randint" else float)


def _in_order(name: str, defaults: dict[str, Any], arguments: list[Value], keywords: Names) -> list[Value]:
    if name == "rand" and arguments:
        arguments = [tuple(arguments)]
    given = {key: Known(value) for key, value in defaults.items() if value is not _REQUIRED}
    given |= dict(zip(defaults, arguments, strict=False)) | keywords
    if given.keys() != defaults.keys() or len(arguments) > len(defaults):
        raise Unsupported(f"{name} is compiled with the arguments {', '.join(defaults)}")
    return [given[key] for key in defaults]
