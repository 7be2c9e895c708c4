"""Optimism: the upper values lie above V* at every episode, stage and state."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from rfcheck import tolerances
from rfcheck.algorithms.state import empirical_mean
from rfcheck.arrays import Floats
from rfcheck.claims.claim import Case, Claim, Detail, Measurement, Monitor, Place, TracePoint, ratio
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run, settle, true_mean, true_model_of
from rfcheck.jit import kernel
from rfcheck.mdp.model import MDP
from rfcheck.native.structs import Floats2, Struct
from rfcheck.planning.api import plan

# Slack costs a backup of its own, so it is measured each time the run has grown by this factor.
_SLACK_SPACING = 1.05


class Notes(Struct):
    plain: Floats2  # optimal values under p̂, with no bonus
    least_margin: float = math.inf
    share_used: float = 0.0
    next_look: float = 0.0
    informative: bool = False
    broken_at: int = -1
    stage: int = 0
    state: int = 0
    upper: float = 0.0


@kernel
def monitor(notes: Notes, run: Run) -> None:
    if notes.broken_at >= 0:
        return
    upper, optimal, least = run.out.upper, run.true_model.optimal, notes.least_margin
    for h in range(run.true_model.H):
        for s in range(run.true_model.S):
            if not upper[h, s] - optimal[h, s] >= least:
                least = upper[h, s] - optimal[h, s]
                notes.least_margin, notes.stage, notes.state, notes.upper = least, h, s, upper[h, s]
                if math.isnan(least):
                    run.batch = 0
                    return
    if least < -tolerances.VALUE:
        notes.broken_at, notes.informative = run.data.episodes, True
        _measure_share(notes, run)
        settle(run)
    elif run.data.episodes >= notes.next_look or run.batch == 0:
        notes.next_look = _SLACK_SPACING * run.data.episodes
        _measure_share(notes, run)


@kernel
def _measure_share(notes: Notes, run: Run) -> None:
    """The largest share of the optimism added, V̂ − V_p̂, that the estimate's shortfall V* − V_p̂ uses up."""
    true_model, data, plain = run.true_model, run.data, notes.plain
    for h in range(true_model.H - 1, -1, -1):
        for s in range(true_model.S):
            best = 0.0
            for a in range(true_model.A):
                if data.visits[h, s, a] > 0:
                    best = max(best, true_model.rewards[h, s, a] + empirical_mean(data, h, s, a, plain[h + 1]))
                else:
                    best = max(best, true_model.rewards[h, s, a] + true_mean(true_model, h, s, a, plain[h + 1]))
            plain[h, s] = best
            if run.out.upper[h, s] < true_model.H - h - tolerances.VALUE:
                notes.informative = True
                shortfall, added = true_model.optimal[h, s] - best, run.out.upper[h, s] - best
                if shortfall > tolerances.VALUE:
                    notes.share_used = max(notes.share_used, shortfall / added if added > 0 else math.inf)
    data.work += 2 * data.visits.size + run.distinct


class _Guard:
    def __init__(self, notes: Notes, optimal: Floats) -> None:
        self.notes, self.optimal = notes, optimal

    def floor(self) -> Floats | None:
        return self.optimal - tolerances.VALUE if self.notes.broken_at < 0 else None

    def next_look(self) -> float:
        return self.notes.next_look

    def skipped(self, lowest: Floats) -> None:
        least = float((lowest - self.optimal).min())
        if least >= -tolerances.VALUE:  # a violation is left for the monitor, which notes its place
            self.notes.least_margin = min(self.notes.least_margin, least)


class _Monitor(Monitor):
    def __init__(self, case: Case, detail: Detail) -> None:
        super().__init__(case, detail)
        self.notes = Notes(plain=np.zeros((case.mdp.H + 1, case.mdp.S)))
        self.step, self.guard = (monitor, self.notes), _Guard(self.notes, true_model_of(case.mdp).optimal[:-1])
        self.trace: list[TracePoint] = []
        if detail == Detail.TRACE:
            self.pauses = np.unique(np.geomspace(1, max(case.settings.last_episode, 1), 20).astype(np.int64)).tolist()

    def pause(self, simulation: Simulation) -> None:
        upper, optimal = _at_start(simulation)
        self.trace.append(TracePoint(simulation.data.episodes, upper, optimal, optimal))

    def conclude(self, simulation: Simulation) -> Measurement:
        notes, broken = self.notes, self.notes.broken_at >= 0
        upper, optimal = _at_start(simulation)
        slack = ratio(1.0, notes.share_used)
        return Measurement(
            finding="violated" if broken else "undecided" if simulation.out_of_work else "satisfied",
            informative=notes.informative,
            closeness=max(notes.share_used, 1.0) if broken else min(notes.share_used, 1.0),
            slack=(slack, slack) if notes.share_used > 0 else None,
            margin=notes.least_margin,
            measured=float(simulation.run.true_model.optimal[notes.stage, notes.state]) if broken else optimal,
            bound=notes.upper if broken else upper,
            place=Place(notes.broken_at, notes.stage, notes.state) if broken else None,
            metrics={} if broken else {"excess at the start": upper - optimal},
            trace=tuple(self.trace),
        )


def _at_start(simulation: Simulation) -> tuple[float, float]:
    start = simulation.data.start
    return float(simulation.out.upper[0, start]), float(simulation.run.true_model.optimal[0, start])


def _optimal_value(mdp: MDP, place: Place, evidence: Mapping[str, Any]) -> float:
    return float(plan(mdp, backend="reference").V[place.stage, place.state])


CLAIMS = (
    Claim(
        id="optimism",
        statement="With probability at least 1 − δ, V̂ ≥ V* at every episode, stage and state.",
        source="Wang, Lecture 9, Lemmas 3 and 4",
        sides=("V*", "V̂"),
        needs=frozenset({"upper"}),
        monitor=_Monitor,
        time_uniform=True,
        scalable=True,
        recheck=_optimal_value,
    ),
)
