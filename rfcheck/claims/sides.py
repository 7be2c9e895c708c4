"""Compares the sides that a lemma gives, entry by entry, in compiled code. Each is a number or has up to four axes."""

import math
from typing import Any

from numba import types
from numba.extending import overload

from rfcheck.jit import inlined_kernel, kernel
from rfcheck.judge import thresholds
from rfcheck.native.structs import Ints1, Struct

AXES = 4


class TightestEntry(Struct):
    """The tightest entry of one evaluation."""

    shape: Ints1
    scale: float = 1.0  # the multiplier on the right side
    entries: int = 0  # 0 where the hypotheses are not met
    entry: int = 0
    steps: int = 0  # of a chain, that have been compared
    step: int = 0
    ratio: float = 0.0  # left ÷ right where right > 0; above 1 only at a violation; NaN if a side is
    left: float = 0.0
    right: float = 0.0
    trivial: float = math.inf
    margin: float = math.inf
    over_trivial: float = math.inf


@inlined_kernel
def ratio_at(left: float, right: float, scale: float) -> float:
    """Rounding is allowed for on the right, so that neither a tie nor 1e-17 against 0 counts as a violation."""
    if not (abs(left) < math.inf and abs(right) < math.inf):
        return 0.0 if left <= right else math.inf if left > right else math.nan
    allowed = scale * (right + thresholds.VALUE * (1 + abs(right)))
    return left / allowed if right >= 0 else 1 + (left - allowed) / (scale * (thresholds.VALUE - right))


@kernel
def compare(sides: TightestEntry, left: Any, right: Any, trivial: Any) -> None:
    """Broadcast the three as NumPy would. The bound is non-vacuous where it is below `trivial`.

    Unless `sides.entries` is 0, this is the next step of a chain, and the tightest entry of all its steps is kept.
    """
    if sides.entries == 0:
        sides.steps, sides.margin, sides.over_trivial = 0, math.inf, math.inf
    a, b, c = _shape(left), _shape(right), _shape(trivial)
    shape = _size(a[0], b[0], c[0]), _size(a[1], b[1], c[1]), _size(a[2], b[2], c[2]), _size(a[3], b[3], c[3])
    entry, margin, over_trivial, scale = 0, sides.margin, sides.over_trivial, sides.scale
    for i in range(shape[0]):
        for j in range(shape[1]):
            for k in range(shape[2]):
                for m in range(shape[3]):
                    x, y, most = _at(left, i, j, k, m), _at(right, i, j, k, m), _at(trivial, i, j, k, m)
                    ratio = ratio_at(x, y, scale)
                    if ratio > sides.ratio or math.isnan(ratio) or sides.entries + entry == 0:
                        sides.ratio, sides.entry, sides.step = ratio, entry, sides.steps
                        sides.left, sides.right, sides.trivial = x, scale * y, most
                    if scale * y < most:
                        over_trivial = 0.0
                    elif over_trivial > 0 and y < math.inf:
                        over_trivial = min(over_trivial, scale * y / most if most > 0 else math.inf)
                    margin, entry = min(margin, scale * y - x), entry + 1
    for axis in range(AXES if sides.step == sides.steps else 0):
        sides.shape[axis] = shape[axis]
    sides.entries, sides.steps = sides.entries + entry, sides.steps + 1
    sides.margin, sides.over_trivial = margin, over_trivial


@inlined_kernel
def _size(a: int, b: int, c: int) -> int:
    size = a if a != 1 else b if b != 1 else c
    if (b != 1 and b != size) or (c != 1 and c != size):
        raise ValueError
    return size


def _shape(side: Any) -> Any:
    raise NotImplementedError


def _at(side: Any, i: int, j: int, k: int, m: int) -> float:
    raise NotImplementedError


@overload(_shape, strict=False)
def _compiled_shape(side: Any) -> Any:
    padding = (1,) * (AXES - getattr(side, "ndim", 0))
    return (lambda side: padding + side.shape) if isinstance(side, types.Array) else lambda side: padding


@overload(_at, strict=False, jit_options={"forceinline": True})
def _compiled_at(side: Any, i: int, j: int, k: int, m: int) -> Any:
    if isinstance(side, types.Number | types.Boolean):
        return lambda side, i, j, k, m: 1.0 * side
    return {
        1: lambda side, i, j, k, m: 1.0 * side[m * (side.shape[0] > 1)],
        2: lambda side, i, j, k, m: 1.0 * side[k * (side.shape[0] > 1), m * (side.shape[1] > 1)],
        3: lambda side, i, j, k, m: (
            1.0 * side[j * (side.shape[0] > 1), k * (side.shape[1] > 1), m * (side.shape[2] > 1)]
        ),
        4: lambda side, i, j, k, m: (
            1.0
            * side[i * (side.shape[0] > 1), j * (side.shape[1] > 1), k * (side.shape[2] > 1), m * (side.shape[3] > 1)]
        ),
    }.get(getattr(side, "ndim", 0))
