"""Evaluates a function of a `RunState` at every replanning: compiled if numba can, and otherwise in Python."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np

from rfcheck import tolerances
from rfcheck.claims.case import Case
from rfcheck.claims.claim import checked_range, quotient
from rfcheck.claims.costs import NOT_NEGATIVE, Span, excess_of
from rfcheck.claims.dependence import UNKNOWN, fixed_places
from rfcheck.claims.derived import DERIVED, OF_THE_POLICY, SUMS, Derived, Now, refresh
from rfcheck.claims.monitor import Detail, Measurement, Place
from rfcheck.claims.run_state import RunState
from rfcheck.claims.run_view import (
    NOW,
    SidesOfARun,
    compile_lemma,
    dense_estimate,
    dense_transitions,
    fixed_fields,
    mentioned,
)
from rfcheck.claims.sides import AXES, TightestEntry, compare
from rfcheck.claims.tightest import Tally, TightestMoment, hold, how_vacuous, is_due
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run
from rfcheck.errors import InputError, UserCodeError
from rfcheck.jit import allocating_kernel, kernel
from rfcheck.judge import thresholds
from rfcheck.judge.experiment import Excess
from rfcheck.lemmas.scoring import call
from rfcheck.native import user_code
from rfcheck.native.blame import blame
from rfcheck.native.calls import Call, invoke
from rfcheck.native.fingerprint import once_per_job
from rfcheck.native.python_work import with_work
from rfcheck.native.structs import Floats1, Struct

_RIGHT, _TRIVIAL = 1, 2  # places in a lemma's answer
_OF_THE_PROBLEM = ("S", "A", "H", "K", "delta", "epsilon", "scale", "batch")
_OF_THE_MODEL = ("mdp", "P", "rewards", "optimal", "optimal_q", "reachable", "start")
_WORK_PER_CALL = 50.0
_WORK_IN_PYTHON = 20_000.0
_WORK_PER_ENTRY = 3.0


class BoundLemma(Struct):
    """A lemma bound to one run."""

    tally: Tally
    derived: Derived
    now: Now
    sides: TightestEntry
    compiled: Call
    python: Call
    old_sums: Floats1
    work: float  # of one compiled evaluation
    is_compiled: bool
    keeps_sums: bool  # so it cannot skip a replanning
    at_end_only: bool
    is_checked: bool  # against Python, after the first episode and the last


@allocating_kernel
def evaluate(bound: BoundLemma, run: Run) -> None:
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
            sides.entries, sides.ratio = 1, math.nan
        has_worked = sides.entries > 0 or bound.keeps_sums  # None mostly comes from a test at the top
        run.data.work += _WORK_PER_CALL + has_worked * bound.work + _WORK_PER_ENTRY * sides.entries
        # Python has the last word on an error, a NaN and the first violation.
        is_plain = sides.entries == 0 or sides.ratio <= (math.inf if tally.violated or not due else 1.0)
        is_settled = is_plain and not (bound.is_checked and (run.data.episodes == 1 or run.batch == 0))
    if not is_settled:
        invoke(bound.python)
    if due and sides.entries == 0:
        hold(tally, run, False, -math.inf, math.nan, math.nan, (-1, -1, -1))
    elif due:
        tally.margin, tally.over_trivial = min(tally.margin, sides.margin), min(tally.over_trivial, sides.over_trivial)
        cell = _cell(sides, run)
        hold(tally, run, sides.ratio > 1, sides.ratio, sides.left, sides.right, cell)


@kernel
def _cell(sides: TightestEntry, run: Run) -> tuple[int, int, int]:
    """Where the tightest entry is, if the sides' shape can only be that of a table by stage and state."""
    shape, entry, H, S, A = sides.shape, sides.entry, run.data.H, run.data.S, run.data.A
    if shape[0] == 1 and shape[1] == H and shape[2] == S and shape[3] == A:
        return entry // (S * A), entry // A % S, entry % A
    if shape[0] == shape[1] == 1 and H <= shape[2] <= H + 1 and shape[3] == S and not (shape[2] == S == A):
        return entry // S, entry % S, -1
    return -1, -1, -1


@once_per_job
def _warn(function: SidesOfARun, reason: str) -> None:
    user_code.warn_slow(function, reason)


class LemmaMonitor(TightestMoment):
    """The function gives (left, right), or (left, right, the trivial bound), or None where its hypotheses fail."""

    kernel = staticmethod(evaluate)

    def __init__(self, function: SidesOfARun, case: Case, detail: Detail) -> None:
        super().__init__(case, detail)
        self.function, self.sides = function, TightestEntry(shape=np.ones(AXES, np.int64), scale=case.claim.scale)
        self.pauses, self.calls, self.work = (), 0, 0.0

    def bind(self, simulation: Simulation) -> BoundLemma:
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
        self.evaluation = BoundLemma(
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
            at_end_only=self.case.claim.in_expectation,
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
        compiled = sides.ratio if sides.entries else -math.inf
        bound.derived.sums[:], sides.entries = bound.old_sums, 0
        self._compare(self._answer())
        found = sides.ratio if sides.entries else -math.inf
        if not math.isnan(compiled) and not math.isclose(found, compiled, rel_tol=tolerances.COMPILED_FORMULA):
            bound.is_compiled = False  # as when a 64-bit integer wraps

    def _answer(self) -> Any:
        run, self.calls = RunState(self.case.algorithm.name, self.readers), self.calls + 1
        try:
            with np.errstate(all="ignore"):
                if self.in_python and self.calls & (self.calls - 1) == 0:
                    answer, self.work = with_work(self.function, run)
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
        if self.sides.entries and math.isnan(self.sides.ratio):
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
        if self.case.claim.in_expectation:
            return self._at_the_end(simulation)
        return super().measure(simulation, **({"measured": None, "bound": None} if math.isnan(self.tally.left) else {}))

    def _at_the_end(self, simulation: Simulation) -> Measurement:
        sides = self.sides
        if simulation.out_of_work or sides.entries == 0:
            low, high = -math.inf, math.inf
            return Measurement(
                finding="undecided", non_vacuous=False, is_final=False, excess=Excess(low, high, low, high)
            )
        span, bound_span = self._spans()
        slack = quotient(sides.right, sides.left)
        return Measurement(
            finding="violated" if self.tally.violated else "satisfied",
            non_vacuous=sides.right < sides.trivial,
            ratio=max(sides.ratio, 0.0),
            slack=(slack, slack) if sides.left > 0 else None,
            measured=sides.left,
            bound=sides.right,
            excess=excess_of(self.case, (sides.left, sides.left), span, sides.right, bound_span),
            place=Place(simulation.data.episodes),
            metrics=how_vacuous(sides.over_trivial),
        )

    def _declared_range(self) -> Span:
        claim, within = self.case.claim, self.case.claim.within
        if callable(within):
            within = call(within, [self.case.settings.context(self.case.mdp)], self._situation)
        return NOT_NEGATIVE if within is None else checked_range(claim.id, within)

    def _spans(self) -> tuple[Span, Span]:
        """What the left side and the right side lie within, in every run."""
        sides, scale, margin = self.sides, self.case.claim.scale, thresholds.VALUE
        low, high = self._declared_range()
        low, high = low - margin, high + margin
        is_within = low <= sides.left <= min(high, sides.trivial + margin) and low <= sides.right / scale <= high
        if sides.entries > 1 or not is_within:
            raise UserCodeError(
                f"{user_code.describe(self.function)} is claimed in expectation, so it must return the numbers (left, "
                f"right, most), with left ≤ most and both sides within [{low + margin:g}, {high:g}]. It did not "
                f"{self._situation()}. The option within=(low, high) declares another range."
            )
        fixed = fixed_places(self.function, RunState(self.case.algorithm.name, self._readers_of_any_run()))
        left = low, min(high, sides.trivial + margin) if _TRIVIAL in fixed else high
        return left, (sides.right, sides.right) if _RIGHT in fixed else (scale * low, scale * high)

    def _readers_of_any_run(self) -> dict[str, Callable[[], Any]]:
        """The fields that are the same at the end of every run. The others are unknown."""
        case = self.case
        fixed = {*_OF_THE_PROBLEM, *case.algorithm.constants, *case.claim.constants}
        if not case.claim.draws_models:
            fixed.update(_OF_THE_MODEL)
        if case.sizes_vary:
            fixed -= {"S", "A", "H"}
        if not case.algorithm.stops:
            fixed.add("episodes")
        return {name: read if name in fixed else lambda: UNKNOWN for name, read in self.readers.items()}
