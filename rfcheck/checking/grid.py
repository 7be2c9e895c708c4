"""A space of named parameters, each with a list of round values."""

import bisect
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rfcheck.checking.maximising import Region

Point = Mapping[str, Any]

_STEPS = (0.01, 0.03, 0.1, 0.1, 0.3, 1.0)  # as shares of a range
_BACK_TO_USUAL = 0.15


class Range(NamedTuple):
    values: Sequence[Any]  # rising
    usual: Any = None
    usually: float = 0.0  # the share of the draws that take the usual value
    skew: float = 1.0  # above 1 the other draws favour the first values, and below 1 the last
    weight: float = 1.0  # how often it is moved, beside the others

    def draw(self, random: np.random.Generator) -> Any:
        if random.random() < self.usually:
            return self.usual
        return self.values[int(len(self.values) * random.random() ** self.skew)]

    def move(self, value: Any, random: np.random.Generator) -> Any:
        if self.usually and value != self.usual and random.random() < _BACK_TO_USUAL:
            return self.usual
        steps = max(round(random.choice(_STEPS) * len(self.values)), 1) * random.choice([-1, 1])
        is_at_an_end = self.shifted(value, steps) == value
        return self.shifted(value, -steps if is_at_an_end else steps)

    def up_to(self, most: Any) -> "Range":
        """The values below this one, and itself."""
        most = max(most, self.values[0])
        usual = None if self.usual is None else min(self.usual, most)
        return self._replace(values=[*(value for value in self.values if value < most), most], usual=usual)

    def place(self, value: Any) -> int:
        return min(bisect.bisect_left(self.values, value), len(self.values) - 1)

    def shifted(self, value: Any, steps: int) -> Any:
        return self.values[min(max(self.place(value) + steps, 0), len(self.values) - 1)]


def fixed(value: Any) -> Range:
    return Range([value], value)


def ladder(low: float, high: float, factor: float, kind: type = float) -> list[Any]:
    """Numbers with two digits from `low` to `high`, about this factor apart."""
    steps = max(round(np.log(high / low) / np.log(factor)), 1)
    return sorted({kind(float(f"{value:.2g}") + 0.5 * (kind is int)) for value in np.geomspace(low, high, steps + 1)})


class Grid:
    def __init__(self, ranges: Mapping[str, Range], halved: Sequence[str] = ()) -> None:
        """Each half of a `halved` range is searched apart from the other."""
        self.ranges, self.halved = ranges, [name for name in halved if name in ranges]

    def region(self, point: Point) -> Region:
        halves = (2 * self.ranges[name].place(point[name]) // len(self.ranges[name].values) for name in self.halved)
        return Region(tuple(halves))

    def point(self, **values: Any) -> Point:
        """The usual point, with these values where their ranges reach them."""
        return {name: one.shifted(values.get(name, one.usual), 0) for name, one in self.ranges.items()}

    def draw(self, random: np.random.Generator) -> Point:
        return {name: one.draw(random) for name, one in self.ranges.items()}

    def move(self, point: Point, random: np.random.Generator) -> Point:
        """Mostly along one parameter, and sometimes along several."""
        moved, free = dict(point), [(name, one) for name, one in self.ranges.items() if one.weight and one.values[1:]]
        free.sort(key=lambda pair: random.exponential() / pair[1].weight)
        for name, one in free[: random.geometric(0.7)]:
            moved[name] = one.move(point[name], random)
        return moved

    def continue_step(self, before: Point, after: Point) -> Point:
        steps = {name: one.place(after[name]) - one.place(before[name]) for name, one in self.ranges.items()}
        return {name: one.shifted(after[name], steps[name]) for name, one in self.ranges.items()}
