"""Claims are judged on the estimate that the algorithm uses, and over the rewards and states of its setting."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from support.cases import case_of

import rfcheck
from rfcheck.algorithms.state import dense_counts
from rfcheck.checking.playing import play_run
from rfcheck.claims.model_error import ModelError, over_rewards
from rfcheck.claims.monitor import Detail
from rfcheck.engine.simulation import Simulation
from rfcheck.mdp.successors import to_dense

QUICK = {"search": False, "workers": 1, "effort": 0.05}


def at_the_end(case, detail=Detail.SLACK):
    simulation = Simulation(case.algorithm, case.mdp, case.settings)
    simulation.advance()
    return play_run([case], 0, detail)[0], simulation


def frequencies(counts, unvisited=1.0):
    counts = counts + unvisited * (counts.sum(axis=3, keepdims=True) == 0)
    return counts / counts.sum(axis=3, keepdims=True)


def pooled(counts):
    return np.broadcast_to(counts.sum(axis=0), counts.shape)


def least_tried(counts, c):
    n = counts.sum(axis=(0, 3))
    return n.argmin(axis=1), c.H**2 * math.sqrt(10 * c.S / max(n.min(), 1))


def least_tried_by_stage(counts, c):
    n = counts.sum(axis=3)
    return n.argmin(axis=2), c.H**2 * math.sqrt(10 * c.S / max(min(n[0, c.start].min(), n[1:].min()), 1))


EXPLORERS = {
    "planner by stage": (
        rfcheck.Planner(least_tried_by_stage, reward_free=True, stationary_only=True, compile=False),
        lambda counts: counts,
    ),
    "rule": (rfcheck.RFExpress(stationary_only=True), lambda counts: counts),
    "pooled rule": (rfcheck.RFExpress(pooled=True), pooled),
    "planner": (rfcheck.Planner(least_tried, reward_free=True, stationary_only=True, compile=False), pooled),
}


@pytest.mark.parametrize("name", EXPLORERS)
@pytest.mark.parametrize("claim", ["value-error", "pac"])
def test_reward_free_claims_use_the_algorithms_own_estimate(name, claim):
    (algorithm, combined), mdp = EXPLORERS[name], "random:S=2,A=2,H=3,seed=1,stationary=true"
    case = case_of(algorithm, claim, mdp, "batched", epsilon=0.5, eta=0.5)
    found, simulation = at_the_end(case)
    oracle = rfcheck.worst_value_error if claim == "value-error" else rfcheck.worst_planning_gap
    expected = oracle(case.mdp, frequencies(combined(dense_counts(simulation.data)))).lower
    assert simulation.stopped and 0 < found.measured == pytest.approx(expected, rel=1e-5)


def test_pooling_is_refuted_on_a_model_that_changes_with_the_stage():
    careless = rfcheck.RFExpress(pooled=True, stationary_only=False)
    outcome = rfcheck.check(careless, ["value-error"], "random:S=2,A=2,H=3,seed=1", **QUICK)
    assert outcome.verdict == "refuted" and rfcheck.replay(outcome.witnesses[0]).verdict == "refuted"


def constant_bonus(c):
    return c.r + c.mean.upper + 0.05


@pytest.mark.parametrize(
    "options", [{}, {"pooled": True}, {"refresh": "fresh-doubling"}, {"pooled": True, "known_rewards": False}]
)
def test_slack_compares_values_with_the_algorithms_own_estimate(options):
    """Each value exceeds its estimate by the bonus times the stages left, which gives the estimate away."""
    mdp = rfcheck.MDP([[[[0.5, 0.5]], [[0.5, 0.5]]]] * 2, [[0.1], [0.4]], noisy_rewards=True)
    algorithm = rfcheck.ValueIteration(constant_bonus, {"upper": rfcheck.Max(unvisited=2.0)}, **options)
    case = case_of(algorithm, "optimism", mdp, "batched", episodes=10**4, eta=0.5)
    optimal, room, shares = rfcheck.plan(mdp).V[:2], np.array([[0.1], [0.05]]), []
    for index in range(24):
        monitor = case.claim.monitor(case, Detail.SLACK)
        monitor.tally.follows_on = True
        simulation = Simulation(algorithm, mdp, case.settings, index, [monitor.step])
        while simulation.data.episodes + simulation.run.batch < case.settings.episodes:
            simulation.advance(simulation.data.episodes + 1)
        monitor.tally.ratio = 0.0  # so that only the end is measured
        simulation.advance()
        shares.append(max(((optimal - simulation.out.upper[:2] + room) / room).max(), 0.0))
        assert monitor.tally.ratio == pytest.approx(shares[-1], abs=1e-8)
    assert max(shares) > 1e-3


def test_a_total_makes_values_speak_of_reachable_states_only():
    """State 1 cannot be reached, and is worth 3."""
    mdp = rfcheck.MDP([np.eye(2)[:, None]] * 3, [[0.1], [1.0]])
    capped = rfcheck.ValueIteration(lambda c: c.r + c.mean.V, {"V": rfcheck.Max(unvisited=1.0)}, total_reward=1)
    for algorithm, finding in (capped, "satisfied"), (replace(capped, total_reward=None), "violated"):
        assert at_the_end(case_of(algorithm, "optimism", mdp, episodes=10))[0].finding == finding


def brute_force_error(mdp, p_hat, total):
    """Over all policies, and all 0/1 rewards on their actions whose total on every path is at most `total`."""
    (H, S, A), states, worst = p_hat.shape[:3], np.arange(mdp.S), 0.0
    bits = np.array(list(itertools.product((0.0, 1.0), repeat=(H - 1) * S))).reshape(-1, H - 1, S)
    for actions in itertools.product(range(A), repeat=(H - 1) * S):
        policy, d, most = np.reshape(actions, (-1, S)), np.zeros((2, H, S)), bits[:, -1]
        d[:, 0, 0] = 1
        for h, row in enumerate(policy):
            d[:, h + 1] = [d[i, h] @ P[h, states, row] for i, P in enumerate((mdp.transitions, p_hat))]
        for h in range(H - 2, -1, -1):
            later = ((mdp.transitions[h] > 0) * most[:, None, None]).max(axis=3)
            most = (later + (h > 0) * bits[:, h - 1, :, None] * np.eye(A)[policy[h]]).max(axis=2)
        worst = max(worst, abs((bits * (d[1] - d[0])[1:]).sum(axis=(1, 2)))[most[:, 0] <= total].max())
    return worst


@pytest.mark.parametrize("episodes", [0, 3, 3000])
def test_value_error_ranges_over_rewards_within_the_total(episodes):
    mdp = rfcheck.resolve("garnet:S=3,A=2,H=4,seed=2,branching=2")
    case = case_of(rfcheck.RFExpress(total_reward=1), "value-error", mdp, epsilon=1e-3, limit=episodes)
    _, simulation = at_the_end(case)
    error, p_hat = ModelError(simulation), frequencies(dense_counts(simulation.data), mdp.transitions > 0)
    np.testing.assert_allclose(to_dense(error.p_hat()), p_hat)
    expected = brute_force_error(mdp, p_hat, 1)
    assert error.worst(rfcheck.worst_value_error, 0.1).lower == pytest.approx(expected)
    assert 0 < expected <= error.upper_end() <= 1
    for total, truth in (0.25, expected / 4), (2, brute_force_error(mdp, p_hat, 2)):
        worst = over_rewards(rfcheck.worst_value_error, mdp, p_hat, None, total, 0.1)
        attained = [rfcheck.evaluate(m, worst.policy, worst.reward).value for m in (mdp, rfcheck.MDP(p_hat))]
        assert truth / 2 <= worst.lower == pytest.approx(abs(attained[0] - attained[1]))
        assert worst.lower - 1e-12 <= truth <= worst.upper + 1e-12


def test_the_upper_end_does_not_grow_with_the_horizon_under_a_total():
    """Each step leaks with probability 1/H. After 10,000 episodes the laws of the path are about 0.01 apart."""
    for H in (4, 256):
        mdp = rfcheck.MDP([[[[1 - 1 / H, 1 / H]], [[0.0, 1.0]]]] * H)
        case = case_of(rfcheck.RFExpress(pooled=True, total_reward=1), "pac", mdp, "batched", epsilon=1e-9, eta=0.5)
        simulation = Simulation(case.algorithm, mdp, case.settings)
        simulation.advance(10**4)
        error = ModelError(simulation)
        assert error.worst(rfcheck.worst_value_error, 0).lower <= error.upper_end() < 0.05


def scaled_down(w, c):
    return 0.3 * math.sqrt(w)


def test_a_bound_that_needs_the_total_is_refuted_without_it():
    """A leak at the first stage is worth H with rewards in [0, 1], and 1 with a total of 1."""
    mdp = rfcheck.MDP([[[[0.0, 0.5, 0.5]], [[0.0, 1.0, 0.0]], [[0.0, 0.0, 1.0]]]] * 40)
    parts = {"bonus": lambda c: c.beta / c.n, "growth": lambda c: 1.0, "cap": lambda c: 1e4, "bound": scaled_down}
    verdicts = []
    for options in {"total_reward": 1}, {}, {"total_reward": 1, "scale": 1e-3}:
        outcome = rfcheck.check(rfcheck.RFExpress(**parts, pooled=True, **options), ["value-error"], mdp, **QUICK)
        verdicts.append(outcome.verdict)
    assert verdicts == ["holds", "refuted", "refuted"]
    (witness,) = outcome.witnesses
    assert rfcheck.TotalAtMostOne().contains(mdp, witness.violation.evidence["reward"])
    assert rfcheck.replay(witness).verdict == "refuted"


def test_an_algorithm_that_learns_rewards_is_refuted_for_trusting_them():
    mdp = rfcheck.MDP([[[[1.0]]]], [[0.5]], noisy_rewards=True)
    for known, verdict in (True, "holds"), (False, "refuted"):
        assert rfcheck.check(rfcheck.UCBVI(scale=0, known_rewards=known), ["optimism"], mdp, **QUICK).verdict == verdict


def test_the_regret_reported_for_a_pooled_algorithm_is_that_of_exact_runs():
    """Batches at η = 0.3 make it 13% high. Five standard errors are allowed, for a false alarm below 1e-4."""
    mdp, runs = "riverswim:S=3,H=4", 16
    regret = rfcheck.Guarantee("regret", lambda c: 0.5 * c.K)
    algorithm = rfcheck.UCBVICH(refined=True, guarantees=[regret])
    (result,) = rfcheck.check(algorithm, ["regret"], mdp, episodes=10**5, engine="batched", **QUICK).results
    exact = rfcheck.run(algorithm, mdp, episodes=10**5, runs=runs, engine="exact", workers=1).regret
    allowed = 5 * exact.std(ddof=1) * math.sqrt(1 / runs + 1 / (result.cost_runs or runs))
    assert abs(result.figures["regret"] - exact.mean()) <= allowed + 0.02 * exact.mean() <= 0.08 * exact.mean()
