"""The syntax tree of a function that has no source, as one typed at a prompt. It must have no loop."""

import ast
import operator
import re
from collections.abc import Iterator
from inspect import Signature, signature
from itertools import islice
from types import CodeType, FunctionType
from typing import Any

from rfcheck.native.compiler.kinds import Unsupported
from rfcheck.native.compiler.scalars import OPERATORS
from rfcheck.native.compiler.writer import listed
from rfcheck.native.numba_internals import blocks_of

_SYMBOLS = {function: symbol for symbol, function, _ in OPERATORS.values()}
_SYMBOLS |= {operator.matmul: "@", operator.is_: "is", operator.is_not: "is not", operator.not_: "not "}
_MOST_LINES = 2000
_TREES: dict[CodeType, Any] = {}


def recovered(function: FunctionType) -> ast.FunctionDef:
    if (code := function.__code__) not in _TREES:
        try:
            blocks = blocks_of(function)
            body = list(islice(_lines(blocks, (min(blocks),), " "), _MOST_LINES + 1))
        except Exception:  # numba reports unsupported code with many types of error
            body = []
        if not 0 < len(body) <= _MOST_LINES:
            raise Unsupported(f"the source of {code.co_name} is missing, or has changed since it was loaded")
        parameters = [
            one.replace(default=one.empty, annotation=one.empty)
            for one in signature(function, follow_wrapped=False).parameters.values()
        ]
        _TREES[code] = ast.parse("\n".join([f"def function{Signature(parameters)}:", *body])).body[0]
        for node in ast.walk(_TREES[code]):
            vars(node)["lineno"] = code.co_firstlineno
    return _TREES[code]


def _lines(blocks: dict[int, list[Any]], way: tuple[int, ...], indent: str) -> Iterator[str]:
    """From the last block of this way on. What follows a branch is written out under each of its sides."""
    if way[-1] in way[:-1]:
        raise LookupError
    for step in blocks[way[-1]]:
        if (kind := type(step).__name__) == "Branch":
            for header, label in (f"if {_code(step.cond)}:", step.truebr), ("else:", step.falsebr):
                yield indent + header
                yield from _lines(blocks, (*way, label), f"{indent} ")
        elif kind == "Jump":
            yield from _lines(blocks, (*way, step.target), indent)
        elif kind == "SetItem":
            yield f"{indent}{_code(step.target)}[{_code(step.index)}] = {_code(step.value)}"
        elif getattr(step.value, "op", "") == "inplace_binop":
            yield f"{indent}{_code(step.target)} = {_code(step.value.lhs)}"
            yield f"{indent}{_code(step.target)} {_SYMBOLS[step.value.immutable_fn]}= {_code(step.value.rhs)}"
        else:
            yield (
                indent
                + {"Return": "return ", "Assign": f"{_code(getattr(step, 'target', step.value))} = "}[kind]
                + _code(step.value)
            )


def _code(node: Any) -> str:
    match getattr(node, "op", type(node).__name__):
        case "Var":
            return "_" + re.sub(r"\W", "_", node.name)
        case "Arg" | "Global" | "FreeVar":
            return node.name if node.name.isidentifier() and not node.name.startswith("bool") else node.value.__name__
        case "Const":
            return ast.unparse(ast.Constant(node.value))
        case "cast" | "exhaust_iter":
            return _code(node.value)
        case "binop":
            return f"{_code(node.lhs)} {_SYMBOLS[node.fn]} {_code(node.rhs)}"
        case "unary":
            return _SYMBOLS[node.fn] + _code(node.value)
        case "getattr":
            return f"{_code(node.value)}.{node.attr}"
        case "getitem":
            return f"{_code(node.value)}[{_code(node.index)}]"
        case "static_getitem":
            return f"{_code(node.value)}[{node.index!r}]"
        case "build_tuple":
            return listed(map(_code, node.items))
        case "call" if node.vararg is None:
            return _code(node.func) + listed(
                [*map(_code, node.args), *(f"{key}={_code(one)}" for key, one in node.kws)]
            )
    raise LookupError
