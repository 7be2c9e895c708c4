"""Extreme means over a KL ball, and the two-sided backup that BPI-UCRL and MDP-GapE build from them."""

import math
from typing import Any

import numpy as np

from rfcheck import tolerances
from rfcheck.arrays import Floats
from rfcheck.jit import inlined_kernel, kernel

_MOST_STEPS = 60


@kernel
def least_gap(weights: Floats, gaps: Floats, radius: float) -> float:
    """A lower bound on min q·gaps over the ball, tight to about 1e-10 of the largest gap.

    The ball holds the laws q with KL(weights, q) ≤ radius, on these outcomes and one more whose gap is 0.
    By Jensen's inequality, every x > 0 gives the lower bound x·(exp(Σ p·log(1 + gap/x) − radius) − 1). So the search
    for the best x can stop anywhere and still err on the safe side.
    """
    mean = widest = variance = 0.0
    for i in range(len(gaps)):
        mean, widest = mean + weights[i] * gaps[i], max(widest, gaps[i])
    if widest == 0 or radius == math.inf:
        return 0.0
    for i in range(len(gaps)):
        variance += weights[i] * (gaps[i] - mean) ** 2
    if radius == 0 or variance == 0:
        best = mean * math.exp(-radius)
    else:
        reach = math.sqrt(variance / (2 * radius))  # x + mean, in the limit of a small radius
        best = _best_dual(weights, gaps, radius, max(reach - mean, reach / 4), tolerances.KL_SMALLEST_DUAL * widest)
    return max(best - tolerances.KL_ROUNDING * widest, 0.0)


@kernel
def _best_dual(weights: Floats, gaps: Floats, radius: float, guess: float, floor: float) -> float:
    """The best x is where the law q ∝ p/(x + gap) lies on the ball's edge. Newton's method finds it in log-log form."""
    x, below, above, best = max(guess, floor), 0.0, math.inf, 0.0
    for _ in range(_MOST_STEPS):
        logs, divergence, slope = _tilted(weights, gaps, x)
        best = max(best, x * math.expm1(logs - radius))
        below, above = (x, above) if divergence > radius else (below, x)
        step = math.log(divergence / radius) * divergence / slope if divergence > 0 and slope > 0 else -math.inf
        if abs(step) < tolerances.KL_STEP or above <= max(floor, below * (1 + tolerances.KL_STEP)):
            break
        x = max(x * math.exp(min(step, 10.0)), floor)
        if not below < x < above:
            x = math.sqrt(max(below, floor) * above) if above < math.inf else 4 * below
    return best


@inlined_kernel
def _tilted(weights: Floats, gaps: Floats, x: float) -> tuple[float, float, float]:
    """Σ p·log(1 + gap/x); KL(p, q) for q ∝ p/(x + gap); and the rate at which that falls in log x."""
    logs = kept = lost = spread = 0.0
    for i in range(len(gaps)):
        weight, gap = weights[i], gaps[i]
        logs += weight * math.log1p(gap / x)
        kept, lost = kept + weight * x / (x + gap), lost + weight * gap / (x + gap)
    for i in range(len(gaps)):
        spread += weights[i] * (x / (x + gaps[i]) - kept) ** 2
    return logs, logs + (math.log1p(-lost) if lost < 0.5 else math.log(kept)), spread / kept


@kernel
def extreme_mean(counts: Floats, values: Floats, radius: float, unseen: float, sign: float, scratch: Floats) -> float:
    """The largest q·values over KL(p̂, q) ≤ radius if sign is 1, and the least if it is −1, rounded outwards.

    q may also put mass on an outcome of value `unseen`. `scratch` has two rows as long as `counts`.
    """
    size, total, end = 0, 0.0, sign * unseen
    for i in range(len(counts)):
        if counts[i] > 0:
            scratch[0, size], scratch[1, size] = counts[i], sign * values[i]
            size, total, end = size + 1, total + counts[i], max(end, sign * values[i])
    for i in range(size):
        scratch[0, i], scratch[1, i] = scratch[0, i] / total, end - scratch[1, i]
    return sign * (end - least_gap(scratch[0, :size], scratch[1, :size], radius))


@kernel
def bernoulli_limit(mean: float, radius: float, sign: float, scratch: Floats) -> float:
    """The largest v with kl(mean, v) ≤ radius if sign is 1, and the least if it is −1, rounded outwards."""
    scratch[0, 0], scratch[0, 1], scratch[1, 0], scratch[1, 1] = mean, 1 - mean, sign < 0, sign > 0
    gap = least_gap(scratch[0, :2], scratch[1, :2], radius)
    return 1 - gap if sign > 0 else gap


# What a call adds to a compiled planner's work, in nanoseconds.
vars(extreme_mean)["work"], vars(bernoulli_limit)["work"] = 250, 250


def back_up(
    counts: Floats, rewards: Floats, radii: Floats, sign: float, branching: int, c: Any
) -> tuple[Floats, Floats]:
    """The upper Q and V if sign is 1, and the lower if it is −1.

    A pair has at most `branching` successors, and one not yet seen may be worth anything. With 0, the ball is over
    the model's S states.
    """
    Q, V, scratch = rewards.copy(), np.zeros((c.H + 1, c.S)), np.empty((2, c.S))
    for h in range(c.H - 1, -1, -1):
        extreme = V[h + 1].max() if sign > 0 else V[h + 1].min()
        for s in range(c.S):
            for a in range(c.A if h < c.H - 1 else 0):
                unseen, row = extreme, counts[h, s, a]
                if branching:
                    unseen = max(sign, 0.0) * (c.H - 1 - h) if np.count_nonzero(row) < branching else -sign * math.inf
                Q[h, s, a] += extreme_mean(row, V[h + 1], radii[h, s, a], unseen, sign, scratch)
            V[h, s] = Q[h, s].max()
    return Q, V
