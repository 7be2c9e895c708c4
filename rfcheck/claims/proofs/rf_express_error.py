"""RF-Express's error bound: Lemma 1 of Ménard et al. (2021). Episodes start in state 0."""

import math
from typing import Any

import numpy as np

from rfcheck.algorithms import rf_express
from rfcheck.claims.proofs.proof import Proof
from rfcheck.claims.proofs.recursions import Express, errors, express_bound, express_radius
from rfcheck.lemmas import Count, Distribution, KLBall, Real, RunState, kl, l1, log, mean, on_symbols, sqrt, variance
from rfcheck.lemmas.dense_passes import along, backward, expected_sum, following, optimal_values, paths, policy_values

PROOF = Proof("rf-express-error", "The error bound of RF-Express", rf_express.SOURCE, "rf-express")
PROOFS, step = (PROOF,), PROOF.step
SKETCH, APPENDIX = "section 3.2", "Appendix C"

# Lemma 3: the good event is likely.


def beta(run: RunState, n: Any) -> Any:
    """β(n), for one count or a table of them."""
    return math.log(3 * run.S * run.A * run.H / run.delta) + run.S * np.log(8 * math.e * (n + 1))


@step(
    "Lemma 3",
    hypotheses="β(n) = log(3SAH/δ) + S·log(8e(n + 1)).",
    failure=lambda c: c.delta / 3,
    sides=("n·KL(p̂, p)", "β(n)"),
)
def kl_event(run: RunState) -> Any:
    """With probability at least 1 − δ/3, KL(p̂, p) ≤ β(n)/n at every episode and visited pair."""
    return run.kl_error * run.counts, beta(run, run.counts)


ON_KL_EVENT: dict[str, Any] = {
    "over": {"P_hat": KLBall(express_radius, unvisited="uniform")},
    "hypotheses": "KL(p̂, p) ≤ β(n)/n at every visited pair; p̂ is uniform elsewhere.",
}

# Lemmas 10 to 12, on two distributions. They are homogeneous in b, so f and g lie in [0, 1].

_PAIR: dict[str, Any] = {"hypotheses": "0 ≤ f, g ≤ b; KL(p, q) ≤ α.", "S": (2, 3, 5, 10)}


@step("Lemma 10", **_PAIR)
def bernstein_transport(p: Any, q: Any, f: Any) -> Any:
    """|p·f − q·f| ≤ √(2·Var_q(f)·α) + (2/3)·b·α."""
    alpha = kl(p, q)
    return None if alpha == math.inf else (abs(mean(p - q, f)), sqrt(2 * variance(q, f) * alpha) + 2 * alpha / 3)


@step("Lemma 11", **_PAIR)
def variance_to_estimate(p: Any, q: Any, f: Any) -> Any:
    """Var_q(f) ≤ 2·Var_p(f) + 4b²·α."""
    return variance(q, f), 2 * variance(p, f) + 4 * kl(p, q)


@step("Lemma 11", **_PAIR)
def variance_from_estimate(p: Any, q: Any, f: Any) -> Any:
    """Var_p(f) ≤ 2·Var_q(f) + 4b²·α."""
    return variance(p, f), 2 * variance(q, f) + 4 * kl(p, q)


@step("Lemma 12", **_PAIR)
def variance_of_another_function(p: Any, f: Any, g: Any) -> Any:
    """Var_p(f) ≤ 2·Var_p(g) + 2b·p·|f − g|."""
    return variance(p, f), 2 * variance(p, g) + 2 * mean(p, abs(f - g))


@step("Lemma 12", **_PAIR)
def variance_by_l1(p: Any, q: Any, f: Any) -> Any:
    """Var_q(f) ≤ Var_p(f) + 3b²·‖p − q‖₁."""
    return variance(q, f), variance(p, f) + 3 * l1(p, q)


# Step 1: on the event, the error obeys a recursion.


@step(SKETCH)
def error_recursion(P: Any, P_hat: Any, r: Any, policy: Any) -> Any:
    """ê ≤ |(p̂ − p)·V^π′| + p̂·ê′ at every pair, where ê = |Q̂^π − Q^π|."""
    error, later = errors(P, P_hat, r, policy)
    return error, abs(mean(P_hat - P, following(policy_values(P, r, policy)))) + mean(P_hat, following(later))


@step(APPENDIX, **ON_KL_EVENT)
def one_step_bound(P: Any, P_hat: Any, r: Any, policy: Any, counts: Any, delta: Any) -> Any:
    """ê ≤ 3√(v·B) + 15H²β(n)/n + (1 + 1/H)·p̂·ê′, with v = Var_p̂(V̂^π′)/H² and B = min(1, H²β(n)/n)."""
    (error, later), tables = errors(P, P_hat, r, policy), Express(P_hat, counts, delta)
    return error, tables.spread(r, policy) + tables.bonus + tables.growth * mean(P_hat, following(later))


@step("equation 2", **ON_KL_EVENT)
def error_below_z(P: Any, P_hat: Any, r: Any, policy: Any, counts: Any, delta: Any) -> Any:
    """ê ≤ Z, where Z = min(H, 3√(v·B) + 15H²β(n)/n + (1 + 1/H)·p̂·Z′)."""
    return errors(P, P_hat, r, policy)[0], Express(P_hat, counts, delta).Z(r, policy)[0]


# Step 2: Z splits into Y, which has the reward, and W, which does not. The law of total variance bounds Y.


@step("equation 3")
def split_into_y_and_w(P_hat: Any, r: Any, policy: Any, counts: Any, delta: Any) -> Any:
    """Z ≤ Y + W^π at every pair."""
    tables = Express(P_hat, counts, delta)
    return tables.Z(r, policy)[0], tables.Y(r, policy)[0] + tables.W(policy)[0]


def _summed_variances(P: Any, r: Any, policy: Any) -> Any:
    return expected_sum(P, policy, variance(P, following(policy_values(P, r, policy))))


@step("Lemma 7", hypotheses="The policy and rewards are deterministic.", relation="==", S=(2, 3, 4), H=(1, 2, 3, 5))
def total_variance(P: Any, r: Any, policy: Any) -> Any:
    """The variance of the return, over all paths, equals Σ_h E^π[Var_p(V^π′)]."""
    returns = sum(np.ix_(*along(r, policy)))
    return variance(paths(P, policy).ravel(), np.ravel(returns)), _summed_variances(P, r, policy)


@step(SKETCH)
def variances_sum_to_h_squared(P: Any, r: Any, policy: Any, H: int) -> Any:
    """Σ_h E^π[Var_p(V^π′)] ≤ H²."""
    return _summed_variances(P, r, policy), H**2


@step(APPENDIX, symbolic=True)
def growth(x: Any) -> Any:
    """(1 + 1/H)^H ≤ e. With x = 1/H, that is log(1 + x) ≤ x."""
    return log(on_symbols(rf_express.growth, H=1 / x)), x


@step(APPENDIX)
def y_by_cauchy_schwarz(P_hat: Any, r: Any, policy: Any, counts: Any, delta: Any) -> Any:
    """Y ≤ 3e·√(Σ_h Ê^π[B]) at the start."""
    tables = Express(P_hat, counts, delta)
    return tables.Y(r, policy)[1][0, 0], 3 * math.e * sqrt(expected_sum(P_hat, policy, tables.B))


# Step 3: clipping.


@step(APPENDIX)
def b_below_w(P_hat: Any, policy: Any, counts: Any, delta: Any) -> Any:
    """Σ_h Ê^π[B] ≤ W^π at the start."""
    tables = Express(P_hat, counts, delta)
    return expected_sum(P_hat, policy, tables.B), tables.W(policy)[1][0, 0]


@step(APPENDIX)
def y_below_root_w(P_hat: Any, r: Any, policy: Any, counts: Any, delta: Any) -> Any:
    """Y ≤ 3e·√W^π at the start."""
    tables = Express(P_hat, counts, delta)
    return tables.Y(r, policy)[1][0, 0], 3 * math.e * sqrt(tables.W(policy)[1][0, 0])


@step(APPENDIX)
def w_of_policy(P_hat: Any, policy: Any, counts: Any, delta: Any) -> Any:
    """W^π ≤ W at every pair."""
    tables = Express(P_hat, counts, delta)
    return tables.W(policy)[0], tables.W()[0]


# Lemma 1, and the PAC half of Theorem 1.


@step("Lemma 1", **ON_KL_EVENT)
def error_lemma(P: Any, P_hat: Any, r: Any, policy: Any, counts: Any, delta: Any) -> Any:
    """|V̂^π − V^π| ≤ 3e√w + w at the start, with w = max W there."""
    return errors(P, P_hat, r, policy)[1][0, 0], express_bound(Express(P_hat, counts, delta).W()[1][0, 0])


# W is capped at H, so the term outside the root matters only when H is in the hundreds. One stage stands for all.
LONG_HORIZONS: dict[str, Any] = {
    "over": {
        "P": Distribution("1SA"),
        "counts": Count(0, axes="1SA"),
        "P_hat": KLBall(express_radius, axes="1SA", unvisited="uniform"),
        "r": Real(axes="1SA"),
    },
    "hypotheses": ON_KL_EVENT["hypotheses"] + " Every stage is the same.",
    "S": (2, 4, 8),
    "A": 1,
    "H": (3, 10, 30, 100, 300),
    "cost": 6,
}


def error_and_w(P: Any, P_hat: Any, r: Any, counts: Any, delta: Any, H: int) -> Any:
    P, P_hat, r, counts = (table.repeat(H, axis=0) for table in (P, P_hat, r, counts))
    only_policy = np.zeros(r.shape[:2], np.int64)
    return errors(P, P_hat, r, only_policy)[1][0, 0], Express(P_hat, counts, delta).W(only_policy)[1][0, 0]


@step("Lemma 1", **LONG_HORIZONS)
def error_lemma_long_horizons(P: Any, P_hat: Any, r: Any, counts: Any, delta: Any, H: int) -> Any:
    """|V̂^π − V^π| ≤ 3e√w + w at the start, for H up to 300."""
    error, w = error_and_w(P, P_hat, r, counts, delta, H)
    return error, express_bound(w)


@step("Lemma 1, with its proof started from any pair", **ON_KL_EVENT)
def error_lemma_at_every_pair(P: Any, P_hat: Any, r: Any, policy: Any, counts: Any, delta: Any) -> Any:
    """ê ≤ 3e√W + W at every stage, state and action, each with its own W."""
    return errors(P, P_hat, r, policy)[0], express_bound(Express(P_hat, counts, delta).W()[0])


@step("proof of Theorem 1", hypotheses="π̂ is optimal for (p̂, r).")
def sufficient_condition(P: Any, P_hat: Any, r: Any) -> Any:
    """V* − V^π̂ ≤ 2·max |V̂^π − V^π| over π* and π̂, so errors of at most ε/2 give an ε-optimal policy."""
    best, planned = (backward(kernel, r)[0].argmax(axis=2) for kernel in (P, P_hat))
    worst = max(errors(P, P_hat, r, policy)[1][0, 0] for policy in (best, planned))
    return optimal_values(P, r)[0, 0] - policy_values(P, r, planned)[0, 0], 2 * worst
