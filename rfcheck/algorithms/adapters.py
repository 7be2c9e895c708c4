"""What planners and agents share: their declared outputs, and storing them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rfcheck import tolerances
from rfcheck.algorithms import rf_express, ucbvi
from rfcheck.algorithms.algorithm import Guarantee, Guarantees, inherited
from rfcheck.algorithms.context import PlainContext, problem_fields
from rfcheck.algorithms.state import OUTPUTS, RANDOMISED, Data, Outputs
from rfcheck.errors import InputError, unknown

_CLAIMS_OF = {"upper": ("optimism",), "error_bound": ("value-error", "pac")}


def declared_outputs(function: object, reward_free: bool, outputs: Iterable[str] | None) -> tuple[str, ...]:
    if not callable(function):
        raise InputError(f"Expected a function or a class, not {function!r}.")
    names = ("error_bound" if reward_free else "upper",) if outputs is None else tuple(outputs)
    for name in sorted(set(names) - OUTPUTS):
        raise unknown("output", name, OUTPUTS)
    return names


def with_stop(declared: tuple[str, ...]) -> frozenset[str]:
    return frozenset(declared) | ({"stop"} if "error_bound" in declared else frozenset())


def guarantees_of(declared: tuple[str, ...], chosen: Guarantees | None) -> tuple[Guarantee, ...]:
    correctness = [claim for output in declared for claim in _CLAIMS_OF.get(output, ())]
    return inherited(correctness, [ucbvi.REGRET, rf_express.STOPPING_TIME], chosen, is_published=False)


def context_of(data: Data, **more: Any) -> PlainContext:
    problem = problem_fields(data.S, data.A, data.H, data.delta, data.K, data.epsilon)
    return PlainContext(**problem, start=data.start, seed=int(data.random[0] >> np.uint64(32)), **more)


class BadOutput(Exception):
    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output


def store(answers: Mapping[str, Any], declared: tuple[str, ...], data: Data, out: Outputs) -> None:
    for name, answer in answers.items():
        try:
            values = np.asarray(answer, dtype=np.float64)
        except (TypeError, ValueError):
            raise BadOutput(f"the {name} is not an array of numbers.", name) from None
        if np.isnan(values).any():
            cell = zip(("stage", "state", "action"), np.argwhere(np.isnan(values))[0], strict=False)
            where = ", ".join(f"{axis} {index}" for axis, index in cell)
            raise BadOutput(f"the {name} is NaN{' at ' + where if where else ''}.", name)
        _store_one(name, values, data, out)
    if "error_bound" in declared and "stop" not in declared:
        out.stop = out.error_bound <= data.epsilon / 2


def _store_one(name: str, values: np.ndarray, data: Data, out: Outputs) -> None:
    H, S, A = data.visits.shape
    target = getattr(out, name)
    if name == "policy" and values.shape == (H, S, A):
        if (values < 0).any() or (np.abs(values.sum(axis=2) - 1) > tolerances.ROW_SUM).any():
            raise BadOutput("each row of a randomised policy must be a distribution over actions.", name)
        out.policy[:], out.mixture[:] = RANDOMISED, values / values.sum(axis=2, keepdims=True)
    elif name in ("upper", "lower") and values.shape in ((H, S), (H + 1, S)):
        target[:H] = values[:H]
    elif values.shape != np.shape(target):
        shape = (H, S) if name in ("upper", "lower") else np.shape(target)
        raise BadOutput(f"the {name} must have shape {shape}, not {values.shape}.", name)
    elif values.ndim == 0:
        setattr(out, name, type(target)(values))
    elif target.dtype.kind == "i" and not (values.min() >= 0 and values.max() < A and (values % 1 == 0).all()):
        raise BadOutput(f"the {name} must hold actions from 0 to {A - 1}.", name)
    else:
        target[:] = values
