"""Holds what a whole run cost, or what is lost at its end, against the bound of a guarantee."""

from typing import Any

from rfcheck import tolerances
from rfcheck.claims.claim import Case, Finding, Measurement, Place, ratio
from rfcheck.engine.simulation import Simulation


def batch_allowance(case: Case) -> float:
    """The factor by which a cost must pass its bound to count. A batched cost is only an estimate."""
    return 1 + tolerances.BATCHED_COST if case.settings.engine == "batched" else 1.0


def cost_measurement(case: Case, cost: float, episodes: int, *, is_final: bool, **more: Any) -> Measurement:
    """A run's cost against the bound. A cost that is not final could still grow."""
    bound, allowance = case.bound, batch_allowance(case)
    finding: Finding
    if case.claim.at_least:
        finding = "satisfied" if cost >= bound else "violated" if is_final and cost * allowance < bound else "undecided"
    else:
        finding = "violated" if cost > bound * allowance else "satisfied" if is_final and cost <= bound else "undecided"
    slack = ratio(cost, bound) if case.claim.at_least else ratio(bound, cost)
    return Measurement(
        finding=finding,
        closeness=ratio(1.0, slack),
        slack=(slack, slack) if is_final and cost > 0 else None,
        measured=cost,
        bound=bound,
        place=Place(episodes),
        is_final=is_final,
        **more,
    )


def final_loss(
    case: Case, simulation: Simulation, lower: float, upper: float, *, trivial: float, **more: Any
) -> Measurement:
    """A bracket on a loss against the bound. It is final if the run reached its budget or its stop."""
    bound, limit = case.bound, case.bound + tolerances.VALUE
    is_final = simulation.stopped if case.algorithm.stops else not simulation.out_of_work
    finding: Finding = "violated" if lower > limit else "satisfied" if upper <= limit else "undecided"
    return Measurement(
        finding=finding if is_final else "undecided",
        informative=bound < trivial,
        closeness=ratio(lower, bound) if lower > tolerances.VALUE else 0.0,
        slack=(bound / max(upper, lower), bound / lower) if lower > tolerances.VALUE else None,
        measured=lower,
        bound=bound,
        place=Place(simulation.data.episodes),
        is_final=is_final,
        **more,
    )
