"""The powers with which a cost grows on hard models, beside those in its theorem."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from rfcheck.checking.rates import Rate, fitted_rates
from rfcheck.checking.stored import Record
from rfcheck.judge import thresholds
from rfcheck.reporting.document import Block, Canvas, Figure, Paragraph, Table
from rfcheck.reporting.section import Scope, Section, SectionTask
from rfcheck.reporting.svg import label, legend_below, line_style, number_ticks
from rfcheck.reporting.wording import NOTHING

if TYPE_CHECKING:
    from rfcheck.reporting.report import Report


class Rates(Record):
    rates: tuple[Rate, ...]


def tasks(scope: Scope) -> Iterator[SectionTask]:
    for algorithm in scope.field:
        if any(guarantee.id == "regret" for guarantee in algorithm.guarantees):
            yield SectionTask(10, partial(_study, scope, algorithm.name))


def _study(scope: Scope, name: str) -> Rates:
    effort = max(scope.effort, 1)  # shorter runs would fit the cost of starting up
    return Rates(rates=fitted_rates(scope.algorithm(name), "regret", delta=scope.delta, seed=scope.seed, effort=effort))


def rate_blocks(rates: Sequence[Rate], cost: str) -> Iterator[Block]:
    names, variables = (list(dict.fromkeys(getattr(r, field) for r in rates)) for field in ("algorithm", "variable"))
    cells = {(rate.algorithm, rate.variable): _cell(rate) for rate in rates}
    rows = [(name, *(cells.get((name, variable), NOTHING) for variable in variables)) for name in names]
    caption = (
        f"The fitted power of each variable in the {cost}, its {thresholds.GROWTH_CONFIDENCE:.0%} interval, and the "
        "power in the theorem. One variable moves at a time, on hard models, and only within the theorem's "
        "hypotheses. A theorem drops logarithms and bounds the worst model, so a fit can lie a little above it, or "
        "well below."
    )
    yield Table(("algorithm", *variables), rows, caption)
    if drawn := [rate for rate in rates if len(rate.values) > 1]:
        sentence = f"The {cost} on the hardest model. A line ends where the hypotheses or the budget of work do."
        yield Figure(f"{cost} rates", sentence, partial(_draw, drawn, names, cost), 2.8 + 0.05 * len(names))


def _cell(rate: Rate) -> str:
    found = "not reached"
    if rate.exponent is not None and rate.interval is not None:
        found = f"{rate.exponent:.2f} ± {rate.interval[1] - rate.exponent:.2f}"
    if rate.claimed is not None:
        found += f"; claimed {rate.claimed:g}"
    return f"{found}; diverges" if rate.diverges else found


def _draw(rates: Sequence[Rate], names: list[str], cost: str, canvas: Canvas) -> None:
    variables = list(dict.fromkeys(rate.variable for rate in rates))
    for axes, variable in zip(canvas.subplots(1, len(variables), squeeze=False)[0], variables, strict=True):
        for rate in (rate for rate in rates if rate.variable == variable):
            axes.loglog(rate.values, rate.costs, label=label(rate.algorithm), **line_style(names.index(rate.algorithm)))
        axes.set_xlabel(variable)
        number_ticks(axes.xaxis, 3)
        number_ticks(axes.yaxis)
    canvas.axes[0].set_ylabel(cost)
    legend_below(canvas)


def blocks(report: "Report") -> Iterator[Block]:
    if "regret-rates" in report.sections:
        yield Paragraph("At each size and budget, the gap between the arms is the one that costs the algorithm most.")
        yield from rate_blocks(report.sections["regret-rates"].rates, "regret")


SECTIONS = (Section(id="regret-rates", title="How the regret grows", position=60, tasks=tasks, blocks=blocks),)
