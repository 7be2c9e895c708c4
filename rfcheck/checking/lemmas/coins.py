"""Searches a sampled lemma where one choice between two outcomes is all that is random, so its law can be summed."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from rfcheck.arrays import Floats
from rfcheck.checking.lemmas.cases import Point, is_admitted
from rfcheck.checking.lemmas.draws import CrossingExperiment, DrawExperiment, allowed_failure
from rfcheck.checking.lemmas.input_search import InputSearch, simplest
from rfcheck.checking.lemmas.lemma_request import LemmaRequest
from rfcheck.checking.lemmas.point_moves import block_shapes
from rfcheck.checking.results import Result
from rfcheck.claims.scoring import SAYS_NOTHING
from rfcheck.judge import evidence
from rfcheck.judge.sample import Sample
from rfcheck.judge.verdicts import verify_violations
from rfcheck.lemmas.inputs import Distribution, Known, Real
from rfcheck.lemmas.statement import Lemma

_CASES, _CASES_OF_PATHS = 300, 8
_FAR_FROM_CROSSING = 0.1  # of the allowed probability, below which a coarse grid of n will do
_COUNTS = (1, 2, 3, 5, 10, 30, 100, 1000, 1e6, 1e12)
_HEADS = np.array([0, 1, 2, 4, 10])


@dataclass(frozen=True)
class Coin(Distribution):
    """Distributions whose first row has two outcomes, and whose other rows are certain.

    One coordinate is the mean count n·p of the rarer outcome, so a point keeps its shape as n changes. The other
    says which of the two is the rarer.
    """

    count: str = "n"

    @property
    def needs(self) -> tuple[str, ...]:
        return (self.count,)

    def cube_shape(self, known: Known) -> tuple[int, ...]:
        return (2,)

    def decode(self, point: Floats, known: Known) -> Any:
        n, rows = max(np.ravel(known[self.count])[0], 1), np.zeros(self.value_shape(known))
        odds = math.exp(np.interp(point[0], *self._knots(n))) / n
        rows[..., 0] = 1
        rows.flat[:2] = np.array([min(odds, 1), 1])[:: 1 if point[1] < 0.5 else -1] / (1 + min(odds, 1))
        return rows

    def coordinate(self, p: float, n: float) -> float:
        """The first coordinate of a coin whose rarer outcome has this probability."""
        return float(np.interp(math.log(n * p / (1 - p)), *self._knots(n)[::-1]))

    @staticmethod
    def _knots(n: float) -> tuple[list[float], Floats]:
        return [0, 0.2, 0.7, 1], np.log([1e-11, 0.02, min(n / 2, 50), n])


def judge_coins(request: LemmaRequest, follows_paths: bool = False) -> Iterator[Result]:
    """The result of the tightest coin. For a lemma about all n, `follows_paths` also draws it past any sum."""
    lemma, delta, coins = request.lemma, request.delta, _over_coins(request.lemma)
    if coins is None:
        return
    scorer = _CoinScorer(request, coins)
    search = InputSearch(coins, scorer.ratio, request.seed, enough=math.inf if request.pushes else 1.0)
    search.run(int(request.effort * (_CASES_OF_PATHS if lemma.for_all else _CASES)), _grid(request, coins))
    if not search.best:
        return
    best = search.found or search.best[0].point
    top = scorer.ratio(best)
    for point in _finalists(scorer, best, is_violated=search.found is not None):
        summed = scorer.experiment(point)
        summed.is_pilot = bool(lemma.for_all) and top < _FAR_FROM_CROSSING
        if summed.exact() is not None:
            yield request.result_on(summed)
        drawn = DrawExperiment(lemma, request.case(point, coins), delta)
        is_unsummed_violation = summed.exact() is None and top > 1 and is_worth_judging(request, drawn)
        if is_unsummed_violation or (lemma.for_all and follows_paths):
            yield request.result_on(drawn)


def is_worth_judging(request: LemmaRequest, experiment: DrawExperiment) -> bool:
    """Draws cannot show a mean that is tight, or has no range. So they go to the judge only if they lean against it."""
    return not request.lemma.in_expectation or experiment.leans_against(request.budget.fresh_seed())


class _CoinScorer(NamedTuple):
    request: LemmaRequest
    coins: Lemma

    def experiment(self, point: Point) -> DrawExperiment:
        lemma, case = self.request.lemma, self.request.case(point, self.coins)
        return (CrossingExperiment if lemma.for_all else DrawExperiment)(lemma, case, self.request.delta)

    def _rough_sum(self, point: Point) -> Sample | None:
        experiment = self.experiment(point)
        return experiment.rough_sum() if is_admitted(experiment.lemma, experiment.case) else None

    def ratio(self, point: Point) -> float:
        sample = self._rough_sum(point)
        return SAYS_NOTHING if sample is None else sample.experiment.score(sample)

    def excess(self, point: Point) -> float:
        """The chance of failing, over the chance that is allowed; or the ratio of two means."""
        if self.request.lemma.in_expectation or (sample := self._rough_sum(point)) is None:
            return self.ratio(point)
        verify_violations(sample)
        return evidence.summed_failure(sample) / max(sample.experiment.allowed_failure, 1e-300)


def _finalists(scorer: _CoinScorer, best: Point, is_violated: bool) -> list[Point]:
    request, coins = scorer
    if request.lemma.for_all:
        return [best]
    if is_violated:
        widening = InputSearch(coins, scorer.excess, request.seed, enough=1.7)
        widest = widening.best_of([max(_nearby(coins, best), key=scorer.excess)], steps=60).point
        least = min(1 + (scorer.excess(widest) - 1) / 2, 1.35)
        return [simplest(coins, widest, lambda point: scorer.excess(point) > least), best]
    top = scorer.ratio(best)  # a huge n cannot be summed, and a smaller one is about as tight
    near = top - (0.002 if request.pushes else 0.02) * abs(top)
    return [simplest(coins, best, lambda point: scorer.ratio(point) >= near, most=0)]


def _nearby(coins: Lemma, point: Point) -> Iterator[Point]:
    """The point, and the same with a slightly different coin."""
    (name,) = (name for name, kind in coins.inputs.items() if isinstance(kind, Coin))
    for step in (0, *np.geomspace(2e-4, 0.05, 16), *np.geomspace(-2e-4, -0.05, 16)):
        yield Point(point.sizes, {**point.blocks, name: np.clip(point.blocks[name] + [step, 0], 0, 1)})


def _over_coins(lemma: Lemma) -> Lemma | None:
    """The lemma at its smallest sizes, with a coin to draw from."""
    drawn: Any = lemma.inputs[lemma.drawn[0]]
    sizes = {
        name: tuple(size for size in values if name != "S" or size > 1)[:1] for name, values in lemma.sizes.items()
    }
    if "H" in drawn.axes:  # the last stage has no next value, so a draw may matter only at H = 2
        sizes["H"] = lemma.sizes["H"][:2]
    if len(lemma.drawn) > 1 or not sizes["S"] or type(lemma.inputs[drawn.of]) is not Distribution:
        return None
    inputs = {drawn.count: lemma.inputs[drawn.count], **lemma.inputs, drawn.of: Coin(drawn.axes, count=drawn.count)}
    return replace(lemma, inputs=inputs, sizes=sizes)


def _grid(request: LemmaRequest, coins: Lemma) -> Iterator[Point]:
    """At each n, the p at which a tail of the count has just more than the allowed probability, and a few plain ones.

    A bound on the count fails first at such a p. Every function of the outcomes is 1 at the first and 0 elsewhere.
    """
    lemma, delta, effort = request.lemma, request.delta, request.effort
    drawn: Any = lemma.inputs[lemma.drawn[0]]
    count: Any = coins.inputs[drawn.count]
    coin: Any = coins.inputs[drawn.of]
    blocks = {name: np.ones(shape) for name, shape in block_shapes(coins).items()}
    for name, kind in coins.inputs.items():
        if isinstance(kind, Real) and "S" in kind.axes:
            np.moveaxis(blocks[name], kind.axes.index("S"), 0)[1:] = 0
    wanted = [count.most] if lemma.for_all else _COUNTS[:: 1 if effort >= 0.5 else 3] + _COUNTS[-3:-2]
    every_size = [dict(zip(coins.sizes, values, strict=True)) for values in product(*coins.sizes.values())]
    for sizes, place in product(every_size, sorted({count.coordinate(n) for n in wanted})):
        at_n = {**blocks, drawn.count: np.full(blocks[drawn.count].shape, place)}
        case = request.case(Point(sizes, at_n), coins)
        n, tail = max(np.ravel(case[drawn.count])[0], 1), 1.001 * allowed_failure(lemma, case, delta)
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
