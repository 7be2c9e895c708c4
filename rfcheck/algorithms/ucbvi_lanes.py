"""UCB-VI's backup for runs side by side, with any bonus that reads no variance and any cap that reads no count."""

import math

import numpy as np

from rfcheck.algorithms.algorithm import LaneForm
from rfcheck.algorithms.lane_state import LaneData, LaneOutputs, lane_table
from rfcheck.algorithms.parts import BoundPart, evaluate, move_to, scaled
from rfcheck.arrays import Floats
from rfcheck.jit import inlined_kernel, kernel
from rfcheck.native.indexing import flat, unsigned
from rfcheck.native.structs import Floats1, Floats2, Ints1, Struct
from rfcheck.native.vectors import LANES, if_less, load, splat, store

# Runs pass through the same counts at about the same time, so a bonus is kept for the lanes that follow.
_REMEMBERED = 2**16


class State(Struct):
    bonus: BoundPart
    rewards: Floats1
    caps: Floats1  # by stage
    gains: Floats2  # reward + bonus; ∞ where unvisited
    is_visited: Ints1  # in any lane
    memory: Floats1  # pairs (n, bonus), by stage and n modulo _REMEMBERED


def lane_form(bonus: BoundPart, caps: Floats) -> LaneForm | None:
    """The lane form that goes on from a run at episode 0, given a cap for each stage."""
    if not bonus.native or not np.isfinite(caps).all():  # a dense row would multiply ∞ by a count of 0
        return None
    data = bonus.cell.data
    own = State(
        bonus=bonus,
        rewards=data.rewards.ravel(),
        caps=np.array(caps),
        gains=lane_table(data.visits.size, math.inf),
        is_visited=np.zeros(data.visits.size, np.int64),
        memory=np.zeros(2 * data.H * _REMEMBERED),
    )
    return LaneForm(own, _observe_and_replan)


@kernel
def _bonus(own: State, h: int, n: int) -> float:
    move_to(own.bonus.cell, h, 0, 0, float(n))
    return scaled(own.bonus.cell.data.scale, evaluate(own.bonus))


@inlined_kernel
def _observe(own: State, data: LaneData) -> None:
    memory, gains, visits = own.memory, flat(own.gains), flat(data.visits)
    for h in range(data.H):
        for lane in range(LANES):
            cell = flat(data.cells)[unsigned(h * LANES + lane)]
            place = unsigned(cell * LANES + lane)
            n = visits[place]
            slot = 2 * (h * _REMEMBERED + (n & (_REMEMBERED - 1)))
            if memory[unsigned(slot)] != n:
                memory[slot], memory[slot + 1] = n, _bonus(own, h, n)
            gains[place] = own.rewards[unsigned(cell)] + memory[unsigned(slot + 1)]
            own.is_visited[unsigned(cell)] = 1


@kernel
def _observe_and_replan(own: State, data: LaneData, out: LaneOutputs) -> None:
    _observe(own, data)
    S, A, H, one = data.S, data.A, data.H, splat(1.0)
    for h in range(H - 1, -1, -1):
        for s in range(S):
            best, choice = splat(-math.inf), splat(0.0)
            for a in range(A):
                cell = (h * S + s) * A + a
                q = splat(own.caps[unsigned(h)])
                if own.is_visited[unsigned(cell)]:
                    mean = splat(0.0)
                    if h < H - 1:
                        for following in range(S):
                            mean = mean + load(data.counts, cell * S + following) * load(
                                out.upper, (h + 1) * S + following
                            )
                        visits = load(data.visits, cell)
                        mean = mean / if_less(visits, one, one, visits)
                    uncapped = load(own.gains, cell) + mean
                    q = if_less(uncapped, q, uncapped, q)
                choice = if_less(best, q, splat(a), choice)
                best = if_less(best, q, q, best)
            store(out.upper, h * S + s, best)
            store(out.policy, h * S + s, choice)
