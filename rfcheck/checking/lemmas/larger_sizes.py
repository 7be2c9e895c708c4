"""Raises S, A and H past a search's own sizes, for as long as its score rises with them."""

import math
from collections.abc import Mapping
from itertools import pairwise

from rfcheck.checking.lemmas import point_moves
from rfcheck.checking.lemmas.cases import Point, case_at, entries, is_slower_than
from rfcheck.checking.lemmas.input_search import InputSearch
from rfcheck.checking.maximising import Scored
from rfcheck.checking.results import Result
from rfcheck.claims.scoring import SAYS_NOTHING
from rfcheck.errors import UserCodeError
from rfcheck.judge import thresholds
from rfcheck.judge.budget import SECOND
from rfcheck.judge.growth import lasting_power

POWER = "power of growth"
_FACTOR = 4
_SHARE_PER_SIZE = 0.05
_LARGEST_SIZE, _MOST_WORK = 10**9, 600_000  # the work of one evaluation is counted in entries
_WORK_OF_A_STAGE = 200  # a pass over tables takes a turn of a Python loop for each
_EXPENSIVE_STEPS = 2  # the last ones that there is room for
_AS_GOOD = 0.02  # the share of its score that a start may lose for being smaller
_MOST_WORK_OF_A_CALL = SECOND / 2  # a function that lists all paths or policies would never return at larger sizes


class LargerSizes:
    """One search's walk to larger sizes. A gain below the factor `rise` from one size to the next may be noise."""

    def __init__(self, search: InputSearch, budget: int, effort: float, rise: float = 1.02) -> None:
        self.search, self.lemma, self.budget, self.effort, self.rise = search, search.lemma, budget, effort, rise
        self.notes: list[str] = []
        self.walks: list[tuple[str, list[Scored]]] = []  # each size that was raised, with the best point at each value
        self.power: float | None = None  # at which the score still grew with a size that could be raised no further
        self.growth = ""  # that, in words

    def qualify(self, result: Result) -> Result:
        """A lemma does not hold while its ratio grows without bound, even if no case within reach breaks it."""
        if self.power is None or result.verdict != "holds":
            return result
        return result.but(figures={**result.figures, POWER: self.power}).doubted(self.growth)

    def run(self) -> None:
        """Each open size alone, so that one which does not matter takes no room. Then together those that paid."""
        if self.search.found is not None:
            return
        own, paid = self.lemma.sizes, []
        starts = [
            current for current in self.search.best if all(current.point.sizes[name] <= own[name][-1] for name in own)
        ]
        # Where another case leads at small sizes the score is flat at first, so some steps are taken in any case.
        patience = min(int(2.5 * self.effort), 2)
        for name in self.lemma.open_sizes:
            start = self._start(name, starts)
            if self._follow(name, start, starts, patience).score > max(self.rise * start.score, 0):
                paid.append(name)
        if len(paid) < 2:
            return
        for name in paid:
            best = self.search.best[0]
            if best.point.sizes[name] <= own[name][-1]:
                self._follow(name, best, [], 1)

    def _start(self, name: str, scored: list[Scored]) -> Scored:
        """Among the best candidates at the largest value of this size, the one whose other sizes are least."""
        if not scored:  # the hypotheses may ask for larger sizes
            point = point_moves.random_point(self.lemma, self.search.maximiser.random)
            return Scored(SAYS_NOTHING, Point({**point.sizes, name: self.lemma.sizes[name][-1]}, point.blocks))
        largest = max(current.point.sizes[name] for current in scored)
        there = [current for current in scored if current.point.sizes[name] == largest]
        good = [current for current in there if math.isclose(current.score, there[0].score, rel_tol=_AS_GOOD)]
        return min(good, key=lambda current: entries(self.lemma, current.point.sizes))

    def _follow(self, name: str, current: Scored, others: list[Scored], patience: int) -> Scored:
        smaller = (other.score for other in others if other.point.sizes[name] < current.point.sizes[name])
        scores = [next(smaller, SAYS_NOTHING), current.score]
        self.walks.append((name, walk := [current]))
        while self.search.found is None:
            room = self._room(name, current.point)
            if room == 0 and self.effort >= 1:  # at smaller sizes, true lemmas often grow as a power too
                self._note_power(name, current.point.sizes[name], scores[1:])
            if room == 0 or not (len(scores) - 2 < patience or self._promises(scores, room)):
                break
            try:
                larger = self._step(name, current)
            except UserCodeError as error:
                self.notes.append(f"The search did not go past {name} = {current.point.sizes[name]}. {error}")
                break
            if larger is None:
                break
            current = larger
            scores.append(current.score)
            walk.append(current)
        return current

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
        """Whether the score grows as a power, or at a pace that could take it to 1 in the room that is left.

        Noise can hide the slow growth of a missing union bound. So a score within the noise of 1 goes on if cheap.
        """
        is_noisy = bool(self.lemma.drawn) and not self.lemma.for_all
        if is_noisy and room > _EXPENSIVE_STEPS and scores[-1] * self.rise**2 > self.lemma.scale:
            return True
        if scores[-1] > max(self.rise * scores[-2], 0):
            factor = scores[-1] / scores[-2] if scores[-2] > 0 else math.inf
            return factor > _FACTOR**thresholds.LEAST_POWER or scores[-1] * factor ** (2 * room) > self.lemma.scale
        gains = [after - before for before, after in pairwise(scores[1:][-3:])]
        return len(gains) == 2 and min(gains) > 0 and scores[-1] + room * sum(gains) / 2 > self.lemma.scale

    def _note_power(self, name: str, size: int, scores: list[float]) -> None:
        if (power := lasting_power(scores, _FACTOR)) is not None:
            self.power = power
            self.growth = (
                f"At {name} = {size:,}, the largest that the search can hold, left ÷ right still grew as "
                f"{name}^{power:.2f}. If that goes on, the lemma is false whatever its constant. A larger effort "
                f"goes further, and {name}= limits the lemma to the sizes that it is about."
            )

    def _is_too_slow(self, point: Point) -> bool:
        return is_slower_than(_MOST_WORK_OF_A_CALL, self.lemma, case_at(self.lemma, point, {}))

    def _step(self, name: str, current: Scored) -> Scored | None:
        """The best point found at the next size; None if the lemma is too slow there."""
        search, size = self.search, current.point.sizes[name]
        sizes = {**current.point.sizes, name: _FACTOR * size}
        while size < sizes[name]:
            size = min(2 * size if size >= 64 else size + max(size // 8, 1), sizes[name])
            pilot = point_moves.enlarge(self.lemma, current.point, {**sizes, name: size}, point_moves.PATTERNS[0])
            if self._is_too_slow(pilot):
                self.notes.append(f"The search did not go past {name} = {size}, where the lemma is slow to evaluate.")
                return None
            if search.score(pilot) > search.enough:
                return search.best_of([pilot])
        points = [point_moves.enlarge(self.lemma, current.point, sizes, pattern) for pattern in point_moves.PATTERNS]
        steps = max(int(_SHARE_PER_SIZE * self.budget / math.sqrt(1 + self._work(sizes) / 2000)), 6)
        if name == "H":
            points += point_moves.slow_down(self.lemma, points[-1], _FACTOR)
        best = search.best_of([*points, *point_moves.flatten(self.lemma, points[0])], draws=steps // 2).point
        # The tightest count often keeps in proportion to the size.
        return search.best_of([best, *point_moves.scale_counts(self.lemma, best, _FACTOR)], steps=steps // 2)
