"""From a sample to its verdict, and from many verdicts to one."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from rfcheck.counting import count
from rfcheck.judge import evidence, thresholds
from rfcheck.judge.sample import Sample
from rfcheck.judge.statistics import binomial_tail, trials_to_show

Verdict = Literal["refuted", "diverges", "inconclusive", "holds", "measured", "vacuous"]
PRECEDENCE: tuple[Verdict, ...] = ("refuted", "diverges", "inconclusive", "holds", "measured", "vacuous")
COULD_NOT_FAIL = "It could not have failed here. That takes its hypotheses, and a bound below the trivial one."


@dataclass(frozen=True)
class Judgement:
    """A verdict and what it rests on. Unless it is `holds` or `refuted`, `reason` says why and what would settle it."""

    verdict: Verdict
    sample: Sample
    reason: str = ""
    risk: float = thresholds.INTERVAL_RISK  # that the sample's interval may take
    has_faded: bool = False  # its violations went away in a more faithful experiment


def combined(verdicts: Iterable[Verdict]) -> Verdict:
    """The verdict of several claims or instances together. With none, nothing could have failed."""
    return min(verdicts, key=PRECEDENCE.index, default="vacuous")


def doubted(verdict: Verdict) -> Verdict:
    """The verdict once something unconfirmed speaks against the statement, or its check was cut short."""
    return combined([verdict, "inconclusive"])


def once_proved(verdict: Verdict) -> Verdict:
    """The verdict of trials, once the statement has a proof. A bound that says nothing stays vacuous."""
    return "holds" if verdict == "inconclusive" else verdict


def untested(reason: str) -> Judgement:
    """The judgement where no instance met the hypotheses, so that nothing could have failed."""
    return Judgement("vacuous", Sample(None), reason)


def unconfirmed(reason: str, candidate: Sample | None = None, has_faded: bool = False) -> Judgement:
    """The judgement where a failure was predicted or seen, and could not be confirmed."""
    return Judgement("inconclusive", candidate or Sample(None), reason, has_faded=has_faded)


def is_only_tight(failure_interval: tuple[float, float], allowed: float) -> bool:
    """Whether a case that a search found fails about as often as it may, and so gives no ground for doubt."""
    low, high = failure_interval
    return low <= allowed < high <= thresholds.TIGHT * allowed


def judge_sum(probability: float, allowed: float) -> Verdict:
    """The verdict of a chance of failing that was calculated elsewhere."""
    return "refuted" if probability > allowed * (1 + thresholds.SUM_ROUNDING) else "holds"


def judge_record(
    failures: int, trials: int, allowed: float | None, probability: float | None = None, p_value: float = 0.0
) -> Verdict:
    """The verdict of the numbers that a witness records. `allowed` is None for a mean, and `probability` is a sum."""
    if allowed is not None and probability is not None:
        return judge_sum(probability, allowed)
    if allowed is not None:
        p_value = max(p_value, binomial_tail(failures, trials, allowed)) if 0 <= failures <= trials else 1.0
    return "refuted" if p_value <= thresholds.FALSE_ALARM else "inconclusive"


def conclude(sample: Sample, level: float = 0.0, risk: float = thresholds.INTERVAL_RISK) -> Judgement:
    """`refuted` errs with probability `level`, and `holds` with risk/2, at a size that was fixed beforehand."""
    judgement = _weigh(sample, level, risk)
    is_in_doubt = judgement.verdict == "refuted" or (judgement.verdict == "inconclusive" and _suggests_rounding(sample))
    if is_in_doubt and not sample.is_of_a_mean and verify_violations(sample):
        judgement = _weigh(sample, level, risk)
    return replace(judgement, risk=risk)


def _weigh(sample: Sample, level: float, risk: float) -> Judgement:
    experiment, unit = sample.experiment, sample.experiment.unit
    if evidence.against(sample).p_value <= level:
        return Judgement("refuted", sample)
    if experiment.open_constant and sample.constant is None:
        return Judgement("inconclusive", sample, f"Too many {unit} were cut off to fit a constant: raise the effort.")
    if experiment.open_constant:
        return Judgement("measured", sample, "The bound leaves its constant open. State one to have it tested.")
    if experiment.allowed_failure >= 1:
        reason = f"It may fail with probability {experiment.allowed_failure:.3g}, so it says nothing: lower δ."
        return Judgement("vacuous", sample, reason)
    if not sample.could_have_failed:
        return Judgement("vacuous", sample, COULD_NOT_FAIL)
    if evidence.shows_statement(sample, risk):
        return Judgement("holds", sample)
    return Judgement("inconclusive", sample, _why_open_mean(sample) if sample.is_of_a_mean else _why_open(sample))


def _suggests_rounding(sample: Sample) -> bool:
    """Whether some violation is by a hair, or against a right side near 0. It only saves work, and never refutes."""
    violated = (trial for trial in sample.trials if trial.finding == "violated")
    return any(
        trial.ratio < 1 + thresholds.SAME_VALUES or (trial.measured or 0) > 2 * (trial.bound or 0) for trial in violated
    )


def verify_violations(sample: Sample) -> bool:
    """Work violations out again, from the narrowest up and from the widest down, until one stands at each end.

    Rounding makes up only the narrowest violations, or those against a right side of 0. True if any was taken back.
    """
    violated = [index for index, trial in enumerate(sample.trials) if trial.finding == "violated"]
    violated.sort(key=lambda index: sample.trials[index].ratio)
    for order in (violated, violated[::-1]):
        for index in order:
            if index not in sample.verified:
                sample.trials[index] = sample.experiment.verify(sample, index)
                sample.verified.add(index)
            if sample.trials[index].finding == "violated":
                break
    return any(sample.trials[index].finding != "violated" for index in violated)


def _why_open(sample: Sample) -> str:
    experiment, unit = sample.experiment, sample.experiment.unit
    undecided = sample.share(lambda trial: trial.finding == "undecided")
    if undecided > 0 and (sample.is_exact or undecided >= experiment.allowed_failure):
        return f"A share {undecided:.2g} of the {unit} could not be decided. {experiment.how_to_decide}"
    needed = trials_to_show(experiment.allowed_failure)
    if sample.size < needed:
        return f"It takes {count(needed)} {unit} to show this δ."
    if sample.is_too_coarse:
        return f"These {unit} come near the bound, where it takes smaller batches: raise the effort."
    return f"It fails about as often as it may. Telling which side it is on takes more {unit}: raise the effort."


def _why_open_mean(sample: Sample) -> str:
    experiment, unit = sample.experiment, sample.experiment.unit
    if sample.is_exact:
        return "A side is infinite in some outcome, so its mean cannot be summed. Return None there."
    if math.inf in map(abs, evidence.declared_range(sample)):
        return f"No number of {unit} settles a mean whose range is unknown. {experiment.how_to_declare}"
    return (
        f"The means are close beside the range of their values, and these {unit} are too few to rule out a rare large "
        "one. It takes a narrower range or a larger effort."
    )
