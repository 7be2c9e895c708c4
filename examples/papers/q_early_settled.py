"""Li, Shi, Chen and Chi (2022), Breaking the sample complexity barrier to regret-optimal model-free RL.

Pages are those of the revision of June 2022. The paper asks only that c_b be "sufficiently large". The value 1 is this
file's choice, so a refutation of Lemma 2, 3 or 4 would be about that choice, and no finding against the paper.
"""

import math

import numpy as np

import rfcheck
from rfcheck.lemmas import Count, Real


class QEarlySettled:
    """Algorithm 3, p. 13, with the updates of Algorithm 2, p. 11.

    The flag u_ref has no stage, as printed. Line 16 sets it again, which Algorithm 1 omits.
    """

    def __init__(self, c):
        H, S, A = c.H, c.S, c.A
        self.H, self.c_b, self.rewards = H, c.c_b, c.rewards
        self.iota = math.log(S * A * c.K * H / c.delta)
        self.Q, self.Q_ucb, self.Q_ref = (np.full((H, S, A), float(H)) for _ in range(3))
        self.Q_lcb, self.N, self.B = (np.zeros((H, S, A)) for _ in range(3))
        self.mu_ref, self.sigma_ref, self.mu_adv, self.sigma_adv = (np.zeros((H, S, A)) for _ in range(4))
        self.V, self.V_ref, self.V_lcb = (np.zeros((H + 1, S)) for _ in range(3))
        self.V[:H] = self.V_ref[:H] = H
        self.u_ref = np.ones(S, dtype=bool)

    def act(self, h, s):
        return self.Q[h, s].argmax()

    def values(self):
        return self.V[:-1]

    def observe(self, h, s, a, reward, next_state):
        self.N[h, s, a] += 1
        H, n, r = self.H, self.N[h, s, a], self.rewards[h, s, a]
        eta, bonus = (H + 1) / (H + n), self.c_b * math.sqrt(H**3 * self.iota / n)
        self.Q_ucb[h, s, a] += eta * (r + self.V[h + 1, next_state] + bonus - self.Q_ucb[h, s, a])
        self.Q_lcb[h, s, a] += eta * (r + self.V_lcb[h + 1, next_state] - bonus - self.Q_lcb[h, s, a])
        self.update_q_ref(h, s, a, next_state, eta)
        self.Q[h, s, a] = min(self.Q_ref[h, s, a], self.Q_ucb[h, s, a], self.Q[h, s, a])
        self.V[h, s] = self.Q[h, s].max()
        self.V_lcb[h, s] = max(self.Q_lcb[h, s].max(), self.V_lcb[h, s])
        if self.V[h, s] - self.V_lcb[h, s] > 1:
            self.V_ref[h, s], self.u_ref[s] = self.V[h, s], True
        elif self.u_ref[s]:
            self.V_ref[h, s], self.u_ref[s] = self.V[h, s], False

    def update_q_ref(self, h, s, a, next_state, eta):
        """Lines 5 to 18 of Algorithm 2."""
        H, n, reference = self.H, self.N[h, s, a], self.V_ref[h + 1, next_state]
        advantage = self.V[h + 1, next_state] - reference
        self.mu_ref[h, s, a] += (reference - self.mu_ref[h, s, a]) / n
        self.sigma_ref[h, s, a] += (reference**2 - self.sigma_ref[h, s, a]) / n
        self.mu_adv[h, s, a] += eta * (advantage - self.mu_adv[h, s, a])
        self.sigma_adv[h, s, a] += eta * (advantage**2 - self.sigma_adv[h, s, a])
        var_ref = max(self.sigma_ref[h, s, a] - self.mu_ref[h, s, a] ** 2, 0.0)  # rounding can take it below 0
        var_adv = max(self.sigma_adv[h, s, a] - self.mu_adv[h, s, a] ** 2, 0.0)
        B = self.c_b * math.sqrt(self.iota / n) * (math.sqrt(var_ref) + math.sqrt(H * var_adv))
        bonus = B + (1 - eta) * (B - self.B[h, s, a]) / eta + self.c_b * H**2 * self.iota / n**0.75
        self.B[h, s, a] = B
        target = self.rewards[h, s, a] + advantage + self.mu_ref[h, s, a] + bonus
        self.Q_ref[h, s, a] += eta * (target - self.Q_ref[h, s, a])


q_early_settled = rfcheck.Agent(
    QEarlySettled, known_rewards=True, constants={"c_b": 1.0}, tables=["Q", "Q_lcb", "V", "V_ref"]
)


def weights(N, H):
    """η_n^N = η_n·Π(1 − η_i) over n < i ≤ N, for n = 1, ..., N."""
    eta = (H + 1) / (H + np.arange(1, N + 1))
    later = np.append(np.cumprod(1 - eta[:0:-1])[::-1], 1)
    return eta * later


@rfcheck.lemma(source="Lemma 1, (21a), p. 13", over={"N": Count(1, 1000), "a": Real(0.5, 1)})
def learning_rates(N, a, H):
    """1/N^a ≤ Σ η_n^N/n^a ≤ 2/N^a, for 1/2 ≤ a ≤ 1."""
    total = (weights(N, H) / np.arange(1, N + 1) ** a).sum()
    return {"lower": 1 / N**a, "sum": total, "upper": 2 / N**a}


@rfcheck.lemma(source="Lemma 2, (26), p. 15", algorithm=q_early_settled)
def q_optimistic(run):
    """With probability 1 − δ, Q* ≤ Q at every episode."""
    return run.optimal_q, run.Q


# Both values lie in [0, H], so only models with H > 2 count. A short run on those may end before V^R is settled.
@rfcheck.lemma(source="Lemma 4, (32), p. 15", algorithm=q_early_settled)
def reference_close(run):
    """With probability 1 − δ, |V − V^R| ≤ 2 at every episode."""
    return np.abs(run.V - run.V_ref), 2.0, run.H
