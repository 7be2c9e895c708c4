"""Both sides of a claim against the number of episodes."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import numpy as np

from rfcheck.checking.request import changed, with_own_delta
from rfcheck.checking.results import Result
from rfcheck.checking.stored import Record
from rfcheck.checking.trials import sample_of, trial
from rfcheck.claims.claim import Case, Detail, Measurement, Monitor

_CHECKPOINTS = 36
_BUDGETS = 12
_RUNS_PER_BUDGET = 4
_SHARE_OF_THE_CHECK = 2  # the most work for all those runs, as a multiple of the work behind the verdict
_BEYOND_THE_CHECK = 1000  # batched runs are cheap enough to follow the regret this much further than it was judged


class CoursePoint(NamedTuple):
    episodes: int
    bound: float
    lower: float  # the two ends of a bracket on what it bounds
    upper: float
    ceiling: float  # what holds for free


class Course(Record):
    """Values are in the model's own units."""

    algorithm: str
    claim: str
    mdp: str
    engine: str
    eta: float | None
    runs_per_point: int | None  # None if the points lie along one run
    points: tuple[CoursePoint, ...]
    vacuous_until: int | None  # about when the bound first fell below its ceiling; the last point if it never did
    broken_at: int | None = None


def course_of(result: Result) -> Course | None:
    """The course of a result's first failing run, or else of its first. None for a claim that has no course."""
    case: Case = result.sample.case
    if result.claim == "regret" and not case.algorithm.stops:
        return _course(case, _by_budget(case, _SHARE_OF_THE_CHECK * result.work), runs_per_point=_RUNS_PER_BUDGET)
    if result.claim not in ("optimism", "value-error"):
        return None
    index = next((i for i, m in enumerate(result.sample.measurements) if m.finding == "violated"), 0)
    end = trial([case], index, Detail.VERDICT)
    length = case.settings.episodes or (end.episodes * (10 if end.measurements[0].finding == "violated" else 1))
    seen = traced_run(case, index, _spaced(1, length, _CHECKPOINTS))
    points = [CoursePoint(*point, case.mdp.H) for point in {point.episode: point for point in seen.trace}.values()]
    broken_at = seen.place.episode if seen.finding == "violated" and seen.place else None
    return _course(case, points, runs_per_point=None, broken_at=broken_at) if points else None


def traced_run(case: Case, index: int, pauses: Sequence[int]) -> Measurement:
    """One run again, with both sides measured after these episodes and the worst case at its end."""

    def monitor(_: Case, detail: Detail) -> Monitor:
        assert case.claim.monitor is not None
        own = case.claim.monitor(case, detail)
        own.pauses = pauses
        return own

    return trial([replace(case, claim=replace(case.claim, monitor=monitor))], index, Detail.TRACE).measurements[0]


def _by_budget(case: Case, work: float) -> list[CoursePoint]:
    """The algorithm and its bound both depend on K, so each K gets runs of its own, for as long as the work lasts."""
    reach = case.settings.last_episode * (_BEYOND_THE_CHECK if case.settings.engine == "batched" else 1)
    cases = (with_own_delta(changed(case, episodes=K)) for K in _spaced(10, min(reach, case.settings.limit), _BUDGETS))
    points = []
    for shorter in (shorter for shorter in cases if shorter.hypotheses_met):
        sample, K = sample_of(shorter, _RUNS_PER_BUDGET), shorter.settings.last_episode
        if not sample.cut_off:
            regret = fmean(run.measured or 0.0 for run in sample.measurements)
            points.append(CoursePoint(K, shorter.bound, regret, regret, K * case.mdp.H))
        if sample.cut_off or (work := work - sample.work) < 0:
            break
    return points


def end_of_vacuity(points: Sequence[CoursePoint]) -> int | None:
    """Where the line between two points meets the ceiling, on logarithmic axes. None if the first is below it."""
    place = next((i for i, point in enumerate(points) if point.bound < point.ceiling), len(points))
    if place == 0:
        return None
    before, after = points[place - 1], points[min(place, len(points) - 1)]
    if before is after or before.episodes == 0 or not after.bound > 0 or math.isinf(before.bound):
        return before.episodes
    above, below = math.log(before.bound / before.ceiling), math.log(after.ceiling / after.bound)
    return round(before.episodes * (after.episodes / before.episodes) ** (above / (above + below)))


def _spaced(first: int, last: int, count: int) -> list[int]:
    return np.unique(np.geomspace(first, max(last, first), count).round().astype(np.int64)).tolist()


def _course(case: Case, points: list[CoursePoint], runs_per_point: int | None, broken_at: int | None = None) -> Course:
    origin = case.mdp.origin
    offset = origin.value_offset if case.claim.id == "optimism" else 0.0  # the others are differences of values
    return Course(
        algorithm=case.algorithm.name,
        claim=case.claim.id,
        mdp=case.mdp.name,
        engine=case.settings.engine,
        eta=case.settings.eta,
        runs_per_point=runs_per_point,
        points=tuple(
            CoursePoint(episodes, *(value * origin.reward_scale + offset for value in values))
            for episodes, *values in points
        ),
        vacuous_until=end_of_vacuity(points),
        broken_at=broken_at,
    )
