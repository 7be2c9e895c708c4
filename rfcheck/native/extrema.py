"""`min` and `max` for compiled rules. The built-in ones would let a cap hide a NaN where Python raises an error."""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.extending import lower_builtin, overload

from rfcheck.native.numba_internals import declare_for_numbers


def strict_min(*values: Any) -> Any:
    return min(*values)


def strict_max(*values: Any) -> Any:
    return max(*values)


def _define(function: Callable[..., Any], builtin: Callable[..., Any], beats: str) -> None:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind, best = signature.return_type, values[0]
        for value in values[1:]:
            if isinstance(kind, types.Float):
                wins = builder.or_(
                    builder.fcmp_ordered(beats, value, best), builder.fcmp_unordered("uno", value, value)
                )
            else:
                wins = (builder.icmp_signed if kind.signed else builder.icmp_unsigned)(beats, value, best)
            best = builder.select(wins, value, best)
        return best

    declare_for_numbers(function)
    lower_builtin(function, types.Number, types.VarArg(types.Number))(generate)
    overload(function)(lambda values: lambda values: builtin(values))


_define(strict_min, min, "<")
_define(strict_max, max, ">")
