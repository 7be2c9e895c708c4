"""What is known of a function's names and expressions when it is compiled."""

import ast
import builtins
import functools
import inspect
import operator
from collections.abc import Callable
from dataclasses import dataclass
from types import MethodType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rfcheck.native.captures import is_library
from rfcheck.native.classes.attributes import MISSING, Item, Known, Slot, is_data
from rfcheck.native.classes.generators import Family, family_of
from rfcheck.native.classes.library import Unsupported
from rfcheck.native.classes.ranks import rank_of
from rfcheck.native.classes.source import definition
from rfcheck.native.classes.variables import Variables

if TYPE_CHECKING:
    from rfcheck.native.classes.translation import Translation

_DTYPES = {int: np.int64, float: np.float64, bool: np.bool_}
_TESTS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
}
_LARGEST_LITERAL = 2**63


class Hint(NamedTuple):
    """What is known of an argument."""

    rank: int = 0
    is_plain: bool = False
    family: Family | None = None  # of a generator


@dataclass(frozen=True)
class Bound:
    """The `self` of a call through `super()`."""

    known: Known


class Lookup:
    """For one function, with some of its parameters settled."""

    def __init__(
        self, translation: "Translation", function: Known, settled: dict[str, Known], left: dict[str, Hint]
    ) -> None:
        self.left, self.ranks = left, {name: hint.rank for name, hint in left.items()}
        self.translation, self.function, self.settled = translation, function, dict(settled)
        self.member, self.name = translation.attributes.member, translation.name
        self.tree = definition(function.value)
        nodes = list(ast.walk(self.tree))
        self.stores = [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
        self.locals = {*self.stores, *(node.arg for node in nodes if isinstance(node, ast.arg))}
        self.locals |= {node.name for node in nodes[1:] if isinstance(node, ast.FunctionDef)}
        self.index_arrays: set[str] = set()
        self.temporaries = 0
        plain = {name: False for name, known in settled.items()}
        self.variables = Variables(self.tree, plain | {name: hint.is_plain for name, hint in left.items()}, self.value)
        self.unset = sorted(filter(self.variables.is_unset_when_none, self.locals))

    def find(self, node: ast.expr) -> Known | Slot | None:
        """The value of an expression that needs no computing at run time, or else None."""
        match node:
            case ast.Constant(value):
                return Known(value)
            case ast.Name(name, ast.Load()):
                return self.settled.get(name) or (None if name in self.locals else self.outer(name))
            case ast.Attribute(ast.Call(ast.Name("super")), name):
                return self.inherited(name)
            case ast.Attribute(owner, name) if (known := self.object(owner)) is not None:
                return self.attribute(known, name)
            case ast.Subscript(owner, index) if (known := self.object(owner)) is not None:
                key = self.find(index)
                return self.member(known, Item(key.value)) if isinstance(key, Known) else None
            case ast.Compare(left, [test], [right]) if type(test) in _TESTS:
                sides = self.find(left), self.find(right)
                if all(isinstance(side, Known) and not isinstance(side.value, np.ndarray) for side in sides):
                    return Known(bool(_TESTS[type(test)](*(side.value for side in sides))))  # type: ignore[union-attr]
            case ast.Tuple(items, ast.Load()) if all(isinstance(item, ast.Constant) for item in items):
                return Known(ast.literal_eval(node))
            case ast.Call(ast.Name("float"), [ast.Constant(str(text))]):
                return Known(float(text))
            case ast.UnaryOp(ast.Not(), operand) if isinstance(inner := self.find(operand), Known):
                return Known(not inner.value)
            case ast.BoolOp(kind, operands):
                for operand in operands:
                    if not isinstance(inner := self.find(operand), Known):
                        return None
                    if bool(inner.value) == isinstance(kind, ast.Or):
                        break
                return inner
            case ast.IfExp(test, yes, no) if isinstance(inner := self.find(test), Known):
                return self.find(yes if inner.value else no)
        return None

    def value(self, node: ast.expr) -> Any:
        """Its value when the object last ran in Python, if that is known, or else None."""
        return getattr(self.find(node), "value", None)

    def object(self, node: ast.expr) -> Known | None:
        found = self.find(node)
        return found if isinstance(found, Known) and not is_data(found.value) else None

    def outer(self, name: str) -> Known | Slot:
        function = self.function.value
        if name in function.__code__.co_freevars:
            cell = Item(function.__code__.co_freevars.index(name))
            path = self.function.path and (*self.function.path, "__closure__", cell)
            return self.member(Known(function.__closure__[cell.key], path), "cell_contents")
        return Known(function.__globals__.get(name, vars(builtins).get(name, MISSING)))

    def attribute(self, owner: Known, name: str) -> Known | Slot | None:
        is_computed = isinstance(inspect.getattr_static(type(owner.value), name, None), property)
        return None if is_computed else self.member(owner, name)

    def inherited(self, name: str) -> Known:
        owner = next(iter(self.settled.values()))
        found = getattr(super(self.outer("__class__").value, owner.value), name, MISSING)
        return Known(functools.partial(found.__func__, Bound(owner)) if isinstance(found, MethodType) else found)

    def constant(self, value: Any) -> ast.expr:
        if value is MISSING:
            raise Unsupported("it reads a name or an attribute that does not exist")
        if type(value) is int and abs(value) >= _LARGEST_LITERAL:
            return ast.Constant(float(value))
        if value is None or value is ... or type(value) in (bool, int, float, str):
            return ast.Constant(value)
        if type(value) is tuple:
            return ast.Tuple([self.constant(item) for item in value], ast.Load())
        if type(value) is list and value and is_data(value):
            return self.constant(tuple(value))  # so that changing it does not compile
        if (is_data(value) and type(value) is not list) or (isinstance(value, type) and is_library(value)):
            return self.name(value.copy() if isinstance(value, np.ndarray) else _DTYPES.get(value, value))
        raise Unsupported(f"it uses a {type(value).__name__}, where only numbers, arrays, tuples and lists can be")

    def rank(self, node: ast.AST) -> int:
        return rank_of(node, self.ranks, self.value)

    def family(self, node: ast.expr) -> Family | None:
        """What kind of generator it is, if it is one."""
        if isinstance(node, ast.Name) and node.id in self.left:
            return self.left[node.id].family
        for value in self.variables.bindings.get(getattr(node, "id", ""), ()):
            return self.family(value) if isinstance(value, ast.Attribute) else None
        return family_of(self.value(node))
