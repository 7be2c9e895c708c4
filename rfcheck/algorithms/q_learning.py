"""Optimistic Q-learning, with the Hoeffding and the Bernstein bonus: Jin et al. (2018), Algorithms 1 and 2.

"Is Q-learning provably efficient?", https://arxiv.org/abs/1807.03765
"""

import math
from functools import partial
from typing import Any

import numpy as np

from rfcheck import Agent, Algorithm, Context, Formula

SOURCE = "Jin et al. (2018)"


def iota(c: Context) -> float:
    """ι = log(SAT/δ), with T = KH."""
    return math.log(c.S * c.A * c.K * c.H / c.delta)


def step_size(c: Context) -> float:
    """α = (H + 1)/(H + n)."""
    return (c.H + 1) / (c.H + c.n)


class QLearning:
    """Q ← (1 − α)·Q + α·(r + V′ + b) at each visit, with V = min(H, max Q), played greedily.

    The formula gives b itself or, if `is_total`, β = twice the weighted sum of all the cell's bonuses so far.
    """

    def __init__(self, c: Any, bonus: Formula, step_size: Formula, is_total: bool) -> None:
        self.c, self.bonus, self.step_size, self.is_total = c, bonus, step_size, is_total
        self.Q, self.V = np.full((c.H, c.S, c.A), float(c.H)), np.full((c.H + 1, c.S), float(c.H))
        self.V[c.H], self.greedy = 0.0, np.zeros((c.H, c.S), int)
        # Of the next values seen: their mean, and the sum of their squared deviations from it. And the last β.
        self.n, self.means, self.spreads, self.totals = np.zeros((4, c.H, c.S, c.A))

    def observe(self, h: int, s: int, a: int, reward: float | None, next_state: int) -> None:
        c, cell, later = self.c, (h, s, a), self.V[h + 1, next_state]
        n = self.n[cell] = self.n[cell] + 1
        deviation = later - self.means[cell]
        self.means[cell] += deviation / n
        self.spreads[cell] += deviation * deviation * (n - 1) / n
        alpha, b = c.evaluate(self.step_size, n, h), c.evaluate(self.bonus, n, h, self.spreads[cell] / n)
        b = c.scale * b if c.scale else 0.0
        weighted = (b - (1 - alpha) * self.totals[cell]) / 2 if self.is_total else alpha * b
        self.totals[cell] = b
        self.Q[cell] = (1 - alpha) * self.Q[cell] + alpha * ((0.0 if reward is None else reward) + later) + weighted
        best = self.greedy[h, s] = self.Q[h, s].argmax()
        self.V[h, s] = min(self.Q[h, s, best], c.H)

    def policy(self) -> np.ndarray:
        return self.greedy

    def values(self) -> np.ndarray:
        return self.V

    def q_upper(self) -> np.ndarray:
        return self.Q


def q_learner(bonus: Formula, step_size: Formula = step_size, *, is_total: bool = False, **options: Any) -> Algorithm:
    factory = partial(QLearning, bonus=bonus, step_size=step_size, is_total=is_total)
    return Agent(factory, **{"outputs": ["upper", "q_upper"], "scale": 1.0, **options})
