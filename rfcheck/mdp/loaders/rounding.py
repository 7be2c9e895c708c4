"""Tells probabilities that were rounded from probabilities that are wrong."""

import numpy as np
from numpy.typing import NDArray

from rfcheck.arrays import Floats, Ints

# 0.3 and 0.9 are taken to be exact: a tenth of a row is too much to put down to rounding.
_LEAST_DECIMALS, _LEAST_DIGITS, _MOST_DECIMALS = 2, 3, 15
_FLOAT32 = 2.0**-23


def is_rounded(rows: Ints, weights: Floats, shown: Ints | int = 0) -> NDArray[np.bool_]:
    """For each row from 0 on, whether some distribution rounds to its weights, given the decimals `shown` of each.

    A row is taken to be rounded to one number of decimals or of significant digits, the most that any entry has,
    since writers drop trailing zeros. A 0 is exact.
    """
    count, positive, weights = rows.max() + 1, weights > 0, np.minimum(weights, 2.0)
    rows, weights, shown = rows[positive], weights[positive], np.broadcast_to(shown, positive.shape)[positive]
    with np.errstate(all="ignore"):
        longer = sum(np.abs(weights.round(n) - weights) > _FLOAT32 * weights for n in range(_MOST_DECIMALS))
    decimals, zeros = np.maximum(longer, shown), -np.floor(np.log10(weights)).astype(np.int64) - 1
    most_decimals, most_digits = np.full(count, _LEAST_DECIMALS), np.full(count, _LEAST_DIGITS)
    np.maximum.at(most_decimals, rows, decimals)
    np.maximum.at(most_digits, rows, decimals - zeros)
    halves = 0.5 * 10.0 ** -np.minimum(most_decimals[rows], most_digits[rows] + zeros)
    miss, room = 1 - np.bincount(rows, weights, count), np.bincount(rows, halves, count)
    # A row that needs all of its room was a tie in each entry. That happens to eighths, not to 0.75 and 0.24.
    ties = (weights + np.sign(miss)[rows] * halves) * 256
    all_tie = np.bincount(rows, np.abs(ties - ties.round()) > 1e-4, count) == 0
    return np.abs(miss) < room * np.where(all_tie, 1.001, 0.999)
