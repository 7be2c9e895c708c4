"""The record is general: Q-learning and a two-sided variance bonus run on it, with no change to an engine."""

import math
from dataclasses import replace

import numpy as np
import pytest
from support.cases import quick_check
from support.plain_algorithms import in_lockstep

import rfcheck
from rfcheck.algorithms.state import empirical_mean, empirical_variance
from rfcheck.engine import executor
from rfcheck.engine.settings import Settings
from rfcheck.mutants.agents import QLearning
from rfcheck.native.structs import Floats3, Struct

MODEL = rfcheck.resolve("random:S=2,A=2,H=2,seed=4")
pytestmark = pytest.mark.filterwarnings("error::rfcheck.SlowCodeWarning")


class Table(Struct):
    Q: Floats3
    log_term: float


def start(data):
    log_term = math.log(2 * data.S * data.A * data.H * data.K / data.delta)
    return Table(Q=np.full(data.visits.shape, float(data.H)), log_term=log_term)


def q_observe(own, data, out):
    for step in range(data.step_count):
        h, s, a, following = data.steps[step]
        t = data.visits[h, s, a]
        rate = (data.H + 1) / (data.H + t)
        target = data.step_rewards[step] + out.upper[h + 1, following] + math.sqrt(data.H**3 * own.log_term / t)
        own.Q[h, s, a] = (1 - rate) * own.Q[h, s, a] + rate * target


def q_replan(own, data, out):
    for h in range(data.H):
        for s in range(data.S):
            out.policy[h, s] = own.Q[h, s].argmax()
            out.upper[h, s] = min(data.H, own.Q[h, s, out.policy[h, s]])


def two_sided_replan(own, data, out):
    H = data.H
    for h in range(H - 1, -1, -1):
        for s in range(data.S):
            out.upper[h, s] = out.lower[h, s] = -1.0
            for a in range(data.A):
                n, high, low = data.visits[h, s, a], float(H), 0.0
                if n > 0:
                    up, down = (
                        empirical_mean(data, h, s, a, out.upper[h + 1]),
                        empirical_mean(data, h, s, a, out.lower[h + 1]),
                    )
                    variance = empirical_variance(data, h, s, a, out.upper[h + 1], up)
                    bonus = 3 * math.sqrt(variance * own.log_term / n) + 14 * H * H * own.log_term / n + (up - down) / H
                    high, low = (
                        min(high, data.rewards[h, s, a] + up + bonus),
                        max(low, data.rewards[h, s, a] + down - bonus),
                    )
                if high > out.upper[h, s]:
                    out.upper[h, s], out.policy[h, s] = high, a
                out.lower[h, s] = max(out.lower[h, s], low)


Q_LEARNING = rfcheck.Algorithm(
    name="q",
    start=start,
    observe=q_observe,
    replan=q_replan,
    outputs={"upper"},
    guarantees=["optimism"],
    rewards="observed",
)
TWO_SIDED = rfcheck.Algorithm(
    name="two-sided",
    start=start,
    replan=two_sided_replan,
    outputs={"upper", "lower"},
    guarantees=["optimism"],
    count_based=True,
)


def test_compiled_q_learning_matches_a_plain_agent():
    for exact, plain in in_lockstep(Q_LEARNING, rfcheck.Agent(QLearning), MODEL, Settings("exact", 0.1, episodes=1500)):
        np.testing.assert_allclose(exact.out.upper, plain.out.upper)
    assert not exact.runs_in_python
    assert exact.out.upper[1].max() < 2


def test_q_learning_has_no_batched_form():
    assert rfcheck.run(Q_LEARNING, MODEL, 10**7 // 100).engine == "exact"
    with pytest.raises(rfcheck.InputError, match="no batched form"):
        rfcheck.run(Q_LEARNING, MODEL, engine="batched")


def test_a_two_sided_bonus_brackets_the_optimal_values():
    outputs, optimal = rfcheck.run(TWO_SIDED, MODEL, 10**12, eta=0.3).outputs, rfcheck.plan(MODEL).V
    assert (outputs["lower"][0] <= optimal).all() and (optimal <= outputs["upper"][0]).all()
    assert outputs["upper"][0, 0, 0] - outputs["lower"][0, 0, 0] < 1e-3


@pytest.mark.parametrize("algorithm", [Q_LEARNING, TWO_SIDED], ids=lambda algorithm: algorithm.name)
def test_both_get_the_usual_checks(algorithm):
    assert quick_check(algorithm, ["optimism"], mdps=[MODEL], effort=0.01).verdict == "holds"


def test_a_record_with_its_own_struct_reaches_other_processes():
    from rfcheck.engine import serialisation

    (parcel,) = serialisation.parcels(lambda algorithm: rfcheck.run(algorithm, MODEL, 500).counts, [(Q_LEARNING,)])
    (counts,) = executor._in_processes([parcel], 2)
    np.testing.assert_array_equal(counts, rfcheck.run(Q_LEARNING, MODEL, 500).counts)


def test_an_output_left_unfilled_is_an_error_and_no_pass():
    def forgetful(own, data, out):
        out.upper[0, :] = data.H

    with pytest.raises(rfcheck.UserCodeError, match=r"forgetful.*upper NaN after 0 episodes, stage 1, state 0"):
        quick_check(replace(TWO_SIDED, replan=forgetful, outputs={"upper"}), ["optimism"], mdps=[MODEL])


@pytest.mark.parametrize("engine", ["exact", "batched"])
def test_a_policy_that_holds_no_action_is_an_error(engine):
    def wild(own, data, out):
        out.policy[:] = data.A

    with pytest.raises(rfcheck.UserCodeError, match=r"wild.*no valid action at stage 0, state 0"):
        rfcheck.run(replace(TWO_SIDED, replan=wild), MODEL, 10, engine=engine)


def test_an_exception_in_a_compiled_step_gives_its_line():
    def overreaching(own, data, out):
        own.Q[data.H, 0, 0] = 1.0

    line = overreaching.__code__.co_firstlineno + 1
    with pytest.raises(rfcheck.UserCodeError, match=rf"line {line}.*IndexError"):
        rfcheck.run(replace(TWO_SIDED, replan=overreaching), MODEL, 10)
