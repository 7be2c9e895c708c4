"""A true model and its estimate, merged into the one form that every oracle's kernels read."""

from typing import NamedTuple

import numpy as np

from rfcheck.arrays import Floats, Ints
from rfcheck.jit import allocating_kernel, kernel
from rfcheck.mdp.successors import Successors
from rfcheck.oracles.inner import inner_kernel

TRUE, ESTIMATE = 0, 1
# Dense rows take 16 bytes an entry. Past this many, the oracles keep to successor lists whatever the effort.
MOST_DENSE_ENTRIES = 10_000_000


class Pair(NamedTuple):
    """Row (h·S + s)·A + a lists each state that either model can move to, with its probability under both.

    The estimate's row is `p_hat` plus `uniform[row]` on every state: 1/S for a pair never visited, else 0.
    Only the actions `choices[h, s, :counts[h, s]]` need trying. The others repeat one of them in both models, and
    the count is 0 where neither model can reach the state.
    """

    offsets: Ints
    states: Ints
    p: Floats
    p_hat: Floats
    uniform: Floats
    choices: Ints
    counts: Ints
    start: Floats


@allocating_kernel
def merge(true: Successors, estimate: Successors, H: int, start: Floats) -> Pair:
    """The pair of two kernels, each of which stores one stage or all. Its choices are still to be listed."""
    S, A = true.S, true.A
    size = len(true.states) * (H // true.stages) + len(estimate.states) * (H // estimate.stages)
    offsets, states = np.empty(H * S * A + 1, np.int64), np.empty(size, np.int64)
    choices, counts = np.empty((H, S, A), np.int64), np.empty((H, S), np.int64)
    pair = Pair(offsets, states, np.empty(size), np.empty(size), np.empty(H * S * A), choices, counts, start)
    _merge_rows(true, estimate, pair, np.empty(S, np.int64))
    return pair


def with_choices(pair: Pair, reward: Floats) -> Pair:
    """The pair with its choices listed. Two actions that `reward` pays differently both stay."""
    listed = pair._replace(choices=np.empty_like(pair.choices), counts=np.empty_like(pair.counts))
    list_choices(listed, reward, np.empty(len(pair.start), np.int64))
    return listed


@inner_kernel
def _merge_rows(true: Successors, estimate: Successors, pair: Pair, slots: Ints) -> None:
    for s in range(true.S):
        slots[s] = -1
    end = pair.offsets[0] = 0
    for row in range(len(pair.uniform)):
        first, source = end, row % (len(true.offsets) - 1)
        for i in range(true.offsets[source], true.offsets[source + 1]):
            slots[true.states[i]] = end
            pair.states[end], pair.p[end], pair.p_hat[end] = true.states[i], true.probabilities[i], 0.0
            end += 1
        source = row % (len(estimate.offsets) - 1)
        for i in range(estimate.offsets[source], estimate.offsets[source + 1]):
            s = estimate.states[i]
            if slots[s] < first:
                slots[s] = end
                pair.states[end], pair.p[end], pair.p_hat[end] = s, 0.0, 0.0
                end += 1
            pair.p_hat[slots[s]] += estimate.probabilities[i]
        pair.uniform[row] = 1 / true.S if estimate.offsets[source] == estimate.offsets[source + 1] else 0.0
        pair.offsets[row + 1] = end


@kernel
def list_choices(pair: Pair, reward: Floats, reached_at: Ints) -> None:
    """Fill `choices` and `counts`. `reached_at` (S,) is scratch."""
    H, S, A = pair.choices.shape
    for s in range(S):
        reached_at[s] = 0 if pair.start[s] > 0 else -1
    reaches_all = False
    for h in range(H):
        for s in range(S):
            pair.counts[h, s] = reaches_all or reached_at[s] == h
        reaches_all = False
        for s in range(S):
            first_row, count = (h * S + s) * A, 0
            for a in range(A):
                pair.choices[h, s, a] = 0
                is_new = pair.counts[h, s] > 0
                for k in range(count):
                    b = pair.choices[h, s, k]
                    if reward[h, s, a] == reward[h, s, b] and (
                        h == H - 1 or not _differ(pair, first_row + a, first_row + b)
                    ):
                        is_new = False
                if is_new:
                    pair.choices[h, s, count] = a
                    count += 1
                    reaches_all = reaches_all or pair.uniform[first_row + a] > 0
                    for i in range(pair.offsets[first_row + a], pair.offsets[first_row + a + 1]):
                        reached_at[pair.states[i]] = h + 1
            pair.counts[h, s] = count


@inner_kernel
def _differ(pair: Pair, row: int, other: int) -> bool:
    first, end, shift = pair.offsets[row], pair.offsets[row + 1], pair.offsets[other] - pair.offsets[row]
    if pair.offsets[other + 1] != end + shift or pair.uniform[row] != pair.uniform[other]:
        return True
    for i in range(first, end):
        j = i + shift
        if pair.states[i] != pair.states[j] or pair.p[i] != pair.p[j] or pair.p_hat[i] != pair.p_hat[j]:
            return True
    return False


@kernel
def sweep_cost(pair: Pair) -> int:
    """The steps of one pass over the pair."""
    return pair.offsets[-1] + 4 * len(pair.uniform)


@allocating_kernel
def dense_rows(pair: Pair) -> Floats:
    """Both kernels as one (2, H, S, A, S) table, indexed first by TRUE or ESTIMATE."""
    H, S, A = pair.choices.shape
    rows = np.empty((2, H, S, A, S))
    for row in range(H * S * A):
        h, s, a = row // (S * A), row // A % S, row % A
        for t in range(S):
            rows[TRUE, h, s, a, t], rows[ESTIMATE, h, s, a, t] = 0.0, pair.uniform[row]
        for i in range(pair.offsets[row], pair.offsets[row + 1]):
            rows[TRUE, h, s, a, pair.states[i]] = pair.p[i]
            rows[ESTIMATE, h, s, a, pair.states[i]] += pair.p_hat[i]
    return rows
