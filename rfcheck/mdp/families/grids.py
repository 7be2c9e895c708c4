"""Grid worlds."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from rfcheck.errors import whole_number
from rfcheck.mdp.families.family_table import family, probability
from rfcheck.mdp.families.moves import Moves
from rfcheck.mdp.limits import check_size
from rfcheck.mdp.model import MDP
from rfcheck.mdp.successors import Successors

STEPS = np.array([(0, -1), (0, 1), (1, 0), (-1, 0)])  # left, right, down, up
Cell = tuple[int, int]


@family("rooms")
def rooms(H: int = 30, *, rows: int = 3, columns: int = 5, size: int = 5, slip: float = 0.05) -> MDP:
    """Square rooms joined in a snake by one-cell doors, entered at the centre of the middle room.

    States are the open cells in reading order. With probability `slip` a move goes to one of the other open
    neighbours; aiming at a wall stays put. The reward is 1 at the centre of the last room along the snake whose centre
    can be reached within the horizon.
    """
    H, rows, columns = whole_number("H", H), whole_number("rows", rows), whole_number("columns", columns)
    size = whole_number("size", size, 2)
    check_size(H, rows * columns * (size * size + 1) - 1, len(STEPS))
    centres, plan = _centres(rows, columns, size), floor_plan(rows, columns, size)
    states = np.where(plan, np.cumsum(plan).reshape(plan.shape) - 1, -1)
    middle = len(centres) // 2
    goal = min(middle + (H - 1) // (size + 1), len(centres) - 1)
    rewards = np.zeros((plan.sum(), len(STEPS)))
    rewards[states[centres[goal]]] = 1
    return MDP.from_lists(_walk(states, probability("slip", slip)), H, rewards, states[centres[middle]])


def floor_plan(rows: int = 3, columns: int = 5, size: int = 5) -> NDArray[np.bool_]:
    """Which cells of the `rooms` grid are open, with a wall all round. `picture[plan] = values` draws the states."""
    plan = np.ones((rows * (size + 1) + 1, columns * (size + 1) + 1), bool)
    plan[:: size + 1] = plan[:, :: size + 1] = False
    for (y0, x0), (y1, x1) in pairwise(_centres(rows, columns, size)):
        plan[y0 : y1 + 1, min(x0, x1) : max(x0, x1) + 1] = True
    return plan


def _centres(rows: int, columns: int, size: int) -> list[Cell]:
    """The rooms' centres, in the order of the snake."""
    snake = [(row, column) for row in range(rows) for column in range(columns)[:: -1 if row % 2 else 1]]
    return [(row * (size + 1) + 1 + size // 2, column * (size + 1) + 1 + size // 2) for row, column in snake]


def _walk(states: NDArray[np.int64], slip: float) -> Successors:
    y, x = np.nonzero(states >= 0)
    here, neighbours = states[y, x], states[y[:, None] + STEPS[:, 0], x[:, None] + STEPS[:, 1]]
    is_open, moves = neighbours >= 0, Moves(1, len(here), len(STEPS))
    for action in range(len(STEPS)):
        moves.add(here[~is_open[:, action]], here[~is_open[:, action]], action=action)
        movers, way = np.nonzero(is_open & is_open[:, [action]])
        chance = np.where(way == action, 1 - slip, slip / (is_open.sum(axis=1)[movers] - 1))
        moves.add(movers, neighbours[movers, way], chance, action=action)
    return moves.lists()
