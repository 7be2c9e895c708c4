"""Families whose states lie on a line, with the reward at its far end."""

import numpy as np

from rfcheck.mdp.families.family_table import family, generator, probability, sizes
from rfcheck.mdp.families.moves import Moves
from rfcheck.mdp.model import MDP
from rfcheck.mdp.successors import Successors

LEFT, RIGHT = 0, 1


@family("chain")
def chain(S: int = 4, H: int = 6, *, slip: float = 0.1) -> MDP:
    """A walk left or right from state 0 that goes the other way with probability `slip`. The last state pays 1."""
    S, A, H = sizes(S, 2, H)
    rewards = np.zeros((S, A))
    rewards[-1] = 1
    return MDP.from_lists(_walk(S, probability("slip", slip)), H, rewards)


@family("double-chain")
def double_chain(S: int = 31, H: int = 20, *, slip: float = 0.05) -> MDP:
    """The chain of Kaufmann et al., started in the middle. A step from the last state to itself pays 1."""
    S, A, H = sizes(S, 2, H, least_states=2)
    lists, rewards = _walk(S, probability("slip", slip)), np.zeros((S, A))
    rewards[-1, LEFT], rewards[-1, RIGHT] = slip, 1 - slip
    return MDP.from_lists(lists, H, rewards, S // 2)


@family("riverswim")
def riverswim(S: int = 4, H: int = 8) -> MDP:
    """A current carries the agent left, to a reward of 0.005. Swimming right often fails, and pays 1 at the far end."""
    S, A, H = sizes(S, 2, H, least_states=2)
    moves, states, rewards = Moves(1, S, A), np.arange(S), np.zeros((S, A))
    middle = states[1:-1, None]
    moves.add(states, np.maximum(states - 1, 0), action=LEFT)
    moves.add(0, [0, 1], [0.4, 0.6], action=RIGHT)
    moves.add(middle, middle + np.array([-1, 0, 1]), [0.05, 0.6, 0.35], action=RIGHT)
    moves.add(S - 1, [S - 2, S - 1], [0.4, 0.6], action=RIGHT)
    rewards[0, LEFT], rewards[-1, RIGHT] = 0.005, 1
    return MDP.from_lists(moves.lists(), H, rewards)


@family("lock")
def lock(S: int = 4, A: int = 2, H: int = 5, seed: int = 0, *, slip: float = 0) -> MDP:
    """A combination lock: one secret action in each state leads on, and any other leads to a dead state.

    State S − 2 is the open lock, which pays 1 at every stage. State S − 1 is dead. The secret action fails with
    probability `slip`, so V* = (1 − slip)^(S−2) · max(H − S + 2, 0).
    """
    S, A, H = sizes(S, A, H, least_states=3)
    opened, dead = S - 2, S - 1
    moves, dials, actions, rewards = Moves(1, S, A), np.arange(opened)[:, None], np.arange(A), np.zeros((S, A))
    advance = (actions == generator(seed).integers(A, size=dials.shape)) * (1 - probability("slip", slip))
    moves.add(dials, dials + 1, advance, action=actions)
    moves.add(dials, dead, 1 - advance, action=actions)
    moves.add([opened, dead], [opened, dead])
    rewards[opened] = 1
    return MDP.from_lists(moves.lists(), H, rewards)


def _walk(S: int, slip: float) -> Successors:
    moves, states = Moves(1, S, 2), np.arange(S)
    for action, step in ((LEFT, -1), (RIGHT, 1)):
        moves.add(states, np.clip(states + step, 0, S - 1), 1 - slip, action=action)
        moves.add(states, np.clip(states - step, 0, S - 1), slip, action=action)
    return moves.lists()
