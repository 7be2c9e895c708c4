"""Stopping times: between the lower and the upper bounds, as powers of the sizes, and RF-Express against RF-UCRL."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from types import ModuleType
from typing import Literal

import numpy as np
from scipy import optimize, special

from rfcheck.algorithms import catalogue, rf_express, rf_ucrl
from rfcheck.algorithms.algorithm import Algorithm, Guarantee
from rfcheck.algorithms.context import MissingField, PlainContext
from rfcheck.algorithms.state import ASK
from rfcheck.checking.request import LARGEST_ETA, SECOND, Request
from rfcheck.checking.stored import Record
from rfcheck.claims import lower_bounds
from rfcheck.claims.claim import Case
from rfcheck.claims.stopping_time import STOPPING_TIME
from rfcheck.engine.executor import spread, using
from rfcheck.engine.settings import DEFAULT_ETA, Settings, checked_settings
from rfcheck.engine.simulation import Simulation
from rfcheck.errors import InputError
from rfcheck.mdp import families
from rfcheck.mdp.model import MDP
from rfcheck.native.streams import derived_seed
from rfcheck.progress import track
from rfcheck.reporting.document import Block, Canvas, Details, Figure, Heading, Paragraph, Table
from rfcheck.reporting.section import Scope, Section, Task
from rfcheck.reporting.wording import NOTHING, interval, number

BASE = {"H": 4, "S": 2, "A": 2, "1/ε": 10}
CONFIDENCE = 0.95
_POINTS = 4
_MODELS = 4
_LEAST_MODELS = 3
_WORK_PER_RUN = 0.15 * SECOND
_HARD_EPSILON = 0.025  # small enough for every theorem's hypotheses on the hard model
# So large that a logarithm adds under 0.1 to a formula's slope between them.
_HUGE = (1e15, 1e30)
_RIVALS = (rf_express, rf_ucrl)
_EPSILON = 1.0  # the largest that RF-Express's theorem allows
# With one action and so large an ε, runs on both sides of the crossing end within 2⁵³ episodes.
_LOOSE_EPSILON = 50.0
_EITHER_SIDE = 1.25
_NEARLY_THERE = 1.5


class Duel(Record):
    """Stopping times, RF-Express's first. `measured` is None where a run could not reach its stop."""

    sizes: tuple[int, int, int]  # (S, A, H)
    epsilon: float
    computed: tuple[float, float]
    measured: tuple[float, float] | None = None


class Crossover(Record):
    short: tuple[Duel, ...]  # at horizons that two actions can reach
    crossings: tuple[Duel, ...]  # computed: the first horizon at which RF-Express is ahead, for several S
    long: tuple[Duel, ...]  # on both sides of a crossing, with one action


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


class StoppingTimes(Record):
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
) -> StoppingTimes:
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
    return StoppingTimes(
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


def crossover(*, delta: float = 0.1, seed: int = 0, effort: float = 1.0) -> Crossover:
    """Even counts give each stopping time in closed form. Runs test that form, at short horizons and at a crossing."""
    horizons = 2 ** np.arange(1, max(5 + int(math.log(effort, 4)), 2) + 1)
    around = first_horizon_ahead(2, 1, _LOOSE_EPSILON, delta)
    sides = (round(around / _EITHER_SIDE), round(around * _EITHER_SIDE)) if effort >= 1 else ()
    return Crossover(
        short=tuple(duel(2, 2, int(H), _EPSILON, delta, seed) for H in horizons),
        crossings=tuple(duel(S, 2, first_horizon_ahead(S, 2, _EPSILON, delta), _EPSILON, delta) for S in (2, 10, 100)),
        long=tuple(duel(2, 1, H, _LOOSE_EPSILON, delta, seed) for H in sides),
    )


def duel(S: int, A: int, H: int, epsilon: float, delta: float, seed: int | None = None) -> Duel:
    """Both computed stopping times and, given a seed, both measured ones."""
    computed = [even_stopping_time(rival, S, A, H, epsilon, delta) for rival in _RIVALS]
    measured = None
    if seed is not None:
        mdp = MDP.from_arrays(np.full((S, A, S), 1 / S), np.zeros((S, A)), horizon=H, layout="sas")
        settings = Settings("batched", delta, seed, epsilon=epsilon, eta=LARGEST_ETA)
        times = [_measured(rival, mdp, settings) for rival in _RIVALS]
        measured = None if None in times else times
    return Duel.model_validate({"sizes": (S, A, H), "epsilon": epsilon, "computed": computed, "measured": measured})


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
    express, ucrl = duel(S, A, H, epsilon, delta).computed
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
    yield from _exponents(record)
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
        f"Mean episodes of {record.models} batched runs (η = {record.eta:g}) on {record.hard_model}, at "
        f"ε = {record.hard_epsilon:g} and δ = {record.hard_delta:g}. The lower bound is Theorem 7 of Domingues et al. "
        "(2021), which speaks of this model and of algorithms that give a whole policy."
    )
    yield Table(("algorithm", "lower bound", "measured", "its theorem's bound", "measured is"), rows, caption)


def _position(row: Placing) -> str:
    if row.measured is None:
        return "not reached"
    if row.lower is not None and row.measured < row.lower:
        return "below the lower bound"
    return "above its bound" if row.upper is not None and row.measured > row.upper else "within"


def _exponents(record: StoppingTimes) -> Iterator[Block]:
    yield Heading("Exponents")
    names = list(dict.fromkeys(fit.algorithm for fit in record.fits))
    rows = [(name, *(_exponent(fit) for fit in record.fits if fit.algorithm == name)) for name in names]
    base = ", ".join(f"{variable} = {value}" for variable, value in BASE.items())
    caption = (
        f"The fitted power of each variable in τ, its {CONFIDENCE:.0%} interval over {record.models} random models, "
        f"and the power in the theorem. One variable moves from {base}. A theorem bounds the worst model, drops "
        "logarithms and may need a smaller ε, so a fit at these sizes can lie on either side of it. More actions "
        "bring a random model's states closer in value, which helps an algorithm that knows the reward."
    )
    yield Table(("algorithm", *BASE), rows, caption)
    sentence = "Stopping times on random models. A line ends where a run outlasted its budget of work."
    yield Figure("stopping-times", sentence, partial(_sweeps, record), 3.4)


def _exponent(fit: Fit) -> str:
    found = "not reached"
    if fit.exponent is not None and fit.interval is not None:
        found = f"{fit.exponent:.2f} [{fit.interval[0]:.2f}, {fit.interval[1]:.2f}]"
    return found if fit.claimed is None else f"{found}; claimed {fit.claimed:g}"


def _sweeps(record: StoppingTimes, canvas: Canvas) -> None:
    for axes, variable in zip(canvas.subplots(1, len(BASE), sharey=True), BASE, strict=True):
        fits = [fit for fit in record.fits if fit.variable == variable]
        for fit in fits:
            axes.loglog(fit.values, fit.times, "o-", label=fit.algorithm if variable == "H" else None)
        ticks = max((fit.values for fit in fits), key=len)
        axes.set_xticks(ticks, map(str, ticks))
        axes.set_xticks([], minor=True)
        axes.set_xlabel(variable)
    canvas.axes[0].set_ylabel("episodes to stop")
    canvas.legend(loc="outside lower center", ncols=7)


def _saving(record: StoppingTimes) -> Iterator[Block]:
    in_H = {fit.algorithm: fit for fit in record.fits if fit.variable == "H"}
    express, ucrl = in_H.get("rf-express"), in_H.get("rf-ucrl")
    if express and ucrl and express.interval and ucrl.interval:
        least, most = ucrl.interval[0] - express.interval[1], ucrl.interval[1] - express.interval[0]
        answer = "Yes, in the exponent." if least > 0.5 else "These runs do not show it."
        yield Paragraph(
            f"{answer} RF-UCRL's power of H exceeds RF-Express's by {interval((least, most))}, where the theorems "
            "differ by 1. Short horizons overstate that, since RF-UCRL's bonus counts H − 1 stages."
        )


def _crossing(record: Crossover) -> Iterator[Block]:
    duels = (*record.short, *record.long)
    played = [(duel, duel.measured) for duel in duels if duel.measured]
    miss = max(abs(tau / form - 1) for duel, times in played for tau, form in zip(times, duel.computed, strict=True))
    last, (express, ucrl) = [pair for pair in played if pair[0] in record.short][-1]
    horizons = ", ".join(f"{duel.sizes[2]:,} at S = {duel.sizes[0]}" for duel in record.crossings)
    fewest = min(duel.computed[0] for duel in record.crossings)
    yield Paragraph(
        f"On the model with uniform rows, at ε = {last.epsilon:g} and H = {last.sizes[2]}, RF-Express takes "
        f"{number(express / ucrl)} times as many episodes as RF-UCRL. Both spread their counts evenly there, which "
        f"gives each stopping time by formula; the runs below are within {miss:.1%} of it. By that formula RF-Express "
        f"stops sooner from H = {horizons}, after at least {number(fewest, 2)} episodes. Runs end at 2⁵³, or 9e15."
    )
    if len(record.long) == 2 and all(duel.measured for duel in record.long):
        first, second = record.long
        yield Paragraph(
            f"With one action and ε = {first.epsilon:g}, which is outside RF-Express's theorem, runs can reach the "
            f"crossing: {_winner(first)}, and {_winner(second)}."
        )
    columns = ("(S, A, H)", "ε", "RF-Express, measured", "by formula", "RF-UCRL, measured", "by formula")
    yield Details("The stopping times", [Table(columns, [_duel_row(duel) for duel in (*duels, *record.crossings)])])


def _winner(duel: Duel) -> str:
    express, ucrl = duel.measured or duel.computed
    return f"{'RF-Express' if express < ucrl else 'RF-UCRL'} stops first at H = {duel.sizes[2]:,}"


def _duel_row(duel: Duel) -> tuple[str, ...]:
    measured = (NOTHING, NOTHING) if duel.measured is None else map(number, duel.measured)
    times = (text for pair in zip(measured, map(number, duel.computed), strict=True) for text in pair)
    return str(duel.sizes), f"{duel.epsilon:g}", *times


def tasks(scope: Scope) -> Iterator[Task]:
    if any(algorithm.stops for algorithm in scope.field):
        yield Task(15, partial(_study, scope))


def _study(scope: Scope) -> StoppingTimes:
    stopping = [algorithm for algorithm in scope.field if algorithm.stops]
    return compare_stopping_times(stopping, delta=scope.delta, seed=scope.seed, effort=scope.effort)


SECTIONS = (
    Section(
        id="stopping-times",
        title="Stopping times compared",
        position=64,
        tasks=tasks,
        blocks=lambda report: blocks(report.sections["stopping-times"]) if "stopping-times" in report.sections else (),
    ),
)
