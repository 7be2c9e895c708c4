"""Regret: the sum over episodes of V* − V^π, from exact policy values."""

from rfcheck.claims.case import Case
from rfcheck.claims.claim import quotient
from rfcheck.claims.costs import cost_measurement
from rfcheck.claims.monitor import Detail, Measurement, Monitor, TracePoint
from rfcheck.claims.run_claim import RunClaim
from rfcheck.claims.tightest import how_vacuous, trace_pauses
from rfcheck.claims.trivial import worst_loss
from rfcheck.engine.regret_sum import Regret, add_regret, blank_losses, gaps, total_regret
from rfcheck.engine.simulation import Simulation
from rfcheck.judge import thresholds


def mistakes_figure(accuracy: float) -> str:
    """The name of the PAC-MDP measure among a result's metrics."""
    return f"episodes not {accuracy:g}-optimal"


class RegretMonitor(Monitor):
    kernel = staticmethod(add_regret)
    can_restart = True

    def __init__(self, case: Case, detail: Detail) -> None:
        super().__init__(case, detail)
        self.regret = Regret(losses=blank_losses(case.mdp), accuracy=case.settings.accuracy)
        self.pauses, self.trace = trace_pauses(case, detail), list[TracePoint]()

    def bind(self, simulation: Simulation) -> Regret:
        return self.regret

    def pause(self, simulation: Simulation) -> None:
        regret = total_regret(self.regret, simulation.run)
        self.trace.append(TracePoint(simulation.data.episodes, self.case.bound, regret, regret))

    def largest_charge(self, simulation: Simulation, loss: float) -> float:
        """The most regret that one episode can add in any run of the case, if its policy can lose this much."""
        if self.regret.is_exact:
            return loss
        return (
            self.case.mdp.H * loss
            if self.case.claim.draws_models
            else float(gaps(simulation.run).max(axis=(1, 2)).sum())
        )

    def conclude(self, simulation: Simulation) -> Measurement:
        case, played, regret = self.case, simulation.data.episodes, total_regret(self.regret, simulation.run)
        K, H = case.settings.episodes or played, case.mdp.H
        loss = min(H, case.algorithm.total_reward or H) if case.claim.draws_models else worst_loss(case.mdp)
        metrics = {"regret": regret} | ({} if case.claim.at_least else how_vacuous(quotient(case.bound, K * loss)))
        if self.regret.is_exact:
            metrics[mistakes_figure(self.regret.accuracy)] = self.regret.mistakes
        return cost_measurement(
            case,
            regret,
            played,
            (0.0, K * self.largest_charge(simulation, loss) * (1 + thresholds.VALUE)),
            is_final=played == K,
            non_vacuous=case.bound > 0 if case.claim.at_least else case.bound < K * loss,
            metrics=metrics,
            trace=tuple(self.trace),
        )


REGRET = RunClaim(
    id="regret",
    statement="The sum over K episodes of V* − V^π is at most the algorithm's bound.",
    source="Wang, Lecture 9, Theorem 1",
    sides=("the regret", "its bound"),
    monitor=RegretMonitor,
    length="cost",
    needs_bound=True,
)
CLAIMS = (REGRET,)
