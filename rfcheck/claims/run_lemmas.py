"""Evaluates a function of a `RunState` at every replanning: compiled if it can be, and otherwise in Python."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numba
import numpy as np

from rfcheck.claims.case import Case
from rfcheck.claims.chain_steps import as_sides, step_name, steps_of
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
from rfcheck.claims.scoring import call
from rfcheck.claims.sides import AXES, TightestEntry, compare
from rfcheck.claims.tightest import Tally, TightestMoment, hold, how_vacuous, is_due
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run
from rfcheck.errors import InputError, UserCodeError
from rfcheck.jit import allocating_kernel, kernel
from rfcheck.judge import thresholds
from rfcheck.judge.experiment import Excess
from rfcheck.native import user_code
from rfcheck.native.blame import blame
from rfcheck.native.calls import Call, invoke
from rfcheck.native.compiler.runtime import Watch
from rfcheck.native.python_work import with_work
from rfcheck.native.structs import Floats1, Struct
from rfcheck.shadowing.shadow import Shadow, idle_watch, take_step

STEP = "step"  # in the evidence of a chain: the one that failed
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
    compiled: Watch
    python: Call
    old_sums: Floats1
    is_compiled: bool
    keeps_sums: bool  # so it cannot skip a replanning
    at_end_only: bool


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
            take_step(bound.compiled, run.data.episodes)
        except Exception:
            sides.entries, sides.ratio = 1, math.nan
        run.data.work += _WORK_PER_CALL + bound.compiled.work + _WORK_PER_ENTRY * sides.entries
        bound.compiled.work = 0
        # Python has the last word on an error, a NaN and the first violation.
        is_settled = sides.entries == 0 or sides.ratio <= (math.inf if tally.violated or not due else 1.0)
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


@dataclass(frozen=True)
class _LemmaStep:
    """One evaluation, as the `Step` of a shadow."""

    monitor: "LemmaMonitor"

    def in_python(self) -> None:
        self.monitor.sides.entries = 0
        self.monitor.compare(self.monitor.answer())

    def remember(self) -> Callable[[], Any]:
        return self.undo

    def results(self, is_compiled: bool) -> dict[str, Any]:
        sides, sums = self.monitor.sides, self.monitor.evaluation.derived.sums.copy()
        ratio = sides.ratio if sides.entries and abs(sides.left) > 10 * thresholds.VALUE else 0.0  # not of two zeros
        return {"run.sums": sums, "the number of entries": sides.entries, "left ÷ right": ratio}

    def undo(self) -> bool:
        self.monitor.evaluation.derived.sums[:] = self.monitor.evaluation.old_sums
        return True


class LemmaMonitor(TightestMoment):
    """The function gives (left, right), or (left, right, the trivial bound), or None where its hypotheses fail."""

    kernel = staticmethod(evaluate)

    def __init__(self, function: SidesOfARun, case: Case, detail: Detail) -> None:
        super().__init__(case, detail)
        self.function, self.sides = function, TightestEntry(shape=np.ones(AXES, np.int64), scale=case.claim.scale)
        self.pauses, self.calls, self.work, self.failing_step = (), 0, 0.0, ""

    def bind(self, simulation: Simulation) -> BoundLemma:
        self.simulation, fixed = simulation, {**fixed_fields(simulation), **self.case.claim.constants}
        changing = (*NOW, *sorted(simulation.algorithm.outputs & Now.__annotations__.keys()))
        keeps_sums = "sums" in mentioned(self.function, ("sums",))
        is_called_once = self.case.claim.at_end_only and not keeps_sums and not self.case.claim.in_expectation
        view, derived, code = compile_lemma(self.function, simulation, fixed, changing, is_called_once)
        self.readers: dict[str, Callable[[], Any]] = {
            **{name: partial(fixed.get, name) for name in fixed},
            **{name: partial(getattr, derived, name) for name in sorted(DERIVED)},
            **{name: partial(getattr, view, name) for name in changing},
            "P": partial(dense_transitions, simulation.mdp),
            "P_hat": partial(dense_estimate, simulation),
        }
        self.readers |= {name: partial(self._unless_hidden, name, self.readers[name]) for name in OF_THE_POLICY}
        if "recommendation" not in simulation.algorithm.outputs:
            del self.readers["recommendation_value"]
        self.in_python = code is None
        problem = (
            simulation.data.visits.shape,
            (simulation.data.constants.tobytes(), *self.case.claim.constants.values()),
        )
        self.shadow = None if code is None else Shadow(code, _LemmaStep(self), (view, self.sides), problem)
        self.evaluation = BoundLemma(
            tally=self.tally,
            derived=derived,
            now=view,
            sides=self.sides,
            compiled=self.shadow.watch if self.shadow else idle_watch(),
            python=self.call_back(self._in_python, simulation.run),
            old_sums=np.zeros(SUMS),
            is_compiled=not self.in_python,
            keeps_sums=keeps_sums,
            at_end_only=self.case.claim.at_end_only or self.case.claim.in_expectation,
        )
        self.can_restart = not self.in_python
        return self.evaluation

    def _unless_hidden(self, name: str, read: Callable[[], Any]) -> Any:
        if np.isnan(value := read()).any():
            raise InputError(
                f"run.{name} needs each policy before it is played, and {self.case.algorithm.name} hides it."
            )
        return value

    def _in_python(self) -> None:
        step = _LemmaStep(self)
        if self.shadow is not None:
            for error in self.shadow.errors:
                raise error
            step.undo()
            self.shadow.compare()
            self.shadow.watch.work = 0
        step.undo()
        step.in_python()

    def answer(self) -> Any:
        run, self.calls = RunState(self.case.algorithm.name, self.readers), self.calls + 1
        try:
            with np.errstate(all="ignore"):
                if self.in_python and self.calls & (self.calls - 1) == 0:
                    answer, self.work = with_work(self.function, run)
                else:
                    answer = self.function(run)
        except (Exception, SystemExit) as error:
            raise blame(error, self.function, self._situation()) from None
        if self.in_python:
            entries = sum(getattr(value, "size", 0) for value in vars(run).values())
            self.simulation.data.work += _WORK_IN_PYTHON + self.work + _WORK_PER_ENTRY * entries
        return answer

    def compare(self, answer: Any) -> None:
        if answer is None:
            return
        try:
            for pair in [as_sides(answer, step) for step in steps_of(answer)] or [as_sides(answer)]:
                left, right, trivial = (*pair, math.inf) if len(pair) == 2 else pair
                if left is None or right is None:
                    raise TypeError
                compare(self.sides, *(np.array(side, float, order="C", ndmin=AXES) for side in (left, right, trivial)))
        except (TypeError, ValueError, numba.TypingError):
            raise UserCodeError(
                f"{user_code.describe(self.function)} must return (left, right), as numbers or arrays of matching "
                f"shapes, or None. It returned {answer!r:.200} {self._situation()}."
            ) from None
        if steps_of(answer) and self.sides.ratio > 1 and not self.tally.violated:
            self.failing_step = step_name(steps_of(answer)[self.sides.step])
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
        self.shadow = None

    def measure(self, simulation: Simulation, **own: Any) -> Measurement:
        if self.case.claim.in_expectation:
            return self._at_the_end(simulation)
        if math.isnan(self.tally.left):
            own |= {"measured": None, "bound": None}
        if self.detail == Detail.EVIDENCE and self.failing_step:
            own["evidence"] = {STEP: self.failing_step}
        return super().measure(simulation, **own)

    def last_answer(self) -> Any:
        """What the function gives at the end of the run, worked out again in Python."""
        _LemmaStep(self).undo()
        return self.answer()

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
