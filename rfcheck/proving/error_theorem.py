"""The value-error bound for every model of one size, and the PAC guarantee: Theorems 4 and 5 of docs/proofs.md."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rfcheck.arrays import Floats
from rfcheck.claims.trivial import limit_on_total
from rfcheck.intervals import Interval, as_interval
from rfcheck.proving import crossing_bounds
from rfcheck.proving.boxes import Box
from rfcheck.proving.cells import COUNT_AXIS, Cells, first_cells
from rfcheck.proving.crossing_bounds import Boundary
from rfcheck.proving.formulas import TINY, Formulas
from rfcheck.proving.linear_forms import Expression, NotCovered, variable
from rfcheck.proving.obligations import Attempt, Obligation, by_union

_TOLERANCES = (0.7, 0.1, 0.01, 0.001)  # the logs of the ratios of a cell's counts, in one pass after another
_RATIO_OF_W, _HUGE = 1.002, 1e100
W = variable("w", 0)
BY_DIVERGENCE, BY_DISTANCE = "the KL divergence between the laws of paths", "the simulation lemma"


class Recursion:
    """What the theorem asks of one stage: that W is at least `cap`, or else passes `estimate` = p̂·W′ by a bonus."""

    def __init__(self, formulas: Formulas, h: Any) -> None:
        table, self.h = table_of_the_bound(formulas), h
        total = limit_on_total(formulas.algorithm, formulas.claim.rewards, math.inf)
        is_one_state = Expression.of(formulas.S).constant == 1
        self.range = Expression.of(0) if is_one_state else formulas.reward_to_come(h + 1, total)
        mean = variable(f"mean.{table}", 0)
        self.estimate = Expression.of(0) if Expression.of(formulas.H - h).constant == 1 else mean
        self.backup = formulas.backup(table, h, means={table: mean})
        self.unvisited = formulas.before_any_visit(table, h, {table: mean})
        self.cap = self._largest_cap()

    def _largest_cap(self) -> Expression:
        """Any cap gives a sound proof. Where no error can arise, W need only be at least 0."""
        if self.range.constant == 0:
            return Expression.of(0)
        first, backup = self.unvisited[0], Box().enclose(self.backup)
        if any(one.name.startswith(("mean.", "var.", "previous.")) for one in first.variables):
            first = Expression.of(max(0.0, float(Box().over_branches(first, lambda way: Box().enclose(way).low))))
        return Expression.of(float(backup.high)) if backup.high < Box().enclose(first).low else first

    @property
    def levels(self) -> list[Expression]:
        return [] if self.cap.is_infinite else [self.cap]

    @property
    def is_capped_unvisited(self) -> bool:
        is_capped = all(value == self.cap or Box().is_at_least(value, self.cap) for value in self.unvisited)
        return is_capped and bool(Box().is_at_least(self.cap, TINY if self.range.constant != 0 else 0))


def table_of_the_bound(formulas: Formulas) -> str:
    """The first table of maxima that the error bound reads."""
    names = {one.name for one in formulas.error_bound.variables}
    tables = [table for table in formulas.rules.tables if formulas.takes_maxima(table)]
    return next((table for table in tables if f"start.{table}" in names), formulas.rules.greedy)


def bound_in_w(formulas: Formulas) -> Expression:
    start = {table: variable(f"start.{table}") for table in formulas.rules.tables}
    return formulas.bound("error_bound", start=start | {table_of_the_bound(formulas): W})


def open_stop(formulas: Formulas) -> Obligation | None:
    """For `pac`: it must never stop while the error bound is above ε/2."""
    if "recommendation" in formulas.algorithm.outputs or "error_bound" not in formulas.rules.bounds:
        raise NotCovered("pac is proved only where it follows from a bound on the value error")
    above = Expression.of(formulas.problem["epsilon"]) / 2 + variable("excess", TINY)
    if formulas.bound("stop", error_bound=above).constant == 0:
        return None
    return Obligation("it may stop while its error bound is above ε/2")


def prove_error_bound(formulas: Formulas) -> Attempt:
    stages = [Recursion(formulas, h) for h in range(formulas.H)]
    for stage in stages:
        if not stage.is_capped_unvisited or stage.cap.variables:
            return Attempt(Obligation("an unvisited pair's W may be too small", stage.h))
    cells, repeats = first_cells(formulas.rules, formulas.most_visits)
    for tolerance in _TOLERANCES:
        while (is_loose := cells.looseness((0, 0))[COUNT_AXIS] > tolerance).any():
            cells = cells.split(is_loose)
        if (attempt := _attempt(formulas, stages, cells, repeats)).open is None:
            break
    return attempt


def _attempt(formulas: Formulas, stages: list[Recursion], cells: Cells, repeats: int) -> Attempt:
    counts, bonuses = cells.along(COUNT_AXIS), []
    for stage in stages:
        bonus = Box({"n": counts}).excess(stage.backup, stage.estimate, stage.levels) + np.zeros(len(counts.low))
        if not (bonus >= 0).all():
            return Attempt(Obligation("W may fall below p̂·W′", stage.h, float(counts.low[bonus.argmin()])))
        bonuses.append(np.minimum(bonus, _HUGE))
    bound, start = bound_in_w(formulas), stages[0]
    if start.range.constant == 0:  # no error can arise
        is_proved = Box().is_at_least(bound, 0)
        return (
            Attempt(failure=0.0, method="no error can arise")
            if is_proved
            else Attempt(Obligation("the bound may be negative"))
        )
    least_w = min(float(Box().enclose(start.cap).low), float(bonuses[0].min()))
    if least_w == 0:
        return Attempt(Obligation("the bonus may be 0", 0, float(counts.low[bonuses[0].argmin()])))
    multiples = _multiples(bound, stages, least_w)
    if isinstance(multiples, Obligation):
        return Attempt(multiples)

    S, attempts = formulas.S, []
    log_sets = S * math.log(2) + math.log1p(-(2.0 ** (1 - S)))
    by_divergence = _Route(
        BY_DIVERGENCE,
        lambda stage: multiples.of_divergence,
        partial(crossing_bounds.divergence_exponents, S=S),
        partial(crossing_bounds.log_divergence_crossing, S=S),
    )
    by_distance = _Route(
        BY_DISTANCE,
        lambda stage: (as_interval(multiples.of_distance) / stage.range.constant).low,
        crossing_bounds.exponents,
        lambda rows: log_sets + crossing_bounds.log_crossing(rows),
    )
    for route in by_divergence, by_distance:
        attempts.append(_by_route(route, formulas, list(zip(stages, bonuses, strict=True)), cells, repeats))
        if attempts[-1][0].open is None:
            break
    return min(attempts, key=lambda pair: (pair[0].open is not None, pair[1]))[0]


class _Multiples(NamedTuple):
    """The largest κ that the user's bound allows, by each route."""

    of_divergence: float
    of_distance: float


def _multiples(bound: Expression, stages: list[Recursion], least_w: float) -> _Multiples | Obligation:
    capped = [stage for stage in stages if stage.range.constant and stage.cap.constant]
    gamma = max((stage.range.constant / stage.cap.constant for stage in capped), default=Fraction(0))  # type: ignore[operator]
    largest_error = stages[0].range
    edges = np.append(
        np.exp(np.arange(math.log(least_w) - 0.01, math.log(max(least_w, 1) * 1e12), math.log(_RATIO_OF_W))), math.inf
    )
    w = Interval(edges[:-1], edges[1:])
    spare = Box({"w": w}).excess(bound, gamma * W, [largest_error]) + np.zeros(len(w.low))
    if not (spare >= 0).all():
        return Obligation(f"the bound is too small for the pairs that are capped, at w = {w.low[spare.argmin()]:.2g}")
    is_open = spare < math.inf
    spare_there, w = as_interval(spare[is_open]), as_interval(np.minimum(w.high[is_open], _HUGE**3))
    of_divergence = (2 * (spare_there / largest_error.constant) ** 2 / w).low.min(initial=_HUGE)
    of_distance = (spare_there / w + gamma).low.min(initial=_HUGE)
    return _Multiples(float(of_divergence), float(of_distance))


class _Route(NamedTuple):
    """A measure of a row's error, which has to stay below a multiple of the bonus."""

    method: str
    multiple: Callable[[Recursion], float]
    exponents: Callable[[Boundary], Floats]
    log_crossing: Callable[[Boundary], float]


def _by_route(
    route: _Route, formulas: Formulas, bonuses: list[tuple[Recursion, Floats]], cells: Cells, repeats: int
) -> tuple[Attempt, float]:
    """With the log of the largest chance, which says how near a failed attempt came."""
    counts, log_chances = cells.along(COUNT_AXIS), []
    for stage, bonus in bonuses[:-1]:
        widths = (as_interval(bonus) * route.multiple(stage)).low
        rows = Boundary(counts.low, counts.high, widths, np.full(len(widths), 0.25), cells.sample)
        states = formulas.S if stage.h > 0 or formulas.rules.pooled else 1
        log_chances.append(math.log(repeats * states * formulas.A) + route.log_crossing(rows))
        if log_chances[-1] == max(log_chances):
            weakest = stage.h, rows
        if max(log_chances) > math.log(max(formulas.allowed, TINY)):
            break
    h, rows = weakest
    obligation = Obligation("the bonus is too narrow", h, float(counts.low[route.exponents(rows).argmin()]))
    return by_union(log_chances, formulas.allowed, obligation, route.method), max(log_chances)
