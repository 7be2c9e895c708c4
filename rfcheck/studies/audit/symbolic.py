"""Shows an identity or an inequality with sympy where it can, and otherwise says that it only tested numbers."""

import itertools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, Literal

import sympy

from rfcheck import tolerances
from rfcheck.checking.stored import Record
from rfcheck.lemmas.precision import DIGITS, with_math

SYMPY_MATH = SimpleNamespace(e=sympy.E, log=sympy.log, log1p=lambda x: sympy.log(1 + x), sqrt=sympy.sqrt)
_GRID = tuple(map(sympy.Rational, ("2", "1/2", "1000", "1/1000")))
_MOST_DERIVATIVES = 2


class Fact(Record):
    """`method` is "symbolic" if sympy settled it for all values, and "numerical" if it was tried on a grid."""

    id: str
    statement: str
    verdict: Literal["holds", "refuted"]
    method: Literal["symbolic", "numerical"]
    counterexample: str | None = None


def symbolic(formula: Callable[..., Any], *arguments: Any, **fields: Any) -> Any:
    """One of the engines' own formulas, run on symbols. `fields` make up its `c`."""
    value = with_math(formula, SYMPY_MATH)(*arguments, SimpleNamespace(**fields))
    return sympy.nsimplify(value, rational=True)


def non_negative(id: str, statement: str, expression: Any, variable: Any = None) -> Fact:
    """expression ≥ 0 for all positive values of its symbols. It may be shown by how it grows with `variable`."""
    if _is_shown_non_negative(expression, variable, _MOST_DERIVATIVES):
        return Fact(id=id, statement=statement, verdict="holds", method="symbolic")
    return _tried_on_a_grid(id, statement, expression, lambda value: value < -tolerances.VALUE)


def identity(id: str, statement: str, left: Any, right: Any) -> Fact:
    """left = right for all positive values of their symbols."""
    gap = sympy.sympify(left - right)
    if sympy.expand(gap) == 0 or sympy.simplify(gap) == 0:
        return Fact(id=id, statement=statement, verdict="holds", method="symbolic")
    return _tried_on_a_grid(id, statement, gap, lambda value: abs(value) > tolerances.VALUE)


def same_rate(id: str, statement: str, left: Any, right: Any, variables: tuple[Any, ...]) -> Fact:
    """The two have the same degree in each variable, once logarithms count as constants."""
    degrees = [_degrees(side, variables) for side in (left, right)]
    differing = [f"degree {a} against {b} in {x}" for x, a, b in zip(variables, *degrees, strict=True) if a != b]
    verdict: Any = "refuted" if differing else "holds"
    return Fact(
        id=id, statement=statement, verdict=verdict, method="symbolic", counterexample=", ".join(differing) or None
    )


def _degrees(expression: Any, variables: tuple[Any, ...]) -> list[int]:
    constant = sympy.Dummy(positive=True)
    top, bottom = sympy.fraction(sympy.together(expression.replace(sympy.log, lambda _: constant)))
    return [int(sympy.degree(top, x) - sympy.degree(bottom, x)) for x in variables]


def _is_shown_non_negative(expression: Any, variable: Any, derivatives: int) -> bool:
    """By sympy's own reasoning on signs; or because it starts at 0 or above, and never falls."""
    expression = sympy.sympify(expression)
    if any(form(expression).is_nonnegative for form in (sympy.expand_log, sympy.factor)):
        return True
    if variable is None or derivatives == 0:
        return False
    start, slope = expression.subs(variable, 0), sympy.diff(expression, variable)
    return _is_shown_non_negative(start, None, 0) and _is_shown_non_negative(slope, variable, derivatives - 1)


def _tried_on_a_grid(id: str, statement: str, expression: Any, is_broken: Callable[[Any], Any]) -> Fact:
    symbols = sorted(expression.free_symbols, key=str)
    for values in itertools.product(_GRID, repeat=len(symbols)):
        point = dict(zip(symbols, values, strict=True))
        value = expression.evalf(DIGITS, subs=point)
        if value.is_real and is_broken(value):
            where = ", ".join(f"{symbol} = {number}" for symbol, number in point.items())
            text = f"the two sides differ by {float(abs(value)):.4g} at {where}"
            return Fact(id=id, statement=statement, verdict="refuted", method="numerical", counterexample=text)
    return Fact(id=id, statement=statement, verdict="holds", method="numerical")
