"""Shows an algorithm scripted episodes, which it did not collect, in place of the engine's own draws."""

import numpy as np

from rfcheck.algorithms.state import ASK
from rfcheck.arrays import Ints
from rfcheck.engine.compiled import OBSERVING, REPLANNING, choose, record, visit
from rfcheck.engine.true_model import Run, row_of
from rfcheck.jit import kernel
from rfcheck.native.calls import invoke
from rfcheck.native.structs import Ints2

# The columns of a script, whose items are episodes or batches with their rows in the order of the cells. PAID counts
# the rewards that were 1, and is MEAN where each reward is the mean.
STAGE, STATE, ACTION, NEXT, TIMES, PAID, ITEM = range(7)
COLUMNS, MEAN = 7, -1


def rows_of_batches(counts: Ints) -> Ints:
    """The script of batches with these (batches, H, S, A, S) transition counts."""
    item, *cell = counts.nonzero()
    return np.column_stack([*cell, counts[counts > 0], np.full_like(item, MEAN), item])


@kernel
def feed_rows(run: Run, rows: Ints2) -> None:
    """Each item in turn."""
    first, episodes = 0, run.data.episodes
    for i in range(len(rows)):
        if rows[i, STAGE] == 0:
            episodes += rows[i, TIMES]
        if i + 1 == len(rows) or rows[i + 1, ITEM] != rows[i, ITEM]:
            feed_item(run, rows, first, i + 1, episodes, np.False_)
            first = i + 1


@kernel
def feed_item(run: Run, rows: Ints2, first: int | np.int64, end: int, episodes: int, is_asked: np.bool_) -> None:
    """Have the algorithm observe these rows, and replan as after so many episodes in all. No monitor sees it.

    If `is_asked`, it is also asked to act before each step, as in a real episode, though the script decides.
    """
    model, times, paid = run.true_model, 0.0, 0.0
    run.data.step_count = 0
    for i in range(first, end):
        h, s, a, following = rows[i, STAGE], rows[i, STATE], rows[i, ACTION], rows[i, NEXT]
        if is_asked and run.out.policy[h, s] == ASK:
            choose(run, h, s)
        entry = model.offsets[row_of(model, h, s, a)]
        while model.states[entry] != following:
            entry += 1
        record(run, h, s, a, entry, float(rows[i, TIMES]))
        times, paid = times + rows[i, TIMES], paid + rows[i, PAID]
        if i + 1 == end or rows[i + 1, STAGE] != h or rows[i + 1, STATE] != s or rows[i + 1, ACTION] != a:
            visit(run, h, s, a, following if times == 1 else -1, times, paid / times)
            times = paid = 0.0
    run.data.episodes, run.calling = episodes, OBSERVING
    if run.observe.native or run.observe.callback:
        invoke(run.observe)
    run.calling = REPLANNING
    invoke(run.replan)
    run.calling = 0
