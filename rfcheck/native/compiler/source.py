"""The syntax tree of a function, checked against the code that Python really runs."""

import ast
import dis
import linecache
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

from rfcheck.native.compiler.bytecode import recovered

# These depend on what else was compiled with the function, which differs between a notebook's cell and a file.
_PLUMBING = {"PUSH_NULL", "EXTENDED_ARG", "NOP"}


def definition(function: FunctionType) -> ast.FunctionDef | ast.Lambda:
    """With its file's line numbers. It is shared, and must not be changed."""
    code = function.__code__
    linecache.checkcache(code.co_filename)
    is_rewritten = "@pytest_ar" in function.__globals__  # pytest changes the code of a test file's asserts
    return _find(code, "".join(linecache.getlines(code.co_filename)), is_rewritten) or recovered(function)


@lru_cache(maxsize=1024)
def _find(code: CodeType, text: str, is_rewritten: bool) -> ast.FunctionDef | ast.Lambda | None:
    nodes, codes = _parsed(text)
    candidates = (other for other in codes if other.co_firstlineno == code.co_firstlineno)
    if not is_rewritten and not any(_steps(other) == _steps(code) for other in candidates):
        return None
    spans = {(line, column, end, last) for line, end, column, last in code.co_positions()}
    for node in nodes:
        if isinstance(node, ast.Lambda):
            # Some instruction ends where the body does. Of nested lambdas the outer is found first, and is refused.
            ends_here = any(span[2:] == (node.body.end_lineno, node.body.end_col_offset) for span in spans)
            names = tuple(argument.arg for argument in node.args.args)
            is_it = code.co_name == "<lambda>" and ends_here and names == code.co_varnames[: code.co_argcount]
            if is_it and node.lineno == code.co_firstlineno:
                return node
        elif (
            node.name == code.co_name
            and (node.decorator_list[0] if node.decorator_list else node).lineno == code.co_firstlineno
        ):
            return node
    return None


@lru_cache(maxsize=64)
def _parsed(text: str) -> tuple[list[ast.FunctionDef | ast.Lambda], list[CodeType]]:
    try:
        tree = ast.parse(text)
        codes = list(_nested(compile(tree, "<source>", "exec", dont_inherit=True)))
    except SyntaxError:
        return [], []
    return [node for node in ast.walk(tree) if isinstance(node, (ast.FunctionDef, ast.Lambda))], codes


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _steps(code: CodeType) -> list[Any]:
    steps: list[Any] = [code.co_name, code.co_varnames]
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            steps.append(_steps(step.argval))
        elif step.opname not in _PLUMBING:
            argument = None if step.opcode in dis.hasjrel else repr(step.argval)
            place = step.positions if "FAST" in step.opname else None
            steps.append((step.opname.replace("METHOD", "ATTR"), argument, place))
    return steps
