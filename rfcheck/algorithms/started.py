"""Starts a run of a planner or an agent: compiled if it can be, and otherwise in Python."""

import math
import threading
from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from rfcheck.algorithms.driver_step import DriverStep
from rfcheck.algorithms.dry_run import ACT, REPLAN, DryRun, Problem, numbers_in
from rfcheck.algorithms.learner import Routines
from rfcheck.algorithms.outputs import BadOutput
from rfcheck.algorithms.state import ASK, Data, Outputs
from rfcheck.errors import UserCodeError
from rfcheck.jit import kernel
from rfcheck.native.calls import Routine
from rfcheck.native.compiler.kinds import Known, Number, View
from rfcheck.native.compiler.program import NotCompilable, Program, compile_program
from rfcheck.native.compiler.record import AttributeRecord
from rfcheck.native.compiler.runtime import Watch
from rfcheck.native.compiler.translator import Translator
from rfcheck.native.fingerprint import once_per_job
from rfcheck.native.python_work import count_lines
from rfcheck.native.user_code import describe, warn_slow
from rfcheck.shadowing.fallback import Mismatch, is_distrusted
from rfcheck.shadowing.shadow import Shadow, Shadowed, take_step

if TYPE_CHECKING:
    from rfcheck.algorithms.adapters import Adapter, Driver

_MOST_PROGRAMS = 8
_BRIEF = 3  # episodes
_WORK_PER_LINE, _WORK_PER_NUMBER = 550.0, 2.0


class Started:
    """The `Learner` of a planner or a class."""

    whole_state = None

    def __init__(self, adapter: "Adapter", data: Data) -> None:
        self.adapter, self.data, self._ways = adapter, data, _ways(adapter)
        self.driver, self.shadows = adapter.driver(adapter, data), list[Shadow]()
        self.tables, self.code = self.driver.tables, self._ways.code_for(self.driver, data)
        self.record = None if self.code is None else AttributeRecord(self.code.program.objects, self.driver)

    @property
    def agent(self) -> Any:
        """The user's object, with its attributes as they stand."""
        if self.record is not None:
            self.record.write_back()
        return vars(self.driver).get("agent", self.adapter.function)

    @property
    def runs_in_python(self) -> bool:
        return self.code is None

    def outputs(self) -> dict[str, np.ndarray]:
        return {}

    def running_functions(self) -> list[Callable[..., Any]]:
        return [self.adapter.function]

    def routines(self, out: Outputs) -> Routines:
        """Replanning first hands over whatever has been played."""
        out.policy[:], data = ASK, self.data
        if self.code is None or self.record is None:
            replan = Routine(_replan_in_python, self.driver, self._ways.work_in_python(Problem.of(data)), data, out)
            act = Routine(self.driver.in_python, self.driver.step, ACT, data, out)
        else:
            problem = (data.S, data.A, data.H), (data.scale, data.constants.tobytes())
            for mode in [REPLAN] if self.adapter.is_planner else [REPLAN, ACT]:
                step = DriverStep(self.driver, self.record, mode, data, out)
                self.shadows.append(
                    Shadow(self.code, step, (data, out), problem, mode=mode, record=self.record.address)
                )
            steps = [Routine(_take_step, shadow.watch, data) for shadow in self.shadows]
            replan, act = steps[0], steps[-1]
        return Routines(None, replan, None if self.adapter.is_planner else act)

    def explain(self, error: BaseException) -> BaseException:
        """The error with the user's line."""
        if self.shadows and isinstance(error, Exception) and not isinstance(error, UserCodeError):
            last = max(self.shadows, key=lambda shadow: shadow.watch.place)
            error = next((raised for shadow in self.shadows for raised in shadow.errors), None) or last.explained()
        if isinstance(error, BadOutput):
            place = self.driver.source_of(error.output, self.data)
            return UserCodeError(f"{place}, after {self.data.episodes} episodes: {error}")
        return error


def _replan_in_python(driver: "Driver", work: float, data: Data, out: Outputs) -> None:
    driver.in_python(driver.step, REPLAN, data, out)
    data.work += work


@kernel
def _take_step(watch: Watch, data: Data) -> None:
    take_step(watch, data.episodes)
    data.work, watch.work = data.work + watch.work, 0


@once_per_job
def _ways(adapter: "Adapter") -> "_Ways":
    if adapter.inspect is not None:
        adapter.inspect(adapter)
    return _Ways(adapter)


class _Ways:
    """How the code runs in one job: as a program that fits the run's instance, or in Python."""

    def __init__(self, adapter: "Adapter") -> None:
        self.adapter, self.name, self.programs = adapter, describe(adapter.function), list[Shadowed]()
        self.may_compile, self.lock = adapter.compile and not is_distrusted(self.name), threading.Lock()
        self.work_in_python = cache(self._work_in_python)

    def code_for(self, driver: "Driver", data: Data) -> Shadowed | None:
        with self.lock:
            code = next((code for code in self.programs if code.program.objects.fit(driver)), None)
            if code is None and self.may_compile:
                try:
                    self.programs.append(code := Shadowed(self._compiled(driver, data), self.name))
                except NotCompilable as reason:
                    if self.programs:  # or else which runs are compiled would depend on their order
                        raise Mismatch(self.name, str(reason)) from None
                    self.may_compile = False
                    warn_slow(self.name, reason)
            return code

    def _compiled(self, driver: "Driver", data: Data) -> Program:
        if len(self.programs) == _MOST_PROGRAMS:
            raise NotCompilable("its attributes differ in kind from one run to the next")

        def write(translator: Translator, *structs: View) -> None:
            step = translator.attribute(Known(driver, ()), "step")
            translator.call(step, [Number.of("watch.mode", int), *structs])

        structs = Data._numba_type_, Outputs._numba_type_
        return compile_program(write, structs, instance=driver, twin=self.adapter.driver(self.adapter, data))

    def _work_in_python(self, problem: Problem) -> float:
        """Of a replanning and the episode before it."""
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
