"""The answer: for each headline claim its verdict, its slack, its sharpest constant and its loosest step."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rfcheck.reporting import wording
from rfcheck.reporting.document import Block, Items, Paragraph, Table
from rfcheck.reporting.phrases import closest_result, counted, listed, result_cells, tally
from rfcheck.reporting.section import Section, always
from rfcheck.reporting.sections import proofs, sharpest, verdicts, waterfalls

if TYPE_CHECKING:
    from rfcheck.reporting.report import Report

_MEANINGS = {
    "coverage [99%]": "Coverage counts the runs that satisfied the claim throughout, on the checked model with the "
    "least slack. A claim in expectation shows its mean and its bound.",
    "least slack": "Slack is the bound ÷ what it bounds; 1 is tight. “a to b” is a worst case over policies and "
    "rewards that could only be bracketed.",
    "typical slack": "The typical slack is the median over the census, and the least is on the tightest model found.",
    "sharpest constant": "The sharpest constant is over all models: from the last value refuted, to the first that "
    "survived the search. The scale multiplies the bonus.",
    "critical scale": "A critical scale is the least multiplier on the bonus that keeps the claim on that one model. "
    "Other models may need more.",
}


def blocks(report: "Report") -> Iterator[Block]:
    yield Paragraph(" ".join(filter(None, [overview(report), proofs.overview(report)])))
    shown = table(report)
    if shown.rows:
        yield shown
    if lines := [*verdicts.open_questions(report, report.in_depth), *map(_MEANINGS.get, _explained(shown))]:
        yield Items([line for line in lines if line])


def _explained(shown: Table) -> list[str]:
    return [column for column in _MEANINGS if column in shown.columns]


def overview(report: "Report") -> str:
    """How many claims got each verdict, with every refuted one named."""
    found = Counter(algorithm.claims[claim] for algorithm in report.in_depth for claim in algorithm.headline)
    if not found:
        return "No claim was checked."
    text = f"Of {counted(found.total(), 'headline claim')}, {tally(found)}."
    if set(found) == {"holds"}:
        text = "Every headline claim holds. That is evidence from the models tested, not a proof."
    refuted = [f"{claim} of {a.name}" for a in report.algorithms for claim, v in a.claims.items() if v == "refuted"]
    return f"{text} Refuted: {listed(refuted)}." if refuted else text


def table(report: "Report") -> Table:
    """Without the columns that no section filled."""
    rows = [_row(report, algorithm.name, claim) for algorithm in report.in_depth for claim in algorithm.headline]
    columns = [column for column in (rows[0] if rows else ()) if any(row[column] != wording.NOTHING for row in rows)]
    return Table(columns, [[row[column] for column in columns] for row in rows])


def _row(report: "Report", algorithm: str, claim: str) -> dict[str, str]:
    results = report.results_of(algorithm, claim)
    closest = closest_result(results)
    surveyed = next((c for c in report.census if (c.algorithm, c.claim) == (algorithm, claim)), None)
    tightest = (
        closest
        if surveyed is None
        else closest_result([*results, *(r for r in surveyed.results if r.verdict == closest.verdict)])
    )
    bracket = next((s for s in report.sharpest if (s.algorithm, s.claim) == (algorithm, claim)), None)
    verdict, coverage, *_ = result_cells(closest, report.reward_scale(closest.mdp))
    return {
        "algorithm": algorithm,
        "claim": claim,
        "verdict": verdict,
        "coverage [99%]": coverage,
        "typical slack": wording.interval(surveyed.slack_interval if surveyed else None, 2),
        "least slack": wording.slack(tightest),
        "sharpest constant": sharpest.cell(bracket),
        "as given": f"{bracket.constant} = {wording.number(bracket.given)}" if bracket else wording.NOTHING,
        "the step that loses most": waterfalls.cell(report, algorithm, claim),
        "critical scale": wording.critical_scale(closest),
        "on model": closest.mdp if report.models or report.curves else wording.NOTHING,
    }


SECTIONS = (Section(id="summary", title="The answer", position=0, blocks=blocks, by_default=always),)
