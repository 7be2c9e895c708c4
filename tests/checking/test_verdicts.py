import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from support.cases import case_of, quick_check

import rfcheck
from rfcheck.checking.check import chosen_assertions, run_check
from rfcheck.checking.request import Request
from rfcheck.checking.statistics import AlarmBudget, binomial_tail, clopper_pearson, runs_to_certify
from rfcheck.checking.verdicts import Sample, combined
from rfcheck.claims.claim import Claim, Measurement, Place
from rfcheck.native.streams import stream, uniform

MODEL = "random:S=3,A=2,H=3,seed=0"


def sample(violated=0, satisfied=0, undecided=0, informative=True):
    findings = ["violated"] * violated + ["satisfied"] * satisfied + ["undecided"] * undecided
    case = case_of(rfcheck.UCBVI(), "optimism", MODEL, episodes=10)
    return Sample(case, [Measurement(finding=finding, informative=informative) for finding in findings])


@pytest.mark.parametrize(
    ("counts", "verdict"),
    [
        ({"satisfied": 51}, "holds"),
        ({"satisfied": 50}, "inconclusive"),
        ({"satisfied": 300, "informative": False}, "vacuous"),
        ({"satisfied": 270, "violated": 30}, "inconclusive"),
        ({"satisfied": 230, "violated": 70}, "refuted"),
        ({"satisfied": 230, "undecided": 70}, "inconclusive"),  # undecided runs never help `holds`
        ({"violated": 7, "undecided": 293}, "inconclusive"),  # nor `refuted`, though every run that ended failed
        ({"violated": 7}, "refuted"),
    ],
)
def test_the_verdict_of_a_sample(counts, verdict):
    assert sample(**counts).verdict(1e-6) == verdict


def test_the_statistics_agree_with_scipy():
    for count, runs in ((0, 10), (3, 64), (64, 64), (250, 300)):
        assert clopper_pearson(count, runs) == pytest.approx(stats.binomtest(count, runs).proportion_ci(0.99))
        assert binomial_tail(count, runs, 0.1) == pytest.approx(stats.binom.sf(count - 1, runs, 0.1))
    assert runs_to_certify(0.1) == 51


def test_any_number_of_tests_stay_within_the_budget():
    budget = AlarmBudget()
    assert 0.99e-6 < sum(budget.spend() for _ in range(10_000)) <= 1e-6


def test_precedence():
    order = ["refuted", "diverges", "inconclusive", "holds", "measured", "vacuous"]
    assert [combined(order[first:][::-1]) for first in range(6)] == order


def coin(probability):
    """A claim whose runs fail independently with exactly this probability."""

    def toss(case, index):
        is_broken = uniform(stream(case.settings.seed, index)) < probability
        return Measurement(finding="violated" if is_broken else "satisfied", place=Place(0))

    return Claim(id="coin", statement="", source="", experiment=toss)


def alarms(probability, budget, checks):
    algorithm, model = rfcheck.UCBVI(), [rfcheck.resolve(MODEL)]
    chosen = chosen_assertions(algorithm, [coin(probability)], model)
    requests = [
        Request(algorithm, seed=seed, runs=100, engine="exact", alarms=AlarmBudget(budget)) for seed in range(checks)
    ]
    with rfcheck.engine.executor.using(1):
        return [run_check(request, chosen, model, search=False).results[0] for request in requests]


def test_a_claim_that_fails_with_probability_exactly_delta_raises_alarms_within_the_budget():
    """The budget is loosened to 0.4, of which the first test gets 0.2. Each assertion errs with probability 1e-6."""
    checks, results = 600, alarms(0.1, 0.4, 600)
    size = stats.binom.sf(stats.binom.isf(0.2, 100, 0.1), 100, 0.1)
    assert 0.1 < size <= 0.2
    refuted, held = (sum(result.verdict == verdict for result in results) for verdict in ("refuted", "holds"))
    assert stats.binomtest(refuted, checks, size).pvalue > 1e-6
    assert stats.binomtest(held, checks, 0.01, "greater").pvalue > 1e-6


def test_a_claim_that_fails_half_the_time_is_refuted_at_the_real_budget():
    assert {result.verdict for result in alarms(0.5, 1e-6, 3)} == {"refuted"}


def test_a_mean_exactly_at_its_bound_is_rarely_refuted_or_upheld():
    """Costs of 0 or the ceiling are the worst case for the bound on the mean. Errs with probability 1e-6."""
    guarantee = rfcheck.Guarantee("regret", lambda c: 30.0, in_expectation=True)
    case = case_of(rfcheck.UCBVI(guarantees=[guarantee]), "regret", MODEL, episodes=100)
    random = np.random.default_rng(0)

    def verdicts(chance, level):
        draws = 100.0 * (random.random((1000, 50)) < chance)
        samples = (
            Sample(case, [Measurement(finding="satisfied", measured=x, span=(0, 100)) for x in row]) for row in draws
        )
        return [one.verdict(level) for one in samples]

    at_the_bound = verdicts(0.3, 0.2)
    assert 0 < at_the_bound.count("refuted") < stats.binom.isf(1e-6, 1000, 0.2)
    assert at_the_bound.count("holds") < stats.binom.isf(1e-6, 1000, 0.005)
    assert set(verdicts(0.95, 1e-6)) == {"refuted"}
    assert set(verdicts(0.0, 1e-6)) == {"holds"}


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
    [{"algorithm": rfcheck.RFExpress(bound=lambda w, c: 1 + w)}, {"algorithm": "rf-express", "episodes": 1000}],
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
    (result,) = quick_check("ucbvi", ["optimism"], mdps=[MODEL], delta=1e-9, effort=0.01).results
    assert (result.verdict, result.notes) == ("inconclusive", ("It takes 5.3e9 runs to show this δ.",))
    assert result.runs < 500 and "probability ≥ 1 − 1e-09" in result.scope


def test_the_critical_scale_parts_the_bonuses_that_fail_from_those_that_hold():
    (result,) = rfcheck.check("rf-express", ["value-error"], [MODEL], search=False).results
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
