"""Regret: the sum over episodes of V* − V^π, from exact policy values."""

import math

from rfcheck import tolerances
from rfcheck.claims.claim import Case, Claim, Detail, Measurement, Monitor, TracePoint, ratio
from rfcheck.claims.costs import cost_measurement
from rfcheck.claims.policy_loss import Losses, blank_losses, gaps, policy_loss
from rfcheck.claims.tightest import how_vacuous, trace_pauses
from rfcheck.claims.trivial import worst_loss
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run
from rfcheck.jit import kernel
from rfcheck.native.structs import Struct


class Notes(Struct):
    losses: Losses
    accuracy: float  # a policy that loses more is a mistake
    regret: float = 0.0  # of the episodes played so far
    pending: float = 0.0  # of the batch about to be played
    mistakes: float = 0.0
    is_realised: bool = False  # some policy was known only as it was played


@kernel
def step(notes: Notes, run: Run) -> None:
    if not notes.is_realised:
        loss = policy_loss(notes.losses, run, run.out.policy, math.nan)
        notes.regret, notes.pending = notes.regret + notes.pending, run.batch * loss
        notes.mistakes += run.batch * (loss > notes.accuracy + tolerances.VALUE)
        notes.is_realised = math.isnan(loss)


def mistakes_figure(accuracy: float) -> str:
    """The name of the PAC-MDP measure among a result's metrics."""
    return f"episodes not {accuracy:g}-optimal"


class RegretMonitor(Monitor):
    def __init__(self, case: Case, detail: Detail) -> None:
        super().__init__(case, detail)
        self.notes = Notes(losses=blank_losses(case.mdp), accuracy=case.settings.accuracy)
        self.step, self.pauses = (step, self.notes), trace_pauses(case, detail)
        self.trace: list[TracePoint] = []

    def regret(self, simulation: Simulation) -> float:
        """Exact where the policies are known. Otherwise the sum of V* − Q* over the steps, which has the same mean."""
        if self.notes.is_realised:
            return float((simulation.data.visits * gaps(simulation.run)).sum())
        return self.notes.regret

    def pause(self, simulation: Simulation) -> None:
        regret = self.regret(simulation)
        self.trace.append(TracePoint(simulation.data.episodes, self.case.bound, regret, regret))

    def conclude(self, simulation: Simulation) -> Measurement:
        case, played, regret = self.case, simulation.data.episodes, self.regret(simulation)
        K, H = case.settings.episodes or played, case.mdp.H
        # What an episode can lose; and what it can be charged, which all runs of a case must agree on.
        loss = min(H, case.algorithm.total_reward or H) if case.draws_models else worst_loss(case.mdp)
        charge = loss
        if self.notes.is_realised:
            charge = H * loss if case.draws_models else float(gaps(simulation.run).max(axis=(1, 2)).sum())
        metrics = {"regret": regret} | ({} if case.claim.at_least else how_vacuous(ratio(case.bound, K * loss)))
        if not self.notes.is_realised:
            metrics[mistakes_figure(self.notes.accuracy)] = self.notes.mistakes
        return cost_measurement(
            case,
            regret,
            played,
            is_final=played == K,
            informative=case.bound > 0 if case.claim.at_least else case.bound < K * loss,
            span=(0.0, K * charge * (1 + tolerances.VALUE) or math.ulp(0)),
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
