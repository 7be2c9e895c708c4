"""Hypothesis strategies for models, policies, rewards and counts.

They favour what breaks code and proofs: zero and tiny probabilities, tied actions, unreachable states, unvisited pairs,
and S, A or H of 1. They shrink toward small sizes, certain transitions and zero rewards. Their draws are not
independent, so never estimate a probability from them.
"""

import numpy as np
from hypothesis import strategies as st

from rfcheck.arrays import Floats, Ints
from rfcheck.errors import InputError, whole_number
from rfcheck.mdp.model import MDP

__all__ = ["counts", "distributions", "mdps", "policies", "rewards"]

Size = int | st.SearchStrategy[int]

_UNIT_FLOATS = st.floats(0, 1, allow_subnormal=False)
_WEIGHTS = st.sampled_from([0.0, 1.0, 2.0, 1e-2, 1e-9]) | _UNIT_FLOATS
_REWARD_KINDS = st.sampled_from([st.sampled_from([0.0, 1.0]), st.sampled_from([0.0, 1.0, 0.5, 0.25]), _UNIT_FLOATS])
_UP_TO_3, _UP_TO_4 = st.integers(1, 3), st.integers(1, 4)


@st.composite
def distributions(draw: st.DrawFn, size: Size = _UP_TO_4) -> Floats:
    """Probability vectors.

    Parameters
    ----------
    size : int or strategy
        The number of entries.

    Returns
    -------
    A strategy for ndarray, shape (size,)

    Examples
    --------
    >>> from hypothesis import find
    >>> from rfcheck import strategies
    >>> float(find(strategies.distributions(3), lambda p: True).sum())
    1.0
    """
    length = _size(draw, "size", size)
    weights = np.zeros(length)
    if draw(st.booleans()):
        weights[:] = [draw(_WEIGHTS) for _ in range(length)]
    if not weights.any():
        weights[draw(st.integers(0, length - 1))] = 1
    return weights / weights.sum()


@st.composite
def mdps(
    draw: st.DrawFn,
    *,
    S: Size = _UP_TO_4,
    A: Size = _UP_TO_3,
    H: Size = _UP_TO_4,
    stationary: bool | None = None,
    random_start: bool = False,
) -> MDP:
    """Models with rewards.

    Parameters
    ----------
    S, A, H : int or strategy
        The sizes.
    stationary : bool or None
        True gives only stationary models, False draws each stage afresh, and None does both.
    random_start : bool
        Whether the start may be a distribution.

    Returns
    -------
    A strategy for MDP

    Examples
    --------
    >>> from hypothesis import find
    >>> from rfcheck import strategies
    >>> find(strategies.mdps(), lambda mdp: mdp.S > 1).S
    2
    """
    S, A, H = _size(draw, "S", S), _size(draw, "A", A), _size(draw, "H", H)
    stages = 1 if (draw(st.booleans()) if stationary is None else stationary) else H
    p, r = _rows(draw, (stages, S, A), S), _rewards(draw, (stages, S, A))
    if A > 1 and draw(st.booleans()):  # an exact tie that is not an accident of round numbers
        p[:, :, -1], r[:, :, -1] = p[:, :, 0], r[:, :, 0]
    start = draw(distributions(S)) if random_start else draw(st.integers(0, S - 1))
    return MDP(np.broadcast_to(p, (H, S, A, S)), r, start)


@st.composite
def rewards(draw: st.DrawFn, mdp: MDP) -> Floats:
    """Rewards in [0, 1]: zeros and ones, round numbers, or any floats.

    Parameters
    ----------
    mdp : MDP
        It gives the sizes.

    Returns
    -------
    A strategy for ndarray, shape (H, S, A)

    Examples
    --------
    >>> from hypothesis import find
    >>> from rfcheck import resolve, strategies
    >>> find(strategies.rewards(resolve("random:S=3,A=2,H=4")), lambda r: True).shape
    (4, 3, 2)
    """
    return _rewards(draw, _shape(mdp))


@st.composite
def policies(draw: st.DrawFn, mdp: MDP, *, randomised: bool | None = False) -> Ints | Floats:
    """Markov policies.

    Parameters
    ----------
    mdp : MDP
        It gives the sizes.
    randomised : bool or None
        None gives both kinds.

    Returns
    -------
    A strategy for actions of shape (H, S); or, if randomised, probabilities of shape (H, S, A)

    Examples
    --------
    >>> from hypothesis import find
    >>> from rfcheck import resolve, strategies
    >>> find(strategies.policies(resolve("random:S=3,A=2,H=4")), lambda policy: True).shape
    (4, 3)
    """
    H, S, A = _shape(mdp)
    if draw(st.booleans()) if randomised is None else randomised:
        return _rows(draw, (H, S), A)
    return np.array([draw(st.integers(0, A - 1)) for _ in range(H * S)], np.int64).reshape(H, S)


@st.composite
def counts(draw: st.DrawFn, mdp: MDP, *, most: int = 10**12) -> Ints:
    """Transition counts. Pairs are drawn one by one, so the counts need not add up to whole episodes.

    Parameters
    ----------
    mdp : MDP
        A count is 0 wherever its probability is.
    most : int
        The largest count.

    Returns
    -------
    A strategy for ndarray, shape (H, S, A, S)

    Examples
    --------
    >>> from hypothesis import find
    >>> from rfcheck import resolve, strategies
    >>> find(strategies.counts(resolve("random:S=3,A=2,H=4")), lambda counts: True).shape
    (4, 3, 2, 3)
    """
    table = np.zeros((*_shape(mdp), mdp.S), np.int64)
    most, possible = whole_number("most", most, 0, 2**53), mdp.transitions > 0
    amounts = st.integers(0, min(most, 3)) | st.integers(0, most)
    for pair in np.ndindex(table.shape[:3]):
        if draw(st.booleans()):
            table[pair][possible[pair]] = [draw(amounts) for _ in range(possible[pair].sum())]
    return table


def _size(draw: st.DrawFn, name: str, size: Size) -> int:
    return whole_number(name, draw(size) if isinstance(size, st.SearchStrategy) else size)


def _shape(mdp: MDP) -> tuple[int, int, int]:
    if not isinstance(mdp, MDP):
        raise InputError(f"mdp must be an rfcheck.MDP, not {type(mdp).__name__}. Draw the model first, with st.data().")
    return mdp.H, mdp.S, mdp.A


def _rows(draw: st.DrawFn, shape: tuple[int, ...], size: int) -> Floats:
    row = distributions(size)
    return np.array([draw(row) for _ in np.ndindex(shape)]).reshape(*shape, size)


def _rewards(draw: st.DrawFn, shape: tuple[int, ...]) -> Floats:
    reward = draw(_REWARD_KINDS)
    return np.array([draw(reward) for _ in np.ndindex(shape)]).reshape(shape)
