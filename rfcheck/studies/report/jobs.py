"""A report's own studies, as jobs that do not depend on one another."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.checking.request import SECOND
from rfcheck.checking.results import Result
from rfcheck.checking.stored import Record
from rfcheck.engine.settings import episode_work
from rfcheck.studies.courses import Course, course_of
from rfcheck.studies.critical_scale import ScaleCurve, has_critical_scale, scale_curve, with_critical_scale
from rfcheck.studies.report import checks
from rfcheck.studies.report.record import HEADLINE_CLAIMS, Findings, closest_result
from rfcheck.studies.scope import Scope
from rfcheck.studies.slack_sweep import slack_sweep, standard_steps, steps_around
from rfcheck.studies.tightest import tightest_run

_CURVES_OF_A_CLAIM = 4 * SECOND
_CURVES_ON_OWN_MODELS = _MOST_FOR_A_CURVE = 25 * SECOND
_SPENT_ON_A_CURVE = 7 * SECOND  # near the critical scale the oracles cost more than the runs, which is hard to foresee
_RUNS_OF_A_CURVE = 400  # as costly as those at scale 1
_SHOWN_SIZES = (3, 2, 3)  # every algorithm's panel has a model of these, on which the figures can compare them
_MOST_EPISODE_WORK_IN_A_SWEEP = 2e4


class Job(NamedTuple):
    label: str
    seconds: float  # a rough guess, which only orders the jobs
    work: Callable[[], Record]


def check_jobs(scope: Scope) -> list[Job]:
    """Each of these gives `Findings`."""
    jobs = []
    for algorithm in scope.algorithms:
        name = algorithm.name
        seconds = 90 if name == checks.FLAGSHIP else 25
        jobs.append(Job(f"Checking {name}", seconds, partial(_examined, scope, algorithm)))
        jobs.append(Job(f"Sweeping the slack of {name}", 3, partial(_swept, scope, algorithm)))
        if checks.is_built_in(algorithm):
            jobs.append(Job(f"Checking the other claims of {name}", 8, partial(checks.briefly, scope, algorithm)))
    return jobs + [Job(f"Checking {other.name}", 6, partial(checks.briefly, scope, other)) for other in scope.others]


def _examined(scope: Scope, algorithm: Algorithm) -> Findings:
    found = checks.in_depth(scope, algorithm)
    courses: list[Course] = []
    curves: dict[tuple[str, str], ScaleCurve] = {}
    for claim in checks.claims_in(scope, algorithm)[0]:
        results = [result for result in found.results if result.claim == claim.claim.id and result.sample]
        if results:
            courses += filter(None, map(course_of, _followed(scope, results)))
            curves |= {(curve.claim, curve.mdp): curve for curve in _curves(scope, results)}
    tightest = tightest_run(found.results)
    return found.model_copy(
        update={
            "results": tuple(
                with_critical_scale(r, curves[r.claim, r.mdp]) if (r.claim, r.mdp) in curves else r
                for r in found.results
            ),
            "courses": tuple(courses),
            "curves": tuple(curves.values()),
            "tightest": (tightest,) if tightest else (),
        }
    )


def _followed(scope: Scope, results: Sequence[Result]) -> Sequence[Result]:
    """The results whose course is drawn: on each of the user's models; else a refutation, or the last of the panel."""
    if scope.models is not None:
        return results
    closest = closest_result(results)
    return [closest if closest.verdict == "refuted" else results[-1]]


def _curves(scope: Scope, results: Sequence[Result]) -> Iterator[ScaleCurve]:
    """First on the model that stands for the claim and on the one that all algorithms share, then while work lasts."""
    closest = closest_result(results)
    left = (_CURVES_OF_A_CLAIM if scope.models is None else _CURVES_ON_OWN_MODELS) * scope.effort
    ordered = sorted(results, key=lambda result: (result is not closest, result.sizes != _SHOWN_SIZES))
    for result in filter(has_critical_scale, ordered):
        is_owed = scope.models is None and (result is closest or result.sizes == _SHOWN_SIZES)
        if _RUNS_OF_A_CURVE * checks.coarse_work(result) <= (_MOST_FOR_A_CURVE * scope.effort if is_owed else left):
            curve = scale_curve(result, most_work=_SPENT_ON_A_CURVE * scope.effort)
            left -= curve.work
            yield curve


def _swept(scope: Scope, algorithm: Algorithm) -> Findings:
    chosen = [a for a in checks.claims_in(scope, algorithm)[0] if a.claim.id in HEADLINE_CLAIMS]
    if scope.models is None:
        steps = standard_steps(scope.effort)
    else:
        mdp = scope.models[0]
        is_small = episode_work(mdp) <= _MOST_EPISODE_WORK_IN_A_SWEEP * scope.effort
        steps = steps_around(mdp, scope.epsilon) if is_small else []
    points = slack_sweep(checks.request_for(scope, algorithm, "sweep"), chosen, steps)
    return Findings(algorithm=algorithm.name, sweeps=tuple(points))
