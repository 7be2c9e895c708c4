"""Cells that cover all that an estimate can rest on: its count, and the deviations of the next value and the reward."""

import math
from typing import NamedTuple

import numpy as np

from rfcheck.algorithms.rules.layout import Rules
from rfcheck.arrays import Floats, Ints
from rfcheck.intervals import Interval

COUNT_AXIS, VALUE_AXIS, REWARD_AXIS = range(3)
LARGEST_DEVIATION = 0.5  # of anything in [0, 1]


class Cells(NamedTuple):
    """Each deviation is in units of its variable's range. Cells with the same `sample` are about the same draws."""

    low: Floats  # (axis, cell)
    high: Floats
    sample: Ints

    def along(self, axis: int) -> Interval:
        return Interval(self.low[axis], self.high[axis])

    def deviation(self, shares: tuple[float, float]) -> Floats:
        """The most that the deviation of a sum can be, if the value and the reward have these shares of its range."""
        return np.array(shares) @ np.minimum(self.high[1:], LARGEST_DEVIATION)

    def looseness(self, shares: tuple[float, float]) -> Floats:
        """(axis, cell): the log of about the factor that an exponent loses to the cell's width along each axis."""
        low, high = (
            np.minimum(ends[1:], LARGEST_DEVIATION) * np.array(shares)[:, None] for ends in (self.low, self.high)
        )
        of_deviations = 2 * np.log1p((high - low) / (low.sum(axis=0) + self._noise))
        return np.vstack([np.log(self.high[COUNT_AXIS] / self.low[COUNT_AXIS]), of_deviations])

    @property
    def _noise(self) -> Floats:
        """A smaller deviation than this matters little, beside a bonus's term in 1/n."""
        return self.high[COUNT_AXIS] ** -0.5

    def split(self, chosen: np.ndarray, axes: Ints | int = COUNT_AXIS) -> "Cells":
        """Each chosen cell gives way to two, which meet along its axis."""
        (cells,) = np.nonzero(chosen)
        axis = np.broadcast_to(axes, chosen.shape)[cells]
        low, high, noise = self.low[axis, cells], self.high[axis, cells], self._noise[cells]
        is_count = axis == COUNT_AXIS
        middle = np.where(high < math.inf, np.sqrt((low + noise) * (high + noise)) - noise, LARGEST_DEVIATION)
        middle = np.where(is_count, np.clip(np.floor(middle), low, high - 1), middle)
        first_highs, second_lows = self.high.copy(), self.low[:, cells]
        first_highs[axis, cells], second_lows[axis, np.arange(len(cells))] = middle, middle + is_count
        return Cells(
            np.hstack([self.low, second_lows]),
            np.hstack([first_highs, self.high[:, cells]]),
            np.append(self.sample, self.sample[cells]),
        )


def first_cells(rules: Rules, most_visits: int) -> tuple[Cells, int]:
    """A cell for each octave of the count; and over how many samples a bound on these cells has to be paid."""
    powers = 2.0 ** np.arange(most_visits.bit_length())
    fewest, most = powers, np.minimum(2 * powers - 1, most_visits)
    sample, repeats = np.zeros(len(powers), np.int64), 1
    if rules.pooled:  # its count can jump past a power of 2
        repeats = len(powers) if rules.refresh == "fresh-doubling" else 1
    elif rules.refresh == "doubling":
        most = powers
    elif rules.refresh == "fresh-doubling":
        fewest = most = np.ceil(powers / 2)
        sample = np.arange(len(powers))
    zeros = np.zeros((2, len(powers)))
    return Cells(np.vstack([fewest, zeros]), np.vstack([most, zeros + math.inf]), sample), repeats
