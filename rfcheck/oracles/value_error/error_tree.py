"""Branch and bound over policies for the value error, one state's action at a time."""

from typing import NamedTuple

import numpy as np

from rfcheck import tolerances
from rfcheck.arrays import Floats, Ints
from rfcheck.jit import kernel
from rfcheck.oracles.coupling import couple
from rfcheck.oracles.inner import inner_kernel
from rfcheck.oracles.pair import ESTIMATE, TRUE
from rfcheck.oracles.value_error.error_bounds import BoundTable
from rfcheck.oracles.value_error.error_search import HIGH, LOW

# The planes of Path.marks and Path.sums.
STATE, CHOICE = 0, 1
GAINED, BOUND = 0, 1


class Path(NamedTuple):
    """The open nodes. Node (h, i) has fixed every earlier stage, and the first i occupied states of stage h."""

    d: Floats  # (2, H, S + 1, S): d[:, h, S] is stage h's occupancy, and d[:, h, i] what those i states send on
    marks: Ints  # (2, H, S + 1): the i-th occupied state, or −1 after the last; and which of its choices is open
    sums: Floats  # (2, H, S): the error gained so far, and the node's upper bound
    scores: Floats  # (S, A), for `_last_decision`
    best: Ints  # (H, S): the policy of the best leaf


@kernel
def cutoff(best: float, H: int) -> float:
    """What a branch must be able to exceed to be worth a visit."""
    return best + tolerances.BRACKET_RELATIVE / 10 * abs(best) + H * tolerances.GREEDY_MARGIN


@inner_kernel
def explore(
    table: BoundTable, path: Path, first: int, last: int, to_beat: float, enough: float, work: int
) -> tuple[float, float, int]:
    """Bound the error from the occupancies path.d[:, first, S], trying every policy for stages `first` to `last` − 1.

    Returns the best leaf above `to_beat`, an upper bound (infinite if cut short), and the work left. Leaves at
    `last` = H − 1 are exact, and earlier ones are bounds. It stops at a leaf above `enough`.
    """
    rows, choices, counts, box, W, U, _, free = table
    d, marks, sums, _, _ = path
    H, S, A = choices.shape
    best, upper, gained, h, i = to_beat, -np.inf, 0.0, first, S
    while h >= first:
        if i == S:  # a whole stage has just been fixed
            bound, work = gained + couple(d[ESTIMATE, h, S], d[TRUE, h, S], W[h]), work - 8 * S - 20
            decided = h
            if h < last and bound > cutoff(best, H):
                policies = _open_stage(table, path, h)
                subsets = 1 << min(len(free), 62) if h == H - 2 else 1 << 62
                if min(policies, subsets) > work:
                    return best, np.inf, work
                if policies < subsets:
                    i, sums[GAINED, h, 0], sums[BOUND, h, 0], marks[CHOICE, h, 0] = 0, gained, bound, -1
                    continue
                bound, decided = gained + _last_decision(table, path), h + 1
                work -= (subsets + S) * (S * A + 4)
            upper, i = max(upper, bound), -1
            if decided == last and bound > best:
                best = bound
                _record(table, path, first, last)
            if best > enough or work < 0:
                return best, np.inf, work
        if i < 0:  # back to the last occupied state of the stage before
            h, i = h - 1, 0
            while h >= first and marks[STATE, h, i + 1] >= 0:
                i += 1
            continue
        s = marks[STATE, h, i]
        marks[CHOICE, h, i] += 1
        if marks[CHOICE, h, i] == counts[h, s]:
            i -= 1
            continue
        a, mass, mass_hat = choices[h, s, marks[CHOICE, h, i]], d[TRUE, h, S, s], d[ESTIMATE, h, S, s]
        bound, work = sums[BOUND, h, i] - min(mass, mass_hat) * (W[h, s, s] - U[h, s, a]), work - 2 * S - 10
        if bound <= cutoff(best, H):
            upper = max(upper, bound)
            continue
        gained = sums[GAINED, h, i] + (mass_hat - mass) * box[HIGH if mass_hat > mass else LOW, h, s, a]
        stage, slot = (h + 1, S) if marks[STATE, h, i + 1] < 0 else (h, i + 1)
        for t in range(S):
            d[TRUE, stage, slot, t] = d[TRUE, h, i, t] + mass * rows[TRUE, h, s, a, t]
            d[ESTIMATE, stage, slot, t] = d[ESTIMATE, h, i, t] + mass_hat * rows[ESTIMATE, h, s, a, t]
        if slot < S:
            sums[GAINED, h, slot], sums[BOUND, h, slot], marks[CHOICE, h, slot] = gained, bound, -1
        h, i = stage, slot
    return best, upper, work


@inner_kernel
def _open_stage(table: BoundTable, path: Path, h: int) -> float:
    """List the occupied states of a stage, and return how many ways there are to act on them."""
    S, occupied, policies = table.counts.shape[1], 0, 1.0
    for s in range(S):
        path.d[TRUE, h, 0, s] = path.d[ESTIMATE, h, 0, s] = 0.0
        if path.d[TRUE, h, S, s] + path.d[ESTIMATE, h, S, s] > 0:
            path.marks[STATE, h, occupied] = s
            occupied += 1
            policies *= table.counts[h, s]
    path.marks[STATE, h, occupied] = -1
    return policies


@inner_kernel
def _last_decision(table: BoundTable, path: Path) -> float:
    """The most that the last two stages can add. Once the last reward is fixed, each state picks its action alone.

    So this walks the corners of the last reward in Gray-code order, instead of the policies.
    """
    rows, choices, counts, box, _, _, ends, free = table
    d, marks, _, scores, _ = path
    h, S, best = len(counts) - 2, counts.shape[1], -np.inf
    for corner in range(1 << len(free)):
        bit = 0
        while corner > 0 and not corner >> bit & 1:
            bit += 1
        total, i = 0.0, 0
        while marks[STATE, h, i] >= 0:
            s = marks[STATE, h, i]
            mass, mass_hat, most = d[TRUE, h, S, s], d[ESTIMATE, h, S, s], -np.inf
            for k in range(counts[h, s]):
                a = choices[h, s, k]
                if corner == 0:
                    scores[i, k] = (mass_hat - mass) * box[HIGH if mass_hat > mass else LOW, h, s, a]
                    for t in range(S):
                        scores[i, k] += (mass_hat * rows[ESTIMATE, h, s, a, t] - mass * rows[TRUE, h, s, a, t]) * ends[
                            LOW, t
                        ]
                else:
                    t = free[bit]
                    step = (ends[HIGH, t] - ends[LOW, t]) * (-1 if corner >> (bit + 1) & 1 else 1)
                    scores[i, k] += (mass_hat * rows[ESTIMATE, h, s, a, t] - mass * rows[TRUE, h, s, a, t]) * step
                most = max(most, scores[i, k])
            total, i = total + most, i + 1
        if total > best:
            best = total
            for j in range(i):
                marks[CHOICE, h, j] = 0
                for k in range(counts[h, marks[STATE, h, j]]):
                    if scores[j, k] > scores[j, marks[CHOICE, h, j]]:
                        marks[CHOICE, h, j] = k
    return best


@inner_kernel
def _record(table: BoundTable, path: Path, first: int, last: int) -> None:
    for h in range(first, last):
        i = 0
        while path.marks[STATE, h, i] >= 0:
            s = path.marks[STATE, h, i]
            path.best[h, s] = table.choices[h, s, path.marks[CHOICE, h, i]]
            i += 1
