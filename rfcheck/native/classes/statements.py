"""Rewrites statements, and adds those that count work and note the line."""

import ast
from collections.abc import Sequence
from typing import Any

import numpy as np

from rfcheck.native.classes import forms, python_arithmetic
from rfcheck.native.classes.attributes import Item, Known, Slot, is_data
from rfcheck.native.classes.expressions import Expressions, count_operations
from rfcheck.native.classes.library import RECORD, Unsupported, call, charged
from rfcheck.native.classes.source import copied
from rfcheck.native.origins import origin_of_file

_ENDLESS = 10**10  # of work in one step. Python then takes the step, where Ctrl-C is heard.
_WORK_PER_LIST = 80


def _statement(text: str) -> ast.stmt:
    node = ast.parse(text).body[0]
    for inner in ast.walk(node):
        for name in inner._attributes:
            delattr(inner, name)
    return node


class Rewriter(Expressions):
    def rewrite(self) -> ast.FunctionDef:
        head: list[ast.stmt] = [_statement(f"{name} = None") for name in self.unset]
        for name in [name for name in self.settled if name in self.stores]:  # a parameter that is assigned to
            head.append(ast.Assign([ast.Name(name, ast.Store())], self.constant(self.settled.pop(name).value)))
        self.tree.args = ast.arguments([], [ast.arg(name) for name in (RECORD.id, *self.left)], None, [], [], None, [])
        self.tree.body, self.tree.decorator_list, self.tree.returns = head + self.block(self.tree.body), [], None
        return self.tree

    def block(self, statements: Sequence[ast.stmt]) -> list[ast.stmt]:
        """The statements rewritten, after one that counts their work."""
        rewritten = self.statements(statements)
        own = [getattr(node, "test", getattr(node, "iter", node)) for node in rewritten]
        lists = sum(isinstance(inner, (ast.List, ast.ListComp)) for node in own for inner in ast.walk(node))
        declared = sum(getattr(inner, "work", 0) for node in own for inner in ast.walk(node))
        work = 1 + sum(map(count_operations, own)) // 5 + _WORK_PER_LIST * lists + declared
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
            unrolled += self.statements(copied(node.body))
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
            value = call(self.name(python_arithmetic.bounded()), value) if type(slot.value) is int else value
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
        target, loaded = node.target, copied(node.target)
        loaded.ctx = ast.Load()
        careful = self.careful(ast.BinOp(loaded, node.op, node.value), True)
        is_array, value = self.rank(loaded) or self.rank(node.value), self.visit(node.value)

        def update(name: Any) -> ast.stmt:
            place, loaded = ast.Name(name.id, ast.Store()), ast.Name(name.id, ast.Load())
            before = call(self.name(forms.present), loaded) if name.id in self.unset else loaded
            if is_array:
                updated = call(self.name(forms.update(python_arithmetic.SYMBOLS[type(node.op)])), before, value)
                return ast.Assign([place], charged(updated, 30, 2))
            return (
                ast.Assign([place], call(careful, before, value)) if careful else ast.AugAssign(place, node.op, value)
            )

        if isinstance(target, ast.Name):
            return update(target)
        if isinstance(target, ast.Attribute) or self.object(target.value) is not None:
            self.slot(target)
            line, name = self.hold(self.visit(loaded))
            return [line, update(name), *self.assign(target, name, True)]
        is_gathered = self.gathers(target.slice)
        (first, array), (second, index) = self.hold(self.visit(target.value)), self.hold(self.index(target.slice))
        third, item = self.hold(
            call(self.name(forms.gather()), array, index) if is_gathered else ast.Subscript(array, index, ast.Load())
        )
        store = ast.Expr(call(self.name(forms.assignment(True)), array, index, item))
        return [first, second, third, update(item), store]


def _is_fresh(node: ast.expr) -> bool:
    """Whether its value cannot be a view of another array."""
    name = getattr(getattr(node, "func", None), "attr", None)
    return isinstance(node, (ast.BinOp, ast.Compare)) or name in (*forms.REDUCTIONS, "minimum", "maximum", "where")
