import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from support.models import assert_identical, original_value

from rfcheck import MDP, InputError, plan, resolve
from rfcheck.judge import thresholds
from rfcheck.strategies import mdps

COIN = np.full((2, 2, 1, 2), 0.5)


def test_a_model_keeps_its_own_read_only_copy():
    p, r = COIN.copy(), np.ones((2, 2, 1))
    mdp = MDP(p, r)
    p[:], r[:] = 0, 0
    assert (mdp.transitions == 0.5).all()
    assert (mdp.rewards == 1).all()
    with pytest.raises(AttributeError):
        mdp.H = 3
    for copy in (mdp, pickle.loads(pickle.dumps(mdp))):
        assert_identical(copy, mdp)
        assert not any(array.flags.writeable for array in (*copy.lists[:3], copy.stored_rewards))


def test_a_stationary_model_is_stored_once():
    mdp = MDP(np.broadcast_to(np.float32(0.5), (10**7, 2, 1, 2)), np.ones((2, 1)))
    assert mdp.stationary
    assert len(mdp.lists.states) == 4


@settings(max_examples=50, derandomize=True, deadline=None)
@given(mdps(random_start=True))
def test_fixing_the_start_keeps_the_value(mdp):
    fixed = mdp.with_fixed_start()
    assert isinstance(fixed.start, int)
    assert len(fixed.origin.notes) == fixed.H - mdp.H == (not isinstance(mdp.start, int))
    assert plan(fixed).value == pytest.approx(plan(mdp).value, abs=thresholds.VALUE)


def test_another_horizon_keeps_the_units():
    mdp = MDP.from_arrays([[[1.0], [1.0]]], [[-3, -5]], 2, "sas")
    assert original_value(mdp) == -6
    assert original_value(mdp.with_horizon(7)) == -21
    with pytest.raises(InputError, match="differs between its 3 stages"):
        resolve("random:H=3").with_horizon(4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((COIN[0],), r"shape \(H, S, A, S\)"),
        (([[1], [1, 2]],), "rectangular"),
        ((COIN * 1j,), "complex"),
        ((COIN * 0.9,), "state 0, action 0 sums to 0.9"),
        ((COIN, np.full((2, 1), 2)), r"is 2, outside \[0, 1\]"),
        ((COIN, None, 2), "start must be between 0 and 1"),
        ((COIN, None, [0.5, 0.6]), "start must be a state or a distribution"),
        ((np.broadcast_to(1e-6, (2, 10**6, 2, 10**6)),), "past the limit"),
    ],
)
def test_a_bad_model_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        MDP(*arguments)


def test_a_large_sparse_model_refuses_to_become_dense():
    with pytest.raises(InputError, match="dense table would hold"):
        _ = resolve("chain:S=100000,H=2").transitions
