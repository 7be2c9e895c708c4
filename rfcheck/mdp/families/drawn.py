"""Families whose transitions and rewards are drawn at random."""

import numpy as np

from rfcheck.arrays import Floats, Ints
from rfcheck.errors import number_between, whole_number
from rfcheck.mdp.families.family_table import family, flag, generator, probability, sizes
from rfcheck.mdp.families.moves import Moves
from rfcheck.mdp.limits import check_transitions
from rfcheck.mdp.model import MDP
from rfcheck.mdp.successors import Successors, from_dense, from_entries


@family("random")
def random(S: int = 3, A: int = 2, H: int = 3, seed: int = 0, *, alpha: float = 1, stationary: bool = False) -> MDP:
    """Dirichlet(alpha) rows and uniform rewards: dense at alpha = 1, nearly deterministic at 0.01."""
    S, A, H = sizes(S, A, H)
    stages, rng = 1 if flag("stationary", stationary) else H, generator(seed)
    check_transitions(stages * S * A * S)
    table = rng.dirichlet(np.full(S, number_between("alpha", alpha, 0, 1e100)), size=(stages, S, A))
    return MDP.from_lists(from_dense(table), H, rng.random((stages, S, A)))


@family("garnet")
def garnet(S: int = 10, A: int = 2, H: int = 5, seed: int = 0, *, branching: int = 2, stationary: bool = False) -> MDP:
    """Sparse rows, each with Dirichlet(1) weights on `branching` random successors, and uniform rewards."""
    S, A, H = sizes(S, A, H)
    stages, rng = 1 if flag("stationary", stationary) else H, generator(seed)
    rows, width = stages * S * A, min(whole_number("branching", branching), S)
    check_transitions(rows * width)
    states, weights = _subsets(rng, rows, width, S), rng.dirichlet(np.ones(width), size=rows)
    lists = from_entries(np.repeat(np.arange(rows), width), states.ravel(), weights.ravel(), (stages, S, A))
    return MDP.from_lists(lists, H, rng.random((stages, S, A)))


@family("terminating")
def terminating(S: int = 6, A: int = 2, H: int = 6, seed: int = 0, *, branching: int = 2, stop: float = 0.3) -> MDP:
    """A stationary garnet in which each pair ends the episode with its own chance, uniform in [0, `stop`].

    The last state is the terminal one.
    """
    S, A, H = sizes(S, A, H, least_states=2)
    rng = generator(seed)
    lists = _wander(rng, S, A, branching, probability("stop", stop) * rng.random((S - 1, A)))
    return MDP.from_lists(lists, H, np.pad(rng.random((S - 1, A)), ((0, 1), (0, 0))))


@family("goal")
def goal(S: int = 6, A: int = 2, H: int = 8, seed: int = 0, *, branching: int = 2, exits: float = 0.3) -> MDP:
    """A stationary garnet whose rewards total at most 1 on every path: a pair pays only as it ends the episode.

    Each pair is such an exit with chance `exits`, and pays a uniform amount; the start's last action always is one.
    The last state is the terminal one.
    """
    S, A, H = sizes(S, A, H, least_states=2)
    rng = generator(seed)
    is_exit = rng.random((S - 1, A)) < probability("exits", exits)
    is_exit[0] = np.arange(A) == A - 1
    rewards = np.pad(is_exit * rng.random((S - 1, A)), ((0, 1), (0, 0)))
    return MDP.from_lists(_wander(rng, S, A, branching, is_exit.astype(float)), H, rewards)


def _wander(rng: np.random.Generator, S: int, A: int, branching: int, stops: Floats) -> Successors:
    """Each pair leads to the last state with its chance in `stops`, and else to `branching` of the other states."""
    rows, width = (S - 1) * A, min(whole_number("branching", branching), S - 1)
    check_transitions(rows * width)
    moves, (states, actions), stops = Moves(1, S, A), np.divmod(np.arange(rows)[:, None], A), stops.reshape(-1, 1)
    following, weights = _subsets(rng, rows, width, S - 1), rng.dirichlet(np.ones(width), size=rows)
    moves.add(states, following, weights * (1 - stops), action=actions)
    moves.add(states, S - 1, stops, action=actions)
    moves.add(S - 1, S - 1)
    return moves.lists()


def _subsets(rng: np.random.Generator, rows: int, width: int, S: int) -> Ints:
    """For each row, a uniform subset of `width` states."""
    if width * width > S:
        return np.array([rng.choice(S, width, replace=False) for _ in range(rows)])
    chosen = np.empty((rows, width), np.int64)
    for filled, top in enumerate(range(S - width, S)):  # Floyd's algorithm, on all rows at once
        draw = rng.integers(top + 1, size=rows)
        chosen[:, filled] = np.where((chosen[:, :filled] == draw[:, None]).any(axis=1), top, draw)
    return chosen
