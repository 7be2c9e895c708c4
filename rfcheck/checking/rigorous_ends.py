"""The two ends of a sharpest constant that need no run: where it is proved, and where a calculation refutes it."""

import math
from collections.abc import Callable
from functools import cache

from rfcheck.checking.bracketing import Edge, bracket
from rfcheck.checking.calculated import refute_by_calculation, sizes_to_calculate
from rfcheck.checking.results import Result
from rfcheck.checking.search.varied_runs import VariedRuns
from rfcheck.checking.tightening import Tightening
from rfcheck.errors import UserCodeError
from rfcheck.proving.all_sizes import LARGEST_DELTA
from rfcheck.proving.theorems import Size, attempt_proof, why_not_covered

_RATIO_OF_PROOFS, _RATIO_OF_CALCULATIONS = 1.001, 1.005


def rigorous_ends(varied: VariedRuns, tightening: Tightening, size: Size | None, start: float) -> None:
    """Tell the tightening of both ends, where there are any."""
    request, claim = varied.request, varied.claim
    if why_not_covered(request.algorithm, claim) is not None:
        return
    if size is not None or request.delta <= LARGEST_DELTA:
        _proved_end(varied, tightening, size, start)
    for place in sorted(sizes_to_calculate(request, claim, for_sharpest=True), key=lambda one: one.delta):
        _refuted_end(varied, tightening, place, tightening.proved_at or start)


def _proved_end(varied: VariedRuns, tightening: Tightening, size: Size | None, start: float) -> None:
    def is_open(value: float) -> bool:
        try:
            return attempt_proof(varied.at(value)[0].algorithm, varied.claim, size).open is not None
        except UserCodeError:  # a formula may fail at values that nobody meant
            return True

    if (edge := bracket(is_open, start, _RATIO_OF_PROOFS)) is not None:
        tightening.proved_at = proved_at = _shortest(edge.passes_at, edge, is_open)
        tightening.safer, tightening.verdicts[proved_at] = edge.safer, "holds"


def _refuted_end(varied: VariedRuns, tightening: Tightening, size: Size, start: float) -> None:
    """Go beyond what is refuted already, if this size can."""

    @cache
    def refutation(value: float) -> Result | None:
        return refute_by_calculation(varied.at(value)[0].algorithm, varied.claim, size)

    if tightening.refuted_at is not None:
        start = tightening.refuted_at * _RATIO_OF_CALCULATIONS ** (2 * tightening.safer)
        if refutation(start) is None:
            return
    edge = bracket(lambda value: refutation(value) is not None, start, _RATIO_OF_CALCULATIONS, tightening.safer)
    if edge is not None and (edge.safer == tightening.safer or not tightening.verdicts):
        value = _shortest(edge.fails_at, edge, lambda value: refutation(value) is None)
        tightening.safer = edge.safer
        if (found := refutation(value)) is not None:
            tightening.record(value, found)


def _shortest(end: float, edge: Edge, is_lost: Callable[[float], bool]) -> float:
    """One end of the edge with three digits, if its verdict stands there: the nearest, or else one further out."""
    outward = math.ceil if end == max(edge) else math.floor
    unit = 10.0 ** (math.floor(math.log10(end)) - 2)
    values = (float(f"{rounding(end / unit) * unit:.3g}") for rounding in (round, outward))
    return next((value for value in values if not is_lost(value)), end)
