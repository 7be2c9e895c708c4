"""The trials of one experiment, and the one loop that draws more of them."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rfcheck.arrays import Floats
from rfcheck.judge import thresholds
from rfcheck.judge.experiment import Trial
from rfcheck.judge.quantifiers import InExpectation, WithProbability


@dataclass
class Sample:
    """Independent trials from one seed; or, with `probabilities`, all the outcomes of an exact sum."""

    experiment: Any  # an `Experiment`; each kind reads its own samples as holding its own kinds
    seed: int = 0
    trials: list[Any] = field(default_factory=list)  # of `Trial`. Every one that was started is here
    probabilities: Floats | None = None
    verified: set[int] = field(default_factory=set)  # the indices of those that have been worked out again

    def grow_to(self, size: int) -> "Sample":
        self.trials += self.experiment.draw(self.seed, range(self.size, size))
        return self

    @property
    def size(self) -> int:
        return len(self.trials)

    @property
    def work(self) -> float:
        return sum(trial.work for trial in self.trials)

    @property
    def is_exact(self) -> bool:
        return self.probabilities is not None

    @property
    def is_of_a_mean(self) -> bool:
        return isinstance(self.experiment.quantifier, InExpectation)

    @property
    def is_at_each_episode(self) -> bool:
        quantifier = self.experiment.quantifier
        return isinstance(quantifier, WithProbability) and quantifier.at_each

    @property
    def weights(self) -> Floats:
        return np.full(self.size, 1 / self.size) if self.probabilities is None else self.probabilities

    def share(self, condition: Callable[[Trial], bool]) -> float:
        """The weight of the trials that meet the condition."""
        return min(float(self.weights @ [condition(trial) for trial in self.trials]), 1.0)

    @property
    def failures_by_episode(self) -> Counter[int]:
        return Counter(episode for trial in self.trials for episode in trial.violated_at)

    @property
    def episodes_judged(self) -> int:
        """How many statements are tested at once: one for each fixed episode, or else one."""
        return max(1, *(trial.episodes_judged for trial in self.trials))

    @property
    def failures(self) -> int:
        """The violated trials. For a statement about each episode, at the episode that has most."""
        if self.is_at_each_episode:
            return max(self.failures_by_episode.values(), default=0)
        return sum(trial.finding == "violated" for trial in self.trials)

    @property
    def undecided(self) -> int:
        if not self.is_at_each_episode:
            return sum(trial.finding == "undecided" for trial in self.trials)
        unfinished = sum(trial.finding == "undecided" or not trial.is_final for trial in self.trials)
        return min(unfinished, self.size - self.failures)

    @property
    def could_have_failed(self) -> bool:
        """Whether more trials were non-vacuous than the statement allows to fail."""
        return self.share(lambda trial: trial.non_vacuous) > self.experiment.allowed_failure

    @property
    def is_too_coarse(self) -> bool:
        """Whether trials came so near the bound that smaller batches might give another verdict."""
        if self.experiment.eta <= thresholds.FINE_ETA or self.experiment.open_constant:
            return False
        return any(trial.ratio > thresholds.NEAR for trial in self.trials)

    def critical(self, failure: float | None = None) -> Any:
        """The trial at the 1 − δ quantile of the ratio. The statement is tight if that ratio is 1."""
        failure = self.experiment.allowed_failure if failure is None else failure
        order = np.argsort([-_final_ratio(trial) for trial in self.trials], kind="stable")
        place = self.weights[order].cumsum().searchsorted(failure * (1 + thresholds.SUM_ROUNDING), "right")
        return self.trials[order[min(place, self.size - 1)]]

    @property
    def constant(self) -> float | None:
        """The least multiplier on the right side that fits these trials. None if too many were cut off."""
        if self.is_of_a_mean:
            bounds = [trial.bound or 1.0 for trial in self.trials]
            fitted = np.average([_final_ratio(trial) for trial in self.trials], weights=self.weights * bounds)
        else:
            fitted = _final_ratio(self.critical())
        return float(fitted) if math.isfinite(fitted) else None


def certain(experiment: Any, trial: Trial) -> Sample:
    """The exact sum of an experiment in which nothing is random."""
    return Sample(experiment, trials=[trial], probabilities=np.ones(1))


def _final_ratio(trial: Trial) -> float:
    return trial.ratio if trial.is_final else math.inf


def sample_until(sample: Sample, sizes: Iterable[int], is_settled: Callable[[Sample], bool]) -> Sample:
    """The sample, grown to each of these sizes in turn until it is settled."""
    for size in sizes:
        if is_settled(sample.grow_to(size)):
            break
    return sample
