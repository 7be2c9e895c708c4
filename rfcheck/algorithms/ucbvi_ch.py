"""UCBVI-CH (Azar et al., 2017, "Minimax regret bounds for reinforcement learning"), also with the constants of Drago
et al. (2025, "A refined analysis of UCBVI"). The original formulas are taken from restatements of that paper."""

import math
from typing import Any

from rfcheck.algorithms.algorithm import Algorithm, Formula, Guarantee, Guarantees, bonus_scale, inherited, variant_name
from rfcheck.algorithms.parts import Part
from rfcheck.algorithms.pooled import ORIGINAL, REFINED, long_log, pooled_algorithm, short_log


def bonus(c: Any) -> float:
    """7H·log(5SAT/δ)/√n."""
    return 7 * c.H * short_log(c) / math.sqrt(c.n)


def refined_bonus(c: Any) -> float:
    """2HL/√n with L = log(5HSAT/δ), and 0 at the last stage."""
    return 2 * c.H * long_log(c) / math.sqrt(c.n) if c.h < c.H - 1 else 0.0


def regret_bound(c: Any) -> float:
    """20H^(3/2)·L·√(SAK) + 250H²S²AL²: Theorem 1."""
    L = long_log(c)
    return 20 * c.H**1.5 * L * math.sqrt(c.S * c.A * c.K) + 250 * c.H**2 * c.S**2 * c.A * L**2


def refined_regret_bound(c: Any) -> float:
    """10e·HL·√(SAT) + (8/3)e·H²S²AL²: Theorem 4.1."""
    L = long_log(c)
    return math.e * (10 * c.H * L * math.sqrt(c.S * c.A * c.K * c.H) + 8 / 3 * c.H**2 * c.S**2 * c.A * L**2)


_VERSIONS = {
    False: (Part("bonus", bonus), regret_bound, f"{ORIGINAL}, Theorem 1"),
    True: (Part("bonus", refined_bonus), refined_regret_bound, f"{REFINED}, Theorem 4.1"),
}


def UCBVICH(
    bonus: Formula | None = None,
    *,
    refined: bool = False,
    name: str | None = None,
    scale: float = 1.0,
    guarantees: Guarantees | None = None,
) -> Algorithm:
    """Q = min(the previous Q, r + p̂·V′ + scale·bonus(c)), for stationary models. `c.n` is pooled over the stages."""
    published, bound, source = _VERSIONS[bool(refined)]
    scale = bonus_scale(scale)
    is_published = bonus is None and scale == 1
    optimism, regret = Guarantee("optimism", source=f"{source}, its proof"), Guarantee("regret", bound, source=source)
    constants = "refined constants" if refined else "the original constants, taken from restatements"
    return pooled_algorithm(
        published if bonus is None else Part("bonus", bonus, "variance"),
        None,
        refined=bool(refined),
        name=variant_name("ucbvi-ch-refined" if refined else "ucbvi-ch", name, scale, bonus),
        guarantees=inherited([optimism], [regret], guarantees, is_published=is_published),
        scale=scale,
        description=f"Stationary UCBVI, Hoeffding bonus, {constants}" if is_published else "A variant of UCBVI-CH",
        reconstructed="All formulas, from later restatements that agree",
    )


BUILT_IN = (UCBVICH(), UCBVICH(refined=True))
