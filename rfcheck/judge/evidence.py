"""How strongly a sample speaks against its statement, and whether it shows it. Each quantifier has one test."""

import math
from typing import NamedTuple

import numpy as np

from rfcheck.arrays import Floats
from rfcheck.judge import thresholds
from rfcheck.judge.sample import Sample
from rfcheck.judge.statistics import bet_against, binomial_tail, clopper_pearson, excess_rate, hidden_factor


class Against(NamedTuple):
    """The evidence against a statement. By default, none."""

    p_value: float = 1.0  # the chance of evidence this strong if the statement is true, at a size fixed beforehand
    strength: float = 0.0  # per trial: n trials like these have a p-value near exp(−n·strength)


_CERTAIN = Against(0.0, math.inf)


def against(sample: Sample) -> Against:
    """Undecided trials count for the statement."""
    experiment = sample.experiment
    if experiment.open_constant:
        return Against()
    if sample.is_of_a_mean:
        return _against_mean(sample)
    if sample.is_exact:
        return _CERTAIN if summed_failure(sample) > _allowed_sum(sample) else Against()
    # The worst of several episodes pays a union bound.
    failures, allowed, episodes = sample.failures, experiment.allowed_failure, sample.episodes_judged
    rate = excess_rate(failures / sample.size, allowed) - math.log(episodes) / sample.size
    return Against(min(episodes * binomial_tail(failures, sample.size, allowed), 1.0), max(rate, 0.0))


def strength(sample: Sample) -> float:
    return against(sample).strength


def shows_statement(sample: Sample, risk: float) -> bool:
    """Undecided trials count against it. For a false statement this is true with probability at most risk/2."""
    experiment = sample.experiment
    if sample.is_of_a_mean:
        return _shows_mean(sample, risk)
    if sample.is_exact:
        return sample.share(lambda trial: trial.finding != "satisfied") <= _allowed_sum(sample)
    if experiment.allowed_failure == 0:
        return sample.failures + sample.undecided == 0
    hides_crossings = experiment.skips_episodes and (sample.failures or sample.is_too_coarse)
    factor = hidden_factor(experiment.eta) if hides_crossings else 1.0
    return failure_interval(sample, risk)[1] * factor <= experiment.allowed_failure


def failure_interval(sample: Sample, risk: float) -> tuple[float, float]:
    """On the chance of failing, or the largest such chance over fixed episodes. It misses with probability `risk`.

    The episode with most failures has at least as many as the truly worst one, so only the lower end needs a union.
    """
    lower = clopper_pearson(sample.failures, sample.size, risk / sample.episodes_judged)[0]
    return lower, clopper_pearson(sample.failures + sample.undecided, sample.size, risk)[1]


def summed_failure(sample: Sample) -> float:
    return sample.share(lambda trial: trial.finding == "violated")


def _allowed_sum(sample: Sample) -> float:
    return sample.experiment.allowed_failure * (1 + thresholds.SUM_ROUNDING)


def declared_range(sample: Sample) -> tuple[float, float]:
    """What left − right lies within. An end that differs between trials, or that one passes, is no declaration."""
    lows, highs = {trial.excess.low for trial in sample.trials}, {trial.excess.high for trial in sample.trials}
    least, most = _excesses(sample)
    low = min(lows) if len(lows) == 1 and least.min() >= min(lows) else -math.inf
    high = max(highs) if len(highs) == 1 and most.max() <= max(highs) else math.inf
    return low, high


def _excesses(sample: Sample) -> tuple[Floats, Floats]:
    """Both ends of each trial's left − right, with a row for each inequality."""
    least = np.array([trial.excess.least for trial in sample.trials]).reshape(sample.size, -1)
    most = np.array([trial.excess.most for trial in sample.trials]).reshape(sample.size, -1)
    return least.T, most.T


def _summed(excesses: Floats, sample: Sample) -> Floats:
    """NaN, which settles nothing, where an infinite value meets a probability too small for a double."""
    with np.errstate(invalid="ignore"):
        return (excesses * sample.weights).sum(axis=1)


def _against_mean(sample: Sample) -> Against:
    least, _ = _excesses(sample)
    if sample.is_exact:
        return _CERTAIN if (_summed(least, sample) > 0).any() else Against()
    low, _ = declared_range(sample)
    bets = [bet_against(values, low) for values in least if values.mean() > 0]
    if not bets:
        return Against()
    return Against(min(len(least) * min(bet.p_value for bet in bets), 1.0), max(bet.growth for bet in bets))


def _shows_mean(sample: Sample, risk: float) -> bool:
    _, most = _excesses(sample)
    if sample.is_exact:
        return bool((_summed(most, sample) <= 0).all())
    _, high = declared_range(sample)
    return high <= 0 or all(bet_against(-values, -high).p_value <= risk / 2 for values in most)
