"""Raises S, A and H past a search's own sizes, for as long as its score rises with them."""

import math
import time
from collections.abc import Mapping
from itertools import pairwise

from rfcheck.checking.lemmas import moves
from rfcheck.checking.lemmas.cases import Point, entries
from rfcheck.checking.lemmas.search import Lead, Search, best_first
from rfcheck.checking.results import Result
from rfcheck.errors import UserCodeError
from rfcheck.lemmas.scoring import SAYS_NOTHING

POWER = "power of growth"
_FACTOR = 4
_SHARE_PER_SIZE = 0.05
_LARGEST_SIZE, _MOST_WORK = 10**9, 600_000  # the work of one evaluation is counted in entries
_WORK_OF_A_STAGE = 200  # a pass over tables takes a turn of a Python loop for each
_AS_GOOD = 0.02  # the share of its score that a start may lose for being smaller
_LEAST_POWER = 0.15  # growth below this power of a size may be a logarithm's, or the approach to a limit
# A function that lists all paths or policies would never return at larger sizes, and only a clock can tell.
_MOST_SECONDS = 0.5


class Growth:
    """One search's walk to larger sizes. A gain below the factor `rise` from one size to the next may be noise."""

    def __init__(self, search: Search, budget: int, effort: float, rise: float = 1.02) -> None:
        self.search, self.lemma, self.budget, self.effort, self.rise = search, search.lemma, budget, effort, rise
        self.notes: list[str] = []
        self.power: float | None = None  # at which the score still grew with a size that could be raised no further

    def qualify(self, result: Result) -> Result:
        """A lemma does not hold while its ratio grows without bound, even if no case within reach breaks it."""
        if self.power is None or result.verdict != "holds":
            return result
        return result.but(verdict="inconclusive", figures={**result.figures, POWER: self.power})

    def run(self) -> None:
        """Each open size alone, so that one which does not matter takes no room. Then together those that paid."""
        if self.search.found is not None:
            return
        own, paid = self.lemma.sizes, []
        starts = [lead for lead in self.search.leads if all(lead.point.sizes[name] <= own[name][-1] for name in own)]
        # Where another case leads at small sizes the score is flat at first, so some steps are taken in any case.
        patience = min(int(2.5 * self.effort), 2)
        for name in self.lemma.open_sizes:
            start = self._start(name, starts)
            if self._follow(name, start, starts, patience).score > max(self.rise * start.score, 0):
                paid.append(name)
        for name in paid * (len(paid) > 1):
            best = self.search.leads[0]
            if best.point.sizes[name] <= own[name][-1]:
                self._follow(name, best, [], 1)

    def _start(self, name: str, leads: list[Lead]) -> Lead:
        """Among the best leads at the largest value of this size, the one whose other sizes are least."""
        if not leads:  # the hypotheses may ask for larger sizes
            point = moves.random_point(self.lemma, self.search.random)
            return Lead(SAYS_NOTHING, Point({**point.sizes, name: self.lemma.sizes[name][-1]}, point.blocks))
        largest = max(lead.point.sizes[name] for lead in leads)
        there = [lead for lead in leads if lead.point.sizes[name] == largest]
        good = [lead for lead in there if math.isclose(lead.score, there[0].score, rel_tol=_AS_GOOD)]
        return min(good, key=lambda lead: entries(self.lemma, lead.point.sizes))

    def _follow(self, name: str, lead: Lead, others: list[Lead], patience: int) -> Lead:
        smaller = (other.score for other in others if other.point.sizes[name] < lead.point.sizes[name])
        scores = [next(smaller, SAYS_NOTHING), lead.score]
        while self.search.found is None:
            room = self._room(name, lead.point)
            if room == 0 and self.effort >= 1:  # at smaller sizes, true lemmas often grow as a power too
                self._note_power(name, lead.point.sizes[name], scores[1:])
            if room == 0 or not (len(scores) - 2 < patience or self._promises(scores, room)):
                break
            try:
                larger = self._step(name, lead)
            except UserCodeError as error:
                self.notes.append(f"The search did not go past {name} = {lead.point.sizes[name]}. {error}")
                break
            if larger is None:
                break
            lead = larger
            scores.append(lead.score)
        return lead

    def _room(self, name: str, point: Point) -> int:
        """How many more times this size can be raised."""
        room, size, most = 0, _FACTOR * point.sizes[name], _MOST_WORK * min(self.effort**2, self.effort)
        while size <= _LARGEST_SIZE and self._work({**point.sizes, name: size}) <= most:
            room, size = room + 1, _FACTOR * size
        return room

    def _work(self, sizes: Mapping[str, int]) -> int:
        has_stages = any("H" in kind.axes for kind in self.lemma.inputs.values())
        return entries(self.lemma, sizes) + (_WORK_OF_A_STAGE * sizes["H"] if has_stages else 0)

    def _promises(self, scores: list[float], room: int) -> bool:
        """Whether the score grows as a power, or at a pace that could take it to 1 in the room that is left."""
        if scores[-1] > max(self.rise * scores[-2], 0):
            factor = scores[-1] / scores[-2] if scores[-2] > 0 else math.inf
            return factor > _FACTOR**_LEAST_POWER or scores[-1] * factor ** (2 * room) > self.lemma.scale
        gains = [after - before for before, after in pairwise(scores[1:][-3:])]
        return len(gains) == 2 and min(gains) > 0 and scores[-1] + room * sum(gains) / 2 > self.lemma.scale

    def _note_power(self, name: str, size: int, scores: list[float]) -> None:
        if len(scores) < 3 or min(scores[-3:]) <= 0:
            return
        before, last = (math.log(after / first, _FACTOR) for first, after in pairwise(scores[-3:]))
        if min(before, last) > _LEAST_POWER and last > 0.75 * before:
            self.power = last
            self.notes.append(
                f"At {name} = {size:,}, the largest that the search can hold, left ÷ right still grew as "
                f"{name}^{last:.2f}. If that goes on, the lemma is false whatever its constant."
            )

    def _step(self, name: str, lead: Lead) -> Lead | None:
        """The best point found at the next size; None if the lemma is too slow there."""
        search, size = self.search, lead.point.sizes[name]
        sizes = {**lead.point.sizes, name: _FACTOR * size}
        while size < sizes[name]:
            size, started = min(2 * size if size >= 64 else size + max(size // 8, 1), sizes[name]), time.thread_time()
            pilot = moves.enlarge(self.lemma, lead.point, {**sizes, name: size}, moves.PATTERNS[0])
            if search.score(pilot) > search.enough:
                return search.visit(pilot)
            if time.thread_time() - started > _MOST_SECONDS:
                self.notes.append(f"The search did not go past {name} = {size}, where the lemma is slow to evaluate.")
                return None
        points = [moves.enlarge(self.lemma, lead.point, sizes, pattern) for pattern in moves.PATTERNS]
        lemma = moves.pin(self.lemma, points[0])[0]
        steps = max(int(_SHARE_PER_SIZE * self.budget / math.sqrt(1 + self._work(sizes) / 2000)), 6)
        leads = [search.visit(point) for point in (*points, *moves.flatten(lemma, points[0]))]
        best = best_first([*leads, *search.random_leads(lemma, steps // 2)])[0]
        # The tightest count often keeps in proportion to the size.
        leads = [best, *map(search.visit, moves.scale_counts(lemma, best.point, _FACTOR))]
        return search.climb(lemma, best_first(leads)[0], steps // 2)
