"""Searches a lemma that should always hold, for the one case that the judge needs to refute it."""

import math
from dataclasses import replace

import numpy as np

from rfcheck.checking.lemmas.case_experiment import CaseExperiment
from rfcheck.checking.lemmas.cases import (
    WHERE_IT_APPLIES,
    Point,
    answer_at,
    case_at,
    entries,
    ratio_of,
    sides_of,
    worked_again,
)
from rfcheck.checking.lemmas.input_search import InputSearch, simplest
from rfcheck.checking.lemmas.larger_sizes import LargerSizes
from rfcheck.checking.lemmas.lemma_request import LemmaRequest
from rfcheck.checking.lemmas.lemma_results import bare_result, ranges
from rfcheck.checking.results import Result
from rfcheck.claims.chain_steps import as_sides
from rfcheck.claims.scoring import SAYS_NOTHING
from rfcheck.judge.verdicts import untested
from rfcheck.lemmas.statement import Lemma

ENGINE = "search"
_CASES = 4000
_SHARE_FOR_AN_IDENTITY = 0.15  # a false one fails almost everywhere
_SHARE_FOR_WIDENING = 0.1
_WORTH_POLISHING, _TIGHT = 0.3, 1 - 1e-6  # ratios between which a ridge may lead to a violation
_NEAR, _AS_GOOD_AS_TIGHT = 0.7, 0.999  # and between which the search is repeated
_MOST_ROUNDS, _PROGRESS = 6, 1.002
_NEARLY_FLAT = 1e-12


class _Scorer:
    """left ÷ right at a point."""

    def __init__(self, lemma: Lemma) -> None:
        self.lemma, self.has_moved_left = lemma, False

    def in_doubles(self, point: Point) -> float:
        sides = sides_of(self.lemma, case_at(self.lemma, point, {}))
        if sides is None or sides.ratio != 0:
            self.has_moved_left |= ratio_of(sides) > SAYS_NOTHING
            return ratio_of(sides)
        return -_NEARLY_FLAT * math.atan(sides.right)  # 0 ≤ right is closer to failing as the right side falls

    def verified(self, point: Point) -> float:
        """What looks like a violation gets its score from high precision."""
        value = self.in_doubles(point)
        return value if value <= 1 else ratio_of(worked_again(self.lemma, case_at(self.lemma, point, {})).sides)


def check(request: LemmaRequest, starts: list[Point] | None = None) -> Result:
    """The result of the case with the largest left ÷ right. The search also begins at `starts`, and adds to it."""
    lemma, scorer = request.lemma, _Scorer(request.lemma)
    cases = int(request.effort * _CASES / lemma.cost * (_SHARE_FOR_AN_IDENTITY if lemma.relation == "==" else 1))
    search = InputSearch(lemma, scorer.verified, request.seed)
    for start in reversed(starts or ()):
        search.best_of([start], steps=_steps_at(lemma, start, 0.05 * cases))
    _search_own_sizes(search, cases, polished=4 if request.pushes else 1, steps=cases // 8)
    larger = LargerSizes(search, cases, request.effort / lemma.cost)
    if not request.pushes:
        _search_on_while_near(search, cases)
    larger.run()
    if not search.best:
        reason = f"None of the {search.tried:,} cases tried met the hypotheses with a bound that says anything."
        return bare_result(lemma, untested(f"{reason} {WHERE_IT_APPLIES}"), engine=ENGINE).noting(*larger.notes)
    for point in _finalists(request, search, scorer, cases):
        result = request.result_on(CaseExperiment(lemma, case := request.case(point)))
        if result.verdict == "refuted":
            break
    if starts is not None:
        starts[:] = [*starts[-2:], point]
    # A left side that is written as 0 is the claim 0 ≤ right. One that only comes out as 0 was never put to the test.
    left = as_sides(answer_at(lemma, case), lemma.step)[0] if result.verdict == "holds" else None
    if isinstance(left, np.generic | np.ndarray) and not scorer.has_moved_left and search.met < search.tried:
        reason = "The left side was 0 in every case that met the hypotheses, so the lemma could not have failed."
        result = bare_result(lemma, untested(f"{reason} {WHERE_IT_APPLIES}"), engine=ENGINE)
    return larger.qualify(result.but(runs=search.met, scope=ranges(lemma, search.reach))).noting(*larger.notes)


def _search_own_sizes(search: InputSearch, cases: int, polished: int, steps: int) -> None:
    search.run(cases)
    for best in (*search.best[:polished], *search.maximiser.best_of_each("kind")[1:2]):
        if _WORTH_POLISHING < best.score / search.lemma.scale < _TIGHT:
            search.polish(best.point, steps)


def _search_on_while_near(search: InputSearch, cases: int) -> None:
    """A ratio that ends short of 1 may be on a lesser peak, so it gets the repeated searches that `sharpest` makes."""
    lemma, rounds_in_vain = search.lemma, 0
    for _ in range(_MOST_ROUNDS):
        if search.found or not search.best or not _NEAR < search.best[0].score / lemma.scale < _AS_GOOD_AS_TIGHT:
            return
        before = search.best[0].score
        _search_own_sizes(search, cases // 2, polished=4, steps=cases // 4)
        rounds_in_vain += search.best[0].score < before * _PROGRESS
        if rounds_in_vain == 2:
            return


def _steps_at(lemma: Lemma, point: Point, cases: float) -> int:
    return int(cases / (1 + entries(lemma, point.sizes) / 2000))


def _finalists(request: LemmaRequest, search: InputSearch, scorer: _Scorer, cases: int) -> list[Point]:
    """The points to put to the judge, with the one that is most wanted first."""
    lemma, found = request.lemma, search.found
    if found is None:
        return [search.best[0].point]
    if request.pushes:
        further = InputSearch(lemma, scorer.in_doubles, request.seed, enough=math.inf)
        top = further.best_of([found], steps=_steps_at(lemma, found, 0.3 * cases))
        return [further.polish(top.point, cases // 4), found]
    # The first violation is often a hair's breadth. A plain one reads better, and leaves room to simplify.
    widening = InputSearch(lemma, scorer.in_doubles, request.seed, enough=2.0)
    widest = widening.best_of([found], steps=_steps_at(lemma, found, _SHARE_FOR_WIDENING * cases)).point
    least = min(1 + (scorer.in_doubles(widest) - 1) / 2, 1.5)
    simple = simplest(lemma, widest, lambda other: scorer.in_doubles(other) > least)
    return [*_with_fewest_outcomes(request, simple, scorer, cases), simple, widest, found]


def _with_fewest_outcomes(request: LemmaRequest, point: Point, scorer: _Scorer, cases: int) -> list[Point]:
    """Where a radius depends on S, no outcome can just be dropped, so the least S gets a search of its own."""
    sizes = request.lemma.sizes
    if "S" not in sizes or point.sizes["S"] <= sizes["S"][0]:
        return []
    least = replace(request.lemma, sizes={**sizes, "S": sizes["S"][:1]})
    search = InputSearch(least, scorer.verified, request.seed)
    _search_own_sizes(search, cases // 2, polished=1, steps=cases // 8)
    return _finalists(replace(request, lemma=least), search, scorer, cases)[:1] if search.found else []
