"""Agents and planners in the styles that people write, for the compiler to meet."""

import itertools
import math
import random
from dataclasses import dataclass
from math import sqrt

import numpy as np

WEIGHTS = np.array([0.5, 0.25, 0.125])
GENERATOR, LEGACY = np.random.default_rng(0), np.random.RandomState(0)


@dataclass
class Config:
    kappa: float = 2.0
    kind: str = "hoeffding"


CONFIG = Config()


def width(n, c, power=2):
    return CONFIG.kappa * c.H * sqrt(math.log(c.K / c.delta, 2) / max(n, 1)) + (int(n) + 1) ** -power


class Model:
    def __init__(self, S, A, H):
        self.counts = np.zeros((H, S, A, S), dtype=int)

    def add(self, h, s, a, following):
        self.counts[h][s, a, following] += 1

    @property
    def visits(self):
        return self.counts.sum(-1)


class Base:
    rate = 0.5

    def __init__(self, c):
        self.c, self.V = c, np.zeros((c.H + 1, c.S))

    def bonus(self, n):
        return width(n, self.c)

    def values(self):
        return self.V[:-1]


class Scalars(Base):
    """Helpers, inheritance, a nested object, a list of steps, and attributes that change their type."""

    def __init__(self, c, verbose=False):
        super().__init__(c)
        self.model, self.Q, self.steps = Model(c.S, c.A, c.H), np.ones((c.H, c.S, c.A)), []
        self.earned, self.rarely, self.last, self.is_new = 0, 0, None, True
        self.verbose, self.options = verbose, {"floor": 0.25}
        self.step_size = lambda n: (c.H + 1) / (c.H + n)

    def bonus(self, n):
        return self.rate * super().bonus(n) if CONFIG.kind == "hoeffding" else "never"

    def act(self, h, s):
        return int(np.argmax(self.Q[h, s]))

    def observe(self, h, s, a, reward, next_state):
        assert 0 <= reward <= 1, f"{reward} is no reward"
        if self.verbose:
            print(h, s, a)
        self.model.add(h, s, a, next_state)
        self.steps.append((h, s, a, reward, next_state))
        self.earned += reward
        if self.last is not None and self.last[0] == h:
            raise ValueError("the same stage twice")
        self.last, self.is_new = (h, s), False

    def end_episode(self):
        c, visits = self.c, self.model.visits
        for h, s, a, reward, following in reversed(self.steps):
            n = visits[h, s, a]
            if n > 150:
                self.rarely += 0.5
            target = reward + self.V[h + 1, following] + self.bonus(n) + self.rarely / 1e3 + self.options["floor"]
            self.Q[h, s, a] += self.step_size(n) * (target - self.Q[h, s, a])
        for h, s in itertools.product(range(c.H), range(c.S)):
            self.V[h, s] = max(self.Q[h, s, a] for a in range(c.A)) * WEIGHTS[h]
        self.steps = []


class Arrays:
    """Whole-array NumPy, with arrays that are rebound and that share memory."""

    def __init__(self, c):
        self.c, self.counts, self.V = c, np.zeros((c.H, c.S, c.A, c.S)), np.zeros((c.H + 1, c.S))
        self.end_episode()

    def policy(self):
        return self.pi

    def observe(self, h, s, a, reward, next_state):
        self.counts[h, s, a, next_state] += 1

    def end_episode(self):
        H, S, A = self.c.rewards.shape
        self.before, self.V, self.pi = self.V, np.zeros((H + 1, S)), np.zeros((H, S), dtype=int)
        n = np.sum(self.counts, axis=-1, keepdims=True)
        with np.errstate(invalid="ignore"):
            p = np.where(n > 0, self.counts / n, 1 / S)
        for h in range(H - 1, -1, -1):
            mean = p[h] @ self.V[h + 1]
            spread = np.einsum("sat,t->sa", p[h], self.V[h + 1] ** 2) - mean**2
            Q = self.c.rewards[h] + mean + np.sqrt(spread.clip(0, None) / (n[h, ..., 0] + 1))
            Q[n[h, :, :, 0] == 0] = H
            Q += self.before[h, :, None] / 8
            self.pi[h] = Q.argmax(1)
            self.V[h] = Q[np.arange(S), self.pi[h]] + Q.std(axis=1) / A
        self.V[1:] = self.V[:-1]

    def values(self):
        return self.V


class Draws:
    """Each kind of draw, from a generator of its own."""

    def __init__(self, c):
        self.rng, self.A, self.V = np.random.default_rng(c.seed), c.A, np.zeros((c.H, c.S))

    def act(self, h, s):
        if self.rng.random() < 0.5:
            return self.rng.integers(self.A)
        return self.rng.choice(self.A, p=self.rng.dirichlet(np.ones(self.A)))

    def observe(self, h, s, a, reward, next_state):
        rng = self.rng
        self.V[h] = rng.normal(reward, 2.0, size=len(self.V[h])) + rng.gamma(self.V[h] ** 2 + 0.1)
        self.V[h, s] = rng.beta(1, 2) + rng.uniform(-1, 1) + rng.dirichlet(np.full(3, 0.01))[0] + rng.choice(WEIGHTS)
        self.V[h] /= 1 + self.V[h].max() - self.V[h].min()

    def values(self):
        return self.V


class GlobalDraws:
    """NumPy's global generator."""

    def __init__(self, c):
        self.A, self.V = c.A, np.random.rand(c.H, c.S)

    def act(self, h, s):
        return np.random.randint(self.A) if np.random.rand() < 0.5 else np.random.choice(np.arange(self.A))

    def observe(self, h, s, a, reward, next_state):
        self.V[h] = np.random.rand(len(self.V[h])) + np.random.uniform(1, 2)

    def values(self):
        return self.V


class SharedDraws(GlobalDraws):
    """Also `random`, and generators at the top of the file."""

    def observe(self, h, s, a, reward, next_state):
        self.V[h] = np.random.randn() + random.random() + GENERATOR.random() + LEGACY.normal()


class ListsAndMasks:
    """Lists of numbers, masks, `out=`, a function within a method, and values that are given by state."""

    def __init__(self, c):
        self.A, self.n, self.Q = c.A, np.zeros((c.H, c.S, c.A), int), np.zeros((c.H, c.S, c.A))
        self.steps, self.doublings, self.bonus = 0, 0, np.ones((c.H, c.S, c.A))

    def act(self, h, s):
        row, scores = self.Q[h][s], [0] * self.A
        for a in range(self.A):
            scores[a] = min(row[a] + a / 7, float("inf"))
        return scores.index(min(scores)) if self.steps > 500 else self.steps % self.A

    def observe(self, h, s, a, reward, next_state):
        def rate(n):
            return 1 / (1 + n)

        self.n[h, s, a] += 1
        self.steps += 1
        self.Q[h][s][a] += rate(self.n[h, s, a]) * (reward + float(s > 0))
        if self.steps == 2**self.doublings:
            self.doublings += 1
            self.bonus[self.n > 0] = 1 / self.n[self.n > 0]
            np.minimum(self.bonus, 0.5, out=self.bonus)

    def values(self, h, s):
        return max(self.Q[h][s]) + self.bonus[h, s, 0]


class Late:
    """Meets the trouble numbered `c.trouble` only after many episodes."""

    def __init__(self, c):
        self.trouble, self.V, self.steps, self.big = c.trouble, np.zeros((c.H, c.S)), 0, 1
        self.whole = np.zeros(2, int)

    def act(self, h, s):
        return 0

    def observe(self, h, s, a, reward, next_state):
        self.steps += 1
        if self.steps > 2000:
            self.V[h, s] = self.troubled(self.steps)

    def troubled(self, t):
        if self.trouble == 0:
            return math.log(t**7) + 2**-t + 1 / t**9 + math.log(t**8)
        if self.trouble == 1:
            self.V[t, 0] = 1
        elif self.trouble == 2:
            return self.V[0, -t]
        elif self.trouble == 3:
            return self.V[0][self.whole + t][0]
        elif self.trouble == 4:
            return min(1.0, 1 / (t - self.steps))
        elif self.trouble == 5:
            self.whole[0] = self.V[0, 0] * math.inf
        elif self.trouble == 6:
            return min(1.0, math.exp(t))
        elif self.trouble == 7:
            self.big *= 3  # here
            return self.big % 1000
        return 0.0

    def values(self):
        return self.V
