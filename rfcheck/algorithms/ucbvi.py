"""UCB-VI with the Hoeffding bonus, as in Wang's Lecture 9, "Exploration in Tabular MDPs", section 9.2.1."""

import math
from functools import partial
from typing import Any

import numpy as np

from rfcheck.algorithms.algorithm import (
    Algorithm,
    Formula,
    Guarantee,
    Guarantees,
    LaneForm,
    bonus_scale,
    inherited,
    variant_name,
)
from rfcheck.algorithms.parts import BoundPart, Cell, Part, bind, evaluate, move_to, scaled
from rfcheck.algorithms.state import Data, Outputs, cap_unvisited, cell_of, empirical_mean, empirical_variance
from rfcheck.algorithms.ucbvi_lanes import lane_form
from rfcheck.arrays import Floats
from rfcheck.jit import inlined_kernel, kernel
from rfcheck.native.indexing import flat, unsigned
from rfcheck.native.structs import Floats3, Struct
from rfcheck.native.user_code import may_read

SOURCE = "Wang, Lecture 9"


def bonus(c: Any) -> float:
    """b = H·√(L/n), with L = log(SAHK/δ)."""
    return c.H * math.sqrt(math.log(c.S * c.A * c.H * c.K / c.delta) / c.n)


def cap(c: Any) -> float:
    """Q̂ ≤ H."""
    return c.H


def regret_bound(c: Any) -> float:
    """2H²S·√(AK·log(SAH²K²)): Theorem 1 as stated."""
    return 2 * c.H**2 * c.S * math.sqrt(c.A * c.K * math.log(c.S * c.A * c.H**2 * c.K**2))


def regret_delta(c: Any) -> float:
    """δ = 1/(KH), which the proof of Theorem 1 chooses."""
    return 1 / (c.K * c.H)


OPTIMISM = Guarantee("optimism", source=f"{SOURCE}, Lemmas 3 and 4")
REGRET = Guarantee("regret", regret_bound, delta=regret_delta, in_expectation=True, source=f"{SOURCE}, Theorem 1")
_PUBLISHED = Part("bonus", bonus, "variance"), Part("cap", cap)


class State(Struct):
    cell: Cell
    bonus: BoundPart
    cap: BoundPart
    caps: Floats3
    reads_variance: bool
    started: bool = False


def UCBVI(
    bonus: Formula | None = None,
    cap: Formula | None = None,
    *,
    name: str | None = None,
    scale: float = 1.0,
    guarantees: Guarantees | None = None,
) -> Algorithm:
    """Q̂ = min(cap(c), r + scale·bonus(c) + p̂·V̂′), played greedily. An unvisited pair takes the cap.

    A part left out is the published one. The bonus may read `c.variance`, the variance of V̂′ under p̂.
    """
    parts = {
        "bonus": _PUBLISHED[0] if bonus is None else Part("bonus", bonus, "variance"),
        "cap": _PUBLISHED[1] if cap is None else Part("cap", cap),
    }
    scale = bonus_scale(scale)
    is_published = bonus is None and cap is None and scale == 1
    return Algorithm(
        name=variant_name("ucbvi", name, scale, bonus, cap),
        start=partial(_start, parts),
        observe=_observe,
        replan=_replan,
        lanes=None if parts["bonus"].reads_variance or may_read(parts["cap"].function, "n") else _lanes,
        outputs=frozenset({"upper", "q_upper", "width"}),
        guarantees=inherited([OPTIMISM], [REGRET], guarantees, is_published=is_published),
        count_based=True,
        takes_told_sizes=True,
        scale=scale,
        description="UCB-VI with the Hoeffding bonus H·√(L/n)" if is_published else "A variant of UCB-VI",
    )


def _start(parts: dict[str, Part], data: Data) -> State:
    return State(**bind(data, **parts), caps=np.empty_like(data.visits), reads_variance=parts["bonus"].reads_variance)


def _lanes(own: State) -> LaneForm | None:
    return lane_form(own.bonus, own.caps[:, 0, 0])


@kernel
def _observe(own: State, data: Data, out: Outputs) -> None:
    for step in range(data.step_count):
        h, s, a = data.steps[step, 0], data.steps[step, 1], data.steps[step, 2]
        move_to(own.cell, h, s, a, data.visits[h, s, a])
        own.caps[h, s, a] = evaluate(own.cap)
        if not own.reads_variance:
            out.width[h, s, a] = scaled(data.scale, evaluate(own.bonus))


@kernel
def _begin(own: State, data: Data, out: Outputs) -> None:
    own.started = True
    for h in range(data.H):
        move_to(own.cell, h, 0, 0, 1.0)
        cap_unvisited(data, out, own.caps, h, evaluate(own.cap))


@kernel
def _variance_bonus(own: State, h: int, s: int, a: int, later: Floats, mean: float) -> float:
    data = own.cell.data
    move_to(own.cell, h, s, a, data.visits[h, s, a])
    own.cell.c.variance = empirical_variance(data, h, s, a, later, mean)
    return scaled(data.scale, evaluate(own.bonus))


@kernel
def _replan(own: State, data: Data, out: Outputs) -> None:
    if not own.started:
        _begin(own, data, out)
    if own.reads_variance:
        _back_up(own, data, out, True)
    else:
        _back_up(own, data, out, False)


@inlined_kernel
def _back_up(own: State, data: Data, out: Outputs, reads_variance: bool) -> None:
    S, A, H = data.S, data.A, data.H
    caps, visits, rewards = flat(own.caps), flat(data.visits), flat(data.rewards)
    width, Q = flat(out.width), flat(out.q_upper)
    for h in range(H - 1, -1, -1):
        later = out.upper[h + 1]
        for s in range(S):
            best, choice = -math.inf, 0
            for a in range(A):
                cell = cell_of(data, h, s, a)
                q = caps[cell]
                if visits[cell] > 0:
                    mean = empirical_mean(data, h, s, a, later) if h < H - 1 else 0.0
                    if reads_variance:
                        width[cell] = _variance_bonus(own, h, s, a, later, mean)
                    q = min(q, rewards[cell] + width[cell] + mean)
                Q[cell] = q
                choice = a if q > best else choice
                best = max(best, q)
            flat(out.upper)[unsigned(h * S + s)], flat(out.policy)[unsigned(h * S + s)] = best, choice


BUILT_IN = (UCBVI(),)
