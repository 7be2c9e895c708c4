"""Holds a user's planner against brute force, and shrinks a disagreement."""

import inspect
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from rfcheck import tolerances
from rfcheck.errors import InputError, UserCodeError, number_between, whole_number
from rfcheck.mdp.model import MDP
from rfcheck.planning.answers import disagreement, named_parts
from rfcheck.planning.trials import Trial, draw_trial, simpler_trials

# What went wrong on a trial: a sentence on a wrong answer, an error where there was no answer to judge, or nothing.
Fault = str | InputError | None
_MOST_SHRINKING_STEPS = 1000  # ends the search even if the planner's answers are random


@dataclass(frozen=True)
class PlannerCheck:
    """The verdict on a planner, after so many `models`. It is true if the verdict is `holds`."""

    verdict: Literal["holds", "refuted"]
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
    tolerance: float = tolerances.VALUE,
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

    Examples
    --------
    >>> import rfcheck
    >>> rfcheck.check_planner(lambda transitions, rewards: rewards.argmax(axis=-1)).verdict
    'refuted'
    """
    models, tolerance = whole_number("models", models), number_between("tolerance", tolerance, 0)
    rng, takes_model = np.random.default_rng(whole_number("seed", seed, 0)), _takes_model(planner)

    def fault_on(trial: Trial) -> Fault:
        try:
            return disagreement(named_parts(_call(planner, trial, takes_model), *trial.r.shape), trial, tolerance)
        except InputError as error:
            return error

    for tried in range(1, models + 1):
        trial = draw_trial(rng, takes_model, stationary_only)
        if (fault := fault_on(trial)) is not None:
            trial, fault = _shrunk(trial, fault, fault_on, stationary_only)
            message = f"{fault}\n{_describe(trial)}"
            if isinstance(fault, InputError):
                raise type(fault)(message) from fault.__cause__
            return PlannerCheck("refuted", tried, message, MDP(*trial, name="counterexample"))
    tested = f"{models} {'stationary ' * stationary_only}models"
    return PlannerCheck("holds", models, f"The planner agrees with brute force to {tolerance:g} on {tested}.")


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


def _call(planner: Callable[..., Any], trial: Trial, takes_model: bool) -> Any:
    arguments = (MDP(*trial),) if takes_model else (trial.p.copy(), trial.r.copy())
    try:
        return planner(*arguments)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)[1:]
        own = [frame for frame in frames if frame.filename == frames[0].filename]
        where = f" at {own[-1].filename}, line {own[-1].lineno}" if own else ""
        raise UserCodeError(f"The planner raised {type(error).__name__}{where}: {error}") from error


def _shrunk(trial: Trial, fault: Fault, fault_on: Callable[[Trial], Fault], stationary: bool) -> tuple[Trial, Fault]:
    """Moves to a simpler trial with the same kind of fault for as long as there is one."""
    for _ in range(_MOST_SHRINKING_STEPS):
        for candidate in simpler_trials(trial, stationary):
            if type(found := fault_on(candidate)) is type(fault):
                trial, fault = candidate, found
                break
        else:
            break
    return trial, fault


def _describe(trial: Trial) -> str:
    H, S, A = trial.r.shape
    lines = [f"The model has S = {S}, A = {A}, H = {H} and starts in state {trial.start}:"]
    for h, s, a in np.ndindex(H, S, A):
        row = ", ".join(f"{probability:.12g}" for probability in trial.p[h, s, a])
        lines.append(f"  stage {h}, state {s}, action {a}: reward {trial.r[h, s, a]:.12g}, next state ({row})")
    return "\n".join(lines)
