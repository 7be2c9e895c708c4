"""Maximises a score over a lemma's inputs: random starts, then climbs of which half end each round."""

import math
from collections.abc import Callable, Iterable
from itertools import islice
from typing import NamedTuple

import numpy as np

from rfcheck.arrays import Floats
from rfcheck.checking.lemmas import point_moves
from rfcheck.checking.lemmas.cases import Point, entries
from rfcheck.checking.lemmas.ridges import follow_ridge
from rfcheck.checking.shrinking import shrink
from rfcheck.lemmas.scoring import SAYS_NOTHING
from rfcheck.lemmas.statement import Lemma

_RANDOM_SHARE = 0.2
_CLIMBERS = (8, 4, 2, 1)
_STEERING_DIGITS = 8
_MOST_ON_A_RIDGE = 24  # entries. With more, learning its direction takes too many steps


class Scored(NamedTuple):
    score: float
    point: Point


class InputSearch:
    """One search. It ends early once a score is above `enough`."""

    def __init__(self, lemma: Lemma, score: Callable[[Point], float], seed: int, enough: float = 1.0) -> None:
        self.lemma, self.score, self.enough = lemma, score, enough
        self.random = np.random.default_rng(seed)
        self.best_by_sizes: dict[tuple[int, ...], Scored] = {}
        self.tried = self.met = 0
        self.found: Point | None = None

    @property
    def best(self) -> list[Scored]:
        """The best point at each choice of sizes, best first."""
        return best_first(current for current in self.best_by_sizes.values() if current.score > SAYS_NOTHING)

    @property
    def reach(self) -> dict[str, int]:
        """The largest value of each size at which the hypotheses were met."""
        return {name: max((current.point.sizes[name] for current in self.best), default=0) for name in self.lemma.sizes}

    def run(self, budget: int, starts: Iterable[Point] = ()) -> None:
        """About `budget` evaluations at the lemma's own sizes, beside those of `starts`."""
        scored = [self.visit(point) for point in starts]
        scored += self.random_points(self.lemma, max(math.ceil(_RANDOM_SHARE * budget), 12))
        scored, steps = _varied(scored), int((1 - _RANDOM_SHARE) * budget) // len(_CLIMBERS)
        for climbers in _CLIMBERS:
            scored = best_first(self.climb(self.lemma, current, steps // climbers) for current in scored[:climbers])

    def climb_from(self, point: Point, steps: int) -> Point:
        """The best point of a climb that keeps these sizes."""
        lemma, point = point_moves.pin(self.lemma, point)
        return self.climb(lemma, self.visit(point), steps).point

    def polish(self, point: Point, steps: int) -> Point:
        """The best point along the ridge through this one. Entries at the ends of their ranges stay there."""
        point = point_moves.pin(self.lemma, point)[1]
        free = {name: (block > 0) & (block < 1) for name, block in point.blocks.items()}
        x, best = np.concatenate([[], *(point.blocks[name][free[name]] for name in free)]), self.visit(point)
        ends = np.cumsum([0, *(mask.sum() for mask in free.values())]).tolist()

        def score(x: Floats) -> float:
            nonlocal best
            blocks = {name: block.copy() for name, block in point.blocks.items()}
            for index, name in enumerate(free):
                blocks[name][free[name]] = x[ends[index] : ends[index + 1]]
            current = self.visit(Point(point.sizes, blocks))
            best = current if current.score > best.score else best
            return current.score

        if 0 < len(x) <= _MOST_ON_A_RIDGE and self.found is None:
            follow_ridge(score, x, steps, self.random)
        return best.point

    def visit(self, point: Point) -> Scored:
        if self.found is not None:
            return Scored(SAYS_NOTHING, point)
        score, sizes = self.score(point), tuple(point.sizes[name] for name in self.lemma.sizes)
        self.tried, self.met = self.tried + 1, self.met + (score > SAYS_NOTHING)
        self.found = point if score > self.enough else None
        # Rounded, so that a plateau is flat; and without the lemma's scale, so that a cut lemma is searched alike.
        current = Scored(float(f"{score * self.lemma.scale:.{_STEERING_DIGITS}g}"), point)
        if sizes not in self.best_by_sizes or current.score > self.best_by_sizes[sizes].score or self.found:
            self.best_by_sizes[sizes] = current
        return current

    def random_points(self, lemma: Lemma, how_many: int) -> list[Scored]:
        return [self.visit(point_moves.random_point(lemma, self.random)) for _ in range(how_many) if self.found is None]

    def climb(self, lemma: Lemma, current: Scored, steps: int) -> Scored:
        behind = None
        for _ in range(steps):
            if self.found is not None:
                break
            step = (
                point_moves.continue_step(behind, current.point)
                if behind
                else point_moves.move(lemma, current.point, self.random)
            )
            neighbour = current if step is current.point else self.visit(step)
            behind = current.point if neighbour.score > current.score else None
            if neighbour.score >= current.score:  # ties move on, which crosses plateaus
                current = neighbour
        return current


def best_first(scored: Iterable[Scored]) -> list[Scored]:
    return sorted(scored, key=lambda current: -current.score)


def _varied(scored: list[Scored]) -> list[Scored]:
    """The best of each choice of sizes comes before any second best, so that one plateau cannot take every climb."""
    ranks: dict[frozenset[tuple[str, int]], int] = {}

    def rank(current: Scored) -> int:
        sizes = frozenset(current.point.sizes.items())
        ranks[sizes] = ranks.get(sizes, 0) + 1
        return ranks[sizes]

    return sorted(best_first(scored), key=rank)


def simplest(lemma: Lemma, point: Point, is_as_good: Callable[[Point], bool], most: int = 400) -> Point:
    """The point with smaller sizes and counts, then with up to `most` rounder entries, while it stays as good."""

    def attempt(point: Point, change: point_moves.Change) -> Point | None:
        candidate = point_moves.simplify(lemma, point, *change)
        return candidate if candidate is not None and is_as_good(candidate) else None

    point = shrink(point, lambda point: point_moves.smaller_sizes(lemma, point), attempt)
    most = int(most / lemma.cost / (1 + entries(lemma, point.sizes) / 2000))
    return shrink(point, lambda point: islice(point_moves.rounder_entries(lemma, point), most), attempt)
