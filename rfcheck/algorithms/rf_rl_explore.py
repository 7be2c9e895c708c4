"""RF-RL-Explore (Jin et al., 2020), from a secondary source.

"Reward-free exploration for reinforcement learning", https://arxiv.org/abs/2002.02794

As published it stores all of EULER's policies, and then plays N episodes with policies drawn from that pool. Here the
draws come in sorted order, and each is played as soon as its policy exists. The dataset has the same law, and no
policy has to be kept. The episodes of the dataset are those whose policy is randomised.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from rfcheck import Agent, Algorithm, Guarantee, InputError, Options, published

SOURCE = "Jin et al. (2020), from a secondary source"


def episodes_per_target(c: Any, share: float) -> int:
    """N₀: EULER gets this share of the K episodes, split evenly among the SH targets."""
    return max(int(share * c.K / (c.S * c.H)), 1)


def dataset_size(c: Any, share: float) -> int:
    """N: the episodes that are left."""
    return max(int(c.K) - c.S * c.H * episodes_per_target(c, share), 0)


def significance(c: Any, share: float) -> float:
    """S²AH⁴ι³/N₀, with ι = log(SAHN₀/δ): Theorem 3.3, solved for the reach from which a state is covered."""
    N0 = episodes_per_target(c, share)
    return c.S**2 * c.A * c.H**4 * math.log(c.S * c.A * c.H * N0 / c.delta) ** 3 / N0


def accuracy(c: Any, share: float) -> float:
    """√(H⁵S²Aι/N), with ι = log(SAHN/δ): Lemma 3.6, solved for ε."""
    N = max(dataset_size(c, share), 1)
    return math.sqrt(c.H**5 * c.S**2 * c.A * math.log(c.S * c.A * c.H * N / c.delta) / N)


class Explorer:
    """One run of EULER for each target, a stage and state that pays 1. The i-th policy owns draws in [i, i + 1)."""

    def __init__(self, c: Any, share: float) -> None:
        self.c, self.per_target, self.draws_left = c, episodes_per_target(c, share), dataset_size(c, share)
        self.pool, self.level = (
            c.S * c.H * self.per_target,
            math.log(28 * c.S * c.A * c.H**2 * self.per_target / c.delta),
        )
        self.counts, self.n = np.zeros((c.H, c.S, c.A, c.S)), np.zeros((c.H, c.S, c.A))
        self.upper, self.lower = np.zeros((2, c.H + 1, c.S))
        self.greedy, self.current, self.draw, self.is_collecting = np.zeros((c.H, c.S), int), -1, 0.0, True
        self.draws_left += 1
        self.end_episode()

    def policy(self) -> np.ndarray:
        return self.greedy

    def observe(self, h: int, s: int, a: int, reward: None, next_state: int) -> None:
        if not self.is_collecting:
            self.counts[h, s, a, next_state] += 1
            self.n[h, s, a] += 1

    def end_episode(self) -> None:
        self.draws_left -= self.is_collecting
        if self.is_collecting and self.draws_left > 0:  # the least of the uniform draws left, all above the last
            self.draw -= (1 - self.draw) * math.expm1(math.log1p(-self.c.rng.random()) / self.draws_left)
        self.is_collecting = self.draws_left > 0 and min(int(self.draw * self.pool), self.pool - 1) == self.current
        if self.is_collecting:
            self.greedy[divmod(self.current // self.per_target, self.c.S)] = -1
            return
        self.current += 1
        if self.current % self.per_target == 0:
            self.counts[:], self.n[:] = 0.0, 0.0
        self.plan(self.current // self.per_target % (self.c.S * self.c.H))

    def plan(self, target: int) -> None:
        for h in range(self.c.H - 1, -1, -1):
            for s in range(self.c.S):
                reward, best, choice = float(h * self.c.S + s == target), -math.inf, 0
                for a in range(self.c.A):
                    q = min(self.c.H - h, reward + self.side(self.upper, h, s, a, 1.0))
                    best, choice = (q, a) if q > best else (best, choice)
                self.upper[h, s], self.greedy[h, s] = best, choice
                self.lower[h, s] = max(0.0, reward + self.side(self.lower, h, s, choice, -1.0))

    def side(self, V: np.ndarray, h: int, s: int, a: int, sign: float) -> float:
        """p̂·V′ ± EULER's bonus."""
        n, H, C = self.n[h, s, a], self.c.H, self.level
        if n == 0:
            return sign * math.inf
        mean = variance = squared_gap = 0.0
        for y in range(self.c.S):
            mean += self.counts[h, s, a, y] * V[h + 1, y] / n
        for y in range(self.c.S):
            variance += self.counts[h, s, a, y] * (V[h + 1, y] - mean) ** 2 / n
            squared_gap += self.counts[h, s, a, y] * (self.upper[h + 1, y] - self.lower[h + 1, y]) ** 2 / n
        roots = math.sqrt(2 * C * variance / n) + math.sqrt(2 * C * squared_gap / n)
        rest = (7 + H) * C / (3 * max(n - 1, 1.0)) + (4 * H * C / 3 + H * math.sqrt(2 * C)) / n
        return mean + sign * self.c.scale * (roots + rest)


def RFRLExplore(*, share: float = 0.5, **options: Unpack[Options]) -> Algorithm:
    """Run EULER towards every stage and state, then collect a dataset with a uniform mixture of all its policies.

    Parameters
    ----------
    share : float
        Of the K episodes, that EULER gets.
    **options
        As for `Agent`. `scale` multiplies EULER's bonus.

    Examples
    --------
    >>> import rfcheck
    >>> rfcheck.RFRLExplore(share=0.2).name
    'rf-rl-explore-variant'
    """
    if not (isinstance(share, float) and 0 < share < 1):
        raise InputError(f"share must lie strictly between 0 and 1, not {share!r}.")
    claims = (
        Guarantee("coverage", partial(significance, share=share), open_constant=True, source=f"{SOURCE}, Theorem 3.3"),
        Guarantee("dataset-error", partial(accuracy, share=share), open_constant=True, source=f"{SOURCE}, Lemma 3.6"),
    )
    description = "Reward-free exploration by one run of EULER per stage and state (reconstructed)"
    reconstructed = "EULER, from a third party's code; the statements, from a secondary source"

    @published("rf-rl-explore", description, claims, reconstructed=reconstructed)
    def build(share: float = 0.5, **options: Any) -> Algorithm:
        return Agent(partial(Explorer, share=share), reward_free=True, outputs=(), **{"scale": 1.0, **options})

    return replace(build(None if share == 0.5 else share, **options), settings={"share": share})  # type: ignore[arg-type]


BUILT_IN = (RFRLExplore(),)
