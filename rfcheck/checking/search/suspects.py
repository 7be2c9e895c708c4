"""The candidates that fail more often than they may, and which of them go to the judge, and when."""

import math

from rfcheck.checking.request import Request
from rfcheck.checking.results import Result
from rfcheck.checking.run_results import run_result
from rfcheck.checking.search import pilots
from rfcheck.checking.search.allowance import Allowance
from rfcheck.checking.search.pilots import cost_of, promise
from rfcheck.checking.search.smaller_cases import smaller_refutation
from rfcheck.judge import sizes
from rfcheck.judge.budget import SECOND
from rfcheck.judge.sample import Sample, sample_until

_WORK_TO_WIDEN, _WORK_TO_PURSUE = 0.6 * SECOND, 3 * SECOND
_RUNS_TO_CHEAPEN = 20  # of a candidate that fails plainly. Confirming it takes several times as much
_MOST_DISMISSED = 4


class Suspects:
    def __init__(self, request: Request, allowance: Allowance, may_shrink: bool) -> None:
        self.request, self.allowance, self.may_shrink = request, allowance, may_shrink
        self.stage = ""  # that a refutation is put down to
        self.unsure: Sample | None = None  # with the most evidence against the claim, though too little
        self.ready: list[Sample] = []
        self.confirm_by = math.inf  # the work spent at which the judge gets the best of those
        self.dismissed = 0
        self.found: Result | None = None
        self.doubts: list[Result] = []  # what speaks against the claim, and could not be confirmed

    @property
    def is_over(self) -> bool:
        return self.found is not None or self.dismissed >= _MOST_DISMISSED

    def pursue(self, sample: Sample, work: float | None = None) -> None:
        """Double its runs while they fail too often, until it is ready for the judge or has taken this work."""

        def is_settled(sample: Sample) -> bool:
            if promise(sample) == 0 or is_ready(sample):
                return True
            return self._is_too_expensive(sample) if work is None else cost_of(sample) > work

        if not is_settled(sample):
            sample_until(sample, pilots.growing_sizes(sample), is_settled)

    def _is_too_expensive(self, sample: Sample) -> bool:
        """For now, while the climb may still do better."""
        most = _WORK_TO_PURSUE * self.allowance.effort
        if cost_of(sample) > most and sample.failures < sample.size:
            return True
        runs = sizes.at_strength(promise(sample), self.request.budget)
        return sample.size >= 16 and runs * cost_of(sample) / sample.size > most

    def add(self, sample: Sample) -> None:
        """The first failure is often narrow, and dear to confirm. So the search goes on a little, for a plainer one."""
        if not is_ready(sample):
            if promise(sample) > 0 and (self.unsure is None or pilots.nats(sample) > pilots.nats(self.unsure)):
                self.unsure = sample
            return
        if pilots.fails_plainly(sample):
            wait = _RUNS_TO_CHEAPEN * sample.work / sample.size
        elif self.dismissed or (self.allowance.claim.is_cost and sample.experiment.eta):  # smaller batches may undo it
            wait = math.inf
        else:
            wait = _WORK_TO_WIDEN * self.allowance.effort
        self.ready.append(sample)
        self.confirm_by = min(self.confirm_by, self.allowance.spent + wait)

    def confirm_the_best(self) -> None:
        """And then the one with the shortest runs, which may be confirmed on the exact engine."""
        if self.ready and self.found is None:
            best = max(self.ready, key=pilots.score_of)
            shortest = min(self.ready, key=lambda sample: max(run.episodes for run in sample.trials))
            self.confirm(best)
            if self.found is None and shortest is not best:
                self.confirm(shortest)
        self.ready, self.confirm_by = [], math.inf

    def confirm_at_last(self, leader: Sample | None) -> None:
        """One that fails only a little too often is worth a large sample, once nothing better has turned up."""
        self.confirm_the_best()
        for sample in (self.unsure, leader):
            if sample is not None and self.found is None and not is_ready(sample):
                self.pursue(sample, max(self.allowance.total, _WORK_TO_PURSUE * self.allowance.effort))
                self.allowance.spent_beside += cost_of(sample)
                if is_ready(sample):
                    self.confirm(sample)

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


def is_ready(sample: Sample) -> bool:
    """Whether it is worth confirming, with enough runs to plan that from."""
    enough = 4 if sample.failures == sample.size else 8
    return pilots.is_worth_confirming(sample) and (sample.size >= enough or math.isinf(pilots.nats(sample)))
