"""The trials of a lemma in expectation, at one case. The means of arrays are compared entry by entry."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rfcheck.arrays import Floats
from rfcheck.checking.lemmas.cases import answer_at, situation
from rfcheck.checking.lemmas.outcomes import Rows
from rfcheck.claims.chain_steps import as_sides
from rfcheck.claims.claim import checked_range
from rfcheck.claims.scoring import Sides, as_arrays, compare
from rfcheck.errors import UserCodeError
from rfcheck.intervals import INTERVAL_MATH, Interval, as_interval
from rfcheck.judge import thresholds
from rfcheck.judge.experiment import Excess, Trial
from rfcheck.judge.sample import Sample
from rfcheck.lemmas.inputs import Known
from rfcheck.lemmas.precision import with_math
from rfcheck.lemmas.statement import Lemma

_CORNERS = 200
_STANDARD_ERRORS, _UNSEEN_DRAWS = 4, 10


@dataclass(kw_only=True, slots=True)
class MeanTrial(Trial):
    sides: Floats  # (2, entries)


class MeanTrials:
    def __init__(self, lemma: Lemma, case: Known) -> None:
        self.lemma, self.case = lemma, case
        self.entries: int | None = None  # of each side, once some outcome has met the hypotheses
        within = answer_at(lemma, case, lemma.within) if callable(lemma.within) else lemma.within
        self.low, self.high = (-math.inf, math.inf) if within is None else checked_range(lemma.id, within)

    def at(self, outcomes: Iterable[Known], needs_range: bool) -> list[MeanTrial]:
        """An outcome outside the hypotheses adds nothing to either mean."""
        answers = [self._sides_at(outcome) for outcome in outcomes]
        table = np.array([np.zeros((2, self.entries or 1)) if sides is None else sides for sides in answers])
        excesses = self._excesses(table)
        low, high = self._range_of_excess if needs_range else (-math.inf, math.inf)
        is_finite = np.isfinite(table[:, 1]).any(axis=1)
        return [
            MeanTrial(
                finding="satisfied",
                non_vacuous=answer is not None and bool(finite),
                excess=Excess(excess, excess, low, high),
                sides=sides,
            )
            for answer, sides, excess, finite in zip(answers, table, excesses, is_finite, strict=True)
        ]

    def _sides_at(self, outcome: Known) -> Floats | None:
        lemma, answer = self.lemma, as_sides(answer_at(self.lemma, outcome), self.lemma.step)
        if answer is None:
            return None
        sides = np.ravel(as_arrays(answer, lemma.function, situation(outcome))[:2]).reshape(2, -1)
        if self.entries not in (None, sides.shape[1]):
            raise UserCodeError(f"{lemma.id} is in expectation, so its sides must have the same shape in every draw.")
        self.entries = sides.shape[1]
        margins = thresholds.LEMMA_IN_DOUBLES * (1 + np.minimum(abs(sides), np.finfo(float).max))
        if (sides + margins < self.low).any() or (sides - margins > self.high).any():
            raise UserCodeError(
                f"{lemma.id} declares its sides to lie within [{self.low:g}, {self.high:g}], but they reach from "
                f"{sides.min():g} to {sides.max():g} {situation(outcome)()}."
            )
        return sides

    def _excesses(self, table: Floats) -> Floats:
        """left − right less a margin for rounding; for an identity, then right − left."""
        left, right = table[:, 0], self.lemma.scale * table[:, 1]
        with np.errstate(invalid="ignore"):
            gaps, margins = left - right, thresholds.LEMMA_IN_DOUBLES * (1 + np.nan_to_num(abs(right), posinf=0))
        return np.hstack([gaps - margins, -gaps - margins]) if self.lemma.relation == "==" else gaps - margins

    @cached_property
    def _range_of_excess(self) -> tuple[float, float]:
        """From the declared range of the sides, or else from the one that interval arithmetic shows."""
        declared = self.low, self.high
        left, right = (None if self.lemma.within else _enclosed_sides(self.lemma, self.case)) or (declared, declared)
        scale = self.lemma.scale
        low, high = min(left[0] - scale * right[1], 0), max(left[1] - scale * right[0], 0)
        if self.lemma.relation == "==":
            low, high = min(low, -high), max(high, -low)
        largest = max((abs(end) for end in (*left, *right) if math.isfinite(end)), default=0.0)
        room = 2 * (1 + scale) * thresholds.LEMMA_IN_DOUBLES * (1 + largest)
        return low - room, high + room

    def tightest(self, sample: Sample) -> Sides | None:
        if not any(trial.non_vacuous for trial in sample.trials):
            return None
        possible = sample.weights > 0
        means = np.tensordot(sample.weights[possible], np.array([trial.sides for trial in sample.trials])[possible], 1)
        lemma, tolerance = self.lemma, thresholds.LEMMA_IN_DOUBLES
        where, is_identity = situation(self.case), lemma.relation == "=="
        return compare(means, lemma.function, where, scale=lemma.scale, is_identity=is_identity, tolerance=tolerance)

    def lean_against(self, pilot: Sample) -> bool:
        """Whether the mean is above 0 by more than its noise, and than a few unseen draws could make up.

        How low such a draw could be is only guessed, from the corners and the centre of the simplex. So this steers,
        and the judge never reads it.
        """
        rows: Rows = pilot.experiment.rows
        support = rows.law > 0
        places = np.where(support.T, np.arange(support.shape[1])[:, None], rows.law.argmax(axis=1))[:_CORNERS]
        tallies = [support, *(np.arange(support.shape[1]) == place[:, None] for place in places)]
        extremes = self.at(rows.cases(np.array(tallies, float)), needs_range=False)
        drawn, guessed = (
            self._excesses(np.array([trial.sides for trial in some])) for some in (pilot.trials, extremes)
        )
        with np.errstate(invalid="ignore"):
            lowest = np.fmin.reduce([*guessed, *drawn, np.zeros(drawn.shape[1])])
            noise = np.nan_to_num(drawn.std(axis=0)) / math.sqrt(pilot.size)
            return bool((drawn.mean(axis=0) > _STANDARD_ERRORS * noise - _UNSEEN_DRAWS * lowest / pilot.size).any())


def _enclosed_sides(lemma: Lemma, case: Known) -> list[tuple[float, float]] | None:
    """The range of each side as each drawn frequency goes over [0, 1]. None if the function takes no intervals."""
    drawn = {name: np.full(np.shape(case[name]), Interval(0.0, 1.0)) for name in lemma.drawn}
    try:
        with np.errstate(all="ignore"):
            answer = answer_at(lemma, {**case, **drawn}, with_math(lemma.function, INTERVAL_MATH))
        sides = [[as_interval(entry) for entry in np.ravel(side)] for side in as_sides(answer, lemma.step)[:2]]
    except (UserCodeError, ArithmeticError, TypeError):
        return None
    if not all(math.isfinite(entry.high - entry.low) for side in sides for entry in side):
        return None
    return [(min(entry.low for entry in side), max(entry.high for entry in side)) for side in sides]
