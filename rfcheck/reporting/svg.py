"""The style of figures, and their SVG. The same figure gives the same bytes, and its text stays text."""

import io
import math
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from rfcheck.reporting.document import Canvas, Figure
from rfcheck.reporting.wording import number

MARK = "rfcheck-report"  # near the top of every file of a report, so that no other file is taken for one
# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555", "#8c6d31")
MARKERS = "osD^vP*X"
_LONGEST_LABEL = 32

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "font.size": 9.0,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#666666",
    "axes.prop_cycle": f"cycler(color={[colour[1:] for colour in COLOURS]})",
    "grid.color": "#e6e6e6",
    "xtick.color": "#444444",
    "ytick.color": "#444444",
    "lines.linewidth": 1.5,
    "lines.markersize": 4.0,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
}
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """With the characters that XML or UTF-8 cannot hold replaced."""
    return _UNPRINTABLE.sub("\ufffd", text)


@contextmanager
def styled(**more: Any) -> Iterator[None]:
    from matplotlib import style

    with style.context(["default", {**_STYLE, **more}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the reader's own fonts draw the text
        yield


def canvas_of(figure: Figure) -> Canvas:
    """The figure, drawn by matplotlib."""
    from matplotlib import figure as canvases
    from matplotlib.text import Text

    with styled():
        canvas = canvases.Figure(figsize=(figure.width, figure.height), layout="constrained")
        figure.draw(canvas)
        keep_text_plain(canvas.findobj(Text))
    # A notebook draws a figure by itself only once pyplot has been used.
    vars(canvas)["_repr_png_"] = partial(file_of, canvas, "png")
    return canvas


def file_of(canvas: Canvas, kind: str) -> bytes:
    """As a PNG, SVG or PDF file, with no date in it."""
    stream, undated = io.BytesIO(), {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
    with styled(**{"svg.hashsalt": MARK, "pdf.fonttype": 42}):  # journals refuse Type 3 fonts
        canvas.savefig(stream, format=kind, dpi=110, metadata=undated)
    return stream.getvalue()


def svg_of(figure: Figure) -> str:
    """An <svg> element, which serves both as a file and inside a page."""
    stream = io.StringIO()
    with styled(**{"svg.hashsalt": figure.name}):  # the salt keeps the ids of two figures in one page apart
        canvas_of(figure).savefig(stream, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return _compact(stream.getvalue())


def label(name: str) -> str:
    """A name that is short enough for a figure. Matplotlib's legends skip one that starts with an underscore."""
    name = " ".join(name.split())
    name = name if len(name) <= _LONGEST_LABEL else f"{name[: _LONGEST_LABEL // 2]}…{name[1 - _LONGEST_LABEL // 2 :]}"
    return f" {name}" if name.startswith("_") else name


def line_style(place: int) -> dict[str, Any]:
    """The colour and marker of the series at this place."""
    return {"color": COLOURS[place % len(COLOURS)], "marker": MARKERS[(place + place // len(COLOURS)) % len(MARKERS)]}


def panels(canvas: Canvas, count: int, **options: Any) -> Sequence[Any]:
    """This many axes, in rows of up to three."""
    columns = 2 if count == 4 else min(count, 3)
    grid = canvas.subplots(rows_of(count), columns, squeeze=False, **options).ravel()
    for spare in grid[count:]:
        spare.remove()
    return list(grid[:count])


def rows_of(count: int) -> int:
    return math.ceil(count / 3)


def legend_below(canvas: Canvas) -> None:
    """One legend for all the panels."""
    entries = {text: line for axes in canvas.axes for line, text in zip(*axes.get_legend_handles_labels(), strict=True)}
    if entries:
        columns = max(int(canvas.get_figwidth() / (0.5 + 0.055 * max(map(len, entries)))), 1)
        canvas.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=min(len(entries), columns))


def number_ticks(axis: Any, most: int = 6) -> None:
    """Label an axis as the tables write numbers."""
    from matplotlib import ticker

    low, high = sorted(axis.get_view_interval())
    decades = 0.0 if axis.get_scale() == "linear" else math.log10(high / low) if low > 0 else math.inf
    if decades < 0.7:
        axis.set_major_locator(ticker.MaxNLocator(most - 1))
    else:
        steps = (1, 2, 5) if 3 * decades <= most + 1 else (1, 3) if 2 * decades <= most + 1 else (1,)
        axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=most + 1 if len(steps) == 1 else 12))
    axis.set_major_formatter(ticker.FuncFormatter(_power_of_ten if 2 * decades > most + 1 else _plain_number))
    axis.set_minor_locator(ticker.NullLocator())


def _plain_number(value: float, _: object) -> str:
    return number(value)


def _power_of_ten(value: float, _: object) -> str:
    power = round(math.log10(value))
    if 0 <= power <= 1 or not math.isclose(value, 10.0**power):
        return number(value)
    return "10" + str(power).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))


def keep_text_plain(texts: Iterable[Any]) -> None:
    """Only the tick labels that matplotlib makes itself, such as powers of ten, are read as formulas."""
    for text in texts:
        if not text.get_text().startswith(r"$\mathdefault") and text.get_text():
            text.set(text=printable(text.get_text()), parse_math=False)


def _compact(svg: str) -> str:
    svg = re.sub(r"<!--.*?-->", "", printable(svg[svg.index("<svg") :]), flags=re.DOTALL)
    svg = re.sub(r'<g id="[^"]*"', "<g", svg)  # nothing refers to these, and they would repeat across a page
    svg = re.sub(r"<[^>]*>", lambda tag: _shortened(tag[0]), svg)
    svg = re.sub(r">\s*\n\s*<", "><", svg)
    return svg.replace("<svg ", f'<svg class="{MARK}" ', 1).strip() + "\n"


def _shortened(tag: str) -> str:
    """Positions to a hundredth of a point. Scales and styles keep their digits."""
    tag = re.sub(r"\s+", " ", tag)
    return re.sub(r' (?:d|x|y)="[^"]*"', lambda place: re.sub(r"(\.\d\d)\d+", r"\1", place[0]), tag)
