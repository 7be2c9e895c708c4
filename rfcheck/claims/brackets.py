"""What an algorithm that identifies a policy says at every episode: a bracket on Q*, and a bound on its own loss."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from rfcheck import tolerances
from rfcheck.algorithms.state import ASK, empirical_mean
from rfcheck.claims.claim import Case, Claim, Detail, Measurement, Monitor, Place, TracePoint, ratio
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run, settle, true_mean
from rfcheck.jit import kernel
from rfcheck.mdp.model import MDP
from rfcheck.native.structs import Floats2, Ints2, Struct
from rfcheck.planning.api import evaluate, plan

# The bracket's slack costs a backup of its own, so it is measured each time the run has grown by this factor.
_SLACK_SPACING = 1.05
_TRACE_PAUSES = tuple(4**power for power in range(27))


class Notes(Struct):
    """The first violation, or else the moment that came closest."""

    values: Floats2  # for the bracket, optimal values under p̂; for the certificate, V* − V^policy
    policy: Ints2  # the last recommendation seen
    closeness: float = 0.0
    margin: float = math.inf
    next_look: float = 0.0
    informative: bool = False
    broken_at: int = -1
    stage: int = 0
    state: int = 0
    action: int = 0
    measured: float = 0.0
    bound: float = 0.0


@kernel
def bracket_monitor(notes: Notes, run: Run) -> None:
    true_model, out = run.true_model, run.out
    run.data.work += 2 * run.data.visits.size
    for h in range(true_model.H if notes.broken_at < 0 else 0):
        for s in range(true_model.S):
            for a in range(true_model.A):
                low, truth, high = out.q_lower[h, s, a], true_model.optimal_q[h, s, a], out.q_upper[h, s, a]
                if math.isnan(low) or math.isnan(high):
                    run.batch = 0
                    return
                margin = min(truth - low, high - truth)
                notes.margin = min(notes.margin, margin)
                notes.informative |= high - low < true_model.H - h - tolerances.VALUE
                if margin < -tolerances.VALUE:
                    notes.broken_at, notes.stage, notes.state, notes.action = run.data.episodes, h, s, a
                    notes.measured, notes.bound = truth, low if truth < low else high
                    notes.informative = True
                    _measure_share(notes, run)
                    settle(run)
                    return
    if notes.broken_at < 0 and (run.data.episodes >= notes.next_look or run.batch == 0):
        notes.next_look = _SLACK_SPACING * run.data.episodes
        _measure_share(notes, run)


@kernel
def _measure_share(notes: Notes, run: Run) -> None:
    """The largest share of the room between the plain estimate of Q* and an end of its bracket that Q* uses up."""
    true_model, data, out, plain = run.true_model, run.data, run.out, notes.values
    for h in range(true_model.H - 1, -1, -1):
        for s in range(true_model.S):
            plain[h, s] = 0.0
            for a in range(true_model.A):
                if data.visits[h, s, a] > 0:
                    q = data.rewards[h, s, a] + empirical_mean(data, h, s, a, plain[h + 1])
                else:
                    q = true_model.rewards[h, s, a] + true_mean(true_model, h, s, a, plain[h + 1])
                plain[h, s], error = max(plain[h, s], q), true_model.optimal_q[h, s, a] - q
                end = out.q_upper[h, s, a] if error > 0 else out.q_lower[h, s, a]
                # An end that holds for free is never crossed, however close Q* comes.
                is_free = end >= true_model.H - h - tolerances.VALUE if error > 0 else end <= tolerances.VALUE
                if abs(error) > tolerances.VALUE and data.visits[h, s, a] > 0 and not is_free:
                    notes.closeness = max(notes.closeness, error / (end - q) if error * (end - q) > 0 else math.inf)
    data.work += 4 * data.visits.size + run.distinct


@kernel
def _recommended_loss(notes: Notes, run: Run) -> float:
    """V* − V^recommendation at the start, as a sum of gaps. A choice left open costs nothing."""
    true_model, changed = run.true_model, False
    for h in range(true_model.H - 1, -1, -1):
        for s in range(true_model.S):
            a = run.out.recommendation[h, s]
            changed |= a != notes.policy[h, s]
            if changed:
                notes.policy[h, s], notes.values[h, s] = a, 0.0 if a == ASK else math.nan
            if changed and 0 <= a < true_model.A:
                gap = true_model.optimal[h, s] - true_model.optimal_q[h, s, a]
                notes.values[h, s] = gap + true_mean(true_model, h, s, a, notes.values[h + 1])
    run.data.work += 2 * true_model.H * true_model.S + changed * len(run.places) / true_model.A
    return notes.values[0, true_model.start]


@kernel
def certificate_monitor(notes: Notes, run: Run) -> None:
    bound = run.out.gap_bound
    if math.isnan(bound):
        run.batch = 0
    if notes.broken_at >= 0 or not bound < run.true_model.H:
        return
    loss = _recommended_loss(notes, run)
    notes.informative, notes.margin = True, min(notes.margin, bound - loss)
    is_broken = not loss <= bound + tolerances.VALUE
    if is_broken or (loss > tolerances.VALUE and loss > notes.closeness * bound):
        notes.closeness, notes.measured, notes.bound = loss / bound if bound > 0 else math.inf, loss, bound
    if is_broken:
        notes.broken_at = run.data.episodes
        settle(run)


class _Monitor(Monitor):
    def __init__(self, case: Case, detail: Detail) -> None:
        super().__init__(case, detail)
        H, S = case.mdp.H, case.mdp.S
        self.notes = Notes(values=np.zeros((H + 1, S)), policy=np.full((H, S), ASK))
        self.trace: list[TracePoint] = []
        self.pauses = _TRACE_PAUSES if detail == Detail.TRACE else ()

    def measurement(self, simulation: Simulation, *cell: int, **more: Any) -> Measurement:
        notes, broken = self.notes, self.notes.broken_at >= 0
        slack = ratio(1.0, notes.closeness)
        return Measurement(
            finding="violated" if broken else "undecided" if simulation.out_of_work else "satisfied",
            informative=notes.informative,
            closeness=max(notes.closeness, 1.0) if broken else min(notes.closeness, 1.0),
            slack=(slack, slack) if notes.closeness > 0 else None,
            margin=notes.margin if notes.informative else None,
            measured=notes.measured if broken else None,
            bound=notes.bound if broken else None,
            place=Place(notes.broken_at, *cell) if broken else None,
            trace=tuple(self.trace),
            **more,
        )


class _BracketWatch(_Monitor):
    def __init__(self, case: Case, detail: Detail) -> None:
        super().__init__(case, detail)
        self.step = bracket_monitor, self.notes

    def pause(self, simulation: Simulation) -> None:
        start = simulation.data.start
        upper, optimal = simulation.out.q_upper[0, start].max(), float(simulation.run.true_model.optimal[0, start])
        self.trace.append(TracePoint(simulation.data.episodes, float(upper), optimal, optimal))

    def conclude(self, simulation: Simulation) -> Measurement:
        return self.measurement(simulation, self.notes.stage, self.notes.state, self.notes.action)


class _CertificateWatch(_Monitor):
    def __init__(self, case: Case, detail: Detail) -> None:
        super().__init__(case, detail)
        self.step = certificate_monitor, self.notes

    def pause(self, simulation: Simulation) -> None:
        loss = _loss(self.case.mdp, simulation.out.recommendation)
        self.trace.append(TracePoint(simulation.data.episodes, simulation.out.gap_bound, loss, loss))

    def conclude(self, simulation: Simulation) -> Measurement:
        if math.isnan(self.notes.measured):  # the planner names the cell that holds no action
            _loss(self.case.mdp, self.notes.policy)
        evidence = {"policy": self.notes.policy.tolist()} if self.detail == Detail.EVIDENCE else {}
        return self.measurement(simulation, 0, simulation.data.start, evidence=evidence)


def completed(recommendation: Any, mdp: MDP) -> np.ndarray:
    """The recommended policy, with an optimal action wherever it leaves the choice open by holding ASK."""
    given = np.asarray(recommendation)
    return np.where(given == ASK, plan(mdp).policy, given) if (given == ASK).any() else given


def _loss(mdp: MDP, recommendation: Any) -> float:
    policy = completed(recommendation, mdp)
    return plan(mdp, backend="reference").value - evaluate(mdp, policy, backend="reference").value


def _optimal_q(mdp: MDP, place: Place, evidence: Mapping[str, Any]) -> float:
    return float(plan(mdp, backend="reference").Q[place.stage, place.state, place.action])


def _loss_of(mdp: MDP, place: Place, evidence: Mapping[str, Any]) -> float:
    return _loss(mdp, evidence["policy"])


CLAIMS = (
    Claim(
        id="q-bracket",
        statement="With probability at least 1 − δ, Q* lies between the lower and upper Q at every episode and cell.",
        source="Ménard et al. (2021), Lemma 5",
        sides=("Q*", "the nearer end of its bracket"),
        needs=frozenset({"q_upper", "q_lower"}),
        monitor=_BracketWatch,
        two_sided=True,
        time_uniform=True,
        scalable=True,
        recheck=_optimal_q,
    ),
    Claim(
        id="certificate",
        statement=(
            "With probability at least 1 − δ, at every episode, V* − V^π at the start is at most the gap bound, "
            "for the policy π that the algorithm would then recommend."
        ),
        source="Ménard et al. (2021), Lemma 2",
        sides=("V* − V^π", "the gap bound"),
        needs=frozenset({"gap_bound", "recommendation"}),
        monitor=_CertificateWatch,
        time_uniform=True,
        scalable=True,
        recheck=_loss_of,
    ),
)
