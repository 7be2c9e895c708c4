"""PSRL and RLSVI, which are optimistic only with a constant probability, and only at each fixed episode."""

import pytest
from theorems import assert_holds, runs_of

import rfcheck

MODEL = "random:S=2,A=2,H=2,seed=21"


def test_a_model_drawn_from_the_posterior_is_as_often_better_than_the_true_one_as_worse(summarise):
    """Osband et al. (2013), Lemma 1: under the prior, given the history, the two have the same law."""
    assert_holds(summarise(runs_of("psrl", ["posterior-optimism"], MODEL, episodes=200)("posterior-optimism")))


def test_so_the_bayesian_regret_grows_no_faster_than_theorem_1_says(summarise):
    """A regret that grew as K would need a constant over 4 times as large at the longer budget."""
    (short,), (long,) = (
        runs_of("psrl", ["bayesian-regret"], MODEL, episodes=K, runs=64)("bayesian-regret") for K in (50, 2000)
    )
    assert summarise([long])[0].verdict == "measured" and 0 < long.constant < 2 * short.constant


def test_rlsvis_noise_makes_the_start_value_optimistic_a_tenth_of_the_time(summarise):
    claim = "optimistic-at-the-start"
    assert_holds(summarise(runs_of("rlsvi", [claim], f"{MODEL},noisy=true", episodes=200)(claim)))


@pytest.mark.parametrize("algorithm", ["psrl", "rlsvi"])
def test_neither_is_optimistic_at_all_episodes_at_once(algorithm):
    @rfcheck.lemma
    def always_optimistic(run):
        return run.optimal[0, run.start], run.upper[0, run.start]

    (result,) = runs_of(algorithm, [always_optimistic], MODEL, episodes=200)("always-optimistic")
    assert result.verdict == "refuted"
