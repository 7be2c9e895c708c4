"""Batches propose. They refute only what exact runs, or ever smaller batches, show too."""

import math

import numpy as np
import pytest
from support.cases import quick_check
from support.experiments import Batched, Tosses

import rfcheck
from rfcheck.algorithms import rf_express
from rfcheck.judge import thresholds
from rfcheck.judge.budget import Budget, Work
from rfcheck.judge.decide import judge
from rfcheck.judge.experiment import Fidelity, Trial
from rfcheck.judge.sample import Sample
from rfcheck.judge.verdicts import conclude

pytestmark = pytest.mark.filterwarnings("ignore::rfcheck.SlowCodeWarning")
MODEL = "random:S=2,A=2,H=2"
COIN = rfcheck.MDP([[[[0.5, 0.5]], [[0.5, 0.5]]]] * 2, [[0.0], [1.0]], name="coin")


@pytest.mark.parametrize(
    ("depth_at", "fidelity", "verdict"),
    [
        (lambda eta: 1.0, Fidelity.CONVERGENT, "refuted"),
        (lambda eta: 0.01 + eta, Fidelity.CONVERGENT, "inconclusive"),  # too shallow to be told from an overshoot
        (lambda eta: 0.1 + eta, Fidelity.CONVERGENT, "refuted"),  # which the second tenth of η shows
        (lambda eta: eta, Fidelity.CONVERGENT, "inconclusive"),
        (lambda eta: 1.0, Fidelity.UNKNOWN, "inconclusive"),
    ],
)
def test_a_violation_refutes_only_if_it_keeps_its_depth_as_batches_shrink(depth_at, fidelity, verdict):
    assert judge(Batched(0.3, depth_at, fidelity), Budget(0, Work(0, 1e9)), 51).verdict == verdict


def test_a_true_lemma_that_batches_overshoot_is_not_refuted():
    def pulls(run):
        """An action that loses D at the last stage is played at most H²L/D² + 1 times."""
        gap = run.rewards[-1].max(axis=1, keepdims=True) - run.rewards[-1]
        L = math.log(run.S * run.A * run.H * run.K / run.delta)
        return run.counts[-1][gap > 0], share * (run.H**2 * L / gap[gap > 0] ** 2 + 1)

    def outcome():
        return quick_check(rfcheck.lemma(pulls, algorithm="ucbvi", failure=0), mdps=[bandit], effort=0.004)

    share, bandit = 1.0, "bandit:A=2,H=2,gap=0.5,mean=0.25"
    assert outcome().verdict == "holds"
    share = 0.2
    assert outcome().verdict == "refuted"


def pigeonhole(run, factor, allowance):
    """Σ 1/√k ≤ 2√K, which a batch overshoots by counting each of its episodes at the weight of the first."""
    run.sums[0] += run.batch / math.sqrt(run.episodes + 1)
    return run.sums[0], factor * math.sqrt(run.episodes + run.batch) + allowance


@pytest.mark.parametrize(("failure", "allowance", "K"), [(0, 0, None), (0.1, 3000, 1e12)])
def test_one_action_does_not_make_a_sum_over_batches_the_algorithms_own(failure, allowance, K):
    """With the allowance, violations come too late for the exact engine, so finer batches have to tell."""

    def verdict(factor):
        def sums(run):
            return pigeonhole(run, factor, allowance)

        lemma = rfcheck.lemma(sums, algorithm="ucbvi", failure=failure)
        return quick_check(lemma, mdps=[COIN], episodes=K, effort=0.01).verdict

    assert (verdict(2), verdict(1.9)) == ("holds", "refuted")


@pytest.mark.parametrize(("bad", "verdict"), [(17, "refuted"), (333, "refuted"), (-1, "holds")])
def test_a_lemma_that_fails_at_one_episode_is_refuted_though_batches_skip_it(bad, verdict):
    def never(run):
        """The run is never at this episode."""
        return float(run.episodes == run.kappa) + 0.1, 0.5

    algorithm = rfcheck.UCBVI(constants={"kappa": bad})
    lemma = rfcheck.lemma(never, algorithm=algorithm, failure=0)
    assert quick_check(lemma, mdps=[COIN], effort=0.004).verdict == verdict


@pytest.mark.parametrize("failure", [0, 0.1])
def test_so_is_one_that_fails_there_only_in_some_runs(failure):
    @rfcheck.lemma(algorithm="ucbvi", failure=failure)
    def unlucky(run):
        """After episode 101, the tails are a multiple of 3: in a third of runs, which two exact ones often miss."""
        return float(run.episodes == 101 and run.counts[1, 1, 0] % 3 == 0) + 0.1, 0.5

    assert {quick_check(unlucky, mdps=[COIN], effort=0.01, seed=seed).verdict for seed in range(6)} == {"refuted"}


@pytest.mark.parametrize(("sign", "verdict"), [(1, "holds"), (-1, "refuted")])
def test_a_sum_that_takes_no_account_of_batches_is_judged_on_exact_runs(sign, verdict):
    def replannings(run):
        """There are more of them than half the episodes."""
        run.sums[0] += 1
        return float(sign * (run.K / 2 - run.sums[0]) > 0), 0.5, 1.0

    assert (
        quick_check("ucbvi", [rfcheck.lemma(replannings, in_expectation=True, within=(0, 1))], mdps=MODEL).verdict
        == verdict
    )


def test_coarse_batches_never_give_holds_near_the_bound():
    def verdict(eta, failures):
        experiment = Tosses(0.0)
        experiment.eta, experiment.skips_episodes = eta, True
        trials = [Trial(finding="violated", ratio=1.0)] * failures + [Trial(finding="satisfied", ratio=0.5)] * 940
        return conclude(Sample(experiment, trials=trials), 1e-6).verdict

    assert [verdict(0.3, 0), verdict(0.3, 60), verdict(0.01, 60)] == ["holds", "inconclusive", "holds"]
    near, far = (quick_check(rfcheck.UCBVI(scale=x), ["optimism"], mdps=[COIN], effort=0.002) for x in (0.09, 5))
    assert (near.verdict, far.verdict) == ("holds", "holds")
    assert (near.results[0].eta or 0) <= thresholds.FINE_ETA < far.results[0].eta


@pytest.mark.parametrize("base", [2, 3])
def test_a_rule_that_stops_only_at_some_episodes_is_not_refuted_for_batches_that_skip_them(base):
    def backup(c):
        return min(c.H, 15 * c.H**2 * c.beta / c.n + (1 + 1 / c.H) * c.mean.W)

    def bound(c):
        return 3 * math.e * math.sqrt(c.start.W) + c.start.W

    def stop(c):
        power = 1.0
        while power < c.episodes:
            power *= base
        return power == c.episodes and bound(c) <= c.epsilon / 2

    tables, per_visit = {"W": rfcheck.Max(unvisited=lambda c: c.H)}, {"beta": rf_express.beta}
    rule = rfcheck.ValueIteration(backup, tables, per_visit=per_visit, reward_free=True, error_bound=bound, stop=stop)
    claim = rfcheck.Guarantee("stopping-time", lambda c: 1e11)
    (result,) = quick_check(rule, [claim], mdps=MODEL, epsilon=1.0).results
    assert result.verdict == "inconclusive" and "exact runs" in " ".join(result.notes)


def stopping_planner(is_due, least_bound=0.0):
    def plan(counts, c):
        visits = counts.sum(axis=3)
        bound = least_bound + 100 / math.sqrt(1 + visits[0, c.start].min())
        return visits.argmin(axis=2), bound, bound <= c.epsilon / 2 and is_due(int(visits[0].sum()))

    return rfcheck.Planner(plan, reward_free=True, outputs=["error_bound", "stop"], compile=False)


@pytest.mark.parametrize(
    ("planner", "bound", "verdict"),
    [
        (stopping_planner(lambda k: k % 977 == 0), 3e6, "inconclusive"),
        (stopping_planner(lambda k: k & (k + 1) == 0), 5e6, "inconclusive"),
        (stopping_planner(lambda k: k & (k - 1) == 0), 5e6, "inconclusive"),
        (stopping_planner(lambda k: True), 5e6, "holds"),
        (stopping_planner(lambda k: True), 1e6, "refuted"),
        (stopping_planner(lambda k: True, least_bound=0.2), 5e6, "refuted"),
    ],
)
def test_batches_refute_a_stopping_time_only_if_they_cannot_have_skipped_the_stop(planner, bound, verdict):
    """Its bound reaches ε/2 after 2e6 episodes."""
    claim = rfcheck.Guarantee("stopping-time", lambda c: bound)
    assert quick_check(planner, [claim], mdps=MODEL, epsilon=0.2, effort=0.05).verdict == verdict


def exploring_planner(explores):
    """Greedy on its mean rewards, but for the episodes at which it plays the least tried arm."""

    def plan(counts, c):
        visits = counts.sum(axis=3)
        policy = visits.argmin(axis=2) if explores(int(visits.sum())) else c.rewards.argmax(axis=2)
        return policy, np.ones((c.H, c.S))

    return rfcheck.Planner(plan, known_rewards=False, compile=False)


@pytest.mark.parametrize(
    ("explores", "verdict"),
    [
        (lambda k: math.isqrt(k) ** 2 == k, "inconclusive"),
        (lambda k: k % 1000 == 0, "inconclusive"),
        (lambda k: False, "refuted"),
    ],
)
def test_batches_do_not_refute_the_regret_of_a_planner_that_explores_on_a_schedule(explores, verdict):
    """With a million episodes of exploring or more, it finds the better arm and loses under 0.002·K."""
    bandit = rfcheck.MDP([[[[1.0], [1.0]]]], [[0.45, 0.55]], noisy_rewards=True)
    claim = rfcheck.Guarantee("regret", lambda c: 0.002 * c.K)
    outcome = quick_check(exploring_planner(explores), [claim], mdps=bandit, episodes=1e12, effort=0.1)
    assert outcome.verdict == verdict


def test_a_planner_that_draws_is_never_batched_however_rarely_its_draw_matters():
    def plan(counts, c):
        return np.zeros((c.H, c.S), np.int64), np.full((c.H, c.S), 0.0 if c.rng.random() < 1e-6 else c.H)

    with pytest.raises(rfcheck.InputError, match="batched"):
        rfcheck.run(rfcheck.Planner(plan), MODEL, episodes=10**9, engine="batched")
