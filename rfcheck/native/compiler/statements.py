"""Translates statements."""

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

import numpy as np

from rfcheck.native.compiler import loops, sequences, subscripts
from rfcheck.native.compiler.expressions import RESULT, Closure, Expressions
from rfcheck.native.compiler.joins import join, leaves
from rfcheck.native.compiler.kinds import (
    NONE,
    Array,
    Ended,
    Iteration,
    Known,
    List,
    Number,
    Raises,
    Unsupported,
    Value,
    View,
    is_number,
    misfit,
    number,
)
from rfcheck.native.compiler.lookups import Frame, require_plain_store
from rfcheck.native.compiler.objects import Item
from rfcheck.native.compiler.writer import WORK, Junction, Names, assignment, read

_ENDLESS = 10**10  # of work in one step. Python then takes the step, where Ctrl-C is heard
_MOST_UNROLLED = 16


def stored_in(nodes: Iterable[ast.AST]) -> set[str]:
    """The names that these nodes bind in their own scope."""
    names = set()
    for node in nodes:
        if isinstance(node, ast.FunctionDef) or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)):
            names.add(node.name if isinstance(node, ast.FunctionDef) else node.id)
        elif not isinstance(node, (ast.Lambda, ast.ListComp, ast.GeneratorExp)):
            names |= stored_in(ast.iter_child_nodes(node))
    return names


class Statements(Expressions):
    def run(self, body: Sequence[ast.stmt]) -> Value:
        for node in body:
            self.locate(node)
            self.statement(node)
        return NONE

    def statement(self, node: ast.stmt) -> None:
        frame = self.frame
        match node:
            case ast.Expr(value):
                self.value(value)
            case ast.Assign(targets, value):
                result = self.value(value)
                for target in targets:
                    self.assign(target, result)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self.assign(target, self.value(value))
            case ast.AugAssign():
                self.update(node)
            case ast.If(test, body, orelse):
                self.either(node, self.test(test), partial(self.run, body), partial(self.run, orelse))
            case ast.For(target, ast.List(items), body, []):  # which may hold anything, as a tuple may
                self.for_each(target, self.items(items), partial(self.run, body), body)
            case ast.For(target, items, body, []):
                self.for_each(target, self.operand(items), partial(self.run, body), body)
            case ast.While(test, body, []):
                self.loop(stored_in([node]), partial(self.test, test), partial(self.run, body))
            case ast.Break() | ast.Continue():
                self.leave(type(node).__name__.lower())
            case ast.Return(value):
                self.give_back(NONE if value is None else self.value(value))
            case ast.Assert(test):
                self.writer.require(number(self.test(test)).code)
            case ast.Raise():
                raise Raises
            case ast.FunctionDef(name, decorator_list=[]):
                frame.names[name] = Closure(node, frame)
            case ast.With([ast.withitem(ast.Call() as call, None)], body) if self._only_silences_numpy(call):
                self.run(body)
            case ast.Pass():
                pass
            case _:
                raise Unsupported(f"this form of {type(node).__name__} is not compiled")

    def _only_silences_numpy(self, call: ast.Call) -> bool:
        options = {ast.unparse(keyword.value) for keyword in call.keywords}
        return self.value(call.func) == Known(np.errstate) and options == {"'ignore'"}

    def give_back(self, value: Value) -> None:
        frame = self.frame
        assert frame.returns is not None
        frame.returns.arrive({RESULT: value})
        if frame.loops:
            self.writer.line(f"{frame.has_returned} = True")
        self.writer.line("break")
        raise Ended

    def bind(self, name: str, value: Value) -> None:
        is_fleeting = isinstance(value, sequences.NestedList) or (isinstance(value, Iteration) and not value.is_range)
        if is_fleeting and not self.frame.is_own:
            raise Unsupported("it keeps an iterator, or a list of arrays or of lists")
        self.writer.unnamed -= {getattr(leaf, "code", "") for leaf in leaves(value)}
        self.frame.names[name] = value

    def assign(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name(name):
                self.bind(name, value)
            case ast.Tuple(parts) | ast.List(parts):
                for part, item in zip(parts, self.unpacked(self.writer.present(value), len(parts)), strict=True):
                    self.assign(part, item)
            case ast.Attribute(owner, name):
                self.set_attribute(self.operand(owner), name, value)
            case ast.Subscript(owner, index):
                self.set_item(self.operand(owner), self.value(index), value)
            case _:
                raise Unsupported("it assigns to a starred name")

    def unpacked(self, value: Value, count: int) -> Sequence[Value]:
        if isinstance(value, tuple) and len(value) == count:
            return value
        items = sequences.iteration(self.writer, value)
        self.writer.require(f"{items.length} == {count}")
        return [items.at(str(index)) for index in range(count)]

    def set_attribute(self, owner: Value, name: str, value: Value) -> None:
        if isinstance(owner, View) and owner.struct.writeable:
            self.writer.effect(f"{owner.code}.{name} = {number(self.writer.present(value)).code}")
        elif isinstance(owner, Known) and owner != NONE:
            require_plain_store(owner, name)
            self.objects.assign(owner, name, value)
        else:
            raise misfit(owner, "an object of the run's own")

    def set_item(self, owner: Value, index: Value, value: Value) -> None:
        writer = self.writer
        if isinstance(owner, Array):
            value = writer.present(value)
            if not is_number(value) and not isinstance(value, Array):
                value = sequences.as_array(writer, value, owner.dtype)
            subscripts.put(writer, owner, self.index(index), value)
        elif isinstance(owner, List):
            sequences.put_item(writer, owner, writer.present(index), value)
        elif isinstance(owner, Known) and type(owner.value) is dict and isinstance(index, Known):
            self.objects.assign(owner, Item(index.value), value)
        else:
            raise misfit(owner, "an array, a list of numbers, or a dict with fixed keys")

    def update(self, node: ast.AugAssign) -> None:
        """The parts of the target are evaluated once."""
        is_copy = False
        match node.target:
            case ast.Name(name):
                old, store = self.value(node.target), partial(self.bind, name)
            case ast.Attribute(inner, name):
                owner = self.operand(inner)
                old, store = self.attribute(owner, name), partial(self.set_attribute, owner, name)
            case ast.Subscript(inner, part):
                owner, index = self.operand(inner), self.value(part)
                old, store = self.item(owner, index), partial(self.set_item, owner, index)
                is_copy = isinstance(owner, Array) and subscripts.selects(self.index(index))
        old = self.writer.present(old)
        new = loops.made(self.writer, self.binary(type(node.op), old, self.writer.present(self.lazy(node.value))))
        if isinstance(old, Array):
            subscripts.overwrite(self.writer, old, new)
        if not isinstance(old, Array) or is_copy:
            store(old if isinstance(old, Array) else number(new))

    def for_each(self, target: ast.expr, items: Value, step: Callable[[], Value], body: Sequence[ast.AST] = ()) -> None:
        leaves_early = any(isinstance(node, (ast.Break, ast.Continue)) for outer in body for node in ast.walk(outer))
        if isinstance(items, tuple) and len(items) <= _MOST_UNROLLED and not leaves_early:
            for item in items:
                self.assign(target, item)
                step()
            return
        iteration, counter = sequences.iteration(self.writer, items), self.writer.let("-1")

        def has_more() -> Number:
            self.writer.line(f"{counter} += 1")
            return Number.of(f"{counter} < {iteration.length}", bool)

        def next_step() -> None:
            self.assign(target, iteration.at(self.writer.let(counter)))
            step()

        self.loop(stored_in([target, *body]), has_more, next_step, is_bounded=isinstance(items, (Array, Iteration)))

    def leave(self, how: str) -> None:
        self.frame.loops[-1][how].arrive(self.frame.names)
        self.writer.line(how)
        raise Ended

    def loop(
        self, stored: set[str], test: Callable[[], Value], step: Callable[[], Value], is_bounded: bool = False
    ) -> None:
        """The body is translated again until the kinds of the names that it carries round have stopped widening."""
        writer, frame, before = self.writer, self.frame, self.frame.names
        returns = frame.returns.arrivals if frame.returns else []
        returned, whole = len(returns), writer.gap()
        kinds = _joined({name: before[name] for name in sorted(stored & before.keys())})
        while True:
            del whole.lines[:], returns[returned:]
            carried = {name: writer.variables(kind) for name, kind in kinds.items()}
            frame.names = {name: value for name, value in before.items() if name not in stored} | carried
            again, after = Junction(writer), Junction(writer)
            frame.loops.append({"continue": again, "break": after})
            with writer.into(whole):
                entry = writer.gap()
                with writer.block("while True:"):
                    self._one_round(test, step, is_bounded)
            frame.loops.pop()
            wider = _joined(kinds, *(names for _, names in again.arrivals))
            if wider == kinds:
                break
            kinds = wider
        for gap, names in (entry, before), *again.arrivals:
            gap.lines += assignment(tuple(carried.values()), tuple(read(names[name]) for name in carried))
        if len(returns) > returned:
            writer.line(f"if {frame.has_returned}: break")
        frame.names = after.names()

    def _one_round(self, test: Callable[[], Value], step: Callable[[], Value], is_bounded: bool) -> None:
        self.writer.current.work += 1
        if not is_bounded:
            self.writer.line(f"require(watch, notes[{WORK}] < {_ENDLESS}, 0)")
        goes_on = test()
        if goes_on != Known(True):
            with self.writer.block(f"if not ({number(goes_on).code}):"):
                self.leave("break")
        step()
        self.leave("continue")

    def comprehension(self, node: ast.ListComp | ast.GeneratorExp) -> Value:
        outer, collector = self.frame, sequences.Collector(self.writer, node)

        def through(clauses: list[ast.comprehension], items: Value) -> Value:
            self.for_each(clauses[0].target, items, partial(filtered, clauses[0].ifs, clauses[1:]))
            return NONE

        def filtered(tests: list[ast.expr], clauses: list[ast.comprehension]) -> Value:
            if tests:
                return self.either(tests[0], self.test(tests[0]), partial(filtered, tests[1:], clauses), lambda: NONE)
            if clauses:
                return through(clauses, self.operand(clauses[0].iter))
            collector.add(self.value(node.elt))
            return NONE

        items = self.operand(node.generators[0].iter)
        with self.inside(Frame(outer.function, stored_in(clause.target for clause in node.generators), {}, outer)):
            through(node.generators, items)
        return collector.result()

    @contextmanager
    def inside(self, frame: Frame) -> Iterator[None]:
        """A refusal leaves the place where it arose."""
        place = self.writer.place
        self.frames.append(frame)
        try:
            yield
        finally:
            self.frames.pop()
        self.writer.place = place


def _joined(first: Names, *others: Names) -> Names:
    """The kind of each name. One whose kinds do not agree is left out, which is right unless it is read."""
    kinds = {}
    for name, value in first.items():
        with suppress(Unsupported, KeyError):
            kinds[name] = join(read(value), *(read(names[name]) for names in others))
    return kinds
