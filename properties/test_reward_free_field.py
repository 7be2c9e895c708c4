"""RF-UCRL, RF-RL-Explore, UCBZero, reward-free LSVI and SSTP, step by step."""

import math

import numpy as np
import pytest
from theorems import QUICK, assert_holds, runs_of

import rfcheck
from rfcheck.algorithms import rf_lsvi, rf_ucrl
from rfcheck.algorithms.context import PlainContext
from rfcheck.algorithms.state import dense_counts
from rfcheck.claims.optimistic_planning import width_value
from rfcheck.engine.settings import checked_settings
from rfcheck.engine.simulation import Simulation
from rfcheck.reporting.sections.stopping_times import stopping_pair

MODELS = ["random:S=2,A=2,H=2,seed=21", "garnet:S=4,A=2,H=3,seed=22"]


def test_rf_ucrl(summarise):
    """E bounds every value error (Lemma 3), so stopping at ε/2 is PAC; exploring greedily in E stops in time."""
    proof = ["value-error", "pac", "stopping-time"]
    for results in map(runs_of("rf-ucrl", proof, MODELS), proof):
        assert_holds(summarise(results))


def test_half_the_bonus_is_enough(summarise):
    """p̂ − p sums to 0, so only the distance of V′ from the middle of its range counts."""
    assert_holds(summarise(runs_of(rfcheck.RFUCRL(scale=0.5), ["value-error"], MODELS)("value-error")))


def test_the_bound_holds_with_a_discount(summarise):
    results = runs_of(rfcheck.RFUCRL(discount=0.9), ["discounted-error", "stopping-time"], MODELS[1])
    assert_holds(summarise(results("discounted-error") + results("stopping-time")))


@pytest.mark.parametrize(("threshold", "verdict"), [("kl", "holds"), ("fiechter", "refuted")])
def test_the_threshold_has_to_grow_with_the_states(threshold, verdict):
    """On a flat row TV(p̂, p) is about √(S/2πn), which passes Fiechter's √(2·log(2SAH/δ)/n) from about S = 100."""
    transitions = np.tile(np.eye(200)[:, None], (2, 1, 1, 1))
    transitions[0, 0] = 1 / 200
    options = {**QUICK, "effort": 0.02}
    outcome = rfcheck.check(rfcheck.RFUCRL(threshold=threshold), ["value-error"], rfcheck.MDP(transitions), **options)
    assert outcome.verdict == verdict


def test_the_one_over_n_bonus_gains_a_factor_that_grows_with_the_horizon():
    """Theorem 1 of Ménard et al. has H³ where Theorem 5 of Kaufmann et al. has H⁴."""
    short, long = (np.divide(*stopping_pair(2, 2, H, 1.0, 0.1, seed=0).measured) for H in (16, 32))
    assert 1 < long < short / 1.8


def test_euler_finds_what_the_mixture_has_to_cover(summarise):
    """Once EULER reaches each target half as often as the best policy, its share 1/SH of the pool covers it."""
    options = {"mdps": "lock:S=3,A=2,H=2,seed=0", "runs": 8, **QUICK}
    (short,), (long,) = (
        rfcheck.check("rf-rl-explore", ["coverage"], episodes=K, **options).results for K in (100, 50_000)
    )
    summarise([long])
    assert short.mean == 1 and long.mean == 0


@pytest.mark.parametrize(
    ("id", "claim", "budgets"),
    [
        ("rf-rl-explore", "dataset-error", (10**4, 10**5)),
        ("ucbzero", "replay-gap", (10**4, 10**5)),
        ("rf-lsvi", "width-value", (10**7, 10**13)),
        ("rf-lsvi", "planner-gap", (10**7, 10**13)),
    ],
)
def test_an_open_constant_does_not_grow_with_the_budget(id, claim, budgets, summarise):
    """A loss that stood still would need a constant at least 2.8 times as large at the longer budget."""
    options = {"mdps": MODELS[0], "runs": 16, "effort": 0.05, **QUICK}
    (short,), (long,) = (rfcheck.check(id, [claim], episodes=K, **options).results for K in budgets)
    summarise([long])
    assert long.verdict == "measured" and 0 < long.mean / long.bound < 2 * short.mean / short.bound


_C = PlainContext(S=3, A=2, H=3, delta=1e-6, K=1e6, n=1e6)
LSVI_WITH_A_KL_BONUS = rfcheck.RFLSVI(scale=_C.H * (1 + math.sqrt(rf_ucrl.beta(_C) / 2)) / rf_lsvi.beta(_C, 6))


@pytest.mark.parametrize("seed", range(5))
def test_lsvi_plans_within_twice_the_value_of_its_bonus(seed):
    """With one-hot features and β = H(1 + √(b/2)), u bounds the regression's error wherever KL(p̂, p) ≤ b/n.

    Then Q ≥ Q*, and the greedy policy loses at most 2·V*(u). That event fails with probability at most 5e-7 a run.
    """
    mdp, random = rfcheck.resolve(f"random:S=3,A=2,H=3,seed={seed}"), np.random.default_rng(seed)
    c, algorithm = _C, LSVI_WITH_A_KL_BONUS
    settings = checked_settings(algorithm, mdp, episodes=c.K, delta=c.delta, seed=seed, engine="batched", eta=0.3)
    run = Simulation(algorithm, mdp, settings)
    run.advance()
    allowed, counts = 2 * width_value(mdp, run.out.width), dense_counts(run.data)
    assert allowed < 0.5
    for reward in random.random((20, 3, 3, 2)) * np.geomspace(1, 1e-3, 20)[:, None, None, None]:
        Q, best = algorithm.code.back_up(counts, run.learner.driver.c, reward)[0], rfcheck.plan(mdp, reward)
        policy = Q.argmax(axis=2)
        assert (Q >= best.Q).all()
        assert best.value - rfcheck.evaluate(mdp, policy, reward).value <= allowed


def test_sstp(summarise):
    """Staged sampling meets the condition on the data set, and on such data planning loses at most ε."""
    results = runs_of("sstp", ["dataset-condition", "planner-gap", "pac"], "riverswim:S=3,H=3", effort=0.2, epsilon=0.5)
    assert_holds(summarise(results("dataset-condition") + results("pac")))
    (truncated,) = summarise(results("planner-gap"))  # its own planner's constant is open
    assert truncated.verdict == "measured" and 0 < truncated.constant < 1
