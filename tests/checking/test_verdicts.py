import math
from dataclasses import replace

import numpy as np
import pytest
from support.cases import quick_check

import rfcheck

MODEL = "random:S=3,A=2,H=3,seed=0"


def test_no_bonus_is_refuted():
    assert quick_check(rfcheck.UCBVI(bonus=lambda c: 0.0), ["optimism"]).verdict == "refuted"


def test_rf_express_with_a_tiny_bonus_is_refuted_on_both_claims():
    assert quick_check(rfcheck.RFExpress(scale=1e-8), mdps=[MODEL]).claims == {
        "value-error": "refuted",
        "pac": "refuted",
    }


@pytest.mark.parametrize(("algorithm", "claims"), [("ucbvi", None), ("rf-express", ["value-error"])])
def test_a_budget_too_small_to_leave_the_cap_is_vacuous(algorithm, claims):
    assert rfcheck.check(algorithm, claims, episodes=5, effort=0.05, search=False).verdict == "vacuous"


@pytest.mark.parametrize(
    "options",
    [
        {"algorithm": rfcheck.RFExpress(bound=lambda w, c: 1 + round(w))},
        {"algorithm": "bpi-ucbvi", "episodes": 1000},
    ],
)
def test_runs_that_never_stop_leave_pac_inconclusive(options):
    (result,) = quick_check(claims=["pac"], mdps=[MODEL], **options).results
    assert (result.verdict, result.stopped, result.undecided, result.failures) == ("inconclusive", 0, result.runs, 0)
    assert "not stopped" in result.notes[0]


def test_a_run_that_outlasts_its_bound_fails_even_if_it_never_stops():
    never = rfcheck.RFExpress(bound=lambda w, c: 1 + w, guarantees=["stopping-time"])
    assert quick_check(never, ["stopping-time"], mdps=[MODEL]).verdict == "refuted"


def test_hypotheses_that_are_not_met_give_vacuous():
    assert quick_check("rf-express", ["stopping-time"], mdps=[MODEL], epsilon=2.0).verdict == "vacuous"
    assert quick_check(replace(rfcheck.UCBVI(), stationary_only=True), ["optimism"], mdps=[MODEL]).verdict == "vacuous"


def test_a_huge_bonus_gets_a_budget_at_which_it_bites():
    (result,) = quick_check(rfcheck.UCBVI(scale=1e4), mdps=[MODEL]).results
    assert (result.verdict, result.informative) == ("holds", True)


def test_a_variant_may_state_its_own_bound_failure_probability_and_delta():
    def outcome(bound, **terms):
        variant = rfcheck.RFExpress(guarantees=[rfcheck.Guarantee("stopping-time", bound, **terms)])
        return quick_check(variant, ["stopping-time"], mdps=[MODEL], epsilon=1.0).results[0]

    generous = outcome(lambda c: 1e7 * c.S * c.A / c.epsilon**2, failure=lambda c: 2 * c.delta, delta=0.05)
    assert (generous.verdict, generous.delta, generous.allowed_failure) == ("holds", 0.05, 0.1)
    assert outcome(lambda c: 1e7).verdict == "refuted"
    tau = rfcheck.run("rf-express", MODEL, epsilon=1.0).episodes[0]
    open_constant = outcome(lambda c: 1e7, open_constant=True)
    assert (open_constant.verdict, open_constant.constant) == ("measured", pytest.approx(tau / 1e7, rel=0.05))
    # A batched cost that is over its bound by less than a tenth refutes nothing.
    assert outcome(lambda c: 0.96 * tau).verdict == "inconclusive"
    with pytest.raises(rfcheck.UserCodeError, match="bound of stopping-time is nan"):
        outcome(lambda c: math.nan)


def test_a_small_delta_gets_the_runs_that_it_needs():
    (result,) = quick_check("ucbvi", ["optimism"], mdps=[MODEL], delta=0.01).results
    assert (result.verdict, result.coverage_interval[0] >= 0.99) == ("holds", True)


def test_a_delta_too_small_to_show_is_inconclusive_without_spending_the_budget():
    (result,) = quick_check("bpi-ucbvi", ["q-bracket"], mdps=[MODEL], delta=1e-9, effort=0.01).results
    assert (result.verdict, result.notes) == ("inconclusive", ("It takes 5.3e9 runs to show this δ.",))
    assert result.runs < 500 and "probability ≥ 1 − 1e-09" in result.scope


def test_a_proof_settles_what_runs_leave_open():
    (result,) = quick_check("ucbvi", ["optimism"], mdps=[MODEL], delta=1e-9, effort=0.01).results
    assert (result.verdict, result.notes[-1]) == ("holds", "The proof settles it.")


def test_the_critical_scale_parts_the_bonuses_that_fail_from_those_that_hold():
    (result,) = rfcheck.check("rf-express", ["value-error"], [MODEL], search=False, critical_scale=True).results
    low, high = result.critical_scale_interval
    assert 1e-6 < low < result.critical_scale < high < 1e-4
    verdicts = [
        quick_check(rfcheck.RFExpress(scale=x), ["value-error"], mdps=[MODEL]).verdict for x in (low / 2, 2 * high)
    ]
    assert verdicts == ["refuted", "holds"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"claims": ["optimsm"]}, "Did you mean 'optimism'"),
        ({"claims": ["pac"]}, "needs the output 'stop'"),
        ({"claims": []}, "empty"),
        ({"claims": [rfcheck.Guarantee("optimism", failure=-0.1)]}, "below 0"),
        ({"claims": [rfcheck.Guarantee("optimism", prior="uniform")]}, "must be a function"),
        ({"mdps": []}, "empty"),
        ({"mdps": [rfcheck.MDP(np.ones((1, 1, 1, 1)))]}, "needs rewards"),
        ({"horizon": 3}, "your own models"),
        ({"effort": 0}, "effort"),
        ({"algorithm": rfcheck.UCBVI(scale=2), "claims": ["regret"]}, "states no bound"),
        ({"algorithm": math.sqrt}, "Build one with"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(rfcheck.InputError, match=message):
        rfcheck.check(**{"algorithm": "ucbvi", **options})
