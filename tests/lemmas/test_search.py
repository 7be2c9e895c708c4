"""The search over a lemma's inputs, and for its sharpest constant. benchmarks/score.py has the whole score."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats
from support import fresh_lemmas as fresh

import rfcheck
from rfcheck import InputError, lemma
from rfcheck.checking.lemmas import point_moves
from rfcheck.checking.lemmas.cases import Point, case_at
from rfcheck.checking.lemmas.ridges import follow_ridge
from rfcheck.checking.shrinking import shrink
from rfcheck.claims.known_claims import lemmas
from rfcheck.claims.proofs.mvp_optimism import mvp_monotonicity
from rfcheck.lemmas import KLBall, Real, kl, l1, variance

SLOW = (fresh.no_union_over_pairs, fresh.a_thin_iterated_logarithm, fresh.error_linear_in_h, fresh.kl_with_root_s)


@lemma(constants={"c": 0.75})
def empirical_bernstein(p_hat, p, f, n, delta, c):
    L = math.log(1 / delta)
    return (p - p_hat) @ f, math.sqrt(2 * variance(p_hat, f) * L / n) + c * L / n


@pytest.mark.parametrize(("false", "is_false"), fresh.FALSE, ids=[false.id for false, _ in fresh.FALSE])
def test_a_false_lemma_is_refuted_with_a_witness_that_replays(false, is_false, tmp_path):
    assert is_false()
    if not any(false is slow for slow in SLOW):
        (result,) = rfcheck.check(false, out=tmp_path).refutations
        assert "refutes the lemma again" in rfcheck.replay(result.witness, false).notes[0]


@pytest.mark.parametrize("tight", [fresh.chernoff, fresh.cantelli], ids=lambda tight: tight.id)
def test_a_tight_lemma_holds_and_is_refuted_once_cut(tight):
    assert rfcheck.check(tight, effort=0.1).verdict == "holds"
    assert rfcheck.check(tight.scaled(0.99), effort=0.1).verdict == "refuted"


def test_an_exact_sum_is_the_binomial_probability():
    (witness,) = rfcheck.check(empirical_bernstein).witnesses
    p, f, n = np.array(witness.case["p"]), np.array(witness.case["f"]), int(witness.case["n"])
    sides = [empirical_bernstein(np.array([k, n - k]) / n, p, f, n, 0.1, 0.75) for k in range(n + 1)]
    plain = sum(stats.binom.pmf(k, n, p[0]) for k, (left, right) in enumerate(sides) if left > right)
    assert witness.sample.probability == pytest.approx(plain) and plain > 0.1


def test_a_size_grows_while_the_ratio_does_unless_the_lemma_limits_it():
    def by_l2(p, q):
        return l1(p, q), 30 * math.sqrt(((p - q) ** 2).sum())

    assert rfcheck.check(lemma(by_l2), effort=0.3).witnesses[0].case["S"] > 30**2
    assert rfcheck.check(lemma(by_l2, S=(2, 900)), effort=0.1).verdict == "holds"
    (out_of_reach,) = rfcheck.check(lemma(by_l2).scaled(100)).results
    assert out_of_reach.verdict == "inconclusive" and "still grew as S^0.5" in out_of_reach.notes[0]


def test_growth_ends_where_the_function_does():
    (result,) = rfcheck.check(lemma(lambda p, S: (S / 1e6, 1 + 0 * 2.0**S)), effort=0.2).results
    assert result.verdict == "holds" and "did not go past S = 400" in result.notes[0]


def test_the_sharpest_constant_of_a_variance_against_kl():
    """It is approached as q → 0 with p = t·q, where the ratio tends to (1 − 2t)/(t·log t − t + 1)."""
    best = -optimize.minimize_scalar(lambda t: (2 * t - 1) / (t * math.log(t) - t + 1), bounds=(1e-3, 0.5)).fun
    named = lemma(lambda p, q, f, c: (variance(q, f), 2 * variance(p, f) + c * kl(p, q)), constants={"c": 4})
    multiplied = lemma(lambda p, q, f: (variance(q, f) - 2 * variance(p, f), kl(p, q)))
    assert best == pytest.approx(1.255, abs=5e-4)
    for found in (rfcheck.sharpest(named, "c", effort=0.5), rfcheck.sharpest(multiplied, effort=0.5)):
        assert 0.99 * best < found.refuted_at < best < found.holds_at < 1.01 * best
    assert rfcheck.replay(found.witness, multiplied.scaled(found.refuted_at)).verdict == "refuted"


def test_the_sharpest_constant_of_a_sampled_lemma():
    """With no head in n tosses the bound is c·log(1/δ)/n, and p is log(1/δ)/n with probability near δ."""
    found = rfcheck.sharpest(empirical_bernstein, "c", effort=0.2)
    assert 0.99 < found.refuted_at < 1 < found.holds_at < 1.01


def test_a_constant_that_is_safer_when_smaller_is_bracketed_from_above():
    found = rfcheck.sharpest(lemma(lambda p, c: (c * p.max(), 1.0), constants={"c": 0.5}), "c", effort=0.05)
    assert 0.95 < found.holds_at <= 1 + 1e-9 < found.refuted_at < 1.05


def test_mvps_floor_of_400_ninths_cannot_be_much_smaller():
    assert rfcheck.check(mvp_monotonicity.with_constants(floor=0.8 * 400 / 9)).verdict == "refuted"


@pytest.mark.parametrize(
    ("sides", "options", "constant", "message"),
    [
        (lambda p, c: (p.max(), c), {"constants": {"c": 2}}, "kappa", "Unknown constant"),
        (lambda p: (p.sum(), 1.0), {"relation": "=="}, "scale", "an identity"),
    ],
)
def test_a_constant_with_no_least_value_is_an_error(sides, options, constant, message):
    with pytest.raises(InputError, match=message):
        rfcheck.sharpest(lemma(sides, **options), constant, effort=0.05)


def test_a_narrow_ridge_is_followed_to_its_top():
    seen = []

    def score(x):
        seen.append(-abs(x.sum() - 1.6) - 1e4 * (x[0] - x[1]) ** 2)
        return seen[-1]

    follow_ridge(score, np.array([0.1, 0.1]), 400, np.random.default_rng(0))
    assert max(seen) > -1e-3


def test_shrinking_starts_over_after_each_success_and_tries_nothing_twice():
    tried = []

    def attempt(_, smaller):
        tried.append(smaller)
        return smaller if smaller >= 7 else None

    assert shrink(100, lambda n: (n // 2, n - 1), attempt) == 7
    assert len(tried) == len(set(tried))
    assert shrink(100, lambda n: (n // 2,), attempt, is_spent=lambda: True) == 100


OVER_INPUTS = [step for step in lemmas().values() if step.domain != "symbols"]


@pytest.mark.parametrize("step", OVER_INPUTS, ids=lambda step: step.id)
def test_a_step_of_the_search_has_the_case_of_a_point_that_is_decoded_afresh(step):
    random = np.random.default_rng(0)
    point = point_moves.random_point(step, random)
    for _ in range(40):
        case, afresh = (case_at(step, one, {}) for one in (point, Point(point.sizes, point.blocks)))
        np.testing.assert_equal(case, afresh)
        point = point_moves.move(step, point, random)


@pytest.mark.parametrize("step", [s for s in OVER_INPUTS if not s.drawn and not s.corrected_by], ids=lambda s: s.id)
def test_a_new_search_refutes_a_step_that_is_cut_to_below_its_tightest_ratio(step):
    step = replace(step, open_sizes=())
    (result,) = rfcheck.check(step, effort=0.2).results
    assert rfcheck.check(step.scaled(0.99 / result.slack), effort=0.2).verdict == "refuted"


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("share", "verdict"), [(0.9, "refuted"), (2.0, "holds")])
def test_a_bound_that_is_tight_inside_is_also_tried_at_a_vertex(share, verdict, seed):
    """At q = (0, 1) the error is 1 − exp(−α), and the variance is 0."""

    @rfcheck.lemma(over={"alpha": Real(1e-9, 10, log=True), "q": KLBall(lambda alpha: alpha, around="p", axes="")})
    def bernstein(p, q, f, alpha):
        return abs((p - q) @ f), math.sqrt(2 * variance(q, f) * alpha) + share * alpha

    assert rfcheck.check(bernstein, seed=seed, workers=1).verdict == verdict
