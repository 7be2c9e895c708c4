"""Judges a lemma about draws. Coins, whose law can be summed, are searched first; then all sizes, by sampling.

A search only proposes. An exact sum or fresh draws then decide.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rfcheck.checking.lemmas import samples
from rfcheck.checking.lemmas.cases import IN_DOUBLES, Point, case_at, confirmation, entries
from rfcheck.checking.lemmas.coins import judge_coins
from rfcheck.checking.lemmas.growth import Growth
from rfcheck.checking.lemmas.moves import block_shapes
from rfcheck.checking.lemmas.results import ranges, result_of
from rfcheck.checking.lemmas.samples import Inquiry
from rfcheck.checking.lemmas.search import Search, simplest
from rfcheck.checking.results import Result
from rfcheck.claims.claim import Claim
from rfcheck.lemmas.inputs import Count
from rfcheck.native.streams import derived_seed

_CASES, _CASES_OF_PATHS = 600, 120
_DRAWS_OF_A_PROBE, _DRAWS_OF_A_RETRIAL = 16, 128
_LARGE_CASE = 10_000  # entries
_RETRIALS, _FINALISTS = 8, 3
_RISE_ABOVE_NOISE = 1.1
_ENOUGH = 2.0  # the score that ends a search. A case that fails in most draws is raised to it
_SMALLER_DELTAS = (1e-4, 1e-9)
_MOST_DRAWS_IN_DOUBLES = 1e8  # beyond it the sides are too small for the margin that doubles need


def judge(inquiry: Inquiry, searches_delta: bool = True) -> list[Result]:
    """A result for the tightest coin at each δ, and for each of the tightest sizes, up to the first that refutes."""
    delta, effort = inquiry.delta, inquiry.effort / inquiry.lemma.cost
    lemma = _within_precision(inquiry.lemma, delta)
    inquiry = inquiry._replace(lemma=lemma, effort=effort)
    search = Search(lemma, partial(_score, inquiry), inquiry.seed, enough=math.inf if inquiry.pushes else _ENOUGH)
    budget = int(effort * (_CASES_OF_PATHS if lemma.for_all else _CASES))
    growth = Growth(search, 2 * budget, effort, _RISE_ABOVE_NOISE)
    smaller = [small for small in _SMALLER_DELTAS if searches_delta and small < delta and _ranges_over(lemma, small)]

    def judge_in_turn() -> Iterator[Result]:
        yield from judge_coins(inquiry, follows_paths=True)
        search.run(budget)
        growth.run()
        yield from map(growth.qualify, _judge_leads(inquiry, search))
        for small in smaller if effort >= 0.25 else smaller[-1:]:
            yield from judge_coins(inquiry._replace(delta=small))

    results: list[Result] = []
    for result in judge_in_turn():
        results += [result] * (result.verdict != "vacuous")
        if result.verdict == "refuted":
            break
    if not results:
        note = "In no case tried did enough draws meet the hypotheses, with a bound that says anything, for it to fail."
        return [result_of(lemma, None, None, verdict="vacuous", engine="draws", notes=(*growth.notes, note))]
    results[-1] = results[-1].noting(*growth.notes)
    summed = sorted({result.delta or delta for result in results if result.engine in samples.EXACT})[::-1]
    reach = {name: max(size, (results[-1].worst_case or {})[name]) for name, size in search.reach.items()}
    return [result.but(scope=_scope(lemma, reach, delta, summed)) for result in results]


def _scope(lemma: Claim, reach: dict[str, int], delta: float, summed: list[float]) -> str:
    kind: Any = lemma.inputs[lemma.drawn[0]]
    counts = lemma.inputs[kind.count].describe(kind.count)
    chance = "1 − δ" if lemma.failure is None else "as stated" if callable(lemma.failure) else f"{1 - lemma.failure:g}"
    parts = [
        "in expectation" if lemma.in_expectation else f"with probability {chance}",
        f"for all {counts} at once" if lemma.for_all else f"for each fixed {counts}",
        *(lemma.inputs[name].describe(name) for name in lemma.drawn),
        ranges(lemma, reach, but=(kind.count, "delta")),
    ]
    if "delta" in lemma.inputs or (lemma.failure is None and not lemma.in_expectation):
        smaller = " and ".join(f"{small:g}" for small in summed if small != delta)
        parts.append(f"δ = {delta:g}" + (smaller and f", and on two outcomes also {smaller}"))
    return "; ".join(parts)


def _ranges_over(lemma: Claim, delta: float) -> bool:
    return "delta" in lemma.inputs and lemma.inputs["delta"].admits(np.float64(delta), {})


def _within_precision(lemma: Claim, delta: float) -> Claim:
    """A lemma that only runs in doubles is searched where its violations can be told from rounding."""
    sizes = {name: values[0] for name, values in lemma.sizes.items()}
    blocks = {
        name: np.linspace(0.6, 0.9, math.prod(shape)).reshape(shape) for name, shape in block_shapes(lemma).items()
    }
    if lemma.for_all or confirmation(lemma, case_at(lemma, Point(sizes, blocks), {"delta": delta})).how != IN_DOUBLES:
        return lemma
    inputs = {
        name: replace(kind, most=min(kind.most, max(_MOST_DRAWS_IN_DOUBLES, 100 * kind.least)))
        for name, kind in lemma.inputs.items()
        if isinstance(kind, Count) and name in ("n", "counts")
    }
    return replace(lemma, inputs={**lemma.inputs, **inputs})


def _probe(inquiry: Inquiry, point: Point, draws: int = _DRAWS_OF_A_PROBE) -> samples.Sample:
    """A large case gets fewer draws, since they differ less."""
    draws = max(int(draws / math.sqrt(1 + entries(inquiry.lemma, point.sizes) / _LARGE_CASE)), 3)
    seed = derived_seed(inquiry.seed, draws)
    return samples.draw(inquiry.lemma, inquiry.case(point), inquiry.delta, draws, seed, is_probe=True)


def _score(inquiry: Inquiry, point: Point) -> float:
    sample = _probe(inquiry, point)
    return sample.score * (_ENOUGH if sample.mostly_fails and _fails_plainly(inquiry, point) else 1)


def _fails_plainly(inquiry: Inquiry, point: Point) -> bool:
    """Whether the case is as good a counterexample as is wanted."""
    return not inquiry.pushes and _probe(inquiry, point, 2 * _DRAWS_OF_A_PROBE).mostly_fails


def _judge_leads(inquiry: Inquiry, search: Search) -> Iterator[Result]:
    lemma, effort, fails_plainly = inquiry.lemma, inquiry.effort, partial(_fails_plainly, inquiry)
    leads = [lead.point for lead in search.leads[: math.ceil(_RETRIALS * min(effort, 1)) + _FINALISTS]]
    if not search.found:  # the best of many noisy scores is partly luck, so they are ranked again on other draws
        leads.sort(key=lambda point: -_probe(inquiry, point, _DRAWS_OF_A_RETRIAL // (4 if lemma.for_all else 1)).score)
    for index, point in enumerate(leads[: 1 + round((_FINALISTS - 1) * min(2 * effort, 1))]):
        point = simplest(lemma, point, fails_plainly, most=30) if fails_plainly(point) else point
        yield inquiry.judge(inquiry.case(point), "final", index)
