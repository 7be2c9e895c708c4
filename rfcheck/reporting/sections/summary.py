"""The answer: for each headline claim its verdict, its slack, its sharpest constant and its loosest step."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rfcheck.reporting import wording
from rfcheck.reporting.claim_rows import closest_result
from rfcheck.reporting.document import Block, Items, Paragraph, Table, Terms
from rfcheck.reporting.phrases import counted, listed, result_cells, tally
from rfcheck.reporting.section import Section, always
from rfcheck.reporting.sections import proofs, sharpest_constants, verdict_tables, waterfalls

if TYPE_CHECKING:
    from rfcheck.reporting.report import Report

# What each column means, under a term of its own.
_MEANINGS = {
    "coverage [99%], or mean": (
        "Coverage",
        "The runs that satisfied the claim throughout, on the checked model with the least slack. A claim in "
        "expectation shows its mean and its bound.",
    ),
    "slack, tightest model": (
        "Slack",
        "The bound ÷ what it bounds, as a median over runs: 1 is tight, and “a to b” could only be bracketed. For "
        "optimism it is what the bonuses add ÷ what the estimate falls short, at the run's tightest moment.",
    ),
    "slack, typical model": (
        "Models",
        "The typical slack is the median over the census of random models. The tightest model is among those and the "
        "checked ones; the models that the search builds can be far tighter.",
    ),
    "sharpest constant, all sizes": (
        "Sharpest",
        "From a value at which some model breaks the claim, to one at which it is proved for every model; or, where "
        "nothing is proved, at which the search found none. The scale multiplies the bonus, as published or as you "
        "gave it. Over all sizes, δ goes down to 1e-100.",
    ),
    "critical scale": (
        "Critical scale",
        "The least multiplier on the bonus that keeps the claim on that one model. The claim failed at the lower "
        "scale and passed at the upper one. Other models may need more.",
    ),
}


def blocks(report: "Report") -> Iterator[Block]:
    yield Paragraph(" ".join(filter(None, [overview(report), proofs.overview(report)])))
    shown = table(report)
    if shown.rows:
        yield shown
    if lines := list(verdict_tables.open_questions(report, report.in_depth)):
        yield Items(lines)
    yield Terms(dict(meaning for column, meaning in _MEANINGS.items() if column in shown.columns))


def overview(report: "Report") -> str:
    """How many claims got each verdict, with every refuted one named."""
    found = Counter(algorithm.claims[claim] for algorithm in report.in_depth for claim in algorithm.headline)
    if not found:
        return "No claim was checked."
    text = f"Of {counted(found.total(), 'headline claim')}, {tally(found)}."
    if set(found) == {"holds"}:
        drawn = max((one.models for one in report.census), default=0)
        first, *others = dict.fromkeys(result.mdp for result in report.results if result.verdict == "holds")
        where = f"on the {len(others) + 1} models checked" if others else f"on {first}"
        if drawn:
            where += f", and a census of {drawn:,} more refutes none"
        text = f"Every headline claim holds {where}. That is evidence, not a proof."
        if proved := sum(proof.proved and not proof.sizes for proof in report.proofs):
            text += f" But {proved} of the {found.total()} {'is' if proved == 1 else 'are'} also proved for all sizes."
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
    bracket, at_size = (
        sharpest_constants.find(found, algorithm, claim) for found in (report.sharpest, report.sharpest_at_size)
    )
    given = wording.NOTHING
    if bracket and (bracket.constant, bracket.given) != ("scale", 1):  # which "Sharpest" already says
        given = f"{bracket.constant} = {wording.number(bracket.given)}"
    verdict, coverage, *_ = result_cells(closest, report.reward_scale(closest.mdp))
    return {
        "algorithm": algorithm,
        "claim": claim,
        "verdict": verdict,
        "proved": sharpest_constants.proved_cell(report, algorithm, claim),
        "coverage [99%], or mean": coverage,
        "slack, typical model": wording.interval(surveyed.slack_interval if surveyed else None, 2),
        "slack, tightest model": wording.slack(tightest),
        f"sharpest constant {sharpest_constants.AT_USUAL_SIZE}": sharpest_constants.cell(at_size),
        "sharpest constant, all sizes": sharpest_constants.cell(bracket),
        "as given": given,
        "the step that loses most": waterfalls.cell(report, algorithm, claim),
        "critical scale": wording.critical_scale(closest),
        "on model": closest.mdp if len(report.models) > 1 or (report.curves and not report.models) else wording.NOTHING,
    }


SECTIONS = (Section(id="summary", title="The answer", position=0, blocks=blocks, by_default=always),)
