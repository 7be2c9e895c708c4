"""The checker's own test: mutants known to be wrong, and which check caught each."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rfcheck.checking.check import chosen_assertions
from rfcheck.checking.panel import Budget, judge_model
from rfcheck.checking.request import SECOND, Request
from rfcheck.checking.results import Result
from rfcheck.checking.search.explore import search_claim
from rfcheck.checking.stored import Record
from rfcheck.mutants.mutant import Mutant, mutants
from rfcheck.native.streams import derived_seed
from rfcheck.progress import track
from rfcheck.reporting.document import Block, Details, Paragraph, Table
from rfcheck.reporting.section import Scope, Section, Task
from rfcheck.reporting.wording import NOTHING, number

if TYPE_CHECKING:
    from rfcheck.reporting.report import Report

# Below this effort only that share of them is tried, since a smaller budget would only miss what it looks for.
_ALL_FROM = 1.0
_RUNS_ON_OWN_MODELS = 12  # enough to refute a claim that every run breaks


class Catch(Record):
    variant: str
    way: str
    reason: str
    claim: str
    caught: bool
    mdp: str | None = None
    runs: int | None = None
    failures: int | None = None
    engine: str | None = None
    eta: float | None = None
    probes: int | None = None  # None for a claim with models of its own
    seconds: float  # of work, at 1e9 steps a second


class Catches(Record):
    broken: int
    correct: int
    catches: tuple[Catch, ...]


def search_mutants(scope: Scope) -> Catches:
    """Search each wrong mutant on the first claim that it violates, with no hint about the model and no shrinking."""
    broken = sorted((one for one in mutants().values() if one.breaks), key=lambda one: one.way != "parts")
    chosen = broken[: max(int(len(broken) * min(scope.effort / _ALL_FROM, 1.0)), 1)]
    catches = (_search(mutant, scope) for mutant in track(chosen, "Searching the mutants"))
    return Catches(broken=len(broken), correct=len(mutants()) - len(broken), catches=tuple(catches))


def _search(mutant: Mutant, scope: Scope) -> Catch:
    request = Request(mutant.algorithm, seed=derived_seed(scope.seed, mutant.name), effort=max(scope.effort, 1.0))
    (assertion,) = chosen_assertions(mutant.algorithm, mutant.breaks[:1], None)
    found: Result | None = None
    work, probes = 0.0, None
    if assertion.claim.models is None:
        found, summary = search_claim(request, assertion, None, shrink=False)
        work, probes = summary.work + (found.work if found else 0.0), summary.probes
    else:
        request.runs = _RUNS_ON_OWN_MODELS if assertion.claim.kind == "probability" else None
        for mdp in assertion.claim.models(mutant.algorithm):
            (result,) = judge_model(request, [assertion], mdp, Budget())
            work += result.work
            if result.verdict == "refuted":
                found = result
                break
    where = found.model_dump(include={"mdp", "runs", "failures", "engine", "eta"}) if found else {}
    return Catch(
        variant=mutant.name,
        way=mutant.way,
        reason=mutant.reason,
        claim=assertion.claim.id,
        caught=found is not None,
        probes=probes,
        seconds=work / SECOND,
        **where,
    )


def blocks(report: "Report") -> Iterator[Block]:
    record = report.sections["mutants"]
    caught = [catch for catch in record.catches if catch.caught]
    yield Paragraph(
        f"A check that cannot fail shows nothing. There are {record.broken} wrong mutants and {record.correct} "
        f"correct ones. This report tried {len(record.catches)} of the wrong ones, each on one claim that it violates "
        f"and with no hint about the model, and refuted {len(caught)}."
    )
    by_claim = {catch.claim: [c for c in record.catches if c.claim == catch.claim] for catch in record.catches}
    rows = [
        (claim, f"{sum(c.caught for c in catches)} of {len(catches)}", number(max(c.seconds for c in catches), 2))
        for claim, catches in by_claim.items()
    ]
    yield Table(("check", "caught", "most work (s)"), rows, "Work is counted in steps, of which 1e9 make a second.")
    columns = ("variant", "given as", "why it is wrong", "check", "on", "failing runs", "probes", "work (s)")
    yield Details("Each variant", [Table(columns, [_row(catch) for catch in record.catches])])


def _row(catch: Catch) -> tuple[str, ...]:
    engine = catch.engine if catch.eta is None else f"{catch.engine} η={catch.eta:g}"
    where = f"{(catch.mdp or '').removeprefix('search: ')}; {engine}" if catch.caught else "missed"
    failing = NOTHING if catch.failures is None else f"{catch.failures}/{catch.runs}"
    cost = number(catch.probes), number(catch.seconds, 2)
    return catch.variant, catch.way, catch.reason, catch.claim, where, failing, *cost


def tasks(scope: Scope) -> Iterator[Task]:
    yield Task(60, partial(search_mutants, scope))


SECTIONS = (Section(id="mutants", title="What the checks catch", position=80, tasks=tasks, blocks=blocks),)
