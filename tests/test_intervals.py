"""An enclosure holds every value of its function, or the function is refused."""

import math
import operator
from fractions import Fraction

import numpy as np
import pytest

import rfcheck
from rfcheck.intervals import INTERVAL_MATH, Interval
from rfcheck.lemmas import l1, variance
from rfcheck.lemmas.precision import with_math

P = np.array([0.2, 0.3, 0.5])


def enclosure(function, ends):
    return with_math(function, INTERVAL_MATH)(np.array([Interval(*pair) for pair in ends.tolist()]))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: l1(x, P),
        lambda x: variance(x, P),
        lambda x: math.sqrt(((x - P) ** 2).sum()),
        lambda x: (1 - x[0]) ** 3 * -x[1] - abs(x[2] - 0.5) ** 0.5,
        lambda x: (x[0] / P).sum() + (P - x[1]).sum() + (x[2] - P).sum(),
        lambda x: 2 / (1 + x[0]) - x[1] / (x[2] - 3) + math.log(2 + x[0]) * np.exp(-x).sum(),
    ],
)
def test_an_enclosure_holds_every_value(function):
    random = np.random.default_rng(0)
    for _ in range(50):
        ends = np.sort(random.random((3, 2)), axis=1)
        found = enclosure(function, ends)
        points = [*ends.T, *random.uniform(*ends.T, (20, 3))]
        assert all(found.low <= function(point) <= found.high for point in points)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.max(),
        lambda x: 1e9 if x[0] == 1 else 0,
        lambda x: 1e9 if x[0] else 0,
        lambda x: (x > 0) @ P,
        lambda x: np.count_nonzero(x),
        lambda x: {0.0: 1e9}.get(x[0], 0),
        lambda x: float(x[0]),
    ],
)
def test_what_could_differ_within_an_interval_is_refused(function):
    with pytest.raises((ArithmeticError, TypeError, ValueError)):
        enclosure(function, np.array([[0.0, 1.0]] * 3))


@pytest.mark.parametrize(
    "function",
    [lambda x: 1 / x[0], lambda x: (x[0] - 0.5) ** -2, lambda x: math.log(x[0]), lambda x: (x[0] - 0.1) ** 0.5],
)
def test_what_may_be_undefined_poisons_all_that_follows(function):
    with np.errstate(all="ignore"):
        found = (0 * enclosure(function, np.array([[0.0, 1.0]] * 3))).maximum(Interval(1.0, 1.0))
    assert np.isnan(found.low) and np.isnan(found.high)


def test_rounding_goes_outward():
    for a, b in np.random.default_rng(0).uniform(-10, 10, (200, 2)).tolist():
        x, y, exact = Interval(a, a), Interval(b, b), (Fraction(a), Fraction(b))
        for operation in (operator.add, operator.sub, operator.mul, operator.truediv):
            found = operation(x, y)
            assert Fraction(float(found.low)) < operation(*exact) < Fraction(float(found.high))


def test_a_mean_too_large_to_sum_is_refuted_only_within_a_range_that_is_declared_or_shown():
    def smooth(p_hat, p, n):
        return l1(p_hat, p), 0.1

    def branching(p_hat, p, n):
        return np.maximum(p_hat - p, p - p_hat).sum(), 0.1

    def verdict(sides, **options):
        over = {"n": rfcheck.lemmas.Count(100, 200), "p": rfcheck.lemmas.Distribution(full_support=True)}
        lemma = rfcheck.lemma(sides, in_expectation=True, S=100, over=over, **options)
        return rfcheck.check(lemma, effort=0.1, workers=1).verdict

    assert (verdict(smooth), verdict(branching, within=(0, 2))) == ("refuted", "refuted")
    assert verdict(branching) == "inconclusive"
