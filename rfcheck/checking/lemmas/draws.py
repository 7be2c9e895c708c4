"""A sampled lemma at one case, as the judge sees it: random draws or paths, or an exact sum over all outcomes."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from rfcheck.arrays import Floats, Ints
from rfcheck.checking.lemmas import means
from rfcheck.checking.lemmas.case_experiment import CaseExperiment, CaseTrial, trial_at
from rfcheck.checking.lemmas.cases import answer_at, ratio_of
from rfcheck.checking.lemmas.outcomes import Rows
from rfcheck.claims.scoring import SAYS_NOTHING, Sides
from rfcheck.errors import UserCodeError
from rfcheck.judge import evidence, sizes, thresholds
from rfcheck.judge.budget import SECOND, Work
from rfcheck.judge.experiment import Trial
from rfcheck.judge.sample import Sample
from rfcheck.judge.statistics import trials_to_show
from rfcheck.judge.verdicts import verify_violations
from rfcheck.lemmas.inputs import Known
from rfcheck.lemmas.statement import Lemma
from rfcheck.oracles.crossing import coin_crossings

SUMMED = ("sum", "crossing")
MOST_OUTCOMES, _MOST_TOSSES = 4000, 60_000  # that are summed: in general, and of a coin
DRAW_WORK = Work(cheap=SECOND, sample=SECOND / 4)
_WORK_PER_NUMBER, _LEAST_NUMBERS, _DRAWS_PER_PATH = 25, 1000, 10
_FIRST_DRAWS, _FIRST_DRAWS_OF_A_LARGE_CASE, _LARGE_CASE = 400, 64, 10_000
_NEGLIGIBLE_IN_A_RANGE = 1e-16  # what 60,000 such outcomes add to a mean is far below its margin


class DrawExperiment(CaseExperiment):
    """One trial is a draw; or, for a lemma about all n, a path."""

    how_to_declare = "Give the lemma within=(low, high), a range that both of its sides always lie in."

    def __init__(self, lemma: Lemma, case: Known, delta: float) -> None:
        super().__init__(lemma, case)
        self.rows, self.allowed_failure = Rows(lemma, case), allowed_failure(lemma, case, delta)
        self.unit = "paths" if lemma.for_all else "draws"
        numbers, draws = self.rows.law.size, _DRAWS_PER_PATH if lemma.for_all else 1
        self.trial_work = _WORK_PER_NUMBER * max(numbers, draws * _LEAST_NUMBERS) * lemma.cost
        self.is_pilot = False  # it then follows paths on a coarser grid, and seeks no range for a mean
        self._means = means.MeanTrials(lemma, case) if lemma.in_expectation else None
        self._generators: dict[int, np.random.Generator] = {}

    @property
    def most_trials(self) -> int:
        return sizes.affordable(self.trial_work, DRAW_WORK)

    @property
    def first_trials(self) -> int:
        if self.rows.law.size >= _LARGE_CASE:
            return _FIRST_DRAWS_OF_A_LARGE_CASE
        return max(_FIRST_DRAWS, min(2 * trials_to_show(self.allowed_failure), self.most_trials))

    @property
    def has_range(self) -> bool:
        return self.lemma.within is not None

    def exact(self) -> Sample | None:
        return self._summed

    @cached_property
    def _summed(self) -> Sample | None:
        """A mean with no range is summed over every outcome, since the rarest may be the largest."""
        if self.lemma.for_all:
            return None
        if self.lemma.in_expectation:
            negligible = _NEGLIGIBLE_IN_A_RANGE if self.has_range else 0.0
        else:
            negligible = max(thresholds.NEGLIGIBLE * self.allowed_failure, 1e-300)
        found = self.rows.enumerate(negligible, _MOST_TOSSES if self.rows.coin else MOST_OUTCOMES)
        return found and self._weighted(*found)

    def rough_sum(self) -> Sample | None:
        """For a search: on a coin, a few counts stand for their neighbours."""
        if not self.rows.coin:
            return self.exact()
        return self._weighted(*self.rows.strata(None if self.lemma.in_expectation else self.allowed_failure))

    def _weighted(self, outcomes: list[Known], probabilities: Floats) -> Sample:
        return Sample(self, trials=self._trials_at(outcomes), probabilities=probabilities)

    def _trials_at(self, outcomes: Iterable[Known], needs_range: bool = False) -> list[Any]:
        return self._means.at(outcomes, needs_range) if self._means else [trial_at(self.lemma, one) for one in outcomes]

    def draw(self, seed: int, trials: range) -> list[Trial]:
        if trials.start == 0:
            self._generators[seed] = np.random.default_rng(seed)
        random = self._generators[seed]
        if not self.lemma.for_all:
            return self._trials_at(self.rows.draws(len(trials), random), needs_range=not self.is_pilot)
        paths = self.rows.paths(self._grid(), len(trials), random)
        return [max(self._trials_at(path), key=lambda trial: trial.ratio) for path in paths]

    def _grid(self) -> Ints:
        kind: Any = self.lemma.inputs["n"]
        numbers = self.rows.law.size
        points = np.clip(600 // numbers, 30, 150) if self.is_pilot else np.clip(10_000 // numbers, 60, 2500)
        return np.unique(np.rint(np.geomspace(kind.least, math.floor(kind.most), points)).astype(np.int64))

    def method(self, sample: Sample) -> str:
        return "sum" if sample.is_exact else self.unit

    def tightest(self, sample: Sample) -> Sides | None:
        return self._means.tightest(sample) if self._means else super().tightest(sample)

    def score(self, sample: Sample) -> float:
        """The tightest ratio, without what rounding made up. That is verified where it is cheap, and else guessed."""
        sides = self.tightest(sample)
        if self._means or sides is None:
            return ratio_of(sides)
        if sides.ratio > 1 and self.rows.law.size < _LEAST_NUMBERS:
            return ratio_of(self.tightest(sample)) if verify_violations(sample) else sides.ratio
        rounding = thresholds.VALUE + thresholds.ROUNDING_PER_DRAW * self.rows.counts.max()
        return 0.0 if 2 * abs(sides.right) < sides.left < rounding else sides.ratio

    def leans_against(self, seed: int) -> bool:
        """Whether fresh draws put a mean well above its bound."""
        return self._means is not None and self._means.lean_against(Sample(self, seed).grow_to(self.most_trials // 20))

    def pilot_ratio(self, seed: int, is_summed: bool) -> float:
        if is_summed:
            summed = self.rough_sum()
            return SAYS_NOTHING if summed is None else ratio_of(self.tightest(summed))
        pilot, allowed = Sample(self, seed).grow_to(max(self.most_trials // 20, 16)), self.allowed_failure
        if self._means:
            return ratio_of(self.tightest(pilot))
        deviation = math.sqrt(allowed * (1 - allowed))
        plainly = allowed + deviation * (6 / math.sqrt(self.most_trials) + 1 / math.sqrt(pilot.size))
        return pilot.critical(min(plainly, (1 + allowed) / 2)).ratio


class CrossingExperiment(DrawExperiment):
    """A lemma about all n, on a coin: where it first fails, up to the n at which the count's variance is large."""

    @cached_property
    def _summed(self) -> Sample | None:
        if not self.rows.coin or self.allowed_failure == 0:
            return None
        p, seen = float(self.rows.law[self.rows.coin]), dict[tuple[int, int], CaseTrial]()
        checks = list(self._checks(p))

        def crosses(n: int, heads: int) -> bool:
            seen[n, heads] = trial_at(self.lemma, self.rows.toss(heads, n))
            return seen[n, heads].finding == "violated"

        crossed = list(coin_crossings(p, checks, crosses, self.allowed_failure * (1e-5 if self.is_pilot else 1e-8)))
        if not any(trial.non_vacuous for trial in seen.values()):
            return None
        self.case = {**self.case, "n": float(checks[-1])}
        masses = [mass for _, _, mass in crossed]
        trials = [*(seen[n, heads] for n, heads, _ in crossed), CaseTrial(finding="satisfied")]
        return Sample(self, trials=trials, probabilities=np.array([*masses, max(1 - sum(masses), 0.0)]))

    def rough_sum(self) -> Sample | None:
        self.is_pilot = True
        return self.exact()

    def _checks(self, p: float) -> Iterator[int]:
        """Every n while that matters and is cheap, then a geometric grid."""
        kind: Any = self.lemma.inputs["n"]
        n, (fineness, rare_step, variance) = kind.least, (10, 0.1, 100) if self.is_pilot else (500, 0.005, 2500)
        while n <= min(kind.most, variance / (p * (1 - p))):
            yield n
            n += max(1, n // fineness, min(n // 2, int(rare_step / p)))

    def method(self, sample: Sample) -> str:
        return "crossing" if sample.is_exact else self.unit

    def tightest(self, sample: Sample) -> Sides | None:
        """The chance of crossing, against the chance that is allowed."""
        if not sample.is_exact or self.allowed_failure >= 1:
            return super().tightest(sample)
        failure = evidence.summed_failure(sample)
        return Sides(failure / self.allowed_failure, failure, self.allowed_failure)


def allowed_failure(lemma: Lemma, case: Known, delta: float) -> float:
    if not callable(lemma.failure):
        return float(case.get("delta", delta)) if lemma.failure is None else lemma.failure
    value = answer_at(lemma, case, lemma.failure)
    if not isinstance(value, Real) or not float(value) >= 0:
        raise UserCodeError(f"The failure probability of {lemma.id} is {value!r}.")
    return min(float(value), 1.0)
