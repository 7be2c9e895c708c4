"""Works out from what each formula reads when it has to be evaluated, and where its inputs and results are stored."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from rfcheck.algorithms.context import Formula
from rfcheck.algorithms.rules.tables import ValueTable
from rfcheck.native.captures import attributes_read

# Rows of the scratch table. Means and variances follow them, or else the results of a task.
VISITS, REWARD, REWARD_VARIANCE, NOISE, FREE = range(5)
BOUNDS = ("error_bound", "gap_bound", "stop")
_COUNTS = {"n", "visits"}
_SWEPT = {"r", "reward_variance", "noise", "mean", "var", "variance", "previous", "episodes"}


@dataclass(frozen=True, kw_only=True, eq=False)
class Rules:
    """The arguments of `ValueIteration` that say what is computed."""

    backup: Formula
    tables: Mapping[str, ValueTable]
    greedy: str
    per_visit: Mapping[str, Formula]
    per_next_state: Mapping[str, Formula]
    bounds: Mapping[str, Formula]
    constants: tuple[str, ...]
    rewards: Literal["known", "observed", "hidden"]
    pooled: bool
    refresh: Literal["episode", "doubling", "fresh-doubling"]
    policy: Literal["greedy", "random-ties", "uniform"]
    randomised: bool
    outputs: Mapping[str, str]  # for each output that is a table, that table's name

    @property
    def backs_up_unvisited(self) -> bool:
        return self.tables[self.greedy].unvisited is None

    @property
    def keeps_own_counts(self) -> bool:
        return self.pooled or self.refresh != "episode"

    def formulas(self) -> list[Formula]:
        return [self.backup, *self.per_visit.values(), *self.per_next_state.values(), *self.bounds.values()]


class TableRow(NamedTuple):
    """A row of a task's table, which is read from the block's first index on, or of the scratch table."""

    array: Literal["table", "scratch"]
    row: int


class FormulaCall(NamedTuple):
    """One call of a formula. Later steps of the task read its results by their names."""

    role: str
    function: Formula
    results: tuple[str, ...]
    reads: frozenset[str]
    is_scaled: bool = False


@dataclass(frozen=True, eq=False)
class Task:
    """Formulas that are evaluated together, at each index of a block."""

    name: str
    inputs: Mapping[str, TableRow]  # by the field of `c`, such as "visits" or "mean.W"
    steps: tuple[FormulaCall, ...]
    outputs: Mapping[str, TableRow]
    constants: tuple[str, ...]
    per_stage: tuple[str, ...]
    skips_unvisited: bool
    kept: Mapping[TableRow, TableRow]  # the inputs that it overwrites, each with a copy from which that can be undone


class Layout:
    """The rows of the table of pairs and of the table of states, and the tasks that fill them."""

    def __init__(self, rules: Rules) -> None:
        self.rules, steps = rules, [_step(name, formula) for name, formula in rules.per_visit.items()]
        self.per_stage, per_visit, per_backup = _by_frequency(steps, rules.keeps_own_counts)
        backup = _step("backup", rules.backup, [f"q_{name}" for name in rules.tables])
        reads = frozenset().union(*(step.reads for step in (*per_backup, backup)))
        stored = [step.role for step in per_visit] + [step.role for step in per_backup if step.role == "bonus"]
        self.pair_rows = [*backup.results, *stored]
        self.state_rows = [*rules.tables, *rules.per_next_state, "arrivals"]
        self.visit_rows = len(per_visit)
        of_the_stage = {"h"}
        for step in self.per_stage:  # each reads only those before it
            of_the_stage |= {step.role} if step.reads & of_the_stage else set()
        self.visit_reads_stage = any(step.reads & of_the_stage for step in per_visit)
        self.moments: list[tuple[int, int, int]] = []  # a row of the states, and the scratch rows of its moments
        self.tasks = {
            "visit": self._task("visit", {"visits": TableRow("scratch", VISITS)}, per_visit, _in_scratch(stored, FREE)),
            "backup": self._task(
                "backup", self._backup_inputs(reads, per_visit), [*per_backup, backup], _in_table(self.pair_rows)
            ),
            "next_states": self._task(
                "next_states",
                {"visits": TableRow("table", len(self.state_rows) - 1), **_in_table(rules.tables, "next.")},
                [_step(name, formula) for name, formula in rules.per_next_state.items()],
                _in_table(self.state_rows),
            ),
            "bounds": self._task(
                "bounds",
                {"visits": TableRow("scratch", VISITS), **_in_table(rules.tables, "start.")},
                [_step(name, formula) for name, formula in rules.bounds.items()],
                _in_scratch(BOUNDS, FREE),
            ),
        }
        self.counts_arrivals = any(step.reads & _COUNTS for step in self.tasks["next_states"].steps)
        reads_episodes = any("episodes" in step.reads for task in self.tasks.values() for step in task.steps)
        self.varies_by_episode = rules.randomised or reads_episodes or self.counts_arrivals
        self.reads_previous = "previous" in reads
        self.scratch_rows = FREE + max(
            2 * len(self.moments) + len(self.tasks["backup"].kept), len(per_visit), len(BOUNDS)
        )

    def _task(
        self, name: str, inputs: dict[str, TableRow], steps: list[FormulaCall], places: dict[str, TableRow]
    ) -> Task:
        outputs = {result: places[result] for step in steps for result in step.results if result in places}
        per_stage = tuple(step.role for step in self.per_stage)
        skips = name == "backup" and not self.rules.backs_up_unvisited
        overwritten = [slot for slot in inputs.values() if slot in outputs.values()]
        kept = {slot: TableRow("scratch", row) for row, slot in enumerate(overwritten, FREE + 2 * len(self.moments))}
        return Task(name, inputs, tuple(steps), outputs, self.rules.constants, per_stage, skips, kept)

    def _backup_inputs(self, reads: frozenset[str], per_visit: list[FormulaCall]) -> dict[str, TableRow]:
        rules, inputs = self.rules, {"visits": TableRow("scratch", VISITS)}
        if rules.rewards != "hidden":
            inputs |= _in_scratch(("r", "reward_variance"), REWARD)
        if rules.randomised:
            inputs["noise"] = TableRow("scratch", NOISE)
        inputs |= {step.role: TableRow("table", self.pair_rows.index(step.role)) for step in per_visit}
        inputs |= _in_table(rules.tables, "previous.") if "previous" in reads else {}
        names = self.state_rows[:-1]
        for row, name in enumerate(names):
            is_greedy = name == rules.greedy and "variance" in reads
            has_variance = is_greedy or _reads_member(reads, "var", name, names)
            if has_variance or name == rules.greedy or _reads_member(reads, "mean", name, names):
                mean = FREE + 2 * len(self.moments)
                self.moments.append((row, mean, mean + 1 if has_variance else -1))
                fields = [f"var.{name}"] if has_variance else []
                if is_greedy:
                    fields.append("variance")
                inputs |= {
                    f"mean.{name}": TableRow("scratch", mean),
                    **dict.fromkeys(fields, TableRow("scratch", mean + 1)),
                }
        return inputs


def _step(role: str, function: Any, results: Iterable[str] = ()) -> FormulaCall:
    reads = attributes_read(function)
    reads = frozenset({"n", "h", "variance"}) if reads is None else reads
    return FormulaCall(role, function, tuple(results) or (role,), reads, role == "bonus")


def _by_frequency(
    steps: list[FormulaCall], keeps_own_counts: bool
) -> tuple[list[FormulaCall], list[FormulaCall], list[FormulaCall]]:
    """Those that change only with the stage, those that change at a visit, and those that can change at any backup."""
    per_stage, per_visit, per_backup = list[FormulaCall](), list[FormulaCall](), list[FormulaCall]()
    for step in steps:
        if step.reads & {*_SWEPT, *(other.role for other in per_backup)}:
            per_backup.append(step)
        elif step.reads & {*_COUNTS, *(other.role for other in per_visit)} or step.role == "bonus":
            (per_backup if keeps_own_counts else per_visit).append(step)
        else:
            per_stage.append(step)
    return per_stage, per_visit, per_backup


def _reads_member(reads: frozenset[str], group: str, name: str, names: list[str]) -> bool:
    is_passed_around = any(read.startswith(f"{group}.") and read.partition(".")[2] not in names for read in reads)
    return f"{group}.{name}" in reads or is_passed_around


def _in_table(names: Iterable[str], prefix: str = "") -> dict[str, TableRow]:
    return {prefix + name: TableRow("table", row) for row, name in enumerate(names)}


def _in_scratch(names: Iterable[str], first: int) -> dict[str, TableRow]:
    return {name: TableRow("scratch", row) for row, name in enumerate(names, first)}
