"""Agents that own their loop."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import rfcheck

gymnasium = pytest.importorskip("gymnasium")
pytest.importorskip("greenlet")

EXAMPLES = Path(__file__).parents[2] / "examples"
MODEL = rfcheck.resolve("random:S=3,A=2,H=3,seed=1")
EXIT = rfcheck.MDP([[[[0, 1], [1, 0]], [[0, 1], [0, 1]]]] * 3, [[0.0, 0.2], [0.0, 0.0]])


def counts_of(env, c):
    return np.zeros((c.H, c.S, c.A))


def least_tried(n, env, most_steps=99):
    (s, info), done = env.reset(), False
    while not done and info["stage"] < most_steps:
        cell = info["stage"], s, n[info["stage"], s].argmin()
        n[cell] += 1
        s, _, terminated, truncated, info = env.step(cell[2])
        done = terminated or truncated


def wrapped(learn=least_tried, **callbacks):
    return rfcheck.GymAgent(counts_of, learn, **{"values": lambda n: n.sum(axis=2), **callbacks})


def for_ever(n, env):
    while True:
        least_tried(n, env)


@pytest.mark.parametrize("learn", [least_tried, for_ever])
def test_it_plays_the_engines_episodes_and_is_read_between_them(learn):
    runs = rfcheck.run(wrapped(learn, policy=lambda n: n.argmin(axis=2), visits=lambda n: n), MODEL, 30, runs=2)
    assert (runs.outputs["upper"][:, :3] == runs.counts.sum(axis=(3, 4))).all()
    assert np.ptp(runs.counts.sum(axis=4), axis=3).max() == 1


def test_termination_ends_its_episode():
    assert rfcheck.run(wrapped(), EXIT, 8).outputs["upper"][0, :3].tolist() == [[8, 0], [4, 0], [2, 0]]


class ResetsInTheLastStep(gymnasium.Wrapper):
    def step(self, action):
        s, reward, terminated, truncated, info = self.env.step(action)
        if terminated or truncated:
            s, info = self.env.reset()
        return s, reward, terminated, truncated, info


def counts_after_each_step(n, env):
    env = ResetsInTheLastStep(env)
    s, info = env.reset()
    while True:
        cell = info["stage"], s, n[info["stage"], s].argmin()
        s, *_, info = env.step(cell[2])
        n[cell] += 1


@pytest.mark.parametrize("mdp", [MODEL, EXIT])
def test_it_is_read_after_it_has_learnt_from_a_step_in_which_a_wrapper_reset(mdp):
    callbacks = {"policy": lambda n: n.argmin(axis=2), "visits": lambda n: n}
    own, automatic = (rfcheck.run(wrapped(f, **callbacks), mdp, 30) for f in (least_tried, counts_after_each_step))
    assert (own.outputs["upper"] == automatic.outputs["upper"]).all()


def past_the_end(n, env):
    least_tried(n, env)
    env.step(0)


@pytest.mark.parametrize(
    ("algorithm", "message"),
    [
        (lambda: wrapped(lambda n, env: least_tried(n, env, 1)), "adapter is at fault.*reset the environment after 1"),
        (lambda: wrapped(past_the_end), "adapter is at fault.*no episode under way"),
        (lambda: wrapped(lambda n, env: None), "adapter is at fault.*without a step"),
        (lambda: wrapped(policy=lambda n: n.argmax(axis=2)), "adapter is at fault.*where `policy` said"),
        (lambda: wrapped(visits=lambda n: 2 * n), "adapter is at fault.*and counted"),
        (lambda: wrapped(lambda n, env: (env.reset(), env.step(7))), "gave env.step 7"),
        (lambda: wrapped(lambda n, env: 1 / 0), r"test_gym_agent.py, line \d+.*ZeroDivisionError"),
    ],
)
def test_a_fault_of_the_wrapping_is_named_before_any_verdict(algorithm, message):
    with pytest.raises(rfcheck.UserCodeError, match=message):
        rfcheck.check(algorithm(), workers=1)


def example(name, library):
    pytest.importorskip(library)
    return runpy.run_path(str(EXAMPLES / name))


def test_table_rl_has_no_bonus_and_yet_converges():
    agent = example("table_rl_agent.py", "table_rl")["q_learning"]
    outcome = rfcheck.check(agent, ["optimism", "values-shrink"], quick=True, workers=1)
    assert outcome.claims == {"optimism": "refuted", "values-shrink": "holds"}


def test_rlberry_learns_the_same_in_both_wrappings_and_leaves_termination_out_of_its_model():
    wrappings = example("rlberry_agent.py", "rlberry_scool")
    own_loop, replayed = (rfcheck.run(wrappings[name], MODEL, 200) for name in ("rlberry_ucbvi", "replayed"))
    assert (own_loop.outputs["upper"] == replayed.outputs["upper"]).all()
    assert rfcheck.check(wrappings["replayed"], ["counts-determine-values"], workers=1).verdict == "holds"
    assert rfcheck.check(wrappings["rlberry_ucbvi"], ["values-shrink"], quick=True, workers=1).verdict == "refuted"
