import numpy as np
import pytest

import rfcheck

FAULTS = [
    "minus for times",
    "no bootstrap",
    "reward ignored",
    "reward negated",
    "least for most",
    "greedy in the least",
    "own state for the next",
    "other action updated",
    "step against the error",
    "reward doubled",
]


def learner(*, sarsa=False, starts_high=False, decays=False, fault=""):
    class Learner:
        def __init__(self, c):
            self.c, self.n = c, np.zeros((c.H, c.S, c.A))
            self.Q = np.full((c.H + 1, c.S, c.A), float(c.H * starts_high))
            self.Q[c.H] = 0

        def act(self, h, s):
            if self.c.rng.random() < 0.1:
                return self.c.rng.integers(self.c.A)
            return self.Q[h, s].argmin() if fault == "greedy in the least" else self.Q[h, s].argmax()

        def observe(self, h, s, a, reward, next_state):
            row = self.Q[h + 1, s if fault == "own state for the next" else next_state]
            later = row.min() if fault == "least for most" else row.max()
            if sarsa and h + 1 < self.c.H and fault != "least for most":
                later = row[self.act(h + 1, next_state)]
            if fault == "minus for times":
                later = 1 - later
            if fault == "no bootstrap":
                later = 0.0
            if fault == "reward ignored":
                reward = 0.0
            if fault == "reward negated":
                reward = -reward
            if fault == "reward doubled":
                reward = 2 * reward
            if fault == "other action updated":
                a = 1 - a
            self.n[h, s, a] += 1
            rate = self.n[h, s, a] ** -0.7 if decays else 0.1
            if fault == "step against the error":
                rate = -0.001
            self.Q[h, s, a] += rate * (reward + later - self.Q[h, s, a])

        def recommendation(self):
            return self.Q[:-1].argmin(axis=2) if fault == "greedy in the least" else self.Q[:-1].argmax(axis=2)

        def values(self):
            return self.Q[:-1].max(axis=2)

    return rfcheck.Agent(Learner, outputs=["upper", "recommendation"], guarantees=["learns"])


@pytest.mark.parametrize("number", range(len(FAULTS)), ids=FAULTS)
def test_a_gross_fault_is_refuted(number):
    agent = learner(sarsa=number % 2 == 1, starts_high=number % 4 > 1, fault=FAULTS[number])
    assert rfcheck.check(agent, ["learns"], fail_fast=True).verdict == "refuted"


@pytest.mark.parametrize(
    "options",
    [{}, {"sarsa": True}, {"starts_high": True}, {"sarsa": True, "starts_high": True}, {"decays": True}],
    ids=str,
)
def test_a_correct_learner_holds(options):
    assert rfcheck.check(learner(**options), ["learns"]).verdict == "holds"


def test_it_takes_a_model_and_a_baseline(tmp_path):
    agent, path = learner(), tmp_path / "baseline.json"
    saved = rfcheck.check(agent, ["learns"], mdps="random:S=2,A=2,H=2", save_baseline=path)
    assert saved.verdict == "holds"
    assert rfcheck.check(agent, ["learns"], mdps="random:S=2,A=2,H=2", baseline=path).verdict == "holds"


def test_a_model_on_which_no_policy_is_bad_asks_for_a_smaller_epsilon():
    outcome = rfcheck.check(learner(), ["learns"], mdps="random:S=2,A=2,H=2", epsilon=2)
    assert outcome.verdict == "vacuous"
    assert "lower ε" in str(outcome) and "within ε = 2" in outcome.scopes["learns"]


def test_the_whole_check_of_a_correct_learner_holds():
    assert rfcheck.check(learner()).verdict == "holds"
