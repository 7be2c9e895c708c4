"""What both oracles promise about their arguments and their answers."""

import json
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import worst_cases as plain

from rfcheck import (
    MDP,
    FiniteRewards,
    InputError,
    RewardClass,
    TotalAtMostOne,
    UnitBox,
    worst_planning_gap,
    worst_value_error,
)
from rfcheck.mdp.successors import Successors, from_dense, from_entries
from rfcheck.oracles.planning_gap import gap_on_box as gap_box
from rfcheck.oracles.planning_gap import gap_on_total as gap_total

P, P_HAT, _ = plain.instance(3, 2, 3, "unvisited")
LISTS = from_dense(P_HAT)
CLASSES = [UnitBox(), TotalAtMostOne(), FiniteRewards(np.random.default_rng(0).random((30, 3, 3, 2)))]
both_oracles = pytest.mark.parametrize("oracle", [worst_value_error, worst_planning_gap])
each_class = pytest.mark.parametrize("rewards", CLASSES, ids=lambda rewards: rewards.kind)


def as_an_engine_holds_it(p_hat):
    """Rows in falling order, uniform rows left empty, and spare room after the last entry."""
    H, S, A, _ = p_hat.shape
    rows = [[] if (row == 1 / S).all() else np.flatnonzero(row)[::-1] for row in p_hat.reshape(-1, S)]
    weights = [row[states] for row, states in zip(p_hat.reshape(-1, S), rows, strict=True)]
    states = np.concatenate([*rows, [-1]]).astype(np.int64)
    return Successors(np.cumsum([0, *map(len, rows)]), states, np.concatenate([*weights, [np.nan]]), H, S, A)


@both_oracles
@each_class
def test_every_form_of_the_estimate_gives_one_answer(oracle, rewards):
    lists = as_an_engine_holds_it(P_HAT)
    assert (np.diff(lists.offsets) == 0).any()
    answers = [oracle(MDP(P), p_hat, rewards=rewards) for p_hat in (P_HAT, P_HAT.tolist(), MDP(P_HAT), lists)]
    assert all(answer.exact for answer in answers) and answers[0].lower > 0
    assert [answer.lower for answer in answers] == pytest.approx([answers[0].lower] * 4, abs=1e-12)


@both_oracles
@each_class
def test_a_model_has_no_error_against_itself(oracle, rewards):
    found = oracle(MDP(P), P, rewards=rewards)
    assert found.exact and found.upper < 1e-14


@both_oracles
@each_class
@pytest.mark.parametrize("factor", [0, 0.5, 0.9999, 1.0001, 2, np.inf])
def test_a_threshold_is_settled_on_the_right_side(oracle, rewards, factor):
    answer = oracle(MDP(P), P_HAT, rewards=rewards).lower
    found = oracle(MDP(P), P_HAT, rewards=rewards, threshold=answer * factor)
    assert found.lower - 1e-12 <= answer <= found.upper + 1e-12
    assert found.lower > answer * factor if factor < 1 else found.upper <= answer * factor


@both_oracles
def test_a_distant_threshold_ends_the_work_early(oracle):
    p, p_hat, _ = plain.instance(4, 2, 4)
    assert not oracle(MDP(p), p_hat, threshold=100).exact and not oracle(MDP(p), p_hat, threshold=1e-6).exact


@pytest.mark.parametrize("rewards", CLASSES[:2])
def test_effort_zero_solves_no_linear_program(rewards, monkeypatch):
    for module in (gap_box, gap_total):
        monkeypatch.setattr(module, "new_program", lambda pair: pytest.fail("built a program"))
    assert worst_planning_gap(MDP(P), P_HAT, rewards=rewards, effort=0).lower > 0


@both_oracles
def test_threads_and_repeats_give_the_same_bits(oracle):
    p, p_hat, _ = plain.instance(8, 3, 6)

    def answer(seed):
        found = oracle(MDP(p), p_hat, effort=0.002, seed=seed)
        return found.lower, found.upper, found.policy.tobytes(), found.reward.tobytes()

    in_turn = [answer(seed) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(answer, range(8))) == in_turn
    assert len(set(in_turn)) > 1


@both_oracles
def test_a_large_sparse_model_is_never_made_dense(oracle):
    S, A, H = 2000, 2, 5
    rows = np.arange(S * A)
    mdp = MDP.from_lists(from_entries(rows, (rows + 1) % S, np.ones(S * A), (1, S, A)), H)
    unvisited = Successors(np.zeros(H * S * A + 1, np.int64), np.zeros(0, np.int64), np.zeros(0), H, S, A)
    oracle(mdp, unvisited, effort=0)  # compiles
    tracemalloc.start()
    found = oracle(mdp, unvisited, effort=0.05)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < S * S * 8 / 4 and 3.9 < found.lower <= found.upper <= H


@both_oracles
def test_the_answer_is_frozen_and_the_estimate_untouched(oracle):
    p_hat = P_HAT * (1 + 1e-7)
    found = oracle(MDP(P), p_hat)
    assert (p_hat == P_HAT * (1 + 1e-7)).all() and found.lower == pytest.approx(oracle(MDP(P), P_HAT).lower, abs=1e-12)
    assert not found.policy.flags.writeable and not found.reward.flags.writeable
    with pytest.raises(AttributeError):
        found.lower = 0


@both_oracles
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mdp": P}, "mdp must be an rfcheck.MDP"),
        ({"p_hat": P_HAT[:2]}, r"p_hat has \(H, S, A\) = \(2, 3, 2\)"),
        ({"p_hat": P_HAT[0]}, "p_hat must have shape"),
        ({"p_hat": "model.npz"}, "p_hat must be a rectangular array"),
        ({"p_hat": P_HAT * 2}, "stage 0, state 0, action 0 sums to 2"),
        ({"p_hat": P_HAT * 0}, "sums to 0"),
        ({"p_hat": -P_HAT}, "has probability -"),
        ({"p_hat": P_HAT * np.nan}, "has probability nan"),
        ({"p_hat": LISTS._replace(states=LISTS.states + 1)}, "states between 0 and 2"),
        ({"p_hat": LISTS._replace(probabilities=LISTS.probabilities[1:])}, "probabilities"),
        ({"p_hat": LISTS._replace(offsets=LISTS.offsets[::-1])}, "offsets"),
        ({"effort": -1}, "effort must be"),
        ({"effort": np.nan}, "effort must be"),
        ({"threshold": np.nan}, "threshold must be"),
        ({"seed": -1}, "seed must be"),
        ({"rewards": np.zeros((3, 3, 2))}, "FiniteRewards"),
        ({"rewards": FiniteRewards([np.zeros((2, 2))])}, r"Reward 0 has shape \(2, 2\)"),
    ],
)
def test_bad_input_names_its_cause(oracle, options, message):
    with pytest.raises(InputError, match=message):
        oracle(**{"mdp": MDP(P), "p_hat": P_HAT, **options})


@each_class
def test_a_class_survives_json_and_pickling(rewards):
    copy = RewardClass.from_json_dict(json.loads(json.dumps(rewards.to_json_dict())))
    assert copy == rewards == pickle.loads(pickle.dumps(rewards)) and hash(copy) == hash(rewards)
    assert [other.description for other in CLASSES].count(copy.description) == 1


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "needs a 'kind'"),
        ({"kind": "unit_box"}, "Did you mean 'unit-box'"),
        ({"kind": "finite"}, "at least one"),
        ({"kind": "finite", "rewards": 3}, "a list of rewards"),
        ({"kind": "finite", "rewards": [[0, 1]]}, "Reward 0 must have shape"),
        ({"kind": "finite", "rewards": [[[0, 1]], [[0, 1.5]]]}, r"Reward 1 is 1.5 at \(0, 1\)"),
    ],
)
def test_a_bad_class_names_its_cause(data, message):
    with pytest.raises(InputError, match=message):
        RewardClass.from_json_dict(data)


@pytest.mark.parametrize("kind", plain.KINDS)
def test_membership_in_the_total_class_follows_the_paths(kind):
    p, _, start = plain.instance(4, 2, 3, kind)
    mdp, paths = MDP(p, start=start), plain.paths(p, start)
    for reward in np.random.default_rng(0).random((10, 3, 4, 2)) ** 0.5:
        edge = reward / (paths @ reward.ravel()).max()
        assert TotalAtMostOne().contains(mdp, edge) and not TotalAtMostOne().contains(mdp, edge * 1.001)
