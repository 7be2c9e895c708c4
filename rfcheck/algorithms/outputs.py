"""The outputs of a planner or an agent: which it declares, and how they are stored."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from rfcheck import tolerances
from rfcheck.algorithms.state import ASK, OUTPUTS, RANDOMISED, Data, Outputs
from rfcheck.arrays import Floats, Ints
from rfcheck.errors import unknown
from rfcheck.jit import kernel
from rfcheck.native.compiler.translator import compiled_as
from rfcheck.native.indexing import flat


def declared_outputs(outputs: Iterable[str] | None, reward_free: bool) -> tuple[str, ...]:
    if outputs is None:
        return ("error_bound" if reward_free else "upper",)
    names = (outputs,) if isinstance(outputs, str) else tuple(outputs)
    for name in sorted(set(names) - OUTPUTS):
        raise unknown("output", name, OUTPUTS)
    return names


class BadOutput(Exception):
    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output


def store(name: str, answer: Any, data: Data, out: Outputs) -> None:
    """Check one output, and write it to `out`."""
    values = _as_numbers(answer, name)
    if name == "policy":
        is_valid = _store_policy(out.policy, out.mixture, values)
    elif name == "recommendation":
        is_valid = _store_actions(out.recommendation, values, data.A, ASK)
    elif name == "error_bound":
        is_valid, out.error_bound = values == values, float(values)
    elif name == "gap_bound":
        is_valid, out.gap_bound = values == values, float(values)
    elif name == "stop":
        is_valid, out.stop = values == values, values != 0
    else:
        is_valid = _store_table(getattr(out, name), values, data.H)
    if not is_valid:
        raise BadOutput(_complaint(name, np.asarray(values), data), name)


def _unchecked(answer: Any, name: str) -> Any:
    return np.array(answer, float) if isinstance(answer, (list, tuple)) else answer


@compiled_as(_unchecked)  # the kernels below check the rest
def _as_numbers(answer: Any, name: str) -> Any:
    try:
        values = np.array(answer, np.float64, order="C")
    except (TypeError, ValueError):
        raise BadOutput(f"the {name} is not an array of numbers.", name) from None
    if name not in ("error_bound", "gap_bound", "stop"):
        return values if values.ndim else values.reshape(1, 1, 1, 1)
    if values.ndim:
        raise BadOutput(f"the {name} must be one number, not of shape {values.shape}.", name)
    return float(values)


def _complaint(name: str, values: Floats, data: Data) -> str:
    H, S, A = data.visits.shape
    if np.isnan(values).any():
        cell = zip(("stage", "state", "action"), np.argwhere(np.isnan(values))[0], strict=False)
        where = ", ".join(f"{axis} {index}" for axis, index in cell)
        return f"the {name} is NaN{' at ' + where if where else ''}."
    if name == "policy" and values.shape in ((H, S, A), (1, S, A)):
        return "each row of a randomised policy must be a distribution over actions."
    if name in ("policy", "recommendation") and values.shape in ((H, S), (S,)):
        return f"the {name} must hold actions from 0 to {A - 1}."
    shape = (H, S, A) if name in ("q_upper", "q_lower", "width") else (H, S)
    mixed = f", or hold probabilities in shape {(H, S, A)} or {(1, S, A)}" if name == "policy" else ""
    given = "one number" if values.shape == (1, 1, 1, 1) else values.shape
    return f"the {name} must have shape {shape}, or {shape[1:]} if it is stationary{mixed}; not {given}."


@kernel
def _period(target: np.ndarray, values: np.ndarray, H: int, spare: int) -> int:
    """After how many items the values repeat over the target's H stages; 0 if their shape does not fit."""
    stage = target.size // len(target)
    if values.shape[-1] != target.shape[-1]:
        return 0
    if values.ndim == target.ndim and H <= len(values) <= H + spare and values.size == len(values) * stage:
        return H * stage
    return stage if values.ndim == target.ndim - 1 and values.size == stage else 0


@kernel
def _repeat(items: np.ndarray, period: int, end: int) -> None:
    for i in range(period, end):
        items[i] = items[i - period]


@kernel
def _store_table(target: Floats, values: Floats, H: int) -> bool:
    period, items, is_valid = _period(target, values, H, 1), flat(target), True
    for i, value in zip(range(period), values.flat):  # noqa: B905 (numba takes no `strict`)
        items[i], is_valid = value, is_valid & (value == value)
    if period:
        _repeat(items, period, H * (target.size // len(target)))
    return is_valid and period > 0


@kernel
def _store_actions(target: Ints, values: Floats, A: int, left_open: int) -> bool:
    """An entry of −1 leaves the action open."""
    period, items = _period(target, values, len(target), 0), flat(target)
    for i, value in zip(range(period), values.flat):  # noqa: B905
        if not (-1 <= value < A and value == int(value)):
            return False
        items[i] = int(value) if value >= 0 else left_open
    if period:
        _repeat(items, period, target.size)
    return period > 0


@kernel
def _store_policy(policy: Ints, mixture: Floats, values: Floats) -> bool:
    H, S, A = mixture.shape
    if values.ndim != 3:
        is_valid = _store_actions(policy, values, A, RANDOMISED)
        for cell in range(policy.size):
            for a in range(A if flat(policy)[cell] == RANDOMISED else 0):
                flat(mixture)[cell * A + a] = 1 / A
        return is_valid
    if values.shape != (H, S, A) and values.shape != (1, S, A):
        return False
    for h in range(H):
        for s in range(S):
            row, total = values[h % len(values), s], 0.0
            for weight in row:
                total += weight if weight >= 0 else np.nan
            if not abs(total - 1) <= tolerances.ROW_SUM:
                return False
            policy[h, s] = RANDOMISED
            for a in range(A):
                mixture[h, s, a] = row[a] / total
    return True


@kernel
def are_equal(one: Floats, other: Floats) -> bool:
    differences = 0
    for i in range(one.size):
        differences += flat(one)[i] != flat(other)[i]
    return differences == 0
