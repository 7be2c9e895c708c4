"""EULER: Zanette and Brunskill (2019), "Tighter problem-dependent regret bounds in reinforcement learning".

https://arxiv.org/abs/1901.00210. Its model is stationary, so the pairs (stage, state) serve as its states.
"""

import math
from collections.abc import Callable
from typing import Unpack

from rfcheck import Algorithm, AtPolicy, Context, Guarantee, Max, Options, ValueIteration, published

SOURCE = "Zanette and Brunskill (2019), reconstructed"


def log_term(c: Context) -> float:
    """L = log(4·SH·A·T/δ′), with T = KH and δ′ = δ/7."""
    return math.log(28 * c.S * c.A * c.H**2 * c.K / c.delta)


def bonus(c: Context, variance: float) -> float:
    """Empirical Bernstein terms for the reward and the next value, and a correction that shrinks as V̄ and V̲ meet."""
    rate = 2 * c.L / c.n
    deviations = math.sqrt(rate * c.reward_variance) + math.sqrt(rate * variance) + math.sqrt(rate * c.mean.gap)
    return deviations + (7 + c.H) * c.L / (3 * max(c.n - 1, 1.0)) + c.H * (4 * c.L / 3 + math.sqrt(2 * c.L)) / c.n


def _squared_gap(c: Context) -> float:
    return (c.next.upper - c.next.lower) ** 2


CLAIMS = [Guarantee(claim, source=SOURCE) for claim in ("optimism", "pessimism")]


@published("euler", "Upper and lower values, with a Bernstein bonus", CLAIMS, reconstructed="The bonus's constants")
def EULER(bonus: Callable[[Context, float], float] = bonus, **options: Unpack[Options]) -> Algorithm:
    """Plays greedily in the upper values, and keeps lower values for that policy.

    Parameters
    ----------
    bonus : function of ``(c, variance)``
        Given the variance of the next upper values, it is added; given that of the lower ones, it is subtracted.
    """

    def backup(c: Context) -> tuple[float, float]:
        upper = c.r + c.mean.upper + c.scale * bonus(c, c.var.upper)
        lower = c.r + c.mean.lower - c.scale * bonus(c, c.var.lower)
        return min(c.H - c.h, upper), max(0.0, lower)

    tables = {"upper": Max(unvisited=lambda c: c.H - c.h), "lower": AtPolicy(unvisited=0)}
    return ValueIteration(backup, tables, per_visit={"L": log_term}, per_next_state={"gap": _squared_gap}, **options)


BUILT_IN = (EULER(),)
