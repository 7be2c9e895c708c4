"""The census as tables and maps: where each bound is tight, and where it is vacuous."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.checking.census import (
    ACTIONS,
    FAMILIES,
    TIGHT_SHARE,
    Cell,
    ClaimCensus,
    Row,
    split_by,
    summarise_group,
    take_census,
)
from rfcheck.checking.stored import Record
from rfcheck.claims.known_claims import claims_made
from rfcheck.claims.run_claim import RunClaim
from rfcheck.reporting.display import Shown
from rfcheck.reporting.document import Block, Canvas, Details, Figure, Paragraph, Table
from rfcheck.reporting.phrases import counted, engines, headline_claims
from rfcheck.reporting.section import Fields, Scope, Section, SectionTask, over_all_models
from rfcheck.reporting.svg import COLOURS, label, number_ticks
from rfcheck.reporting.wording import NOTHING, interval, number

if TYPE_CHECKING:
    import pandas


MODELS, _LEAST_MODELS = 1000, 20


class Marginal(Record):
    """The median slack of the models that share one size, or one family."""

    algorithm: str
    claim: str
    axis: str
    value: float | str
    mdp: str | None = None  # where it is of one model alone
    engine: str | None
    eta: float | None
    runs: int
    failures: int | None
    slack_interval: tuple[float, float] | None


class Census(Shown):
    """What `rfcheck.census` returns. Index it by a claim's id."""

    format: Literal["rfcheck-census"] = "rfcheck-census"
    format_version: int = 1
    claims: tuple[ClaimCensus, ...]

    def __getitem__(self, claim: str) -> ClaimCensus:
        return {found.claim: found for found in self.claims}[claim]

    def blocks(self) -> Iterator[Block]:
        return _blocks(self.claims)

    def to_frame(self) -> "pandas.DataFrame":
        """One row for each claim and model."""
        import pandas

        rows = ({"algorithm": c.algorithm, "claim": c.claim, **dict(row)} for c in self.claims for row in c.rows)
        return pandas.DataFrame(rows)


def surveyable(algorithm: Algorithm, claims: Sequence[Any] | None = None) -> list[RunClaim]:
    """Of these claims, or of the headline ones, those that speak of runs on any model."""
    ids = claims if claims is not None else headline_claims(algorithm)
    chosen = claims_made(algorithm, ids) if ids or claims is not None else []
    return [a for a in chosen if not (a.models or a.draws_models)]


def tasks(scope: Scope) -> Iterator[SectionTask]:
    for algorithm in scope.algorithms:
        if surveyable(algorithm):
            yield SectionTask(8, partial(_study, scope, algorithm.name))


def _study(scope: Scope, name: str) -> Fields:
    request = scope.request(name, effort=1.0)
    found = take_census(request, surveyable(request.algorithm), max(round(MODELS * scope.effort), _LEAST_MODELS))
    refuted = [result.but(found_by="search") for one in found for result in one.results if result.verdict == "refuted"]
    marginals = [marginal for one in found for marginal in _marginals(one)]
    return {"census": [one.model_copy(update={"rows": ()}) for one in found], "sweeps": marginals, "results": refuted}


def _marginals(found: ClaimCensus) -> Iterator[Marginal]:
    for axis in ("S", "A", "H", "family"):
        for value, rows in split_by(found.rows, axis).items():
            yield Marginal(
                algorithm=found.algorithm,
                claim=found.claim,
                axis=axis,
                value=value,
                engine=found.engine,
                eta=found.eta,
                runs=sum(row.runs for row in rows),
                failures=None if found.coverage is None else sum(row.failures for row in rows),
                slack_interval=summarise_group(rows)["slack_interval"],
            )


def _blocks(found: Sequence[ClaimCensus]) -> Iterator[Block]:
    if not found:
        return
    cells = [cell for one in found for cell in one.cells]
    yield Paragraph(
        f"Each claim was played on {counted(max(one.models for one in found), 'random model')} of up to "
        f"{max(cell.S for cell in cells)} states, {max(ACTIONS)} actions and {max(cell.H for cell in cells)} stages, "
        f"on {engines(found)}. Each model gets one run, and more if that violates the claim."
    )
    yield from (_spread_table(found), _traits_table(found))
    if measured := [one for one in found if one.slack_quantiles]:
        sentence = "Slack by family. A dot is the median, a bar covers 80% of the models, and a line all of them."
        yield _figure("families", sentence, measured, _draw_families)
        sentence = "Median slack by states and horizon. Darker is tighter within a panel. A dash is vacuous throughout."
        yield _figure("slack", sentence, measured, partial(_draw_maps, _median))
    if timed := [one for one in found if one.vacuous_until is not None]:
        sentence = "Where each bound is vacuous: the median number of episodes before it falls below the trivial one."
        yield _figure("vacuous", sentence, timed, partial(_draw_maps, _until))
    rows = [(one.algorithm, one.claim, *_tight_cells(one, row)) for one in found for row in one.tightest]
    columns = ("algorithm", "claim", "model", "slack", "runs that violated it", "verdict of a full check")
    caption = "These are from fresh runs. Each model's name is a SPEC: rfcheck check ALGORITHM --mdp SPEC."
    yield Details("The tightest models", [Table(columns, rows, caption)])


def _figure(name: str, sentence: str, found: Sequence[ClaimCensus], draw: Callable[..., None]) -> Figure:
    return Figure(f"census-{name}", sentence, partial(draw, found), 1.9 * _rows(found), 2.2 * _columns(found) + 0.4)


def _spread_table(found: Sequence[ClaimCensus]) -> Table:
    coverage, slack = ("coverage [99%]", "least coverage"), ("slack: 10%", "median", "90%")
    caption = (
        "Coverage is over all models together, and the least is one model's. Slack is that of one run, so it varies "
        "with luck as well as with the model. A bound is vacuous on a model if it never falls below the trivial one; "
        "the last column is the median number of episodes until it does at the start state, or ∞ if not within the run."
    )
    columns = ("algorithm", "claim", "models", *coverage, *slack, "vacuous on", "vacuous until")
    return Table(columns, [_table_row(one) for one in found], caption)


def _traits_table(found: Sequence[ClaimCensus]) -> Table:
    columns = ("algorithm", "claim", f"common among the tightest {TIGHT_SHARE:.0%}", "the tightest model")
    rows = [(o.algorithm, o.claim, _in_common(o), o.tightest[0].mdp if o.tightest else NOTHING) for o in found]
    return Table(columns, rows, "Each trait's share of the tightest models, and in brackets its share of all.")


def _tight_cells(found: ClaimCensus, row: Row) -> tuple[str, ...]:
    violated = NOTHING if found.coverage is None else f"{row.failures}/{row.runs}"
    verdict = next((result.verdict for result in found.results if result.mdp == row.mdp), NOTHING)
    return row.mdp, interval(row.slack_interval), violated, verdict


def _table_row(found: ClaimCensus) -> tuple[str, ...]:
    coverage = least = NOTHING
    if found.coverage_interval and found.coverage_quantiles:
        low, high = math.floor(found.coverage_interval[0] * 1000), math.ceil(found.coverage_interval[1] * 1000)
        coverage, least = (
            f"{number(found.coverage, 4)} [{low / 1000:g}, {high / 1000:g}]",
            number(found.coverage_quantiles[0]),
        )
    slacks = [number(end, 2) for end in found.slack_quantiles[1:4]] if found.slack_quantiles else [NOTHING] * 3
    vacuity = f"{found.vacuous:,}", number(found.vacuous_until, 2)
    return found.algorithm, found.claim, f"{found.models:,}", coverage, least, *slacks, *vacuity


def _in_common(found: ClaimCensus) -> str:
    shares = [f"{trait}: {tightest:.0%} ({overall:.0%})" for trait, tightest, overall in found.traits[:2]]
    return "; ".join(shares) or "nothing beyond chance"


def _rows(found: Sequence[ClaimCensus]) -> int:
    return math.ceil(len(found) / 4)


def _columns(found: Sequence[ClaimCensus]) -> int:
    return min(max(len(found), 2), 4)


def _panels(found: Sequence[ClaimCensus], canvas: Canvas) -> Iterator[tuple[Any, ClaimCensus]]:
    canvas.set_layout_engine("constrained", hspace=0.08)
    for place, one in enumerate(found, start=1):
        axes = canvas.add_subplot(_rows(found), _columns(found), place)
        axes.set_title(f"{label(one.algorithm)}: {label(one.claim)}", size=8.5)
        axes.tick_params(labelsize=8)
        yield axes, one


def _draw_families(found: Sequence[ClaimCensus], canvas: Canvas) -> None:
    families = [family for family in FAMILIES if any(family in one.families for one in found)]
    for place, (axes, one) in enumerate(_panels(found, canvas)):
        for family, group in one.families.items():
            if (ends := group.slack_quantiles) and 0 < ends[1] <= ends[-2] < math.inf:
                row = families.index(family)
                axes.plot([ends[0] or ends[1], ends[-1]], [row] * 2, color=COLOURS[0], linewidth=0.7)
                axes.plot([ends[1], ends[3]], [row] * 2, color=COLOURS[5], linewidth=5, solid_capstyle="butt")
                axes.plot(ends[2], row, "o", color=COLOURS[0])
        axes.set(xscale="log", ylim=(len(families) - 0.5, -0.5))
        axes.set_yticks(range(len(families)), families if place % 4 == 0 else [""] * len(families))
        number_ticks(axes.xaxis, 3)


def _median(cell: Cell) -> float | None:
    return cell.slack_quantiles[2] if cell.slack_quantiles else None


def _until(cell: Cell) -> float | None:
    return cell.vacuous_until


def _short(value: float | None) -> str:
    return f"{value:.1e}".replace("e+0", "e").replace("e+", "e") if value and 1e4 <= value < 1e6 else number(value, 2)


def _draw_maps(value: Callable[[Cell], float | None], found: Sequence[ClaimCensus], canvas: Canvas) -> None:
    for axes, one in _panels(found, canvas):
        states, horizons = (sorted({getattr(cell, size) for cell in one.cells}) for size in "SH")
        values = {(states.index(cell.S), horizons.index(cell.H)): value(cell) for cell in one.cells}
        logs = np.full((len(states), len(horizons)), np.nan)
        for place, shown in values.items():
            logs[place] = math.log(shown) if shown and math.isfinite(shown) else np.nan
        low, high = (np.nanmin(logs), np.nanmax(logs)) if np.isfinite(logs).any() else (0, 0)
        shades = (logs - low if value is _until else high - logs) / max(high - low, 0.5)
        edges = (np.arange(len(sizes) + 1) - 0.5 for sizes in (horizons, states))
        axes.pcolor(*edges, shades, cmap="Oranges" if value is _until else "Blues", vmin=-0.1, vmax=1.2, ec="w")
        for (row, column), shown in values.items():
            colour = "w" if shades[row, column] > 0.65 else "k"
            axes.text(column, row, _short(shown), ha="center", va="center", size=6.5, color=colour)
        axes.set_xticks(range(len(horizons)), [f"H={H}" for H in horizons])
        axes.set_yticks(range(len(states)), [f"S={S}" for S in states])
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)


SECTIONS = (
    Section(
        id="census",
        title="A census of random models",
        position=10,
        tasks=tasks,
        blocks=lambda report: _blocks(report.census),
        by_default=over_all_models,
    ),
)
