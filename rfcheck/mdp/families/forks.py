"""A model on which later stages' bonuses cannot pad an earlier stage's shortfall."""

import numpy as np

from rfcheck.errors import whole_number
from rfcheck.mdp.families.family_table import family, probability, sizes
from rfcheck.mdp.families.moves import Moves
from rfcheck.mdp.model import MDP

START, RARE = 0, 1


@family("fork")
def fork(S: int = 4, A: int = 2, H: int = 8, stage: int = 1, rare: float = 0.01, *, split: float = 0.5) -> MDP:
    """A state reached at `stage` with probability `rare` forks into paying and dead states, which are reached often.

    The agent waits in state 0. At `stage` it is in the rare state 1, or else in a paying or a dead state, at even
    odds. Those absorb: states 2, 4, … pay 1 and states 3, 5, … pay nothing. In the rare state action 0 leads to a
    paying state with probability `split`, and every other action to a dead one.
    So V* = (1 − rare)·(H − stage)/2 + rare·split·(H − stage − 1).
    """
    S, A, H = sizes(S, A, whole_number("H", H, 2), least_states=4)
    stage = whole_number("stage", stage, 1, H - 1)
    rare, split = probability("rare", rare), probability("split", split)
    paying, dead, times, actions = np.arange(2, S, 2), np.arange(3, S, 2), np.arange(H), np.arange(A)[:, None]
    moves, rewards, luck = Moves(H, S, A), np.zeros((S, A)), np.where(actions == 0, split, 0.0)
    moves.add(START, START, stage=times[times != stage - 1])
    moves.add(START, RARE, rare, stage=stage - 1)
    for ends, share in ((paying, luck), (dead, 1 - luck)):
        moves.add(START, ends, (1 - rare) / 2 / len(ends), stage=stage - 1)
        moves.add(RARE, ends, share / len(ends), action=actions)
        moves.add(ends, ends)
    rewards[paying] = 1
    return MDP.from_lists(moves.lists(), H, rewards)
