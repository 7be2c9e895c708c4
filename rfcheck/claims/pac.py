"""The PAC guarantee: at the stop, what the algorithm hands over is ε-optimal."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from rfcheck.claims.case import Case
from rfcheck.claims.certificate import completed
from rfcheck.claims.claim import quotient
from rfcheck.claims.model_error import ModelError, estimated_model
from rfcheck.claims.monitor import AtTheEnd, Detail, Measurement, Place
from rfcheck.claims.run_claim import RunClaim
from rfcheck.claims.tightest import how_vacuous
from rfcheck.claims.trivial import largest_return, worst_loss
from rfcheck.engine.simulation import Simulation
from rfcheck.judge import thresholds
from rfcheck.judge.experiment import Finding
from rfcheck.mdp.model import MDP
from rfcheck.oracles.planning_gap import worst_planning_gap
from rfcheck.planning.values import evaluate, plan

_VERDICT_EFFORT = 0.01
_SLACK_EFFORT = 0.002
_WORK_PER_ORACLE_CALL = 1e6

Gap = tuple[float, float, dict[str, Any]]  # a bracket, and its evidence


def _measure(case: Case, simulation: Simulation, detail: Detail) -> Measurement:
    if not simulation.stopped:
        return Measurement(finding="undecided", is_final=False)
    has_policy = "recommendation" in case.algorithm.outputs
    lower, upper, evidence = (_policy_gap if has_policy else _worst_gap)(case, simulation, detail)
    epsilon, episodes = simulation.data.epsilon, simulation.data.episodes
    limit = epsilon + thresholds.VALUE
    trivial = worst_loss(case.mdp) if has_policy else largest_return(case) * (case.mdp.A > 1)
    finding: Finding = "violated" if lower > limit else "satisfied" if upper <= limit else "undecided"
    return Measurement(
        finding=finding,
        non_vacuous=epsilon < trivial,
        # Where only the upper end is known, the gap is typically a quarter of it.
        ratio=(lower or min(upper, epsilon) / 4) / epsilon,
        slack=(quotient(epsilon, upper), epsilon / lower) if lower > thresholds.VALUE else None,
        measured=lower,
        bound=epsilon,
        place=Place(episodes, 0, simulation.data.start),
        metrics={"stopping time": float(episodes), **how_vacuous(quotient(epsilon, trivial))},
        evidence=evidence,
    )


def _policy_gap(case: Case, simulation: Simulation, detail: Detail) -> Gap:
    policy = completed(simulation.out.recommendation, case.mdp)
    gap = float(simulation.run.true_model.optimal[0, simulation.data.start]) - evaluate(case.mdp, policy).value
    return gap, gap, {"policy": policy.tolist()} if detail == Detail.EVIDENCE else {}


def _worst_gap(case: Case, simulation: Simulation, detail: Detail) -> Gap:
    error, limit = ModelError(simulation, case.claim.rewards), simulation.data.epsilon + thresholds.VALUE
    upper = 2 * error.upper_end()
    if upper <= limit and detail not in (Detail.SLACK, Detail.TRACE):
        return 0.0, upper, {}
    simulation.data.work += _WORK_PER_ORACLE_CALL
    if upper <= limit:
        worst = error.worst(worst_planning_gap, _SLACK_EFFORT)
    else:
        worst = error.worst(worst_planning_gap, 0.0 if detail == Detail.PILOT else _VERDICT_EFFORT, limit)
    return worst.lower, min(worst.upper, upper), error.evidence(worst) if detail == Detail.EVIDENCE else {}


def _gap_of(mdp: MDP, place: Place, evidence: Mapping[str, Any]) -> float:
    reward = evidence.get("reward")
    policy = evidence["policy"] if reward is None else plan(estimated_model(mdp, evidence), backend="reference").policy
    return plan(mdp, reward, backend="reference").value - evaluate(mdp, policy, reward, backend="reference").value


CLAIMS = (
    RunClaim(
        id="pac",
        statement=(
            "With probability at least 1 − δ, at the stop, V* − V^π̂ ≤ ε: for every reward, with π̂ planned on p̂; "
            "or for the recommended policy, if the algorithm gives one, played optimally wherever it leaves the choice "
            "open."
        ),
        source="Ménard et al. (2021), Theorem 1",
        sides=("V* − V^π̂", "ε"),
        needs=frozenset({"stop"}),
        monitor=partial(AtTheEnd, _measure),
        also_reads=frozenset({"recommendation"}),
        reads_estimate=True,
        scalable=True,
        margin="stop",
        recheck=_gap_of,
    ),
)
