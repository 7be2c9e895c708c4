import re

import numpy as np
import pytest

from rfcheck import InputError, UserCodeError, check_planner, plan
from rfcheck.judge import thresholds


def induction(p, r, *, last=0.0, discount=1.0, best=np.max, dtype=float):
    """Backward induction, with places to break it."""
    V, Q = np.full((len(r) + 1, r.shape[1]), last, dtype), np.zeros(r.shape, dtype)
    for h in reversed(range(len(r))):
        Q[h] = r[h] + discount * p[h] @ V[h + 1]
        V[h] = best(Q[h], axis=-1)
    return V, Q


def values(p, r, **fault):
    return induction(p, r, **fault)[0]


def last_best_actions(p, r):
    return r.shape[2] - 1 - induction(p, r)[1][..., ::-1].argmax(axis=-1)


def overwrites_its_input(p, r):
    V = values(p, r)
    p[:], r[:] = 0, 0
    return V


def uniform_over_best(p, r):
    V, Q = induction(p, r)
    best = V[:-1, :, None] == Q
    return {"policy": best / best.sum(axis=-1, keepdims=True)}


CORRECT = {
    "rfcheck's own": plan,
    "the value alone": lambda mdp: plan(mdp).value,
    "values without the last row": lambda p, r: values(p, r)[:-1],
    "a tuple": lambda p, r: (*induction(p, r), last_best_actions(p, r)),
    "a randomised policy": uniform_over_best,
    "overwrites its input": overwrites_its_input,
}

# Each with the least (S, A, H) on which it is wrong, where only one is least.
BROKEN = {
    "the last value is 1": (lambda p, r: values(p, r, last=1.0), (1, 1, 1)),
    "discounts": (lambda p, r: values(p, r, discount=0.999), (1, 1, 2)),
    "averages over actions": (lambda p, r: values(p, r, best=np.mean), (1, 2, 1)),
    "caps values at 1": (lambda p, r: values(p, r).clip(0, 1), (1, 1, 2)),
    "uses the first stage's kernel": (lambda p, r: values(p[[0] * len(p)], r), (2, 1, 3)),
    "transposes the kernel": (lambda p, r: values(p.swapaxes(1, 3), r), (2, 1, 2)),
    "drops rare transitions": (lambda p, r: values(p * (p > 1e-6), r), (2, 1, 2)),
    "is greedy in the reward": (lambda p, r: r.argmax(axis=-1), (2, 2, 2)),
    "keeps the first stage's policy": (lambda p, r: last_best_actions(p, r)[[0] * len(r)], (1, 2, 2)),
    "rounds before comparing": (lambda p, r: induction(p, r)[1].round(5).argmax(axis=-1), (1, 2, 1)),
    "sees two actions only": (lambda p, r: values(p[:, :, :2], r[:, :, :2]), (1, 3, 1)),
    "ignores the start": (lambda mdp: plan(mdp).V[0, 0], (2, 1, 1)),
}


@pytest.mark.parametrize("name", CORRECT)
def test_a_correct_planner_holds(name):
    outcome = check_planner(CORRECT[name], models=100)
    assert outcome
    assert (outcome.verdict, outcome.models, outcome.counterexample) == ("holds", 100, None)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_planner_is_refuted_on_a_least_model(name, seed):
    planner, sizes = BROKEN[name]
    outcome = check_planner(planner, seed=seed)
    assert not outcome
    assert sizes == (outcome.counterexample.S, outcome.counterexample.A, outcome.counterexample.H)


def test_the_counterexample_is_round_and_shows_the_fault():
    outcome = check_planner(BROKEN["is greedy in the reward"][0])
    mdp = outcome.counterexample
    assert set(mdp.rewards.flat) | set(mdp.transitions.flat) <= {0, 0.5, 1}
    assert f"one that earns {plan(mdp).value:g}" in str(outcome)
    assert str(outcome) == str(check_planner(BROKEN["is greedy in the reward"][0]))


def test_a_stationary_planner_holds_only_on_stationary_models():
    planner = BROKEN["uses the first stage's kernel"][0]
    message = check_planner(planner, models=100).message
    assert "pass stationary_only=True" in message and "tolerance" not in message
    assert check_planner(planner, stationary_only=True, models=100)
    wrong = check_planner(BROKEN["discounts"][0], stationary_only=True)
    assert not wrong and wrong.counterexample.stationary


def test_single_precision_needs_its_own_tolerance():
    def single(p, r):
        return values(p, r, dtype=np.float32)

    outcome = check_planner(single, tolerance=thresholds.VALUE)
    assert not outcome
    assert "within single precision" in outcome.message and "stationary_only" not in outcome.message
    assert check_planner(single, tolerance=float(re.search(r"pass tolerance=(\S+)\.", outcome.message)[1]))


@pytest.mark.parametrize("seed", range(3))
def test_a_stationary_planner_in_single_precision_is_told_of_both_options(seed):
    def planner(p, r):
        return values(p[[0] * len(p)], r[[0] * len(r)], dtype=np.float32)

    message = check_planner(planner, models=50, seed=seed).message
    assert "stationary_only=True" in message and "tolerance=1e-4" in message
    assert "stationary_only" not in check_planner(planner, models=50, seed=seed, stationary_only=True).message
    assert check_planner(planner, models=50, seed=seed, stationary_only=True, tolerance=1e-4)


@pytest.mark.parametrize("name", ["discounts", "transposes the kernel", "is greedy in the reward"])
def test_no_option_is_named_for_a_fault_that_none_would_remove(name):
    assert not re.search("tolerance|stationary", check_planner(BROKEN[name][0]).message)


def test_an_exception_gives_its_file_line_and_a_small_model():
    with pytest.raises(UserCodeError, match=r"(?s)IndexError at .*_planner.py, line \d+.*S = 1, A = 1, H = 1"):
        check_planner(lambda p, r: values(p, r) + 0 * r[0, 0, 1])


def test_a_nan_is_an_error_that_names_its_cell():
    with pytest.raises(UserCodeError, match=r"V\[0, 0\] is NaN"):
        check_planner(lambda p, r: values(p, r) * np.nan)


@pytest.mark.parametrize(
    ("planner", "message"),
    [
        (3, "must be a function"),
        (lambda p, r, H: 0, r"must take \(mdp\) or"),
        (lambda p, r: None, "at least one of"),
        (lambda p, r: np.zeros((20, 20)), "V must have shape"),
        (lambda p, r: (values(p, r), last_best_actions(p, r) * 1.0), "look alike"),
    ],
)
def test_an_unusable_planner_is_refused(planner, message):
    with pytest.raises(InputError, match=message):
        check_planner(planner)
