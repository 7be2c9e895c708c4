"""Proved upper bounds for the value error, from couplings of the two chains. The proofs are in docs/oracles.md."""

from typing import NamedTuple

import numpy as np

from rfcheck.arrays import Floats, Ints
from rfcheck.jit import allocating_kernel, kernel
from rfcheck.oracles.coupling import couple
from rfcheck.oracles.inner import inner_kernel
from rfcheck.oracles.pair import ESTIMATE, MOST_DENSE_ENTRIES, TRUE, Pair, dense_rows
from rfcheck.oracles.value_error.error_search import HIGH, LOW


class BoundTable(NamedTuple):
    """Dense rows, with bounds that hold for every policy and every reward in the box."""

    rows: Floats  # (2, H, S, A, S)
    choices: Ints
    counts: Ints
    box: Floats
    W: Floats  # (H, S, S): W[h, s, t] ≥ V̂_h(s) − V_h(t)
    U: Floats  # (H, S, A): U[h, s, a] ≥ Q̂_h(s, a) − Q_h(s, a)
    ends: Floats  # (2, S): the least and the largest reward that a state can pay at the last stage
    free: Ints  # the states where those two differ


@allocating_kernel
def one_backup_bound(pair: Pair, spans: Floats) -> float:
    """U_h(s) = max_a [spans[h]·TV(p̂, p) + Σ min(p̂, p)·U_{h+1}] at the start, given V̂_{h+1} − V_{h+1} ≤ spans[h]."""
    H, S, A = pair.choices.shape
    U, bound = np.empty((H, S)), 0.0
    for h in range(H - 1, -1, -1):
        for s in range(S):
            U[h, s] = 0.0
            for k in range(pair.counts[h, s] if h < H - 1 else 0):
                row, total = (h * S + s) * A + pair.choices[h, s, k], 0.0
                for i in range(pair.offsets[row], pair.offsets[row + 1]):
                    shared = min(pair.p[i], pair.p_hat[i] + pair.uniform[row])
                    total += shared * U[h + 1, pair.states[i]] + (pair.p[i] - shared) * spans[h]
                U[h, s] = max(U[h, s], total)
    for s in range(S):
        bound += pair.start[s] * U[0, s]
    return bound


@kernel
def table_cost(counts: Ints, A: int) -> int:
    """The steps of filling a table, or more than any budget where it would be too large to hold."""
    H, S = counts.shape
    cost = H * S * A * S
    if cost > MOST_DENSE_ENTRIES:
        return 1 << 62
    for h in range(H - 1):
        cells = 0
        for s in range(S):
            cells += counts[h, s]
        cost += cells * cells * (2 * S + 4)
    return cost


@allocating_kernel
def new_table(pair: Pair, box: Floats) -> BoundTable:
    """A table that knows nothing yet: call `back_up` from the last stage to the first."""
    H, S, A = pair.choices.shape
    W, U, ends, free, size = np.empty((H, S, S)), np.empty((H, S, A)), np.empty((2, S)), np.empty(S, np.int64), 0
    for s in range(S):
        ends[LOW, s] = ends[HIGH, s] = box[LOW, H - 1, s, 0]
        for a in range(A):
            ends[LOW, s] = min(ends[LOW, s], box[LOW, H - 1, s, a])
            ends[HIGH, s] = max(ends[HIGH, s], box[HIGH, H - 1, s, a])
            for h in range(H):
                U[h, s, a] = np.inf
        if pair.counts[H - 1, s] and ends[LOW, s] < ends[HIGH, s]:
            free[size] = s
            size += 1
    return BoundTable(dense_rows(pair), pair.choices, pair.counts, box, W, U, ends, free[:size])


@inner_kernel
def back_up(table: BoundTable, h: int) -> None:
    """Set W[h] from W[h + 1], and lower U[h] to what W[h + 1] allows."""
    rows, choices, counts, box, W, U, _, _ = table
    H, S = counts.shape
    for s in range(S):
        for t in range(S):
            most = -np.inf if counts[h, s] and counts[h, t] else 0.0
            for i in range(counts[h, s]):
                for j in range(1 if s == t else counts[h, t]):
                    a, b = choices[h, s, i], choices[h, t, i if s == t else j]
                    ahead = couple(rows[ESTIMATE, h, s, a], rows[TRUE, h, t, b], W[h + 1]) if h < H - 1 else 0.0
                    if s == t:
                        U[h, s, a] = min(U[h, s, a], ahead)
                    most = max(most, U[h, s, a] if s == t else box[HIGH, h, s, a] - box[LOW, h, t, b] + ahead)
            W[h, s, t] = most
