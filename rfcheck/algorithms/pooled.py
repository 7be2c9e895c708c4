"""What UCBVI-CH and UCBVI-BF share: counts pooled over the stages, and values that never rise."""

import math
from functools import partial
from typing import Any

import numpy as np

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.algorithms.parts import BoundPart, Cell, Part, bind, evaluate, move_to, scaled
from rfcheck.algorithms.state import Data, Outputs
from rfcheck.jit import kernel
from rfcheck.native.structs import Floats1, Floats2, Ints1, Struct

ORIGINAL = "Azar et al. (2017), as restated by others"
REFINED = "Drago et al. (2025)"


def short_log(c: Any) -> float:
    """log(5SAT/δ), with T = KH."""
    return math.log(5 * c.S * c.A * c.K * c.H / c.delta)


def long_log(c: Any) -> float:
    """log(5HSAT/δ), with T = KH."""
    return math.log(5 * c.H * c.S * c.A * c.K * c.H / c.delta)


class State(Struct):
    cell: Cell
    bonus: BoundPart
    correction: BoundPart
    # The pooled counts: pair (s, a) has the entries from offsets[s·A + a] up to the next offset.
    offsets: Ints1
    successors: Ints1
    counts: Floats1
    visits: Floats2
    entry_of: Ints1  # scratch: the last entry made for each next state
    arrivals: Floats2  # (H, S): how often the stage has led to the state
    corrections: Floats1  # scratch: `correction` at each next state
    has_correction: bool
    refined: bool
    started: bool = False


def pooled_algorithm(bonus: Part, correction: Part | None, *, refined: bool, **fields: Any) -> Algorithm:
    """Q = min(the previous Q, r + p̂·V′ + scale·(bonus(c) + √(p̂·correction/n))), played greedily.

    Q starts at H, and stays there while the pair is unvisited. If `refined`, it starts at the number of steps left,
    and an unvisited pair is backed up with n = 1 and a row of zeros.
    """
    return Algorithm(
        start=partial(_start, bonus, correction, refined),
        replan=replan,
        outputs=frozenset({"upper", "q_upper", "width"}),
        takes_batches=True,  # the minimum is then over the replanning times
        stationary_only=True,
        **fields,
    )


def _start(bonus: Part, correction: Part | None, refined: bool, data: Data) -> State:
    return State(
        **bind(data, bonus=bonus, correction=correction or bonus),
        offsets=np.zeros(data.S * data.A + 1, np.int64),
        successors=np.zeros_like(data.successors),
        counts=np.zeros_like(data.counts),
        visits=np.zeros((data.S, data.A)),
        entry_of=np.zeros(data.S, np.int64),
        arrivals=np.zeros((data.H, data.S)),
        corrections=np.zeros(data.S),
        has_correction=correction is not None,
        refined=refined,
    )


@kernel
def _pool(own: State, data: Data) -> None:
    for s in range(data.S):
        own.entry_of[s] = -1
        for h in range(data.H):
            own.arrivals[h, s] = 0.0
    end = 0
    for s in range(data.S):
        for a in range(data.A):
            first, own.visits[s, a] = end, 0.0
            for h in range(data.H):
                own.visits[s, a] += data.visits[h, s, a]
                for slot in range(data.first[h, s, a], data.first[h, s, a] + data.seen[h, s, a]):
                    following = data.successors[slot]
                    if own.entry_of[following] < first:
                        own.entry_of[following], own.successors[end], own.counts[end] = end, following, 0.0
                        end += 1
                    own.counts[own.entry_of[following]] += data.counts[slot]
                    own.arrivals[h, following] += data.counts[slot]
            own.offsets[s * data.A + a + 1] = end
    data.work += data.H * (4 * end + 20 * own.visits.size)


@kernel
def _target(own: State, data: Data, out: Outputs, h: int, s: int, a: int) -> float:
    """r + p̂·V′ + b, with b also stored as the cell's width."""
    n, later = max(own.visits[s, a], 1.0), out.upper[h + 1]
    first, end = own.offsets[s * data.A + a], own.offsets[s * data.A + a + 1]
    mean = variance = correction = 0.0
    for entry in range(first, end):
        mean += own.counts[entry] * later[own.successors[entry]]
        correction += own.counts[entry] * own.corrections[own.successors[entry]]
    mean /= n
    for entry in range(first, end):
        variance += own.counts[entry] * (later[own.successors[entry]] - mean) ** 2
    move_to(own.cell, h, s, a, n)
    own.cell.c.variance = variance / n
    out.width[h, s, a] = scaled(data.scale, evaluate(own.bonus) + math.sqrt(correction) / n)
    return data.rewards[h, s, a] + mean + out.width[h, s, a]


@kernel
def replan(own: State, data: Data, out: Outputs) -> None:
    """Pool the counts, and lower each Q to its new target."""
    _pool(own, data)
    for h in range(data.H - 1, -1, -1):
        for s in range(data.S if own.has_correction else 0):
            move_to(own.cell, h, -1, -1, own.arrivals[h, s])
            own.corrections[s] = evaluate(own.correction)
        for s in range(data.S):
            choice = 0
            for a in range(data.A):
                if not own.started:
                    out.q_upper[h, s, a], out.width[h, s, a] = data.H - h if own.refined else data.H, math.inf
                if own.refined or own.visits[s, a] > 0:
                    out.q_upper[h, s, a] = min(out.q_upper[h, s, a], _target(own, data, out, h, s, a))
                choice = a if out.q_upper[h, s, a] > out.q_upper[h, s, choice] else choice
            out.upper[h, s], out.policy[h, s] = out.q_upper[h, s, choice], choice
    own.started = True
