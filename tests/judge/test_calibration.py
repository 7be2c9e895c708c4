"""Statements that fail at exactly δ/2, δ and 2δ get the promised error rates, under each quantifier.

To make false alarms frequent enough to count, the judge alone is given a budget of 0.4 for them. Each assertion on a
count errs with probability below 1e-6.
"""

from functools import cache

import numpy as np
import pytest
from scipy import stats
from support.experiments import DELTA, Tosses

import rfcheck
from rfcheck.judge.budget import Budget, Work
from rfcheck.judge.decide import judge
from rfcheck.judge.evidence import failure_interval
from rfcheck.judge.quantifiers import Always, InExpectation, WithProbability
from rfcheck.lemmas import Count

CHECKS, LOOSE = 400, 0.4
QUANTIFIERS = {"at once": WithProbability(), "at each": WithProbability(at_each=True), "mean": InExpectation()}


@cache
def judgements(quantifier, chance, false_alarm, checks=CHECKS, trials=100):
    experiment = Tosses(chance, QUANTIFIERS[quantifier])
    return [judge(experiment, Budget(seed, Work(0, 1e12), false_alarm), trials) for seed in range(checks)]


def count(verdict, found):
    return sum(judgement.verdict == verdict for judgement in found)


def most(rate, checks=CHECKS):
    return stats.binom.isf(1e-6, checks, rate)


@pytest.mark.parametrize("quantifier", QUANTIFIERS)
def test_at_delta_false_alarms_stay_within_the_budget_and_holds_within_one_percent(quantifier):
    found = judgements(quantifier, DELTA, LOOSE)
    assert 0 < count("refuted", found) <= most(LOOSE * 2 / 3)  # its two tests have 1/2 and 1/6 of the budget
    assert count("holds", found) <= most(0.01)


@pytest.mark.parametrize("quantifier", QUANTIFIERS)
def test_at_half_delta_it_mostly_holds_and_at_twice_delta_it_is_mostly_refuted(quantifier):
    true, false = (judgements(quantifier, share * DELTA, 1e-6, checks=40) for share in (0.5, 2))
    assert count("refuted", true) == 0 and count("holds", true) >= 32
    assert count("holds", false) == 0 and count("refuted", false) >= 32


@pytest.mark.parametrize("share", [0.5, 1, 2])
@pytest.mark.parametrize("quantifier", ["at once", "at each"])
def test_the_interval_covers_the_chance_of_failing_wherever_the_sample_ends(quantifier, share):
    found = judgements(quantifier, share * DELTA, LOOSE if share == 1 else 1e-6)
    intervals = [failure_interval(judgement.sample, judgement.risk) for judgement in found]
    assert sum(not low <= share * DELTA <= high for low, high in intervals) <= most(0.02)  # 1% for each of two samples


def test_a_statement_that_always_holds_is_refuted_by_any_failure_and_by_nothing_else():
    def verdicts(chance):
        return {judge(Tosses(chance, Always()), Budget(seed, Work(0, 1e12)), 100).verdict for seed in range(20)}

    assert (verdicts(0.0), verdicts(0.2)) == ({"holds"}, {"refuted"})


def coin(chance):
    """State 1 is reached with this probability in each episode."""
    return rfcheck.MDP([[[[1 - chance, chance]], [[0.0, 1.0]]]] * 2, [[0.0], [1.0]], name="coin")


def first_episode(run):
    return (run.counts[1, 1, 0] if run.episodes == 1 else 0.0) + 0.1, 0.5


def last_episode(run):
    is_new = run.counts[1, 1, 0] - run.sums[0]
    run.sums[0] = run.counts[1, 1, 0]
    return is_new + 0.1, 0.5


def share_reached(run):
    return run.counts[1, 1, 0], DELTA, 1.0


def drawn_reward(run):
    return run.rewards[0, 0, 0] + 0.1, 0.5


def about_runs(kind, chance, seed):
    def prior(rng):
        return rfcheck.MDP(np.ones((1, 1, 1, 1)), [[float(rng.random() < chance)]])

    lemma, episodes = {
        "at once": (rfcheck.lemma(first_episode), 5),
        "at each": (rfcheck.lemma(last_episode, episodes="each"), 5),
        "mean": (rfcheck.lemma(share_reached, in_expectation=True), 1),
        "prior": (rfcheck.lemma(drawn_reward, prior=prior), 1),
    }[kind]
    return rfcheck.check("ucbvi", [lemma], [coin(chance)], episodes=episodes, search=False, seed=seed, workers=1)


@pytest.mark.parametrize("kind", ["at once", "at each", "mean", "prior"])
def test_a_whole_check_of_runs_is_calibrated(kind):
    true, edge, false = (about_runs(kind, share * DELTA, seed=0).verdict for share in (0.5, 1, 2))
    assert true != "refuted" and edge == "inconclusive" and false != "holds"
    far_true, far_false = (about_runs(kind, share * DELTA, seed=0).verdict for share in (0.1, 4))
    assert (far_true, far_false) == ("holds", "refuted")


@pytest.mark.parametrize(("share", "verdicts"), [(0.5, {"holds"}), (1, {"holds", "inconclusive"}), (2, {"refuted"})])
@pytest.mark.parametrize("for_all", [None, "n"])
def test_a_whole_check_of_draws_is_calibrated(for_all, share, verdicts):
    def markov(p_hat, p, n, delta):
        """p̂ ≥ p/(share·δ) has probability at most share·δ, at one n or ever (Doob), and a rare coin attains that."""
        return p_hat[0] * share * delta, p[0]

    lemma = rfcheck.lemma(markov, for_all=for_all, S=2, over={"n": Count(most=100)})
    assert rfcheck.check(lemma, delta=DELTA, workers=1).verdict in verdicts


@pytest.mark.parametrize(("share", "verdict"), [(0.999, "holds"), (1, "holds"), (1.001, "refuted")])
def test_a_summed_mean_is_judged_to_a_thousandth(share, verdict):
    def squared_error(p_hat, p, n):
        return share * n * (p_hat[0] - p[0]) ** 2, p[0] * (1 - p[0])

    lemma = rfcheck.lemma(squared_error, in_expectation=True, S=2, over={"n": Count(most=100)})
    assert rfcheck.check(lemma, workers=1).verdict == verdict
