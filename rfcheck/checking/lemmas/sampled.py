"""Judges a lemma about draws. Coins, whose law can be summed, are searched first; then all sizes, by sampling.

A search only proposes. An exact sum or fresh draws then decide.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from rfcheck.checking.lemmas import samples
from rfcheck.checking.lemmas.cases import IN_DOUBLES, Point, case_at, confirmation, entries, is_admitted
from rfcheck.checking.lemmas.growth import Growth
from rfcheck.checking.lemmas.moves import block_shapes
from rfcheck.checking.lemmas.outcomes import Coin
from rfcheck.checking.lemmas.results import ranges, result_of
from rfcheck.checking.lemmas.search import Search, simplest
from rfcheck.checking.results import Result
from rfcheck.checking.statistics import AlarmBudget
from rfcheck.claims.claim import Claim
from rfcheck.lemmas.inputs import Count, Distribution, Known, Real
from rfcheck.lemmas.scoring import SAYS_NOTHING
from rfcheck.native.streams import derived_seed

_CASES, _CASES_OF_PATHS, _CASES_OF_COINS = 600, 120, 300
_DRAWS_OF_A_PROBE, _DRAWS_OF_A_RETRIAL = 16, 128
_LARGE_CASE = 10_000  # entries
_RETRIALS, _FINALISTS = 8, 3
_RISE_ABOVE_NOISE = 1.1
_ENOUGH = 2.0  # the score that ends a search. A case that fails in most draws is raised to it
_FAR_FROM_CROSSING = 0.1  # of the allowed probability, below which a coarse grid of n will do
_SMALLER_DELTAS = (1e-4, 1e-9)
_COUNTS = (1, 2, 3, 5, 10, 30, 100, 1000, 1e6, 1e12)
_HEADS = np.array([0, 1, 2, 4, 10])
_MOST_DRAWS_IN_DOUBLES = 1e8  # beyond it the sides are too small for the margin that doubles need


def judge(
    lemma: Claim, delta: float, seed: int, effort: float, alarms: AlarmBudget, searches_delta: bool = True
) -> list[Result]:
    """A result for the tightest coin at each δ, and for each of the tightest sizes, up to the first that refutes."""
    lemma, effort = _within_precision(lemma, delta), effort / lemma.cost

    def score(point: Point) -> float:
        sample = _probe(lemma, point, delta, seed)
        is_suspect = not lemma.in_expectation and sample.failure > (1 + sample.allowed) / 2
        return sample.score * (_ENOUGH if is_suspect and _fails_plainly(lemma, point, delta, seed) else 1)

    search = Search(lemma, score, seed, enough=_ENOUGH)
    budget = int(effort * (_CASES_OF_PATHS if lemma.for_all else _CASES))
    growth = Growth(search, 2 * budget, _RISE_ABOVE_NOISE)
    smaller = [small for small in _SMALLER_DELTAS if searches_delta and small < delta and _ranges_over(lemma, small)]

    def judge_in_turn() -> Iterator[Result]:
        yield from _judge_coins(lemma, delta, seed, effort, alarms, follows_paths=True)
        search.run(budget)
        growth.run(effort)
        for result in _judge_leads(lemma, search, delta, seed, effort, alarms):
            yield result.but(verdict="inconclusive") if growth.is_unbounded and result.verdict == "holds" else result
        for small in smaller if effort >= 0.25 else smaller[-1:]:
            yield from _judge_coins(lemma, small, seed, effort, alarms)

    results: list[Result] = []
    for result in judge_in_turn():
        results += [result] * (result.verdict != "vacuous")
        if result.verdict == "refuted":
            break
    if not results:
        note = "In no case tried did enough draws meet the hypotheses, with a bound that says anything, for it to fail."
        return [result_of(lemma, None, None, verdict="vacuous", engine="draws", notes=(*growth.notes, note))]
    results[-1] = results[-1].noting(*growth.notes)
    summed = sorted({result.delta or delta for result in results if result.engine in ("sum", "crossing")})[::-1]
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


def _case(lemma: Claim, point: Point, delta: float) -> Known:
    count: Any = lemma.inputs.get("n")
    return case_at(lemma, point, {"delta": delta, **({"n": np.floor(count.most)} if lemma.for_all else {})})


def _probe(lemma: Claim, point: Point, delta: float, seed: int, draws: int = _DRAWS_OF_A_PROBE) -> samples.Sample:
    """A large case gets fewer draws, since they differ less."""
    draws = max(int(draws / math.sqrt(1 + entries(lemma, point.sizes) / _LARGE_CASE)), 3)
    return samples.draw(lemma, _case(lemma, point, delta), delta, draws, derived_seed(seed, draws), is_probe=True)


def _fails_plainly(lemma: Claim, point: Point, delta: float, seed: int) -> bool:
    sample = _probe(lemma, point, delta, seed, 2 * _DRAWS_OF_A_PROBE)
    return sample.score > 1.5 if lemma.in_expectation else sample.failure > (1 + sample.allowed) / 2


def _judge_leads(
    lemma: Claim, search: Search, delta: float, seed: int, effort: float, alarms: AlarmBudget
) -> Iterator[Result]:
    def retrial(point: Point) -> samples.Sample:
        return _probe(lemma, point, delta, seed, _DRAWS_OF_A_RETRIAL // (4 if lemma.for_all else 1))

    fails_plainly = partial(_fails_plainly, lemma, delta=delta, seed=seed)
    # The best of many noisy scores is partly luck, so the leads are ranked again on other draws.
    leads = [lead.point for lead in search.leads[: math.ceil(_RETRIALS * min(effort, 1)) + _FINALISTS]]
    if not search.found:
        leads.sort(key=lambda point: -retrial(point).score)
    for index, point in enumerate(leads[: 1 + round((_FINALISTS - 1) * min(2 * effort, 1))]):
        point = simplest(lemma, point, fails_plainly, most=30) if fails_plainly(point) else point
        yield samples.judge_case(lemma, _case(lemma, point, delta), delta, derived_seed(seed, "final", index), alarms)


def _judge_coins(
    lemma: Claim, delta: float, seed: int, effort: float, alarms: AlarmBudget, follows_paths: bool = False
) -> Iterator[Result]:
    """The result of the tightest case in which one choice between two outcomes is all that is random."""
    coins = _over_coins(lemma)
    if coins is None:
        return

    def probe(point: Point) -> samples.Sample | None:
        case = _case(coins, point, delta)
        if not is_admitted(lemma, case):
            return None
        sample = samples.sum_exactly(lemma, case, delta, is_probe=True)
        return samples.vet(sample) if sample and sample.score > 1 else sample

    def score(point: Point) -> float:
        return SAYS_NOTHING if (sample := probe(point)) is None else sample.score

    def excess(point: Point) -> float:
        sample = probe(point)
        return score(point) if sample is None or lemma.in_expectation else sample.failure / max(sample.allowed, 1e-300)

    search, starts = Search(coins, score, seed), _coin_grid(lemma, coins, delta, effort)
    search.run(int(effort * (8 if lemma.for_all else _CASES_OF_COINS)), starts)
    if not search.leads:
        return
    points = [search.found or search.leads[0].point]
    if search.found and not lemma.for_all:
        widest = Search(coins, excess, seed, enough=1.7).climb_from(max(_nearby(coins, search.found), key=excess), 60)
        floor = min(1 + (excess(widest) - 1) / 2, 1.35)
        points = [simplest(coins, widest, lambda point: excess(point) > floor), search.found]
    elif not lemma.for_all:  # a huge n cannot be summed, and a smaller one is about as tight
        near = score(points[0]) - 0.02 * abs(score(points[0]))
        points = [simplest(coins, points[0], lambda point: score(point) >= near, most=0)]
    for point in points:
        case = _case(coins, point, delta)
        is_far = bool(lemma.for_all) and search.leads[0].score < _FAR_FROM_CROSSING * lemma.scale
        if (sample := samples.sum_exactly(lemma, case, delta, is_probe=is_far)) is not None:
            yield samples.judge_sample(sample, 0.0)
        if (sample is None and search.found) or (lemma.for_all and follows_paths):  # which go past any sum
            yield samples.judge_case(lemma, case, delta, derived_seed(seed, "coin", delta), alarms)


def _nearby(coins: Claim, point: Point) -> Iterator[Point]:
    """The point, and the same with a slightly different coin."""
    (name,) = (name for name, kind in coins.inputs.items() if isinstance(kind, Coin))
    for step in (0, *np.geomspace(2e-4, 0.05, 16), *np.geomspace(-2e-4, -0.05, 16)):
        yield Point(point.sizes, {**point.blocks, name: np.clip(point.blocks[name] + [step, 0], 0, 1)})


def _over_coins(lemma: Claim) -> Claim | None:
    """The lemma at its smallest sizes, with a coin to draw from."""
    drawn: Any = lemma.inputs[lemma.drawn[0]]
    sizes = {
        name: tuple(size for size in values if name != "S" or size > 1)[:1] for name, values in lemma.sizes.items()
    }
    if len(lemma.drawn) > 1 or not sizes["S"] or type(lemma.inputs[drawn.of]) is not Distribution:
        return None
    inputs = {drawn.count: lemma.inputs[drawn.count], **lemma.inputs, drawn.of: Coin(drawn.axes, count=drawn.count)}
    return replace(lemma, inputs=inputs, sizes=sizes)


def _coin_grid(lemma: Claim, coins: Claim, delta: float, effort: float) -> Iterator[Point]:
    """At each n, the p at which a tail of the count has just more than the allowed probability, and a few plain ones.

    A bound on the count fails first at such a p. Every function of the outcomes is 1 at the first and 0 elsewhere.
    """
    drawn: Any = lemma.inputs[lemma.drawn[0]]
    count: Any = coins.inputs[drawn.count]
    coin: Any = coins.inputs[drawn.of]
    sizes = {name: values[0] for name, values in coins.sizes.items()}
    blocks = {name: np.ones(shape) for name, shape in block_shapes(coins).items()}
    for name, kind in coins.inputs.items():
        if isinstance(kind, Real) and "S" in kind.axes:
            np.moveaxis(blocks[name], kind.axes.index("S"), 0)[1:] = 0
    wanted = [count.most] if lemma.for_all else _COUNTS[:: 1 if effort >= 0.5 else 3] + _COUNTS[-3:-2]
    for place in sorted({count.coordinate(n) for n in wanted}):
        at_n = {**blocks, drawn.count: np.full(blocks[drawn.count].shape, place)}
        case = _case(coins, Point(sizes, at_n), delta)
        n, tail = max(np.ravel(case[drawn.count])[0], 1), 1.001 * samples.allowed_failure(lemma, case, delta)
        chances = [0.5, 0.2, 0.02, 1e-3, 1e-6] if lemma.for_all else [0.5, 0.2]
        if 0 < tail < 1 and not lemma.for_all:
            heads = _HEADS[n > _HEADS]
            chances += [
                *special.betainccinv(heads + 1, n - heads, tail),
                *special.betaincinv(heads + 1, n - heads, tail),
            ]
        for p in chances:
            for side in (0.0, 1.0):
                point = np.array([coin.coordinate(max(min(p, 1 - p), 1e-300), n), side])
                yield Point(sizes, {**at_n, drawn.of: point})
