"""RF-Express: Ménard et al. (2021), "Fast active learning for pure exploration in reinforcement learning".

https://arxiv.org/abs/2007.13442
"""

import math
from collections.abc import Callable
from typing import Any, Unpack

from rfcheck import Algorithm, Context, Formula, Guarantee, Max, Options, ValueIteration, published

SOURCE = "Ménard et al. (2021)"


def beta(c: Context) -> float:
    """β(n) = log(3SAH/δ) + S·log(8e(n + 1))."""
    return math.log(3 * c.S * c.A * c.H / c.delta) + c.S * math.log(8 * math.e * (c.n + 1))


def bonus(c: Context) -> float:
    """15H²·β(n)/n."""
    return 15 * c.H**2 * c.beta / c.n


def growth(c: Context) -> float:
    """1 + 1/H."""
    return 1 + 1 / c.H


def cap(c: Context) -> float:
    """W ≤ H."""
    return c.H


def bound(w: float, c: Context) -> float:
    """3e·√w + w: Lemma 1."""
    return 3 * math.e * math.sqrt(w) + w


def stopping_time_bound(c: Context) -> float:
    """(H³SA/ε²)·(log(3SAH/δ) + S)·C₁ + 1, with C₁ = 5587e⁶·log(e¹⁸·(log(3SAH/δ) + S)·H³SA/ε)²: Theorem 1."""
    size = c.H**3 * c.S * c.A * (math.log(3 * c.S * c.A * c.H / c.delta) + c.S)
    return size / c.epsilon**2 * 5587 * math.e**6 * math.log(math.e**18 * size / c.epsilon) ** 2 + 1


def _epsilon_at_most_one(c: Context) -> bool:
    return c.epsilon <= 1


CORRECTNESS = (Guarantee("value-error", source=f"{SOURCE}, Lemma 1"), Guarantee("pac", source=f"{SOURCE}, Theorem 1"))
STOPPING_TIME = Guarantee(
    "stopping-time", stopping_time_bound, applies=_epsilon_at_most_one, source=f"{SOURCE}, Theorem 1"
)


def _backup(c: Context) -> float:
    return min(c.cap, c.bonus + (c.growth * c.mean.W if c.growth != 0 else 0.0))  # 0·∞ is 0


def recursion(
    beta: Formula = beta,
    bonus: Formula = bonus,
    growth: Formula = growth,
    cap: Formula = cap,
    bound: Callable[[float, Context], float] = bound,
    **options: Any,
) -> Algorithm:
    """The recursion on W, which several papers share."""
    tables, parts = {"W": Max(unvisited=lambda c: c.cap)}, {"beta": beta, "growth": growth, "cap": cap, "bonus": bonus}
    return ValueIteration(
        _backup, tables, per_visit=parts, reward_free=True, error_bound=lambda c: bound(c.start.W, c), **options
    )


@published("rf-express", "Reward-free exploration with a 1/n bonus", CORRECTNESS, [STOPPING_TIME])
def RFExpress(
    beta: Formula = beta,
    bonus: Formula = bonus,
    growth: Formula = growth,
    cap: Formula = cap,
    bound: Callable[[float, Context], float] = bound,
    **options: Unpack[Options],
) -> Algorithm:
    """W = min(cap, bonus + growth·p̂ max W′), played greedily. An unvisited pair takes the cap.

    Parameters
    ----------
    beta, bonus, growth, cap : function of ``c``
        One left out is the published one. The last three may read ``c.beta``, and the bonus ``c.variance``.
    bound : function of ``(w, c)``
        The error bound, from w = max W at the start. The run stops once it is at most ε/2.
    """
    return recursion(beta, bonus, growth, cap, bound, **options)


BUILT_IN = (RFExpress(),)
