"""The search for one claim: try the extremes, follow the computed margin, and climb in the space of lumped models."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np

from rfcheck.checking.maximising import Maximiser, Scored, best_first
from rfcheck.checking.request import Request
from rfcheck.checking.results import Result, SearchSummary
from rfcheck.checking.search import computed, pilots
from rfcheck.checking.search.margin_model import Prediction
from rfcheck.checking.search.model_space import SIZES, ModelSpace
from rfcheck.checking.search.probing import EXACT_RUN, Prober
from rfcheck.claims.run_claim import RunClaim
from rfcheck.judge import evidence
from rfcheck.judge.budget import SECOND
from rfcheck.judge.verdicts import unconfirmed
from rfcheck.mdp.model import MDP
from rfcheck.progress import track

_EXTREME_RUN, _ALL_EXTREMES, _LONG_RUN, _CHEAP_RUN = 0.12 * SECOND, 1.5 * SECOND, 1.2 * SECOND, 0.004 * SECOND
_DEAR_RUN, _LARGE_RUN = 1 / 40, 1 / 8  # shares of the allowance: in the last climbs, and as sizes are raised
# The share of the allowance that may have been spent.
_AFTER_DRAWS, _AFTER_CHEAP_RUNS, _AFTER_LARGER_SIZES, _AFTER_A_FAILURE = 0.4, 0.5, 0.9, 1.5
_DRAWS, _PATIENCE = 150, 20
_RUNS_OF_AN_EXTREME, _AT_ONCE = 2, 22
_KINDS_RAISED, _WORTH_RAISING = 2, 1.03
_MOST_PREDICTIONS = 3


class _ModelSearch:
    def __init__(self, space: ModelSpace, share: float, shrink: bool) -> None:
        self.space, self.request, self.claim = space, space.request, space.claim
        self.prober = Prober(space, share, shrink and space.models is None)
        self.allowance, self.suspects = self.prober.allowance, self.prober.suspects
        self.maximiser = Maximiser(space, self.prober.score, np.random.default_rng(self.request.fresh_seed()))

    @contextmanager
    def _beside_the_allowance(self, stage: str) -> Iterator[None]:
        self.suspects.stage = stage
        with self.allowance.beside():
            yield
            self.suspects.confirm_the_best()

    def try_extremes(self) -> None:
        prober, points, work = self.prober, [], _ALL_EXTREMES * self.allowance.effort
        prober.work_of_a_run, prober.least_runs = _EXTREME_RUN * self.allowance.effort, _RUNS_OF_AN_EXTREME
        for point in self.space.extremes():
            if (least := prober.least_work(point)) <= min(work, prober.work_of_a_run):
                points.append(point)
                work -= least
            else:
                prober.not_reached.append(self.space.candidate(point).label)
        with self._beside_the_allowance("extremes"):
            for first in track(range(0, len(points), _AT_ONCE), f"Searching for a model that breaks {self.claim.id}"):
                if self.suspects.found is None:
                    prober.scores_of(points[first : first + _AT_ONCE])
            self.maximiser.visit_all(points, lambda: self.suspects.found is not None)

    def run_long(self) -> None:
        """One long run of two states and a coin, for a fault that only many visits show. Batched runs are that long.

        The coin is uneven, in the way that makes a drift towards an even one break the claim.
        """
        prober, stay = self.prober, 0.7 if self.claim.needs & {"lower", "q_lower"} else 0.3
        if self.suspects.found is None and not self.request.is_batched(self.claim):
            point = self.space.point(H=2, A=1, stay=stay, split=1.0, pay=0.1 * self.request.algorithm.learns_rewards)
            with self._beside_the_allowance("long run"):
                prober.score({**point, "patience": _LONG_RUN / EXACT_RUN})

    def climb(self) -> None:
        """Cheap models first, so that dear ones are tried only where those lead."""
        prober, maximiser = self.prober, self.maximiser
        self.suspects.stage = "climb"
        prober.work_of_a_run, prober.least_runs = _CHEAP_RUN * max(self.allowance.effort, 1), 1
        draws = maximiser.draws(math.ceil(_DRAWS * self.allowance.effort))
        maximiser.visit_all(draws, partial(prober.is_over, _AFTER_DRAWS))
        maximiser.climb_all(_PATIENCE, partial(prober.is_over, _AFTER_CHEAP_RUNS))
        for peak in best_first([*maximiser.best_of_each("kind")[:_KINDS_RAISED], *maximiser.best_of_each("size")]):
            if (top := self._raise_sizes(peak, _AFTER_LARGER_SIZES)).score >= maximiser.best[0].score:
                maximiser.climb(top, _PATIENCE // 2, partial(prober.is_over, _AFTER_LARGER_SIZES))
        prober.work_of_a_run = _DEAR_RUN * self.allowance.total
        maximiser.climb_all(_PATIENCE, prober.is_over)
        if self.suspects.ready:  # a narrow failure often widens with the sizes
            self._raise_sizes(maximiser.best[0], _AFTER_A_FAILURE)
        self.suspects.confirm_at_last(prober.leader)

    def _raise_sizes(self, current: Scored, share: float) -> Scored:
        """The one that pays most, for as long as any does. A bound that lacks a factor of some size fails this way."""
        prober, sizes = self.prober, SIZES
        prober.least_runs = _RUNS_OF_AN_EXTREME
        while not prober.is_over(share):
            prober.work_of_a_run = _LARGE_RUN * self.allowance.total
            points = [self.space.raised(current.point, names) for names in sizes]
            prober.scores_of(points)
            gains = {names: self.maximiser.visit(point) for names, point in zip(sizes, points, strict=True)}
            if not (sizes := tuple(names for names in sizes if gains[names].score > _WORTH_RAISING * current.score)):
                break
            current = best_first(gains.values())[0]
        prober.least_runs = 1
        return current

    def compute(self) -> None:
        self.suspects.stage = "computed margin"
        searches = computed.margin_searches(self.request, self.claim)
        for search in track(searches, f"Computing where {self.claim.id} is closest to failing"):
            if self.suspects.found is not None:
                return
            unsettled = self._try_predictions(search)
            self.allowance.spent_beside += search.spent
            if unsettled is not None and self.suspects.found is None:
                self._doubt(unsettled, search.allowance)

    def _try_predictions(self, search: computed.MarginSearch) -> Prediction | None:
        """Try out the models that are predicted to fail, trusting less after each miss. Gives one that is left open."""
        for attempt in range(_MOST_PREDICTIONS):
            if (prediction := search.best(afresh=attempt == 0)) is None:
                return None
            if (sample := search.try_out(prediction)) is None:
                return prediction
            self.prober.count(sample)
            if pilots.is_worth_confirming(sample):
                self.suspects.confirm(sample)
            if self.suspects.found is not None or (attempt == _MOST_PREDICTIONS - 1 and evidence.strength(sample) == 0):
                return None
        return prediction

    def _doubt(self, prediction: Prediction, allowance: float) -> None:
        """A failure that is predicted, and not confirmed, keeps the claim from holding."""
        if math.isinf(work := computed.work_to_refute(prediction)):
            return
        label, rate = prediction.candidate.label, computed.failure_rate(prediction.log_failures)
        effort = self.request.effort * max(work / allowance, 1.5)
        failure = f"the claim is predicted to fail in {rate:.2g} of runs, where {prediction.allowed:.2g} may"
        self.prober.not_reached.append(f"{label}, where {failure}")
        judgement = unconfirmed(f"Here {failure}. Confirming that takes an effort of about {effort:.2g}.")
        self.suspects.doubts.append(
            Result(
                algorithm=self.request.algorithm.name,
                claim=self.claim.id,
                mdp=label,
                verdict=judgement.verdict,
                found_by="search",
                stage="computed margin",
                notes=(judgement.reason,),
            )
        )


def search_claim(
    request: Request, claim: RunClaim, models: Sequence[MDP] | None, share: float = 1.0, *, shrink: bool = True
) -> tuple[list[Result], SearchSummary]:
    """A refutation, if this share of the work finds one; else whatever speaks against the claim unconfirmed."""
    search = _ModelSearch(ModelSpace(request, claim, models), share, shrink)
    search.try_extremes()
    if models is None:
        search.compute()
        search.run_long()
    search.climb()
    suspects = search.suspects
    return suspects.doubts if suspects.found is None else [suspects.found], search.prober.summary()
