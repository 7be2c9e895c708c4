"""Regret: the sum over episodes of V* − V^π, from exact policy values."""

import math

import numpy as np

from rfcheck import tolerances
from rfcheck.algorithms.state import ASK
from rfcheck.claims.claim import Case, Claim, Detail, Measurement, Monitor, TracePoint
from rfcheck.claims.costs import cost_measurement
from rfcheck.engine.compiled import action_probability, action_range
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run, true_mean
from rfcheck.jit import kernel
from rfcheck.native.structs import Floats2, Ints2, Struct


class Notes(Struct):
    losses: Floats2  # V* − V^π
    policy: Ints2  # the policy that `losses` belongs to
    accuracy: float  # a policy that loses more is a mistake
    regret: float = 0.0  # of the episodes played so far
    pending: float = 0.0  # of the batch about to be played
    mistakes: float = 0.0
    is_realised: bool = False  # some policy was known only as it was played


def blank_notes(case: Case) -> Notes:
    H, S = case.mdp.H, case.mdp.S
    return Notes(losses=np.zeros((H + 1, S)), policy=np.full((H, S), ASK), accuracy=case.settings.accuracy)


@kernel
def monitor(notes: Notes, run: Run) -> None:
    notes.regret += notes.pending
    notes.pending = 0.0
    changed = False
    for h in range(run.true_model.H):
        for s in range(run.true_model.S):
            choice = run.out.policy[h, s]
            notes.is_realised |= choice == ASK
            changed |= choice < 0 or choice != notes.policy[h, s]
            notes.policy[h, s] = choice
    if notes.is_realised:
        return
    if changed:
        _evaluate(notes.losses, run)
    loss = notes.losses[0, run.true_model.start]
    notes.pending = run.batch * loss
    notes.mistakes += run.batch * (loss > notes.accuracy + tolerances.VALUE)


@kernel
def _evaluate(losses: np.ndarray, run: Run) -> None:
    # A sum of gaps is exactly 0 for an optimal policy. A difference of values is not, and 1e15 episodes would show it.
    true_model = run.true_model
    for h in range(true_model.H - 1, -1, -1):
        for s in range(true_model.S):
            loss = 0.0
            first, end = action_range(run, h, s)
            for a in range(first, end):
                gap = true_model.optimal[h, s] - true_model.optimal_q[h, s, a]
                loss += action_probability(run, h, s, a) * (gap + true_mean(true_model, h, s, a, losses[h + 1]))
            losses[h, s] = loss
    run.data.work += 4 * true_model.H * true_model.S + len(run.places) / true_model.A


def regret_so_far(notes: Notes, simulation: Simulation) -> float:
    """Exact where the policies are known. Otherwise episodes·V* minus the reward earned, which has the same mean."""
    if notes.is_realised:
        return simulation.data.episodes * optimal_value(simulation) - simulation.run.earned
    return notes.regret


def optimal_value(simulation: Simulation) -> float:
    return float(simulation.run.true_model.optimal[0, simulation.data.start])


def mistakes_figure(accuracy: float) -> str:
    """The name of the PAC-MDP measure among a result's metrics."""
    return f"episodes not {accuracy:g}-optimal"


class RegretMonitor(Monitor):
    def __init__(self, case: Case, detail: Detail) -> None:
        super().__init__(case, detail)
        self.notes = blank_notes(case)
        self.step = monitor, self.notes
        self.trace: list[TracePoint] = []
        if detail == Detail.TRACE:
            self.pauses = np.unique(np.geomspace(1, max(case.settings.last_episode, 1), 20).astype(np.int64)).tolist()

    def pause(self, simulation: Simulation) -> None:
        regret = regret_so_far(self.notes, simulation)
        self.trace.append(TracePoint(simulation.data.episodes, self.case.bound, regret, regret))

    def conclude(self, simulation: Simulation) -> Measurement:
        case, played, best = self.case, simulation.data.episodes, optimal_value(simulation)
        K, regret = case.settings.episodes or played, regret_so_far(self.notes, simulation)
        metrics = {"regret": regret}
        if not self.notes.is_realised:
            metrics[mistakes_figure(self.notes.accuracy)] = self.notes.mistakes
        return cost_measurement(
            case,
            regret,
            played,
            is_final=played == K,
            informative=case.bound > 0 if case.claim.at_least else case.bound < K * case.mdp.H,
            span=(K * (best - case.mdp.H) if self.notes.is_realised else 0.0, K * best or math.ulp(0)),
            metrics=metrics,
            trace=tuple(self.trace),
        )


REGRET = Claim(
    id="regret",
    statement="The sum over K episodes of V* − V^π is at most the algorithm's bound.",
    source="Wang, Lecture 9, Theorem 1",
    sides=("the regret", "its bound"),
    monitor=RegretMonitor,
    length="cost",
    needs_bound=True,
)
CLAIMS = (REGRET,)
