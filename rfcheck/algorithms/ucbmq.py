"""UCB Momentum Q-learning: Ménard et al. (2021), Algorithm 1, https://arxiv.org/abs/2103.01312."""

import math
from functools import partial
from typing import Any, Unpack

import numpy as np

from rfcheck import Agent, Algorithm, Context, Guarantee, Options, published

SOURCE = "Ménard et al. (2021), UCB Momentum Q-learning"
CONSTANTS = {"root": 2.0, "linear": 53.0, "correction": 1.0}  # of the bonus's three terms


def zeta(c: Any) -> float:
    """ζ = log(32e·HSA·(2K + 1)/δ): equation 10."""
    return math.log(32 * math.e * c.H * c.S * c.A * (2 * c.K + 1) / c.delta)


def regret_bound(c: Context) -> float:
    """126e¹²⁷·log K·√(ζH³SAK) + 3527e¹²⁷·log²K·ζH⁴SA."""
    size, log = c.H**3 * c.S * c.A * zeta(c), math.log(c.K)
    return math.exp(127) * (126 * log * math.sqrt(size * c.K) + 3527 * log**2 * c.H * size)


class Momentum:
    def __init__(self, c: Any) -> None:
        self.c, self.zeta, self.log = c, zeta(c), math.log(max(c.K, 3))
        self.Q, self.V = np.full((c.H, c.S, c.A), float(c.H)), np.full((c.H + 1, c.S), float(c.H))
        self.V[c.H], self.greedy, self.bias = 0.0, np.zeros((c.H, c.S), int), np.full((c.H, c.S, c.A, c.S), float(c.H))
        # `means` and `spreads` are of the next values seen, and `momenta` is the sum in the bonus's third term.
        self.n, self.q, self.means, self.spreads, self.momenta = np.zeros((5, c.H, c.S, c.A))

    def observe(self, h: int, s: int, a: int, reward: float, next_state: int) -> None:
        c, cell, x, bias = self.c, (h, s, a), self.V[h + 1, next_state], self.bias[h, s, a]
        n = self.n[cell] = self.n[cell] + 1
        alpha, gamma = 1 / n, c.H / (c.H + n) * (n - 1) / n  # equations 7 and 8
        self.q[cell] += alpha * (reward + x - self.q[cell]) + gamma * (x - bias[next_state])  # 5
        self.momenta[cell] += n * gamma * (bias[next_state] - x)
        for y in range(c.S):
            bias[y] += (alpha + gamma) * (self.V[h + 1, y] - bias[y])  # 6
        self.spreads[cell] += (x - self.means[cell]) ** 2 * (n - 1) / n
        self.means[cell] += (x - self.means[cell]) / n
        self.Q[cell] = self.q[cell] + c.scale * self.bonus(n, self.spreads[cell] / n, self.momenta[cell])
        best = self.greedy[h, s] = self.Q[h, s].argmax()
        self.V[h, s] = min(self.V[h, s], max(self.Q[h, s, best], 0.0))

    def bonus(self, n: float, variance: float, momenta: float) -> float:
        """2√(Wζ/n) + 53H³ζ·log K/n + the momenta/(nH·log K)."""
        c = self.c
        rest = c.linear * c.H**3 * self.zeta * self.log + c.correction * momenta / (c.H * self.log)
        return c.root * math.sqrt(variance * self.zeta / n) + rest / n

    def policy(self) -> np.ndarray:
        return self.greedy

    def values(self) -> np.ndarray:
        return self.V

    def q_upper(self) -> np.ndarray:
        return self.Q


_guarantee = partial(Guarantee, applies=lambda c: c.K >= 3)
CORRECTNESS = [_guarantee(id, source=f"{SOURCE}, Lemma 1") for id in ("optimism", "q-optimism")]
REGRET = _guarantee("regret", regret_bound, source=f"{SOURCE}, Theorem 1")


@published("ucbmq", "Q-learning with a momentum that corrects its bias", CORRECTNESS, [REGRET])
def UCBMQ(**options: Unpack[Options]) -> Algorithm:
    """Q-learning at rate 1/n, with a momentum term that removes the bias of old targets, and a Bernstein bonus.

    The bonus's three terms have the constants ``root`` (2), ``linear`` (53) and ``correction`` (1).
    """
    options["constants"] = {**CONSTANTS, **options.get("constants", {})}
    return Agent(Momentum, outputs=["upper", "q_upper"], **{"known_rewards": True, "scale": 1.0, **options})  # type: ignore[arg-type]


BUILT_IN = (UCBMQ(),)
