"""The value-error oracle's compiled core: search, then ever deeper proofs, until the question is settled."""

import numpy as np

from rfcheck.arrays import Floats, Ints
from rfcheck.jit import allocating_kernel
from rfcheck.mdp.successors import Successors
from rfcheck.oracles.inner import inner_kernel, plain_int
from rfcheck.oracles.pair import ESTIMATE, TRUE, Pair, list_choices, merge, sweep_cost
from rfcheck.oracles.value_error.error_bounds import BoundTable, back_up, new_table, one_backup_bound, table_cost
from rfcheck.oracles.value_error.error_search import HIGH, LOW, MOST_SWEEPS, search_value_error
from rfcheck.oracles.value_error.error_tree import Path, cutoff, explore


@allocating_kernel
def decide_value_error(
    true: Successors, estimate: Successors, H: int, start: int, threshold: float, work: int, policy: Ints
) -> tuple[float, float]:
    """Bound the worst value error over rewards in [0, 1], from compiled code or a hot loop. Nothing is validated.

    Parameters
    ----------
    true, estimate : Successors
        The transitions, as `MDP.lists` holds them.
    H, start : int
        The horizon and the start state.
    threshold : float
        Return as soon as lower > threshold or upper ≤ threshold.
    work : int
        Return after about this many steps in any case.
    policy : int64 array (H, S)
        A warm start on entry. On exit it attains the lower bound.

    Returns
    -------
    lower, upper : float

    Examples
    --------
    >>> import numpy as np, rfcheck
    >>> true, estimate = rfcheck.resolve("chain:S=2,H=2,slip=0.1"), rfcheck.resolve("chain:S=2,H=2,slip=0.3")
    >>> policy = np.zeros((2, 2), np.int64)
    >>> lower, upper = rfcheck.decide_value_error(true.lists, estimate.lists, 2, 0, 0.1, 10_000, policy)
    >>> lower > 0.1
    True
    """
    S, A = true.S, true.A
    law, box = np.empty(S), np.empty((2, H, S, A))
    for s in range(S):
        law[s] = s == start
        for h in range(H):
            for a in range(A):
                box[LOW, h, s, a], box[HIGH, h, s, a] = 0.0, 1.0
    pair = merge(true, estimate, H, law)
    list_choices(pair, box[LOW], np.empty(S, np.int64))
    lower, upper, _ = solve_box(pair, box, policy, threshold, threshold, work, plain_int(1))
    return lower, upper


@allocating_kernel
def solve_box(
    pair: Pair, box: Floats, policy: Ints, to_beat: float, enough: float, work: int, seed: int
) -> tuple[float, float, int]:
    """The two bounds of the largest V̂ − V over a box of rewards, and the work left.

    Stops once the upper bound is at most `to_beat`, or the lower bound is above `enough`. `policy` attains that.
    """
    H, S, A = pair.choices.shape
    upper, sweep = one_backup_bound(pair, _spans(box)), sweep_cost(pair)
    # A few restarts give the tree something to prune with. More are worth it only if the tree fails.
    searching = plain_int(0) if upper <= to_beat else min(work // 8, 2 * H * S * sweep)
    lower = search_value_error(pair, box, policy, enough, searching, seed)
    reserve, work = min(work // 4, MOST_SWEEPS * sweep), work - searching - 4 * sweep
    if lower > enough or upper <= max(to_beat, cutoff(lower, H)):
        return lower, max(lower, upper), work
    cost = table_cost(pair.counts, A)
    if cost <= work - reserve:
        path = Path(
            np.empty((2, H, S + 1, S)),
            np.empty((2, H, S + 1), np.int64),
            np.empty((2, H, S)),
            np.empty((S, A)),
            policy.copy(),
        )
        found, proved, work = _prove(
            new_table(pair, box), path, pair.start, max(lower, to_beat), enough, cost, work - reserve
        )
        upper, work = min(upper, proved), work + reserve
        if found > max(lower, to_beat):
            for h in range(H):
                for s in range(S):
                    policy[h, s] = path.best[h, s]
            lower = search_value_error(
                pair, box, policy, np.inf, plain_int(0), seed
            )  # settles the last stage's actions
    if lower <= enough and upper > max(to_beat, cutoff(lower, H)):
        lower, work = search_value_error(pair, box, policy, enough, reserve, seed + 1), work - reserve
    return lower, max(lower, upper), work


@inner_kernel
def _prove(
    table: BoundTable, path: Path, start: Floats, to_beat: float, enough: float, cost: int, work: int
) -> tuple[float, float, int]:
    """Tighten the table by looking ever more stages ahead of each cell, then explore the whole tree with it."""
    H, S = table.counts.shape
    found, upper, is_affordable = to_beat, np.inf, True
    for depth in range(max(H - 2, 1)):
        work -= cost
        for h in range(H - 1, -1, -1):
            if depth > 0 and h + depth <= H - 2 and is_affordable:
                is_affordable, work = _look_ahead(table, path, h, h + 1 + depth, work)
            back_up(table, h)
        upper = 0.0
        for s in range(S):
            upper += start[s] * table.W[0, s, s]
        if upper <= cutoff(to_beat, H) or not is_affordable or work < cost:
            break
    for s in range(S):
        path.d[TRUE, 0, S, s] = path.d[ESTIMATE, 0, S, s] = start[s]
    found, proved, work = explore(table, path, plain_int(0), H - 1, to_beat, enough, work)
    return found, min(upper, proved), work


@inner_kernel
def _look_ahead(table: BoundTable, path: Path, h: int, last: int, work: int) -> tuple[bool, int]:
    """Lower each U[h, s, a] by trying every policy up to stage `last`. Says whether the work sufficed."""
    H, S = table.counts.shape
    for s in range(S):
        for k in range(table.counts[h, s]):
            a = table.choices[h, s, k]
            for t in range(S):
                path.d[TRUE, h + 1, S, t] = table.rows[TRUE, h, s, a, t]
                path.d[ESTIMATE, h + 1, S, t] = table.rows[ESTIMATE, h, s, a, t]
            _, bound, work = explore(table, path, h + 1, last, -float(H), np.inf, work)
            if bound == np.inf:
                return False, work
            table.U[h, s, a] = min(table.U[h, s, a], bound)
    return True, work


@allocating_kernel
def _spans(box: Floats) -> Floats:
    """For each stage, how far apart two returns from the later stages can be."""
    _, H, S, A = box.shape
    spans, total = np.empty(H), 0.0
    for h in range(H - 1, -1, -1):
        spans[h], low, high = total, np.inf, -np.inf
        for s in range(S):
            for a in range(A):
                low, high = min(low, box[LOW, h, s, a]), max(high, box[HIGH, h, s, a])
        total += high - low
    return spans
