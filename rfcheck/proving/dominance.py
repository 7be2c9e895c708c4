"""Compares two expressions at all sizes at once, term by term and factor by factor, in exact arithmetic.

Each rule below is sound by itself, and a ratio of 0 says only that none applied.
"""

import math
from collections import Counter
from fractions import Fraction
from functools import lru_cache, reduce
from operator import mul

from rfcheck.proving.boxes import Box
from rfcheck.proving.linear_forms import ONE, Expression, Operation, Variable

ZERO, UNIT = Expression.of(0), Expression.of(1)
_LARGEST_ROOT = 12

Powers = dict[Expression, Fraction]


@lru_cache(maxsize=10_000)
def least_ratio(x: Expression, y: Expression) -> Fraction:
    """A ρ ≥ 0 such that x ≥ ρ·y everywhere, for x and y that are never negative."""
    if x == y:
        return Fraction(1)
    if x.constant is not None and y.constant:
        return x.constant / y.constant
    xs, ys = _terms(x), _terms(y)
    if len(xs) != 1 or len(ys) != 1:
        found = _of_sums(xs, ys)
    elif _powers(xs[0]).keys() <= {xs[0]} and _powers(ys[0]).keys() <= {ys[0]}:
        found = _of_bases(xs[0], ys[0])
    else:
        found = _of_products(_powers(xs[0]), _powers(ys[0]))
    if y == UNIT and (low := Box().enclose(x).low) > found:
        return Fraction(min(float(low), 1e300))
    return found


@lru_cache(maxsize=10_000)
def is_never_negative(x: Expression) -> bool:
    if Box().enclose(x).low >= 0:
        return True
    terms = _terms(x)
    if terms != [x]:
        return all(map(is_never_negative, terms))
    if (powers := _powers(x)) != {x: 1}:
        return all(is_never_negative(base) and (power > 0 or _is_positive(base)) for base, power in powers.items())
    name, operands = _operation(x)
    if name == "log":
        return is_never_negative(operands[0]) and least_ratio(operands[0], UNIT) >= 1
    return name in ("min", "max") and all(map(is_never_negative, operands))


@lru_cache(maxsize=10_000)
def is_defined(x: Expression) -> bool:
    """Whether every root, logarithm and quotient in it is seen to be within its domain."""
    for atom in x.terms:
        if isinstance(atom, Operation):
            argument, power = atom.operands[0], atom.operands[-1].terms.get(ONE, Fraction(0))
            if not all(map(is_defined, atom.operands)):
                return False
            if (atom.name == "log" or (atom.name == "pow" and power < 0)) and not _is_positive(argument):
                return False
            if atom.name == "pow" and power.denominator > 1 and not is_never_negative(argument):
                return False
    return True


def _is_positive(x: Expression) -> bool:
    if is_never_negative(x) and least_ratio(x, UNIT) > 0:
        return True
    if len(terms := _terms(x)) > 1:
        return is_never_negative(x) and any(map(_is_positive, terms))
    powers = _powers(x)
    return powers != {x: 1} and all(map(_is_positive, powers))


def multiplied_out(x: Expression, variables: frozenset[Variable]) -> Expression:
    """x, with each product that has one of these variables as a factor multiplied out, so that it can cancel."""
    found = ZERO
    for atom, weight in x.terms.items():
        term = Expression.of(atom)
        name, factors = _operation(term)
        if name == "mul" and any(variables & factor.terms.keys() for factor in factors):
            term = sum((first * second for first in _terms(factors[0]) for second in _terms(factors[1])), ZERO)
        found += term * weight
    return found


def _operation(x: Expression) -> tuple[str, tuple[Expression, ...]]:
    """Its name and operands, if x is just one operation."""
    match list(x.terms.items()):
        case [(Operation(name=name, operands=operands), 1)]:
            return name, operands
    return "", ()


def _terms(x: Expression) -> list[Expression]:
    """Terms that sum to x, with the logarithm of a product as a sum."""
    expanded = ZERO
    for atom, weight in x.terms.items():
        if isinstance(atom, Operation) and atom.name == "log":
            parts = [power * base.log() for base, power in _powers(atom.operands[0]).items()]
            expanded += sum(parts, ZERO) * weight
        else:
            expanded += Expression({atom: weight})
    return [Expression({atom: weight}) for atom, weight in expanded.terms.items()]


@lru_cache(maxsize=10_000)
def _powers(x: Expression) -> Powers:
    """x as a product of powers. It is taken apart only into factors that are never negative."""
    if x.constant is not None:
        return {} if x == UNIT else {x: Fraction(1)}
    factors = _factors(x)
    if not factors or not all(is_never_negative(factor) for factor, _ in factors):
        return {x: Fraction(1)}
    found: Counter[Expression] = Counter()
    for factor, power in factors:
        found.update({base: power * inner for base, inner in _powers(factor).items()})
    return {base: Fraction(power) for base, power in found.items() if power}


def _factors(x: Expression) -> list[tuple[Expression, Fraction]]:
    if (weight := max(map(abs, x.terms.values()))) != 1:
        return [(Expression.of(weight), Fraction(1)), (x / weight, Fraction(1))]
    name, operands = _operation(x)
    if name == "mul":
        return [(operand, Fraction(1)) for operand in operands]
    if name == "pow" and (power := operands[1].terms.get(ONE, Fraction(0))).denominator <= _LARGEST_ROOT:
        return [(operands[0], power)]
    return []


def _of_sums(xs: list[Expression], ys: list[Expression]) -> Fraction:
    """Each term of y is charged to the term of x that can best afford it. One alone is shared by them all."""
    ys = [y for y in ys if not is_never_negative(-y)]
    if not ys or not all(map(is_never_negative, [*xs, *ys])):
        return Fraction(0)
    ratios = [[least_ratio(x, y) for x in xs] for y in ys]
    if len(ys) == 1:
        return sum(ratios[0], Fraction(0))
    loads = [Fraction(0)] * len(xs)
    for of_y in sorted(ratios, key=lambda of_y: sum(map(bool, of_y))):  # those with the fewest ways first
        ways = [(loads[i] + 1 / ratio, i) for i, ratio in enumerate(of_y) if ratio]
        if not ways:
            return Fraction(0)
        load, i = min(ways)
        loads[i] = load
    return 1 / max(loads)


def _of_products(x: Powers, y: Powers) -> Fraction:
    """Equal factors cancel. Each that is left of y is paired with one of x that is as large, or else with 1."""
    quotient = {base: Fraction(x.get(base, 0) - y.get(base, 0)) for base in x | y}
    numbers = [(base.constant, power) for base, power in quotient.items() if base.constant is not None]
    above = {base: power for base, power in quotient.items() if power > 0 and base.constant is None}
    below = {base: -power for base, power in quotient.items() if power < 0 and base.constant is None}
    for low in below:
        for high in above:
            if (power := min(above[high], below[low])) and (ratio := least_ratio(high, low)):
                numbers.append((ratio, power))
                above[high] -= power
                below[low] -= power
    numbers += [(least_ratio(base, UNIT), power) for base, power in above.items() if power]
    numbers += [(least_ratio(UNIT, base), power) for base, power in below.items() if power]
    return _product_from_below(numbers) or _by_terms(x, y)


def _by_terms(x: Powers, y: Powers) -> Fraction:
    """The ratio once a sum among the factors of x is multiplied out."""
    for base, power in x.items():
        if power == 1 and len(base.terms) > 1:
            rest = _product({other: its for other, its in x.items() if other != base})
            return _of_sums([term * rest for term in _terms(base)], [_product(y)])
    return Fraction(0)


def _product(powers: Powers) -> Expression:
    return reduce(mul, (base if power == 1 else base**power for base, power in powers.items()), UNIT)


def _product_from_below(numbers: list[tuple[Fraction, Fraction]]) -> Fraction:
    """∏ number^power, or a little less. It is exact where the product is 1."""
    if any(number <= 0 for number, _ in numbers):
        return Fraction(0)
    root = math.lcm(*(power.denominator for _, power in numbers))
    whole = math.prod((number ** int(power * root) for number, power in numbers), start=Fraction(1))
    if root == 1:
        return whole
    found = Fraction(float(min(whole, Fraction(10) ** 300)) ** (1 / root))
    while found**root > whole:
        found *= 1 - Fraction(1, 2**50)
    return found


def _of_bases(x: Expression, y: Expression) -> Fraction:
    (x_is, xs), (y_is, ys) = _operation(x), _operation(y)
    if x_is in ("min", "max"):
        ratios = [least_ratio(way, y) if is_never_negative(way) else Fraction(0) for way in xs]
        return min(ratios) if x_is == "min" else max(ratios)
    if y_is == "min":
        return max(least_ratio(x, way) for way in ys)
    if y_is == "max":
        return min(_of_sums([x], _terms(way)) for way in ys)
    if x_is == y_is == "log" and least_ratio(xs[0], ys[0]) >= 1:
        return Fraction(1)
    if (high := Box().enclose(y).high) < math.inf and y != UNIT and high > 0:
        return least_ratio(x, UNIT) / Fraction(float(high))
    return Fraction(0)
