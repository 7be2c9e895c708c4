"""Translates calls. A Python function is written out in the place of each call of it."""

import ast
import inspect
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from types import FunctionType, MethodType
from typing import Any, TypeVar, get_type_hints

import numpy as np

from rfcheck.native.captures import is_library
from rfcheck.native.compiler import loops, numpy_functions, prelude, python_functions, samplers
from rfcheck.native.compiler.expressions import RESULT, Closure
from rfcheck.native.compiler.kinds import (
    NONE,
    Array,
    Generator,
    Known,
    List,
    Number,
    Unsupported,
    Value,
    View,
    constant,
    described,
    misfit,
    number,
)
from rfcheck.native.compiler.lookups import Bound, Frame, part_of
from rfcheck.native.compiler.objects import Item
from rfcheck.native.compiler.source import definition
from rfcheck.native.compiler.statements import Statements, stored_in
from rfcheck.native.compiler.writer import Junction, Names, read
from rfcheck.native.numba_internals import is_jitted, is_vectorised
from rfcheck.native.origins import origin_of_file

Function = TypeVar("Function", bound=Callable[..., Any])

_STAND_INS: dict[Any, Any] = dict(prelude.FUNCTIONS)
_SUPPLIED = python_functions.FUNCTIONS | numpy_functions.FUNCTIONS
_TAKE_NONE = ("bool", "isinstance", "append")
_MOST_NESTED = 8  # calls of one function, or of those written in it
_TAKE_GENERATORS = tuple(map(Known, (sum, min, max, any, all, list)))


def compiled_as(stand_in: Callable[..., Any]) -> Callable[[Function], Function]:
    """Have another function translated in the place of this one."""

    def register(function: Function) -> Function:
        _STAND_INS[function] = stand_in
        return function

    return register


class Translator(Statements):
    def locate(self, node: Any) -> None:
        if not self.frame.is_own or all(frame.is_own for frame in self.frames):
            self.writer.place = f"{self.frame.function.value.__code__.co_filename}, line {node.lineno}"

    def call_as_written(self, node: ast.Call) -> Value:
        function, effects = self.value(node.func), self.writer.effects
        is_ufunc = isinstance(function, Known) and (isinstance(function.value, np.ufunc) or function.value is np.where)

        def argument(inner: ast.expr) -> Value:
            if isinstance(inner, ast.GeneratorExp) and function in _TAKE_GENERATORS:
                return self.comprehension(inner)
            if isinstance(inner, ast.List) and function in (Known(np.concatenate), Known(np.stack)):
                return self.items(inner.elts)
            return self.lazy(inner) if is_ufunc else self.value(inner)

        if any(keyword.arg is None for keyword in node.keywords):
            raise Unsupported("it unpacks arguments with **")
        arguments = list(self.items(node.args, argument))
        keywords = {str(keyword.arg): self.value(keyword.value) for keyword in node.keywords}
        self.locate(node)
        if function in (Known(any), Known(all)) and self.writer.effects != effects:
            raise Unsupported("the items of any or all change something, or draw")
        return self._lazy_call(function, arguments, keywords)

    def call(self, function: Value, arguments: Sequence[Value], keywords: Names | None = None) -> Value:
        return loops.made(self.writer, self._lazy_call(function, list(arguments), keywords or {}))

    def _lazy_call(self, function: Value, arguments: list[Value], keywords: Names) -> Value:
        match function:
            case Closure(node, frame):
                return self._write_out(frame.function, node, frame, arguments, keywords)
            case Bound(str(name), receiver):
                return self._method(receiver, name, arguments, keywords)
            case Bound(inner, receiver):
                return self.call(inner, [receiver, *arguments], keywords)
            case Known(value) if callable(value):
                return self._call_object(function, arguments, keywords)
        raise misfit(function, "a function")

    def _method(self, receiver: Value, name: str, arguments: list[Value], keywords: Names) -> Value:
        if isinstance(receiver, Generator) and name not in ("choice", *([] if receiver.is_legacy else ["dirichlet"])):
            return samplers.draw(self.writer, receiver, name, list(map(self.writer.present, arguments)), keywords)
        if isinstance(receiver, Number):
            return self.call(Known(prelude.item), [receiver, *arguments], keywords)
        if name in prelude.METHODS and (isinstance(receiver, List) == (name == "index")):
            return self.call(Known(prelude.METHODS[name]), [receiver, *arguments], keywords)
        methods = python_functions.METHODS if isinstance(receiver, List) else numpy_functions.METHODS
        if name not in methods:
            raise Unsupported(f"it calls .{name} of {described(receiver)}")
        return self._supplied(name, methods[name], [receiver, *arguments], keywords)

    def _supplied(self, name: str, function: Callable[..., Value], arguments: list[Value], keywords: Names) -> Value:
        try:
            inspect.signature(function).bind(self.writer, *arguments, **keywords)
        except TypeError as error:
            raise Unsupported(f"{name} is not compiled with these arguments: {error}") from None
        if name not in _TAKE_NONE:
            arguments = list(map(self.writer.present, arguments))
        return function(self.writer, *arguments, **keywords)

    def _call_object(self, function: Known, arguments: list[Value], keywords: Names) -> Value:
        value, part = function.value, partial(part_of, self.objects, function)
        name, key = getattr(value, "__name__", type(value).__name__), value if isinstance(value, Hashable) else None
        if stand_in := prelude.BY_ARITY.get((key, len(arguments))) or _STAND_INS.get(key):
            return self.call(Known(stand_in), arguments, keywords)
        if name in prelude.OF_SCIPY and getattr(value, "__module__", "").startswith("scipy.special"):
            return self.call(Known(prelude.OF_SCIPY[name]), arguments, keywords)
        if key in _SUPPLIED:
            return self._supplied(name, _SUPPLIED[key], arguments, keywords)
        if value is getattr and len(arguments) == 2:
            return self.attribute(arguments[0], constant(arguments[1]))
        if getattr(value, "__self__", None) is np.random.mtrand._rand and self.objects.instance is not None:
            own = self.attribute(Known(self.objects.instance, ()), "numpy_generator")
            return self._method(own, name, arguments, keywords)
        if isinstance(value, MethodType):
            return self.call(Known(value.__func__), [part("__self__"), *arguments], keywords)
        if type(value) is partial:
            named = {key: part("keywords", Item(key)) for key in value.keywords}
            return self.call(part("func"), [*part("args"), *arguments], named | keywords)
        if is_jitted(value) and origin_of_file(value.py_func.__code__.co_filename) == "rfcheck":
            return self._kernel(value, arguments)
        if is_jitted(value) or (is_vectorised(value) and not any(map(loops.rank_of, arguments))):
            return self.call(Known(value.__wrapped__), arguments, keywords)
        if isinstance(value, FunctionType) and not is_library(value):
            return self._write_out(function, definition(value), None, arguments, keywords)
        if isinstance(method := type(value).__call__, FunctionType) and not isinstance(value, type):
            return self.call(Known(method), [function, *arguments], keywords)
        raise Unsupported(f"it calls {name}")

    def _kernel(self, kernel: Any, arguments: list[Value]) -> Value:
        """One of rfcheck's, which gives a number or nothing, and may say what it costs."""
        given = [x if isinstance(x, (Array, View)) else number(x) for x in map(self.writer.present, arguments)]
        call = f"{self.writer.refer_to(kernel)}({', '.join(value.code for value in given)})"
        self.writer.effects += 1
        code, kind = self.writer.let(call, getattr(kernel, "work", 1)), get_type_hints(kernel.py_func)["return"]
        return NONE if kind is type(None) else Number.of(code, kind)

    def _write_out(
        self, function: Known, node: Any, outer: Frame | None, arguments: list[Value], named: Names
    ) -> Value:
        if sum(frame.function == function for frame in self.frames) > _MOST_NESTED:
            raise Unsupported("it calls itself")
        if node.args.vararg or node.args.kwarg or (outer and (node.args.defaults or node.args.kwonlyargs)):
            raise Unsupported("it calls a function with *args or **kwargs, or an inner one with defaults")
        body = node.body if isinstance(node, ast.FunctionDef) else [ast.copy_location(ast.Return(node.body), node.body)]
        given, way_out = self._parameters(function, node.args, arguments, named), Junction(self.writer)
        returns = [inner for statement in body for inner in ast.walk(statement) if isinstance(inner, ast.Return)]
        with self.inside(Frame(function, {*given, *stored_in(body)}, {}, outer, way_out, self.writer.name())):
            for name, value in given.items():
                self.bind(name, value)
            if not returns or returns == body[-1:]:
                self.run(body[: len(body) - len(returns)])
                return self.value(returns[0].value) if returns and returns[0].value else NONE
            self.writer.line(f"{self.frame.has_returned} = False")
            with self.writer.block("while True:"):  # so that `return` can be `break`
                self.give_back(self.run(body))
            return read(way_out.names()[RESULT])

    def _parameters(self, function: Known, written: ast.arguments, arguments: list[Value], keywords: Names) -> Names:
        positional = [parameter.arg for parameter in (*written.posonlyargs, *written.args)]
        names = [*positional, *(parameter.arg for parameter in written.kwonlyargs)]
        if len(arguments) > len(positional) or not keywords.keys() <= set(names[len(arguments) :]):
            raise Unsupported(f"{function.value.__name__} is not compiled with these arguments")
        given = dict(zip(positional, arguments, strict=False)) | keywords
        for place, name in enumerate(names):
            if name not in given and name in positional:
                given[name] = part_of(self.objects, function, "__defaults__", Item(place - len(positional)))
            elif name not in given:
                given[name] = part_of(self.objects, function, "__kwdefaults__", Item(name))
        return {name: given[name] for name in names}
