"""Sets a rule up for one run, or for several side by side, and explains its failures."""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.algorithms.context import Formula
from rfcheck.algorithms.learner import Routines
from rfcheck.algorithms.rules import steps
from rfcheck.algorithms.rules.block import Block, TaskStep, WrongCount, evaluate, shared_fields
from rfcheck.algorithms.rules.compiling import CompiledTasks
from rfcheck.algorithms.rules.estimates import blank_estimates
from rfcheck.algorithms.rules.layout import BOUNDS, FormulaCall, Layout, Rules, Task
from rfcheck.algorithms.rules.sweep import LaneSweep, Sweep, TaskCall
from rfcheck.algorithms.rules.tables import Max
from rfcheck.algorithms.state import Data, Outputs
from rfcheck.arrays import Floats
from rfcheck.errors import InputError, UserCodeError
from rfcheck.native.calls import Call, Routine
from rfcheck.native.captures import attributes_read
from rfcheck.native.fingerprint import once_per_job
from rfcheck.native.python_work import count_lines
from rfcheck.native.structs import Struct
from rfcheck.native.user_code import describe
from rfcheck.native.vectors import LANES, lane_table
from rfcheck.shadowing.shadow import Shadow, idle_watch

_POLICIES = {"greedy": steps.GREEDY, "random-ties": steps.RANDOM_TIES, "uniform": steps.UNIFORM}
_COMPILED_WORK = 6.0
_PYTHON_WORK, _WORK_PER_LINE = 4000.0, 100.0
_PROBLEMS_REMEMBERED = 64
_MADE_UP_COUNT = 7.0
SLIPS = (InputError, NameError, TypeError, AttributeError)  # errors that no run is needed to show
_NO_CALL = Call()
_NO_TASK = TaskCall(python=_NO_CALL, compiled=idle_watch(), has_formulas=False)


class _Problem(NamedTuple):
    """What formulas read of a run."""

    S: int
    A: int
    H: int
    delta: float
    K: float | None
    epsilon: float | None
    scale: float
    constants: tuple[float, ...]

    def block(self, per_stage: Floats, first_values: Floats, table: Floats, scratch: Floats) -> Block:
        fields: dict[str, Any] = {name: math.nan if value is None else value for name, value in self._asdict().items()}
        fields["constants"] = np.array(self.constants, np.float64)
        return Block(**fields, per_stage=per_stage, first_values=first_values, table=table, scratch=scratch)


class _Start(NamedTuple):
    per_stage: Floats  # (H, formulas)
    pairs: Floats  # (rows, H): the values before any visit
    python_work: dict[str, float]  # of one evaluation of each task that runs in Python


class Runner:
    """The `Learner` of rules: the tables of one run. `state` is what the kernels get."""

    def __init__(self, rules: Rules, data: Data) -> None:
        self.program, start_of = _prepare(rules)
        self.layout, self.data = self.program.layout, data
        self.calls: dict[tuple[str, int], Routine | Shadow] = {}  # by task and number of lanes
        H, S, A = data.visits.shape
        K, epsilon = (None if math.isnan(value) else value for value in (data.K, data.epsilon))
        self.problem = _Problem(
            data.nominal_S, data.nominal_A, H, data.delta, K, epsilon, data.scale, tuple(data.constants.tolist())
        )
        self.start = start_of(self.problem, (data.nominal_S, data.nominal_A) == (S, A))
        self.pairs = np.repeat(self.start.pairs, S * A, axis=1).reshape(-1, H, S, A)
        self.states = np.zeros((len(self.layout.state_rows), H + 1, S))
        self.states[: len(rules.tables), :H] = self.start.pairs[: len(rules.tables), :, None]
        self.policy = np.zeros((H, S), np.int64)
        self.tables = dict(zip(self.layout.pair_rows[: len(rules.tables)], self.pairs, strict=False))
        self.tables |= zip(rules.tables, self.states, strict=False)
        self.state = self._state()

    @property
    def runs_in_python(self) -> bool:
        return bool(self.start.python_work)

    @property
    def whole_state(self) -> Struct:
        return self.state

    @property
    def shadows(self) -> list[Shadow]:
        return [call for call in self.calls.values() if isinstance(call, Shadow)]

    def outputs(self) -> dict[str, np.ndarray]:
        """The outputs that are the sweep's own tables."""
        rows = dict(zip(self.layout.pair_rows, self.pairs, strict=True)) | self.tables | {"policy": self.policy}
        return {"policy": self.policy} | {output: rows[name] for output, name in self.layout.rules.outputs.items()}

    def routines(self, out: Outputs) -> Routines:
        observe = steps.observe_and_refresh if self.layout.rules.keeps_own_counts else steps.observe
        return Routines(
            Routine(observe, self.state, self.data, out), Routine(steps.replan, self.state, self.data, out), None
        )

    def _state(self) -> steps.State:
        layout, rules, data = self.layout, self.layout.rules, self.data
        own: dict[str, Any] = {"estimates": blank_estimates(rules, data)} if rules.keeps_own_counts else {}
        rows: Any = own.get("estimates", data)
        paid = rows if rules.rewards == "observed" else data
        sweep = Sweep(
            **{name: getattr(rows, name).ravel() for name in ("visits", "first", "seen", "successors", "counts")},
            **{name: getattr(paid, name).ravel() for name in ("rewards", "reward_squares")},
            **self._fields(self.pairs.ravel(), self.states.ravel(), np.zeros(layout.scratch_rows * data.S * data.A), 1),
            reward_stride=0 if rules.pooled and paid is rows else data.S,
            learns_rewards=rules.rewards == "observed",
            policy=self.policy.ravel(),
        )
        work = {name: self._work(task) for name, task in layout.tasks.items()}
        return (steps.PoolingState if own else steps.State)(
            sweep=sweep,
            bounds=np.zeros(len(BOUNDS)),
            has_bound=np.array([name in rules.bounds for name in BOUNDS], np.int64),
            policy=_POLICIES[rules.policy],
            counts_arrivals=layout.counts_arrivals,
            sweeps_every_episode=layout.varies_by_episode,
            mixes_stages=not layout.visit_reads_stage and "visit" not in self.start.python_work,
            visit_work=work["visit"],
            backup_work=work["backup"] - _COMPILED_WORK + 1.5 * len(rules.tables) + 15 * rules.randomised,
            next_state_work=work["next_states"],
            bounds_work=work["bounds"],
            **own,
        )

    def _work(self, task: Task) -> float:
        return self.start.python_work.get(task.name, len(task.steps) * _COMPILED_WORK)

    def _fields(self, pairs: Floats, states: Floats, scratch: Floats, lanes: int) -> dict[str, Any]:
        """What both forms of the sweep have, given their tables."""
        layout, rules, data = self.layout, self.layout.rules, self.data
        by_row = scratch.reshape(layout.scratch_rows, -1)
        block = partial(self.problem.block, self.start.per_stage, self.start.pairs, scratch=by_row)
        of_pairs, of_states = block(pairs.reshape(len(self.pairs), -1)), block(states.reshape(len(self.states), -1))
        blocks = {"visit": of_pairs, "backup": of_pairs, "next_states": of_states, "bounds": of_states}
        return {
            **{name: getattr(data, name) for name in ("S", "A", "H", "start", "random")},
            **{name: self._call(layout.tasks[name], block, lanes) for name, block in blocks.items()},
            "lanes": lanes,
            "stride": 0 if rules.pooled else data.S,
            "visited_before": np.full(data.H * data.S, rules.backs_up_unvisited, np.int64),
            "moments": np.array(layout.moments, np.int64).reshape(-1, 3),
            "takes_max": np.array([isinstance(table, Max) for table in rules.tables.values()], np.int64),
            "greedy": list(rules.tables).index(rules.greedy),
            "visit_rows": layout.visit_rows,
            "is_repeatable": lanes == 1 and not (layout.varies_by_episode or layout.reads_previous),
            "reads_rewards": rules.rewards != "hidden",
            "draws_noise": rules.randomised,
            "backs_up_unvisited": rules.backs_up_unvisited,
            "has_infinity": rules.refresh == "fresh-doubling" or np.isinf(self.start.pairs[: len(rules.tables)]).any(),
            "of_pairs": of_pairs,
            "of_states": of_states,
            "pairs": pairs,
            "states": states,
            "scratch": scratch,
        }

    def _call(self, task: Task, block: Block, lanes: int) -> TaskCall:
        if not task.steps:
            return _NO_TASK
        step = TaskStep(task, block, partial(_where, task, block, self.data, lanes))
        if (code := self.program.code(in_lanes=lanes > 1)[task.name]) is None:
            routine = self.calls[task.name, lanes] = Routine(step.in_python)
            return TaskCall(python=routine.call, compiled=_NO_TASK.compiled, has_formulas=True)
        problem = self.problem[:3], (self.problem.scale, self.problem.constants)
        shadow = self.calls[task.name, lanes] = Shadow(code, step, (block,), problem)
        return TaskCall(python=_NO_CALL, compiled=shadow.watch, has_formulas=True)

    def running_functions(self) -> list[Formula]:
        """The formulas of the task that is being evaluated, if one is."""
        running = self.state.sweep.running
        return [step.function for step in list(self.layout.tasks.values())[running - 1].steps] if running else []

    def explain(self, error: BaseException) -> BaseException:
        """The error to show in place of one that broke the run off. Compiled code leaves no traceback."""
        for raised in (raised for call in self.calls.values() for raised in call.errors):
            return raised
        if not (running := self.state.sweep.running) or not isinstance(error, Exception):
            return error
        call = self.calls[list(self.layout.tasks)[running - 1], 1]
        return call.explained() if isinstance(call, Shadow) else error

    def side_by_side(self, **counts: Any) -> LaneSweep:
        """The sweep for runs that all start as this one does, given the fields of their counts."""
        data, rules = self.data, self.layout.rules
        pairs, states = (lane_table(table.size) for table in (self.pairs, self.states))
        policy = lane_table(self.policy.size, 0, np.int32)
        for lanes, own in (pairs, self.pairs), (states, self.states), (policy, self.policy):
            lanes[:] = own.reshape(-1, 1)
        scratch = lane_table(self.layout.scratch_rows * data.S * data.A)
        fields = self._fields(pairs, states, scratch, LANES)
        fields["reward_stride"] = 0 if rules.pooled and rules.rewards == "observed" else data.S
        return LaneSweep(**counts, **fields, reward_squares=np.zeros(0), learns_rewards=False, policy=policy)

    def take_lane(self, sweep: LaneSweep, lane: int, bounds: Floats) -> None:
        """Go on from a lane's tables."""
        for own, lanes in (self.pairs, sweep.pairs), (self.states, sweep.states), (self.policy, sweep.policy):
            own.ravel()[:] = lanes[:, lane]
        self.state.bounds[:], self.state.is_stale = bounds, False


def rules_of(algorithm: Algorithm) -> Rules | None:
    """None for a planner or a class."""
    start = algorithm.start
    return start.args[0] if isinstance(start, partial) and start.func is Runner else None


def _where(task: Task, block: Block, data: Data, lanes: int, index: int) -> str:
    place = f"stage {block.h}"
    if task.name in ("visit", "backup") and lanes == 1:  # a block of visits is a range of the steps just played
        item = block.first + index
        h, s, a = data.steps[item, :3] if task.name == "visit" else np.unravel_index(item, data.visits.shape)
        place = f"stage {h}, state {s}, action {a}"
    return f"after {block.episodes:.0f} episodes, at {place}"


@once_per_job
def _prepare(rules: Rules) -> tuple[CompiledTasks, Callable[[_Problem, bool], _Start]]:
    program = CompiledTasks(Layout(rules))
    return program, lru_cache(_PROBLEMS_REMEMBERED)(partial(_start, program, list(_first_values(program.layout)), {}))


def _start(
    program: CompiledTasks, first_values: list[FormulaCall], piloted: dict[Any, Any], problem: _Problem, is_real: bool
) -> _Start:
    """The formulas that change only with the stage, and the first values, are evaluated here, in Python."""
    layout, rules = program.layout, program.layout.rules
    blank = np.zeros((0, 0))
    shared = shared_fields(problem.block(blank, blank, blank, blank), rules.constants) | {"n": 1.0, "visits": 0.0}
    values, by_stage = dict[str, Any](), {"h"}
    for step in (*layout.per_stage, *first_values):
        if step.reads & by_stage:
            by_stage.add(step.role)
        if step.role in by_stage and not is_real:  # pilot runs have long horizons, and differ in few fields
            key = step.role, problem.H, *(values.get(name, shared.get(name)) for name in sorted(step.reads))
            if len(piloted) > _PROBLEMS_REMEMBERED:
                piloted.clear()
            values[step.role] = piloted[key] = piloted.get(key) or _by_stage(step, problem.H, shared, values)
        else:
            values[step.role] = _by_stage(step, problem.H if step.role in by_stage else 1, shared, values)

    def table(names: list[str]) -> Floats:
        rows = [np.broadcast_to(values.get(name, math.inf), problem.H) for name in names]
        return np.array(rows, np.float64).reshape(-1, problem.H)

    pairs = table(layout.pair_rows)
    if not rules.backs_up_unvisited:
        pairs[len(rules.tables) :] = math.inf
    per_stage = np.ascontiguousarray(table([step.role for step in layout.per_stage]).T)
    in_python = [layout.tasks[name] for name, code in program.code().items() if code is None]
    table_rows = max(len(layout.pair_rows), len(layout.state_rows))
    block = partial(problem.block, per_stage, pairs, np.zeros((table_rows, 1)), np.zeros((layout.scratch_rows, 1)))
    python_work = {task.name: _work_in_python(task, block()) for task in in_python}
    program.warn()
    return _Start(per_stage, pairs, python_work)


def _work_in_python(task: Task, block: Block) -> float:
    """Of one evaluation, on a made-up pair. The formulas must give the same answer when asked again."""
    step, answers, lines = TaskStep(task, block, lambda _: "on a made-up pair"), [], 0.0
    block.count, block.episodes = 1, _MADE_UP_COUNT
    for _ in range(2):
        block.table[:], block.scratch[:] = 0.5, 0.25
        getattr(block, task.inputs["visits"].array)[task.inputs["visits"].row] = _MADE_UP_COUNT
        try:
            lines = count_lines(step.in_python)
            answers.append([row.tolist() for row in step.results(is_compiled=False).values()])
        except UserCodeError as error:  # a run that comes to any other fault reports it, with its cell
            if isinstance(error, WrongCount) or isinstance(error.__context__, SLIPS):
                raise
    if answers[1:] and answers[0] != answers[1]:
        raise InputError(
            f"{' or '.join(describe(step.function) for step in task.steps)} gave two answers for the same c. A formula "
            "must be a pure function. To draw noise, give ValueIteration randomised=True, and read c.noise."
        )
    return max(len(task.steps) * _PYTHON_WORK, _WORK_PER_LINE * lines)


def _by_stage(step: FormulaCall, stages: int, shared: dict[str, Any], earlier: dict[str, Any]) -> tuple[float, ...]:
    def fields(h: int) -> dict[str, Any]:
        return shared | {"h": h} | {name: series[h % len(series)] for name, series in earlier.items()}

    return tuple(evaluate(step, fields(h), partial("at stage {}".format, h))[0] for h in range(stages))


def _first_values(layout: Layout) -> Iterator[FormulaCall]:
    """Each table's value before any visit, after those of the formulas that it needs."""
    rules, firsts = layout.rules, []
    for name, table in rules.tables.items():
        value = table.initial if table.unvisited is None else table.unvisited
        formula = value if callable(value) else lambda _, value=value: value
        reads = attributes_read(formula)
        firsts.append(FormulaCall(f"q_{name}", formula, (name,), frozenset({"h"}) if reads is None else reads))
    needed = set().union(*(step.reads for step in firsts))
    counted = [*layout.tasks["visit"].steps, *layout.tasks["backup"].steps[:-1]]
    for step in reversed(counted):
        if step.role in needed or (rules.backs_up_unvisited and step in layout.tasks["visit"].steps):
            needed |= {step.role, *step.reads}
    yield from (step for step in counted if step.role in needed)
    yield from firsts
