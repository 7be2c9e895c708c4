"""Maximises a score over a lemma's inputs."""

import math
from collections.abc import Callable, Iterable
from itertools import islice
from typing import NamedTuple

import numpy as np

from rfcheck.arrays import Floats
from rfcheck.checking.lemmas import point_moves
from rfcheck.checking.lemmas.cases import Point, entries
from rfcheck.checking.lemmas.ridges import follow_ridge
from rfcheck.checking.maximising import Maximiser, Region, Scored
from rfcheck.checking.shrinking import shrink
from rfcheck.claims.scoring import SAYS_NOTHING
from rfcheck.judge import thresholds
from rfcheck.lemmas.inputs import Distribution
from rfcheck.lemmas.statement import Lemma

_RANDOM_SHARE, _SHARE_OF_ALL_REGIONS = 0.2, 0.5
_PATIENCE = 0.025  # as a share of all evaluations
_STEERING_DIGITS = 8
_MOST_ON_A_RIDGE = 24  # entries. With more, learning its direction takes too many steps


class _Inputs(NamedTuple):
    """A lemma's inputs, as the optimiser's space."""

    lemma: Lemma

    def draw(self, random: np.random.Generator) -> Point:
        return point_moves.random_point(self.lemma, random)

    def move(self, point: Point, random: np.random.Generator) -> Point:
        return point_moves.move(self.lemma, point, random)

    def continue_step(self, before: Point, after: Point) -> Point:
        return point_moves.continue_step(before, after)

    def region(self, point: Point) -> Region:
        """A bound that is tight inside can be false at a vertex, or at the other end of a number's range."""
        names = (name for name in point.decoded if isinstance(self.lemma.inputs[name], Distribution))
        at_vertices = [name for name in names if point.decoded[name][1].max(axis=-1).min() > 1 - thresholds.VALUE]
        low = [name for name, block in point.blocks.items() if block.shape == (1,) and block[0] < 0.5]
        return Region((*at_vertices, *low), tuple(point.sizes.values()))


class InputSearch:
    """One search. It ends early once a score is above `enough`."""

    def __init__(self, lemma: Lemma, score: Callable[[Point], float], seed: int, enough: float = 1.0) -> None:
        self.lemma, self.score, self.enough = lemma, score, enough
        self.maximiser = Maximiser(_Inputs(lemma), self._steering_score, np.random.default_rng(seed))
        self.tried = self.met = 0
        self.found: Point | None = None

    @property
    def best(self) -> list[Scored]:
        """The best point at each choice of sizes, best first."""
        return sorted(self.maximiser.best_of_each("size"), key=lambda found: found.point is not self.found)

    @property
    def reach(self) -> dict[str, int]:
        """The largest value of each size at which the hypotheses were met."""
        return {name: max((found.point.sizes[name] for found in self.best), default=0) for name in self.lemma.sizes}

    def run(self, budget: int, starts: Iterable[Point] = ()) -> None:
        """About `budget` evaluations at the lemma's own sizes, beside those of `starts`. The two best climbs go on."""
        maximiser, draws = self.maximiser, max(math.ceil(_RANDOM_SHARE * budget), 12)
        maximiser.visit_all((*starts, *maximiser.draws(draws)), self._after(math.inf))
        last = self.tried + (1 - _RANDOM_SHARE) * budget
        maximiser.climb_all(math.ceil(_PATIENCE * budget), self._after(_SHARE_OF_ALL_REGIONS * budget))
        first, *others = maximiser.best_of_each("kind") or [maximiser.visit(maximiser.space.draw(maximiser.random))]
        if others and others[0].score > 0:
            maximiser.climb(others[0], budget, self._after((last - self.tried) / 2))
        maximiser.climb(first, budget, self._after(last - self.tried))

    def best_of(self, points: Iterable[Point], draws: int = 0, steps: int = 0) -> Scored:
        """The best of these points and of random ones, all of the same sizes, after a climb that keeps those."""
        pinned = [point_moves.pin(self.lemma, point) for point in points]
        usual, self.maximiser.space = self.maximiser.space, _Inputs(pinned[0][0])
        scored = map(self.maximiser.visit, (*(point for _, point in pinned), *self.maximiser.draws(draws)))
        top = self.maximiser.climb(max(scored, key=lambda found: found.score), steps, self._after(steps))
        self.maximiser.space = usual
        return top

    def polish(self, point: Point, steps: int) -> Point:
        """The best point along the ridge through this one. Entries at the ends of their ranges stay there."""
        point = point_moves.pin(self.lemma, point)[1]
        free = {name: (block > 0) & (block < 1) for name, block in point.blocks.items()}
        x, best = np.concatenate([[], *(point.blocks[name][free[name]] for name in free)]), self.maximiser.visit(point)
        ends = np.cumsum([0, *(mask.sum() for mask in free.values())]).tolist()

        def score(x: Floats) -> float:
            nonlocal best
            blocks = {name: block.copy() for name, block in point.blocks.items()}
            for index, name in enumerate(free):
                blocks[name][free[name]] = x[ends[index] : ends[index + 1]]
            current = self.maximiser.visit(Point(point.sizes, blocks))
            best = current if current.score > best.score else best
            return current.score

        if 0 < len(x) <= _MOST_ON_A_RIDGE and self.found is None:
            follow_ridge(score, x, steps, self.maximiser.random)
        return best.point

    def _after(self, steps: float) -> Callable[[], bool]:
        last = self.tried + steps
        return lambda: self.found is not None or self.tried >= last

    def _steering_score(self, point: Point) -> float:
        """Rounded, so that a plateau is flat; and without the lemma's scale, so that a cut lemma is searched alike."""
        if self.found is not None:
            return SAYS_NOTHING
        score = self.score(point)
        self.tried, self.met = self.tried + 1, self.met + (score > SAYS_NOTHING)
        self.found = point if score > self.enough else None
        return float(f"{score * self.lemma.scale:.{_STEERING_DIGITS}g}")


def simplest(lemma: Lemma, point: Point, is_as_good: Callable[[Point], bool], most: int = 400) -> Point:
    """The point with smaller sizes and counts, up to `most` rounder entries and fewer outcomes, while it is as good."""

    def attempt(point: Point, change: point_moves.Change) -> Point | None:
        candidate = point_moves.simplify(lemma, point, *change)
        return candidate if candidate is not None and is_as_good(candidate) else None

    point = shrink(point, lambda point: point_moves.smaller_sizes(lemma, point), attempt)
    most = int(most / lemma.cost / (1 + entries(lemma, point.sizes) / 2000))
    point = shrink(point, lambda point: islice(point_moves.rounder_entries(lemma, point), most), attempt)
    while smaller := next(filter(is_as_good, islice(point_moves.without_an_outcome(lemma, point), most)), None):
        point = smaller
    return point
