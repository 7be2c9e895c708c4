"""UCBVI-CH: Azar et al. (2017), "Minimax regret bounds for reinforcement learning", https://arxiv.org/abs/1703.05449.

Also with the constants of Drago et al. (2025), "A refined analysis of UCBVI", https://arxiv.org/abs/2502.17370.
"""

import math
from typing import Any, Unpack

from rfcheck import Algorithm, Context, Formula, Guarantee, Max, Options, ValueIteration, published

ORIGINAL = "Azar et al. (2017), as restated by others"
REFINED = "Drago et al. (2025)"


def short_log(c: Context) -> float:
    """log(5SAT/δ), with T = KH."""
    return math.log(5 * c.S * c.A * c.K * c.H / c.delta)


def long_log(c: Context) -> float:
    """log(5HSAT/δ), with T = KH."""
    return math.log(5 * c.H * c.S * c.A * c.K * c.H / c.delta)


def bonus(c: Context) -> float:
    """7H·log(5SAT/δ)/√n."""
    return 7 * c.H * short_log(c) / math.sqrt(c.n)


def refined_bonus(c: Context) -> float:
    """2HL/√n with L = log(5HSAT/δ), and 0 at the last stage."""
    return 2 * c.H * long_log(c) / math.sqrt(c.n) if c.h < c.H - 1 else 0.0


def regret_bound(c: Context) -> float:
    """20H^(3/2)·L·√(SAK) + 250H²S²AL²: Theorem 1."""
    L = long_log(c)
    return 20 * c.H**1.5 * L * math.sqrt(c.S * c.A * c.K) + 250 * c.H**2 * c.S**2 * c.A * L**2


def refined_regret_bound(c: Context) -> float:
    """10e·HL·√(SAT) + (8/3)e·H²S²AL²: Theorem 4.1."""
    L = long_log(c)
    return math.e * (10 * c.H * L * math.sqrt(c.S * c.A * c.K * c.H) + 8 / 3 * c.H**2 * c.S**2 * c.A * L**2)


def _backup(c: Context) -> float:
    return min(c.previous.upper, c.r + (c.mean.upper if c.visits > 0 else 0.0) + c.bonus)


def recursion(refined: bool, bonus: Formula, **options: Any) -> Algorithm:
    """Q starts at H, and stays there while the pair is unvisited.

    If `refined`, it starts at the number of steps left, and an unvisited pair is backed up with a row of zeros.
    """
    table = Max(unvisited=None, initial=lambda c: c.H - c.h) if refined else Max(unvisited=lambda c: c.H)
    parts = {"bonus": bonus}
    return ValueIteration(_backup, {"upper": table}, per_visit=parts, pooled=True, outputs=["q_upper"], **options)


def paper(id: str, bonus: str, refined: bool, theorem: str, regret: Formula) -> Any:
    """The decorator of one of the four versions."""
    source = f"{REFINED}, Theorem 4.{theorem}" if refined else f"{ORIGINAL}, Theorem {theorem}"
    return published(
        f"{id}-refined" if refined else id,
        f"Stationary UCBVI, {bonus} bonus, {'refined' if refined else 'original'} constants",
        [Guarantee("optimism", source=f"{source}, its proof")],
        [Guarantee("regret", regret, source=source)],
        reconstructed="All formulas, from later restatements that agree",
    )


def UCBVICH(bonus: Formula | None = None, *, refined: bool = False, **options: Unpack[Options]) -> Algorithm:
    """Q = min(the previous Q, r + p̂·V′ + bonus), with counts pooled over the stages of a stationary model.

    Parameters
    ----------
    bonus : function of ``c``
    refined : bool
        Use the constants of Drago et al.
    name, scale, constants, guarantees, total_reward, known_rewards
        As for `ValueIteration`.

    Examples
    --------
    >>> import rfcheck
    >>> rfcheck.UCBVICH(refined=True).name
    'ucbvi-ch-refined'
    """
    published_bonus, regret = _VERSIONS[bool(refined)]

    @paper("ucbvi-ch", "Hoeffding", bool(refined), "1", regret)
    def build(bonus: Formula = published_bonus, **options: Any) -> Algorithm:
        return recursion(refined, bonus, **options)

    return build(bonus, **options)


_VERSIONS = {False: (bonus, regret_bound), True: (refined_bonus, refined_regret_bound)}
BUILT_IN = (UCBVICH(), UCBVICH(refined=True))
