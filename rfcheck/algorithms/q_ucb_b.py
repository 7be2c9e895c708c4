"""Q-learning with UCB-Bernstein: Jin et al. (2018), Algorithm 2, https://arxiv.org/abs/1807.03765.

The paper leaves both constants open. They are 2 here, at which the Hoeffding branch adds to Q the √(H³ι/n) that UCB-H
adds at least. The variance is the one that the paper's text describes; its pseudo-code, as printed, is not a variance.
"""

import math
from typing import Unpack

from rfcheck import Algorithm, Context, Formula, Guarantee, Options, published
from rfcheck.algorithms.q_learning import SOURCE, iota, q_learner, step_size


def bernstein_term(c: Context) -> float:
    """√(H(W + H)ι/n) + √(H⁷SA)·ι/n, with W the variance of the next values seen."""
    rate = iota(c) / c.n
    return math.sqrt(c.H * (c.variance + c.H) * rate) + c.H**3 * math.sqrt(c.H * c.S * c.A) * rate


def hoeffding_term(c: Context) -> float:
    """√(H³ι/n)."""
    return math.sqrt(c.H**3 * iota(c) / c.n)


def beta(c: Context) -> float:
    """β = min(c₁·the Bernstein term, c₂·the Hoeffding term), with c₁ = c₂ = 2."""
    return 2 * min(bernstein_term(c), hoeffding_term(c))


def regret_rate(c: Context) -> float:
    """√(H³SATι) + √(H⁹S³A³)·ι², with T = KH."""
    return math.sqrt(c.H**4 * c.S * c.A * c.K * iota(c)) + math.sqrt(c.H**9 * c.S**3 * c.A**3) * iota(c) ** 2


OPTIMISM = Guarantee("optimism", open_constant=True, source=f"{SOURCE}, Appendix C, with β reconstructed")
REGRET = Guarantee("regret", regret_rate, open_constant=True, source=f"{SOURCE}, Theorem 2")
_DESCRIPTION = "Q-learning, Bernstein bonus (reconstructed), its open constants at 2"
_RECONSTRUCTED = "The variance in β, from the paper's text and not its pseudo-code"


@published("q-ucb-b", _DESCRIPTION, [OPTIMISM], [REGRET], _RECONSTRUCTED)
def QUCBB(beta: Formula = beta, step_size: Formula = step_size, **options: Unpack[Options]) -> Algorithm:
    """Q-learning whose bonuses at a pair add up, with their weights, to scale·beta/2.

    Parameters
    ----------
    beta, step_size : function of ``c``
        β and α. `beta` may read ``c.variance``, the variance of the next values seen at the pair.
    """
    return q_learner(beta, step_size, is_total=True, **options)


BUILT_IN = (QUCBB(),)
