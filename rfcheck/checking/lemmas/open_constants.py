"""Follows left ÷ right of a lemma that says left ≲ right, along its sizes and each input's orders of magnitude."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rfcheck.checking.lemmas import sampled
from rfcheck.checking.lemmas.case_experiment import CaseExperiment
from rfcheck.checking.lemmas.cases import WHERE_IT_APPLIES, Point, ratio_of, sides_of, store, summary, worked_again
from rfcheck.checking.lemmas.input_search import InputSearch
from rfcheck.checking.lemmas.larger_sizes import LargerSizes
from rfcheck.checking.lemmas.lemma_request import LemmaRequest
from rfcheck.checking.lemmas.lemma_results import TIGHTEST, bare_result, ranges
from rfcheck.checking.results import Result
from rfcheck.claims.scoring import SAYS_NOTHING, Sides
from rfcheck.judge import thresholds
from rfcheck.judge.growth import NO_CONSTANT, has_no_constant, judge_open_constant, power_beyond_logarithms
from rfcheck.judge.sample import Sample
from rfcheck.judge.verdicts import untested, verify_violations
from rfcheck.lemmas.inputs import Count, Distribution, Real

_CASES, _CASES_OF_DRAWS, _CASES_OF_PATHS = 3000, 600, 120
_SHARE_OF_A_LEVEL, _STARTS_OF_A_LEVEL = 0.05, 3
_DRAWS_OF_A_RETRIAL = 128
_WIDE = 1000  # a magnitude that ranges over less cannot show a power
_LIKING_FOR_A_LEVEL = 4  # a power of how far a case lies beyond it
_RIGHT = "1/right"


class _Visit(NamedTuple):
    ratio: float
    magnitudes: dict[str, float]
    point: Point


class _Growth:
    def __init__(self, request: LemmaRequest) -> None:
        self.request, self.lemma = request, request.lemma
        cases = _CASES_OF_PATHS if self.lemma.for_all else _CASES_OF_DRAWS if self.lemma.drawn else _CASES
        self.cases = int(request.effort * cases / self.lemma.cost)
        self.search = InputSearch(self.lemma, lambda point: self.visit(point).ratio, request.seed, enough=math.inf)
        self.visits: list[_Visit] = []

    def visit(self, point: Point) -> _Visit:
        """A magnitude is an input's largest entry, one over its least positive one, or one over the right side."""
        case = self.request.case(point)
        if self.lemma.drawn:
            sample = sampled.pilot(self.request, point)
            sides = sample.experiment.tightest(sample)
        else:
            sides = sides_of(self.lemma, case)
        if sides is None or sides.ratio == SAYS_NOTHING:
            return _Visit(SAYS_NOTHING, {}, point)
        magnitudes = {_RIGHT: 1 / (abs(sides.right) + thresholds.VALUE)}
        for name, kind in self.lemma.inputs.items():
            if isinstance(kind, Real | Count | Distribution) and not kind.is_drawn:
                entries = np.abs(case[name])
                magnitudes[name], magnitudes[f"1/{name}"] = entries.max(), 1 / entries.min(where=entries > 0, initial=1)
        found = _Visit(sides.ratio, magnitudes, point)
        if all(point.sizes[name] <= values[-1] for name, values in self.lemma.sizes.items()):
            self.visits.append(found)
        return found

    def verified(self, point: Point) -> Sides | None:
        """The best of many scores is partly luck or rounding, so this takes other draws, and high precision."""
        if not self.lemma.drawn:
            return worked_again(self.lemma, self.request.case(point)).sides
        sample = sampled.pilot(self.request, point, _DRAWS_OF_A_RETRIAL)
        if not sample.is_of_a_mean:
            verify_violations(sample)
        return sample.experiment.tightest(sample)

    def along_magnitudes(self) -> Iterator[tuple[Point, str]]:
        """The largest ratio up to a third, two thirds and all of a magnitude's orders, where that grows as a power."""
        for name in self.visits[0].magnitudes:
            if (top := max(visit.magnitudes[name] for visit in self.visits)) < _WIDE:
                continue
            levels = np.geomspace(1, top, 4)[1:]
            if self._best_within(name, levels[0]).ratio * 2 > self._best_within(name, top).ratio:
                continue
            for level in levels[::-1]:
                self._search_within(name, level)
            best = [self._best_within(name, level) for level in levels]
            ratios = [best[0].ratio, best[1].ratio, ratio_of(self.verified(best[2].point))]
            if (power := power_beyond_logarithms(levels, ratios)) is not None:
                yield best[2].point, _describe(name, power, levels[0], levels[2], ratios)

    def _best_within(self, name: str, level: float) -> _Visit:
        within = (visit for visit in self.visits if visit.magnitudes[name] <= level * (1 + thresholds.VALUE))
        return max(within, key=lambda visit: visit.ratio, default=_Visit(0.0, {}, self.visits[0].point))

    def _search_within(self, name: str, level: float) -> None:
        def score(visit: _Visit) -> float:
            return visit.ratio * min(level / max(visit.magnitudes.get(name, 1), 1), 1) ** _LIKING_FOR_A_LEVEL

        search = InputSearch(self.lemma, lambda point: score(self.visit(point)), self.request.seed, enough=math.inf)
        starts = [visit.point for visit in sorted(self.visits, key=score)[-_STARTS_OF_A_LEVEL:]]
        for start in (*starts, self.search.best[0].point):
            search.best_of([start], steps=math.ceil(_SHARE_OF_A_LEVEL * self.cases))

    def along_sizes(self) -> Iterator[tuple[Point, str]]:
        larger = LargerSizes(self.search, 2 * self.cases, self.request.effort / self.lemma.cost)
        larger.run()
        for name, walk in larger.walks:
            sizes, ratios = [step.point.sizes[name] for step in walk], [step.score / self.lemma.scale for step in walk]
            ratios[-1] = ratio_of(self.verified(walk[-1].point))
            if (power := power_beyond_logarithms(sizes, ratios)) is not None:
                yield walk[-1].point, _describe(name, power, sizes[0], sizes[-1], ratios)

    def divergences(self) -> Iterator[tuple[Point, str]]:
        best = self.search.best[0].point
        if (sides := self.verified(best)) is not None and has_no_constant(sides.left, sides.right):
            yield best, NO_CONSTANT
        yield from self.along_magnitudes()
        yield from self.along_sizes()


def _describe(name: str, power: float, first: float, last: float, ratios: list[float]) -> str:
    return (
        f"The constant grows as {f'({name})' if '/' in name else name}^{power:.2f}: from {ratios[0]:.3g} at {name} ≤ "
        f"{first:.3g} to {ratios[-1]:.3g} at {last:.3g}. This is a fit: state a constant to have it refuted."
    )


def check(request: LemmaRequest) -> Result:
    """`diverges` with the first power that is found; or else `measured`, with the largest ratio."""
    lemma, growth = request.lemma, _Growth(request)
    growth.search.run(growth.cases)
    if not growth.visits:
        reason = f"None of the {growth.search.tried:,} cases tried met the hypotheses. {WHERE_IT_APPLIES}"
        return bare_result(lemma, untested(reason), engine="search")
    divergence = next(growth.divergences(), None)
    point, note = divergence or (growth.search.best[0].point, "The constant grows as no power of a size or an input.")
    case, constant = request.case(point), max(ratio_of(growth.verified(point)), 0.0)
    return bare_result(
        lemma,
        judge_open_constant(Sample(CaseExperiment(lemma, case)), divergence is not None),
        engine="search",
        mdp=summary(case),
        worst_case=store(lemma, case),
        runs=growth.search.met,
        constant=constant,
        figures={TIGHTEST: constant},
        scope=ranges(lemma, growth.search.reach),
        notes=(note,),
    )
