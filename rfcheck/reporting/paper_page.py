"""The check of a paper's file as a page, with each statement's code beside its text."""

from collections.abc import Iterator
from pathlib import Path

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.checking.papers import Paper, Statement
from rfcheck.checking.results import Outcome, Result
from rfcheck.claims.known_claims import claims_made
from rfcheck.files import write_atomically
from rfcheck.reporting import terminal
from rfcheck.reporting.claim_rows import claims_table, evidence, one_for_each_claim, slack
from rfcheck.reporting.counterexample import describe
from rfcheck.reporting.document import Beside, Block, Chapter, Listing, Paragraph, Terms, document_of
from rfcheck.reporting.folder import MARKDOWN, PAGE, install
from rfcheck.reporting.markdown import markdown_of
from rfcheck.reporting.page import html_of
from rfcheck.reporting.wording import NOTHING, provenance

OUTCOME = "check.json"


def publish_paper(paper: Paper, outcome: Outcome, folder: Path) -> Outcome:
    """Write the page, its Markdown and the outcome. Files that these replace are kept, and the outcome says where."""
    answer = Chapter(
        "answer", "The answer", [Paragraph(terminal.conclusion(outcome)), claims_table(outcome, with_sources=True)]
    )
    chapters = [
        Chapter(f"statement-{place}", statement.variable, list(_blocks(statement, outcome)))
        for place, statement in enumerate(paper.statements, 1)
    ]
    document = document_of(paper.title, f"{paper.path} · {provenance(outcome)}", [answer, *chapters])

    def write(draft: Path) -> None:
        for name, text in {
            PAGE: html_of(document, {}),
            MARKDOWN: markdown_of(document),
            OUTCOME: outcome.to_json(),
        }.items():
            write_atomically(draft / name, text.encode())

    kept = install(folder, write)
    return outcome if kept is None else outcome.noting(f"The page that this replaces is kept whole in {kept}.")


def _blocks(statement: Statement, outcome: Outcome) -> Iterator[Block]:
    subject, text, refuted = statement.subject, list[Block](), []
    for claim in claims_made(subject) if isinstance(subject, Algorithm) else [subject]:
        names = claim.id, f"{statement.variable}/{claim.id}"
        if result := next((one for one in one_for_each_claim(outcome) if one.claim in names), None):
            text += [Paragraph(f"{claim.statement} {claim.hypotheses}"), _terms(result, outcome)]
            refuted += [result] if result.counterexample else []
    if isinstance(subject, Algorithm):
        refuted += [one for one in outcome.refutations if not one.declared and one.algorithm == subject.name]
    yield Beside(text, statement.code)
    yield from (Listing(describe(result.counterexample, result.witness)) for result in refuted if result.counterexample)


def _terms(result: Result, outcome: Outcome) -> Terms:
    proof = outcome.proofs.get(result.claim)
    terms = {
        "Source": result.source,
        "Verdict": f"{result.claim} {result.verdict}",
        "Proof": "" if proof is None else proof.sentence,
        "Slack": slack(result),
        "Evidence": f"{evidence(result)}, on {result.mdp}",
        "Tested": outcome.scopes.get(result.claim, ""),
        "Notes": "" if result.counterexample else " ".join(result.notes),
    }
    return Terms({term: words for term, words in terms.items() if words not in ("", NOTHING)})
