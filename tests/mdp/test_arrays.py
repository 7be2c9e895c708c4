from contextlib import nullcontext

import numpy as np
import pytest
from scipy import sparse
from support.models import original_value

from rfcheck import MDP, InputError
from rfcheck.judge import thresholds

H = 4


def forms(S, A):
    """One model as (P, R, layout, options) in each way that it may be held, after its plain (S, A, S) and (S, A)."""
    rng = np.random.default_rng(0)
    P = rng.dirichlet(np.ones(S), (S, A))
    P = np.where(P.min(axis=-1, keepdims=True) < P, P, 0)
    P /= P.sum(axis=-1, keepdims=True)
    paid = rng.random((S, A, S))
    R, by_action, order = (P * paid).sum(axis=-1), P.swapaxes(0, 1), rng.permutation(S * A)
    pairs = {"s_indices": order // A, "a_indices": order % A}
    matrices = [sparse.csr_matrix(matrix) for matrix in by_action]
    return {
        "rlberry, QuantEcon": (P, R, "sas", {}),
        "nested lists": (P.tolist(), R.tolist(), "sas", {}),
        "rewards on transitions": (P, paid, "sas", {}),
        "sparse with three axes": (sparse.coo_array(P), sparse.csr_array(R), "sas", {}),
        "a row for each pair": (sparse.csr_array(P.reshape(-1, S)), R.ravel(), "sas", {}),
        "QuantEcon's pairs": (sparse.lil_matrix(P.reshape(-1, S)[order]), R.ravel()[order], "sas", pairs),
        "pymdptoolbox": (by_action, R, "ass", {}),
        "pymdptoolbox, rewards on transitions": (by_action, paid.swapaxes(0, 1), "ass", {}),
        "pymdptoolbox, sparse": (matrices, tuple(map(sparse.csc_matrix, paid.swapaxes(0, 1))), "ass", {}),
        "pymdptoolbox, object array": (np.fromiter(matrices, object), R, "ass", {}),
        "MDPtoolbox": (P.swapaxes(1, 2), R, "ssa", {}),
        "MDPtoolbox, rewards on transitions": (P.swapaxes(1, 2), paid.swapaxes(1, 2), "ssa", {}),
        "MDPtoolbox, cells": (matrices, paid.swapaxes(1, 2), "ssa", {}),
        "a row of rewards for each pair": (P.reshape(-1, S), paid.reshape(-1, S), "sas", {}),
        "stacked by action": (sparse.vstack(matrices), R.T.ravel(), "ass", {}),
        "stages": (np.stack([P] * H), np.stack([R] * H), "hsas", {}),
        "stages, rewards on transitions": (np.stack([P] * H), np.stack([paid] * H), "hsas", {}),
    }


@pytest.mark.parametrize(("S", "A"), [(3, 2), (3, 3)])
@pytest.mark.parametrize("form", forms(2, 2))
def test_every_form_gives_the_same_model(form, S, A):
    P, R, layout, options = forms(S, A)[form]
    mdp, (plain_P, plain_R, _, _) = MDP.from_arrays(P, R, H, layout, **options), forms(S, A)["rlberry, QuantEcon"]
    assert (mdp.H, mdp.stationary, mdp.origin.notes) == (H, True, ())
    np.testing.assert_allclose(mdp.transitions[0], plain_P, rtol=0, atol=thresholds.VALUE)
    np.testing.assert_allclose(mdp.rewards[0], plain_R, rtol=0, atol=thresholds.VALUE)


def test_stages_keep_their_order_and_give_the_horizon():
    P = np.random.default_rng(0).dirichlet(np.ones(2), (3, 2, 2))
    np.testing.assert_array_equal(MDP.from_arrays(P, layout="hsas").transitions, P)


def test_a_reward_on_the_state_is_paid_for_every_action():
    assert MDP.from_arrays(np.full((2, 2, 2), 0.5), [0.25, 1], 1, "ass").rewards.tolist() == [[[0.25, 0.25], [1, 1]]]


def test_float32_thirds_are_renormalised():
    mdp = MDP.from_arrays(np.full((3, 1, 3), 1 / 3, np.float32), None, 2, "sas")
    assert (mdp.transitions == 1 / 3).all()


@pytest.mark.parametrize(("rewards", "value"), [([-4, 6], 18), ([5, 5], 15), ([-2, -1], -3), ([100, 101], 303)])
def test_rewards_in_any_units_are_rescaled_and_noted(rewards, value):
    mdp = MDP.from_arrays([[[1], [1]]], [rewards], 3, "sas")
    assert original_value(mdp) == value
    assert "rescaled" in mdp.origin.notes[0]


def test_rounding_in_the_mean_of_a_constant_reward_is_not_stretched():
    P = np.random.default_rng(0).dirichlet(np.ones(9), (9, 3))
    assert MDP.from_arrays(P, np.full(P.shape, -7.3), 3, "sas").rewards.max() < thresholds.VALUE


@pytest.mark.parametrize("row", [(1.5, -0.5), (0.3, 0.6), (np.nan, 1), (np.inf, 0), (0, 0)])
@pytest.mark.parametrize("hold", [np.array, lambda P: [sparse.csr_array(matrix) for matrix in P]])
def test_a_row_that_is_no_distribution_is_named(row, hold):
    P = np.full((3, 2, 2), 0.5)
    P[2, 1] = row
    with pytest.raises(InputError, match="row of state 1, action 2"):
        MDP.from_arrays(hold(P), None, H, "ass")


def plain_value(P, R, H, terminal):
    """Backward induction on the arrays as they stand, with the terminal states' futures cut off."""
    V, goes_on = np.zeros(len(R[0])), ~np.isin(np.arange(len(R[0])), terminal)[:, None]
    for h in reversed(range(H)):
        V = (R[h % len(R)] + goes_on * (P[h % len(P)] @ V)).max(axis=1)
    return V[0]


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("stages", [1, H])
def test_forbidden_actions_and_terminal_states_give_the_value_of_plain_backward_induction(seed, stages):
    rng, S, A = np.random.default_rng(seed), 5, 3
    P, paid = rng.dirichlet(np.ones(S), (stages, S, A)), rng.normal(size=(stages, S, A, S))
    terminal, ranks = np.flatnonzero(rng.random(S) < 0.3), rng.random((stages, S, A))
    forbidden = (ranks < 0.5) & (ranks < ranks.max(axis=2, keepdims=True))
    R = np.where(forbidden, -np.inf, (P * paid).sum(axis=3))
    paid[forbidden] = -np.inf
    P[forbidden] *= seed % 2
    expected = pytest.approx(plain_value(P, R, H, terminal), abs=thresholds.VALUE)
    for rewards in (R, paid):
        mdp = MDP.from_arrays(P, rewards, H, "hsas", terminal=terminal)
        assert original_value(mdp) == expected
        assert any("Forbidden" in note for note in mdp.origin.notes)
    if stages == 1:
        s, a = np.nonzero(~forbidden[0])
        pairs = MDP.from_arrays(P[0, s, a], R[0, s, a], H, "sas", s_indices=s, a_indices=a, terminal=set(terminal))
        assert original_value(pairs) == expected


@pytest.mark.parametrize("terminal", [[1], 1, np.array([False, True]), range(1, 2)])
@pytest.mark.parametrize("row", [[0, 1], [1, 0], [0, 0], [np.nan, np.nan]])
def test_a_terminal_state_pays_once_whatever_its_row(terminal, row):
    mdp = MDP.from_arrays([[[0, 1]], [row]], [[-1], [3]], 9, "sas", terminal=terminal)
    assert (original_value(mdp), mdp.terminal_states.tolist()) == (2, [False, False, True])


@pytest.mark.parametrize("terminal", [{2}, [0, 0, 1], np.array([0.0, 0.0, 1.0]), np.where([False, False, True])])
def test_terminal_states_may_be_listed_or_flagged(terminal):
    mdp = MDP.from_arrays(np.eye(3)[[1, 2, 2]], [[[0.25]], [[0.5]], [[1]]], 9, "sas", terminal=terminal)
    assert original_value(mdp) == 1.75


def test_a_masked_reward_forbids_its_action():
    mdp = MDP.from_arrays(np.ones((1, 2, 1)), np.ma.masked_equal([[1, 99]], 99), 3, "sas")
    assert original_value(mdp) == 3


def test_a_state_that_costs_for_ever_is_not_terminal_though_it_is_rescaled_to_0():
    mdp = MDP.from_arrays(np.eye(3), [-1, 0, 1], 2, "sas")
    assert mdp.terminal_states.tolist() == [False, True, False]


def test_a_sink_stays_terminal_when_the_start_of_a_staged_model_is_fixed():
    R = -1 - np.arange(4.0).reshape(2, 2, 1)
    mdp = MDP.from_arrays(np.full((2, 2, 1, 2), 0.5), R, layout="hsas", start=[0.5, 0.5], terminal=[1])
    assert mdp.with_fixed_start().terminal_states.tolist() == [False, False, True, False]


@pytest.mark.parametrize("write", ["{:.2f}", "{:.3f}", "{:.5f}", "{:.3g}", "{:g}"])
@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_rounded_rows_are_renormalised(write, kind):
    P = np.random.default_rng(0).dirichlet(np.full(6, 3), (6, 30))
    rounded = np.vectorize(lambda p: float(write.format(p)))(P).astype(kind)
    mdp = MDP.from_arrays(rounded, None, 2, "sas", start=[0.33, 0.33, 0.33, 0, 0, 0])
    np.testing.assert_allclose(mdp.transitions[0], P, rtol=0, atol=0.015)
    assert "renormalised" in mdp.origin.notes[0]


@pytest.mark.parametrize(
    ("row", "is_rounded"),
    [
        *((row, True) for row in ([0.33] * 3, [0.13, 0.88], [0.12] * 8, [0.143] * 7, [0.03] * 30)),
        *((row, False) for row in ([0.3] * 3, [0.75, 0.24], [0.5, 0.51], [0.9, 0.05], [0.99], [0.333, 0.333])),
        *((row, False) for row in ([0.5, 0.25, 0.245678], [0.33, 0.33, 0.32], [0.99] + [0] * 50)),
    ],
)
def test_a_real_deficit_is_nominal_from_rounding(row, is_rounded):
    with nullcontext() if is_rounded else pytest.raises(InputError, match="beyond rounding"):
        MDP.from_arrays([[row]] * len(row), None, 2, "sas")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"layout": None}, "Name the order"),
        ({"layout": "sa"}, "Unknown layout"),
        ({"layout": "ass"}, r"must have shape \(A, S, S\)"),
        ({"horizon": None}, "needs a horizon"),
        ({"horizon": 10**9}, "past the limit"),
        ({"R": np.zeros((3, 2))}, r"must have shape \(S, A\) = \(2, 3\)"),
        ({"R": [[1e308, 0, 0], [-1e308, 0, 0]]}, "overflows"),
        ({"P": np.full((2, 2, 3, 2), 0.5), "layout": "hsas"}, "2 stages, but the horizon is 4"),
        ({"P": [sparse.eye(2), sparse.eye(3)], "layout": "ass"}, r"P\[1\] has shape"),
        ({"P": sparse.coo_array((10**9, 10**9))}, "past the limit"),
        ({"P": np.broadcast_to(0.0, (10**6, 2, 10**6))}, "past the limit"),
        ({"P": np.eye(2), "s_indices": [0, 0], "a_indices": [1, 1]}, "State 0, action 1 is listed more than once"),
        ({"R": [[0, 0, 0], [-np.inf] * 3]}, "state 1 has no rows of its own, or only forbidden"),
        ({"R": [[0, 0, 0], [-np.inf, np.nan, 0]]}, "reward of state 1, action 1 is nan"),
        ({"terminal": [2]}, r"terminal\[0\] is 2"),
        ({"terminal": [True]}, "1 booleans for 2 states"),
        ({"R": np.zeros((H, 2, 3))}, "differ by stage need layout=hsas"),
        ({"layout": "ssa"}, r"\(S, S, A\).*do make a model with layout=sas"),
        ({"P": np.eye(2)[[[0, 0], [0, 1]]].transpose(0, 2, 1)}, "layout=ssa"),
        ({"P": np.eye(2), "s_indices": [0, 2], "a_indices": [0, 0]}, r"s_indices\[1\] is 2"),
        ({"s_indices": [0, 1]}, "go together"),
    ],
)
def test_bad_arrays_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        MDP.from_arrays(**{"P": np.full((2, 3, 2), 0.5), "horizon": H, "layout": "sas"} | changes)
