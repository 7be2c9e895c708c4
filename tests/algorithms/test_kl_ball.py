"""The KL solver meets known values, and errs only on the safe side."""

import math

import mpmath
import numpy as np
import pytest
from support.plain_policies import kl_maximum

from rfcheck.algorithms.kl_ball import kl_max, least_gap


def solved(weights, gaps, radius):
    return least_gap(np.array(weights, float), np.array(gaps, float), float(radius))


def limits(mean, radius):
    law, pay = np.array([1.0 - mean, mean]), np.arange(2.0)
    return -kl_max(law, -pay, radius, 0.0), kl_max(law, pay, radius, 1.0)


def test_values_that_a_public_library_gets_wrong():
    assert 1 - solved([0.99, 0.01], [1, 0], 3) == pytest.approx(0.954, abs=1e-3)
    assert limits(1 / 5, 5 / 5)[1] == pytest.approx(0.840, abs=1e-3)
    assert limits(0.5, 10)[0] > 0, "kl(0.5, 0) is infinite, so no ball around 0.5 reaches 0"
    assert limits(1, 0) == pytest.approx((1, 1), abs=1e-12), "kl(1, 1) is 0"


@pytest.mark.parametrize("radius", [1e-14, 1e-3, 1, 50])
def test_closed_forms_at_the_ends(radius):
    assert limits(0, radius) == pytest.approx((0, -math.expm1(-radius)), abs=1e-12)
    assert limits(1, radius) == pytest.approx((math.exp(-radius), 1), abs=1e-12)
    assert limits(0.5, radius)[1] == pytest.approx((1 + math.sqrt(-math.expm1(-2 * radius))) / 2, abs=1e-10)
    assert limits(0.3, math.inf) == (0, 1)


def hard_problems(count):
    """Weights down to 1e-15, gaps over many scales, a best outcome seen or not, and radii from 1e-15 to 300."""
    random = np.random.default_rng(0)
    for _ in range(count):
        size = random.integers(1, 6)
        weights = np.maximum(random.dirichlet(np.full(size, random.choice([0.05, 1]))), 1e-15)
        gaps = random.random(size) ** random.choice([1, 8]) * 10 ** random.uniform(-3, 2)
        gaps[0] *= size == 1 or random.random() < 0.5
        yield weights / weights.sum(), gaps, 10 ** random.uniform(-15, 2.5)


def attained(weights, gaps, radius):
    """q·gaps for a law q that lies in the ball, found by bisection in 50 digits."""
    with mpmath.workdps(50):
        p = [mpmath.mpf(weight) / mpmath.fsum(weights) for weight in weights]

        def tilted(log_x):
            q = [weight / (mpmath.exp(log_x) + gap) for weight, gap in zip(p, gaps, strict=True)]
            q = [share / sum(q) for share in q]
            return q, sum(weight * mpmath.log(weight / share) for weight, share in zip(p, q, strict=True))

        outside, inside = mpmath.mpf(-100), mpmath.mpf(40)
        for _ in range(45):
            middle = (outside + inside) / 2
            outside, inside = (outside, middle) if tilted(middle)[1] <= radius else (middle, inside)
        q, divergence = tilted(inside)
        return mpmath.exp(divergence - radius) * mpmath.fdot(q, gaps)  # the rest goes to the outcome whose gap is 0


def test_never_above_a_law_in_the_ball_and_within_1e_9_of_it():
    for weights, gaps, radius in hard_problems(250):
        shortfall = attained(weights, gaps, radius) - solved(weights, gaps, radius)
        assert 0 <= shortfall <= 1e-9 * gaps.max(), (weights, gaps, radius)


def test_agrees_with_the_plain_solver_on_many_more():
    problems = [problem for problem in hard_problems(8000) if problem[2] > 1e-8]
    weights, gaps = (np.array([np.pad(row[i], (0, 6 - len(row[i]))) for row in problems]) for i in (0, 1))
    expected = -kl_maximum(weights, -gaps, np.array([radius for *_, radius in problems]))
    errors = np.array([solved(*problem) for problem in problems]) - expected
    assert (np.abs(errors) <= 1e-9 * gaps.max(axis=1)).all()
