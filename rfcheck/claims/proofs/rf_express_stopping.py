"""RF-Express's stopping time: Theorem 1 of Ménard et al. (2021), pp. 22 and 23, with its constants repaired."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from rfcheck.algorithms import rf_express
from rfcheck.algorithms.context import PlainContext
from rfcheck.claims.proofs.proof import Proof
from rfcheck.claims.proofs.recursions import Express, express_beta, express_bound
from rfcheck.claims.proofs.rf_express_error import ON_KL_EVENT, beta
from rfcheck.claims.stopping_time import STOPPING_TIME
from rfcheck.lemmas import Count, Real, RunState, Symbol, log, mean, on_symbols, sqrt
from rfcheck.lemmas.dense_passes import expected_sum, following
from rfcheck.lemmas.precision import with_math

PROOF = Proof("rf-express-stopping", "The stopping time of RF-Express", rf_express.SOURCE, "rf-express")
PROOFS, step = (PROOF,), PROOF.step
THEOREM = "proof of Theorem 1"
_EPSILON = Real(1e-6, 1, log=True)

# Step 1: on the good events, w is bounded by the pseudo-counts n̄.


@step(
    "Lemma 3",
    hypotheses="n̄ is the sum of the pair's probabilities under the policies played.",
    failure=lambda c: c.delta / 3,
    sides=("n̄/2 − n", "log(3SAH/δ)"),
)
def count_event(run: RunState) -> Any:
    """With probability at least 1 − δ/3, n ≥ n̄/2 − log(3SAH/δ) at every episode and pair."""
    return run.pseudo_counts / 2 - run.counts, math.log(3 * run.S * run.A * run.H / run.delta), run.episodes / 2


@step("equation 17", **ON_KL_EVENT)
def w_under_true_model(P: Any, P_hat: Any, counts: Any, delta: Any, H: int) -> Any:
    """W ≤ 21H²·min(1, β(n)/n) + (1 + 3/H)·p·max W′ at every pair, with the true p."""
    tables = Express(P_hat, counts, delta)
    W, best = tables.W()
    return W, 21 * H**2 * np.minimum(tables.radius, 1) + (1 + 3 / H) * mean(P, following(best))


@step(THEOREM, symbolic=True)
def true_model_growth(x: Any) -> Any:
    """(1 + 3/H)^H ≤ e³. With x = 1/H, that is log(1 + 3x) ≤ 3x."""
    return log(1 + 3 * x), 3 * x


@step(THEOREM, **ON_KL_EVENT)
def w_by_occupancy(P: Any, P_hat: Any, counts: Any, delta: Any, H: int) -> Any:
    """w ≤ 21e³H²·Σ_h E^π[min(1, β(n)/n)], for the policy greedy in W."""
    tables = Express(P_hat, counts, delta)
    W, best = tables.W()
    return best[0, 0], 21 * math.e**3 * H**2 * expected_sum(P, W.argmax(axis=2), np.minimum(tables.radius, 1))


_BETA: dict[str, Any] = {"symbolic": True, "over": {**dict.fromkeys("SAH", Symbol(1)), "delta": Symbol(0, 1)}}


@step(THEOREM, **_BETA)
def rf_express_beta_rises(n: Any, S: Any, A: Any, H: Any, delta: Any) -> Any:
    """The β(n) of RF-Express rises with n."""
    return 0, on_symbols(rf_express.beta, n=n, S=S, A=A, H=H, delta=delta).diff(n)


@step("Lemma 8", **_BETA)
def rf_express_radius_falls(n: Any, S: Any, A: Any, H: Any, delta: Any) -> Any:
    """The β(n)/n of RF-Express falls as n rises: n·β′(n) ≤ β(n)."""
    value = on_symbols(rf_express.beta, n=n, S=S, A=A, H=H, delta=delta)
    return n * value.diff(n), value


@step(
    "Lemma 8",
    hypotheses="n ≥ n̄/2 − log(3SAH/δ); `share` is n̄ over the most that this allows.",
    over={"n": Count(0), "share": Real()},
    cost=2,
)
def pseudo_counts(n: Any, share: Any, S: int, A: int, H: int, delta: Any) -> Any:
    """min(1, β(n)/n) ≤ 4β(n̄)/max(n̄, 1)."""
    pseudo = share * 2 * (n + log(3 * S * A * H / delta))
    left = min(1, express_beta(n, S, A, H, delta) / n) if n > 0 else 1
    return left, 4 * express_beta(pseudo, S, A, H, delta) / max(pseudo, 1)


# Step 2: before the stop the bound is above ε/2, and the sum of w is logarithmic.


@step("Algorithm 1", symbolic=True, relation="==")
def stopping_root(epsilon: Any) -> Any:
    """3e√w + w = ε/2 at √w = (√(9e² + 2ε) − 3e)/2."""
    root = (sqrt(9 * math.e**2 + 2 * epsilon) - 3 * math.e) / 2
    return on_symbols(rf_express.bound, epsilon**2).subs(epsilon, root), epsilon / 2


@step("Algorithm 1", symbolic=True)
def root_is_positive(epsilon: Any) -> Any:
    """That root is at least 0."""
    return 3 * math.e, sqrt(9 * math.e**2 + 2 * epsilon)


@step("Algorithm 1", symbolic=True)
def bound_increases(w: Any) -> Any:
    """3e√w + w rises with w, so RF-Express stops once √w is below that root."""
    return 0, on_symbols(rf_express.bound, w).diff(w)


NOT_STOPPED: dict[str, Any] = {
    "hypotheses": "The stopping rule has not fired: 3e√w + w > ε/2.",
    "over": {"w": Real(1e-16, 100, log=True), "epsilon": _EPSILON},
    "cost": 2,
}


@step("Algorithm 1", **NOT_STOPPED)
def not_stopped(w: Any, epsilon: Any) -> Any:
    """ε/2 ≤ 3e√w + w."""
    return (epsilon / 2, 3 * math.e * sqrt(w) + w) if express_bound(w) > epsilon / 2 else None


_STOPS = frozenset({"error_bound", "stop"})
_BEFORE_STOP: dict[str, Any] = {"failure": 0, "needs": _STOPS, "time_uniform": False}


@step("pp. 7 and 23", corrected_by="before-stop", sides=("ε", "the error bound"), **_BEFORE_STOP)
def before_stop_as_printed(run: RunState) -> Any:
    """ε ≤ 3e√w + w, the error bound, at every episode before τ."""
    return (run.epsilon, run.error_bound) if run.batch > 0 else None


@step("Algorithm 1", sides=("ε/2", "the error bound"), **_BEFORE_STOP)
def before_stop(run: RunState) -> Any:
    """ε/2 ≤ 3e√w + w, the error bound, at every episode before τ."""
    return (run.epsilon / 2, run.error_bound) if run.batch > 0 else None


@step("Lemma 9", hypotheses="0 ≤ u ≤ 1; U_t = u_1 + … + u_t.", over={"u": Real(axes="H")}, cost=2)
def log_sum(u: Any) -> Any:
    """Σ_{t ≤ T} u_{t+1}/max(U_t, 1) ≤ 4·log(U_{T+1} + 1)."""
    totals = u.cumsum()
    return (u / np.maximum(totals - u, 1)).sum(), 4 * log(totals[-1] + 1)


@step(THEOREM, hypotheses="β is that of RF-Express.", failure=0)
def pseudo_count_sum(run: RunState) -> Any:
    """Σ_{t ≤ T} Σ_h E^π[β(n̄)/max(n̄, 1)] ≤ 4·HSA·log(T + 2)·β(T), for every T."""
    if run.batch == 0:
        return None
    for pair in np.ndindex(run.counts.shape):
        if run.occupancy[pair] != 0:
            run.sums[0] += run.occupancy[pair] * beta(run, run.pseudo_counts[pair]) / max(run.pseudo_counts[pair], 1.0)
    T = float(run.episodes)
    return run.sums[0], 4 * run.H * run.S * run.A * math.log(T + 2) * beta(run, T), (T + 1) * run.H * beta(run, T)


# The bound says nothing before about 1e8 episodes, so this sum, like regret, is estimated from batches.
@step(
    THEOREM,
    hypotheses="The algorithm is RF-Express; w solves 3e√w + w = its error bound.",
    failure=lambda c: 2 * c.delta / 3,
    needs=_STOPS,
)
def bonus_sum(run: RunState) -> Any:
    """With probability at least 1 − 2δ/3, Σ_{t ≤ T} w_t ≤ 336e³·H³SA·log(T + 2)·β(T) for every T < τ."""
    if run.batch == 0:
        return None
    w = (2 * run.error_bound / (3 * math.e + math.sqrt(9 * math.e**2 + 4 * run.error_bound))) ** 2
    run.sums[0] += run.batch * w
    T = run.episodes + run.batch - 1.0
    return run.sums[0], 336 * math.e**3 * run.H**3 * run.S * run.A * math.log(T + 2) * beta(run, T), (T + 1) * run.H


# Step 3: solving for τ.

_FAR_ABOVE_ANY_ROOT = 1e100
_ITERATIONS = 30


def _largest_solution(coefficients: Callable[[Any], tuple[Any, Any]]) -> Any:
    """An upper end of the τ ≥ 1 with τ ≤ a·√τ + b, where (a, b) grow slowly with τ. It falls to the largest of them."""
    tau = _FAR_ABOVE_ANY_ROOT
    for _ in range(_ITERATIONS):
        a, b = coefficients(tau)
        tau = max((a + sqrt(a * a + 4 * b)) ** 2 / 4, 1.0)
    return tau


def _inverted(A: Any, B: Any, C: Any, D: Any, E: Any, a: Any, factor: float) -> Any:
    def coefficients(tau: Any) -> tuple[Any, Any]:
        x = log(a * tau)
        return C * sqrt(A * x + B * x * x), D * (A * x + E * x * x)

    c = factor * log(11 * a**2 * (A + E) * (C + D))
    tau = _largest_solution(coefficients)
    return (tau, (C**2 * (A + B) + (D + 2 * sqrt(D) * C) * (A + E)) * c**2 + 1) if tau > 1 else None


_WIDE, _FROM_ONE = Real(1e-3, 1e9, log=True), Real(1, 1e9, log=True)
_INVERSION: dict[str, Any] = {
    "hypotheses": (
        "1 ≤ B ≤ E = excess·B; a ≥ e; τ > 1; τ ≤ C·√(τ(A·x + B·x²)) + D·(A·x + E·x²), with x = log(aτ). "
        "A is the input A_."
    ),
    "over": {
        "A_": _WIDE,
        "B": _FROM_ONE,
        "C": _WIDE,
        "D": _WIDE,
        "excess": _FROM_ONE,
        "a": Real(math.e, 1e3, log=True),
    },
    "cost": 4,
}


@step("Lemma 13, p. 36", corrected_by="inversion", **_INVERSION)
def inversion_as_printed(A_: Any, B: Any, C: Any, D: Any, excess: Any, a: Any) -> Any:
    """τ ≤ C²(A + B)·c² + (D + 2√D·C)(A + E)·c² + 1, with c = (8/5)·log(11a²(A + E)(C + D))."""
    return _inverted(A_, B, C, D, excess * B, a, 8 / 5)


@step("Lemma 13, with the exponent that its proof gives", **_INVERSION)
def inversion(A_: Any, B: Any, C: Any, D: Any, excess: Any, a: Any) -> Any:
    """τ ≤ C²(A + B)·c² + (D + 2√D·C)(A + E)·c² + 1, with c = (8/3)·log(11a²(A + E)(C + D))."""
    return _inverted(A_, B, C, D, excess * B, a, 8 / 3)


def _collected(C: Any, factor: Any) -> Any:
    """What Lemma 13 puts before Z·log²/ε², where equation 19 has C before its root and ε ≤ 1."""
    D = 336 * math.e**3
    return (C**2 + 2 * math.sqrt(D) * C + D) * factor**2


@step("Theorem 1, p. 23", symbolic=True, corrected_by="stopping-constant")
def stopping_constant_as_printed() -> Any:
    """With C = 55e³, D = 336e³ and Lemma 13's 8/5, (C + √D)²·(8/5)² ≤ 5587e⁶."""
    return _collected(55 * math.e**3, 8) / 25, 5587 * math.e**6


@step("Theorem 1, repaired", symbolic=True)
def stopping_constant() -> Any:
    """With C = 55e^(5/2), which is above 3e·√D, and 8/3, (C + √D)²·(8/3)² ≤ 9973e⁶."""
    C = 55 * math.e**2 * math.sqrt(math.e)
    return [3 * math.e * math.sqrt(336 * math.e**3), _collected(C, 8) / 9], [C, 9973 * math.e**6]


def stopping_time_as_proved(c: Any) -> float:
    """9973e⁶·(4Z/ε²)·log²(2e¹⁸Z/ε) + 1, with Z = H³SA·(log(3SAH/δ) + S)."""
    Z = c.H**3 * c.S * c.A * (math.log(3 * c.S * c.A * c.H / c.delta) + c.S)
    return 9973 * math.e**6 * 4 * Z / c.epsilon**2 * math.log(2 * math.e**18 * Z / c.epsilon) ** 2 + 1


_as_stated, _as_proved = with_math(rf_express.stopping_time_bound), with_math(stopping_time_as_proved)
_LAST_STEP: dict[str, Any] = {
    "hypotheses": "ε ≤ 1; M = H³SA·log(τ + 1)·β(τ − 1); Z = H³SA·(log(3SAH/δ) + S).",
    "over": {"epsilon": _EPSILON, "delta": Real(1e-30, 0.999, log=True)},
    "S": (1, 2, 5, 30, 1000),
    "A": (1, 2, 5),
    "H": (1, 2, 3, 5, 10, 30, 100),
    "cost": 4,
}


def _last_step(c: PlainContext, summed: Any, C: float, bound: Callable[[Any], Any]) -> Any:
    def coefficients(tau: Any) -> tuple[Any, Any]:
        M = c.H**3 * c.S * c.A * log(tau + 1) * express_beta(tau - 1, c.S, c.A, c.H, c.delta)
        return C * sqrt(M) / summed, 336 * math.e**3 * M / summed

    return _largest_solution(coefficients), bound(c)


@step("equation 19, p. 23", corrected_by="tau-bound", **_LAST_STEP)
def tau_bound_as_printed(S: int, A: int, H: int, delta: Any, epsilon: Any) -> Any:
    """If ε·τ ≤ 55e³·√(τM) + 336e³·M, then τ is at most the theorem's bound."""
    c = PlainContext(S=S, A=A, H=H, delta=delta, epsilon=epsilon)
    return _last_step(c, epsilon, 55 * math.e**3, _as_stated)


@step("equation 19, p. 23, with the stopping rule's ε/2", corrected_by="tau-bound", **_LAST_STEP)
def tau_bound_from_stopping_rule(S: int, A: int, H: int, delta: Any, epsilon: Any) -> Any:
    """If (ε/2)·τ ≤ 55e³·√(τM) + 336e³·M, which is all that the stopping rule gives, τ is within the theorem's bound."""
    c = PlainContext(S=S, A=A, H=H, delta=delta, epsilon=epsilon)
    return _last_step(c, epsilon / 2, 55 * math.e**3, _as_stated)


@step("equation 19, repaired", **_LAST_STEP)
def tau_bound(S: int, A: int, H: int, delta: Any, epsilon: Any) -> Any:
    """If (ε/2)·τ ≤ 55e^(5/2)·√(τM) + 336e³·M, then τ ≤ 9973e⁶·(4Z/ε²)·log²(2e¹⁸Z/ε) + 1."""
    c = PlainContext(S=S, A=A, H=H, delta=delta, epsilon=epsilon)
    return _last_step(c, epsilon / 2, 55 * math.e**2.5, _as_proved)


_AS_PROVED = f"{PROOF.source}, {THEOREM}, repaired as in docs/findings.md"
STOPPING_TIME_AS_PROVED = PROOF.add(
    replace(
        STOPPING_TIME,
        id="stopping-time-as-proved",
        statement="With probability at least 1 − δ, τ ≤ 9973e⁶·(4Z/ε²)·log²(2e¹⁸Z/ε) + 1.",
        hypotheses="The algorithm is RF-Express; ε ≤ 1; Z = H³SA·(log(3SAH/δ) + S).",
    ).under(replace(rf_express.STOPPING_TIME, bound=stopping_time_as_proved, source=_AS_PROVED))
)
PROOF.add(STOPPING_TIME)
