"""Pilot samples, which only steer. What they find goes to the judge, which confirms it on fresh runs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from rfcheck.checking.playing import play
from rfcheck.checking.request import Request
from rfcheck.checking.run_experiment import RunExperiment
from rfcheck.checking.work import START_WORK
from rfcheck.claims.case import Case
from rfcheck.claims.monitor import Detail
from rfcheck.claims.tightest import episode_grid
from rfcheck.judge import evidence, thresholds
from rfcheck.judge.budget import SECOND
from rfcheck.judge.decide import confirm
from rfcheck.judge.experiment import Trial
from rfcheck.judge.sample import Sample
from rfcheck.judge.statistics import excess_rate
from rfcheck.judge.verdicts import Judgement

_WORTH_CONFIRMING = 7.0  # nats of evidence
_RUNS_FOR_A_UNION = 256
_EXPENSIVE = SECOND  # a run that takes this much has its score halved
_PLAIN_COST = 1.5  # times its bound
_STEADY, _LUCKY = 1.1, 10  # factors between the ratios of a sample's runs
_STRETCH = 60  # judged episodes


def pilot_sample(request: Request, case: Case, run_work: float | None = None, label: str | None = None) -> Sample:
    """With a fresh seed, and no runs yet."""
    return Sample(RunExperiment(case, run_work, Detail.PILOT, label=label), request.fresh_seed())


def first_runs(request: Request, cases: Sequence[Case]) -> list[Sample]:
    """A sample of one run for each case, played on all workers."""
    samples = [pilot_sample(request, case) for case in cases]
    played = play([sample.experiment.order(sample.seed, range(1)) for sample in samples])
    return [replace(sample, trials=list(runs[0])) for sample, runs in zip(samples, played, strict=True)]


def nats(sample: Sample) -> float:
    """About −log of the p-value."""
    return evidence.strength(sample) * sample.size


def promise(sample: Sample) -> float:
    """Its strength, had it enough runs: the union over fixed episodes would swallow all that a few can show."""
    if not sample.is_at_each_episode or sample.experiment.open_constant:
        return evidence.strength(sample)
    union = math.log(sample.episodes_judged) / max(sample.size, _RUNS_FOR_A_UNION)
    return max(excess_rate(sample.failures / sample.size, sample.experiment.allowed_failure) - union, 0.0)


def mean_ratio(sample: Sample) -> float:
    return fmean(_ratios(sample))


def _ratios(sample: Sample) -> list[float]:
    """Other runs end at their first violation, so only a cost shows how far past its bound it is."""
    most = _PLAIN_COST if sample.experiment.case.claim.is_cost else 1.0
    return [min(run.ratio, most) for run in sample.trials]


def is_steady(sample: Sample) -> bool:
    """Whether its runs are so alike, and so far from failing, that more would tell nothing."""
    ratios = _ratios(sample)
    return sample.size > 1 and not sample.is_of_a_mean and max(ratios) < min(_STEADY * min(ratios), 1)


def rests_on_luck(sample: Sample) -> bool:
    """Whether some of its runs came near, and others nowhere near."""
    return not sample.is_of_a_mean and max(_ratios(sample)) > _LUCKY * min(_ratios(sample))


def score_of(sample: Sample, is_hopeful: bool = False) -> float:
    """What the search maximises. Of two candidates that come as near, it prefers the cheaper."""
    return _closeness(sample, is_hopeful) / (1 + sample.work / sample.size / _EXPENSIVE)


def _closeness(sample: Sample, is_hopeful: bool) -> float:
    """About 1 where the claim begins to fail. Unless hopeful it is a low estimate, so that luck does not lead long."""
    if sample.is_of_a_mean:
        return _closeness_of_means(sample, 1 if is_hopeful else -1)
    ratio, caution = (
        (mean_ratio(sample) + max(_ratios(sample))) / 2,
        1 if is_hopeful or is_steady(sample) else 1 - 0.1 / sample.size,
    )
    if sample.is_at_each_episode:
        often = fmean(_share_of_episodes(run, sample.experiment.case) for run in sample.trials)
        return caution * (ratio + 4 * often / sample.experiment.allowed_failure) / 5
    return caution * (ratio + sample.failures / sample.size)


def _closeness_of_means(sample: Sample, errors: int) -> float:
    """1 plus the mean of left − right, moved by so many standard errors, as a share of the right side."""
    excesses = np.nan_to_num([np.max(run.excess.least) for run in sample.trials], neginf=-1e100, posinf=1e100)
    error = excesses.std(ddof=1) / math.sqrt(sample.size) if sample.size > 1 else abs(excesses[0])
    lefts = np.nan_to_num([run.measured or 0 for run in sample.trials], posinf=1e100)
    right = np.abs(lefts - excesses).mean() + excesses.std() + thresholds.VALUE
    return float(np.clip(1 + (excesses.mean() + errors * error) / right, 0, 2))


def _share_of_episodes(run: Trial, case: Case) -> float:
    """Of the judged episodes that were violated, in the worst stretch. Each alone would be failed by chance."""
    violated = np.isin(episode_grid(case.settings.last_episode), run.violated_at)
    return max(stretch.mean() for stretch in np.array_split(violated, max(len(violated) // _STRETCH, 1)))


def fails_plainly(sample: Sample) -> bool:
    """Whether every run fails; and for a cost, which batches inflate, by a wide margin."""
    least = _PLAIN_COST if sample.experiment.case.claim.is_cost else 0
    return sample.failures == sample.size and mean_ratio(sample) >= least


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
