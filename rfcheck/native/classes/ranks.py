"""Guesses how many axes an expression has. A wrong guess costs compile time, and never changes a result."""

import ast
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rfcheck.native.classes.forms import REDUCTIONS

SOME = 5  # an array of unknown rank
_SHAPED = {"zeros", "ones", "empty", "full"}
_NUMBERS = (int, float, bool, len, min, max, sum, round, range, np.ndindex)


def rank_of(node: ast.AST, names: dict[str, int], value_of: Callable[[Any], Any]) -> int:
    """`names` has the guesses for local variables, and value_of(node) is its value if that is known, or else None."""

    def rank(node: ast.AST) -> int:
        if (value := value_of(node)) is not None:
            return value.ndim if isinstance(value, np.ndarray) else 0
        match node:
            case ast.Name(name):
                return names.get(name, 0)
            case ast.Attribute(owner, name):
                return rank(owner) if name == "T" else 0
            case ast.Subscript(array, index):
                parts = index.elts if isinstance(index, ast.Tuple) else [index]
                return max(rank(array) + sum(map(added, parts)), 0)
            case ast.Call(function, arguments, keywords):
                return of_call(function, arguments, {item.arg for item in keywords})
        return max((rank(child) for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)), default=0)

    def added(index: ast.expr) -> int:
        if isinstance(index, ast.Constant) and index.value in (None, ...):
            return index.value is None
        return 0 if isinstance(index, ast.Slice) or rank(index) else -1

    def of_call(function: ast.expr, arguments: list[ast.expr], keywords: set[str | None]) -> int:
        called, name = value_of(function), getattr(function, "attr", "")
        if any(called is kind for kind in _NUMBERS) or getattr(called, "__self__", None) is math:
            return 0
        if called is None and isinstance(function, ast.Attribute):
            arguments = [function.value, *arguments]
        if name in REDUCTIONS and arguments:
            has_axis = len(arguments) > 1 or "axis" in keywords
            return max(rank(arguments[0]) - ("keepdims" not in keywords), 0) if has_axis else 0
        if name in _SHAPED and arguments and isinstance(arguments[0], ast.Tuple):
            return len(arguments[0].elts)
        makes_array = getattr(called, "__module__", None) == "numpy" and not isinstance(called, np.ufunc)
        return SOME if makes_array or "size" in keywords else max(map(rank, arguments), default=0)

    return rank(node)
