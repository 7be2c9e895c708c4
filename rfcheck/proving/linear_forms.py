"""Formulas as data. Sums are kept exactly, so that r + mean + bonus − r − mean is the bonus and nothing else."""

import math
from collections.abc import Mapping
from fractions import Fraction
from functools import cached_property, lru_cache
from numbers import Real
from typing import Any, NamedTuple, Self


class NotCovered(Exception):
    """The theorems do not speak of this algorithm, or symbols cannot follow its formula. No verdict follows."""


class Variable(NamedTuple):
    """It lies between its two ends."""

    name: str
    low: float = -math.inf
    high: float = math.inf


class Operation:
    """`name` is mul, pow, log, exp, floor, min, max, or if: (x, the value if x > 0, the value if not)."""

    def __init__(self, name: str, operands: tuple["Expression", ...]) -> None:
        self.name, self.operands = name, operands


Atom = Variable | Operation
ONE = Variable("1", 1.0, 1.0)
INFINITY = Variable("∞", math.inf, math.inf)


class Expression:
    """A sum of atoms with rational weights."""

    def __init__(self, terms: Mapping[Atom, Fraction]) -> None:
        self.terms = {atom: weight for atom, weight in terms.items() if weight}

    @classmethod
    def of(cls, value: Any) -> Self:
        """From a number, an atom or an expression."""
        if isinstance(value, Expression):
            return value if type(value) is cls else cls(value.terms)
        if isinstance(value, Variable | Operation):
            return cls({value: Fraction(1)})
        if hasattr(value, "item"):  # one of NumPy's numbers
            return cls.of(value.item())
        if not isinstance(value, Real) or math.isnan(value):
            raise NotCovered(f"{value!r} is not a number")
        if math.isinf(value):
            return cls({INFINITY: Fraction(1 if float(value) > 0 else -1)})
        return cls({ONE: Fraction(value)})  # type: ignore[call-overload]

    @cached_property
    def _hash(self) -> int:
        return hash(frozenset(self.terms))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expression) and self.terms == other.terms

    @property
    def constant(self) -> Fraction | None:
        """Its value, if it is a finite number."""
        return self.terms.get(ONE, Fraction(0)) if self.terms.keys() <= {ONE} else None

    @property
    def is_infinite(self) -> bool:
        """Whether it is +∞."""
        return self.terms.get(INFINITY, 0) > 0

    @cached_property
    def variables(self) -> frozenset[Variable]:
        found: set[Variable] = set()
        for atom in self.terms:
            found.update([atom] if isinstance(atom, Variable) else (v for x in atom.operands for v in x.variables))
        return frozenset(found - {ONE, INFINITY})

    def apply(self, name: str, *others: Any) -> Self:
        return self.of(_operation(name, tuple(Expression.of(operand) for operand in (self, *others))))

    def scaled(self, factor: Fraction) -> Self:
        return type(self)({atom: factor * weight for atom, weight in self.terms.items()})

    def __add__(self, other: Any) -> Self:
        if getattr(other, "ndim", 0):  # NumPy then applies the operation to each entry
            return NotImplemented
        terms = dict(self.terms)
        for atom, weight in Expression.of(other).terms.items():
            if atom is INFINITY and weight * terms.get(atom, 0) < 0:
                raise NotCovered("it takes ∞ from ∞")
            terms[atom] = terms[atom] + weight if atom in terms else weight
        return type(self)(terms)

    def __mul__(self, other: Any) -> Self:
        if getattr(other, "ndim", 0):
            return NotImplemented
        other = self.of(other)
        if other.constant is not None:
            return self.scaled(other.constant)
        if self.constant is not None:
            return other.scaled(self.constant)
        return self**2 if self.terms == other.terms else self.apply("mul", other)

    __radd__, __rmul__ = __add__, __mul__

    def __pow__(self, power: Any) -> Self:
        power = self.of(power)
        if power.constant is None:
            return (power * self.log()).exp()
        if self.constant is not None and (power.constant.denominator == 1 or self.constant in (0, 1)):
            return self.of(self.constant**power.constant)
        match list(self.terms.items()):
            case [(Operation(name="pow", operands=(base, inner)), weight)] if inner.constant == power.constant == -1:
                return self.of(base) / weight
        if power.constant in (0, 1):
            return self if power.constant else self.of(1)
        return self.apply("pow", power)

    def __rpow__(self, base: Any) -> Self:
        return self.of(base) ** self

    def __neg__(self) -> Self:
        return self.scaled(Fraction(-1))

    def __sub__(self, other: Any) -> Self:
        return self + -other

    def __rsub__(self, other: Any) -> Self:
        return -self + other

    def __truediv__(self, other: Any) -> Self:
        return self * self.of(other) ** -1

    def __rtruediv__(self, other: Any) -> Self:
        return self**-1 * other

    def __abs__(self) -> Self:
        return self.apply("max", -self)

    # NumPy's functions call the methods of their names.

    def sqrt(self) -> Self:
        return self**0.5

    def log(self) -> Self:
        return self.apply("log")

    def exp(self) -> Self:
        return self.apply("exp")

    def log1p(self) -> Self:
        return (1 + self).log()

    def log2(self) -> Self:
        return self.log() / math.log(2)

    def log10(self) -> Self:
        return self.log() / math.log(10)

    def __floor__(self) -> Self:
        return self.apply("floor")

    def __ceil__(self) -> Self:
        return -(-self).apply("floor")

    def __floordiv__(self, other: Any) -> Self:
        return (self / other).apply("floor")


@lru_cache(maxsize=100_000)
def _operation(name: str, operands: tuple[Expression, ...]) -> Operation:
    """Equal operations are one object, so that they cancel, and are compared at a glance."""
    return Operation(name, operands)


def variable(name: str, low: float = -math.inf, high: float = math.inf) -> Expression:
    return Expression.of(Variable(name, low, high))
