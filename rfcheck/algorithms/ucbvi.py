"""UCB-VI with the Hoeffding bonus: Wang's Lecture 9, "Exploration in Tabular MDPs", section 9.2.1.

It follows Azar et al. (2017), https://arxiv.org/abs/1703.05449.
"""

import math
from typing import Unpack

from rfcheck import Algorithm, Context, Formula, Guarantee, Max, Options, ValueIteration, published

SOURCE = "Wang, Lecture 9"


def bonus(c: Context) -> float:
    """b = H·√(L/n), with L = log(SAHK/δ)."""
    return c.H * math.sqrt(math.log(c.S * c.A * c.H * c.K / c.delta) / c.n)


def cap(c: Context) -> float:
    """Q̂ ≤ H."""
    return c.H


def regret_bound(c: Context) -> float:
    """2H²S·√(AK·log(SAH²K²)): Theorem 1 as stated."""
    return 2 * c.H**2 * c.S * math.sqrt(c.A * c.K * math.log(c.S * c.A * c.H**2 * c.K**2))


def regret_delta(c: Context) -> float:
    """δ = 1/(KH), which the proof of Theorem 1 chooses."""
    return 1 / (c.K * c.H)


OPTIMISM = Guarantee("optimism", source=f"{SOURCE}, Lemmas 3 and 4")
REGRET = Guarantee("regret", regret_bound, delta=regret_delta, in_expectation=True, source=f"{SOURCE}, Theorem 1")


def _backup(c: Context) -> float:
    return min(c.cap, c.r + c.bonus + c.mean.upper)


@published("ucbvi", "UCB-VI with the Hoeffding bonus H·√(L/n)", [OPTIMISM], [REGRET])
def UCBVI(bonus: Formula = bonus, cap: Formula = cap, **options: Unpack[Options]) -> Algorithm:
    """Q̂ = min(cap, r + bonus + p̂·V̂′), played greedily. An unvisited pair takes the cap.

    Parameters
    ----------
    bonus, cap : function of ``c``
        One left out is the published one. The bonus may read ``c.variance``, the variance of V̂′ under p̂.
    """
    tables, parts = {"upper": Max(unvisited=lambda c: c.cap)}, {"cap": cap, "bonus": bonus}
    return ValueIteration(_backup, tables, per_visit=parts, outputs=["q_upper"], **options)


BUILT_IN = (UCBVI(),)
