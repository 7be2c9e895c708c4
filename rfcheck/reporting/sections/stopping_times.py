"""Stopping times: between the lower and the upper bounds, as powers of the sizes, and RF-Express against RF-UCRL."""

import math
from collections.abc import Iterator
from functools import partial
from types import ModuleType
from typing import Literal

import numpy as np
from scipy import optimize

from rfcheck.algorithms import catalogue, rf_express, rf_ucrl
from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.algorithms.context import PlainContext
from rfcheck.checking.curves import measure_curve
from rfcheck.checking.rates import Rate, fitted_rates
from rfcheck.checking.request import Request
from rfcheck.checking.stored import Record
from rfcheck.checking.work import LARGEST_ETA
from rfcheck.claims import lower_bounds
from rfcheck.claims.case import Case
from rfcheck.claims.stopping_time import STOPPING_TIME
from rfcheck.engine.executor import using
from rfcheck.engine.settings import DEFAULT_ETA, MOST_EPISODES, Settings, checked_settings
from rfcheck.engine.simulation import Simulation
from rfcheck.errors import InputError
from rfcheck.judge.budget import SECOND
from rfcheck.mdp import families
from rfcheck.mdp.model import MDP
from rfcheck.reporting.document import Block, Details, Heading, Paragraph, Table
from rfcheck.reporting.section import Scope, Section, SectionTask, Targets, resolve_targets
from rfcheck.reporting.sections.fitted_rates import rate_blocks
from rfcheck.reporting.wording import NOTHING, interval, number
from rfcheck.shadowing.fallback import falls_back

_RUNS, _WORK_PER_RUN, _ETA = 4, 1.5 * SECOND, 0.03
_HARD_EPSILON = 0.025  # small enough for every theorem's hypotheses on the hard model
_RIVALS = (rf_express, rf_ucrl)
_EPSILON = 1.0  # the largest that RF-Express's theorem allows
# With one action and so large an ε, runs on both sides of the crossing end within 2⁵³ episodes.
_LOOSE_EPSILON = 50.0
_EITHER_SIDE = 1.25
_NEARLY_THERE = 1.5


class StoppingPair(Record):
    """Stopping times, RF-Express's first. `measured` is None where a run could not reach its stop."""

    sizes: tuple[int, int, int]  # (S, A, H)
    epsilon: float
    computed: tuple[float, float]
    measured: tuple[float, float] | None = None


class Crossover(Record):
    short: tuple[StoppingPair, ...]  # at horizons that two actions can reach
    crossings: tuple[StoppingPair, ...]  # computed: the first horizon at which RF-Express is ahead, for several S
    long: tuple[StoppingPair, ...]  # on both sides of a crossing, with one action


class Placing(Record):
    """One algorithm on the lower bound's own model. A bound that does not apply is None."""

    algorithm: str
    lower: float | None
    measured: float | None  # the mean over runs; None if one did not stop within its budget of work
    upper: float | None


class Fit(Record):
    """A rate, as a file of version 1 holds it."""

    algorithm: str
    variable: str
    values: tuple[int, ...]
    times: tuple[float, ...]
    exponent: float | None
    interval: tuple[float, float] | None
    claimed: float | None


class StoppingTimes(Record):
    format: Literal["rfcheck-comparison"] = "rfcheck-comparison"
    format_version: int = 1
    delta: float
    eta: float
    models: int  # the runs behind each placing
    hard_model: str
    hard_epsilon: float
    hard_delta: float
    placings: tuple[Placing, ...]
    fits: tuple[Rate | Fit, ...]
    crossover: Crossover


@falls_back
def compare_stopping_times(
    algorithms: Targets | None = None,
    *,
    delta: float = 0.1,
    seed: int = 0,
    effort: float = 1.0,
    workers: int | None = None,
) -> StoppingTimes:
    """Place stopping times between the lower and the upper bound, and fit their powers of H, S, A and 1/ε.

    Parameters
    ----------
    algorithms : list of Algorithm or str, optional
        By default, every built-in that stops by itself.
    delta, seed, effort, workers
        As for `check`.

    Returns
    -------
    StoppingTimes
        With `placings`, `fits`, and the `crossover` of RF-Express and RF-UCRL.

    Examples
    --------
    >>> import rfcheck
    >>> (placing,) = rfcheck.compare_stopping_times("rf-express", effort=0.01).placings
    >>> placing.lower < placing.measured < placing.upper
    True
    """
    chosen, hard = _stopping(algorithms), families.domingues(6, 2, 6, x=0.0, member=0)
    request = Request(chosen[0], delta, seed=seed, effort=effort)
    with using(workers):
        placings = [_placing(algorithm, hard, request) for algorithm in chosen]
        fits = [rate for a in chosen for rate in fitted_rates(a, delta=delta, seed=seed, effort=effort)]
    return StoppingTimes(
        delta=request.delta,
        eta=_ETA,
        models=_RUNS,
        hard_model=hard.name,
        hard_epsilon=_HARD_EPSILON,
        hard_delta=min(request.delta, lower_bounds.LARGEST_DELTA),
        placings=tuple(placings),
        fits=tuple(fits),
        crossover=crossover(delta=request.delta, seed=request.seed, effort=request.effort),
    )


def _stopping(algorithms: Targets | None) -> list[Algorithm]:
    if algorithms is None:
        return [algorithm for _, algorithm in sorted(catalogue.built_ins().items()) if algorithm.stops]
    chosen = [algorithm for algorithm, _ in resolve_targets(algorithms)]
    for algorithm in chosen:
        if not algorithm.stops:
            raise InputError(f"{algorithm.name} has no stopping rule, so it has no stopping time to compare.")
    return chosen


def _placing(algorithm: Algorithm, mdp: MDP, request: Request) -> Placing:
    delta = min(request.delta, lower_bounds.LARGEST_DELTA)
    settings = checked_settings(algorithm, mdp, epsilon=_HARD_EPSILON, delta=delta, seed=request.seed, eta=_ETA)
    settings = settings.but(work_limit=_WORK_PER_RUN * max(request.effort, 0.1))
    stop = measure_curve(algorithm, mdp, settings, _RUNS, [MOST_EPISODES], ()).stopping_time
    stated = [g for g in algorithm.guarantees if g.id == STOPPING_TIME.id and not g.open_constant]
    cases = (Case(algorithm, STOPPING_TIME.under(guarantee), mdp, settings) for guarantee in stated)
    return Placing(
        algorithm=algorithm.name,
        lower=lower_bounds.stopping_time_lower_bound(settings.context(mdp)) if gives_whole_policy(algorithm) else None,
        measured=stop and stop.mean,
        upper=next((case.bound for case in cases if case.hypotheses_met), None),
    )


def gives_whole_policy(algorithm: Algorithm) -> bool:
    return algorithm.settings.get("recommends") != "the first action"


def crossover(*, delta: float = 0.1, seed: int = 0, effort: float = 1.0) -> Crossover:
    """Even counts give each stopping time in closed form. Runs test that form, at short horizons and at a crossing."""
    horizons = 2 ** np.arange(1, max(5 + int(math.log(effort, 4)), 2) + 1)
    around = first_horizon_ahead(2, 1, _LOOSE_EPSILON, delta)
    sides = (round(around / _EITHER_SIDE), round(around * _EITHER_SIDE)) if effort >= 1 else ()
    return Crossover(
        short=tuple(stopping_pair(2, 2, int(H), _EPSILON, delta, seed) for H in horizons),
        crossings=tuple(
            stopping_pair(S, 2, first_horizon_ahead(S, 2, _EPSILON, delta), _EPSILON, delta) for S in (2, 10, 100)
        ),
        long=tuple(stopping_pair(2, 1, H, _LOOSE_EPSILON, delta, seed) for H in sides),
    )


def stopping_pair(S: int, A: int, H: int, epsilon: float, delta: float, seed: int | None = None) -> StoppingPair:
    """Both computed stopping times and, given a seed, both measured ones."""
    computed = [even_stopping_time(rival, S, A, H, epsilon, delta) for rival in _RIVALS]
    measured = None
    if seed is not None:
        mdp = MDP.from_arrays(np.full((S, A, S), 1 / S), np.zeros((S, A)), horizon=H, layout="sas")
        settings = Settings("batched", delta, seed, epsilon=epsilon, eta=LARGEST_ETA)
        times = [_measured(rival, mdp, settings) for rival in _RIVALS]
        measured = None if None in times else times
    return StoppingPair.model_validate(
        {"sizes": (S, A, H), "epsilon": epsilon, "computed": computed, "measured": measured}
    )


def even_stopping_time(rival: ModuleType, S: int, A: int, H: int, epsilon: float, delta: float) -> float:
    """τ if every pair that can be reached at a stage has the same count, and no cap binds at the stop."""
    stages = np.arange(H)

    def bonus(n: float, h: object) -> np.ndarray:
        fields = {"S": S, "A": A, "H": H, "delta": delta, "n": n, "h": h}
        return rival.bonus(PlainContext(**fields, beta=rival.beta(PlainContext(**fields))))

    def excess(log_episodes: float) -> float:
        c, per_action = PlainContext(H=H), math.exp(log_episodes) / A
        w = bonus(per_action, 0) + (rival.growth(c) ** stages[1:] * bonus(per_action / S, stages[1:])).sum()
        return rival.bound(w, c) - epsilon / 2

    return math.exp(optimize.brentq(excess, -50, 200))


def first_horizon_ahead(S: int, A: int, epsilon: float, delta: float) -> int:
    """The least H at which RF-Express's computed stopping time is the smaller."""
    behind, ahead = 2, 4
    while not _is_ahead(S, A, ahead, epsilon, delta):
        behind, ahead = ahead, 2 * ahead
    while ahead - behind > 1:
        middle = (behind + ahead) // 2
        behind, ahead = (behind, middle) if _is_ahead(S, A, middle, epsilon, delta) else (middle, ahead)
    return ahead


def _is_ahead(S: int, A: int, H: int, epsilon: float, delta: float) -> bool:
    express, ucrl = stopping_pair(S, A, H, epsilon, delta).computed
    return express < ucrl


def _measured(rival: ModuleType, mdp: MDP, settings: Settings) -> float | None:
    """Long batches until the stop is near, and then short ones, so that the last does not overshoot it."""
    simulation = Simulation(rival.BUILT_IN[0], mdp, settings)
    while not simulation.ended and simulation.out.error_bound > _NEARLY_THERE * simulation.data.epsilon / 2:
        simulation.advance(int(1.1 * simulation.data.episodes) + 1)
    simulation.run.eta = 2 * DEFAULT_ETA
    simulation.advance()
    return simulation.data.episodes if simulation.stopped else None


def blocks(record: StoppingTimes) -> Iterator[Block]:
    yield from _between_the_bounds(record)
    yield Heading("Exponents")
    yield from rate_blocks([fit for fit in record.fits if isinstance(fit, Rate)], "stopping time")
    yield Heading("Does the 1/n bonus save a factor H?")
    yield from _saving(record)
    yield from _crossing(record.crossover)


def _between_the_bounds(record: StoppingTimes) -> Iterator[Block]:
    yield Heading("Between the bounds")
    rows = [
        (row.algorithm, number(row.lower), number(row.measured), number(row.upper), _position(row))
        for row in record.placings
    ]
    caption = (
        f"Mean episodes of {record.models} runs, batched at η = {record.eta:g} if they can be, on {record.hard_model}, "
        f"at ε = {record.hard_epsilon:g} and δ = {record.hard_delta:g}. The lower bound is Theorem 7 of Domingues "
        "et al. (2021), which speaks of this model and of algorithms that give a whole policy."
    )
    yield Table(("algorithm", "lower bound", "measured", "its theorem's bound", "measured is"), rows, caption)


def _position(row: Placing) -> str:
    if row.measured is None:
        return "not reached"
    if row.lower is not None and row.measured < row.lower:
        return "below the lower bound"
    return "above its bound" if row.upper is not None and row.measured > row.upper else "within"


def _saving(record: StoppingTimes) -> Iterator[Block]:
    in_H = {fit.algorithm: fit for fit in record.fits if fit.variable == "H"}
    express, ucrl = in_H.get("rf-express"), in_H.get("rf-ucrl")
    if express and ucrl and express.interval and ucrl.interval:
        least, most = ucrl.interval[0] - express.interval[1], ucrl.interval[1] - express.interval[0]
        answer = "Yes, in the exponent." if least > 0.5 else "These runs do not show it."
        yield Paragraph(
            f"{answer} RF-UCRL's power of H exceeds RF-Express's by {interval((least, most))}, where the theorems "
            "differ by 1."
        )


def _crossing(record: Crossover) -> Iterator[Block]:
    pairs = (*record.short, *record.long)
    played = [(pair, pair.measured) for pair in pairs if pair.measured]
    miss = max(abs(tau / form - 1) for pair, times in played for tau, form in zip(times, pair.computed, strict=True))
    last, (express, ucrl) = [pair for pair in played if pair[0] in record.short][-1]
    horizons = ", ".join(f"{pair.sizes[2]:,} at S = {pair.sizes[0]}" for pair in record.crossings)
    fewest = min(pair.computed[0] for pair in record.crossings)
    yield Paragraph(
        f"On the model with uniform rows, at ε = {last.epsilon:g} and H = {last.sizes[2]}, RF-Express takes "
        f"{number(express / ucrl)} times as many episodes as RF-UCRL. Both spread their counts evenly there, which "
        f"gives each stopping time by formula; the runs below are within {miss:.1%} of it. By that formula RF-Express "
        f"stops sooner from H = {horizons}, after at least {number(fewest, 2)} episodes. Runs end at 2⁵³, or 9e15."
    )
    if len(record.long) == 2 and all(pair.measured for pair in record.long):
        first, second = record.long
        yield Paragraph(
            f"With one action and ε = {first.epsilon:g}, which is outside RF-Express's theorem, runs can reach the "
            f"crossing: {_winner(first)}, and {_winner(second)}."
        )
    columns = ("(S, A, H)", "ε", "RF-Express, measured", "by formula", "RF-UCRL, measured", "by formula")
    yield Details("The stopping times", [Table(columns, [_pair_row(pair) for pair in (*pairs, *record.crossings)])])


def _winner(pair: StoppingPair) -> str:
    express, ucrl = pair.measured or pair.computed
    return f"{'RF-Express' if express < ucrl else 'RF-UCRL'} stops first at H = {pair.sizes[2]:,}"


def _pair_row(pair: StoppingPair) -> tuple[str, ...]:
    measured = (NOTHING, NOTHING) if pair.measured is None else map(number, pair.measured)
    times = (text for both in zip(measured, map(number, pair.computed), strict=True) for text in both)
    return str(pair.sizes), f"{pair.epsilon:g}", *times


def tasks(scope: Scope) -> Iterator[SectionTask]:
    if any(algorithm.stops for algorithm in scope.field):
        yield SectionTask(60, partial(_study, scope))


def _study(scope: Scope) -> StoppingTimes:
    stopping = [algorithm for algorithm in scope.field if algorithm.stops]
    return compare_stopping_times(stopping, delta=scope.delta, seed=scope.seed, effort=max(scope.effort, 1))


SECTIONS = (
    Section(
        id="stopping-times",
        title="Stopping times compared",
        position=64,
        tasks=tasks,
        blocks=lambda report: blocks(report.sections["stopping-times"]) if "stopping-times" in report.sections else (),
    ),
)
