"""`rfcheck.compare`, and the section that sets a report's algorithms beside one another."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.checking.check import Models, own_models
from rfcheck.checking.curves import METRICS, Curve, default_checkpoints, measure_curve
from rfcheck.checking.request import MOST_RUNS
from rfcheck.checking.stored import Record
from rfcheck.engine.executor import using
from rfcheck.engine.settings import (
    DEFAULT_EPISODES,
    DEFAULT_EPSILON,
    DEFAULT_ETA,
    MOST_EPISODES,
    Settings,
    checked_settings,
    episode_work,
)
from rfcheck.engine.simulation import Simulation
from rfcheck.errors import InputError, unknown, whole_number
from rfcheck.judge.budget import SECOND
from rfcheck.mdp.model import MDP
from rfcheck.mdp.specs import resolve
from rfcheck.reporting.comparison import Comparison
from rfcheck.reporting.document import Block, Heading, Table
from rfcheck.reporting.section import Scope, Section, SectionTask, Targets, resolve_targets
from rfcheck.reporting.wording import NOTHING, number
from rfcheck.shadowing.fallback import falls_back

if TYPE_CHECKING:
    from rfcheck.reporting.report import Report

_WORK_PER_STEP_IN_PYTHON = 2e4
_EXACT_WORK = 0.2 * SECOND  # `auto` plays every episode where no algorithm's run takes more
_MOST_HOURS = 1.0  # of one core, for an algorithm that `auto` cannot batch
_MODELS = ("riverswim:S=3,H=4", "random:S=5,A=2,H=5,seed=0,stationary=true")
_RUNS, _WORK_PER_RUN, _LONGEST_BUDGET, _ETA = 8, 0.5 * SECOND, 10**9, 0.03


@falls_back
def compare(
    algorithms: Targets,
    mdps: Models,
    episodes: float | None = None,
    *,
    runs: int = 16,
    epsilon: float | None = None,
    delta: float = 0.1,
    metrics: Iterable[str] | str | None = None,
    checkpoints: Iterable[float] | None = None,
    engine: str = "auto",
    eta: float = DEFAULT_ETA,
    horizon: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    resume: bool = False,
) -> Comparison:
    """Play several algorithms on the same models, with one budget, δ and η, and measure them along the run.

    Parameters
    ----------
    algorithms : list of Algorithm or str, or a dict of them by name
    mdps : MDP, SPEC or a list of them
    episodes : int, optional
        The budget K. By default 100,000, or no limit if every algorithm has a stopping rule.
    runs : int
        Independent runs of each algorithm on each model.
    epsilon, delta : float
        What each algorithm is told. ε is 0.1 by default; an episode whose policy loses more is one of the `mistakes`.
    metrics : list of str, optional
        Of "regret", "mistakes", "error_bound", "true_error", "gap_bound", "true_gap" and "upper_value". By default,
        those that suit the algorithms. The stopping time is always measured.
    checkpoints : list of int, optional
        The numbers of episodes after which to measure, besides K. By default, four a decade and each tenth of K.
    engine : {"auto", "exact", "batched"}
        ``auto`` plays every episode if that is quick for all. Otherwise it batches each algorithm that can be.
    eta, horizon, seed, workers, scheduler, resume
        As for `run`.

    Returns
    -------
    Comparison
        With `to_frame()`, `plot()` and `to_latex()`. Values are in each model's own units.

    Examples
    --------
    >>> import rfcheck
    >>> pair = {"published": "ucbvi", "half": rfcheck.UCBVI(scale=0.5)}
    >>> published, half = rfcheck.compare(pair, "riverswim:S=3,H=4", episodes=1e6, runs=4).curves
    >>> half.metrics["regret"][-1].high < published.metrics["regret"][-1].low
    True
    """
    chosen = [algorithm for algorithm, _ in resolve_targets(algorithms)]
    models = own_models([] if mdps is None else mdps, horizon) or []
    if engine not in ("auto", "exact", "batched"):
        raise unknown("engine", engine, ("auto", "exact", "batched"))
    if episodes is None and not all(algorithm.stops for algorithm in chosen):
        episodes = DEFAULT_EPISODES
    K = None if episodes is None else whole_number("episodes", episodes, 1, MOST_EPISODES)
    count, names = whole_number("runs", runs, 1, MOST_RUNS), _checked_metrics(metrics, chosen, models)
    options = {"epsilon": epsilon, "delta": delta, "seed": seed, "eta": eta}
    with using(workers, scheduler, resume):
        jobs = [job for mdp in models for job in _plan(chosen, mdp, K, count, engine, options)]
        last = jobs[0][2].last_episode
        marks = default_checkpoints(last) if checkpoints is None else _checked_checkpoints(checkpoints, last)
        curves = [measure_curve(*job, count, sorted({*marks, last}), names) for job in jobs]
    return _comparison(curves, K, count, jobs[0][2], _headline(chosen) if metrics is None else names)


Job = tuple[Algorithm, MDP, Settings]


def plays_for_reward(algorithm: Algorithm) -> bool:
    return not algorithm.stops and algorithm.rewards != "hidden"


def _headline(algorithms: Sequence[Algorithm]) -> list[str]:
    """What each kind of algorithm is judged by."""
    metrics = []
    if any(map(plays_for_reward, algorithms)):
        metrics += ["regret"]
    if any(algorithm.rewards == "hidden" or "error_bound" in algorithm.outputs for algorithm in algorithms):
        metrics += ["error_bound", "true_error"]
    if any(algorithm.stops for algorithm in algorithms):
        metrics += ["gap_bound", "true_gap"]
    return metrics


def _checked_metrics(
    metrics: Iterable[str] | str | None, algorithms: Sequence[Algorithm], models: Sequence[MDP]
) -> list[str]:
    if metrics is None:  # the true error takes an oracle, and the others cost little
        return [name for name in METRICS if name != "true_error" or name in _headline(algorithms)]
    names = [name for name in ([metrics] if isinstance(metrics, str) else metrics) if name != "stopping_time"]
    for name in names:
        if name not in METRICS:
            raise unknown("metric", name, METRICS)
        if not any(METRICS[name].applies(algorithm, mdp) for algorithm in algorithms for mdp in models):
            raise InputError(f"None of these algorithms has a {name} on these models.")
    if not names and not any(algorithm.stops for algorithm in algorithms):
        raise InputError("There is nothing to measure: no metric is named, and no algorithm has a stopping rule.")
    return names


def _checked_checkpoints(checkpoints: Iterable[float], last: int) -> list[int]:
    if not isinstance(checkpoints, Iterable) or isinstance(checkpoints, str):
        raise InputError(f"checkpoints must be numbers of episodes, such as [100, 1000], not {checkpoints!r}.")
    whole = (round(k) if isinstance(k, float) and math.isfinite(k) else k for k in checkpoints)  # as from geomspace
    return [whole_number("Each of the checkpoints", k, 0, last) for k in whole]


def _exact_work(algorithm: Algorithm, mdp: MDP) -> float:
    """Of one episode. Asking compiles the algorithm, and shows its first faults."""
    in_python = Simulation(algorithm, mdp, checked_settings(algorithm, mdp, engine="exact")).runs_in_python
    return episode_work(mdp) + in_python * _WORK_PER_STEP_IN_PYTHON * mdp.H


def _plan(
    algorithms: Sequence[Algorithm], mdp: MDP, K: int | None, runs: int, engine: str, options: dict[str, Any]
) -> Iterator[Job]:
    """Each algorithm's settings on one model. They differ only where an algorithm has no batched form."""
    checked_settings(algorithms[0], mdp, episodes=K, **options)  # before anything is compiled
    works = [(K or MOST_EPISODES) * _exact_work(algorithm, mdp) for algorithm in algorithms]
    is_long = any(work > _EXACT_WORK for a, work in zip(algorithms, works, strict=True) if a.batchable)
    for algorithm, work in zip(algorithms, works, strict=True):
        hours = runs * work / SECOND / 3600
        if engine == "auto" and not algorithm.batchable and not algorithm.stops and hours > _MOST_HOURS:
            raise InputError(
                f"{algorithm.name} has to see each episode, so {runs} runs of {number(K)} episodes would take about "
                f"{number(hours, 2)} hours of one core. Ask for fewer, or insist with engine='exact' (--engine exact)."
            )
        own = engine if engine != "auto" else "batched" if is_long and algorithm.batchable else "exact"
        settings = checked_settings(algorithm, mdp, episodes=K, engine=own, **options)
        yield algorithm, mdp, settings.but(accuracy=options["epsilon"] or DEFAULT_EPSILON)


def _comparison(
    curves: Sequence[Curve], K: int | None, runs: int, settings: Settings, headline: Sequence[str]
) -> Comparison:
    batched = {curve.mdp for curve in curves if curve.eta}
    exact = ", ".join(dict.fromkeys(c.algorithm for c in curves if c.mdp in batched and c.eta is None))
    notes = [f"Every episode was played for {exact}, for lack of a batched form."] if exact else []
    return Comparison(
        episodes=K,
        runs=runs,
        delta=settings.delta,
        epsilon=settings.accuracy,
        seed=settings.seed,
        headline=(*headline, "stopping_time"),
        curves=tuple(curves),
        notes=tuple(notes),
    )


class Comparisons(Record):
    comparisons: tuple[Comparison, ...]


def _groups(scope: Scope, mdp: MDP) -> list[list[Algorithm]]:
    """Algorithms of one kind. Those that the user named go together unless two play for reward and two explore."""
    field = [a for a in scope.field if mdp.rewards is not None or a.rewards == "hidden"]
    kinds: dict[tuple[bool, ...], list[Algorithm]] = {}
    for a in field:
        if scope.is_named:
            kinds.setdefault((plays_for_reward(a),), []).append(a)
        elif a.admits(mdp):  # apart, so that the slowest does not set the budget of all
            kinds.setdefault((plays_for_reward(a), a.stops, a.batchable), []).append(a)
    groups = [field] if scope.is_named and min(map(len, kinds.values()), default=0) < 2 else kinds.values()
    return [group for group in groups if len(group) > 1]


def tasks(scope: Scope) -> Iterator[SectionTask]:
    for mdp in scope.models or map(resolve, _MODELS if scope.is_named else _MODELS[:1]):
        for place, group in enumerate(_groups(scope, mdp)):
            yield SectionTask(len(group), partial(_study, scope, mdp.with_fixed_start(), place))


def _study(scope: Scope, mdp: MDP, place: int) -> Comparisons:
    """The budget is the largest power of ten that every algorithm of the group can afford."""
    group, work = _groups(scope, mdp)[place], _WORK_PER_RUN * scope.effort * (4 if scope.models else 1)
    options: dict[str, Any] = {"epsilon": scope.epsilon, "delta": scope.delta, "seed": scope.seed, "eta": _ETA}
    K = None if all(algorithm.stops for algorithm in group) else _LONGEST_BUDGET
    for algorithm in group:
        settings = checked_settings(algorithm, mdp, episodes=K, **options).but(work_limit=work)
        pilot = Simulation(algorithm, mdp, settings)
        pilot.advance()
        if pilot.out_of_work:
            K = min(K or MOST_EPISODES, 10 ** (len(str(pilot.data.episodes)) - 1))
    runs, headline = max(round(_RUNS * min(scope.effort, 8)), _RUNS // 2), _headline(group)
    jobs = list(_plan(group, mdp, K, runs, "auto", options))
    marks = default_checkpoints(K or MOST_EPISODES)
    metrics = [*headline, "mistakes"] if "regret" in headline else headline
    curves = [measure_curve(*job, runs, marks, metrics) for job in jobs]
    return Comparisons(comparisons=(_comparison(curves, K, runs, jobs[0][2], metrics),))


def blocks(report: "Report") -> Iterator[Block]:
    named = report.in_depth
    if len(named) > 1 and (claims := dict.fromkeys(claim for algorithm in named for claim in algorithm.headline)):
        rows = [(claim, *(algorithm.claims.get(claim, NOTHING) for algorithm in named)) for claim in claims]
        yield Table(("claim", *(a.name for a in named)), rows, "A dash is a claim that the algorithm does not make.")
    for found in getattr(report.sections.get("side-by-side"), "comparisons", ()):
        kind = "Regret" if "regret" in found.headline else "Exploration"
        yield Heading(f"{kind} on {found.curves[0].mdp}")
        yield from found.blocks()


SECTIONS = (
    Section(
        id="side-by-side",
        title="Side by side",
        position=46,
        tasks=tasks,
        blocks=blocks,
        by_default=lambda scope: scope.is_named and len(scope.names) > 1,
    ),
)
