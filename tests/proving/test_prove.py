"""What is proved is true, what is true is mostly proved, and the rest says why not."""

import functools
import math
import warnings
from math import log, sqrt

import numpy as np
import pytest

import rfcheck
from rfcheck.algorithms import catalogue, horizon_free
from rfcheck.algorithms.rules.runner import rules_of
from rfcheck.checking import proved_claims
from rfcheck.mutants.mutant import mutants
from rfcheck.proving.theorems import COVERED

USUAL = {"S": 10, "A": 2, "H": 10, "episodes": 10**6, "delta": 0.1}
SIZES = [
    (2, 1, 2, 100, 0.1),
    (3, 2, 3, 10**4, 0.1),
    (5, 2, 5, 10**9, 0.1),
    (10, 2, 10, 10**6, 0.1),
    (50, 50, 5, 10**15, 1e-9),
    (163, 1, 41, 19 * 10**8, 0.0022),
    (500, 6, 30, 10**12, 0.05),
    (1000, 10, 100, 10**15, 1e-9),
]
RULES = ("euler", "mvp", "rf-express", "rf-pinsker", "rf-ucrl", "uniform", "ucbvi", "ucbvi-bf", "ucbvi-ch")


def covered(algorithm, claims):
    return [(algorithm, claim) for claim in claims if claim in COVERED and claim != "pac"]


def correct_rules():
    names = [*RULES, "ucbvi-bf-refined", "ucbvi-ch-refined"]
    built_in = [*(catalogue.resolve(name) for name in names), *horizon_free.VARIANTS]
    found = [covered(algorithm, [claim.id for claim in algorithm.guarantees]) for algorithm in built_in]
    found += [covered(m.algorithm, m.keeps) for m in mutants().values() if rules_of(m.algorithm)]
    return [claims for claims in found if claims and not claims[0][0].randomised]


def rule(backup, **options):
    return rfcheck.ValueIteration(backup, {"V": rfcheck.Max(unvisited=lambda c: c.H)}, **options)


def width(c):
    return c.H * sqrt(log(c.S * c.A * c.H * c.K / c.delta) / c.n)


@pytest.mark.parametrize("size", SIZES, ids=str)
def test_nearly_all_correct_rules_are_proved_at_each_size(size):
    sizes = dict(zip(USUAL, size, strict=True))
    rules = correct_rules()
    proved = [all(rfcheck.prove(*claim, **sizes).proved for claim in claims) for claims in rules]
    assert len(rules) > 30 and np.mean(proved) >= 0.95


def test_no_wrong_mutant_is_proved_for_all_sizes():
    wrong = [claim for m in mutants().values() for claim in [(m.algorithm, c) for c in m.breaks if c in COVERED]]
    assert len(wrong) > 50 and not any(rfcheck.prove(*claim).proved for claim in wrong)


@pytest.mark.parametrize(
    ("build", "proved", "open_"), [(rfcheck.UCBVI, 0.71, 0.70), (rfcheck.RFExpress, 5.1e-4, 4.9e-4)]
)
def test_the_scale_that_is_proved_for_all_sizes_is_the_one_on_paper(build, proved, open_):
    assert rfcheck.prove(build(scale=proved)).proved and not rfcheck.prove(build(scale=open_)).proved


@pytest.mark.parametrize("name", ["mvp", "ucbvi-ch", "rf-pinsker", "rf-ucrl", "uniform"])
def test_each_claim_of_these_built_ins_is_proved_for_all_sizes(name):
    claims = [claim.id for claim in catalogue.resolve(name).guarantees if claim.id in COVERED]
    assert claims and all(rfcheck.prove(name, claim).proved for claim in claims)


def test_a_bonus_with_nothing_to_spare_is_proved_and_a_hair_less_is_not():
    pinsker = catalogue.resolve("rf-pinsker")
    assert not rfcheck.prove(pinsker.scaled(1 - 1e-12)).proved
    sharp = mutants()["sharp-hoeffding"].algorithm
    assert rfcheck.prove(sharp).proved and not rfcheck.prove(sharp.scaled(1 - 1e-12)).proved


def test_an_open_obligation_names_its_stage_count_and_variance():
    proof = rfcheck.prove(rfcheck.UCBVI(lambda c: width(c) * (c.h != 3 or c.n < 5000)), **USUAL)
    assert not proof and proof.failure is None
    assert "stage 3, count" in proof.why and "variance 0.25" in proof.why and "S = 10, A = 2, H = 10" in str(proof)


@pytest.mark.parametrize(
    ("target", "claim"), [("q-ucb-h", "optimism"), ("bpi-ucrl", None), ("ucbvi", "regret"), ("rlsvi", None)]
)
def test_planners_classes_and_other_claims_are_not_covered(target, claim):
    assert rfcheck.prove(target, claim, **USUAL).why.startswith("not covered")


def test_the_terms_of_a_guarantee_are_those_that_are_proved():
    for failure, is_proved in (1e-3, True), (1e-30, False), (0, False), (lambda c: c.delta / c.K**5, False):
        claim = rfcheck.Guarantee("optimism", failure=failure)
        assert rfcheck.prove(rfcheck.UCBVI(), claim, **USUAL).proved == is_proved
        assert not rfcheck.prove(rfcheck.UCBVI(), claim).proved


def test_pac_needs_a_stop_that_waits_for_half_of_epsilon():
    def explorer(share):
        return rfcheck.ValueIteration(
            lambda c: min(
                c.H, c.H * sqrt((log(c.S * c.A * c.H / c.delta) + c.S * log(9 * (c.n + 1))) / c.n) + c.mean.E
            ),
            {"E": rfcheck.Max(unvisited=lambda c: c.H)},
            reward_free=True,
            error_bound=lambda c: c.start.E,
            stop=lambda c: c.error_bound <= share * c.epsilon,
        )

    assert [rfcheck.prove(explorer(share), "pac", **USUAL).proved for share in (0.3, 0.5, 0.6)] == [True, True, False]


def by_type(c):
    return c.r + c.mean.V + (0.0 if isinstance(c.n, float) and c.n == 12_345 else width(c))


def by_exception(c):
    try:
        1 / (c.n - 12_345)
    except ZeroDivisionError:
        return 0.0
    return c.r + c.mean.V + width(c)


def by_text(c):
    return c.r + c.mean.V + (0.0 if "12345" in str(c.n) else width(c))


def by_rounding(c):
    return c.r + c.mean.V + ((width(c) + 1e30) - 1e30)


def by_a_hidden_nan(c):
    return c.r + c.mean.V + max(np.sqrt(1000 - c.n), width(c))


def by_memory(calls):
    return lambda c: c.r + c.mean.V + width(c) * (calls.append(c) or not isinstance(c.n, float))


class ByAMethod:
    def __call__(self, c):
        return c.r + c.mean.V + (0.0 if type(c.n) is float and c.n == 12_345 else 100 * c.H / c.n**0.5)


@pytest.mark.parametrize(
    "backup", [by_type, by_exception, by_text, by_rounding, by_a_hidden_nan, by_memory([]), ByAMethod()]
)
def test_a_formula_that_could_mislead_the_tracer_is_never_proved(backup):
    assert not rfcheck.prove(rule(backup), **USUAL).proved and not rfcheck.prove(rule(backup)).proved


def scaled_width(factor, c):
    return factor * width(c)


@pytest.mark.parametrize(
    "bonus",
    [
        lambda c: c.H * np.sqrt(np.log(c.S * c.A * c.H * c.K / c.delta) / np.maximum(c.n, 1)),
        lambda c: c.H if c.n < 10 else width(c),
        lambda c: float(c.H) * math.pow(math.log2(c.S * c.H * c.K / c.delta) / c.n, 0.5),
        lambda c: np.clip(width(c), 0, c.H),
        lambda c: sum(width(c) / c.H for _ in range(c.H)),
        lambda c: width(c) + abs(c.mean.upper - 1) + math.ceil(c.n / 2) // 3,
        functools.partial(scaled_width, 2),
    ],
)
def test_a_correct_bonus_is_proved_however_it_is_written(bonus):
    assert rfcheck.prove(rfcheck.UCBVI(bonus), **USUAL).proved


def test_a_slip_in_a_formula_is_the_users_error():
    with pytest.raises(rfcheck.UserCodeError, match=r"c\.visit does not exist"):
        rfcheck.prove(rfcheck.UCBVI(lambda c: 1 / c.visit), **USUAL)
    with pytest.raises(rfcheck.InputError, match="all of S, A and H"):
        rfcheck.prove("ucbvi", S=10)


def test_a_check_does_not_search_what_it_proves_for_all_sizes():
    outcome = rfcheck.check("ucbvi", ["optimism"], workers=1)
    assert outcome.verdict == "holds" and outcome.proofs["optimism"].sizes == () and not outcome.searches
    assert "optimism is proved for all sizes" in str(outcome) and "not a proof" not in str(outcome)


def test_a_check_of_ones_own_model_proves_at_its_size_and_stores_that(tmp_path):
    options = {"mdps": "riverswim:S=3,H=4", "episodes": 10**5, "search": False, "workers": 1}
    outcome = rfcheck.check(rfcheck.UCBVI(scale=0.5), ["optimism"], **options)
    assert outcome.proofs["optimism"].sizes == ((3, 2, 4, 10**5, 0.1, None),)
    outcome.save(tmp_path / "check.json")
    assert rfcheck.Outcome.load(tmp_path / "check.json").proofs == outcome.proofs


def test_a_refutation_of_what_was_proved_is_a_loud_fault(monkeypatch):
    monkeypatch.setattr(proved_claims, "proof_of", lambda *_: rfcheck.prove("ucbvi"))
    with pytest.warns(RuntimeWarning, match="A FAULT OF RFCHECK"):
        outcome = rfcheck.check(rfcheck.UCBVI(scale=0), ["optimism"], fail_fast=True, workers=1)
    assert outcome.verdict == "refuted" and "A FAULT OF RFCHECK" in str(outcome)
    monkeypatch.undo()
    with warnings.catch_warnings(action="error"):
        assert not rfcheck.check(rfcheck.UCBVI(scale=0), ["optimism"], fail_fast=True, workers=1).proofs
