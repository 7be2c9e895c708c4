"""The models on which a chance of failing is calculated. Their few numbers describe them at any size."""

from typing import NamedTuple

import numpy as np

from rfcheck.mdp.families.family_table import sizes
from rfcheck.mdp.families.moves import Moves
from rfcheck.mdp.model import MDP

START, FIRST_FORK = 0, 3


class CoinModel(NamedTuple):
    """One action. A coin leads to the paying state with probability `heads`, and else to the dead one.

    Those two are never left, and pay `pay` and 0. At `stage` 0 the start is the coin. Otherwise each state from
    `FIRST_FORK` on is one: the start waits until just before that stage, and then leads to a random fork with
    probability `reach`, and else to either end at even odds.
    """

    S: int
    H: int
    stage: int
    reach: float
    heads: float
    pay: float

    @property
    def ends(self) -> tuple[int, int]:
        """The paying state and the dead one. With two states, the start pays once it has been the coin."""
        return (1, 2) if self.S > 2 else (START, 1)

    @property
    def coin(self) -> int:
        return FIRST_FORK if self.stage else START

    @property
    def is_valid(self) -> bool:
        fits = self.S > FIRST_FORK and 0 < self.stage <= self.H - 2 if self.stage else min(self.S, self.H) >= 2
        return fits and all(0 <= share <= 1 for share in (self.reach, self.heads, self.pay))

    def build(self) -> MDP:
        S, _, H = sizes(self.S, 1, self.H)
        stages = 1 if S > 2 and self.stage <= 1 else H
        moves, forks, ends = Moves(stages, S, 1), np.arange(FIRST_FORK, S), np.array(self.ends)
        leaving = max(self.stage - 1, 0)
        moves.add(START, START, stage=np.delete(np.arange(stages), leaving))
        moves.add(ends[ends != START], ends[ends != START])
        moves.add(forks[:, None], ends, [self.heads, 1 - self.heads])
        if self.stage:
            moves.add(START, forks, self.reach / len(forks), stage=leaving)
            moves.add(START, ends, (1 - self.reach) / 2, stage=leaving)
        else:
            moves.add(START, ends, [self.heads, 1 - self.heads], stage=0)
        rewards = np.zeros((stages, S, 1))
        rewards[stages > 1 :, ends[0]] = self.pay
        return MDP.from_lists(moves.lists(), H, rewards if stages > 1 else rewards[0]).renamed(self.name)

    @property
    def name(self) -> str:
        return f"{'forks' if self.stage else 'a coin'} at S = {self.S:.3g}, A = 1, H = {self.H}"
