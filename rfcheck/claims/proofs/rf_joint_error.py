"""RF-Joint's error bound, numbered as in docs/rf-joint.md. Episodes start in state 0."""

from typing import Any

import numpy as np

from rfcheck.algorithms import rf_joint
from rfcheck.claims.proofs.proof import Proof
from rfcheck.lemmas import Distribution, Real, kl, mean, occupancy, sqrt, variance
from rfcheck.lemmas.dense_passes import along, following, policy_values

PROOF = Proof("rf-joint-error", "The error bound of RF-Joint", rf_joint.SOURCE, "rf-joint")
PROOFS, step = (PROOF,), PROOF.step
_SMALL: dict[str, Any] = {"S": (2, 3, 4), "H": (2, 3, 4)}


@step("step 2", relation="==", **_SMALL)
def error_as_weighted_martingales(P: Any, P_hat: Any, r: Any, policy: Any) -> Any:
    """V̂^π − V^π = Σ_{h,s} d̂_h(s)·(p̂ − p)·V_{h+1}, with the true values V."""
    V, V_hat = (policy_values(kernel, r, policy) for kernel in (P, P_hat))
    return V_hat[0, 0], V[0, 0] + (occupancy(P_hat, policy) * along(mean(P_hat - P, following(V)), policy)).sum()


@step("step 3", over={"tilt": Real(-30, 30)}, S=(2, 3, 5))
def self_normalised_step(p: Any, f: Any, tilt: Any) -> Any:
    """E exp(λX − λ²(X² + 2σ²)/6) ≤ 1, for X of mean 0 and variance σ²."""
    X = f - mean(p, f)
    return mean(p, np.exp(tilt * X - tilt**2 * (X**2 + 2 * variance(p, f)) / 6)), 1


@step("step 4", over={"M": Real(-5, 5), "Q": Real(0, 20), "tau": Real(0.1, 3)}, relation="==")
def gaussian_mixture(M: Any, Q: Any, tau: Any) -> Any:
    """The mean of exp(λM − λ²Q/2) over λ ~ N(0, τ²) is exp(M²/(2(Q + 1/τ²)))/√(1 + τ²Q)."""
    M, Q, tau = float(M), float(Q), float(tau)
    tilts, width = np.linspace(-100, 100, 20_001, retstep=True)
    summed = np.exp(tilts * M - tilts**2 * (Q + tau**-2) / 2).sum() * width / (tau * np.sqrt(2 * np.pi))
    return summed / (np.exp(M**2 / (2 * (Q + tau**-2))) / np.sqrt(1 + tau**2 * Q)), 1


@step(
    "step 7",
    S=(2, 3, 5),
    over={"p": Distribution(full_support=True)},
    hypotheses="f is in [0, 1], and p has full support.",
)
def deviation_by_hellinger(p: Any, q: Any, f: Any) -> Any:
    """sd_p(f) ≤ sd_p̂(f) + √KL(p̂, p)."""
    return sqrt(variance(p, f)), sqrt(variance(q, f)) + sqrt(kl(q, p))


@step("steps 6 and 7", over={"P": Distribution("HSA", full_support=True)}, hypotheses="κ = KL(p̂, p).", **_SMALL)
def joint_variance_bound(P: Any, P_hat: Any, r: Any, policy: Any) -> Any:
    """(Ê(V − pV)² + 2·Var_p V)/3 ≤ v at every pair, for the values V of any policy and reward."""
    P, P_hat = np.asarray(P, float), np.asarray(P_hat, float)
    V = following(policy_values(P, np.asarray(r, float), policy))
    second_moment = variance(P_hat, V) + mean(P_hat - P, V) ** 2
    radii = np.maximum(kl(P_hat, P), 0)[:-1]
    return ((second_moment + 2 * variance(P, V)) / 3)[:-1], rf_joint.variances(P_hat[:-1], radii)


@step("the chord", over={"costs": Real(0, 1, axes="HSA")}, **_SMALL)
def squares_below_their_chord(P_hat: Any, policy: Any, costs: Any) -> Any:
    """Σ d̂²·costs is at most the bound that one backward pass gives, for every policy."""
    P_hat, costs = np.asarray(P_hat, float), np.asarray(costs, float)
    low, high = (rf_joint.reach(P_hat, 0, sign) for sign in (-1.0, 1.0))
    bound = rf_joint.largest_squares(P_hat, costs, low, high, 0, np.zeros_like(policy))
    return (occupancy(P_hat, policy) ** 2 * along(costs, policy)).sum(), bound
