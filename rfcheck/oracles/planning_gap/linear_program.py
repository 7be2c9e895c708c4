"""The linear program for the planning gap of one planned policy against one rival, solved through its dual.

With b(a) = p̂(s, a)·V̂_{h+1} and y the rival's occupancy, the program is

    max  c·V̂ − Σ y·max(0, V̂_h(s) − 1 − b(rival))   subject to   max_a b(a) ≤ V̂_h(s) ≤ 1 + b(planned),

where c_{h+1} = Σ_s y·(p − p̂)(s, rival) − x·(p − p̂)(s, planned), and x is the planned policy's occupancy. Its dual
routes c through p̂ at least cost. Only the right-hand side scales with p̂ − p, so tiny errors lose no accuracy; and every
iterate is an upper bound, so most programs stop after a few pivots.
"""

from typing import NamedTuple

import numpy as np

from rfcheck import tolerances
from rfcheck.arrays import Floats, Ints
from rfcheck.jit import kernel
from rfcheck.oracles.inner import inner_kernel, plain_int
from rfcheck.oracles.pair import ESTIMATE, Pair
from rfcheck.oracles.planning_gap.gap_search import PLANNED, RIVAL

# The planes of LinearProgram.d, LinearProgram.tableau and LinearProgram.columns.
C = 2
WORKING, ORIGINAL = 0, 1
CAPACITY, SIGN, FLOW = 0, 1, 2


class LinearProgram(NamedTuple):
    """One row for each reachable (h, s), then the costs. Column 0 is the right-hand side.

    Row i owns the A + 2 columns from 1 + i·(A + 2): one for each lower limit, then the planned and the rival action's.
    """

    row_of: Ints  # (H + 1, S): the row of (h, s), rising; an unreachable state shares the next one's
    actions: Ints  # (2, H, S): the planned and the rival action
    d: Floats  # (3, H, S): their true occupancies, and c
    tableau: Floats  # (2, rows + 1, columns)
    columns: Floats  # (3, columns). A column whose flow is counted down from its capacity has sign −1
    basis: Ints  # (rows,)


def new_program(pair: Pair) -> LinearProgram:
    """Room for the programs of this pair."""
    H, S, A = pair.choices.shape
    live = np.append(pair.counts > 0, np.zeros(S, bool))
    rows, row_of = int(live.sum()), (np.cumsum(live) - live).astype(np.int64).reshape(H + 1, S)
    width, d = 1 + rows * (A + 2), np.zeros((3, H, S))
    d[PLANNED, 0] = d[RIVAL, 0] = pair.start
    actions, basis = np.zeros((2, H, S), np.int64), np.zeros(rows, np.int64)
    return LinearProgram(row_of, actions, d, np.zeros((2, rows + 1, width)), np.zeros((3, width)), basis)


def program_cost(pair: Pair) -> int:
    """About the steps of one solve to the end."""
    rows = int((pair.counts > 0).sum())
    return rows**3 * (pair.choices.shape[2] + 2) // 4


def load(program: LinearProgram, rows: Floats, actions: Ints) -> None:
    """Make this the program of a (2, H, S) pair of policies."""
    program.actions[:] = actions
    for h in range(actions.shape[1] - 1):
        advance(program, rows, h)


@kernel
def advance(program: LinearProgram, rows: Floats, h: int) -> None:
    """Both occupancies, and c, at stage h + 1."""
    d, S = program.d, rows.shape[2]
    for t in range(S):
        d[PLANNED, h + 1, t] = d[RIVAL, h + 1, t] = d[C, h + 1, t] = 0.0
    for s in range(S):
        x, y, a, b = d[PLANNED, h, s], d[RIVAL, h, s], program.actions[PLANNED, h, s], program.actions[RIVAL, h, s]
        for t in range(S):
            p, q, p_hat, q_hat = rows[0, h, s, a, t], rows[0, h, s, b, t], rows[1, h, s, a, t], rows[1, h, s, b, t]
            d[PLANNED, h + 1, t] += x * p
            d[RIVAL, h + 1, t] += y * q
            d[C, h + 1, t] += y * (q - q_hat) - x * (p - p_hat)


@kernel
def solve(
    program: LinearProgram, rows: Floats, counts: Ints, last: int, span: float, low_enough: float
) -> tuple[float, int]:
    """An upper bound on the program cut at stage `last`, where V̂ lies in [0, span]; and the steps it took.

    The upper bound is the optimum, unless it is at most `low_enough`.
    """
    T, A, n = program.tableau[WORKING], rows.shape[3], program.row_of[last + 1, 0]
    width, steps = 1 + n * (A + 2), _build(program, rows, counts, last, span)
    for turn in range(30 * n):  # the limit guards against cycling, and the bound below holds regardless
        if turn < n:  # a first basis: a row's flow goes on along the planned action, at a cost if it is positive
            row, column = turn, 1 + turn * (A + 2) + (A if T[turn, 0] > 0 else program.basis[turn])
        else:
            column = plain_int(1)
            for j in range(1, width):
                column = j if T[n, j] < T[n, column] else column
            if -T[n, 0] <= low_enough or T[n, column] >= -tolerances.SIMPLEX_COST:
                break
            row, steps = _leaving_row(program, n, width, column), steps + width + 4 * n
        if row >= 0:
            steps += _pivot(T, n, width, row, column)
            program.basis[row] = column
    return _certified_cost(program, n, width, last + span), steps


@inner_kernel
def _build(program: LinearProgram, rows: Floats, counts: Ints, last: int, span: float) -> int:
    row_of, actions, d, tableau, columns, basis = program
    S, A, n, M = rows.shape[2], rows.shape[3], row_of[last + 1, 0], tableau[ORIGINAL]
    width = 1 + n * (A + 2)
    for i in range(n + 1):
        for j in range(width):
            M[i, j] = 0.0
    for h in range(last + 1):
        for s in range(S):
            if counts[h, s] == 0:
                continue
            i = row_of[h, s]
            M[i, 0], basis[i] = d[C, h, s], actions[PLANNED, h, s]
            for k in range(A + 2):
                j, a, sign = 1 + i * (A + 2) + k, k if k < A else actions[k - A, h, s], -1.0 if k < A else 1.0
                M[i, j], M[n, j] = sign, 0.0 if k < A else 1.0 if h < last else span
                columns[CAPACITY, j], columns[SIGN, j] = d[RIVAL, h, s] if k > A else np.inf, 1.0
                for t in range(S if h < last else 0):
                    if counts[h + 1, t]:
                        M[row_of[h + 1, t], j] = -sign * rows[ESTIMATE, h, s, a, t]
    for i in range(n + 1):
        for j in range(width):
            tableau[WORKING, i, j] = M[i, j]
    return width * (n + S)


@inner_kernel
def _leaving_row(program: LinearProgram, n: int, width: int, column: int) -> int:
    """The row whose flow first hits a limit as `column` grows, or −1 if the column itself does."""
    T, capacity = program.tableau[WORKING], program.columns[CAPACITY]
    row, least = -1, capacity[column]
    for i in range(n):
        if abs(T[i, column]) > tolerances.SIMPLEX_PIVOT:
            room = max(T[i, 0] if T[i, column] > 0 else capacity[program.basis[i]] - T[i, 0], 0.0) / abs(T[i, column])
            if room < least or (room == least and row >= 0 and abs(T[i, column]) > abs(T[row, column])):
                row, least = i, room
    if row < 0 and least == np.inf:  # only rounding can make a column look unbounded
        T[n, column] = 0.0
    elif row < 0 or T[row, column] < 0:
        full = column if row < 0 else program.basis[row]
        program.columns[SIGN, full] *= -1
        for i in range(n + 1):
            T[i, 0] -= capacity[full] * T[i, full]
            T[i, full] = -T[i, full]
    return row


@inner_kernel
def _pivot(T: Floats, n: int, width: int, row: int, column: int) -> int:
    source, scale, steps = T[row], 1 / T[row, column], n
    for j in range(width):
        source[j] *= scale
    for i in range(n + 1):
        target, factor = T[i], T[i, column]
        if i != row and factor != 0:
            for j in range(width):
                target[j] -= factor * source[j]
            steps += 4 + width // 4
    return steps


@inner_kernel
def _certified_cost(program: LinearProgram, n: int, width: int, most_value: float) -> float:
    """The cost of the flow, recomputed from the original columns, plus the most that its imbalance could hide."""
    M, columns = program.tableau[ORIGINAL], program.columns
    for j in range(1, width):
        columns[FLOW, j] = 0.0 if columns[SIGN, j] > 0 else columns[CAPACITY, j]
    for i in range(n):
        j = program.basis[i]
        flow = columns[FLOW, j] + columns[SIGN, j] * program.tableau[WORKING, i, 0]
        columns[FLOW, j] = min(max(flow, 0.0), columns[CAPACITY, j])
    cost = 0.0
    for i in range(n + 1):
        total = 0.0
        for j in range(1, width):
            total += M[i, j] * columns[FLOW, j]
        cost += total if i == n else most_value * max(M[i, 0] - total, 0.0)
    return cost


def planned_rewards(program: LinearProgram) -> Floats:
    """After a solve to the last stage, the (H, S) reward of the planned action: the reduced cost of its lower limit."""
    n, planned = len(program.basis), program.actions[PLANNED]
    columns = 1 + np.minimum(program.row_of[:-1], n - 1) * ((program.tableau.shape[2] - 1) // n) + planned
    return program.tableau[WORKING, n, columns]
