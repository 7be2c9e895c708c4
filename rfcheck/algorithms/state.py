"""What an algorithm sees, and what it fills in."""

import math
from collections.abc import Sequence

import numpy as np

from rfcheck.arrays import Floats
from rfcheck.mdp.limits import check_dense_tables, check_memory
from rfcheck.mdp.successors import Successors
from rfcheck.native.structs import Floats1, Floats2, Floats3, Ints1, Ints2, Ints3, Struct, Words1

RANDOMISED = -1  # in `Outputs.policy`: draw the action from `Outputs.mixture`
ASK = -2  # in `Outputs.policy`: call the algorithm's `act` on arrival

OUTPUTS = frozenset(
    {"upper", "lower", "q_upper", "q_lower", "width", "recommendation", "error_bound", "gap_bound", "stop"}
)


class Data(Struct):
    """All that an algorithm may know. Engines write it; algorithms only read it, and draw from `random`."""

    S: int
    A: int
    H: int
    nominal_S: int  # what formulas read as S and A; a pilot run of the search is told larger ones than its model has
    nominal_A: int
    start: int
    terminal: Ints1  # 1 at a state whose entry ends the episode
    K: float  # the budget of episodes; NaN for an algorithm that stops by itself
    epsilon: float  # NaN for an algorithm that does not
    delta: float
    scale: float  # the multiplier on the bonus
    constants: Floats1  # the algorithm's named constants, in their order
    random: Words1  # the algorithm's own stream
    rewards: Floats3  # the means if known, the empirical means if observed, NaN if hidden
    reward_squares: Floats3  # the mean square of the rewards observed
    visits: Floats3
    # A cell's distinct next states, in rising order, are successors[first : first + seen].
    first: Ints3
    seen: Ints3
    successors: Ints1
    counts: Floats1
    # The cells played since the last `observe`, in stage order: rows (h, s, a, next state). After a batch of several
    # episodes the next state is -1. Only the first `step_count` rows hold anything.
    steps: Ints2
    step_rewards: Floats1
    step_count: int = 0
    episodes: int = 0
    state: int = 0  # where `act` is asked to act, at stage `step_count`
    work: float = 0.0  # an algorithm adds what it spends beyond one backup, in steps of about a nanosecond


class Outputs(Struct):
    """What replanning fills in. Only the policy and the outputs that the algorithm declares are read."""

    policy: Ints2  # (H, S): an action, RANDOMISED or ASK
    mixture: Floats3
    upper: Floats2  # (H + 1, S), claimed ≥ V*
    lower: Floats2  # (H + 1, S), claimed ≤ V*
    q_upper: Floats3
    q_lower: Floats3
    width: Floats3  # each cell's bonus
    recommendation: Ints2
    error_bound: float = math.nan  # claimed ≥ |V̂^π − V^π| at the start, for all policies and rewards
    gap_bound: float = math.nan  # claimed ≥ V* − V^recommendation at the start
    stop: bool = False
    action: int = 0  # the answer of `act`
    altered_inputs: bool = False  # set by an adapter whose function wrote into what it was given


def blank_data(
    sizes: tuple[int, int, int],
    start: int,
    *,
    K: float,
    epsilon: float,
    delta: float,
    scale: float,
    rewards: Floats,
    random: np.ndarray,
    capacity: int,
    constants: Sequence[float] = (),
) -> Data:
    """Data before the first episode, with room for `capacity` successors."""
    H, S, A = sizes
    check_memory(8 * (16 * H * S * A + 2 * capacity), "The tables of one run")  # with its outputs
    return Data(
        S=S,
        A=A,
        H=H,
        nominal_S=S,
        nominal_A=A,
        start=start,
        terminal=np.zeros(S, np.int64),
        K=K,
        epsilon=epsilon,
        delta=delta,
        scale=scale,
        random=random,
        constants=np.array(constants, np.float64),
        rewards=rewards,
        reward_squares=np.zeros(sizes),
        visits=np.zeros(sizes),
        first=np.zeros(sizes, np.int64),
        seen=np.zeros(sizes, np.int64),
        successors=np.zeros(capacity, np.int64),
        counts=np.zeros(capacity),
        steps=np.zeros((H * S * A, 4), np.int64),
        step_rewards=np.zeros(H * S * A),
    )


def blank_outputs(H: int, S: int, A: int, **own: np.ndarray) -> Outputs:
    """Outputs whose values start as NaN, so that one left unfilled is an error and never a pass.

    An algorithm may give arrays of its `own`, which it then fills in place.
    """
    values = np.full((2, H + 1, S), math.nan)
    values[:, H] = 0.0
    tables = {name: np.full((H, S, A), math.nan) for name in ("q_upper", "q_lower", "width") if name not in own}
    policies = {name: np.zeros((H, S), np.int64) for name in ("policy", "recommendation")}
    return Outputs(
        **{"mixture": np.zeros((H, S, A)), "upper": values[0], "lower": values[1], **tables, **policies, **own}
    )


def _entries(data: Data) -> tuple[np.ndarray, np.ndarray]:
    seen = data.seen.ravel()
    rows = np.repeat(np.arange(len(seen)), seen)
    return rows, data.first.ravel()[rows] + np.arange(len(rows)) - (np.cumsum(seen) - seen)[rows]


def count_lists(data: Data) -> Successors:
    """The transition counts as successor lists, with counts in the place of probabilities."""
    _, slots = _entries(data)
    offsets = np.concatenate(([0], np.cumsum(data.seen)))
    return Successors(offsets, data.successors[slots], data.counts[slots], data.H, data.S, data.A)


def estimate(data: Data) -> Successors:
    """The empirical kernel p̂. An unvisited pair has an empty row, which stands for the uniform distribution."""
    lists = count_lists(data)
    return lists._replace(probabilities=lists.probabilities / np.repeat(data.visits.ravel(), data.seen.ravel()))


def dense_counts(data: Data) -> Floats:
    """The (H, S, A, S) transition counts."""
    check_dense_tables(data.H, data.S, data.A, 2, "The dense counts and their estimate")
    rows, slots = _entries(data)
    table = np.zeros((data.visits.size, data.S))
    table[rows, data.successors[slots]] = data.counts[slots]
    return table.reshape(data.H, data.S, data.A, data.S)
