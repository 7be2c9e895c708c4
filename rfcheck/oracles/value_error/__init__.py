"""The worst value error over policies and rewards."""

import numpy as np

from rfcheck.arrays import Floats
from rfcheck.mdp.model import MDP
from rfcheck.oracles.arguments import Estimate, check_threshold, effort_to_steps, pair_models, spread_seed
from rfcheck.oracles.bracket import Bracket, bracket, is_settled
from rfcheck.oracles.pair import Pair, with_choices
from rfcheck.oracles.reward_classes import FiniteRewards, RewardClass, TotalAtMostOne, reward_class
from rfcheck.oracles.spectral import spectral_bound
from rfcheck.oracles.value_error.error_on_box import worst_in_box
from rfcheck.oracles.value_error.error_on_total import worst_error_with_total
from rfcheck.oracles.value_error.reward_chain import reward_chain_bound


def worst_value_error(
    mdp: MDP,
    p_hat: Estimate,
    *,
    rewards: RewardClass | None = None,
    effort: float = 1.0,
    threshold: float | None = None,
    seed: int = 0,
) -> Bracket:
    """Bracket the largest |V̂^π(r) − V^π(r)| over all policies π, and all rewards r in a class.

    Parameters
    ----------
    mdp : MDP
        The true model, which gives the start.
    p_hat : array (H, S, A, S), MDP or Successors
        The estimate.
    rewards : RewardClass, optional
        The rewards to range over. By default, all of those in [0, 1].
    effort : float
        Scales a fixed count of steps, which takes about a second at 1.
    threshold : float, optional
        Return as soon as lower > threshold or upper ≤ threshold.
    seed : int
        Seeds the search's restarts.

    Returns
    -------
    Bracket

    Examples
    --------
    >>> import rfcheck
    >>> true, estimate = rfcheck.resolve("chain:S=2,H=2,slip=0.1"), rfcheck.resolve("chain:S=2,H=2,slip=0.3")
    >>> round(rfcheck.worst_value_error(true, estimate).lower, 6)
    0.2
    """
    rewards, work, threshold = reward_class(rewards), effort_to_steps(effort), check_threshold(threshold)
    seed, pair = spread_seed(seed), pair_models(mdp, p_hat)
    if isinstance(rewards, FiniteRewards):
        return _over_finite_set(pair, rewards.tables(mdp), work, threshold, seed)
    if isinstance(rewards, TotalAtMostOne):
        return worst_error_with_total(mdp, pair, work, threshold, seed)
    return _over_unit_box(pair, work, threshold, seed)


def _over_unit_box(pair: Pair, work: int, threshold: float | None, seed: int) -> Bracket:
    """One sign is enough here, since r ↦ 1 − r flips it."""
    shape = pair.choices.shape
    to_beat, enough = (-np.inf, np.inf) if threshold is None else (threshold, threshold)
    found = worst_in_box(pair, np.zeros(shape), np.ones(shape), 1, to_beat=to_beat, enough=enough, work=work, seed=seed)
    upper = found.upper
    for bound, share in (spectral_bound, work // 4), (reward_chain_bound, work):
        if not is_settled(found.lower, upper, shape[0], threshold):
            upper = min(upper, bound(pair, share))
    return bracket(found.lower, upper, found.policy, found.reward)


def _over_finite_set(pair: Pair, tables: list[Floats], work: int, threshold: float | None, seed: int) -> Bracket:
    to_beat, enough = (-np.inf, np.inf) if threshold is None else (threshold, threshold)
    cases = [(reward, sign) for reward in tables for sign in (1, -1)]
    best, upper = None, 0.0
    for done, (reward, sign) in enumerate(cases):
        # Once the threshold is broken, the other rewards owe only their cheapest upper bound.
        share = 0 if to_beat > enough else max(work, 0) // (len(cases) - done)
        listed = with_choices(pair, reward)
        found = worst_in_box(listed, reward, reward, sign, to_beat=to_beat, enough=enough, work=share, seed=seed)
        best = found if best is None or found.lower > best.lower else best
        to_beat, upper, work = max(to_beat, best.lower), max(upper, found.upper), work - found.spent
    assert best is not None
    return bracket(best.lower, upper, best.policy, best.reward)
