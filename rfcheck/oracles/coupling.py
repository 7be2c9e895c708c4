"""Bounds a difference of two expectations by coupling their laws."""

from rfcheck.arrays import Floats
from rfcheck.jit import kernel


@kernel
def couple(x: Floats, y: Floats, bound: Floats) -> float:
    """An upper bound on x·f − y·g, for x and y of equal mass and any f, g with f(s) − g(t) ≤ bound[s, t].

    Shared mass stays in place. What is left of x meets what is left of y in the order of the states.
    """
    total, t, needed = 0.0, -1, 0.0
    for s in range(len(x)):
        total += min(x[s], y[s]) * bound[s, s]
        spare = x[s] - y[s]
        while spare > 0 and (needed > 0 or t < len(y) - 1):
            if needed > 0:
                moved = min(spare, needed)
                total += moved * bound[s, t]
                spare -= moved
                needed -= moved
            else:
                t += 1
                needed = y[t] - x[t]
    return total


@kernel
def couple_each(xs: Floats, ys: Floats, bound: Floats, out: Floats) -> None:
    """`couple` for row i of xs and row i of ys."""
    for i in range(len(xs)):
        out[i] = couple(xs[i], ys[i], bound)


@kernel
def couple_all(xs: Floats, bound: Floats, out: Floats) -> None:
    """`couple` for every two rows of xs."""
    for i in range(len(xs)):
        for j in range(len(xs)):
            out[i, j] = couple(xs[i], xs[j], bound)
