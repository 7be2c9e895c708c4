"""What the sweep hands to a task: a range of indices in its tables. And the task in plain Python."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from rfcheck.algorithms.context import PlainContext, problem_fields
from rfcheck.algorithms.rules.layout import FormulaCall, TableRow, Task
from rfcheck.arrays import Floats
from rfcheck.errors import UserCodeError
from rfcheck.native.blame import blame, traced
from rfcheck.native.structs import Floats1, Floats2, Struct
from rfcheck.native.user_code import describe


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
    columns = [_row(block, slot).tolist() for slot in task.inputs.values()]
    outputs = {name: _row(block, slot) for name, slot in task.outputs.items()}
    for i, values in enumerate(zip(*columns, strict=True)):
        fields = shared | _nested(dict(zip(task.inputs, values, strict=True)))
        if task.skips_unvisited and fields["visits"] == 0:
            continue
        fields["n"] = max(fields["visits"], 1.0)
        for step in task.steps:
            results = evaluate(step, fields, partial(where, i))
            fields.update(zip(step.results, results, strict=True))
        for name, row in outputs.items():
            row[i] = fields[name]


@dataclass(frozen=True, eq=False)
class TaskStep:
    """A task on its block, as the `Step` of a shadow."""

    task: Task
    block: Block
    where: Callable[[int], str]

    def in_python(self) -> None:
        run_in_python(self.task, self.block, self.where)

    def remember(self) -> Callable[[], None]:
        rows = [_row(self.block, slot) for slot in self.task.outputs.values()]
        copies = [row.copy() for row in rows]

        def restore() -> None:
            for row, copy in zip(rows, copies, strict=True):
                row[:] = copy

        return restore

    def results(self, is_compiled: bool) -> dict[str, Floats]:
        visits = _row(self.block, self.task.inputs["visits"])
        wanted = visits > 0 if self.task.skips_unvisited else np.ones(len(visits), bool)
        return {f"the {name}": _row(self.block, slot)[wanted] for name, slot in self.task.outputs.items()}

    def undo(self) -> bool:
        for slot, copy in self.task.kept.items():
            _row(self.block, slot)[:] = _row(self.block, copy)
        return True


def _row(block: Block, slot: TableRow) -> Floats:
    first = block.first if slot.array == "table" else 0
    return getattr(block, slot.array)[slot.row, first : first + block.count]


def evaluate(step: FormulaCall, fields: dict[str, Any], where: Callable[[], str]) -> list[float]:
    """The step's results, given the fields of its `c`."""
    function, c = step.function, PlainContext(**fields)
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
