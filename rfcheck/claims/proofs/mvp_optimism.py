"""The optimism of MVP: Lemma 8 of Zhang, Chen, Lee and Du (2024), and the lemmas of their Appendix A.

All are homogeneous in H, so values lie in [0, 1]. L = log(1/δ′), and δ stands for δ′.
"""

from typing import Any

import numpy as np

from rfcheck.claims.proofs.proof import Proof
from rfcheck.lemmas import Count, Real, log, mean, sqrt, variance

PROOF = Proof("mvp-optimism", "The optimism of MVP", "Zhang et al. (2024)", "mvp")
PROOFS, step = (PROOF,), PROOF.step
_FEW: dict[str, Any] = {"S": (2, 3, 5, 10)}
_INDEPENDENT = "The X are independent and alike, with values f in [0, 1]."

# Appendix A: the preliminary facts.


@step("Lemma 16, p. 23", hypotheses="X ≥ 0.", **_FEW)
def variance_of_a_square(p: Any, f: Any) -> Any:
    """Var(X²) ≤ 4·(max X)²·Var(X)."""
    return variance(p, f**2), 4 * f.max() ** 2 * variance(p, f)


_SUMS: dict[str, Any] = {"for_all": "n", "hypotheses": _INDEPENDENT, "S": (2, 3), "cost": 3}


@step("Lemma 17, p. 23", **_SUMS)
def sum_below_its_mean(p_hat: Any, p: Any, f: Any, n: Any, delta: Any) -> Any:
    """With probability at least 1 − δ, Σ X ≤ 3·Σ E[X] + log(1/δ) for all n."""
    return n * mean(p_hat - 3 * p, f), log(1 / delta)


@step("Lemma 17, p. 23", corrected_by="mean-below-its-sum", **_SUMS)
def mean_below_its_sum_as_printed(p_hat: Any, p: Any, f: Any, n: Any, delta: Any) -> Any:
    """With probability at least 1 − δ, Σ E[X] ≤ 3·Σ X + log(1/δ) for all n."""
    return n * mean(p - 3 * p_hat, f), log(1 / delta)


@step("Lemma 17, repaired", **_SUMS)
def mean_below_its_sum(p_hat: Any, p: Any, f: Any, n: Any, delta: Any) -> Any:
    """With probability at least 1 − δ, Σ E[X] ≤ 3·Σ X + 1.07·log(1/δ) for all n."""
    return n * mean(p - 3 * p_hat, f), 1.07 * log(1 / delta)


@step("Lemma 18, p. 23", hypotheses=_INDEPENDENT, cost=2, **_FEW)
def bennett(p_hat: Any, p: Any, f: Any, n: Any, delta: Any) -> Any:
    """With probability at least 1 − δ, |(p̂ − p)·f| ≤ √(2·Var_p(f)·log(2/δ)/n) + log(2/δ)/n."""
    L = log(2 / delta)
    return abs(mean(p_hat - p, f)), sqrt(2 * variance(p, f) * L / n) + L / n


@step("Lemma 19, p. 24", hypotheses=_INDEPENDENT, over={"n": Count(2)}, cost=2, **_FEW)
def maurer_pontil(p_hat: Any, p: Any, f: Any, n: Any, delta: Any) -> Any:
    """With probability at least 1 − δ, |(p̂ − p)·f| ≤ √(2·Var_p̂(f)·log(2/δ)/(n − 1)) + 7·log(2/δ)/(3(n − 1))."""
    L = log(2 / delta)
    return abs(mean(p_hat - p, f)), sqrt(2 * variance(p_hat, f) * L / (n - 1)) + 7 * L / (3 * (n - 1))


@step("Lemma 20, equation 50", hypotheses="K = 2^j ≥ 2.", over={"j": Count(1, 12), "share": Real()}, cost=8)
def doubling_sum(j: Any, share: Any) -> Any:
    """One pair's visits sum 1/max(N, 1) to at most 2·log₂K, where N is the size of its latest batch."""
    before = np.arange(1 + int(share * (2 ** int(j) - 1)))
    batches = np.maximum(2 ** np.floor(np.log2(np.maximum(before, 1))) / 2, 1)
    return (1 / batches).sum(), 2 * j


# Appendix C.1: f(p, v, n) = p·v + max((20/3)·√(Var_p(v)·L/n), (400/9)·L/n) is monotone, and lies between the true
# mean and the backup. So optimism passes from one stage to the one before.


def _excess(spread: Any, n: Any, delta: Any, floor: float = 400 / 9) -> Any:
    """f(p, v, n) − p·v."""
    return max(20 / 3 * sqrt(spread * log(1 / delta) / n), floor * log(1 / delta) / n)


@step(
    "equation 62, p. 29",
    hypotheses="v is the input f, and each entry rises by the share g of its room.",
    constants={"floor": 400 / 9},
    **_FEW,
)
def mvp_monotonicity(p: Any, f: Any, g: Any, n: Any, delta: Any, floor: float) -> Any:
    """f(p, v, n) = p·v + max((20/3)·√(Var_p(v)·L/n), floor·L/n) does not fall as v rises, with floor = 400/9."""
    rise = g * (1 - f)
    before, after = (_excess(variance(p, v), n, delta, floor) for v in (f, f + rise))
    return before - after, mean(p, rise)


_SPREAD: dict[str, Any] = {"over": {"spread": Real(0, 0.25), "n": Count(2)}, "hypotheses": "n ≥ 2.", "cost": 4}


@step("equation 63, p. 30", **_SPREAD)
def mvp_bonus_covers_f(spread: Any, n: Any, delta: Any) -> Any:
    """f − p·v + 16·L/n ≤ (460/9)·√(Var·L/n) + (544/9)·L/n, which is the bonus without its term for the reward."""
    L = log(1 / delta)
    return _excess(spread, n, delta) + 16 * L / n, 460 / 9 * sqrt(spread * L / n) + 544 / 9 * L / n


@step("equation 64a, p. 30", **_SPREAD)
def mvp_radius(spread: Any, n: Any, delta: Any) -> Any:
    """Lemma 19's radius, √(2·Var·L/(n − 1)) + 7L/(3(n − 1)), is at most 2√(Var·L/n) + 14L/(3n)."""
    L = log(1 / delta)
    return sqrt(2 * spread * L / (n - 1)) + 7 * L / (3 * (n - 1)), 2 * sqrt(spread * L / n) + 14 * L / (3 * n)


@step("Appendix C.1, p. 30", **_SPREAD)
def mvp_f_covers_the_radius(spread: Any, n: Any, delta: Any) -> Any:
    """2√(Var·L/n) + 14L/(3n) ≤ f − p·v, so on the good event f(p̂, V*, n) ≥ p·V*."""
    L = log(1 / delta)
    return 2 * sqrt(spread * L / n) + 14 * L / (3 * n), _excess(spread, n, delta)
