"""The backward pass of every rule. It is compiled twice: for one run, and for several side by side in vector lanes."""

import math
from typing import Annotated, Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from rfcheck.algorithms.rules.block import Block
from rfcheck.algorithms.rules.layout import FREE, NOISE, REWARD, REWARD_VARIANCE, VISITS
from rfcheck.jit import inlined_kernel, kernel
from rfcheck.native.calls import Call, invoke
from rfcheck.native.compiler.runtime import Watch
from rfcheck.native.indexing import unsigned
from rfcheck.native.streams import normal
from rfcheck.native.structs import Floats1, Floats2, Ints1, Ints2, Struct, Words1
from rfcheck.native.vectors import if_less, load, may_differ, same_in_each_lane, store
from rfcheck.shadowing.shadow import take_step

SmallInts2 = Annotated[NDArray[np.int32], types.int32[:, ::1]]
VISIT, BACKUP, NEXT_STATES, BOUNDS = 1, 2, 3, 4
_ROUNDING = 1e-15  # a variance of rewards in [0, 1] below this is 0


class TaskCall(Struct):
    """A task's formulas: in Python, or compiled. With neither, it has none."""

    python: Call
    compiled: Watch
    has_formulas: bool


class _Sweep(Struct):
    S: int
    A: int
    H: int
    start: int
    lanes: int
    # The estimates. A pair's row is (h·stride + s)·A + a, where the stride is 0 if stages are pooled and else S.
    stride: int
    first: Ints1
    seen: Ints1
    successors: Ints1
    # By row ÷ A: the number of the sweep that follows the state's last visit. With 0 it keeps its first values.
    visited_before: Ints1
    reward_stride: int
    rewards: Floats1
    reward_squares: Floats1
    random: Words1
    # What to compute.
    moments: Ints2  # as in `Layout`
    takes_max: Ints1  # by table
    greedy: int
    visit_rows: int
    reads_rewards: bool
    learns_rewards: bool
    draws_noise: bool
    backs_up_unvisited: bool
    has_infinity: bool
    is_repeatable: bool  # the same estimates and later values give the same values
    of_pairs: Block
    of_states: Block
    visit: TaskCall
    backup: TaskCall
    next_states: TaskCall
    bounds: TaskCall
    number: int = 1  # of the next sweep
    running: int = 0  # which task, so that a failure can be explained
    pairs_swept: int = 0
    entries_swept: int = 0


class Sweep(_Sweep):
    """One run. `pairs`, `states` and `scratch` are the blocks' tables, with their rows end to end."""

    visits: Floats1
    counts: Floats1
    pairs: Floats1
    states: Floats1
    scratch: Floats1
    policy: Ints1


class LaneSweep(_Sweep):
    """Several runs. The last axis is the lane. Once any lane has visited a row, it lists every possible successor."""

    visits: SmallInts2
    counts: SmallInts2
    pairs: Floats2
    states: Floats2
    scratch: Floats2
    policy: SmallInts2


@inlined_kernel
def run_task(sweep: Any, task: int, call: TaskCall, block: Block, h: int, first: int, count: int) -> None:
    """Have a task's formulas evaluated on `count` items from `first`, if it has any."""
    if call.has_formulas:
        block.h, block.first, block.count, sweep.running = h, first * sweep.lanes, count * sweep.lanes, task
        if call.python.callback:
            invoke(call.python)
        else:
            take_step(call.compiled, int(block.episodes))
        sweep.running = 0


@kernel
def back_up(sweep: Any, episodes: int) -> None:
    """Recompute the tables and the greedy policy, and leave the bounds in the scratch table."""
    S, A = sweep.S, sweep.A
    sweep.of_pairs.episodes = sweep.of_states.episodes = episodes
    sweep.pairs_swept = sweep.entries_swept = 0
    has_changed = False  # the next stage's values. While they stand, as under a cap, only visited states can change
    for h in range(sweep.H - 1, -1, -1):
        run_task(sweep, NEXT_STATES, sweep.next_states, sweep.of_states, h, (h + 1) * S, S)
        since = sweep.number if sweep.is_repeatable and not has_changed else 1
        end, has_changed = 0, False
        while end < S:
            first = end
            while end < S and sweep.visited_before[unsigned(h * sweep.stride + end)] >= since:
                end += 1
            if end > first:
                _gather(sweep, h, first * A, (end - first) * A)
                run_task(sweep, BACKUP, sweep.backup, sweep.of_pairs, h, (h * S + first) * A, (end - first) * A)
                has_changed |= _reduce(sweep, h * S + first, h * S + end)
            end += 1
    sweep.number += 1
    store(sweep.scratch, VISITS * S * A, float(episodes))
    run_task(sweep, BOUNDS, sweep.bounds, sweep.of_states, 0, sweep.start, 1)


@inlined_kernel
def bound(sweep: Any, index: int) -> Any:
    """One of `layout.BOUNDS`, after `back_up`."""
    return load(sweep.scratch, (FREE + index) * sweep.S * sweep.A)


@inlined_kernel
def _gather(sweep: Any, h: int, first: int, count: int) -> None:
    """Put what the formulas read of these pairs of a stage into the scratch table."""
    scratch, width, row = sweep.scratch, sweep.S * sweep.A, h * sweep.stride * sweep.A + first
    visits, rewards, firsts, lengths = sweep.visits, sweep.rewards, sweep.first, sweep.seen
    rows = sweep.counts, sweep.successors, sweep.states, sweep.has_infinity
    paid, zero = h * sweep.reward_stride * sweep.A + first, same_in_each_lane(scratch, 0.0)
    sweep.pairs_swept += count
    reads_rewards, skips_unvisited = sweep.reads_rewards, not sweep.backs_up_unvisited
    for m in range(len(sweep.moments)):
        table, means, variances = sweep.moments[m, 0], sweep.moments[m, 1] * width, sweep.moments[m, 2] * width
        later, entries = (table * (sweep.H + 1) + h + 1) * sweep.S, 0
        is_zero = h == sweep.H - 1 and table < len(sweep.takes_max)  # a table is 0 after the last stage
        for i in range(count):
            n, mean, variance = load(visits, row + i), zero, zero
            store(scratch, VISITS * width + i, n)
            slot, seen = firsts[unsigned(row + i)], lengths[unsigned(row + i)]
            if seen == 0 and skips_unvisited:
                continue
            if reads_rewards:
                store(scratch, REWARD * width + i, load(rewards, paid + i))
            if seen > 0 and not is_zero:
                n, entries = if_less(n, 1.0, 1.0, n), entries + seen
                mean = _weighted_sum(rows, slot, seen, later) / n
                if variances >= 0:
                    variance = if_less(mean, math.inf, _squared_deviations(rows, slot, seen, later, mean) / n, math.inf)
            store(scratch, means + i, mean)
            if variances >= 0:
                store(scratch, variances + i, variance)
        sweep.entries_swept += entries if variances < 0 else 2 * entries
        if sweep.backs_up_unvisited:
            _moments_of_uniform_rows(sweep, count, later, means, variances)
    for i in range(count if sweep.learns_rewards else 0):
        spread = load(sweep.reward_squares, paid + i) - load(sweep.rewards, paid + i) ** 2
        store(scratch, REWARD_VARIANCE * width + i, spread if spread > _ROUNDING else 0.0)
    for i in range(count if sweep.draws_noise else 0):
        store(scratch, NOISE * width + i, normal(sweep.random))


@inlined_kernel
def _weighted_sum(rows: Any, first: int, seen: int, later: int) -> Any:
    """Σ count·value over a row, with the values from `later` on, and 0·∞ = 0."""
    counts, successors, states, has_infinity = rows
    total = zero = same_in_each_lane(states, 0.0)
    if has_infinity:
        for slot in range(first, first + seen):
            times = load(counts, slot)
            total = total + if_less(zero, times, times * load(states, later + successors[unsigned(slot)]), zero)
    else:
        for slot in range(first, first + seen):
            total = total + load(counts, slot) * load(states, later + successors[unsigned(slot)])
    return total


@inlined_kernel
def _squared_deviations(rows: Any, first: int, seen: int, later: int, mean: Any) -> Any:
    counts, successors, states, has_infinity = rows
    total = zero = same_in_each_lane(states, 0.0)
    if has_infinity:
        for slot in range(first, first + seen):
            times, gap = load(counts, slot), load(states, later + successors[unsigned(slot)]) - mean
            total = total + if_less(zero, times, times * (gap * gap), zero)
    else:
        for slot in range(first, first + seen):
            gap = load(states, later + successors[unsigned(slot)]) - mean
            total = total + load(counts, slot) * (gap * gap)
    return total


@inlined_kernel
def _moments_of_uniform_rows(sweep: Any, count: int, later: int, means: int, variances: int) -> None:
    total = spread = same_in_each_lane(sweep.states, 0.0)
    for s in range(sweep.S):
        total = total + load(sweep.states, later + s)
    mean = total / float(sweep.S)
    for s in range(sweep.S if variances >= 0 else 0):
        gap = load(sweep.states, later + s) - mean
        spread = spread + gap * gap
    variance = if_less(mean, math.inf, spread / float(sweep.S), math.inf)
    for place, value in (means, mean), (variances, variance):
        for i in range(count if place >= 0 else 0):
            n = load(sweep.scratch, VISITS * sweep.S * sweep.A + i)
            store(sweep.scratch, place + i, if_less(n, 1.0, value, load(sweep.scratch, place + i)))


@inlined_kernel
def _reduce(sweep: Any, first: int, end: int) -> bool:
    """The greedy action and each table's value, at these states, and whether a value changed. Ties go to the first."""
    A, pairs, cells, values = sweep.A, sweep.pairs, sweep.H * sweep.S * sweep.A, (sweep.H + 1) * sweep.S
    greedy, states, policy, has_changed = sweep.greedy, sweep.states, sweep.policy, False
    for state in range(first, end):
        best, choice = load(pairs, greedy * cells + state * A), same_in_each_lane(pairs, 0.0)
        for a in range(1, A):
            q = load(pairs, greedy * cells + state * A + a)
            best, choice = if_less(best, q, q, best), if_less(best, q, float(a), choice)
        has_changed |= may_differ(load(states, greedy * values + state), best)
        store(states, greedy * values + state, best)
        store(policy, state, choice)
    for table in range(len(sweep.takes_max)):
        for state in range(first, first if table == greedy else end):
            value, choice = load(pairs, table * cells + state * A), load(policy, state)
            for a in range(1, A):
                q = load(pairs, table * cells + state * A + a)
                value = if_less(value, q, q, value) if sweep.takes_max[table] else if_less(choice, float(a), value, q)
            has_changed |= may_differ(load(states, table * values + state), value)
            store(states, table * values + state, value)
    return has_changed
