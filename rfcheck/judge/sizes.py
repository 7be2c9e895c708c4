"""How many trials the judge draws. These choices decide its power and its cost. No error rate depends on them."""

import math
from collections.abc import Sequence

from rfcheck.judge import evidence, thresholds
from rfcheck.judge.budget import SECOND, Budget, Work
from rfcheck.judge.experiment import Experiment
from rfcheck.judge.quantifiers import Always
from rfcheck.judge.sample import Sample
from rfcheck.judge.statistics import excess_rate, hidden_factor, trials_to_show

LEAST = 51  # without a failure, they show δ = 0.1
INTERIM = 16  # enough to refute a statement that mostly fails, or to see that a sample will show nothing
_INTERIM_IF_EXPENSIVE, _EXPENSIVE = 4, SECOND / 2
_CHEAP = SECOND / 50
_MOST = 100_000
_LATER, _LATER_IF_CHEAP = (2.5, 5, 10), (30, 100)  # as multiples of the first sample
_WORK_OF_A_SECOND_SAMPLE = 4  # times that of the first
_SHARES_OF_EXPECTED = (0.35, 0.6, 1.0, 1.7, 3.0)
_SELECTION_BIAS = 2.5  # a candidate was picked for looking bad, so its strength is taken to be this much too high


def needed(allowed_failure: float) -> int:
    """The fewest trials that could show the statement."""
    return max(LEAST, trials_to_show(allowed_failure))


def affordable(trial_work: float, work: Work) -> int:
    """The most trials of a second sample."""
    return min(max(int(_WORK_OF_A_SECOND_SAMPLE * work.sample / trial_work), LEAST), _MOST)


def interim(experiment: Experiment, trials: int) -> list[int]:
    """The sizes at which a first sample may end early. A cheap one is drawn whole."""
    if trials * experiment.trial_work < _CHEAP:
        return []
    early = [_INTERIM_IF_EXPENSIVE, INTERIM] if experiment.trial_work >= _EXPENSIVE else [INTERIM]
    return [size for size in early if size < trials]


def second_test(first: Sample, budget: Budget, is_fixed: bool) -> tuple[Experiment, list[int]]:
    """A finer experiment and larger sizes, for a verdict that is open. No sizes if nothing more could be learnt."""
    experiment, work = first.experiment, _WORK_OF_A_SECOND_SAMPLE * budget.work.sample
    if is_fixed or isinstance(experiment.quantifier, Always):
        finer = experiment.finer(first, work / first.size)
        return finer, [] if finer is experiment else [first.size]
    base = max(first.size, needed(experiment.allowed_failure))
    planned = [int(factor * base) for factor in _LATER]
    is_clean = not first.failures and not first.is_of_a_mean
    if is_clean:  # this many, if they are as clean, show the statement at their share of the risk
        hidden = hidden_factor(thresholds.FINE_ETA) if first.is_too_coarse else 1.0
        enough = trials_to_show(experiment.allowed_failure / hidden, thresholds.INTERVAL_RISK / (1 + len(planned)))
        planned.insert(0, min(max(enough, base), planned[0] - 1))
    finer = experiment.finer(first, work / (planned[0] if is_clean else planned[-1]))
    if not is_clean:
        planned += [
            factor * base for factor in _LATER_IF_CHEAP if factor * base * finer.trial_work <= budget.work.cheap
        ]
    planned = sorted({min(size, affordable(finer.trial_work, budget.work)) for size in planned})
    is_futile = is_clean and planned[-1] < needed(experiment.allowed_failure)
    return finer, [] if is_futile or (finer is experiment and planned[-1] <= first.size) else planned


def to_refute(candidate: Sample, budget: Budget) -> int:
    """How many fresh trials should refute the statement, if the candidate is as bad as it looks."""
    if isinstance(candidate.experiment.quantifier, Always):
        return math.ceil(3 * candidate.size / max(candidate.failures, 1))
    return at_strength(evidence.strength(candidate), budget)


def at_strength(strength: float, budget: Budget) -> int:
    return max(math.ceil(_SELECTION_BIAS * -math.log(budget.next_level) / max(strength, 1e-9)), INTERIM)


def of_a_confirmation(experiment: Experiment, expected: int, budget: Budget) -> list[int]:
    """Sizes on both sides of the number of trials that should be enough."""
    most = int(min(max(budget.work.confirmation / experiment.trial_work, INTERIM), _MOST))
    least = 2 if isinstance(experiment.quantifier, Always) and not experiment.eta else INTERIM // 2
    return sorted({min(max(math.ceil(share * expected), least), most) for share in _SHARES_OF_EXPECTED})


def is_hopeless(sample: Sample, planned: Sequence[int], evidence_needed: float) -> bool:
    """Whether even a failure rate well above the one seen would not refute the statement by the last size."""
    if isinstance(sample.experiment.quantifier, Always) or sample.size < INTERIM:
        return False
    if sample.is_of_a_mean:
        return evidence.strength(sample) == 0 and sample.size >= planned[len(planned) // 2]
    hoped = (math.sqrt(sample.failures + 1) + 1.2) ** 2 / sample.size  # about 2.5 standard errors up
    return planned[-1] * excess_rate(hoped, sample.experiment.allowed_failure) < evidence_needed


def affords_finer(sample: Sample, budget: Budget) -> bool:
    """Whether the same trials at a tenth of η fit the work of a confirmation."""
    return 10 * sample.work <= budget.work.confirmation
