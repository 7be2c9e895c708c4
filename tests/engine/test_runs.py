"""Regret and checkpoints, and the errors of an algorithm that leaves its outputs wrong."""

import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
from support.bare import bare_algorithm
from support.cases import quick_check

import rfcheck
from rfcheck.engine.settings import Settings
from rfcheck.engine.simulation import Simulation

MODEL = rfcheck.resolve("random:S=3,A=2,H=3,seed=4")
WIDTH = 1.0


@pytest.mark.parametrize("engine", ["reference", "exact", "batched"])
def test_a_fixed_policy_loses_the_same_in_each_episode(engine):
    loss = rfcheck.plan(MODEL).value - rfcheck.evaluate(MODEL, np.full((3, 3, 2), 0.5)).value
    runs = rfcheck.run("uniform", MODEL, 300, runs=2, engine=engine, eta=0.3, checkpoints=[0, 77.2, 300])
    assert list(runs.checkpoints) == [0, 77, 300]
    for k, then in runs.checkpoints.items():
        assert then.episodes.tolist() == then.counts[:, 0].sum(axis=(1, 2, 3)).tolist() == [k, k]
        np.testing.assert_allclose(then.regret, k * loss)
    np.testing.assert_allclose(rfcheck.run("uniform", MODEL, 300, engine=engine).regret, 300 * loss)


def test_regret_sums_the_loss_of_each_policy_played():
    played, total = Simulation(rfcheck.UCBVI(scale=0.1), MODEL, Settings("exact", 0.1, episodes=200), 1), 0.0
    while not played.ended:
        total += rfcheck.plan(MODEL).value - rfcheck.evaluate(MODEL, played.out.policy, backend="reference").value
        played.advance(played.data.episodes + 1)
    assert rfcheck.run(rfcheck.UCBVI(scale=0.1), MODEL, 200, runs=2).regret[1] == pytest.approx(total)


def test_regret_asked_for_later_is_that_of_the_code_that_ran(monkeypatch):
    variant = rfcheck.UCBVI(lambda c: WIDTH / math.sqrt(c.n))
    at_once = rfcheck.run(variant, MODEL, 6000, runs=16, checkpoints=[10])
    later = rfcheck.run(variant, MODEL, 6000, runs=16)
    monkeypatch.setitem(globals(), "WIDTH", 3.0)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(later)).regret, at_once.regret)
    assert (rfcheck.run(variant, MODEL, 6000, runs=16).regret > at_once.regret).all()


def test_a_run_that_stopped_stays_as_it_stopped():
    runs = rfcheck.run("rf-express", MODEL, epsilon=1.0, eta=0.3, checkpoints=[1000, 1e15])
    assert [then.stopped[0] for then in runs.checkpoints.values()] == [False, True]
    assert runs.checkpoints[1e15].episodes == runs.episodes < 1e15


@pytest.mark.parametrize(
    ("options", "message"),
    [({"checkpoints": [101]}, "checkpoints"), ({"checkpoints": 5}, "checkpoints"), ({"runs": 10**9}, "GB")],
)
def test_what_cannot_be_kept_is_refused(options, message):
    with pytest.raises(rfcheck.InputError, match=message):
        rfcheck.run("ucbvi", MODEL, 100, **options)


def test_there_is_no_regret_without_rewards():
    with pytest.raises(rfcheck.InputError, match="no rewards"):
        _ = rfcheck.run("uniform", rfcheck.MDP(MODEL.transitions), 10).regret


def filling(replan):
    return bare_algorithm(replan, count_based=True, batchable=True)


def test_an_output_left_unfilled_is_an_error_and_no_pass():
    def forgetful(data, out):
        out.upper[0, :] = data.H

    with pytest.raises(rfcheck.UserCodeError, match=r"forgetful.*upper NaN after 0 episodes, stage 1, state 0"):
        quick_check(replace(filling(forgetful), outputs={"upper"}), ["optimism"], mdps=[MODEL])


@pytest.mark.parametrize("engine", ["exact", "batched"])
def test_a_policy_that_holds_no_action_is_an_error(engine):
    def wild(data, out):
        out.policy[:] = data.A

    with pytest.raises(rfcheck.UserCodeError, match=r"wild.*no valid action at stage 0, state 0"):
        rfcheck.run(filling(wild), MODEL, 10, engine=engine)
