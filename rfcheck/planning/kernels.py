"""Dynamic programming on successor lists, compiled.

The first three arguments are a model's `Successors`. Transitions and rewards each hold one stage or all H.
A policy π is (H, S, A) probabilities. Each kernel fills the arrays that come last, of which V starts as 0.
`wide` is what `wide_or_none` gives.
"""

import math

from numpy import diff, uint64

from rfcheck.arrays import Floats, Ints
from rfcheck.jit import inlined_kernel, kernel
from rfcheck.mdp.successors import Successors
from rfcheck.native.vectors import LANES, load_from, splat, sum_of_lanes
from rfcheck.tolerances import SETTLED_GAIN

_LEAST_WIDE_WORK = 30_000  # below this, the code would never win back the second that it takes to compile


def wide_or_none(lists: Successors, H: int) -> bool | None:
    """None unless the model is large, with a wide, full table. numba then leaves out the code for those."""
    pairs = lists.S * lists.A
    may_be = lists.S >= LANES and len(lists.states) >= pairs * lists.S >= _LEAST_WIDE_WORK / H
    return True if may_be and (lists.stages == 1 or diff(lists.offsets[::pairs]).max() == pairs * lists.S) else None


@inlined_kernel
def _first_row(offsets: Ints, h: int, pairs: int) -> int:
    return h * pairs if len(offsets) - 1 > pairs else 0


@inlined_kernel
def _mean(offsets: Ints, states: Ints, probabilities: Floats, row: int, values: Floats) -> float:
    """Σ p(s' | row)·values(s')."""
    total = 0.0
    for entry in range(uint64(offsets[row]), uint64(offsets[row + 1])):  # unsigned: no test for a negative index
        total += probabilities[entry] * values[uint64(states[entry])]
    return total


@inlined_kernel
def _four_means(p: Floats, begins: tuple[int, int, int, int], values: Floats) -> tuple[float, float, float, float]:
    """`_mean` of the full rows that begin at these entries. All four round alike, so copies of an action tie."""
    i, j, k, m = begins
    whole = len(values) - len(values) % LANES
    first = second = third = fourth = splat(0.0)
    for s in range(0, whole, LANES):
        v = load_from(values, s)
        first, second = first + load_from(p, i + s) * v, second + load_from(p, j + s) * v
        third, fourth = third + load_from(p, k + s) * v, fourth + load_from(p, m + s) * v
    w, x, y, z = sum_of_lanes(first), sum_of_lanes(second), sum_of_lanes(third), sum_of_lanes(fourth)
    for s in range(whole, len(values)):
        v = values[uint64(s)]
        w, x = w + p[uint64(i + s)] * v, x + p[uint64(j + s)] * v
        y, z = y + p[uint64(k + s)] * v, z + p[uint64(m + s)] * v
    return w, x, y, z


@kernel
def _dense_means(p: Floats, values: Floats, backwards: bool, means: Floats) -> None:
    """One row from each quarter of the table at a time: memory serves four streams faster than one."""
    S, A = means.shape
    last, quarter = S * A - 1, (S * A + 3) // 4
    for step in range(quarter):
        row = quarter - 1 - step if backwards else step
        rows = row, row + quarter, row + 2 * quarter, min(row + 3 * quarter, last)
        found = _four_means(p, (rows[0] * S, rows[1] * S, rows[2] * S, rows[3] * S), values)
        means.flat[rows[0]], means.flat[rows[1]], means.flat[rows[2]], means.flat[rows[3]] = found


@kernel
def _back_up(
    offsets: Ints, states: Ints, probabilities: Floats, wide: bool | None, r: Floats, h: int, V: Floats, Q: Floats
) -> None:
    """Q_h = r_h + p_h V_{h+1}."""
    H, S, A = Q.shape
    first, paid, following, is_filled = _first_row(offsets, h, S * A), h if len(r) > 1 else 0, V[h + 1], False
    if wide is not None:
        begin, end = offsets[first], offsets[first + S * A]
        is_filled = h < H - 1 and end - begin == S * A * S  # a full row lists the states in order
        if is_filled:  # each sweep starts on the rows that the last one left in the cache
            _dense_means(probabilities[begin:end], following, h % 2 == 0, Q[h])
    for s in range(S):
        for a in range(A):
            mean = Q[h, s, a] if is_filled else 0.0
            if h < H - 1 and not is_filled:
                mean = _mean(offsets, states, probabilities, first + s * A + a, following)
            Q[h, s, a] = mean + r[paid, s, a]


@inlined_kernel
def _common_gain(earlier: Floats, later: Floats) -> float:
    """What every state gains from one more stage, or NaN if their gains differ by more than rounding."""
    least, most, largest = math.inf, -math.inf, 0.0
    for s in range(len(earlier)):
        gain = earlier[s] - later[s]
        least, most, largest = min(least, gain), max(most, gain), max(largest, abs(earlier[s]))
    return (least + most) / 2 if most - least <= SETTLED_GAIN * largest else math.nan


@kernel
def backward_induction(
    offsets: Ints, states: Ints, probabilities: Floats, wide: bool | None, r: Floats, V: Floats, Q: Floats, policy: Ints
) -> None:
    """In a stationary model, each Q_h − Q_{h+1} is a mean of V_{h+1} − V_{h+2}, so their spread can only shrink.

    Once all states gain alike, the earlier stages therefore just add that gain. It is used for full, wide tables, where
    a backup is bound by the speed of memory, and rounds by as much.
    """
    H, S, A = Q.shape
    may_settle = len(r) == 1 and len(offsets) - 1 == S * A and len(probabilities) == S * A * S
    gain = math.nan
    for h in range(H - 1, -1, -1):
        if wide is not None and may_settle and h < H - 1 and math.isnan(gain):
            gain = _common_gain(V[h + 1], V[h + 2])
        if wide is None or math.isnan(gain):
            _back_up(offsets, states, probabilities, wide, r, h, V, Q)
        else:
            for s in range(S):
                for a in range(A):
                    Q[h, s, a] = Q[h + 1, s, a] + gain
        for s in range(S):
            best = 0
            for a in range(1, A):
                if Q[h, s, a] > Q[h, s, best]:
                    best = a
            policy[h, s], V[h, s] = best, Q[h, s, best]


@kernel
def policy_values(
    offsets: Ints, states: Ints, probabilities: Floats, wide: bool | None, r: Floats, pi: Floats, V: Floats, Q: Floats
) -> None:
    H, S, A = Q.shape
    for h in range(H - 1, -1, -1):
        _back_up(offsets, states, probabilities, wide, r, h, V, Q)
        for s in range(S):
            for a in range(A):
                V[h, s] += pi[h, s, a] * Q[h, s, a]


@kernel
def occupancies(offsets: Ints, states: Ints, probabilities: Floats, pi: Floats, arrivals: Floats, d: Floats) -> None:
    """`arrivals` holds the start distribution, and is overwritten."""
    H, S, A = d.shape
    for h in range(H):
        for s in range(S):
            for a in range(A):
                d[h, s, a] = arrivals[s] * pi[h, s, a]
        arrivals[:] = 0.0
        row = _first_row(offsets, h, S * A)
        for s in range(S):
            for a in range(A):
                if d[h, s, a] > 0:
                    for entry in range(offsets[row], offsets[row + 1]):
                        arrivals[states[entry]] += d[h, s, a] * probabilities[entry]
                row += 1
