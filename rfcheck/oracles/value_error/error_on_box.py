"""The worst value error over a box of rewards, with the policy and reward that attain it."""

from typing import NamedTuple

import numpy as np

from rfcheck.arrays import Floats, Ints
from rfcheck.oracles.pair import Pair
from rfcheck.oracles.value_error.error_kernels import solve_box
from rfcheck.oracles.value_error.error_search import policy_error


class BoxAnswer(NamedTuple):
    """`gains` (H, S) splits the lower bound by stage and state."""

    lower: float
    upper: float
    policy: Ints
    reward: Floats
    gains: Floats
    spent: int


def worst_in_box(
    pair: Pair, low: Floats, high: Floats, sign: int, *, to_beat: float, enough: float, work: int, seed: int
) -> BoxAnswer:
    """Bracket the largest sign·(V̂ − V) over policies, and rewards between `low` and `high`. See `solve_box`."""
    H, S, _ = pair.choices.shape
    box = np.array([low, high] if sign > 0 else [-high, -low], np.float64, order="C")
    policy, d = np.zeros((H, S), np.int64), np.empty((2, H, S))
    lower, upper, left = solve_box(pair, box, policy, float(to_beat), float(enough), int(work), seed)
    policy_error(pair, box, policy, d)
    excess = sign * (d[1] - d[0])
    reward = np.where(excess[..., None] > 0, high, low).astype(np.float64)
    gains = excess * np.take_along_axis(reward, policy[..., None], 2)[..., 0]
    return BoxAnswer(lower, upper, policy, reward, gains, work - left)
