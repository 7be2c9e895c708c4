"""Rewrites expressions, and through their calls, the functions that they call."""

import ast
import functools
import inspect
import itertools
import random
from collections.abc import Callable
from types import FunctionType, MethodType, ModuleType
from typing import Any, TypeVar

import numpy as np
from numba.extending import is_jitted

from rfcheck.native.captures import is_library
from rfcheck.native.classes import forms, library, python_arithmetic
from rfcheck.native.classes.attributes import MISSING, Item, Known, Slot, is_data
from rfcheck.native.classes.generators import family_of
from rfcheck.native.classes.library import RECORD, Unsupported, call, charged
from rfcheck.native.classes.lookup import Bound, Hint, Lookup
from rfcheck.native.classes.record import OR_NONE
from rfcheck.native.origins import origin_of_file
from rfcheck.native.user_code import NotCompilable, describe

Function = TypeVar("Function", bound=Callable[..., Any])
Argument = Known | ast.expr

_SKIPPED: set[Any] = set()
_REFUSED = (ast.Try, ast.Global, ast.Nonlocal, ast.Yield, ast.YieldFrom, ast.Delete, ast.JoinedStr, ast.Match)
_OPERATIONS = (ast.BinOp, ast.Compare, ast.Subscript, ast.Call)


def skipped_when_compiled(function: Function) -> Function:
    """Mark a function that only checks and tidies its first argument. Compiled code just makes an array of a list."""
    _SKIPPED.add(function)
    return function


def count_operations(node: ast.AST) -> int:
    return sum(isinstance(inner, _OPERATIONS) for inner in ast.walk(node))


class Expressions(Lookup, ast.NodeTransformer):
    def visit(self, node: ast.AST) -> Any:
        try:
            if isinstance(node, _REFUSED):
                raise Unsupported(f"{type(node).__name__} is not supported")
            result = self.expression(node) if isinstance(node, ast.expr) else super().visit(node)
        except (Unsupported, AttributeError, TypeError, ValueError, LookupError) as reason:  # text that nobody foresaw
            if not hasattr(node, "lineno"):
                raise
            raise NotCompilable(f"{self.function.value.__code__.co_filename}, line {node.lineno}: {reason}") from None
        for new in result if isinstance(result, list) else [result]:
            ast.copy_location(new, node)
        return result

    def expression(self, node: ast.expr) -> ast.expr:
        found = self.find(node)
        if isinstance(found, Slot):
            if hasattr(node, "lineno"):
                place = f"{self.function.value.__code__.co_filename}, line {node.lineno}"
                self.translation.attributes.places.setdefault(found.name, place)
            return ast.Attribute(RECORD, found.name, ast.Load())
        if found is not None:
            return self.constant(found.value)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and node.id in self.unset:
            return call(self.name(forms.present), node)
        if not self.rank(node) or not self.is_elementwise(node):
            return super().visit(node)
        operands: list[ast.expr] = []
        formula = self.formula(node, operands, node)
        return charged(
            call(self.name(forms.elementwise(ast.unparse(formula))), *operands), 55, 1 + count_operations(formula) // 2
        )

    def is_elementwise(self, node: ast.expr) -> bool:
        match node:
            case ast.BinOp(_, operation) | ast.UnaryOp(operation) | ast.Compare(_, [operation]):
                return not isinstance(operation, (ast.MatMult, ast.Not, ast.Is, ast.IsNot, ast.In, ast.NotIn))
            case ast.Call(function, arguments, []):
                return library.ufunc_name(self.value(function), len(arguments)) is not None
        return False

    def formula(self, node: ast.expr, operands: list[ast.expr], root: ast.expr | None = None) -> ast.expr:
        """Arithmetic on arrays, with its operands taken out. numba's own loops for it are slow to compile."""
        is_inner = self.translation.is_narrow and node is not root  # NumPy rounds or wraps after each operation
        if is_inner or not self.rank(node) or not self.is_elementwise(node):
            operands.append(self.visit(node))
            return ast.Name(f"x{len(operands) - 1}", ast.Load())
        match node:
            case ast.BinOp(left, operation, right):
                return ast.BinOp(self.formula(left, operands), operation, self.formula(right, operands))
            case ast.UnaryOp(sign, operand):
                return ast.UnaryOp(sign, self.formula(operand, operands))
            case ast.Compare(left, tests, [right]):
                return ast.Compare(self.formula(left, operands), tests, [self.formula(right, operands)])
        name = library.ufunc_name(self.find(node.func).value, len(node.args))  # type: ignore[attr-defined, union-attr]
        return call(ast.Name(f"np.{name}"), *(self.formula(item, operands) for item in node.args))  # type: ignore[attr-defined]

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        if (owner := self.object(node.value)) is None:
            if node.attr in library.UNSAFE:
                raise Unsupported(f"it uses .{node.attr}")
            return self.generic_visit(node)
        return self.call(Known(getattr(type(owner.value), node.attr).fget), [owner], {})

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        if ast.unparse(node.slice) == "...":
            return self.visit(node.value)
        if self.gathers(node.slice):
            return charged(call(self.name(forms.gather()), self.visit(node.value), self.index(node.slice)))
        if ast.unparse(node.slice) == "::-1":
            return call(self.name(forms.backwards()), self.visit(node.value))
        if isinstance(found := self.find(node.value), Known) and isinstance(found.value, dict):
            raise Unsupported("it looks a key up in a dict")
        return self.generic_visit(node)

    def gathers(self, index: ast.expr) -> bool:
        """Whether the index may hold an array."""
        parts = [part for part in getattr(index, "elts", [index]) if not isinstance(part, ast.Slice)]
        return any(self.rank(part) or self.is_index_array(part) for part in parts)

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
        careful, left, right = self.careful(node, False), self.visit(node.left), self.visit(node.right)
        if isinstance(node.op, ast.MatMult):
            return library.product(left, right, self.name, "matmul")
        return call(careful, left, right) if careful else ast.BinOp(left, node.op, right)

    def careful(self, node: ast.BinOp, in_place: bool) -> ast.expr | None:
        """The function to call for this operation, if the machine's own could differ from Python's."""
        symbol, is_plain = python_arithmetic.SYMBOLS[type(node.op)], self.variables.is_plain(node)
        has_float = self.variables.is_float(node.left) or self.variables.is_float(node.right)
        cannot_fail = symbol in ("/", "//", "%") and isinstance(node.right, ast.Constant) and node.right.value
        if cannot_fail or not python_arithmetic.needs_care(symbol, is_plain=is_plain, has_float=has_float):
            return None
        return self.name(python_arithmetic.operation(symbol, is_plain, getattr(node, "as_float", False), in_place))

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
        if isinstance(function, Known) and (family := family_of(getattr(function.value, "__self__", None))):
            generator = self.shared_generator(function.value.__self__)
            return library.draw_call(generator, family, function.value.__name__, node, self.name)
        if isinstance(function, Known):
            return library.function_call(function.value, node, self.name)
        if not isinstance(node.func, ast.Attribute):
            return ast.Call(self.visit(node.func), node.args, node.keywords)
        family, receiver = self.family(node.func.value), self.visit(node.func.value)
        if family is not None:
            return library.draw_call(receiver, family, node.func.attr, node, self.name)
        if node.func.attr in library.UNSAFE:
            raise Unsupported(f"it calls .{node.func.attr}")
        plain = ast.Call(ast.Attribute(receiver, node.func.attr, ast.Load()), node.args, node.keywords)
        return library.method_call(receiver, node.func.attr, node, self.name) or charged(plain)

    def shared_generator(self, generator: Any) -> ast.expr:
        """The run's own generator, which stands in for the one behind `np.random.rand` or `random.random`."""
        own, root = None, Known(self.translation.attributes.used, ())
        for function, name in (np.random.rand, "numpy_generator"), (random.random, "standard_generator"):
            own = self.member(root, name) if generator is getattr(function, "__self__", None) else own
        if not isinstance(own, Slot):
            raise Unsupported("it draws from a generator that all runs share")
        return ast.Attribute(RECORD, own.name, ast.Load())

    def argument(self, node: ast.expr) -> Argument:
        found = self.find(node)
        if isinstance(found, Known) and _is_settled(found.value):
            return found
        hint, rewritten = Hint(self.rank(node), self.variables.is_plain(node), self.family(node)), self.visit(node)
        vars(rewritten)["hint"] = hint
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
            return call(self.name(forms.as_array()), self.passed(arguments[0]))
        signature = inspect.signature(value, follow_wrapped=False)
        if any(item.kind in (item.VAR_POSITIONAL, item.VAR_KEYWORD) for item in signature.parameters.values()):
            raise NotCompilable(f"{describe(value)} takes * or ** arguments")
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
        hints = {
            name: getattr(item, "hint", Hint(is_plain=isinstance(item, ast.Constant))) for name, item in left.items()
        }
        return call(ast.Name(self.translation.function(function, settled, hints), ast.Load()), RECORD, *left.values())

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
        return found.value.known if isinstance(found.value, Bound) else found


def _is_settled(value: Any) -> bool:
    return isinstance(value, bool) or not is_data(value)


def _is_supplied(function: Any) -> bool:
    """Whether numba compiles calls to it as they are."""
    if is_jitted(function):
        return origin_of_file(function.py_func.__code__.co_filename) == "rfcheck"
    owner = getattr(function, "__self__", None)
    if isinstance(owner, (list, dict, set)) or function is MISSING:
        return False
    return (
        is_library(function)
        or isinstance(owner, ModuleType)
        or family_of(owner) is not None
        or function is itertools.product
    )
