"""Al-Marjani, Tirinzoni and Kaufmann (2023), Active coverage for PAC reinforcement learning.

Pages are those of PMLR 195. Lemma 16 is stated on the event KL(p̂, p) ≤ α = β(n, δ)/n, so it is deterministic: the
search may put the estimate `q` anywhere in that ball. `f` is the value function, in [0, 1].
"""

import math

import rfcheck
from rfcheck.lemmas import KLBall, variance


def radius(n, delta, S, A, H):
    """α = β(n, δ)/n, with β(n, δ) = log(2SAH/δ) + S·log(8e(n + 1))."""
    return (math.log(2 * S * A * H / delta) + S * math.log(8 * math.e * (n + 1))) / n


EVENT = {"q": KLBall(radius, around="p", axes="")}


@rfcheck.lemma(source="Lemma 16, p. 30", over=EVENT)
def sum_as_printed(p, q, f, n, delta, S, A, H):
    """|(p − p̂)·V| ≤ √(2·Var(p̂, V)·α) + 2α/3."""
    alpha = radius(n, delta, S, A, H)
    return abs((p - q) @ f), math.sqrt(2 * variance(q, f) * alpha) + 2 * alpha / 3


@rfcheck.lemma(source="Lemma 16, p. 30", over=EVENT)
def max_as_printed(p, q, f, n, delta, S, A, H):
    """|(p − p̂)·V| ≤ max(√(8·Var(p̂, V)·α), 4α/3)."""
    alpha = radius(n, delta, S, A, H)
    return abs((p - q) @ f), max(math.sqrt(8 * variance(q, f) * alpha), 4 * alpha / 3)


@rfcheck.lemma(source="Lemma 16, repaired", over=EVENT)
def repaired(p, q, f, n, delta, S, A, H):
    """|(p − p̂)·V| ≤ √(2·Var(p̂, V)·α) + α ≤ max(√(8·Var(p̂, V)·α), 2α)."""
    alpha = radius(n, delta, S, A, H)
    root = math.sqrt(2 * variance(q, f) * alpha)
    return {"error": abs((p - q) @ f), "sum": root + alpha, "max": max(2 * root, 2 * alpha)}
