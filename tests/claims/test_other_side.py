"""Each check from the other side catches a variant that the headline claims let through, and passes a sound one."""

import math

import numpy as np
import pytest
from support.cases import quick_check

import rfcheck
from rfcheck.mutants.mutant import mutants
from rfcheck.mutants.planners import numpy_ucbvi


def favours_the_last_state(counts, c):
    policy, values = numpy_ucbvi(counts, c)
    return policy, values + (np.arange(c.S) == c.S - 1) / np.sqrt(1 + counts.sum())


def plays_the_worst_action(counts, c):
    return c.rewards.argmin(axis=2), numpy_ucbvi(counts, c)[1]


def noisy_values(counts, c):
    policy, values = numpy_ucbvi(counts, c)
    return policy, values + np.random.default_rng(c.seed).random(values.shape) / np.sqrt(1 + counts.sum())


def scribbles(own, data, out):
    out.upper[:-1] = data.H
    data.rewards[0, 0, 0] = 0.0


BROKEN = {
    "values-shrink": mutants()["reward-counted-twice"].algorithm,
    "bound-shrinks": mutants()["bonus-with-a-floor"].algorithm,
    "policy-improves": rfcheck.Planner(plays_the_worst_action),
    "inputs-unchanged": mutants()["counts-overwritten"].algorithm,
    "counts-determine-values": mutants()["stale-pooled-bonus"].algorithm,
    "relabelling": rfcheck.Planner(favours_the_last_state),
    "widths-grow": mutants()["delta-upside-down"].algorithm,
    "widths-valid": rfcheck.RFExpress(
        bonus=lambda c: c.beta * math.log(c.n / 2) / c.n if c.n < 2 else 1e9 / c.n, bound=lambda w, c: abs(w)
    ),
}


@pytest.mark.parametrize("claim", BROKEN)
def test_it_catches_a_broken_variant(claim):
    assert quick_check(BROKEN[claim], [claim], runs=16, effort=1).verdict == "refuted"


def test_a_width_that_stays_infinite_is_caught():
    assert (
        quick_check(rfcheck.UCBVI(lambda c: math.inf if c.h == 0 else 1 / c.n), ["widths-valid"]).verdict == "refuted"
    )


def test_a_record_that_writes_into_its_data_is_caught():
    record = rfcheck.Algorithm(
        name="scribbler", start=lambda data: None, replan=scribbles, outputs={"upper"}, count_based=True
    )
    assert quick_check(record, ["inputs-unchanged"]).verdict == "refuted"


@pytest.mark.parametrize(
    "algorithm", ["ucbvi", "rf-express", rfcheck.UCBVI(scale=1e3), rfcheck.RFExpress(scale=1e3)], ids=str
)
def test_sound_algorithms_pass_them_all_even_with_a_huge_bonus(algorithm):
    outcome = quick_check(algorithm, effort=1)
    others = {result.claim for result in outcome.results if not result.declared}
    assert len(others) >= 6
    assert {outcome.claims[claim] for claim in others} == {"holds"}


@pytest.mark.parametrize("claim", ["relabelling", "widths-grow"])
def test_values_drawn_at_random_are_not_taken_for_a_fault(claim):
    assert quick_check(rfcheck.Planner(noisy_values), [claim]).verdict != "refuted"
