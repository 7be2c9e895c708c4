"""SSTP: Zhang, Du and Ji (2021), "Near optimal reward-free reinforcement learning", https://arxiv.org/abs/2010.05901.

A reconstruction. Only the paper's first page could be read, so no verdict on it is a finding against the authors.

Two constants are rfcheck's own. The 2 in the condition is the least possible, since X₁ can be visited H times. And the
planner ends an episode so rarely that the condition limits the loss to about ε/2: the recalled probability, 1/Zᵢ, is
1/H for X₁, which would discount a last reward by 1/e at any ε.
"""

import math
from typing import Any, Unpack

import numpy as np

from rfcheck import Agent, Algorithm, Guarantee, Options, lemma, published

SOURCE = "Zhang, Du and Ji (2021), reconstructed"
OPEN_CONSTANTS = {"length": 1.0, "samples": 4.0}


def phases(c: Any) -> int:
    """k = ⌊log₂(2H/ε)⌋."""
    return max(int(math.log2(2 * c.H / c.epsilon)), 1)


def phase_length(c: Any) -> int:
    """T₀ = length·SA·(ι + S·log(SAH/ε))·log₂(2H)/ε², with ι = log(2/δ).

    It is no shorter than at ε = 1/4. Until the bonuses fall below Z all actions tie, and that takes as long at any ε.
    """
    level = math.log(2 / c.delta) + c.S * math.log(max(c.S * c.A * c.H / c.epsilon, 1.0))
    return math.ceil(min(c.length * c.S * c.A * level * math.log2(2 * c.H) / min(c.epsilon, 0.25) ** 2, 2.0**53))


def samples_needed(c: Any, i: int) -> float:
    """Nᵢ = samples·SHι/(2ⁱε²)."""
    return c.samples * c.S * c.H * math.log(2 / c.delta) / (2.0**i * c.epsilon**2)


def most_visits(c: Any, i: int) -> int:
    """Zᵢ = H/(2ⁱε), kept between 1 and H."""
    return math.ceil(min(c.H / (2.0**i * c.epsilon), c.H))


class StagedSampling:
    """Phase i is paid for its first Zᵢ visits of an episode to the pairs that lack Nᵢ samples. The others join Xᵢ."""

    def __init__(self, c: Any) -> None:
        self.c, self.phase, self.episodes, self.z, self.k, self.length = c, 1, 0, 0, phases(c), phase_length(c)
        self.net = 1 / (self.length * c.H)  # ε₁
        self.level = math.log(2 / c.delta) - c.S * math.log(self.net)  # ι₁
        self.part = np.full((c.S, c.A), self.k + 1.0)  # i for a pair of Xᵢ
        self.n, self.n_used = np.zeros((c.S, c.A)), np.zeros((c.S, c.A))
        self.counts, self.p_hat = np.zeros((c.S, c.A, c.S)), np.zeros((c.S, c.A, c.S))
        self.choice = np.zeros((c.H, c.S, most_visits(c, 1) + 1), np.int64)  # the last axis is z, the visits paid
        self.Z, self.N, self.pairs_left = most_visits(c, 1), samples_needed(c, 1), c.S * c.A

    def act(self, h: int, s: int) -> int:
        return self.choice[h, s, self.z]

    def observe(self, h: int, s: int, a: int, reward: None, next_state: int) -> None:
        self.n[s, a] += 1
        self.counts[s, a, next_state] += 1
        self.z += self.part[s, a] > self.k and self.z < self.Z

    def end_episode(self) -> None:
        self.z, self.episodes, has_changed = 0, self.episodes + 1, False
        for s in range(self.c.S):
            for a in range(self.c.A):
                if self.n[s, a] >= max(2 * self.n_used[s, a], 1.0):
                    self.n_used[s, a], has_changed = self.n[s, a], True
                    self.p_hat[s, a] = self.counts[s, a] / self.n[s, a]
                if self.part[s, a] > self.k and self.n[s, a] >= self.N:
                    self.part[s, a], self.pairs_left, has_changed = self.phase, self.pairs_left - 1, True
        if self.episodes == self.phase * self.length:
            self.phase, has_changed = self.phase + 1, True
            self.Z, self.N = most_visits(self.c, self.phase), samples_needed(self.c, self.phase)
        if has_changed:
            self.replan()

    def stop(self) -> bool:
        return self.phase > self.k or self.pairs_left == 0

    def replan(self) -> None:
        """Q = min(Z, pay + p̂·V′ + √(4·Var(V′)·ι₁/n) + 14Zι₁/(3n) + 3ε₁), on the states (s, z)."""
        Z, V = self.Z, np.zeros((self.c.S, self.Z + 1))
        pays, rate = self.part > self.k, self.level / np.maximum(self.n_used, 1.0)
        for h in range(self.c.H - 1, -1, -1):
            mean = self.p_hat @ V
            spread = np.sqrt(4 * np.maximum(self.p_hat @ V**2 - mean**2, 0.0) * rate[:, :, None])
            Q = mean + self.c.scale * (spread + 14 / 3 * Z * rate[:, :, None] + 3 * self.net)
            Q[:, :, :Z] = np.where(pays[:, :, None], 1 + Q[:, :, 1:], Q[:, :, :Z])
            Q = np.where(self.n_used[:, :, None] > 0, np.minimum(Q, Z), Z)
            V, self.choice[h, :, : Z + 1] = Q.max(axis=1), Q.argmax(axis=1)

    def plan(self, counts: np.ndarray, c: Any, reward: np.ndarray) -> np.ndarray:
        """Truncated planning: optimistic, with a step from Xᵢ ending the episode with probability 2ⁱε/(4kH)."""
        n, V, policy = np.maximum(counts.sum(axis=(0, 3)), 1), np.zeros(c.S), np.zeros((c.H, c.S), int)
        rows = (counts.sum(axis=0).T * (np.maximum(1 - 2**self.part * c.epsilon / (4 * self.k * c.H), 0) / n).T).T
        for h in range(c.H - 1, -1, -1):
            mean, rate = rows @ V, self.level / n
            bonus = 2 * np.sqrt(np.maximum(rows @ V**2 - mean**2, 0) * rate) + 14 / 3 * rate
            Q = np.minimum(reward[h] + mean + c.scale * bonus, 1)
            V, policy[h] = Q.max(axis=1), Q.argmax(axis=1)
        return policy


def truncated_visits(P: np.ndarray, start: int, members: np.ndarray, Z: int) -> float:
    """The largest E min(visits to the (S, A) `members`, Z), over all policies, even those with memory."""
    H, S, A, _ = P.shape
    V = np.zeros((S, Z + 1))  # by the state, and the visits that still count
    for h in range(H - 1, -1, -1):
        later, V = V, np.zeros((S, Z + 1))
        for s in range(S):
            for a in range(A):
                visit = 1 if members[s, a] else 0
                q = np.full(Z, 1.0 * visit)
                for t in range(S):
                    q += P[h, s, a, t] * later[t, 1 - visit : Z + 1 - visit]
                V[s, 1:] = np.maximum(V[s, 1:], q)
    return V[start, Z]


@lemma(source=SOURCE)
def dataset_condition(run: Any) -> tuple[float, float, float] | None:
    """With probability at least 1 − δ, at the stop, each pair of Xᵢ has Nᵢ samples, for i ≤ k; and for i ≤ k + 1, no
    policy has E min(visits to Xᵢ, Zᵢ) above 2H/2ⁱ. So none makes over Zᵢ visits with probability above 2ε."""
    if not run.stopped:
        return None
    worst = (0.0, run.H / 2, 1.0 * most_visits(run, 2))
    for s in range(run.S):
        for a in range(run.A):
            i, n = int(run.part[s, a]), run.counts[:, s, a].sum()
            if i <= phases(run) and n < samples_needed(run, i):
                return samples_needed(run, i), n, math.inf
    for i in range(2, phases(run) + 2):  # at i = 1 the bound is H
        Z, members = most_visits(run, i), run.part == i
        visits = truncated_visits(run.P, run.start, members, Z) if members.any() else 0.0
        if visits / (2 * run.H / 2.0**i) > worst[0] / worst[1]:
            worst = (visits, 2 * run.H / 2.0**i, 1.0 * Z)
    return worst


def _epsilon(c: Any) -> float:
    return c.epsilon


CLAIMS = (
    Guarantee(dataset_condition),
    Guarantee("planner-gap", _epsilon, open_constant=True, source=SOURCE),
    Guarantee("pac", source=f"{SOURCE}; for plain planning on its data"),
)


@published("sstp", "Staged sampling and truncated planning (reconstructed)", CLAIMS, (), "All but the setting and rate")
def SSTP(**options: Unpack[Options]) -> Algorithm:
    """Reward-free exploration of a stationary model, for rewards that total at most 1. It is a reconstruction.

    Its open constants are ``length``, in the episodes of a phase, and ``samples``, in those that a pair needs.
    """
    setting: dict[str, Any] = {"stationary_only": True, "total_reward": 1, "scale": 1.0, **options}
    setting["constants"] = {**OPEN_CONSTANTS, **options.get("constants", {})}
    return Agent(StagedSampling, reward_free=True, outputs=["stop"], tables=["part"], **setting)


BUILT_IN = (SSTP(),)
