"""Follows a cost along S, A, H, 1/ε and K on hard models, to see whether its bound's open constant stays bounded."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rfcheck.algorithms import catalogue
from rfcheck.algorithms.algorithm import Algorithm, Guarantee
from rfcheck.algorithms.context import Formula, MissingField, PlainContext
from rfcheck.checking.request import Request
from rfcheck.checking.results import Result
from rfcheck.checking.run_results import run_result
from rfcheck.checking.search.sweeps import BASE, REPEATS, RateSweep, Worst, trivial_cost
from rfcheck.checking.stored import Record
from rfcheck.claims.known_claims import claims_made
from rfcheck.claims.run_claim import RunClaim
from rfcheck.engine.executor import using
from rfcheck.judge import thresholds
from rfcheck.judge.growth import LEAST_VALUES, NO_CONSTANT, diverges, fit_exponent, has_no_constant, judge_open_constant
from rfcheck.judge.sample import Sample
from rfcheck.mdp.model import MDP
from rfcheck.progress import track
from rfcheck.shadowing.fallback import falls_back

_EPSILONS = (0.1, 0.01, 1e-3, 1e-4)
_LONG_BUDGET = 10**14
# Between these, logarithms add under 0.1 to a formula's slope. The leading term in K or 1/ε leads at any such size.
_HUGE_SIZES, _HUGE_AIMS = (1e8, 1e16), (1e30, 1e60)


class Rate(Record):
    """A cost against one variable, with the others small. Fits use the last three, or every other of five."""

    algorithm: str
    claim: str
    variable: str
    values: tuple[float, ...]  # those within the hypotheses and the budget, and past the start-up of learning
    costs: tuple[float, ...]  # on the hardest model at each value: geometric means over the repeats
    constants: tuple[float, ...]  # cost ÷ bound
    exponent: float | None  # of the cost
    interval: tuple[float, float] | None
    claimed: float | None  # the power in the bound, where that is a power of the sizes alone
    excess: float | None  # the exponent of the constant
    excess_interval: tuple[float, float] | None
    diverges: bool
    models: tuple[str, ...]


@falls_back
def fitted_rates(
    algorithm: Algorithm | str,
    claim: str = "stopping-time",
    *,
    variables: Sequence[str] | None = None,
    delta: float = 0.1,
    seed: int = 0,
    effort: float = 1.0,
) -> tuple[Rate, ...]:
    """The powers with which a cost grows, inside the hypotheses of the algorithm's bound. It need not state one."""
    with using(None):
        algorithm = catalogue.resolve(algorithm)
        stated = next((guarantee for guarantee in algorithm.guarantees if guarantee.id == claim), None)
        (made,) = claims_made(algorithm, [stated or Guarantee(claim, lambda c: 1.0)])
        request, made = Request(algorithm, delta, seed=seed, effort=effort), replace(made, open_constant=True)
        rates = [
            _rate(request, made, name, _costliest(request, made, name))
            for name in variables or _variables(request, made)
        ]
    no_bound = {"constants": (), "claimed": None, "excess": None, "excess_interval": None, "diverges": False}
    return tuple(rate if stated else rate.model_copy(update=no_bound) for rate in rates)


def _costliest(request: Request, claim: RunClaim, variable: str) -> list[Worst]:
    """With K or ε fixed, so that the cost depends on one variable. ε is the largest that meets the hypotheses."""
    sweeps = []
    for epsilon in _EPSILONS if request.algorithm.stops and variable in BASE else _EPSILONS[:1]:
        settings = {"epsilon": epsilon} if request.algorithm.stops else {"episodes": _LONG_BUDGET}
        sweeps.append(RateSweep(request, claim, variable, None, settings).hardest_models())
        if len(sweeps[-1]) >= LEAST_VALUES or not claim.applies:
            break
    return max(sweeps, key=len)


def follow_rates(request: Request, claim: RunClaim, models: Sequence[MDP] | None) -> Result | None:
    """`diverges` if the constant grows as a power of some variable, else `measured`. None if no run said anything.

    On the user's own models only ε can be followed: on one model, a true bound on regret is loose at every other K.
    """
    if (claim.bound is None and claim.function is None) or claim.at_least:
        return None
    variables = [name for name in _variables(request, claim) if models is None or name == "1/ε"]
    rates, last = list[Rate](), None
    for variable in track(variables, f"Following the constant of {claim.id}"):
        worst = RateSweep(request, claim, variable, models, {}).hardest_models()
        rates.append(rate := _rate(request, claim, variable, worst))
        if worst:
            last = worst[-1].samples[0]
            if all(has_no_constant(one.trials[0].measured, one.trials[0].bound) for one in worst[-1].samples):
                return _result(last, True, NO_CONSTANT)
            if rate.diverges:
                return _result(last, True, _describe(rate))
        if variable == "K" and len(rate.values) < 2 and not request.is_batched(claim):
            break  # its runs are too short for learning to begin, even at the smallest sizes
    return None if last is None else _result(last, False, _what_was_followed(rates, is_on_any_model=not models))


def _variables(request: Request, claim: RunClaim) -> list[str]:
    """The error of one final answer is too noisy to fit over the narrow range of a size."""
    is_at_stop = request.runs_to_the_stop(claim)
    aim, given = ("1/ε", request.epsilon) if is_at_stop else ("K", request.episodes)
    sizes = list(BASE) if is_at_stop or claim.length == "cost" or claim.function else []
    return [aim, *sizes] if given is None else sizes


def _result(sample: Sample, is_growing: bool, note: str) -> Result:
    return run_result(judge_open_constant(sample, is_growing), found_by="search", stage="rates", notes=(note,))


def _what_was_followed(rates: Sequence[Rate], is_on_any_model: bool) -> str:
    fitted = {rate.variable: rate for rate in rates if rate.excess is not None}
    followed = [f"{name} (exponent {rate.excess:+.2f} up to {rate.values[-1]:g})" for name, rate in fitted.items()]
    wanted = [*(rate.variable for rate in rates), *(BASE if is_on_any_model else ())]
    sentences = [f"The constant grows as no power of {', '.join(followed)}."] if followed else []
    if left_out := [name for name in dict.fromkeys(wanted) if name not in fitted]:
        sentences.append(f"It was not followed along {', '.join(left_out)}: too few runs there could show a rate.")
    return " ".join(sentences)


def _describe(rate: Rate) -> str:
    low, high = rate.excess_interval or (math.nan, math.nan)
    base = rate.variable if len(rate.variable) == 1 else f"({rate.variable})"
    return (
        f"The constant grows as {base}^{rate.excess:.2f}, {thresholds.GROWTH_CONFIDENCE:.0%} interval {low:.2f} to "
        f"{high:.2f}: from {rate.constants[0]:.3g} at {rate.variable} = {rate.values[0]:g} on {rate.models[0]} to "
        f"{rate.constants[-1]:.3g} at {rate.values[-1]:g} on {rate.models[-1]}. This is a fit: state a constant to "
        "have it refuted."
    )


def _has_begun_to_learn(worst: Worst) -> bool:
    """Until then a regret grows as K does, whatever its true rate."""
    return all(
        sample.trials[0].measured < thresholds.BEGUN_TO_LEARN * trivial_cost(sample.experiment.case)
        for sample in worst.samples
    )


def _rate(request: Request, claim: RunClaim, variable: str, worst: list[Worst]) -> Rate:
    if variable == "K" and not request.is_batched(claim):  # batched runs are far longer than any start-up
        worst = list(filter(_has_begun_to_learn, worst))
    values, runs = np.array([one.value for one in worst], float), [s.trials[0] for one in worst for s in one.samples]
    costs = np.log([max(run.measured, thresholds.VALUE) for run in runs]).reshape(-1, REPEATS)
    constants = np.log([run.ratio for run in runs]).reshape(-1, REPEATS)
    exponent = interval = excess = excess_interval = None
    last = slice(None, None, 2) if len(values) == 2 * LEAST_VALUES - 1 else slice(-LEAST_VALUES, None)
    if len(values) >= LEAST_VALUES:
        exponent, interval = fit_exponent(values[last], costs[last], transient=variable in BASE)
        excess, excess_interval = fit_exponent(values[last], constants[last])
    return Rate(
        algorithm=request.algorithm.name,
        claim=claim.id,
        variable=variable,
        values=tuple(values),
        costs=tuple(np.exp(costs.mean(axis=1))),
        constants=tuple(np.exp(constants.mean(axis=1))),
        exponent=exponent,
        interval=interval,
        claimed=claimed_exponent(claim.bound, variable, request.delta),
        excess=excess,
        excess_interval=excess_interval,
        diverges=excess is not None and diverges(values[last], constants[last]),
        models=tuple(one.samples[0].experiment.case.mdp.name for one in worst),
    )


def claimed_exponent(bound: Formula | None, variable: str, delta: float) -> float | None:
    """The power of the variable in a bound, to the nearest half, read off the bound's own formula."""
    if bound is None:
        return None
    ends = _HUGE_SIZES if variable in BASE else _HUGE_AIMS
    points = [{**BASE, "1/ε": 1e50, "K": 1e110, variable: value} for value in ends]
    try:
        low, high = (
            bound(PlainContext(S=at["S"], A=at["A"], H=at["H"], K=at["K"], epsilon=1 / at["1/ε"], delta=delta))
            for at in points
        )
        return round(2 * math.log(high / low) / math.log(ends[1] / ends[0])) / 2
    except (MissingField, ArithmeticError, ValueError):  # it reads the model's gaps, or is no power
        return None
