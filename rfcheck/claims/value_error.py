"""The value-error bound: along the whole run, for all policies and rewards."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from rfcheck import tolerances
from rfcheck.algorithms.state import estimate
from rfcheck.claims.claim import Case, Claim, Detail, Measurement, Monitor, Place, TracePoint, ratio
from rfcheck.claims.model_error import both_kernels, error_ceiling, estimated_model, worst_case_evidence
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run, settle
from rfcheck.jit import allocating_kernel, kernel
from rfcheck.mdp.model import MDP
from rfcheck.mdp.successors import to_dense
from rfcheck.native.structs import Floats2, Ints2, Struct
from rfcheck.oracles.bracket import Bracket
from rfcheck.oracles.value_error import worst_value_error
from rfcheck.oracles.value_error_kernels import decide_value_error
from rfcheck.planning.api import evaluate

_ORACLE_WORK_PER_ENTRY = {Detail.PROBE: 40}
_DEFAULT_ORACLE_WORK_PER_ENTRY = 1000
_SLACK_EFFORT = 0.01
# Once a run is undecided, the oracle can only still refute it, and is asked each time the run grows by this factor.
_SPACING_ONCE_UNDECIDED = 1.2


class Notes(Struct):
    ceilings: Floats2
    policy: Ints2  # the ceiling's, from which the oracle starts; then the worst that it found
    oracle_work: int
    closeness: float = 0.0
    next_look: float = 0.0
    informative: bool = False
    undecided: bool = False
    broken_at: int = -1
    error: float = 0.0
    bound: float = 0.0


@kernel
def monitor(notes: Notes, run: Run) -> None:
    bound, H = run.out.error_bound, run.true_model.H
    if math.isnan(bound):
        run.batch = 0
    if notes.broken_at >= 0 or not bound < H:
        return
    notes.informative = True
    if bound >= H - 1:  # the first stage is the same under p̂ and p
        return
    ceiling = error_ceiling(run, notes.ceilings, notes.policy)
    if ceiling <= bound + tolerances.VALUE:
        if ceiling > tolerances.VALUE:
            notes.closeness = max(notes.closeness, 0.5 * ceiling / bound)  # the ceiling is about twice the error
    elif run.data.episodes >= notes.next_look or run.batch == 0:
        _ask_oracle(notes, run)


@allocating_kernel
def _ask_oracle(notes: Notes, run: Run) -> None:
    true_model, bound = run.true_model, run.out.error_bound
    true, estimated = both_kernels(run)
    threshold = bound + tolerances.VALUE
    lower, upper = decide_value_error(
        true, estimated, true_model.H, true_model.start, threshold, notes.oracle_work, notes.policy
    )
    run.data.work += 2000 + (20 * len(run.places) if upper <= threshold else notes.oracle_work)
    notes.closeness = max(notes.closeness, 0.5, lower / bound if bound > 0 else 1.0)
    if lower > threshold:
        notes.broken_at, notes.error, notes.bound = run.data.episodes, lower, bound
        settle(run)
    elif upper > threshold:
        notes.undecided, notes.next_look = True, _SPACING_ONCE_UNDECIDED * run.data.episodes


class _Monitor(Monitor):
    def __init__(self, case: Case, detail: Detail) -> None:
        super().__init__(case, detail)
        mdp = case.mdp
        entries = len(mdp.lists.states) * mdp.H // mdp.lists.stages
        self.notes = Notes(
            ceilings=np.zeros((mdp.H, mdp.S)),
            policy=np.zeros((mdp.H, mdp.S), np.int64),
            oracle_work=entries * _ORACLE_WORK_PER_ENTRY.get(detail, _DEFAULT_ORACLE_WORK_PER_ENTRY),
        )
        self.step = monitor, self.notes
        self.trace: list[TracePoint] = []
        if detail == Detail.TRACE:
            self.pauses = [6**power for power in range(20)]

    def _worst(self, simulation: Simulation) -> Bracket:
        return worst_value_error(self.case.mdp, estimate(simulation.data), effort=_SLACK_EFFORT)

    def pause(self, simulation: Simulation) -> None:
        worst = self._worst(simulation)
        self.trace.append(TracePoint(simulation.data.episodes, simulation.out.error_bound, worst.lower, worst.upper))

    def conclude(self, simulation: Simulation) -> Measurement:
        notes, bound = self.notes, simulation.out.error_bound
        if notes.broken_at >= 0:
            return self._violation(simulation)
        found: dict[str, Any] = {}
        if self.detail >= Detail.SLACK and notes.informative:
            worst = self._worst(simulation)
            found = {"measured": worst.lower}
            if worst.lower > tolerances.VALUE:
                found["slack"] = ratio(bound, worst.upper), ratio(bound, worst.lower)
            if self.detail == Detail.TRACE:
                end = TracePoint(simulation.data.episodes, bound, worst.lower, worst.upper)
                found["trace"] = (*(point for point in self.trace if point.episode < end.episode), end)
                found["evidence"] = {"policy": worst.policy.tolist(), "reward": worst.reward.tolist()}
        return Measurement(
            finding="undecided" if notes.undecided or simulation.out_of_work else "satisfied",
            informative=notes.informative,
            closeness=min(notes.closeness, 1.0),
            bound=bound,
            **{"trace": tuple(self.trace), **found},
        )

    def _violation(self, simulation: Simulation) -> Measurement:
        notes, evidence = self.notes, {}
        if self.detail == Detail.EVIDENCE:
            evidence = worst_case_evidence(simulation.data, _attained_by(notes.policy, self.case.mdp, simulation))
        slack = max(notes.bound, 0.0) / notes.error if notes.error > 0 else 0.0
        return Measurement(
            finding="violated",
            closeness=notes.closeness,
            slack=(slack, slack),
            measured=notes.error,
            bound=notes.bound,
            place=Place(notes.broken_at, 0, simulation.data.start),
            trace=tuple(self.trace),
            evidence=evidence,
        )


def _attained_by(policy: np.ndarray, mdp: MDP, simulation: Simulation) -> Bracket:
    """The policy with its worst reward, 1{d̂ > d}."""
    true, estimated = mdp.transitions, to_dense(estimate(simulation.data))
    d = d_hat = mdp.start_distribution
    states, reward, error = np.arange(mdp.S), np.zeros((mdp.H, mdp.S, mdp.A)), 0.0
    for h in range(mdp.H):
        reward[h, states, policy[h]] = d_hat > d
        error += np.maximum(d_hat - d, 0).sum()
        d, d_hat = d @ true[h, states, policy[h]], d_hat @ estimated[h, states, policy[h]]
    return Bracket(error, math.inf, False, policy, reward)


def _error_of(mdp: MDP, place: Place, evidence: Mapping[str, Any]) -> float:
    models = mdp, estimated_model(mdp, evidence)
    true, estimated = (evaluate(m, evidence["policy"], evidence["reward"], backend="reference").value for m in models)
    return abs(estimated - true)


CLAIMS = (
    Claim(
        id="value-error",
        statement=(
            "With probability at least 1 − δ, at every episode, |V̂^π − V^π| at the start is at most the error bound, "
            "for every policy and every reward in [0, 1]."
        ),
        source="Ménard et al. (2021), Lemma 1",
        sides=("|V̂^π − V^π|", "the error bound"),
        needs=frozenset({"error_bound"}),
        monitor=_Monitor,
        time_uniform=True,
        scalable=True,
        recheck=_error_of,
    ),
)
