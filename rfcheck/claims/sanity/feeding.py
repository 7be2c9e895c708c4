"""Shows an algorithm a data set that it did not collect, through the compiled engine."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from rfcheck.arrays import Ints
from rfcheck.engine import compiled
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run, row_of
from rfcheck.jit import kernel
from rfcheck.mdp.model import MDP
from rfcheck.native.calls import invoke
from rfcheck.native.structs import Ints2

_STAGE, _STATE, _ACTION, _NEXT, _TIMES, _NOISE, _ITEM = range(7)


@dataclass(frozen=True)
class DataSet:
    """Items, each an episode or a batch of them, played by uniformly random actions."""

    mdp: MDP
    rows: Ints  # (stage, state, action, next state, times, the seed of the rewards' noise, item), by item and cell
    blocks: tuple[int, ...]  # the rows at which a block of items ends

    def in_another_order(self) -> Self:
        """Each block's items reversed, so that the counts at its end are the same."""
        block = np.searchsorted(self.blocks, np.arange(len(self.rows)), side="right")
        return replace(self, rows=self.rows[np.lexsort((-self.rows[:, _ITEM], block))])

    def relabelled(self, label: Ints) -> Self:
        """The same with state s called label[s]."""
        old, mdp, rows = np.argsort(label), self.mdp, self.rows.copy()
        rows[:, [_STATE, _NEXT]] = label[rows[:, [_STATE, _NEXT]]]
        transitions, start = mdp.transitions[:, old][..., old], label[int(mdp.start)]
        rewards = None if mdp.rewards is None else mdp.rewards[:, old]
        return replace(self, mdp=MDP(transitions, rewards, start, noisy_rewards=mdp.noisy_rewards), rows=rows)

    def counts(self, end: int) -> Ints:
        """The (H, S, A, S) counts of the rows before this one."""
        table = np.zeros((self.mdp.H, self.mdp.S, self.mdp.A, self.mdp.S), np.int64)
        np.add.at(table, tuple(self.rows[:end, :_TIMES].T), self.rows[:end, _TIMES])
        return table

    def feed(self, simulation: Simulation) -> Iterator[int]:
        """Feed a new run block by block, giving the number of rows fed after each."""
        for first, end in pairwise((0, *self.blocks)):
            simulation._guarded(_feed, self.rows[first:end])
            simulation.refuse_nan()
            yield end


def episodes(mdp: MDP, ends: tuple[int, ...], random: np.random.Generator) -> DataSet:
    """Single episodes, in blocks that end after these many."""
    count, cumulative = ends[-1], mdp.transitions.cumsum(axis=3)
    rows, s = np.ones((count, mdp.H, 7), np.int64), np.full(count, mdp.start)
    rows[..., _STAGE], rows[..., _ITEM] = np.arange(mdp.H), np.arange(count)[:, None]
    rows[..., _NOISE] = random.integers(2**63, size=(count, mdp.H))
    for h in range(mdp.H):
        rows[:, h, _STATE], rows[:, h, _ACTION] = s, (a := random.integers(mdp.A, size=count))
        passed = cumulative[h, s, a]
        rows[:, h, _NEXT] = s = (passed <= random.random((count, 1)) * passed[:, -1:]).sum(axis=1)
    return DataSet(mdp, rows.reshape(-1, 7), tuple(mdp.H * end for end in ends))


def batches(mdp: MDP, sizes: tuple[int, ...], random: np.random.Generator) -> DataSet:
    """Batches of these many episodes, two to a block."""
    arrivals, stages = np.outer(sizes, mdp.start_distribution.astype(np.int64)), []
    for table in mdp.transitions:
        stages.append(random.multinomial(random.multinomial(arrivals, np.full(mdp.A, 1 / mdp.A)), table))
        arrivals = stages[-1].sum(axis=(1, 2))
    counts = np.stack(stages, axis=1)
    item, *cell = counts.nonzero()
    rows = np.column_stack([*cell, counts[counts > 0], random.integers(2**63, size=len(item)), item])
    return DataSet(mdp, rows, tuple(np.searchsorted(item, range(2, len(sizes) + 1, 2)).tolist()))


@kernel
def _feed(run: Run, rows: Ints2) -> None:
    model, data, times, played = run.true_model, run.data, 0.0, 0
    data.step_count = 0
    for i in range(len(rows)):
        h, s, a, following = rows[i, _STAGE], rows[i, _STATE], rows[i, _ACTION], rows[i, _NEXT]
        entry = model.offsets[row_of(model, h, s, a)]
        while model.states[entry] != following:
            entry += 1
        compiled.record(run, h, s, a, entry, float(rows[i, _TIMES]))
        times += rows[i, _TIMES]
        played += rows[i, _TIMES] * (h == 0)
        ends_item = i + 1 == len(rows) or rows[i + 1, _ITEM] != rows[i, _ITEM]
        if ends_item or rows[i + 1, _STAGE] != h or rows[i + 1, _STATE] != s or rows[i + 1, _ACTION] != a:
            for word in range(4):  # so that a reward's noise goes with its step, wherever that is in the order
                run.random[word] = np.uint64(rows[i, _NOISE]) * np.uint64(0x5851F42D4C957F2D >> (7 * word) | 1)
            compiled.visit(run, h, s, a, following if times == 1 else -1, times)
            times = 0.0
        if ends_item:
            data.episodes, played = data.episodes + played, 0
            if run.observe.native or run.observe.callback:
                run.calling = compiled.OBSERVING
                invoke(run.observe)
            compiled.look(run)
            data.step_count = 0
