"""BPI-UCBVI: Ménard et al. (2021), "Fast active learning for pure exploration in reinforcement learning", section 4.

https://arxiv.org/abs/2007.13442
"""

import math
from typing import Unpack

from rfcheck import Algorithm, AtPolicy, Context, Formula, Guarantee, Max, Options, ValueIteration, published
from rfcheck.algorithms.rf_express import SOURCE, beta


def beta_star(c: Context) -> float:
    """β*(n) = log(3SAH/δ) + log(8e(n + 1))."""
    return math.log(3 * c.S * c.A * c.H / c.delta * 8 * math.e * (c.n + 1))


def bonus(c: Context) -> float:
    """3·√(Var·β*(n)/n) + 14H²·β(n)/n."""
    return 3 * math.sqrt(c.variance * beta_star(c) / c.n) + 14 * c.H**2 * c.beta / c.n


def gap_bonus(c: Context) -> float:
    """6·√(Var·β*(n)/n) + 36H²·β(n)/n."""
    return 6 * math.sqrt(c.variance * beta_star(c) / c.n) + 36 * c.H**2 * c.beta / c.n


def stopping_time_bound(c: Context) -> float:
    """(H³SA/ε²)·(log(3SAH/δ) + 1)·C₁ + 1, with C₁ = 5904e²⁶·log(e³⁰·(log(3SAH/δ) + S)·H³SA/ε)²: Theorem 2."""
    size, level = c.H**3 * c.S * c.A, math.log(3 * c.S * c.A * c.H / c.delta)
    constant = 5904 * math.e**26 * math.log(math.e**30 * (level + c.S) * size / c.epsilon) ** 2
    return size / c.epsilon**2 * (level + 1) * constant + 1


def _small_epsilon(c: Context) -> bool:
    return c.epsilon <= 1 / c.S**2


CORRECTNESS = (
    Guarantee("q-bracket", source=f"{SOURCE}, Lemma 5"),
    Guarantee("certificate", source=f"{SOURCE}, Lemma 2"),
    Guarantee("pac", source=f"{SOURCE}, Theorem 2"),
)
STOPPING_TIME = Guarantee("stopping-time", stopping_time_bound, applies=_small_epsilon, source=f"{SOURCE}, Theorem 2")


def _backup(c: Context) -> tuple[float, float, float]:
    padding = c.bonus + (c.mean.upper - c.mean.lower) / c.H
    gap = c.scale * c.gap_bonus + (1 + 3 / c.H) * c.mean.G
    return min(c.H, c.r + c.mean.upper + padding), max(0.0, c.r + c.mean.lower - padding), min(c.H, gap)


@published("bpi-ucbvi", "Best-policy identification with Bernstein bonuses", CORRECTNESS, [STOPPING_TIME])
def BPIUCBVI(
    beta: Formula = beta, bonus: Formula = bonus, gap_bonus: Formula = gap_bonus, **options: Unpack[Options]
) -> Algorithm:
    """Q̄ and Q̲ are r + p̂·V′ ± (bonus + p̂·(V̄′ − V̲′)/H), kept within [0, H]. It plays greedily in Q̄.

    It stops once G = min(H, gap_bonus + (1 + 3/H)·p̂·G′), along that policy, is at most ε at the start.

    Parameters
    ----------
    beta, bonus, gap_bonus : function of ``c``
        Both bonuses may read ``c.beta``, and ``c.variance``, the variance of V̄′ under p̂. `scale` multiplies both.
    """
    return ValueIteration(
        _backup,
        {"upper": Max(unvisited=lambda c: c.H), "lower": Max(unvisited=0), "G": AtPolicy(unvisited=lambda c: c.H)},
        per_visit={"beta": beta, "bonus": bonus, "gap_bonus": gap_bonus},
        gap_bound=lambda c: c.start.G,
        stop=lambda c: c.gap_bound <= c.epsilon,
        outputs=["q_upper", "q_lower"],
        **options,
    )


BUILT_IN = (BPIUCBVI(),)
