"""The steps of the theorems behind `rfcheck.prove`, numbered as in docs/proofs.md. Episodes start in state 0."""

import math
from typing import Any

import numpy as np

from rfcheck.claims.proofs.proof import Proof
from rfcheck.claims.proofs.recursions import errors
from rfcheck.lemmas import Count, Distribution, Real, kl, l1, log, mean, sqrt, variance
from rfcheck.lemmas.dense_passes import along
from rfcheck.lemmas.precision import ANY_MATH

PROOF = Proof("rule-theorems", "The theorems by which rules are proved", "docs/proofs.md", "ucbvi")
PROOFS, step = (PROOF,), PROOF.step
_OUTCOMES = (2, 3, 5)


@step("Theorem 1", over={"x": Real(1e-3, 0.999), "y": Real(-1, 10)})
def log_above_quadratic(x: Any, y: Any) -> Any:
    """xy − log(1 + xy) ≤ x²y²/(2(1 − x)), for 0 < x < 1 and y ≥ −1."""
    return x * y - log(1 + x * y), (x * y) ** 2 / (2 * (1 - x))


@step("Theorem 1", over={"tilt": Real(0, 8)}, S=_OUTCOMES)
def hoeffdings_lemma(p: Any, f: Any, tilt: Any) -> Any:
    """E exp λ(μ − X) ≤ exp(λ²/8), for X in [0, 1]."""
    return mean(p, np.exp(tilt * (mean(p, f) - f))), np.exp(tilt**2 / 8)


@step(
    "Theorem 1", over={"mu": Real(0, 1), "bet": Real(1e-3, 0.999)}, S=_OUTCOMES, hypotheses="X ≤ Y, and b = μ − Ȳ > 0."
)
def wealth_of_a_bet(q: Any, f: Any, g: Any, mu: Any, bet: Any) -> Any:
    """(1 + λb)·exp(−Var(Y)·x²/(2(1 − x))) is at most the geometric mean of 1 + λ(μ − X), with x = λ/(1 + λb)."""
    X, Y = f * g, g
    if (b := mu - mean(q, Y)) <= 0:
        return None
    x = bet / (1 + bet * b)
    return (1 + bet * b) * np.exp(-variance(q, Y) * x**2 / (2 * (1 - x))), np.exp(mean(q, log(1 + bet * (mu - X))))


@step("Theorem 2", over={"tally": Count(0, 1e4, axes="S"), "p": Distribution(full_support=True)}, S=(2, 3, 5, 10))
def jeffreys_mixture(tally: Any, p: Any, S: int) -> Any:
    """n·KL(p̂, p) − log M ≤ a·log(n + (1 + a)/2) + log Γ(1/2) − log Γ(S/2), for the Dirichlet(1/2) mixture M."""
    n, a, lgamma = tally.sum(), (S - 1) / 2, ANY_MATH.lgamma
    if n == 0:
        return None
    log_M = lgamma(S / 2) - lgamma(n + S / 2) + (lgamma(tally + 0.5) - lgamma(0.5)).sum() - mean(tally, log(p))
    return n * kl(tally / n, p) - log_M, a * log(n + (1 + a) / 2) + lgamma(0.5) - lgamma(S / 2)


@step("Theorem 3", over={"cap": Real(0, 1)}, S=_OUTCOMES)
def clipping_lowers_variance(p: Any, f: Any, cap: Any) -> Any:
    """Var(min(f, B)) ≤ Var(f)."""
    return variance(p, np.minimum(f, cap)), variance(p, f)


@step("Theorem 3", S=_OUTCOMES)
def deviations_add(p: Any, f: Any, g: Any) -> Any:
    """sd(f + g) ≤ sd(f) + sd(g)."""
    return sqrt(variance(p, f + g)), sqrt(variance(p, f)) + sqrt(variance(p, g))


_CUT: dict[str, Any] = {
    "over": {"P": Distribution("HSA", full_support=True), "cuts": Real(0, 1, axes="HS")},
    "hypotheses": "A path is cut at its first state whose entry of `cuts` is above 0.7. p has full support.",
    "S": (2, 3),
    "H": (2, 3, 4),
}


def _before_the_cut(P_hat: Any, policy: Any, cuts: Any, costs: Any) -> tuple[Any, Any]:
    """Ê[Σ of the costs before τ] and Ê[B_τ]."""
    H, S = policy.shape
    d, rows, costs, spent, lost = np.eye(S)[0], along(P_hat, policy), along(costs, policy), 0, 0
    for h in range(H - 1):
        going_on = np.where(cuts[h] > 0.7, 0, d)
        spent, lost = spent + going_on @ costs[h], lost + (d - going_on).sum() * (H - 1 - h)
        d = going_on @ rows[h]
    return spent, lost


@step("Theorem 4", **_CUT)
def cut_simulation_lemma(P: Any, P_hat: Any, r: Any, policy: Any, cuts: Any, H: int) -> Any:
    """|V̂^π − V^π| ≤ Ê[Σ_{h < τ} B_h·TV(p̂, p) + B_τ]."""
    ranges = np.arange(H - 1, -1, -1)[:, None, None]
    spent, lost = _before_the_cut(P_hat, policy, cuts, ranges * l1(P_hat, P) / 2)
    return errors(P, P_hat, r, policy)[1][0, 0], spent + lost


@step("Theorem 4", **_CUT)
def cut_pinsker(P: Any, P_hat: Any, r: Any, policy: Any, cuts: Any, H: int) -> Any:
    """|V̂^π − V^π| ≤ B₀·√(Ê[Σ_{h < τ} KL(p̂, p)]/2) + Ê[B_τ]."""
    spent, lost = _before_the_cut(P_hat, policy, cuts, kl(P_hat, P))
    return errors(P, P_hat, r, policy)[1][0, 0], (H - 1) * sqrt(spent / 2) + lost


@step("Theorem 6", S=_OUTCOMES, hypotheses="0 ≤ X ≤ Y ≤ 1.")
def deviation_below_a_gap(q: Any, f: Any, g: Any) -> Any:
    """sd(X) ≤ sd(Y) + √(Ȳ − X̄)."""
    X, Y = f * g, g
    return sqrt(variance(q, X)), sqrt(variance(q, Y)) + sqrt(mean(q, Y - X))


@step("Theorem 6", over={"level": Real(math.log(2), 1000), "sd": Real(0, 0.5)}, hypotheses="n > 9ℓ/2, and sd ≤ 1/2.")
def bernstein_at_all_sizes(n: Any, level: Any, sd: Any) -> Any:
    """sd·√(2ℓ/(n − 1)) + 17ℓ/(6(n − 1)) ≤ sd·√(2ℓ/n) + 9ℓ/(2n)."""
    if n <= 4.5 * level:
        return None
    return sd * sqrt(2 * level / (n - 1)) + 17 * level / (6 * (n - 1)), sd * sqrt(2 * level / n) + 4.5 * level / n
