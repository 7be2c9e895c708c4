"""Interval arithmetic, rounded outward, on numbers or on arrays of them.

Both ends are NaN wherever a root, a logarithm or a quotient may be undefined, and so is all that is computed from
them. It trusts that +, × and ÷ are correctly rounded, and NumPy's other functions to 8 units in the last place. As in
Python, a number beyond the range of doubles counts as 0 or as infinite.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np

_DOWN, _UP = 1 - 2.0**-48, 1 + 2.0**-48


@dataclass(frozen=True, eq=False)
class Interval:
    """Any number from `low` to `high`. What could differ among them, such as a comparison, raises an error."""

    low: Any
    high: Any

    def __neg__(self) -> "Interval":
        return Interval(-self.high, -self.low)

    def __abs__(self) -> "Interval":
        return self.maximum(-self).maximum(as_interval(0))

    def __add__(self, other: Any) -> "Interval":
        if getattr(other, "ndim", 0):  # NumPy then applies the operation to each entry
            return NotImplemented
        other = as_interval(other)
        return _outward(self.low + other.low, self.high + other.high)

    def __mul__(self, other: Any) -> "Interval":
        if getattr(other, "ndim", 0):
            return NotImplemented
        other = as_interval(other)
        a, b, c, d = self.low * other.low, self.low * other.high, self.high * other.low, self.high * other.high
        # fmin and fmax pass over the NaN of 0·∞.
        return _outward(np.fmin(np.fmin(a, b), np.fmin(c, d)), np.fmax(np.fmax(a, b), np.fmax(c, d)))

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Any) -> "Interval":
        return self + -other

    def __rsub__(self, other: Any) -> "Interval":
        return -self + other

    def __truediv__(self, other: Any) -> "Interval":
        return self * other**-1.0

    def __rtruediv__(self, other: Any) -> "Interval":
        return self**-1 * other

    def __pow__(self, power: float) -> "Interval":
        base = abs(self) if power % 2 == 0 else self
        is_defined = power % 1 == 0 or base.low >= 0
        if power < 0:
            is_defined &= (base.low > 0) | (base.high < 0)
        ends = np.power(base.low, float(power)), np.power(base.high, float(power))
        return _outward(np.minimum(*ends), np.maximum(*ends), is_defined)

    def sqrt(self) -> "Interval":
        return self**0.5

    def log(self) -> "Interval":
        return _outward(np.log(self.low), np.log(self.high), self.low > 0)

    def exp(self) -> "Interval":
        return _outward(np.exp(self.low), np.exp(self.high))

    def floor(self) -> "Interval":
        return Interval(np.floor(self.low), np.floor(self.high))

    def minimum(self, other: "Interval") -> "Interval":
        return Interval(np.minimum(self.low, other.low), np.minimum(self.high, other.high))

    def maximum(self, other: "Interval") -> "Interval":
        return Interval(np.maximum(self.low, other.low), np.maximum(self.high, other.high))

    def hull(self, other: "Interval") -> "Interval":
        return Interval(np.minimum(self.low, other.low), np.maximum(self.high, other.high))

    def by_sign(self, if_positive: Any, if_not: Any, if_undecided: Any) -> Any:
        """One of three values, for each entry."""
        undecided = np.where(np.isnan(self.low), math.nan, if_undecided)
        return np.where(self.low > 0, if_positive, np.where(self.high <= 0, if_not, undecided))

    def _undecided(self, *_: object) -> NoReturn:
        raise ArithmeticError("The answer differs within the interval.")

    __bool__ = __eq__ = __ne__ = __hash__ = _undecided  # Python itself refuses <, and float()


# `math`, for numbers and intervals. NumPy calls their methods, and would take a base for `out`.
INTERVAL_MATH = SimpleNamespace(**vars(math) | {"sqrt": np.sqrt, "exp": np.exp, "log": lambda x: np.log(x)})


def as_interval(value: Any) -> Interval:
    if isinstance(value, Interval):
        return value
    if isinstance(value, np.ndarray):
        return Interval(value, value)
    double = float(value)
    is_rounded = isinstance(value, Fraction | int) and double.as_integer_ratio() != value.as_integer_ratio()
    return _outward(double, double) if is_rounded else Interval(double, double)


def _outward(low: Any, high: Any, is_defined: Any = True) -> Interval:
    """By a share of each end, so that an exact 0 stays."""
    low, high = np.minimum(low * _DOWN, low * _UP), np.maximum(high * _DOWN, high * _UP)
    is_defined = is_defined & (low <= high)
    if is_defined.all():
        return Interval(low, high)
    return Interval(np.where(is_defined, low, math.nan), np.where(is_defined, high, math.nan))
