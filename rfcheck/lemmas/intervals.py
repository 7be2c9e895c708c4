"""Interval arithmetic, so that a lemma's own function can show the range of its sides.

Ends are rounded to the nearest double, so a user of an enclosure keeps a margin for rounding.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np


@dataclass(frozen=True, eq=False)
class Interval:
    """Any number from `low` to `high`. What could differ among them, such as a comparison, raises an error."""

    low: float
    high: float

    def __post_init__(self) -> None:
        if not -math.inf < self.low <= self.high < math.inf:
            raise ArithmeticError("The interval is not finite.")

    def __neg__(self) -> "Interval":
        return Interval(-self.high, -self.low)

    def __abs__(self) -> "Interval":
        return Interval(max(self.low, -self.high, 0.0), max(-self.low, self.high))

    def __add__(self, other: Any) -> "Interval":
        return _at_corners(float.__add__, self, other)

    def __sub__(self, other: Any) -> "Interval":
        return _at_corners(float.__sub__, self, other)

    def __rsub__(self, other: Any) -> "Interval":
        return _at_corners(float.__rsub__, self, other)

    def __mul__(self, other: Any) -> "Interval":
        return _at_corners(float.__mul__, self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Any) -> "Interval":
        return self * other**-1.0

    def __rtruediv__(self, other: Any) -> "Interval":
        return self**-1 * other

    def __pow__(self, power: float) -> "Interval":
        base = abs(self) if power % 2 == 0 else self
        if power < 0 and base.low <= 0 <= base.high:
            raise ZeroDivisionError
        return base._through(lambda end: math.pow(end, power))

    def sqrt(self) -> "Interval":
        return self._through(math.sqrt)

    def log(self) -> "Interval":
        return self._through(math.log)

    def exp(self) -> "Interval":
        return self._through(math.exp)

    def _through(self, monotone: Callable[[float], float]) -> "Interval":
        return Interval(*sorted((monotone(self.low), monotone(self.high))))

    def _undecided(self, *_: object) -> NoReturn:
        raise ArithmeticError("The answer differs within the interval.")

    __bool__ = __eq__ = __ne__ = __hash__ = _undecided  # Python itself refuses <, and float()


# `math`, for numbers and intervals. NumPy calls their methods, and would take a base for `out`.
INTERVAL_MATH = SimpleNamespace(**vars(math) | {"sqrt": np.sqrt, "exp": np.exp, "log": lambda x: np.log(x)})


def as_interval(value: Any) -> Interval:
    return value if isinstance(value, Interval) else Interval(float(value), float(value))


def _at_corners(operation: Callable[[float, float], float], first: Interval, other: Any) -> Any:
    if getattr(other, "ndim", 0):  # NumPy then applies the operation to each entry
        return NotImplemented
    second = as_interval(other)
    corners = [operation(x, y) for x in (first.low, first.high) for y in (second.low, second.high)]
    return Interval(min(corners), max(corners))
