"""Bounds on the chance that an estimate ever crosses a boundary: Theorems 1 and 2 of docs/proofs.md.

The weights of a mixture come from a heuristic. Only the last step, which tops them up, matters to soundness.
"""

import math
from typing import NamedTuple

import numpy as np

from rfcheck.arrays import Floats, Ints

_SHADE = 1e-9  # each term of an exponent is moved by this share to its safe side, which covers its rounding
_NEIGHBOURS = np.arange(-4, 5)  # of a row's own stake, that help to cover it
_ROUNDS = 6
_FAR = 14.0  # a row whose exponent is this far above the least needs no more than the weight that every stake gets
_LARGEST_ODDS = 100.0


class Boundary(NamedTuple):
    """Row i is crossed if, at some n from fewest[i] to most[i], a mean of n draws in [0, 1] is short by over width[i],
    while their variance is at most variance[i]. Rows with the same `sample` are about the same draws."""

    fewest: Floats
    most: Floats
    width: Floats
    variance: Floats
    sample: Ints

    def where(self, chosen: np.ndarray) -> "Boundary":
        return Boundary(*(column[chosen] for column in self))


def exponents(rows: Boundary) -> Floats:
    """Each row, taken alone, is crossed with probability at most exp(−this)."""
    found = np.where(rows.width >= 1, math.inf, 0.0)
    is_open = (rows.width > 0) & (rows.width < 1)
    found[is_open] = np.maximum(_best_stakes(rows.where(is_open))[2], 0)
    return found


def log_crossing(rows: Boundary) -> float:
    """The log of a bound on the chance that any row is crossed."""
    if not (rows.width > 0).all():
        return 0.0
    rows = rows.where(rows.width < 1)
    if not len(rows.width):
        return -math.inf
    stakes, is_bet, best = _best_stakes(rows)
    step = 0.5 / math.sqrt(np.clip(best.min(), 4, 1e5))
    place = np.rint(np.log(stakes) / step).astype(np.int64)
    own = _log_wealth(rows, np.exp(place * step), is_bet)
    least = float(own.min())
    # One supermartingale for each sample, kind and place. Wealth is counted in units of exp(least).
    slots = (2 * rows.sample + is_bet) * (np.ptp(place) + len(_NEIGHBOURS)) + place - place.min() + _NEIGHBOURS.max()
    near = own < least + _FAR
    around = _log_wealth(rows.where(near), np.exp((place[near] + _NEIGHBOURS[:, None]) * step), is_bet[near])
    weights = _covering_weights(slots[near], np.exp(np.minimum(around - least, 2 * _FAR)))
    total = weights.sum() + math.exp(-_FAR) * np.count_nonzero(np.bincount(slots[~near]))
    return min(math.log(total) - least + _SHADE * (1 + abs(least)), 0.0)


def _best_stakes(rows: Boundary) -> tuple[Floats, np.ndarray, Floats]:
    """For each row: about the best stake, whether it is a bet or Hoeffding's, and the log of its wealth."""
    ratio = 2 * rows.width / np.maximum(rows.variance, 1e-300)
    odds, tilt = np.minimum(ratio / (1 + np.sqrt(1 + ratio)), _LARGEST_ODDS), 4 * rows.width
    by_bet, by_hoeffding = _log_wealth(rows, odds, True), _log_wealth(rows, tilt, False)
    is_bet = by_bet > by_hoeffding
    return np.where(is_bet, odds, tilt), is_bet, np.maximum(by_bet, by_hoeffding)


def _log_wealth(rows: Boundary, stakes: Floats, is_bet: np.ndarray | bool) -> Floats:
    """The least that a supermartingale's log can be when a row is crossed. A stake is λ, or for a bet λ/(1 − λ)."""
    share = stakes / (1 + stakes)
    x = share / (1 + share * rows.width)
    gain = np.where(is_bet, np.log1p(share * rows.width), stakes * rows.width)
    loss = np.where(is_bet, rows.variance * x * x / (2 * (1 - x)), stakes * stakes / 8)
    rate = gain * (1 - _SHADE) - loss * (1 + _SHADE)
    return rate * np.where(rate > 0, rows.fewest, rows.most)


def _covering_weights(slots: Ints, wealth: Floats) -> Floats:
    """Weights, by slot, under which each row's wealth (neighbour, row) sums to at least 1."""
    own, around = wealth[len(_NEIGHBOURS) // 2], slots + _NEIGHBOURS[:, None]

    def largest_by_slot(values: Floats) -> Floats:
        found = np.zeros(around.max() + 1)
        np.maximum.at(found, slots, values)
        return found

    weights = largest_by_slot(1 / own)
    for _ in range(_ROUNDS):
        weights *= largest_by_slot(1 / (weights[around] * wealth).sum(axis=0))
    lacking = 1 - (weights[around] * wealth).sum(axis=0)
    return weights + largest_by_slot(lacking / own)


def divergence_exponents(rows: Boundary, S: int) -> Floats:
    """The same for KL(p̂, p) > width, over S outcomes. One mixture serves all the rows of a sample."""
    free = (S - 1) / 2
    regret = free * np.log(rows.most + 0.5 + free / 2) + math.lgamma(0.5)
    return rows.fewest * rows.width * (1 - _SHADE) - regret * (1 + _SHADE) + math.lgamma(S / 2) - _SHADE * S


def log_divergence_crossing(rows: Boundary, S: int) -> float:
    least = np.full(rows.sample.max() + 1, math.inf)
    np.minimum.at(least, rows.sample, divergence_exponents(rows, S))
    return min(float(np.logaddexp.reduce(-least)), 0.0)
