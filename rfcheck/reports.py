"""The calls that measure and show: `report`, `census`, `compare` and `waterfall`, and the reproduced figures."""

import os
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any

from rfcheck.algorithms import catalogue
from rfcheck.api import check
from rfcheck.checking.census import take_census
from rfcheck.checking.check import Models, chosen_claims, own_models
from rfcheck.checking.papers import is_paper, read_paper
from rfcheck.checking.request import DEFAULT_DELTA, Request
from rfcheck.checking.results import Result
from rfcheck.checking.witness import CalculatedWitness, RunWitness
from rfcheck.engine.executor import spread, using
from rfcheck.errors import InputError, unknown, whole_number
from rfcheck.progress import track
from rfcheck.reporting.folder import require_room
from rfcheck.reporting.paper_page import publish_paper
from rfcheck.reporting.publish import publish
from rfcheck.reporting.report import assemble, rewrite
from rfcheck.reporting.section import Scope, Section, SectionTask, Target, Targets, resolve_targets
from rfcheck.reporting.section import sections as known_sections
from rfcheck.reporting.sections.double_chain import reproduce_double_chain
from rfcheck.reporting.sections.rewards import compare_reward_searches
from rfcheck.reporting.sections.rooms import reproduce_rooms
from rfcheck.reporting.sections.side_by_side import compare
from rfcheck.reporting.sections.slack_census import Census, surveyable
from rfcheck.reporting.sections.stopping_times import compare_stopping_times
from rfcheck.reporting.sections.waterfalls import waterfall
from rfcheck.shadowing.fallback import falls_back

__all__ = [
    "census",
    "compare",
    "compare_reward_searches",
    "compare_stopping_times",
    "report",
    "reproduce_double_chain",
    "reproduce_rooms",
    "waterfall",
]

IN_DEPTH = ("ucbvi", "rf-express", "rf-pinsker", "rf-joint")
# Whole tasks go to processes in a report of about this many seconds. A shorter one would only wait for them to start,
# and a longer one spreads its runs instead, which resume.
_SECONDS_FOR_PROCESSES = (20, 1500)
_SECONDS_ALONE = 8


@falls_back
def report(
    algorithms: Targets | None = None,
    out: str | os.PathLike[str] = "reports",
    *,
    mdps: Models | None = None,
    sections: Iterable[str] | str = (),
    only: bool = False,
    horizon: int | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    seed: int = 0,
    effort: float = 1.0,
    workers: int | None = None,
    scheduler: str | None = None,
    resume: bool = False,
) -> Any:
    """Check algorithms, measure how tight their claims are, and write index.html, report.md and report.json.

    Parameters
    ----------
    algorithms : Algorithm, str or a list of them, optional
        By default UCB-VI, RF-Express, RF-Pinsker and RF-Joint. Your own is also searched, as by `check`.
        For "paper.py", the page has each statement that the file defines, with its code.
    out : path
        The folder. A report that is there is first copied to `earlier/N` in it. A report that fails changes nothing.
    mdps : MDP, SPEC or a list of them, optional
        Your own models, in place of the panel, the census and the sharpest constants.
    sections : str or list of str
        Further sections by name, or "all".
    only : bool
        Leave out the default sections that `sections` does not name.
    horizon, epsilon, delta, seed, effort, workers, scheduler, resume
        As for `check`.

    Returns
    -------
    Report
        The content of report.json: `results`, `census`, `sharpest` and more. For a paper, its `Outcome`.

    Examples
    --------
    >>> import rfcheck
    >>> rfcheck.report(rfcheck.UCBVI(scale=0.5), "half", mdps="riverswim:S=3,H=4").verdict  # doctest: +SKIP
    'holds'
    """
    if (paper := _the_paper(algorithms)) is not None:
        if sections or only:
            raise InputError("The page of a paper's file has no sections to choose from.")
        require_room(Path(out))
        options: dict[str, Any] = {"horizon": horizon, "effort": effort, "workers": workers, "scheduler": scheduler}
        outcome = check(paper, None, mdps, delta, epsilon, seed, out=out, resume=resume, **options)
        return publish_paper(read_paper(paper), outcome, Path(out))
    resolved, targets = zip(*resolve_targets(IN_DEPTH if algorithms is None else algorithms), strict=True)
    models = own_models(mdps, horizon)
    request = Request(resolved[0], DEFAULT_DELTA if delta is None else delta, epsilon, seed=seed, effort=effort)
    for algorithm in resolved if algorithms is not None else ():
        chosen_claims(algorithm, None, models)
    scope = Scope(
        names=tuple(algorithm.name for algorithm in resolved),
        variants={a.name: a for a in resolved if catalogue.built_ins().get(a.name) is not a},
        searches_delta=delta is None,
        is_named=algorithms is not None,
        models=None if models is None else tuple(models),
        **{name: getattr(request, name) for name in ("delta", "epsilon", "seed", "effort")},
    )
    chosen = _choose(scope, [sections] if isinstance(sections, str) else list(sections), only)
    scope = replace(scope, sections=tuple(section.id for section in chosen))
    require_room(Path(out))
    with using(workers, scheduler, resume):  # one job, so that an interrupted report resumes
        written = assemble(scope, _work(scope, chosen, may_use_processes=scheduler is None))
    origins = {name: given for name, given in zip(scope.names, targets, strict=True) if isinstance(given, str)}
    return publish(rewrite(written, lambda part: _with_origin(part, origins)), chosen, Path(out))


def _the_paper(targets: Any) -> Any:
    """The file, if the targets are just one paper's."""
    only = targets[0] if isinstance(targets, list | tuple) and len(targets) == 1 else targets
    return only if is_paper(only) else None


@falls_back
def census(
    algorithm: Target,
    claims: Iterable[Any] | None = None,
    *,
    models: int = 1000,
    delta: float = 0.1,
    epsilon: float | None = None,
    episodes: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    resume: bool = False,
) -> Census:
    """Play an algorithm's claims on many random models, to see where its bounds are tight and where they are vacuous.

    Parameters
    ----------
    algorithm : Algorithm or str
    claims : list, optional
        By default its headline claims.
    models : int
        How many to draw, across sizes and families, within the algorithm's setting.
    delta, epsilon, episodes, seed, workers, scheduler, resume
        As for `check`.

    Returns
    -------
    Census
        Indexed by a claim's id, it gives `coverage`, `slack_quantiles`, the map `cells`, the `traits` of the tightest
        models, and the `tightest` themselves, whose `mdp` is a SPEC. `to_frame()` has a row for each claim and model.

    Examples
    --------
    >>> import rfcheck
    >>> rfcheck.census(rfcheck.UCBVI(scale=0.5), models=30)["optimism"].models
    30
    """
    request = Request(catalogue.resolve(algorithm), delta, epsilon, episodes, seed)
    chosen = surveyable(request.algorithm, claims if claims is None or isinstance(claims, str) else list(claims))
    if not chosen:
        raise InputError(f"{request.algorithm.name} has no claim here that speaks of runs on any model.")
    with using(workers, scheduler, resume):
        found = take_census(request, chosen, whole_number("models", models, 1, 10**6))
    origins = {request.algorithm.name: algorithm} if isinstance(algorithm, str) else {}
    return rewrite(Census(claims=tuple(found)), lambda part: _with_origin(part, origins))


def _choose(scope: Scope, asked: Sequence[str], only: bool) -> list[Section]:
    known = known_sections()
    for name in asked:
        if name != "all" and name not in known:
            raise unknown("section", name, [*known, "all"])
    if only and not asked:
        raise InputError("Name the sections that are to be the only ones (--section, or sections=).")
    wanted = {id for id, s in known.items() if id in asked or "all" in asked or (not only and s.by_default(scope))}
    if any(known[id].from_check for id in wanted):
        wanted.add("verdicts")
    return [section for id, section in known.items() if id in wanted]


def _work(scope: Scope, sections: Sequence[Section], may_use_processes: bool) -> list[tuple[str, Any]]:
    """Each task's result, with its section's id. Users' code is spread run by run, exactly as `check` spreads it."""
    checked_first = sorted(sections, key=lambda section: section.id != "verdicts")
    tasks = [(section.id, task) for section in checked_first for task in section.tasks(scope)]
    least, most = _SECONDS_FOR_PROCESSES
    if may_use_processes and not scope.variants and least <= scope.effort * sum(t.seconds for _, t in tasks) <= most:
        order = _schedule([task.seconds for _, task in tasks])
        done = spread(_do, [(tasks[index][1], 1) for index in order], holds_interpreter=True)
    else:
        order = list(range(len(tasks)))
        done = (_do(task, None) for _, task in tasks)
    parts = dict(zip(order, track(done, "Working on the report", len(tasks)), strict=True))
    return [(id, parts[index]) for index, (id, _) in enumerate(tasks)]


def _schedule(seconds: Sequence[float]) -> list[int]:
    """The longest first, so that all processes end together; but a few short ones fill the time before they start."""
    rising = sorted(range(len(seconds)), key=seconds.__getitem__)
    first = bisect_left(list(accumulate(seconds[index] for index in rising)), _SECONDS_ALONE)
    return rising[:first] + rising[first:][::-1]


def _do(task: SectionTask, workers: int | None) -> Any:
    """Its result, without the runs behind it, which hold whole algorithms."""
    with using(workers):
        return rewrite(task.work(), lambda part: part.but(sample=None) if isinstance(part, Result) else part)


def _with_origin(part: Any, origins: dict[str, str]) -> Any:
    """A witness is told where its algorithm came from, so that the command to replay it can be shown."""
    if isinstance(part, RunWitness | CalculatedWitness) and part.target is None:
        built_in = part.algorithm if part.algorithm in catalogue.built_ins() else None
        return part.model_copy(update={"target": origins.get(part.algorithm, built_in)})
    return part
