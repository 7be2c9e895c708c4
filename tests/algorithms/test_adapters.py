"""Planners and agents in plain Python."""

import numpy as np
import pytest
from support.plain_algorithms import plain_rf_express, ucbvi

import rfcheck

MODEL = rfcheck.resolve("random:S=3,A=2,H=3,seed=1")


def test_a_planner_runs_batched_and_stops_when_the_built_in_does():
    plain, built_in = (
        rfcheck.run(algorithm, MODEL, epsilon=1.0, eta=0.3) for algorithm in (plain_rf_express(), "rf-express")
    )
    assert (plain.engine, plain.episodes, plain.stopped) == ("batched", built_in.episodes, True)


def test_a_planner_may_randomise_and_name_its_outputs():
    def planner(counts, c):
        return {
            "policy": np.tile([0.0, 1.0], (c.H, c.S, 1)),
            "upper": np.ones((c.H, c.S)),
            "lower": np.zeros((c.H, c.S)),
        }

    runs = rfcheck.run(rfcheck.Planner(planner, outputs=["upper", "lower"], compile=False), MODEL, 10**9, eta=0.3)
    assert runs.counts[0, :, :, 1].sum() == 3 * 10**9


def spoiled(spoil):
    def planner(counts, c):
        policy, values = ucbvi(counts, c)
        return spoil(policy, values) if counts.sum() > 9 else (policy, values)

    return rfcheck.Planner(planner, compile=False)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda policy, values: (policy, np.where(np.arange(3) == 2, np.nan, values)),
            "upper is NaN at stage 0, state 2",
        ),
        (lambda policy, values: (policy + 2, values), "actions from 0 to 1"),
        (lambda policy, values: (policy + 0.5, values), "actions from 0 to 1"),
        (lambda policy, values: (np.ones((3, 3, 2)), values), "distribution"),
        (lambda policy, values: (policy, values[:2]), r"shape \(3, 3\)"),
        (lambda policy, values: (policy, "high"), "not an array"),
        (lambda policy, values: policy, r"must return \(policy, upper\)"),
        (lambda policy, values: values[9], "IndexError"),
    ],
)
def test_a_planners_fault_gives_its_file_and_line(spoil, message):
    with pytest.raises(rfcheck.UserCodeError, match=rf"test_adapters.py, line \d+.*after 4 episodes.*{message}"):
        rfcheck.run(spoiled(spoil), MODEL, 10)


def test_a_reward_free_planner_is_refused_the_rewards():
    with pytest.raises(rfcheck.UserCodeError, match=r"c\.rewards does not apply"):
        rfcheck.run(rfcheck.Planner(lambda counts, c: c.rewards, reward_free=True), MODEL)


class Diary:
    def __init__(self, c):
        self.c, self.events = c, []

    def act(self, h, s):
        self.events.append(("act", h, s))
        return 1

    def observe(self, h, s, a, reward, next_state):
        self.events.append(("observe", h, s, a, reward, next_state))

    def end_episode(self):
        self.events.append(("end",))

    def values(self):
        return np.full((self.c.H, self.c.S), self.c.H)

    def error_bound(self):
        return 5.0


@pytest.mark.parametrize("engine", ["exact", "reference"])
@pytest.mark.parametrize("reward_free", [False, True])
def test_an_agent_sees_each_step_before_it_acts_again(engine, reward_free):
    made = []
    agent = rfcheck.Agent(lambda c: made.append(Diary(c)) or made[-1], reward_free=reward_free, compile=False)
    rfcheck.run(agent, MODEL, 2, engine=engine)
    events = made[-1].events
    assert [event[0] for event in events] == (["act", "observe"] * 3 + ["end"]) * 2
    for (_, h, s), (_, *step, reward, _next), following in zip(
        events[0:6:2], events[1:6:2], events[2:7:2], strict=True
    ):
        assert step == [h, s, 1]
        assert reward == (None if reward_free else MODEL.rewards[h, s, 1])
        assert following in (("act", h + 1, _next), ("end",))


@pytest.mark.parametrize(
    ("method", "replacement", "message"),
    [
        ("act", lambda self, h, s: 2, "gave 2 at stage 0, state 0"),
        ("act", lambda self, h, s: 1 / 0, r"line \d+.*ZeroDivisionError"),
        ("observe", lambda self, *step: {}[0], r"line \d+.*KeyError"),
        ("values", lambda self: np.full((3, 3), np.nan), r"line \d+.*NaN at stage 0, state 0"),
        ("values", None, r"no method values\(\)"),
    ],
)
def test_an_agents_fault_is_named(method, replacement, message):
    with pytest.raises(rfcheck.UserCodeError, match=message):
        rfcheck.run(rfcheck.Agent(type("Faulty", (Diary,), {method: replacement}), compile=False), MODEL, 2)


def test_ctrl_c_inside_users_code_is_not_swallowed():
    def interrupted(counts, c):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rfcheck.run(rfcheck.Planner(interrupted), MODEL, 2)


def random_actions(counts, c):
    return c.rng.integers(c.A, size=(c.H, c.S)), np.full((c.H, c.S), c.H)


def random_actions_by_seed(counts, c):
    return np.random.default_rng(c.seed).integers(c.A, size=(c.H, c.S)), np.full((c.H, c.S), c.H)


def random_actions_from_numpy(counts, c):
    return np.random.randint(c.A, size=(c.H, c.S)), np.full((c.H, c.S), c.H)


@pytest.mark.parametrize("function", [random_actions, random_actions_by_seed, random_actions_from_numpy])
def test_a_planner_draws_afresh_at_each_episode_and_the_seed_decides_what(function):
    """A fair coin leaves 150 to 250 of 400 with probability 5e-7."""
    planner = rfcheck.Planner(function, compile=False)
    first, again = (rfcheck.run(planner, MODEL, 400, workers=1).counts for _ in range(2))
    assert 150 <= first[0, 0, :, 0].sum() <= 250 and (first == again).all()
    assert planner.randomised and not planner.batchable
    assert [guarantee.id for guarantee in planner.guarantees] == ["optimism"]
    assert not rfcheck.Planner(function, randomised=True).guarantees


def test_only_a_planner_that_uses_the_scale_has_one():
    class Callable:
        def __init__(self, function):
            self.function = function

        def __call__(self, counts, c):
            return self.function(counts, c)

    assert [rfcheck.Planner(Callable(function)).scale for function in (ucbvi, random_actions)] == [1.0, None]


def test_a_planner_learns_rewards_with_their_variance():
    def planner(counts, c):
        return counts.sum(axis=3).argmin(axis=2), c.rewards, c.reward_variance

    mdp = rfcheck.resolve("random:S=2,A=2,H=2,noisy=true")
    algorithm = rfcheck.Planner(planner, outputs=["q_upper", "width"], known_rewards=False, compile=False)
    outputs = rfcheck.run(algorithm, mdp, 1e12, eta=0.3, workers=1).outputs
    means = mdp.rewards[0, mdp.start]
    assert outputs["q_upper"][0, 0, mdp.start] == pytest.approx(means, abs=1e-4)
    assert outputs["width"][0, 0, mdp.start] == pytest.approx(means * (1 - means), abs=1e-4)


@pytest.mark.parametrize("constructor", [rfcheck.Planner, rfcheck.Agent])
def test_settings_reach_the_record(constructor):
    algorithm = constructor(Diary, pooled=True, total_reward=1, known_rewards=False)
    assert algorithm.stationary_only and algorithm.learns_rewards and algorithm.total_reward == 1
    with pytest.raises(rfcheck.InputError, match=r"c\.delta is taken"):
        constructor(Diary, constants={"delta": 1})
