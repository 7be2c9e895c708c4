"""A formula's expression, which is refused unless it agrees with plain Python wherever the two are compared."""

import math
import zlib
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from typing import Any

import numpy as np

from rfcheck.algorithms.context import Formula, PlainContext
from rfcheck.algorithms.rules.runner import SLIPS
from rfcheck.arrays import Floats
from rfcheck.intervals import as_interval
from rfcheck.judge import thresholds
from rfcheck.native.blame import blame
from rfcheck.native.user_code import describe
from rfcheck.proving.boxes import Box
from rfcheck.proving.linear_forms import Expression, NotCovered, Variable
from rfcheck.proving.tracing import Tracer, on_symbols, trace

_POINTS = 8
_WHOLE_FIELDS = {"S", "A", "H", "h"}
_LARGE_VARIABLES = {"n", "K", "episodes", "1/δ"}

Fields = dict[str, Any]  # of `c`: each a number, an expression, or by table one of those
Named = Mapping[str, Formula]


def expression_of(formula: Formula | float, fields: Fields, named: Named, index: int = 0) -> Expression:
    """What the formula gives at these fields, where it may read the `named` ones. Of a tuple, the entry at `index`."""
    if not callable(formula):
        return Expression.of(formula)

    def answer(c: _Context) -> Any:
        found = c.call(formula)
        return found[index] if isinstance(found, tuple) else found

    in_python = [_Context(at_point, named, lambda function: function) for at_point in _points(fields)]
    try:
        traced = trace(lambda: answer(_Context(_each(fields, Tracer.of), named, on_symbols)))
    except Exception as error:
        _plain_answer(answer, in_python[0], formula)
        how = str(error) if isinstance(error, NotCovered) else f"{type(error).__name__}: {error}"
        raise NotCovered(f"symbols cannot follow {describe(formula)}: {how}") from None
    enclosure = Box({one.name: as_interval(_draws(one)) for one in traced.variables}).enclose(traced)
    for c, low, high in zip(
        in_python, *np.broadcast_arrays(enclosure.low, enclosure.high, np.empty(_POINTS))[:2], strict=True
    ):
        value = _plain_answer(answer, c, formula)
        rounding = thresholds.SAME_VALUES * abs(value) + thresholds.VALUE if math.isfinite(value) else 0.0
        if not math.isnan(low) and not low - rounding <= value <= high + rounding:
            raise NotCovered(f"{describe(formula)} gives {value:g} in Python, and {low:g} on symbols ({c!r})")
    return traced


class _Context(PlainContext):
    """A `c` whose named formulas are worked out when they are read."""

    def __init__(self, fields: Fields, named: Named, prepare: Callable[[Formula], Formula]) -> None:
        groups = {name: PlainContext(**value) for name, value in fields.items() if isinstance(value, dict)}
        super().__init__(**fields | groups, _named=named, _prepare=prepare)

    def call(self, formula: Formula) -> Any:
        return self._prepare(formula)(self)

    def __getattr__(self, name: str) -> Any:
        if name not in self._named:
            return super().__getattr__(name)
        value = self.call(self._named[name])
        vars(self)[name] = (self.scale and self.scale * value) if name == "bonus" else value
        return vars(self)[name]


def _plain_answer(answer: Callable[[_Context], Any], c: _Context, formula: Formula) -> float:
    """NaN where the formula is undefined. A slip that would end any run is the user's error."""
    try:
        with np.errstate(all="ignore"):
            return float(answer(c))
    except SLIPS as error:
        if "complex" in str(error):  # Python's power of a negative number
            return math.nan
        raise blame(error, formula, f"at {c!r}") from None
    except Exception:
        return math.nan


def _each(fields: Fields, convert: Callable[[Expression], Any]) -> Fields:
    def converted(value: Any) -> Any:
        if isinstance(value, dict):
            return _each(value, convert)
        return convert(value) if isinstance(value, Expression) else value

    return {name: converted(value) for name, value in fields.items()}


def _points(fields: Fields) -> Iterator[Fields]:
    for point in range(_POINTS):
        numbers = _each(fields, partial(_value_at, point))
        yield numbers | {name: round(numbers[name]) for name in _WHOLE_FIELDS & numbers.keys()}


def _value_at(point: int, field: Expression) -> float:
    return _values(field)[point]


@lru_cache(maxsize=1000)
def _values(field: Expression) -> list[float]:
    enclosure = Box({one.name: as_interval(_draws(one)) for one in field.variables}).enclose(field)
    return np.broadcast_to((enclosure.low + enclosure.high) / 2, _POINTS).tolist()


@lru_cache(maxsize=1000)
def _draws(variable: Variable) -> Floats:
    """Its value at each point: its low end, and then some at every order of magnitude."""
    random = np.random.default_rng(zlib.crc32(variable.name.encode()))
    is_whole = variable.low >= 1 or variable.name in ("h", "episodes")
    exponents = random.uniform(0 if is_whole else -2, 12 if variable.name in _LARGE_VARIABLES else 2, _POINTS)
    steps = np.floor(10**exponents) if is_whole else 10**exponents
    steps[0] = 0 if is_whole else 0.5
    return np.minimum(max(variable.low, min(0, variable.high - 100)) + steps, variable.high)
