"""What planners and agents share: their record, their `c`, and running them compiled or in Python."""

import math
import random
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from inspect import isroutine
from types import FunctionType
from typing import Any

import numpy as np

from rfcheck import tolerances
from rfcheck.algorithms import rf_express, ucbvi
from rfcheck.algorithms.algorithm import Algorithm, Guarantees, RewardAccess, claims_of, inherited
from rfcheck.algorithms.context import Formula, PlainContext, problem_fields
from rfcheck.algorithms.outputs import BadOutput
from rfcheck.algorithms.rehearsal import ACT, REPLAN, Problem, Rehearsal, count_lines, joined, numbers_in
from rfcheck.algorithms.state import ASK, Data, Outputs
from rfcheck.errors import InputError, UserCodeError
from rfcheck.native.blame import traced
from rfcheck.native.calls import Routine
from rfcheck.native.classes.program import CompiledObject, Program, compile_step
from rfcheck.native.fingerprint import once_per_job
from rfcheck.native.user_code import NotCompilable, describe, warn_slow

_VALUES = {"upper", "lower", "q_upper", "q_lower"}
_FIELDS = {"S", "A", "H", "K", "delta", "epsilon", "start", "seed", "rng", "scale", "rewards", "reward_variance"}
# Compiled code is held against Python on the first few sizes that it meets: at length on two, and then briefly.
_SIZES_REHEARSED, _THOROUGH, _BRIEF = 8, 100, 3
_CELLS_REHEARSED = 2e5
# Rounding can break a tie either way, so this share of the actions chosen may differ.
_TIES = 0.05
_GLOBAL_GENERATORS = threading.RLock()
_WORK_PER_LINE, _WORK_PER_NUMBER = 550.0, 2.0


class RunContext(PlainContext):
    """The `c` of a planner or an agent."""

    __slots__ = ("_fields", "_pair")

    def __init__(self, shared: dict[str, Any], **own: Any) -> None:
        super().__init__(**shared, **own)
        object.__setattr__(self, "_pair", PlainContext(**shared, n=1.0, h=0, variance=0.0))
        object.__setattr__(self, "_fields", vars(self._pair))

    def __reduce__(self) -> Any:
        shared = {name: vars(self)[name] for name in self._fields if name in vars(self)}
        return partial(
            RunContext, shared, **{name: value for name, value in vars(self).items() if name not in shared}
        ), ()

    def evaluate(self, formula: Formula, n: float, h: int = 0, variance: float = 0.0) -> float:
        """A formula of `c`, such as a bonus, at a pair with n visits."""
        self._fields["n"], self._fields["h"], self._fields["variance"] = max(float(n), 1.0), h, variance
        value = formula(self._pair)
        if not value > -math.inf:
            raise UserCodeError(f"{traced(formula, self._pair)[1]} ({self._pair!r}): it gives {value}.")
        return value


class Driver(ABC):
    """Passes data to the user's code, and stores its outputs. One `step` serves Python and compiled code alike."""

    def __init__(self, adapter: "Adapter", data: Data, **fields: Any) -> None:
        self.adapter, self.c, self.stops_at_its_bound = (
            adapter,
            adapter.context(data, **fields),
            adapter.stops_at_its_bound,
        )
        self.mode = REPLAN  # of the last step
        self.tables: dict[str, np.ndarray] = {}
        # What the code draws from `np.random` or `random` comes from these, so that a run depends on its seed alone.
        self.numpy_generator = np.random.RandomState(self.c.rng.bit_generator)
        self.standard_generator = random.Random(self.c.seed) if adapter.sees_standard_generator else None

    @abstractmethod
    def step(self, mode: int, data: Data, out: Outputs) -> None: ...

    @abstractmethod
    def source_of(self, output: str, data: Data) -> str:
        """The line of the user's code that returns this output."""

    def in_python(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call the user's code, with the run's generators in the place of the global ones."""
        own = self.standard_generator
        with _GLOBAL_GENERATORS:
            bits, state = np.random.get_bit_generator(), own and random.getstate()
            np.random.set_bit_generator(self.c.rng.bit_generator)
            if own:
                random.setstate(own.getstate())
            try:
                return function(*arguments)
            finally:
                np.random.set_bit_generator(bits)
                if own and state:
                    own.setstate(random.getstate())
                    random.setstate(state)


@dataclass(frozen=True, eq=False)
class Adapter:
    """A planner or an agent as its user gave it."""

    function: Callable[..., Any]
    driver: Callable[["Adapter", Data], Driver]
    declared: tuple[str, ...]
    access: RewardAccess
    constants: Mapping[str, float]
    compile: bool
    is_planner: bool = False
    tables: tuple[str, ...] = ()
    inspect: Callable[["Adapter"], None] | None = None  # raises if the user's wrapper is at fault

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(f"Expected a function or a class, not {self.function!r}.")
        for name in sorted(self.constants.keys() & _FIELDS):
            raise InputError(f"A constant cannot be called {name}: c.{name} is taken.")

    @property
    def stops_at_its_bound(self) -> bool:
        return "error_bound" in self.declared and "stop" not in self.declared

    @cached_property
    def sees_standard_generator(self) -> bool:
        """Whether a file that defines the code has imported `random`, or one of its functions."""
        code = getattr(self.function, "func", self.function)
        owners = (code if isinstance(code, type) else type(code)).__mro__
        functions = [code, *(member for owner in owners for member in vars(owner).values())]
        scopes = {id(f.__globals__): f.__globals__ for f in functions if isinstance(f, FunctionType)}
        values = [value for scope in scopes.values() for value in scope.values()]
        return any(
            value is random or (isroutine(value) and isinstance(getattr(value, "__self__", 0), random.Random))
            for value in values
        )

    def context(self, data: Data, **more: Any) -> RunContext:
        problem = problem_fields(data.S, data.A, data.H, data.delta, data.K, data.epsilon)
        constants = dict(zip(self.constants, data.constants.tolist(), strict=True))
        seed, rng = int(data.random[0] >> np.uint64(32)), np.random.default_rng(data.random)
        return RunContext(problem | constants, start=data.start, scale=data.scale, seed=seed, rng=rng, **more)

    def sample_problem(self, sizes: tuple[int, int, int], **changes: Any) -> Problem:
        stops = bool({"error_bound", "stop"} & set(self.declared))
        K = None if stops else 1e12 if self.is_planner else 1e3
        return Problem(sizes, K, 0.1 if stops else None, constants=tuple(self.constants.values()))._replace(**changes)

    def rehearse(self, problem: Problem, episodes: int, seed: int = 0) -> tuple[Driver, Rehearsal]:
        """In Python. A planner is shown random actions, in ever larger batches."""
        rehearsal = Rehearsal(problem, self.access, seed)
        driver, (H, _, A) = self.driver(self, rehearsal.data), problem.sizes
        script = np.random.default_rng(1).integers(A, size=H * episodes).tolist() if self.is_planner else None

        def step(mode: int) -> None:
            driver.in_python(driver.step, mode, rehearsal.data, rehearsal.out)

        return driver, rehearsal.play(step, episodes, script, in_batches=self.is_planner)

    def is_swayed_by(self, seed: int = 0, **changes: Any) -> bool:
        """Whether another seed or problem changes what it gives on the same data. False if it cannot be tried."""
        try:
            problems = self.sample_problem((2, 2, 2)), self.sample_problem((2, 2, 2), **changes)
            runs = [self.rehearse(problem, 40, own)[1] for problem, own in zip(problems, (0, seed), strict=True)]
        except (Exception, SystemExit):  # a real run reports it
            return False
        one, other = (joined(run.values + run.choices) for run in runs)
        return not np.array_equal(one, other, equal_nan=True)

    def algorithm(self, guarantees: Guarantees | None, *, claims_values: bool, **fields: Any) -> Algorithm:
        outputs = frozenset(self.declared) | ({"stop"} if self.stops_at_its_bound else frozenset())
        claims = claims_of(outputs if claims_values else outputs - _VALUES)
        return Algorithm(
            start=partial(Started, self),
            replan=self.function,
            outputs=outputs,
            guarantees=inherited(claims, [ucbvi.REGRET, rf_express.STOPPING_TIME], guarantees, is_published=False),
            rewards=self.access,
            constants=self.constants,
            tables=self.tables,
            **fields,
        )


def reward_access(reward_free: bool, known_rewards: bool) -> RewardAccess:
    return "hidden" if reward_free else "known" if known_rewards else "observed"


class Started:
    """The state of one run."""

    def __init__(self, adapter: Adapter, data: Data) -> None:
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

    def routines(self, out: Outputs) -> tuple[None, Routine, Routine | None]:
        """Its observe, replan and act. Replanning first hands over whatever has been played."""
        self.out, out.policy[:] = out, ASK
        if self.compiled is not None:
            replan, act = (self.compiled.routine(mode, self.data, out) for mode in (REPLAN, ACT))
        else:
            replan = Routine(_replan_in_python, self.driver, self.work, self.data, out)
            act = Routine(self.driver.in_python, self.driver.step, ACT, self.data, out)
        return None, replan, None if self.adapter.is_planner else act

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


def _replan_in_python(driver: Driver, work: float, data: Data, out: Outputs) -> None:
    driver.in_python(driver.step, REPLAN, data, out)
    data.work += work


@once_per_job
def _ways(adapter: Adapter) -> "_Ways":
    if adapter.inspect is not None:
        adapter.inspect(adapter)
    return _Ways(adapter, may_compile=adapter.compile)


@dataclass
class _Ways:
    """How the code runs on each problem: as a `Program`, or in Python at so much work for each replanning."""

    adapter: Adapter
    may_compile: bool
    programs: dict[Program, list[tuple[int, int, int]]] = field(default_factory=dict)  # with the sizes rehearsed
    work: dict[Problem, float] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def of(self, problem: Problem, driver: Driver) -> Program | float:
        with self.lock:
            if problem in self.work:
                return self.work[problem]
            program = fitting = next((program for program in self.programs if program.fits(driver)), None)
            sizes = self.programs[program] if program else []
            if self.may_compile and problem.sizes not in sizes and len(sizes) < _SIZES_REHEARSED:
                program = self._rehearsed(problem, program)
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

    def _rehearsed(self, problem: Problem, program: Program | None) -> Program | None:
        """The program, or a new one, once it has agreed with Python on this problem."""
        adapter, copy = self.adapter, Rehearsal(problem, self.adapter.access)
        wanted = _BRIEF if program and len(self.programs[program]) > 1 else _THOROUGH
        episodes = int(min(wanted, max(_CELLS_REHEARSED / math.prod(problem.sizes), _BRIEF), problem.K or math.inf))
        try:
            fresh = adapter.driver(adapter, copy.data)
            used, original = adapter.rehearse(problem, episodes)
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
        adapter, rehearsal = self.adapter, Rehearsal(problem, self.adapter.access)
        episodes, lines = int(min(_BRIEF, problem.K or math.inf)), []

        def counted(mode: int) -> None:
            lines.append(driver.in_python(count_lines, partial(driver.step, mode, rehearsal.data, rehearsal.out)))

        try:
            adapter.rehearse(problem, episodes)  # so that nothing is counted that happens once in a process
            driver = adapter.driver(adapter, rehearsal.data)
            rehearsal.play(counted, episodes)
        except (Exception, SystemExit):
            return 100 * _WORK_PER_LINE * problem.sizes[0]
        # A planner's lines work on whole arrays.
        held = sum(array.size for array in numbers_in(driver))
        numbers = held + 3 * adapter.is_planner * rehearsal.means.size * problem.sizes[1]
        work = _WORK_PER_LINE * (1 + 1.5 * adapter.is_planner) * sum(lines) / episodes + _WORK_PER_NUMBER * numbers
        return 2 ** (round(2 * math.log2(work)) / 2)  # coarse, so that a branch taken by chance changes nothing


def _hold_against(
    original: Rehearsal, used: Driver, compiled: CompiledObject, copy: Rehearsal, in_batches: bool
) -> None:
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
    is_close = np.isclose(ours, theirs, rtol=tolerances.SAME_VALUES, atol=tolerances.VALUE, equal_nan=True)
    return (~is_close).sum() <= ties * ours.size
