"""How close a lemma's two sides are to breaking it."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rfcheck.errors import UserCodeError
from rfcheck.judge import thresholds
from rfcheck.native.blame import blame
from rfcheck.native.user_code import describe

SAYS_NOTHING = -math.inf  # the ratio where the hypotheses are not met, or the bound is infinite or trivial


class Sides(NamedTuple):
    """The tightest entry. `ratio` is left ÷ right where right > 0, and is above 1 only at a violation."""

    ratio: float
    left: float
    right: float


def call(function: Callable[..., Any], arguments: Any, situation: Callable[[], str]) -> Any:
    """The function's answer. An exception in it names its line and the case."""
    try:
        with np.errstate(all="ignore"):
            return function(*arguments)
    except (Exception, SystemExit) as error:
        raise blame(error, function, situation()) from None


def as_arrays(answer: Any, function: Any, situation: Callable[[], str]) -> list[Any]:
    """An answer (left, right) or (left, right, trivial), as arrays of one shape."""
    try:
        if len(answer) not in (2, 3) or any(side is None for side in answer):
            raise TypeError
        sides = [np.asarray(side, float) for side in answer]
        return sides if len({side.shape for side in sides}) == 1 else list(np.broadcast_arrays(*sides))
    except (TypeError, ValueError):
        raise UserCodeError(
            f"{describe(function)} must return (left, right), as numbers or arrays of matching shapes, or None. "
            f"It returned {answer!r:.200} {situation()}."
        ) from None


def compare(
    answer: Any,
    function: Any,
    situation: Callable[[], str],
    *,
    scale: float = 1.0,
    is_identity: bool = False,
    tolerance: float = thresholds.VALUE,
) -> Sides | None:
    """The tightest entry of a function's answer; None if it has none. A gap below `tolerance` is only rounding."""
    if answer is None:
        return None
    if type(answer) is tuple and len(answer) == 2 and not is_identity:  # two plain numbers, ten times as fast
        left, right = answer
        if isinstance(left, float) and isinstance(right, float) and 0 <= right < math.inf and left == left:
            allowed = scale * (right * (1 + thresholds.VALUE) + tolerance)
            return Sides(float(left) / float(allowed), float(left), scale * float(right))
    left, right, *trivial = as_arrays(answer, function, situation)
    if left.size == 0:
        return None
    with np.errstate(all="ignore"):
        ratios = ratios_of(left, right, scale, tolerance)
        if is_identity:
            ratios = np.maximum(ratios, ratios_of(scale * right, left, 1.0, tolerance))
        if trivial:
            ratios = np.where((scale * right >= trivial[0]) & (ratios <= 1), SAYS_NOTHING, ratios)
    worst = ratios.argmax()  # which is a NaN if there is one
    sides = Sides(float(ratios.flat[worst]), float(left.flat[worst]), scale * float(right.flat[worst]))
    if sides.left != sides.left or sides.right != sides.right:
        raise UserCodeError(
            f"{describe(function)} gave NaN {situation()}. Return None where the hypotheses are not met; "
            "rfcheck.lemmas.kl takes 0·log 0 as 0."
        )
    return sides


def ratios_of(left: Any, right: Any, scale: float, tolerance: float) -> Any:
    """Rounding is allowed for on the right, so that neither a tie nor 1e-17 against 0 counts as a violation."""
    least, most = right.min(), right.max()
    if least >= 0 and most < math.inf:
        return left / (scale * (right * (1 + thresholds.VALUE) + tolerance))
    allowed = scale * (right + thresholds.VALUE * abs(right) + tolerance)
    ratios = np.where(right >= 0, left / allowed, 1 + (left - allowed) / (scale * (abs(right) + tolerance)))
    ratios = np.where((right == -math.inf) & (left > right), math.inf, ratios)
    return np.where((left <= right) & (np.isinf(right) | np.isinf(left)), SAYS_NOTHING, ratios)
