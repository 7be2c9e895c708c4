"""Changes to a model, made on its successor lists so that they cost no more than it stores."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rfcheck.arrays import Floats, Ints
from rfcheck.mdp.model import MDP
from rfcheck.mdp.parts import Origin
from rfcheck.mdp.successors import entry_rows, from_entries


@dataclass(frozen=True)
class Draft:
    """A model whose rows need not sum to 1. Transitions and rewards each hold one stage, or all H."""

    H: int
    stages: int
    entries: Ints  # four rows: stage, state, action and next state
    weights: Floats
    rewards: Floats
    start: int

    @classmethod
    def of(cls, mdp: MDP) -> Self:
        lists = mdp.lists
        entries = np.array([*np.unravel_index(entry_rows(lists), (lists.stages, mdp.S, mdp.A)), lists.states])
        return cls(mdp.H, lists.stages, entries, lists.probabilities, mdp.required_rewards(), int(mdp.start))

    @property
    def S(self) -> int:
        return self.rewards.shape[1]

    @property
    def A(self) -> int:
        return self.rewards.shape[2]

    @property
    def rows(self) -> Ints:
        stage, state, action, _ = self.entries
        return (stage * self.S + state) * self.A + action

    def model(self, name: str, noisy_rewards: bool = False) -> MDP:
        """Each row is rescaled, and one that has nothing left stays put."""
        rows = self.rows
        totals = np.bincount(rows, self.weights, minlength=self.stages * self.S * self.A)
        empty = np.flatnonzero(totals == 0)
        totals[np.abs(totals - 1) < 1e-13] = totals[empty] = 1.0  # so that round numbers stay round
        lists = from_entries(
            np.concatenate([rows, empty]),
            np.concatenate([self.entries[3], empty // self.A % self.S]),
            np.concatenate([self.weights / totals[rows], np.ones(len(empty))]),
            (self.stages, self.S, self.A),
        )
        return MDP.from_lists(lists, self.H, self.rewards, self.start, origin=Origin(name), noisy_rewards=noisy_rewards)

    def reachable(self) -> np.ndarray:
        """(H, S): whether some policy can be in the state at the stage."""
        reached = np.zeros((self.H, self.S), bool)
        reached[0, self.start] = True
        stage, state, _, following = self.entries
        for h in range(self.H - 1):
            reached[h + 1, following[(stage == h % self.stages) & reached[h, state]]] = True
            if self.stages == 1 and (reached[h + 1] == reached[h]).all():
                reached[h + 1 :] = reached[h]
                break
        return reached

    def with_states(self, kept: Ints) -> Self:
        """These states, in this order. The start must be among them."""
        start = int(np.flatnonzero(kept == self.start)[0])
        return replace(self._keep([1, 3], kept, self.S), rewards=self.rewards[:, kept], start=start)

    def with_actions(self, kept: Ints) -> Self:
        return replace(self._keep([2], kept, self.A), rewards=self.rewards[:, :, kept])

    def with_stages(self, kept: Ints) -> Self:
        moves = self if self.stages == 1 else replace(self._keep([0], kept, self.H), stages=len(kept))
        return replace(moves, H=len(kept), rewards=self.rewards if len(self.rewards) == 1 else self.rewards[kept])

    def repeat_stage(self, h: int) -> Self:
        """The stationary model that plays this stage throughout."""
        return replace(self.with_stages(np.array([h])), H=self.H)

    def _keep(self, axes: list[int], kept: Ints, count: int) -> Self:
        index, entries = np.full(count, -1), self.entries.copy()
        index[kept] = np.arange(len(kept))
        entries[axes] = index[entries[axes]]
        stays = (entries >= 0).all(axis=0)
        return replace(self, entries=entries[:, stays], weights=self.weights[stays])

    def round_weights(self, grid: Floats | float) -> Self | None:
        """Probabilities as multiples of `grid`, with the rest on each row's largest. None if that is negative."""
        rows, weights = self.rows, (self.weights / grid).round() * grid
        order = np.lexsort((self.weights, rows))
        largest = order[np.append(np.diff(rows[order]) > 0, True)]
        weights[largest] = 0.0
        weights[largest] = (1 - np.bincount(rows, weights)[rows[largest]]).round(13)
        return replace(self, weights=weights) if (weights >= 0).all() else None
