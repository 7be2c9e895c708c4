"""Optimism and pessimism for every model of one size: Theorem 3 of docs/proofs.md."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from rfcheck.intervals import Interval, as_interval
from rfcheck.proving import crossing_bounds
from rfcheck.proving.boxes import Box
from rfcheck.proving.cells import COUNT_AXIS, REWARD_AXIS, VALUE_AXIS, Cells, first_cells
from rfcheck.proving.crossing_bounds import Boundary
from rfcheck.proving.formulas import REWARD, Formulas, previous
from rfcheck.proving.linear_forms import Expression, NotCovered, variable
from rfcheck.proving.obligations import Attempt, Obligation, by_union

# The logs of the factors that a cell may lose of its exponent, in one pass after another.
_TOLERANCES = (2.0, 0.7, 0.25, 0.08, 0.025, 0.008, 0.0025)
_FEW_CELLS, _MOST_CELLS, _MOST_CELLS_IN_ALL_STAGES = 2000, 400_000, 4_000_000
_NEGLIGIBLE = 7.0  # a cell whose exponent is this far above what the union needs is not split
_METHOD = "Ville's inequality, on the formula's own bonus"


class Side:
    """What a claim on an upper or a lower value asks of one stage. A lower value is negated, to look like an upper one.

    A backup is enough if it reaches one of `levels`, or if it passes `estimate` by a wide enough bonus.
    """

    def __init__(self, formulas: Formulas, output: str, h: Any) -> None:
        self.formulas, self.h, total = formulas, h, formulas.algorithm.total_reward
        self.sign = 1 if output.endswith("upper") else -1
        self.table = formulas.rules.outputs[output.removeprefix("q_")]
        if self.sign > 0 and not formulas.takes_maxima(self.table):
            raise NotCovered("its upper values are not maxima over the actions")
        self.learns_rewards = formulas.algorithm.learns_rewards
        self.value_range = formulas.reward_to_come(h + 1, total)
        self.range = self.value_range + self.learns_rewards
        # By induction the next values lie on their own side of V*.
        ends = (0, math.inf) if self.sign > 0 else (-math.inf, float(Box().enclose(self.value_range).high))
        mean = variable(f"mean.{self.table}", *ends)
        self._means = {self.table: mean}
        self.estimate = self.sign * (REWARD if self.value_range.constant == 0 else REWARD + mean)
        self._trivial = [formulas.reward_to_come(h, total) if self.sign > 0 else Expression.of(0)]
        self._trivial.append(self.sign * previous(self.table))
        if not self.learns_rewards:
            self._trivial.append(REWARD + self.value_range if self.sign > 0 else -REWARD)
        self.levels = [*self._trivial, self.estimate + self.range]

    @cached_property
    def backup(self) -> Expression:
        return self.sign * self.formulas.backup(self.table, self.h, means=self._means)

    @cached_property
    def is_safe_unvisited(self) -> bool:
        values = self.formulas.before_any_visit(self.table, self.h, self._means)
        return all(Box().excess(self.sign * value, self._trivial[0], self._trivial) >= 0 for value in values)

    def reads(self, name: str) -> bool:
        return any(one.name == name for one in self.backup.variables)


def prove_value_bound(formulas: Formulas, output: str, is_quick: bool = False) -> Attempt:
    """`output` is upper, lower, q_upper or q_lower. Cells are split, pass by pass, until the union is small enough."""
    stages = [_Stage(formulas, output, h) for h in range(formulas.H)]
    for stage in stages:
        if not stage.is_safe_unvisited:
            return Attempt(Obligation("an unvisited pair's value may be on the wrong side of Q*", stage.h))
    cells, repeats = first_cells(formulas.rules, formulas.most_visits)
    pairs = repeats * (1 if output == "upper" else formulas.A)  # V̂ needs only the optimal action
    needed = -math.log(max(formulas.allowed, 1e-300))
    enough = needed + math.log(pairs * formulas.S * formulas.H) + _NEGLIGIBLE
    most_cells = min(max(0 if is_quick else _MOST_CELLS_IN_ALL_STAGES // formulas.H, _FEW_CELLS), _MOST_CELLS)
    for tolerance in _TOLERANCES:
        log_chances = []
        for stage in stages:
            cells, rows = stage.refined(cells, tolerance, enough, most_cells)
            states = formulas.S if stage.h > 0 or formulas.rules.pooled else 1
            log_chances.append(math.log(pairs * states) + crossing_bounds.log_crossing(rows))
            if log_chances[-1] == max(log_chances):
                weakest = stage.h, rows
            if np.logaddexp.reduce(log_chances) > -needed:
                break
        obligation, exponent = _weakest_row(*weakest)
        attempt = by_union(log_chances, formulas.allowed, obligation, _METHOD)
        is_hopeless = tolerance < 0.5 and exponent * math.exp(2 * tolerance) < needed
        if attempt.open is None or is_hopeless or 2 * len(cells.sample) > most_cells:
            break
    return attempt


def _weakest_row(h: int, rows: Boundary) -> tuple[Obligation, float]:
    exponents = crossing_bounds.exponents(rows)
    row = int(exponents.argmin())
    return Obligation("the bonus is too narrow", h, float(rows.fewest[row]), float(rows.variance[row])), exponents[row]


class _Stage(Side):
    def refined(self, cells: Cells, tolerance: float, enough: float, most_cells: int) -> tuple[Cells, Boundary]:
        """The cells, split until each is narrow or has an exponent of `enough`; and their rows."""
        is_read = self.reads(f"var.{self.table}"), self.reads("reward_variance")
        shares = self._shares[0] * is_read[0], self._shares[1] * is_read[1]
        while True:
            rows, looseness = self._rows(cells), cells.looseness(shares)
            is_loose = (looseness.sum(axis=0) > tolerance) & (crossing_bounds.exponents(rows) < enough)
            if not is_loose.any() or len(is_loose) + is_loose.sum() > most_cells:
                return cells, rows
            cells = cells.split(is_loose, looseness.argmax(axis=0))

    @cached_property
    def _shares(self) -> tuple[float, float]:
        """Of the range, that the next value and the reward have."""
        whole = float(self.range.constant or 1)
        return float(self.value_range.constant or 0) / whole, self.learns_rewards / whole

    def _rows(self, cells: Cells) -> Boundary:
        counts, formulas = cells.along(COUNT_AXIS), self.formulas
        ranges = {
            "n": counts,
            "episodes": Interval(np.floor(counts.low / (formulas.H if formulas.rules.pooled else 1)), formulas.K),
            f"var.{self.table}": (cells.along(VALUE_AXIS) * self.value_range.constant) ** 2,
            "reward_variance": cells.along(REWARD_AXIS) ** 2,
        }
        bonus = Box(ranges).excess(self.backup, self.estimate, self.levels) + np.zeros(len(counts.low))
        if self.range.constant == 0:  # nothing is random
            width = np.where(bonus >= 0, 1.0, 0.0)
        else:
            width = np.clip((as_interval(bonus) / self.range.constant).low, 0, 1)
        return Boundary(counts.low, counts.high, width, cells.deviation(self._shares) ** 2, cells.sample)
