"""How compiled code holds a random generator, and draws from it the very numbers that Python would.

It holds an array of three floats: the address of a NumPy bit generator, whether a normal draw is kept, and that draw.
"""

import ctypes
import math
import random
from functools import cache
from typing import Any, Literal

import numpy as np
from llvmlite import binding
from numba import types
from numba.extending import register_jitable

from rfcheck.arrays import Floats

Family = Literal["Generator", "RandomState", "Random"]
_FAMILIES: dict[type, Family] = {
    np.random.Generator: "Generator",
    np.random.RandomState: "RandomState",
    random.Random: "Random",
}
_SIGNATURES: dict[str, Any] = {}
_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def family_of(value: Any) -> Family | None:
    return _FAMILIES.get(type(value))


def handle_of(generator: Any, keep_alive: list[Any]) -> Floats:
    """NumPy's generators share their state with the handle. One of the standard library is copied."""
    bits: np.random.BitGenerator
    if isinstance(generator, random.Random):
        (_, (*key, position), kept), bits = generator.getstate(), np.random.MT19937(0)
        bits.state = {"bit_generator": "MT19937", "state": {"key": np.array(key, np.uint32), "pos": position}}
    elif isinstance(generator, np.random.RandomState):
        state, bits = generator.get_state(legacy=False), generator._bit_generator
        kept = state["gauss"] if state["has_gauss"] else None
    else:
        bits, kept = generator.bit_generator, None
    keep_alive.append(bits)
    return np.array([_pointer_in(bits.capsule, b"BitGenerator"), kept is not None, kept or 0.0], np.float64)


def _external(name: str, signature: Any) -> Any:
    _SIGNATURES[name] = signature
    return types.ExternalFunction(f"rfcheck_{name}", signature)


_of_one, _of_two = (types.float64(types.int64, *[types.float64] * count) for count in (1, 2))
_c_uniform = _external("standard_uniform", types.float64(types.int64))
_c_exponential = _external("exponential", _of_one)
_c_normal, _c_gamma, _c_beta = (_external(name, _of_two) for name in ("normal", "gamma", "beta"))
_c_bounded = _external("bounded_uint64", types.int64(*[types.int64] * 4, types.boolean))


@register_jitable
def _uniform(handle: Floats) -> float:
    return _c_uniform(int(handle[0]))


@register_jitable
def _masked_below(handle: Floats, count: int) -> int:
    mask = 0
    while mask < count - 1:
        mask = 2 * mask + 1
    return _c_bounded(int(handle[0]), 0, count - 1, mask, True)


@register_jitable
def _top_bits_below(handle: Floats, count: int) -> int:
    spare = 31
    while count >> (32 - spare):
        spare -= 1
    if spare < 0:
        raise OverflowError
    drawn = count
    while drawn >= count:
        drawn = _c_bounded(int(handle[0]), 0, 0xFFFFFFFF, 0, False) >> spare
    return drawn


@register_jitable
def _polar_normal(handle: Floats) -> float:
    """Marsaglia's polar method gives two draws, and one is kept for the next call."""
    handle[1] = 1 - handle[1]
    while handle[1]:
        x, y = 2 * _uniform(handle) - 1, 2 * _uniform(handle) - 1
        if 0 < x * x + y * y < 1:
            factor = math.sqrt(-2 * math.log(x * x + y * y) / (x * x + y * y))
            handle[2] = factor * x
            return factor * y
    return handle[2]


@register_jitable
def _box_muller_normal(handle: Floats) -> float:
    handle[1] = 1 - handle[1]
    if not handle[1]:
        return handle[2]
    angle, radius = _uniform(handle) * math.tau, math.sqrt(-2 * math.log(1 - _uniform(handle)))
    handle[2] = math.sin(angle) * radius
    return math.cos(angle) * radius


@register_jitable
def _exponential(handle: Floats) -> float:
    return -math.log(1 - _uniform(handle))


@register_jitable
def _gamma(handle: Floats, shape: float) -> float:
    """By rejection: Marsaglia and Tsang's (2000) above 1."""
    if shape == 0 or shape == 1:
        return _exponential(handle) if shape else 0.0
    while shape < 1:
        u, slack = _uniform(handle), _exponential(handle)
        tail = 0.0 if u <= 1 - shape else -math.log((1 - u) / shape)
        x = (min(u, 1 - shape) + shape * tail) ** (1 / shape)
        if x <= slack + tail:
            return x
    d = shape - 1 / 3
    while True:
        x = _polar_normal(handle)
        v = (1 + x / math.sqrt(9 * d)) ** 3
        if v > 0:
            u = _uniform(handle)
            if u < 1 - 0.0331 * x**4 or math.log(u) < x * x / 2 + d * (1 - v + math.log(v)):
                return d * v


@register_jitable
def _beta(handle: Floats, a: float, b: float) -> float:
    """Jöhnk's method where both are at most 1, and else a ratio of gammas."""
    while a <= 1 and b <= 1:
        first, second = math.log(_uniform(handle)) / a, math.log(_uniform(handle)) / b
        if math.exp(first) + math.exp(second) <= 1:
            return 1 / (1 + math.exp(second - first))
    part = _gamma(handle, a)
    return part / (part + _gamma(handle, b))


@register_jitable
def _lemire_below(handle: Floats, count: int) -> int:
    return _c_bounded(int(handle[0]), 0, count - 1, 0, False)


@register_jitable
def _ziggurat_normal(handle: Floats) -> float:
    return _c_normal(int(handle[0]), 0.0, 1.0)


@register_jitable
def _ziggurat_exponential(handle: Floats) -> float:
    return _c_exponential(int(handle[0]), 1.0)


@register_jitable
def _ziggurat_gamma(handle: Floats, shape: float) -> float:
    return _c_gamma(int(handle[0]), shape, 1.0)


@register_jitable
def _ziggurat_beta(handle: Floats, a: float, b: float) -> float:
    return _c_beta(int(handle[0]), a, b)


@cache
def samplers(family: Family) -> dict[str, Any]:
    """Functions of a handle and of parameters, for compiled code. `below(handle, n)` is uniform on range(n)."""
    library = ctypes.CDLL(np.random._generator.__file__)
    for name in _SIGNATURES:
        binding.add_symbol(f"rfcheck_{name}", ctypes.cast(getattr(library, f"random_{name}"), ctypes.c_void_p).value)
    own = {
        "Generator": (_lemire_below, _ziggurat_normal, _ziggurat_exponential, _ziggurat_gamma, _ziggurat_beta),
        "RandomState": (_masked_below, _polar_normal, _exponential, _gamma, _beta),
        "Random": (_top_bits_below, _box_muller_normal),
    }[family]
    names = ("uniform", "masked_below", "below", "normal", "exponential", "gamma", "beta")
    return dict(zip(names, (_uniform, _masked_below, *own), strict=False))
