"""Checks the arguments that both oracles take."""

import math
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from rfcheck import tolerances
from rfcheck.errors import InputError, whole_number
from rfcheck.mdp import validation
from rfcheck.mdp.model import MDP
from rfcheck.mdp.successors import Successors, entry_rows
from rfcheck.oracles.pair import Pair, merge, with_choices

Estimate = ArrayLike | MDP | Successors

# About a second of one core. Kernels count steps of a nanosecond or two each.
STEPS_PER_EFFORT = 500_000_000
# What effort 0 buys.
LEAST_STEPS = 200_000


def pair_models(mdp: MDP, p_hat: Estimate) -> Pair:
    """The pair of a model and an estimate in any of its forms."""
    if not isinstance(mdp, MDP):
        raise InputError(f"mdp must be an rfcheck.MDP, not {type(mdp).__name__}.")
    lists, H = _lists_and_horizon(p_hat, mdp.H)
    if (H, lists.S, lists.A) != (mdp.H, mdp.S, mdp.A):
        raise InputError(f"p_hat has (H, S, A) = {(H, lists.S, lists.A)}, but the model has {(mdp.H, mdp.S, mdp.A)}.")
    pair = merge(mdp.lists, _copy_estimate(lists), mdp.H, mdp.start_distribution.copy())
    return with_choices(pair, np.zeros((mdp.H, mdp.S, mdp.A)))


def effort_to_steps(effort: float) -> int:
    """The steps that an effort buys."""
    if isinstance(effort, bool) or not isinstance(effort, Real) or not 0 <= effort <= 1e6:
        raise InputError(f"effort must be a number between 0 and 1e6, not {effort!r}.")
    return LEAST_STEPS + int(effort * STEPS_PER_EFFORT)


def check_threshold(threshold: float | None) -> float | None:
    """The threshold as a float, if there is one."""
    if threshold is None:
        return None
    if isinstance(threshold, bool) or not isinstance(threshold, Real) or math.isnan(threshold):
        raise InputError(f"threshold must be a number or None, not {threshold!r}.")
    return float(threshold)


def spread_seed(seed: int) -> int:
    """A state for the kernels' generator. Neighbouring seeds get distant states."""
    return (whole_number("seed", seed, least=0) + 1) * 0x9E3779B97F4A7C15 % 2147483647


def _lists_and_horizon(p_hat: Estimate, H: int) -> tuple[Successors, int]:
    if isinstance(p_hat, MDP):
        return p_hat.lists, p_hat.H
    if isinstance(p_hat, Successors):
        return p_hat, H if p_hat.stages == 1 else p_hat.stages
    lists, horizon = validation.dense_transitions(p_hat, "p_hat")
    empty = np.flatnonzero(lists.offsets[1:] == lists.offsets[:-1])
    if len(empty):
        raise InputError(f"{_describe(lists, empty[0])} sums to 0, not 1. Make the row of an unvisited pair uniform.")
    return lists, horizon


def _copy_estimate(lists: Successors) -> Successors:
    """Writeable copies, so that one compiled kernel serves every caller. Kernels check no index, so this must."""
    offsets, rows = np.array(lists.offsets, np.int64), lists.stages * lists.S * lists.A
    if offsets.shape != (rows + 1,) or offsets[0] != 0 or (offsets[1:] < offsets[:-1]).any():
        raise InputError(f"p_hat needs {rows + 1} offsets that rise from 0.")
    states = np.array(lists.states[: offsets[-1]], np.int64)
    weights = np.array(lists.probabilities[: offsets[-1]], np.float64)
    if not states.shape == weights.shape == (offsets[-1],) or ((states < 0) | (states >= lists.S)).any():
        raise InputError(f"p_hat needs {offsets[-1]} probabilities and as many states between 0 and {lists.S - 1}.")
    row_of = entry_rows(lists)
    if not (weights >= 0).all():
        bad = np.argmin(weights >= 0)
        raise InputError(f"{_describe(lists, row_of[bad])} has probability {weights[bad]:g} for state {states[bad]}.")
    totals = np.bincount(row_of, weights, minlength=rows)[row_of]
    is_off = np.abs(totals - 1) > tolerances.ROW_SUM
    if is_off.any():
        bad = np.argmax(is_off)
        raise InputError(f"{_describe(lists, row_of[bad])} sums to {totals[bad]:.9g}, not 1.")
    # A row that is right up to its own rounding stays as it is, so that a model has no error against itself.
    weights /= np.where(np.abs(totals - 1) <= 2 * lists.S * np.finfo(float).eps, 1.0, totals)
    return Successors(offsets, states, weights, int(lists.stages), int(lists.S), int(lists.A))


def _describe(lists: Successors, row: int) -> str:
    h, s, a = np.unravel_index(row, (lists.stages, lists.S, lists.A))
    return f"The row of p_hat at stage {h}, state {s}, action {a}"
