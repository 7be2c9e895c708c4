"""Each upper bound and the value-error tree, on their own: in an oracle, a good search would hide their faults."""

import numba
import numpy as np
import pytest
from scipy.optimize import linprog
from support import worst_cases as plain

from rfcheck import MDP, worst_planning_gap, worst_value_error
from rfcheck.oracles.arguments import pair_models
from rfcheck.oracles.coupling import couple
from rfcheck.oracles.planning_gap.gap_bounds import gap_table
from rfcheck.oracles.spectral import spectral_bound
from rfcheck.oracles.value_error.error_bounds import back_up, new_table, one_backup_bound
from rfcheck.oracles.value_error.error_tree import Path, explore
from rfcheck.oracles.value_error.reward_chain import chain_over_blocks


@numba.njit
def bounds_by_depth(pair, box, path):
    """The tree's upper bound when cut at each stage, with no incumbent and no look-ahead."""
    table, H = new_table(pair, box), len(pair.counts)
    for h in range(H - 1, -1, -1):
        back_up(table, h)
    for s in range(len(pair.start)):
        path.d[0, 0, -1, s] = path.d[1, 0, -1, s] = pair.start[s]
    return [explore(table, path, np.int64(0), last, -1.0, np.inf, np.int64(10**9))[1] for last in range(H)]


@pytest.mark.parametrize("kind", plain.KINDS)
@pytest.mark.parametrize("size", [(3, 2, 4), (3, 3, 4), (2, 2, 7), (5, 2, 3)])
def test_the_value_tree_bounds_the_answer_at_every_depth_and_ends_on_it(size, kind):
    S, A, H = size
    for seed in range(3):
        p, p_hat, start = plain.instance(*size, kind, seed)
        pair, answer = pair_models(MDP(p, start=start), p_hat), plain.value_error(p, p_hat, start)
        marks, best = np.zeros((2, H, S + 1), np.int64), np.zeros((H, S), np.int64)
        path = Path(np.zeros((2, H, S + 1, S)), marks, np.zeros((2, H, S)), np.zeros((S, A)), best)
        bounds = bounds_by_depth(pair, np.stack([np.zeros((H, S, A)), np.ones((H, S, A))]), path)
        assert min(bounds) >= answer - 1e-13 and bounds[-1] == pytest.approx(answer, rel=1e-9)
        assert plain.errors(p, p_hat, start, best[None]).clip(0).sum() == pytest.approx(answer, rel=1e-9)
        assert bounds[0] <= one_backup_bound(pair, np.arange(H - 1.0, -1, -1)) + 1e-13


@pytest.mark.parametrize("kind", plain.KINDS)
def test_the_one_backup_bound_is_its_formula(kind):
    (p, p_hat, start), U = plain.instance(4, 3, 5, kind), np.zeros(4)
    for h in reversed(range(5)):
        U = ((4 - h) * abs(p_hat[h] - p[h]).sum(-1) / 2 + np.minimum(p_hat[h], p[h]) @ U).max(1)
    pair = pair_models(MDP(p, start=start), p_hat)
    assert one_backup_bound(pair, np.arange(4.0, -1, -1)) == pytest.approx(start @ U, rel=1e-12)


def test_a_coupling_costs_no_less_than_the_optimal_transport():
    rng = np.random.default_rng(0)
    margins = np.vstack([np.kron(np.eye(5), np.ones(5)), np.kron(np.ones(5), np.eye(5))])
    for _ in range(50):
        (x, y), cost = rng.multinomial(8, np.full(5, 0.2), 2) / 8, rng.normal(size=(5, 5))
        assert couple(x, y, cost) >= linprog(cost.ravel(), A_eq=margins, b_eq=np.r_[x, y]).fun - 1e-12
        assert couple(x, y, 1 - np.eye(5)) == pytest.approx(abs(x - y).sum() / 2)
        assert couple(x, y, cost[:, :1] - cost[:1]) == pytest.approx(x @ cost[:, 0] - y @ cost[0])


@pytest.mark.parametrize("kind", plain.KINDS)
def test_the_gap_table_bounds_what_any_reward_gives(kind):
    p, p_hat, _ = plain.instance(3, 2, 5, kind)
    table, states = gap_table(pair_models(MDP(p, start=np.full(3, 1 / 3)), p_hat)), np.arange(3)
    reached = pair_models(MDP(p, start=np.full(3, 1 / 3)), p_hat).counts > 0
    for reward in np.random.default_rng(0).random((200, 5, 3, 2)).round():
        V_hat = best = planned = np.zeros(3)
        for h in reversed(range(5)):
            Q_hat = reward[h] + p_hat[h] @ V_hat
            V_hat, best = Q_hat.max(1), (reward[h] + p[h] @ best).max(1)
            planned = (reward[h] + p[h] @ planned)[states, Q_hat.argmax(1)]
            losses = (best - V_hat)[:, None] + (V_hat - planned)
            assert (losses <= table.G[h] + 1e-12)[np.ix_(reached[h], reached[h])].all()
            assert np.ptp(V_hat[reached[h]]) <= table.spans[h] + 1e-12


@pytest.mark.parametrize("kind", plain.KINDS)
@pytest.mark.parametrize("size", [(8, 1, 2), (8, 2, 2), (8, 2, 3), (30, 3, 5)])
def test_the_spectral_bound_is_above_both_lower_ends(size, kind):
    p, p_hat, start = plain.instance(*size, kind, samples=10**6)
    mdp = MDP(p, start=start)
    bound = spectral_bound(pair_models(mdp, p_hat), 10**9)
    assert worst_value_error(mdp, p_hat, effort=0.002).lower <= bound < np.inf
    assert worst_planning_gap(mdp, p_hat, effort=0.002).lower <= np.sqrt(2) * bound


def test_the_spectral_bound_is_attained_by_an_even_error():
    p = np.full((2, 8, 1, 8), 1 / 8)
    p_hat = p + 0.01 * (-1) ** np.arange(8)
    assert spectral_bound(pair_models(MDP(p), p_hat), 10**9) == pytest.approx(0.04)


def test_the_spectral_bound_sees_errors_cancel_on_a_wide_model():
    p, p_hat, _ = plain.instance(40, 2, 10, samples=10**6)
    assert worst_value_error(MDP(p), p_hat, effort=0.05).upper < worst_value_error(MDP(p), p_hat, effort=0).upper / 3


@pytest.mark.parametrize("kind", plain.KINDS)
@pytest.mark.parametrize("size", [(3, 2, 4), (2, 2, 7), (5, 2, 3), (4, 3, 3)])
def test_the_reward_chain_covers_enumeration_with_any_blocks_and_any_number_of_corners(size, kind):
    for seed in range(4):
        p, p_hat, start = plain.instance(*size, kind, seed, samples=10 ** (1 + 3 * seed))
        answer = plain.value_error(p, p_hat, start)
        for blocks, tried in (1, 1), (1, 64), (2, 3):
            found = chain_over_blocks(p, p_hat, start, np.array_split(np.arange(size[0]), blocks), tried)
            assert found >= answer * (1 - 1e-9)


def test_the_reward_chain_is_exact_at_two_stages_so_that_a_smaller_one_would_be_caught():
    p, p_hat, start = plain.instance(5, 2, 2)
    assert 1 <= chain_over_blocks(p, p_hat, start, [np.arange(5)], 1) / plain.value_error(p, p_hat, start) < 1.0001


def test_on_a_dense_model_the_reward_chain_narrows_both_brackets():
    p, p_hat, start = plain.instance(10, 4, 10, samples=10**4)
    error, gap = (oracle(MDP(p, start=start), p_hat) for oracle in (worst_value_error, worst_planning_gap))
    assert error.upper < 1.5 * error.lower and gap.upper <= 2 * error.upper
