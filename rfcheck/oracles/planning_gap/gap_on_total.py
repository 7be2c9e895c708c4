"""The worst planning gap over rewards that total at most 1 on every path."""

from collections.abc import Iterator
from itertools import product
from math import prod

import numpy as np

from rfcheck.arrays import Floats, Ints
from rfcheck.mdp.model import MDP
from rfcheck.oracles.arguments import LEAST_STEPS
from rfcheck.oracles.bracket import Bracket, bracket, is_closed, is_settled
from rfcheck.oracles.pair import MOST_DENSE_ENTRIES, Pair, dense_rows
from rfcheck.oracles.paths import largest_total
from rfcheck.oracles.planning_gap.gap_on_box import worst_gap_in_unit_box
from rfcheck.oracles.planning_gap.gap_search import RIVAL, new_climb, search_planning_gap
from rfcheck.oracles.planning_gap.linear_program import load, new_program, solve
from rfcheck.oracles.planning_gap.worst_reward import break_ties, planning_loss
from rfcheck.oracles.value_error.error_on_total import total_bound, worst_error_with_total
from rfcheck.planning.values import plan

# The steps that Python spends on listing one pair of policies and bounding it over the unit box.
_STEPS_PER_PAIR = 10_000


def worst_gap_with_total(mdp: MDP, pair: Pair, work: int, threshold: float | None, seed: int) -> Bracket:
    """Scale the unit box's worst reward into the class, then solve linear programs for pairs of policies."""
    solver = _TotalSolver(mdp, pair, work, threshold, seed)
    for step in (solver.solve_programs, solver.bound_by_value_error):
        if not solver.is_settled:
            step()
    return bracket(solver.lower, solver.upper, solver.policy, solver.reward)


def _program_cost(pair: Pair) -> int:
    """About the steps of one solve."""
    rows = int((pair.counts > 0).sum()) * pair.choices.shape[2]
    return 1_500_000 + 60 * rows * int(pair.offsets[-1] + pair.uniform.sum() * len(pair.start) ** 2)


class _TotalSolver:
    """The bracket so far, its witness, and the work left."""

    policy: Ints
    reward: Floats

    def __init__(self, mdp: MDP, pair: Pair, work: int, threshold: float | None, seed: int) -> None:
        self.mdp, self.pair, self.work, self.threshold, self.seed = mdp, pair, work, threshold, seed
        self.lower, self.upper = -np.inf, min(1.0, 2 * total_bound(mdp, pair))
        share = 0 if threshold is not None and self.upper <= threshold else max(LEAST_STEPS, work // 50)
        in_box = worst_gap_in_unit_box(pair, share, None, seed)
        self.upper = min(self.upper, in_box.upper)
        # Lowering a whole stage's rewards changes no gap, and leaves more room to scale them up.
        least = np.where(pair.counts[..., None] > 0, in_box.reward, 1).min((1, 2), keepdims=True)
        self._offer(np.where(pair.counts[..., None] > 0, in_box.reward - least, 0), in_box.policy)

    @property
    def is_settled(self) -> bool:
        return is_settled(self.lower, self.upper, self.mdp.H, self.threshold)

    def bound_by_value_error(self) -> None:
        half = None if self.threshold is None else self.threshold / 2
        error = worst_error_with_total(self.mdp, self.pair, self.work // 10, half, self.seed)
        self.upper = min(self.upper, 2 * error.upper)

    def solve_programs(self) -> None:
        self.price = _program_cost(self.pair)
        if 2 * self.price > self.work or self.pair.choices.size * self.mdp.S > MOST_DENSE_ENTRIES:
            return
        from rfcheck.oracles.planning_gap.total_program import TotalProgram  # SciPy's solvers are slow to import

        self.rows, self.program = dense_rows(self.pair), new_program(self.pair)
        self.total = TotalProgram(self.mdp, self.pair, self.rows)
        pairs = prod(max(int(count), 1) for count in self.pair.counts.flat) ** 2
        if pairs * _STEPS_PER_PAIR <= self.work // 2:
            self._enumerate(self.work - pairs * _STEPS_PER_PAIR)
        else:
            self._search(self.work)

    def _enumerate(self, work: int) -> None:
        """The unit box bounds each pair. Taking the highest first makes the next one's bound an upper bound."""
        ranked = sorted(((self._box_bound(actions), actions) for actions in self._pairs()), key=lambda item: -item[0])
        solved = 0.0
        for bound, actions in [*ranked, (0.0, ranked[0][1])]:
            self.upper = min(self.upper, max(solved, bound))
            if self.is_settled or bound <= solved or is_closed(self.lower, bound, self.mdp.H) or work < self.price:
                return
            solved, work = max(solved, min(bound, self._solve(actions))), work - self.price

    def _search(self, work: int) -> None:
        """Climb through pairs of policies, from those that are bad over the unit box and from the best so far."""
        rng, (H, S, A) = np.random.default_rng(self.seed), self.pair.choices.shape
        cells = np.argwhere(self.pair.counts > 1)
        for attempt in range(work // self.price):
            if self.is_settled:
                return
            if attempt % 4 == 1 or not len(cells):
                climb = new_climb(H, S, A)
                search_planning_gap(self.pair, climb, np.inf, self.price // 100, int(rng.integers(1 << 31)))
                actions = climb.actions[:2]
            else:
                actions = np.array([self.policy, plan(self.mdp, self.reward).policy])
                for h, s in rng.choice(cells, attempt % 4):
                    actions[rng.integers(2), h, s] = rng.integers(A)
            self._solve(actions)

    def _pairs(self) -> Iterator[Ints]:
        options = [self.pair.choices[cell][: max(count, 1)] for cell, count in np.ndenumerate(self.pair.counts)]
        policies = np.array(list(product(*options))).reshape(-1, *self.pair.counts.shape)
        for planned, rival in product(policies, repeat=2):
            actions = np.array([planned, rival])
            load(self.program, self.rows, actions)
            # Rivals that differ only where they never go are one rival.
            if not (rival != self.pair.choices[..., 0])[self.program.d[RIVAL] == 0].any():
                yield actions

    def _box_bound(self, actions: Ints) -> float:
        load(self.program, self.rows, actions)
        return solve(self.program, self.rows, self.pair.counts, self.mdp.H - 1, 1.0, -np.inf)[0]

    def _solve(self, actions: Ints) -> float:
        load(self.program, self.rows, actions)
        upper, reward = self.total.solve(self.program)
        if upper > self.lower:
            self._offer(reward, actions[0])
        return upper

    def _offer(self, reward: Floats, planned: Ints) -> None:
        """Scale a reward under which `planned` is greedy to a total of 1, and measure what it loses."""
        reward = reward / (max(largest_total(self.mdp, reward), reward.max()) or 1.0)
        planned = np.where(self.pair.counts > 0, planned, planning_loss(self.pair, reward).policy)
        loss, policy, reward = break_ties(self.pair, reward, planned, 1 / self.mdp.H)
        if loss > self.lower:
            self.lower, self.policy, self.reward = loss, policy, reward
