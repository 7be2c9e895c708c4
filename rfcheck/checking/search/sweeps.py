"""The hardest lumped model at each value of one variable: S, A, H, K or 1/ε. The other sizes stay small."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from rfcheck.checking.grid import Grid, Point
from rfcheck.checking.maximising import Maximiser, Region, Scored
from rfcheck.checking.playing import runs_in_python
from rfcheck.checking.request import Request
from rfcheck.checking.search.extremes import WIDEST
from rfcheck.checking.search.model_space import ModelSpace
from rfcheck.checking.search.pilots import cost_of, pilot_sample
from rfcheck.checking.work import START_WORK, affordable_episodes
from rfcheck.claims.case import Case
from rfcheck.claims.run_claim import RunClaim
from rfcheck.judge import thresholds
from rfcheck.judge.budget import SECOND
from rfcheck.judge.growth import LEAST_VALUES, power_beyond_logarithms
from rfcheck.judge.sample import Sample
from rfcheck.mdp.model import MDP

BASE = {"S": 5, "A": 2, "H": 4}
REPEATS = 4
_VALUES = {
    "S": (8, 32, 128, 512, 2048),
    "A": (2, 8, 32, 128, 512),
    "H": (4, 16, 64, 256, 1024),
    "K": (10**8, 10**11, 10**14),
    "1/ε": (10, 100, 1000, 10_000, 100_000),
}
_WORK_OF_A_VALUE, _WORK_OF_A_RUN, _WORK_OF_AN_EXACT_RUN = 0.15 * SECOND, 0.25 * SECOND, 0.02 * SECOND
_MORE_IF_RISING, _MORE_FOR_A_REPEAT, _SLOWER_IN_PYTHON = 3, 2, 2
_WORK_OF_THE_STARTS = 0.1 * SECOND  # at least, however little the effort
_PATIENCE, _REGIONS_KEPT = 8, 4
_LONGER = 9  # about so much later does learning start at the next size
_LIKING_FOR_LARGE_EPSILON = 0.1  # a power, so that logarithms do not lead to an ε that larger sizes cannot reach
_COPIED = ("forks", "paying", "dead")  # 2 copies stand for a share of all S states
_SHAPES = (
    {"forks": 2},
    {"paying": 2, "dead": 2},
    {"forks": 2, "stay": 1.0, "pay": 0.5, "by": "reward"},
    {"forks": 2, "wait": 0.25},
    {"forks": 2, "back": 1.0, "by": "risky"},
    {"paying": 2, "dead": 2, "by": "safe"},
    {"stay": 1.0, "pay": 1.0, "late": True, "best": "varied"},
)


class Worst(NamedTuple):
    value: float
    samples: list[Sample]  # of one fresh run each


class _Shapes(ModelSpace):
    """A climb keeps a model's shape, so that it gets as near the top at every size.

    A leading term is largest in a long run, at some gap. A lower-order one is largest at the widest gap, at some K.
    """

    def region(self, point: Point) -> Region:
        shape = (value for name, value in point.items() if name not in ("gap", "episodes", "epsilon"))
        return Region((*shape, point["gap"] == WIDEST))

    def move(self, point: Point, random: np.random.Generator) -> Point:
        free = ("episodes" if point["gap"] == WIDEST else "gap", "epsilon")
        return {**point, **Grid({name: self.ranges[name] for name in free}).move(point, random)}


class RateSweep:
    """It seeks the largest constant, at any K or ε. If `settings` fixes those, it seeks the largest cost."""

    def __init__(
        self, request: Request, claim: RunClaim, variable: str, models: Sequence[MDP] | None, settings: Point
    ) -> None:
        self.request, self.claim, self.variable, self.settings = request, claim, variable, settings
        self.random, self.is_batched = np.random.default_rng(request.fresh_seed()), request.is_batched(claim)
        self.space = _Shapes(request, claim, models)
        self.effort, self.spent, self.was_cut_off = request.effort, 0.0, False

    def hardest_models(self) -> list[Worst]:
        peaks: dict[float, Scored] = {}
        starts = list(self._starts())
        for value in self._values():
            if best := self._search(value, starts, needs_the_first=bool(peaks)):
                peaks[value] = best[0]
                starts = list(self._carried_on(best if len(peaks) < LEAST_VALUES else best[:_REGIONS_KEPT]))
            elif peaks and self.variable != "K":  # a larger size would be no easier
                break
            if self._is_settled(peaks):
                break
            self.effort = self.request.effort * (_MORE_IF_RISING if self._is_rising(peaks) else 1)
        if self._is_rising(peaks):  # which must not come from a better search at the larger values
            *earlier, last = peaks
            for value in earlier:
                peaks[value] = next(iter(self._search(value, [peaks[last].point, peaks[value].point])), peaks[value])
        repeated = (Worst(value, self._repeats(value, peak.point)) for value, peak in peaks.items())
        return [worst for worst in repeated if len(worst.samples) == REPEATS]

    def _is_rising(self, peaks: dict[float, Scored]) -> bool:
        if len(peaks) < 2 or self.settings:
            return False
        (before, low), (last, high) = list(peaks.items())[-2:]
        return high.score > low.score * (last / before) ** (2 * thresholds.BEYOND_A_LOGARITHM)

    def _is_settled(self, peaks: dict[float, Scored]) -> bool:
        """Once the constant has stopped rising, or has shown a power twice running. A cost gets four values."""
        if self.settings or len(peaks) < LEAST_VALUES:
            return len(peaks) > LEAST_VALUES
        values, scores = list(peaks), [peak.score for peak in peaks.values()]
        powers = power_beyond_logarithms(values, scores), power_beyond_logarithms(values[:-1], scores[:-1])
        return all(powers) or not self._is_rising(peaks)

    def _values(self) -> Sequence[float]:
        if self.variable != "K" or self.is_batched:
            return _VALUES[self.variable]
        case = self.space.candidate(self._placed(self.space.point(), 100)).case(self.request, self.claim)
        most = affordable_episodes(case, _WORK_OF_AN_EXACT_RUN * self.effort) if case else 0
        return [K for power in range(-2, 3) if (K := int(most * 4**power)) > 1]

    def _starts(self) -> Iterator[Point]:
        shapes = [{"model": index} for index in range(len(self.space.models))] if self.space.models else _SHAPES
        long = [{"episodes": 10**14, "epsilon": epsilon, "gap": 3} for epsilon in (1.0, 0.01, 1e-4)]
        short = [{"episodes": episodes, "epsilon": 1.0, "gap": WIDEST} for episodes in (10**7, 10**5, 10**3)]
        for settings in (*(long if self.claim.applies else long[:1]), *short):
            yield from (self.space.point(**shape, **settings) for shape in shapes)

    def _carried_on(self, peaks: list[Scored]) -> Iterator[Point]:
        """The starts at the next value."""
        for _, point in peaks:
            yield point
            if point["gap"] == WIDEST:
                yield self.space.point(**{**point, "episodes": _LONGER * point["episodes"]})
            if self.claim.applies:  # which may ask for a smaller ε at a larger size
                yield self.space.point(**{**point, "epsilon": point["epsilon"] / _LONGER})

    def _search(self, value: float, starts: list[Point], needs_the_first: bool = False) -> list[Scored]:
        """The best of each region. None count if the first start, which was the hardest so far, is cut off."""
        maximiser = Maximiser(self.space, partial(self._score, value, {}), self.random)
        begun, work, self.was_cut_off = self.spent, self.effort * _WORK_OF_A_VALUE, False
        maximiser.visit(starts[0])
        if needs_the_first and self.was_cut_off:
            return []
        maximiser.visit_all(starts, lambda: self.spent > begun + max(2 * work, _WORK_OF_THE_STARTS))
        begun = self.spent
        maximiser.climb_all(_PATIENCE, lambda: self.spent > begun + work)
        return maximiser.best

    def _score(self, value: float, scores: dict[str, float], point: Point) -> float:
        self.spent += START_WORK / 10
        point = self._placed(point, value)
        if (key := repr(self.space.candidate(point))) not in scores:
            if (sample := self._run(point, is_pilot=True)) is None:
                scores[key] = -math.inf
            else:
                liking = point["epsilon"] ** _LIKING_FOR_LARGE_EPSILON if self.variable in BASE else 1
                scores[key] = sample.trials[0].measured if self.settings else sample.trials[0].ratio * liking
        return scores[key]

    def _repeats(self, value: float, point: Point) -> list[Sample]:
        """Each has a slightly different ε and K, so that the ends of their batches do not line up."""
        point = self._placed(point, value)
        nearby = (
            {**point, "epsilon": point["epsilon"] / factor, "episodes": round(point["episodes"] * factor)}
            for factor in 1 + np.arange(REPEATS) / 25
        )
        return [sample for one in nearby if (sample := self._run(one, is_pilot=False)) is not None]

    def _placed(self, point: Point, value: float) -> Point:
        """The point of the whole space that has this value of the variable."""
        sizes = {**BASE, "H": BASE["H"] if self.is_batched or self.variable != "K" else 2, self.variable: value}
        placed = {**point, **self.settings, **sizes}
        if not self.space.models:
            copied = [name for name in _COPIED if point[name] > 1] or ["dead"]
            placed |= dict.fromkeys(copied, (sizes["S"] - 4) // len(copied) + 1)
        if self.variable not in BASE:
            return placed | ({"episodes": value} if self.variable == "K" else {"epsilon": 1 / value})
        if self.is_batched:
            return placed
        return self.space.within_work(placed, _WORK_OF_AN_EXACT_RUN * self.request.effort)

    def _run(self, point: Point, is_pilot: bool) -> Sample | None:
        """One whole run, or None if it says nothing of the rate."""
        work = max(self.effort, 1) * _WORK_OF_A_RUN * (1 if is_pilot else _MORE_FOR_A_REPEAT * _MORE_IF_RISING)
        if (candidate := self.space.candidate(point)).entries(self.space.is_dense) > work / 500:
            return None
        self.spent += 2 * START_WORK
        if (case := candidate.case(self.request, self.claim)) is None or not _could_show_a_rate(case):
            return None
        limited = case.but(work_limit=START_WORK + work * (_SLOWER_IN_PYTHON if runs_in_python(case) else 1))
        sample = pilot_sample(self.request, limited).grow_to(1)
        self.spent += cost_of(sample)
        (run,) = sample.trials
        self.was_cut_off |= run.cut_off
        non_vacuous = run.non_vacuous or trivial_cost(case) < math.inf  # K·H bounds the worst model, and not this one
        return sample if run.is_final and not run.cut_off and non_vacuous and run.ratio > 0 else None


def trivial_cost(case: Case) -> float:
    """K·H for a regret; other costs have no such bound."""
    is_regret = case.claim.length == "cost" and not case.algorithm.stops
    return case.settings.last_episode * case.mdp.H if is_regret else math.inf


def _could_show_a_rate(case: Case) -> bool:
    """Below a vacuous bound a cost may grow as it likes. And a typical run says nothing of what most runs may break."""
    return case.allowed_failure < 0.5 and (case.claim.bound is None or case.bound < trivial_cost(case))
