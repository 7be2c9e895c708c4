"""MVP: Zhang, Chen, Lee and Du (2024), "Settling the sample complexity of online reinforcement learning".

https://arxiv.org/abs/2307.13586
"""

import math
from typing import Unpack

from rfcheck import Algorithm, Context, Formula, Guarantee, Max, Options, ValueIteration, published

SOURCE = "Zhang et al. (2024)"


def bonus(c: Context) -> float:
    """(460/9)·√(Var(V′)·ℓ/n) + 2√2·√(Var(r)·ℓ/n) + (544/9)·Hℓ/n, with ℓ = log(200SAH²K²/δ): equation 18."""
    rate = math.log(200 * c.S * c.A * c.H**2 * c.K**2 / c.delta) / c.n
    return 460 / 9 * math.sqrt(c.variance * rate) + math.sqrt(8 * c.reward_variance * rate) + 544 / 9 * c.H * rate


def regret_rate(c: Context) -> float:
    """√(SAH³K·log⁵(SAHK/δ)): Theorem 1."""
    return math.sqrt(c.S * c.A * c.H**3 * c.K * math.log(c.S * c.A * c.H * c.K / c.delta) ** 5)


def _backup(c: Context) -> float:
    return min(c.H, c.r + c.mean.upper + c.bonus)


CORRECTNESS = [Guarantee(claim, source=f"{SOURCE}, Lemma 8") for claim in ("optimism", "q-optimism")]
REGRET = Guarantee("regret", regret_rate, open_constant=True, source=f"{SOURCE}, Theorem 1")


@published("mvp", "Monotonic value propagation, with estimates from doubling batches", CORRECTNESS, [REGRET])
def MVP(bonus: Formula = bonus, **options: Unpack[Options]) -> Algorithm:
    """Q = min(H, r̂ + p̂·V′ + bonus), played greedily. It learns the rewards, unless ``known_rewards=True``.

    A pair's estimates are refreshed when its count reaches a power of 2, from only the samples since the last refresh.

    Parameters
    ----------
    bonus : function of ``c``
        ``c.n`` is the number of those samples.
    """
    options.setdefault("known_rewards", False)
    tables, parts = {"upper": Max(unvisited=lambda c: c.H)}, {"bonus": bonus}
    return ValueIteration(_backup, tables, per_visit=parts, refresh="fresh-doubling", outputs=["q_upper"], **options)


BUILT_IN = (MVP(),)
