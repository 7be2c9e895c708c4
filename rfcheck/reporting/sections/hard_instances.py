"""The lower bounds, and how far above them the best-policy and the regret algorithms stay."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.checking.panel import judge_cases
from rfcheck.checking.request import Request
from rfcheck.checking.results import Result
from rfcheck.checking.stored import Record
from rfcheck.checking.work import PANEL_WORK
from rfcheck.claims import lower_bounds
from rfcheck.claims.known_claims import claims_made
from rfcheck.engine.settings import DEFAULT_EPSILON
from rfcheck.mdp.families.hard import domingues
from rfcheck.mdp.model import MDP
from rfcheck.reporting import wording
from rfcheck.reporting.document import Block, Items, Paragraph, Table
from rfcheck.reporting.section import Scope, Section, SectionTask
from rfcheck.reporting.sections.side_by_side import plays_for_reward
from rfcheck.reporting.sections.stopping_times import gives_whole_policy

if TYPE_CHECKING:
    from rfcheck.reporting.report import Report

_SIZES = (6, 2, 6)
_EPISODES = 10_000
_RUNS = 24
# The claims of one group share their runs.
_ON_STOPPING = ("stopping-time-floor", "stopping-time-floor-sharp")
_ON_A_BUDGET = (("regret-floor", "regret-floor-sharp"), ("mistakes-floor",))


class LowerBounds(Record):
    mdp: str
    statements: dict[str, str]  # of each claim, with its source
    results: tuple[Result, ...]


def judge_lower_bounds(scope: Scope, name: str) -> LowerBounds:
    """Those that speak of this algorithm, on the family's smallest instance."""
    algorithm, mdp, results = scope.algorithm(name), domingues(*_SIZES, x=0.0, member=0), []
    if _identifies_a_policy(algorithm):
        results += _judge(scope, algorithm, mdp, _ON_STOPPING)
    elif plays_for_reward(algorithm) and algorithm.admits(mdp):
        results += [result for ids in _ON_A_BUDGET for result in _judge(scope, algorithm, mdp, ids)]
    statements = {claim.id: f"{claim.statement} {claim.source}." for claim in lower_bounds.CLAIMS}
    return LowerBounds(mdp=mdp.name, statements=statements, results=tuple(results))


def _identifies_a_policy(algorithm: Algorithm) -> bool:
    return algorithm.stops and "recommendation" in algorithm.outputs and gives_whole_policy(algorithm)


def _judge(scope: Scope, algorithm: Algorithm, mdp: MDP, ids: tuple[str, ...]) -> list[Result]:
    request = Request(algorithm, scope.delta, min(scope.epsilon or DEFAULT_EPSILON, mdp.H / 24), seed=scope.seed)
    cases = [request.case(one, mdp, episodes=_EPISODES, epsilon=DEFAULT_EPSILON) for one in claims_made(algorithm, ids)]
    if not algorithm.stops:  # so few episodes can all be played
        cases = [case.but(engine="exact", eta=None) for case in cases]
    return judge_cases(request, cases, max(round(_RUNS * scope.effort), 2), PANEL_WORK)


def blocks(report: "Report") -> Iterator[Block]:
    record = report.sections["lower-bounds"]
    yield Paragraph(
        "No algorithm can do better than these on the hard family of Domingues et al. Stopping times are taken on its "
        f"member with no special triple, {record.mdp}. For regret and mistakes each run draws one of the M other "
        "members at random, since any single member is easy for some algorithm. H′ is the number of stages that pay. "
        "δ is lowered to 1/16 where a theorem needs that."
    )
    yield Items([f"{claim}: {statement}" for claim, statement in record.statements.items()])
    yield Table(
        ("algorithm", "claim", "verdict", "lower bound", "median ÷ bound", "runs", "run on"),
        [_row(result) for result in record.results],
    )


def _row(result: Result) -> tuple[str, ...]:
    bound = wording.number(result.figures.get("floor", result.bound))
    run_on = f"{wording.engine(result)}, {wording.aim(result)}"
    return result.algorithm, result.claim, result.verdict, bound, wording.slack(result), str(result.runs), run_on


def tasks(scope: Scope) -> Iterator[SectionTask]:
    for algorithm in scope.field:
        yield SectionTask(4, partial(judge_lower_bounds, scope, algorithm.name))


SECTIONS = (Section(id="lower-bounds", title="The lower bounds", position=62, tasks=tasks, blocks=blocks),)
