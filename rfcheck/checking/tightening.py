"""Tightens one constant of a claim: search for a violation, push that instance as far as it fails, and search again."""

import math
from functools import partial
from typing import NamedTuple, Protocol, cast

from rfcheck.checking.bracketing import bracket
from rfcheck.checking.results import Result
from rfcheck.judge.verdicts import Verdict
from rfcheck.progress import track

_ROUNDS = 24
_RETREATS = (1.0, 1.003, 1.02, 1.06, 1.2)  # from an edge that fresh trials do not bear out
_STEP_WHILE_SAFE = 16.0


class Searched(NamedTuple):
    """What a whole search showed at one value."""

    verdict: Verdict
    tightest: Result | None  # its refutation, or else the instance that came closest, if that can be pushed
    is_unbounded: bool = False  # its ratio grows with a size, so that no value would do


class VariedClaim(Protocol):
    """A claim as a function of the size of one constant."""

    def search(self, value: float) -> Searched: ...

    def looks_refuted(self, instance: Result, value: float) -> bool:
        """By a quick pilot on the instance of this result."""

    def refute(self, instance: Result, value: float) -> Result | None:
        """The judge's refutation on that instance, if it gives one."""

    def gap(self, instance: Result) -> float:
        """The ratio within which a value that is refuted on such an instance can be told from one that is not."""

    def rounded(self, value: float, side: int) -> float:
        """A rounder value, which is no larger for side −1 and no smaller for side 1."""


class Tightening:
    """`safer` is 1 while a larger constant is taken to be the safer one, and −1 once a smaller one is seen to be."""

    def __init__(self, claim: VariedClaim) -> None:
        self.claim, self.safer = claim, 1
        self.refuted_at: float | None = None
        self.proved_at: float | None = None
        self.refutation: Result | None = None
        self.verdicts: dict[float, Verdict] = {}  # of the whole searches

    def is_beyond(self, value: float, other: float | None) -> bool:
        return other is None or self.safer * (value - other) > 0

    def record(self, value: float, refutation: Result) -> None:
        if self.is_beyond(value, self.refuted_at):
            self.refuted_at, self.refutation = value, refutation

    def nearest(self, *verdicts: Verdict) -> float | None:
        """The first value beyond those refuted whose search had one of these verdicts."""
        values = (value for value, verdict in self.verdicts.items() if verdict in verdicts)
        beyond = [value for value in values if self.is_beyond(value, self.refuted_at)]
        return min(beyond, key=lambda value: self.safer * value, default=None)

    def close(self, start: float) -> float | None:
        """Refute as far as possible, and give the nearest value beyond that which survived a whole search."""
        value: float | None = start if self.refutation is None else self._next_value(self.refutation)
        while value is not None and len(self.verdicts) < _ROUNDS:
            (searched,) = map(self.claim.search, track([value], self._progress(value)))
            verdict, tightest, is_unbounded = searched
            self.verdicts[value] = verdict
            if tightest is not None and (verdict == "refuted" or self.refutation is None or is_unbounded):
                is_unbounded |= not self.push(tightest, value)
            if is_unbounded:
                return None
            if self.refutation is not None:
                value = self._next_value(self.refutation)
            else:  # the tightest instance does not turn on the constant, so another may
                value = None if verdict == "vacuous" or tightest is None else value / _STEP_WHILE_SAFE
        return self.nearest("holds")

    def _progress(self, value: float) -> str:
        ends = {"refuted at": self.refuted_at, "survives at": self.nearest("holds")}
        so_far = ", ".join(f"{end} {known:.4g}" for end, known in ends.items() if known is not None)
        return f"Searching at {value:.4g} ({so_far})" if so_far else f"Searching at {value:.4g}"

    def _next_value(self, refutation: Result) -> float | None:
        """A gap beyond the last value that failed or was left open; further, the more searches have; None if done."""
        limit, gap = self.nearest("holds", "vacuous"), self.claim.gap(refutation)
        passed = [value for value, verdict in self.verdicts.items() if verdict in ("refuted", "inconclusive")]
        short_of_limit = [value for value in passed if limit is None or self.is_beyond(limit, value)]
        last = max([cast(float, self.refuted_at), *short_of_limit], key=lambda value: self.safer * value)
        step = gap ** (2 ** max(len(passed) - 2, 0))
        if limit is not None:
            room = (limit / last) ** self.safer
            if room <= gap * (1 + 1e-9):
                return None
            step = max(min(step, math.sqrt(room)), gap)
        return self.claim.rounded(last * step**self.safer, -self.safer)

    def push(self, instance: Result, value: float) -> bool:
        """Refute as far as this instance, which was found at this value, plainly fails. False if no value mends it."""
        fails, is_refuted = partial(self.claim.looks_refuted, instance), instance.verdict == "refuted"
        if is_refuted and not fails(value):  # it fails too seldom for a pilot to follow it
            self.record(value, instance)
            return True
        edge = bracket(fails, value, self.claim.gap(instance) ** 0.25, self.safer)
        if edge is not None and self.refutation is None:
            self.safer = edge.safer
        if is_refuted:
            self.record(value, instance)
        if edge is None:
            return not is_refuted
        for retreat in dict.fromkeys(
            self.claim.rounded(edge.fails_at / by**self.safer, -self.safer) for by in _RETREATS
        ):
            if not self.is_beyond(retreat, self.refuted_at):
                break
            if (refutation := self.claim.refute(instance, retreat)) is not None:
                self.record(retreat, refutation)
        return True
