"""A compiled class gives the answers of the Python one, or an error, or runs in Python with one warning."""

import functools
import re
import warnings

import numpy as np
import pytest
from numba.core import event
from support import classes

import rfcheck
from rfcheck.native.compiler import program

MODEL = rfcheck.resolve("random:S=3,A=2,H=3,seed=1")


def played(factory, episodes=400, **options):
    """A fall back to Python is an error."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", rfcheck.SlowCodeWarning)
        return rfcheck.run(rfcheck.Agent(factory, **options), MODEL, episodes, runs=2, workers=1)


def assert_same(one, other):
    assert (one.counts == other.counts).all()
    np.testing.assert_allclose(one.outputs["upper"], other.outputs["upper"], rtol=1e-9)


@pytest.mark.parametrize("name", ["Scalars", "Arrays", "Draws", "GlobalDraws", "ListsAndMasks"])
def test_a_class_compiles_and_plays_as_it_does_in_python(name):
    factory = getattr(classes, name)
    assert_same(played(factory, known_rewards=True), played(factory, known_rewards=True, compile=False))


def test_draws_from_shared_generators_follow_the_seed_and_leave_those_generators_alone():
    def next_draws():
        return np.random.randn(), classes.random.random(), classes.GENERATOR.random(), classes.LEGACY.normal()

    def reset():
        np.random.seed(1), classes.random.seed(1), classes.LEGACY.seed(1)
        classes.GENERATOR.bit_generator.state = np.random.PCG64(1).state
        next_draws()  # normal draws come in pairs, so one is now kept

    reset()
    expected = next_draws()
    reset()
    runs = played(classes.SharedDraws, 5, compile=False)
    assert next_draws() == expected
    assert_same(runs, played(classes.SharedDraws, 5, compile=False))
    assert (runs.outputs["upper"][0, 0] != runs.outputs["upper"][1, 0]).all()


def test_an_integer_that_outgrows_its_word_late_sends_the_job_to_python():
    with pytest.warns(rfcheck.SlowCodeWarning, match=r"classes.py, line \d+: .*its bits"):
        runs = rfcheck.run(rfcheck.Agent(classes.Late, constants={"trouble": 7}), MODEL, 800, runs=2, workers=1)
    assert_same(runs, played(classes.Late, 800, constants={"trouble": 7}, compile=False))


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


class Flagged(Plain):
    is_positive = True

    def observe(self, h, s, a, reward, next_state):
        self.is_positive = self.V[h, s] > 0


def test_an_attribute_that_turns_into_numpys_bool_stays_compiled():
    assert_same(played(Flagged), played(Flagged, compile=False))


def test_machine_code_comes_from_the_disk_until_what_it_reads_changes(monkeypatch):
    before = played(Weighted, 20)
    monkeypatch.setattr(program, "_BUILT", type(program._BUILT)())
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
    """NumPy adds two booleans as `or`, and numba as integers."""

    def observe(self, h, s, a, reward, next_state):
        self.V[h, s] += (self.V[h, s] >= 0) + (self.V[h, 0] >= 0)  # here


class WithUnsetName(Plain):
    def observe(self, h, s, a, reward, next_state):
        if h >= 0:
            level = reward
        self.V[h, s] = level  # here


class WithCachedProperty(Plain):
    @functools.cached_property
    def first(self):
        return self.V.sum()

    def observe(self, h, s, a, reward, next_state):
        self.V[h, s] += 1 + (self.first if self.V[h, s] > 9 else 0)  # here


class WithGetattr(Plain):
    def __getattr__(self, name):
        if name != "total":
            raise AttributeError(name)
        return self.V.sum()

    def observe(self, h, s, a, reward, next_state):
        self.V[h, s] = 1 + self.total / 100  # here


class WithTruthOfAnObject(Plain):
    def __len__(self):
        return int(self.V.sum())

    def observe(self, h, s, a, reward, next_state):
        self.V[h, s] += 1 if self else 2  # here


class WithNarrowNumbers(Plain):
    def observe(self, h, s, a, reward, next_state):
        self.V[h, s] += np.zeros(1, np.float32)[0] + 0.1  # here


@pytest.mark.parametrize(
    "factory",
    [
        WithDict,
        WithTry,
        WithOneListTwice,
        WithUncheckedIndex,
        WithNumPyBooleans,
        WithUnsetName,
        WithCachedProperty,
        WithGetattr,
        WithTruthOfAnObject,
        WithNarrowNumbers,
    ],
)
def test_any_other_class_runs_in_python_with_one_warning_that_names_the_line(factory):
    with pytest.warns(rfcheck.SlowCodeWarning) as caught:
        runs = rfcheck.run(rfcheck.Agent(factory), MODEL, 30, runs=2, workers=1)
    (warning,) = caught
    line = int(re.search(r"test_classes.py, line (\d+)", str(warning.message))[1])
    with open(__file__, encoding="utf-8") as file:
        assert file.readlines()[line - 1].endswith("# here\n")
    assert_same(runs, played(factory, 30, compile=False))


LEVEL = 0.0


class SetsAGlobal(Plain):
    def __init__(self, c):
        global LEVEL
        super().__init__(c)
        LEVEL = c.seed % 1000 / 1000

    def observe(self, h, s, a, reward, next_state):
        self.V[h, s] = LEVEL


def test_a_global_that_each_run_sets_is_not_frozen():
    assert_same(played(SetsAGlobal, 50), played(SetsAGlobal, 50, compile=False))


TYPED_AT_A_PROMPT = """
import math
def helper(n, *, power=1):
    return n ** power
def bonus(c):
    L, rest = math.log(c.S * c.K / c.delta), (c.H, 2)[0] - c.h
    L += 1 if c.n > 5 and not c.h == 1 else 2 ** -c.h
    return min(rest, math.sqrt(L / helper(c.n, power=1))) / 9
"""


def test_a_formula_with_no_source_compiles(tmp_path):
    (path := tmp_path / "saved.py").write_text(TYPED_AT_A_PROMPT)
    typed, saved = {}, {}
    exec(compile(TYPED_AT_A_PROMPT, "<stdin>", "exec"), typed)
    exec(compile(TYPED_AT_A_PROMPT, path, "exec"), saved)
    assert_same(*(rfcheck.run(rfcheck.UCBVI(scope["bonus"]), MODEL, 300) for scope in (typed, saved)))
