"""The exact engine with runs of a rule side by side in vector lanes.

The lanes play every episode. Each also has an ordinary `Simulation` that is brought up to date whenever a monitor has
a step to take, so claims need no second form, and a run comes out bit for bit as it would alone.
"""

import math
from collections.abc import Sequence
from typing import Any, Protocol, cast

import numpy as np

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.algorithms.rules.layout import BOUNDS, FREE, VISITS
from rfcheck.algorithms.rules.runner import Runner
from rfcheck.algorithms.rules.steps import arrivals_row
from rfcheck.algorithms.rules.sweep import VISIT, LaneSweep, SmallInts2, back_up, bound, run_task
from rfcheck.arrays import Floats
from rfcheck.engine import compiled
from rfcheck.engine.executor import raise_if_cancelled
from rfcheck.engine.settings import Settings, episode_work
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run, count_of, place_of, row_of
from rfcheck.jit import inlined_kernel, kernel
from rfcheck.mdp.model import MDP
from rfcheck.mdp.successors import entry_rows
from rfcheck.native.calls import CallbackFailed, invoke
from rfcheck.native.compiler.runtime import Failed
from rfcheck.native.indexing import flat, unsigned
from rfcheck.native.structs import Floats1, Floats2, Ints1, Struct, Words1
from rfcheck.native.vectors import (
    LANES,
    count_less,
    count_of_four_up_to,
    draw_uniforms,
    if_less,
    lane_table,
    load,
    store,
)
from rfcheck.shadowing.fallback import Mismatch

_LEAST_RUNS = LANES // 4
_LEAST_EPISODES = 5000  # shorter runs are done before the lanes are set up
_MOST_VISITS = 2**31 - 1
_MOST_COUNTS = 50_000
_SLICE = 2e8
SPEED_UP = 4  # about how much less work an episode takes here


class Guard(Protocol):
    """What lets a monitor sit out the episodes between its steps: until then, it needs only the least upper values."""

    def lower_bounds(self) -> Floats | None:
        """(H, S): it must take a step as soon as an upper value is below this. None once it never needs another."""

    def next_look(self) -> float:
        """The episode at which it must take one anyway."""

    def skipped(self, lowest: Floats) -> None:
        """Take note of the (H, S) least upper values so far."""


class Lanes(Struct):
    sweep: LaneSweep
    # By stage, and by entry of the true model's lists. They are the sweep's own, unless it pools the stages.
    visits: SmallInts2
    counts: SmallInts2
    first: Ints1
    lengths: Ints1
    successors: Ints1
    model_stride: int  # rows of `cumulative` from one stage to the next
    cumulative: Floats2  # by row of the model, without each row's last entry, and padded with ∞ to a multiple of 4
    random: Words1  # four words by lane
    draws: Floats1
    states: Ints1
    cells: Ints1
    slots: Ints1
    counts_arrivals: bool
    upper: int  # the first row of the upper values in the sweep's states
    least_upper: Floats2  # it has no rows if no monitor needs them
    lowest: Floats2
    may_stop: Floats2  # one row: 0 in a lane whose stop is awaited, else ∞
    episodes: int = 0


def suits(algorithm: Algorithm, mdp: MDP, settings: Settings, runs: int = LANES) -> bool:
    """Whether lanes may pay off for this many runs. The rule can still turn out to run in Python."""
    return (
        algorithm.has_lanes
        and settings.engine == "exact"
        and runs >= _LEAST_RUNS
        and _LEAST_EPISODES <= settings.last_episode <= _MOST_VISITS // (mdp.H if algorithm.pooled else 1)
        and len(mdp.lists.states) * mdp.H <= _MOST_COUNTS * mdp.lists.stages
        and np.diff(mdp.lists.offsets).max() * (len(mdp.lists.offsets) - 1) <= _MOST_COUNTS * LANES
        and (mdp.stationary or not algorithm.pooled)
        and not (algorithm.learns_rewards and mdp.noisy_rewards)
    )


def form_of(simulation: Simulation) -> Runner | None:
    """The rule of a run at episode 0, if it can be played side by side."""
    runner = simulation.learner
    if not isinstance(runner, Runner) or not simulation.algorithm.has_lanes or runner.runs_in_python:
        return None
    return None if simulation.algorithm.learns_rewards and runner.layout.rules.backs_up_unvisited else runner


def _runner_of(simulation: Simulation) -> Runner:
    return cast(Runner, simulation.learner)


def advance_together(simulations: Sequence[Simulation], guards: Sequence[Sequence[Guard]]) -> bool:
    """Play up to LANES new runs to their end. If this gives False, they are spoilt, and must be played afresh alone."""
    first = simulations[0]
    if form_of(first) is None:
        return False
    lanes = _blank_lanes(simulations, any(guards))
    try:
        while live := [lane for lane, simulation in enumerate(simulations) if not simulation.ended]:
            raise_if_cancelled()
            _advance_to_next_look(lanes, simulations, guards, live)
    except (Failed, CallbackFailed, LookupError, ValueError) as error:  # alone, the run names the cell
        if isinstance(fault := _runner_of(first).explain(error), (Mismatch, KeyboardInterrupt)):
            raise fault from None
        return False
    return True


def _advance_to_next_look(
    lanes: Lanes, simulations: Sequence[Simulation], guards: Sequence[Sequence[Guard]], live: list[int]
) -> None:
    first, cost = simulations[0], episode_work(simulations[0].mdp) / SPEED_UP
    until = float(min(first.settings.last_episode, lanes.episodes + 1 + _SLICE / cost / LANES))
    lanes.least_upper[:], lanes.may_stop[:] = -math.inf, math.inf
    lanes.may_stop[0, live] = 0.0 if first.algorithm.stops else math.inf
    for lane in live:
        for guard in guards[lane]:
            if (least_upper := guard.lower_bounds()) is not None:
                np.maximum(lanes.least_upper[:, lane], least_upper.ravel(), out=lanes.least_upper[:, lane])
                until = min(until, guard.next_look())
    play(lanes, max(math.ceil(until), lanes.episodes + 1))
    bounds = lanes.sweep.scratch[:: first.mdp.S * first.mdp.A][FREE : FREE + len(BOUNDS)]
    for lane in live:
        simulation = simulations[lane]
        for guard in guards[lane]:
            guard.skipped(lanes.lowest[:, lane].reshape(first.mdp.H, -1))
        work = simulation.data.work + cost * (lanes.episodes - simulation.data.episodes)
        hand_over_counts(lanes, lane, simulation.run)
        _runner_of(simulation).take_lane(lanes.sweep, lane, bounds[:, lane])
        compiled.replan_and_watch(simulation.run)
        simulation.data.work = work


def _blank_lanes(simulations: Sequence[Simulation], is_guarded: bool) -> Lanes:
    runner, mdp, model = _runner_of(simulations[0]), simulations[0].mdp, simulations[0].run.true_model
    lists, rules, repeats = mdp.lists, runner.layout.rules, mdp.H // mdp.lists.stages
    rows, seen = entry_rows(lists), np.tile(np.diff(lists.offsets), repeats)
    cumulative = np.full((len(lists.offsets) - 1, 4 * math.ceil(seen.max() / 4)), math.inf)
    cumulative[rows, np.arange(len(rows)) - lists.offsets[rows]] = model.cumulative
    cumulative[np.arange(len(cumulative)), np.diff(lists.offsets) - 1] = math.inf

    def blank_counts() -> dict[str, Any]:
        return {"visits": lane_table(len(seen), 0, np.int32), "counts": lane_table(seen.sum(), 0, np.int32)}

    entries: dict[str, Any] = {"first": np.cumsum(seen) - seen, "successors": np.tile(lists.states, repeats)}
    counts = blank_counts()
    pooled = blank_counts() if rules.pooled else counts
    guarded_rows = mdp.H * mdp.S * is_guarded
    return Lanes(
        sweep=runner.side_by_side(**pooled, **entries, seen=np.zeros_like(seen), rewards=model.rewards.ravel()),
        **counts,
        **entries,
        lengths=seen,
        model_stride=0 if repeats > 1 else mdp.S * mdp.A,
        cumulative=cumulative[:, : 4 * max(1, math.ceil((seen.max() - 1) / 4))].copy(),
        random=np.array([simulations[lane % len(simulations)].run.random for lane in range(LANES)]).T.ravel(),
        draws=np.zeros(LANES),
        states=np.zeros(LANES, np.int64),
        cells=np.zeros(LANES, np.int64),
        slots=np.zeros(LANES, np.int64),
        counts_arrivals=runner.layout.counts_arrivals,
        upper=list(rules.tables).index(rules.outputs.get("upper", rules.greedy)) * (mdp.H + 1) * mdp.S,
        least_upper=lane_table(guarded_rows),
        lowest=lane_table(guarded_rows, math.inf),
        may_stop=lane_table(1),
    )


@kernel
def play(lanes: Lanes, until: int) -> None:
    """Play on to this episode, until an upper value falls below its lower bound, or until a run stops."""
    sweep, events = lanes.sweep, 0
    while lanes.episodes < until and events == 0:
        for lane in range(LANES):
            lanes.states[lane] = sweep.start
        for h in range(sweep.H):
            _play_stage(lanes, h)
            _observe_stage(lanes, h)
        lanes.episodes += 1
        back_up(sweep, lanes.episodes)
        events = count_less(load(lanes.may_stop, 0), bound(sweep, 2))
        for row in range(len(lanes.least_upper)):
            upper, lowest = load(sweep.states, lanes.upper + row), load(lanes.lowest, row)
            store(lanes.lowest, row, if_less(upper, lowest, upper, lowest))
            events += count_less(upper, load(lanes.least_upper, row))


@inlined_kernel
def _play_stage(lanes: Lanes, h: int) -> None:
    S, A, width = lanes.sweep.S, lanes.sweep.A, lanes.cumulative.shape[1]
    policy, visits, counts = flat(lanes.sweep.policy), flat(lanes.visits), flat(lanes.counts)
    states, cells, slots, draws, first = lanes.states, lanes.cells, lanes.slots, lanes.draws, lanes.first
    cumulative, successors, counted = flat(lanes.cumulative), lanes.successors, lanes.sweep.scratch[VISITS * S * A]
    unstored_rows = h * (S * A - lanes.model_stride)
    draw_uniforms(lanes.random, draws)
    for lane in range(LANES):  # short loops, so that the processor overlaps the lanes
        state = h * S + states[lane]
        cell = cells[lane] = state * A + policy[unsigned(state * LANES + lane)]
        slots[lane] = first[unsigned(cell)]
    for column in range(0, width, 4):
        for lane in range(LANES):
            slots[lane] += count_of_four_up_to(cumulative, (cells[lane] - unstored_rows) * width + column, draws[lane])
    for lane in range(LANES):
        cell, slot = cells[lane], slots[lane]
        states[lane] = successors[unsigned(slot)]
        counts[unsigned(slot * LANES + lane)] += 1
        n = visits[unsigned(cell * LANES + lane)] + 1
        visits[unsigned(cell * LANES + lane)], counted[lane] = n, n
        if n == 1:
            _discover(lanes, h, cell)


@kernel
def _discover(lanes: Lanes, h: int, cell: int) -> None:
    sweep = lanes.sweep
    row = cell - h * (sweep.S - sweep.stride) * sweep.A
    sweep.visited_before[row // sweep.A], sweep.seen[row] = 1, lanes.lengths[cell]


@inlined_kernel
def _observe_stage(lanes: Lanes, h: int) -> None:
    sweep, width = lanes.sweep, lanes.sweep.S * lanes.sweep.A
    run_task(sweep, VISIT, sweep.visit, sweep.of_pairs, h, 0, 1)
    for row in range(sweep.visit_rows):
        results, first = sweep.scratch[(FREE + row) * width], (len(sweep.takes_max) + row) * sweep.H * width
        for lane in range(LANES):
            flat(sweep.pairs)[unsigned((first + lanes.cells[lane]) * LANES + lane)] = results[lane]
    if sweep.stride == 0:
        earlier_slots = lanes.first[unsigned(h * width)]
        for lane in range(LANES):
            flat(sweep.visits)[unsigned((lanes.cells[lane] - h * width) * LANES + lane)] += 1
            flat(sweep.counts)[unsigned((lanes.slots[lane] - earlier_slots) * LANES + lane)] += 1
    if lanes.counts_arrivals:
        first = arrivals_row(sweep) + (h + 1) * sweep.S
        for lane in range(LANES):
            flat(sweep.states)[unsigned((first + lanes.states[lane]) * LANES + lane)] += 1


@kernel
def hand_over_counts(lanes: Lanes, lane: int, run: Run) -> None:
    """Give the run what its lane has seen since it last looked, as one batch."""
    model, data = run.true_model, run.data
    data.step_count = 0
    for h in range(model.H):
        for s in range(model.S):
            for a in range(model.A):
                row = row_of(model, h, s, a)
                new_visits = lanes.visits[(h * model.S + s) * model.A + a, lane] - data.visits[h, s, a]
                for entry in range(model.offsets[row], model.offsets[row + 1] if new_visits else 0):
                    times = lanes.counts[place_of(run, h, entry), lane] - count_of(run, h, s, a, entry)
                    if times > 0:
                        compiled.record(run, h, s, a, entry, times)
                if new_visits:
                    compiled.visit(run, h, s, a, -1, new_visits, compiled.NO_NOISE)
    data.episodes = lanes.episodes
    invoke(run.observe)
