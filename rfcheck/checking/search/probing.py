"""Scores candidates by pilot runs, within one allowance of work, and takes those that fail too often to the judge."""

import math
from collections.abc import Callable

from rfcheck.checking.grid import Point
from rfcheck.checking.playing import runs_in_python
from rfcheck.checking.results import Result, SearchSummary
from rfcheck.checking.run_results import run_result
from rfcheck.checking.search import pilots
from rfcheck.checking.search.model_space import ModelSpace
from rfcheck.checking.search.pilots import closeness, cost_of, promise
from rfcheck.checking.search.smaller_cases import smaller_refutation
from rfcheck.claims.case import Case
from rfcheck.judge import sizes
from rfcheck.judge.budget import SECOND
from rfcheck.judge.sample import Sample, sample_until

WORK = 1.5 * SECOND
EXACT_RUN = 1 / 200  # a share of the work, at a patience of 1
_SLOWER_IN_PYTHON, _DEARER_IN_PYTHON = 3, 4  # the search may be so much slower, and each of its runs is
_MORE_IF_NEAR = 5  # times the work, at a ratio of 1
_BUILDING_WORK = 0.7e6  # of a candidate's model
_EXPENSIVE = SECOND  # a run that takes this much has its score halved
_RUNS, _RUNS_OF_A_MEAN = (2, 4), (2, 4, 16, 64)
_CLOSE_BEHIND = 0.9
_SHARE_OF_A_PILOT = 1 / 12  # of the allowance
_WORK_TO_WIDEN = 0.4  # a share of the work
_MOST_DISMISSED = 4


class Prober:
    def __init__(self, space: ModelSpace, share: float, may_shrink: bool) -> None:
        self.space, self.request, self.claim, self.may_shrink = space, space.request, space.claim, may_shrink
        cases = (space.candidate(point).case(self.request, self.claim) for point in space.extremes())
        first = next(filter(None, cases), None)
        self.in_python = first is not None and runs_in_python(first)
        self.work = share * self.request.effort * WORK * (_SLOWER_IN_PYTHON if self.in_python else 1)
        self.stage, self.share_of_a_run, self.least_runs = "", 1.0, 1
        self.spent, self.spent_beside, self.probes, self.runs, self.dismissed = 0.0, 0.0, 0, 0, 0
        self.scores: dict[str, float] = {}
        self.leader: Sample | None = None  # the best that rests on several runs
        self.suspect: Sample | None = None  # with the most evidence against the claim, though too little
        self.ready: list[Sample] = []  # for the judge, once `confirm_by` has been spent
        self.confirm_by, self.best_score = math.inf, 0.0
        self.found: Result | None = None
        self.doubts: list[Result] = []  # what speaks against the claim, and could not be confirmed
        self.not_reached: list[str] = []

    @property
    def allowance(self) -> float:
        """A claim that comes near to failing is worth more work."""
        return self.work * (1 + _MORE_IF_NEAR * min(self.best_score, 1) ** 3)

    def is_over(self, share: float = 1.0) -> bool:
        return self.spent >= share * self.allowance or self.dismissed >= _MOST_DISMISSED or self.found is not None

    def least_work(self, point: Point) -> float:
        return self.space.least_work(point) * (_DEARER_IN_PYTHON if self.in_python else 1)

    def can_afford(self, point: Point) -> bool:
        return self.least_work(point) <= self.share_of_a_run * self.allowance

    def score(self, point: Point) -> float:
        self.spent += _BUILDING_WORK / 10
        key = repr((self.space.candidate(point), point["patience"]))
        if key not in self.scores and self.can_afford(point):
            sample = self._first_run(point)
            self.scores[key] = -math.inf if sample is None else self._follow_up(point, sample)
        return self.scores.get(key, -math.inf)

    def _first_run(self, point: Point) -> Sample | None:
        """Batched runs end by themselves, and are cut off only if expensive. Exact ones take their share."""
        least, self.spent = self.least_work(point), self.spent + _BUILDING_WORK
        if self.request.is_batched(self.claim):
            work = min(self.allowance * self.share_of_a_run, self.work / 20 + 4 * least) + least
        else:
            work = self.work * EXACT_RUN * point["patience"]
            point = self.space.within_work(point, work)
        if (case := self.space.candidate(point).case(self.request, self.claim)) is None:
            return None
        sample = pilots.pilot_sample(self.request, case.but(work_limit=2 * work + least)).grow_to(1)
        if self.leader is not None and pilots.rests_on_luck(self.leader) and self.least_runs > 1:
            self._grow(sample, _RUNS[-1])
        self._grow(sample, self.least_runs)
        if self.stage == "extremes" and sample.trials[0].cut_off:
            self.not_reached.append(_describe(case))
        return sample

    def _follow_up(self, point: Point, sample: Sample) -> float:
        """One that is ahead gets more runs, and so does one that fails more often than it may. Gives its score."""
        for runs in _RUNS_OF_A_MEAN if sample.is_of_a_mean else _RUNS:
            is_ahead = _score_of(sample, is_hopeful=True) > _CLOSE_BEHIND * self.best_score
            if is_ahead and not pilots.is_steady(sample):
                self._grow(sample, runs)
        # A mean, or a claim about each of many episodes, looks bad by chance in every other short sample.
        if not (sample.is_of_a_mean or sample.is_at_each_episode) or _score_of(sample) >= self.best_score:
            self._pursue(sample, self._is_too_expensive)
        if _is_ready(sample):
            self._offer(self._shortest(point, sample))
        elif promise(sample) > 0 and (self.suspect is None or pilots.nats(sample) > pilots.nats(self.suspect)):
            self.suspect = sample
        self.count(sample)
        self.spent += cost_of(sample)
        score, dismissed = _score_of(sample), self.dismissed
        if (sample.size > 1 or not self.leader) and score > self.best_score and _could_have_failed(sample):
            self.leader, self.best_score = sample, score
        if self.spent >= self.confirm_by:
            self.confirm_the_best()
        return score if self.dismissed == dismissed else 0.0

    def _grow(self, sample: Sample, runs: int) -> None:
        if runs * cost_of(sample) / sample.size < _SHARE_OF_A_PILOT * self.allowance:
            sample.grow_to(runs)

    def count(self, sample: Sample) -> None:
        self.probes, self.runs = self.probes + 1, self.runs + sample.size

    def _pursue(self, sample: Sample, gives_up: Callable[[Sample], bool]) -> None:
        """Double its runs for as long as they fail more often than they may, until it is ready for the judge."""

        def is_settled(sample: Sample) -> bool:
            return promise(sample) == 0 or _is_ready(sample) or gives_up(sample)

        if not is_settled(sample):
            sample_until(sample, pilots.growing_sizes(sample), is_settled)

    def _shortest(self, point: Point, sample: Sample) -> Sample:
        """The same model at a larger ε or a smaller K, while it still fails. Short runs can be confirmed exactly."""
        while not self.claim.time_uniform and (shorter := self.space.shortened(point)) != point:
            if (other := self._first_run(shorter)) is None:
                break
            self._pursue(other.grow_to(_RUNS[-1]), self._is_too_expensive)
            self.spent += cost_of(other)
            if not _is_ready(other) or _score_of(other) < _CLOSE_BEHIND * _score_of(sample):
                break
            point, sample = shorter, other
        return sample

    def _offer(self, sample: Sample) -> None:
        self.ready.append(sample)
        wait = 0 if pilots.fails_plainly(sample) else _WORK_TO_WIDEN * self.work
        self.confirm_by = min(self.confirm_by, self.spent + wait)

    def _is_too_expensive(self, sample: Sample) -> bool:
        if cost_of(sample) > self.allowance and sample.failures < sample.size:
            return True
        runs = sizes.at_strength(promise(sample), self.request.budget)
        return sample.size >= 16 and runs * cost_of(sample) / sample.size > 2 * self.work  # the climb may do better

    def pursue_the_suspect(self) -> None:
        """One that fails only a little too often is worth a large sample, once nothing better has turned up."""
        for sample in (self.suspect, self.leader):
            if sample is not None and self.found is None and not _is_ready(sample):
                self._pursue(sample, lambda sample: cost_of(sample) > self.allowance)
                self.spent += cost_of(sample)
                if _is_ready(sample):
                    self.confirm(sample)

    def confirm_the_best(self) -> None:
        """The first failure is often narrow, and dear to confirm. So the search goes on a little, for a plainer one."""
        if self.ready and self.found is None:
            self.confirm(max(self.ready, key=_score_of))
        self.ready, self.confirm_by = [], math.inf

    def confirm(self, sample: Sample) -> None:
        smaller = smaller_refutation(self.request, sample) if self.may_shrink else None
        judgement = smaller or pilots.confirm_candidate(self.request, sample)
        if judgement.verdict == "refuted":
            self.found = run_result(judgement, found_by="search", stage=self.stage)
            return
        self.dismissed += 1
        if judgement.verdict == "inconclusive" and not judgement.has_faded:
            # Its runs were picked for looking bad, so they give no interval.
            self.doubts.append(run_result(judgement, found_by="search", stage=self.stage, coverage_interval=None))

    def summary(self) -> SearchSummary:
        return SearchSummary(
            claim=self.claim.id,
            probes=self.probes,
            runs=self.runs,
            work=self.spent + self.spent_beside,
            closest=min(pilots.mean_ratio(self.leader), 1.0) if self.leader else 0.0,
            closest_probe=_describe(self.leader.experiment.case) if self.leader else None,
            not_reached=tuple(dict.fromkeys(self.not_reached)),
        )


def _score_of(sample: Sample, is_hopeful: bool = False) -> float:
    return closeness(sample, is_hopeful) / (1 + sample.work / sample.size / _EXPENSIVE)


def _could_have_failed(sample: Sample) -> bool:
    """A cost is nearest to its bound where the model allows little more. A loss of ε where none is larger is not."""
    return sample.experiment.case.claim.is_cost or any(run.non_vacuous for run in sample.trials)


def _is_ready(sample: Sample) -> bool:
    """Whether it is worth confirming, with enough runs to plan that from."""
    enough = 4 if sample.failures == sample.size else 8
    return pilots.is_worth_confirming(sample) and (sample.size >= enough or math.isinf(pilots.nats(sample)))


def _describe(case: Case) -> str:
    settings = case.settings
    aim = f"ε = {settings.epsilon:g}" if settings.episodes is None else f"K = {settings.episodes:.3g}"
    return f"{case.mdp.name}, {aim}"
