"""Estimates that are not simply the run's counts: pooled over stages, or refreshed only when a count has doubled."""

import numpy as np

from rfcheck.algorithms.rules.layout import Rules
from rfcheck.algorithms.state import Data
from rfcheck.jit import inlined_kernel
from rfcheck.native.structs import Floats1, Floats2, Ints1, Struct

_SUMS = 3  # of visits, rewards and squared rewards


class Estimates(Struct):
    """Rows as in `Data`, flat. With `forgets`, a row holds only the samples between its last two refreshes."""

    visits: Floats1
    rewards: Floats1
    reward_squares: Floats1
    first: Ints1
    seen: Ints1
    successors: Ints1
    counts: Floats1
    room: Ints1
    earlier_counts: Floats1  # all that each entry had counted at the last refresh
    earlier_sums: Floats2
    due: Floats1  # the count at which a row is next refreshed
    tally: Floats1  # scratch, by next state; zero between refreshes
    found: Ints1  # scratch: the next states in the tally
    pooled: bool
    doubles: bool
    forgets: bool
    used: int = 0


def blank_estimates(rules: Rules, data: Data) -> Estimates:
    rows, room = data.S * data.A * (1 if rules.pooled else data.H), 4 * len(data.counts)
    visits, rewards, squares, due = np.zeros((4, rows))
    first, seen, rooms = np.zeros((3, rows), np.int64)
    return Estimates(
        visits=visits,
        rewards=rewards,
        reward_squares=squares,
        first=first,
        seen=seen,
        successors=np.zeros(room, np.int64),
        counts=np.zeros(room),
        room=rooms,
        earlier_counts=np.zeros(room),
        earlier_sums=np.zeros((rows, _SUMS)),
        due=due,
        tally=np.zeros(data.S),
        found=np.zeros(data.S, np.int64),
        pooled=rules.pooled,
        doubles=rules.refresh != "episode",
        forgets=rules.refresh == "fresh-doubling",
    )


@inlined_kernel
def refresh_if_due(estimates: Estimates, data: Data, h: int, s: int, a: int) -> bool:
    """Bring the row of a cell that was just visited up to date, if it is time to."""
    low, high = (0, data.H) if estimates.pooled else (h, h + 1)
    row, n = (low * data.S + s) * data.A + a, 0.0
    for stage in range(low, high):
        n += data.visits[stage, s, a]
    if n < estimates.due[row]:
        return False
    estimates.due[row] = max(estimates.due[row], 1.0) if estimates.doubles else n + 1
    while estimates.due[row] <= n:
        estimates.due[row] *= 2
    _refresh_rewards(estimates, data, row, low, high, s, a)
    _refresh_counts(estimates, data, row, low, high, s, a)
    return True


@inlined_kernel
def _refresh_rewards(estimates: Estimates, data: Data, row: int, low: int, high: int, s: int, a: int) -> None:
    n = total = squares = 0.0
    for h in range(low, high):
        n += data.visits[h, s, a]
        total += data.visits[h, s, a] * data.rewards[h, s, a]
        squares += data.visits[h, s, a] * data.reward_squares[h, s, a]
    earlier = estimates.earlier_sums[row]
    estimates.visits[row] = n - earlier[0]
    estimates.rewards[row] = max(total - earlier[1], 0.0) / estimates.visits[row]
    estimates.reward_squares[row] = (squares - earlier[2]) / estimates.visits[row]
    if estimates.forgets:
        earlier[0], earlier[1], earlier[2] = n, total, squares


@inlined_kernel
def _refresh_counts(estimates: Estimates, data: Data, row: int, low: int, high: int, s: int, a: int) -> None:
    tally, found, size = estimates.tally, estimates.found, 0
    for h in range(low, high):
        for slot in range(data.first[h, s, a], data.first[h, s, a] + data.seen[h, s, a]):
            state = data.successors[slot]
            if tally[state] == 0:
                place, size = size, size + 1
                while place > 0 and found[place - 1] > state:
                    found[place], place = found[place - 1], place - 1
                found[place] = state
            tally[state] += data.counts[slot]
        data.work += 5 + 2 * data.seen[h, s, a]
    old_first, old = estimates.first[row], estimates.first[row] + estimates.seen[row] - 1
    if size > estimates.room[row]:
        estimates.first[row], estimates.room[row] = estimates.used, max(size, 2 * estimates.room[row])
        estimates.used += estimates.room[row]
    estimates.seen[row] = size
    for place in range(size - 1, -1, -1):  # from the far end, since the old row may lie under the new
        state, slot, earlier = found[place], estimates.first[row] + place, 0.0
        if old >= old_first and estimates.successors[old] == state:
            earlier, old = estimates.earlier_counts[old], old - 1
        estimates.successors[slot], estimates.counts[slot] = state, tally[state] - earlier
        estimates.earlier_counts[slot], tally[state] = tally[state] if estimates.forgets else 0.0, 0.0
