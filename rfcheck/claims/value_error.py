"""The value-error bound: along the whole run, for all policies and rewards."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from rfcheck import tolerances
from rfcheck.algorithms.state import estimate
from rfcheck.arrays import Floats, Ints
from rfcheck.claims.claim import Case, Claim, Detail, Measurement, Place, TracePoint, ratio
from rfcheck.claims.model_error import both_kernels, error_ceiling, estimated_model, worst_case_evidence
from rfcheck.claims.tightest import Tally, TightestMoment, hold, is_due
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run
from rfcheck.jit import allocating_kernel, kernel
from rfcheck.mdp.model import MDP
from rfcheck.mdp.successors import Successors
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
    tally: Tally
    ceilings: Floats2
    policy: Ints2  # the upper end's, from which the oracle starts; then the worst that it found
    oracle_work: int


@kernel
def step(notes: Notes, run: Run) -> None:
    tally, bound, H = notes.tally, run.out.error_bound, run.true_model.H
    if math.isnan(bound):
        run.batch = 0
        return
    if not is_due(tally, run):
        return
    tally.over_trivial = min(tally.over_trivial, bound / H)
    # The first stage is the same under p̂ and p, so the error is at most H − 1.
    ceiling = error_ceiling(run, notes.ceilings, notes.policy) if bound < H - 1 else 0.0
    if ceiling <= bound + tolerances.VALUE:  # the upper end is about twice the error
        closeness = 0.5 * ceiling / bound if ceiling > tolerances.VALUE else 0.0
        hold(tally, run, False, closeness, 0.0, bound, (0, run.data.start, -1))
    elif run.data.episodes >= tally.next_measure or run.batch == 0 or len(tally.grid) > 0:
        _ask_oracle(notes, run)


@allocating_kernel
def _ask_oracle(notes: Notes, run: Run) -> None:
    model, tally, bound = run.true_model, notes.tally, run.out.error_bound
    true, estimated = both_kernels(run)
    threshold = bound + tolerances.VALUE
    lower, upper = decide_value_error(true, estimated, model.H, model.start, threshold, notes.oracle_work, notes.policy)
    run.data.work += 2000 + (20 * len(run.places) if upper <= threshold else notes.oracle_work)
    tally.margin = min(tally.margin, bound - lower)
    closeness = max(0.5, lower / bound if bound > 0 else 1.0)
    hold(tally, run, lower > threshold, closeness, lower, bound, (0, model.start, -1))
    if upper > threshold and (lower <= threshold or tally.follows_on):
        tally.undecided, tally.next_measure = True, _SPACING_ONCE_UNDECIDED * run.data.episodes


class _Monitor(TightestMoment):
    def __init__(self, case: Case, detail: Detail) -> None:
        super().__init__(case, detail)
        mdp = case.mdp
        entries = len(mdp.lists.states) * mdp.H // mdp.lists.stages
        self.notes = Notes(
            tally=self.tally,
            ceilings=np.zeros((mdp.H, mdp.S)),
            policy=np.zeros((mdp.H, mdp.S), np.int64),
            oracle_work=entries * _ORACLE_WORK_PER_ENTRY.get(detail, _DEFAULT_ORACLE_WORK_PER_ENTRY),
        )
        self.step, self.pauses = (step, self.notes), self.pauses and [6**power for power in range(20)]

    def _worst(self, simulation: Simulation) -> Bracket:
        return worst_value_error(self.case.mdp, estimate(simulation.data), effort=_SLACK_EFFORT)

    def traced(self, simulation: Simulation) -> tuple[float, float, float]:
        worst = self._worst(simulation)
        return simulation.out.error_bound, worst.lower, worst.upper

    def conclude(self, simulation: Simulation) -> Measurement:
        tally, bound = self.tally, simulation.out.error_bound
        own: dict[str, Any] = {"margin": None}
        if tally.violated:
            own["slack"] = (max(tally.right, 0.0) / tally.left if tally.left > 0 else 0.0,) * 2
            if self.detail == Detail.EVIDENCE:
                attained = _attained_by(self.notes.policy, self.case.mdp, simulation)
                own["evidence"] = worst_case_evidence(simulation.data, attained)
            return self.measurement(simulation, **own)
        own |= {"measured": None, "bound": bound, "slack": None}
        if self.detail >= Detail.SLACK and tally.over_trivial < 1:
            worst = self._worst(simulation)
            own["measured"] = worst.lower
            if worst.lower > tolerances.VALUE:
                own["slack"] = ratio(bound, worst.upper), ratio(bound, worst.lower)
            if self.detail == Detail.TRACE:
                end = TracePoint(simulation.data.episodes, bound, worst.lower, worst.upper)
                own["trace"] = (*(point for point in self.trace if point.episode < end.episode), end)
                own["evidence"] = {"policy": worst.policy.tolist(), "reward": worst.reward.tolist()}
        return self.measurement(simulation, **own)


def _attained_by(policy: Ints, mdp: MDP, simulation: Simulation) -> Bracket:
    """The policy with its worst reward, 1{d̂ > d}."""
    true, estimated = mdp.lists, estimate(simulation.data)
    d = d_hat = mdp.start_distribution
    states, reward, error = np.arange(mdp.S), np.zeros((mdp.H, mdp.S, mdp.A)), 0.0
    for h in range(mdp.H):
        reward[h, states, policy[h]] = d_hat > d
        error += np.maximum(d_hat - d, 0).sum()
        d, d_hat = _moved_on(true, h, policy[h], d), _moved_on(estimated, h, policy[h], d_hat)
    return Bracket(error, math.inf, False, policy, reward)


def _moved_on(lists: Successors, h: int, actions: Ints, d: Floats) -> Floats:
    """The law of the next state. An empty row stands for the uniform distribution."""
    played = (h % lists.stages * lists.S + np.arange(lists.S)) * lists.A + actions
    mass = np.zeros(len(lists.offsets) - 1)
    mass[played], lengths = d, np.diff(lists.offsets)
    moved = np.bincount(lists.states, np.repeat(mass, lengths) * lists.probabilities, lists.S)
    return moved + d[lengths[played] == 0].sum() / lists.S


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
