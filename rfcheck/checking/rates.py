"""Follows a cost along S, A, H, 1/ε and K on hard models, to see whether its bound's open constant stays bounded."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rfcheck.algorithms import catalogue
from rfcheck.algorithms.algorithm import Algorithm, Guarantee
from rfcheck.algorithms.context import Formula, MissingField, PlainContext
from rfcheck.checking.playing import Order, play, runs_in_python
from rfcheck.checking.request import Request
from rfcheck.checking.results import Result
from rfcheck.checking.run_experiment import RunExperiment
from rfcheck.checking.run_results import run_result
from rfcheck.checking.search.candidates import Candidate
from rfcheck.checking.stored import Record
from rfcheck.checking.work import START_WORK, affordable_episodes
from rfcheck.claims.case import Case
from rfcheck.claims.known_claims import claims_made
from rfcheck.claims.monitor import Detail
from rfcheck.claims.run_claim import RunClaim
from rfcheck.engine.executor import using
from rfcheck.judge import thresholds
from rfcheck.judge.budget import SECOND
from rfcheck.judge.growth import diverges, fit_exponent, judge_open_constant
from rfcheck.judge.sample import Sample
from rfcheck.mdp.model import MDP
from rfcheck.progress import track
from rfcheck.shadowing.fallback import falls_back

_BASE = {"S": 4, "A": 2, "H": 4}
_VALUES = {"S": (4, 8, 16, 32, 64), "A": (2, 4, 8, 16, 32), "H": (4, 8, 16, 32, 64), "1/ε": (10, 100, 1000, 10_000)}
_EPSILONS = (0.1, 0.03, 0.01, 1e-3, 1e-4)
_LONG_BUDGET, _BUDGET_STEPS = 10**14, (1e-9, 1e-6, 1e-3, 1.0)
_EXACT_BUDGET_STEPS = (1 / 64, 1 / 16, 1 / 4, 1.0)
_REPEATS, _FITTED_POINTS = 4, 4
_WORK_PER_RUN, _WORK_PER_RUN_IN_PYTHON, _WORK_PER_EXACT_RUN = 0.3 * SECOND, 0.6 * SECOND, 0.03 * SECOND
_EXACT_EFFORT = 4  # with less, episodes played one by one barely begin to learn at any larger size
_WIDEST_GAP = 0.8
# Between these, logarithms add under 0.1 to a formula's slope. The leading term in K or 1/ε leads at any such size.
_HUGE_SIZES, _HUGE_AIMS = (1e8, 1e16), (1e30, 1e60)

Point = Mapping[str, float]


class Rate(Record):
    """A cost against one variable, with the others at their base values. Fits use the last four values."""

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
    algorithm: Algorithm | str, claim: str = "stopping-time", *, delta: float = 0.1, seed: int = 0, effort: float = 1.0
) -> tuple[Rate, ...]:
    """The powers with which a cost grows, inside the hypotheses of the algorithm's bound. It need not state one."""
    with using(None):
        algorithm = catalogue.resolve(algorithm)
        stated = next((guarantee for guarantee in algorithm.guarantees if guarantee.id == claim), None)
        (made,) = claims_made(algorithm, [stated or Guarantee(claim, lambda c: 1.0)])
        rates = [rate for rate, _ in _follow(Request(algorithm, delta, seed=seed, effort=effort), made, None)]
    no_bound = {"constants": (), "claimed": None, "excess": None, "excess_interval": None, "diverges": False}
    return tuple(rate if stated else rate.model_copy(update=no_bound) for rate in rates)


def follow_rates(request: Request, claim: RunClaim, models: Sequence[MDP] | None) -> Result | None:
    """`diverges` if the constant grows as a power of some variable, else `measured`. None if nothing could be fitted.

    On the user's own models only ε can be followed: on one model, a true bound on regret is loose at every other K.
    """
    if claim.bound is None or claim.at_least:
        return None
    fits = [(rate, sample) for rate, sample in _follow(request, claim, models) if rate.excess is not None]
    if not fits:
        return None
    worst, sample = max(fits, key=lambda fit: (fit[0].diverges, fit[0].excess))
    notes = [_describe(rate) for rate, _ in fits if rate.diverges] or [
        "The constant grows as no power of "
        + ", ".join(f"{r.variable} (exponent {r.excess:+.2f})" for r, _ in fits)
        + "."
    ]
    assert sample is not None
    return run_result(judge_open_constant(sample, worst.diverges), found_by="search", stage="rates", notes=tuple(notes))


def _describe(rate: Rate) -> str:
    low, high = rate.excess_interval or (math.nan, math.nan)
    base = rate.variable if len(rate.variable) == 1 else f"({rate.variable})"
    return (
        f"The constant grows as {base}^{rate.excess:.2f}, {thresholds.GROWTH_CONFIDENCE:.0%} interval {low:.2f} to "
        f"{high:.2f}: from {rate.constants[0]:.3g} at {rate.variable} = {rate.values[0]:g} on {rate.models[0]} to "
        f"{rate.constants[-1]:.3g} at {rate.values[-1]:g} on {rate.models[-1]}. This is a fit: state a constant to "
        "have it refuted."
    )


def _follow(request: Request, claim: RunClaim, models: Sequence[MDP] | None) -> Iterator[tuple[Rate, Sample | None]]:
    study = _Study(request, replace(claim, open_constant=True), models)
    name, given = ("1/ε", request.epsilon) if request.algorithm.stops else ("K", request.episodes)
    aim = [name] if given is None else []
    # The error of one final answer is too noisy to fit over the narrow range of a size.
    has_sizes = claim.length == "cost" and (request.is_batched(claim) or request.effort >= _EXACT_EFFORT)
    sizes = list(_BASE) if request.algorithm.stops or has_sizes else []
    variables = [*aim, *sizes] if models is None else [variable for variable in aim if variable == "1/ε"]
    for variable in track(variables, f"Following the constant of {claim.id}"):
        rate, sample = study.along(variable)
        yield rate, sample
        if variable == "K" and rate.excess is None:  # it barely begins to learn at the smallest sizes
            return


@dataclass
class _Study:
    request: Request
    claim: RunClaim
    models: Sequence[MDP] | None

    def along(self, variable: str) -> tuple[Rate, Sample | None]:
        points, worst, gaps = self._points(variable), [], [0.5 / 2 ** (i / _REPEATS) for i in range(_REPEATS)]
        for point in points:
            samples = self._to_the_stop(point) if self.request.algorithm.stops else self._at_worst_gap(point, gaps)
            if samples:
                worst.append((point[variable], samples))
            elif variable != "K":  # a larger size would be no easier
                break
        return self._fit(variable, worst), worst[-1][1][0] if worst else None

    def _points(self, variable: str) -> list[Point]:
        """For a stop, with the largest ε that meets the hypotheses at the most points."""
        if self.request.algorithm.stops:
            sweeps = [
                [{**_BASE, "1/ε": 1 / epsilon, variable: value} for value in _VALUES[variable]] for epsilon in _EPSILONS
            ]
            return max(([point for point in sweep if self._case(point, 0.0)] for sweep in sweeps), key=len)
        K, steps, base = _LONG_BUDGET, _BUDGET_STEPS, _BASE
        if not self.request.is_batched(self.claim):
            base = {**_BASE, "H": 2} if variable == "K" else _BASE  # where learning starts soonest
            if case := self._case({**base, "K": 100}, 0.5):
                K, steps = affordable_episodes(case, _WORK_PER_EXACT_RUN * self.request.effort), _EXACT_BUDGET_STEPS
        values = _VALUES.get(variable) or [max(round(K * step), 1) for step in steps]
        return [{**base, "K": K, variable: value} for value in values]

    def _case(self, point: Point, gap: float, model: str | MDP = "forks") -> Case | None:
        """On `forks`, every state but three has A arms at every stage, and the best beats the rest by a share `gap`."""
        request, (S, A, H) = self.request, (int(point[name]) for name in _BASE)
        numbers: dict = {"S": S, "A": A, "H": H}
        if model == "forks":
            numbers = {"H": H, "A": A, "width": S - 3, "depth": max(H // 4, 1), "rare": 1.0, "gap": float(f"{gap:.2g}")}
        candidate = Candidate(
            self.models[0] if self.models and model == "forks" else model, numbers, int(point.get("K", 1))
        )
        candidate = replace(candidate, epsilon=1 / point.get("1/ε", 1))
        if (case := candidate.case(request, self.claim)) is None:
            return None
        work = request.effort * (_WORK_PER_RUN_IN_PYTHON if runs_in_python(case) else _WORK_PER_RUN)
        return case.but(seed=request.fresh_seed(), work_limit=work + START_WORK)

    def _play(self, cases: Sequence[Case | None]) -> list[Sample] | None:
        """One run of each. None unless all end, since keeping only those that do would bias the fit."""
        if not all(cases):
            return None
        orders = [Order((case,), range(1), Detail.VERDICT) for case in cases if case]
        played = [(order.cases[0], runs[0][0]) for order, runs in zip(orders, play(orders), strict=True)]
        if any(run.cut_off or not run.is_final for _, run in played):
            return None
        return [Sample(RunExperiment(case), case.settings.seed, [run]) for case, run in played]

    def _to_the_stop(self, point: Point) -> list[Sample] | None:
        """Each repeat has a slightly different ε, so that the ends of batches do not line up."""
        nearby = [{**point, "1/ε": point["1/ε"] * (1 + i / 25)} for i in range(_REPEATS)]
        rows = []
        for model in self.models or ("forks", "mixing"):
            if (row := self._play([self._case(at, min(4 / at["1/ε"] / at["H"], 0.5), model) for at in nearby])) is None:
                return None
            rows.append(row)
        return [max(samples, key=_constant) for samples in zip(*rows, strict=True)]

    def _at_worst_gap(self, point: Point, gaps: list[float]) -> list[Sample] | None:
        """Each repeat halves or doubles its gap while that raises the cost, and starts from there at the next point.

        If the widest gap is the worst, the algorithm has not begun to learn, and even a true bound looks too slow.
        """
        if point.get("K", 0) > 1e7 and min(gaps) > 0.1:
            gaps[:] = [gap * 1e3 / math.sqrt(point["K"]) for gap in gaps]
        found = []
        for i, start in enumerate(gaps):
            peak = _climb(lambda gap: self._play([self._case(point, gap)]), start)
            if peak is None:
                return None
            gaps[i] = peak[0]
            found.append(peak[1])
        return found

    def _shows_the_rate(self, sample: Sample) -> bool:
        """Below K·H a regret can grow as it likes, so a bound above that says nothing of its growth."""
        case = sample.experiment.case
        is_vacuous = (
            not case.algorithm.stops
            and case.claim.length == "cost"
            and case.bound >= case.settings.last_episode * case.mdp.H
        )
        return _constant(sample) > 0 and not is_vacuous

    def _fit(self, variable: str, worst: list[tuple[float, list[Sample]]]) -> Rate:
        worst = [(value, samples) for value, samples in worst if all(map(self._shows_the_rate, samples))]
        values = np.array([value for value, _ in worst], float)
        constants = np.log([[_constant(sample) for sample in samples] for _, samples in worst]).reshape(-1, _REPEATS)
        costs = constants + np.log([[s.experiment.case.bound for s in samples] for _, samples in worst]).reshape(
            -1, _REPEATS
        )
        exponent = interval = excess = excess_interval = None
        is_growing = False
        if len(values) >= 3 + (variable in _BASE):  # one more than the terms fitted
            last = slice(-_FITTED_POINTS, None)
            exponent, interval = fit_exponent(values[last], costs[last], transient=variable in _BASE)
            excess, excess_interval = fit_exponent(values[last], constants[last], transient=variable in _BASE)
            is_growing = diverges(values[last], constants[last], transient=variable in _BASE)
        return Rate(
            algorithm=self.request.algorithm.name,
            claim=self.claim.id,
            variable=variable,
            values=tuple(values),
            costs=tuple(np.exp(costs.mean(axis=1))),
            constants=tuple(np.exp(constants.mean(axis=1))),
            exponent=exponent,
            interval=interval,
            claimed=claimed_exponent(self.claim.bound, variable, self.request.delta),
            excess=excess,
            excess_interval=excess_interval,
            diverges=is_growing,
            models=tuple(samples[0].experiment.case.mdp.name.removeprefix("search: ") for _, samples in worst),
        )


def _constant(sample: Sample) -> float:
    return sample.trials[0].ratio


def _climb(run: Callable[[float], list[Sample] | None], gap: float) -> tuple[float, Sample] | None:
    """A gap whose constant is no less than those at half and twice it."""
    seen: dict[int, Sample] = {}
    best = 0
    for _ in range(40):
        for power in {best - 1, best, best + 1} - seen.keys():
            if gap * 2**power > _WIDEST_GAP * 1.3 or (samples := run(min(gap * 2**power, 1.0))) is None:
                return None
            seen[power] = samples[0]
        if (top := max((best, best - 1, best + 1), key=lambda power: _constant(seen[power]))) == best:
            return gap * 2**best, seen[best]
        best = top
    return None


def claimed_exponent(bound: Formula | None, variable: str, delta: float) -> float | None:
    """The power of the variable in a bound, to the nearest half, read off the bound's own formula."""
    if bound is None:
        return None
    ends = _HUGE_SIZES if variable in _BASE else _HUGE_AIMS
    points = [{**_BASE, "1/ε": 1e50, "K": 1e110, variable: value} for value in ends]
    try:
        low, high = (
            bound(PlainContext(S=at["S"], A=at["A"], H=at["H"], K=at["K"], epsilon=1 / at["1/ε"], delta=delta))
            for at in points
        )
        return round(2 * math.log(high / low) / math.log(ends[1] / ends[0])) / 2
    except (MissingField, ArithmeticError, ValueError):  # it reads the model's gaps, or is no power
        return None
