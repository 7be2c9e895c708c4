"""Results for a terminal. Users' text is passed to rich as text, never as markup."""

import io
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from rfcheck.checking.lemmas.lemma_check import is_about_lemmas
from rfcheck.checking.papers import is_paper
from rfcheck.checking.results import Outcome
from rfcheck.checking.run_summary import RunSummary
from rfcheck.judge.verdicts import COULD_NOT_FAIL
from rfcheck.reporting import counterexample, lemma_text, wording
from rfcheck.reporting.claim_rows import claims_table, one_for_each_claim, results_table

_STYLES = {
    "holds": "green",
    "refuted": "bold red",
    "diverges": "red",
    "inconclusive": "yellow",
    "vacuous": "yellow",
    "measured": "cyan",
}
_WIDTH_WHEN_PIPED = 200


def console() -> Console:
    """Standard output. Piped text is not squeezed into 80 columns."""
    screen = Console(highlight=False, markup=False, emoji=False)
    return (
        screen if screen.is_terminal else Console(highlight=False, markup=False, emoji=False, width=_WIDTH_WHEN_PIPED)
    )


def as_text(outcome: Outcome, verbose: bool = False) -> str:
    """What `show` prints."""
    text = io.StringIO()
    plain = {"force_jupyter": False, "force_terminal": False, "highlight": False, "markup": False, "emoji": False}
    show(outcome, Console(file=text, width=_WIDTH_WHEN_PIPED, **plain), verbose)  # type: ignore[arg-type]
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    shown = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column in columns:
        shown.add_column(column, overflow="fold")
    for row in rows:
        shown.add_row(*(Text(cell, _STYLES.get(cell, "")) for cell in row))
    return shown


def show(outcome: Outcome, screen: Console, verbose: bool = False) -> None:
    """A row for each claim, the notes, each refuted claim's counterexample, and last the verdict."""
    is_of_a_paper = is_paper(outcome.algorithm)
    rows = results_table(outcome) if verbose else claims_table(outcome, with_sources=is_of_a_paper)
    if rows.rows:
        screen.print(table(rows.columns, rows.rows), "")
    for line in _open_questions(outcome) if is_of_a_paper and not verbose else remarks(outcome, verbose):
        screen.print(line, soft_wrap=True)
    for result in outcome.refutations:
        if result.counterexample is not None:
            screen.print("\n" + counterexample.describe(result.counterexample, result.witness), soft_wrap=True)
    screen.print(f"\n{wording.provenance(outcome)}.")
    screen.print(conclusion(outcome), style=_STYLES[outcome.verdict], soft_wrap=True)
    if outcome.regressed:
        screen.print("It has drifted from the baseline.", style=_STYLES["refuted"])


def conclusion(outcome: Outcome) -> str:
    if is_paper(outcome.algorithm):
        return wording.conclusion(outcome, "What is not proved is evidence from a search, and no proof.")
    return lemma_text.conclusion(outcome) if is_about_lemmas(outcome) else wording.conclusion(outcome)


def _open_questions(outcome: Outcome) -> list[str]:
    """Of a paper, only why a statement has neither verdict."""
    rows = one_for_each_claim(outcome)
    left_open = tuple(result for result in rows if outcome.claims[result.claim] not in ("holds", "refuted"))
    return [*outcome.notes, *_notes(outcome.but(results=left_open))]


def _notes(outcome: Outcome) -> list[str]:
    """Each note once, with the claims and models that it is about."""
    claims: dict[tuple[str, str], dict[str, None]] = {}
    for result in outcome.results:
        for note in result.notes if result.declared else ():
            is_in_witness = result.counterexample is not None and note == result.counterexample.confirmed
            is_beside_the_point = note == COULD_NOT_FAIL and outcome.claims[result.claim] != "vacuous"
            if not is_in_witness and not is_beside_the_point:
                claims.setdefault((result.mdp, note), {})[result.claim] = None
    models: dict[tuple[str, str], list[str]] = {}
    for (mdp, note), about in claims.items():
        models.setdefault((", ".join(about), note), []).append(mdp)
    return [f"{about} on {'; '.join(names)}: {note}" for (about, note), names in models.items()]


def remarks(outcome: Outcome, verbose: bool = False) -> list[str]:
    """What the table cannot hold."""
    shown = {result.claim for result in outcome.results if result.declared or result.verdict == "refuted"}
    lines = [f"{claim}: {scope}." for claim, scope in outcome.scopes.items() if claim in shown]
    lines += [proof.sentence for proof in outcome.proofs.values()]
    lines += [*outcome.notes, *_notes(outcome), *wording.critical_scales(outcome.results)]
    others = dict.fromkeys(result.claim for result in outcome.results if not result.declared)
    if others:
        lines.append("Sanity checks: " + ", ".join(f"{claim} {outcome.claims[claim]}" for claim in others) + ".")
    lines += wording.sanity_warnings(outcome)
    if outcome.unchecked:
        lines.append(f"Not checked by any claim: {', '.join(outcome.unchecked)}.")
    if verbose:
        lines += map(wording.search, outcome.searches)
    if outcome.drift is not None:
        lines += [f"Drift in {wording.drift(change)}" for change in outcome.drift] or ["No drift from the baseline."]
    return lines


def show_runs(summary: RunSummary, screen: Console) -> None:
    engine = summary.engine if summary.eta is None else f"{summary.engine}, η = {summary.eta:g}"
    aim = "" if summary.epsilon is None else f", ε = {summary.epsilon:g}"
    lines = [f"{summary.algorithm} on {summary.mdp} ({engine}; δ = {summary.delta:g}{aim})", *summary.notes]
    if summary.optimal_value is not None:
        lines.append(f"V* = {wording.number(summary.optimal_value, 7)}")
    screen.print("\n".join(lines), "", soft_wrap=True, sep="\n")
    rows = (
        (
            str(i),
            f"{episodes:,}",
            "yes" if stopped else "no",
            *(wording.number(v[i], 7) for v in summary.figures.values()),
        )
        for i, (episodes, stopped) in enumerate(zip(summary.episodes, summary.stopped, strict=True))
    )
    screen.print(table(("run", "episodes", "stopped", *(name.replace("_", " ") for name in summary.figures)), rows))
