"""Feeds an algorithm episodes with chosen outcomes, and reads its outputs. It needs no knowledge of the algorithm."""

from typing import NamedTuple

import numpy as np

from rfcheck.arrays import Floats, Ints
from rfcheck.engine.feeding import ACTION, COLUMNS, MEAN, NEXT, PAID, STAGE, STATE, TIMES, feed_item
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run
from rfcheck.jit import inlined_kernel, kernel
from rfcheck.mdp.model import MDP
from rfcheck.mdp.successors import entry_rows
from rfcheck.native.structs import Floats1, Floats2, Ints1, Ints2, Struct

SKIP = -1


class ScriptedEpisodes(NamedTuple):
    """Ways through a stationary model. A path may skip stages, so that a few states can stand for many."""

    mdp: MDP
    entries: Ints  # (paths, H): the transition taken, as an index into the model's lists, or SKIP
    rewards: Floats  # (paths, H): the reward seen, where it is not the mean; else NaN

    @classmethod
    def through(cls, mdp: MDP, states: Ints, actions: Ints, rewards: Floats | None = None) -> "ScriptedEpisodes":
        """From each path's (H + 1) states, SKIP where it is absent, and its one action."""
        keys = entry_rows(mdp.lists) * mdp.S + mdp.lists.states
        entries = np.searchsorted(keys, (states[:, :-1] * mdp.A + actions[:, None]) * mdp.S + states[:, 1:])
        entries[(states[:, :-1] == SKIP) | (states[:, 1:] == SKIP)] = SKIP
        return cls(mdp, entries, np.full(entries.shape, np.nan) if rewards is None else rewards)


class Script(Struct):
    entries: Ints2
    rewards: Floats2
    counts: Floats2  # (times, paths): the episodes on each path so far
    episodes: Floats1  # what the algorithm is told has been played by each time
    table: Floats1  # an output, flat
    places: Ints1  # in `table`
    readings: Floats2  # (times, places + 1): the last column is the error bound
    played: Floats1
    pending: Floats2  # (H, transitions)
    paid: Floats2
    rows: Ints2  # room for one item of a script
    most_work: float
    times: int = 0  # that have been read


class Readings(NamedTuple):
    """One row for each time that was reached. The algorithm's own stop, or the limit of work, ends them early."""

    values: Floats
    error_bounds: Floats


def feed(
    simulation: Simulation,
    paths: ScriptedEpisodes,
    counts: Floats,
    episodes: Floats,
    table: Floats,
    places: Ints,
    most_work: float,
) -> Readings:
    """Bring each path to each row of `counts` in turn, and read these places of the output `table` there."""
    pending = np.zeros((2, paths.mdp.H, len(paths.mdp.lists.states)))
    script = Script(
        entries=paths.entries,
        rewards=paths.rewards,
        counts=np.ascontiguousarray(counts),
        episodes=episodes,
        table=table.reshape(-1),
        places=places,
        readings=np.empty((len(counts), len(places) + 1)),
        played=np.zeros(len(paths.entries)),
        pending=pending[0],
        paid=pending[1],
        rows=np.zeros((paths.entries.size, COLUMNS), np.int64),
        most_work=most_work,
    )
    simulation.guarded(feed_batches if simulation.algorithm.batchable else _feed_episodes, script)
    return Readings(script.readings[: script.times, :-1], script.readings[: script.times, -1])


@kernel
def feed_batches(run: Run, script: Script) -> None:
    for t in range(len(script.counts)):
        _feed_batch(run, script, t)
        if not _read(run, script, t):
            return


@kernel
def _feed_episodes(run: Run, script: Script) -> None:
    for t in range(len(script.counts)):
        while _may_go_on(run, script) and _feed_episode(run, script, t):
            pass
        if run.data.work >= script.most_work or not _read(run, script, t):
            return


@inlined_kernel
def _read(run: Run, script: Script, t: int) -> bool:
    """Whether to go on."""
    for i in range(len(script.places)):
        script.readings[t, i] = script.table[script.places[i]]
    script.readings[t, len(script.places)] = run.out.error_bound
    script.times = t + 1
    return _may_go_on(run, script)


@inlined_kernel
def _may_go_on(run: Run, script: Script) -> bool:
    return run.data.work < script.most_work and not (run.may_stop and run.out.stop)


@inlined_kernel
def _feed_batch(run: Run, script: Script, t: int) -> None:
    model = run.true_model
    for path in range(len(script.played)):
        times = script.counts[t, path] - script.played[path]
        if times > 0:
            script.played[path] += times
            for h in range(model.H):
                if script.entries[path, h] != SKIP:
                    script.pending[h, script.entries[path, h]] += times
                    script.paid[h, script.entries[path, h]] += times * script.rewards[path, h]
    end = 0
    for h in range(model.H):
        for pair in range(model.S * model.A):
            for entry in range(model.offsets[pair], model.offsets[pair + 1]):
                if script.pending[h, entry] > 0:
                    _write_row(run, script.rows[end], h, pair, entry, script.pending[h, entry], script.paid[h, entry])
                    script.pending[h, entry] = script.paid[h, entry] = 0.0
                    end += 1
    run.data.work += script.entries.size + script.pending.size
    feed_item(run, script.rows, np.int64(0), end, int(script.episodes[t]), np.False_)


@inlined_kernel
def _write_row(run: Run, row: Ints1, h: int, pair: int, entry: int, times: float, paid: float) -> None:
    row[STAGE], row[STATE], row[ACTION] = h, pair // run.true_model.A, pair % run.true_model.A
    row[NEXT], row[TIMES], row[PAID] = run.true_model.states[entry], times, MEAN if np.isnan(paid) else paid


@kernel
def _feed_episode(run: Run, script: Script, t: int) -> bool:
    """One episode on the path that lags most, so that the paths mix evenly. The model has one action."""
    path, least = -1, 2.0
    for other in range(len(script.played)):
        before = script.counts[t - 1, other] if t > 0 else 0.0
        if script.played[other] < script.counts[t, other]:
            progress = (script.played[other] - before + 0.5) / (script.counts[t, other] - before)
            path, least = (other, progress) if progress < least else (path, least)
    if path < 0:
        return False
    script.played[path] += 1
    model = run.true_model
    for h in range(model.H):
        s = model.start if h == 0 else script.rows[h - 1, NEXT]
        _write_row(run, script.rows[h], h, s, script.entries[path, h], 1.0, script.rewards[path, h])
    run.data.work += 15 * model.H + len(script.played)
    feed_item(run, script.rows, np.int64(0), model.H, run.data.episodes + 1, np.True_)
    return True
