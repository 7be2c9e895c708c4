"""Translates expressions. Each is evaluated into variables of its own, in Python's order."""

import ast
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numba import types

from rfcheck.native.compiler import loops, numpy_functions, operators, prelude, scalars, sequences, subscripts
from rfcheck.native.compiler.kinds import (
    NONE,
    Array,
    Generator,
    Iteration,
    Known,
    List,
    Namespace,
    Number,
    Raises,
    Unsupported,
    Value,
    View,
    constant,
    misfit,
)
from rfcheck.native.compiler.lookups import Bound, Frame, Getter, find_attribute, find_name
from rfcheck.native.compiler.objects import FixedList, Item, Objects
from rfcheck.native.compiler.python_functions import truth
from rfcheck.native.compiler.writer import Junction, Writer, read
from rfcheck.native.structs import StructType

RESULT = "<result>"  # the name under which a value passes a junction


@dataclass(frozen=True)
class Closure:
    """A function that is written inside another."""

    node: ast.FunctionDef | ast.Lambda
    frame: Frame


class Expressions(ABC):
    def __init__(self, writer: Writer, objects: Objects) -> None:
        self.writer, self.objects = writer, objects
        self.frames: list[Frame] = []

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    @abstractmethod
    def locate(self, node: Any) -> None: ...

    @abstractmethod
    def call(self, function: Value, arguments: Sequence[Value], keywords: dict[str, Value] | None = None) -> Value: ...

    @abstractmethod
    def call_as_written(self, node: ast.Call) -> Value: ...

    @abstractmethod
    def comprehension(self, node: ast.ListComp | ast.GeneratorExp) -> Value: ...

    @abstractmethod
    def assign(self, target: ast.expr, value: Value) -> None: ...

    def value(self, node: ast.expr) -> Value:
        return loops.made(self.writer, self.lazy(node))

    def operand(self, node: ast.expr) -> Value:
        """Its value, which must not be None at run time."""
        return self.writer.present(self.value(node))

    def lazy(self, node: ast.expr) -> Value:
        """Its value, or an array that is not made yet."""
        writer = self.writer
        self.locate(node)
        match node:
            case ast.Constant(value):
                return self.objects.lifted(value)
            case ast.Name(name):
                return find_name(self.objects, self.frame, name)
            case ast.Attribute(ast.Call(ast.Name("super"), []), name):
                owner = find_name(self.objects, self.frame, next(iter(self.frame.names)))
                return self.attribute(owner, name, constant(find_name(self.objects, self.frame, "__class__")))
            case ast.Attribute(owner, name):
                return self.attribute(self.operand(owner), name)
            case ast.Subscript(owner, index):
                return self.item(self.operand(owner), self.value(index))
            case ast.Slice(lower, upper, step):
                return slice(*(NONE if end is None else self.operand(end) for end in (lower, upper, step)))
            case ast.Tuple(items):
                return self.items(items)
            case ast.List(items):
                return sequences.of_items(writer, self.items(items), node)
            case ast.Dict(keys, values) if None not in keys:
                return {
                    constant(self.value(key)): self.value(one)
                    for key, one in zip(filter(None, keys), values, strict=True)
                }
            case ast.BinOp(left, operation, right):
                return self.binary(type(operation), *(writer.present(self.lazy(side)) for side in (left, right)))
            case ast.UnaryOp(ast.Not(), inner):
                return operators.negated(writer, self.test(inner))
            case ast.UnaryOp(ast.USub() | ast.Invert() as operation, inner):
                return operators.unary(writer, type(operation), writer.present(self.lazy(inner)))
            case ast.Compare(left, tests, others):
                return self.comparison(self.lazy(left) if len(tests) == 1 else self.value(left), tests, others)
            case ast.BoolOp():
                return self.short_circuit(node, node.values, self.value)
            case ast.IfExp(test, yes, no):
                return self.either(node, self.test(test), partial(self.value, yes), partial(self.value, no))
            case ast.NamedExpr(target, inner) if self.frame.returns is not None:
                self.assign(target, value := self.value(inner))
                return value
            case ast.Call():
                return self.call_as_written(node)
            case ast.ListComp():
                return self.comprehension(node)
            case ast.Lambda():
                return Closure(node, self.frame)
        raise Unsupported(f"{type(node).__name__} is not compiled")

    def items(self, nodes: list[ast.expr], evaluate: Callable[[ast.expr], Value] | None = None) -> tuple[Value, ...]:
        """With each starred tuple spread out."""
        values: list[Value] = []
        for node in nodes:
            if not isinstance(node, ast.Starred):
                values.append((evaluate or self.value)(node))
            elif isinstance(spread := self.operand(node.value), tuple):
                values += spread
            else:
                raise misfit(spread, "a tuple after *")
        return tuple(values)

    def test(self, node: ast.expr) -> Known | Number:
        if isinstance(node, ast.BoolOp):
            return self.short_circuit(node, node.values, self.test)
        return truth(self.writer, self.value(node))

    def short_circuit(self, node: ast.BoolOp, parts: list[ast.expr], evaluate: Callable[[ast.expr], Value]) -> Value:
        first = evaluate(parts[0])
        if len(parts) == 1:
            return first
        test, rest = truth(self.writer, first), partial(self.short_circuit, node, parts[1:], evaluate)
        if isinstance(node.op, ast.And):
            return self.either(parts[1], test, rest, lambda: first)
        return self.either(parts[1], test, lambda: self.writer.present(first), rest)

    def either(self, node: ast.AST, test: Value, yes: Callable[[], Value], no: Callable[[], Value]) -> Value:
        """Translate both ways, unless the test is known, and give the value of the one that is taken."""
        if isinstance(test, Known):
            return yes() if test.value else no()
        writer, frame, junction, before = self.writer, self.frame, Junction(self.writer), self.frame.names
        for header, way in (f"if {test.code}:", yes), ("else:", no):
            frame.names = dict(before)
            with writer.block(header):
                self.locate(node)
                if not frame.is_prelude:
                    writer.note_branch((node, way is yes))
                result = way()
                junction.arrive({**frame.names, RESULT: result})
        frame.names = junction.names()
        return read(frame.names.pop(RESULT))

    def attribute(self, owner: Value, name: str, after: type | None = None) -> Value:
        match owner:
            case Known() if owner != NONE:
                found = find_attribute(self.objects, owner, name, after)
                return self.call(found.function, [owner]) if isinstance(found, Getter) else found
            case Namespace(members):
                if name not in members:
                    raise Raises
                return members[name]
            case View(code, struct) if (kind := struct.field(name)[0]) is not None:
                return of_numba_type(self.writer.let(f"{code}.{name}", 0), kind)
            case Array() if name in numpy_functions.ATTRIBUTES:
                return numpy_functions.ATTRIBUTES[name](self.writer, owner)
            case Array() | List() | Generator() | Number() if name == "item" or not isinstance(owner, Number):
                return Bound(name, owner)
        raise misfit(owner, f"an object that has .{name}")

    def index(self, index: Value) -> Value:
        """For an array, in which a list stands for an array."""
        if type(index) is tuple:
            return tuple(self.index(FixedList(part) if type(part) is tuple else part) for part in index)
        if isinstance(index, (List, FixedList)):
            return sequences.as_array(self.writer, index)
        return self.writer.present(index)

    def item(self, owner: Value, index: Value) -> Value:
        writer = self.writer
        match owner, index:
            case Array(), _:
                return subscripts.get(writer, owner, self.index(index))
            case (Known(found), Known(key)) if type(found) is dict:
                return self.objects.member(owner, Item(key))
            case (dict() | tuple(), Known(key)):
                return owner[key]
            case tuple(), slice():
                return type(owner)(owner[slice(*constant((index.start, index.stop, index.step)))])
            case (List() | Iteration(), slice(start=Known(None), stop=Known(None), step=Known(-1))):
                items = self.call(Known(reversed), [owner])
                return self.call(Known(list), [items]) if isinstance(owner, List) else items
            case List(), slice(step=Known(None)):
                return self.call(Known(prelude.sliced), [owner, index.start, index.stop])
            case (tuple() | List() | Iteration(is_range=True), _):
                items = sequences.iteration(writer, owner)
                return items.at(scalars.checked_index(writer, writer.present(index), items.length))
            case Known(dict()), _:
                raise Unsupported("it uses a dict with keys that are not fixed")
        raise misfit(owner, "an array, a tuple or a list")

    def binary(self, operation: type, left: Value, right: Value) -> Value:
        if operation is ast.Mult and isinstance(left, List):
            return self.call(Known(prelude.repeated), [left, right])
        return operators.binary(self.writer, operation, left, right)

    def comparison(self, left: Value, tests: list[ast.cmpop], others: list[ast.expr]) -> Value:
        right = self.value(others[0])
        if isinstance(tests[0], (ast.In, ast.NotIn)) and isinstance(left, Number):
            result = self.call(Known(prelude.is_in), [left, right, Known(isinstance(tests[0], ast.In))])
        else:
            result = operators.compared(self.writer, type(tests[0]), left, right)
        if len(tests) == 1:
            return result
        rest = partial(self.comparison, right, tests[1:], others[1:])
        return self.either(others[1], truth(self.writer, result), rest, lambda: result)


def of_numba_type(code: str, kind: Any) -> Value:
    """A field of a struct."""
    if isinstance(kind, StructType):
        return View(code, kind)
    if isinstance(kind, types.Array):
        return Array(code, np.dtype(str(kind.dtype)).type, kind.ndim, is_writeable=kind.mutable)
    return Number.of(code, {types.float64: float, types.int64: int, types.boolean: bool}[kind])
