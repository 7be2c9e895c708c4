"""RF-Pinsker's error bound, numbered as in docs/rf-pinsker.md. Episodes start in state 0."""

import math
from typing import Any

import numpy as np

from rfcheck.algorithms import rf_pinsker
from rfcheck.claims.proofs.proof import Proof
from rfcheck.claims.proofs.recursions import errors, pinsker_bound, pinsker_radius, pinsker_U
from rfcheck.lemmas import Count, Distribution, KLBall, RunState, Symbol, kl, l1, log, mean, occupancy, on_symbols, sqrt
from rfcheck.lemmas.dense_passes import along, paths
from rfcheck.lemmas.precision import ANY_MATH

PROOF = Proof("rf-pinsker-error", "The error bound of RF-Pinsker", rf_pinsker.SOURCE, "rf-pinsker")
PROOFS, step = (PROOF,), PROOF.step

# Step 1: the good event is likely.


@step(
    source="Ménard et al. (2021), proof of Theorem 3",
    hypotheses="M is the mixture martingale of the counts under a uniform prior; p has full support.",
    over={"tally": Count(0, 1e4, axes="S"), "p": Distribution(full_support=True)},
    S=(2, 3, 5, 10),
)
def kl_mixture(tally: Any, p: Any, S: int) -> Any:
    """n·KL(p̂, p) − log M ≤ (S − 1)·log(e(1 + n/(S − 1))), for every vector of counts."""
    n, lgamma = tally.sum(), ANY_MATH.lgamma
    if n == 0:
        return None
    log_M = lgamma(S) + lgamma(tally + 1).sum() - lgamma(n + S) - mean(tally, log(p))
    return n * kl(tally / n, p) - log_M, (S - 1) * (1 + log(1 + n / (S - 1)))


@step(source="Jonsson et al. (2020), Proposition 1", for_all="n", S=(2, 3, 5, 10), cost=3)
def kl_time_uniform(p_hat: Any, p: Any, n: Any, S: int, delta: Any) -> Any:
    """With probability at least 1 − δ, n·KL(p̂, p) ≤ log(1/δ) + (S − 1)·log(e(1 + n/(S − 1))) for all n."""
    return n * kl(p_hat, p), log(1 / delta) + (S - 1) * (1 + log(1 + n / (S - 1)))


_BETA: dict[str, Any] = {
    "symbolic": True,
    "over": {"S": Symbol(2), "A": Symbol(1), "H": Symbol(1), "delta": Symbol(0, 1)},
}


@step("step 1", **_BETA)
def rf_pinsker_beta_rises(n: Any, S: Any, A: Any, H: Any, delta: Any) -> Any:
    """The β(n) of RF-Pinsker rises with n."""
    return 0, on_symbols(rf_pinsker.beta, n=n, S=S, A=A, H=H, delta=delta).diff(n)


@step("step 1", **_BETA)
def rf_pinsker_radius_falls(n: Any, S: Any, A: Any, H: Any, delta: Any) -> Any:
    """The β(n)/n of RF-Pinsker falls as n rises: n·β′(n) ≤ β(n)."""
    beta = on_symbols(rf_pinsker.beta, n=n, S=S, A=A, H=H, delta=delta)
    return n * beta.diff(n), beta


@step("step 1", hypotheses="β(n) = log(SAH/δ) + (S − 1)·log(e(1 + n/(S − 1))).", sides=("n·KL(p̂, p)", "β(n)"))
def pinsker_kl_event(run: RunState) -> Any:
    """With probability at least 1 − δ, KL(p̂, p) ≤ β(n)/n at every episode and visited pair."""
    free = run.S - 1
    beta = math.log(run.S * run.A * run.H / run.delta) + free * (1 + np.log1p(run.counts / max(free, 1)))
    return run.kl_error * run.counts, beta


# Steps 2 and 3: on the event, U bounds the divergence between the laws of whole paths.

_FULL_SUPPORT: dict[str, Any] = {
    "over": {"P": Distribution("HSA", full_support=True)},
    "hypotheses": "p has full support.",
}
_ON_KL_EVENT: dict[str, Any] = {
    "over": {"P_hat": KLBall(pinsker_radius, unvisited="uniform")},
    "hypotheses": "KL(p̂, p) ≤ β(n)/n at every visited pair.",
    "S": (1, 2, 3, 4),
}
_FEW_PATHS: dict[str, Any] = {"S": (2, 3, 4), "H": (1, 2, 3, 5)}
_CHAIN_RULE = "Ménard et al. (2021), p. 6"


def _path_divergence(P: Any, P_hat: Any, policy: Any) -> Any:
    return kl(paths(P_hat, policy).ravel(), paths(P, policy).ravel())


@step(source=_CHAIN_RULE, relation="==", **_FEW_PATHS | _FULL_SUPPORT)
def path_chain_rule(P: Any, P_hat: Any, policy: Any) -> Any:
    """The KL divergence between a policy's path laws under p̂ and p equals Σ_{h < H−1} Ê^π[KL(p̂, p)]."""
    by_state = occupancy(P_hat, policy) * along(kl(P_hat, P), policy)
    return _path_divergence(P, P_hat, policy), by_state[:-1].sum()


@step(source=_CHAIN_RULE, **_FEW_PATHS | _ON_KL_EVENT)
def path_divergence_below_u(P: Any, P_hat: Any, policy: Any, counts: Any, delta: Any) -> Any:
    """That divergence is at most U, for every policy."""
    divergence, U = _path_divergence(P, P_hat, policy), pinsker_U(P_hat, counts, delta)
    # An unvisited pair on the policy's way makes U infinite, and there is nothing to show.
    reaches_unvisited = ((occupancy(P_hat, policy) > 0) & along(counts == 0, policy))[:-1].any()
    return None if reaches_unvisited else (divergence, U)


# Steps 4 to 8: that divergence bounds the error.


@step("step 4", **_FEW_PATHS | _FULL_SUPPORT)
def stage_divergence(P: Any, P_hat: Any, policy: Any) -> Any:
    """KL(d̂_h, d_h) is at most the divergence between the path laws, at every stage."""
    return kl(occupancy(P_hat, policy), occupancy(P, policy)), _path_divergence(P, P_hat, policy)


@step("step 5", S=(2, 3, 5, 10))
def pinsker(p: Any, q: Any) -> Any:
    """TV(p, q) ≤ √(KL(p, q)/2)."""
    return l1(p, q) / 2, sqrt(kl(p, q) / 2)


@step("step 6", hypotheses="0 ≤ r ≤ 1.")
def error_by_total_variation(P: Any, P_hat: Any, r: Any, policy: Any) -> Any:
    """|V̂^π − V^π| ≤ Σ_{h ≥ 1} TV(d̂_h, d_h) at the start."""
    return errors(P, P_hat, r, policy)[1][0, 0], l1(occupancy(P_hat, policy), occupancy(P, policy))[1:].sum() / 2


@step("step 7", **_ON_KL_EVENT)
def pinsker_error_bound(P: Any, P_hat: Any, r: Any, policy: Any, counts: Any, delta: Any, H: int) -> Any:
    """|V̂^π − V^π| ≤ (H − 1)·√(U/2) at the start."""
    return errors(P, P_hat, r, policy)[1][0, 0], pinsker_bound(pinsker_U(P_hat, counts, delta), H)


@step("step 8", symbolic=True, relation="==", over={"H": Symbol(1)})
def pinsker_stopping_root(epsilon: Any, H: Any) -> Any:
    """(H − 1)·√(U/2) = ε/2 at U = ε²/(2(H − 1)²)."""
    return on_symbols(rf_pinsker.bound, epsilon**2 / (2 * (H - 1) ** 2), H=H), epsilon / 2
