"""Each compiled reward-free algorithm against its NumPy reference, on the same transitions."""

import math
import pickle

import numpy as np
import pytest
from scipy import stats
from support import reward_free_references as reference

import rfcheck
from rfcheck.algorithms import as_plotted, rf_ucrl
from rfcheck.algorithms.context import PlainContext
from rfcheck.algorithms.state import RANDOMISED, dense_counts
from rfcheck.engine.reference_engine import Reference
from rfcheck.engine.settings import checked_settings
from rfcheck.engine.simulation import Simulation
from rfcheck.mdp.families import linear, linear_features

MODEL = rfcheck.resolve("garnet:S=4,A=2,H=3,seed=3,branching=3")
SHAPE = H, S, A = MODEL.H, MODEL.S, MODEL.A
DELTA = 0.1


def pupil(algorithm, episodes, mdp=MODEL):
    return Reference(algorithm, mdp, checked_settings(algorithm, mdp, episodes=episodes, engine="reference"))


def counts_along(run, episodes):
    """The counts before each episode, tallied here from the steps."""
    counts = np.zeros(run.mdp.transitions.shape)
    for _ in range(episodes):
        yield counts
        for step in run.play_episode():
            counts[step] += 1


def assert_greedy(policy, Q):
    assert np.take_along_axis(Q, policy[..., None], axis=2)[..., 0] == pytest.approx(Q.max(axis=2))


@pytest.mark.parametrize(("threshold", "discount"), [("kl", 1.0), ("fiechter", 1.0), ("kl", 0.8)])
def test_rf_ucrl(threshold, discount):
    run = pupil(rfcheck.RFUCRL(threshold=threshold, discount=discount), 800)
    for counts in counts_along(run, 800):
        E = reference.rf_ucrl(counts, DELTA, discount, threshold == "fiechter")
        np.testing.assert_allclose(run.tables["q_W"], E, atol=1e-12)
        assert_greedy(run.out.policy, E)
        assert run.out.error_bound == pytest.approx(E[0, 0].max())
    assert run.out.error_bound < 0.9 * (discount + discount**2)  # the cap no longer hides the bonus


def test_rf_ucrl_stops_at_half_of_epsilon():
    runs = rfcheck.run("rf-ucrl", MODEL, epsilon=1.0, engine="exact", workers=1)
    before = rfcheck.run("rf-ucrl", MODEL, runs.episodes[0] - 1, epsilon=1.0, engine="exact", workers=1)
    first, last = (reference.rf_ucrl(played.counts[0], DELTA)[0, 0].max() for played in (before, runs))
    assert runs.stopped[0] and first > 0.5 >= last


@pytest.mark.parametrize("spec", ["random:S=1,A=2,H=3", "random:S=3,A=2,H=1"])
def test_rf_ucrl_stops_on_degenerate_models(spec):
    assert rfcheck.run("rf-ucrl", spec, workers=1).stopped.all()


@pytest.mark.parametrize("gamma", [1.0, 0.9])
def test_rf_ucrl_bound_is_theorem_5(gamma):
    X = 144 * (1 + 2**0.5) ** 2 * sum(gamma**j for j in range(7)) ** 4 * 5 * 3 / 0.2**2
    level = math.log(2 * 5 * 3 * 7 / 0.05)
    printed = X * (level + 2 * 4 * math.log(X * (level + 4 * (math.e**0.5 + (math.e / 4) ** 0.5))) + 4)
    c = PlainContext(S=5, A=3, H=7, epsilon=0.2, delta=0.05)
    assert rf_ucrl.stopping_time_bound(c, gamma) == pytest.approx(printed)


def test_a_variant_of_rf_ucrl_keeps_only_the_correctness_claims():
    def claims(**options):
        return [guarantee.id for guarantee in rfcheck.RFUCRL(**options).guarantees]

    assert claims() == ["value-error", "pac", "stopping-time"]
    assert claims(threshold="fiechter") == claims(scale=2) == ["value-error", "pac"]
    assert claims(discount=0.9) == ["discounted-error", "stopping-time"]


@pytest.mark.parametrize("algorithm", [*as_plotted.ROOMS, as_plotted.CHAIN], ids=lambda algorithm: algorithm.name)
@pytest.mark.parametrize("episodes", [0, 3, 40, 10**6])
def test_the_plotted_versions(algorithm, episodes):
    mdp = rfcheck.resolve("double-chain:S=7,H=4")
    run = Simulation(algorithm, mdp, checked_settings(algorithm, mdp, episodes=episodes, engine="batched", eta=0.3))
    run.advance()
    W = reference.as_plotted(algorithm.name, dense_counts(run.data), DELTA)
    np.testing.assert_allclose(run.tables["W"][:-1], W.max(axis=2))
    is_best, is_random = np.isclose(W, W.max(axis=2, keepdims=True), rtol=1e-12), run.out.policy == RANDOMISED
    played = np.where(is_random[..., None], run.out.mixture, np.eye(2)[run.out.policy])
    assert (played * is_best).sum(axis=2) == pytest.approx(1)
    assert is_random.any() == (run.learner.layout.rules.policy == "random-ties") or episodes > 3


def test_euler():
    run = pupil(rfcheck.EULER(scale=0.05), 400)
    for counts in counts_along(run, 400):
        Q, upper, lower = reference.euler(counts, MODEL.rewards, 400, DELTA, 0.05)
        np.testing.assert_allclose([run.out.upper, run.out.lower], [upper, lower], atol=1e-7)
        assert_greedy(run.out.policy, Q)
    assert 0 < lower[0, 0] < upper[0, 0] < H


def test_rf_rl_explore_runs_euler_afresh_per_target_and_collects_with_its_policies():
    per_target, collected, learned, stored, target = 40, 0, 0, None, None
    run = pupil(rfcheck.RFRLExplore(scale=0.01), 2 * S * H * per_target + 5)
    for _ in range(run.settings.episodes):
        policy = run.out.policy.copy()
        if (policy == RANDOMISED).any():
            stored[target] = RANDOMISED
            assert (policy == stored).all() and (run.out.mixture[target] == 1 / A).all()
            collected += 1
            run.play_episode()
            continue
        if learned % per_target == 0:
            target, counts, reward = divmod(learned // per_target, S), np.zeros((*SHAPE, S)), np.zeros(SHAPE)
            reward[target] = 1
        assert_greedy(policy, reference.euler(counts, reward, per_target, DELTA, 0.01)[0])
        for step in run.play_episode():
            counts[step] += 1
        stored, learned = policy, learned + 1
    assert (learned, collected) == (S * H * per_target, S * H * per_target + 5)


def test_rf_rl_explore_draws_its_policies_uniformly_and_independently():
    """Too even a spread fails as well as too uneven a one. The false-alarm rate is 2e-6."""
    algorithm, draws = rfcheck.RFRLExplore(share=0.05), np.zeros(240)
    run = Simulation(algorithm, MODEL, checked_settings(algorithm, MODEL, episodes=4800))
    while not run.ended:
        explorer = run.learner.agent
        draws[min(explorer.current, 239)] += explorer.is_collecting
        run.advance(run.data.episodes + 1)
    assert draws.sum() == 4800 - 240
    assert 1e-6 < stats.chisquare(draws).pvalue < 1 - 1e-6


def test_ucbzero():
    run, tables, episodes = pupil(rfcheck.UCBZero(7, scale=0.05), 400), [], []
    for _ in range(400):
        tables.append((run.learner.agent.Q.copy(), run.out.policy.copy()))
        episodes.append(run.play_episode())
    doubled = 2 * 0.05 * math.sqrt(H**3 * (math.log(7) + math.log(S * A * H * 400 / DELTA)))
    for (ours, policy), Q in zip(tables, reference.q_learning(episodes, np.zeros(SHAPE), doubled), strict=True):
        np.testing.assert_allclose(ours, Q)
        assert_greedy(policy, Q)
    assert Q[0, 0].max() < H


@pytest.mark.parametrize("kind", ["one-hot", "identity", "simplex"])
def test_rf_lsvi(kind):
    mdp, reward = linear(S, A, H, 3), np.random.default_rng(0).random(SHAPE)
    features = linear_features(S, A, 3) if kind == "simplex" else np.eye(S * A).reshape(S, A, -1)
    d, run = features.shape[2], pupil(rfcheck.RFLSVI(None if kind == "one-hot" else features, scale=0.02), 200, mdp)
    beta = 0.02 * d * H * math.sqrt(math.log(d * H * 200 / DELTA))
    for counts in counts_along(run, 200):
        Q, u = reference.lsvi(counts, features, beta)
        np.testing.assert_allclose(run.out.width, u)
        assert_greedy(run.out.policy, Q)
    lsvi, c = run.algorithm.code, run.learner.driver.c
    Q, _ = reference.lsvi(counts, features, beta, reward)
    np.testing.assert_allclose(lsvi.back_up(counts, c, reward)[0], Q)
    assert_greedy(lsvi.plan(counts, c, reward), Q)
    assert Q[0, 0].max() < H


def test_rf_lsvi_keeps_an_unexplored_direction_uncertain_after_1e15_episodes():
    features = np.array([[[0.6, 0.8]], [[0.8, -0.6]]])
    mdp = rfcheck.MDP([[[[1.0, 0.0]], [[0.0, 1.0]]]])
    width = rfcheck.run(rfcheck.RFLSVI(features, scale=0.01), mdp, 1e15, eta=0.3, workers=1).outputs["width"][0, 0]
    beta = 0.01 * 2 * math.sqrt(math.log(2e15 / DELTA))
    assert width.ravel() == pytest.approx([beta / math.sqrt(1e15 + 1), beta], rel=1e-6)


@pytest.mark.parametrize("id", ["rf-rl-explore", "ucbzero", "rf-lsvi"])
@pytest.mark.parametrize(("spec", "episodes"), [("random:S=1,A=1,H=1", 5), ("random", 0), ("random", 4)])
def test_tiny_budgets_and_models(id, spec, episodes):
    runs = rfcheck.run(id, spec, episodes, workers=1)
    assert runs.counts[0, 0].sum() == episodes


@pytest.mark.parametrize("constructor", ["RFUCRL", "RFRLExplore", "UCBZero", "RFLSVI", "EULER"])
def test_a_record_survives_pickling(constructor):
    cloudpickle = pytest.importorskip("cloudpickle")
    algorithm = getattr(rfcheck, constructor)()
    first, second = (
        rfcheck.run(a, MODEL, 50, workers=1).counts for a in (algorithm, pickle.loads(cloudpickle.dumps(algorithm)))
    )
    assert (first == second).all()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: rfcheck.RFUCRL(threshold="fichter"), "Choose from: kl, fiechter"),
        (lambda: rfcheck.RFUCRL(rf_ucrl.beta, threshold="fiechter"), "not both"),
        (lambda: rfcheck.RFUCRL(discount=1.5), "at most 1"),
        (lambda: rfcheck.RFUCRL(discount=0), "discount"),
        (lambda: rfcheck.RFRLExplore(share=1), "share"),
        (lambda: rfcheck.UCBZero(0), "tasks"),
        (lambda: rfcheck.UCBZero([]), "at least one reward"),
        (lambda: rfcheck.RFLSVI(np.ones((2, 2))), r"shape \(S, A, d\)"),
        (lambda: rfcheck.RFLSVI(np.ones((2, 2, 2))), "norm 1.41"),
        (lambda: rfcheck.RFLSVI(np.full((2, 2, 1), np.nan)), "norm nan"),
        (lambda: rfcheck.run(rfcheck.RFLSVI(np.ones((2, 2, 1))), MODEL), r"for \(S, A\) = \(2, 2\)"),
    ],
)
def test_bad_input(build, message):
    with pytest.raises(rfcheck.InputError, match=message):
        build()
