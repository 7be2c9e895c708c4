"""Users' parts: what compiles, what falls back to Python, and what their faults look like."""

import inspect
import math
from fractions import Fraction

import numpy as np
import pytest

import rfcheck
from rfcheck.algorithms import rf_express, ucbvi
from rfcheck.algorithms.context import PlainContext

MODEL = "random:S=3,A=2,H=3,seed=1"
WEIGHTS = np.array([1.0, 1.0, 1.0])
pytestmark = pytest.mark.filterwarnings("error::rfcheck.SlowCodeWarning")


def ending(algorithm, episodes=10**6):
    runs = rfcheck.run(algorithm, MODEL, episodes, engine="batched", eta=0.3)
    return runs.counts.tolist(), runs.outputs["width"].tolist()


def log_term(c, extra=1):
    return math.log(c.S * c.A * c.H * c.K * extra / c.delta)


def with_a_helper(c):
    return WEIGHTS[c.h] * c.H * math.sqrt(log_term(c) / c.n)


def closure(factor):
    def inner(c):
        return ucbvi.bonus(c)

    return lambda c: factor * inner(c)


@pytest.mark.parametrize("bonus", [with_a_helper, closure(1.0), ucbvi.bonus])
def test_parts_with_helpers_closures_and_published_parts_compile(bonus):
    assert ending(rfcheck.UCBVI(bonus)) == ending("ucbvi")


def test_rf_express_from_its_own_published_parts_is_itself():
    variant = rfcheck.RFExpress(
        beta=lambda c: rf_express.beta(c),
        bonus=lambda c: 15 * c.H**2 * c.beta / c.n,
        growth=lambda c: 1 + 1 / c.H,
        cap=lambda c: c.H,
        bound=lambda w, c: rf_express.bound(w, c) + 0 * c.epsilon,
    )
    assert ending(variant, None) == ending("rf-express", None)


@pytest.mark.parametrize(
    ("bonus", "why"),
    [
        (lambda c: float(Fraction(1)) * ucbvi.bonus(c), "Fraction"),
        (lambda c: ucbvi.bonus(c) * len({c.S}), "Set"),
        (lambda c: ucbvi.bonus(c) * (c.S * 3_000_000_000 * 3_000_000_000 > 0), "its bits"),
    ],
)
def test_a_part_that_cannot_be_compiled_faithfully_runs_in_python_and_says_why(bonus, why):
    with pytest.warns(rfcheck.SlowCodeWarning, match=why) as caught:
        assert ending(rfcheck.UCBVI(bonus)) == ending("ucbvi")
    assert len(caught) == 1


def test_a_part_sees_its_globals_as_they_stood_when_its_variant_first_ran():
    scope = {"__name__": "notebook", "ucbvi": ucbvi, "FACTOR": 2.0}
    exec("def bonus(c): return FACTOR * ucbvi.bonus(c)", scope)
    assert ending(rfcheck.UCBVI(scope["bonus"])) == ending(rfcheck.UCBVI(scale=2))
    scope["FACTOR"] = 1.0
    assert ending(rfcheck.UCBVI(scope["bonus"])) == ending("ucbvi")


def test_the_variance_is_that_of_the_next_upper_values():
    def variance_of(c):
        return c.variance

    runs = rfcheck.run(rfcheck.UCBVI(lambda c: variance_of(c) + 0.1), MODEL, 500)
    counts, upper = runs.counts[0, 0, 0], runs.outputs["upper"][0, 1]
    a = counts.sum(axis=1).argmax()
    expected = np.var(np.repeat(upper, counts[a]))
    assert expected > 1e-4
    assert runs.outputs["width"][0, 0, 0, a] == pytest.approx(expected + 0.1)


def test_an_infinite_cap_gives_no_nan():
    variant = rfcheck.RFExpress(cap=lambda c: math.inf, growth=lambda c: 1.0 * (c.h > 0))
    assert rfcheck.run(variant, MODEL, 0).outputs["error_bound"] == math.inf
    assert rfcheck.run(variant, "garnet:S=6,A=2,H=3", eta=0.3).stopped.all()
    assert np.isfinite(rfcheck.run(rfcheck.UCBVI(cap=lambda c: math.inf), MODEL, 1000).outputs["upper"][0, 0, 0])


def divides_by_zero(c):
    share = 1 / (c.n - 50)  # fault
    return abs(share)


def _root(x):
    return math.sqrt(x)  # fault


def roots_a_negative(c):
    return _root(49.5 - c.n)


def returns_nan(c):
    if c.n == 50:
        return math.nan  # fault
    return 1.0


def takes_log_zero(c):
    return math.log(abs(c.n - 50))  # fault


def reads_past_the_end(c):
    return WEIGHTS[int(c.n / 50 * 3)]  # fault


@pytest.mark.parametrize(
    ("bonus", "culprit", "what"),
    [
        (divides_by_zero, divides_by_zero, "ZeroDivisionError"),
        (roots_a_negative, _root, "ValueError"),
        (returns_nan, returns_nan, "NaN"),
        (takes_log_zero, takes_log_zero, "ValueError"),
        (reads_past_the_end, reads_past_the_end, "IndexError"),
    ],
)
def test_a_fault_gives_its_file_line_and_cell(bonus, culprit, what):
    lines, first = inspect.getsourcelines(culprit)
    line = first + next(i for i, text in enumerate(lines) if "# fault" in text)
    with pytest.raises(
        rfcheck.UserCodeError, match=rf"test_parts.py, line {line},.*stage \d, state \d, action \d.*n=50.*{what}"
    ):
        rfcheck.run(rfcheck.UCBVI(bonus), MODEL, 1000, engine="exact")


@pytest.mark.parametrize(
    ("build", "field"),
    [
        (lambda: rfcheck.RFExpress(bonus=lambda c: c.K), "K"),
        (lambda: rfcheck.UCBVI(lambda c: c.epsilon), "epsilon"),
        (lambda: rfcheck.UCBVI(lambda c: c.beta), "beta"),
        (lambda: rfcheck.UCBVI(lambda c: c.scale / c.n), "scale"),
        (lambda: rfcheck.UCBVI(cap=lambda c: c.variance), "variance"),
        (lambda: rfcheck.RFExpress(beta=lambda c: c.beta), "beta"),
    ],
)
def test_reading_a_field_that_does_not_apply_is_a_clear_error(build, field):
    with pytest.raises(rfcheck.UserCodeError, match=rf"c\.{field} does not apply"):
        rfcheck.run(build(), MODEL, 10)


def test_a_variant_inherits_correctness_and_opts_in_to_costs():
    def ids(algorithm):
        return [guarantee.id for guarantee in algorithm.guarantees]

    assert {"optimism", "regret"} <= set(ids(rfcheck.UCBVI()))
    assert ids(rfcheck.UCBVI(scale=2)) == ids(rfcheck.UCBVI(with_a_helper)) == ["optimism"]
    assert rfcheck.UCBVI(scale=2, guarantees=["regret"]).guarantees[1] == ucbvi.REGRET
    assert ids(rfcheck.RFExpress(scale=2)) == ["value-error", "pac"]
    assert rfcheck.UCBVI(with_a_helper).name != "ucbvi" != rfcheck.UCBVI(scale=2).name


def test_the_published_bounds_at_a_point_worked_out_by_hand():
    c = PlainContext(S=2, A=2, H=2, K=100.0, delta=0.1, epsilon=1.0)
    assert ucbvi.regret_bound(c) == pytest.approx(16 * math.sqrt(200 * math.log(160_000)))
    size = 32 * (math.log(240) + 2)
    assert rf_express.stopping_time_bound(c) == pytest.approx(
        size * 5587 * math.exp(6) * (18 + math.log(size)) ** 2 + 1
    )


@pytest.mark.parametrize(
    "options", [{"bonus": 2.0}, {"scale": -1}, {"scale": math.nan}, {"guarantees": [3]}, {"name": ""}]
)
def test_a_bad_part_is_refused_at_once(options):
    with pytest.raises(rfcheck.InputError, match=next(iter(options)).rstrip("s")):
        rfcheck.UCBVI(**options)
