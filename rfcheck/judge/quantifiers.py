"""How often a statement, left ≤ right, may fail."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Always:
    """In every trial."""


@dataclass(frozen=True)
class WithProbability:
    """In all but a share `failure` of trials. That is δ by default, and may be a formula of the instance."""

    failure: Callable[..., float] | float | None = None
    at_each: bool = False  # at each fixed episode, and not at all of them at once
    for_all_n: bool = False  # at all sample sizes n at once, and not at each fixed one


@dataclass(frozen=True)
class InExpectation:
    """Between the means of its sides. `within` is a range that both sides lie in, or a formula that gives one."""

    within: Callable[..., Any] | tuple[float, float] | None = None


Quantifier = Always | WithProbability | InExpectation
