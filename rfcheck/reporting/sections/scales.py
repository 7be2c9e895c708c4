"""Coverage against the multiplier on the bonus, on one model at a time."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from rfcheck.checking.critical_scale import ScaleCurve, has_critical_scale, scale_curve, with_critical_scale
from rfcheck.checking.results import Result
from rfcheck.judge.budget import SECOND
from rfcheck.reporting import wording
from rfcheck.reporting.claim_rows import closest_result
from rfcheck.reporting.document import Block, Canvas, Figure, Paragraph, Table
from rfcheck.reporting.phrases import engines
from rfcheck.reporting.section import Fields, Scope, Section
from rfcheck.reporting.svg import COLOURS, label, number_ticks, panels, rows_of

if TYPE_CHECKING:
    from rfcheck.reporting.report import Report

_WORK_OF_A_CURVE, _OPEN_BY = 10 * SECOND, 0.1
_DEAREST_RUN = 0.1 * SECOND  # a curve takes some hundreds of runs


def from_check(scope: Scope, results: Sequence[Result]) -> Fields:
    """On each of the user's models, or else on the model that stands for each claim."""
    curves, updated = [], []
    for result in results:
        is_wanted = scope.models or result is closest_result([r for r in results if r.claim == result.claim])
        is_cheap = result.work <= result.runs * _DEAREST_RUN * scope.effort
        if is_wanted and is_cheap and _is_decided(result) and has_critical_scale(result):
            curves.append(scale_curve(result, most_work=_WORK_OF_A_CURVE * max(scope.effort, 1)))
            result = with_critical_scale(result, curves[-1])
        updated.append(result)
    return {"results": updated, "curves": curves}


def _is_decided(result: Result) -> bool:
    """Where the oracle's bracket stays open, most runs near the critical scale would be undecided."""
    return result.slack_interval is None or math.isclose(*result.slack_interval, rel_tol=_OPEN_BY)


def blocks(report: "Report") -> Iterator[Block]:
    if not report.curves:
        return
    yield Paragraph(
        "The bonus is multiplied by a scale, and the whole algorithm is run afresh, until the claim starts to fail. "
        "A critical scale belongs to its one model. The constant that a theorem needs is rfcheck sharpest's. A claim "
        "is left out if its runs are too slow, or if its worst case could only be bracketed."
    )
    rows = [
        (r.algorithm, r.claim, r.mdp, wording.critical_scale(r), engines([curve]).removeprefix("the "))
        for curve in report.curves
        for r in report.results_of(curve.algorithm, curve.claim)
        if r.mdp == curve.mdp
    ]
    yield Table(("algorithm", "claim", "model", "critical scale on it", "run on"), rows)
    if crossing := [curve for curve in report.curves if curve.critical_scale != 0]:
        sentence = (
            "The share of runs that satisfy the claim at each scale, with 99% intervals. The dotted line is the "
            "promised coverage. Runs that an open bracket left undecided count as satisfied."
        )
        yield Figure("coverage-by-scale", sentence, partial(_draw, crossing), 2.5 * rows_of(len(crossing)))


def _draw(curves: Sequence[ScaleCurve], canvas: Canvas) -> None:
    for axes, curve in zip(panels(canvas, len(curves), sharey=True), curves, strict=True):
        points = [point for point in curve.points if point.scale > 0]
        scales, kept = [point.scale for point in points], [1 - point.failures / point.runs for point in points]
        axes.set(xscale="log", ylim=(-0.04, 1.04), xlabel="multiplier on the bonus")
        axes.set_title(f"{label(curve.algorithm)}: {label(curve.claim)}\n{label(curve.mdp)}")
        axes.axhline(curve.target, linestyle=":", color="#777777", linewidth=1)
        axes.vlines(scales, *zip(*(p.coverage_interval for p in points), strict=True), color=COLOURS[0], alpha=0.3)
        axes.plot(scales, kept, "o-", linewidth=1.1, markersize=3)
        number_ticks(axes.xaxis, 5)
    canvas.axes[0].set_ylabel("coverage")


SECTIONS = (
    Section(
        id="critical-scales",
        title="How far the bonus can shrink on one model",
        position=42,
        from_check=from_check,
        blocks=blocks,
        by_default=lambda scope: scope.models is not None,
    ),
)
