"""Q-learning with UCB-Bernstein (Jin et al., 2018, Algorithm 2).

The paper leaves both constants open. They are 2 here, at which the Hoeffding branch adds to Q the √(H³ι/n) that UCB-H
adds at least. The variance is the one that the paper's text describes; its pseudo-code, as printed, is not a variance.
"""

import math
from typing import Any

from rfcheck.algorithms.algorithm import Algorithm, Formula, Guarantee, Guarantees, bonus_scale, inherited, variant_name
from rfcheck.algorithms.parts import Part
from rfcheck.algorithms.q_learning import SOURCE, iota, q_learner


def bernstein_term(c: Any) -> float:
    """√(H(W + H)ι/n) + √(H⁷SA)·ι/n, with W the variance of the next values seen."""
    rate = iota(c) / c.n
    return math.sqrt(c.H * (c.variance + c.H) * rate) + c.H**3 * math.sqrt(c.H * c.S * c.A) * rate


def hoeffding_term(c: Any) -> float:
    """√(H³ι/n)."""
    return math.sqrt(c.H**3 * iota(c) / c.n)


def beta(c: Any) -> float:
    """β = min(c₁·the Bernstein term, c₂·the Hoeffding term), with c₁ = c₂ = 2."""
    return 2 * min(bernstein_term(c), hoeffding_term(c))


def regret_rate(c: Any) -> float:
    """√(H³SATι) + √(H⁹S³A³)·ι², with T = KH."""
    return math.sqrt(c.H**4 * c.S * c.A * c.K * iota(c)) + math.sqrt(c.H**9 * c.S**3 * c.A**3) * iota(c) ** 2


OPTIMISM = Guarantee("optimism", open_constant=True, source=f"{SOURCE}, Appendix C, with β reconstructed")
REGRET = Guarantee("regret", regret_rate, open_constant=True, source=f"{SOURCE}, Theorem 2")
_PUBLISHED = Part("beta", beta, "variance")


def QUCBB(
    beta: Formula | None = None,
    step_size: Formula | None = None,
    *,
    name: str | None = None,
    scale: float = 1.0,
    guarantees: Guarantees | None = None,
) -> Algorithm:
    """Q-learning whose bonuses at a cell add up, with their weights, to scale·beta(c)/2.

    `beta` may read `c.variance`, the variance of the next values seen at the cell.
    """
    scale = bonus_scale(scale)
    is_published = beta is None and step_size is None and scale == 1
    published = "Q-learning, Bernstein bonus (reconstructed), its open constants at 2"
    return q_learner(
        _PUBLISHED if beta is None else Part("beta", beta, "variance"),
        step_size,
        is_total=True,
        name=variant_name("q-ucb-b", name, scale, beta, step_size),
        guarantees=inherited([OPTIMISM], [REGRET], guarantees, is_published=is_published),
        scale=scale,
        description=published if is_published else "A variant of UCB-B",
        reconstructed="The variance in β, from the paper's text and not its pseudo-code",
    )


BUILT_IN = (QUCBB(),)
