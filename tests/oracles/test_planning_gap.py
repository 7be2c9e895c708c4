import json
from pathlib import Path

import numpy as np
import pytest
from support import worst_cases as plain

import rfcheck
from rfcheck import MDP, FiniteRewards, TotalAtMostOne, worst_planning_gap, worst_value_error
from rfcheck.oracles.arguments import pair_models
from rfcheck.oracles.planning_gap.gap_on_box import BoxSolver
from rfcheck.oracles.searches import search_gap_alone

CASES = json.loads(Path(__file__).with_name("worst_cases.json").read_text())


def assert_the_planner_loses_the_lower_end(found, mdp, p_hat):
    for backend in ("numba", "reference"):
        planned = rfcheck.plan(MDP(p_hat, start=mdp.start), found.reward, backend).policy
        best = rfcheck.plan(mdp, found.reward, backend).value
        assert (planned == found.policy).all()
        assert best - rfcheck.evaluate(mdp, planned, found.reward, backend).value == pytest.approx(
            found.lower, abs=1e-13
        )


def assert_solved(found, answer, mdp, p_hat):
    assert found.exact
    assert [found.lower, found.upper] == pytest.approx([answer] * 2, abs=1e-9)
    assert_the_planner_loses_the_lower_end(found, mdp, p_hat)


def branched_from_nothing(mdp, p_hat):
    """The tree with no search before it. A good search would hide a tree that prunes too much."""
    solver = BoxSolver(pair_models(mdp, p_hat), 10**9, None, 1)
    solver.lower, solver.upper = 0.0, np.inf
    solver.couple()
    solver.branch()
    return [solver.lower, solver.upper]


@pytest.mark.parametrize("case", CASES)
def test_matches_the_recorded_cases(case):
    mdp, answer = MDP(case["transitions"], start=case["start"]), case["worst_planning_gap"]
    assert_solved(worst_planning_gap(mdp, case["p_hat"]), answer, mdp, case["p_hat"])
    assert branched_from_nothing(mdp, case["p_hat"]) == pytest.approx([answer] * 2, abs=1e-9)


@pytest.mark.parametrize("with_total", [False, True])
@pytest.mark.parametrize("kind", plain.KINDS)
@pytest.mark.parametrize("size", [(2, 2, 1), (1, 2, 3), (3, 1, 3), (2, 3, 2), (2, 2, 3)])
def test_matches_plain_linear_programs(size, kind, with_total):
    p, p_hat, start = plain.instance(*size, kind)
    mdp, answer = MDP(p, start=start), plain.planning_gap(p, p_hat, start, with_total)
    rewards = TotalAtMostOne() if with_total else None
    found, rough = (worst_planning_gap(mdp, p_hat, rewards=rewards, effort=effort) for effort in (1, 0))
    assert_solved(found, answer, mdp, p_hat)
    assert rough.lower - 1e-9 <= answer <= rough.upper + 1e-9
    assert_the_planner_loses_the_lower_end(rough, mdp, p_hat)
    if with_total:
        assert max((plain.paths(p, start) @ one.reward.ravel()).max() for one in (found, rough)) <= 1 + 1e-13


@pytest.mark.parametrize("kind", ["peaked", "unvisited"])
def test_the_tree_matches_plain_linear_programs_over_three_decisions(kind):
    p, p_hat, start = plain.instance(2, 2, 4, kind)
    answer = plain.planning_gap(p, p_hat, start)
    assert branched_from_nothing(MDP(p), p_hat) == pytest.approx([answer] * 2, abs=1e-9)


@pytest.mark.parametrize("kind", plain.KINDS)
@pytest.mark.parametrize("size", [(3, 2, 3), (2, 3, 3), (2, 2, 5)])
def test_the_tree_the_search_and_the_bounds_agree(size, kind):
    for seed, samples in enumerate((5, 100, 10**12)):
        p, p_hat, start = plain.instance(*size, kind, seed, samples)
        mdp = MDP(p, start=start)
        found, rough = (worst_planning_gap(mdp, p_hat, effort=effort) for effort in (1, 0))
        assert found.exact
        assert_the_planner_loses_the_lower_end(found, mdp, p_hat)
        assert branched_from_nothing(mdp, p_hat) == pytest.approx([found.lower] * 2, rel=1e-9, abs=1e-12)
        assert max(rough.lower, search_gap_alone(mdp, p_hat, effort=0.01)) <= found.upper + 1e-13
        assert found.lower <= min(rough.upper, 2 * plain.value_error(p, p_hat, start)) + 1e-13


@pytest.mark.parametrize("rewards", [None, TotalAtMostOne()])
def test_tiny_errors_keep_their_relative_accuracy(rewards):
    # With p̂ fixed and p = p̂ + t·Δ, the gap is t times a constant, up to a share of order t.
    p, p_hat, _ = plain.instance(3, 2, 3, samples=1000)
    slopes = []
    for t in (1e-4, 1e-6):
        mdp = MDP(p_hat + t * (p - p_hat))
        found = worst_planning_gap(mdp, p_hat, rewards=rewards)
        assert found.exact and found.upper < 1.0001 * found.lower
        assert_the_planner_loses_the_lower_end(found, mdp, p_hat)
        slopes.append(found.upper / t)
    assert slopes[0] == pytest.approx(slopes[1], rel=1e-4)


@pytest.mark.parametrize("rewards", [None, TotalAtMostOne()])
@pytest.mark.parametrize("kind", plain.KINDS)
def test_open_brackets_have_witnesses_too(kind, rewards):
    p, p_hat, start = plain.instance(9, 3, 6, kind, samples=1000)
    mdp = MDP(p, start=start)
    found = worst_planning_gap(mdp, p_hat, rewards=rewards, effort=0.1)
    assert 0 < found.lower <= 2 * worst_value_error(mdp, p_hat, rewards=rewards, effort=0.01).upper
    assert_the_planner_loses_the_lower_end(found, mdp, p_hat)
    assert (rewards or rfcheck.UnitBox()).contains(mdp, found.reward)


def test_a_finite_set_gives_its_worst_member():
    p, p_hat, _ = plain.instance(4, 3, 4, samples=3)
    mdp, rewards = MDP(p), np.random.default_rng(0).random((20, 4, 4, 3))
    losses = [
        rfcheck.plan(mdp, r).value - rfcheck.evaluate(mdp, rfcheck.plan(MDP(p_hat), r).policy, r).value for r in rewards
    ]
    found = worst_planning_gap(mdp, p_hat, rewards=FiniteRewards(rewards))
    assert_solved(found, max(losses), mdp, p_hat)
    assert max(losses) > 0 and (found.reward == rewards[np.argmax(losses)]).all()


def test_a_finite_set_stays_open_where_the_loss_hangs_on_a_tie():
    p_hat = np.full((2, 2, 2, 2), 0.5)
    p = p_hat.copy()
    p[0, 0, 1] = 0.75, 0.25
    found = worst_planning_gap(MDP(p), p_hat, rewards=FiniteRewards([[[0, 0], [1, 1]]]))
    assert (found.lower, found.upper, found.exact) == (0, 0.25, False)
