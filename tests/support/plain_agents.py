"""UCBMQ and posterior sampling from their papers' formulas, over whole histories. Nothing here comes from rfcheck."""

from collections import defaultdict

import numpy as np


class Ucbmq:
    """Equations 5 to 10, with q unrolled into a sum over the cell's visits."""

    def __init__(self, rewards, K, delta, scale):
        self.H, self.S, A = rewards.shape
        self.r, self.K, self.scale = rewards, K, scale
        self.zeta = np.log(32 * np.e * self.H * self.S * A * (2 * K + 1) / delta)
        self.Q, self.V = np.full(rewards.shape, float(self.H)), np.full((self.H + 1, self.S), float(self.H))
        self.V[-1] = 0
        self.bias, self.seen = defaultdict(lambda: np.full(self.S, float(self.H))), defaultdict(list)

    def tell(self, episode):
        H, before = self.H, self.V.copy()
        for h, s, a, y in episode:
            self.seen[h, s, a].append((before[h + 1, y], self.bias[h, s, a][y]))
            x, B = np.transpose(self.seen[h, s, a])
            n, visit = len(x), np.arange(1, len(x) + 1)
            momentum = (H * (visit - 1) / (visit + H) * (B - x)).sum()
            bonus = 2 * np.sqrt(x.var() * self.zeta / n) + 53 * H**3 * self.zeta * np.log(self.K) / n
            bonus += momentum / (n * H * np.log(self.K))
            self.Q[h, s, a] = self.r[h, s, a] + x.mean() - momentum / n + self.scale * bonus
            self.bias[h, s, a] = ((n - 1) * self.bias[h, s, a] + (H + 1) * before[h + 1]) / (H + n)
        self.V[:-1] = np.clip(self.Q.max(axis=2), 0, before[:-1])


def posterior_draw(counts, paid, rewards, H, generator):
    """Q* of one model drawn from the uniform prior's posterior. Counts of one stage serve all H."""
    cells = list(np.ndindex(counts.shape[:3]))
    P = np.reshape([generator.dirichlet(1 + counts[cell]) for cell in cells], counts.shape)
    if rewards is None:
        draws = [generator.beta(1 + paid[cell], 1 + counts[cell].sum() - paid[cell]) for cell in cells]
        rewards = np.reshape(draws, paid.shape)
    P, rewards = (np.broadcast_to(table, (H, *table.shape[1:])) for table in (P, rewards))
    Q = [np.zeros(paid.shape[1:])]
    for h in reversed(range(H)):
        Q.insert(0, rewards[h] + P[h] @ Q[0].max(axis=1))
    return np.array(Q)
