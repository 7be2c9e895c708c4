"""The regret bound of UCB-VI, in the order of Wang's Lecture 9. L = log(SAHK/δ), and episodes start in state 0."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from rfcheck.algorithms import ucbvi
from rfcheck.claims.proofs.proof import Proof
from rfcheck.claims.proofs.recursions import hoeffding_bonus, upper_values
from rfcheck.claims.regret import REGRET
from rfcheck.lemmas import (
    Choice,
    Count,
    Real,
    RunState,
    Symbol,
    l1,
    log,
    mean,
    on_symbols,
    optimal_values,
    policy_values,
    sqrt,
)
from rfcheck.lemmas.confidence import Ball
from rfcheck.lemmas.dense_passes import expected_sum, following
from rfcheck.lemmas.inputs import Distribution, Known
from rfcheck.oracles.crossing import l1_crossing

PROOF = Proof("ucbvi-regret", "The regret of UCB-VI", ucbvi.SOURCE, "ucbvi")
PROOFS, step = (PROOF,), PROOF.step
THEOREM = "proof of Theorem 1"


def has_budget(c: Any) -> bool:
    """L needs a K."""
    return hasattr(c, "K")


def lecture_log(c: Any) -> float:
    """L."""
    return math.log(c.S * c.A * c.H * c.K / c.delta)


# The estimate, and Lemmas 2 and 3: the good events are likely.

EPISODES: dict[str, Any] = {"over": {"visited": Choice("A", "H"), "reached": Choice("S", "H")}, "A": 2, "S": (2, 3)}


@step("section 9.2.1", relation="==", **EPISODES)
def counts_agree(visited: Any, reached: Any, S: int) -> Any:
    """Σ N(s, a, s′) = N(s, a), when both count the same episodes."""
    return sum(np.sum(visited * (reached == s)) for s in range(S)), visited.sum()


@step(source="Weissman et al. (2003), as in Qian et al. (2018), Proposition 1", hypotheses="n is fixed; S ≥ 2.")
def l1_weissman(p_hat: Any, p: Any, n: Any, S: int, delta: Any) -> Any:
    """With probability at least 1 − δ, ‖p̂ − p‖₁ ≤ √(2·log((2^S − 2)/δ)/n)."""
    return l1(p_hat, p), sqrt(2 * (S * math.log(2) + log((1 - 2.0 ** (1 - S)) / delta)) / n)


@step(
    source="Agrawal and Jia (2017), Lemma C.2, as in Qian et al. (2018), Lemma 3, p. 2",
    hypotheses="n is fixed.",
    corrected_by="l1-weissman",
)
def l1_dimension_free(p_hat: Any, p: Any, n: Any, delta: Any) -> Any:
    """With probability at least 1 − δ, ‖p̂ − p‖₁ ≤ √(2·log(1/δ)/n)."""
    return l1(p_hat, p), sqrt(2 * log(1 / delta) / n)


@step(
    "Lemma 2",
    hypotheses="S = 2. The probability is exact, and `share` is one cell's share of δ, δ/(SAH).",
    over={"K": Count(1, 100), "share": Real(1e-4, 0.5, log=True)},
    S=2,
    cost=8,
)
def l1_event_two_states(p: Any, K: Any, share: Any) -> Any:
    """One cell's ‖p̂ − p‖₁ passes √(SL/n) for some n ≤ K with probability at most δ/(SAH)."""
    return l1_crossing(p, int(K), lambda n: math.sqrt(2 * math.log(K / share) / n)), share


@step("Lemma 2", applies=has_budget, sides=("‖p̂ − p‖₁", "√(SL/n)"))
def l1_event(run: RunState) -> Any:
    """With probability at least 1 − δ, ‖p̂ − p‖₁ ≤ √(SL/n) at every episode and visited pair."""
    return run.l1_error, np.sqrt(run.S * lecture_log(run) / run.counts), 2.0


@step("Lemma 3", applies=has_budget, sides=("|(p̂ − p)·V*′|", "H·√(L/n)"))
def optimal_value_event(run: RunState) -> Any:
    """With probability at least 1 − δ, |(p̂ − p)·V*′| ≤ H·√(L/n) at every episode and visited pair."""
    return np.abs(run.optimal_error), run.H * np.sqrt(lecture_log(run) / run.counts), float(run.H)


# Lemma 4: on the event of Lemma 3, the values are optimistic.


class _Lemma3(Ball):
    """|(p̂ − p)·V*′| ≤ radius."""

    @property
    def needs(self) -> tuple[str, ...]:
        return (*super().needs, "r")

    def distance(self, rows: Any, known: Known) -> Any:
        return abs(mean(rows - known["P"], following(optimal_values(known["P"], known["r"]))))


ON_LEMMA_3: dict[str, Any] = {
    "over": {"K": Count(), "P_hat": _Lemma3(hoeffding_bonus, unvisited="zero")},
    "hypotheses": "The event of Lemma 3.",
}


@step("Lemma 4", **ON_LEMMA_3)
def optimism_on_event(P: Any, P_hat: Any, r: Any, counts: Any, K: Any, delta: Any) -> Any:
    """V* ≤ V̂ at every stage and state."""
    return optimal_values(P, r), upper_values(P_hat, r, counts, hoeffding_bonus(counts, K, delta))[1]


# One episode loses at most its bonuses.


@step(THEOREM, over={"r_hat": Real(axes="HSA")}, relation="==")
def simulation_lemma(P: Any, P_hat: Any, r: Any, r_hat: Any, policy: Any) -> Any:
    """V̂^π − V^π = Σ_h E^π[r̂ − r + (p̂ − p)·V̂^π′], for any two models."""
    V_hat = policy_values(P_hat, r_hat, policy)
    terms = r_hat - r + mean(P_hat - P, following(V_hat))
    return V_hat[0, 0] - policy_values(P, r, policy)[0, 0], expected_sum(P, policy, terms)


@step(
    THEOREM,
    hypotheses="Every pair has been visited; π is greedy in Q̂.",
    over={"K": Count(), "counts": Count(axes="HSA"), "P_hat": Distribution("HSA")},
)
def simulation_step(P: Any, P_hat: Any, r: Any, counts: Any, K: Any, delta: Any) -> Any:
    """V̂ − V^π ≤ Σ_h E^π[b + (p̂ − p)·V̂′], for the capped V̂."""
    bonus = hoeffding_bonus(counts, K, delta)
    Q, V_hat = upper_values(P_hat, r, counts, bonus)
    policy, terms = Q.argmax(axis=2), bonus + mean(P_hat - P, following(V_hat))
    return V_hat[0, 0] - policy_values(P, r, policy)[0, 0], expected_sum(P, policy, terms)


@step(THEOREM)
def holder(p: Any, q: Any, f: Any) -> Any:
    """(p − q)·f ≤ ‖p − q‖₁·‖f‖∞."""
    return mean(p - q, f), l1(p, q) * f.max()


class _Lemmas2And3(_Lemma3):
    """Lemma 2's radius is Lemma 3's times √S/H."""

    def distance(self, rows: Any, known: Known) -> Any:
        return np.maximum(super().distance(rows, known), l1(rows, known["P"]) * known["H"] / math.sqrt(known["S"]))


_ON_BOTH: dict[str, Any] = {
    "over": {"K": Count(), "P_hat": _Lemmas2And3(hoeffding_bonus, unvisited="zero")},
    "hypotheses": "The events of Lemmas 2 and 3; δ ≤ 1/2; π is greedy in Q̂; n is at least 1.",
}


def _regret_and_bonuses(P: Any, P_hat: Any, r: Any, counts: Any, K: Any, delta: Any) -> Any:
    bonus = hoeffding_bonus(counts, K, delta)
    policy = upper_values(P_hat, r, counts, bonus)[0].argmax(axis=2)
    return optimal_values(P, r)[0, 0] - policy_values(P, r, policy)[0, 0], expected_sum(P, policy, bonus)


@step(THEOREM, **_ON_BOTH)
def episode_regret_on_event(P: Any, P_hat: Any, r: Any, counts: Any, K: Any, delta: Any, S: int) -> Any:
    """V* − V^π ≤ Σ_h E^π[2H·√(SL/n)]."""
    regret, bonuses = _regret_and_bonuses(P, P_hat, r, counts, K, delta)
    return regret, 2 * math.sqrt(S) * bonuses


@step(
    THEOREM, hypotheses="The algorithm is UCB-VI; n is at least 1.", failure=lambda c: 2 * c.delta, applies=has_budget
)
def episode_regret(run: RunState) -> Any:
    """With probability at least 1 − 2δ, V* − V^π ≤ Σ_h E^π[2H·√(SL/n)] in every episode."""
    if run.batch == 0:
        return None
    widths = 0.0
    for pair in np.ndindex(run.counts.shape):
        if run.occupancy[pair] != 0:
            widths += float(run.occupancy[pair]) / math.sqrt(max(float(run.counts[pair]), 1.0))
    return run.loss, 2 * run.H * math.sqrt(run.S * lecture_log(run)) * widths, float(run.H)


# The bonuses add up to 2H·√(SAK).


@step(THEOREM, over={"n": Count(1, 2000)}, cost=4)
def inverse_root_sum(n: Any) -> Any:
    """Σ_{i ≤ n} 1/√i ≤ 2√n."""
    return (1 / sqrt(n - np.arange(int(n)))).sum(), 2 * sqrt(n)


@step(THEOREM, hypotheses="n is the count before the visit, and N the count so far.", failure=0)
def visit_sum(run: RunState) -> Any:
    """The sum over episodes and stages of 1/√max(n, 1) is at most the sum over pairs of 2√N."""
    for pair in np.ndindex(run.counts.shape):
        if run.new_counts[pair] > 0:
            N, n = run.counts[pair], run.counts[pair] - run.new_counts[pair]
            run.sums[0] += run.new_counts[pair] / math.sqrt(max(float(n), 1.0))
            run.sums[1] += 2 * (N - n) / (math.sqrt(N) + math.sqrt(n))  # the growth of 2√N
    return run.sums[0], run.sums[1], float(run.episodes * run.H)


@step(THEOREM, over={"visits": Count(0, axes="SA")}, cost=2)
def cauchy_schwarz(visits: Any) -> Any:
    """Σ_{s,a} √N(s, a) ≤ √(SA·Σ_{s,a} N(s, a))."""
    return sqrt(visits).sum(), sqrt(visits.size * visits.sum())


# Theorem 1. The proof reaches twice the constant that is stated, and centring V̂′ wins that back for S ≥ 4.


def regret_as_proved(c: Any) -> float:
    """4H²S·√(AKL) + 2δKH."""
    return 4 * c.H**2 * c.S * math.sqrt(c.A * c.K * lecture_log(c)) + 2 * c.delta * c.K * c.H


_SIZES: dict[str, Any] = {"symbolic": True, "relation": "==", "over": dict.fromkeys("SAHK", Symbol(1))}


@step(THEOREM, symbolic=True, relation="==")
def regret_collected(S: Any, A: Any, H: Any, K: Any, delta: Any) -> Any:
    """2H√(SL)·2H√(SAK) + 2δKH = 4H²S·√(AKL) + 2δKH."""
    c = {"S": S, "A": A, "H": H, "K": K, "delta": delta}
    per_visit = 2 * sqrt(S) * on_symbols(ucbvi.bonus, n=1, **c)
    return per_visit * 2 * H * sqrt(S * A * K) + 2 * delta * K * H, on_symbols(regret_as_proved, **c)


def _proved_and_stated(**c: Any) -> Any:
    delta = on_symbols(ucbvi.regret_delta, **c)
    return on_symbols(regret_as_proved, delta=delta, **c), on_symbols(ucbvi.regret_bound, **c)


@step("Theorem 1", corrected_by="regret-constant", **_SIZES)
def regret_constant_as_stated(S: Any, A: Any, H: Any, K: Any) -> Any:
    """At δ = 1/(KH), the proof's last line is Theorem 1's bound."""
    return _proved_and_stated(S=S, A=A, H=H, K=K)


@step(THEOREM, **_SIZES)
def regret_constant(S: Any, A: Any, H: Any, K: Any) -> Any:
    """At δ = 1/(KH), the proof's last line is twice Theorem 1's bound, plus 2."""
    proved, stated = _proved_and_stated(S=S, A=A, H=H, K=K)
    return proved, 2 * stated + 2


@step(source="docs/findings.md", **_ON_BOTH)
def episode_regret_centred(P: Any, P_hat: Any, r: Any, counts: Any, K: Any, delta: Any, S: int) -> Any:
    """V* − V^π ≤ Σ_h E^π[(1 + √S/2)·H·√(L/n)], since V̂′ may be centred before Hölder's inequality."""
    regret, bonuses = _regret_and_bonuses(P, P_hat, r, counts, K, delta)
    return regret, (1 + math.sqrt(S) / 2) * bonuses


@step(source="docs/findings.md", symbolic=True, over={"S": Symbol(4)})
def centring_halves(S: Any) -> Any:
    """1 + √S/2 ≤ √S for S ≥ 4, which halves the proof's constant."""
    return 1 + sqrt(S) / 2, sqrt(S)


_AS_PROVED = f"{PROOF.source}, {THEOREM}"
REGRET_AS_PROVED = PROOF.add(
    replace(
        REGRET,
        id="regret-as-proved",
        statement="The expected regret over K episodes is at most 4H²S·√(AKL) + 2δKH.",
        hypotheses="The algorithm is UCB-VI, at δ = 1/(KH).",
        needs=frozenset({"upper"}),
    ).under(replace(ucbvi.REGRET, bound=regret_as_proved, applies=has_budget, source=_AS_PROVED))
)
PROOF.add(REGRET)
