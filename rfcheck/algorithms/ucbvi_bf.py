"""UCBVI-BF (Azar et al., 2017, "Minimax regret bounds for reinforcement learning"), also with the constants of Drago
et al. (2025, "A refined analysis of UCBVI"). The original formulas are taken from restatements of that paper."""

import math
from typing import Any

from rfcheck.algorithms.algorithm import Algorithm, Formula, Guarantee, Guarantees, bonus_scale, inherited, variant_name
from rfcheck.algorithms.parts import Part
from rfcheck.algorithms.pooled import ORIGINAL, REFINED, long_log, pooled_algorithm, short_log


def bonus(c: Any) -> float:
    """√(8L·Var/n) + 14HL/(3n), with L = log(5SAT/δ)."""
    L = short_log(c)
    return math.sqrt(8 * L * c.variance / c.n) + 14 * c.H * L / (3 * c.n)


def correction(c: Any) -> float:
    """8·min(100²H³S²AL²/n′, H²), where n′ counts the visits to a next state at the next stage."""
    return 8 * c.H**2 * min(100.0**2 * c.H * c.S**2 * c.A * short_log(c) ** 2 / c.n, 1.0)


def refined_bonus(c: Any) -> float:
    """√(4L·Var/n) + 7HL/(3·max(n − 1, 1)) with L = log(5HSAT/δ), and 0 at the last stage."""
    L = long_log(c)
    return math.sqrt(4 * L * c.variance / c.n) + 7 * c.H * L / (3 * max(c.n - 1, 1.0)) if c.h < c.H - 1 else 0.0


def refined_correction(c: Any) -> float:
    """4·min(84²H³S²AL²/n′, H²), and 0 at the last stage."""
    return 4 * c.H**2 * min(84.0**2 * c.H * c.S**2 * c.A * long_log(c) ** 2 / c.n, 1.0) if c.h < c.H - 1 else 0.0


def regret_bound(c: Any) -> float:
    """30HL·√(SAK) + 2500H²S²AL² + 4H^(3/2)·√(KL), with L = log(5HSAT/δ): Theorem 2."""
    L = long_log(c)
    leading, burn_in = 30 * c.H * L * math.sqrt(c.S * c.A * c.K), 2500 * c.H**2 * c.S**2 * c.A * L**2
    return leading + burn_in + 4 * c.H**1.5 * math.sqrt(c.K * L)


def refined_regret_bound(c: Any) -> float:
    """24e·L·√(HSAT) + 616e·H²S²AL² + 4e·√(H²TL): Theorem 4.2."""
    L, T = long_log(c), c.K * c.H
    leading, burn_in = 24 * L * math.sqrt(c.H * c.S * c.A * T), 616 * c.H**2 * c.S**2 * c.A * L**2
    return math.e * (leading + burn_in + 4 * c.H * math.sqrt(T * L))


def _parts(bonus: Formula, correction: Formula) -> tuple[Part, Part]:
    return Part("bonus", bonus, "variance"), Part("correction", correction)


_VERSIONS = {
    False: (_parts(bonus, correction), regret_bound, f"{ORIGINAL}, Theorem 2"),
    True: (_parts(refined_bonus, refined_correction), refined_regret_bound, f"{REFINED}, Theorem 4.2"),
}


def UCBVIBF(
    bonus: Formula | None = None,
    correction: Formula | None = None,
    *,
    refined: bool = False,
    name: str | None = None,
    scale: float = 1.0,
    guarantees: Guarantees | None = None,
) -> Algorithm:
    """Q = min(the previous Q, r + p̂·V′ + scale·(bonus(c) + √(p̂·correction/n))), for stationary models.

    For the bonus, `c.n` is pooled over the stages, and `c.variance` is that of V′ under p̂. The correction is evaluated
    at each next state, and its `c.n` counts the times that stage `c.h` has led there.
    """
    published, bound, source = _VERSIONS[bool(refined)]
    scale = bonus_scale(scale)
    is_published = bonus is None and correction is None and scale == 1
    optimism, regret = Guarantee("optimism", source=f"{source}, its proof"), Guarantee("regret", bound, source=source)
    constants = "refined constants" if refined else "the original constants, taken from restatements"
    return pooled_algorithm(
        published[0] if bonus is None else Part("bonus", bonus, "variance"),
        published[1] if correction is None else Part("correction", correction),
        refined=bool(refined),
        name=variant_name("ucbvi-bf-refined" if refined else "ucbvi-bf", name, scale, bonus, correction),
        guarantees=inherited([optimism], [regret], guarantees, is_published=is_published),
        scale=scale,
        description=f"Stationary UCBVI, Bernstein bonus, {constants}" if is_published else "A variant of UCBVI-BF",
        reconstructed="All formulas, from later restatements that agree",
    )


BUILT_IN = (UCBVIBF(), UCBVIBF(refined=True))
