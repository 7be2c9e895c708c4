"""The ways in which one pair's bad luck can break a claim, each with the range of its numbers."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.arrays import Floats
from rfcheck.checking.request import Request
from rfcheck.checking.search.candidates import FINEST_EPSILON, LONGEST, SMALLEST_DELTA
from rfcheck.checking.search.fan_margin import predict_fan
from rfcheck.checking.search.fork_margin import LEAST_REAL_WIDTH, predict_forks
from rfcheck.checking.search.margin_model import MarginModel, Point, Prediction
from rfcheck.checking.work import LARGEST_ETA
from rfcheck.claims.run_claim import RunClaim

_FINEST_ETA = 0.01  # finer batches cost more, and show more of the crossings
_ONE = 0.51  # the lower end of a whole number's range, so that a good part of it rounds to 1
_LEAST_WORK_PER_CELL, _LEAST_WORK_PER_DENSE_CELL = 500, 5000  # of a whole run

Ranges = dict[str, tuple[float, float]]


class MarginFamily(NamedTuple):
    """A way to fail. Only the cost of confirming bounds its sizes."""

    predict: Callable[[MarginModel, Point], Prediction]
    ranges: Ranges

    def point(self, x: Floats) -> Point:
        """Numbers from a point of the unit cube, on log scales."""
        return {name: low * (high / low) ** t for (name, (low, high)), t in zip(self.ranges.items(), x, strict=True)}


class _Reach(NamedTuple):
    """What a run can afford, and what is free to vary."""

    widest: float
    longest: float
    visits: tuple[float, float]
    odds: tuple[float, float]
    settings: Ranges
    is_nominal: bool
    is_batched: bool


def margin_families(request: Request, claim: RunClaim, run_work: float) -> Iterator[MarginFamily]:
    """Those of this claim, if a run may take this much work. A claim with other quantifiers has none."""
    algorithm = request.algorithm
    if algorithm.randomised or claim.in_expectation or claim.prior or claim.episodes == "each":
        return
    reach = _find_reach(request, request.is_batched(claim), run_work)
    if claim.margin == "values":
        yield from _on_forks(algorithm, sorted(claim.needs), reach)
    elif claim.margin == "error bound":
        yield from _on_fan(reach, at_stop=False)
    elif claim.margin == "stop" and algorithm.batchable and "recommendation" not in algorithm.outputs:
        yield from _on_fan(reach, at_stop=True)


def _find_reach(request: Request, is_batched: bool, run_work: float) -> _Reach:
    is_nominal = request.algorithm.takes_nominal_sizes and request.algorithm.batchable
    cells = max(run_work / (_LEAST_WORK_PER_CELL if is_nominal else _LEAST_WORK_PER_DENSE_CELL), 200.0)
    widest, longest = (cells / 3, cells / 50) if is_nominal else (math.sqrt(cells), math.sqrt(cells))
    least_delta = min(SMALLEST_DELTA, request.delta) if request.searches_delta else request.delta
    settings = {"delta": (least_delta, request.delta)} | ({"eta": (LARGEST_ETA, _FINEST_ETA)} if is_batched else {})
    visits, odds = (1.0, LONGEST if is_batched else max(cells / 10, 100.0)), (1e-6 if is_batched else 1e-3, 100.0)
    return _Reach(widest, longest, visits, odds, settings, is_nominal, is_batched)


def _on_forks(algorithm: Algorithm, outputs: list[str], reach: _Reach) -> Iterator[MarginFamily]:
    ranges: Ranges = {"width": (1 if reach.is_nominal else LEAST_REAL_WIDTH, reach.widest), "visits": reach.visits}
    ranges |= {"odds": reach.odds, **reach.settings, "rarity": (1e-9 if reach.is_batched else 1e-3, 1)}
    if algorithm.batchable and algorithm.count_based and not algorithm.stationary_only:
        ranges["depth"] = (_ONE, reach.longest)
    if reach.is_nominal and reach.is_batched and not algorithm.reads_episode:  # or its batches could not refute it
        ranges["A"] = (_ONE, reach.longest)
    noises = [False, True] if algorithm.learns_rewards and (algorithm.total_reward or 1) >= 1 else [False]
    for output, noise, recent in itertools.product(outputs, noises, sorted({False, not algorithm.count_based})):
        # At higher odds, no lucky block can make up for an unlucky one.
        odds = (reach.odds[0], 2.0) if recent else reach.odds
        predict = partial(predict_forks, output=output, noise=noise, recent=recent)
        yield MarginFamily(predict, {"H": (3 - noise, reach.longest), **ranges, "odds": odds})


def _on_fan(reach: _Reach, at_stop: bool) -> Iterator[MarginFamily]:
    """One family for an even row over many states, and one for a coin."""
    aim: Ranges = {"epsilon": (FINEST_EPSILON, 1.0)} if at_stop else {"visits": reach.visits}
    ranges: Ranges = {"H": (2, reach.longest), **aim, **reach.settings}
    if reach.is_nominal:
        ranges["A"] = (_ONE, reach.longest)
    predict = partial(predict_fan, at_stop=at_stop)
    yield MarginFamily(predict, {**ranges, "width": (1, reach.widest)})
    yield MarginFamily(predict, {**ranges, "odds": reach.odds, "level": (0.5, 10.0)})
