"""The work that one search may spend, which grows as its claim comes near to failing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rfcheck.claims.run_claim import RunClaim
from rfcheck.judge.budget import SECOND

_LEAST_WORK, _MOST_WORK = 0.1 * SECOND, 7 * SECOND
# Luck alone brings a sound bonus a good part of the way, and its failures are for the computed margin to find.
_POWER, _POWER_WITH_A_MARGIN = 2, 4
_SHARE_IF_STUCK, _AFTER_PROGRESS, _PROGRESS = 0.25, 2, 1.1


@dataclass
class Allowance:
    claim: RunClaim
    effort: float
    slowness: float  # multiplies the least work
    spent: float = 0.0
    spent_beside: float = 0.0  # on stages that have a limit of their own
    best_score: float = 0.0
    score_at_progress: float = 0.0
    spent_at_progress: float = 0.0

    @property
    def total(self) -> float:
        power = _POWER_WITH_A_MARGIN if self.claim.margin in ("values", "error bound") else _POWER
        more = self.effort * _MOST_WORK * min(self.best_score, 1) ** power
        if self.claim.time_uniform:  # some episode of a true claim often comes near, and the search then no nearer
            more = min(more, _SHARE_IF_STUCK * more + _AFTER_PROGRESS * self.spent_at_progress)
        return self.effort * self.slowness * _LEAST_WORK + more

    def raise_best_score(self, score: float) -> None:
        self.best_score = score
        if score > _PROGRESS * self.score_at_progress:
            self.score_at_progress, self.spent_at_progress = score, self.spent

    @contextmanager
    def beside(self) -> Iterator[None]:
        """For a stage that comes before any of the allowance is spent, and takes none of it."""
        yield
        self.spent_beside += self.spent
        self.spent = self.spent_at_progress = 0.0
