"""Plays a step both ways from the same state, and compares. The run goes on from the compiled one."""

import math
import weakref
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from rfcheck.jit import inlined_kernel, kernel
from rfcheck.judge import thresholds
from rfcheck.native.calls import Call, Routine, invoke
from rfcheck.native.compiler.program import Program
from rfcheck.native.compiler.runtime import Watch
from rfcheck.native.compiler.writer import BITS
from rfcheck.native.structs import Struct
from rfcheck.shadowing.fallback import Mismatch

Results = Mapping[str, Any]  # numbers and arrays, by what a message calls them

_GROWTH = 8  # between the steps that are shadowed in a job, in calls plus episodes
_IN_A_ROW = 3
_SIZES_SHADOWED = 3
_JITTERS = 32
_NONE = np.zeros(0, np.int64)


class Step(Protocol):
    """One use of compiled code in one run."""

    def in_python(self) -> None: ...

    def remember(self) -> Callable[[], None]:
        """Gives what puts back all that the step can change."""

    def results(self, is_compiled: bool) -> Results:
        """Copies of all that it has changed."""

    def undo(self) -> bool:
        """Go back to before the compiled step that was just taken, if that can be done."""


@inlined_kernel
def take_step(watch: Watch, episodes: int) -> None:
    """Call the compiled code, beside Python if that is due."""
    watch.calls += 1
    if watch.calls + episodes >= watch.next_scale:
        _enter_scale(watch, watch.calls + episodes)
    is_due = watch.to_shadow > 0
    for wanted in watch.wanted:
        is_due |= episodes == wanted
    watch.episodes = episodes
    if is_due:
        invoke(watch.python)
    else:
        invoke(watch.native)
        if watch.took_a_new_branch:
            invoke(watch.python)


@kernel
def _enter_scale(watch: Watch, time: int) -> None:
    """The first run of the job to come to each power of the growth is shadowed there."""
    scale, watch.next_scale = 0, _GROWTH
    while watch.next_scale <= time:
        scale, watch.next_scale = scale + 1, watch.next_scale * _GROWTH
    if not watch.scales[0] >> scale & 1:
        watch.scales[0] |= 1 << scale
        watch.to_shadow = max(watch.to_shadow, _IN_A_ROW)


def idle_watch() -> Watch:
    """For a field that must hold one, where nothing is compiled."""
    return Watch(seen=_NONE, scales=_NONE, wanted=_NONE, native=Call(), python=Call())


class Shadowed:
    """A program in one job: the branches that Python has followed, and the scales of time at which it has."""

    def __init__(self, program: Program, name: str) -> None:
        self.program, self.name = program, name
        self.seen = np.zeros(math.ceil(len(program.branches) / BITS), np.int64)
        self._scales: dict[Hashable, np.ndarray] = {}
        self._sizes: dict[Hashable, int] = {}

    def scales(self, mode: int, sizes: Hashable, constants: Hashable) -> np.ndarray:
        """A bit for each. Each value of the constants starts afresh, and so do the first few sizes."""
        place = self._sizes.setdefault(sizes, min(len(self._sizes), _SIZES_SHADOWED))
        return self._scales.setdefault((mode, place, constants), np.zeros(1, np.int64))


class Shadow:
    """A program bound to one run. A kernel passes its `watch` to `take_step`."""

    def __init__(
        self,
        code: Shadowed,
        step: Step,
        structs: tuple[Struct, ...],
        problem: tuple[Hashable, Hashable],
        *,
        mode: int = 0,
        record: int = 0,
    ) -> None:
        self.code, self.step, self.request = code, step, _REQUEST.get()
        self.missed: list[int] = []  # episodes with a step that Python should repeat, and that cannot be undone
        self._python = Routine(Shadow._when_called, weakref.proxy(self))  # so that a run is freed once it is dropped
        self.errors = self._python.errors
        self.watch = Watch(
            record=record,
            mode=mode,
            seen=code.seen.copy(),
            scales=code.scales(mode, *problem),
            to_shadow=self.request.first_steps if self.request else 0,
            wanted=np.array(self.request.episodes, np.int64) if self.request else _NONE,
            native=Call(),
            python=self._python.call,
        )
        self._native = Routine(code.program.function, self.watch, *structs, call=self.watch.native)
        if self.request:
            self.request.has_compiled_code = True
        if self.request and self.request.is_repeat:
            self.watch.seen[:], self.watch.next_scale = -1, 2**62

    def _when_called(self) -> None:
        """Before a step that is due, or after one that took a new branch."""
        if self.watch.took_a_new_branch and not self.step.undo():
            self.missed.append(self.watch.episodes)
        else:
            self.compare()
        self.watch.took_a_new_branch = False

    def compare(self) -> None:
        """Take the step. Raises Python's error, or `Mismatch`."""
        watch, restore, work = self.watch, self.step.remember(), self.watch.work
        if watch.to_shadow == 1 and self.request:
            self.request.reached = min(self.request.reached, watch.episodes)
        watch.to_shadow = max(watch.to_shadow - 1, 0)
        self.step.in_python()
        expected = self.step.results(is_compiled=False)
        found = self._compiled(restore, work, jitter=0)
        differences = {name: _differs(expected[name], found[name]) for name in expected}
        if any(map(np.any, differences.values())):
            for seed in range(1, _JITTERS + 1):
                with suppress(Mismatch):
                    for name, jittered in self._compiled(restore, work, jitter=1_000_003 * seed).items():
                        differences[name] = _unless_jittered(differences[name], found[name], jittered)
            for name, where in differences.items():
                if where.any():
                    how = f"compiled, {name} {_contrast(expected[name], found[name], where)}"
                    raise self._mismatch(self._new_branch(), how)
            self._compiled(restore, work, jitter=0)
        watch.took_a_new_branch = False
        if not self.missed:
            self.code.seen |= watch.seen

    def _compiled(self, restore: Callable[[], None], work: int, jitter: int) -> Results:
        restore()
        self.watch.work, self.watch.jitter = work, jitter
        try:
            self._native()
        except Exception:
            raise self._failure() from None
        finally:
            self.watch.jitter = 0
        return self.step.results(is_compiled=True)

    def explained(self) -> BaseException:
        """For compiled code that has failed: Python's error at that step, or else a `Mismatch`."""
        try:
            if self.step.undo():
                self.step.in_python()
            else:
                self.missed.append(self.watch.episodes)
        except Exception as error:
            return error
        return self._failure()

    def _failure(self) -> Mismatch:
        place = self.code.program.places[self.watch.place]
        return self._mismatch(
            place, "compiled code cannot be sure of Python's answer here, as when an integer outgrows its bits"
        )

    def _new_branch(self) -> str:
        """The last in the text of those that only this run has taken."""
        new = (self.watch.seen & ~self.code.seen).tolist()
        places = [place for i, place in enumerate(self.code.program.branches) if new[i // BITS] >> i % BITS & 1]
        return places[-1] if places else ""

    def _mismatch(self, place: str, how: str) -> Mismatch:
        return Mismatch(self.code.name, f"{place}: {how}" if place else how)


def _differs(one: Any, other: Any) -> np.ndarray:
    if np.shape(one) != np.shape(other):
        return np.array(True)
    if np.array_equal(one, other):
        return np.array(False)
    return ~np.isclose(one, other, rtol=thresholds.SAME_VALUES, atol=thresholds.VALUE, equal_nan=True)


def _unless_jittered(difference: np.ndarray, plain: Any, jittered: Any) -> np.ndarray:
    """An entry that rounding can move, as at a tie, shows nothing."""
    moved = _differs(plain, jittered)
    return difference & ~(moved if difference.ndim else moved.any())


def _contrast(expected: Any, found: Any, where: np.ndarray) -> str:
    if np.shape(expected) != np.shape(found):
        return f"has shape {np.shape(found)}, and in Python {np.shape(expected)}"
    return f"is {np.asarray(found)[where].flat[0]:.9g}, and in Python {np.asarray(expected)[where].flat[0]:.9g}"


@dataclass
class Shadowing:
    """What runs are to have Python repeat, beyond what is due anyway; and how far their first steps went."""

    episodes: Sequence[int]
    first_steps: int
    is_repeat: bool  # of runs that were shadowed, since when the user's Python may have changed. Then no step is
    has_compiled_code: bool = False
    reached: float = math.inf


_REQUEST: ContextVar[Shadowing | None] = ContextVar("shadowing", default=None)


@contextmanager
def shadowing(episodes: Sequence[int], first_steps: int = 0, *, is_repeat: bool = False) -> Iterator[Shadowing]:
    """For the runs that start in this block: every step after just so many episodes, and their first steps."""
    token = _REQUEST.set(request := Shadowing(episodes, first_steps, is_repeat))
    try:
        yield request
    finally:
        _REQUEST.reset(token)
