"""RLSVI: Russo (2019), "Worst-case regret bounds for exploration via randomized value functions".

https://arxiv.org/abs/1906.02870
"""

import math
from typing import Any, Unpack

from rfcheck import Algorithm, Context, Formula, Guarantee, Max, Options, ValueIteration, lemma, published

SOURCE = "Russo (2019), reconstructed"


def bonus(c: Context) -> float:
    """The noise's standard deviation in episode k: √(β/(n + 1)), with β = SH³·log(2HSAk)/2."""
    return math.sqrt(c.S * c.H**3 * math.log(2 * c.H * c.S * c.A * (c.episodes + 1)) / 2 / (c.visits + 1))


def regret_rate(c: Context) -> float:
    """H³S^(3/2)·√(AK), times one logarithm."""
    return c.H**3 * c.S**1.5 * math.sqrt(c.A * c.K) * math.log(2 * c.H * c.S * c.A * c.K)


def _backup(c: Context) -> float:
    return c.visits / (c.visits + 1) * (c.r + c.mean.V) + c.bonus * c.noise


@lemma(episodes="each", failure=0.9, source=SOURCE)
def optimistic_at_the_start(run: Any) -> tuple[float, float]:
    """The start value is optimistic with probability Φ(−1) = 0.159 on the confidence event, so at least 0.1 in all."""
    return run.optimal[0, run.start], run.upper[0, run.start]


CLAIMS = [Guarantee(optimistic_at_the_start)]
REGRET = Guarantee("regret", regret_rate, in_expectation=True, open_constant=True, source=SOURCE)


@published("rlsvi", "Value iteration on randomly perturbed rewards", CLAIMS, [REGRET], reconstructed="All formulas")
def RLSVI(bonus: Formula = bonus, **options: Unpack[Options]) -> Algorithm:
    """Q = n/(n + 1)·(r̂ + p̂·V′) + bonus·N(0, 1), with no cap, drawn afresh for each episode. It learns the rewards.

    Parameters
    ----------
    bonus : function of ``c``
        The standard deviation of a pair's noise.
    """
    options.setdefault("known_rewards", False)
    return ValueIteration(_backup, {"V": Max(unvisited=None)}, per_visit={"bonus": bonus}, randomised=True, **options)


BUILT_IN = (RLSVI(),)
