"""The PAC guarantee: at the stop, what the algorithm hands over is ε-optimal."""

from collections.abc import Mapping
from typing import Any

from rfcheck import tolerances
from rfcheck.algorithms.state import estimate
from rfcheck.claims.claim import Claim, Detail, Finding, Measurement, Monitor, Place, ratio
from rfcheck.claims.model_error import current_ceiling, estimated_model, worst_case_evidence
from rfcheck.claims.policy_loss import completed
from rfcheck.claims.tightest import how_vacuous
from rfcheck.claims.trivial import worst_loss
from rfcheck.engine.simulation import Simulation
from rfcheck.mdp.model import MDP
from rfcheck.oracles.planning_gap import worst_planning_gap
from rfcheck.planning.api import evaluate, plan

_VERDICT_EFFORT = 0.01
_SLACK_EFFORT = 0.002
_WORK_PER_ORACLE_CALL = 1e6


class _Monitor(Monitor):
    def conclude(self, simulation: Simulation) -> Measurement:
        if not simulation.stopped:
            return Measurement(finding="undecided", is_final=False)
        has_policy = "recommendation" in self.case.algorithm.outputs
        lower, upper, evidence = (self._policy_gap if has_policy else self._worst_gap)(simulation)
        epsilon, episodes = simulation.data.epsilon, simulation.data.episodes
        limit, mdp = epsilon + tolerances.VALUE, self.case.mdp
        trivial = worst_loss(mdp) if has_policy else mdp.H * (mdp.A > 1)
        finding: Finding = "violated" if lower > limit else "satisfied" if upper <= limit else "undecided"
        return Measurement(
            finding=finding,
            informative=epsilon < trivial,
            # Where only the ceiling is known, the gap is typically a quarter of it.
            closeness=(lower or min(upper, epsilon) / 4) / epsilon,
            slack=(ratio(epsilon, upper), epsilon / lower) if lower > tolerances.VALUE else None,
            measured=lower,
            bound=epsilon,
            place=Place(episodes, 0, simulation.data.start),
            metrics={"stopping time": float(episodes), **how_vacuous(ratio(epsilon, trivial))},
            evidence=evidence,
        )

    def _policy_gap(self, simulation: Simulation) -> tuple[float, float, dict[str, Any]]:
        policy = completed(simulation.out.recommendation, self.case.mdp)
        gap = float(simulation.run.true_model.optimal[0, simulation.data.start]) - evaluate(self.case.mdp, policy).value
        return gap, gap, {"policy": policy.tolist()} if self.detail == Detail.EVIDENCE else {}

    def _worst_gap(self, simulation: Simulation) -> tuple[float, float, dict[str, Any]]:
        mdp, data, rewards = self.case.mdp, simulation.data, self.case.guarantee.rewards
        limit = data.epsilon + tolerances.VALUE
        ceiling = 2 * current_ceiling(simulation.run)
        wants_slack = self.detail in (Detail.SLACK, Detail.TRACE)
        if ceiling <= limit and not wants_slack:
            return 0.0, ceiling, {}
        data.work += _WORK_PER_ORACLE_CALL
        if ceiling <= limit:
            worst = worst_planning_gap(mdp, estimate(data), rewards=rewards, effort=_SLACK_EFFORT)
        else:
            effort = 0.0 if self.detail == Detail.PROBE else _VERDICT_EFFORT
            worst = worst_planning_gap(mdp, estimate(data), rewards=rewards, effort=effort, threshold=limit)
        evidence = worst_case_evidence(data, worst) if self.detail == Detail.EVIDENCE else {}
        return worst.lower, min(worst.upper, ceiling), evidence


def _gap_of(mdp: MDP, place: Place, evidence: Mapping[str, Any]) -> float:
    reward = evidence.get("reward")
    policy = evidence["policy"] if reward is None else plan(estimated_model(mdp, evidence), backend="reference").policy
    return plan(mdp, reward, backend="reference").value - evaluate(mdp, policy, reward, backend="reference").value


CLAIMS = (
    Claim(
        id="pac",
        statement=(
            "With probability at least 1 − δ, at the stop, V* − V^π̂ ≤ ε: for every reward, with π̂ planned on p̂; "
            "or for the recommended policy, if the algorithm gives one, played optimally wherever it leaves the choice "
            "open."
        ),
        source="Ménard et al. (2021), Theorem 1",
        sides=("V* − V^π̂", "ε"),
        needs=frozenset({"stop"}),
        monitor=_Monitor,
        scalable=True,
        recheck=_gap_of,
    ),
)
