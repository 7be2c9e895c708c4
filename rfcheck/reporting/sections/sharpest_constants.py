"""What is proved of each headline claim, and its sharpest constant: at a usual size, and over all sizes."""

import shlex
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic import Field

from rfcheck.checking.prove import prove
from rfcheck.checking.replay import replay_on
from rfcheck.checking.search.candidates import SMALLEST_DELTA
from rfcheck.checking.sharpest_constant import sharpest
from rfcheck.checking.stored import Record
from rfcheck.checking.witness import CalculatedWitness, LemmaWitness, RunWitness
from rfcheck.proving.theorems import why_not_covered
from rfcheck.reporting import wording
from rfcheck.reporting.display import witness_blocks
from rfcheck.reporting.document import Block, Details, Heading, Items, Listing, Paragraph, Table
from rfcheck.reporting.section import Fields, Scope, Section, SectionTask, over_all_models
from rfcheck.reporting.sections.slack_census import surveyable
from rfcheck.reporting.wording import NOTHING, number

if TYPE_CHECKING:
    from rfcheck.reporting.report import Report


USUAL_SIZE: dict[str, Any] = {"S": 10, "A": 2, "H": 10}
AT_USUAL_SIZE = "at (S, A, H) = ({S}, {A}, {H})".format(**USUAL_SIZE)


class SharpestConstant(Record):
    """What `rfcheck.sharpest` found, with its counterexample in a file of its own."""

    algorithm: str
    claim: str
    constant: str
    given: float
    refuted_at: float | None
    holds_at: float | None
    proved_at: float | None = None
    scope: str = ""
    witness: str | None = None  # the path
    counterexample: RunWitness | CalculatedWitness | None = Field(default=None, exclude=True, repr=False)


def tasks(scope: Scope) -> Iterator[SectionTask]:
    for algorithm in scope.algorithms:
        has_constant = algorithm.scale is not None or algorithm.constants
        for claim in surveyable(algorithm):
            is_covered = why_not_covered(algorithm, claim) is None
            if is_covered:
                yield SectionTask(0.1, partial(_proof, scope, algorithm.name, claim.id))
            if has_constant and claim.scalable:
                yield SectionTask(5, partial(_bracket, scope, algorithm.name, claim.id, {}))
            if has_constant and is_covered:
                yield SectionTask(8, partial(_bracket, scope, algorithm.name, claim.id, USUAL_SIZE))


def _proof(scope: Scope, name: str, claim: str) -> Fields:
    algorithm = scope.algorithm(name)
    return {"proofs": [prove(algorithm, claim) or prove(algorithm, claim, **USUAL_SIZE, delta=scope.delta)]}


def _bracket(scope: Scope, name: str, claim: str, size: dict[str, Any]) -> Fields:
    """A counterexample at the algorithm's own value, or beyond it, is tried on the algorithm as it is."""
    algorithm, delta = scope.algorithm(name), None if scope.searches_delta else scope.delta
    found = sharpest(algorithm, claim=claim, **size, delta=delta, seed=scope.seed, effort=scope.effort)
    witness = None if isinstance(found.witness, LemmaWitness) else found.witness
    fields = found.model_dump(include=SharpestConstant.model_fields.keys() - {"witness"})
    bracket, refuted = SharpestConstant(**fields, counterexample=witness), []
    # The report's verdicts keep to the range of δ that `check` has.
    if witness is not None and not is_beyond(bracket) and witness.settings.delta >= min(SMALLEST_DELTA, scope.delta):
        refuted = [r.but(found_by="search") for r in replay_on(witness, algorithm).results if r.verdict == "refuted"]
    return {"sharpest_at_size" if size else "sharpest": [bracket], "results": refuted}


def is_beyond(found: SharpestConstant) -> bool:
    """Whether the given value lies on the safe side of the one that was refuted."""
    if found.refuted_at is None or found.holds_at is None:
        return found.refuted_at is None
    return (found.given - found.refuted_at) * (found.holds_at - found.refuted_at) > 0


def find(brackets: Sequence[SharpestConstant], algorithm: str, claim: str) -> SharpestConstant | None:
    return next((one for one in brackets if (one.algorithm, one.claim) == (algorithm, claim)), None)


def cell(found: SharpestConstant | None) -> str:
    if found is None:
        return NOTHING
    if found.refuted_at is None or found.holds_at is None:
        return "none refuted" if found.refuted_at is None else "none survived"
    if found.proved_at is None:
        return f"{wording.interval((found.refuted_at, found.holds_at))}, not proved"
    return wording.interval((found.refuted_at, found.proved_at))


def proved_cell(report: "Report", algorithm: str, claim: str) -> str:
    proof = next((one for one in report.proofs if (one.algorithm, one.claim) == (algorithm, claim)), None)
    if proof is None:
        return NOTHING
    return "no" if not proof.proved else AT_USUAL_SIZE if proof.sizes else "for all sizes"


def blocks(report: "Report") -> Iterator[Block]:
    if report.proofs:
        yield Items([str(proof) for proof in report.proofs])
    if not (brackets := [*report.sharpest, *report.sharpest_at_size]):
        return
    yield Paragraph(
        "How far can a constant move before some model breaks the claim? The scale multiplies the whole bonus. The "
        "sharpest value lies between the one that is refuted and the one that is proved. The value that survives the "
        "search is only evidence, and a longer search (rfcheck sharpest TARGET --effort 10) may refute it."
    )
    columns = ("algorithm", "claim", "constant", "as given", "refuted at", "survives at", "proved at", "over")
    yield Table(columns, [_row(found) for found in brackets])
    if shown := list(_counterexamples(brackets)):
        yield Details("The counterexamples", shown)


def _row(found: SharpestConstant) -> tuple[str, ...]:
    values = map(number, (found.given, found.refuted_at, found.holds_at, found.proved_at))
    return found.algorithm, found.claim, found.constant, *values, found.scope


def _counterexamples(brackets: Sequence[SharpestConstant]) -> Iterator[Block]:
    for found in brackets:
        if found.counterexample is not None:
            yield Heading(f"{found.algorithm} violates {found.claim} at {found.constant} = {number(found.refuted_at)}")
            yield from witness_blocks(found.counterexample)
            yield Listing(shlex.join(["rfcheck", "replay", str(found.witness)]))  # the algorithm as given would pass


SECTIONS = (
    Section(
        id="sharpest",
        title="Proofs, and the sharpest constants",
        position=20,
        tasks=tasks,
        blocks=blocks,
        by_default=over_all_models,
    ),
)
