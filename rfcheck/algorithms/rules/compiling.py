"""Compiles a task into one flat loop with its formulas written out in it, which LLVM can vectorise."""

import threading
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import numpy as np

from rfcheck.algorithms.rules.block import Block
from rfcheck.algorithms.rules.layout import FormulaCall, Layout, TableRow, Task
from rfcheck.native.captures import plain
from rfcheck.native.compiler.kinds import Known, Namespace, Number, Unsupported, Value, View, cast, number
from rfcheck.native.compiler.program import NotCompilable, compile_program
from rfcheck.native.compiler.translator import Translator
from rfcheck.native.compiler.writer import Writer
from rfcheck.native.indexing import flat
from rfcheck.native.origins import origin_of_module
from rfcheck.native.user_code import describe, warn_slow
from rfcheck.native.vectors import load, store
from rfcheck.shadowing.fallback import is_distrusted
from rfcheck.shadowing.shadow import Shadowed


class CompiledTasks:
    """A rule's tasks as machine code, for one job. In place of code, None means that the task runs in Python."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.tasks = layout, {name: task for name, task in layout.tasks.items() if task.steps}
        self._code: dict[bool, dict[str, Shadowed | None]] = {}
        self._refusals: dict[str, NotCompilable] = {}
        self._lock = threading.Lock()

    def code(self, *, in_lanes: bool = False) -> dict[str, Shadowed | None]:
        """By task."""
        with self._lock:
            if in_lanes not in self._code:
                self._code[in_lanes] = {name: self._attempt(task, in_lanes) for name, task in self.tasks.items()}
            return self._code[in_lanes]

    def _attempt(self, task: Task, in_lanes: bool) -> Shadowed | None:
        functions = [plain(step.function) for step in task.steps]
        own = [found for found in functions if origin_of_module(getattr(found, "__module__", "")) != "rfcheck"]
        if is_distrusted(name := " or ".join(map(describe, own or functions[-1:]))):
            return None
        write = partial(_write_loop, task, "stop" in self.layout.rules.bounds, in_lanes)
        try:
            return Shadowed(compile_program(write, [Block._numba_type_], is_flat=True), name)
        except NotCompilable as reason:
            self._refusals[name] = reason
            return None

    def warn(self) -> None:
        """Once, of each task that could not be compiled."""
        with self._lock:
            while self._refusals:
                warn_slow(*self._refusals.popitem())


def _write_loop(task: Task, stops: bool, in_lanes: bool, translator: Translator, block: View) -> None:
    writer, rows = translator.writer, _BlockCode(translator.writer, block.code, task)
    names = "S", "A", "H", "delta", "epsilon" if stops else "K", "scale", "h", "episodes"
    fields = {name: translator.attribute(block, name) for name in names}
    fields |= {name: rows.number(f"constants[{i}]") for i, name in enumerate(task.constants)}
    fields |= {name: rows.number(f"per_stage[{block.code}.h, {i}]") for i, name in enumerate(task.per_stage)}
    # In a vector it is quicker to compute an unvisited pair too, and then take its first value, than to leave it out.
    masked = task.outputs if in_lanes and task.skips_unvisited else {}
    firsts = {name: rows.number(f"first_values[{slot.row}, {block.code}.h]") for name, slot in masked.items()}
    for slot, copy in task.kept.items():
        with rows.loop():
            rows.write(copy, rows.read(slot).code)
    with rows.loop():
        fields |= {name: rows.read(slot) for name, slot in task.inputs.items()}
        visits = fields["visits"].code
        fields["n"] = Number.of(writer.let(f"select({visits} > 1.0, {visits}, 1.0)"), float)
        if in_lanes:
            writer.lane_mask = writer.let(f"{visits} > 0" if masked else "True")
        elif task.skips_unvisited:
            writer.line(f"if {visits} == 0: continue")
        for step in task.steps:
            fields |= _results(translator, step, fields)
        for name, slot in task.outputs.items():
            value = fields[name].code
            rows.write(slot, f"select({writer.lane_mask}, {value}, {firsts[name].code})" if masked else value)


class _BlockCode:
    """Writes the code that reaches a block's tables at the index i. Its indices need no checks."""

    def __init__(self, writer: Writer, block: str, task: Task) -> None:
        self.writer, self.block, self.places = writer, block, dict[TableRow, str]()
        for slot in *task.inputs.values(), *task.outputs.values(), *task.kept.values():
            table, first = f"{block}.{slot.array}", f"{block}.first" if slot.array == "table" else "0"
            start = writer.let(f"{slot.row} * {table}.shape[1] + {first}")
            self.places[slot] = f"{writer.let(f'{writer.refer_to(flat)}({table})')}, {start} + i"

    def loop(self) -> AbstractContextManager[None]:
        return self.writer.block(f"for i in range({self.block}.count):")

    def number(self, field: str) -> Number:
        return Number.of(self.writer.let(f"{self.block}.{field}"), float)

    def read(self, slot: TableRow) -> Number:
        return Number.of(self.writer.let(f"{self.writer.refer_to(load)}({self.places[slot]})"), float)

    def write(self, slot: TableRow, code: str) -> None:
        self.writer.line(f"{self.writer.refer_to(store)}({self.places[slot]}, {code})")


def _results(translator: Translator, step: FormulaCall, fields: dict[str, Value]) -> dict[str, Value]:
    writer, members = translator.writer, dict[str, Any]()
    for field, value in fields.items():
        group, _, member = field.partition(".")
        if member:
            members.setdefault(group, Namespace({})).members[member] = value
        elif not (step.is_scaled and field == "scale"):
            members[field] = value
    answer = writer.present(translator.call(Known(step.function), [Namespace(members)]))
    answers = answer if isinstance(answer, tuple) else (answer,)
    if len(answers) != len(step.results):
        raise Unsupported(f"the {step.role} gives {len(answers)} numbers")
    results, scale = {}, fields["scale"].code
    for name, value in zip(step.results, answers, strict=True):
        code = writer.let(cast(number(writer.present(value)), np.float64))
        writer.require(f"{code} > -inf")
        if step.is_scaled:
            code = writer.let(f"select({scale} != 0, {scale} * {code}, 0.0)")
        results[name] = Number.of(code, float)
    return results
