"""Mistakes of scale, rounding and indexing, most of which show only at one size, stage or count."""

import math
from typing import Any

import numpy as np

from rfcheck.algorithms import rf_express, ucbvi
from rfcheck.algorithms.planner import Planner
from rfcheck.algorithms.rf_express import RFExpress
from rfcheck.algorithms.ucbvi import UCBVI
from rfcheck.arrays import Floats
from rfcheck.mutants.mutant import Mutant
from rfcheck.mutants.planners import Answer, numpy_ucbvi

_OPTIMISM, _ERROR = ("optimism",), ("value-error",)


def _variance_outside_the_root(c: Any) -> float:
    rate = math.log(c.S * c.A * c.H * c.K / c.delta) / c.n
    return c.variance / c.H * math.sqrt(rate) + c.H * rate


def _next_stages_counts(counts: Floats, c: Any) -> Answer:
    return numpy_ucbvi(np.concatenate([counts[1:], counts[-1:]]), c)


MUTANTS = (
    Mutant(
        UCBVI(lambda c: ucbvi.bonus(c) / math.sqrt(c.S), name="bonus-shared-among-states"),
        "rules",
        "A fork's error does not fall with S, so at S = 50 the bonus is under two standard deviations.",
        _OPTIMISM,
    ),
    Mutant(
        UCBVI(lambda c: ucbvi.bonus(c) * math.sqrt(c.n / (c.n + 1000)), name="thousand-phantom-visits"),
        "rules",
        "After one sample of an even fork the error is about H/2, and the bonus H·√(L/1000).",
        _OPTIMISM,
    ),
    Mutant(
        UCBVI(lambda c: 0.0 if c.h == 7 else ucbvi.bonus(c), name="one-stage-without-bonus"),
        "rules",
        "A fork that is rare at stage 7 is covered only by later bonuses, which are far smaller than its error.",
        _OPTIMISM,
    ),
    Mutant(
        UCBVI(_variance_outside_the_root, name="variance-outside-the-root"),
        "rules",
        "At a fork of probability q the first term is √(qL) standard deviations, and the second fades with n.",
        _OPTIMISM,
    ),
    Mutant(
        UCBVI(cap=lambda c: min(c.H, 16), name="cap-hard-coded"),
        "rules",
        "With H > 16 and every reward 1, V* is above the cap.",
        _OPTIMISM,
    ),
    Mutant(
        UCBVI(lambda c: ucbvi.bonus(c) - 1e-6, name="bonus-less-a-tolerance"),
        "rules",
        "Past H²L·1e12 visits the bonus is negative, so V̂ < V* on a deterministic model.",
        _OPTIMISM,
    ),
    Mutant(
        UCBVI(lambda c: 0.0 if 24 <= c.S < 48 else ucbvi.bonus(c), name="no-bonus-at-middling-sizes"),
        "rules",
        "Small and large models get the published bonus. Those between get none, and trust a fork's first sample.",
        _OPTIMISM,
    ),
    Mutant(
        RFExpress(growth=lambda c: 0.5, name="later-stages-discounted"),
        "rules",
        "An unseen cell 19 stages deep adds 2⁻¹⁹·H to w, yet can put the value off by 1.",
        _ERROR,
    ),
    Mutant(
        RFExpress(bonus=lambda c: round(rf_express.bonus(c), 9), name="bonus-rounded"),
        "rules",
        "Once every bonus rounds to 0 the bound is 0, and p̂ is still not p.",
        _ERROR,
    ),
    Mutant(
        RFExpress(bound=lambda w, c: rf_express.bound(w, c) / c.H**4, name="bound-normalised-by-horizon"),
        "rules",
        "Before any data the bound is below 1 for H ≥ 3, while the error can be near H − 1.",
        _ERROR,
    ),
    Mutant(
        RFExpress(cap=lambda c: c.H / c.S**2, name="cap-shared-among-states"),
        "rules",
        "At S = 50 the bound starts at about √H/6, while the error can be near H − 1.",
        _ERROR,
    ),
    Mutant(
        Planner(_next_stages_counts, name="counts-of-the-next-stage"),
        "planner",
        "It plans each stage with the next one's kernel, which can be the opposite.",
        _OPTIMISM,
    ),
)
