"""The verdict of one sample, and the statistics under it."""

import math

import numpy as np
import pytest
from scipy import stats
from support.experiments import Tosses

from rfcheck.judge.budget import Budget, Work
from rfcheck.judge.experiment import Excess, Trial
from rfcheck.judge.quantifiers import InExpectation
from rfcheck.judge.sample import Sample
from rfcheck.judge.statistics import binomial_tail, clopper_pearson, trials_to_show
from rfcheck.judge.verdicts import combined, conclude


def judged(violated=0, satisfied=0, undecided=0, non_vacuous=True):
    findings = ["violated"] * violated + ["satisfied"] * satisfied + ["undecided"] * undecided
    trials = [Trial(finding=finding, non_vacuous=non_vacuous) for finding in findings]
    return conclude(Sample(Tosses(0.0), trials=trials), level=1e-6)


@pytest.mark.parametrize(
    ("counts", "verdict"),
    [
        ({"satisfied": 51}, "holds"),
        ({"satisfied": 50}, "inconclusive"),
        ({"satisfied": 300, "non_vacuous": False}, "vacuous"),
        ({"satisfied": 270, "violated": 30}, "inconclusive"),
        ({"satisfied": 230, "violated": 70}, "refuted"),
        ({"satisfied": 230, "undecided": 70}, "inconclusive"),  # undecided trials never help `holds`
        ({"violated": 7, "undecided": 293}, "inconclusive"),  # nor `refuted`, though every one that ended failed
        ({"violated": 7}, "refuted"),
    ],
)
def test_the_verdict_of_a_sample_and_whether_it_needs_a_reason(counts, verdict):
    judgement = judged(**counts)
    assert judgement.verdict == verdict
    assert bool(judgement.reason) == (verdict not in ("holds", "refuted"))


@pytest.mark.parametrize(
    ("excess", "low", "high", "verdict"),
    [
        (0.5, -1, 1, "refuted"),
        (-0.5, -1, 1, "holds"),
        (0.001, -1, 1, "inconclusive"),  # −1 once in 1,001 would make the mean 0, and 500 trials often miss that
        (0.5, -math.inf, 1, "inconclusive"),
        (-0.5, -1, math.inf, "inconclusive"),
        (-2.0, -1, 1, "holds"),
        (2.0, -math.inf, 1, "inconclusive"),
    ],
)
def test_a_sample_settles_a_mean_only_within_a_declared_range(excess, low, high, verdict):
    experiment = Tosses(0.0, InExpectation())
    trials = [Trial(finding="satisfied", excess=Excess(excess, excess, low, high))] * 500
    assert conclude(Sample(experiment, trials=trials), level=1e-6).verdict == verdict


def test_an_exact_sum_needs_no_range_and_no_level():
    def verdict(rare):
        trials = [Trial(finding="satisfied", excess=Excess(x, x, -math.inf, math.inf)) for x in (-1.0, 1e9)]
        summed = Sample(Tosses(0.0, InExpectation()), trials=trials, probabilities=np.array([1 - rare, rare]))
        return conclude(summed).verdict

    assert (verdict(0.9e-9), verdict(1.1e-9)) == ("holds", "refuted")


def test_the_statistics_agree_with_scipy():
    for count, runs in ((0, 10), (3, 64), (64, 64), (250, 300)):
        assert clopper_pearson(count, runs) == pytest.approx(stats.binomtest(count, runs).proportion_ci(0.99))
        assert binomial_tail(count, runs, 0.1) == pytest.approx(stats.binom.sf(count - 1, runs, 0.1))
    assert trials_to_show(0.1) == 51


def test_any_number_of_tests_stay_within_the_budget_however_it_is_split():
    budget = Budget(0, Work(1, 1))
    parts = budget.split(3, budget.work)
    assert 0.99e-6 < sum(one.spend_level() for one in (budget, *parts) for _ in range(10_000)) <= 1e-6


def test_precedence():
    order = ["refuted", "diverges", "inconclusive", "holds", "measured", "vacuous"]
    assert [combined(order[first:][::-1]) for first in range(6)] == order
