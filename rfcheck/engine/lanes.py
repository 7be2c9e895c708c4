"""The exact engine with runs side by side in vector lanes.

The lanes play every episode. Each also has an ordinary `Simulation` that is brought up to date whenever a monitor has
to look, so claims need no second form, and a run comes out bit for bit as it would alone.
"""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from rfcheck.algorithms.algorithm import Algorithm, LaneForm
from rfcheck.algorithms.lane_state import LaneData, LaneOutputs, lane_table
from rfcheck.algorithms.parts import BadPart
from rfcheck.arrays import Floats
from rfcheck.engine import compiled
from rfcheck.engine.executor import raise_if_cancelled
from rfcheck.engine.settings import Settings, episode_work
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run, count_of, row_of
from rfcheck.jit import inlined_kernel, kernel
from rfcheck.mdp.model import MDP
from rfcheck.mdp.successors import entry_rows
from rfcheck.native.calls import Call, Routine, invoke
from rfcheck.native.indexing import flat, unsigned
from rfcheck.native.streams import step
from rfcheck.native.structs import Floats1, Floats2, Ints1, Ints2, Struct, Words1
from rfcheck.native.vectors import LANES, count_less, if_less, load, splat, store

_LEAST_RUNS = LANES // 4
_LEAST_EPISODES = 5000  # shorter runs are done before the lanes are set up
_MOST_EPISODES = 2**31 - 1
_MOST_COUNTS = 50_000
_SLICE = 2e8
SPEED_UP = 3  # about how much less work an episode takes here


class Guard(Protocol):
    """What lets a monitor sit out the episodes between its looks: until then, it needs only the least upper values."""

    def floor(self) -> Floats | None:
        """(H, S): it must look as soon as an upper value is below this. None once it never needs to look again."""

    def next_look(self) -> float:
        """The episode at which it must look anyway."""

    def skipped(self, lowest: Floats) -> None:
        """Take note of the (H, S) least upper values so far."""


class Block(Struct):
    data: LaneData
    out: LaneOutputs
    replan: Call
    start: int
    stages: int
    random: Words1  # four words by lane
    draws: Floats1
    states: Ints1
    cumulative: Floats2  # by row of the model, without each row's last entry, and padded with ∞
    successors: Ints2
    floor: Floats2
    lowest: Floats2
    episodes: int = 0


def suits(algorithm: Algorithm, mdp: MDP, settings: Settings, runs: int = LANES) -> bool:
    """Whether lanes may pay off for this many runs. The algorithm can still decline."""
    return (
        algorithm.lanes is not None
        and settings.engine == "exact"
        and runs >= _LEAST_RUNS
        and _LEAST_EPISODES <= settings.last_episode <= _MOST_EPISODES
        and mdp.S <= LANES
        and mdp.H * mdp.S * mdp.A * mdp.S <= _MOST_COUNTS
    )


def form_of(simulation: Simulation) -> LaneForm | None:
    """The lane form of a run at episode 0, if it has one."""
    return simulation.algorithm.lanes(simulation.state) if simulation.algorithm.lanes else None


def advance_together(simulations: Sequence[Simulation], guards: Sequence[Sequence[Guard]]) -> bool:
    """Play up to LANES new runs to their end. If this gives False, they are spoilt, and must be played afresh alone."""
    first = simulations[0]
    form = form_of(first)
    if form is None:
        return False
    data, out = _blank(first)
    replan = Routine(form.observe_and_replan, form.own, data, out)
    block = _block(simulations, data, out, replan.call)
    try:
        while live := [lane for lane, simulation in enumerate(simulations) if not simulation.ended]:
            raise_if_cancelled()
            _advance_to_next_look(block, simulations, guards, live)
    except (BadPart, ArithmeticError, ValueError, IndexError):  # alone, the run names the cell at fault
        return False
    return True


def _advance_to_next_look(
    block: Block, simulations: Sequence[Simulation], guards: Sequence[Sequence[Guard]], live: list[int]
) -> None:
    first, cost = simulations[0], episode_work(simulations[0].mdp) / SPEED_UP
    until = float(min(first.settings.last_episode, block.episodes + 1 + _SLICE / cost / LANES))
    block.floor[:] = -math.inf
    for lane in live:
        for guard in guards[lane]:
            if (floor := guard.floor()) is not None:
                np.maximum(block.floor[:, lane], floor.ravel(), out=block.floor[:, lane])
                until = min(until, guard.next_look())
    _play(block, max(math.ceil(until), block.episodes + 1))
    for lane in live:
        simulation = simulations[lane]
        for guard in guards[lane]:
            guard.skipped(block.lowest[:, lane].reshape(first.mdp.H, -1))
        work = simulation.data.work + cost * (block.episodes - simulation.data.episodes)
        _catch_up(block, lane, simulation.run)
        simulation.data.work = work


def _blank(first: Simulation) -> tuple[LaneData, LaneOutputs]:
    H, S, A = first.data.visits.shape
    visits, counts = lane_table(H * S * A, 0, np.int32), lane_table(H * S * A * S, 0, np.int32)
    out = LaneOutputs(policy=lane_table(H * S, 0, np.int32), upper=lane_table((H + 1) * S))
    out.policy[:], out.upper[:] = first.out.policy.reshape(-1, 1), first.out.upper.reshape(-1, 1)
    return LaneData(S=S, A=A, H=H, visits=visits, counts=counts, cells=lane_table(H, 0, np.int64)), out


def _block(simulations: Sequence[Simulation], data: LaneData, out: LaneOutputs, replan: Call) -> Block:
    true_model, lists = simulations[0].run.true_model, simulations[0].mdp.lists
    rows = entry_rows(lists)
    columns = np.arange(len(rows)) - lists.offsets[rows]
    cumulative, successors = (
        lane_table(len(lists.offsets) - 1, math.inf),
        lane_table(len(lists.offsets) - 1, 0, np.int64),
    )
    cumulative[rows, columns], successors[rows, columns] = true_model.cumulative, lists.states
    cumulative[np.arange(len(cumulative)), np.diff(lists.offsets) - 1] = math.inf
    streams = [simulations[lane % len(simulations)].run.random for lane in range(LANES)]
    return Block(
        data=data,
        out=out,
        replan=replan,
        start=true_model.start,
        stages=true_model.stages,
        random=np.array(streams).T.ravel(),
        draws=np.zeros(LANES),
        states=np.zeros(LANES, np.int64),
        cumulative=cumulative,
        successors=successors,
        floor=lane_table(data.H * data.S),
        lowest=lane_table(data.H * data.S, math.inf),
    )


@kernel
def _play(block: Block, until: int) -> None:
    """Play on to this episode, or until an upper value falls below its floor."""
    below = 0
    while block.episodes < until and below == 0:
        _play_episode(block)
        block.episodes += 1
        invoke(block.replan)
        for row in range(len(block.floor)):
            upper, lowest = load(block.out.upper, row), load(block.lowest, row)
            store(block.lowest, row, if_less(upper, lowest, upper, lowest))
            below += count_less(upper, load(block.floor, row))


@inlined_kernel
def _play_episode(block: Block) -> None:
    data, words, S, A = block.data, block.random, block.data.S, block.data.A
    policy, visits, counts = flat(block.out.policy), flat(data.visits), flat(data.counts)
    for lane in range(LANES):
        block.states[lane] = block.start
    for h in range(data.H):
        for i in range(LANES):
            drawn = step(words[i], words[i + LANES], words[i + 2 * LANES], words[i + 3 * LANES])
            block.draws[i], words[i], words[i + LANES], words[i + 2 * LANES], words[i + 3 * LANES] = drawn
        unstored_rows = h * S * A if block.stages == 1 else 0
        for lane in range(LANES):
            state = h * S + block.states[lane]
            cell = state * A + policy[unsigned(state * LANES + lane)]
            row = cell - unstored_rows
            entry = LANES - count_less(splat(block.draws[lane]), load(block.cumulative, row))
            following = block.states[lane] = flat(block.successors)[unsigned(row * LANES + entry)]
            counts[unsigned((cell * S + following) * LANES + lane)] += 1
            visits[unsigned(cell * LANES + lane)] += 1
            flat(data.cells)[unsigned(h * LANES + lane)] = cell


@kernel
def _catch_up(block: Block, lane: int, run: Run) -> None:
    """Hand the run what its lane has seen since it last looked, as one batch."""
    true_model, data = run.true_model, run.data
    data.step_count = 0
    for h in range(true_model.H):
        for s in range(true_model.S):
            for a in range(true_model.A):
                cell, row = (h * true_model.S + s) * true_model.A + a, row_of(true_model, h, s, a)
                new_visits = block.data.visits[cell, lane] - data.visits[h, s, a]
                for entry in range(true_model.offsets[row], true_model.offsets[row + 1] if new_visits else 0):
                    times = block.data.counts[cell * true_model.S + true_model.states[entry], lane] - count_of(
                        run, h, s, a, entry
                    )
                    if times > 0:
                        compiled.record(run, h, s, a, entry, times)
                if new_visits:
                    compiled.visit(run, h, s, a, -1, new_visits)
    data.episodes = block.episodes
    invoke(run.observe)
    compiled.look(run)
