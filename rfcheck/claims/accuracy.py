"""What the claims about a fixed budget of reward-free episodes share: a loss at the end, held against a bound."""

from typing import Any

from rfcheck.claims.claim import Case, Finding, Measurement, Place, ratio
from rfcheck.engine.simulation import Simulation
from rfcheck.tolerances import VALUE


def final_loss(
    case: Case, simulation: Simulation, lower: float, upper: float, *, ceiling: float, **more: Any
) -> Measurement:
    """A bracket on the loss against the guarantee's bound. `ceiling` is the bound that holds for free."""
    bound, is_final = case.bound, not simulation.out_of_work
    finding: Finding = "violated" if lower > bound + VALUE else "satisfied" if upper <= bound + VALUE else "undecided"
    return Measurement(
        finding=finding if is_final else "undecided",
        informative=bound < ceiling,
        closeness=ratio(lower, bound) if lower > VALUE else 0.0,
        slack=(bound / max(upper, lower), bound / lower) if lower > VALUE else None,
        measured=lower,
        bound=bound,
        place=Place(simulation.data.episodes),
        is_final=is_final,
        **more,
    )
