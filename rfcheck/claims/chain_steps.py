"""A lemma that returns a dict is a chain: each entry is at most the next."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from rfcheck.errors import UserCodeError


def steps_of(answer: Any) -> list[tuple[str, str]]:
    """The names of each entry and the next. An answer that is no chain has none."""
    return list(pairwise(answer)) if isinstance(answer, Mapping) else []


def step_name(step: tuple[str, str]) -> str:
    return f"“{step[0]}” ≤ “{step[1]}”"


def as_sides(answer: Any, step: tuple[str, str] | None = None) -> Any:
    """A chain as (left, right): of one step, or of all of them along a new first axis. Any other answer as it is."""
    if not isinstance(answer, Mapping):
        return answer
    try:
        if step is not None:
            return answer[step[0]], answer[step[1]]
        first, second, *others = np.broadcast_arrays(*answer.values())
    except (KeyError, ValueError):
        raise UserCodeError(
            f"A chain must always have the same two or more entries, of matching shapes. It was {answer!r:.200}."
        ) from None
    entries = np.stack([first, second, *others])
    return entries[:-1], entries[1:]
