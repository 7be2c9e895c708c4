"""The lumped family against its description, and its gaps against planning."""

import numpy as np
import pytest

import rfcheck
from rfcheck.mdp.families import lumped


def test_a_model_is_what_its_options_say():
    mdp = lumped(3, 1, forks=2, reach=0.4, wait=2, stay=0.1, split=0.25, paying=2, back=0.5, pay=0.3, low=0.2)
    expected = [  # the start, two paying states, a dead one, and two forks
        [0.5, 0.075, 0.075, 0.15, 0.1, 0.1],
        [0.5, 0.5, 0, 0, 0, 0],
        [0.5, 0, 0.5, 0, 0, 0],
        [0.5, 0, 0, 0.5, 0, 0],
        [0, 0.1125, 0.1125, 0.675, 0.1, 0],
        [0, 0.1125, 0.1125, 0.675, 0, 0.1],
    ]
    np.testing.assert_allclose(mdp.transitions[1, :, 0], expected)
    np.testing.assert_allclose(mdp.rewards[1, :, 0], [0, 1, 1, 0.2, 0.3, 0.3])


def test_mixing_spreads_a_move_within_a_class():
    np.testing.assert_allclose(lumped(3, 1, paying=4, mix=True).transitions[1, 1, 0, 1:5], 0.25)


@pytest.mark.parametrize("by", ["chance", "reward", "risky", "safe"])
@pytest.mark.parametrize("options", [{}, {"forks": 3}, {"stay": 0.5, "dead": 4}, {"back": 0.3, "low": 0.1}])
@pytest.mark.parametrize(("best", "action"), [("first", 0), ("last", 2)])
def test_the_other_actions_lose_the_gap_at_a_forks_first_stage(by, options, best, action):
    mdp = lumped(5, 3, pay=0.5, gap=0.02, by=by, best=best, **options)
    stage, fork = (1, 3) if "forks" in options else (0, 0)
    Q = rfcheck.plan(mdp).Q[stage, fork]
    assert Q.argmax() == action
    np.testing.assert_allclose(Q.max() - np.delete(Q, action), 0.02, rtol=0.5 if by == "safe" else 1e-9)


def test_a_large_model_stores_only_its_successors():
    assert len(lumped(1000, 1, forks=20_000, reach=1e-6).lists.states) < 4 * 20_000


@pytest.mark.parametrize("spec", ["by=luck", "best=middle", "gap=-1", "stay=2", "paying=0"])
def test_a_bad_option_is_named(spec):
    with pytest.raises(rfcheck.InputError, match=spec.partition("=")[0]):
        rfcheck.resolve(f"lumped:{spec}")
