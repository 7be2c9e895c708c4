"""The one monitor of a claim about every episode: it keeps the first violation, or else the tightest moment."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from rfcheck.claims.case import Case
from rfcheck.claims.claim import quotient
from rfcheck.claims.monitor import Detail, Measurement, Monitor, Place, TracePoint
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run, settle
from rfcheck.jit import inlined_kernel, kernel
from rfcheck.native.calls import Call, Routine
from rfcheck.native.structs import Ints1, Struct

OVER_TRIVIAL = "bound ÷ trivial bound"  # the metric of a vacuous run that says how far it was from saying something
DEPTH = "deepest violation"
_EVERY_EPISODE_UNTIL = 256
_GRID_GROWTH = 1.1
_TRACE_POINTS = 20
_NO_GRID = np.zeros(0, np.int64)


class Tally(Struct):
    """What a run has shown so far. A claim's kernel asks `is_due`, and then calls `hold` once."""

    grid: Ints1  # the episodes of a claim about each fixed one; empty for a claim about all at once
    violations: Ints1  # 1 for each of those episodes at which the claim was violated
    follows_on: bool  # after a violation, to find the deepest
    keeps_deepest: bool = False  # in the place of the first violation
    passed: int = 0  # episodes of the grid
    ratio: float = 0.0  # 0 is far from a violation, and above 1 is one
    margin: float = math.inf  # the least right − left
    over_trivial: float = math.inf  # the least bound ÷ trivial bound: below 1, the bound was non-vacuous
    next_measure: float = 0.0  # the episode from which a costly measurement is due again
    violated: bool = False
    undecided: bool = False
    episode: int = -1
    stage: int = -1
    state: int = -1
    action: int = -1
    left: float = 0.0
    right: float = 0.0


@inlined_kernel
def is_due(tally: Tally, run: Run) -> bool:
    """Whether the claim has to be evaluated at this replanning, which is in force until the next."""
    if len(tally.grid) == 0:
        return tally.follows_on or not tally.violated
    return tally.passed < len(tally.grid) and tally.grid[tally.passed] < run.data.episodes + max(run.batch, 1)


@kernel
def hold(tally: Tally, run: Run, violated: bool, ratio: float, left: float, right: float, cell: Any) -> None:
    """Take note of this replanning's tightest (stage, state, action), with −1 for an axis that the claim lacks."""
    is_first = violated and not tally.violated
    if is_first or tally.episode < 0 or (ratio > tally.ratio and (tally.keeps_deepest or not tally.violated)):
        tally.episode, tally.left, tally.right = run.data.episodes, left, right
        tally.stage, tally.state, tally.action = cell
    tally.ratio = max(tally.ratio, ratio)
    if is_first and not tally.follows_on and len(tally.grid) == 0:
        settle(run)
    tally.violated |= violated
    while len(tally.grid) > 0 and is_due(tally, run):
        tally.violations[tally.passed] = violated
        tally.passed += 1


@lru_cache(maxsize=64)
def episode_grid(last: int) -> tuple[int, ...]:
    """Where a claim about each fixed episode is judged: all early ones, then 10% apart, powers of 2 and 10, the end."""
    growth = (int(_EVERY_EPISODE_UNTIL * _GRID_GROWTH**step) for step in range(330))
    powers = (base**power for base in (2, 10) for power in range(54))
    return tuple(sorted(k for k in {*range(_EVERY_EPISODE_UNTIL), *growth, *powers, last} if k <= last))


def trace_pauses(case: Case, detail: Detail) -> list[int]:
    """The episodes at which a traced run records both sides."""
    if detail != Detail.TRACE:
        return []
    if case.algorithm.stops:
        return [4**power for power in range(27)]
    return np.unique(np.geomspace(1, max(case.settings.last_episode, 1), _TRACE_POINTS).astype(np.int64)).tolist()


class TightestMoment(Monitor):
    """Concludes from a tally. A subclass has a `kernel`, and may say how its run is traced."""

    can_restart = True

    def __init__(self, case: Case, detail: Detail) -> None:
        super().__init__(case, detail)
        # Evidence is read from a run that ends at its violation.
        at_each = case.claim.episodes == "each" and detail != Detail.EVIDENCE
        self.grid = episode_grid(case.settings.last_episode) if at_each else ()
        grid = np.array(self.grid, np.int64) if at_each else _NO_GRID
        follows_on = detail == Detail.TRACE or case.claim.open_constant
        self.tally = Tally(grid=grid, violations=np.zeros_like(grid), follows_on=follows_on)
        self.tally.keeps_deepest = case.claim.open_constant
        self.trace: list[TracePoint] = []
        self.pauses = trace_pauses(case, detail)
        self.callbacks: list[Routine] = []
        self.errors: list[BaseException] = []

    def bind(self, simulation: Simulation) -> Struct:
        return self.tally

    def call_back(self, function: Callable[[], None], run: Run) -> Call:
        """A Python function for the kernel to invoke. An exception ends the run, and `conclude` raises it."""
        self.callbacks.append(Routine(_end_on_error, function, run, self.errors))
        return self.callbacks[-1].call

    def traced(self, simulation: Simulation) -> tuple[float, float, float]:
        """The bound now, and a bracket on what it bounds."""
        raise NotImplementedError

    def pause(self, simulation: Simulation) -> None:
        if not self.trace or self.trace[-1].episode < simulation.data.episodes:
            self.trace.append(TracePoint(simulation.data.episodes, *self.traced(simulation)))

    def release(self) -> None:
        self.callbacks.clear()

    def conclude(self, simulation: Simulation) -> Measurement:
        for error in self.errors:
            raise error
        return self.measure(simulation)

    def measure(self, simulation: Simulation, **own: Any) -> Measurement:
        """The tally as a measurement, with the claim's `own` fields in the place of the usual ones."""
        tally, slack = self.tally, quotient(1.0, self.tally.ratio)
        is_cut_off = simulation.out_of_work or (self.case.waits_for_the_stop and not simulation.stopped)
        non_vacuous, was_held = tally.violated or tally.over_trivial < 1, tally.episode >= 0
        cell = (index if index >= 0 else None for index in (tally.stage, tally.state, tally.action))
        usual: dict[str, Any] = {
            "finding": "violated" if tally.violated else "undecided" if is_cut_off or tally.undecided else "satisfied",
            "non_vacuous": non_vacuous,
            "ratio": max(tally.ratio, 1.0) if tally.violated else min(tally.ratio, 1.0),
            "slack": (slack, slack) if tally.ratio > 0 else None,
            "margin": tally.margin if tally.margin < math.inf else None,
            "measured": tally.left if was_held else None,
            "bound": tally.right if was_held else None,
            "place": Place(tally.episode, *cell) if tally.violated else None,
            "is_final": not simulation.out_of_work,
            "episodes_judged": len(self.grid),
            "violated_at": tuple(self.grid[index] for index in np.flatnonzero(tally.violations)),
            "trace": tuple(self.trace),
        }
        metrics = own.pop("metrics", {}) | ({} if non_vacuous else how_vacuous(tally.over_trivial))
        if tally.violated and self.detail == Detail.TRACE:
            metrics[DEPTH] = -tally.margin
        return Measurement(**usual | own, metrics=metrics)


def _end_on_error(function: Callable[[], None], run: Run, errors: list[BaseException]) -> None:
    try:
        function()
    except BaseException as error:  # it cannot pass through the engine
        errors.append(error)
        run.batch = 0


def how_vacuous(over_trivial: float) -> dict[str, float]:
    """The metric for a bound that is this many times the trivial one, if it is vacuous by a finite factor."""
    return {OVER_TRIVIAL: over_trivial} if 1 <= over_trivial < math.inf else {}
