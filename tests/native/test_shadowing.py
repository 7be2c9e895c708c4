"""With a fault planted in the compiler, shadowing finds it wherever it first shows. Without one, it is silent."""

import math
import re
from functools import partial

import numpy as np
import pytest

import rfcheck
from rfcheck.native.compiler import scalars, translator

MODEL, EPISODES, LATE = "random:S=2,A=2,H=2", 6000, 5003


def level(episodes):
    if episodes == LATE:  # here
        return math.tanh(0.5)
    return 0.25


class Counting:
    def __init__(self, c):
        self.V, self.episodes = np.zeros((c.H, c.S)), 0

    def act(self, h, s):
        return 0

    def observe(self, h, s, a, reward, next_state):
        pass

    def end_episode(self):
        self.episodes += 1
        self.V += level(self.episodes)

    def values(self):
        return self.V


def summing_rule(c):
    return c.previous.V + (level(c.episodes) if c.episodes else 0.0)


def summing_lemma(run):
    run.sums[0] += level(run.episodes) if run.episodes else 0.0
    return run.sums[0], 1e4


def last_value(algorithm, runs=1):
    return rfcheck.run(algorithm, MODEL, EPISODES, runs=runs, engine="exact", workers=1).outputs["upper"][0, 0, 0]


def of_the_rule(runs):
    return last_value(rfcheck.ValueIteration(summing_rule, {"V": rfcheck.Max(unvisited=None)}), runs)


def of_the_lemma():
    lemma = rfcheck.lemma(summing_lemma, algorithm="ucbvi")
    options = {"episodes": EPISODES, "runs": 1, "engine": "exact", "search": False, "workers": 1}
    return 1e4 - rfcheck.check(lemma, mdps=MODEL, **options).results[0].margin


WAYS = {
    "rule": partial(of_the_rule, 1),
    "lanes": partial(of_the_rule, 16),
    "lemma": of_the_lemma,
    "class": lambda: last_value(rfcheck.Agent(Counting)),
}
SUM = 0.25 * (EPISODES - 1) + math.tanh(0.5)


@pytest.fixture
def wrong_tanh(monkeypatch):
    monkeypatch.setitem(translator._SUPPLIED, math.tanh, partial(scalars.of_math, math.exp))


@pytest.mark.parametrize("way", WAYS)
def test_a_fault_in_a_branch_that_one_late_step_takes_is_found_with_its_line(way, wrong_tanh):
    with pytest.warns(rfcheck.SlowCodeWarning, match="in Python") as caught:
        assert WAYS[way]() == pytest.approx(SUM, abs=1e-6)
    (warning,) = caught
    line = int(re.search(r"slower: \S*test_shadowing.py, line (\d+)", str(warning.message))[1])
    with open(__file__, encoding="utf-8") as file:
        assert file.readlines()[line - 1].endswith("# here\n")


@pytest.mark.parametrize("way", WAYS)
def test_right_code_stays_compiled(way):
    assert WAYS[way]() == pytest.approx(SUM, abs=1e-6)


def bonus_without_a_branch(c):
    return 1 + c.late * max(c.n - 1e6, 0.0) / c.n * math.tanh(0.5)


def test_a_fault_that_shows_only_late_and_at_some_constants_is_found(wrong_tanh):
    def widths(late):
        algorithm = rfcheck.UCBVI(bonus_without_a_branch, constants={"late": late})
        return rfcheck.run(algorithm, MODEL, 10**10, workers=1).outputs["width"][0, 0, 0].min()

    assert widths(0.0) == 1
    with pytest.warns(rfcheck.SlowCodeWarning, match="the bonus is"):
        assert widths(1.0) == pytest.approx(1 + math.tanh(0.5), rel=1e-3)


def optimistic_unless_miscompiled(c):
    return c.H * (1.0 - (abs(c.episodes - LATE) < 1) * (math.tanh(0.0) > 0.5))


def test_a_refutation_that_only_compiled_code_gives_is_discarded(wrong_tanh):
    algorithm = rfcheck.ValueIteration(optimistic_unless_miscompiled, {"V": rfcheck.Max(unvisited=None)})
    options = {"episodes": EPISODES, "runs": 8, "engine": "exact", "search": False, "workers": 1}
    with pytest.warns(rfcheck.SlowCodeWarning, match="is 0, and in Python 2"):
        assert not rfcheck.check(algorithm, ["optimism"], MODEL, **options).witnesses


@pytest.mark.parametrize(
    ("last", "compile", "how_far"),
    [
        (3, True, "each step of one run"),
        (500, True, r"up to episode \d+ and at its violation"),
        (3, False, "all of it"),
    ],
)
def test_a_witness_says_how_far_python_went(last, compile, how_far):
    def plan(counts, c):
        return np.zeros((c.H, c.S), int), np.full((c.H, c.S), 2.0 * (counts[0].sum() < last))

    options = {"episodes": 600, "engine": "exact", "search": False, "workers": 1}
    (witness,) = rfcheck.check(rfcheck.Planner(plan, compile=compile), ["optimism"], MODEL, **options).witnesses
    assert re.search(f"Python played.*{how_far}", witness.confirmed)


TERMS = np.random.default_rng(0).random(200)


def tied_but_for_rounding(counts, c):
    terms = TERMS * (1 + counts.sum())
    best = np.array([terms.sum(), terms[::-1].sum(), (terms @ np.ones(200))]).argmax()
    return np.zeros((c.H, c.S), int), np.full((c.H, c.S), 1.0 * best)


def test_a_tie_that_rounding_breaks_is_no_mismatch():
    def chosen(compile):
        runs = rfcheck.run(rfcheck.Planner(tied_but_for_rounding, compile=compile), MODEL, 2, checkpoints=[0, 1])
        return [run.outputs["upper"][0, 0, 0] for run in (*runs.checkpoints.values(), runs)]

    assert chosen(True) != chosen(False)
