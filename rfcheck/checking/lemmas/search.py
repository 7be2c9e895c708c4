"""Maximises a score over a lemma's inputs: random starts, climbs of which half end each round, then larger sizes."""

import math
import time
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np

from rfcheck.checking.lemmas import moves
from rfcheck.checking.lemmas.cases import Point
from rfcheck.claims.claim import Claim
from rfcheck.errors import UserCodeError
from rfcheck.lemmas.scoring import SAYS_NOTHING

_RANDOM_SHARE = 0.2
_CLIMBERS = (8, 4, 2, 1)
_STEERING_DIGITS = 8

_GROWTH = 4
_SHARE_PER_SIZE = 0.05
_LARGEST_SIZE, _MOST_ENTRIES = 10**6, 200_000
# A function that lists all paths or policies would never return at larger sizes, and only a clock can tell.
_MOST_SECONDS = 0.25


class Lead(NamedTuple):
    score: float
    point: Point


class Search:
    """One search. It ends early once a score is above `enough`."""

    def __init__(self, lemma: Claim, score: Callable[[Point], float], seed: int, enough: float = 1.0) -> None:
        self.lemma, self.score, self.enough = lemma, score, enough
        self.random = np.random.default_rng(seed)
        self.best_by_sizes: dict[tuple[int, ...], Lead] = {}
        self.tried = self.met = 0
        self.found: Point | None = None
        self.notes: list[str] = []

    @property
    def leads(self) -> list[Lead]:
        """The best point at each choice of sizes, best first."""
        return _best_first(lead for lead in self.best_by_sizes.values() if lead.score > SAYS_NOTHING)

    @property
    def reach(self) -> dict[str, int]:
        """The largest value of each size at which the hypotheses were met."""
        return {name: max((lead.point.sizes[name] for lead in self.leads), default=0) for name in self.lemma.sizes}

    def run(self, budget: int, starts: Iterable[Point] = ()) -> None:
        """About `budget` evaluations at the lemma's own sizes, beside those of `starts`."""
        leads = [self.visit(point) for point in starts]
        leads += self._random_leads(self.lemma, max(math.ceil(_RANDOM_SHARE * budget), 12))
        leads, steps = _varied(leads), int((1 - _RANDOM_SHARE) * budget) // len(_CLIMBERS)
        for climbers in _CLIMBERS:
            leads = _best_first(self._climb(self.lemma, lead, steps // climbers) for lead in leads[:climbers])

    def climb_from(self, point: Point, steps: int) -> Point:
        """The best point of a climb that keeps these sizes."""
        lemma, point = moves.pinned(self.lemma, point)
        return self._climb(lemma, self.visit(point), steps).point

    def grow(self, budget: int, patience: int, rise: float = 1.02) -> None:
        """Raise each open size while the best score grows by `rise` with it, and `patience` times in any case."""
        for name in self.lemma.open_sizes:
            largest = self.reach[name] or self.lemma.sizes[name][-1]
            lead = next((lead for lead in self.leads if lead.point.sizes[name] == largest), None)
            if lead is None:  # the hypotheses may ask for larger sizes
                point = moves.random_point(self.lemma, self.random)
                lead = Lead(SAYS_NOTHING, Point({**point.sizes, name: largest}, point.blocks))
            below = next((other.score for other in self.leads if other.point.sizes[name] < largest), SAYS_NOTHING)
            steps = 0
            while self.found is None and (steps < patience or lead.score > max(rise * below, 0)):
                try:
                    larger = self._at_larger_size(lead, name, budget)
                except UserCodeError as error:
                    self.notes.append(f"The search did not go past {name} = {lead.point.sizes[name]}. {error}")
                    break
                if larger is None:
                    break
                below, lead, steps = lead.score, larger, steps + 1

    def _at_larger_size(self, lead: Lead, name: str, budget: int) -> Lead | None:
        size, sizes = lead.point.sizes[name], {**lead.point.sizes, name: _GROWTH * lead.point.sizes[name]}
        if sizes[name] > _LARGEST_SIZE or entries(self.lemma, sizes) > _MOST_ENTRIES:
            return None
        while size < sizes[name]:
            size, started = min(size + max(size // 8, 1) * (1 if size < 64 else 8), sizes[name]), time.thread_time()
            pilot = moves.enlarged(self.lemma, lead.point, {**sizes, name: size}, moves.PATTERNS[0])
            if self.score(pilot) > self.enough:
                return self.visit(pilot)
            if time.thread_time() - started > _MOST_SECONDS:
                self.notes.append(f"The search did not go past {name} = {size}, where the lemma is slow to evaluate.")
                return None
        points = [moves.enlarged(self.lemma, lead.point, sizes, pattern) for pattern in moves.PATTERNS]
        lemma = moves.pinned(self.lemma, points[0])[0]
        stages = sizes["H"] if any("H" in kind.axes for kind in lemma.inputs.values()) else 0
        steps = max(int(_SHARE_PER_SIZE * budget / math.sqrt(1 + entries(lemma, sizes) / 2000 + stages / 10)), 6)
        leads = [*map(self.visit, points), *self._random_leads(lemma, steps // 2)]
        return self._climb(lemma, _best_first(leads)[0], steps // 2)

    def visit(self, point: Point) -> Lead:
        if self.found is not None:
            return Lead(SAYS_NOTHING, point)
        score, sizes = self.score(point), tuple(point.sizes[name] for name in self.lemma.sizes)
        self.tried, self.met = self.tried + 1, self.met + (score > SAYS_NOTHING)
        self.found = point if score > self.enough else None
        # Rounded, so that a plateau is flat; and without the lemma's scale, so that a cut lemma is searched alike.
        lead = Lead(float(f"{score * self.lemma.scale:.{_STEERING_DIGITS}g}"), point)
        if sizes not in self.best_by_sizes or lead.score > self.best_by_sizes[sizes].score or self.found:
            self.best_by_sizes[sizes] = lead
        return lead

    def _random_leads(self, lemma: Claim, how_many: int) -> list[Lead]:
        return [self.visit(moves.random_point(lemma, self.random)) for _ in range(how_many) if self.found is None]

    def _climb(self, lemma: Claim, lead: Lead, steps: int) -> Lead:
        behind = None
        for _ in range(steps):
            if self.found is not None:
                break
            step = moves.continued(behind, lead.point) if behind else moves.moved(lemma, lead.point, self.random)
            neighbour = self.visit(step)
            behind = lead.point if neighbour.score > lead.score else None
            if neighbour.score >= lead.score:  # ties move on, which crosses plateaus
                lead = neighbour
        return lead


def entries(lemma: Claim, sizes: Mapping[str, int]) -> int:
    """How many numbers a case holds."""
    return sum(math.prod(kind.value_shape(sizes)) for kind in lemma.inputs.values())


def patience_at(effort: float) -> int:
    """How many larger sizes to try even if the score does not rise: it may be flat where another case leads."""
    return min(int(2.5 * effort), 2)


def _best_first(leads: Iterable[Lead]) -> list[Lead]:
    return sorted(leads, key=lambda lead: -lead.score)


def _varied(leads: list[Lead]) -> list[Lead]:
    """The best of each choice of sizes comes before any second best, so that one plateau cannot take every climb."""
    ranks: dict[frozenset[tuple[str, int]], int] = {}

    def rank(lead: Lead) -> int:
        sizes = frozenset(lead.point.sizes.items())
        ranks[sizes] = ranks.get(sizes, 0) + 1
        return ranks[sizes]

    return sorted(_best_first(leads), key=rank)


def simplest(lemma: Claim, point: Point, is_as_good: Callable[[Point], bool], most: int = 400) -> Point:
    """The point after each simplification that keeps it as good."""

    def after(changes: Iterable[moves.Change], point: Point) -> Point:
        for change in changes:
            candidate = moves.simplified(lemma, point, *change)
            if candidate is not None and is_as_good(candidate):
                point = candidate
        return point

    point = after(moves.smaller_sizes(lemma, point), point)
    most = int(most / lemma.cost / (1 + entries(lemma, point.sizes) / 2000))
    return after(islice(moves.rounder_entries(lemma, point), most), point)
