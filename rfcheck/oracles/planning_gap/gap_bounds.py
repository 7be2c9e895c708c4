"""Proved upper bounds for the planning gap, from couplings. The proofs are in docs/oracles.md."""

from typing import NamedTuple

import numpy as np

from rfcheck.arrays import Floats, Ints
from rfcheck.oracles.coupling import couple_all, couple_each
from rfcheck.oracles.pair import Pair, dense_rows


class GapTable(NamedTuple):
    """Dense rows, with bounds that hold for every reward in [0, 1]. V̂ is the estimate's optimal value."""

    rows: Floats  # (2, H, S, A, S)
    spans: Floats  # (H,): spans[h] ≥ V̂_h(s) − V̂_h(t)
    G: Floats  # (H, S, S): G[h, s, s] ≥ V*_h(s) − V^π̂_h(s), and elsewhere G[h, s, t] ≥ (V* − V̂)_h(s) + (V̂ − V^π̂)_h(t)


def gap_table(pair: Pair) -> GapTable:
    """The bounds, by one backward pass."""
    H, S, A = pair.choices.shape
    table = GapTable(dense_rows(pair), np.ones(H), np.zeros((H, S, S)))
    live, same = pair.counts > 0, np.eye(A, dtype=bool)
    D, above, below = 1 - np.eye(S), np.zeros(S), np.zeros(S)
    for h in range(H - 2, -1, -1):
        states = np.flatnonzero(live[h])
        p, p_hat = table.rows[:, h, states]
        rival, planned = p[:, :, None], p[:, None]
        drift = _couple(rival + p_hat[:, None], p_hat[:, :, None] + planned, D)
        gap = (np.where(same, 0, drift) + _couple(rival, planned, table.G[h + 1])).max((1, 2))
        new_above, new_below = np.zeros(S), np.zeros(S)
        new_above[states] = (_couple(p, p_hat, D) + p @ above).max(1)
        new_below[states] = (_couple(p_hat, p, D) + p @ below).max(1)
        above, below, D = new_above, new_below, _optimal_spans(p_hat, states, D)
        table.spans[h], table.G[h] = D.max(), above[:, None] + below
        table.G[h, states, states] = np.minimum(gap, (above + below)[states])
    return table


def _optimal_spans(p_hat: Floats, states: Ints, D: Floats) -> Floats:
    """D_h(s, t) = 1 + max_a min_b couple(p̂(s, a), p̂(t, b); D_{h+1}): at t the planner may answer a with any b."""
    n, A, S = p_hat.shape
    pairs, spans = np.empty((n * A, n * A)), np.zeros((S, S))
    couple_all(np.ascontiguousarray(p_hat).reshape(-1, S), D, pairs)
    spans[states[:, None], states] = 1 + pairs.reshape(n, A, n, A).min(3).max(1)
    spans[states, states] = 0
    return spans


def _couple(x: Floats, y: Floats, bound: Floats) -> Floats:
    """`couple` along the last axis, with broadcasting."""
    both = np.empty((2, *np.maximum(x.shape, y.shape)))
    both[0], both[1] = x, y
    out = np.empty(both.shape[1:-1])
    couple_each(both[0].reshape(-1, len(bound)), both[1].reshape(-1, len(bound)), bound, out.reshape(-1))
    return out
