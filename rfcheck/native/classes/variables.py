"""What a function's text tells about its numbers: which are Python's own, which become floats, which may be unset."""

import ast
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from rfcheck.native.classes.source import copied

ValueOf = Callable[[Any], Any]  # an expression's value if that is known, or else None

_ON_INTEGERS = (math.comb, math.factorial, math.gcd, math.isqrt, math.floor, math.ceil, math.trunc, math.prod)
_GIVE_PLAIN = (int, float, bool, len, round, range)
_PASS_ON = (min, max, abs, sum, reversed)
_ENDS_BLOCK = (ast.Return, ast.Raise, ast.Break, ast.Continue)


def _is_among(value: Any, functions: Iterable[Any]) -> bool:
    return any(value is function for function in functions)


def _is_of_math(function: Any) -> bool:
    return getattr(function, "__self__", None) is math


def _holds_plain(value: Any) -> bool:
    return all(map(_holds_plain, value)) and bool(value) if type(value) is list else type(value) in (bool, int, float)


class Variables:
    """Of one function. Making it marks `as_float` on each node of the tree whose value is only ever used as a float."""

    def __init__(self, tree: ast.FunctionDef, plain_parameters: dict[str, bool], value_of: ValueOf) -> None:
        self.value_of, self.parameters = value_of, plain_parameters
        self.bindings: dict[str, list[ast.expr | None]] = defaultdict(list)
        for name, value in _bindings(copied(tree)):  # the tree itself is rewritten in place
            self.bindings[name].append(value)
        self.maybe_unset: set[str] = set()
        self._follow(tree.body, set(plain_parameters))
        self._mark_floats(tree)
        self._widen_lists(tree)

    def is_plain(self, node: ast.expr | None, assumed: frozenset[str] = frozenset()) -> bool:
        """Whether it is surely a number of Python's, or a list of those. They raise where NumPy's give ∞."""
        if node is None or (value := self.value_of(node)) is not None:
            return node is not None and _holds_plain(value)
        match node:
            case ast.Constant():
                return True
            case ast.Name(name) if name in self.parameters or name in self.bindings:
                values = () if name in assumed else self.bindings.get(name, ())
                return self.parameters.get(name, True) and all(self.is_plain(v, assumed | {name}) for v in values)
            case ast.Attribute(_, "shape" | "size") | ast.Call(ast.Attribute(_, "item")):
                return True
            case ast.Call(function, arguments):
                called = self.value_of(function)
                if not _is_among(called, _PASS_ON):
                    return _is_among(called, _GIVE_PLAIN) or _is_of_math(called)
                parts = arguments
            case ast.BinOp(left, _, right) | ast.IfExp(_, left, right):
                parts = [left, right]
            case ast.UnaryOp(_, inner) | ast.Subscript(inner) | ast.NamedExpr(_, inner):
                parts = [inner]
            case _:
                return False
        return all(self.is_plain(part, assumed) for part in parts)

    def is_float(self, node: ast.expr) -> bool:
        """Whether it is evidently a float, or an array of those."""
        match node:
            case ast.Constant() | ast.Name() | ast.Attribute():
                value = self.value_of(node)
                return isinstance(value, float) or (isinstance(value, np.ndarray) and value.dtype == float)
            case ast.BinOp(left, operation, right):
                is_inverse = isinstance(operation, ast.Pow) and isinstance(right, ast.UnaryOp)
                return isinstance(operation, ast.Div) or is_inverse or self.is_float(left) or self.is_float(right)
            case ast.Subscript(inner) | ast.UnaryOp(ast.USub(), inner):
                return self.is_float(inner)
            case ast.Call(ast.Name("min" | "max"), arguments):  # compiled, they give the widest type
                return any(map(self.is_float, arguments))
        return isinstance(node, ast.Call) and self._takes_floats(node)

    def _takes_floats(self, node: ast.Call) -> bool:
        called = self.value_of(node.func) if isinstance(node.func, (ast.Name, ast.Attribute)) else None
        return called is float or (_is_of_math(called) and not _is_among(called, _ON_INTEGERS))

    def _mark_floats(self, tree: ast.FunctionDef) -> None:
        self._mark(tree, False)
        reads = [node for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)]
        exact = {node.id for node in reads if not vars(node)["as_float"]}
        exact |= {getattr(node.target, "id", "") for node in ast.walk(tree) if isinstance(node, ast.AugAssign)}
        for node in ast.walk(tree):
            if isinstance(node, ast.Assign) and all(
                isinstance(t, ast.Name) and t.id not in exact for t in node.targets
            ):
                self._mark(node.value, True)

    def _widen_lists(self, tree: ast.FunctionDef) -> None:
        """A compiled list has items of one type, so `[0] * n` is made of floats if floats are later put in it."""
        stores = [node for node in ast.walk(tree) if isinstance(node, (ast.Assign, ast.AugAssign))]
        places = [(node.targets[0] if isinstance(node, ast.Assign) else node.target, node.value) for node in stores]
        items = {
            ast.unparse(at).partition("[")[0] for at, new in places if type(at) is ast.Subscript and self.is_float(new)
        }
        for value in (value for name, value in _bindings(tree) if value and name in items):
            for item in (item for node in ast.walk(value) if isinstance(node, ast.List) for item in node.elts):
                if isinstance(item, ast.Constant) and type(item.value) is int:
                    item.value = float(item.value)

    def _mark(self, node: ast.AST, as_float: bool) -> None:
        floats: Sequence[ast.expr] = ()
        match node:
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div() | ast.Pow(), right):
                as_float = as_float or self.is_float(node)
                floats = (left, right) if as_float else ()
            case ast.UnaryOp(ast.USub(), inner):
                floats = [inner] if as_float else []
            case ast.Call(function, arguments):
                passes_on = as_float and getattr(function, "id", "") in ("min", "max", "abs")
                floats = arguments * (passes_on or self._takes_floats(node))
            case ast.Compare(left, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()], [right]):
                floats = left, right
        vars(node)["as_float"] = as_float
        for child in ast.iter_child_nodes(node):
            self._mark(child, any(child is other for other in floats))

    def _follow(self, block: Sequence[ast.stmt], bound: set[str]) -> set[str]:
        """The names surely set after the block. Those that it may read unset are noted."""
        for statement in block:
            if isinstance(statement, ast.FunctionDef):
                continue
            heads = [child for child in ast.iter_child_nodes(statement) if not isinstance(child, ast.stmt)]
            nodes = [node for head in heads for node in ast.walk(head)]
            own = {node.target.id for node in nodes if isinstance(node, ast.NamedExpr)}
            local = [node.target for node in nodes if isinstance(node, ast.comprehension)]
            inner = {*_names(local, ast.Store), *(node.arg for node in nodes if isinstance(node, ast.arg))}
            self.maybe_unset |= (_names(heads, ast.Load) & self.bindings.keys()) - bound - own - inner
            after = bound | own | (_names(heads, ast.Store) - inner)
            if isinstance(statement, ast.If):
                after = self._follow(statement.body, after) & self._follow(statement.orelse, after)
            elif isinstance(statement, (ast.For, ast.While)):
                self._follow(statement.body, after)
                self._follow(statement.orelse, after := bound)
            elif isinstance(statement, ast.With):
                after = self._follow(statement.body, after)
            bound = set(self.bindings) | bound if isinstance(statement, _ENDS_BLOCK) else after
        return bound

    def is_unset_when_none(self, name: str) -> bool:
        """Whether None can stand for the variable's being unset."""
        nodes = (node for value in self.bindings.get(name, ()) if value is not None for node in ast.walk(value))
        return name in self.maybe_unset and not any(getattr(node, "value", 0) is None for node in nodes)


def _names(trees: Iterable[ast.AST], use: type) -> set[str]:
    return {
        node.id for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name) and type(node.ctx) is use
    }


def _bindings(tree: ast.FunctionDef) -> Iterator[tuple[str, ast.expr | None]]:
    """Each assignment to a variable, with the value given or the sequence that it is taken from."""
    for node in ast.walk(tree):
        match node:
            case ast.Assign(targets, value):
                for target in targets:
                    yield from _paired(target, value)
            case ast.AugAssign(target, _, value) | ast.AnnAssign(target, _, value) | ast.NamedExpr(target, value):
                yield from _paired(target, value)
            case ast.For(target, value) | ast.comprehension(target, value):
                yield from _paired(target, value)


def _paired(target: ast.expr, value: ast.expr | None) -> Iterator[tuple[str, ast.expr | None]]:
    if isinstance(target, ast.Name):
        yield target.id, value
    parts = getattr(target, "elts", ())
    values = value.elts if isinstance(value, ast.Tuple) and len(value.elts) == len(parts) else [value] * len(parts)
    for part, given in zip(parts, values, strict=True):
        yield from _paired(part, given)
