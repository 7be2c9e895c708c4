"""RF-Joint: reward-free exploration with one martingale for each policy and reward, over all stages at once.

docs/rf-joint.md has the theorem and its proof. Tables are over the stages h < H − 1, whose transitions matter.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from rfcheck import Guarantee, Planner

SOURCE = "docs/rf-joint.md"
KL_SHARE = 0.1  # of δ, for the KL ball of each pair
OCTAVES = 8  # the mixtures' scales are τ = 2^k·ε/H, for k from −OCTAVES to OCTAVES


def kl_radii(n: np.ndarray, delta: float) -> np.ndarray:
    """β(n)/n, as in RF-Pinsker. It is ∞ at an unvisited pair."""
    stages, S, A = n.shape
    beta = math.log(stages * S * A / (KL_SHARE * delta)) + (S - 1) * (1 + np.log1p(n / (S - 1)))
    return np.where(n > 0, beta / np.maximum(n, 1.0), math.inf)


def largest_sum(p: np.ndarray, costs: np.ndarray, start: int, policy: np.ndarray) -> float:
    """max_π Ê^π[Σ costs], for costs of at least 0 and with 0·∞ = 0. It leaves a policy that attains it in `policy`."""
    stages, S, A = costs.shape
    V = np.zeros((stages + 1, S))
    for h in range(stages - 1, -1, -1):
        for s in range(S):
            policy[h, s] = 0
            for a in range(A):
                total = costs[h, s, a]
                for t in range(S):
                    if p[h, s, a, t] > 0:
                        total += p[h, s, a, t] * V[h + 1, t]
                if total > V[h, s]:
                    V[h, s], policy[h, s] = total, a
    return V[0, start]


def coupled(x: np.ndarray, y: np.ndarray, D: np.ndarray) -> float:
    """A bound on |(x − y)·V|, given |V(s) − V(t)| ≤ D[s, t]. What x and y do not share is coupled independently."""
    total, mass = 0.0, 0.0
    for s in range(len(x)):
        if x[s] > y[s]:
            mass += x[s] - y[s]
            for t in range(len(x)):
                total += (x[s] - y[s]) * max(y[t] - x[t], 0.0) * D[s, t]
    return total / mass if mass > 0 else 0.0


def deviation(x: np.ndarray, D: np.ndarray) -> float:
    """A bound on the deviation under x of V = r + w, given r in [0, 1] and |w(s) − w(t)| ≤ D[s, t] − 1."""
    heaviest, widest, of_V, of_w = 0.5, 1.0, 0.0, 0.0
    for s in range(len(x)):
        heaviest = max(heaviest, x[s])
        for t in range(s if x[s] > 0 else 0):
            if x[t] > 0:
                widest = max(widest, D[s, t])
                of_V += x[s] * x[t] * D[s, t] ** 2
                of_w += x[s] * x[t] * (D[s, t] - 1) ** 2
    of_r = math.sqrt(max(heaviest * (1 - heaviest), 0.0))
    return min(widest * of_r, math.sqrt(of_V), of_r + math.sqrt(of_w))


def variances(p: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """v ≥ (Ê(V − pV)² + 2·Var_p V)/3 at each pair, for every true value function V of the next stage."""
    stages, S, A = radii.shape
    v, D, tv = np.zeros((stages, S, A)), 1 - np.eye(S), np.minimum(np.sqrt(radii / 2), 1.0)
    for h in range(stages - 1, -1, -1):
        span, earlier = D.max(), np.zeros((S, S))
        for s in range(S):
            for a in range(A):
                estimated = deviation(p[h, s, a], D)
                true = min(estimated + math.sqrt(radii[h, s, a]) * span, span / 2)
                v[h, s, a] = (estimated**2 + (tv[h, s, a] * span) ** 2 + 2 * true**2) / 3
                for t in range(s if h > 0 else 0):
                    for b in range(A):
                        apart = (tv[h, s, a] + tv[h, t, b]) * span
                        if apart < span and earlier[s, t] < 1 + span:
                            apart += coupled(p[h, s, a], p[h, t, b], D)
                        earlier[s, t] = earlier[t, s] = max(earlier[s, t], 1 + min(apart, span))
        D = earlier
    return v


def reach(p: np.ndarray, start: int, sign: float) -> np.ndarray:
    """The most (sign 1) or the least (sign −1) that a policy is in each state at each stage, under p̂."""
    stages, S, A, _ = p.shape
    found, Q = np.zeros((stages, S)), np.zeros(S)
    for last in range(stages):
        V = sign * np.eye(S)  # by state and goal
        for h in range(last - 1, -1, -1):
            earlier = np.full((S, S), -1.0)
            for s in range(S):
                for a in range(A):
                    Q[:] = 0.0
                    for t in range(S):
                        for goal in range(S if p[h, s, a, t] > 0 else 0):
                            Q[goal] += p[h, s, a, t] * V[t, goal]
                    for goal in range(S):
                        earlier[s, goal] = max(earlier[s, goal], Q[goal])
            V = earlier
        found[last] = sign * V[start]
    return found


def largest_squares(
    p: np.ndarray, costs: np.ndarray, low: np.ndarray, high: np.ndarray, start: int, policy: np.ndarray
) -> float:
    """A bound on max_π Σ d̂²·costs, by the chord of d² between `low` and `high`. That is a sum over one path."""
    stages, S, A = costs.shape
    linear, constant = np.zeros((stages, S, A)), 0.0
    for h in range(stages):
        for s in range(S):
            least = costs[h, s].min()
            constant += least * low[h, s] * high[h, s]
            for a in range(A):
                linear[h, s, a] = costs[h, s, a] * high[h, s] + least * low[h, s]
    return max(largest_sum(p, linear, start, policy) - constant, 0.0)


def log_pairs(S: int, A: int, H: int) -> float:
    """log N, where N counts the pairs of a policy and a worst reward, with r and 1 − r as one."""
    log_sets = S * math.log(2) + math.log1p(-(2.0 ** (1 - S)))
    return (H - 1) * log_sets + (1 + S * (H - 2)) * math.log(A) - math.log(2)


def scale_and_level(k: int, c: Any) -> tuple[float, float]:
    """τ_k, and log(N/(0.9·δ·w_k))."""
    weight = 1.2 / ((abs(k) + 2) * (abs(k) + 3))
    return 2.0**k * c.epsilon / c.H, log_pairs(c.S, c.A, c.H) - math.log((1 - KL_SHARE) * c.delta * weight)


def plan(counts: np.ndarray, c: Any) -> tuple[np.ndarray, float]:
    """The policy to explore with, and the error bound. ε only centres the scales."""
    policy = np.zeros((c.H, c.S), np.int64)
    if c.H == 1 or c.S == 1:
        return policy, 0.0
    n = counts[:-1].sum(axis=3) * 1.0
    at_least_one, radii = np.maximum(n, 1.0), kl_radii(n, c.delta)
    p = counts[:-1] / at_least_one[..., None]
    U = largest_sum(p, radii, c.start, policy)
    if math.isinf(U):  # p̂ reaches an unvisited pair
        return policy, c.H - 1.0
    information, low, high = n * variances(p, radii), reach(p, c.start, -1.0), reach(p, c.start, 1.0)
    best, greedy = math.inf, policy.copy()
    for step in (1, -1):  # every scale gives a bound, so it walks from the middle for as long as that falls
        for k in range(min(step, 0), step * (OCTAVES + 1), step):
            tau, level = scale_and_level(k, c)
            beta = 2 * level + np.log1p(tau**2 * information.max(axis=2)).sum()
            costs = (information + 1 / tau**2) / at_least_one**2
            bound = math.sqrt(beta * largest_squares(p, costs, low, high, c.start, greedy))
            if bound >= best:
                break
            best, policy = bound, greedy.copy()
    return policy, min(c.scale * best, (c.H - 1) * math.sqrt(min(U / 2, 1.0)))


CLAIMS = [Guarantee("value-error", source=SOURCE), Guarantee("pac", source=SOURCE)]
RF_JOINT = replace(
    Planner(plan, reward_free=True, randomised=False, scale=1.0, name="rf-joint", guarantees=CLAIMS),
    description="Reward-free exploration with one martingale over all stages",
)
BUILT_IN = (RF_JOINT,)
