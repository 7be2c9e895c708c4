"""Helpers for a symbolic lemma."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rfcheck.algorithms.context import PlainContext
from rfcheck.lemmas.precision import sympy_math, with_math


def on_symbols(formula: Callable[..., Any], *arguments: Any, **fields: Any) -> Any:
    """A formula that is written with `math`, run on symbols.

    Parameters
    ----------
    formula : callable
        Such as an algorithm's bonus. Its last argument is `c`.
    *arguments
        Those before `c`.
    **fields
        The fields of `c`.

    Returns
    -------
    sympy.Expr

    Examples
    --------
    >>> from rfcheck.lemmas import on_symbols
    >>> on_symbols(lambda c: 1 + 1 / c.H, H=4)
    5/4
    """
    return exactly(with_math(formula, sympy_math())(*arguments, PlainContext(**fields)))


def exactly(expression: Any) -> Any:
    """The expression with a fraction for each decimal."""
    return sympy_math().nsimplify(expression, rational=True)


def degrees(expression: Any, *symbols: Any) -> Any:
    """The power at which an expression grows with each symbol, counting logarithms as constants.

    Parameters
    ----------
    expression : sympy.Expr
    *symbols
        Arguments of the lemma. For a symbol such as ε, pass the lemma's argument for 1/ε.

    Returns
    -------
    ndarray, shape (len(symbols),)

    Examples
    --------
    >>> from rfcheck.lemmas import Symbol, degrees
    >>> import sympy
    >>> H = sympy.Symbol("H", positive=True)
    >>> degrees(H**3 * sympy.log(H) + H, H)
    array([3.])
    """
    sympy = sympy_math()
    constant = sympy.Dummy(positive=True)
    plain = sympy.sympify(expression).replace(sympy.log, lambda _: constant)
    variables = [next(iter(symbol.free_symbols)) for symbol in symbols]
    return np.array([-float(plain.subs(x, 1 / x).leadterm(x)[1]) for x in variables])
