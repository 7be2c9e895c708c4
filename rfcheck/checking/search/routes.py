"""Feeds an algorithm episodes with chosen outcomes, and reads its outputs. It needs no knowledge of the algorithm."""

from typing import NamedTuple

import numpy as np

from rfcheck.algorithms.state import ASK
from rfcheck.arrays import Floats, Ints
from rfcheck.engine.compiled import choose, record, visit
from rfcheck.engine.feeding import learn
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run
from rfcheck.jit import inlined_kernel, kernel
from rfcheck.mdp.model import MDP
from rfcheck.mdp.successors import entry_rows
from rfcheck.native.structs import Floats1, Floats2, Ints1, Ints2, Struct

SKIP = -1


class Routes(NamedTuple):
    """Ways through a stationary model. A route may skip stages, so that a few states can stand for many."""

    mdp: MDP
    entries: Ints  # (routes, H): the transition taken, as an index into the model's lists, or SKIP
    rewards: Floats  # (routes, H): the reward seen, where it is not the mean; else NaN

    @classmethod
    def through(cls, mdp: MDP, states: Ints, actions: Ints, rewards: Floats | None = None) -> "Routes":
        """From each route's (H + 1) states, SKIP where it is absent, and its one action."""
        keys = entry_rows(mdp.lists) * mdp.S + mdp.lists.states
        entries = np.searchsorted(keys, (states[:, :-1] * mdp.A + actions[:, None]) * mdp.S + states[:, 1:])
        entries[(states[:, :-1] == SKIP) | (states[:, 1:] == SKIP)] = SKIP
        return cls(mdp, entries, np.full(entries.shape, np.nan) if rewards is None else rewards)


class Script(Struct):
    entries: Ints2
    rewards: Floats2
    counts: Floats2  # (times, routes): the episodes on each route so far
    episodes: Floats1  # what the algorithm is told has been played by each time
    table: Floats1  # an output, flat
    places: Ints1  # in `table`
    readings: Floats2  # (times, places + 1): the last column is the error bound
    played: Floats1
    pending: Floats2  # (H, transitions)
    paid: Floats2
    most_work: float
    times: int = 0  # that have been read


class Readings(NamedTuple):
    """One row for each time that was reached. The algorithm's own stop, or the limit of work, ends them early."""

    values: Floats
    error_bounds: Floats


def feed(
    simulation: Simulation,
    routes: Routes,
    counts: Floats,
    episodes: Floats,
    table: Floats,
    places: Ints,
    most_work: float,
) -> Readings:
    """Bring each route to each row of `counts` in turn, and read these places of the output `table` there."""
    pending = np.zeros((2, routes.mdp.H, len(routes.mdp.lists.states)))
    script = Script(
        entries=routes.entries,
        rewards=routes.rewards,
        counts=np.ascontiguousarray(counts),
        episodes=episodes,
        table=table.reshape(-1),
        places=places,
        readings=np.empty((len(counts), len(places) + 1)),
        played=np.zeros(len(routes.entries)),
        pending=pending[0],
        paid=pending[1],
        most_work=most_work,
    )
    simulation._guarded(feed_batches if simulation.algorithm.batchable else _feed_episodes, script)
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
    for route in range(len(script.played)):
        times = script.counts[t, route] - script.played[route]
        if times > 0:
            script.played[route] += times
            for h in range(model.H):
                if script.entries[route, h] != SKIP:
                    script.pending[h, script.entries[route, h]] += times
                    script.paid[h, script.entries[route, h]] += times * script.rewards[route, h]
    run.data.step_count = 0
    for h in range(model.H):
        for row in range(model.S * model.A):
            times = paid = 0.0
            for entry in range(model.offsets[row], model.offsets[row + 1]):
                if script.pending[h, entry] > 0:
                    record(run, h, row // model.A, row % model.A, entry, script.pending[h, entry])
                    times, paid = times + script.pending[h, entry], paid + script.paid[h, entry]
                    script.pending[h, entry] = script.paid[h, entry] = 0.0
            if times > 0:
                visit(run, h, row // model.A, row % model.A, -1, times, paid / times)
    run.data.work += script.entries.size + script.pending.size
    learn(run, int(script.episodes[t]))


@kernel
def _feed_episode(run: Run, script: Script, t: int) -> bool:
    """One episode on the route that lags most, so that the routes mix evenly. The model has one action."""
    route, least = -1, 2.0
    for other in range(len(script.played)):
        before = script.counts[t - 1, other] if t > 0 else 0.0
        if script.played[other] < script.counts[t, other]:
            progress = (script.played[other] - before + 0.5) / (script.counts[t, other] - before)
            route, least = (other, progress) if progress < least else (route, least)
    if route < 0:
        return False
    script.played[route] += 1
    run.data.step_count, s = 0, run.true_model.start
    for h in range(run.true_model.H):
        if run.out.policy[h, s] == ASK:
            choose(run, h, s)
        entry = script.entries[route, h]
        record(run, h, s, 0, entry, 1.0)
        visit(run, h, s, 0, run.true_model.states[entry], 1.0, script.rewards[route, h])
        s = run.true_model.states[entry]
    run.data.work += 15 * run.true_model.H + len(script.played)
    learn(run, run.data.episodes + 1)
    return True
