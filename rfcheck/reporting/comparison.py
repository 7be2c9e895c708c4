"""Algorithms beside one another at one budget: as a table, a figure, a data frame and LaTeX."""

import csv
import io
import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from rfcheck.checking.curves import CONFIDENCE, METRICS, Curve, Estimate
from rfcheck.errors import InputError, unknown
from rfcheck.reporting import latex, svg
from rfcheck.reporting.display import Shown
from rfcheck.reporting.document import Block, Canvas, Figure, Items, Table
from rfcheck.reporting.phrases import counted, engines
from rfcheck.reporting.wording import NOTHING, interval, number

if TYPE_CHECKING:
    import pandas

_TITLES = {name: metric.title for name, metric in METRICS.items()} | {"stopping_time": "stopping time"}
_TRUTHS = {"error_bound": "true_error", "gap_bound": "true_gap"}  # each is drawn dashed, beside its bound
_MOST_DIGITS = 5
_PANEL_HEIGHT, _WIDTHS = 2.7, {1: 5.0, 2: 8.0, 3: 9.5}  # in inches; the second by the number of columns


class Comparison(Shown):
    """What `rfcheck.compare` returns. Printing it shows the table at the end of the runs.

    Attributes
    ----------
    curves : tuple of Curve
        One for each model and algorithm, with `episodes`, `metrics` and `stopping_time`.
    episodes : int or None
        The budget K. None if every algorithm played until it stopped.
    headline : tuple of str
        The metrics that the table and the figure show unless you name others.

    Examples
    --------
    >>> import rfcheck
    >>> table = rfcheck.compare(["ucbvi", "ucbvi-bf"], "riverswim:S=3,H=4", episodes=1000, runs=2)
    >>> [curve.episodes[-1] for curve in table.curves]
    [1000, 1000]
    """

    format: Literal["rfcheck-compare"] = "rfcheck-compare"
    format_version: int = 1
    episodes: int | None
    runs: int
    delta: float
    epsilon: float
    seed: int
    headline: tuple[str, ...]
    curves: tuple[Curve, ...]
    notes: tuple[str, ...] = ()

    def to_frame(self) -> "pandas.DataFrame":
        """A row for each model, algorithm and checkpoint. Each metric has its mean, `_low` and `_high` as columns."""
        import pandas

        return pandas.DataFrame(self._rows())

    def to_csv(self) -> str:
        """The rows of `to_frame`, with no need of pandas. A name that a spreadsheet would evaluate gets a leading '."""
        rows, stream = list(self._rows()), io.StringIO()
        writer = csv.DictWriter(stream, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(row | {name: _as_text(row[name]) for name in ("algorithm", "mdp")} for row in rows)
        return stream.getvalue()

    def _rows(self) -> Iterator[dict[str, Any]]:
        names = self._measured()
        for curve in self.curves:
            for i, episodes in enumerate(curve.episodes):
                row: dict[str, Any] = {"algorithm": curve.algorithm, "mdp": curve.mdp, "episodes": episodes}
                for name in names:
                    values = (math.nan if value is None else value for value in _at(curve, name, i) or [None] * 3)
                    row |= zip((name, f"{name}_low", f"{name}_high"), values, strict=True)
                row |= {"stopped": curve.stopped[i], "runs": self.runs, "engine": curve.engine, "eta": curve.eta}
                yield row | {"delta": self.delta, "epsilon": self.epsilon}

    def to_latex(self, *metrics: str) -> str:
        """The table at the end of the runs, as a `tabular` that needs no package. Names are escaped."""
        return latex.tabular(self.table(*metrics), labels=1 + (len(self._models()) > 1))

    def plot(self, *metrics: str, log: bool = True, ax: Any = None) -> Canvas:
        """A matplotlib figure, with a panel for each model and metric. With `ax`, the one panel is drawn there."""
        panels = self._panels(metrics)
        if ax is None:
            return svg.canvas_of(self.figure(*metrics, log=log))
        if len(panels) > 1:
            raise InputError("Your own axes hold one panel. Name one metric, in a comparison on one model.")
        self._draw_panel(ax, *panels[0], log)
        legend = ax.legend().get_texts() if ax.get_legend_handles_labels()[0] else []
        svg.keep_text_plain([ax.title, *ax.get_yticklabels(), *legend])
        return ax.figure

    def table(self, *metrics: str) -> Table:
        names, has_models = self._chosen(metrics), len(self._models()) > 1
        rows = [(curve.mdp, self._label(curve), *(self._cell(curve, name) for name in names)) for curve in self.curves]
        columns, first = ("model", "algorithm", *(_TITLES[name] for name in names)), 0 if has_models else 1
        return Table(columns[first:], [row[first:] for row in rows], self._caption())

    def figure(self, *metrics: str, log: bool = True) -> Figure:
        panels = self._panels(metrics)
        sentence = f"Means over the runs, with {CONFIDENCE:.0%} intervals." if self.runs > 1 else "One run."
        if any(len(names) > 1 for _, names in panels):
            sentence += " A solid line is an algorithm's own bound, and a dashed one is what it bounds."
        rows, names = math.ceil(len(panels) / _columns(panels)), len({curve.algorithm for curve in self.curves})
        height = _PANEL_HEIGHT * rows + 0.2 * math.ceil(names / 4) + 0.2
        return Figure("comparison", sentence, partial(self._draw, panels, log), height, _WIDTHS[_columns(panels)])

    def blocks(self) -> Iterator[Block]:
        yield self.table()
        if notes := list(dict.fromkeys([*self.notes, *(note for curve in self.curves for note in curve.notes)])):
            yield Items(notes)
        yield self.figure()

    def _label(self, curve: Curve) -> str:
        """Batches inflate a regret or a stopping time, so beside exact runs each name says which it had."""
        is_mixed = len({other.eta for other in self.curves if other.mdp == curve.mdp}) > 1
        return f"{curve.algorithm} ({'batched' if curve.eta else 'exact'})" if is_mixed else curve.algorithm

    def _models(self) -> list[str]:
        return list(dict.fromkeys(curve.mdp for curve in self.curves))

    def _measured(self) -> list[str]:
        found = {name for curve in self.curves for name in curve.metrics}
        if any(curve.stops for curve in self.curves):
            found.add("stopping_time")
        return [name for name in _TITLES if name in found]

    def _chosen(self, metrics: Sequence[str]) -> list[str]:
        for name in metrics:
            if name not in self._measured():
                raise unknown("metric of this comparison", name, self._measured())
        return list(metrics) or [name for name in self._measured() if name in self.headline]

    def _cell(self, curve: Curve, name: str) -> str:
        if name == "stopping_time" and curve.stops and curve.stopping_time is None:
            return f"{curve.stopped[-1] if curve.stopped else 0}/{self.runs} stopped"
        return _in_words(_at(curve, name, -1))

    def _caption(self) -> str:
        stops, models = any(curve.stops for curve in self.curves), self._models()
        when = "at the stop" if self.episodes is None else f"after {number(self.episodes, 6)} episodes"
        if stops and self.episodes is not None:
            when += ", or at an earlier stop"
        what = f"Means of {counted(self.runs, 'run')} ± {CONFIDENCE:.0%} intervals" if self.runs > 1 else "One run"
        terms = f"δ = {self.delta:g}"
        if stops or "mistakes" in self.headline:
            terms += f" and ε = {self.epsilon:g}"
        is_batched = any(curve.eta for curve in self.curves)
        bias = " Batches add about η/2 to a regret or a stopping time." if is_batched else ""
        where = f" on {models[0]}" if len(models) == 1 else ""
        return f"{what}{where}, {when}, with {terms}, on {engines(self.curves)}.{bias}"

    def _panels(self, metrics: Sequence[str]) -> list[tuple[str, list[str]]]:
        """Each panel's model and metrics."""
        names = self._chosen(metrics)
        if len(names) > 1 and not metrics and not any(curve.stopping_time for curve in self.curves):
            names = [name for name in names if name != "stopping_time"]
        truths = {bound: truth for bound, truth in _TRUTHS.items() if bound in names and truth in names}
        groups = [[name, truths[name]] if name in truths else [name] for name in names if name not in truths.values()]
        return [(model, group) for model in self._models() for group in groups]

    def _draw(self, panels: Sequence[tuple[str, list[str]]], log: bool, canvas: Canvas) -> None:
        columns = _columns(panels)
        for place, panel in enumerate(panels, start=1):
            self._draw_panel(canvas.add_subplot(math.ceil(len(panels) / columns), columns, place), *panel, log)
        svg.legend_below(canvas)

    def _draw_panel(self, axes: Any, model: str, names: list[str], log: bool) -> None:
        order = list(dict.fromkeys(curve.algorithm for curve in self.curves))
        curves = [(curve, svg.line_style(order.index(curve.algorithm))) for curve in self.curves if curve.mdp == model]
        axes.set_title(svg.label(model) * (len(self._models()) > 1))
        if names == ["stopping_time"]:
            _draw_stops(axes, [(curve, style) for curve, style in curves if curve.stops], log)
            return
        axes.set(xlabel="episodes", ylabel=" and ".join(map(_TITLES.__getitem__, names)))
        means = [point.mean for curve, _ in curves for name in names for point in curve.metrics.get(name, ())]
        is_log = log and names != ["upper_value"] and any(0 < mean < math.inf for mean in means)
        axes.set(xscale="log" if log else "linear", yscale="log" if is_log else "linear")
        for curve, style in curves:
            if any(curve.metrics.get(name) for name in names):
                axes.plot([], [], label=svg.label(self._label(curve)), **style)
            for name, line in zip(names, ("-", "--"), strict=False):
                if points := curve.metrics.get(name):
                    _draw_line(axes, curve, np.array(points, float), is_log, linestyle=line, **style)
        if names == ["upper_value"] and curves[0][0].optimal_value is not None:
            axes.axhline(curves[0][0].optimal_value, color="#777777", linestyle=":", label="V*")
        for axis in (axes.xaxis, axes.yaxis):
            svg.number_ticks(axis)


def _columns(panels: Sequence[tuple[str, list[str]]]) -> int:
    per_model = sum(model == panels[0][0] for model, _ in panels)
    return 2 if 4 in (per_model, len(panels)) else min(per_model if per_model > 1 else len(panels), 3)


def _at(curve: Curve, name: str, point: int) -> Estimate | None:
    if name == "stopping_time":
        return curve.stopping_time
    return curve.metrics[name][point] if curve.metrics.get(name) else None


def _in_words(estimate: Estimate | None) -> str:
    """mean ± margin; or both ends, where an open bracket or a floor at 0 makes the interval lopsided."""
    if estimate is None:
        return NOTHING
    mean, low, high = estimate
    if low is None or high is None or math.isclose(low, high):
        return number(mean)
    if not math.isclose(high - mean, mean - low, rel_tol=0.1):
        return interval((low, high))
    return with_margin(mean, max(high - mean, mean - low))


def with_margin(mean: float, margin: float) -> str:
    """Both to the same decimal place: 43.2 ± 5.6, 189,200 ± 300, (5.120 ± 0.004)e8."""
    power, of_margin = (math.floor(math.log10(value)) for value in (max(abs(mean), margin), margin))
    place = max(of_margin - (power - of_margin < 2), power - _MOST_DIGITS + 1)
    exponent = 0 if -3 <= power < 6 else power
    values = round(mean, -place), math.ceil(margin / 10**place - 1e-9) * 10**place
    text = " ± ".join(f"{value / 10**exponent:,.{max(exponent - place, 0)}f}" for value in values)
    return f"({text})e{exponent}" if exponent else text


def _draw_line(axes: Any, curve: Curve, points: Any, is_log: bool, **style: Any) -> None:
    mean, low, high = np.where(np.isfinite(points), points, np.nan).T
    mean = np.where(mean > 0, mean, np.nan) if is_log else mean
    axes.plot(curve.episodes, mean, markevery=[-1], **style)
    low = np.fmax(low, mean / 10) if is_log else low  # a band down to 0 would stretch the axis without end
    axes.fill_between(curve.episodes, low, high, np.isfinite(mean), color=style["color"], alpha=0.2, linewidth=0)


def _draw_stops(axes: Any, curves: Sequence[tuple[Curve, dict[str, Any]]], log: bool) -> None:
    for row, (curve, style) in enumerate(curves):
        if curve.stopping_time is not None:
            mean, low, high = curve.stopping_time
            axes.plot([low or mean, high or mean], [row, row], color=style["color"])
            axes.plot(mean, row, **style, markersize=6)
        elif curve.episodes:
            axes.plot(curve.episodes[-1], row, marker=">", markerfacecolor="w", color=style["color"], markersize=6)
    is_censored = any(curve.stopping_time is None for curve, _ in curves)
    xlabel = "stopping time (▷: not reached)" if is_censored else "stopping time"
    axes.set(xlabel=xlabel, xscale="log" if log else "linear")
    axes.set_yticks(range(len(curves)), [svg.label(curve.algorithm) for curve, _ in curves])
    axes.set_ylim(len(curves) - 0.5, -0.5)
    axes.margins(x=0.15)
    svg.number_ticks(axes.xaxis, 4)


def _as_text(name: str) -> str:
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
