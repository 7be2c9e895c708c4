"""Data sets to show an algorithm, which it did not collect."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from rfcheck.arrays import Ints
from rfcheck.engine.feeding import (
    ACTION,
    COLUMNS,
    ITEM,
    MEAN,
    NEXT,
    PAID,
    STAGE,
    STATE,
    TIMES,
    feed_rows,
    rows_of_batches,
)
from rfcheck.engine.simulation import Simulation
from rfcheck.mdp.model import MDP


@dataclass(frozen=True)
class DataSet:
    """Items, each an episode or a batch of them, played by uniformly random actions."""

    mdp: MDP
    rows: Ints  # as for `feed_rows`
    blocks: tuple[int, ...]  # the rows at which a block of items ends

    def in_another_order(self) -> Self:
        """Each block's items reversed, so that the counts at its end are the same."""
        block = np.searchsorted(self.blocks, np.arange(len(self.rows)), side="right")
        return replace(self, rows=self.rows[np.lexsort((-self.rows[:, ITEM], block))])

    def relabelled(self, label: Ints) -> Self:
        """The same with state s called label[s]."""
        old, mdp, rows = np.argsort(label), self.mdp, self.rows.copy()
        rows[:, [STATE, NEXT]] = label[rows[:, [STATE, NEXT]]]
        transitions, start = mdp.transitions[:, old][..., old], label[int(mdp.start)]
        rewards = None if mdp.rewards is None else mdp.rewards[:, old]
        return replace(self, mdp=MDP(transitions, rewards, start, noisy_rewards=mdp.noisy_rewards), rows=rows)

    def counts(self, end: int) -> Ints:
        """The (H, S, A, S) counts of the rows before this one."""
        table = np.zeros((self.mdp.H, self.mdp.S, self.mdp.A, self.mdp.S), np.int64)
        np.add.at(table, tuple(self.rows[:end, :TIMES].T), self.rows[:end, TIMES])
        return table

    def feed(self, simulation: Simulation) -> Iterator[int]:
        """Feed a new run block by block, giving the number of rows fed after each."""
        for first, end in pairwise((0, *self.blocks)):
            simulation.guarded(feed_rows, self.rows[first:end])
            simulation.refuse_nan()
            yield end


def episodes(mdp: MDP, ends: tuple[int, ...], random: np.random.Generator) -> DataSet:
    """Single episodes, in blocks that end after these many."""
    count, cumulative = ends[-1], mdp.transitions.cumsum(axis=3)
    rows, s = np.ones((count, mdp.H, COLUMNS), np.int64), np.full(count, mdp.start)
    rows[..., STAGE], rows[..., ITEM] = np.arange(mdp.H), np.arange(count)[:, None]
    for h in range(mdp.H):
        rows[:, h, STATE], rows[:, h, ACTION] = s, (a := random.integers(mdp.A, size=count))
        passed = cumulative[h, s, a]
        rows[:, h, NEXT] = s = (passed <= random.random((count, 1)) * passed[:, -1:]).sum(axis=1)
    return DataSet(mdp, _with_rewards(mdp, rows.reshape(-1, COLUMNS), random), tuple(mdp.H * end for end in ends))


def batches(mdp: MDP, sizes: tuple[int, ...], random: np.random.Generator) -> DataSet:
    """Batches of these many episodes, two to a block."""
    arrivals, stages = np.outer(sizes, mdp.start_distribution.astype(np.int64)), []
    for table in mdp.transitions:
        stages.append(random.multinomial(random.multinomial(arrivals, np.full(mdp.A, 1 / mdp.A)), table))
        arrivals = stages[-1].sum(axis=(1, 2))
    rows = rows_of_batches(np.stack(stages, axis=1))
    ends = np.searchsorted(rows[:, ITEM], range(2, len(sizes) + 1, 2))
    return DataSet(mdp, _with_rewards(mdp, rows, random), tuple(ends.tolist()))


def _with_rewards(mdp: MDP, rows: Ints, random: np.random.Generator) -> Ints:
    """Drawn here, so that a reward's noise goes with its step, wherever that is in the order."""
    rows[:, PAID] = MEAN
    if mdp.noisy_rewards and mdp.rewards is not None:
        rows[:, PAID] = random.binomial(rows[:, TIMES], mdp.rewards[tuple(rows[:, :NEXT].T)])
    return rows
