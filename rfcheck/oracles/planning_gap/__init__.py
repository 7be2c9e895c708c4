"""The worst loss from planning on an estimate, over rewards."""

from rfcheck.arrays import Floats
from rfcheck.mdp.model import MDP
from rfcheck.oracles.arguments import Estimate, check_threshold, effort_to_steps, pair_models, spread_seed
from rfcheck.oracles.bracket import Bracket, bracket
from rfcheck.oracles.pair import Pair
from rfcheck.oracles.planning_gap.gap_on_box import worst_gap_in_unit_box
from rfcheck.oracles.planning_gap.gap_on_total import worst_gap_with_total
from rfcheck.oracles.planning_gap.worst_reward import planning_loss
from rfcheck.oracles.reward_classes import FiniteRewards, RewardClass, TotalAtMostOne, reward_class


def worst_planning_gap(
    mdp: MDP,
    p_hat: Estimate,
    *,
    rewards: RewardClass | None = None,
    effort: float = 1.0,
    threshold: float | None = None,
    seed: int = 0,
) -> Bracket:
    """Bracket the largest V*(r) − V^π̂(r) over rewards r in a class, with π̂ greedy in (p̂, r).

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
        `lower` is what `rfcheck.plan` on p̂ loses on `reward`, and `policy` is that plan. `upper` holds however a
        planner breaks ties.

    Examples
    --------
    >>> import rfcheck
    >>> true, estimate = rfcheck.resolve("chain:S=2,H=2,slip=0.1"), rfcheck.resolve("chain:S=2,H=2,slip=0.3")
    >>> round(rfcheck.worst_planning_gap(true, estimate).lower, 6)
    0.4
    """
    rewards, work, threshold = reward_class(rewards), effort_to_steps(effort), check_threshold(threshold)
    seed, pair = spread_seed(seed), pair_models(mdp, p_hat)
    if isinstance(rewards, FiniteRewards):
        return _over_finite_set(pair, rewards.tables(mdp))
    if isinstance(rewards, TotalAtMostOne):
        return worst_gap_with_total(mdp, pair, work, threshold, seed)
    return worst_gap_in_unit_box(pair, work, threshold, seed)


def _over_finite_set(pair: Pair, tables: list[Floats]) -> Bracket:
    """One planning for each reward. The bracket stays open only where the loss depends on how a tie is broken."""
    losses = [planning_loss(pair, reward) for reward in tables]
    worst = max(range(len(tables)), key=lambda index: losses[index].loss)
    return bracket(
        losses[worst].loss, max(loss.with_worst_ties for loss in losses), losses[worst].policy, tables[worst]
    )
