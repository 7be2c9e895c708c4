"""Sharpest constants against values known in closed form, and rates against known powers."""

import json
import math

import numpy as np
import pytest
from typer.testing import CliRunner

import rfcheck
from rfcheck.algorithms import rf_express, ucbvi
from rfcheck.checking.rates import claimed_exponent, fitted_rates
from rfcheck.checking.sharpest_constant import Sharpest
from rfcheck.cli import app


@pytest.mark.parametrize(
    ("cap", "given", "safer"), [(lambda c: c.kappa * c.H, 3.0, 1), (lambda c: c.H / c.kappa, 0.2, -1)]
)
def test_a_named_constant_is_bracketed_on_either_side(cap, given, safer):
    """A cap below H cuts below V* where every reward is 1, and no other cap does."""
    found = rfcheck.sharpest(rfcheck.UCBVI(cap=cap, constants={"kappa": given}), "kappa", effort=0.05, workers=1)
    assert found.given == given and found.refuted_at**safer < 1 <= found.holds_at**safer
    assert (found.holds_at / found.refuted_at) ** safer <= 1.25


def scaled_steps_left(c):
    return c.kappa * np.outer(np.arange(c.H, 0, -1), np.ones(c.S))


def never_plans(counts, c):
    return np.zeros((c.H, c.S), int), scaled_steps_left(c)


class NeverLearns:
    def __init__(self, c):
        self.V = scaled_steps_left(c)

    def act(self, h, s):
        return 0

    def observe(self, h, s, a, reward, next_state):
        pass

    def values(self):
        return self.V


@pytest.mark.parametrize(("way", "code"), [(rfcheck.Planner, never_plans), (rfcheck.Agent, NeverLearns)])
def test_planners_and_classes_have_sharpest_constants_too(way, code):
    """κ·(H − h) is optimistic just when κ ≥ 1."""
    found = rfcheck.sharpest(way(code, constants={"kappa": 2.0}, compile=False), effort=0.03, workers=1)
    assert found.constant == "kappa" and found.refuted_at < 1 <= found.holds_at <= 1.25 * found.refuted_at


def test_a_constant_that_does_not_exist_is_named():
    with pytest.raises(rfcheck.InputError, match="scale"):
        rfcheck.sharpest("ucbvi", "scael")


def test_the_command_prints_a_record_and_saves_its_witness(tmp_path):
    arguments = [
        "sharpest",
        "rf-express",
        "--claim",
        "pac",
        "--effort",
        "0.1",
        "--json",
        "--workers",
        "1",
        "--out",
        str(tmp_path),
    ]
    answer = CliRunner().invoke(app, arguments)
    found = Sharpest.model_validate(json.loads(answer.stdout))
    assert answer.exit_code == 0 and 0 < found.refuted_at < found.holds_at <= 1.25 * found.refuted_at < 1
    (path,) = (tmp_path / "witnesses").iterdir()
    assert rfcheck.replay(path).verdict == "refuted"


def claiming(power):
    def bound(c):
        return c.H**power * c.S**2 * c.A / c.epsilon**2

    return rfcheck.RFExpress(guarantees=[rfcheck.Guarantee("stopping-time", bound, open_constant=True)])


def test_a_bound_with_too_low_a_power_diverges_and_the_true_one_is_measured():
    wrong, right = (rfcheck.check(claiming(power), ["stopping-time"], effort=0.3, workers=1) for power in (2, 3))
    assert (wrong.verdict, right.verdict) == ("diverges", "measured")
    assert any("H^" in note and "interval" in note for result in wrong.results for note in result.notes)


@pytest.mark.parametrize(("power", "growing"), [(2, []), (1.5, ["S"])])
def test_a_missing_logarithm_is_no_divergence_and_a_missing_root_is(power, growing):
    rate = rfcheck.Guarantee("stopping-time", lambda c: c.H**3 * c.S**power * c.A / c.epsilon**2, open_constant=True)
    variant = rfcheck.RFExpress(bonus=lambda c: rf_express.bonus(c) * math.log2(2 * c.S), guarantees=[rate])
    assert [rate.variable for rate in fitted_rates(variant, effort=0.1) if rate.diverges] == growing


def test_a_regret_bound_is_followed_only_where_it_is_below_the_trivial_one():
    guarantee = rfcheck.Guarantee("regret", lambda c: 1e4 * c.K**0.5, open_constant=True)  # below 4K from K = 6e6
    rates = {rate.variable: rate for rate in fitted_rates(rfcheck.UCBVI(guarantees=[guarantee]), "regret", effort=0.1)}
    assert rates["K"].values == (1e8, 1e11, 1e14)


def test_a_regret_bound_diverges_only_along_the_variable_that_it_gets_wrong():
    guarantee = rfcheck.Guarantee("regret", lambda c: c.H**2 * c.S * math.sqrt(c.A) * c.K**0.25, open_constant=True)
    rates = {rate.variable: rate for rate in fitted_rates(rfcheck.UCBVI(guarantees=[guarantee]), "regret", effort=0.1)}
    assert [name for name, rate in rates.items() if rate.diverges] == ["K"]
    assert rates["K"].exponent == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize(("variable", "power"), [("S", 1), ("A", 0.5), ("H", 2), ("K", 0.5)])
def test_the_claimed_power_is_read_off_the_bound(variable, power):
    assert claimed_exponent(ucbvi.REGRET.bound, variable, 0.1) == power


def test_rates_are_followed_only_inside_the_hypotheses():
    guarantee = rfcheck.Guarantee("stopping-time", lambda c: 1.0, applies=lambda c: c.H <= 8 and c.epsilon <= 0.02)
    rates = {rate.variable: rate for rate in fitted_rates(rfcheck.RFExpress(guarantees=[guarantee]), effort=0.1)}
    assert rates["H"].values == (4,) and len(rates["S"].values) >= 3 and min(rates["1/ε"].values) >= 50


@pytest.mark.parametrize(("power", "verdict"), [(1, "diverges"), (2, "measured")])
def test_a_lower_order_term_is_tested_at_the_k_where_it_leads(power, verdict):
    def log_term(c):
        return math.log(c.S * c.A * c.H * c.K / c.delta)

    def bonus(c):
        return 3 * math.sqrt(c.variance * log_term(c) / c.n) + 14 * c.H * c.S * log_term(c) / c.n

    def rate(c):
        return math.sqrt(c.H**3 * c.S * c.A * c.K) * log_term(c) + c.H**3 * c.S**power * c.A * log_term(c) ** 2

    algorithm = rfcheck.UCBVI(bonus, guarantees=[rfcheck.Guarantee("regret", rate, open_constant=True)])
    assert rfcheck.check(algorithm, ["regret"], workers=1).verdict == verdict


def test_sizes_that_could_not_be_followed_are_named():
    outcome = rfcheck.check("q-ucb-h", ["regret"], effort=0.3, workers=1)
    assert outcome.verdict == "measured" and "not followed along" in outcome.results[-1].notes[0]


def test_a_regret_that_stays_linear_diverges():
    guarantee = rfcheck.Guarantee("regret", lambda c: c.H**2 * c.S * math.sqrt(c.A * c.K), open_constant=True)
    always_capped = rfcheck.UCBVI(lambda c: 1.0 * c.H, guarantees=[guarantee])
    outcome = rfcheck.check(always_capped, ["regret"], effort=0.3, workers=1)
    assert outcome.verdict == "diverges" and "K^0.5" in outcome.results[-1].notes[0]


def test_an_interrupted_sharpest_shows_its_bracket_so_far(monkeypatch, tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("rfcheck.checking.search.varied_runs.VariedRuns.search", interrupt)
    result = CliRunner().invoke(app, ["sharpest", "rf-express", "--out", str(tmp_path)])
    assert result.exit_code == 130 and "So far" in result.stdout and "proved at 0.000502" in result.stdout
    assert "Searching at" in result.stderr and "refuted at" in result.stderr
