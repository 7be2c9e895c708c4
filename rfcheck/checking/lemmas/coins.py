"""Searches a sampled lemma where one choice between two outcomes is all that is random, so its law can be summed."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from scipy import special

from rfcheck.arrays import Floats
from rfcheck.checking.lemmas import samples
from rfcheck.checking.lemmas.cases import Point, is_admitted
from rfcheck.checking.lemmas.moves import block_shapes
from rfcheck.checking.lemmas.samples import Inquiry
from rfcheck.checking.lemmas.search import Search, simplest
from rfcheck.checking.results import Result
from rfcheck.claims.claim import Claim
from rfcheck.lemmas.inputs import Distribution, Known, Real
from rfcheck.lemmas.scoring import SAYS_NOTHING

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


def judge_coins(inquiry: Inquiry, follows_paths: bool = False) -> Iterator[Result]:
    """The result of the tightest coin. For a lemma about all n, `follows_paths` also draws it past any sum."""
    lemma, delta, seed = inquiry.lemma, inquiry.delta, inquiry.seed
    coins = _over_coins(lemma)
    if coins is None:
        return

    def probe(point: Point) -> samples.Sample | None:
        case = inquiry.case(point, coins)
        if not is_admitted(lemma, case):
            return None
        sample = samples.sum_exactly(lemma, case, delta, is_probe=True)
        return samples.vet(sample) if sample and sample.score > 1 else sample

    def score(point: Point) -> float:
        return SAYS_NOTHING if (sample := probe(point)) is None else sample.score

    def excess(point: Point) -> float:
        sample = probe(point)
        return score(point) if sample is None or lemma.in_expectation else sample.failure / max(sample.allowed, 1e-300)

    search = Search(coins, score, seed, enough=math.inf if inquiry.pushes else 1.0)
    search.run(int(inquiry.effort * (_CASES_OF_PATHS if lemma.for_all else _CASES)), _grid(inquiry, coins))
    if not search.leads:
        return
    best = search.found or search.leads[0].point
    points, top = [best], score(best)
    if search.found and not lemma.for_all:
        widest = Search(coins, excess, seed, enough=1.7).climb_from(max(_nearby(coins, best), key=excess), 60)
        floor = min(1 + (excess(widest) - 1) / 2, 1.35)
        points = [simplest(coins, widest, lambda point: excess(point) > floor), best]
    elif not lemma.for_all:  # a huge n cannot be summed, and a smaller one is about as tight
        near = top - (0.002 if inquiry.pushes else 0.02) * abs(top)
        points = [simplest(coins, best, lambda point: score(point) >= near, most=0)]
    for point in points:
        case, is_far = inquiry.case(point, coins), bool(lemma.for_all) and top < _FAR_FROM_CROSSING
        if (sample := samples.sum_exactly(lemma, case, delta, is_probe=is_far)) is not None:
            yield samples.judge_sample(sample, 0.0)
        if (sample is None and top > 1) or (lemma.for_all and follows_paths):
            yield inquiry.judge(case, "coin", delta)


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
    if "H" in drawn.axes:  # the last stage has no next value, so a draw may matter only at H = 2
        sizes["H"] = lemma.sizes["H"][:2]
    if len(lemma.drawn) > 1 or not sizes["S"] or type(lemma.inputs[drawn.of]) is not Distribution:
        return None
    inputs = {drawn.count: lemma.inputs[drawn.count], **lemma.inputs, drawn.of: Coin(drawn.axes, count=drawn.count)}
    return replace(lemma, inputs=inputs, sizes=sizes)


def _grid(inquiry: Inquiry, coins: Claim) -> Iterator[Point]:
    """At each n, the p at which a tail of the count has just more than the allowed probability, and a few plain ones.

    A bound on the count fails first at such a p. Every function of the outcomes is 1 at the first and 0 elsewhere.
    """
    lemma, delta, effort = inquiry.lemma, inquiry.delta, inquiry.effort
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
        case = inquiry.case(Point(sizes, at_n), coins)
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
