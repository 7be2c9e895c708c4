"""Scores candidates by pilot runs, within one allowance of work, and takes those that fail too often to the judge."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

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

# The allowance is the least work, plus the most times a power of how near the claim has come to failing. The power is
# high where a computed margin also looks for failures, since luck alone brings a sound bonus a good part of the way.
_LEAST_WORK, _MOST_WORK = 0.1 * SECOND, 7 * SECOND
_POWER, _POWER_WITH_A_MARGIN = 2, 4
# It gets only a share of that while it comes no nearer, plus so many times what it took to make its last progress.
_IF_STUCK, _AFTER_PROGRESS, _PROGRESS = 0.25, 2, 1.1
_MORE_IF_EXACT, _MORE_IN_PYTHON = 5, 3  # times the least work
_DEARER_IN_PYTHON = 4
EXACT_RUN = 0.0075 * SECOND  # at a patience of 1
_BUILDING_WORK = 0.7e6  # of a candidate's model
_EXPENSIVE = SECOND  # a run that takes this much has its score halved
_RUNS, _RUNS_OF_A_MEAN = (2, 4), (2, 4, 16, 64)
_CLOSE_BEHIND = 0.9
_SHARE_OF_A_PILOT = 1 / 10  # of the allowance
_WORK_TO_WIDEN, _WORK_TO_PURSUE = 0.6 * SECOND, 3 * SECOND
_RUNS_TO_CHEAPEN = 20  # of a candidate that fails plainly. Confirming it takes several times as much
_MOST_DISMISSED, _MOST_MISSES = 4, 2


class Prober:
    def __init__(self, space: ModelSpace, share: float, may_shrink: bool) -> None:
        self.space, self.request, self.claim, self.may_shrink = space, space.request, space.claim, may_shrink
        cases = (space.candidate(point).case(self.request, self.claim) for point in space.extremes())
        first = next(filter(None, cases), None)
        self.in_python = first is not None and runs_in_python(first)
        self.effort = share * self.request.effort
        self.stage, self.work_of_a_run, self.least_runs = "", math.inf, 1
        self.spent, self.spent_beside, self.probes, self.runs, self.dismissed = 0.0, 0.0, 0, 0, 0
        self.scores: dict[str, float] = {}
        self.leader: Sample | None = None  # the best that rests on several runs
        self.suspect: Sample | None = None  # with the most evidence against the claim, though too little
        self.ready: list[Sample] = []  # for the judge, once `confirm_by` has been spent
        self.confirm_by, self.best_score = math.inf, 0.0
        self.score_at_progress, self.spent_at_progress = 0.0, 0.0
        self.found: Result | None = None
        self.doubts: list[Result] = []  # what speaks against the claim, and could not be confirmed
        self.not_reached: list[str] = []

    @property
    def allowance(self) -> float:
        is_exact = not self.request.is_batched(self.claim)
        least = _LEAST_WORK * (_MORE_IF_EXACT if is_exact else 1) * (_MORE_IN_PYTHON if self.in_python else 1)
        power = _POWER_WITH_A_MARGIN if self.claim.margin in ("values", "error bound") else _POWER
        most = self.effort * _MOST_WORK * min(self.best_score, 1) ** power
        return self.effort * least + min(most, _IF_STUCK * most + _AFTER_PROGRESS * self.spent_at_progress)

    def is_over(self, share: float = 1.0) -> bool:
        return self.spent >= share * self.allowance or self.dismissed >= _MOST_DISMISSED or self.found is not None

    def least_work(self, point: Point) -> float:
        return self.space.least_work(point) * (_DEARER_IN_PYTHON if self.in_python else 1)

    def score(self, point: Point) -> float:
        return self.scores_of([point])[0]

    def scores_of(self, points: Sequence[Point]) -> list[float]:
        """Their first runs are played together. One that is too dear for now scores −∞."""
        self.spent += _BUILDING_WORK / 10
        keys = [repr((self.space.candidate(point), point["patience"])) for point in points]
        new = {key: point for key, point in zip(keys, points, strict=True) if key not in self.scores}
        cases = {key: case for key, point in new.items() if (case := self._case(point)) is not None}
        for key, sample in zip(cases, pilots.first_runs(self.request, list(cases.values())), strict=True):
            if self.found is None:
                self.scores[key] = self._follow_up(new[key], sample)
        return [self.scores.get(key, -math.inf) for key in keys]

    def _case(self, point: Point) -> Case | None:
        """Batched runs end by themselves, unless they are far dearer than foreseen. Exact ones are cut to fit."""
        if (least := self.least_work(point)) > self.work_of_a_run:
            return None
        self.spent += _BUILDING_WORK
        if self.request.is_batched(self.claim):
            work = least + min(self.work_of_a_run, 4 * least + _EXPENSIVE / 20)
        else:
            work = self.effort * EXACT_RUN * point["patience"] * (_MORE_IN_PYTHON if self.in_python else 1)
            point = self.space.within_work(point, work)
        case = self.space.candidate(point).case(self.request, self.claim)
        return case and case.but(work_limit=2 * work + least)

    def _follow_up(self, point: Point, sample: Sample) -> float:
        """One that is ahead gets more runs, and so does one that fails more often than it may. Gives its score."""
        if self.stage == "extremes" and sample.trials[0].cut_off:
            self.not_reached.append(_describe(sample.experiment.case))
        if self.least_runs > 1:
            self._grow(sample, _RUNS[-1] if self.leader and pilots.rests_on_luck(self.leader) else self.least_runs)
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
            if score > _PROGRESS * self.score_at_progress:
                self.score_at_progress = score
                self.spent_at_progress = self.spent if self.stage == "climb" else 0.0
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
        misses, best_score = 0, _score_of(sample)
        while not self.claim.time_uniform and misses < _MOST_MISSES and self.space.shortened(point) != point:
            if (case := self._case(point := self.space.shortened(point))) is None:
                break
            other = pilots.pilot_sample(self.request, case).grow_to(_RUNS[-1])
            self._pursue(other, self._is_too_expensive)
            self.spent += cost_of(other)
            if _is_ready(other) and _score_of(other) > _CLOSE_BEHIND * best_score:
                sample = other
            else:
                misses += 1
        return sample

    def _offer(self, sample: Sample) -> None:
        self.ready.append(sample)
        if pilots.fails_plainly(sample):
            wait = _RUNS_TO_CHEAPEN * sample.work / sample.size
        elif self.dismissed or (self.claim.is_cost and sample.experiment.eta):  # so it may well fade in smaller batches
            wait = math.inf
        else:
            wait = _WORK_TO_WIDEN * self.effort
        self.confirm_by = min(self.confirm_by, self.spent + wait)

    def _is_too_expensive(self, sample: Sample) -> bool:
        if cost_of(sample) > _WORK_TO_PURSUE * self.effort and sample.failures < sample.size:
            return True
        needed = sizes.at_strength(promise(sample), self.request.budget) * cost_of(sample) / sample.size
        return sample.size >= 16 and needed > _WORK_TO_PURSUE * self.effort  # the climb may do better

    @contextmanager
    def beside_the_allowance(self, stage: str) -> Iterator[None]:
        self.stage, before = stage, self.spent
        yield
        self.confirm_the_best()
        self.spent, self.spent_beside = before, self.spent_beside + self.spent - before

    def pursue_the_suspect(self) -> None:
        """One that fails only a little too often is worth a large sample, once nothing better has turned up."""
        most = max(self.allowance, _WORK_TO_PURSUE * self.effort)
        for sample in (self.suspect, self.leader):
            if sample is not None and self.found is None and not _is_ready(sample):
                self._pursue(sample, lambda sample: cost_of(sample) > most)
                self.spent += cost_of(sample)
                if _is_ready(sample):
                    self.confirm(sample)

    def confirm_the_best(self) -> None:
        """The first failure is often narrow, and dear to confirm. So the search goes on a little, for a plainer one."""
        if self.ready and self.found is None:
            self.confirm(best := max(self.ready, key=_score_of))
            shortest = min(self.ready, key=lambda sample: max(run.episodes for run in sample.trials))
            if self.found is None and shortest is not best:
                self.confirm(shortest)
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
