"""Lemmas that say left ≲ right: true ones are measured, and a missing power diverges."""

from math import log, sqrt

import pytest

import rfcheck
from rfcheck.lemmas import Real, kl, l1, policy_values, variance


def pinsker(p, q):
    return l1(p, q), sqrt(kl(p, q))


def pinsker_without_its_root(p, q):
    return l1(p, q), kl(p, q)


def reverse_pinsker(p, q):
    return kl(p, q), l1(p, q)


def norms(f, S):
    return f.sum(), sqrt(S * f @ f)


def norms_without_s(f):
    return f.sum(), sqrt(f @ f)


def two_logarithms(n, delta, S):
    return log(S * n / delta) ** 2 / n, 1 / n


def a_sixth_power(n):
    return n ** (2 / 3), sqrt(n)


def levels_off(n):
    return min(n, 1000.0), 1.0


def simulation(P, P_hat, r, policy, H):
    return abs(policy_values(P_hat, r, policy) - policy_values(P, r, policy))[0, 0], H**2 * l1(P_hat, P).max()


def simulation_linear_in_h(P, P_hat, r, policy, H):
    error, bound = simulation(P, P_hat, r, policy, H)
    return error, bound / H


def weissman(p_hat, p, n, S, delta):
    return l1(p_hat, p), sqrt((S + log(1 / delta)) / n)


def weissman_without_s(p_hat, p, n, delta):
    return l1(p_hat, p), sqrt(log(1 / delta) / n)


def bernstein(p_hat, p, f, n):
    return abs((p_hat - p) @ f), sqrt(variance(p, f) / n) + 1 / n


def empirical_variance_alone(p_hat, p, f, n):
    return abs((p_hat - p) @ f), sqrt(variance(p_hat, f) / n)


def fast_rate(p_hat, p, f, n):
    return abs((p_hat - p) @ f), 1 / n


def squared_errors(run):
    return (run.l1_error**2 * run.counts).max(), run.S * 1.0


def squared_errors_without_s(run):
    return (run.l1_error**2 * run.counts).max(), 1.0


TRUE = [pinsker, norms, two_logarithms, levels_off, simulation, weissman, bernstein]
FALSE = [
    (pinsker_without_its_root, "1/right"),
    (reverse_pinsker, "no constant"),
    (norms_without_s, "S^0.5"),
    (a_sixth_power, "n^0.17"),
    (simulation_linear_in_h, "H^"),
    (weissman_without_s, "S^"),
    (empirical_variance_alone, "no constant"),
    (fast_rate, "grows as"),
]


def check(function, **options):
    return rfcheck.check(rfcheck.lemma(function, open_constant=True, **options), workers=1)


@pytest.mark.parametrize("function", TRUE)
def test_a_lemma_that_is_true_up_to_logarithms_is_measured(function):
    assert check(function).verdict == "measured"


@pytest.mark.parametrize(("function", "said"), FALSE)
def test_a_missing_power_diverges(function, said):
    (result,) = check(function).results
    assert result.verdict == "diverges" and said in result.notes[0]


def test_the_constant_is_the_largest_ratio():
    assert check(pinsker).results[0].constant == pytest.approx(sqrt(2), rel=0.01)


def test_a_power_shows_within_the_range_that_was_given():
    assert check(lambda x: (sqrt(x), x), over={"x": Real(1e-4, 1, log=True)}).verdict == "diverges"


@pytest.mark.parametrize(
    ("function", "verdict"), [(squared_errors, "measured"), (squared_errors_without_s, "diverges")]
)
def test_a_lemma_about_a_run_is_followed_along_the_sizes(function, verdict):
    assert check(function, algorithm="ucbvi").verdict == verdict


def test_an_identity_has_no_open_constant():
    with pytest.raises(rfcheck.InputError, match="open constant"):
        check(pinsker, relation="==")
