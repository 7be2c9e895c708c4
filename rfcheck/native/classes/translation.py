"""Rewrites an object's methods, and all that they call, as plain functions over one record.

Objects, functions, strings and flags are settled here, so that calls are direct and dead branches go. Only numbers,
arrays, and tuples and lists of them are left for run time.
"""

import ast
import builtins
import copy
import functools
import inspect
import itertools
import operator
import random
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from types import FunctionType, MethodType, ModuleType
from typing import Any, TypeVar

import numpy as np
from numba.extending import is_jitted

from rfcheck.native.captures import is_library
from rfcheck.native.classes import draws, forms, library
from rfcheck.native.classes.attributes import MISSING, Attributes, Item, Known, Slot, is_data
from rfcheck.native.classes.library import RECORD, Unsupported, call, charged
from rfcheck.native.classes.ranks import rank_of
from rfcheck.native.classes.record import OR_NONE
from rfcheck.native.classes.source import definition
from rfcheck.native.origins import origin_of_file
from rfcheck.native.user_code import NotCompilable

Function = TypeVar("Function", bound=Callable[..., Any])
Argument = Known | ast.expr

_SKIPPED: set[Any] = set()
_DTYPES = {int: np.int64, float: np.float64, bool: np.bool_}
_TESTS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
}
_REFUSED = (ast.Try, ast.Global, ast.Nonlocal, ast.Yield, ast.YieldFrom, ast.Delete, ast.JoinedStr, ast.Match)
_OPERATIONS = (ast.BinOp, ast.Compare, ast.Subscript, ast.Call)
_ENDLESS = 10**10  # of work in one step. Python then takes the step, where Ctrl-C is heard.
_WORK_PER_LIST = 80
_LARGEST_LITERAL = 2**63


def skipped_when_compiled(function: Function) -> Function:
    """Mark a function that only tidies its first argument, in ways that compiled code never needs."""
    _SKIPPED.add(function)
    return function


@dataclass
class Translation:
    """The functions of one object, each after those that it calls, and the objects that they name."""

    attributes: Attributes
    keys: tuple[str, ...] = ()  # a dict with just these keys is made a tuple in this order
    functions: list[tuple[ast.FunctionDef, str]] = field(default_factory=list)  # with the file of each
    scope: dict[str, Any] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)  # the record's field `line` indexes these
    _done: dict[Hashable, str | None] = field(default_factory=dict)
    _held: list[Any] = field(default_factory=list)  # so that no id is reused

    def name(self, value: Any) -> ast.expr:
        name = next((name for name, other in self.scope.items() if other is value), f"_global_{len(self.scope)}")
        self.scope[name] = value
        return ast.Name(name, ast.Load())

    def function(self, function: Known, settled: dict[str, Known], left: dict[str, int]) -> str:
        """The name of the function, with some parameters settled. Those `left`, with their ranks, follow the record."""
        key = (id(function.value), *((name, id(known.value)) for name, known in settled.items()))
        if key not in self._done:
            self._done[key] = None
            tree = _Rewriter(self, function, settled, left).rewrite()
            tree.name = self._done[key] = f"_function_{len(self.functions)}"
            self.functions.append((tree, function.value.__code__.co_filename))
            self._held.append((function, settled))
        if (name := self._done[key]) is None:
            raise Unsupported("it calls itself")
        return name


def _statement(text: str) -> ast.stmt:
    node = ast.parse(text).body[0]
    for inner in ast.walk(node):
        for name in inner._attributes:
            delattr(inner, name)
    return node


def _operations(node: ast.AST) -> int:
    return sum(isinstance(inner, _OPERATIONS) for inner in ast.walk(node))


class _Rewriter(ast.NodeTransformer):
    def __init__(
        self, translation: Translation, function: Known, settled: dict[str, Known], left: dict[str, int]
    ) -> None:
        self.left, self.ranks = left, dict(left)
        self.translation, self.function, self.settled = translation, function, dict(settled)
        self.member, self.name = translation.attributes.member, translation.name
        self.tree = definition(function.value)
        nodes = list(ast.walk(self.tree))
        self.stores = [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
        self.locals = {*self.stores, *(node.arg for node in nodes if isinstance(node, ast.arg))}
        self.locals |= {node.name for node in nodes[1:] if isinstance(node, ast.FunctionDef)}
        self.index_arrays: set[str] = set()
        self.temporaries = 0

    def rewrite(self) -> ast.FunctionDef:
        head: list[ast.stmt] = []
        for name in [name for name in self.settled if name in self.stores]:  # a parameter that is assigned to
            head.append(ast.Assign([ast.Name(name, ast.Store())], self.constant(self.settled.pop(name).value)))
        self.tree.args = ast.arguments([], [ast.arg(name) for name in (RECORD.id, *self.left)], None, [], [], None, [])
        self.tree.body, self.tree.decorator_list, self.tree.returns = head + self.block(self.tree.body), [], None
        return self.tree

    def visit(self, node: ast.AST) -> Any:
        try:
            if isinstance(node, _REFUSED):
                raise Unsupported(f"{type(node).__name__} is not supported")
            result = self.expression(node) if isinstance(node, ast.expr) else super().visit(node)
        except Unsupported as reason:
            if not hasattr(node, "lineno"):
                raise
            raise NotCompilable(f"{self.function.value.__code__.co_filename}, line {node.lineno}: {reason}") from None
        for new in result if isinstance(result, list) else [result]:
            ast.copy_location(new, node)
        return result

    # What is known at compile time.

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
        return Known(functools.partial(found.__func__, _Bound(owner)) if isinstance(found, MethodType) else found)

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

    # Expressions.

    def expression(self, node: ast.expr) -> ast.expr:
        found = self.find(node)
        if isinstance(found, Slot):
            return ast.Attribute(RECORD, found.name, ast.Load())
        if found is not None:
            return self.constant(found.value)
        if not self.rank(node) or not self.is_elementwise(node):
            return super().visit(node)
        operands: list[ast.expr] = []
        formula = self.formula(node, operands)
        return charged(
            call(self.name(forms.elementwise(ast.unparse(formula))), *operands), 55, 1 + _operations(formula) // 2
        )

    def rank(self, node: ast.AST) -> int:
        return rank_of(node, self.ranks, lambda inner: getattr(self.find(inner), "value", None))

    def is_elementwise(self, node: ast.expr) -> bool:
        match node:
            case ast.BinOp(_, operation) | ast.UnaryOp(operation) | ast.Compare(_, [operation]):
                return not isinstance(operation, (ast.MatMult, ast.Not, ast.Is, ast.IsNot, ast.In, ast.NotIn))
            case ast.Call(function, arguments, []):
                return library.ufunc_name(getattr(self.find(function), "value", None), len(arguments)) is not None
        return False

    def formula(self, node: ast.expr, operands: list[ast.expr]) -> ast.expr:
        """Arithmetic on arrays, with its operands taken out. numba's own loops for it are slow to compile."""
        if not self.rank(node) or not self.is_elementwise(node):
            operands.append(self.visit(node))
            return ast.Name(f"x{len(operands) - 1}", ast.Load())
        match node:
            case ast.BinOp(left, operation, right):
                return _binary(self.formula(left, operands), operation, self.formula(right, operands))
            case ast.UnaryOp(sign, operand):
                return ast.UnaryOp(sign, self.formula(operand, operands))
            case ast.Compare(left, tests, [right]):
                return ast.Compare(self.formula(left, operands), tests, [self.formula(right, operands)])
        name = library.ufunc_name(self.find(node.func).value, len(node.args))  # type: ignore[attr-defined, union-attr]
        return call(ast.Name(f"np.{name}"), *(self.formula(item, operands) for item in node.args))  # type: ignore[attr-defined]

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        if (owner := self.object(node.value)) is None:
            return self.generic_visit(node)
        return self.call(Known(getattr(type(owner.value), node.attr).fget), [owner], {})

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        if isinstance(node.slice, ast.Tuple) and any(map(self.is_index_array, node.slice.elts)):
            return charged(call(self.name(forms.gather()), self.visit(node.value), self.index(node.slice)))
        if ast.unparse(node.slice) == "::-1":
            return call(self.name(forms.backwards()), self.visit(node.value))
        if isinstance(found := self.find(node.value), Known) and isinstance(found.value, dict):
            raise Unsupported("it looks a key up in a dict")
        return self.generic_visit(node)

    def is_index_array(self, node: ast.expr) -> bool:
        """Whether it is evidently an array, as `np.arange(S)` is."""
        for inner in ast.walk(node):
            if getattr(inner, "attr", None) in ("arange", "indices") or getattr(inner, "id", None) in self.index_arrays:
                return True
        return isinstance(getattr(self.find(node), "value", None), np.ndarray)

    def index(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Tuple):
            return ast.Tuple([self.index(item) for item in node.elts], ast.Load())
        if not isinstance(node, ast.Slice):
            return self.visit(node)
        ends = [node.lower, node.upper, *([node.step] if node.step else [])]
        return call(self.name(slice), *(self.visit(end) if end else ast.Constant(None) for end in ends))

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        left, right = self.visit(node.left), self.visit(node.right)
        if isinstance(node.op, ast.MatMult):
            return library.product(left, right, self.name, "matmul")
        return _binary(left, node.op, right)

    def visit_Compare(self, node: ast.Compare) -> Any:
        if isinstance(node.ops[0], (ast.Is, ast.IsNot)) and isinstance(slot := self.find(node.left), Slot):
            left = ast.Attribute(RECORD, slot.name + OR_NONE, ast.Load())
            return ast.Compare(left, node.ops, [self.visit(other) for other in node.comparators])
        return self.generic_visit(node)

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        first, rest = self.find(node.values[0]), node.values[1:]
        if isinstance(first, Known):
            return self.visit(rest[0] if len(rest) == 1 else ast.BoolOp(node.op, rest))
        return self.generic_visit(node)

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        test = self.find(node.test)
        return (
            self.visit(node.body if test.value else node.orelse)
            if isinstance(test, Known)
            else self.generic_visit(node)
        )

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> Any:
        return self.generic_visit(ast.ListComp(node.elt, node.generators))

    def visit_Dict(self, node: ast.Dict) -> Any:
        values = {getattr(key, "value", None): value for key, value in zip(node.keys, node.values, strict=True)}
        if values.keys() != set(self.translation.keys) or not values:
            raise Unsupported("it makes a dict")
        return ast.Tuple([self.visit(values[key]) for key in self.translation.keys], ast.Load())

    def visit_Call(self, node: ast.Call) -> Any:
        function = self.find(node.func)
        if isinstance(function, Known) and function.value is dict and not node.args:
            keys: list[ast.expr | None] = [ast.Constant(item.arg) for item in node.keywords]
            return self.visit_Dict(ast.Dict(keys, [item.value for item in node.keywords]))
        if (
            isinstance(function, Known)
            and function.value is getattr
            and isinstance(name := self.find(node.args[1]), Known)
        ):
            return self.visit(ast.Attribute(node.args[0], name.value, ast.Load()))
        if isinstance(function, Known) and not _is_supplied(function.value):
            if any(item.arg is None for item in node.keywords) or any(isinstance(a, ast.Starred) for a in node.args):
                raise Unsupported("it unpacks arguments with * or **")
            keywords = {item.arg or "": self.argument(item.value) for item in node.keywords}
            return self.call(function, [self.argument(argument) for argument in node.args], keywords)
        node.args = [self.visit(argument) for argument in node.args]
        node.keywords = [ast.keyword(item.arg, self.visit(item.value)) for item in node.keywords]
        if isinstance(function, Known):
            return library.function_call(function.value, node, self.name)
        if not isinstance(node.func, ast.Attribute):
            return ast.Call(self.visit(node.func), node.args, node.keywords)
        is_generator, receiver = self.is_generator(node.func.value), self.visit(node.func.value)
        if is_generator or node.func.attr in draws.METHODS:
            return library.draw_call(receiver, node.func.attr, node, self.name)
        plain = ast.Call(ast.Attribute(receiver, node.func.attr, ast.Load()), node.args, node.keywords)
        return library.method_call(receiver, node.func.attr, node, self.name) or charged(plain)

    def is_generator(self, node: ast.expr) -> bool:
        return isinstance(getattr(self.find(node), "value", None), np.random.Generator)

    def argument(self, node: ast.expr) -> Argument:
        found = self.find(node)
        if isinstance(found, Known) and _is_settled(found.value):
            return found
        rank, rewritten = self.rank(node), self.visit(node)
        vars(rewritten)["rank"] = rank
        return rewritten

    def call(self, function: Known, arguments: list[Argument], keywords: dict[str, Argument]) -> ast.expr:
        """A call of Python code, which is translated in its turn."""
        value = function.value
        if isinstance(value, MethodType):
            return self.call(Known(value.__func__), [self.part(function, "__self__"), *arguments], keywords)
        if isinstance(value, functools.partial):
            given = [self.part(function, "args", Item(index)) for index in range(len(value.args))]
            named = {name: self.part(function, "keywords", Item(name)) for name in value.keywords}
            return self.call(self.part(function, "func"), given + arguments, named | keywords)  # type: ignore[arg-type]
        if is_jitted(value):  # numba froze its globals when it was first called
            return self.call(Known(value.py_func), arguments, keywords)
        if isinstance(value, type) or not callable(value) or is_library(value):
            raise Unsupported(f"it calls {getattr(value, '__name__', 'what is no function')}")
        if not isinstance(value, FunctionType):
            if not isinstance(method := type(value).__call__, FunctionType):
                raise Unsupported(f"it calls a {type(value).__name__}")
            return self.call(Known(method), [function, *arguments], keywords)
        if value in _SKIPPED:
            return self.passed(arguments[0])
        signature = inspect.signature(value, follow_wrapped=False)
        if any(item.kind in (item.VAR_POSITIONAL, item.VAR_KEYWORD) for item in signature.parameters.values()):
            raise Unsupported(f"it calls {value.__name__}, which takes * or ** arguments")
        try:
            given_by_name = signature.bind(*arguments, **keywords).arguments
        except TypeError as error:
            raise Unsupported(str(error)) from None
        bound = {
            name: given_by_name[name] if name in given_by_name else self.default(function, name)
            for name in signature.parameters
        }
        settled = {name: item for name, item in bound.items() if isinstance(item, Known) and _is_settled(item.value)}
        left = {name: self.passed(item) for name, item in bound.items() if name not in settled}
        ranks = {name: getattr(item, "rank", 0) for name, item in left.items()}
        return call(ast.Name(self.translation.function(function, settled, ranks), ast.Load()), RECORD, *left.values())

    def passed(self, argument: Argument) -> ast.expr:
        return self.constant(argument.value) if isinstance(argument, Known) else argument

    def default(self, function: Known, name: str) -> Argument:
        code = function.value.__code__
        position = code.co_varnames.index(name) - code.co_argcount
        return self.part(
            function, *(("__defaults__", Item(position)) if position < 0 else ("__kwdefaults__", Item(name)))
        )

    def part(self, owner: Known, *steps: str | Item) -> Argument:
        for step in steps[:-1]:
            owner = Known(getattr(owner.value, str(step)), owner.path and (*owner.path, step))
        found = self.member(owner, steps[-1])
        if isinstance(found, Slot):
            return ast.Attribute(RECORD, found.name, ast.Load())
        return found.value.known if isinstance(found.value, _Bound) else found

    # Statements.

    def block(self, statements: Sequence[ast.stmt]) -> list[ast.stmt]:
        """The statements rewritten, after one that counts their work."""
        rewritten = self.statements(statements)
        own = [getattr(node, "test", getattr(node, "iter", node)) for node in rewritten]
        lists = sum(isinstance(inner, (ast.List, ast.ListComp)) for node in own for inner in ast.walk(node))
        declared = sum(getattr(inner, "work", 0) for node in own for inner in ast.walk(node))
        work = 1 + sum(map(_operations, own)) // 5 + _WORK_PER_LIST * lists + declared
        return [_statement(f"_store(_record, 'work', _record.work + {work})"), *rewritten]

    def statements(self, statements: Sequence[ast.stmt]) -> list[ast.stmt]:
        rewritten: list[ast.stmt] = []
        filename, lines = self.function.value.__code__.co_filename, self.translation.lines
        for statement in statements:
            if origin_of_file(filename) != "rfcheck" or not lines:
                rewritten.append(_statement(f"_store(_record, 'line', {len(lines)})"))
                lines.append(f"{filename}, line {statement.lineno}")
            result = self.visit(statement)
            rewritten += result if isinstance(result, list) else [result]
            if rewritten and isinstance(rewritten[-1], (ast.Return, ast.Raise)):
                break
        return rewritten

    def visit_Expr(self, node: ast.Expr) -> Any:
        return [] if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_Return(self, node: ast.Return) -> Any:
        return ast.Return(node.value and self.visit(node.value))

    def visit_Raise(self, node: ast.Raise) -> Any:
        return _statement("raise _Failed")

    def visit_Assert(self, node: ast.Assert) -> Any:
        return ast.If(ast.UnaryOp(ast.Not(), self.visit(node.test)), [_statement("raise _Failed")], [])

    def visit_With(self, node: ast.With) -> Any:
        for item in node.items:
            if getattr(self.find(getattr(item.context_expr, "func", RECORD)), "value", None) is not np.errstate:
                raise Unsupported("only `with np.errstate` is supported")
        return self.statements(node.body)

    def visit_If(self, node: ast.If) -> Any:
        if isinstance(node.test, ast.Compare) and isinstance(named := node.test.left, ast.NamedExpr):  # numba loses it
            node.test.left = ast.Name(named.target.id, ast.Load())
            return self.statements([ast.copy_location(ast.Assign([named.target], named.value), node), node])
        if isinstance(test := self.find(node.test), Known):
            return self.statements(node.body if test.value else node.orelse)
        return ast.If(self.visit(node.test), self.block(node.body), node.orelse and self.block(node.orelse))

    def visit_While(self, node: ast.While) -> Any:
        guard = _statement(f"if _record.work > {_ENDLESS}: raise _Failed")
        return ast.While(self.visit(node.test), [guard, *self.block(node.body)], self.statements(node.orelse))

    def visit_For(self, node: ast.For) -> Any:
        items = self.find(node.iter)
        if (
            not isinstance(items, Known)
            or not isinstance(items.value, (tuple, list))
            or (items.value and is_data(items.value))
        ):
            self.guess(node.target, max(self.rank(node.iter) - 1, 0))
            return ast.For(node.target, self.visit(node.iter), self.block(node.body), self.statements(node.orelse))
        if any(isinstance(inner, (ast.Break, ast.Continue)) for inner in ast.walk(node)):
            raise Unsupported("it leaves a loop over objects early")
        unrolled = []
        for index in range(len(items.value)):
            unrolled += self.unpack(node.target, self.member(items, Item(index)))
            unrolled += self.statements(copy.deepcopy(node.body))
        return unrolled + self.statements(node.orelse)

    def unpack(self, target: ast.expr, item: Known | Slot) -> list[ast.stmt]:
        if isinstance(item, Slot):
            return [ast.Assign([target], ast.Attribute(RECORD, item.name, ast.Load()))]
        if isinstance(target, ast.Name):
            self.settled[target.id] = item
            return []
        parts = enumerate(getattr(target, "elts", ()))
        return [line for index, part in parts for line in self.unpack(part, self.member(item, Item(index)))]

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        return [] if node.value is None else self.visit_Assign(ast.Assign([node.target], node.value))

    def visit_Assign(self, node: ast.Assign) -> Any:
        target, value = node.targets[0], node.value
        pairs = [(target, value)]
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple) and len(target.elts) == len(value.elts):
            pairs = list(zip(target.elts, value.elts, strict=True))
        for place, given in [*pairs, *((other, value) for other in node.targets[1:])]:
            self.guess(place, self.rank(given))
        if len(node.targets) == 1:
            pairs = [(place, given) for place, given in pairs if not self.settles(place, given)]
            if len(pairs) == 1 and not isinstance(pairs[0][0], (ast.Tuple, ast.List)):
                return self.assign(pairs[0][0], self.given(*pairs[0]), _is_fresh(pairs[0][1]))
            held = [self.hold(self.given(place, given)) for place, given in pairs]
            stores = [
                self.assign(place, name, _is_fresh(given))
                for (place, given), (_, name) in zip(pairs, held, strict=True)
            ]
            return [line for line, _ in held] + [line for lines in stores for line in lines]
        line, name = self.hold(self.visit(value))
        return [line, *(store for place in node.targets for store in self.assign(place, name, False))]

    def guess(self, target: ast.expr, rank: int) -> None:
        for name in [target, *getattr(target, "elts", ())]:
            if isinstance(name, ast.Name):
                self.ranks[name.id] = rank

    def settles(self, target: ast.expr, value: ast.expr) -> bool:
        """Whether this gives a name to an object, for good."""
        if not isinstance(target, ast.Name):
            return False
        if self.is_index_array(value):
            self.index_arrays.add(target.id)
        known = self.object(value)
        if known is None or self.stores.count(target.id) > 1:
            return False
        self.settled[target.id] = known
        return True

    def given(self, target: ast.expr, value: ast.expr) -> ast.expr:
        if isinstance(target, ast.Attribute) and isinstance(value, ast.List) and not value.elts:
            held = self.visit(ast.Attribute(target.value, target.attr, ast.Load()))  # its slice has the right type
            return ast.Subscript(held, ast.Slice(None, ast.Constant(0)), ast.Load())
        return self.visit(value)

    def hold(self, value: ast.expr) -> tuple[ast.stmt, ast.expr]:
        self.temporaries += 1
        name = f"_held_{self.temporaries}"
        return ast.Assign([ast.Name(name, ast.Store())], value), ast.Name(name, ast.Load())

    def assign(self, target: ast.expr, value: ast.expr, is_fresh: bool) -> list[ast.stmt]:
        if isinstance(target, ast.Name):
            return [ast.Assign([target], value)]
        if isinstance(target, (ast.Tuple, ast.List)):
            names = [self.hold(value)[1].id for _ in target.elts]  # type: ignore[attr-defined]
            line = ast.Assign([ast.Tuple([ast.Name(name, ast.Store()) for name in names], ast.Store())], value)
            parts = zip(target.elts, names, strict=True)
            return [line, *(s for part, name in parts for s in self.assign(part, ast.Name(name, ast.Load()), False))]
        if not isinstance(target, (ast.Attribute, ast.Subscript)):
            raise Unsupported("it assigns to a starred name")
        if (slot := self.slot(target)) is not None:
            return [ast.Expr(call(ast.Name("_store", ast.Load()), RECORD, ast.Constant(slot.name), value))]
        if isinstance(target, ast.Attribute):
            return [ast.Assign([ast.Attribute(self.visit(target.value), target.attr, ast.Store())], value)]
        place = self.visit(target.value), self.index(target.slice)
        return [ast.Expr(call(self.name(forms.assignment(is_fresh)), *place, charged(value, 0)))]

    def slot(self, target: ast.Attribute | ast.Subscript) -> Slot | None:
        """The field that is assigned to, or None for a part of a run-time value."""
        if (owner := self.object(target.value)) is None:
            return None
        key = Known(target.attr) if isinstance(target, ast.Attribute) else self.find(target.slice)
        if owner.path is None or not isinstance(key, Known):
            raise Unsupported("it changes a dict, or an object that all runs share")
        if isinstance(target, ast.Subscript):
            return self.member(owner, Item(key.value), is_assigned=True)  # type: ignore[return-value]
        if self.attribute(owner, target.attr) is None:
            raise Unsupported("it assigns to a property")
        return self.member(owner, target.attr, is_assigned=True)  # type: ignore[return-value]

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        target, loaded = node.target, copy.deepcopy(node.target)
        loaded.ctx = ast.Load()
        is_array, value = self.rank(loaded) or self.rank(node.value), self.visit(node.value)

        def update(name: Any) -> ast.stmt:
            if not is_array:
                return ast.AugAssign(ast.Name(name.id, ast.Store()), node.op, value)
            symbol = ast.unparse(ast.BinOp(RECORD, node.op, RECORD)).split()[1]
            updated = call(self.name(forms.update(symbol)), ast.Name(name.id, ast.Load()), value)
            return ast.Assign([ast.Name(name.id, ast.Store())], charged(updated, 30, 2))

        if isinstance(target, ast.Name):
            return update(target)
        if isinstance(target, ast.Attribute) or self.object(target.value) is not None:
            self.slot(target)
            line, name = self.hold(self.visit(loaded))
            return [line, update(name), *self.assign(target, name, True)]
        (first, array), (second, index) = self.hold(self.visit(target.value)), self.hold(self.index(target.slice))
        is_gathered = isinstance(target.slice, ast.Tuple) and any(map(self.is_index_array, target.slice.elts))
        third, item = self.hold(
            call(self.name(forms.gather()), array, index) if is_gathered else ast.Subscript(array, index, ast.Load())
        )
        store = ast.Expr(call(self.name(forms.assignment(True)), array, index, item))
        return [first, second, third, update(item), store]


@dataclass(frozen=True)
class _Bound:
    """The `self` of a call through `super()`."""

    known: Known


def _binary(left: ast.expr, operation: ast.operator, right: ast.expr) -> ast.expr:
    if isinstance(operation, ast.Pow):  # a compiled power of integers would wrap, or round to 0
        left = ast.BinOp(left, ast.Mult(), ast.Constant(1.0))
    return ast.BinOp(left, operation, right)


def _is_fresh(node: ast.expr) -> bool:
    """Whether its value cannot be a view of another array."""
    name = getattr(getattr(node, "func", None), "attr", None)
    return isinstance(node, (ast.BinOp, ast.Compare)) or name in (*forms.REDUCTIONS, "minimum", "maximum", "where")


def _is_settled(value: Any) -> bool:
    return isinstance(value, bool) or not is_data(value)


def _is_supplied(function: Any) -> bool:
    """Whether numba compiles calls to it as they are."""
    if is_jitted(function):
        return origin_of_file(function.py_func.__code__.co_filename) == "rfcheck"
    owner = getattr(function, "__self__", None)
    if isinstance(owner, (list, dict, set)) or function is MISSING:
        return False
    return is_library(function) or isinstance(owner, (ModuleType, random.Random)) or function is itertools.product
