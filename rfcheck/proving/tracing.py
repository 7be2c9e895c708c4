"""Runs a plain Python function on symbols, taking each `if` both ways, to get its value as one expression."""

import builtins
import dis
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial, reduce
from types import CellType, CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any, NoReturn

from rfcheck.native.origins import origin_of_file
from rfcheck.proving.boxes import Box
from rfcheck.proving.linear_forms import INFINITY, Expression, NotCovered

_MOST_PATHS = 64
# With these a function can tell a symbol from a number, or one call from the next.
_TELLING_NAMES = {"isinstance", "issubclass", "type", "id", "hasattr", "__class__", "isscalar"}
_TELLING_INSTRUCTIONS = {
    "PUSH_EXC_INFO": "catches exceptions",
    "MATCH_CLASS": "matches types",
    "STORE_GLOBAL": "sets a global",
}

# For each x that the path under way has asked about: whether x > 0 on that path.
_PATH: ContextVar[dict[Expression, bool]] = ContextVar("path")


class Tracer(Expression):
    """An expression as a formula sees it: comparing it forks the trace, and it never turns into a number."""

    def __gt__(self, other: Any) -> bool:
        return _is_positive(Expression.of(self - other))

    def __lt__(self, other: Any) -> bool:
        return _is_positive(Expression.of(other - self))

    def __le__(self, other: Any) -> bool:
        return not self > other

    def __ge__(self, other: Any) -> bool:
        return not self < other

    def __eq__(self, other: object) -> bool:
        return self <= other and self >= other

    def __bool__(self) -> bool:
        return self != 0

    def _refuse(self, *_: object) -> NoReturn:
        raise NotCovered("it needs a plain number, as for int(), an index or a function that is not in `math`")

    __float__ = __index__ = __hash__ = __repr__ = _refuse


def _is_positive(x: Expression) -> bool:
    known = Box().enclose(x)
    if known.low > 0 or known.high <= 0:
        return bool(known.low > 0)
    return _PATH.get().setdefault(x, True)


def trace(call: Callable[[], Any]) -> Expression:
    """What `call()` returns, where its functions are `on_symbols` and their arguments are numbers or tracers."""
    paths = 0

    def explore(decided: dict[Expression, bool]) -> Expression:
        nonlocal paths
        if (paths := paths + 1) > _MOST_PATHS:
            raise NotCovered(f"it has more than {_MOST_PATHS} ways through its branches")
        _PATH.set(path := dict(decided))
        with _audited():
            answer = call()
        value, forks = Expression.of(answer), list(path.items())
        while len(forks) > len(decided):
            test, _ = forks.pop()
            value = test.apply("if", value, explore(dict([*forks, (test, False)])))
        return value

    return explore({})


@contextmanager
def _audited() -> Iterator[None]:
    """Refuse each function that is called within the block, if it could act otherwise on numbers than on symbols."""

    def on_call(frame: FrameType, *_: object) -> None:
        if how := _how_it_could_tell(frame.f_code):
            raise NotCovered(f"{frame.f_code.co_name} {how}, so it could act otherwise on numbers than on symbols")

    earlier = sys.gettrace()
    sys.settrace(on_call)
    try:
        yield
    finally:
        sys.settrace(earlier)


@cache
def _how_it_could_tell(code: CodeType) -> str:
    if origin_of_file(code.co_filename) != "user":
        return ""
    for name in sorted(_TELLING_NAMES.intersection(code.co_names)):
        return f"uses {name}"
    return next(filter(None, (_TELLING_INSTRUCTIONS.get(step.opname) for step in dis.get_instructions(code))), "")


def least(first: Any, second: Any) -> Expression:
    """min(first, second), or just the one that is known to be the lesser."""
    first, second = Expression.of(first), Expression.of(second)
    for one, other in (first, second), (second, first):
        if INFINITY in one.terms:
            return other if one.terms[INFINITY] > 0 else one
    gap = Box().enclose(first - second)
    if gap.high <= 0 or gap.low >= 0:
        return first if gap.high <= 0 else second
    return first.apply("min", second)


def _extreme(sign: int, *values: Any) -> Any:
    values = tuple(values[0]) if len(values) == 1 else values
    if not any(isinstance(value, Tracer) for value in values):
        return min(values) if sign > 0 else max(values)
    return sign * Tracer.of(reduce(least, [sign * value for value in values]))


def _float(x: Any) -> Any:
    return x if isinstance(x, Tracer) else float(x)


def _log(x: Any, base: Any = None) -> Any:
    if base is not None:
        return _log(x) / _log(base)
    return x.log() if isinstance(x, Tracer) else math.log(x)


def _by_method(name: str, x: Any) -> Any:
    return getattr(x, name)() if isinstance(x, Tracer) else getattr(math, name)(x)


_BUILT_INS = {"min": partial(_extreme, 1), "max": partial(_extreme, -1), "float": _float}
_MATH = {math.log: _log, math.pow: pow, math.fabs: abs} | {
    getattr(math, name): partial(_by_method, name) for name in ("sqrt", "exp", "log1p", "log2", "log10")
}


class _Names(dict[str, Any]):
    """A module's names, each made fit for symbols when it is used."""

    def __init__(self, source: dict[str, Any]) -> None:
        self.source = source

    def __missing__(self, name: str) -> Any:
        if name in self.source:
            return on_symbols(self.source[name])
        return _BUILT_INS.get(name) or vars(builtins)[name]


class _Module:
    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return on_symbols(getattr(self._module, name))


def on_symbols(value: Any) -> Any:
    """A copy of a function in which `math`, `min` and `max` take tracers. Whatever this misses refuses them."""
    value = getattr(value, "py_func", value) if callable(value) else value  # that of a numba function
    if isinstance(value, ModuleType):
        return _Module(value)
    if isinstance(value, partial):
        return partial(on_symbols(value.func), *value.args, **value.keywords)
    if isinstance(value, MethodType):
        return MethodType(on_symbols(value.__func__), value.__self__)
    if not isinstance(value, FunctionType):
        return _MATH.get(value, value) if getattr(value, "__self__", None) is math else value
    if (value.__module__ or "").partition(".")[0] in {"numpy", "scipy", *sys.stdlib_module_names}:
        return value
    cells = value.__closure__ and tuple(CellType(_when_called(cell.cell_contents)) for cell in value.__closure__)
    copy = FunctionType(value.__code__, _Names(value.__globals__), value.__name__, value.__defaults__, cells)
    copy.__kwdefaults__ = value.__kwdefaults__
    return copy


def _when_called(value: Any) -> Any:
    """A function can be in its own closure, so it is copied no sooner than it is needed."""
    if isinstance(value, FunctionType):
        return lambda *arguments, **options: on_symbols(value)(*arguments, **options)
    return on_symbols(value)
