"""High-precision numbers that NumPy arrays can hold, and how to run a function on them unchanged."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import mpmath
import numpy as np

DIGITS = 60

# A context of its own has a number class of its own, so the methods added here change nobody else's mpmath.
CONTEXT = mpmath.MPContext()
CONTEXT.dps = DIGITS
_OBJECTS = np.dtype(object)
_ROUNDINGS: ContextVar[list[float] | None] = ContextVar("roundings", default=None)
_FUNCTIONS = {
    "sqrt": lambda x: CONTEXT.sqrt(x) if x >= 0 else CONTEXT.nan,
    "log": lambda x: CONTEXT.ln(x) if x >= 0 else CONTEXT.nan,
    "log1p": CONTEXT.log1p,
    "log2": lambda x: CONTEXT.log(x, 2),
    "log10": CONTEXT.log10,
    "exp": CONTEXT.exp,
    "expm1": CONTEXT.expm1,
    "lgamma": CONTEXT.loggamma,
}


def _to_double(number: Any) -> float:
    value = mpmath.libmp.to_float(number._mpf_, rnd="n")
    if (roundings := _ROUNDINGS.get()) is not None:
        roundings.append(value)
    return value


def _divide(top: Any, bottom: Any, divide: Callable[..., Any] = CONTEXT.mpf.__truediv__) -> Any:
    """As in doubles, where x/0 is ∞ or NaN, and a lemma may discard it afterwards."""
    try:
        return divide(top, bottom)
    except ZeroDivisionError:
        return top * CONTEXT.inf


CONTEXT.mpf.__float__, CONTEXT.mpf.__truediv__ = _to_double, _divide
CONTEXT.mpf.__rtruediv__ = lambda bottom, top: _divide(CONTEXT.convert(top), bottom)
for _name, _function in _FUNCTIONS.items():  # np.log on an array of objects calls each one's method `log`
    setattr(CONTEXT.mpf, _name, lambda number, function=_function: function(number))


def precise(value: Any) -> Any:
    """The same number or array, held exactly in high precision."""
    distinct, places = np.unique(np.asarray(value, dtype=float), return_inverse=True)
    return np.frompyfunc(CONTEXT.mpf, 1, 1)(distinct)[places.reshape(np.shape(value))]


def is_precise(value: Any) -> bool:
    return isinstance(value, CONTEXT.mpf) or getattr(value, "dtype", None) is _OBJECTS


@contextmanager
def watching_for_doubles() -> Iterator[list[float]]:
    """Lists each high-precision number that the block turned into a double."""
    roundings: list[float] = []
    token = _ROUNDINGS.set(roundings)
    try:
        yield roundings
    finally:
        _ROUNDINGS.reset(token)


@cache
def sympy_math() -> SimpleNamespace:
    """`math`, for symbols."""
    import sympy  # here, since it takes half a second

    logarithms = {"log1p": lambda x: sympy.log(1 + x), "log2": lambda x: sympy.log(x, 2)}
    return SimpleNamespace(**vars(sympy) | logarithms, e=sympy.E, inf=sympy.oo, lgamma=sympy.loggamma)


def _either_precision(name: str) -> Callable[..., Any]:
    in_doubles = getattr(np, name, None) or np.vectorize(getattr(math, name), otypes=[float])
    in_digits = np.frompyfunc(_FUNCTIONS[name], 1, 1)

    def function(x: Any, *base: Any) -> Any:
        if isinstance(x, float):
            value = in_doubles(x)
        elif is_precise(x):
            value = in_digits(x)
        else:
            value = getattr(sympy_math(), name)(x) if hasattr(x, "free_symbols") else in_doubles(x)
        return value / function(*base) if base else value

    return function


# `math`, for symbols, and for numbers and arrays of either precision.
ANY_MATH: Any = ModuleType("math")
vars(ANY_MATH).update(vars(math), **{name: _either_precision(name) for name in _FUNCTIONS})


def _xlogy(x: Any, y: Any) -> Any:
    return x * _FUNCTIONS["log"](y) if x != 0 else x


def _relative_entropy(p: Any, q: Any) -> Any:
    return _xlogy(p, p / q) if q > 0 and p >= 0 else p if p == q == 0 else CONTEXT.inf


# What lemmas often call from `math`, NumPy and SciPy, and would force them into doubles. Each is (function, dtype).
_ELEMENTWISE: dict[str, tuple[Callable[..., Any], type]] = {
    "isinf": (CONTEXT.isinf, bool),
    "isnan": (CONTEXT.isnan, bool),
    "isfinite": (lambda x: abs(x) < CONTEXT.inf, bool),
    "xlogy": (_xlogy, object),
    "entr": (lambda p: -_xlogy(p, p), object),
    "rel_entr": (_relative_entropy, object),
}


@cache
def in_either_precision(original: Callable[..., Any]) -> Callable[..., Any]:
    """One of those functions, for high-precision numbers too."""
    function, dtype = _ELEMENTWISE[original.__name__]

    def either(*arguments: Any) -> Any:
        if not any(map(is_precise, arguments)):
            return original(*arguments)
        return np.asarray(np.frompyfunc(function, len(arguments), 1)(*arguments), dtype)[()]

    return either


def _float(x: Any = 0.0) -> Any:
    return x if isinstance(x, CONTEXT.mpf) else float(x)


vars(_float)["dtype"] = np.dtype(float)  # for `astype(float)`


class _Library:
    """NumPy, SciPy or a module of theirs, with those functions replaced."""

    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return _adapt(getattr(self._module, name))


def _adapt(value: Any) -> Any:
    if isinstance(value, ModuleType) and value.__name__ in ("numpy", "scipy", "scipy.special"):
        return _Library(value)
    return in_either_precision(value) if isinstance(value, np.ufunc) and value.__name__ in _ELEMENTWISE else value


vars(ANY_MATH).update({name: in_either_precision(vars(math)[name]) for name in _ELEMENTWISE if name in vars(math)})


class _Globals(dict[str, Any]):
    """A module's names with another `math`. Each is looked up when it is used, so that none is ever stale."""

    def __init__(self, source: dict[str, Any], stand_in: Any) -> None:
        self.source, self.stand_in = source, stand_in

    def __missing__(self, name: str) -> Any:
        return _float if name == "float" and name not in self.source else self.replace(self.source[name])

    def replace(self, value: Any) -> Any:
        if value is math:
            return self.stand_in
        if value is math.e:
            return self.stand_in.e
        if isinstance(value, FunctionType) and value.__globals__ is self.source:
            copy = FunctionType(value.__code__, self, value.__name__, value.__defaults__, value.__closure__)
            copy.__kwdefaults__ = value.__kwdefaults__
            return copy
        is_from_math = callable(value) and getattr(value, "__self__", None) is math
        return getattr(self.stand_in, value.__name__, value) if is_from_math else _adapt(value)


def with_math(function: Callable[..., Any], stand_in: Any = ANY_MATH) -> Callable[..., Any]:
    """A copy of a function, and of the helpers in its module, that uses `stand_in` wherever they use `math`."""
    if not isinstance(function, FunctionType):
        return function
    return _Globals(function.__globals__, stand_in).replace(function)
