"""Q-learning with UCB-Hoeffding (Jin et al., 2018, Algorithm 1).

The paper leaves the bonus's constant open. It is 1 here, which is enough for optimism: the weights of a cell's n
targets have squares that sum to at most 2H/n, so by Azuma–Hoeffding their noise falls below −√(H³ι/n) with probability
at most e^(−ι), and there are SAT cells and counts.
"""

import math
from typing import Any

from rfcheck.algorithms.algorithm import Algorithm, Formula, Guarantee, Guarantees, bonus_scale, inherited, variant_name
from rfcheck.algorithms.parts import Part
from rfcheck.algorithms.q_learning import SOURCE, iota, q_learner


def bonus(c: Any) -> float:
    """b = √(H³ι/n)."""
    return math.sqrt(c.H**3 * iota(c) / c.n)


def regret_rate(c: Any) -> float:
    """√(H⁴SATι), with T = KH."""
    return math.sqrt(c.H**5 * c.S * c.A * c.K * iota(c))


OPTIMISM = Guarantee("optimism", source=f"{SOURCE}, Lemma 4.3, with the open constant set to 1 by rfcheck")
REGRET = Guarantee("regret", regret_rate, open_constant=True, source=f"{SOURCE}, Theorem 1")
_PUBLISHED = Part("bonus", bonus)


def QUCBH(
    bonus: Formula | None = None,
    step_size: Formula | None = None,
    *,
    name: str | None = None,
    scale: float = 1.0,
    guarantees: Guarantees | None = None,
) -> Algorithm:
    """Q ← (1 − α)·Q + α·(r + V′ + scale·bonus(c)), with α = step_size(c). `scale` is the paper's constant c."""
    scale = bonus_scale(scale)
    is_published = bonus is None and step_size is None and scale == 1
    return q_learner(
        _PUBLISHED if bonus is None else Part("bonus", bonus, "variance"),
        step_size,
        is_total=False,
        name=variant_name("q-ucb-h", name, scale, bonus, step_size),
        guarantees=inherited([OPTIMISM], [REGRET], guarantees, is_published=is_published),
        scale=scale,
        description="Q-learning, Hoeffding bonus, its open constant at 1" if is_published else "A variant of UCB-H",
        reconstructed="The displayed formulas, from a restatement",
    )


BUILT_IN = (QUCBH(),)
