"""Faults of the kinds found in public RL software, each as a class beside the correct class that it departs from."""

import math
from typing import Any

import numpy as np

from rfcheck.algorithms.agent import Agent
from rfcheck.arrays import Floats, Ints
from rfcheck.mutants.mutant import Mutant


class Optimist:
    """UCB-VI that learns its rewards, and is told when an episode terminates."""

    def __init__(self, c: Any) -> None:
        self.c, self.log_term, self.episodes = c, math.log(c.S * c.A * c.H * c.K / c.delta), 0
        self.moves, (self.n, self.pay) = np.zeros((c.H, c.S, c.A, c.S)), np.zeros((2, c.H, c.S, c.A))
        self.V, self.greedy = np.zeros((c.H + 1, c.S)), np.zeros((c.H, c.S), int)
        self.V[c.H] = self.last_value()
        self.end_episode()

    def observe(self, h: int, s: int, a: int, reward: float, next_state: int, terminated: bool) -> None:
        self.n[h, s, a] += 1
        self.pay[h, s, a] += reward
        self.moves[h, s, a, next_state] += not terminated

    def end_episode(self) -> None:
        for h in range(self.c.H - 1, -1, -1):
            for s in range(self.c.S):
                best = -math.inf
                self.greedy[h, s] = 0
                for a in range(self.c.A):
                    if (q := min(self.backup(h, s, a), self.cap(h))) > best:
                        best, self.greedy[h, s] = q, a
                self.V[h, s] = best
        self.episodes += 1

    def backup(self, h: int, s: int, a: int) -> float:
        n, total = self.n[h, s, a], self.pay[h, s, a]
        for y in range(self.c.S):
            total += self.moves[h, s, a, y] * self.V[h + 1, y] if self.moves[h, s, a, y] else 0.0
        return total / max(n, 1) + self.bonus(h, n)

    def bonus(self, h: int, n: float) -> float:
        return (self.c.H - h) * math.sqrt(self.log_term / (2 * n)) if n > 0 else math.inf

    def cap(self, h: int) -> float:
        return self.c.H - h

    def last_value(self) -> float:
        return 0.0

    def policy(self) -> Ints:
        return self.greedy

    def values(self) -> Floats:
        return self.V


class CapFromRewardRange(Optimist):
    def __init__(self, c: Any) -> None:
        self.reward_range = float(np.ptp(c.rewards)) or 1.0
        super().__init__(c)

    def cap(self, h: int) -> float:
        return self.reward_range * (self.c.H - h)


class TerminationUnrecorded(Optimist):
    def observe(self, h: int, s: int, a: int, reward: float, next_state: int, terminated: bool) -> None:
        super().observe(h, s, a, reward, next_state, False)


class StagesPooled(Optimist):
    def observe(self, h: int, s: int, a: int, reward: float, next_state: int, terminated: bool) -> None:
        for stage in range(self.c.H):
            super().observe(stage, s, a, reward, next_state, terminated)

    def bonus(self, h: int, n: float) -> float:
        return 2 * super().bonus(h, n)  # pooled counts reach KH


class LastValueOne(Optimist):
    def last_value(self) -> float:
        return 1.0


class RewardTwice(Optimist):
    def backup(self, h: int, s: int, a: int) -> float:
        return self.pay[h, s, a] / max(self.n[h, s, a], 1) + super().backup(h, s, a)


class NoBonusUnvisited(Optimist):
    def bonus(self, h: int, n: float) -> float:
        return super().bonus(h, n) if n > 0 else 0.0


class LogOfZero(Optimist):
    def bonus(self, h: int, n: float) -> float:
        level = self.log_term + 2 * (math.log(self.episodes) if self.episodes else -math.inf)
        return (self.c.H - h) * (level / max(n, 1) + math.sqrt(self.log_term / (2 * max(n, 1))))


class BonusWithoutLog(Optimist):
    def bonus(self, h: int, n: float) -> float:
        return math.sqrt(1 / n) + (self.c.H - h) / n if n > 0 else math.inf


class OverwritesRewards(Optimist):
    def backup(self, h: int, s: int, a: int) -> float:
        self.c.rewards[h, s, a] = super().backup(h, s, a)
        return self.c.rewards[h, s, a]


class Certifier:
    """Reward-free. It bounds the value error by the simulation lemma, with Weissman's inequality for each row."""

    def __init__(self, c: Any) -> None:
        self.c, self.moves, self.n = c, np.zeros((c.H, c.S, c.A, c.S)), np.zeros((c.H, c.S, c.A))
        self.errors, self.greedy = np.zeros((c.H + 1, c.S)), np.zeros((c.H, c.S), int)
        self.begin()

    def begin(self) -> None:
        self.end_episode()

    def observe(self, h: int, s: int, a: int, reward: None, next_state: int) -> None:
        self.n[h, s, a] += 1
        self.moves[h, s, a, next_state] += 1

    def end_episode(self) -> None:
        for h in range(self.c.H - 2, -1, -1):
            for s in range(self.c.S):
                self.errors[h, s], later = -1.0, self.c.H - 1 - h
                for a in range(self.c.A):
                    n, error = self.n[h, s, a], float(later)
                    if n > 0:
                        error = later * math.sqrt(self.threshold(n) / (2 * n))
                        for y in range(self.c.S):
                            error += self.moves[h, s, a, y] * self.errors[h + 1, y] / n
                    if min(error, later) > self.errors[h, s]:
                        self.errors[h, s], self.greedy[h, s] = min(error, later), a

    def threshold(self, n: float) -> float:
        return self.c.S * math.log(2) + math.log(self.c.S * self.c.A * self.c.H * n * (n + 1) / self.c.delta)

    def policy(self) -> Ints:
        return self.greedy

    def error_bound(self) -> float:
        return self.errors[0, self.c.start]


class BoundStartsAtZero(Certifier):
    def begin(self) -> None:
        pass


class RadiusFreeOfStates(Certifier):
    def threshold(self, n: float) -> float:
        return math.log(1 / self.c.delta)


def _mutant(factory: Any, name: str, reason: str, breaks: str = "", keeps: str = "", **options: Any) -> Mutant:
    agent = Agent(factory, name=f"class-{name}", reward_free=issubclass(factory, Certifier), **options)
    return Mutant(agent, "agent", reason, breaks=tuple(breaks.split()), keeps=tuple(keeps.split()))


MUTANTS = (
    _mutant(
        CapFromRewardRange,
        "cap-from-reward-range",
        "With rewards 0.9 and 1 and H = 3, the cap is 0.3 and V* is 3.",
        "optimism",
        known_rewards=True,
    ),
    _mutant(
        TerminationUnrecorded,
        "termination-unrecorded",
        "The state after the end is never played, so it keeps its full value, and the way there is taken for ever.",
        "values-shrink policy-improves",
        "optimism",
    ),
    _mutant(StagesPooled, "stages-pooled", "Where two stages differ, the estimates tend to their average.", "optimism"),
    _mutant(
        LastValueOne, "last-value-one", "Every value stays too high by 1, or at its cap.", "values-shrink", "optimism"
    ),
    _mutant(RewardTwice, "reward-twice", "V̂ tends to twice V*, or to the cap.", "values-shrink", "optimism"),
    _mutant(NoBonusUnvisited, "no-bonus-unvisited", "Before any data, V̂ = 0.", "optimism"),
    _mutant(LogOfZero, "log-of-zero", "Before the first episode its bonus holds log 0, and V̂ = −∞.", "optimism"),
    _mutant(
        BonusWithoutLog,
        "bonus-without-log",
        "With no logarithm the bonus is a fixed number of standard errors, which some pair exceeds at some count.",
        "optimism",
    ),
    _mutant(
        OverwritesRewards,
        "overwrites-rewards",
        "It plans in the table of rewards that it was given.",
        "inputs-unchanged",
        "optimism",
        known_rewards=True,
    ),
    _mutant(
        BoundStartsAtZero, "bound-starts-at-zero", "Its bound is 0 before any data, so it stops.", "value-error pac"
    ),
    _mutant(
        RadiusFreeOfStates,
        "radius-free-of-states",
        "For uniform p the L1 error is about √(2S/πn), which √(2·log(1/δ)/n) does not cover (Qian et al.).",
        "value-error",
    ),
    _mutant(
        Optimist, "ucbvi", "Hoeffding's inequality on r + V*′, with a union over pairs and counts.", keeps="optimism"
    ),
    _mutant(
        StagesPooled,
        "stages-pooled-stationary",
        "On a stationary model each stage's V* meets the same law, so the samples of all stages serve.",
        keeps="optimism",
        stationary_only=True,
    ),
    _mutant(
        Certifier,
        "weissman-certificate",
        "Weissman's inequality at level δ/(SAH·n(n + 1)) bounds each TV distance, and the simulation lemma sums them.",
        keeps="value-error pac",
    ),
)
