"""Evaluates a function of a `RunState` at every replanning: compiled if numba can, and otherwise in Python."""

import math
import sys
from collections.abc import Callable, Iterable
from functools import cache, partial
from types import FrameType
from typing import Annotated, Any, NamedTuple

import numba
import numpy as np

from rfcheck import tolerances
from rfcheck.algorithms.state import dense_counts
from rfcheck.arrays import Floats
from rfcheck.claims.claim import Case, Detail, Measurement, Place, ratio
from rfcheck.claims.derived import DERIVED, OF_THE_POLICY, SUMS, Derived, Now, blank_derived, refresh
from rfcheck.claims.run_state import RunState
from rfcheck.claims.sides import AXES, Sides, compare, compare_answer
from rfcheck.claims.tightest import Tally, TightestMoment, hold, how_vacuous, is_due
from rfcheck.claims.trivial import per_model, reachable
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run
from rfcheck.errors import InputError, UserCodeError
from rfcheck.jit import allocating_kernel, kernel
from rfcheck.mdp.model import MDP
from rfcheck.native import user_code
from rfcheck.native.blame import blame
from rfcheck.native.calls import Call, invoke
from rfcheck.native.fingerprint import once_per_job
from rfcheck.native.numba_internals import native_address
from rfcheck.native.origins import origin_of_file
from rfcheck.native.structs import Floats1, Struct, StructType

Lemma = Callable[[RunState], Any]
Layout = tuple[tuple[str, Any], ...]

_NOW = ("episodes", "batch", "stopped", "loss", "regret")
_WORK_IN_PYTHON = 20_000.0
_WORK_PER_LINE = 1500.0
_WORK_PER_NUMPY_CALL = 3000.0
_WORK_PER_OTHER_CALL = 20_000.0
_WORK_PER_ENTRY = 3.0


class Evaluation(Struct):
    """A lemma bound to one run."""

    tally: Tally
    derived: Derived
    now: Now
    sides: Sides
    compiled: Call
    python: Call
    old_sums: Floats1
    work: float  # of one compiled evaluation
    is_compiled: bool
    keeps_sums: bool  # so it cannot skip a replanning
    at_end_only: bool
    is_checked: bool  # against Python, after the first episode and the last


@allocating_kernel
def evaluate(bound: Evaluation, run: Run) -> None:
    tally, sides, sums = bound.tally, bound.sides, bound.derived.sums
    if len(tally.grid) == 0 and not is_due(tally, run):
        return
    refresh(bound.derived, bound.now, run)
    due = run.batch == 0 if bound.at_end_only else is_due(tally, run)
    if not due and not bound.keeps_sums:
        return
    for i in range(SUMS):
        bound.old_sums[i] = sums[i]
    is_settled = False
    if bound.is_compiled:
        try:
            invoke(bound.compiled)
        except Exception:
            sides.entries, sides.closeness = 1, math.nan
        run.data.work += bound.work + _WORK_PER_ENTRY * sides.entries
        # Python has the last word on an error, a NaN and the first violation.
        is_plain = sides.entries == 0 or sides.closeness <= (math.inf if tally.violated or not due else 1.0)
        is_settled = is_plain and not (bound.is_checked and (run.data.episodes == 1 or run.batch == 0))
    if not is_settled:
        invoke(bound.python)
    if due and sides.entries == 0:
        hold(tally, run, False, -math.inf, math.nan, math.nan, (-1, -1, -1))
    elif due:
        tally.margin, tally.over_trivial = min(tally.margin, sides.margin), min(tally.over_trivial, sides.over_trivial)
        cell = _cell(sides, run)
        hold(tally, run, sides.closeness > 1, sides.closeness, sides.left, sides.right, cell)


@kernel
def _cell(sides: Sides, run: Run) -> tuple[int, int, int]:
    """Where the tightest entry is, if the sides' shape can only be that of a table by stage and state."""
    shape, entry, H, S, A = sides.shape, sides.entry, run.data.H, run.data.S, run.data.A
    if shape[0] == 1 and shape[1] == H and shape[2] == S and shape[3] == A:
        return entry // (S * A), entry // A % S, entry % A
    if shape[0] == shape[1] == 1 and H <= shape[2] <= H + 1 and shape[3] == S and not (shape[2] == S == A):
        return entry // S, entry % S, -1
    return -1, -1, -1


@per_model
def _dense_transitions(mdp: MDP) -> Floats:
    table = np.ascontiguousarray(mdp.transitions)
    table.flags.writeable = False
    return table


def _dense_estimate(simulation: Simulation) -> Floats:
    visits = simulation.data.visits[..., None]
    return np.where(visits > 0, dense_counts(simulation.data) / np.maximum(visits, 1), 1 / simulation.data.S)


def _fixed_fields(simulation: Simulation) -> dict[str, Any]:
    """The numbers that never change, and the arrays that are kept up in place."""
    algorithm, data, model = simulation.algorithm, simulation.data, simulation.run.true_model
    outputs = {name: getattr(simulation.out, name) for name in sorted(algorithm.outputs)}
    return {
        **algorithm.constants,
        **simulation.tables,
        **{name: value for name, value in outputs.items() if isinstance(value, np.ndarray)},
        **vars(simulation.settings.context(simulation.mdp)),
        "scale": data.scale,
        "start": data.start,
        "rewards": model.rewards,
        "optimal": model.optimal,
        "optimal_q": model.optimal_q,
        "reachable": reachable(simulation.mdp),
        "counts": data.visits,
        "r_hat": data.rewards,
        "policy": simulation.out.policy,
    }


def _layout(fields: dict[str, Any]) -> Layout:
    def hint(name: str, value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return type(value) if isinstance(value, Struct | int) else float
        return Annotated[Any, numba.types.Array(numba.from_dtype(value.dtype), value.ndim, "C", name != "sums")]

    return tuple((name, hint(name, value)) for name, value in fields.items())


_STRUCTS: dict[tuple[Any, ...], type[Struct]] = {}


def _struct(base: type[Struct], fields: dict[str, Any]) -> Any:
    """A struct with these fields after those of `base`."""
    key = base, *((name, type(v), getattr(v, "ndim", 0), getattr(v, "dtype", None)) for name, v in fields.items())
    if key not in _STRUCTS:
        _STRUCTS[key] = type("RunState", (base,), {"__annotations__": dict(_layout(fields)), "__module__": __name__})
    return _STRUCTS[key](**fields)


@once_per_job
def _mentioned(function: Lemma, names: tuple[str, ...]) -> frozenset[str]:
    return frozenset(name for name in names if user_code.may_read(function, name))


@once_per_job
def _machine_code(function: Lemma, view: Any) -> int | user_code.NotCompilable:
    def compared(run: Any, sides: Sides) -> None:
        compare_answer(sides, function(run))

    signature = numba.types.void(view, Sides._numba_type_)
    try:
        return native_address(user_code.compiled(compared, signature), signature)
    except user_code.NotCompilable as reason:
        return reason


@cache
def _shown(view: StructType, names: frozenset[str]) -> Any:
    return view.restricted_to(names)


@once_per_job
def _warn(function: Lemma, reason: str) -> None:
    user_code.warn_slow(function, reason)


class _Code(NamedTuple):
    """The run as compiled code sees it, and the lemma compiled for that view or the reason why it is not."""

    view: Any
    derived: Derived
    address: int | user_code.NotCompilable
    entries: int


def _compile(function: Lemma, simulation: Simulation, fixed: dict[str, Any], changing: Iterable[str]) -> _Code:
    mdp = simulation.mdp
    names = _mentioned(function, (*fixed, *sorted(DERIVED), "P", "transitions"))

    def code(derived: Derived, P: Floats) -> _Code:
        fields = {**fixed, **{name: getattr(derived, name) for name in sorted(DERIVED - {*_NOW})}, "P": P}
        if "mdp" in names:
            model = {"S": mdp.S, "A": mdp.A, "H": mdp.H, "start": fixed["start"], "transitions": P}
            fields["mdp"] = _struct(Struct, model | ({} if mdp.rewards is None else {"rewards": fixed["rewards"]}))
        fields = {name: value for name, value in fields.items() if name in names and name not in Now.__annotations__}
        view = _struct(Now, fields)
        address = _machine_code(function, _shown(view._numba_type_, frozenset({*fields, *changing})))
        return _Code(view, derived, address, sum(getattr(value, "size", 0) for value in fields.values()))

    # Dense tables are built only for code that is known to compile. Python gets all that is sparse.
    dense, no_table = names & {"P", "transitions", "P_hat"}, np.zeros((0,) * AXES)
    found = code(blank_derived(mdp, names - dense), no_table)
    if not isinstance(found.address, int):
        return found._replace(derived=blank_derived(mdp, DERIVED - {"P_hat"}))
    return (
        code(blank_derived(mdp, names), _dense_transitions(mdp) if dense - {"P_hat"} else no_table) if dense else found
    )


class LemmaMonitor(TightestMoment):
    """The function gives (left, right), or (left, right, the trivial bound), or None where its hypotheses fail."""

    kernel = staticmethod(evaluate)
    in_python = False  # known once the run has begun

    def __init__(self, function: Lemma, case: Case, detail: Detail) -> None:
        super().__init__(case, detail)
        self.function, self.sides = function, Sides(shape=np.ones(AXES, np.int64), scale=case.claim.scale)
        self.pauses, self.calls, self.work = (), 0, 0.0

    def bind(self, simulation: Simulation) -> Evaluation:
        self.simulation, fixed = simulation, {**_fixed_fields(simulation), **self.case.claim.constants}
        changing = (*_NOW, *sorted(simulation.algorithm.outputs & Now.__annotations__.keys()))
        view, derived, address, entries = _compile(self.function, simulation, fixed, changing)
        self.readers: dict[str, Callable[[], Any]] = {
            **{name: partial(fixed.get, name) for name in fixed},
            **{name: partial(getattr, derived, name) for name in sorted(DERIVED)},
            **{name: partial(getattr, view, name) for name in changing},
            "P": partial(_dense_transitions, simulation.mdp),
            "P_hat": partial(_dense_estimate, simulation),
        }
        self.readers |= {name: partial(self._unless_hidden, name, self.readers[name]) for name in OF_THE_POLICY}
        self.in_python = not isinstance(address, int)
        self.evaluation = Evaluation(
            tally=self.tally,
            derived=derived,
            now=view,
            sides=self.sides,
            compiled=Call(
                native=address if isinstance(address, int) else 0, first=view.address, second=self.sides.address
            ),
            python=self.call_back(self._in_python, simulation.run),
            old_sums=np.zeros(SUMS),
            work=50 + _WORK_PER_ENTRY * entries,
            is_compiled=not self.in_python,
            keeps_sums="sums" in _mentioned(self.function, ("sums",)),
            at_end_only=self.case.guarantee.in_expectation,
            is_checked=not getattr(self.function, "__module__", "").startswith("rfcheck."),
        )
        if self.in_python:
            _warn(self.function, str(address))
        return self.evaluation

    def _unless_hidden(self, name: str, read: Callable[[], Any]) -> Any:
        if np.isnan(value := read()).any():
            raise InputError(
                f"run.{name} needs each policy before it is played, and {self.case.algorithm.name} hides it."
            )
        return value

    def _in_python(self) -> None:
        bound, sides = self.evaluation, self.sides
        compiled = sides.closeness if sides.entries else -math.inf
        bound.derived.sums[:], sides.entries = bound.old_sums, 0
        self._compare(self._answer())
        found = sides.closeness if sides.entries else -math.inf
        if not math.isnan(compiled) and not math.isclose(found, compiled, rel_tol=tolerances.COMPILED_FORMULA):
            bound.is_compiled = False  # as when a 64-bit integer wraps

    def _answer(self) -> Any:
        run, self.calls = RunState(self.case.algorithm.name, self.readers), self.calls + 1
        try:
            with np.errstate(all="ignore"):
                if self.in_python and self.calls & (self.calls - 1) == 0:
                    answer, self.work = _with_work(self.function, run)
                else:
                    answer = self.function(run)
        except (Exception, SystemExit) as error:
            raise blame(error, self.function, self._situation()) from None
        entries = sum(getattr(value, "size", 0) for value in vars(run).values())
        self.simulation.data.work += _WORK_IN_PYTHON + self.work + _WORK_PER_ENTRY * entries
        return answer

    def _compare(self, answer: Any) -> None:
        if answer is None:
            return
        try:
            left, right, trivial = (*answer, math.inf) if len(answer) == 2 else answer
            if left is None or right is None:
                raise TypeError
            compare(self.sides, *(np.array(side, float, order="C", ndmin=AXES) for side in (left, right, trivial)))
        except (TypeError, ValueError, numba.TypingError):
            raise UserCodeError(
                f"{user_code.describe(self.function)} must return (left, right), as numbers or arrays of matching "
                f"shapes, or None. It returned {answer!r:.200} {self._situation()}."
            ) from None
        if self.sides.entries and math.isnan(self.sides.closeness):
            raise UserCodeError(
                f"{user_code.describe(self.function)} gave NaN {self._situation()}. Return None where the hypotheses "
                "are not met; rfcheck.lemmas.kl takes 0·log 0 as 0."
            )

    def _situation(self) -> str:
        return f"after {self.simulation.data.episodes} episodes on {self.simulation.mdp.name}"

    def measure(self, simulation: Simulation, **own: Any) -> Measurement:
        self.readers.clear()  # they refer back to this monitor
        if self.case.guarantee.in_expectation:
            return self._at_the_end(simulation)
        return super().measure(simulation, **({"measured": None, "bound": None} if math.isnan(self.tally.left) else {}))

    def _at_the_end(self, simulation: Simulation) -> Measurement:
        sides, place = self.sides, Place(simulation.data.episodes)
        if simulation.out_of_work or sides.entries == 0:
            return Measurement(finding="undecided", informative=False, is_final=False)
        if sides.entries > 1 or not -tolerances.VALUE <= sides.left <= sides.trivial + tolerances.VALUE:
            raise UserCodeError(
                f"{user_code.describe(self.function)} is claimed in expectation, so it must return the numbers (left, "
                f"right, most), with 0 ≤ left ≤ most. It did not {self._situation()}."
            )
        slack = ratio(sides.right, sides.left)
        return Measurement(
            finding="violated" if self.tally.violated else "satisfied",
            informative=sides.right < sides.trivial,
            closeness=max(sides.closeness, 0.0),
            slack=(slack, slack) if sides.left > 0 else None,
            measured=sides.left,
            bound=sides.right,
            place=place,
            span=(0.0, sides.trivial),
            metrics=how_vacuous(sides.over_trivial),
        )


def _with_work(function: Lemma, run: RunState) -> tuple[Any, float]:
    """The answer, and its cost from the lines run and the calls made. A clock would make a verdict depend on luck."""
    work, home = 0.0, getattr(getattr(function, "__code__", None), "co_filename", None)

    def is_own(frame: FrameType | None) -> bool:
        name = frame.f_code.co_filename if frame else ""
        return name == home or origin_of_file(name) == "user"

    def count(frame: FrameType, event: str, _: Any) -> Any:
        nonlocal work
        if event == "call" and not is_own(frame):
            is_cheap = frame.f_globals.get("__name__", "").startswith(("numpy", RunState.__module__))
            work += is_own(frame.f_back) * (_WORK_PER_NUMPY_CALL if is_cheap else _WORK_PER_OTHER_CALL)
            return None
        work += _WORK_PER_LINE * (event == "line")
        return count

    previous = sys.gettrace()
    sys.settrace(count)
    try:
        answer = function(run)
    finally:
        sys.settrace(previous)
    return answer, work
