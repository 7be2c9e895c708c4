"""A compiled class gives the answers of the Python one, or an error, or runs in Python with one warning."""

import re
import warnings

import numpy as np
import pytest
from numba.core import event
from support import classes

import rfcheck
from rfcheck.native.classes import program

MODEL = rfcheck.resolve("random:S=3,A=2,H=3,seed=1")


def played(factory, episodes=400, **options):
    """Longer than any dry run. A fall back to Python is an error."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", rfcheck.SlowCodeWarning)
        return rfcheck.run(rfcheck.Agent(factory, **options), MODEL, episodes, runs=2, workers=1)


def assert_same(one, other):
    assert (one.counts == other.counts).all()
    np.testing.assert_allclose(one.outputs["upper"], other.outputs["upper"], rtol=1e-9)


@pytest.mark.parametrize("name", ["Scalars", "Arrays", "Draws", "OlderDraws", "ListsAndMasks"])
def test_a_class_compiles_and_plays_as_it_does_in_python(name):
    factory = getattr(classes, name)
    assert_same(played(factory, known_rewards=True), played(factory, known_rewards=True, compile=False))


def test_draws_from_the_global_generators_differ_by_run_and_leave_those_generators_alone():
    np.random.seed(1), classes.random.seed(1)
    runs = played(classes.OlderDraws, 5, compile=False)
    after = np.random.rand(), classes.random.random()
    assert after == (np.random.RandomState(1).rand(), classes.random.Random(1).random())
    assert (runs.outputs["upper"][0, 0] != runs.outputs["upper"][1, 0]).all()


def test_integers_past_64_bits_give_pythons_floats():
    compiled, plain = (played(classes.Late, 800, constants={"trouble": 0}, compile=way) for way in (True, False))
    assert_same(compiled, plain)
    assert compiled.outputs["upper"].max() > 100


@pytest.mark.filterwarnings("ignore:overflow encountered", "ignore:invalid value")
@pytest.mark.parametrize(
    ("trouble", "message"),
    [
        *((trouble, "IndexError") for trouble in (1, 2, 3)),
        (4, "ZeroDivisionError"),
        (5, "cannot convert float NaN"),
        (6, "OverflowError"),
        (7, "outgrows its 64 bits"),
        (8, "outgrows its 32 bits"),
        (9, "UnboundLocalError"),
    ],
)
def test_late_trouble_is_an_error_with_its_line(trouble, message):
    with pytest.raises(rfcheck.UserCodeError, match=rf"classes.py, line \d+.*after 6\d\d episodes.*{message}"):
        played(classes.Late, 800, constants={"trouble": trouble})


class Plain:
    def __init__(self, c):
        self.V, self.seen, self.rows = np.zeros((c.H, c.S)), {}, [[0.0]] * 2

    def act(self, h, s):
        return 0

    def values(self):
        return self.V


class Weighted(Plain):
    def observe(self, h, s, a, reward, next_state):
        self.V[h, s] += classes.CONFIG.kappa


def test_machine_code_comes_from_the_disk_until_what_it_reads_changes(monkeypatch):
    before = played(Weighted, 20)
    monkeypatch.setattr(program, "_BUILT", {})
    with event.install_recorder("numba:compile") as recorder:
        assert_same(played(Weighted, 20), before)
    assert not recorder.buffer
    monkeypatch.setattr(classes.CONFIG, "kappa", 3.0)
    assert [runs.outputs["upper"][0, 0, 0] for runs in (before, played(Weighted, 20))] == [40, 60]


class WithDict(Plain):
    def observe(self, h, s, a, reward, next_state):
        self.seen[h, s] = reward  # here


class WithTry(Plain):
    def observe(self, h, s, a, reward, next_state):
        try:  # here
            self.V[h + 1, s] += 1
        except IndexError:
            self.V[h, s] = -1


class WithOneListTwice(Plain):
    def observe(self, h, s, a, reward, next_state):
        self.rows[0][0] += 1  # here
        self.V[h, s] = self.rows[1][0]


class WithUncheckedIndex(Plain):
    def observe(self, h, s, a, reward, next_state):
        self.V[h, s] = self.V.flat[s]  # here


class WithNumPyBooleans(Plain):
    """NumPy adds two booleans as `or`, and numba as integers. Only the dry run can tell."""

    def observe(self, h, s, a, reward, next_state):
        self.V[h, s] += (self.V[h, s] >= 0) + (self.V[h, 0] >= 0)  # here


@pytest.mark.parametrize("factory", [WithDict, WithTry, WithOneListTwice, WithUncheckedIndex, WithNumPyBooleans])
def test_any_other_class_runs_in_python_with_one_warning_that_names_the_line(factory):
    with pytest.warns(rfcheck.SlowCodeWarning) as caught:
        runs = rfcheck.run(rfcheck.Agent(factory), MODEL, 30, runs=2, workers=1)
    (warning,) = caught
    line = int(re.search(r"test_classes.py, line (\d+)", str(warning.message))[1])
    with open(__file__, encoding="utf-8") as file:
        assert file.readlines()[line - 1].endswith("# here\n")
    assert_same(runs, played(factory, 30, compile=False))
