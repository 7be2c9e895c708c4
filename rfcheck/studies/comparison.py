"""Stopping times side by side: between the lower and the upper bounds, and as powers of H, S, A and 1/ε."""

import math
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
from scipy import special

from rfcheck.algorithms import catalogue
from rfcheck.algorithms.algorithm import Algorithm, Guarantee
from rfcheck.algorithms.context import MissingField, PlainContext
from rfcheck.algorithms.state import ASK
from rfcheck.checking.request import LARGEST_ETA, SECOND, Request
from rfcheck.checking.stored import Record
from rfcheck.claims import lower_bounds
from rfcheck.claims.claim import Case
from rfcheck.claims.stopping_time import STOPPING_TIME
from rfcheck.engine.executor import spread, using
from rfcheck.engine.settings import Settings, checked_settings
from rfcheck.engine.simulation import Simulation
from rfcheck.errors import InputError
from rfcheck.mdp import families
from rfcheck.mdp.model import MDP
from rfcheck.native.streams import derived_seed
from rfcheck.progress import track
from rfcheck.studies.crossover import Crossover, crossover

BASE = {"H": 4, "S": 2, "A": 2, "1/ε": 10}
CONFIDENCE = 0.95
_POINTS = 4
_MODELS = 4
_LEAST_MODELS = 3
_WORK_PER_RUN = 0.15 * SECOND
_HARD_EPSILON = 0.025  # small enough for every theorem's hypotheses on the hard model
# So large that a logarithm adds under 0.1 to a formula's slope between them.
_HUGE = (1e15, 1e30)


class Placing(Record):
    """One algorithm on the lower bound's own model. A bound that does not apply is None."""

    algorithm: str
    lower: float | None
    measured: float | None  # the mean over runs; None if one did not stop within its budget of work
    upper: float | None


class Fit(Record):
    """τ against one variable, with the others at their base values."""

    algorithm: str
    variable: str
    values: tuple[int, ...]  # those at which every run stopped
    times: tuple[float, ...]  # geometric means over the models
    exponent: float | None
    interval: tuple[float, float] | None
    claimed: float | None  # the power in its theorem, where that is a power of the sizes alone


class Comparison(Record):
    format: Literal["rfcheck-comparison"] = "rfcheck-comparison"
    format_version: int = 1
    delta: float
    eta: float
    models: int
    hard_model: str
    hard_epsilon: float
    hard_delta: float
    placings: tuple[Placing, ...]
    fits: tuple[Fit, ...]
    crossover: Crossover


def compare_stopping_times(
    algorithms: Iterable[Algorithm | str] | None = None,
    *,
    delta: float = 0.1,
    seed: int = 0,
    effort: float = 1.0,
    workers: int | None = None,
) -> Comparison:
    """By default, of every built-in that stops by itself. Each fourfold `effort` doubles the range of every sweep."""
    chosen = _stopping(algorithms)
    request = Request(chosen[0], delta, seed=seed, effort=effort)
    doublings = int(math.log(request.effort, 4))
    points, models = max(_POINTS + doublings, 2), max(_MODELS + doublings, _LEAST_MODELS)
    hard, hard_delta = families.domingues(6, 2, 6, x=0.0, member=0), min(request.delta, lower_bounds.LARGEST_DELTA)
    sweeps = [(algorithm, variable, points, models, request) for algorithm in chosen for variable in BASE]
    with using(workers):
        placings = list(spread(_placing, [(algorithm, hard, hard_delta, models, request) for algorithm in chosen]))
        fits = list(track(spread(_fit, sweeps), "Sweeping the stopping times", len(sweeps)))
    return Comparison(
        delta=request.delta,
        eta=LARGEST_ETA,
        models=models,
        hard_model=hard.name,
        hard_epsilon=_HARD_EPSILON,
        hard_delta=hard_delta,
        placings=tuple(placings),
        fits=tuple(fits),
        crossover=crossover(delta=request.delta, seed=request.seed, effort=request.effort),
    )


def _stopping(algorithms: Iterable[Algorithm | str] | None) -> list[Algorithm]:
    if algorithms is None:
        return [algorithm for _, algorithm in sorted(catalogue.built_ins().items()) if algorithm.stops]
    given = [algorithms] if isinstance(algorithms, (str, Algorithm)) else algorithms
    chosen = [catalogue.resolve(algorithm) for algorithm in given]
    if not chosen:
        raise InputError("The list of algorithms is empty.")
    for algorithm in chosen:
        if not algorithm.stops:
            raise InputError(f"{algorithm.name} has no stopping rule, so it has no stopping time to compare.")
    return chosen


def _settings(algorithm: Algorithm, mdp: MDP, epsilon: float, delta: float, request: Request) -> Settings:
    settings = checked_settings(algorithm, mdp, epsilon=epsilon, delta=delta, seed=request.seed, eta=LARGEST_ETA)
    return settings.but(work_limit=_WORK_PER_RUN * max(request.effort, 0.1))


def _played(algorithm: Algorithm, mdp: MDP, settings: Settings, index: int) -> Simulation:
    simulation = Simulation(algorithm, mdp, settings, index)
    simulation.advance()
    simulation.refuse_nan()
    return simulation


def _cost_guarantee(algorithm: Algorithm) -> Guarantee | None:
    return next((guarantee for guarantee in algorithm.guarantees if guarantee.id == STOPPING_TIME.id), None)


def _placing(algorithm: Algorithm, mdp: MDP, delta: float, runs: int, request: Request) -> Placing:
    settings, guarantee = _settings(algorithm, mdp, _HARD_EPSILON, delta, request), _cost_guarantee(algorithm)
    played = [_played(algorithm, mdp, settings, index) for index in range(runs)]
    upper = None
    if guarantee is not None and not guarantee.open_constant:
        case = Case(algorithm, STOPPING_TIME, guarantee, mdp, settings)
        upper = case.bound if case.hypotheses_met else None
    gives_whole_policy = not (played[0].out.recommendation == ASK).any()
    return Placing(
        algorithm=algorithm.name,
        lower=lower_bounds.stopping_time_floor(settings.context(mdp)) if gives_whole_policy else None,
        measured=float(np.mean([run.data.episodes for run in played])) if all(run.stopped for run in played) else None,
        upper=upper,
    )


def _fit(algorithm: Algorithm, variable: str, points: int, models: int, request: Request) -> Fit:
    values, logs = [], []
    for value in (BASE[variable] * 2**step for step in range(points)):
        times = _times(algorithm, {**BASE, variable: value}, models, request)
        if times is None:
            break
        values.append(value)
        logs.append(np.log(times))
    exponent, interval = fitted_exponent(values, np.array(logs)) if len(values) > 1 else (None, None)
    return Fit(
        algorithm=algorithm.name,
        variable=variable,
        values=tuple(values),
        times=tuple(math.exp(row.mean()) for row in logs),
        exponent=exponent,
        interval=interval,
        claimed=claimed_exponent(_cost_guarantee(algorithm), variable, request.delta),
    )


def _times(algorithm: Algorithm, point: dict[str, int], models: int, request: Request) -> list[int] | None:
    """τ on each model, or None once a run does not stop. Keeping only the runs that did would bias the fit."""
    times = []
    for index in range(models):
        seed = derived_seed(request.seed, "comparison", index)
        mdp = families.random(point["S"], point["A"], point["H"], seed, stationary=algorithm.stationary_only)
        run = _played(algorithm, mdp, _settings(algorithm, mdp, 1 / point["1/ε"], request.delta, request), index)
        if not run.stopped:
            return None
        times.append(max(run.data.episodes, 1))
    return times


def fitted_exponent(values: Sequence[float], logs: np.ndarray) -> tuple[float, tuple[float, float]]:
    """The mean of each column's least-squares slope against log(values), with Student's interval over the columns."""
    slopes = np.polyfit(np.log(values), logs, 1)[0]
    mean, count = float(slopes.mean()), len(slopes)
    margin = float(special.stdtrit(count - 1, (1 + CONFIDENCE) / 2) * slopes.std(ddof=1) / math.sqrt(count))
    return mean, (mean - margin, mean + margin)


def claimed_exponent(guarantee: Guarantee | None, variable: str, delta: float) -> float | None:
    """The power of the variable in a bound, to the nearest half, read off the bound's own formula."""
    if guarantee is None or guarantee.bound is None:
        return None
    points = [{**BASE, variable: value} for value in _HUGE]
    try:
        low, high = (
            guarantee.bound(PlainContext(S=at["S"], A=at["A"], H=at["H"], epsilon=1 / at["1/ε"], delta=delta))
            for at in points
        )
        return round(2 * math.log(high / low) / math.log(_HUGE[1] / _HUGE[0])) / 2
    except (MissingField, ArithmeticError, ValueError):  # it reads the model's gaps, or is no power
        return None
