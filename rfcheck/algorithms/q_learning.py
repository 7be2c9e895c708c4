"""What UCB-H and UCB-B share: optimistic Q-learning (Jin et al., 2018, "Is Q-learning provably efficient?")."""

import math
from functools import partial
from typing import Any

import numpy as np

from rfcheck.algorithms.algorithm import Algorithm, Formula
from rfcheck.algorithms.parts import BoundPart, Cell, Part, bind, evaluate, move_to, scaled
from rfcheck.algorithms.state import Data, Outputs
from rfcheck.jit import kernel
from rfcheck.native.structs import Floats3, Struct

SOURCE = "Jin et al. (2018)"
_WORK_PER_STEP = 20.0


def iota(c: Any) -> float:
    """ι = log(SAT/δ), with T = KH."""
    return math.log(c.S * c.A * c.K * c.H / c.delta)


def step_size(c: Any) -> float:
    """α = (H + 1)/(H + n)."""
    return (c.H + 1) / (c.H + c.n)


_STEP_SIZE = Part("step_size", step_size)


class State(Struct):
    cell: Cell
    bonus: BoundPart
    step_size: BoundPart
    # Of the next values seen at each cell: their mean, and the sum of their squared deviations from it.
    means: Floats3
    spreads: Floats3
    totals: Floats3  # β at the cell's last visit
    is_total: bool
    started: bool = False


def q_learner(bonus: Part, step_size: Formula | None, *, is_total: bool, **fields: Any) -> Algorithm:
    """Q ← (1 − α)·Q + α·(r + V′ + b) at each visit, with V = min(H, max Q), played greedily.

    The part gives b itself or, if `is_total`, β = twice the weighted sum of all the cell's bonuses so far.
    """
    parts = {"bonus": bonus, "step_size": _STEP_SIZE if step_size is None else Part("step_size", step_size)}
    return Algorithm(
        start=partial(_start, parts, is_total),
        observe=observe,
        replan=_replan,
        outputs=frozenset({"upper", "q_upper"}),
        rewards="observed",
        **fields,
    )


def _start(parts: dict[str, Part], is_total: bool, data: Data) -> State:
    means, spreads, totals = np.zeros((3, *data.visits.shape))
    return State(**bind(data, **parts), means=means, spreads=spreads, totals=totals, is_total=is_total)


@kernel
def _weighted_bonus(own: State, data: Data, cell: tuple[int, int, int], later: float, alpha: float) -> float:
    """α·b, after adding this next value to the cell's variance."""
    n, deviation = data.visits[cell], later - own.means[cell]
    own.means[cell] += deviation / n
    own.spreads[cell] += deviation**2 * (n - 1) / n
    own.cell.c.variance = own.spreads[cell] / n
    value = scaled(data.scale, evaluate(own.bonus))
    if not own.is_total:
        return alpha * value
    before, own.totals[cell] = own.totals[cell], value
    return (value - (1 - alpha) * before) / 2


@kernel
def observe(own: State, data: Data, out: Outputs) -> None:
    """Update the episode's cells in stage order, so that each sees V′ as it stood when the episode began."""
    for step in range(data.step_count):
        h, s, a = data.steps[step, 0], data.steps[step, 1], data.steps[step, 2]
        move_to(own.cell, h, s, a, data.visits[h, s, a])
        alpha, later, Q = evaluate(own.step_size), out.upper[h + 1, data.steps[step, 3]], out.q_upper[h, s]
        bonus = _weighted_bonus(own, data, (h, s, a), later, alpha)
        Q[a] = (1 - alpha) * Q[a] + alpha * (data.step_rewards[step] + later) + bonus
        choice = 0
        for other in range(data.A):
            choice = other if Q[other] > Q[choice] else choice
        out.upper[h, s], out.policy[h, s] = min(Q[choice], data.H), choice
    data.work += _WORK_PER_STEP * data.step_count


@kernel
def _replan(own: State, data: Data, out: Outputs) -> None:
    for h in range(0 if own.started else data.H):
        for s in range(data.S):
            out.upper[h, s] = data.H
            for a in range(data.A):
                out.q_upper[h, s, a] = data.H
    own.started = True
