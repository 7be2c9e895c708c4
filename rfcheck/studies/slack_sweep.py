"""Slack along one axis at a time: S, A, H, ε or the family of models."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from rfcheck.checking.fitting import Allowance, fitted, planned_case
from rfcheck.checking.panel import played
from rfcheck.checking.request import SECOND, Request
from rfcheck.checking.results import Result, summarised
from rfcheck.checking.stored import Record
from rfcheck.claims.catalogue import Assertion
from rfcheck.claims.claim import Case
from rfcheck.engine.settings import DEFAULT_EPSILON
from rfcheck.errors import InputError, UserCodeError
from rfcheck.mdp.model import MDP
from rfcheck.mdp.specs import resolve

Axis = Literal["S", "A", "H", "ε", "family"]

BASE = {"S": 3, "A": 2, "H": 3}
_SIZES: dict[Axis, tuple[int, ...]] = {"S": (2, 3, 4, 6, 8), "A": (2, 3, 4, 6), "H": (2, 3, 4, 6, 8)}
_LONG_SIZES: dict[Axis, tuple[int, ...]] = {"S": (12, 16), "A": (8, 12), "H": (12, 16)}
_EFFORT_OF_LONG_SIZES = 3
_FAMILIES = {
    "dense": "random:S=4,A=2,H=4,seed=0",
    "peaked": "random:S=4,A=2,H=4,seed=0,alpha=0.1",
    "garnet": "garnet:S=4,A=2,H=4,seed=0",
    "chain": "chain:S=4,H=4",
    "riverswim": "riverswim:S=4,H=4",
    "lock": "lock:S=4,A=2,H=4,seed=0,slip=0.1",
    "fork": "fork:S=4,A=2,H=4,stage=1,rare=0.01",
}
_RUNS, _LEAST_RUNS = 9, 3
_WORK_PER_RUN = 0.1 * SECOND


class Step(NamedTuple):
    """One place on an axis."""

    axis: Axis
    value: float | str
    mdp: MDP


class SlackPoint(Record):
    """The slack of one claim at one step, over too few runs for a verdict."""

    algorithm: str
    claim: str
    axis: Axis
    value: float | str
    mdp: str
    engine: str | None
    eta: float | None
    runs: int
    failures: int | None
    slack_interval: tuple[float, float] | None  # None where no run measured one


def standard_steps(effort: float = 1.0) -> list[Step]:
    """Random models that differ from `BASE` in one size, and one model of each family."""
    steps = []
    for axis, sizes in _SIZES.items():
        for size in sizes + _LONG_SIZES[axis] * (effort >= _EFFORT_OF_LONG_SIZES):
            options = ",".join(f"{name}={value}" for name, value in {**BASE, axis: size}.items())
            steps.append(Step(axis, size, resolve(f"random:{options},seed=0")))
    return steps + [Step("family", name, resolve(spec)) for name, spec in _FAMILIES.items()]


def steps_around(mdp: MDP, epsilon: float | None) -> list[Step]:
    """For a user's model, what can change without making it another one: ε, and the horizon if it is stationary."""
    horizons = sorted({max(mdp.H * quarters // 4, 2) for quarters in range(1, 5)}) if mdp.stationary else []
    steps = [Step("H", H, mdp.with_horizon(H)) for H in horizons if len(horizons) > 1]
    return steps + [Step("ε", factor * (epsilon or DEFAULT_EPSILON), mdp) for factor in (1, 3, 10)]


def slack_sweep(request: Request, chosen: Sequence[Assertion], steps: Sequence[Step]) -> list[SlackPoint]:
    points = []
    for step in steps:
        if step.axis == "ε" and not request.algorithm.stops:
            continue
        epsilon = float(step.value) if step.axis == "ε" else request.epsilon
        here = replace(request, epsilon=epsilon, seed=request.fresh_seed())
        try:
            points += [_point(step, result) for result in _measured(here, chosen, step.mdp)]
        except UserCodeError:
            raise
        except InputError:  # the algorithm refuses this model, such as one with no rewards
            continue
    return points


def _measured(request: Request, chosen: Sequence[Assertion], mdp: MDP) -> Iterator[Result]:
    groups: dict[object, list[Case]] = {}
    for case in (planned_case(request, assertion, mdp) for assertion in chosen):
        if case.hypotheses_met:
            groups.setdefault((case.settings, case.claim.length), []).append(case)
    runs = max(round(_RUNS * min(request.effort, 2)), _LEAST_RUNS)
    allowance = Allowance(_WORK_PER_RUN / 100 * request.effort, _WORK_PER_RUN * request.effort)
    for cases in groups.values():
        for sample in played(request, fitted(request, cases, allowance)[0], runs):
            result = summarised(sample, "measured")
            # The slack of a run that was cut off belongs to another time than its neighbours' does.
            yield result.but(slack_interval=None) if sample.cut_off else result


def _point(step: Step, result: Result) -> SlackPoint:
    shared = {name: getattr(result, name) for name in SlackPoint.model_fields if name not in ("axis", "value")}
    return SlackPoint(axis=step.axis, value=step.value, **shared)
