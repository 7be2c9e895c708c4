"""The claims of the reward-free field: each measures what it says, and catches a fault once its constant is fixed."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from support import reward_free_references as reference

import rfcheck
from rfcheck.algorithms import total_rewards
from rfcheck.algorithms.state import RANDOMISED, dense_counts
from rfcheck.claims.case import Case
from rfcheck.claims.dataset import best_reach
from rfcheck.claims.known_claims import claims_made
from rfcheck.claims.monitor import Detail
from rfcheck.engine.settings import checked_settings
from rfcheck.engine.simulation import Simulation
from rfcheck.mdp.families import linear, linear_features

MODEL = rfcheck.resolve("random:S=2,A=2,H=3,seed=5")
H, S, A = SHAPE = MODEL.H, MODEL.S, MODEL.A
POLICIES = [np.reshape(actions, (H, S)) for actions in itertools.product(range(A), repeat=H * S)]
QUICK = {"search": False, "workers": 1}


def watched(algorithm, claim, episodes):
    """One run's measurement, with each episode's (H, S, A) policy and steps."""
    (claim,) = claims_made(algorithm, [claim])
    settings = checked_settings(algorithm, MODEL, episodes=episodes, engine="exact")
    monitor = claim.monitor(Case(algorithm, claim, MODEL, settings), Detail.SLACK)
    run, policies, steps = Simulation(algorithm, MODEL, settings, 0, [monitor.step] if monitor.step else []), [], []
    while not run.ended:
        policies.append(np.where(run.out.policy[..., None] == RANDOMISED, 1 / A, np.eye(A)[run.out.policy]))
        run.advance(run.data.episodes + 1)
        steps.append([tuple(step) for step in run.data.steps[:H].tolist()])
    return monitor.conclude(run), policies, steps, run


def state_laws(transitions, policy):
    return rfcheck.occupancies(rfcheck.MDP(transitions), policy, backend="reference").sum(axis=2)


def brute_force_error(p_hat, gamma=1.0):
    gaps = (np.abs(state_laws(p_hat, policy) - state_laws(MODEL.transitions, policy)) for policy in POLICIES)
    return max(gamma ** np.arange(H) @ gap.sum(axis=1) / 2 for gap in gaps)


def test_coverage_measures_the_law_of_the_dataset():
    found, policies, _, _ = watched(rfcheck.RFRLExplore(), "coverage", 300)
    reach = np.max([state_laws(MODEL.transitions, policy) for policy in POLICIES], axis=0)
    mu = np.mean([rfcheck.occupancies(MODEL, p, backend="reference") for p in policies if (p == 1 / A).any()], axis=0)
    np.testing.assert_allclose(best_reach(MODEL), reach)
    least = (2 * S * A * H * mu.min(axis=2)[reach > 0] / reach[reach > 0]).min()
    assert list(found.metrics.values()) == pytest.approx([least])


def test_dataset_error_uses_only_the_collecting_episodes():
    found, policies, steps, _ = watched(rfcheck.RFRLExplore(), "dataset-error", 300)
    counts = np.zeros((*SHAPE, S))
    for policy, episode in zip(policies, steps, strict=True):
        for step in episode:
            counts[step] += (policy == 1 / A).any()
    assert counts[0].sum() == 150
    assert found.measured == pytest.approx(brute_force_error(reference.frequencies(counts)[1]))


def test_replay_gap_equals_a_replay_of_the_stored_episodes():
    tasks = np.random.default_rng(1).integers(2, size=(3, *SHAPE)).astype(float)
    found, _, steps, _ = watched(rfcheck.UCBZero(tasks, scale=0.05), "replay-gap", 300)
    first_bonus, gaps = 0.05 * math.sqrt(H**3 * math.log(3 * S * A * H * 300 / 0.1)), []
    for reward in tasks:
        tables = reference.q_learning(steps, reward, first_bonus)
        values = [rfcheck.evaluate(MODEL, Q.argmax(axis=2), reward, backend="reference").value for Q in tables]
        gaps.append(rfcheck.plan(MODEL, reward).value - np.mean(values))
    assert found.measured == pytest.approx(max(gaps)) and found.measured > 0


def test_width_value_is_the_best_total_of_the_bonus():
    found, _, _, run = watched(rfcheck.RFLSVI(scale=0.1), "width-value", 200)
    beta = 0.1 * S * A * H * math.sqrt(math.log(S * A * H * 200 / 0.1))
    _, u = reference.lsvi(dense_counts(run.data), np.eye(S * A).reshape(S, A, -1), beta)
    assert found.measured == pytest.approx(max((rfcheck.occupancies(MODEL, policy) * u).sum() for policy in POLICIES))


def test_discounted_error_weighs_each_stage_by_its_discount():
    found, _, _, run = watched(rfcheck.RFUCRL(discount=0.7), "discounted-error", 3000)
    assert found.measured == pytest.approx(brute_force_error(reference.frequencies(dense_counts(run.data))[1], 0.7))


def test_discounted_error_catches_a_bonus_that_falls_too_fast():
    variant = rfcheck.RFUCRL(bonus=lambda c: (c.H - 1 - c.h) * c.beta / c.n, discount=0.8)
    outcome = rfcheck.check(variant, ["discounted-error"], MODEL, epsilon=1e-3, effort=0.02, **QUICK)
    assert outcome.verdict == "refuted"


LOCK = "lock:S=4,A=2,H=4,seed=0"
ONLY_LAST_ACTION_PAYS = np.tile([0.0, 1.0], (4, 1))
# Each row is a claim, a sound algorithm, one with a fault, a bound between the two, and a budget.
FAULTS = {
    "coverage": (rfcheck.RFRLExplore(scale=0.01), rfcheck.RFRLExplore(scale=1e6), 0.5, 3000),
    "dataset-error": (rfcheck.RFRLExplore(scale=0.01), rfcheck.RFRLExplore(scale=1e6), 0.3, 3000),
    "replay-gap": (
        rfcheck.UCBZero([ONLY_LAST_ACTION_PAYS], scale=0.02),
        rfcheck.ValueIteration(lambda c: 0 * c.scale, {"W": rfcheck.Max(unvisited=0)}, reward_free=True, scale=0.02),
        1.0,
        3000,
    ),
    "width-value": (rfcheck.RFLSVI(), rfcheck.RFLSVI(scale=1e9), 0.5, 10**9),
    "planner-gap": (rfcheck.RFLSVI(), rfcheck.RFLSVI(scale=0), 0.01, 10**9),
}


@pytest.mark.parametrize("claim", FAULTS)
def test_a_claim_with_its_constant_fixed_tells_a_fault_from_a_sound_algorithm(claim):
    """A bonus that never leaves its cap, no bonus, and an explorer that never learns all keep to the first action."""
    sound, faulty, bound, episodes = FAULTS[claim]
    published = next(guarantee for guarantee in sound.guarantees if guarantee.id == claim)
    fixed = replace(published, bound=lambda c: bound, open_constant=False)
    verdicts = [
        rfcheck.check(algorithm, [fixed], LOCK, episodes=episodes, effort=0.01, **QUICK).verdict
        for algorithm in (sound, faulty)
    ]
    assert verdicts == ["holds", "refuted"]


def test_features_are_checked_against_the_model():
    algorithm, options = rfcheck.RFLSVI(linear_features(seed=1)), {"runs": 2, "effort": 0.01, **QUICK}
    assert rfcheck.check(algorithm, mdps=linear(seed=1), **options).verdict == "measured"
    with pytest.raises(rfcheck.InputError, match="not linear in the features"):
        rfcheck.check(algorithm, mdps=linear(seed=2), **options)


@pytest.mark.parametrize(
    ("algorithm", "claim", "rewards", "message"),
    [
        (rfcheck.UCBZero(1), "replay-gap", rfcheck.FiniteRewards(np.zeros((2, *SHAPE))), "explores for 1 tasks"),
        ("ucbzero", "replay-gap", rfcheck.TotalAtMostOne(), "finite set"),
        ("rf-ucrl", rfcheck.Guarantee("replay-gap", lambda c: 1.0), None, "stops by itself"),
        ("ucbzero", rfcheck.Guarantee("planner-gap", lambda c: 1.0), None, "needs a method plan"),
    ],
)
def test_a_claim_refuses_what_it_cannot_judge(algorithm, claim, rewards, message):
    with pytest.raises(rfcheck.InputError, match=message):
        rfcheck.check(algorithm, [claim], MODEL, episodes=10, rewards=rewards, **QUICK)


def test_a_variant_can_claim_the_rate_for_total_bounded_rewards():
    variant = rfcheck.RFUCRL(guarantees=total_rewards.GUARANTEES)
    outcome = rfcheck.check(variant, ["pac", "stopping-time"], "random:S=2,A=2,H=2", effort=0.01, **QUICK)
    assert outcome.claims == {"pac": "holds", "stopping-time": "measured"}
    cost = outcome.results[1]
    assert cost.constant == pytest.approx(cost.figures["stopping time"] / (2**2 * 2 / 0.1**2), rel=0.3)
