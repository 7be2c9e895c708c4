"""The search for one claim: try the extremes, follow the computed margin, draw random candidates, and climb."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from rfcheck.checking.fitting import is_at_stop, trivial_epsilon
from rfcheck.checking.playing import Order, play, runs_in_python
from rfcheck.checking.request import Request
from rfcheck.checking.results import Result, SearchSummary
from rfcheck.checking.run_experiment import played_case
from rfcheck.checking.run_results import run_result
from rfcheck.checking.search import candidates, computed
from rfcheck.checking.search.candidates import Candidate
from rfcheck.checking.search.margin_model import Prediction
from rfcheck.checking.search.pilots import (
    confirm_candidate,
    cost_of,
    growing_sizes,
    is_worth_confirming,
    nats,
    pilot_sample,
    promise,
)
from rfcheck.checking.search.shared_work import SharedSearchWork
from rfcheck.checking.search.smaller_cases import smaller_refutation
from rfcheck.checking.work import START_WORK, affordable_episodes
from rfcheck.claims.case import Case
from rfcheck.claims.monitor import Detail
from rfcheck.claims.run_claim import RunClaim
from rfcheck.claims.run_view import reads_dense_tables
from rfcheck.judge import evidence, sizes
from rfcheck.judge.budget import SECOND
from rfcheck.judge.sample import Sample, sample_until
from rfcheck.judge.verdicts import unconfirmed
from rfcheck.mdp.model import MDP
from rfcheck.progress import track

_WORK = 3 * SECOND
_WORK_IN_PYTHON = 9 * SECOND
_SWEEP_UNTIL, _DRAW_UNTIL = 0.6, 0.75  # shares of the work; the climb has the rest
_LONG_RUN = 0.4  # a share of the work, on top of it
_BUILDING_WORK = 2e6  # of a candidate's model
_FIRST_RUNS = 2
_GENERATION = 8
_CLIMBERS = 6
_MOST_RUNS_OF_A_CLIMBER = 24
_MOST_GENERATIONS = 100
_MOST_CONFIRMATIONS, _MOST_PREDICTIONS = 4, 3
_DRAWN_GENERATIONS, _MOST_TOGETHER = 8, 4
_PROGRESS = 0.02  # in score
_PATIENCE = 8  # generations without progress, for candidates that are near a violation; fewer for far ones


@dataclass
class _Tried:
    """A candidate with its pilot runs."""

    candidate: Candidate
    sample: Sample
    stage: str
    dismissed: bool = False

    @property
    def ratio(self) -> float:
        return fmean(min(run.ratio, 1.0) for run in self.sample.trials)

    @property
    def score(self) -> float:
        """Ratios steer the search before any run fails, and failures after."""
        return self.ratio + self.sample.failures / self.sample.size


class _ModelSearch:
    def __init__(
        self, request: Request, claim: RunClaim, share: float, shared: SharedSearchWork, may_move: bool, shrink: bool
    ) -> None:
        self.request, self.claim, self.share, self.shared = request, claim, share, shared
        self.may_move, self.may_shrink = may_move, shrink and may_move
        self.random = np.random.default_rng(request.fresh_seed())
        self.tried: list[_Tried] = []
        self.not_reached: list[str] = []
        self.spent, self.spent_beside, self.confirmations = 0.0, 0.0, 0
        self.found: Result | None = None
        self.doubts: list[Result] = []  # what speaks against the claim, and could not be confirmed
        self.work = self.work_per_run = 0.0
        self.is_computed = False  # a computed margin has covered the sizes, which leaves the climb less to do
        self.is_dense = not request.algorithm.takes_nominal_sizes or reads_dense_tables(claim.function)

    @property
    def is_over(self) -> bool:
        return self.found is not None or self.spent >= self.work

    def sweep(self, extremes: list[Candidate]) -> None:
        request, claim = self.request, self.claim
        first = next(filter(None, (candidate.case(request, claim) for candidate in extremes)), None)
        self.work = self.share * request.effort * (_WORK_IN_PYTHON if first and runs_in_python(first) else _WORK)
        # Batched runs end by themselves, and are cut off only if very expensive. Exact ones are as long as they may be.
        self.work_per_run = self.work / (30 if request.is_batched(claim) else 400)
        generations = [extremes[i : i + _GENERATION] for i in range(0, len(extremes), _GENERATION)]
        for generation in track(generations, f"Searching for a model that breaks {claim.id}"):
            if self.found is not None:
                return
            if self.spent < _SWEEP_UNTIL * self.work:
                self._try(generation, "extremes", is_shared=True)
            else:
                self.not_reached += [_describe(case) for one in generation if (case := one.case(request, claim))]

    def compute(self) -> None:
        optimisers = self.shared.optimisers(self.claim)
        for optimiser in track(optimisers, f"Computing where {self.claim.id} is closest to failing"):
            if self.found is not None:
                return
            unsettled = self._try_predictions(optimiser)
            self.spent_beside += optimiser.spent
            if unsettled is not None and self.found is None:
                self._doubt(unsettled, optimiser.allowance)

    def _try_predictions(self, optimiser: computed.Optimiser) -> Prediction | None:
        """Try out the models that are predicted to fail, trusting less after each miss. Gives one that is left open."""
        prediction = None
        for attempt in range(_MOST_PREDICTIONS):
            if (prediction := optimiser.best() if attempt else optimiser.best_of_fresh_starts()) is None:
                return None
            if (sample := optimiser.try_out(prediction)) is None:
                if self.request.algorithm.count_based:
                    self.is_computed = True
                else:  # outputs that depend on the order of the data can vary more than is predicted
                    self._try([replace(prediction.candidate, patience=4)], "computed margin")
                return prediction
            self.tried.append(tried := _Tried(prediction.candidate, sample, "computed margin", dismissed=True))
            if is_worth_confirming(sample):
                self._confirm(tried)
            if self.found is not None:
                return None
        return prediction if evidence.strength(self.tried[-1].sample) > 0 else None

    def _doubt(self, prediction: Prediction, allowance: float) -> None:
        """A failure that is predicted, and not confirmed, keeps the claim from holding."""
        if math.isinf(work := computed.work_to_refute(prediction)):
            return
        label, rate = prediction.candidate.label, computed.failure_rate(prediction.log_failures)
        effort = self.request.effort * max(work / allowance, 1.5)
        failure = f"the claim is predicted to fail in {rate:.2g} of runs, where {prediction.allowed:.2g} may"
        self.not_reached.append(f"{label}, where {failure}")
        judgement = unconfirmed(f"Here {failure}. Confirming that takes an effort of about {effort:.2g}.")
        self.doubts.append(
            Result(
                algorithm=self.request.algorithm.name,
                claim=self.claim.id,
                mdp=f"search: {label}",
                verdict=judgement.verdict,
                found_by="search",
                stage="computed margin",
                notes=(judgement.reason,),
            )
        )

    def run_long(self) -> None:
        """One long run of a tiny model, for a fault that only many visits show. Batched runs are all that long."""
        if self.found is None and not self.request.is_batched(self.claim):
            patience, before = _LONG_RUN * self.work / self.work_per_run, self.spent
            tiny = candidates.tiny_candidate(self.request.algorithm, self.claim)
            self._try([replace(tiny, patience=patience)], "long run", runs=1)
            self.spent, self.spent_beside = before, self.spent_beside + self.spent - before

    def draw(self) -> None:
        generations = math.ceil(_DRAWN_GENERATIONS * self.request.effort * self.share**0.5)
        played, limit = 0, _DRAW_UNTIL * self.work
        most = _GENERATION * (3 * candidates.PATIENCE_WHEN_DRAWN * self.work_per_run + _BUILDING_WORK + START_WORK)
        for generation in track(range(generations), f"Trying random models against {self.claim.id}"):
            if generation < played:
                continue
            if self.found is not None or self.spent >= limit:
                break
            # Those that the work is sure to reach are played together, so that no worker waits for the slowest.
            together = min(max(int((limit - self.spent) / most), 1), generations - played, _MOST_TOGETHER)
            drawn = [candidates.draw_candidate(self.random, self.is_dense) for _ in range(together * _GENERATION)]
            self._try(drawn, "random models", runs=1)
            played += together

    def climb(self) -> None:
        """It ends early once several generations in a row have come no closer."""
        record, stalled = 0.0, 0
        for _ in track(range(_MOST_GENERATIONS), f"Tightening the closest candidates of {self.claim.id}"):
            climbers = self._climbers()
            best = max((tried.score for tried in climbers if tried.sample.size > _FIRST_RUNS), default=0.0)
            record, stalled = (best, 0) if best > record + _PROGRESS else (record, stalled + 1)
            patience = self.request.effort * _PATIENCE * (record**2 if self.is_computed else 0.2 + record)
            if self.is_over or not climbers or stalled > patience:
                return
            # One that is ahead by luck falls back as it gets more runs.
            enough = _MOST_RUNS_OF_A_CLIMBER * min(climbers[0].score, 1.0)
            unsure = [tried for tried in climbers if tried.sample.size < max(enough, _FIRST_RUNS + 1)]
            self._play([(tried, tried.sample.size) for tried in unsure])
            self._follow_up(unsure)
            if self.may_move and not self.is_over:
                climbers = self._climbers()
                ranks = np.minimum(self.random.geometric(0.4, _GENERATION), len(climbers)) - 1
                moved = [candidates.neighbour(climbers[rank].candidate, self.random) for rank in ranks if rank >= 0]
                self._try(moved, "climb")
            elif not unsure:
                return

    def _climbers(self) -> list[_Tried]:
        """The best, with at most half of them of one family, so that one dead end cannot take all the runs."""
        chosen: list[_Tried] = []
        for tried in sorted(self.tried, key=lambda tried: -tried.score):
            alike = sum(other.candidate.family == tried.candidate.family for other in chosen)
            if not tried.dismissed and tried.score > 0 and 2 * alike < _CLIMBERS and len(chosen) < _CLIMBERS:
                chosen.append(tried)
        return chosen

    def _prepare(self, candidate: Candidate, stage: str) -> _Tried | None:
        request, entries = self.request, candidate.entries(self.is_dense)
        if entries > self.work / 1000 or (case := candidate.case(request, self.claim)) is None:
            return None
        is_exact = case.settings.engine == "exact"
        work = self.work_per_run * (candidate.patience if is_exact else min(candidate.patience, 1))
        if is_exact and request.episodes is None and candidate.episodes > 100:
            episodes = min(affordable_episodes(case, work), case.settings.last_episode)
            case = case.but(**{"limit" if request.algorithm.stops else "episodes": episodes}).with_own_delta()
            if candidate.numbers.get("rare", 1) * episodes < 1:  # a state that is never reached shows nothing
                rare = float(f"{min(10 / episodes, 0.5):.1g}")
                candidate = replace(candidate, numbers={**candidate.numbers, "rare": rare})
                case = replace(case, mdp=candidate.model(request.algorithm) or case.mdp)
        awaits_stop = is_at_stop(case) and request.epsilon is None
        if awaits_stop and is_exact and candidate.epsilon == candidates.FINEST_EPSILON:  # which it would never reach
            candidate = replace(candidate, epsilon=float(f"{0.3 * (trivial_epsilon(case) or 1):.1g}"))
            case = case.but(epsilon=candidate.epsilon).with_own_delta()
        case = case.but(work_limit=2 * work + 100 * entries)
        return _Tried(candidate, pilot_sample(request, case), stage) if case.hypotheses_met else None

    def _try(self, proposed: Sequence[Candidate], stage: str, runs: int = _FIRST_RUNS, is_shared: bool = False) -> None:
        new, unplayed = list[_Tried](), list[_Tried]()
        for candidate in proposed:
            if is_shared and (sample := self.shared.take(self.claim.id, candidate)) is not None:
                new.append(_Tried(candidate, sample, stage))
                self.spent += cost_of(sample)
            elif (tried := self._prepare(candidate, stage)) is not None:
                new.append(tried)
                unplayed.append(tried)
        unplayed.sort(key=lambda tried: -tried.candidate.entries(self.is_dense))  # so that the workers end together
        self._play([(tried, runs) for tried in unplayed], is_shared)
        self.tried += new
        self.spent += _BUILDING_WORK * len(new)
        for tried in new:
            if tried.candidate.patience >= 1 and all(run.cut_off for run in tried.sample.trials):
                self.not_reached.append(_describe(tried.sample.experiment.case))
        for first in range(0, len(new), _GENERATION):
            self._follow_up(new[first : first + _GENERATION])

    def _play(self, wanted: Sequence[tuple[_Tried, int]], is_shared: bool = False) -> None:
        """So many more runs of each, all at once."""
        orders = []
        for tried, runs in wanted:
            sample, case = tried.sample, played_case(tried.sample)
            cases = self.shared.fellows(tried.candidate, case) if is_shared else (case,)
            orders.append(Order(cases, range(sample.size, sample.size + runs), Detail.PILOT))
        for (tried, _), order, played in zip(wanted, orders, play(orders), strict=True):
            own = self.shared.keep(tried.candidate, order.cases, played)
            tried.sample.trials += own
            self.spent += sum(run.work + START_WORK for run in own)

    def _follow_up(self, group: Sequence[_Tried]) -> None:
        """Give the two that look worst more runs, for as long as they fail more often than they may."""
        for tried in sorted(group, key=lambda tried: (-promise(tried.sample) * tried.sample.size, tried.sample.work))[
            :2
        ]:
            self._pursue(tried, self._is_too_expensive)

    def last_chance(self) -> None:
        """One that fails only a little too often is worth a large sample, now that nothing better turned up."""
        if left := [tried for tried in self.tried if not tried.dismissed]:
            worst = max(left, key=lambda tried: nats(tried.sample))
            self._pursue(worst, lambda sample, _: cost_of(sample) > self.work)

    def _pursue(self, tried: _Tried, gives_up: Callable[[Sample, float], bool]) -> None:
        """Double its runs until it is ready for the judge, or looks sound. `gives_up` is also told the work added."""
        if self.found is not None or tried.dismissed:
            return
        sample, before = tried.sample, cost_of(tried.sample)

        def is_settled(sample: Sample) -> bool:
            return promise(sample) == 0 or _is_ready(sample) or gives_up(sample, cost_of(sample) - before)

        if not is_settled(sample):
            sample_until(sample, growing_sizes(sample), is_settled)
        self.spent += cost_of(sample) - before
        if _is_ready(sample):
            self._confirm(tried)

    def _is_too_expensive(self, sample: Sample, added: float) -> bool:
        if self.spent + added > 2 * self.work and sample.failures < sample.size:
            return True
        budget = self.request.budget
        runs = (
            sizes.at_strength(promise(sample), budget) if sample.is_at_each_episode else sizes.to_refute(sample, budget)
        )
        to_refute = runs * cost_of(sample) / sample.size
        return sample.size >= 16 and to_refute > self.work  # the climb may well find a stronger one for less

    def _confirm(self, tried: _Tried) -> None:
        tried.dismissed = True
        if self.confirmations == _MOST_CONFIRMATIONS:
            return
        self.confirmations += 1
        smaller = smaller_refutation(self.request, tried.sample) if self.may_shrink else None
        judgement = smaller or confirm_candidate(self.request, tried.sample)
        if judgement.verdict == "refuted":
            self.found = run_result(judgement, found_by="search", stage=tried.stage)
        elif judgement.verdict == "inconclusive" and not judgement.has_faded:
            # Its runs were picked for looking bad, so they give no interval.
            self.doubts.append(run_result(judgement, found_by="search", stage=tried.stage, coverage_interval=None))

    def summary(self) -> SearchSummary:
        closest = max(self.tried, key=lambda tried: (tried.sample.size > _FIRST_RUNS, tried.ratio), default=None)
        return SearchSummary(
            claim=self.claim.id,
            probes=len(self.tried),
            runs=sum(tried.sample.size for tried in self.tried),
            work=self.spent + self.spent_beside,
            closest=closest.ratio if closest else 0.0,
            closest_probe=_describe(closest.sample.experiment.case) if closest else None,
            not_reached=tuple(dict.fromkeys(self.not_reached)),
        )


def _is_ready(sample: Sample) -> bool:
    """Whether it is worth confirming, with enough runs to plan that from."""
    enough = 4 if sample.failures == sample.size else 8
    return is_worth_confirming(sample) and (sample.size >= enough or math.isinf(nats(sample)))


def _describe(case: Case) -> str:
    settings = case.settings
    aim = f"ε = {settings.epsilon:g}" if settings.episodes is None else f"K = {settings.episodes:.3g}"
    return f"{case.mdp.name.removeprefix('search: ')}, {aim}"


def search_claim(
    request: Request,
    claim: RunClaim,
    models: Sequence[MDP] | None,
    share: float = 1.0,
    *,
    shrink: bool = True,
    shared: SharedSearchWork | None = None,
) -> tuple[list[Result], SearchSummary]:
    """A refutation, if this share of the work finds one; else whatever speaks against the claim unconfirmed.

    The user's own models replace the families.
    """
    search = _ModelSearch(request, claim, share, shared or SharedSearchWork(request), models is None, shrink)
    if models is None:
        search.sweep(candidates.extremes(request.algorithm, request.is_batched(claim)))
        search.compute()
        search.run_long()
        search.draw()
    else:
        search.sweep(candidates.over_settings(list(models)))
    search.climb()
    search.last_chance()
    return search.doubts if search.found is None else [search.found], search.summary()
