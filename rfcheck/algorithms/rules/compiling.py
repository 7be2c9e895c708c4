"""Compiles a task into one flat loop with its formulas inlined, which LLVM can vectorise."""

import math
import threading
from collections import namedtuple
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import types

from rfcheck import tolerances
from rfcheck.algorithms.rules.block import Block, WrongCount, run_in_python
from rfcheck.algorithms.rules.layout import FormulaCall, Layout, TableRow, Task
from rfcheck.errors import InputError
from rfcheck.native import user_code
from rfcheck.native.captures import plain
from rfcheck.native.origins import GENERATED, origin_of_module
from rfcheck.native.vectors import if_less

_SIGNATURE = types.void(Block._numba_type_)
_SAMPLE_COUNTS = (1.0, 2.0, 7.0, 1e3, 1e9, 1e15)
_SLIPS = (InputError, NameError, TypeError, AttributeError)  # errors that no run is needed to show


class NotANumber(Exception):
    """Unwinds the kernels above a formula that gave NaN, or the −∞ that compiled code gives for log 0."""


class CompiledTasks:
    """A rule's tasks as machine code, for one job. In place of code, None means that the task runs in Python."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.tasks = layout, {name: task for name, task in layout.tasks.items() if task.steps}
        self._loop = cache(lambda name, vectorised: _loop(self.tasks[name], "stop" in layout.rules.bounds, vectorised))
        self._checked: dict[tuple[int, int, int], dict[str, Any]] = {}
        self._warned: set[str] = set()
        self._lock = threading.Lock()

    def code(self, *, vectorised: bool = False) -> dict[str, Any]:
        """By task, as numba gives it."""
        return {name: self._attempt(name, vectorised) for name in self.tasks}

    def faithful_code(self, block: Block) -> dict[str, Any]:
        """By task, where it agrees with Python on sample inputs at the block's sizes. The block is overwritten."""
        with self._lock:
            if (sizes := (block.S, block.A, block.H)) not in self._checked:
                self._checked[sizes] = {name: self._attempt(name, False, block) for name in self.tasks}
            return self._checked[sizes]

    def _attempt(self, name: str, vectorised: bool, block: Block | None = None) -> Any:
        try:
            code = user_code.compiled(self._loop(name, vectorised), _SIGNATURE, vectorised=vectorised, strict=True)
            if block is not None:
                _require_agreement(self.tasks[name], code, block)
        except user_code.NotCompilable as reason:
            if block is not None:
                _require_pure(self.tasks[name], block)
            if name not in self._warned:
                self._warned.add(name)
                functions = [plain(step.function) for step in self.tasks[name].steps]
                own = (
                    found
                    for found in functions[::-1]
                    if origin_of_module(getattr(found, "__module__", "")) != "rfcheck"
                )
                user_code.warn_slow(next(own, functions[-1]), reason)
            return None
        return code


def _require_agreement(task: Task, code: Any, block: Block) -> None:
    for h in {0, block.H - 1}:
        block.h = h
        expected, found = _on_samples(task, block, None), _on_samples(task, block, code)
        for n in expected.keys() & found.keys():
            for slow, fast in zip(expected[n], found[n], strict=True):
                if not math.isclose(fast, slow, rel_tol=tolerances.COMPILED_FORMULA):
                    raise user_code.NotCompilable(
                        f"it gives {fast!r} when compiled but {slow!r} in Python, at n = {n:g} and (S, A, H) = "
                        f"{block.S, block.A, block.H}. Compiled integers have 64 bits"
                    )


def _require_pure(task: Task, block: Block) -> None:
    if _on_samples(task, block, None, passed_on=_SLIPS) != _on_samples(task, block, None):
        raise InputError(
            f"{' or '.join(user_code.describe(step.function) for step in task.steps)} gave two answers for the same c. "
            "A formula must be a pure function. To draw noise, give ValueIteration randomised=True, and read c.noise."
        )


def _on_samples(task: Task, block: Block, code: Any, passed_on: tuple[type, ...] = ()) -> dict[float, list[float]]:
    """By count. A sample on which it fails is left out: if a run ever gets there, it is reported with its cell."""
    results = {}
    block.first, block.count = 0, 1
    for n in _SAMPLE_COUNTS:
        block.table[:, 0], block.scratch[:, 0], block.episodes = 0.5, 0.25, n
        array, row = task.inputs["visits"]
        getattr(block, array)[row, 0] = n
        try:
            code(block) if code else run_in_python(task, block, lambda _: f"at stage {block.h}")
        except Exception as error:
            if isinstance(error, WrongCount) or isinstance(error.__context__, passed_on):
                raise
            continue
        results[n] = [float(getattr(block, array)[row, 0]) for array, row in task.outputs.values()]
    return results


def _loop(task: Task, stops: bool, vectorised: bool) -> Callable[[Block], None]:
    """The task as a function of a block. Each formula gets a named tuple of the fields that it reads."""
    scope: dict[str, Any] = {"np": np, "math": math, "if_less": if_less, "NotANumber": NotANumber}
    shared = {name: f"block.{name}" for name in ("S", "A", "H", "delta", "epsilon" if stops else "K", "scale")}
    shared |= {"h": "block.h", "episodes": "block.episodes"}
    shared |= {name: f"block.constants[{i}]" for i, name in enumerate(task.constants)}
    shared |= {name: f"block.per_stage[block.h, {i}]" for i, name in enumerate(task.per_stage)}
    reads = {"S", "scale"}.union(*(step.reads for step in task.steps))
    fields = [*shared, *task.inputs, "n"]
    body = [f"{_local('n')} = {_local('visits')} if {_local('visits')} > 1.0 else 1.0"]
    for number, step in enumerate(task.steps):
        scope[f"formula_{number}"] = step.function
        body += _call(step, f"formula_{number}({_context(step, fields, scope)})")
        fields += step.results
    # In a vector it is quicker to compute an unvisited pair too, and then take its first value, than to mask it out.
    skips, results = task.skips_unvisited, [name for step in task.steps for name in step.results]
    firsts = {name: f"block.first_values[{slot.row}, block.h]" for name, slot in task.outputs.items() if skips}
    for name in results:
        value, otherwise = _local(name), f"first_{name}" if name in firsts else "0.0"
        if skips:
            body.append(f"{value} = if_less(0.0, {_local('visits')}, {value}, {otherwise})")
        body.append(f"sound += np.int64({value} > -math.inf)")
    body += [f"{_element(slot)} = {_local(name)}" for name, slot in task.outputs.items()]
    if skips and not vectorised:
        body.insert(0, f"if {_local('visits')} == 0: sound += {len(results)}; continue")
    lines = [
        f"def {task.name}(block):",
        "    table, scratch, first, sound = block.table, block.scratch, np.uint64(block.first), 0",
        *(f"    first_{name} = {value}" for name, value in firsts.items()),
        *(f"    {_local(name)} = {value}" for name, value in shared.items() if name in reads),
        "    for i in range(np.uint64(block.count)):",
        *(f"        {_local(name)} = {_element(slot)}" for name, slot in task.inputs.items()),
        *(f"        {line}" for line in body),
        f"    if sound < {len(results)} * block.count:",
        "        raise NotANumber",
    ]
    exec(compile("\n".join(lines), GENERATED, "exec"), scope)
    return scope[task.name]


def _call(step: FormulaCall, call: str) -> list[str]:
    names = [_local(name) for name in step.results]
    raw = [f"raw_{name}" for name in names]
    lines = [f"{', '.join(raw)} = {call}"]
    lines += [f"{name} = np.float64({value})" for name, value in zip(names, raw, strict=True)]
    scale = _local("scale")
    if step.is_scaled:
        lines.append(f"{names[0]} = {scale} * {names[0]} if {scale} != 0 else 0.0")
    return lines


def _context(step: FormulaCall, fields: list[str], scope: dict[str, Any]) -> str:
    def record(members: dict[str, str]) -> str:
        name = f"Context{len(scope)}"
        scope[name] = namedtuple(name, members)
        return f"{name}({', '.join(f'{member}={value}' for member, value in members.items())})"

    members, groups = {"S": _local("S")}, dict[str, dict[str, str]]()
    for field in (field for field in fields if not (step.is_scaled and field == "scale")):
        group, _, member = field.partition(".")
        if group in step.reads and member:
            groups.setdefault(group, {})[member] = _local(field)
        elif group in step.reads:
            members[field] = _local(field)
    return record(members | {group: record(inner) for group, inner in groups.items()})


def _local(field: str) -> str:
    return "c_" + field.replace(".", "__of__")


def _element(slot: TableRow) -> str:
    return f"table[{slot.row}, first + i]" if slot.array == "table" else f"scratch[{slot.row}, i]"
