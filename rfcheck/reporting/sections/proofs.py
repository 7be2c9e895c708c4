"""The findings against the sources, and the proofs that they come from, checked one step at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from rfcheck.checking.lemmas.crossings import Crossing, uniform_crossings
from rfcheck.checking.lemmas.whole_proofs import check_proof
from rfcheck.checking.results import Result, claim_verdicts
from rfcheck.checking.stored import Record
from rfcheck.claims.claim import Claim
from rfcheck.claims.findings import FINDINGS, REMARKS, Finding
from rfcheck.claims.known_claims import proofs
from rfcheck.reporting import counterexample
from rfcheck.reporting.claim_rows import closest_result, evidence, slack
from rfcheck.reporting.document import Block, Details, Heading, Listing, Paragraph, Table, Terms
from rfcheck.reporting.phrases import counted, listed, tally
from rfcheck.reporting.section import Scope, Section, SectionTask
from rfcheck.reporting.wording import number

if TYPE_CHECKING:
    from rfcheck.reporting.report import Report


class Steps(Record):
    results: tuple[Result, ...] = ()
    crossings: tuple[Crossing, ...] = ()
    findings: tuple[dict[str, str | tuple[str, ...]], ...] = ()


def tasks(scope: Scope) -> Iterator[SectionTask]:
    for id, proof in proofs().items():
        yield SectionTask(0.3 * len(proof.steps), partial(_check, scope, id))
    yield SectionTask(1, partial(_crossings, scope))


def _check(scope: Scope, id: str) -> Steps:
    """Steps about runs are played for the algorithms that the report covers."""
    proof = proofs()[id]
    if proof.algorithm not in scope.names and "survey" not in scope.sections:
        proof = replace(proof, steps=[step for step in proof.steps if step.domain != "runs"])
    results = check_proof(proof, delta=scope.delta, seed=scope.seed, effort=scope.effort).results
    return Steps(results=results)


def _crossings(scope: Scope) -> Steps:
    findings = tuple(finding._asdict() for finding in (*FINDINGS, *REMARKS))
    return Steps(crossings=tuple(uniform_crossings(scope.effort)), findings=findings)


def overview(report: "Report") -> str:
    if (record := report.record("proofs", Steps)) is None:
        return ""
    verdicts = claim_verdicts(list(record.results))
    found = sum(any(verdicts.get(id) == "refuted" for id in finding.refuted) for finding in FINDINGS)
    text = f"Checking {len(verdicts)} steps of the proofs one at a time gives {counted(found, 'finding')} against them."
    known = {id for finding in (*FINDINGS, *REMARKS) for id in finding.refuted}
    others = [id for id, verdict in verdicts.items() if verdict == "refuted" and id not in known]
    return f"{text} This run also refutes {listed(others)}." if others else text


def blocks(report: "Report") -> Iterator[Block]:
    record: Steps = report.sections["proofs"]
    for finding in FINDINGS:
        yield from (Heading(finding.title), _finding(finding, record.results))
    remarks = [block for one in REMARKS for block in (Heading(one.title), _finding(one, record.results))]
    yield Details(f"{len(REMARKS)} remarks on misprints and constants", remarks)
    refuted = {result.claim: result for result in record.results if result.counterexample is not None}.values()
    witnesses = [counterexample.describe(r.counterexample, r.witness) for r in refuted if r.counterexample]
    yield Details("The counterexamples that this run found", list(map(Listing, witnesses)))
    yield Heading("Every step")
    yield Paragraph(
        "A wrong lemma rarely breaks a loose theorem, so each step of a proof is checked alone. A step that is false "
        "as printed is followed by its repair."
    )
    for proof in proofs().values():
        rows = [_row(step, own) for step in proof.steps if (own := [r for r in record.results if r.claim == step.id])]
        summary = f"{proof.title}, {counted(len(rows), 'step')}: {tally(Counter(row[2] for row in rows))}"
        columns = ("step", "statement", "verdict", "slack", "evidence", "tightest case")
        caption = f"{proof.source}. A slack of 1 is a tight step. rfcheck check STEP searches longer."
        yield Details(summary, [Table(columns, rows, caption)])
    yield Details("Exact failure probabilities of one pair's events", [_crossing_table(record.crossings)])


def _finding(finding: Finding, results: Sequence[Result]) -> Terms:
    verdicts = claim_verdicts(list(results))
    checked = [f"{id} {verdicts[id]}" for id in (*finding.refuted, *finding.corrected) if id in verdicts]
    parts = {
        "Source": f"{finding.source}.",
        "Cause": finding.cause,
        "Witness": finding.witness,
        "Consequence": finding.consequence,
        "Checked here": ", ".join(checked) + "." if checked else "",
    }
    return Terms({name: text for name, text in parts.items() if text})


def _row(step: Claim, results: Sequence[Result]) -> tuple[str, ...]:
    closest = closest_result(results)
    return (
        step.id,
        f"{step.statement} {step.hypotheses}",
        closest.verdict,
        slack(closest),
        evidence(closest),
        closest.mdp,
    )


def _crossing_table(crossings: Sequence[Crossing]) -> Table:
    rows = [
        (c.event, str(len(c.p)), number(c.delta), f"{c.draws:,}", number(c.allowed), number(c.probability), c.verdict)
        for c in crossings
    ]
    columns = ("event", "outcomes", "δ", "draws", "the pair's share of δ", "exact probability", "verdict")
    return Table(columns, rows, "p is uniform. The fixed threshold is a mutant, which shows why β has to grow with n.")


SECTIONS = (
    Section(
        id="proofs",
        title="Findings in the proofs",
        position=30,
        tasks=tasks,
        blocks=blocks,
        by_default=lambda scope: not scope.is_named and scope.models is None,
    ),
)
