"""The argument `c` that a formula receives."""

import math
from collections.abc import Callable
from typing import Any, Protocol

from rfcheck.errors import InputError

_NOT_HERE = {
    "K": "only an algorithm with a fixed budget of episodes knows K",
    "epsilon": "only an algorithm that stops by itself knows epsilon",
    "beta": "it is given to the bonus, growth and cap of an algorithm that has a beta",
    "variance": "it is given only at a backup",
    "scale": "the bonus is multiplied by it already",
    "r": "the rewards are hidden",
    "noise": "it is given to the backup of a rule with randomised=True",
    "rewards": "they are hidden, or have to be observed",
}


class ByTable(Protocol):
    """One number for each table, under the table's name."""

    def __getattr__(self, table: str) -> float: ...


class Context(Protocol):
    """The argument `c` of a formula, for type annotations. Each formula sees only the fields that apply to it.

    Named constants, and the formulas named earlier in `per_visit`, are fields too.

    Examples
    --------
    >>> import rfcheck
    >>> def bonus(c: rfcheck.Context) -> float:
    ...     return c.H / c.n**0.5
    """

    S: int
    A: int
    H: int
    delta: float
    K: float  #: the budget of episodes, if the algorithm has no stopping rule
    epsilon: float  #: if it has one
    scale: float  #: the multiplier on the bonus
    episodes: float  #: played so far
    h: int  #: the stage, from 0
    visits: float  #: of the pair
    n: float  #: the same, but at least 1
    r: float  #: the pair's mean reward, or its empirical mean if rewards are learnt
    reward_variance: float  #: the empirical variance of the rewards seen; 0 if they are known
    noise: float  #: a fresh standard normal draw
    mean: ByTable  #: p̂·V′
    var: ByTable  #: the variance of V′ under p̂
    variance: float  #: `var` of the greedy table
    previous: ByTable  #: the pair's value before this backup
    next: ByTable  #: in `per_next_state`, the values at that state
    start: ByTable  #: in a bound or a stopping rule, the values at the start

    def __getattr__(self, name: str) -> float: ...


Formula = Callable[[Context], Any]


class PlainContext:
    """A read-only `c` for code that runs in Python. Reading a field that does not apply says so."""

    def __init__(self, **fields: Any) -> None:
        vars(self).update(fields)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        why = f"does not apply here: {_NOT_HERE[name]}" if name in _NOT_HERE else "does not exist here"
        raise MissingField(f"c.{name} {why}. This c has {', '.join(vars(self))}.")

    def __setattr__(self, name: str, value: Any) -> None:
        raise InputError(f"c is read-only, so c.{name} cannot be assigned.")

    def __repr__(self) -> str:
        return ", ".join(f"{name}={value:g}" for name, value in vars(self).items() if isinstance(value, (int, float)))


class MissingField(InputError, AttributeError):
    """A formula read a field that its `c` does not have."""


def problem_fields(S: int, A: int, H: int, delta: float, K: float, epsilon: float) -> dict[str, Any]:
    """The fields that describe a whole problem, without those that are NaN because they do not apply."""
    fields = {"S": S, "A": A, "H": H, "delta": delta, "K": K, "epsilon": epsilon}
    return {name: value for name, value in fields.items() if not math.isnan(value)}
