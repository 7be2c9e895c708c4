"""UCBVI-BF: Azar et al. (2017), "Minimax regret bounds for reinforcement learning", https://arxiv.org/abs/1703.05449.

Also with the constants of Drago et al. (2025), "A refined analysis of UCBVI", https://arxiv.org/abs/2502.17370.
"""

import math
from typing import Any, Unpack

from rfcheck import Algorithm, Context, Formula, Options
from rfcheck.algorithms.ucbvi_ch import long_log, paper, recursion, short_log


def bonus(c: Context) -> float:
    """√(8L·Var/n) + 14HL/(3n), with L = log(5SAT/δ)."""
    L = short_log(c)
    return math.sqrt(8 * L * c.variance / c.n) + 14 * c.H * L / (3 * c.n)


def correction(c: Context) -> float:
    """8·min(100²H³S²AL²/n′, H²), where n′ counts the visits to a next state at the next stage."""
    return 8 * c.H**2 * min(100.0**2 * c.H * c.S**2 * c.A * short_log(c) ** 2 / c.n, 1.0)


def refined_bonus(c: Context) -> float:
    """√(4L·Var/n) + 7HL/(3·max(n − 1, 1)) with L = log(5HSAT/δ), and 0 at the last stage."""
    L, variance = long_log(c), c.variance if c.visits > 0 else 0.0
    return math.sqrt(4 * L * variance / c.n) + 7 * c.H * L / (3 * max(c.n - 1, 1.0)) if c.h < c.H - 1 else 0.0


def refined_correction(c: Context) -> float:
    """4·min(84²H³S²AL²/n′, H²), and 0 at the last stage."""
    return 4 * c.H**2 * min(84.0**2 * c.H * c.S**2 * c.A * long_log(c) ** 2 / c.n, 1.0) if c.h < c.H - 1 else 0.0


def regret_bound(c: Context) -> float:
    """30HL·√(SAK) + 2500H²S²AL² + 4H^(3/2)·√(KL), with L = log(5HSAT/δ): Theorem 2."""
    L = long_log(c)
    leading, burn_in = 30 * c.H * L * math.sqrt(c.S * c.A * c.K), 2500 * c.H**2 * c.S**2 * c.A * L**2
    return leading + burn_in + 4 * c.H**1.5 * math.sqrt(c.K * L)


def refined_regret_bound(c: Context) -> float:
    """24e·L·√(HSAT) + 616e·H²S²AL² + 4e·√(H²TL): Theorem 4.2."""
    L, T = long_log(c), c.K * c.H
    leading, burn_in = 24 * L * math.sqrt(c.H * c.S * c.A * T), 616 * c.H**2 * c.S**2 * c.A * L**2
    return math.e * (leading + burn_in + 4 * c.H * math.sqrt(T * L))


def UCBVIBF(
    bonus: Formula | None = None,
    correction: Formula | None = None,
    *,
    refined: bool = False,
    **options: Unpack[Options],
) -> Algorithm:
    """Q = min(the previous Q, r + p̂·V′ + bonus + √(p̂·correction/n)), with counts pooled over the stages.

    Parameters
    ----------
    bonus : function of ``c``
        ``c.variance`` is that of V′ under p̂.
    correction : function of ``c``
        It is evaluated at each next state, and its ``c.n`` counts the times that stage ``c.h`` has led there.
    refined : bool
        Use the constants of Drago et al.
    name, scale, constants, guarantees, total_reward, known_rewards
        As for `ValueIteration`.

    Examples
    --------
    >>> import rfcheck
    >>> rfcheck.UCBVIBF(refined=True).name
    'ucbvi-bf-refined'
    """
    published_bonus, published_correction, regret = _VERSIONS[bool(refined)]

    @paper("ucbvi-bf", "Bernstein", bool(refined), "2", regret)
    def build(
        bonus: Formula = published_bonus, correction: Formula = published_correction, **options: Any
    ) -> Algorithm:
        return recursion(
            refined,
            lambda c: bonus(c) + (math.sqrt(c.mean.correction / c.n) if c.visits > 0 else 0.0),
            per_next_state={"correction": correction},
            **options,
        )

    return build(bonus, correction, **options)


_VERSIONS = {False: (bonus, correction, regret_bound), True: (refined_bonus, refined_correction, refined_regret_bound)}
BUILT_IN = (UCBVIBF(), UCBVIBF(refined=True))
