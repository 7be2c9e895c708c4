"""Both sides of a claim against the number of episodes, with the vacuous stretch shaded."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rfcheck.checking.curves import default_checkpoints, follow
from rfcheck.checking.fitting import trivial_regret
from rfcheck.checking.results import Result
from rfcheck.checking.run_experiment import sample_of
from rfcheck.checking.stored import Record
from rfcheck.checking.work import LARGEST_ETA, at_eta
from rfcheck.claims.case import Case
from rfcheck.judge import thresholds
from rfcheck.judge.budget import SECOND
from rfcheck.planning.values import plan
from rfcheck.reporting.claim_rows import closest_result
from rfcheck.reporting.document import Block, Canvas, Figure
from rfcheck.reporting.phrases import engines
from rfcheck.reporting.section import Fields, Scope, Section, always
from rfcheck.reporting.svg import COLOURS, label, legend_below, number_ticks, panels, rows_of

if TYPE_CHECKING:
    from rfcheck.reporting.report import Report

_METRICS = {"value-error": ("error_bound", "true_error"), "optimism": ("upper_value",)}
_BUDGETS = 12
_RUNS_PER_BUDGET = 3
_SHARE_OF_THE_CHECK = 2  # the most work for all those runs, as a multiple of the work behind the verdict
_LEAST_WORK = 3 * SECOND
_BEYOND_THE_CHECK = 1000  # batched runs are cheap enough to follow the regret this much further than it was judged
# For each claim: the bound, what it bounds, and what the figure shows.
_WORDS = {
    "value-error": (
        "error bound",
        "true worst error",
        "The error bound and the true worst |V̂^π − V^π| over all policies and rewards, along one run. A band is a "
        "bracket that stayed open.",
    ),
    "optimism": ("optimistic value", "V*", "The optimistic value at the start and V*, along one run."),
    "regret": ("regret bound", "mean regret", "The regret bound and the mean regret, with fresh runs for each K."),
}


class CurvePoint(NamedTuple):
    episodes: int
    bound: float
    lower: float  # the two ends of a bracket on what it bounds
    upper: float
    trivial: float  # the bound that holds with no data


class LearningCurve(Record):
    """Values are in the model's own units."""

    algorithm: str
    claim: str
    mdp: str
    engine: str
    eta: float | None
    runs_per_point: int | None  # None if the points lie along one run
    points: tuple[CurvePoint, ...]
    vacuous_until: int | None  # about when the bound first fell below the trivial one; the last point if it never did
    broken_at: int | None = None


def learning_curve(result: Result) -> LearningCurve | None:
    """The curve of a result's first failing run, or else of its first. None for a claim that has no curve."""
    case: Case = result.case
    if result.claim == "regret" and not case.algorithm.stops:
        case = (
            at_eta(case, thresholds.FINE_ETA) if (case.settings.eta or 0) > thresholds.FINE_ETA else case
        )  # coarse batches inflate it
        points = _by_budget(case, max(_SHARE_OF_THE_CHECK * result.work, _LEAST_WORK))
        return _curve(case, points, runs_per_point=_RUNS_PER_BUDGET)
    if result.claim not in _METRICS:
        return None
    if (case.settings.eta or 0) > LARGEST_ETA and result.verdict != "refuted":  # or the curve would be a staircase
        case = at_eta(case, LARGEST_ETA)
    index, run = next((pair for pair in enumerate(result.sample.trials) if pair[1].finding == "violated"), (0, None))
    broken_at = run.place.episode if run and run.place and case == result.case else None
    last = case.settings.episodes or (case.settings.limit if broken_at is None else 10 * broken_at + 1)
    marks = sorted({*default_checkpoints(min(last, case.settings.limit)), broken_at or 1})
    trace = follow(case.algorithm, case.mdp, case.settings, index, marks, _METRICS[result.claim], cuts_batches=False)
    bounds = trace.readings[_METRICS[result.claim][0]]
    truths = trace.readings.get("true_error") or [(plan(case.mdp).value,) * 2 for _ in bounds]
    trivial = min(case.mdp.H, case.algorithm.total_reward or math.inf)
    points = [CurvePoint(k, b[0], *truth, trivial) for k, b, truth in zip(trace.episodes, bounds, truths, strict=True)]
    return _curve(case, points, runs_per_point=None, broken_at=broken_at) if points else None


def _by_budget(case: Case, work: float) -> list[CurvePoint]:
    """The algorithm and its bound both depend on K, so each K gets runs of its own, for as long as the work lasts."""
    reach = case.settings.last_episode * (_BEYOND_THE_CHECK if case.settings.engine == "batched" else 1)
    budgets = np.unique(np.geomspace(10, max(min(reach, case.settings.limit), 10), _BUDGETS).round().astype(np.int64))
    cases, points = (case.but(episodes=K).with_own_delta() for K in budgets.tolist()), []
    for shorter in (shorter for shorter in cases if shorter.hypotheses_met):
        sample, K = sample_of(shorter, _RUNS_PER_BUDGET), shorter.settings.last_episode
        is_cut_off = any(run.cut_off for run in sample.trials)
        if not is_cut_off:
            regret = fmean(run.measured or 0.0 for run in sample.trials)
            points.append(CurvePoint(K, shorter.bound, regret, regret, K * trivial_regret(case)))
        if is_cut_off or (work := work - sample.work) < 0:
            break
    return points


def end_of_vacuity(points: Sequence[CurvePoint]) -> int | None:
    """Where the line between two points meets the trivial bound, on logarithmic axes. None if the first is below it."""
    place = next((i for i, point in enumerate(points) if point.bound < point.trivial), len(points))
    if place == 0:
        return None
    before, after = points[place - 1], points[min(place, len(points) - 1)]
    if before is after or before.episodes == 0 or not after.bound > 0 or math.isinf(before.bound):
        return before.episodes
    above, below = math.log(before.bound / before.trivial), math.log(after.trivial / after.bound)
    return round(before.episodes * (after.episodes / before.episodes) ** (above / (above + below)))


def _curve(
    case: Case, points: list[CurvePoint], runs_per_point: int | None, broken_at: int | None = None
) -> LearningCurve:
    origin = case.mdp.origin
    offset = origin.value_offset if case.claim.id == "optimism" else 0.0  # the others are differences of values
    return LearningCurve(
        algorithm=case.algorithm.name,
        claim=case.claim.id,
        mdp=case.mdp.name,
        engine=case.settings.engine,
        eta=case.settings.eta,
        runs_per_point=runs_per_point,
        points=tuple(
            CurvePoint(episodes, *(value * origin.reward_scale + offset for value in values))
            for episodes, *values in points
        ),
        vacuous_until=end_of_vacuity(points),
        broken_at=broken_at,
    )


def from_check(scope: Scope, results: Sequence[Result]) -> Fields:
    """On each of the user's models; else on a counterexample, or on the largest model of the panel."""
    followed: list[Result] = []
    for claim in _WORDS:
        if played := [result for result in results if result.claim == claim and result.declared and result.sample]:
            closest, largest = closest_result(played), max(played, key=lambda result: math.prod(result.sizes or ()))
            followed += played if scope.models else [closest if closest.verdict == "refuted" else largest]
    return {"courses": list(filter(None, map(learning_curve, followed)))}


def blocks(report: "Report") -> Iterator[Block]:
    for claim, (*_, sentence) in _WORDS.items():
        if curves := [curve for curve in report.courses if curve.claim == claim and curve.points]:
            sentence += f" Played on {engines(curves)}."
            size = 0.4 + 2.3 * rows_of(len(curves)), 5.5 if len(curves) == 1 else 8.0
            yield Figure(f"{claim}-by-episodes", sentence, partial(_draw, curves), *size)


def _draw(curves: Sequence[LearningCurve], canvas: Canvas) -> None:
    is_alike = len({curve.mdp for curve in curves}) == 1
    for axes, curve in zip(panels(canvas, len(curves), sharey=is_alike), curves, strict=True):
        _draw_one(axes, curve)
        axes.set_title(f"{label(curve.algorithm)}\n{label(curve.mdp)}")
    for axes in canvas.axes:
        number_ticks(axes.xaxis, 5)
        if axes.get_yscale() == "log":
            number_ticks(axes.yaxis)
    legend_below(canvas)


def _draw_one(axes: Any, curve: LearningCurve) -> None:
    bound_name, truth_name, _ = _WORDS[curve.claim]
    is_log = curve.claim != "optimism" and any(point.lower > 0 for point in curve.points)

    def drawable(value: float) -> float:
        return value if math.isfinite(value) and (value > 0 or not is_log) else math.nan

    episodes = [max(point.episodes, 1) for point in curve.points]
    bound, lower, upper, trivial = ([drawable(point[i]) for point in curve.points] for i in range(1, 5))
    axes.set(xscale="log", yscale="log" if is_log else "linear")
    axes.set_xlabel("episodes" if curve.runs_per_point is None else "budget K")
    if curve.vacuous_until:
        axes.axvspan(episodes[0], curve.vacuous_until, color="#ececec", linewidth=0, label="vacuous")
    axes.plot(episodes, trivial, ":", color="#777777", linewidth=1, label="trivial bound")
    axes.plot(episodes, bound, color=COLOURS[1], label=bound_name)
    axes.plot(episodes, lower, color=COLOURS[0], label=truth_name)
    axes.fill_between(episodes, lower, upper, color=COLOURS[0], alpha=0.25, linewidth=0)
    if curve.broken_at is not None:
        axes.axvline(max(curve.broken_at, 1), color="#b3261e", linestyle="--", linewidth=1, label="first violation")
    axes.margins(x=0.02)


SECTIONS = (
    Section(
        id="learning-curves",
        title="Bound and truth against episodes",
        position=27,
        from_check=from_check,
        blocks=blocks,
        by_default=always,
    ),
)
