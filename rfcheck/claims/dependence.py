"""Shows which of a lemma's numbers are the same in every run, by leaving all that is random unknown."""

import math
from collections.abc import Callable
from numbers import Real
from types import FunctionType, SimpleNamespace
from typing import Any

from numpy.lib.mixins import NDArrayOperatorsMixin


class _Unknown(NDArrayOperatorsMixin):
    """Whatever is computed from it is unknown too. It has no truth value, so code cannot branch on it."""

    __iter__ = None

    def _absorb(self, *arguments: Any, **keywords: Any) -> "_Unknown":
        return self

    __array_ufunc__ = __array_function__ = __call__ = __getitem__ = __setitem__ = _absorb

    def __getattr__(self, name: str) -> "_Unknown":
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def __bool__(self) -> bool:
        raise TypeError("This depends on the run.")


UNKNOWN = _Unknown()


def _passing_unknowns(function: Any) -> Any:
    if not callable(function):
        return function
    return lambda *arguments: UNKNOWN if any(value is UNKNOWN for value in arguments) else function(*arguments)


_STAND_INS = {
    "math": SimpleNamespace(**{name: _passing_unknowns(value) for name, value in vars(math).items()}),
    **{function.__name__: _passing_unknowns(function) for function in (float, max, min)},
}


def fixed_places(lemma: Callable[[Any], Any], run: Any) -> set[int]:
    """The places in its answer that hold a number for this run, whose random fields are `UNKNOWN`."""
    if isinstance(lemma, FunctionType):
        names = {**_STAND_INS, **lemma.__globals__, "math": _STAND_INS["math"]}
        lemma = FunctionType(lemma.__code__, names, None, lemma.__defaults__, lemma.__closure__)
    try:
        return {place for place, value in enumerate(lemma(run)) if isinstance(value, Real)}
    except Exception:  # it needs the value of something random
        return set()
