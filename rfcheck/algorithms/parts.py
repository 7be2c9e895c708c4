"""Scalar parts, such as a bonus: plain Python functions of `c` that compiled algorithms call."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

from numba import types

from rfcheck import tolerances
from rfcheck.algorithms.context import PartContext as Context
from rfcheck.algorithms.context import PlainContext, problem_fields
from rfcheck.algorithms.state import Data
from rfcheck.errors import InputError, UserCodeError
from rfcheck.jit import inlined_kernel
from rfcheck.native import user_code
from rfcheck.native.blame import blame, traced
from rfcheck.native.calls import Call, Routine, call_formula, invoke
from rfcheck.native.captures import plain
from rfcheck.native.fingerprint import once_per_job
from rfcheck.native.numba_internals import native_address
from rfcheck.native.structs import Struct

_COMPILED_WORK = 6.0
_PYTHON_WORK = 4000.0
_SAMPLE_COUNTS = (1.0, 2.0, 7.0, 1e3, 1e9, 1e15)
_ANSWERS_IN_PYTHON = "it gives {fast!r} when compiled but {slow!r} in Python, at {c}. Compiled integers have 64 bits"


class BadPart(Exception):
    """Unwinds the kernels above a part that returned NaN or −∞."""


class Cell(Struct):
    """Where the parts are being evaluated."""

    c: Context
    data: Data
    state: int = -1
    action: int = -1
    argument: float = 0.0
    value: float = 0.0
    active: int = 0  # the `tag` of the part that is running


class BoundPart(Struct):
    """A part as one run's kernels hold it."""

    cell: Cell
    python: Call
    native: int
    tag: int


class Part:
    """A formula, with the fields that it may read beyond n, h and those of the problem."""

    def __init__(self, role: str, function: Any, *extra: str, takes_argument: bool = False) -> None:
        if not callable(function):
            raise InputError(f"{role} must be a function, such as `lambda c: ...`, not {function!r}.")
        self.role, self.function, self.takes_argument = role, function, takes_argument
        self.reads_variance = "variance" in extra and user_code.may_read(function, "variance")
        self.extra = tuple(name for name in extra if name != "variance" or self.reads_variance)
        self._warned = False

    def __reduce__(self) -> Any:
        return _unpickled, (self.role, self.function, self.extra, self.takes_argument)

    def address(self, problem: dict[str, Any]) -> int:
        """The machine code to use on this problem, or 0 for Python."""
        return self._address(tuple(problem.items()))

    @once_per_job
    def _address(self, problem: tuple[tuple[str, Any], ...]) -> int:
        try:
            return self._faithful_code(dict(problem))
        except user_code.NotCompilable as reason:
            self._fall_back(dict(problem), reason)
            return 0

    def in_python(self, c: PlainContext, argument: float) -> Any:
        return plain(self.function)(*self._arguments(c, argument))

    def plain_context(self, c: Context) -> PlainContext:
        problem = problem_fields(c.S, c.A, c.H, c.delta, c.K, c.epsilon)
        return PlainContext(n=c.n, h=c.h, **problem, **{name: getattr(c, name) for name in self.extra})

    def explain(self, c: PlainContext, argument: float, where: str) -> UserCodeError:
        """Why this part failed at `c`, found by running it again in Python."""
        situation = f"{where} ({c!r})"
        try:
            value, place = traced(plain(self.function), *self._arguments(c, argument))
        except Exception as error:
            return blame(error, self.function, situation)
        shown = "NaN" if isinstance(value, Real) and math.isnan(value) else repr(value)
        return UserCodeError(f"{place}, {situation}: the {self.role} is {shown}.")

    def _arguments(self, c: Any, argument: Any) -> tuple[Any, ...]:
        return (argument, c) if self.takes_argument else (c,)

    def _samples(self, problem: dict[str, Any]) -> list[Context]:
        stages = (0, problem["H"] - 1)
        return [Context(**problem, n=n, h=h, beta=20.0, variance=0.25) for n in _SAMPLE_COUNTS for h in stages]

    def _faithful_code(self, problem: dict[str, Any]) -> int:
        fields = frozenset({"n", "h", *problem, *self.extra})
        signature = types.float64(*self._arguments(Context._numba_type_.restricted_to(fields), types.float64))
        function = user_code.compiled(self.function, signature)
        entry = function.overloads[signature.args].entry_point
        for c in self._samples(problem):
            try:
                slow, fast = float(self.in_python(self.plain_context(c), 0.5)), entry(*self._arguments(c, 0.5))
            except Exception:  # if a run ever gets here, it is reported then, with its cell
                continue
            if not math.isclose(fast, slow, rel_tol=tolerances.COMPILED_FORMULA) and not math.isnan(slow):
                raise user_code.NotCompilable(_ANSWERS_IN_PYTHON.format(fast=fast, slow=slow, c=self.plain_context(c)))
        return native_address(function, signature)

    def _fall_back(self, problem: dict[str, Any], reason: Exception) -> None:
        c = self.plain_context(self._samples(problem)[0])
        try:
            self.in_python(c, 0.5)
        except (InputError, NameError, TypeError, AttributeError):  # a slip that no run is needed to show
            raise self.explain(c, 0.5, "at stage 0") from None
        except Exception:
            pass
        if not self._warned:
            self._warned = True
            user_code.warn_slow(self.function, reason)


def _unpickled(role: str, function: Callable[..., float], extra: tuple[str, ...], takes_argument: bool) -> Part:
    return Part(role, function, *extra, takes_argument=takes_argument)


def bind(data: Data, **parts: Part) -> dict[str, Any]:
    """The fields `cell` and one `BoundPart` per name, ready to pass to the struct of an algorithm's own state."""
    problem = problem_fields(data.told_S, data.told_A, data.H, data.delta, data.K, data.epsilon)
    cell = Cell(c=Context(**problem), data=data)
    bound: dict[str, Any] = {"cell": cell}
    for tag, (name, part) in enumerate(parts.items(), start=1):
        address = part.address(problem)
        routine = None if address else Routine(_evaluate_in_python, part, cell)
        bound[name] = BoundPart(cell=cell, python=routine.call if routine else _NO_CALL, native=address, tag=tag)
        vars(bound[name]).update(part=part, routine=routine)
    return bound


_NO_CALL = Call()


def _evaluate_in_python(part: Part, cell: Cell) -> None:
    cell.value = part.in_python(part.plain_context(cell.c), cell.argument)


def failed_part(own: object) -> BaseException | None:
    """The error to show if a part of this state was running when the run broke off."""
    for bound in vars(own).values() if isinstance(own, Struct) else ():
        if isinstance(bound, BoundPart) and bound.cell.active == bound.tag:
            routine, cell = vars(bound)["routine"], bound.cell
            if routine and routine.errors and not isinstance(routine.errors[0], Exception):
                return routine.errors[0]
            part: Part = vars(bound)["part"]
            pair = f", state {cell.state}, action {cell.action}" if cell.state >= 0 else ""
            where = f"after {cell.data.episodes} episodes, at stage {cell.c.h}{pair}"
            return part.explain(part.plain_context(cell.c), cell.argument, where)
    return None


def runs_in_python(own: object) -> bool:
    """Whether any part of this state needs the interpreter."""
    return any(isinstance(bound, BoundPart) and not bound.native for bound in getattr(own, "__dict__", {}).values())


@inlined_kernel
def move_to(cell: Cell, h: int, s: int, a: int, n: float) -> None:
    """Make the next evaluations be those of this cell, with this count."""
    cell.c.h, cell.c.n, cell.state, cell.action = h, max(n, 1.0), s, a


@inlined_kernel
def _settle(part: BoundPart, value: float) -> float:
    if not value > -math.inf:  # compiled code gives −∞ for log 0, where Python raises
        raise BadPart
    part.cell.active = 0
    part.cell.data.work += _COMPILED_WORK if part.native else _PYTHON_WORK
    return value


@inlined_kernel
def evaluate(part: BoundPart) -> float:
    """part(c) at the current cell."""
    part.cell.active = part.tag
    if part.native:
        return _settle(part, call_formula(part.native, (part.cell.c,)))
    invoke(part.python)
    return _settle(part, part.cell.value)


@inlined_kernel
def evaluate_at(part: BoundPart, argument: float) -> float:
    """part(argument, c) at the current cell."""
    part.cell.active, part.cell.argument = part.tag, argument
    if part.native:
        return _settle(part, call_formula(part.native, (argument, part.cell.c)))
    invoke(part.python)
    return _settle(part, part.cell.value)


@inlined_kernel
def scaled(scale: float, value: float) -> float:
    """scale·value, with 0·∞ = 0."""
    return scale * value if scale != 0 and value != 0 else 0.0
