"""Reads what a user's planner returned, and compares it with brute force."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rfcheck.arrays import Floats
from rfcheck.errors import InputError, UserCodeError
from rfcheck.mdp.validation import numbers
from rfcheck.planning import brute_force, reference
from rfcheck.planning.policies import action_probabilities
from rfcheck.planning.small_models import SmallModel

_PARTS = ("value", "V", "Q", "policy")


def named_parts(answer: Any, H: int, S: int, A: int) -> dict[str, Floats]:
    """The parts of an answer: named as attributes or keys, or else known by their shape and type."""
    if answer is None or isinstance(answer, Mapping):
        parts = {name: (answer or {}).get(name) for name in _PARTS}
    elif any(hasattr(answer, name) for name in _PARTS):
        parts = {name: getattr(answer, name, None) for name in _PARTS}
    else:
        items = answer if isinstance(answer, tuple) else (answer,)
        parts = {_name_by_shape(item, H, S, A): item for item in items}
        if len(parts) < len(items):
            raise InputError("Two results of the planner look alike. Return a dict, or the policy as integers.")
    arrays = {name: numbers(f"The planner's {name}", part) for name, part in parts.items() if part is not None}
    if not arrays:
        raise InputError(f"The planner must return at least one of {', '.join(_PARTS)}.")
    return arrays


def disagreement(parts: dict[str, Floats], model: SmallModel, tolerance: float) -> str | None:
    """A sentence on the first part that brute force contradicts, if any."""
    V, Q = brute_force.optimal_values(model.p, model.r)
    truths = {"value": [V[0, model.start]], "V": [V, V[:-1], V[0]], "Q": [Q, np.pad(Q, ((0, 1), (0, 0), (0, 0)))]}
    for name, part in parts.items():
        if np.isnan(part).any():
            raise UserCodeError(f"The planner's {_cell(name, np.isnan(part))} is NaN.")
        if name == "policy":
            found = _policy_fault(part, model, V[0, model.start], tolerance)
        else:
            found = _value_fault(name, part, truths[name], tolerance)
        if found:
            return found
    return None


def single_precision_error(model: SmallModel) -> float:
    """How far float32 can move a value: each of H stages rounds S + 2 times, on numbers up to H·max r."""
    H, S, _ = model.r.shape
    return float(np.finfo(np.float32).eps) * H * (S + 2) * H * float(model.r.max())


def _name_by_shape(item: Any, H: int, S: int, A: int) -> str:
    shape = numbers("The planner's result", item).shape
    if shape == (H, S) and np.asarray(item).dtype.kind in "iu":
        return "policy"
    if len(shape) > 3:
        raise InputError(f"The planner returned an array of shape {shape}, at (H, S, A) = {(H, S, A)}.")
    return ("value", "V", "V", "Q")[len(shape)]


def _value_fault(name: str, part: Floats, truths: list[Floats], tolerance: float) -> str | None:
    truth = next((truth for truth in truths if truth.shape == part.shape), None)
    if truth is None:
        shapes = " or ".join(str(truth.shape) for truth in truths)
        raise InputError(f"The planner's {name} must have shape {shapes} on this model, not {part.shape}.")
    wrong = np.abs(part - truth) > tolerance
    if not wrong.any():
        return None
    return f"{_cell(name, wrong)} is {part[wrong][0]:.12g}, but brute force gives {np.asarray(truth)[wrong][0]:.12g}."


def _policy_fault(policy: Floats, model: SmallModel, best: float, tolerance: float) -> str | None:
    V, _ = reference.policy_values(model.p, model.r, action_probabilities(policy, *model.r.shape))
    if (earned := V[0, model.start]) >= best - tolerance:
        return None
    return f"The policy earns {earned:.12g} from state {model.start}, but brute force finds one that earns {best:.12g}."


def _cell(name: str, marked: Any) -> str:
    return f"{name}{np.argwhere(marked)[0].tolist()}" if np.ndim(marked) else name
