"""Starts a run of a planner or an agent: compiled if that agrees with Python, and otherwise in Python."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from types import FunctionType
from typing import TYPE_CHECKING, Any

import numpy as np

from rfcheck.algorithms.dry_run import ACT, REPLAN, DryRun, Problem, joined, numbers_in
from rfcheck.algorithms.learner import Routines
from rfcheck.algorithms.outputs import BadOutput
from rfcheck.algorithms.state import ASK, Data, Outputs
from rfcheck.errors import UserCodeError
from rfcheck.judge import thresholds
from rfcheck.native.calls import Routine
from rfcheck.native.classes.program import CompiledObject, Program, compile_step
from rfcheck.native.fingerprint import once_per_job
from rfcheck.native.python_work import count_lines
from rfcheck.native.user_code import NotCompilable, describe, warn_slow

if TYPE_CHECKING:
    from rfcheck.algorithms.adapters import Adapter, Driver

# Compiled code is held against Python on the first few sizes that it meets: at length on two, and then briefly.
_SIZES_TRIED, _THOROUGH, _BRIEF = 8, 100, 3
_CELLS_TRIED = 2e5
# Rounding can break a tie either way, so this share of the actions chosen may differ.
_TIES = 0.05
_WORK_PER_LINE, _WORK_PER_NUMBER = 550.0, 2.0


class Started:
    """The `Learner` of a planner or a class."""

    whole_state = None

    def __init__(self, adapter: "Adapter", data: Data) -> None:
        ways = _ways(adapter)
        self.adapter, self.data, self.driver = adapter, data, adapter.driver(adapter, data)
        self.tables, way = self.driver.tables, ways.of(Problem.of(data), self.driver)
        self.compiled = CompiledObject(way, self.driver) if isinstance(way, Program) else None
        self.work = 0.0 if isinstance(way, Program) else way

    @property
    def agent(self) -> Any:
        """The user's object, with its attributes as they stand."""
        if self.compiled is not None:
            self.compiled.write_back()
        return vars(self.driver).get("agent", self.adapter.function)

    @property
    def runs_in_python(self) -> bool:
        return self.compiled is None

    def outputs(self) -> dict[str, np.ndarray]:
        return {}

    def running_functions(self) -> list[Callable[..., Any]]:
        return [self.adapter.function]

    def routines(self, out: Outputs) -> Routines:
        """Replanning first hands over whatever has been played."""
        self.out, out.policy[:] = out, ASK
        if self.compiled is not None:
            replan, act = (self.compiled.routine(mode, self.data, out) for mode in (REPLAN, ACT))
        else:
            replan = Routine(_replan_in_python, self.driver, self.work, self.data, out)
            act = Routine(self.driver.in_python, self.driver.step, ACT, self.data, out)
        return Routines(None, replan, None if self.adapter.is_planner else act)

    def explain(self, error: BaseException) -> BaseException:
        """The error with the user's line. Compiled code leaves no traceback, so Python takes the step again."""
        if self.compiled is not None and isinstance(error, Exception):
            self.compiled.write_back()
            try:
                self.driver.in_python(self.driver.step, self.driver.mode, self.data, self.out)
            except Exception as again:
                error = again
            else:
                where = f"Near {self.compiled.last_line()}, after {self.data.episodes} episodes"
                why = str(error) or "the compiled code failed"
                return UserCodeError(f"{where}: {why}. With compile=False it runs in Python.")
        if isinstance(error, BadOutput):
            place = self.driver.source_of(error.output, self.data)
            return UserCodeError(f"{place}, after {self.data.episodes} episodes: {error}")
        return error


def _replan_in_python(driver: "Driver", work: float, data: Data, out: Outputs) -> None:
    driver.in_python(driver.step, REPLAN, data, out)
    data.work += work


@once_per_job
def _ways(adapter: "Adapter") -> "_Ways":
    if adapter.inspect is not None:
        adapter.inspect(adapter)
    return _Ways(adapter, may_compile=adapter.compile)


@dataclass
class _Ways:
    """How the code runs on each problem: as a `Program`, or in Python at so much work for each replanning."""

    adapter: "Adapter"
    may_compile: bool
    programs: dict[Program, list[tuple[int, int, int]]] = field(default_factory=dict)  # with the sizes tried
    work: dict[Problem, float] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def of(self, problem: Problem, driver: "Driver") -> Program | float:
        with self.lock:
            if problem in self.work:
                return self.work[problem]
            program = fitting = next((program for program in self.programs if program.fits(driver)), None)
            sizes = self.programs[program] if program else []
            if self.may_compile and problem.sizes not in sizes and len(sizes) < _SIZES_TRIED:
                program = self._after_dry_run(problem, program)
            if program and program is not fitting and not program.fits(driver):
                self._give_up("its attributes differ in kind from one run to the next")
            if program and self.may_compile:
                return program
            self.work[problem] = self._work_in_python(problem)
            return self.work[problem]

    def _give_up(self, reason: object) -> None:
        self.may_compile = False
        code = getattr(self.adapter.function, "func", self.adapter.function)
        if isinstance(code, type) and ", line " not in str(reason):
            methods = [member for member in vars(code).values() if isinstance(member, FunctionType)]
            reason = f"{reason} (see {describe(methods[0])})" if methods else reason
        warn_slow(code, reason)

    def _after_dry_run(self, problem: Problem, program: Program | None) -> Program | None:
        """The program, or a new one, once it has agreed with Python on this problem."""
        adapter, copy = self.adapter, DryRun(problem, self.adapter.access)
        wanted = _BRIEF if program and len(self.programs[program]) > 1 else _THOROUGH
        episodes = int(min(wanted, max(_CELLS_TRIED / math.prod(problem.sizes), _BRIEF), problem.K or math.inf))
        try:
            fresh = adapter.driver(adapter, copy.data)
            used, original = adapter.play_dry_run(problem, episodes)
        except (Exception, SystemExit):  # the run meets it too, and reports it
            return None
        try:
            if program is None or not program.fits(fresh):
                is_narrow = any(array.dtype.kind != "b" and array.itemsize < 8 for array in numbers_in(used))
                signature, keys = (Data._numba_type_, Outputs._numba_type_), ("policy", *adapter.declared)
                program = compile_step(fresh, used, signature, keys, is_narrow)
            _hold_against(original, used, CompiledObject(program, fresh), copy, in_batches=adapter.is_planner)
        except NotCompilable as reason:
            self._give_up(reason)
            return None
        self.programs.setdefault(program, []).append(problem.sizes)
        return program

    def _work_in_python(self, problem: Problem) -> float:
        adapter, dry_run = self.adapter, DryRun(problem, self.adapter.access)
        episodes, lines = int(min(_BRIEF, problem.K or math.inf)), []

        def counted(mode: int) -> None:
            lines.append(driver.in_python(count_lines, partial(driver.step, mode, dry_run.data, dry_run.out)))

        try:
            adapter.play_dry_run(problem, episodes)  # so that nothing is counted that happens once in a process
            driver = adapter.driver(adapter, dry_run.data)
            dry_run.play(counted, episodes)
        except (Exception, SystemExit):
            return 100 * _WORK_PER_LINE * problem.sizes[0]
        # A planner's lines work on whole arrays.
        held = sum(array.size for array in numbers_in(driver))
        numbers = held + 3 * adapter.is_planner * dry_run.means.size * problem.sizes[1]
        work = _WORK_PER_LINE * (1 + 1.5 * adapter.is_planner) * sum(lines) / episodes + _WORK_PER_NUMBER * numbers
        return 2 ** (round(2 * math.log2(work)) / 2)  # coarse, so that a branch taken by chance changes nothing


def _hold_against(original: DryRun, used: "Driver", compiled: CompiledObject, copy: DryRun, in_batches: bool) -> None:
    """Play the same episodes compiled. Raises `NotCompilable` unless outputs and attributes come out the same."""
    steps = [compiled.routine(mode, copy.data, copy.out) for mode in range(3)]
    episodes = len(original.actions) // copy.data.H
    try:
        copy.play(lambda mode: steps[mode](), episodes, original.actions, in_batches=in_batches)
    except Exception:
        raise NotCompilable(f"{compiled.last_line()}: it fails when compiled, though not in Python") from None
    compiled.write_back()
    held = [compiled.program.values_of(instance) for instance in (used, compiled.instance)]
    for (name, one), (_, other) in zip(*held, strict=True):
        ours, theirs = joined(list(numbers_in(one))), joined(list(numbers_in(other)))
        is_whole = np.array_equal(ours, np.round(ours))
        if not _agree(ours, theirs, _TIES * is_whole):
            raise NotCompilable(f"{name} comes out otherwise than in Python")
    for first, second, ties in (original.values, copy.values, 0.0), (original.choices, copy.choices, _TIES):
        if not _agree(joined(first), joined(second), ties):
            raise NotCompilable("compiled, it gives other outputs than in Python on the same data")


def _agree(ours: np.ndarray, theirs: np.ndarray, ties: float) -> bool:
    if ours.shape != theirs.shape:
        return False
    is_close = np.isclose(ours, theirs, rtol=thresholds.SAME_VALUES, atol=thresholds.VALUE, equal_nan=True)
    return (~is_close).sum() <= ties * ours.size
