"""Holds what a whole run cost, or what is lost at its end, against the bound of a guarantee."""

import math
from typing import Any

from rfcheck.claims.case import Case
from rfcheck.claims.claim import quotient
from rfcheck.claims.monitor import Measurement, Place
from rfcheck.engine.simulation import Simulation
from rfcheck.judge import thresholds
from rfcheck.judge.experiment import Excess, Finding
from rfcheck.native.user_code import may_read

Span = tuple[float, float]
NOT_NEGATIVE: Span = (0.0, math.inf)


def batch_allowance(case: Case) -> float:
    """The factor by which a cost must pass its bound to count. A batched cost is only an estimate."""
    return 1 + thresholds.BATCHED_COST if case.settings.engine == "batched" else 1.0


def excess_of(case: Case, cost: Span, span: Span, bound: float, bound_span: Span | None = None) -> Excess | None:
    """For a claim in expectation: a bracket on this run's cost against its bound, and the spans of both in any run.

    By default the bound is the guarantee's formula, which is fixed unless it reads a model that a prior drew.
    """
    if not case.claim.in_expectation:
        return None
    if bound_span is None:
        bound_span = NOT_NEGATIVE if _is_drawn(case) else (bound, bound)
        span = NOT_NEGATIVE if case.sizes_vary else span
    allowance = batch_allowance(case)
    if case.claim.at_least:
        least, most = bound - allowance * cost[1], bound - cost[0]
        return Excess(least, most, low=bound_span[0] - allowance * span[1], high=bound_span[1] - span[0])
    least, most = cost[0] - _raised(bound, allowance), cost[1] - bound
    return Excess(least, most, low=span[0] - _raised(bound_span[1], allowance), high=span[1] - bound_span[0])


def _is_drawn(case: Case) -> bool:
    """Whether the bound can differ between the models of a prior."""
    bound, drawn = case.claim.bound, ("mdp", "S", "A", "H") if case.sizes_vary else ("mdp",)
    return case.claim.prior is not None and callable(bound) and any(may_read(bound, name) for name in drawn)


def _raised(bound: float, allowance: float) -> float:
    return max(bound * allowance, bound / allowance) + thresholds.VALUE


def cost_measurement(case: Case, cost: float, episodes: int, span: Span, *, is_final: bool, **more: Any) -> Measurement:
    """A run's cost against the bound. It always lies within `span`, and one that is not final could still grow."""
    bound, allowance = case.bound, batch_allowance(case)
    if case.claim.at_least:
        is_violated, is_satisfied = is_final and cost * allowance < bound, cost >= bound
    else:
        is_violated, is_satisfied = cost > _raised(bound, allowance), is_final and cost <= bound + thresholds.VALUE
    slack = quotient(cost, bound) if case.claim.at_least else quotient(bound, cost)
    return Measurement(
        finding="violated" if is_violated else "satisfied" if is_satisfied else "undecided",
        ratio=quotient(1.0, slack),
        slack=(slack, slack) if is_final and cost > 0 else None,
        measured=cost,
        bound=bound,
        excess=excess_of(case, (cost, cost if is_final else span[1]), span, bound),
        place=Place(episodes),
        is_final=is_final,
        **more,
    )


def final_loss(
    case: Case, simulation: Simulation, lower: float, upper: float, *, trivial: float, **more: Any
) -> Measurement:
    """A bracket on a loss against the bound. It is final if the run reached its budget or its stop."""
    bound, limit = case.bound, case.bound + thresholds.VALUE
    is_final = simulation.stopped if case.algorithm.stops else not simulation.out_of_work
    finding: Finding = "violated" if lower > limit else "satisfied" if upper <= limit else "undecided"
    loss = (lower, min(upper, trivial)) if is_final else (0.0, trivial)
    return Measurement(
        finding=finding if is_final else "undecided",
        non_vacuous=bound < trivial,
        ratio=quotient(lower, bound) if lower > thresholds.VALUE else 0.0,
        slack=(bound / max(upper, lower), bound / lower) if lower > thresholds.VALUE else None,
        measured=lower,
        bound=bound,
        excess=excess_of(case, loss, (0.0, trivial), bound),
        place=Place(simulation.data.episodes),
        is_final=is_final,
        **more,
    )
