"""Evaluates a function of a `RunState` at every replanning: compiled if numba can, and otherwise in Python."""

import math
import sys
from collections.abc import Callable
from functools import partial
from types import FrameType
from typing import Any

import numba
import numpy as np

from rfcheck import tolerances
from rfcheck.claims.claim import Case, Detail, Measurement, Place, ratio
from rfcheck.claims.derived import DERIVED, OF_THE_POLICY, SUMS, Derived, Now, refresh
from rfcheck.claims.run_state import RunState
from rfcheck.claims.run_view import (
    NOW,
    Lemma,
    compile_lemma,
    dense_estimate,
    dense_transitions,
    fixed_fields,
    mentioned,
)
from rfcheck.claims.sides import AXES, Sides, compare
from rfcheck.claims.tightest import Tally, TightestMoment, hold, how_vacuous, is_due
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run
from rfcheck.errors import InputError, UserCodeError
from rfcheck.jit import allocating_kernel, kernel
from rfcheck.native import user_code
from rfcheck.native.blame import blame
from rfcheck.native.calls import Call, invoke
from rfcheck.native.fingerprint import once_per_job
from rfcheck.native.origins import origin_of_file
from rfcheck.native.structs import Floats1, Struct

_WORK_PER_CALL = 50.0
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
        has_worked = sides.entries > 0 or bound.keeps_sums  # None mostly comes from a test at the top
        run.data.work += _WORK_PER_CALL + has_worked * bound.work + _WORK_PER_ENTRY * sides.entries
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


@once_per_job
def _warn(function: Lemma, reason: str) -> None:
    user_code.warn_slow(function, reason)


class LemmaMonitor(TightestMoment):
    """The function gives (left, right), or (left, right, the trivial bound), or None where its hypotheses fail."""

    kernel = staticmethod(evaluate)
    in_python = False  # known once the run has begun

    def __init__(self, function: Lemma, case: Case, detail: Detail) -> None:
        super().__init__(case, detail)
        self.function, self.sides = function, Sides(shape=np.ones(AXES, np.int64), scale=case.claim.scale)
        self.pauses, self.calls, self.work = (), 0, 0.0

    def bind(self, simulation: Simulation) -> Evaluation:
        self.simulation, fixed = simulation, {**fixed_fields(simulation), **self.case.claim.constants}
        changing = (*NOW, *sorted(simulation.algorithm.outputs & Now.__annotations__.keys()))
        view, derived, address, entries = compile_lemma(self.function, simulation, fixed, changing)
        self.readers: dict[str, Callable[[], Any]] = {
            **{name: partial(fixed.get, name) for name in fixed},
            **{name: partial(getattr, derived, name) for name in sorted(DERIVED)},
            **{name: partial(getattr, view, name) for name in changing},
            "P": partial(dense_transitions, simulation.mdp),
            "P_hat": partial(dense_estimate, simulation),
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
            work=_WORK_PER_ENTRY * entries,
            is_compiled=not self.in_python,
            keeps_sums="sums" in mentioned(self.function, ("sums",)),
            at_end_only=self.case.guarantee.in_expectation,
            is_checked=not getattr(self.function, "__module__", "").startswith("rfcheck."),
        )
        self.can_restart = not self.in_python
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

    def release(self) -> None:
        super().release()
        self.readers.clear()

    def measure(self, simulation: Simulation, **own: Any) -> Measurement:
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
