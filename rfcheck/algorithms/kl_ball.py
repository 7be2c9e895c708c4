"""The largest mean over a KL ball."""

import math

import numpy as np

from rfcheck import tolerances
from rfcheck.arrays import Floats
from rfcheck.jit import allocating_kernel, inlined_kernel, kernel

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
def _best_dual(weights: Floats, gaps: Floats, radius: float, guess: float, least: float) -> float:
    """The best x is where the law q ∝ p/(x + gap) lies on the ball's edge. Newton's method finds it in log-log form."""
    x, below, above, best = max(guess, least), 0.0, math.inf, 0.0
    for _ in range(_MOST_STEPS):
        logs, divergence, slope = _tilted(weights, gaps, x)
        best = max(best, x * math.expm1(logs - radius))
        below, above = (x, above) if divergence > radius else (below, x)
        step = math.log(divergence / radius) * divergence / slope if divergence > 0 and slope > 0 else -math.inf
        if abs(step) < tolerances.KL_STEP or above <= max(least, below * (1 + tolerances.KL_STEP)):
            break
        x = max(x * math.exp(min(step, 10.0)), least)
        if not below < x < above:
            x = math.sqrt(max(below, least) * above) if above < math.inf else 4 * below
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


@allocating_kernel
def _largest_mean(weights: Floats, values: Floats, radius: float, unseen: float) -> float:
    if len(weights) != len(values) or not radius >= 0:
        raise ValueError("kl_max needs one value for each weight, and a radius of at least 0.")
    size, total, top, seen = 0, 0.0, unseen, np.empty((2, len(weights)))
    for i in range(len(weights)):
        if weights[i] > 0:
            seen[0, size], seen[1, size] = weights[i], values[i]
            size, total, top = size + 1, total + weights[i], max(top, values[i])
    for i in range(size):
        seen[0, i], seen[1, i] = seen[0, i] / total, top - seen[1, i]
    return top - least_gap(seen[0, :size], seen[1, :size], radius)


vars(_largest_mean)["work"] = 300  # what a call adds to a compiled planner's work, in nanoseconds


def kl_max(weights: Floats, values: Floats, radius: float, unseen: float) -> float:
    """The largest q·values over the laws q with KL(p̂, q) ≤ radius, rounded up by about 1e-10 of the values' range.

    It compiles inside a planner or an agent. The least mean is ``-kl_max(weights, -values, radius, -unseen)``.

    Parameters
    ----------
    weights : (S,) array
        Counts or probabilities, to which p̂ is proportional.
    values : (S,) array
    radius : float
    unseen : float
        The largest value of an outcome of weight 0 on which q may put mass: ``values.max()`` if it may use any of the
        S, and ``-inf`` if none.

    Returns
    -------
    float

    Examples
    --------
    >>> import numpy as np, rfcheck
    >>> round(rfcheck.kl_max(np.array([0.99, 0.01]), np.array([0.0, 1.0]), 3.0, 1.0), 3)
    0.954
    """
    return _largest_mean(weights, values, float(radius), float(unseen))
