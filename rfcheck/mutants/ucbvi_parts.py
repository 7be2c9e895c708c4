"""UCB-VI with a part replaced."""

import math
from typing import Any

from rfcheck.algorithms import ucbvi
from rfcheck.algorithms.ucbvi import UCBVI
from rfcheck.mutants.mutant import Mutant

_OPTIMISM = ("optimism",)


def _log_term(c: Any) -> float:
    return math.log(c.S * c.A * c.H * c.K / c.delta)


def _steps_left(c: Any) -> float:
    return c.H - c.h


def _monotone_bernstein(c: Any) -> float:
    rate = (_log_term(c) + math.log(2)) / c.n
    return max(20 / 3 * math.sqrt(c.variance * rate), 400 / 9 * c.H * rate)


def _anytime_hoeffding(c: Any) -> float:
    return (c.H - 1 - c.h) * math.sqrt(math.log(c.S * c.A * c.H * c.n * (c.n + 1) / c.delta) / (2 * c.n))


def _loses_optimism(name: str, reason: str, **parts: Any) -> Mutant:
    return Mutant(UCBVI(**parts, name=name), "rules", reason, breaks=_OPTIMISM, rescaled="scale" in parts)


def _keeps_optimism(name: str, reason: str, **parts: Any) -> Mutant:
    return Mutant(UCBVI(**parts, name=name), "rules", reason, keeps=_OPTIMISM, rescaled="scale" in parts)


MUTANTS = (
    _loses_optimism(
        "no-bonus", "With no bonus, V̂ is below V* whenever a fork's first sample is its worse side.", scale=0
    ),
    _loses_optimism(
        "twentieth-of-the-bonus",
        "At an even fork the bonus is √L/10 standard deviations of the estimate, and √L < 10.",
        scale=0.05,
    ),
    _loses_optimism(
        "bonus-without-root",
        "H·L/n falls faster than the estimate's error, which is of order 1/√n.",
        bonus=lambda c: c.H * _log_term(c) / c.n,
    ),
    _loses_optimism(
        "simplified-bonus",
        "√(1/n) + (H − h)/n is 2/H standard deviations at an even fork, once n is large.",
        bonus=lambda c: min(math.sqrt(1 / c.n) + _steps_left(c) / c.n, _steps_left(c)),
    ),
    _loses_optimism(
        "bonus-without-horizon",
        "Values range over H, so √(L/n) is 2√L/H standard deviations at an even fork.",
        bonus=lambda c: math.sqrt(_log_term(c) / c.n),
    ),
    _loses_optimism(
        "no-union-bound",
        "log(1/δ) covers one cell at one count. By the law of the iterated logarithm every fork crosses it in the end.",
        bonus=lambda c: c.H * math.sqrt(math.log(1 / c.delta) / c.n),
    ),
    _loses_optimism(
        "stages-counted-backwards",
        "The range of V* is H − h, not h + 1, so an early fork of a long episode gets almost no bonus.",
        bonus=lambda c: (c.h + 1) * math.sqrt(_log_term(c) / c.n),
    ),
    _loses_optimism(
        "bernstein-without-range-term",
        "After one sample the empirical variance is 0, so half of all even forks get the worse side and no bonus.",
        bonus=lambda c: math.sqrt(2 * c.variance * _log_term(c) / c.n),
    ),
    _loses_optimism(
        "log-of-own-count",
        "log n is 0 at n = 1, so a rare fork's first sample is taken at face value.",
        bonus=lambda c: c.H * math.sqrt(2 * math.log(c.n) / c.n),
    ),
    _loses_optimism(
        "budget-in-place-of-count",
        "H·√(L/K) is the right bonus only for a cell visited in every episode, and only at the end.",
        bonus=lambda c: c.H * math.sqrt(_log_term(c) / c.K),
    ),
    _loses_optimism(
        "bonus-dropped-when-converged",
        "Past 1e10 visits the estimate still errs by 1e-5, to either side, and nothing covers that.",
        bonus=lambda c: ucbvi.bonus(c) if c.n < 1e10 else 0.0,
    ),
    _loses_optimism(
        "cap-off-by-one",
        "With stages counted from 0, V* can be H − h. The cap H − h − 1 is 0 at the last stage.",
        cap=lambda c: c.H - c.h - 1,
    ),
    Mutant(
        UCBVI(lambda c: c.H * math.sqrt(math.log(2 + c.S * c.A * c.H * c.K * c.delta) / c.n), name="delta-upside-down"),
        "rules",
        "δ multiplies where it should divide, so asking for more confidence narrows the bonus.",
        breaks=("widths-grow",),
    ),
    Mutant(
        UCBVI(lambda c: c.H * (_log_term(c) / c.n) ** 0.25, name="fourth-root-bonus", guarantees=["regret"]),
        "rules",
        "An action worse by Δ is played H⁴L/Δ⁴ times, so the regret grows as K^(3/4), past any multiple of √K.",
        breaks=("regret",),
        keeps=_OPTIMISM,
    ),
    _keeps_optimism("tenfold-bonus", "Lemma 4 uses only that the bonus is at least the published one.", scale=10),
    _keeps_optimism("cap-at-steps-left", "V* is at most H − h, so this cap never cuts below it.", cap=_steps_left),
    _keeps_optimism(
        "sharp-hoeffding",
        "One-sided Hoeffding on V*′, whose range is H − 1 − h, fails with probability δ/(SAHK) per cell and count.",
        bonus=lambda c: (c.H - 1 - c.h) * math.sqrt(_log_term(c) / (2 * c.n)),
        cap=_steps_left,
    ),
    _keeps_optimism(
        "anytime-hoeffding",
        "One-sided Hoeffding at level δ/(SAH·n(n + 1)), and the sum of 1/(n(n + 1)) over n is 1.",
        bonus=_anytime_hoeffding,
    ),
    _keeps_optimism(
        "monotone-bernstein",
        "p̂v + max(c√(Var·ι/n), c²Hι/n) rises with v, and at v = V* and c = 20/3 it covers empirical Bernstein.",
        bonus=_monotone_bernstein,
    ),
)
