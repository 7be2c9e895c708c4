"""The one optimiser: of models, of computed margins, of rates, and of a lemma's inputs. It only proposes."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

_PROGRESS = 0.01  # a share of the score
_TIGHT = 0.97  # a true bound often has a ratio that tends to 1, and nothing lies beyond


class Region(NamedTuple):
    """Its points are alike, so that a climb from one makes a climb from another needless."""

    kind: Hashable = None
    size: Hashable = None


class Space(Protocol):
    """The points that are searched, and the steps between them."""

    def draw(self, random: np.random.Generator) -> Any: ...

    def move(self, point: Any, random: np.random.Generator) -> Any:
        """A neighbour, which is often at an end of some range."""

    def continue_step(self, before: Any, after: Any) -> Any:
        """Further along a step that paid."""

    def region(self, point: Any) -> Region: ...


class Scored(NamedTuple):
    score: float
    point: Any


class Maximiser:
    """Keeps the best point of each region, and climbs from those in turn. A score of −∞ marks a point as outside."""

    def __init__(self, space: Space, score: Callable[[Any], float], random: np.random.Generator) -> None:
        self.space, self.score, self.random = space, score, random
        self.peaks: dict[Region, Scored] = {}
        self._climbed: set[Region] = set()

    @property
    def best(self) -> list[Scored]:
        """The best point of each region, best first."""
        return best_first(self.peaks.values())

    def best_of_each(self, field: Literal["kind", "size"]) -> list[Scored]:
        """The best point of each kind of region, or of each size, best first."""
        rising = sorted(self.peaks, key=lambda region: self.peaks[region].score)
        return best_first({getattr(region, field): self.peaks[region] for region in rising}.values())

    def visit(self, point: Any) -> Scored:
        found = Scored(self.score(point), point)
        if found.score > -math.inf:
            region = self.space.region(point)
            self.peaks[region] = best_first([found, self.peaks.get(region, found)])[0]
        return found

    def visit_all(self, points: Iterable[Any], is_over: Callable[[], bool]) -> None:
        for point in points:
            if is_over():
                return
            self.visit(point)

    def draws(self, how_many: int) -> Iterator[Any]:
        return (self.space.draw(self.random) for _ in range(how_many))

    def climb_all(self, patience: int, is_over: Callable[[], bool]) -> None:
        """Once in each region, the best first."""
        self._climbed.clear()
        while not is_over() and (region := self._next_region()) is not None:
            top = self.climb(self.peaks[region], patience, is_over)
            self._climbed.add(self.space.region(top.point))
            if self.peaks[region].score >= top.score:
                self._climbed.add(region)

    def climb(self, current: Scored, patience: int, is_over: Callable[[], bool]) -> Scored:
        """It ends after `patience` steps without progress."""
        behind, record, stalled = None, current.score, 0
        while stalled < patience and not is_over():
            if behind is None:
                step = self.space.move(current.point, self.random)
            else:
                step = self.space.continue_step(behind, current.point)
            neighbour = current if step is current.point else self.visit(step)
            behind, stalled = None, stalled + 1
            if neighbour.score >= current.score and not self._is_dead_end(current, neighbour):  # ties cross plateaus
                behind, current = current.point if neighbour.score > current.score else None, neighbour
            if current.score > record + _PROGRESS * abs(record):
                record, stalled = current.score, 0
        return current

    def _next_region(self) -> Region | None:
        """Each kind has its turn before any has another. Those where nothing moves, or that end tight, wait."""
        tight, turns = self._tight_kinds(), Counter(region.kind for region in self._climbed)

        def rank(region: Region) -> tuple[bool, bool, int, float]:
            peak = self.peaks[region]
            waits = bool(tight) and (region.kind in tight or _is_tight(peak))
            return peak.score <= 0, waits, turns[region.kind], -peak.score

        return min((region for region in self.peaks if region not in self._climbed), key=rank, default=None)

    def _tight_kinds(self) -> set[Hashable]:
        return {region.kind for region in self._climbed if _is_tight(self.peaks[region])}

    def _is_dead_end(self, current: Scored, neighbour: Scored) -> bool:
        """Whether the step would only lead back to where earlier climbs have ended."""
        if not self._climbed or neighbour.score == -math.inf:
            return False
        here, there = self.space.region(current.point), self.space.region(neighbour.point)
        if there.kind != here.kind and (there.kind in self._tight_kinds() or _is_tight(neighbour)):
            return True
        return there != here and there in self._climbed and self.peaks[there].point is not neighbour.point


def _is_tight(found: Scored) -> bool:
    return _TIGHT < found.score <= 1


def best_first(scored: Iterable[Scored]) -> list[Scored]:
    return sorted(scored, key=lambda found: -found.score)
