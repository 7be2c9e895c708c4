"""The oracles' adversarial searches over the unit box with no branch and bound, to show how far a search alone gets."""

import numpy as np

from rfcheck.mdp.model import MDP
from rfcheck.oracles.arguments import Estimate, effort_to_steps, pair_models, spread_seed
from rfcheck.oracles.pair import sweep_cost
from rfcheck.oracles.planning_gap.gap_on_box import BoxSolver
from rfcheck.oracles.value_error.error_search import MOST_SWEEPS, search_value_error


def search_error_alone(mdp: MDP, p_hat: Estimate, *, effort: float = 1.0, seed: int = 0) -> float:
    """The value error that the search finds with its share of `effort`."""
    pair = pair_models(mdp, p_hat)
    work = min(effort_to_steps(effort) // 4, MOST_SWEEPS * sweep_cost(pair))
    box, policy = np.zeros((2, mdp.H, mdp.S, mdp.A)), np.zeros((mdp.H, mdp.S), np.int64)
    box[1] = 1
    return search_value_error(pair, box, policy, np.inf, work, spread_seed(seed))


def search_gap_alone(mdp: MDP, p_hat: Estimate, *, effort: float = 1.0, seed: int = 0) -> float:
    """The planning gap that the search finds with its share of `effort`."""
    solver = BoxSolver(pair_models(mdp, p_hat), effort_to_steps(effort) // 4, None, spread_seed(seed))
    for step in (solver.search_briefly, solver.couple, solver.polish, solver.search_longer):
        step()
    return max(solver.lower, 0.0)


searched_value_error, searched_planning_gap = search_error_alone, search_gap_alone  # until the importers have moved
