"""Q-learning with UCB-Hoeffding: Jin et al. (2018), Algorithm 1, https://arxiv.org/abs/1807.03765.

The paper leaves the bonus's constant open. It is 1 here, which is enough for optimism: the weights of a cell's n
targets have squares that sum to at most 2H/n, so by Azuma–Hoeffding their noise falls below −√(H³ι/n) with probability
at most e^(−ι), and there are SAT cells and counts.
"""

import math
from typing import Unpack

from rfcheck import Algorithm, Context, Formula, Guarantee, Options, published
from rfcheck.algorithms.q_learning import SOURCE, iota, q_learner, step_size


def bonus(c: Context) -> float:
    """b = √(H³ι/n)."""
    return math.sqrt(c.H**3 * iota(c) / c.n)


def regret_rate(c: Context) -> float:
    """√(H⁴SATι), with T = KH."""
    return math.sqrt(c.H**5 * c.S * c.A * c.K * iota(c))


OPTIMISM = Guarantee("optimism", source=f"{SOURCE}, Lemma 4.3, with the open constant set to 1 by rfcheck")
REGRET = Guarantee("regret", regret_rate, open_constant=True, source=f"{SOURCE}, Theorem 1")
_RECONSTRUCTED = "The displayed formulas, from a restatement"


@published("q-ucb-h", "Q-learning, Hoeffding bonus, its open constant at 1", [OPTIMISM], [REGRET], _RECONSTRUCTED)
def QUCBH(bonus: Formula = bonus, step_size: Formula = step_size, **options: Unpack[Options]) -> Algorithm:
    """Q ← (1 − α)·Q + α·(r + V′ + scale·bonus), played greedily. `scale` is the paper's constant c.

    Parameters
    ----------
    bonus, step_size : function of ``c``
        b and α. The bonus may read ``c.variance``, the variance of the next values seen at the pair.
    """
    return q_learner(bonus, step_size, **options)


BUILT_IN = (QUCBH(),)
