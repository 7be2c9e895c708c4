"""Outcomes, witnesses and models as tables and pictures, for a notebook. Users' text stays text."""

import base64
import io
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice, product
from typing import TYPE_CHECKING

from rich.console import Console

from rfcheck.arrays import Floats
from rfcheck.checking.papers import is_paper
from rfcheck.checking.results import Outcome
from rfcheck.checking.stored import Record
from rfcheck.checking.witness import AnyWitness, RunWitness
from rfcheck.mdp.model import MDP
from rfcheck.planning.values import plan
from rfcheck.reporting import counterexample, terminal, wording
from rfcheck.reporting.claim_rows import claims_table, results_table
from rfcheck.reporting.document import (
    Block,
    Canvas,
    Chapter,
    Details,
    Figure,
    Heading,
    Items,
    Listing,
    Paragraph,
    Table,
    Terms,
    document_of,
)
from rfcheck.reporting.graph import graph_of
from rfcheck.reporting.page import render
from rfcheck.reporting.svg import svg_of

if TYPE_CHECKING:
    import pandas

_MOST_ROWS, _MOST_SUCCESSORS, _MOST_DRAWN_VALUES = 40, 6, 10**5
_TEXT_WIDTH = 160
_FRAME_COLUMNS = (
    *("algorithm", "claim", "mdp", "verdict", "declared", "found_by", "engine", "eta", "delta", "epsilon", "episodes"),
    *("runs", "failures", "coverage", "p_value", "slack", "bound", "mean", "constant", "critical_scale", "witness"),
)


class Shown(Record):
    """A record that prints as its blocks, and shows them with their figures in a notebook."""

    def blocks(self) -> Iterable[Block]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return text(self.blocks())

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return fragment(self.blocks())


def html(shown: Outcome | AnyWitness | MDP) -> str:
    if isinstance(shown, Outcome):
        return fragment(_outcome_blocks(shown))
    return fragment(_model_blocks(shown) if isinstance(shown, MDP) else witness_blocks(shown))


def fragment(blocks: Iterable[Block]) -> str:
    """Figures go in as images, since a notebook strips inline SVG from output that it does not trust."""
    document = document_of("", "", [Chapter("", "", list(blocks))])
    encoded = {figure.name: base64.b64encode(svg_of(figure).encode()).decode() for figure in document.figures}
    images = {name: f'<img alt="" src="data:image/svg+xml;base64,{data}">' for name, data in encoded.items()}
    return render("fragment.html", images, blocks=[block for part in document.chapters for block in part.blocks])


def show(blocks: Iterable[Block], screen: Console) -> None:
    """All but the figures, for a terminal."""
    for block in blocks:
        match block:
            case Heading(words) | Paragraph(words) | Listing(words):
                screen.print(words, end="\n\n")
            case Items(items):
                screen.print(*items, sep="\n", end="\n\n")
            case Terms(terms):
                show([Items([f"{term}. {words}" for term, words in terms.items()])], screen)
            case Table(columns, rows, caption):
                screen.print(terminal.table(columns, rows), *([caption] if caption else []), "", sep="\n")
            case Details(summary, inner):
                show([Heading(summary), *inner], screen)


def text(blocks: Iterable[Block]) -> str:
    stream = io.StringIO()
    show(blocks, Console(file=stream, width=_TEXT_WIDTH, markup=False, emoji=False, force_jupyter=False))
    return "\n".join(line.rstrip() for line in stream.getvalue().splitlines()).strip("\n")


def frame(outcome: Outcome) -> "pandas.DataFrame":
    """One row for each claim and model."""
    import pandas

    rows = []
    for result in outcome.results:
        row = {name: getattr(result, name) for name in _FRAME_COLUMNS}
        row |= zip("SAH", result.sizes or [None] * 3, strict=True)
        for name in ("coverage", "slack"):
            row |= zip((f"{name}_low", f"{name}_high"), getattr(result, f"{name}_interval") or [None] * 2, strict=True)
        rows.append(row)
    return pandas.DataFrame(rows)


def _outcome_blocks(outcome: Outcome) -> Iterator[Block]:
    yield Paragraph(terminal.conclusion(outcome))
    yield claims_table(outcome, with_sources=is_paper(outcome.algorithm))
    for result in outcome.refutations:
        if result.counterexample is not None:
            yield from witness_blocks(result.counterexample, result.witness)
    remarks = [*terminal.remarks(outcome, verbose=True), f"{wording.provenance(outcome)}."]
    yield Details("Every result, and the notes", [results_table(outcome), Items(remarks)])


def witness_blocks(witness: AnyWitness, path: str | None = None) -> Iterator[Block]:
    yield Listing(counterexample.describe(witness, path))
    if isinstance(witness, RunWitness):
        yield from filter(None, [graph_of(witness.mdp, (witness.violation.stage, witness.violation.state))])


def _model_blocks(mdp: MDP) -> Iterator[Block]:
    best = None if mdp.rewards is None or mdp.H * mdp.S > _MOST_DRAWN_VALUES else plan(mdp)
    about = f"{mdp.name}: S = {mdp.S}, A = {mdp.A}, H = {mdp.H}, {'' if mdp.stationary else 'not '}stationary."
    value = [] if best is None else [f"V* = {wording.number(mdp.to_original_units(best.value), 6)}."]
    yield Paragraph(" ".join([about, *value, *mdp.origin.notes]))
    if graph := graph_of(mdp):
        yield graph
    elif best is not None:
        yield Figure("values", "V* by stage and state, for rewards in [0, 1].", partial(_draw_values, best.V[:-1]), 2.4)
    stages = 1 if mdp.stationary else mdp.H
    rows = [_model_row(mdp, *cell) for cell in islice(product(range(stages), range(mdp.S), range(mdp.A)), _MOST_ROWS)]
    cells = stages * mdp.S * mdp.A
    caption = f"The first {_MOST_ROWS} of {cells:,} rows." if cells > _MOST_ROWS else ""
    yield Details("Transitions and rewards", [Table(("stage", "state", "action", "reward", "next"), rows, caption)])


def _model_row(mdp: MDP, h: int, s: int, a: int) -> tuple[str, ...]:
    states, actions, lists = mdp.origin.state_names or range(mdp.S), mdp.origin.action_names or range(mdp.A), mdp.lists
    row = ((h if lists.stages > 1 else 0) * mdp.S + s) * mdp.A + a
    entries = range(lists.offsets[row], lists.offsets[row + 1])
    moves = [
        f"{states[lists.states[i]]} ({wording.number(lists.probabilities[i])})" for i in entries[:_MOST_SUCCESSORS]
    ]
    reward = wording.number(None if mdp.rewards is None else mdp.rewards[h, s, a])
    following = ", ".join([*moves, "…"] if len(entries) > _MOST_SUCCESSORS else moves)
    return "any" if mdp.stationary else str(h), str(states[s]), str(actions[a]), reward, following


def _draw_values(values: Floats, canvas: Canvas) -> None:
    axes = canvas.subplots()
    canvas.colorbar(axes.imshow(values, aspect="auto", cmap="Blues", interpolation="nearest"), label="V*")
    axes.set(xlabel="state", ylabel="stage")
    axes.locator_params(integer=True)
