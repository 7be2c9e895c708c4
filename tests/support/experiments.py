"""Experiments whose chance of failing is known exactly, for testing the judge with no engine."""

import numpy as np

from rfcheck.judge.experiment import Excess, Experiment, Fidelity, Trial
from rfcheck.judge.quantifiers import Always, InExpectation, WithProbability

DELTA = 0.1
EPISODES = 20


class Tosses(Experiment):
    """Each trial fails with probability `chance`, where δ is allowed.

    At each episode, each of 20 episodes fails on its own, which is the worst case for the union bound. In expectation,
    the left side is 1 where it fails and else 0, which is the worst case for a range, and the right side is δ.
    """

    trial_work = 1e9  # so that a sample gets its interim tests

    def __init__(self, chance, quantifier=None):
        self.chance, self.quantifier = chance, quantifier or WithProbability()
        self.allowed_failure = DELTA if isinstance(self.quantifier, WithProbability) else 0.0

    def draw(self, seed, trials):
        failed = np.random.default_rng([seed, trials.start]).random((len(trials), EPISODES)) < self.chance
        return [self._trial(row) for row in failed]

    def _trial(self, failed):
        if isinstance(self.quantifier, InExpectation):
            excess = failed[0] - DELTA
            return Trial(finding="satisfied", excess=Excess(excess, excess, -DELTA, 1 - DELTA))
        if isinstance(self.quantifier, Always) or not self.quantifier.at_each:
            return Trial(finding="violated" if failed[0] else "satisfied")
        episodes = tuple(np.flatnonzero(failed).tolist())
        return Trial(finding="violated" if episodes else "satisfied", episodes_judged=EPISODES, violated_at=episodes)


class Batched(Tosses):
    """Batches of every size overshoot the bound, by `depth_at(η)`. Exact trials are out of reach."""

    trial_work = 1e3

    def __init__(self, eta, depth_at, fidelity=Fidelity.CONVERGENT):
        super().__init__(0.9)
        self.eta, self.depth_at, self._fidelity = eta, depth_at, fidelity

    @property
    def fidelity(self):
        return self._fidelity

    def confirmations(self, candidate, budget):
        yield Batched(self.eta / 10, self.depth_at, self._fidelity), [32]

    def depth(self, sample, finer):
        return self.depth_at(self.eta)
