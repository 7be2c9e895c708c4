"""Plays runs with claims watching. One trial is one whole run."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.checking.setting import why_outside
from rfcheck.checking.verdicts import Sample
from rfcheck.claims.claim import Case, Detail, Measurement, Monitor, Place, TracePoint
from rfcheck.engine import lanes
from rfcheck.engine.executor import resumable, runs_per_unit
from rfcheck.engine.settings import episode_work
from rfcheck.engine.simulation import Simulation
from rfcheck.errors import InputError
from rfcheck.mdp.model import MDP
from rfcheck.native.fingerprint import once_per_job
from rfcheck.native.vectors import LANES
from rfcheck.progress import track

_WORK_PER_EXPERIMENT = 5e6
_LEAST_WORK_IN_LANES = 5e8  # below this, the monitors' looks take what the lanes save
_FEW_RUNS = 2  # as of a pilot or a probe, which are not worth preparing to restart


@dataclass(frozen=True)
class Trial:
    """One run, as seen by each of the cases that shared it."""

    measurements: tuple[Measurement, ...]
    work: float
    episodes: int = 0
    stopped: bool = False
    out_of_work: bool = False


@dataclass(frozen=True)
class Order:
    """Runs to play for cases that differ only in their claim."""

    cases: tuple[Case, ...]
    indices: range
    detail: Detail | Callable[[int], Detail] = Detail.VERDICT
    work_per_run: float | None = None  # if known, short runs are handed out several at a time


def trial(cases: Sequence[Case], index: int, detail: Detail) -> Trial:
    """Play the run of this index. It ends early once no claim can learn more from it."""
    first = cases[0]
    if first.claim.experiment is not None:
        return Trial((first.claim.experiment(first, index),), _WORK_PER_EXPERIMENT)
    spare = _spare(threading.get_ident())
    key = *map(id, cases), detail
    if key in spare:
        _, simulation, monitors = spare.pop(key)
        simulation.restart(index)
        is_kept = True
    else:
        simulation, monitors = _begun(cases, index, detail)
        has_fellows = index >= _FEW_RUNS and detail <= Detail.SLACK and not first.draws_models
        is_kept = has_fellows and all(monitor.can_restart for monitor in monitors) and simulation.remember_start()
    _play_to_end(simulation, monitors)
    found = _concluded(simulation, monitors, is_kept)
    if is_kept:
        spare.clear()
        spare[key] = cases, simulation, monitors
    return found


@once_per_job
def _spare(thread: int) -> dict[tuple[int, ...], tuple[Sequence[Case], Simulation, list[Monitor]]]:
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


def _begun(cases: Sequence[Case], index: int, detail: Detail) -> tuple[Simulation, list[Monitor]]:
    mdp = model_of_run(cases[0], index)
    if cases[0].claim.prior is not None:
        cases = [replace(case, mdp=mdp) for case in cases]
    monitors = [case.claim.monitor(case, detail) for case in cases if case.claim.monitor is not None]
    steps = [monitor.step for monitor in monitors if monitor.step is not None]
    may_end_early = len(steps) == len(monitors) and detail != Detail.TRACE
    first = cases[0]
    return Simulation(first.algorithm, mdp, first.settings, index, steps, may_end_early), monitors


def model_of_run(case: Case, index: int) -> MDP:
    """The case's model, or the one that this run draws."""
    mdp = case.model(index)
    if case.claim.prior is not None and (why := why_outside(case.algorithm, mdp)):
        raise InputError(
            f"The prior of {case.claim.id} drew a model outside the setting of {case.algorithm.name}: {why}."
        )
    return mdp.with_fixed_start() if case.claim.prior is not None else mdp


def _concluded(simulation: Simulation, monitors: Sequence[Monitor], is_kept: bool = False) -> Trial:
    simulation.refuse_nan()
    out_of_work = simulation.out_of_work
    measurements = tuple(monitor.conclude(simulation) for monitor in monitors)
    for monitor in () if is_kept else monitors:
        monitor.release()
    return Trial(measurements, simulation.data.work, simulation.data.episodes, simulation.stopped, out_of_work)


def suits_lanes(cases: Sequence[Case], runs: int) -> bool:
    """Whether this many runs of the cases can be played side by side."""
    first = cases[0]
    if first.draws_models or not lanes.suits(first.algorithm, first.mdp, first.settings, runs):
        return False
    if runs * first.settings.last_episode * episode_work(first.mdp) < _LEAST_WORK_IN_LANES:
        return False
    return all(case.claim.monitor and case.claim.monitor(case, Detail.VERDICT).guard is not None for case in cases)


def plays_in_lanes(case: Case, runs: int) -> bool:
    """Whether they suit lanes, and the algorithm agrees."""
    return suits_lanes([case], runs) and lanes.form_of(Simulation(case.algorithm, case.mdp, case.settings)) is not None


def _unit(cases: tuple[Case, ...], runs: tuple[tuple[int, Detail], ...], in_lanes: bool) -> list[Trial]:
    together = {}
    if in_lanes:
        begun = {index: _begun(cases, index, detail) for index, detail in runs if detail != Detail.TRACE}
        guards = [[monitor.guard for monitor in monitors if monitor.guard] for _, monitors in begun.values()]
        if begun and lanes.advance_together([simulation for simulation, _ in begun.values()], guards):
            together = {index: _concluded(*pair) for index, pair in begun.items()}
    return [together.get(index) or trial(cases, index, detail) for index, detail in runs]


def _units(order: Order) -> list[tuple[Any, ...]]:
    runs = tuple((index, order.detail(index) if callable(order.detail) else order.detail) for index in order.indices)
    in_lanes = suits_lanes(order.cases, len(runs))
    size = LANES if in_lanes else runs_per_unit(order.work_per_run, len(runs))
    return [(order.cases, runs[first : first + size], in_lanes) for first in range(0, len(runs), size)]


def play(orders: Sequence[Order], label: str | None = None) -> list[list[Trial]]:
    """The trials of each order, played on all workers."""
    units, total = [unit for order in orders for unit in _units(order)], sum(len(order.indices) for order in orders)
    in_python = bool(units) and any(map(runs_in_python, orders[0].cases))
    trials: Iterator[Trial] = resumable(_unit, units, _RECORDS, holds_interpreter=in_python)
    played = iter(list(trials if label is None else track(trials, label, total)))
    return [[next(played) for _ in order.indices] for order in orders]


_RECORDS = (Trial, Measurement, Place, TracePoint)


def runs_in_python(case: Case) -> bool:
    """Whether the algorithm or the claim needs the interpreter. Asking compiles them, and shows their first faults."""
    known = _in_python(case.algorithm)
    if case.claim.id not in known:
        simulation, monitors = _begun([case], 0, Detail.PROBE)
        for monitor in monitors:
            if 0 in monitor.pauses:
                monitor.pause(simulation)
        known[case.claim.id] = simulation.runs_in_python or any(getattr(m, "in_python", False) for m in monitors)
    return known[case.claim.id]


@once_per_job
def _in_python(algorithm: Algorithm) -> dict[str, bool]:
    return {}


def samples(cases: Sequence[Case], trials: Sequence[Trial]) -> list[Sample]:
    """The trials of one order, sorted by case."""
    return [extended(Sample(case), trials, column) for column, case in enumerate(cases)]


def extended(sample: Sample, trials: Sequence[Trial], column: int = 0) -> Sample:
    """The sample, after adding these trials to it."""
    for one in trials:
        sample.measurements.append(one.measurements[column])
        sample.work += one.work
        sample.stopped += one.stopped
        sample.cut_off += one.out_of_work
        sample.episodes.append(one.episodes)
    return sample


def sample_of(case: Case, runs: int, detail: Detail = Detail.VERDICT, label: str | None = None) -> Sample:
    """The first `runs` runs of one case."""
    return extended(Sample(case), play([Order((case,), range(runs), detail)], label)[0])
