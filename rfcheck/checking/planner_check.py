"""Holds a user's planner against brute force, and shrinks a disagreement."""

import inspect
import traceback
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from rfcheck.checking.shrinking import shrink
from rfcheck.checking.work import PANEL_WORK
from rfcheck.errors import InputError, UserCodeError, number_between, whole_number
from rfcheck.judge import thresholds
from rfcheck.judge.budget import Budget
from rfcheck.judge.decide import judge
from rfcheck.judge.experiment import Experiment, Trial
from rfcheck.judge.quantifiers import Always
from rfcheck.judge.sample import Sample, certain
from rfcheck.judge.verdicts import Verdict, combined
from rfcheck.mdp.model import MDP
from rfcheck.planning.answers import disagreement, named_parts, single_precision_error
from rfcheck.planning.small_models import SmallModel, draw_small_model, simpler_models

# What went wrong on a model: a sentence on a wrong answer, an error where there was no answer to judge, or nothing.
Fault = str | InputError | None

_FOR_FLOAT32 = "tolerance=1e-4"  # above `single_precision_error` on every small model


@dataclass(frozen=True)
class PlannerCheck:
    """The verdict on a planner, after so many `models`. It is true if the verdict is `holds`."""

    verdict: Verdict
    models: int
    message: str
    counterexample: MDP | None = None

    def __bool__(self) -> bool:
        return self.verdict == "holds"

    def __str__(self) -> str:
        return f"{self.verdict}: {self.message}"


def check_planner(
    planner: Callable[..., Any],
    *,
    stationary_only: bool = False,
    models: int = 300,
    seed: int = 0,
    tolerance: float = thresholds.VALUE,
) -> PlannerCheck:
    """Compare `planner(mdp)` or `planner(transitions, rewards)` with the best of all policies, on small models.

    Parameters
    ----------
    planner : callable
        Takes an `MDP`; or (H, S, A, S) transitions and (H, S, A) rewards, with state 0 as the start. It returns any of
        `value`, `V`, `Q` and `policy`, as `plan` does: in an object, in a dict, or alone or in a tuple, where a policy
        is known by being integers. Ties may be broken in any way.
    stationary_only : bool
        Whether to keep to models that are the same at every stage.
    models, seed : int
        How many models to draw, and from which seed.
    tolerance : float
        The largest error allowed in a value.

    Returns
    -------
    PlannerCheck
        With `verdict`, `message`, and a shrunk `counterexample` if there is one. It is true if the planner holds.
        The message names `tolerance` or `stationary_only` if that would remove the disagreement.

    Examples
    --------
    >>> import rfcheck
    >>> rfcheck.check_planner(lambda transitions, rewards: rewards.argmax(axis=-1)).verdict
    'refuted'
    """
    models, tolerance = whole_number("models", models), number_between("tolerance", tolerance, 0)
    seed, takes_model = whole_number("seed", seed, 0), _takes_model(planner)

    def drawn(stationary: bool) -> Iterator[SmallModel]:
        rng = np.random.default_rng(seed)
        return (draw_small_model(rng, takes_model, stationary) for _ in range(models))

    def agrees(model: SmallModel, in_float32: bool) -> bool:
        allowed = max(tolerance, single_precision_error(model)) if in_float32 else tolerance
        return _PlannerExperiment(planner, model, takes_model, allowed).fault is None

    def experiment_on(model: SmallModel) -> _PlannerExperiment:
        return _PlannerExperiment(planner, model, takes_model, tolerance)

    budget, verdicts = Budget(seed, PANEL_WORK), []
    for tried, model in enumerate(drawn(stationary_only), 1):
        experiment, message = experiment_on(model), ""
        if experiment.fault is not None:
            experiment = _shrunk(experiment, experiment_on, stationary_only)
            advice = _advice(experiment.model, agrees, drawn, stationary_only)
            message = "\n".join([str(experiment.fault), *advice, _describe(experiment.model)])
        if isinstance(experiment.fault, InputError):
            raise type(experiment.fault)(message) from experiment.fault.__cause__
        verdicts.append(judge(experiment, budget).verdict)
        if verdicts[-1] == "refuted":
            return PlannerCheck(verdicts[-1], tried, message, MDP(*experiment.model, name="counterexample"))
    tested = f"{models} stationary models" if stationary_only else f"{models} models"
    return PlannerCheck(
        combined(verdicts), models, f"The planner agrees with brute force to {tolerance:g} on {tested}."
    )


class _PlannerExperiment(Experiment):
    """The planner's answer on one model, against the best of all policies."""

    quantifier = Always()

    def __init__(self, planner: Callable[..., Any], model: SmallModel, takes_model: bool, tolerance: float) -> None:
        self.model = model
        try:
            answer = named_parts(_call(planner, model, takes_model), *model.r.shape)
            self.fault: Fault = disagreement(answer, model, tolerance)
        except InputError as error:
            self.fault = error

    def exact(self) -> Sample:
        return certain(self, Trial(finding="satisfied" if self.fault is None else "violated"))


def _takes_model(planner: Callable[..., Any]) -> bool:
    if not callable(planner):
        raise InputError(f"planner must be a function, not {type(planner).__name__}.")
    for arguments in (("mdp",), ("transitions", "rewards")):
        try:
            inspect.signature(planner).bind(*arguments)
        except (TypeError, ValueError):
            continue
        return len(arguments) == 1
    raise InputError("planner must take (mdp) or (transitions, rewards).")


def _call(planner: Callable[..., Any], model: SmallModel, takes_model: bool) -> Any:
    arguments = (MDP(*model),) if takes_model else (model.p.copy(), model.r.copy())
    try:
        return planner(*arguments)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)[1:]
        own = [frame for frame in frames if frame.filename == frames[0].filename]
        where = f" at {own[-1].filename}, line {own[-1].lineno}" if own else ""
        raise UserCodeError(f"The planner raised {type(error).__name__}{where}: {error}") from error


def _shrunk(
    start: _PlannerExperiment, experiment_on: Callable[[SmallModel], _PlannerExperiment], stationary: bool
) -> _PlannerExperiment:
    """The simplest model found with the same kind of fault."""

    def attempt(_: _PlannerExperiment, model: SmallModel) -> _PlannerExperiment | None:
        simpler = experiment_on(model)
        return simpler if type(simpler.fault) is type(start.fault) else None

    def key(model: SmallModel) -> Hashable:
        return model.p.shape, model.p.tobytes(), model.r.tobytes(), model.start

    return shrink(start, lambda best: simpler_models(best.model, stationary), attempt, key=key)


def _advice(
    failed: SmallModel,
    agrees: Callable[[SmallModel, bool], bool],
    drawn: Callable[[bool], Iterator[SmallModel]],
    stationary_only: bool,
) -> Iterator[str]:
    """The options that apply to a fault on this model. The planner is tried on the models that they would give it."""

    def holds(*, stationary: bool, in_float32: bool) -> bool:
        return all(agrees(model, in_float32) for model in drawn(stationary))

    if is_rounding := agrees(failed, True):
        yield f"This is within single precision. If the planner computes in float32, pass {_FOR_FLOAT32}."
        stages_matter = not stationary_only and not holds(stationary=False, in_float32=True)
    else:
        stages_matter = bool((failed.p != failed.p[0]).any() or (failed.r != failed.r[0]).any())
    if stages_matter and holds(stationary=True, in_float32=True):
        yield "The planner is right on stationary models. If it is meant only for those, pass stationary_only=True."
        if not is_rounding and not holds(stationary=True, in_float32=False):
            yield f"There it is right to single precision, so pass {_FOR_FLOAT32} too."


def _describe(model: SmallModel) -> str:
    H, S, A = model.r.shape
    lines = [f"The model has S = {S}, A = {A}, H = {H} and starts in state {model.start}:"]
    for h, s, a in np.ndindex(H, S, A):
        row = ", ".join(f"{probability:.12g}" for probability in model.p[h, s, a])
        lines.append(f"  stage {h}, state {s}, action {a}: reward {model.r[h, s, a]:.12g}, next state ({row})")
    return "\n".join(lines)
