"""The checker's own test: mutants known to be wrong, and which check caught each."""

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rfcheck.checking.stored import Record
from rfcheck.mutants.mutant import hunt, mutants
from rfcheck.reporting.document import Block, Details, Paragraph, Table
from rfcheck.reporting.section import Scope, Section, SectionTask
from rfcheck.reporting.wording import NOTHING

if TYPE_CHECKING:
    from rfcheck.reporting.report import Report


class Catch(Record):
    variant: str
    way: str
    reason: str
    claim: str
    caught: bool
    mdp: str | None = None
    runs: int | None = None
    failures: int | None = None


class Catches(Record):
    catches: tuple[Catch, ...]


def tasks(scope: Scope) -> Iterator[SectionTask]:
    """A low effort tries that share of the mutants, since a smaller budget would only miss what it looks for."""
    wrong = [name for name, mutant in mutants().items() if mutant.breaks]
    for name in wrong[:: math.ceil(1 / scope.effort)]:
        yield SectionTask(2, partial(_check, scope, name))


def _check(scope: Scope, name: str) -> Catches:
    mutant = mutants()[name]
    found = hunt(mutant, scope.seed, max(scope.effort, 1.0))
    where = found.model_dump(include={"mdp", "runs", "failures"}) if found else {}
    claim, caught = mutant.breaks[0], found is not None
    return Catches(
        catches=(Catch(variant=name, way=mutant.way, reason=mutant.reason, claim=claim, caught=caught, **where),)
    )


def blocks(report: "Report") -> Iterator[Block]:
    catches = report.sections["mutants"].catches
    yield Paragraph(
        f"A check that cannot fail shows nothing. This report checked {len(catches)} mutants that are known to be "
        f"wrong, each on one claim and with no hint about the model, and refuted {sum(c.caught for c in catches)}. "
        "The search was developed against these, so it will miss a larger share of new ones."
    )
    by_claim = {catch.claim: [c.caught for c in catches if c.claim == catch.claim] for catch in catches}
    yield Table(("claim", "refuted"), [(claim, f"{sum(found)} of {len(found)}") for claim, found in by_claim.items()])
    columns = ("mutant", "given as", "why it is wrong", "claim", "refuted on", "failing runs")
    yield Details("Each mutant", [Table(columns, list(map(_row, catches)))])


def _row(catch: Catch) -> tuple[str, ...]:
    failing = NOTHING if catch.failures is None else f"{catch.failures}/{catch.runs}"
    return (
        catch.variant,
        catch.way,
        catch.reason,
        catch.claim,
        catch.mdp or "missed",
        failing,
    )


SECTIONS = (Section(id="mutants", title="What the checks catch", position=80, tasks=tasks, blocks=blocks),)
