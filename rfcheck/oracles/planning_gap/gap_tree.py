"""Branch and bound for the planning gap, over pairs of a planned and a rival policy, one stage at a time."""

import numpy as np

from rfcheck.arrays import Floats, Ints
from rfcheck.jit import kernel
from rfcheck.oracles.coupling import couple
from rfcheck.oracles.inner import inner_kernel, plain_int
from rfcheck.oracles.planning_gap.gap_bounds import GapTable
from rfcheck.oracles.planning_gap.gap_search import PLANNED, RIVAL
from rfcheck.oracles.planning_gap.linear_program import LinearProgram, advance, solve
from rfcheck.oracles.value_error.error_tree import cutoff


@kernel
def explore_pairs(
    table: GapTable,
    program: LinearProgram,
    choices: Ints,
    counts: Ints,
    last: int,
    to_beat: float,
    enough: float,
    work: int,
    digits: Ints,
    best_pair: Ints,
) -> tuple[float, float, int]:
    """Bound the gap by trying every pair of policies for the stages before `last`, which is at least 1.

    Returns the best leaf above `to_beat`, an upper bound (infinite if cut short), and the work left. Leaves at
    `last` = H − 1 are exact, and `best_pair` gets the best one's actions. `digits` (2, H, S) must be zero.
    """
    H, S, _ = choices.shape
    best, upper, h = to_beat, 0.0, plain_int(0)
    while h >= 0:
        if work < 0 or best > enough:
            return best, np.inf, work
        for s in range(S):
            for role in range(2):
                program.actions[role, h, s] = choices[h, s, digits[role, h, s]]
        advance(program, table.rows, h)
        ahead = couple(program.d[RIVAL, h + 1], program.d[PLANNED, h + 1], table.G[h + 1])
        bound, steps = solve(program, table.rows, counts, h + 1, table.spans[h + 1], cutoff(best, H) - ahead)
        bound, work = bound + ahead, work - steps - 3 * S * S
        if h + 1 < last and not bound <= cutoff(best, H):
            h += 1
            if _pairs_at(program.d, counts, h) * steps > work:
                return best, np.inf, work
            continue
        upper = max(upper, bound) if bound == bound else np.inf
        if bound > cutoff(best, H) and h + 1 == last:  # below that, the program may have stopped short of its optimum
            best = bound
            for t in range(last):
                for s in range(S):
                    for role in range(2):
                        best_pair[role, t, s] = program.actions[role, t, s]
        while h >= 0 and not _turn(digits, program.d, counts, h):
            h -= 1
    return best, upper, work


@inner_kernel
def _options(d: Floats, counts: Ints, role: int, h: int, s: int) -> int:
    # The planned action also limits V̂ at states that it never visits. The rival's matters only where the rival goes.
    return max(counts[h, s], 1) if role == PLANNED or d[RIVAL, h, s] > 0 else 1


@inner_kernel
def _pairs_at(d: Floats, counts: Ints, h: int) -> float:
    pairs = 1.0
    for s in range(counts.shape[1]):
        for role in range(2):
            pairs *= _options(d, counts, role, h, s)
    return pairs


@inner_kernel
def _turn(digits: Ints, d: Floats, counts: Ints, h: int) -> bool:
    """Move stage h to its next pair of actions. After the last, go back to the first and return False."""
    for s in range(counts.shape[1]):
        for role in range(2):
            digits[role, h, s] += 1
            if digits[role, h, s] < _options(d, counts, role, h, s):
                return True
            digits[role, h, s] = 0
    return False
