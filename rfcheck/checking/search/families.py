"""The families of model that the search tries. Each stresses one thing, and has numbers that the search can move."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rfcheck.arrays import Floats
from rfcheck.mdp.families.moves import Moves
from rfcheck.mdp.model import MDP

START, PAYING, DEAD, FIRST_FORK = 0, 1, 2, 3


def _last_is_best(chance: float, gap: float, A: int) -> Floats:
    return chance * (1 - gap * (np.arange(A) < A - 1))


def forks(
    H: int = 8,
    A: int = 1,
    width: int = 1,
    stage: int = 1,
    depth: int = 1,
    rare: float = 0.01,
    split: float = 0.5,
    gap: float = 0.0,
    low: float = 0.0,
    once: bool = False,
    noise: bool = False,
) -> MDP:
    """`width` states, each reached with probability `rare`, fork into a paying and a dead state.

    Those two are reached far more often by other paths, so their own bonuses pad a fork's shortfall very little. The
    start feeds the forks from `stage` on, for `depth` stages on average. With `once` the paying state pays one time
    only. With `noise` a fork's luck is in its own reward, and it leads to the dead state.
    """
    stage = min(stage, H - 2 + noise)
    states = np.arange(FIRST_FORK, FIRST_FORK + width) if stage > 0 else np.array([START])
    S, stages = FIRST_FORK + width * (stage > 0), H if stage > 1 else 1
    moves, rewards = Moves(stages, S, A), np.full((S, A), low)
    chance, actions = _last_is_best(split, gap, A), np.arange(A)
    moves.add(states[:, None], PAYING, chance * (not noise), action=actions)
    moves.add(states[:, None], DEAD, 1 - chance * (not noise), action=actions)
    moves.add([PAYING, DEAD], [DEAD if once else PAYING, DEAD])
    if stage > 0:
        each, feeding = min(rare, 1 / (width * depth)), np.arange(stage - 1, stages)[:, None]
        common = max(1 / depth - width * each, 0.0) / 2
        moves.add(START, START, stage=np.arange(stage - 1))
        moves.add(START, np.arange(S), [1 - 1 / depth, common, common, *[each] * width], stage=feeding)
    rewards[PAYING] = 1.0
    if noise:
        rewards[states] = chance
    return MDP.from_lists(moves.lists(), H, rewards)


def fan(
    H: int = 3,
    A: int = 1,
    width: int = 8,
    rare: float = 1.0,
    gap: float = 0.0,
    safe: bool = False,
    apart: bool = False,
) -> MDP:
    """One step spreads a share `rare` evenly over `width` states that are never left, half of them paying.

    The rest stays in the start or, with `apart`, in a state of its own, which makes the model stationary. With `safe`
    the last of several actions leads to one more such state.
    """
    safe = safe and A > 1
    S, ends = 1 + width + apart + safe, np.arange(1, 1 + width)
    moves, rewards = Moves(1 if apart or H == 2 else H, S, A), np.zeros((S, A))
    actions = np.arange(A - safe)
    weights = 1 - gap * np.outer(actions < len(actions) - 1, ends % 2) * (width > 1)
    moves.add(START, ends, rare * weights / weights.sum(axis=1, keepdims=True), action=actions[:, None], stage=0)
    moves.add(START, 1 + width if apart else START, 1 - rare, action=actions, stage=0)
    moves.add(START, S - 1, action=np.arange(A - safe, A), stage=0)
    moves.add(START, START, stage=np.arange(1, 1 if apart or H == 2 else H))
    moves.add(np.arange(1, S), np.arange(1, S))
    rewards[ends[::2]] = 1.0
    return MDP.from_lists(moves.lists(), H, rewards)


def still(S: int = 10, A: int = 1, H: int = 100) -> MDP:
    """Nothing moves and everything pays: the largest values, and the largest error of a uniform first guess."""
    moves = Moves(1, S, A)
    moves.add(np.arange(S), np.arange(S))
    return MDP.from_lists(moves.lists(), H, np.ones((S, A)))


def mixing(S: int = 5, A: int = 2, H: int = 4, seed: int = 0) -> MDP:
    """The start leads anywhere, and each other pair to two states. So every state must be explored at every stage."""
    random, moves, states = np.random.default_rng(seed), Moves(1, S, A), np.arange(1, S)
    moves.add(START, states, 1 / (S - 1))
    for action in np.arange(2 * A) // 2:
        moves.add(states, random.permutation(states), 0.5, action=action)
    return MDP.from_lists(moves.lists(), H, np.outer(np.arange(S) % 2, np.ones(A)))


def lock(
    A: int = 2, H: int = 10, tail: int = 1, rare: float = 1.0, split: float = 0.5, once: bool = False, seed: int = 0
) -> MDP:
    """One secret action a stage keeps the lock alive, with probability `rare`. `tail` stages from the end it forks."""
    last = max(H - 1 - tail, 0)
    stages, secrets = np.arange(last + 1), np.random.default_rng(seed).integers(min(1, A - 1), A, size=last + 1)
    alive, paying = np.zeros((2, H, A))
    alive[stages[:-1], secrets[:-1]], paying[last, secrets[-1]] = rare, split
    moves, rewards = Moves(H, 3, A), np.zeros((3, A))
    for state, chance in ((START, alive), (PAYING, paying), (DEAD, 1 - alive - paying)):
        moves.add(START, state, chance, action=np.arange(A), stage=np.arange(H)[:, None])
    moves.add([PAYING, DEAD], [DEAD if once else PAYING, DEAD])
    rewards[PAYING] = 1.0
    return MDP.from_lists(moves.lists(), H, rewards)


def leak(H: int = 10, A: int = 1, rare: float = 0.01, low: float = 0.0, gap: float = 0.0) -> MDP:
    """At every stage the start leaks into a state that is never left. Small errors add up over the stages."""
    moves, chance = Moves(1, 2, A), _last_is_best(rare, gap, A)
    moves.add(START, [[START], [PAYING]], [1 - chance, chance], action=np.arange(A))
    moves.add(PAYING, PAYING)
    return MDP.from_lists(moves.lists(), H, np.outer([low, 1 - low], np.ones(A)))


_PAY: dict[str, Callable[[Floats], Any]] = {
    "uniform": lambda u: u,
    "binary": lambda u: u > 0.5,
    "sparse": lambda u: u > 0.9,
    "high": lambda u: 0.9 + 0.1 * (u > 0.5),
    "tiny": lambda u: 1e-3 * u,
    "ones": np.ones_like,
    "zeros": np.zeros_like,
    "last": lambda u: u * (np.arange(len(u)) == len(u) - 1)[:, None, None],
    "first": lambda u: u * (np.arange(len(u)) == 0)[:, None, None],
    "states": lambda u: np.broadcast_to((np.arange(u.shape[1]) % 2)[:, None], u.shape),
}
PAYS = tuple(_PAY)


def drawn(S: int = 3, A: int = 2, H: int = 3, alpha: float = 1.0, pay: str = "uniform", seed: int = 0) -> MDP:
    """Dirichlet(alpha) rows, deterministic at alpha = 0, with one of several extreme kinds of reward."""
    random = np.random.default_rng(seed)
    if alpha > 0:
        P = random.dirichlet(np.full(S, alpha), size=(H, S, A))
        P[P < 1e-12] = 0
    else:
        P = np.eye(S)[random.integers(S, size=(H, S, A))]
    return MDP(P / P.sum(axis=3, keepdims=True), np.array(_PAY[pay](random.random((H, S, A))), dtype=float))


FAMILIES: dict[str, Callable[..., MDP]] = {
    each.__name__: each for each in (forks, fan, still, mixing, lock, leak, drawn)
}
