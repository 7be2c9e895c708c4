"""RF-Express and RF-UCRL as their authors ran them for their figures. They claim nothing.

Unlike in the theorems, an unvisited pair takes the bonus of β(0) over a count of 1, plus the mean next value.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from rfcheck.algorithms import rf_express, rf_ucrl, tallies
from rfcheck.algorithms.algorithm import Algorithm, Formula
from rfcheck.algorithms.parts import BoundPart, Cell, Part, bind, evaluate, move_to
from rfcheck.algorithms.state import RANDOMISED, Data, Outputs, cell_of, empirical_mean
from rfcheck.arrays import Floats
from rfcheck.jit import inlined_kernel, kernel
from rfcheck.native.indexing import flat, unsigned
from rfcheck.native.structs import Floats1, Floats2, Floats3, Ints2, Struct

CHAIN_DISCOUNT = 0.99


def _root_bonus(c: Any) -> float:
    return c.H * math.sqrt(c.beta / c.n)


def _chain_bonus(c: Any) -> float:
    """γσ·√(β/n), where σ also counts this stage's reward."""
    return CHAIN_DISCOUNT * (1 - CHAIN_DISCOUNT ** (c.H - c.h)) / (1 - CHAIN_DISCOUNT) * math.sqrt(c.beta / c.n)


def _chain_growth(c: Any) -> float:
    return CHAIN_DISCOUNT


def _no_cap(c: Any) -> float:
    return math.inf


class State(Struct):
    cell: Cell
    beta: BoundPart
    bonus: BoundPart
    counts: Data  # the run's own, or with one stage those pooled over stages
    bonuses: Floats3
    first_bonuses: Floats1  # of an unvisited pair, by stage
    is_known: Ints2  # whether any action of the state has been played
    best: Floats2
    row: Floats1
    growth: float
    cap: float
    is_pooled: bool
    breaks_ties_at_random: bool


def _start(parts: dict[str, Part], growth: Formula, cap: Formula, pooled: bool, random: bool, data: Data) -> State:
    own = State(
        **bind(data, **parts),
        counts=tallies.blank_tally(data, 1, math.inf) if pooled else data,
        bonuses=np.zeros_like(data.visits),
        first_bonuses=np.zeros(data.H),
        is_known=np.zeros((data.H, data.S), np.int64),
        best=np.zeros((data.H + 1, data.S)),
        row=np.zeros(data.A),
        growth=growth(data),
        cap=cap(data),
        is_pooled=pooled,
        breaks_ties_at_random=random,
    )
    own.first_bonuses[:] = [_bonus(own, h, 0.0) for h in range(data.H)]
    return own


@kernel
def _bonus(own: State, h: int, n: float) -> float:
    move_to(own.cell, h, -1, -1, n)
    own.cell.c.n = n
    own.cell.c.beta = evaluate(own.beta)
    own.cell.c.n = max(n, 1.0)
    return evaluate(own.bonus)


@kernel
def _observe(own: State, data: Data, out: Outputs) -> None:
    if own.is_pooled:
        _pool(own, data)
        return
    for step in range(data.step_count):
        h, s, a = data.steps[step, 0], data.steps[step, 1], data.steps[step, 2]
        own.bonuses[h, s, a], own.is_known[h, s] = _bonus(own, h, data.visits[h, s, a]), 1


@kernel
def _pool(own: State, data: Data) -> None:
    tallies.clear(own.counts)
    for s in range(data.S):
        for a in range(data.A):
            for h in range(data.H):
                for slot in range(data.first[h, s, a], data.first[h, s, a] + data.seen[h, s, a]):
                    tallies.add(own.counts, 0, s, a, data.successors[slot], data.counts[slot])
            for h in range(data.H if own.counts.visits[0, s, a] > 0 else 0):
                own.bonuses[h, s, a], own.is_known[h, s] = _bonus(own, h, own.counts.visits[0, s, a]), 1


@inlined_kernel
def _back_up(own: State, out: Outputs, h: int, s: int, unvisited: float, later: Floats) -> float:
    counts, stage, best, choice = own.counts, 0 if own.is_pooled else h, -math.inf, 0
    for a in range(counts.A):
        w = unvisited
        if flat(counts.visits)[cell_of(counts, stage, s, a)] > 0:
            w = flat(own.bonuses)[cell_of(counts, h, s, a)]
            w = own.cap if w >= own.cap else min(own.cap, w + own.growth * empirical_mean(counts, stage, s, a, later))
        own.row[unsigned(a)] = w
        choice = a if w > best else choice
        best = max(best, w)
    flat(out.policy)[unsigned(h * counts.S + s)] = choice
    if own.breaks_ties_at_random:
        _share_ties(own, out, h, s, best)
    return best


@inlined_kernel
def _share_ties(own: State, out: Outputs, h: int, s: int, best: float) -> None:
    ties = 0
    for w in own.row:
        ties += w == best
    if ties > 1:
        out.policy[h, s] = RANDOMISED
        for a in range(len(own.row)):
            flat(out.mixture)[cell_of(own.counts, h, s, a)] = (own.row[unsigned(a)] == best) / ties


@kernel
def _replan(own: State, data: Data, out: Outputs) -> None:
    mean, is_first = 0.0, data.episodes == 0
    for h in range(data.H - 1, -1, -1):
        unvisited, total = min(own.cap, own.first_bonuses[h] + own.growth * mean), 0.0
        values, later, is_known = own.best[h], own.best[h + 1], own.is_known[h]
        for s in range(len(values)):
            values[s] = unvisited
        for s in range(len(values)):
            # All the actions of an unknown state tie, so its policy stays as it was first set.
            if is_known[s] or is_first:
                values[s] = _back_up(own, out, h, s, unvisited, later)
                total += values[s] - unvisited
        mean = unvisited + total / data.S
    out.error_bound = own.best[0, data.start]


def _plotted(
    name: str, beta: Formula, bonus: Formula, growth: Formula, cap: Formula, *, pooled: bool, random_ties: bool
) -> Algorithm:
    parts = {"beta": Part("beta", beta), "bonus": Part("bonus", bonus, "beta")}
    return Algorithm(
        name=name,
        start=partial(_start, parts, growth, cap, pooled, random_ties),
        observe=_observe,
        replan=_replan,
        outputs=frozenset({"error_bound"}),
        rewards="hidden",
        count_based=True,
    )


_EXPRESS = rf_express.beta, rf_express.bonus, rf_express.growth
_ROOT = rf_express.beta, _root_bonus, rf_ucrl.growth
ROOMS = (
    _plotted("RF-Express, uncapped", *_EXPRESS, _no_cap, pooled=False, random_ties=False),
    _plotted("RF-UCRL, uncapped", *_ROOT, _no_cap, pooled=False, random_ties=False),
    _plotted("RF-Express as printed", *_EXPRESS, rf_express.cap, pooled=False, random_ties=True),
)
CHAIN = _plotted("RF-UCRL as coded", rf_ucrl.beta, _chain_bonus, _chain_growth, _no_cap, pooled=True, random_ties=True)
