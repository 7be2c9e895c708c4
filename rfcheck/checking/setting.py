"""The setting of an algorithm: which models its guarantees speak of. No model outside it is ever evidence."""

import numpy as np

from rfcheck import tolerances
from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.mdp.model import MDP
from rfcheck.oracles.paths import largest_total


def admits(algorithm: Algorithm, mdp: MDP) -> bool:
    """Whether the model lies in the algorithm's setting."""
    return why_outside(algorithm, mdp) is None


def why_outside(algorithm: Algorithm, mdp: MDP) -> str | None:
    """What keeps the model out of the algorithm's setting, if anything does."""
    if algorithm.stationary_only and not mdp.stationary:
        return "the model is not stationary"
    if algorithm.total_reward is not None and mdp.rewards is not None:
        # A Bernoulli reward of any positive mean can pay 1.
        paid = np.ceil(mdp.rewards) if mdp.noisy_rewards and algorithm.learns_rewards else mdp.rewards
        if (total := largest_total(mdp, paid)) > algorithm.total_reward + tolerances.VALUE:
            return f"rewards total {total:.4g} on some path, above total_reward = {algorithm.total_reward:g}"
    return None


def fit_to_setting(algorithm: Algorithm, mdp: MDP) -> MDP | None:
    """The model, moved into the setting; None if it cannot be.

    Rewards are scaled down to the allowed total. They become noisy for an algorithm that learns them, unless the noise
    would break that total.
    """
    if mdp.rewards is not None and mdp.stored_rewards is not None:
        if algorithm.total_reward is not None and (total := largest_total(mdp, mdp.rewards)) > algorithm.total_reward:
            mdp = _with(mdp, rewards=mdp.stored_rewards * (algorithm.total_reward / total))
        if algorithm.learns_rewards:
            noisy = mdp if mdp.noisy_rewards else _with(mdp, noisy_rewards=True)
            mdp = noisy if admits(algorithm, noisy) else _with(mdp, noisy_rewards=False)
    return mdp if admits(algorithm, mdp) else None


def _with(mdp: MDP, **changes: object) -> MDP:
    return MDP.from_parts(mdp.parts()._replace(**changes))  # type: ignore[arg-type]
