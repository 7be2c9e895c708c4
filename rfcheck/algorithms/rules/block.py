"""What the sweep hands to a task: a range of indices in its tables. And the task in plain Python."""

import math
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from rfcheck.algorithms.context import PlainContext, problem_fields
from rfcheck.algorithms.rules.layout import FormulaCall, Task
from rfcheck.errors import UserCodeError
from rfcheck.native.blame import blame, traced
from rfcheck.native.structs import Floats1, Floats2, Struct
from rfcheck.native.user_code import describe, interpreted


class WrongCount(UserCodeError):
    """A formula gave more or fewer numbers than it has results."""


class Block(Struct):
    """Index i, from 0 to `count`, stands for table[:, first + i] and scratch[:, i]."""

    S: int
    A: int
    H: int
    delta: float
    K: float
    epsilon: float
    scale: float
    constants: Floats1
    per_stage: Floats2  # (H, formulas)
    first_values: Floats2  # (rows of the table of pairs, H)
    table: Floats2
    scratch: Floats2
    h: int = 0
    episodes: float = 0.0
    first: int = 0
    count: int = 0


def shared_fields(block: Block, constants: tuple[str, ...]) -> dict[str, Any]:
    """The fields of `c` that never change in a run."""
    problem = problem_fields(block.S, block.A, block.H, block.delta, block.K, block.epsilon)
    return {**problem, "scale": block.scale, **dict(zip(constants, block.constants.tolist(), strict=True))}


def run_in_python(task: Task, block: Block, where: Callable[[int], str]) -> None:
    """Evaluate the task at each index. An exception or a NaN is an error that names its line and where(index)."""
    shared = shared_fields(block, task.constants) | {"h": block.h, "episodes": block.episodes}
    shared |= zip(task.per_stage, block.per_stage[block.h].tolist(), strict=True)
    arrays = {"table": block.table[:, block.first :], "scratch": block.scratch}
    columns = [arrays[array][row, : block.count].tolist() for array, row in task.inputs.values()]
    for i, values in enumerate(zip(*columns, strict=True)):
        fields = shared | _nested(dict(zip(task.inputs, values, strict=True)))
        if task.skips_unvisited and fields["visits"] == 0:
            continue
        fields["n"] = max(fields["visits"], 1.0)
        for step in task.steps:
            results = evaluate(step, fields, partial(where, i))
            fields.update(zip(step.results, results, strict=True))
        for name, (array, row) in task.outputs.items():
            arrays[array][row, i] = fields[name]


def evaluate(step: FormulaCall, fields: dict[str, Any], where: Callable[[], str]) -> list[float]:
    """The step's results, given the fields of its `c`."""
    function, c = interpreted(step.function), PlainContext(**fields)
    scale = vars(c).pop("scale") if step.is_scaled else 1.0
    try:
        answer = function(c)
    except (Exception, SystemExit) as error:
        raise blame(error, function, f"{where()} ({c!r})") from None
    values = answer if isinstance(answer, tuple) else (answer,)
    if len(values) != len(step.results):
        wanted = "one number" if len(step.results) == 1 else f"a tuple of {len(step.results)}, one for each table"
        raise WrongCount(f"The {step.role} must give {wanted}, but {describe(function)} gives {answer!r}.")
    if all(_is_number(value) and value > -math.inf for value in values):
        return [scale and scale * float(value) for value in values]
    fault = f"is {answer!r}".replace("nan", "NaN")
    raise UserCodeError(f"{traced(function, c)[1]}, {where()} ({c!r}): the {step.role} {fault}.")


def _is_number(value: Any) -> bool:
    return isinstance(value, (float, Real, np.bool_)) or (hasattr(value, "__float__") and np.ndim(value) == 0)


def _nested(inputs: dict[str, float]) -> dict[str, Any]:
    """With "mean.W" as the field W of the field `mean`."""
    fields: dict[str, Any] = {}
    for name, value in inputs.items():
        group, _, member = name.partition(".")
        if member:
            vars(fields.setdefault(group, PlainContext()))[member] = value
        else:
            fields[name] = value
    return fields
