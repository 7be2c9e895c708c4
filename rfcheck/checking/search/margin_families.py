"""The ways in which one pair's bad luck can break a claim, each with the range of its numbers."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.checking.grid import Point, Range, fixed, ladder
from rfcheck.checking.request import Request
from rfcheck.checking.search.candidates import FINEST_EPSILON, LONGEST, SMALLEST_DELTA
from rfcheck.checking.search.fan_margin import predict_fan
from rfcheck.checking.search.fork_margin import LEAST_REAL_WIDTH, predict_forks
from rfcheck.checking.search.margin_model import MarginModel, Prediction
from rfcheck.checking.work import LARGEST_ETA
from rfcheck.claims.run_claim import RunClaim
from rfcheck.mdp.families.lumped import FORK

_FINENESS = 1.05  # the factor between neighbouring values
_ETAS = (0.01, 0.02, 0.03, 0.05, 0.1, 0.2, LARGEST_ETA)  # finer batches cost more, and show more of the crossings
_LEAST_WORK_PER_CELL, _LEAST_WORK_PER_DENSE_CELL = 500, 5000  # of a whole run

Ranges = dict[str, Range]


class MarginFamily(NamedTuple):
    """A way to fail. Only the cost of confirming bounds its sizes."""

    predict: Callable[[MarginModel, Point], Prediction]
    ranges: Ranges


def _between(low: float, high: float, kind: type = float, skew: float = 1.0, usual: float | None = None) -> Range:
    """Most faults show at moderate sizes, which are also the cheap ones, so a skew makes draws lean that way."""
    return Range(ladder(low, high, _FINENESS, kind), usual, 0.0 if usual is None else 0.3, skew)


class _Reach(NamedTuple):
    """What a run can afford, and what is free to vary."""

    widest: float
    longest: float
    visits: Range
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
        families = _on_forks(algorithm, sorted(claim.needs), reach)
    elif claim.margin == "error bound":
        families = _on_fan(reach, at_stop=False)
    elif claim.margin == "stop" and algorithm.batchable and "recommendation" not in algorithm.outputs:
        families = _on_fan(reach, at_stop=True)
    else:
        return
    if request.sizes is None:
        yield from families
    else:
        yield from _of_size(families, request.sizes, claim.margin)


def _of_size(families: Iterator[MarginFamily], sizes: tuple[int, int, int], margin: str) -> Iterator[MarginFamily]:
    """Those that have models of this size, with the size fixed."""
    (S, A, H), is_at_stop = sizes, margin == "stop"
    width = S - FORK if margin == "values" else S - (H > 2) - is_at_stop
    wanted = {"H": H, "A": A - is_at_stop, "width": width}
    for family in families:
        ranges = {"A": fixed(1), "width": fixed(2)} | family.ranges
        if all(ranges[name].values[0] <= value <= ranges[name].values[-1] for name, value in wanted.items()):
            yield family._replace(ranges=family.ranges | {name: fixed(value) for name, value in wanted.items()})


def _find_reach(request: Request, is_batched: bool, run_work: float) -> _Reach:
    is_nominal = request.algorithm.takes_nominal_sizes and request.algorithm.batchable
    cells = max(run_work / (_LEAST_WORK_PER_CELL if is_nominal else _LEAST_WORK_PER_DENSE_CELL), 200.0)
    widest, longest = (cells / 3, cells / 50) if is_nominal else (math.sqrt(cells), math.sqrt(cells))
    least_delta = min(SMALLEST_DELTA, request.delta) if request.searches_delta else request.delta
    settings = {"delta": Range([*ladder(least_delta, request.delta, 1.3)[:-1], request.delta], request.delta, 0.2)}
    if is_batched:
        settings["eta"] = Range(_ETAS, LARGEST_ETA, 0.6, weight=0.5)
    visits = _between(1, LONGEST if is_batched else max(cells / 10, 100), skew=2)
    odds = 1e-6 if is_batched else 1e-3, 100.0
    return _Reach(widest, longest, visits, odds, settings, is_nominal, is_batched)


def _on_forks(algorithm: Algorithm, outputs: list[str], reach: _Reach) -> Iterator[MarginFamily]:
    ranges = {"width": _between(1 if reach.is_nominal else LEAST_REAL_WIDTH, reach.widest, int), "visits": reach.visits}
    ranges |= {**reach.settings, "rarity": _between(1e-9 if reach.is_batched else 1e-3, 1, usual=1.0)}
    if algorithm.batchable and algorithm.count_based and not algorithm.stationary_only:
        ranges["depth"] = _between(1, reach.longest, int, skew=4)
    if reach.is_nominal and reach.is_batched and not algorithm.reads_episode:  # or its batches could not refute it
        ranges["A"] = _between(1, reach.longest, int, skew=6)
    noises = [False, True] if algorithm.learns_rewards and (algorithm.total_reward or 1) >= 1 else [False]
    for output, noise, recent in itertools.product(outputs, noises, sorted({False, not algorithm.count_based})):
        # At higher odds, no lucky block can make up for an unlucky one.
        odds = _between(reach.odds[0], 2.0 if recent else reach.odds[1], usual=1.0)
        predict = partial(predict_forks, output=output, noise=noise, recent=recent)
        yield MarginFamily(predict, {"H": _between(3 - noise, reach.longest, int, skew=2), **ranges, "odds": odds})


def _on_fan(reach: _Reach, at_stop: bool) -> Iterator[MarginFamily]:
    """One family for an even row over many states, and one for a coin."""
    aim = {"epsilon": _between(FINEST_EPSILON, 1, skew=0.4)} if at_stop else {"visits": reach.visits}
    ranges = {"H": _between(2, reach.longest, int, skew=2, usual=2), **aim, **reach.settings}
    if reach.is_nominal:
        ranges["A"] = _between(1, reach.longest, int, skew=6)
    predict = partial(predict_fan, at_stop=at_stop)
    yield MarginFamily(predict, {**ranges, "width": _between(2, reach.widest, int, usual=2)})
    odds = _between(reach.odds[0], reach.odds[1], usual=1.0)
    yield MarginFamily(predict, {**ranges, "odds": odds, "level": _between(0.5, 10)})
