"""The worst planning gap over the unit box: search, then ever deeper proofs, until the question is settled."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from rfcheck.arrays import Floats, Ints
from rfcheck.oracles.arguments import LEAST_STEPS
from rfcheck.oracles.bracket import Bracket, bracket, is_settled
from rfcheck.oracles.pair import Pair, sweep_cost
from rfcheck.oracles.planning_gap.gap_bounds import GapTable, gap_table
from rfcheck.oracles.planning_gap.gap_search import PAID, PLANNED, new_climb, search_planning_gap
from rfcheck.oracles.planning_gap.gap_tree import explore_pairs
from rfcheck.oracles.planning_gap.linear_program import (
    LinearProgram,
    load,
    new_program,
    planned_rewards,
    program_cost,
    solve,
)
from rfcheck.oracles.planning_gap.worst_reward import break_ties, tied_reward
from rfcheck.oracles.spectral import spectral_bound
from rfcheck.oracles.value_error.error_bounds import one_backup_bound, table_cost
from rfcheck.oracles.value_error.error_on_box import worst_in_box
from rfcheck.oracles.value_error.error_search import MOST_SWEEPS
from rfcheck.oracles.value_error.error_tree import cutoff
from rfcheck.oracles.value_error.reward_chain import reward_chain_bound

_FRESH_CLIMBS = 30


def worst_gap_in_unit_box(pair: Pair, work: int, threshold: float | None, seed: int) -> Bracket:
    """Take the steps in order of cost."""
    solver = BoxSolver(pair, work, threshold, seed)
    solver.search_briefly()
    steps = [solver.couple]
    if work > LEAST_STEPS:
        steps += [
            solver.polish,
            solver.bound_by_norms,
            solver.bound_by_value_error,
            solver.branch,
            solver.bound_by_reward_chain,
            solver.search_longer,
        ]
    for step in steps:
        if not solver.is_settled:
            step()
    return bracket(solver.lower, solver.upper, solver.policy, solver.reward)


class BoxSolver:
    """The bracket so far, its witness, and the work left."""

    policy: Ints
    reward: Floats

    def __init__(self, pair: Pair, work: int, threshold: float | None, seed: int) -> None:
        self.H, S, A = pair.choices.shape
        self.pair, self.work, self.threshold, self.seed = pair, work, threshold, seed
        self.whole_work = work
        self.enough = np.inf if threshold is None else threshold
        self.lower = -np.inf
        self.upper = min(2 * one_backup_bound(pair, np.arange(self.H - 1.0, -1, -1)), self.H) if A > 1 else 0.0
        self.climb = new_climb(self.H, S, A)
        self.table: GapTable | None = None

    @property
    def is_settled(self) -> bool:
        return is_settled(self.lower, self.upper, self.H, self.threshold)

    def search_briefly(self) -> None:
        self._search(
            0
            if is_settled(0.0, self.upper, self.H, self.threshold)
            else min(self.work // 2, 500 * sweep_cost(self.pair))
        )

    def search_longer(self) -> None:
        self._search(min(self.work // 2, MOST_SWEEPS * sweep_cost(self.pair)))
        # A lesser climb often polishes into a better optimum than the best one does.
        for _ in range(_FRESH_CLIMBS):
            self.polish()
            if self.is_settled or not self._affords_programs:
                return
            self.climb = new_climb(*self.pair.choices.shape)
            self._search(30 * sweep_cost(self.pair))

    def couple(self) -> None:
        cost = table_cost(self.pair.counts, self.pair.choices.shape[2])
        if cost <= max(self.work, LEAST_STEPS // 2):
            self.table, self.work = gap_table(self.pair), self.work - cost
            self.upper = min(self.upper, self.pair.start @ self.table.G[0].diagonal())

    def polish(self) -> None:
        """Solve the linear program of the search's two policies, then of their neighbours while that gains.

        The search tries only the corners of V̂ that each state can reach alone, and the optimum need not be one.
        """
        if self.table is None or not self._affords_programs:
            return
        program, first, reserve = new_program(self.pair), self.climb.actions[:2].copy(), self.work * 3 // 4
        value, trials = self._solve_pair(self.table, program, first, -np.inf), _neighbours(self.pair, first)
        while self.work > reserve and not self.is_settled and (trial := next(trials, None)) is not None:
            to_beat = cutoff(value, self.H)
            if (found := self._solve_pair(self.table, program, trial, to_beat)) > to_beat:
                value, trials = found, _neighbours(self.pair, trial)

    def bound_by_norms(self) -> None:
        self.upper = min(self.upper, np.sqrt(2) * spectral_bound(self.pair, self.work // 4))

    def bound_by_value_error(self) -> None:
        """The gap is at most twice the value error. Give up on that once it could not lower the upper bound."""
        low, to_beat = np.zeros(self.pair.choices.shape), -np.inf if self.threshold is None else self.threshold / 2
        error = worst_in_box(
            self.pair, low, low + 1, 1, to_beat=to_beat, enough=self.upper / 2, work=self.work // 2, seed=self.seed
        )
        self.upper, self.work = min(self.upper, 2 * error.upper), self.work - error.spent

    def bound_by_reward_chain(self) -> None:
        self.upper = min(self.upper, 2 * reward_chain_bound(self.pair, self.whole_work))

    def branch(self) -> None:
        """Try every pair of policies up to ever later stages. Each depth that finishes gives an upper bound."""
        if self.table is None or not self._affords_programs:
            return
        pair, program, reserve = self.pair, new_program(self.pair), self.work // 4
        for last in range(1, self.H):
            to_beat = self.lower if self.threshold is None else max(self.lower, self.threshold)
            enough = self.enough if last == self.H - 1 else np.inf
            digits, best_pair = np.zeros((2, 2, *pair.counts.shape), np.int64)
            found, upper, left = explore_pairs(
                self.table,
                program,
                pair.choices,
                pair.counts,
                last,
                to_beat,
                enough,
                self.work - reserve,
                digits,
                best_pair,
            )
            self.upper, self.work = min(self.upper, upper), left + reserve
            if last == self.H - 1 and found > to_beat:
                self._solve_pair(self.table, program, best_pair, -np.inf)
            if upper == np.inf or self.is_settled:
                return

    @property
    def _affords_programs(self) -> bool:
        return self.table is not None and program_cost(self.pair) + 50_000 <= self.work // 4

    def _search(self, work: int) -> None:
        search_planning_gap(self.pair, self.climb, self.enough, work, self.seed)
        self._offer(self.climb.values[PAID], self.climb.actions[PLANNED].copy())
        self.work, self.seed = self.work - work, self.seed * 16807 % 2147483647 + 1

    def _solve_pair(self, table: GapTable, program: LinearProgram, actions: Ints, to_beat: float) -> float:
        """The optimum for one pair of policies, if it is above `to_beat`."""
        load(program, table.rows, actions)
        value, steps = solve(program, table.rows, self.pair.counts, self.H - 1, 1.0, to_beat)
        self.work -= steps + 2000 * self.H
        if value > max(to_beat, self.lower):
            self._offer(planned_rewards(program), actions[PLANNED].copy())
        return value

    def _offer(self, paid: Floats, planned: Ints) -> None:
        """The lower bound is always the measured loss of a reward, whatever proposed it."""
        loss, policy, reward = break_ties(self.pair, tied_reward(self.pair, paid, planned), planned)
        self.work -= 10_000 + 6 * sweep_cost(self.pair)
        if loss > self.lower:
            self.lower, self.policy, self.reward = loss, policy, reward


def _neighbours(pair: Pair, actions: Ints) -> Iterator[Ints]:
    """The pairs of policies that differ from `actions` at one state."""
    for h, s in np.argwhere(pair.counts > 1):
        for changed in product(pair.choices[h, s, : pair.counts[h, s]], repeat=2):
            if changed != tuple(actions[:, h, s]):
                trial = actions.copy()
                trial[:, h, s] = changed
                yield trial
