"""What the regret and stopping-time claims share: a cost held against the bound of a guarantee."""

from typing import Any

from rfcheck import tolerances
from rfcheck.claims.claim import Case, Finding, Measurement, Place, ratio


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
