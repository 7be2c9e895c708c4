"""Users' own lemmas, through `rfcheck.check`."""

import math
from math import sqrt

import numpy as np
import pytest
from scipy.special import rel_entr
from scipy.stats import entropy

import rfcheck
from rfcheck import InputError, UserCodeError, lemma
from rfcheck.lemmas import Count, Distribution, KLBall, L1Ball, Real, kl, l1, mean, optimal_values, variance

QUICK = {"effort": 0.1}
SQUARE = 0.01


def tightest(outcome):
    return max(result.figures["tightest ratio"] for result in outcome.results)


@lemma
def dimension_free(p_hat, p, n, delta):
    """‖p̂ − p‖₁ ≤ √(2·log(1/δ)/n)."""
    return np.abs(p_hat - p).sum(), math.sqrt(2 * math.log(1 / delta) / n)


@pytest.mark.parametrize("seed", range(3))
def test_the_s_free_radius_is_refuted_with_no_hint_about_s(seed):
    (witness,) = rfcheck.check(dimension_free, seed=seed).witnesses
    assert witness.case["S"] > 2 and witness.sample.p_value < 1e-6
    assert "60-digit" in witness.confirmed


def test_the_same_radius_holds_on_two_outcomes():
    assert rfcheck.check(lemma(dimension_free.function, S=2), effort=0.3).verdict == "holds"


def test_a_failure_probability_of_the_users_own_is_the_one_tested():
    def deviation(p_hat, p, n):
        return abs(p_hat[0] - p[0]), 0.5 / math.sqrt(n)  # one standard deviation: it fails 32% of the time

    options = {"S": 2, "over": {"n": Count(1000, 10_000)}}
    assert rfcheck.check(lemma(deviation, **options), effort=0.3).verdict == "refuted"
    assert rfcheck.check(lemma(deviation, failure=lambda S: 1 / S, **options), effort=0.3).verdict == "holds"


def test_the_variance_under_the_wrong_distribution_is_refuted_and_shrunk():
    @lemma
    def transport(p, q, f):
        alpha = kl(p, q)
        return None if alpha == math.inf else (abs(mean(p - q, f)), sqrt(2 * variance(p, f) * alpha) + 2 * alpha / 3)

    (witness,) = rfcheck.check(transport).witnesses
    p, q, f = (np.array(witness.case[name]) for name in "pqf")
    alpha = rel_entr(p, q).sum()
    assert abs((p - q) @ f) > sqrt(2 * (p @ f**2 - (p @ f) ** 2) * alpha) + 2 * alpha / 3
    assert "60-digit" in witness.confirmed


def test_a_rounding_error_is_not_a_counterexample():
    noisy = lemma(lambda x: ((math.sqrt(x) ** 2 - x) * 1e3, 0.0), over={"x": Real(1e8, 1e9)})
    assert max(noisy(x)[0] for x in np.linspace(1e8, 1e9, 50)) > 1e-6
    assert rfcheck.check(noisy, **QUICK).verdict == "holds"


def test_a_lemma_that_needs_doubles_says_so_and_needs_a_margin():
    def pinsker(p, q):
        return l1(p, q), np.sqrt(2 * max(entropy(p, q), 0))

    assert rfcheck.check(lemma(pinsker), effort=0.3).verdict == "holds"
    (witness,) = rfcheck.check(lemma(pinsker).scaled(0.5), **QUICK).witnesses
    assert "rests on doubles" in witness.confirmed


def _kl_by_where(p, q):
    return np.where(p > 0, p * np.log(p / q), 0).sum()


@pytest.mark.parametrize(
    "sides",
    [
        lambda p, q: (float(np.linalg.norm(p - q, 1)), math.sqrt(max(float(rel_entr(p, q).sum()), 0))),
        lambda p, q: (l1(p, q) ** 2, _kl_by_where(p, q)) if np.isfinite(_kl_by_where(p, q)) else None,
        lambda p, q: None if math.isinf(1 / q.min()) else (l1(p, q) ** 2, kl(p, q)),
    ],
)
def test_the_usual_ways_to_write_a_divergence_run_in_high_precision(sides):
    (witness,) = rfcheck.check(lemma(sides), **QUICK).witnesses
    assert "60-digit" in witness.confirmed
    assert sides(np.array(witness.case["p"]), np.array(witness.case["q"])) == pytest.approx(
        (witness.left, witness.right)
    )
    assert rfcheck.check(lemma(sides).scaled(2), **QUICK).verdict == "holds"


def test_a_changed_global_of_a_radius_is_seen(monkeypatch):
    inside = lemma(lambda q, p: (l1(p, q), 0.1), over={"q": L1Ball(lambda: math.sqrt(SQUARE), around="p", axes="")})
    assert rfcheck.check(inside, **QUICK).verdict == "holds"
    monkeypatch.setitem(globals(), "SQUARE", 0.04)
    assert rfcheck.check(inside, **QUICK).verdict == "refuted"


def test_over_models_as_an_mdp_or_as_tables():
    as_model = lemma(lambda mdp, H: (rfcheck.plan(mdp, backend="reference").value, H))
    as_tables = lemma(lambda P, r, H: (optimal_values(P, r)[0, 0], H))
    for one in (as_model, as_tables):
        outcome = rfcheck.check(one, effort=0.05)
        assert outcome.verdict == "holds" and tightest(outcome) == pytest.approx(1)
        assert rfcheck.check(one.scaled(0.9), effort=0.05).verdict == "refuted"


@pytest.mark.parametrize(("ball", "distance"), [(KLBall, kl), (L1Ball, l1)])
def test_an_estimate_reaches_the_edge_of_its_set_and_never_leaves_it(ball, distance):
    over = {"q": ball(lambda n: 1 / n, around="p", axes=""), "n": Count(1, 1e6)}
    inside = lemma(lambda q, p, n: (distance(q, p), 1 / n), over=over)
    outcome = rfcheck.check(inside, **QUICK)
    assert outcome.verdict == "holds" and 0.999 < tightest(outcome) <= 1


def test_an_identity_fails_from_either_side():
    for offset, verdict in ((0, "holds"), (1e-3, "refuted"), (-1e-3, "refuted")):
        total = lemma(lambda p: (p.sum(), 1 + offset), relation="==")  # noqa: B023
        assert rfcheck.check(total, **QUICK).verdict == verdict


def test_negative_and_infinite_sides():
    cases = {
        (-2, -1): "holds",
        (-1, -2): "refuted",
        (1, 0): "refuted",
        (0, 0): "holds",
        (math.inf, 1): "refuted",
        (1, math.inf): "vacuous",
        (math.inf, math.inf): "vacuous",
        (1, -math.inf): "refuted",
    }
    assert {sides: rfcheck.check(lemma(lambda S: sides), effort=0.01).verdict for sides in cases} == cases  # noqa: B023


def test_hypotheses_that_are_never_met_are_vacuous():
    assert rfcheck.check(lemma(lambda p: None), **QUICK).verdict == "vacuous"
    assert rfcheck.check(lemma(lambda p_hat: None), **QUICK).verdict == "vacuous"


def test_the_seed_fixes_the_outcome():
    first, again, other = (rfcheck.check("variance-to-estimate", seed=seed, **QUICK) for seed in (1, 1, 2))
    assert first.to_json() == again.to_json()
    assert first.results[0].worst_case != other.results[0].worst_case


def test_writing_into_an_argument_does_not_change_the_witness():
    def overwrites(p):
        largest = p.max()
        p[:] = 0
        return largest, 0.5

    (witness,) = rfcheck.check(lemma(overwrites), **QUICK).witnesses
    assert max(witness.case["p"]) == witness.left


@pytest.mark.parametrize(
    ("sides", "message"),
    [
        (lambda p, q: ((p * np.log(p / q)).sum(), 1e9), "NaN at S = "),
        (lambda p: (p[1000], 1), r"test_decorator.py, line \d+.*IndexError"),
        (lambda p: p.sum() <= 1, r"must return \(left, right\)"),
        (lambda p: (None, 1), r"must return \(left, right\)"),
    ],
)
def test_a_fault_in_the_function_is_an_error_that_names_the_case(sides, message):
    with pytest.raises(UserCodeError, match=message):
        rfcheck.check(lemma(sides), **QUICK)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: lemma(lambda x: (x, 1)), "does not say what x ranges over"),
        (lambda: lemma(lambda p: (0, 1), over={"x": Real()}), "not one of its inputs"),
        (lambda: lemma(lambda p: (0, 1), failure=0.1), "nothing random"),
        (lambda: lemma(lambda p_hat: (0, 1), failure=2), "failure must be"),
        (lambda: lemma(lambda p: (0, 1), S=[]), "empty"),
        (lambda: lemma(lambda p: (0, 1), S=0), "S must be"),
        (lambda: lemma(lambda P: (0, 1), S=5000), "too many"),
        (lambda: lemma(lambda p: (0, 1), relation=">"), "Unknown relation"),
        (lambda: lemma(lambda run, p: (0, 1)), "`run` alone"),
        (lambda: lemma(lambda p: (0, 1), algorithm="ucbvi"), "one argument `run`"),
        (lambda: lemma("name"), "decorates a function"),
        (lambda: lemma(lambda q: (0, 1), over={"q": KLBall(lambda: 1, around="p")}), "axes"),
        (lambda: lemma(lambda q: (0, 1), over={"q": KLBall(lambda q: 1, "p", "")}), "depends on itself"),
        (lambda: Real(0, 1, log=True), "low > 0"),
        (lambda: Distribution("HX"), "axes must be"),
        (lambda: rfcheck.check(dimension_free, mdps="riverswim"), "mdps does not apply"),
        (lambda: rfcheck.check(dimension_free, delta=2), "delta must be"),
        (lambda: rfcheck.check([dimension_free, dimension_free]), "same id"),
        (lambda: rfcheck.check("bernstein-transprt"), "Did you mean 'bernstein-transport'"),
        (lambda: rfcheck.check("kl-event"), "--claim kl-event"),
        (lambda: rfcheck.check(lemma(lambda run: (0, 1))), "of no algorithm"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(InputError, match=message):
        build()


RUNS = {"mdps": "random:S=2,A=2,H=2,seed=0", "episodes": 200, "search": False, "workers": 1}


def test_a_lemma_about_a_run_is_a_claim_like_any_other():
    @lemma(algorithm="ucbvi")
    def radius(run):
        seen = run.counts > 0
        L = math.log(run.S * run.A * run.H * run.K / run.delta)
        return l1(run.P_hat, run.P)[seen], np.sqrt(run.S * L / run.counts[seen])

    assert rfcheck.check(radius, **RUNS).claims == {"radius": "holds"}
    (witness,) = rfcheck.check("ucbvi", [radius.scaled(0.2)], **RUNS).witnesses
    assert witness.violation.measured > witness.violation.bound
    assert rfcheck.replay(witness, radius.scaled(0.2), workers=1).verdict == "refuted"


def test_a_lemma_about_a_run_sees_its_outputs_from_episode_0_to_the_end():
    for episode in (0, 200):
        at_one_episode = lemma(lambda run: (run.upper[0, 0] * (run.episodes == episode), 0), failure=0)  # noqa: B023
        (witness,) = rfcheck.check("ucbvi", [at_one_episode], **RUNS).witnesses
        assert witness.violation.episode == episode
    with pytest.raises(UserCodeError, match=r"has no error_bound\. It has .*upper"):
        rfcheck.check("ucbvi", [lemma(lambda run: (0, run.error_bound))], **RUNS)
