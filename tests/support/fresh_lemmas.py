"""Lemmas written before the search was tried on them. Each false one comes with a plain proof that it is false."""

import math

import numpy as np
from scipy import stats

from rfcheck import lemma
from rfcheck.lemmas import Distribution, kl, l1, mean, occupancy, policy_values, variance


@lemma
def bernstein_without_its_range(p_hat, p, f, n, delta):
    """With probability 1 − δ, (p̂ − p)·f ≤ √(2·Var_p(f)·log(1/δ)/n) + 0.1·log(1/δ)/n."""
    L = math.log(1 / delta)
    return mean(p_hat - p, f), math.sqrt(2 * variance(p, f) * L / n) + 0.1 * L / n


def _one_rare_draw(p=2e-4, delta=1e-4):
    L = math.log(1 / delta)
    return p > delta and 1 - p > math.sqrt(2 * p * L) + 0.1 * L


@lemma
def half_the_mean(p_hat, p, n, delta):
    """With probability 1 − δ, p/2 ≤ p̂ + 0.47·log(1/δ)/n for the first outcome."""
    return p[0] / 2, p_hat[0] + 0.47 * math.log(1 / delta) / n


def _never_drawn(n=1000, p=0.0022):
    return p / 2 > 0.47 * math.log(10) / n and (1 - p) ** n > 0.1


@lemma
def error_linear_in_h(P, P_hat, r, policy, H):
    """A policy's value is off by at most 12H·max ‖p̂ − p‖₁."""
    return abs(policy_values(P_hat, r, policy) - policy_values(P, r, policy))[0, 0], 12 * H * l1(P_hat, P).max()


def _a_slow_leak(H=100, leak=1e-4):
    return sum(1 - (1 - leak) ** h for h in range(H)) > 12 * H * 2 * leak


@lemma
def no_union_over_pairs(P, P_hat, n, delta):
    """With probability 1 − δ, after n draws from each pair, |P̂ − P| ≤ √(log(200/δ)/(2n)) everywhere."""
    return abs(P_hat - P).max(), math.sqrt(math.log(200 / delta) / (2 * n))


def _many_coins(n=10**6, pairs=2000):
    one = 2 * stats.binom.sf(n / 2 + math.sqrt(n * math.log(2000) / 2), n, 0.5)
    return 1 - (1 - one) ** pairs > 0.1


@lemma
def half_the_confidence(p_hat, p, f, n, delta):
    """With probability 1 − δ, |(p̂ − p)·f| ≤ √((3 + log(1/δ)/2)/(2n))."""
    return abs(mean(p_hat - p, f)), math.sqrt((3 + math.log(1 / delta) / 2) / (2 * n))


def _a_small_delta(n=10**4, delta=1e-6):
    return 2 * stats.binom.sf(n / 2 + math.sqrt(n * (3 + math.log(1 / delta) / 2) / 2), n, 0.5) > delta


@lemma
def chernoff(p_hat, p, n, delta):
    """With probability 1 − δ, p̂ ≤ p or n·kl(p̂, p) ≤ log(1/δ), for the first outcome. It is tight at pⁿ = δ."""
    both = [np.array([x[0], x[1:].sum()]) for x in (p_hat, p)]
    return (n * kl(*both) if p_hat[0] > p[0] else 0), math.log(1 / delta)


@lemma
def cantelli(p_hat, p, f, n, delta):
    """With probability 1 − δ, (p̂ − p)·f ≤ √(Var_p(f)·(1 − δ)/(δn)). It is tight for one draw with p = δ."""
    return mean(p_hat - p, f), math.sqrt(variance(p, f) * (1 - delta) / (delta * n))


# A second set.


@lemma
def kl_with_root_s(p_hat, p, n, delta, S):
    """With probability 1 − δ, n·KL(p̂, p) ≤ log(1/δ) + 5√S·log(n + 1)."""
    return n * kl(p_hat, p), math.log(1 / delta) + 5 * math.sqrt(S) * math.log(n + 1)


def _fewer_draws_than_outcomes(S=40_000, n=10_000):
    return n * math.log(S / n) > math.log(10) + 5 * math.sqrt(S) * math.log(n + 1)  # for uniform p, in every draw


@lemma
def missing_mass(p_hat, p, n, delta, S):
    """With probability 1 − δ, the outcomes that were never drawn have probability at most (0.3·S + 4·log(1/δ))/n."""
    return p[p_hat == 0].sum(), (0.3 * S + 4 * math.log(1 / delta)) / n


def _as_many_draws_as_outcomes(S=400):
    unseen = (np.random.default_rng(0).multinomial(S, np.full(S, 1 / S), 200) == 0).sum(axis=1)
    return (unseen > 0.3 * S + 4 * math.log(10)).mean() > 0.9


@lemma(for_all="n")
def a_thin_iterated_logarithm(p_hat, p, f, n, delta):
    """With probability 1 − δ, |(p̂ − p)·f| ≤ √(log(2·log(en)^(3/4)/δ)/(2n)) for all n."""
    return abs(mean(p_hat - p, f)), math.sqrt(math.log(2 * math.log(math.e * n) ** 0.75 / delta) / (2 * n))


def _long_walks(paths=2000):
    n = np.unique(np.geomspace(1, 1e12, 1500).astype(np.int64))
    heads = np.random.default_rng(0).binomial(np.diff(n, prepend=0), 0.5, (paths, len(n))).cumsum(axis=1)
    crossed = (abs(heads / n - 0.5) > np.sqrt(np.log(20 * np.log(math.e * n) ** 0.75) / (2 * n))).any(axis=1).sum()
    return stats.binom.sf(crossed - 1, paths, 0.1) < 1e-6


@lemma
def deviations_sum_to_h(P, r, policy, H, S):
    """Σ_h E^π[√Var_p(V^π′)] ≤ 2H."""
    rows, V = P[np.arange(H)[:, None], np.arange(S), policy], policy_values(P, r, policy)
    return (occupancy(P, policy) * variance(rows, V[1:, None]) ** 0.5).sum(), 2 * H


def _a_slow_fork(H=200, leak=0.01):
    """A state that pays 1/2 leaks evenly to two absorbing ones, which pay 0 and 1."""
    return sum((1 - leak) ** h * math.sqrt(leak) * (H - 1 - h) / 2 for h in range(H)) > 2 * H


@lemma
def entropy_is_lipschitz(p, q, S):
    """The entropies of p and q differ by at most 3·log(S)·‖p − q‖₁ + 0.004."""
    first, second = (-(x[x > 0] * np.log(x[x > 0])).sum() for x in (p, q))
    return abs(first - second), 3 * math.log(S) * l1(p, q) + 0.004


def _near_a_corner(x=0.005):
    return -x * math.log(x) - (1 - x) * math.log(1 - x) > 3 * math.log(2) * 2 * x + 0.004


@lemma(in_expectation=True)
def gaussian_mean_of_l1(p_hat, p, n, S):
    """E‖p̂ − p‖₁ ≤ 0.84·√(S/n), which is 5% above its limit for large n."""
    return l1(p_hat, p), 0.84 * math.sqrt(S / n)


def _half_a_draw_each(S=100, n=50):
    return 2 * (1 - 1 / S) ** n > 0.84 * math.sqrt(S / n)  # twice the mass that is never drawn


@lemma
def massart(p_hat, p, n, delta):
    """With probability 1 − δ, the distribution functions differ by at most √(log(2/δ)/(2n)). It is tight at large S."""
    return abs(np.cumsum(p_hat - p)).max(), math.sqrt(math.log(2 / delta) / (2 * n))


@lemma(for_all="n", over={"q": Distribution(full_support=True)})
def ville(p_hat, p, q, n, delta):
    """With probability 1 − δ, the likelihood ratio of q to p never passes 1/δ. It is tight as q nears p."""
    seen = p_hat > 0
    return n * (p_hat[seen] * np.log(q[seen] / p[seen])).sum(), math.log(1 / delta)


FALSE = [
    (bernstein_without_its_range, _one_rare_draw),
    (half_the_mean, _never_drawn),
    (error_linear_in_h, _a_slow_leak),
    (no_union_over_pairs, _many_coins),
    (half_the_confidence, _a_small_delta),
    (kl_with_root_s, _fewer_draws_than_outcomes),
    (missing_mass, _as_many_draws_as_outcomes),
    (a_thin_iterated_logarithm, _long_walks),
    (deviations_sum_to_h, _a_slow_fork),
    (entropy_is_lipschitz, _near_a_corner),
    (gaussian_mean_of_l1, _half_a_draw_each),
]
TRUE = [chernoff, cantelli, massart, ville]
