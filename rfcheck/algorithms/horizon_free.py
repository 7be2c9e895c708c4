"""Variants of RF-Express for rewards that total at most 1. The talk on it asks if one can be horizon-free.

None is published. docs/horizon-free.md has their certificates, which are proved, and their stopping times.
"""

import math
from typing import Any

from rfcheck import Algorithm, Context, Formula, Max, ValueIteration
from rfcheck.algorithms.rf_express import RFExpress, beta, bound


def _with_range_one(c: Context) -> float:
    """The published recursion with values in [0, 1]. The H is the price of the growth 1 + 1/H."""
    return min(1.0, 15 * c.H * c.scale * c.beta / c.n + (1 + 1 / c.H) * c.mean.W)


def _without_horizon(c: Context) -> float:
    """With no growth there is nothing for the bonus's H to pay for."""
    return min(1.0, 15 * c.scale * c.beta / c.n + c.mean.W)


def _with_variance(c: Context) -> float:
    """Bernstein's term for (p − p̂)·W′ is kept, where RF-Express splits it into H·β/n and p̂·W′/H."""
    rate = c.scale * c.beta / c.n
    return min(1.0, 15 * rate + 2 * math.sqrt(c.var.W * rate) + c.mean.W)


def _with_divergence(c: Context) -> float:
    """β/n bounds KL(p̂, p), and divergences add up along a path with no loss."""
    return min(1.0, c.scale * c.beta / c.n + c.mean.W)


def _published_bound(c: Context) -> float:
    return bound(c.start.W, c)


def _pinsker_bound(c: Context) -> float:
    """Cut each path at its first capped pair, which under p̂ it meets with probability at most w. The laws of the cut
    path are within w in divergence, so by Pinsker's inequality they differ with probability at most √(w/2)."""
    return math.sqrt(c.start.W / 2) + c.start.W


def _linear_bound(c: Context) -> float:
    return c.start.W


def _variant(name: str, backup: Formula, error_bound: Formula = _published_bound, **options: Any) -> Algorithm:
    options = {"reward_free": True, "pooled": True, "total_reward": 1, "name": name, **options}
    return ValueIteration(backup, {"W": Max(unvisited=1)}, per_visit={"beta": beta}, error_bound=error_bound, **options)


published = RFExpress(name="published", total_reward=1)
capped = _variant("capped", _with_range_one, pooled=False)
pooled = _variant("pooled", _with_range_one)
no_growth = _variant("no-growth", _without_horizon)
variance = _variant("variance", _with_variance)
divergence = _variant("divergence", _with_divergence, _pinsker_bound)
# A control, for the search to refute: the variance of W does not stand for that of the unknown value.
variance_alone = _variant("variance-alone", _with_variance, _linear_bound)

VARIANTS, CONTROL = (published, capped, pooled, no_growth, variance, divergence), variance_alone
