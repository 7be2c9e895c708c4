"""The kinds of table that a rule can fill."""

from dataclasses import dataclass

from rfcheck.algorithms.context import Formula


@dataclass(frozen=True)
class ValueTable:
    """A value Q for each stage, state and action, and from those a value V for each stage and state."""

    unvisited: Formula | float | None
    initial: Formula | float = 0.0


class Max(ValueTable):
    """A table whose value at a state is the largest over the actions.

    Parameters
    ----------
    unvisited : float, function of ``c``, or None
        The value of a pair with no visit. With None, such a pair is backed up like the others, with ``c.n`` = 1,
        ``c.visits`` = 0 and a uniform row.
    initial : float or function of ``c``
        With ``unvisited=None``, what ``c.previous`` reads at the first backup.

    Examples
    --------
    >>> import rfcheck
    >>> tables = {"upper": rfcheck.Max(unvisited=lambda c: c.H - c.h)}
    """


class AtPolicy(ValueTable):
    """A table whose value at a state is that of the greedy action.

    Parameters
    ----------
    unvisited, initial
        As for `Max`.

    Examples
    --------
    >>> import rfcheck
    >>> tables = {"upper": rfcheck.Max(unvisited=lambda c: c.H), "lower": rfcheck.AtPolicy(unvisited=0)}
    """
