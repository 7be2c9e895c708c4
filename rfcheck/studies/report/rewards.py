"""The comparison of ways to choose a reward, sized for a report."""

from rfcheck.checking.stored import Record
from rfcheck.studies.reward_search import RewardSearchComparison, compare_reward_searches
from rfcheck.studies.scope import Scope

_DRAWS, _LEAST_DRAWS = 1000, 10
_ORACLE_EFFORT = 0.5
_MOST_MODELS = 3


class RewardComparisons(Record):
    comparisons: tuple[RewardSearchComparison, ...]


def reward_comparisons(scope: Scope) -> RewardComparisons:
    """On the user's first few models, or on random ones."""
    draws, effort = max(round(_DRAWS * scope.effort), _LEAST_DRAWS), _ORACLE_EFFORT * scope.effort
    return RewardComparisons(
        comparisons=tuple(
            comparison
            for mdp in (scope.models or (None,))[:_MOST_MODELS]
            for comparison in compare_reward_searches(mdp, draws=draws, effort=effort, seed=scope.seed)
        )
    )
