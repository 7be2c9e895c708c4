"""The one bracket on a constant: where a claim turns from failing to not failing."""

import math
from collections.abc import Callable
from typing import NamedTuple

_FACTORS = tuple(1.25 ** (2**doubling) for doubling in range(8))  # from the start; the last is 2.5e12


class Edge(NamedTuple):
    fails_at: float
    passes_at: float

    @property
    def safer(self) -> int:
        """1 if a larger value is the safer one, and −1 if a smaller one is."""
        return 1 if self.passes_at > self.fails_at else -1


def bracket(fails: Callable[[float], bool], start: float, ratio: float, safer: int = 1) -> Edge | None:
    """A positive value that fails, and one within this ratio of it that does not. None if all tried are alike.

    It steps ever further from `start`, first on the side where `safer` puts the edge, and then bisects.
    """
    failed = fails(start)
    first_side = safer if failed else -safer
    for side in (first_side, -first_side):
        near = start
        for far in (start * factor**side for factor in _FACTORS):
            if fails(far) != failed:
                return _bisect(fails, Edge(near, far) if failed else Edge(far, near), ratio)
            near = far
    return None


def _bisect(fails: Callable[[float], bool], edge: Edge, ratio: float) -> Edge:
    while max(edge) > ratio * min(edge):
        middle = math.sqrt(edge.fails_at * edge.passes_at)
        edge = edge._replace(fails_at=middle) if fails(middle) else edge._replace(passes_at=middle)
    return edge
