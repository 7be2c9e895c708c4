"""Applies an operator to whatever its operands are."""

import ast
from enum import Enum

from rfcheck.native.compiler import loops, numpy_functions, scalars
from rfcheck.native.compiler.kinds import NONE, Known, Maybe, Number, Unsupported, Value, constant, number
from rfcheck.native.compiler.writer import Writer

_OPPOSITES = {ast.IsNot: ast.Is, ast.NotIn: ast.In}


def negated(writer: Writer, test: Known | Number) -> Value:
    return Known(not test.value) if isinstance(test, Known) else Number.of(writer.let(f"not {test.code}"), bool)


def unary(writer: Writer, operation: type, value: Value) -> Value:
    _, function, ufunc = scalars.OPERATORS[operation]
    if loops.rank_of(value):
        return loops.apply(writer, ufunc, [value])
    if isinstance(value, Known) and type(value.value) in (int, float):
        return Known(function(value.value))
    return scalars.unary(writer, function, number(value))


def binary(writer: Writer, operation: type, left: Value, right: Value) -> Value:
    if operation is ast.MatMult:
        return numpy_functions.matmul(writer, loops.made(writer, left), loops.made(writer, right))
    if operation is ast.Add and type(left) is type(right) is tuple:
        return left + right
    if operation not in scalars.OPERATORS:
        raise Unsupported(f"the operator {operation.__name__} is not compiled")
    if loops.rank_of(left) or loops.rank_of(right):
        return numpy_functions.FUNCTIONS[scalars.OPERATORS[operation][2]](writer, left, right)
    return scalars.binary(writer, operation, number(left), number(right))


def compared(writer: Writer, test: type, left: Value, right: Value) -> Value:
    if test in _OPPOSITES:
        return negated(writer, compared(writer, _OPPOSITES[test], left, right))
    if test is ast.Is and right == NONE:
        return Number.of(writer.let(f"not {left.code}"), bool) if isinstance(left, Maybe) else Known(left == NONE)
    if test is ast.In and isinstance(right, (dict, tuple)):
        return Known(constant(left) in (right if isinstance(right, dict) else constant(right)))
    if test in (ast.Is, ast.In):
        raise Unsupported("`is` is compiled for None, and `in` for numbers and constants")
    if all(isinstance(side, Known) and isinstance(side.value, (int, float, str, Enum)) for side in (left, right)):
        return Known(scalars.OPERATORS[test][1](left.value, right.value))
    if test in (ast.Eq, ast.NotEq) and type(left) is type(right) is tuple:
        are_equal = [number(compared(writer, ast.Eq, *pair)).code for pair in zip(left, right, strict=True)]
        return Number.of(writer.let(f"({' & '.join(are_equal)}) == {test is ast.Eq}"), bool)
    if test in (ast.Eq, ast.NotEq) and any(side == NONE or isinstance(side, Maybe) for side in (left, right)):
        raise Unsupported("it compares what may be None, other than by `is`")
    return binary(writer, test, writer.present(left), writer.present(right))
