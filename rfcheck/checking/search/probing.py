"""Scores points of the model space by pilot runs, and gives more runs to those that lead."""

import math
from collections.abc import Sequence

from rfcheck.checking.grid import Point
from rfcheck.checking.playing import runs_in_python
from rfcheck.checking.results import SearchSummary
from rfcheck.checking.search import pilots
from rfcheck.checking.search.allowance import Allowance
from rfcheck.checking.search.model_space import ModelSpace
from rfcheck.checking.search.pilots import cost_of, score_of
from rfcheck.checking.search.suspects import Suspects, is_ready
from rfcheck.claims.case import Case
from rfcheck.judge.budget import SECOND
from rfcheck.judge.sample import Sample

EXACT_RUN = 0.0075 * SECOND  # at a patience of 1
_MORE_IF_EXACT, _MORE_IN_PYTHON = 5, 3  # work that a search gets
_DEARER_IN_PYTHON = 4
_BUILDING_WORK = 0.7e6  # of a candidate's model
_UNFORESEEN_WORK = 0.05 * SECOND
_RUNS, _RUNS_OF_A_MEAN = (2, 4), (2, 4, 16, 64)
_CLOSE_BEHIND = 0.9
_SHARE_OF_A_PILOT = 1 / 10  # of the allowance
_MOST_MISSES = 2


class Prober:
    def __init__(self, space: ModelSpace, share: float, may_shrink: bool) -> None:
        self.space, self.request, self.claim = space, space.request, space.claim
        cases = (space.candidate(point).case(self.request, self.claim) for point in space.extremes())
        first = next(filter(None, cases), None)
        self.in_python = first is not None and runs_in_python(first)
        self.is_batched = self.request.is_batched(self.claim)
        slowness = (1 if self.is_batched else _MORE_IF_EXACT) * (_MORE_IN_PYTHON if self.in_python else 1)
        self.allowance = Allowance(self.claim, share * self.request.effort, slowness)
        self.suspects = Suspects(self.request, self.allowance, may_shrink)
        self.work_of_a_run, self.least_runs = math.inf, 1  # which each stage of the search sets
        self.scores: dict[str, float] = {}
        self.leader: Sample | None = None
        self.probes, self.runs = 0, 0
        self.not_reached: list[str] = []

    def is_over(self, share: float = 1.0) -> bool:
        return self.suspects.is_over or self.allowance.spent >= share * self.allowance.total

    def least_work(self, point: Point) -> float:
        return self.space.least_work(point) * (_DEARER_IN_PYTHON if self.in_python else 1)

    def score(self, point: Point) -> float:
        return self.scores_of([point])[0]

    def scores_of(self, points: Sequence[Point]) -> list[float]:
        """Their first runs are played together. One that is too dear for now scores −∞."""
        self.allowance.spent += _BUILDING_WORK / 10
        keys = [repr((self.space.candidate(point), point["patience"])) for point in points]
        new = {key: point for key, point in zip(keys, points, strict=True) if key not in self.scores}
        cases = {key: case for key, point in new.items() if (case := self._case(point)) is not None}
        for key, sample in zip(cases, pilots.first_runs(self.request, list(cases.values())), strict=True):
            if self.suspects.found is None:
                self.scores[key] = self._follow_up(new[key], sample)
        return [self.scores.get(key, -math.inf) for key in keys]

    def _case(self, point: Point) -> Case | None:
        """Batched runs end by themselves, unless they are far dearer than foreseen. Exact ones are cut to fit."""
        if (least := self.least_work(point)) > self.work_of_a_run:
            return None
        self.allowance.spent += _BUILDING_WORK
        if self.is_batched:
            work = least + min(self.work_of_a_run, 4 * least + _UNFORESEEN_WORK)
        else:
            work = self.allowance.effort * EXACT_RUN * point["patience"] * (_MORE_IN_PYTHON if self.in_python else 1)
            point = self.space.within_work(point, work)
        case = self.space.candidate(point).case(self.request, self.claim)
        return case and case.but(work_limit=2 * work + least)

    def _follow_up(self, point: Point, sample: Sample) -> float:
        """Gives its score, which is 0 if the judge has just dismissed a failure."""
        allowance, suspects = self.allowance, self.suspects
        if suspects.stage == "extremes" and sample.trials[0].cut_off:
            self.not_reached.append(_describe(sample.experiment.case))
        self._add_runs(sample)
        suspects.add(self._shortest(point, sample) if is_ready(sample) else sample)
        self.count(sample)
        allowance.spent += cost_of(sample)
        score, dismissed = score_of(sample), suspects.dismissed
        if score > allowance.best_score and (sample.size > 1 or not self.leader) and _could_have_failed(sample):
            self.leader = sample
            allowance.raise_best_score(score)
        if allowance.spent >= suspects.confirm_by:
            suspects.confirm_the_best()
        return score if suspects.dismissed == dismissed else 0.0

    def _add_runs(self, sample: Sample) -> None:
        """To one that is ahead, and to one that fails more often than it may."""
        best_score = self.allowance.best_score
        if self.least_runs > 1:
            self._grow(sample, _RUNS[-1] if self.leader and pilots.rests_on_luck(self.leader) else self.least_runs)
        for runs in _RUNS_OF_A_MEAN if sample.is_of_a_mean else _RUNS:
            if score_of(sample, is_hopeful=True) > _CLOSE_BEHIND * best_score and not pilots.is_steady(sample):
                self._grow(sample, runs)
        looks_bad_by_chance = sample.is_of_a_mean or sample.is_at_each_episode  # in every other short sample
        if not looks_bad_by_chance or score_of(sample) >= best_score:
            self.suspects.pursue(sample)

    def _grow(self, sample: Sample, runs: int) -> None:
        if runs * cost_of(sample) / sample.size < _SHARE_OF_A_PILOT * self.allowance.total:
            sample.grow_to(runs)

    def _shortest(self, point: Point, sample: Sample) -> Sample:
        """The same model at a larger ε or a smaller K, while it still fails. Short runs can be confirmed exactly."""
        misses, least_score = 0, _CLOSE_BEHIND * score_of(sample)
        while not self.claim.time_uniform and misses < _MOST_MISSES and self.space.shortened(point) != point:
            point = self.space.shortened(point)
            if (case := self._case(point)) is None:
                break
            other = pilots.pilot_sample(self.request, case).grow_to(_RUNS[-1])
            self.suspects.pursue(other)
            self.allowance.spent += cost_of(other)
            if is_ready(other) and score_of(other) > least_score:
                sample = other
            else:
                misses += 1
        return sample

    def count(self, sample: Sample) -> None:
        self.probes, self.runs = self.probes + 1, self.runs + sample.size

    def summary(self) -> SearchSummary:
        return SearchSummary(
            claim=self.claim.id,
            probes=self.probes,
            runs=self.runs,
            work=self.allowance.spent + self.allowance.spent_beside,
            closest=min(pilots.mean_ratio(self.leader), 1.0) if self.leader else 0.0,
            closest_probe=_describe(self.leader.experiment.case) if self.leader else None,
            not_reached=tuple(dict.fromkeys(self.not_reached)),
        )


def _could_have_failed(sample: Sample) -> bool:
    """A cost is nearest to its bound where the model allows little more. A loss of ε where none is larger is not."""
    return sample.experiment.case.claim.is_cost or any(run.non_vacuous for run in sample.trials)


def _describe(case: Case) -> str:
    settings = case.settings
    aim = f"ε = {settings.epsilon:g}" if settings.episodes is None else f"K = {settings.episodes:.3g}"
    return f"{case.mdp.name}, {aim}"
