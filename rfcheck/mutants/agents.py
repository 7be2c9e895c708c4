"""Stateful agents."""

import math
from typing import Any

import numpy as np

from rfcheck.algorithms.agent import Agent
from rfcheck.arrays import Floats
from rfcheck.mutants.mutant import Mutant


class HoeffdingQLearning:
    """Q-learning with the Hoeffding bonus √(H³ι/t) (Jin et al., 2018, Algorithm 1)."""

    def __init__(self, c: Any) -> None:
        self.H, self.iota = c.H, math.log(2 * c.S * c.A * c.H * c.K / c.delta)
        self.Q, self.visits = np.full((c.H, c.S, c.A), float(c.H)), np.zeros((c.H, c.S, c.A))
        self.V = np.vstack([np.full((c.H, c.S), float(c.H)), np.zeros(c.S)])

    def act(self, h: int, s: int) -> int:
        return int(self.Q[h, s].argmax())

    def observe(self, h: int, s: int, a: int, reward: float, next_state: int) -> None:
        self.visits[h, s, a] += 1
        t = self.visits[h, s, a]
        rate = self.rate(t)
        target = reward + self.later_value(h, next_state) + math.sqrt(self.H**3 * self.iota / t)
        self.Q[h, s, a] = (1 - rate) * self.Q[h, s, a] + rate * target
        self.V[h, s] = min(self.H, max(self.Q[h, s]))

    def rate(self, t: float) -> float:
        return (self.H + 1) / (self.H + t)

    def later_value(self, h: int, next_state: int) -> float:
        return self.V[h + 1, next_state]

    def values(self) -> Floats:
        return self.V


class WeightsSwapped(HoeffdingQLearning):
    def rate(self, t: float) -> float:
        return 1 - super().rate(t)


class StartsAtZero(HoeffdingQLearning):
    def __init__(self, c: Any) -> None:
        super().__init__(c)
        self.Q[:], self.V[:] = 0.0, 0.0


class NoBootstrap(HoeffdingQLearning):
    def later_value(self, h: int, next_state: int) -> float:
        return 0.0


class ModelBased:
    """UCB-VI on a stationary model, with counts pooled over the stages and the rewards known."""

    def __init__(self, c: Any) -> None:
        self.c, self.counts = c, np.zeros((c.S, c.A, c.S))
        self.log_term = math.log(c.S * c.A * c.H**2 * c.K / c.delta)
        self.bonus, self.Q = np.full((c.H, c.S, c.A), np.inf), np.full((c.H, c.S, c.A), float(c.H))

    def policy(self) -> Any:
        return self.Q.argmax(axis=2)

    def observe(self, h: int, s: int, a: int, reward: float, next_state: int) -> None:
        self.counts[s, a, next_state] += 1
        self.bonus[self.refreshed(h), s, a] = self.c.H * math.sqrt(self.log_term / self.counts[s, a].sum())

    def refreshed(self, h: int) -> Any:
        return slice(None)

    def end_episode(self) -> None:
        p, later = self.counts / np.maximum(self.counts.sum(axis=2, keepdims=True), 1), np.zeros(self.c.S)
        for h in reversed(range(self.c.H)):
            self.Q[h] = np.minimum(self.c.rewards[h] + self.bonus[h] + p @ later, self.c.H)
            later = self.Q[h].max(axis=1)

    def values(self) -> Floats:
        return self.Q.max(axis=2)


class StaleBonus(ModelBased):
    def refreshed(self, h: int) -> Any:
        return h


def _pooled(factory: Any, name: str) -> Any:
    return Agent(factory, name=name, known_rewards=True, count_based=True, stationary_only=True)


_OPTIMISM = ("optimism",)
MUTANTS = (
    Mutant(
        Agent(WeightsSwapped, name="q-weights-swapped"),
        "agent",
        "Q follows the last sample, whose error does not shrink while the bonus does.",
        breaks=_OPTIMISM,
    ),
    Mutant(Agent(StartsAtZero, name="q-starts-at-zero"), "agent", "At episode 0, V̂ = 0 < V*.", breaks=_OPTIMISM),
    Mutant(
        Agent(NoBootstrap, name="q-without-bootstrap"),
        "agent",
        "Q tends to the next reward alone, which is below V* wherever later stages pay.",
        breaks=_OPTIMISM,
    ),
    Mutant(
        _pooled(StaleBonus, "stale-pooled-bonus"),
        "agent",
        "Counts are pooled but a bonus is refreshed only at the stage visited, so it depends on the order of the data.",
        breaks=("counts-determine-values",),
        keeps=_OPTIMISM,
    ),
    Mutant(
        Agent(HoeffdingQLearning, name="q-learning-agent"),
        "agent",
        "The weights' squares sum to at most 2H/t (Jin et al., Lemma 4.1), so Azuma–Hoeffding gives the bonus.",
        keeps=_OPTIMISM,
    ),
    Mutant(
        _pooled(ModelBased, "pooled-ucbvi-agent"),
        "agent",
        "Hoeffding on each stage's V*, with a union over the up to KH pooled counts.",
        keeps=_OPTIMISM,
    ),
)
