"""Maximises a score over a lemma's inputs: Hypothesis, random starts, then climbs, of which half end each round."""

import math
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import numpy as np

from rfcheck.checking.lemmas import moves
from rfcheck.checking.lemmas.cases import Point
from rfcheck.claims.claim import Claim

NOT_MET = -math.inf  # the score where the hypotheses are not met
_HYPOTHESIS_SHARE = 0.015  # one of its examples costs as much as ten of the optimiser's
_LEAST_EXAMPLES = 12
_RANDOM_SHARE = 0.2
_CLIMBERS = (8, 4, 2, 1)
_STEERING_DIGITS = 8


class Lead(NamedTuple):
    score: float
    point: Point


class Search:
    """One search. It ends early once a score is above `enough`."""

    def __init__(self, lemma: Claim, score: Callable[[Point], float], seed: int, enough: float = 1.0) -> None:
        self.lemma, self.score, self.seed, self.enough = lemma, score, seed, enough
        self.random = np.random.default_rng(seed)
        self.best_by_sizes: dict[tuple[int, ...], Lead] = {}
        self.tried = self.met = 0
        self.found: Point | None = None

    @property
    def is_over(self) -> bool:
        return self.found is not None

    def run(self, budget: int) -> list[Lead]:
        """The best point at each choice of sizes, best first, after about `budget` evaluations."""
        from rfcheck.checking.lemmas import targeting  # here, so that checking an algorithm never loads Hypothesis

        starts: list[Lead] = []

        def start_at(point: Point) -> float:
            starts.append(self._visit(point))
            return starts[-1].score

        targeting.explore(self.lemma, start_at, max(int(_HYPOTHESIS_SHARE * budget), _LEAST_EXAMPLES), self.seed)
        for _ in range(math.ceil(_RANDOM_SHARE * budget)):
            if not self.is_over:
                start_at(moves.random_point(self.lemma, self.random))
        leads, steps = _varied(starts), (budget - self.tried) // len(_CLIMBERS)
        for climbers in _CLIMBERS:
            leads = _best_first([self._climb(lead, steps // climbers) for lead in leads[:climbers]])
        return _best_first([lead for lead in self.best_by_sizes.values() if lead.score > NOT_MET])

    def climb_from(self, point: Point, steps: int) -> Point:
        return self._climb(self._visit(point), steps).point

    def _visit(self, point: Point) -> Lead:
        if self.is_over:
            return Lead(NOT_MET, point)
        score, sizes = self.score(point), tuple(point.sizes[name] for name in self.lemma.sizes)
        self.tried, self.met = self.tried + 1, self.met + (score > NOT_MET)
        self.found = point if score > self.enough else None
        # Rounded, so that a plateau is flat; and without the lemma's scale, so that a cut lemma is searched alike.
        lead = Lead(float(f"{score * self.lemma.scale:.{_STEERING_DIGITS}g}"), point)
        if sizes not in self.best_by_sizes or lead.score > self.best_by_sizes[sizes].score:
            self.best_by_sizes[sizes] = lead
        return lead

    def _climb(self, lead: Lead, steps: int) -> Lead:
        behind = None
        for _ in range(steps):
            if self.is_over:
                break
            step = moves.continued(behind, lead.point) if behind else moves.moved(self.lemma, lead.point, self.random)
            neighbour = self._visit(step)
            behind = lead.point if neighbour.score > lead.score else None
            if neighbour.score >= lead.score:  # ties move on, which crosses plateaus
                lead = neighbour
        return lead


def _best_first(leads: list[Lead]) -> list[Lead]:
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
    for change in islice(moves.simplifications(lemma, point), max(int(most / lemma.cost), 20)):
        candidate = moves.simplified(lemma, point, *change)
        if candidate is not None and is_as_good(candidate):
            point = candidate
    return point
