"""The call that joins the layers into a report."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import joblib

from rfcheck.algorithms import catalogue
from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.checking.check import Models, chosen_assertions, own_models
from rfcheck.checking.request import Request
from rfcheck.checking.witness import Witness
from rfcheck.engine.executor import using
from rfcheck.errors import InputError, whole_number
from rfcheck.reporting.document import Section, sections
from rfcheck.reporting.folder import require_room
from rfcheck.reporting.publish import published
from rfcheck.studies.report.checks import is_built_in
from rfcheck.studies.report.jobs import Job, check_jobs
from rfcheck.studies.report.record import Report, assembled, rewritten
from rfcheck.studies.report.sharing import completed
from rfcheck.studies.scope import Scope

IN_DEPTH = ("ucbvi", "rf-express", "rf-pinsker", "uniform")
_LEAST_SECONDS_FOR_A_HELPER = 30  # it has to start, and load its own kernels

Target = Algorithm | str


def report(
    algorithms: Iterable[Target] | Target | None = None,
    out: str | os.PathLike[str] = "reports",
    *,
    mdps: Models | None = None,
    horizon: int | None = None,
    epsilon: float | None = None,
    delta: float = 0.1,
    seed: int = 0,
    effort: float = 1.0,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Report:
    """Check the algorithms, measure how tight their claims are, and write index.html, report.md and report.json.

    By default it covers the built-ins, on a panel of small models. Your own `mdps` replace the panel. An algorithm of
    your own is also searched, exactly as by `check`. `effort` multiplies every budget of work. A report that fails
    leaves the one in `out` as it was.
    """
    targets = _targets(algorithms)
    scope = _scope(targets, own_models(mdps, horizon), delta, epsilon, seed, effort)
    workers = joblib.cpu_count() if workers is None else whole_number("workers", workers)
    require_room(Path(out))
    jobs, extra = _jobs(scope), _sections(scope)
    with using(workers, scheduler):  # one job, so that an interrupted report resumes
        records = completed(jobs, workers, _recipe(scope, jobs) if scheduler is None else None)
    findings, studies = records[: len(jobs) - len(extra)], records[len(jobs) - len(extra) :]
    result = assembled(scope, findings, {section.id: study for section, study in zip(extra, studies, strict=True)})
    return published(_with_targets(result, scope, targets), Path(out))


def _targets(algorithms: Iterable[Target] | Target | None) -> list[Target] | None:
    if algorithms is None:
        return None
    is_one = isinstance(algorithms, str) or not isinstance(algorithms, Iterable)
    targets: list[Any] = [algorithms] if is_one else list(algorithms)  # type: ignore[arg-type]
    if not targets:
        raise InputError("The list of algorithms is empty.")
    return targets


def _scope(targets: list[Target] | None, models: Any, delta: float, epsilon: Any, seed: int, effort: float) -> Scope:
    algorithms = _distinctly_named([catalogue.resolve(target) for target in targets or IN_DEPTH])
    others = [] if targets else [a for name, a in sorted(catalogue.built_ins().items()) if name not in IN_DEPTH]
    request = Request(algorithms[0], delta, epsilon, seed=seed, effort=effort)  # it validates the numbers
    for algorithm in algorithms:
        chosen_assertions(algorithm, None, models if targets else None)
    return Scope(
        algorithms=tuple(algorithms),
        others=tuple(others),
        models=None if models is None else tuple(models),
        is_default=targets is None and models is None,
        delta=request.delta,
        epsilon=request.epsilon,
        seed=request.seed,
        effort=request.effort,
    )


def _distinctly_named(algorithms: Sequence[Algorithm]) -> list[Algorithm]:
    names = [algorithm.name for algorithm in algorithms]
    return [replace(a, name=f"{a.name} #{i + 1}") if names.count(a.name) > 1 else a for i, a in enumerate(algorithms)]


def _sections(scope: Scope) -> list[Section]:
    return [section for section in sections() if section.applies(scope)]


def _jobs(scope: Scope) -> list[Job]:
    return check_jobs(scope) + [Job(s.title, s.seconds, partial(s.study, scope)) for s in _sections(scope)]


def _recipe(scope: Scope, jobs: Sequence[Job]) -> Any:
    """How another process gets the same jobs, where one is worth having. Users' code never leaves this one."""
    is_long = scope.effort * sum(job.seconds for job in jobs) >= _LEAST_SECONDS_FOR_A_HELPER
    if not is_long or not all(map(is_built_in, scope.algorithms)):
        return None
    names = ([algorithm.name for algorithm in group] for group in (scope.algorithms, scope.others))
    return partial(_jobs_by_name, replace(scope, algorithms=(), others=()), *names)


def _jobs_by_name(scope: Scope, algorithms: list[str], others: list[str]) -> list[Job]:
    in_depth, briefly = (tuple(map(catalogue.resolve, names)) for names in (algorithms, others))
    return _jobs(replace(scope, algorithms=in_depth, others=briefly))


def _with_targets(result: Report, scope: Scope, targets: list[Target] | None) -> Report:
    """With each witness told where its algorithm came from, so that the command to replay it can be shown."""
    known = {a.name: a.name for a in (*scope.algorithms, *scope.others) if is_built_in(a)}
    known |= {
        a.name: given for a, given in zip(scope.algorithms, targets or (), strict=False) if isinstance(given, str)
    }

    def told(part: Any) -> Any:
        is_untold = isinstance(part, Witness) and part.target is None
        return part.model_copy(update={"target": known.get(part.algorithm)}) if is_untold else part

    return rewritten(result, told)
