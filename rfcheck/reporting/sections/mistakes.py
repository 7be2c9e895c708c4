"""Regret, and beside it the PAC-MDP measure: how many episodes play a policy that is not ε-optimal."""

from collections.abc import Iterator
from functools import partial
from statistics import median
from typing import TYPE_CHECKING

from rfcheck.algorithms.algorithm import Algorithm, Guarantee
from rfcheck.checking.request import SECOND, Request, changed
from rfcheck.checking.stored import Record
from rfcheck.checking.trials import sample_of
from rfcheck.claims.catalogue import Assertion
from rfcheck.claims.claim import Case
from rfcheck.claims.regret import REGRET, mistakes_figure
from rfcheck.engine.settings import DEFAULT_EPSILON, episode_work
from rfcheck.mdp.model import MDP
from rfcheck.mdp.specs import resolve
from rfcheck.reporting.document import Block, Canvas, Figure, Paragraph, Table
from rfcheck.reporting.phrases import engines
from rfcheck.reporting.section import Scope, Section, Task
from rfcheck.reporting.svg import label, legend_below, look
from rfcheck.reporting.wording import number

if TYPE_CHECKING:
    from rfcheck.reporting.report import Report

_MODEL = "riverswim:S=3,H=4"
_BUDGETS = (10**3, 10**4, 10**5, 10**6, 10**8, 10**10, 10**12)
_RUNS = 3
_ETA = 0.01
_WORK_PER_RUN = 0.3 * SECOND
_UNBOUNDED = Assertion(REGRET, Guarantee("regret", lambda c: c.K * c.H))  # the runs are measured, and not judged


class Mistakes(Record):
    """Medians over the runs of one algorithm with one budget."""

    algorithm: str
    episodes: int
    engine: str
    eta: float | None
    regret: float
    mistakes: float | None  # None where the policies are known only as they are played


class MistakeCounts(Record):
    mdp: str
    epsilon: float
    runs: int
    rows: tuple[Mistakes, ...]


def plays_for_reward(algorithm: Algorithm) -> bool:
    return not algorithm.stops and algorithm.rewards != "hidden"


def mistake_counts(scope: Scope) -> MistakeCounts:
    """Both measures at each budget that a run can reach, on the user's first model with rewards or on a river."""
    mdp = next((model for model in scope.models or () if model.rewards is not None), None) or resolve(_MODEL)
    players = filter(plays_for_reward, scope.field)
    suited = [algorithm for algorithm in players if algorithm.admits(mdp)]
    rows = tuple(row for algorithm in suited for row in _rows(scope, algorithm, mdp))
    return MistakeCounts(mdp=mdp.name, epsilon=scope.epsilon or DEFAULT_EPSILON, runs=_RUNS, rows=rows)


def _rows(scope: Scope, algorithm: Algorithm, mdp: MDP) -> Iterator[Mistakes]:
    request, work = Request(algorithm, scope.delta, scope.epsilon, seed=scope.seed), _WORK_PER_RUN * scope.effort
    for episodes in _BUDGETS:
        case = request.case(_UNBOUNDED, mdp, episodes=episodes, epsilon=DEFAULT_EPSILON)
        if not algorithm.batchable and episodes * episode_work(mdp) > work:
            return
        row = _medians(changed(case, seed=request.fresh_seed(), work_limit=work, eta=case.settings.eta and _ETA))
        if row is None:
            return
        yield row


def _medians(case: Case) -> Mistakes | None:
    """None if the work did not last."""
    sample, settings = sample_of(case, _RUNS), case.settings
    if sample.cut_off:
        return None
    figures, name = [measurement.metrics for measurement in sample.measurements], mistakes_figure(settings.accuracy)
    return Mistakes(
        algorithm=case.algorithm.name,
        episodes=settings.last_episode,
        engine=settings.engine,
        eta=settings.eta,
        regret=median(one["regret"] for one in figures),
        mistakes=median(one[name] for one in figures) if all(name in one for one in figures) else None,
    )


def blocks(report: "Report") -> Iterator[Block]:
    record = report.sections["mistakes"]
    if not record.rows:
        yield Paragraph(f"No run on {record.mdp} fitted this section's share of the work. A larger effort raises it.")
        return
    measure = f"episodes not {number(record.epsilon)}-optimal"
    yield Paragraph(
        "Regret adds up every loss. The PAC-MDP measure counts the episodes whose policy loses more than "
        f"ε = {number(record.epsilon)}. Both come from exact policy values on {record.mdp}, with rewards in [0, 1]. "
        f"Each point is the median of {record.runs} runs that were told their budget K, on {engines(record.rows)}."
    )
    sentence = "A line ends where its runs become too dear, which is early for an algorithm that must see each episode."
    yield Figure("mistakes", sentence, partial(_draw, record, measure), 3.6)
    columns = ("algorithm", "K", "regret", measure, "engine")
    last = {row.algorithm: row for row in record.rows}
    yield Table(columns, [_row(row) for row in last.values()], "At the largest budget reached.")


def _row(row: Mistakes) -> tuple[str, ...]:
    engine = row.engine if row.eta is None else f"{row.engine} η={row.eta:g}"
    return row.algorithm, number(row.episodes), number(row.regret), number(row.mistakes), engine


def _draw(record: MistakeCounts, measure: str, canvas: Canvas) -> None:
    for axes, field, title in zip(canvas.subplots(1, 2), ("regret", "mistakes"), ("regret", measure), strict=True):
        for place, name in enumerate(dict.fromkeys(row.algorithm for row in record.rows)):
            rows = [row for row in record.rows if row.algorithm == name and getattr(row, field) is not None]
            axes.plot(
                [row.episodes for row in rows], [getattr(row, field) for row in rows], label=label(name), **look(place)
            )
        axes.set(title=title, xlabel="K", xscale="log", yscale="symlog")  # a count may be 0
        axes.autoscale_view()
        axes.set_ylim(bottom=max(axes.get_ylim()[0], 0))
    legend_below(canvas)


def tasks(scope: Scope) -> Iterator[Task]:
    yield Task(10, partial(mistake_counts, scope))


SECTIONS = (Section(id="mistakes", title="Regret and the PAC-MDP measure", position=60, tasks=tasks, blocks=blocks),)
