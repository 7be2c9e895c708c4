"""Estimates that range over their confidence sets, so that "on the good event" needs no sampling.

p̂ is any distribution in the set that lies within the support of p, whether or not n draws could give it exactly.
"""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from rfcheck import tolerances
from rfcheck.arrays import Floats
from rfcheck.errors import InputError
from rfcheck.jit import kernel
from rfcheck.judge import thresholds
from rfcheck.lemmas.arithmetic import kl, l1
from rfcheck.lemmas.inputs import Distribution, Known, weights_of
from rfcheck.lemmas.precision import with_math

_HALVINGS = 45


@dataclass(frozen=True, init=False)
class Ball(Distribution):
    """Rows within `radius` of those of the input `around`. The radius takes other inputs by name.

    Where the input `counts` is 0 the row is `unvisited`: "uniform", or "zero". With None it is like any other.
    """

    radius: Callable[..., Any] = abs
    around: str = "P"
    unvisited: Literal["uniform", "zero"] | None = None

    def __init__(
        self,
        radius: Callable[..., Any],
        around: str = "P",
        axes: str = "HSA",
        unvisited: Literal["uniform", "zero"] | None = None,
    ) -> None:
        if not callable(radius):
            raise InputError(f"A radius must be a function, such as `lambda counts: 1 / counts`, not {radius!r}.")
        if unvisited not in (None, "uniform", "zero"):
            raise InputError(f"unvisited must be 'uniform', 'zero' or None, not {unvisited!r}.")
        vars(self).update(radius=radius, around=around, axes=axes, unvisited=unvisited)
        self.__post_init__()

    @cached_property
    def _arguments(self) -> tuple[str, ...]:
        return tuple(inspect.signature(self.radius).parameters)

    @property
    def needs(self) -> tuple[str, ...]:
        return (self.around, *self._arguments, *(("counts",) if self.unvisited else ()))

    def radii(self, known: Known) -> Any:
        return with_math(self.radius)(*(known[name] for name in self._arguments))

    def cube_shape(self, known: Known) -> tuple[int, ...]:
        return (*self.value_shape(known)[:-1], known["S"] + 1)

    def decode(self, point: Floats, known: Known) -> Any:
        """A row's first coordinate says how far to go, half of its range being the edge. The others say where to."""
        centre = known[self.around]
        target = weights_of(point[..., 1:]) * (centre > 0)
        target += centre * (target.sum(axis=-1, keepdims=True) == 0)
        step = target / target.sum(axis=-1, keepdims=True) - centre
        reach = self.reach(step, known)
        share = np.where(reach < 1, reach * (1 - tolerances.CONFIDENCE_EDGE), 1.0) * np.minimum(2 * point[..., 0], 1)
        rows = np.maximum(centre + share[..., None] * step, 0.0)
        if self.unvisited:
            rows[known["counts"] == 0] = self._unvisited_entry(known)
        return rows

    def admits(self, value: Any, known: Known) -> bool:
        is_row = np.all(value >= 0, axis=-1) & (abs(value.sum(axis=-1) - 1) <= thresholds.VALUE)
        inside = is_row & self.contains(value, known)
        if self.unvisited:
            is_default = np.all(abs(value - self._unvisited_entry(known)) <= thresholds.VALUE, axis=-1)
            inside = np.where(known["counts"] == 0, is_default, inside)
        return bool(np.all(inside))

    def describe(self, name: str) -> str:
        return f"{name} in its confidence set around {self.around}"

    def _unvisited_entry(self, known: Known) -> float:
        return 1 / known["S"] if self.unvisited == "uniform" else 0.0

    def reach(self, step: Floats, known: Known) -> Floats:
        """For each row, the largest multiple of the step that stays in the set."""
        return _quotient(self.radii(known), self.distance(known[self.around] + step, known))

    def contains(self, rows: Any, known: Known) -> Any:
        return self.distance(rows, known) <= self.radii(known)

    def distance(self, rows: Any, known: Known) -> Any:
        raise NotImplementedError


def _quotient(radius: Any, distance: Floats) -> Floats:
    return np.where(distance > radius, radius / np.where(distance > 0, distance, 1), 1.0)


class L1Ball(Ball):
    """Estimates with ‖p̂ − p‖₁ ≤ radius in each row.

    Parameters
    ----------
    radius : callable
        It takes other inputs by name, and gives one radius, or one for each row.
    around : str
        The input at the centre.
    axes : str
        Those of the centre: "HSA" for `P`, and "" for `p`.
    unvisited : {None, "uniform", "zero"}
        The row where the input `counts` is 0.

    Examples
    --------
    >>> from rfcheck.lemmas import L1Ball
    >>> over = {"P_hat": L1Ball(lambda counts: counts**-0.5)}
    """

    def distance(self, rows: Any, known: Known) -> Any:
        return l1(rows, known[self.around])


class KLBall(Ball):
    """Estimates with KL(p̂, p) ≤ radius in each row.

    Parameters
    ----------
    radius, around, axes, unvisited
        As for `L1Ball`.

    Examples
    --------
    >>> from rfcheck.lemmas import KLBall
    >>> over = {"q": KLBall(lambda n: 1 / n, around="p", axes="")}
    """

    def distance(self, rows: Any, known: Known) -> Any:
        return kl(rows, known[self.around])

    def reach(self, step: Floats, known: Known) -> Floats:
        S, reach = known["S"], np.empty(step.shape[:-1])
        reach[...] = self.radii(known)
        _reach_in_kl(known[self.around].reshape(-1, S), step.reshape(-1, S), reach.reshape(-1))
        return reach


@kernel
def _reach_in_kl(centres: Floats, steps: Floats, radii: Floats) -> None:
    """Overwrites each radius with its reach. KL is convex along a step and 0 at its start, so bisection finds it."""
    for row in range(len(radii)):
        inside, outside, trial = 0.0, 1.0, 1.0
        for _ in range(_HALVINGS):
            divergence = 0.0
            for s in range(centres.shape[1]):
                p, move = centres[row, s], trial * steps[row, s]
                divergence += (p + move) * math.log1p(move / p) - move if p > 0 and move / p > -1 else p
            inside, outside = (trial, outside) if divergence <= radii[row] else (inside, trial)
            if outside - inside <= tolerances.CONFIDENCE_EDGE * inside:
                break
            trial = (inside + outside) / 2
        radii[row] = inside
