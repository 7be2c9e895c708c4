"""Python's arithmetic in compiled code. Where a machine number would wrap, or Python would raise, the code fails."""

import ast
from collections.abc import Callable
from typing import Any

from numba import types

from rfcheck.native.classes.forms import Form, form, labelled

SYMBOLS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.MatMult: "@",
}
_OVERFLOW = "raise Failed('an integer outgrows its {} bits')"
_SIZES = {"*": "1.0 * x0 * x1", "**": "(1.0 * x0) ** x1", "<<": "x0 * 2.0 ** x1"}
# For each function of one number: what it is given, or what it gives, where Python raises.
_REFUSED = {
    "math.sqrt": "x0 < 0",
    "math.log": "x0 <= 0",
    "math.log2": "x0 <= 0",
    "math.log10": "x0 <= 0",
    "math.log1p": "x0 <= -1",
    "math.exp": "709.782712893384 < x0 < math.inf",
    "math.expm1": "709.782712893384 < x0 < math.inf",
    **dict.fromkeys(("int", "round", "math.floor", "math.ceil", "math.trunc"), "not abs(x0) < 2.0**63"),
}


def needs_care(symbol: str, *, is_plain: bool, has_float: bool) -> bool:
    """Whether the machine's operation can differ from Python's. A plain number is Python's own, not NumPy's."""
    return (is_plain and symbol in ("/", "//", "%", "**")) or (not has_float and symbol in _SIZES)


@labelled
def operation(symbol: str, is_plain: bool, as_float: bool, in_place: bool) -> Form:
    """x0 <symbol> x1. With `as_float` the result is about to become a float, so it may have any size."""

    def write(*kinds: Any) -> list[str]:
        if not all(isinstance(kind, (types.Number, types.Boolean)) for kind in kinds):
            return [f"x0 {symbol}= x1", "return x0"] if in_place else [f"return x0 {symbol} x1"]
        is_whole = not any(isinstance(kind, types.Float) for kind in kinds)
        if is_whole and symbol in _SIZES and not (as_float and is_plain):
            bits = min(getattr(kind, "bitwidth", 64) for kind in kinds)
            return [
                f"if {symbol != '*'} and x1 < 0: raise Failed('an integer has a negative exponent')",
                f"if abs({_SIZES[symbol]}) >= 2.0 ** {bits - 1}: {_OVERFLOW.format(bits)}",
                f"return x0 {symbol} x1",
            ]
        if symbol == "**" and is_plain:
            is_refused = "not math.isfinite(power) and math.isfinite(x0) and math.isfinite(x1)"
            return [f"power = {_SIZES[symbol]}", f"if {is_refused}: raise Failed", "return power"]
        if symbol in _SIZES:
            return [f"return {_SIZES[symbol] if is_whole else f'x0 {symbol} x1'}"]
        return ["if x1 == 0: raise Failed", f"return x0 {symbol} x1"]

    return form(write)


@labelled
def bounded() -> Form:
    """A number about to be stored. Sums of stored integers then have room."""
    check = f"if abs(x0) >= 2**61: {_OVERFLOW.format(64)}"
    return form(lambda kind: [check, "return x0"] if isinstance(kind, types.Integer) else ["return x0"])


def guarded_name(function: Callable[..., Any]) -> str | None:
    """The name of a function of one number that raises on some."""
    name = f"{getattr(function, '__module__', '')}.{getattr(function, '__name__', '')}".removeprefix("builtins.")
    return name if name in _REFUSED else None


@labelled
def guarded(name: str) -> Form:
    """Such a function, which fails where it raises in Python."""

    def write(kind: Any) -> list[str]:
        if name == "int" and isinstance(kind, (types.Integer, types.Boolean)):
            return ["return np.int64(x0)"]
        return [f"if {_REFUSED[name]}: raise Failed", f"return {name}(x0)"]

    return form(write)
