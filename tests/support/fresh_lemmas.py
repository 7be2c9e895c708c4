"""Lemmas written before the search was tried on them. Each false one comes with a plain proof that it is false."""

import math

import numpy as np
from scipy import stats

from rfcheck import lemma
from rfcheck.lemmas import kl, l1, mean, policy_values, variance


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


FALSE = [
    (bernstein_without_its_range, _one_rare_draw),
    (half_the_mean, _never_drawn),
    (error_linear_in_h, _a_slow_leak),
    (no_union_over_pairs, _many_coins),
    (half_the_confidence, _a_small_delta),
]
TRUE = [chernoff, cantelli]
