"""Agents as libraries write them. Each check errs with probability at most 1e-6."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest

import rfcheck
from rfcheck.algorithms.catalogue import load
from rfcheck.mutants import library_agents
from rfcheck.mutants.mutant import mutants

EXAMPLES = Path(__file__).parents[2] / "examples"
MODEL = rfcheck.resolve("random:S=3,A=2,H=3,seed=1")
# Action 0 leads to a state that is never left and pays nothing.
EXIT = rfcheck.MDP([[[[0, 1], [1, 0]], [[0, 1], [0, 1]]]] * 3, [[0.0, 0.2], [0.0, 0.0]])
check = partial(rfcheck.check, workers=1, fail_fast=True, search=False)
in_python = partial(rfcheck.Agent, compile=False)


class Counter:
    """Plays the action tried least."""

    def __init__(self, c):
        self.H, self.n = c.H, np.zeros((c.H, c.S, c.A))

    def act(self, h, s):
        return self.n[h, s].argmin()

    def observe(self, h, s, a, reward, next_state):
        self.n[h, s, a] += 1

    def values(self):
        return self.H + self.n.sum(axis=2)


class Flagged(Counter):
    def observe(self, h, s, a, reward, next_state, terminated):
        assert terminated == (next_state == 1)
        self.n[h, s, a] += 1


@pytest.mark.parametrize("engine", ["exact", "reference"])
def test_an_episode_ends_for_an_agent_that_takes_the_flag(engine):
    steps = [
        rfcheck.run(in_python(kind), EXIT, 8, engine=engine).outputs["upper"][0, :3] - 3 for kind in (Counter, Flagged)
    ]
    assert steps[0].tolist() == [[8, 0], [4, 4], [2, 6]]
    assert steps[1].tolist() == [[8, 0], [4, 0], [2, 0]]


def test_a_stationary_policy_and_values_by_state_stand_for_every_stage():
    class Stationary(Counter):
        def policy(self):
            return np.array([1, 0, 1])

        def values(self, s):
            return s

    runs = rfcheck.run(in_python(Stationary), MODEL, 50)
    assert not runs.counts[0, :, [0, 1, 2], [0, 1, 0]].any()
    assert runs.outputs["upper"][0, :3].tolist() == [[0, 1, 2]] * 3
    loss = rfcheck.plan(MODEL).value - rfcheck.evaluate(MODEL, np.tile([1, 0, 1], (3, 1))).value
    assert runs.regret == pytest.approx([50 * loss])


class DropsActions(Counter):
    def observe(self, h, s, a, reward, next_state):
        self.n[h, s, self.act(h, s)] += 1


class DropsLastSteps(Counter):
    def observe(self, h, s, a, reward, next_state):
        self.n[h, s, a] += h + 1 < self.H

    def visits(self):
        return self.n


@pytest.mark.parametrize(("kind", "fault"), [(DropsActions, "drops the action"), (DropsLastSteps, "and counted 0")])
def test_lost_data_is_the_adapters_fault(kind, fault):
    with pytest.raises(rfcheck.UserCodeError, match=f"adapter is at fault.*{fault}"):
        check(in_python(kind, count_based=True))


@pytest.mark.parametrize(("choose", "verdict"), [(np.argmin, "refuted"), (np.argmax, "vacuous")])
def test_the_policy_returned_is_judged_and_that_alone_never_holds(choose, verdict):
    class Recommender(Counter):
        def __init__(self, c):
            super().__init__(c)
            self.recommendation = lambda: choose(c.rewards, axis=2)

    agent = in_python(Recommender, known_rewards=True, outputs=["recommendation"])
    outcome = check(agent, effort=0.1)
    assert outcome.verdict == verdict


class NoRewardBonus(library_agents.Optimist):
    def bonus(self, h, n):
        return super().bonus(h + 1, n) if n > 0 else np.inf


def test_an_agent_meets_noisy_rewards_unless_it_is_nominal_them():
    assert check(in_python(NoRewardBonus), ["optimism"], effort=0.05).verdict == "refuted"
    assert check(in_python(NoRewardBonus, known_rewards=True), ["optimism"], effort=0.05).verdict == "holds"


@pytest.mark.parametrize("name", ["class-termination-unrecorded", "class-last-value-one", "class-overwrites-rewards"])
def test_a_defect_that_keeps_optimism_is_refuted_and_its_mended_twin_is_not(name):
    """`benchmarks/agent_defects.py` gives every defect the whole default check."""
    claim = mutants()[name].breaks[0]
    assert check(mutants()[name].algorithm, [claim]).verdict == "refuted"
    assert check(mutants()["class-ucbvi"].algorithm, [claim]).verdict == "holds"


def test_noise_in_a_correct_agents_values_is_no_stall():
    class Noisy(library_agents.Optimist):
        def bonus(self, h, n):
            return self.c.rng.normal() / n**0.5 if n > 0 else np.inf

    assert check(rfcheck.Agent(Noisy), ["values-shrink"], effort=0.2).verdict != "refuted"


@pytest.mark.filterwarnings("error::rfcheck.SlowCodeWarning")
def test_the_example_compiles_and_shows_its_tables():
    agent = rfcheck.Agent(load(f"{EXAMPLES}/agent.py:QLearning"), tables=["n"])

    @rfcheck.lemma()
    def one_visit_an_episode(run):
        return run.n[0].sum(), run.episodes

    @rfcheck.lemma()
    def at_most_ten_visits(run):
        return run.n[0].sum(), 10

    outcome = check(agent, [one_visit_an_episode, at_most_ten_visits], [MODEL], episodes=20, fail_fast=False)
    assert list(outcome.claims.values()) == ["holds", "refuted"]
