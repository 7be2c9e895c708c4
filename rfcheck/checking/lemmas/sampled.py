"""Searches a lemma about draws: first on coins, whose law can be summed; then at all sizes, by sampling."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from rfcheck.checking.lemmas.cases import IN_DOUBLES, WHERE_IT_APPLIES, Point, case_at, entries, worked_again
from rfcheck.checking.lemmas.coins import is_worth_judging, judge_coins
from rfcheck.checking.lemmas.draws import MOST_OUTCOMES, SUMMED, DrawExperiment
from rfcheck.checking.lemmas.input_search import InputSearch, simplest
from rfcheck.checking.lemmas.larger_sizes import LargerSizes
from rfcheck.checking.lemmas.lemma_request import LemmaRequest
from rfcheck.checking.lemmas.lemma_results import bare_result, ranges
from rfcheck.checking.lemmas.outcomes import Rows
from rfcheck.checking.lemmas.point_moves import block_shapes, scale_counts
from rfcheck.checking.maximising import Scored, best_first
from rfcheck.checking.results import Result
from rfcheck.claims.scoring import SAYS_NOTHING
from rfcheck.judge.sample import Sample
from rfcheck.judge.verdicts import is_only_tight, untested
from rfcheck.lemmas.inputs import Count, Empirical
from rfcheck.lemmas.statement import Lemma
from rfcheck.seeds import derived_seed

_CASES, _CASES_OF_PATHS = 600, 120
_PILOT_DRAWS, _DRAWS_OF_A_RETRIAL = 16, 128
_LARGE_CASE = 10_000  # entries
_RETRIALS, _FINALISTS = 8, 3
_RISE_ABOVE_NOISE = 1.1
_NEARBY_COUNT = 1.5
_ENOUGH = 2.0  # the score that ends a search. A case that fails in most draws is raised to it
_SMALLER_DELTAS = (1e-4, 1e-9)
_MOST_DRAWS_IN_DOUBLES = 1e8  # beyond it the sides are too small for the margin that doubles need
_MOST_DRAWS_OF_A_SUM = 6  # from each row, in the search for means that can be summed


def check(request: LemmaRequest) -> list[Result]:
    """A result for the tightest coin at each δ, and for each of the tightest sizes, up to the first that refutes."""
    lemma = _within_precision(request.lemma, request.delta)
    request = replace(request, lemma=lemma, effort=request.effort / lemma.cost)
    search = InputSearch(lemma, partial(_score, request), request.seed, enough=math.inf if request.pushes else _ENOUGH)
    cases = int(request.effort * (_CASES_OF_PATHS if lemma.for_all else _CASES))
    larger, results = LargerSizes(search, 2 * cases, request.effort, _RISE_ABOVE_NOISE), list[Result]()

    def judge_in_turn() -> Iterator[Result]:
        yield from judge_coins(request, follows_paths=True)
        if lemma.in_expectation:
            yield from _judge_sums(request, cases // 2)
        search.run(cases)
        larger.run()
        for experiment in _finalists(request, search):
            if not results or is_worth_judging(request, experiment):
                yield request.result_on(experiment)
        for delta in _smaller_deltas(request):
            yield from judge_coins(replace(request, delta=delta))

    for result in judge_in_turn():
        if result.verdict != "vacuous":
            results.append(result)
        if result.verdict == "refuted":
            break
    if not results:
        reason = (
            "In no case tried did enough draws meet the hypotheses, with a bound that says anything, for it to fail."
        )
        return [bare_result(lemma, untested(f"{reason} {WHERE_IT_APPLIES}"), engine="draws").noting(*larger.notes)]
    results = _with_tight_cases_as_notes(results)
    results[-1] = larger.qualify(results[-1]).noting(*larger.notes)
    reach = {name: max(size, (results[-1].worst_case or {})[name]) for name, size in search.reach.items()}
    scope = _scope(request, reach, results)
    return [result.but(scope=scope) for result in results]


def _with_tight_cases_as_notes(results: list[Result]) -> list[Result]:
    """A case that fails about as often as it may shows nothing either way. The verdict is that of the others."""
    others, notes = [], []
    for result in results:
        low, high = (1 - end for end in reversed(result.coverage_interval or (0, 1)))
        if result.verdict == "inconclusive" and is_only_tight((low, high), result.allowed_failure or 0.0):
            notes.append(f"It is tight at {result.mdp}, where it fails with probability {low:.3g} to {high:.3g}.")
        else:
            others.append(result)
    return [*others[:-1], others[-1].noting(*notes)] if others else results


def _smaller_deltas(request: LemmaRequest) -> list[float]:
    kind = request.lemma.inputs.get("delta")
    if kind is None or not request.searches_delta:
        return []
    smaller = [delta for delta in _SMALLER_DELTAS if delta < request.delta and kind.admits(np.float64(delta), {})]
    return smaller if request.effort >= 0.25 else smaller[-1:]


def _scope(request: LemmaRequest, reach: dict[str, int], results: Sequence[Result]) -> str:
    lemma, delta = request.lemma, request.delta
    kind: Any = lemma.inputs[lemma.drawn[0]]
    counts = lemma.inputs[kind.count].describe(kind.count)
    chance = "1 − δ" if lemma.failure is None else "as stated" if callable(lemma.failure) else f"{1 - lemma.failure:g}"
    parts = [
        "in expectation" if lemma.in_expectation else f"with probability {chance}",
        f"for all {counts} at once" if lemma.for_all else f"for each fixed {counts}",
        *(lemma.inputs[name].describe(name) for name in lemma.drawn),
        ranges(lemma, reach, but=(kind.count, "delta")),
    ]
    if "delta" in lemma.inputs or lemma.failure is None:
        summed = {result.delta or delta for result in results if result.engine in SUMMED}
        smaller = " and ".join(f"{small:g}" for small in sorted(summed - {delta}, reverse=True))
        parts.append(f"δ = {delta:g}" + (smaller and f", and on two outcomes also {smaller}"))
    return "; ".join(parts)


def _within_precision(lemma: Lemma, delta: float) -> Lemma:
    """A lemma that only runs in doubles is searched where its violations can be told from rounding."""
    least = {name: values[0] for name, values in lemma.sizes.items()}
    shapes = block_shapes(lemma).items()
    point = Point(least, {name: np.linspace(0.6, 0.9, math.prod(shape)).reshape(shape) for name, shape in shapes})
    runs_in_doubles = (
        lemma.in_expectation or worked_again(lemma, case_at(lemma, point, {"delta": delta})).how == IN_DOUBLES
    )
    if lemma.for_all or not runs_in_doubles:
        return lemma
    return _with_draws_up_to(lemma, lambda least: max(_MOST_DRAWS_IN_DOUBLES, 100 * least))


def _with_draws_up_to(lemma: Lemma, most: Callable[[int], float]) -> Lemma:
    """`most` is a function of the least number of draws that the lemma is about."""
    counts = {cast(Empirical, lemma.inputs[name]).count for name in lemma.drawn}
    limited = {
        name: replace(kind, most=min(kind.most, most(kind.least)))
        for name, kind in lemma.inputs.items()
        if isinstance(kind, Count) and name in counts
    }
    return replace(lemma, inputs={**lemma.inputs, **limited})


def pilot(request: LemmaRequest, point: Point, draws: int = _PILOT_DRAWS) -> Sample:
    """A large case gets fewer draws, since they differ less."""
    draws = max(int(draws / math.sqrt(1 + entries(request.lemma, point.sizes) / _LARGE_CASE)), 3)
    experiment = DrawExperiment(request.lemma, request.case(point), request.delta)
    experiment.is_pilot = True
    return Sample(experiment, derived_seed(request.seed, draws)).grow_to(draws)


def _pilot_score(sample: Sample) -> float:
    return sample.experiment.score(sample)


def _mostly_fails(sample: Sample) -> bool:
    if sample.is_of_a_mean:
        return _pilot_score(sample) > 1.5
    return _pilot_score(sample) > 1 and sample.failures / sample.size > (1 + sample.experiment.allowed_failure) / 2


def _score(request: LemmaRequest, point: Point) -> float:
    sample = pilot(request, point)
    score = _pilot_score(sample)
    return _ENOUGH * score if score > 1 and _mostly_fails(sample) and _fails_plainly(request, point) else score


def _fails_plainly(request: LemmaRequest, point: Point) -> bool:
    """Whether the case is as good a counterexample as is wanted."""
    return not request.pushes and _mostly_fails(pilot(request, point, 2 * _PILOT_DRAWS))


def _finalists(request: LemmaRequest, search: InputSearch) -> Iterator[DrawExperiment]:
    lemma, effort, fails_plainly = request.lemma, request.effort, partial(_fails_plainly, request)
    points = [best.point for best in search.best[: math.ceil(_RETRIALS * min(effort, 1)) + _FINALISTS]]
    if not search.found:
        points = _ranked_afresh(request, points)
    for point in points[: 1 + round((_FINALISTS - 1) * min(2 * effort, 1))]:
        simple = simplest(lemma, point, fails_plainly, most=30) if fails_plainly(point) else point
        yield DrawExperiment(lemma, request.case(simple), request.delta)


def _ranked_afresh(request: LemmaRequest, points: list[Point]) -> list[Point]:
    """The best of many noisy scores is partly luck, so they are taken again on other draws, and at nearby counts."""
    lemma, draws = request.lemma, _DRAWS_OF_A_RETRIAL // (4 if request.lemma.for_all else 1)

    def ranked(points: Iterable[Point]) -> list[Scored]:
        return best_first(Scored(_pilot_score(pilot(request, point, draws)), point) for point in points)

    scored = ranked(points)
    for index, first in enumerate(scored[:_FINALISTS]):
        if 1 / _RISE_ABOVE_NOISE < first.score < 1 and not lemma.for_all:
            scored[index] = best_first([first, *ranked(scale_counts(lemma, first.point, _NEARBY_COUNT))])[0]
    return [current.point for current in best_first(scored)]


def _judge_sums(request: LemmaRequest, cases: int) -> Iterator[Result]:
    """Only a sum settles a mean that has no range, or is tight. So the cases with few outcomes get their own search."""
    few = replace(request, lemma=_with_draws_up_to(request.lemma, lambda least: max(least, _MOST_DRAWS_OF_A_SUM)))

    def score(point: Point) -> float:
        can_sum = Rows(few.lemma, few.case(point)).outcome_count() <= MOST_OUTCOMES
        return _pilot_score(pilot(few, point)) if can_sum else SAYS_NOTHING

    search = InputSearch(few.lemma, score, request.seed, enough=math.inf)
    search.run(cases)
    for best in search.best[: 2 * _FINALISTS]:
        yield request.result_on(DrawExperiment(request.lemma, few.case(best.point), request.delta))
