import json
from pathlib import Path

import numpy as np
import pytest
from support import worst_cases as plain

import rfcheck
from rfcheck import MDP, FiniteRewards, TotalAtMostOne, worst_value_error
from rfcheck.mdp.successors import from_dense
from rfcheck.oracles.searches import search_error_alone
from rfcheck.oracles.value_error.error_kernels import decide_value_error

CASES = json.loads(Path(__file__).with_name("worst_cases.json").read_text())
SIZES = [(1, 1, 1), (2, 2, 1), (1, 2, 3), (3, 1, 3), (3, 3, 2), (3, 2, 3), (3, 3, 4), (4, 2, 4), (2, 2, 7)]


def attained(mdp, p_hat, found):
    on_estimate = MDP(p_hat, start=mdp.start)
    values = [rfcheck.evaluate(model, found.policy, found.reward, "reference").value for model in (on_estimate, mdp)]
    return abs(values[0] - values[1])


def assert_solved(found, answer, mdp, p_hat):
    assert found.exact
    assert [found.lower, found.upper, attained(mdp, p_hat, found)] == pytest.approx([answer] * 3, rel=1e-9, abs=1e-13)


@pytest.mark.parametrize("case", CASES)
def test_matches_the_recorded_cases(case):
    mdp = MDP(case["transitions"], start=case["start"])
    assert_solved(worst_value_error(mdp, case["p_hat"]), case["worst_value_error"], mdp, case["p_hat"])


@pytest.mark.parametrize("kind", plain.KINDS)
@pytest.mark.parametrize(("S", "A", "H"), [(2, 2, 3), (3, 2, 2), (2, 3, 2)])
def test_matches_brute_force_over_policies_and_binary_rewards(S, A, H, kind):
    p, p_hat, start = plain.instance(S, A, H, kind)
    answer = abs(plain.errors(p, p_hat, start, plain.policies(H, S, A)) @ plain.corners(H, S, A).T).max()
    mdp = MDP(p, start=start)
    assert_solved(worst_value_error(mdp, p_hat), answer, mdp, p_hat)


@pytest.mark.parametrize("kind", plain.KINDS)
@pytest.mark.parametrize("size", SIZES)
def test_matches_enumeration_and_no_effort_excludes_it(size, kind):
    for seed, samples in enumerate((5, 100, 10**12)):
        p, p_hat, start = plain.instance(*size, kind, seed, samples)
        mdp, answer = MDP(p, start=start), plain.value_error(p, p_hat, start)
        assert_solved(worst_value_error(mdp, p_hat), answer, mdp, p_hat)
        rough = worst_value_error(mdp, p_hat, effort=0)
        assert rough.lower - 1e-13 <= answer <= rough.upper + 1e-13
        assert attained(mdp, p_hat, rough) == pytest.approx(rough.lower, abs=1e-13)


@pytest.mark.parametrize("kind", plain.KINDS)
@pytest.mark.parametrize("size", [(2, 2, 1), (3, 3, 2), (2, 2, 3), (3, 2, 4), (2, 2, 6)])
def test_a_finite_set_matches_enumeration(size, kind):
    S, A, H = size
    p, p_hat, start = plain.instance(*size, kind)
    mdp, errors = MDP(p, start=start), plain.errors(p, p_hat, start, plain.policies(H, S, A))
    for digits in (0, 1, 9):  # few digits give ties, and actions that pay alike
        rewards = np.random.default_rng(digits).random((3, H, S, A)).round(digits)
        found = worst_value_error(mdp, p_hat, rewards=FiniteRewards(rewards))
        assert_solved(found, abs(errors @ rewards.reshape(3, -1).T).max(), mdp, p_hat)
        assert FiniteRewards(rewards).contains(mdp, found.reward)


@pytest.mark.parametrize("kind", plain.KINDS)
@pytest.mark.parametrize("size", [(2, 2, 1), (3, 2, 3), (2, 2, 4)])
def test_a_total_of_one_matches_linear_programs(size, kind):
    p, p_hat, start = plain.instance(*size, kind)
    mdp, answer = MDP(p, start=start), plain.value_error_with_total(p, p_hat, start)
    found, rough = (worst_value_error(mdp, p_hat, rewards=TotalAtMostOne(), effort=effort) for effort in (1, 0))
    assert_solved(found, answer, mdp, p_hat)
    assert rough.lower - 1e-13 <= answer <= rough.upper + 1e-13
    assert max((plain.paths(p, start) @ one.reward.ravel()).max() for one in (found, rough)) <= 1


def test_a_total_of_one_can_pay_at_two_stages():
    # From state 0, half the paths stay and half end in state 3. Each half is misjudged at a stage of its own.
    p = np.zeros((4, 5, 1, 5))
    p[:, np.arange(5), 0, np.arange(5)] = 1
    p[0, 0, 0] = 0.5, 0, 0, 0.5, 0
    p_hat = p.copy()
    p[1, 0, 0], p_hat[1, 0, 0] = (0, 0.5, 0.5, 0, 0), (0, 0.7, 0.3, 0, 0)
    p[2, 2, 0] = p_hat[2, 2, 0] = 0, 1, 0, 0, 0
    p[2, 3, 0], p_hat[2, 3, 0] = (0, 0, 0, 0.5, 0.5), (0, 0, 0, 0.9, 0.1)
    found = worst_value_error(MDP(p), p_hat, rewards=TotalAtMostOne())
    assert_solved(found, 0.5 * 0.2 + 0.5 * 0.4, MDP(p), p_hat)


def test_the_search_alone_finds_the_answer_on_small_models():
    for seed, kind in enumerate(plain.KINDS * 3):
        p, p_hat, start = plain.instance(4, 2, 4, kind, seed)
        found = search_error_alone(MDP(p, start=start), p_hat, effort=0.01)
        assert found == pytest.approx(plain.value_error(p, p_hat, start), abs=1e-13)


@pytest.mark.parametrize("kind", plain.KINDS[:-1])
def test_the_kernel_settles_a_threshold_on_either_side(kind):
    p, p_hat, start = plain.instance(3, 2, 5, kind)
    answer, policy = plain.value_error(p, p_hat, start), np.zeros((5, 3), np.int64)
    arguments = MDP(p).lists, from_dense(p_hat), 5, 0
    lower, upper = decide_value_error(*arguments, answer * 1.000001, 10**7, policy)
    assert lower - 1e-13 <= answer <= upper + 1e-13 and upper <= answer * 1.000001
    lower, upper = decide_value_error(*arguments, answer * 0.999999, 10**7, policy)
    assert answer * 0.999999 < lower <= upper
    assert plain.errors(p, p_hat, start, policy[None]).clip(0).sum() == pytest.approx(lower, abs=1e-13)
    # With no work at all, the warm start is all that it has.
    assert decide_value_error(*arguments, answer * 0.999999, 0, policy)[0] == pytest.approx(lower, abs=1e-13)


def test_the_kernel_reads_a_stationary_model_from_any_start():
    p, p_hat, _ = plain.instance(3, 2, 4)
    p[:] = p[0]
    answer, lists = plain.value_error(p, p_hat, np.eye(3)[2]), MDP(p).lists
    ends = decide_value_error(lists, from_dense(p_hat), 4, 2, answer * (1 + 1e-9), 10**7, np.zeros((4, 3), np.int64))
    assert lists.stages == 1 and ends == pytest.approx((answer, answer), rel=2e-9)
