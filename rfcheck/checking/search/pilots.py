"""Pilot samples, which only steer. What they find goes to the judge, which confirms it on fresh runs."""

import math
from collections.abc import Iterator

from rfcheck.checking.request import Request
from rfcheck.checking.run_experiment import RunExperiment
from rfcheck.checking.work import START_WORK
from rfcheck.claims.case import Case
from rfcheck.claims.monitor import Detail
from rfcheck.judge import evidence
from rfcheck.judge.decide import confirm
from rfcheck.judge.sample import Sample
from rfcheck.judge.statistics import excess_rate
from rfcheck.judge.verdicts import Judgement

_WORTH_CONFIRMING = 7.0  # nats of evidence
_RUNS_FOR_A_UNION = 256


def pilot_sample(request: Request, case: Case, run_work: float | None = None, label: str | None = None) -> Sample:
    """With a fresh seed, and no runs yet."""
    return Sample(RunExperiment(case, run_work, Detail.PILOT, label=label), request.fresh_seed())


def nats(sample: Sample) -> float:
    """About −log of the p-value."""
    return evidence.strength(sample) * sample.size


def promise(sample: Sample) -> float:
    """Its strength, had it enough runs: the union over fixed episodes would swallow all that a few can show."""
    if not sample.is_at_each_episode or sample.experiment.open_constant:
        return evidence.strength(sample)
    union = math.log(sample.episodes_judged) / max(sample.size, _RUNS_FOR_A_UNION)
    return max(excess_rate(sample.failures / sample.size, sample.experiment.allowed_failure) - union, 0.0)


def is_worth_confirming(sample: Sample) -> bool:
    return nats(sample) >= _WORTH_CONFIRMING


def cost_of(sample: Sample) -> float:
    return sample.work + START_WORK * sample.size


def growing_sizes(sample: Sample, share: float = 1.0, least: int = 1) -> Iterator[int]:
    """Each is larger than the sample then is, by this share of it and by at least `least`."""
    while True:
        yield sample.size + max(int(share * sample.size), least)


def confirm_candidate(request: Request, candidate: Sample) -> Judgement:
    (budget,) = request.budget.split(1, request.budget.work)
    return confirm(candidate, budget)
