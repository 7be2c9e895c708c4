"""The linear program of program.py for rewards that total at most 1 on every path, solved by HiGHS.

Its variables are, for each reachable state: V̂; each action's reward r; each action's shortfall g = V̂ − Q̂; and R, the
most that a path collects from there on. Only the objective and the limits on g depend on the two policies.
"""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from rfcheck import tolerances
from rfcheck.arrays import Floats, Ints
from rfcheck.mdp.model import MDP
from rfcheck.oracles.pair import ESTIMATE, TRUE, Pair
from rfcheck.oracles.paths import totals_before
from rfcheck.oracles.planning_gap.gap_search import PLANNED, RIVAL
from rfcheck.oracles.planning_gap.linear_program import C, LinearProgram

# In units of the largest error term. Charging less for a shortfall only relaxes the program, and keeps it well scaled.
_HIGHEST_PRICE = 1e5
_OPTIONS = dict.fromkeys(["primal_feasibility_tolerance", "dual_feasibility_tolerance"], tolerances.HIGHS)


class TotalProgram:
    """The constraints, built once for all pairs of policies."""

    def __init__(self, mdp: MDP, pair: Pair, rows: Floats) -> None:
        self.live, self.H, A = pair.counts > 0, mdp.H, mdp.A
        n, number = int(self.live.sum()), np.cumsum(self.live).reshape(self.live.shape) - 1
        self.rewards, self.shortfalls = n + np.arange(2 * n * A).reshape(2, n, A)
        own, one = sparse.kron(sparse.eye_array(n), np.ones((A, 1)), "csr"), sparse.eye_array(n * A, format="csr")
        h, s, a, t = np.nonzero(rows[ESTIMATE, :-1] * self.live[:-1, :, None, None])
        ahead = sparse.csr_array((rows[ESTIMATE, h, s, a, t], (number[h, s] * A + a, number[h + 1, t])), (n * A, n))
        self.bellman = sparse.hstack([own - ahead, -one, -one, sparse.csr_array((n * A, n))], "csr")
        is_on_path = totals_before(mdp, np.zeros(pair.choices.shape)) == 0
        self.paths = self._path_constraints(rows[TRUE] * is_on_path[..., None, None], number)
        self.limits = np.concatenate([np.full(n, self.H), np.ones(n * A), np.full(n * A, self.H), np.ones(n)])

    def _path_constraints(self, p: Floats, number: Ints) -> sparse.csr_array:
        """r_h(s, a) + R_{h+1}(t) − R_h(s) ≤ 0 for each possible step, with R_H = 0."""
        is_step = p > 0
        is_step[-1] = is_step[-1].any(-1, keepdims=True) & (np.arange(p.shape[-1]) == 0)
        h, s, a, t = np.nonzero(is_step)
        first_total, steps = self.bellman.shape[1] - len(self.rewards), np.arange(len(h))
        goes_on = h < self.H - 1
        ahead = number[h[goes_on] + 1, t[goes_on]]
        columns = np.concatenate([self.rewards[number[h, s], a], first_total + number[h, s], first_total + ahead])
        values = np.concatenate([np.ones(len(h)), -np.ones(len(h)), np.ones(len(ahead))])
        where = np.concatenate([steps, steps, steps[goes_on]]), columns
        return sparse.csr_array((values, where), (len(h), self.bellman.shape[1]))

    def solve(self, program: LinearProgram) -> tuple[float, Floats]:
        """An upper bound for the program's two policies, recomputed from the dual solution, and the best reward."""
        states, reward = np.arange(len(self.rewards)), np.zeros((*self.live.shape, self.rewards.shape[1]))
        scale = np.abs(program.d[C]).max()
        if scale == 0:
            return 0.0, reward
        cost, limits = np.zeros(len(self.limits)), self.limits.copy()
        cost[states] = -program.d[C][self.live] / scale
        prices = np.minimum(program.d[RIVAL][self.live] / scale, _HIGHEST_PRICE)
        cost[self.shortfalls[states, program.actions[RIVAL][self.live]]] = prices
        limits[self.shortfalls[states, program.actions[PLANNED][self.live]]] = 0
        zeros = np.zeros(self.paths.shape[0]), np.zeros(self.bellman.shape[0])
        bounds = np.column_stack([0 * limits, limits])
        result = linprog(cost, self.paths, zeros[0], self.bellman, zeros[1], bounds, "highs-ds", options=_OPTIONS)
        if not result.success:
            return np.inf, reward
        reduced = cost - np.minimum(result.ineqlin.marginals, 0) @ self.paths - result.eqlin.marginals @ self.bellman
        reward[self.live] = result.x[self.rewards].clip(0, 1)
        return float(scale * np.maximum(-reduced, 0) @ limits), reward
