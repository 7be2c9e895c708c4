"""Li, Shi, Chen, Chi and Wei (2024), Settling the sample complexity of model-based offline reinforcement learning.

Pages are those of the revision of February 2024. Inequality (119) is entered for a dataset whose n samples all come
from one pair, and at H = 1: a larger H only scales V and replaces δ by δ/H.
"""

import math

import numpy as np

import rfcheck
from rfcheck.lemmas import Real, policy_values, variance

C_B = 16  # the least that Theorem 6 allows


def four_delta(delta):
    return 4 * delta


def variance_sides(p_hat, p, V, n, delta):
    return variance(p_hat, V), 2 * variance(p, V) + 5 * math.log(n / delta) / (3 * n)


@rfcheck.lemma(source="Lemma 8, (119), p. 33", over={"V": Real(-1, 1, "S")}, failure=four_delta)
def variance_as_printed(p_hat, p, V, n, delta):
    """If ‖V‖∞ ≤ 1, then with probability 1 − 4δ, Var(p̂, V) ≤ 2·Var(p, V) + 5·log(n/δ)/(3n)."""
    return variance_sides(p_hat, p, V, n, delta)


@rfcheck.lemma(source="(119), repaired", over={"V": Real(0, 1, "S")}, failure=four_delta)
def variance_repaired(p_hat, p, V, n, delta):
    """If 0 ≤ V ≤ 1, then with probability 1 − 4δ, Var(p̂, V) ≤ 2·Var(p, V) + 5·log(n/δ)/(3n)."""
    return variance_sides(p_hat, p, V, n, delta)


def count_sides(x, c_b):
    """Case 2 of the proof of Theorem 6. x is K·d(s, a) in units of the logarithm, and (129) is homogeneous in those."""
    if x <= 4 * c_b:
        return None
    return x / 16 + 5 * math.sqrt(x), x / 8


@rfcheck.lemma(source="(129), p. 35, at Theorem 6's c_b", over={"x": Real(1, 1e9, log=True)})
def count_at_16(x):
    """If x > 4·c_b with c_b = 16, then x/8 − 5√x ≥ x/16."""
    return count_sides(x, C_B)


@rfcheck.lemma(source="(129), repaired", over={"x": Real(1, 1e9, log=True)})
def count_at_1600(x):
    """If x > 4·c_b with c_b = 1600, then x/8 − 5√x ≥ x/16."""
    return count_sides(x, 1600)


def vi_lcb(P_hat, r, counts, delta, c_b):
    """Algorithm 2, p. 17, with the penalty (55). Gives V̂ and its greedy policy, both of shape (H, S)."""
    H, S, _ = r.shape
    log_term = math.log(max(counts.sum(), 1) * H / delta)
    V, policy = np.zeros((H + 1, S)), np.zeros((H, S), dtype=int)
    for h in reversed(range(H)):
        rate = c_b * log_term / np.maximum(counts[h], 1)
        penalty = np.minimum(np.sqrt(rate * variance(P_hat[h], V[h + 1])) + H * rate, H)
        penalty = np.where(counts[h] > 0, penalty, H)
        Q = np.maximum(r[h] + P_hat[h] @ V[h + 1] - penalty, 0)
        V[h], policy[h] = Q.max(axis=1), Q.argmax(axis=1)
    return V[:H], policy


# Offline data needs no run. The search chooses the dataset's `counts`, and each row of `P_hat` is then drawn from that
# many independent transitions of `P`, as Theorem 6 assumes.
@rfcheck.lemma(source="(121), p. 34", constants={"c_b": C_B}, failure=four_delta)
def pessimism(P, P_hat, r, counts, delta, H, c_b):
    """With probability 1 − 4δ, VI-LCB's V̂ is at most the true value of its policy, at every stage and state."""
    V, policy = vi_lcb(P_hat, r, counts, delta, c_b)
    return V, policy_values(P, r, policy)[:H]
