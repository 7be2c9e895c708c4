"""Shows an algorithm data that it did not collect, in place of the engine's own draws."""

from rfcheck.engine.compiled import NO_NOISE, OBSERVING, REPLANNING, record, visit
from rfcheck.engine.true_model import Run, row_of
from rfcheck.jit import inlined_kernel, kernel
from rfcheck.native.calls import invoke
from rfcheck.native.structs import Ints2

STAGE, STATE, ACTION, NEXT, TIMES, PAID, ITEM = range(7)  # the columns of `feed_rows`


@kernel
def feed_rows(run: Run, rows: Ints2) -> None:
    """Each item is an episode or a batch, with its rows by cell. `PAID` counts a row's noisy rewards that were 1."""
    model, times, paid, played = run.true_model, 0.0, 0.0, 0
    run.data.step_count = 0
    for i in range(len(rows)):
        h, s, a, following = rows[i, STAGE], rows[i, STATE], rows[i, ACTION], rows[i, NEXT]
        entry = model.offsets[row_of(model, h, s, a)]
        while model.states[entry] != following:
            entry += 1
        record(run, h, s, a, entry, float(rows[i, TIMES]))
        times, paid, played = times + rows[i, TIMES], paid + rows[i, PAID], played + rows[i, TIMES] * (h == 0)
        ends_item = i + 1 == len(rows) or rows[i + 1, ITEM] != rows[i, ITEM]
        if ends_item or rows[i + 1, STAGE] != h or rows[i + 1, STATE] != s or rows[i + 1, ACTION] != a:
            share = paid / times if model.noisy_rewards else NO_NOISE
            visit(run, h, s, a, following if times == 1 else -1, times, share)
            times = paid = 0.0
        if ends_item:
            learn(run, run.data.episodes + played)
            run.data.step_count = played = 0


@inlined_kernel
def learn(run: Run, episodes: int) -> None:
    """Have the algorithm observe the cells just visited, and replan. No monitor looks."""
    run.data.episodes, run.calling = episodes, OBSERVING
    if run.observe.native or run.observe.callback:
        invoke(run.observe)
    run.calling = REPLANNING
    invoke(run.replan)
    run.calling = 0
