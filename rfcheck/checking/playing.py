"""Plays runs with claims watching."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.claims.case import Case
from rfcheck.claims.monitor import Detail, Measurement, Monitor, Place, TracePoint
from rfcheck.claims.run_claim import procedure_of
from rfcheck.engine import lanes
from rfcheck.engine.executor import resumable, runs_per_unit
from rfcheck.engine.settings import episode_work
from rfcheck.engine.simulation import Simulation
from rfcheck.judge.experiment import Excess
from rfcheck.native.fingerprint import once_per_job
from rfcheck.native.vectors import LANES
from rfcheck.progress import track

_LEAST_WORK_IN_LANES = 5e8  # below this, the monitors take what the lanes save
_FEW_RUNS = 2  # as of a pilot, which are not worth preparing to restart
WORK_OF_A_PROCEDURE = 5e6

Measurements = tuple[Measurement, ...]  # of one run, by each of the cases that shared it


@dataclass(frozen=True)
class Order:
    """Runs to play for cases that differ only in their claim."""

    cases: tuple[Case, ...]
    indices: range
    detail: Detail | Callable[[int], Detail] = Detail.VERDICT
    work_per_run: float | None = None  # if known, short runs are handed out several at a time


def play_run(cases: Sequence[Case], index: int, detail: Detail) -> Measurements:
    """The run of this index. It ends early once no claim can learn more from it."""
    first = cases[0]
    if procedure := procedure_of(first.claim):
        return (replace(procedure(first, index), work=WORK_OF_A_PROCEDURE),)
    last = _last_run(threading.get_ident())
    key = *map(id, cases), detail
    if key in last:
        _, simulation, monitors = last.pop(key)
        simulation.restart(index)
        is_kept = True
    else:
        simulation, monitors = _begin(cases, index, detail)
        is_one_of_many = index >= _FEW_RUNS and detail <= Detail.SLACK and not first.claim.draws_models
        is_kept = is_one_of_many and all(monitor.can_restart for monitor in monitors) and simulation.remember_start()
    _play_to_end(simulation, monitors)
    found = _conclude(simulation, monitors, is_kept)
    if is_kept:
        last.clear()
        last[key] = cases, simulation, monitors
    return found


def pilot_of(case: Case, detail: Detail = Detail.PILOT) -> Measurement:
    """The case's first run."""
    return play_run([case], 0, detail)[0]


@once_per_job
def _last_run(thread: int) -> dict[tuple[int, ...], tuple[Sequence[Case], Simulation, list[Monitor]]]:
    """The thread's last run, which the next one of the same cases can restart."""
    return {}


def _play_to_end(simulation: Simulation, monitors: Sequence[Monitor]) -> None:
    pauses = [(monitor, set(monitor.pauses)) for monitor in monitors]
    for episode in sorted({episode for _, episodes in pauses for episode in episodes}):
        simulation.advance(episode)
        if simulation.data.episodes < episode:
            break
        for monitor, episodes in pauses:
            if episode in episodes:
                monitor.pause(simulation)
    simulation.advance()


def _begin(cases: Sequence[Case], index: int, detail: Detail) -> tuple[Simulation, list[Monitor]]:
    mdp = cases[0].model(index)
    if cases[0].claim.prior is not None:
        cases = [case.on_drawn(mdp) for case in cases]
    monitors = [case.claim.monitor(case, detail) for case in cases if case.claim.monitor is not None]
    steps = [monitor.step for monitor in monitors if monitor.step is not None]
    may_end_early = len(steps) == len(monitors) and detail != Detail.TRACE
    first = cases[0]
    return Simulation(first.algorithm, mdp, first.settings, index, steps, may_end_early), monitors


def _conclude(simulation: Simulation, monitors: Sequence[Monitor], is_kept: bool = False) -> Measurements:
    simulation.refuse_nan()
    data, cut_off = simulation.data, simulation.out_of_work
    measurements = tuple(monitor.conclude(simulation) for monitor in monitors)
    for found in measurements:
        found.work, found.episodes, found.stopped, found.cut_off = data.work, data.episodes, simulation.stopped, cut_off
    if not is_kept:
        for monitor in monitors:
            monitor.release()
    return measurements


def suits_lanes(cases: Sequence[Case], runs: int) -> bool:
    """Whether this many runs of the cases can be played side by side."""
    first = cases[0]
    if first.claim.draws_models or not lanes.suits(first.algorithm, first.mdp, first.settings, runs):
        return False
    if runs * first.settings.last_episode * episode_work(first.mdp) < _LEAST_WORK_IN_LANES:
        return False
    return all(case.claim.monitor and case.claim.monitor(case, Detail.VERDICT).guard is not None for case in cases)


def plays_in_lanes(case: Case, runs: int) -> bool:
    """Whether they suit lanes, and the algorithm agrees."""
    return suits_lanes([case], runs) and lanes.form_of(Simulation(case.algorithm, case.mdp, case.settings)) is not None


def _play_unit(cases: tuple[Case, ...], runs: tuple[tuple[int, Detail], ...], in_lanes: bool) -> list[Measurement]:
    together = {}
    if in_lanes:
        begun = {index: _begin(cases, index, detail) for index, detail in runs if detail != Detail.TRACE}
        guards = [[monitor.guard for monitor in monitors if monitor.guard] for _, monitors in begun.values()]
        if begun and lanes.advance_together([simulation for simulation, _ in begun.values()], guards):
            together = {index: _conclude(*pair) for index, pair in begun.items()}
    return [found for index, detail in runs for found in together.get(index) or play_run(cases, index, detail)]


def _units(order: Order) -> list[tuple[Any, ...]]:
    runs = tuple((index, order.detail(index) if callable(order.detail) else order.detail) for index in order.indices)
    in_lanes = suits_lanes(order.cases, len(runs))
    size = LANES if in_lanes else runs_per_unit(order.work_per_run, len(runs))
    return [(order.cases, runs[first : first + size], in_lanes) for first in range(0, len(runs), size)]


def play(orders: Sequence[Order], label: str | None = None) -> list[list[Measurements]]:
    """The runs of each order, played on all workers."""
    units = [unit for order in orders for unit in _units(order)]
    total = sum(len(order.indices) * len(order.cases) for order in orders)
    in_python = bool(units) and any(map(runs_in_python, orders[0].cases))
    found = resumable(_play_unit, units, (Measurement, Excess, Place, TracePoint), holds_interpreter=in_python)
    played = iter(list(found if label is None else track(found, label, total)))
    return [[tuple(islice(played, len(order.cases))) for _ in order.indices] for order in orders]


def runs_in_python(case: Case) -> bool:
    """Whether the algorithm or the claim needs the interpreter. Asking compiles them, and shows their first faults."""
    known = _in_python(case.algorithm)
    if case.claim.id not in known:
        simulation, monitors = _begin([case], 0, Detail.PILOT)
        for monitor in monitors:
            if 0 in monitor.pauses:
                monitor.pause(simulation)
        known[case.claim.id] = simulation.runs_in_python or any(monitor.in_python for monitor in monitors)
    return known[case.claim.id]


@once_per_job
def _in_python(algorithm: Algorithm) -> dict[str, bool]:
    return {}
