"""The sharpest constant of each headline claim over all models, beside the one that the algorithm has."""

import shlex
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from pydantic import Field

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.checking.replay import replay_on
from rfcheck.checking.sharpest_constant import sharpest
from rfcheck.checking.stored import Record
from rfcheck.checking.witness import RunWitness
from rfcheck.reporting import wording
from rfcheck.reporting.display import witness_blocks
from rfcheck.reporting.document import Block, Details, Heading, Listing, Paragraph, Table
from rfcheck.reporting.section import Fields, Scope, Section, SectionTask, over_all_models
from rfcheck.reporting.sections.slack_census import surveyable
from rfcheck.reporting.wording import NOTHING, number

if TYPE_CHECKING:
    from rfcheck.reporting.report import Report


class SharpestConstant(Record):
    """What `rfcheck.sharpest` found, with its counterexample in a file of its own."""

    algorithm: str
    claim: str
    constant: str
    given: float
    refuted_at: float | None
    holds_at: float | None
    witness: str | None = None  # the path
    counterexample: RunWitness | None = Field(default=None, exclude=True, repr=False)


def tasks(scope: Scope) -> Iterator[SectionTask]:
    for algorithm in scope.algorithms:
        for claim in _scalable_claims(algorithm):
            yield SectionTask(10, partial(_bracket, scope, algorithm.name, claim))


def _scalable_claims(algorithm: Algorithm) -> list[str]:
    has_constant = algorithm.scale is not None or algorithm.constants
    return [one.id for one in surveyable(algorithm) if has_constant and one.scalable]


def _bracket(scope: Scope, name: str, claim: str) -> Fields:
    """A counterexample at the algorithm's own value, or beyond it, is tried on the algorithm as it is."""
    algorithm, delta = scope.algorithm(name), None if scope.searches_delta else scope.delta
    found = sharpest(algorithm, claim=claim, delta=delta, seed=scope.seed, effort=scope.effort)
    witness = found.witness if isinstance(found.witness, RunWitness) else None
    fields = found.model_dump(include=SharpestConstant.model_fields.keys() - {"witness"})
    bracket, refuted = SharpestConstant(**fields, counterexample=witness), []
    if witness is not None and not is_beyond(bracket):
        refuted = [r.but(found_by="search") for r in replay_on(witness, algorithm).results if r.verdict == "refuted"]
    return {"sharpest": [bracket], "results": refuted}


def is_beyond(found: SharpestConstant) -> bool:
    """Whether the given value lies on the safe side of the one that was refuted."""
    if found.refuted_at is None or found.holds_at is None:
        return found.refuted_at is None
    return (found.given - found.refuted_at) * (found.holds_at - found.refuted_at) > 0


def cell(found: SharpestConstant | None) -> str:
    if found is None:
        return NOTHING
    if found.refuted_at is None or found.holds_at is None:
        return "none refuted" if found.refuted_at is None else "none survived"
    return wording.interval((found.refuted_at, found.holds_at))


def blocks(report: "Report") -> Iterator[Block]:
    if not report.sharpest:
        return
    yield Paragraph(
        "How far can a constant move before some model breaks the claim? The scale multiplies the whole bonus. Each "
        "value that is refuted has a counterexample. The value that survived is evidence, and a longer search "
        "(rfcheck sharpest TARGET --effort 10) can raise both."
    )
    columns = ("algorithm", "claim", "constant", "as given", "refuted at", "survives at", "counterexample (S, A, H)")
    yield Table((*columns, "δ", "failing runs"), [_row(found) for found in report.sharpest])
    if shown := list(_counterexamples(report.sharpest)):
        yield Details("The counterexamples", shown)


def _row(found: SharpestConstant) -> tuple[str, ...]:
    values, evidence = map(number, (found.given, found.refuted_at, found.holds_at)), [NOTHING] * 3
    if (witness := found.counterexample) is not None:
        mdp = witness.mdp
        evidence = [str((mdp.S, mdp.A, mdp.H)), number(witness.settings.delta), f"{witness.failures}/{witness.runs}"]
    return found.algorithm, found.claim, found.constant, *values, *evidence


def _counterexamples(brackets: Sequence[SharpestConstant]) -> Iterator[Block]:
    for found in brackets:
        if found.counterexample is not None:
            yield Heading(f"{found.algorithm} violates {found.claim} at {found.constant} = {number(found.refuted_at)}")
            yield from witness_blocks(found.counterexample)
            yield Listing(shlex.join(["rfcheck", "replay", str(found.witness)]))  # the algorithm as given would pass


SECTIONS = (
    Section(
        id="sharpest",
        title="The sharpest constants",
        position=20,
        tasks=tasks,
        blocks=blocks,
        by_default=over_all_models,
    ),
)
