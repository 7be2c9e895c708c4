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
    "rng": "a rule with randomised=True reads the standard normal c.noise; a Planner or an Agent gets a generator",
    "rewards": "they are hidden, or have to be observed",
}


class ByTable(Protocol):
    """One number for each table, under the table's name."""

    def __getattr__(self, table: str) -> float: ...


class Context(Protocol):
    """The argument `c` of a formula, for type annotations. Each formula sees only the fields that apply to it.

    Named constants, and the formulas named earlier in `per_visit`, are fields too.

    Attributes
    ----------
    S, A, H : int
    delta : float
    K : float
        The budget of episodes, if the algorithm has no stopping rule.
    epsilon : float
        If it has one.
    scale : float
        The multiplier on the bonus.
    episodes : float
        Played so far.
    h : int
        The stage, from 0.
    visits, n : float
        The pair's count; and the same, but at least 1.
    r, reward_variance : float
        The pair's mean reward, and 0. If rewards are learnt, their empirical mean and variance.
    noise : float
        A fresh standard normal draw.
    mean, var : by table
        p̂·V′, and the variance of V′ under p̂, as in ``c.mean.upper``.
    variance : float
        ``var`` of the greedy table.
    previous : by table
        The pair's value before this backup.
    next : by table
        In ``per_next_state``, the values at that state.
    start : by table
        In a bound or a stopping rule, the values at the start.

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
    K: float
    epsilon: float
    scale: float
    episodes: float
    h: int
    visits: float
    n: float
    r: float
    reward_variance: float
    noise: float
    mean: ByTable
    var: ByTable
    variance: float
    previous: ByTable
    next: ByTable
    start: ByTable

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
