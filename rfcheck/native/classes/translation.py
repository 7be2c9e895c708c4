"""Rewrites an object's methods, and all that they call, as plain functions over one record.

Objects, functions, strings and flags are settled here, so that calls are direct and dead branches go. Only numbers,
arrays, and tuples and lists of them are left for run time.
"""

import ast
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from rfcheck.native.classes.attributes import Attributes, Known
from rfcheck.native.classes.library import Unsupported
from rfcheck.native.classes.lookup import Hint
from rfcheck.native.classes.statements import Rewriter


@dataclass
class Translation:
    """The functions of one object, each after those that it calls, and the objects that they name."""

    attributes: Attributes
    keys: tuple[str, ...] = ()  # a dict with just these keys is made a tuple in this order
    is_narrow: bool = False  # the object holds numbers of fewer than 64 bits
    functions: list[tuple[ast.FunctionDef, str]] = field(default_factory=list)  # with the file of each
    scope: dict[str, Any] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)  # the record's field `line` indexes these
    _done: dict[Hashable, str | None] = field(default_factory=dict)
    _held: list[Any] = field(default_factory=list)  # so that no id is reused

    def name(self, value: Any) -> ast.expr:
        name = next((name for name, other in self.scope.items() if other is value), f"_global_{len(self.scope)}")
        self.scope[name] = value
        return ast.Name(name, ast.Load())

    def function(self, function: Known, settled: dict[str, Known], left: dict[str, Hint]) -> str:
        """The name of the function, with some parameters settled. Those `left` follow the record."""
        kinds = tuple((hint.is_plain, hint.family) for hint in left.values())
        key = (id(function.value), kinds, *((name, id(known.value)) for name, known in settled.items()))
        if key not in self._done:
            self._done[key] = None
            tree = Rewriter(self, function, settled, left).rewrite()
            tree.name = self._done[key] = f"_function_{len(self.functions)}"
            self.functions.append((tree, function.value.__code__.co_filename))
            self._held.append((function, settled))
        if (name := self._done[key]) is None:
            raise Unsupported("it calls itself")
        return name
