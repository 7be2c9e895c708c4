"""RF-Express with a part replaced."""

import math
from typing import Any

from rfcheck.algorithms import rf_express
from rfcheck.algorithms.rf_express import RFExpress
from rfcheck.mutants.mutant import Mutant

_BOTH = ("value-error", "pac")
_ERROR = ("value-error",)


def _mutant(name: str, reason: str, breaks: tuple[str, ...] = (), keeps: tuple[str, ...] = (), **parts: Any) -> Mutant:
    return Mutant(RFExpress(**parts, name=name), "rules", reason, breaks, keeps, rescaled="scale" in parts)


MUTANTS = (
    _mutant(
        "bonus-times-1e-8",
        "It stops with a handful of samples per cell, when p̂ is still wrong in its first digit.",
        breaks=_BOTH,
        scale=1e-8,
    ),
    _mutant(
        "bound-without-root",
        "w falls as 1/n and the error as 1/√n, so for a small enough ε it stops too soon.",
        breaks=_BOTH,
        bound=lambda w, c: w,
    ),
    _mutant(
        "bonus-over-n-squared",
        "The root of a 1/n² bonus falls as 1/n, faster than the error.",
        breaks=_BOTH,
        bonus=lambda c: 15 * c.H**2 * c.beta / c.n**2,
    ),
    _mutant(
        "zero-before-any-data",
        "An unvisited pair takes the cap, so with a cap of 0 the bound is 0 and the rule stops at episode 0.",
        breaks=_BOTH,
        cap=lambda c: 0.0,
    ),
    _mutant(
        "bound-clipped-at-one",
        "Before any data the error can be close to H − 1, which is above 1.",
        breaks=_ERROR,
        bound=lambda w, c: min(rf_express.bound(w, c), 1.0),
    ),
    _mutant(
        "no-look-ahead",
        "W counts only the first step, so it stops while the end of a long lock has never been seen.",
        breaks=_BOTH,
        growth=lambda c: 0.0,
    ),
    _mutant(
        "first-stage-skipped",
        "With no bonus at stage 0, a first action can be trusted on one sample while the other is played.",
        breaks=_BOTH,
        bonus=lambda c: rf_express.bonus(c) if c.h > 0 else 0.0,
    ),
    _mutant(
        "bonus-with-a-floor",
        "A floor of 1e-4 on the bonus keeps the bound above 0.08 for ever.",
        breaks=("bound-shrinks",),
        keeps=_ERROR,
        bonus=lambda c: max(rf_express.bonus(c), 1e-4),
    ),
    _mutant(
        "root-taken-twice",
        "With a 1/√n bonus under the root, τ grows as ε⁻⁴, past any multiple of ε⁻².",
        breaks=("stopping-time",),
        keeps=_ERROR,
        bonus=lambda c: 15 * c.H**2 * math.sqrt(c.beta / c.n),
        guarantees=["stopping-time"],
    ),
    _mutant("tenfold-express", "Lemma 1 uses only that W is at least the published one.", keeps=_BOTH, scale=10),
    _mutant(
        "ten-for-fifteen",
        "The chain rule and Pinsker's inequality bound the error by H·√(Σ d̂·β/n) plus the capped mass, far below this.",
        keeps=_BOTH,
        bonus=lambda c: 10 * c.H**2 * c.beta / c.n,
    ),
    _mutant(
        "simulation-lemma-bound",
        "On the KL event TV(p̂, p) ≤ √(β/2n), and V′ ranges over H − 1 − h, so W itself bounds the error.",
        keeps=_BOTH,
        bonus=lambda c: (c.H - 1 - c.h) * math.sqrt(c.beta / (2 * c.n)),
        growth=lambda c: 1.0,
        cap=lambda c: c.H - 1 - c.h,
        bound=lambda w, c: w,
    ),
)
