"""The worst value error over rewards that total at most 1 on every path.

That class is a polytope whose corners are 0/1 rewards on antichains: sets of cells of which no path meets two.
So this branches on which cells may pay, and each node is a box problem.
"""

import heapq
from itertools import count

import numpy as np
from numpy.typing import NDArray

from rfcheck.arrays import Floats, Ints
from rfcheck.mdp.model import MDP
from rfcheck.oracles.bracket import Bracket, bracket, is_settled
from rfcheck.oracles.pair import Pair
from rfcheck.oracles.paths import totals_before, totals_elsewhere
from rfcheck.oracles.value_error.error_bounds import one_backup_bound
from rfcheck.oracles.value_error.error_on_box import BoxAnswer, worst_in_box

Cells = NDArray[np.bool_]


def worst_error_with_total(mdp: MDP, pair: Pair, work: int, threshold: float | None, seed: int) -> Bracket:
    """Try each stage's own reward, then branch, the node with the highest upper bound first."""
    tree, upper = _Tree(mdp, pair, work, threshold, seed), total_bound(mdp, pair)
    for h in range(mdp.H - 1, 0, -1):
        if h < mdp.H - 1 and (tree.work <= 0 or is_settled(tree.lower, upper, mdp.H, threshold)):
            break
        tree.try_stage(h)
    for sign in (1, -1):
        tree.push(upper, tree.usable, sign)
    while tree.open and tree.work > 0 and not is_settled(tree.lower, tree.upper, mdp.H, threshold):
        tree.expand()
    return bracket(tree.lower, tree.upper, tree.policy, tree.reward)


def total_bound(mdp: MDP, pair: Pair) -> float:
    """The one-backup bound, with V ≤ 1, and V̂ ≤ 1 + the expected number of steps that leave the true paths."""
    H, S, A = pair.choices.shape
    rows, size = np.repeat(np.arange(H * S * A), np.diff(pair.offsets)), pair.offsets[-1]
    is_possible = pair.p[:size] > 0
    leaks = np.bincount(rows, pair.p_hat[:size] * ~is_possible, H * S * A)
    leaks += pair.uniform * (S - np.bincount(rows, is_possible, H * S * A))
    is_on_path = totals_before(mdp, np.zeros((H, S, A))) == 0
    leak = (np.where(is_on_path, leaks.reshape(H, S, A).max(2), 1) * (pair.counts > 0)).max(1)
    return one_backup_bound(pair, np.array([1 + leak[h + 1 : H - 1].sum() for h in range(H)]))


class _Tree:
    """The open nodes, the best reward of the class so far, and the work left."""

    def __init__(self, mdp: MDP, pair: Pair, work: int, threshold: float | None, seed: int) -> None:
        H, S, A = pair.choices.shape
        self.mdp, self.pair, self.work, self.seed = mdp, pair, work, seed
        self.threshold = -np.inf if threshold is None else threshold
        self.lower, self.closed_upper = 0.0, 0.0
        self.policy: Ints = np.zeros((H, S), np.int64)
        self.reward: Floats = np.zeros((H, S, A))
        self.open: list[tuple[float, int, Cells, int]] = []
        self.order = count()
        # Only listed choices can matter, and both models agree at stage 0.
        is_listed = np.arange(A) < pair.counts[..., None]
        self.usable = ((pair.choices[..., None] == np.arange(A)) & is_listed[..., None]).any(2)
        self.usable[0] = False

    @property
    def upper(self) -> float:
        return max(self.closed_upper, -self.open[0][0] if self.open else 0.0)

    def push(self, upper: float, cells: Cells, sign: int) -> None:
        heapq.heappush(self.open, (-upper, next(self.order), cells, sign))

    def try_stage(self, h: int) -> None:
        cells = self.usable & (np.arange(self.mdp.H) == h)[:, None, None]
        self._offer(self._solve(cells, 1, np.inf, self.work // (4 * self.mdp.H)))

    def expand(self) -> None:
        negated, _, cells, sign = heapq.heappop(self.open)
        clashes = cells & self._shares_a_path(cells)
        # A node with clashes is only a relaxation: once it beats the best reward, it has to be split anyway.
        enough = max(self.lower, self.threshold) if clashes.any() else np.inf
        found = self._solve(cells, sign, enough, self.work // 4)
        upper, gains = min(-negated, found.upper), self._offer(found)
        if not clashes.any() or is_settled(self.lower, upper, self.mdp.H, None) or upper <= self.threshold:
            self.closed_upper = max(self.closed_upper, upper)
            return
        chosen = np.zeros_like(cells)
        chosen.flat[np.argmax(np.where(clashes, gains, -np.inf))] = True
        self.push(upper, cells & ~self._shares_a_path(chosen), sign)
        self.push(upper, cells & ~chosen, sign)

    def _solve(self, cells: Cells, sign: int, enough: float, work: int) -> BoxAnswer:
        to_beat, high = max(self.lower, self.threshold), cells.astype(np.float64)
        found = worst_in_box(self.pair, 0 * high, high, sign, to_beat=to_beat, enough=enough, work=work, seed=self.seed)
        self.work -= found.spent + 30_000
        return found

    def _offer(self, found: BoxAnswer) -> Floats:
        """Keep an antichain of a box's worst reward, richest stage first, if it is the best yet. Returns the gains."""
        gains = found.gains[..., None] * (np.arange(self.mdp.A) == found.policy[..., None])
        if found.lower > self.lower:
            kept, blocked = np.zeros(gains.shape, bool), np.zeros(gains.shape, bool)
            for h in np.argsort(-found.gains.sum(1), kind="stable"):
                kept[h] = (gains[h] > 0) & ~blocked[h]
                blocked = self._shares_a_path(kept) if kept[h].any() else blocked
            if gains[kept].sum() > self.lower:
                self.lower, self.policy, self.reward = gains[kept].sum(), found.policy, kept.astype(np.float64)
        return gains

    def _shares_a_path(self, cells: Cells) -> Cells:
        """The cells that lie on one path with another of `cells`."""
        self.work -= 10_000 * self.mdp.H + 10 * len(self.pair.states)
        return totals_elsewhere(self.mdp, cells.astype(np.float64)) > 0
