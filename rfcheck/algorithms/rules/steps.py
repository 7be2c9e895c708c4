"""What an engine calls on one run of a rule: `observe` after each episode or batch, and then `replan`."""

import math
from typing import Any

from rfcheck.algorithms.rules.estimates import Estimates, refresh_if_due
from rfcheck.algorithms.rules.layout import FREE, VISITS
from rfcheck.algorithms.rules.sweep import VISIT, Sweep, TaskCall, back_up, bound, run_task
from rfcheck.algorithms.state import RANDOMISED, Data, Outputs
from rfcheck.jit import inlined_kernel, kernel
from rfcheck.native.indexing import flat, unsigned
from rfcheck.native.structs import Floats1, Ints1, Struct

GREEDY, RANDOM_TIES, UNIFORM = range(3)
_WORK_PER_ENTRY = 0.6
_LEEWAY = 5  # counting takes no note of what a loop computes only once


class State(Struct):
    sweep: Sweep
    bounds: Floats1  # as in `layout.BOUNDS`
    has_bound: Ints1
    policy: int
    counts_arrivals: bool
    sweeps_every_episode: bool
    mixes_stages: bool  # the formulas of a visit do not read the stage
    # The work of one evaluation of each task.
    visit_work: float
    backup_work: float
    next_state_work: float
    bounds_work: float
    is_stale: bool = True


class PoolingState(State):
    estimates: Estimates


@kernel
def observe(state: State, data: Data, out: Outputs) -> None:
    """Evaluate the formulas that change only at a visit, for the cells just played."""
    sweep, steps, cells, width = state.sweep, data.steps, data.visits.size, data.S * data.A
    state.is_stale, sweep.of_pairs.episodes, end = True, data.episodes, 0
    while end < data.step_count:  # in blocks, so that what the cells have in common is computed once
        first, h = end, steps[unsigned(end), 0]
        while end < data.step_count and end - first < width and (state.mixes_stages or steps[unsigned(end), 0] == h):
            cell = _cell(data, end)
            sweep.visited_before[unsigned(steps[unsigned(end), 0] * data.S + steps[unsigned(end), 1])] = sweep.number
            sweep.scratch[unsigned(VISITS * width + end - first)] = flat(data.visits)[unsigned(cell)]
            end += 1
        run_task(sweep, VISIT, sweep.visit, sweep.of_pairs, h, first, end - first)
        for row in range(sweep.visit_rows):
            results, stored = (FREE + row) * width - first, (len(sweep.takes_max) + row) * cells
            for step in range(first, end):
                sweep.pairs[unsigned(stored + _cell(data, step))] = sweep.scratch[unsigned(results + step)]
    data.work += _work_of(sweep.visit, state.visit_work * data.step_count)


@inlined_kernel
def _work_of(call: TaskCall, usual: float) -> float:
    """That of a published formula, unless the compiled code has counted much more."""
    counted, call.compiled.work = call.compiled.work, 0
    return max(usual, counted - _LEEWAY * usual)


@inlined_kernel
def _cell(data: Data, step: int) -> int:
    steps, row = data.steps, unsigned(step)
    return (steps[row, 0] * data.S + steps[row, 1]) * data.A + steps[row, 2]


@kernel
def observe_and_refresh(state: PoolingState, data: Data, out: Outputs) -> None:
    """Refresh the estimates that are due."""
    state.is_stale |= state.sweeps_every_episode
    for step in range(data.step_count):
        h, s, a = data.steps[step, 0], data.steps[step, 1], data.steps[step, 2]
        if refresh_if_due(state.estimates, data, h, s, a):
            state.is_stale, state.sweep.visited_before[h * state.sweep.stride + s] = True, state.sweep.number


@kernel
def replan(state: State, data: Data, out: Outputs) -> None:
    """Sweep, unless nothing has changed, and fill in the outputs that are not the sweep's own tables."""
    sweep = state.sweep
    if state.is_stale:
        if state.counts_arrivals:
            _count_arrivals(sweep, data)
        back_up(sweep, data.episodes)
        for index in range(len(state.bounds)):
            state.bounds[index] = bound(sweep, index)
        data.work += _work_of(sweep.backup, state.backup_work * sweep.pairs_swept)
        data.work += _WORK_PER_ENTRY * sweep.entries_swept
        data.work += _work_of(sweep.next_states, state.next_state_work * data.H * data.S)
        data.work += _work_of(sweep.bounds, state.bounds_work)
        if state.policy != GREEDY:
            _mix(sweep, out, state.policy)
    state.is_stale = False
    out.error_bound = state.bounds[0] if state.has_bound[0] else math.nan
    out.gap_bound = state.bounds[1] if state.has_bound[1] else math.nan
    out.stop = state.has_bound[2] != 0 and state.bounds[2] != 0


@inlined_kernel
def arrivals_row(sweep: Any) -> int:
    """Where the counts of arrivals at each stage and state begin in `sweep.states`."""
    return len(sweep.states) - (sweep.H + 1) * sweep.S


@inlined_kernel
def _count_arrivals(sweep: Sweep, data: Data) -> None:
    first, seen, arrivals = flat(data.first), flat(data.seen), arrivals_row(sweep)
    for place in range(arrivals, len(sweep.states)):
        sweep.states[place] = 0.0
    for h in range(data.H):
        for cell in range(h * data.S * data.A, (h + 1) * data.S * data.A):
            for slot in range(first[cell], first[cell] + seen[cell]):
                sweep.states[arrivals + (h + 1) * data.S + data.successors[slot]] += data.counts[slot]


@inlined_kernel
def _mix(sweep: Sweep, out: Outputs, policy: int) -> None:
    A, states, mixture = sweep.A, sweep.H * sweep.S, flat(out.mixture)
    Q, V = sweep.pairs[sweep.greedy * states * A :], sweep.states[sweep.greedy * (states + sweep.S) :]
    for state in range(states):
        ties = 0
        for cell in range(unsigned(state * A), unsigned(state * A + A)):
            ties += policy == UNIFORM or Q[cell] == V[state]
        if ties > 1:
            sweep.policy[state] = RANDOMISED
            for cell in range(unsigned(state * A), unsigned(state * A + A)):
                mixture[cell] = 1 / ties if policy == UNIFORM or Q[cell] == V[state] else 0.0
