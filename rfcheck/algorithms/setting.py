"""The setting of an algorithm: which models its guarantees speak of. No model outside it is ever evidence."""

import math
from typing import Any

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.algorithms.total_reward import largest_total
from rfcheck.mdp.model import MDP


def why_outside(algorithm: Algorithm, mdp: MDP) -> str | None:
    """What keeps the model out of the algorithm's setting, if anything does."""
    if algorithm.admits(mdp):
        return None
    if algorithm.stationary_only and not mdp.stationary:
        return "the model is not stationary"
    total = largest_total(mdp, algorithm.learns_rewards and mdp.noisy_rewards)
    return f"rewards total {total:.4g} on some path, above total_reward = {algorithm.total_reward:g}"


def describe_setting(algorithm: Algorithm) -> str:
    """The models that its guarantees range over, in words."""
    kernels = "stationary models" if algorithm.stationary_only else "stage-dependent models"
    rewards = {"known": "known rewards", "observed": "learnt rewards", "hidden": "no rewards seen"}[algorithm.rewards]
    total = "" if algorithm.total_reward is None else f", rewards totalling at most {algorithm.total_reward:g}"
    return f"{kernels}, {rewards}{total}"


def fit_to_setting(algorithm: Algorithm, mdp: MDP, *, noisy: bool = True, factor: float = 1.0) -> MDP | None:
    """The model, moved into the setting; None if it cannot be.

    Rewards are multiplied by `factor`, or by less if that takes them down to the allowed total. With `noisy` they
    become noisy for an algorithm that learns them, unless the noise would break that total.
    """
    if mdp.stored_rewards is not None:
        if (factor := min(factor, reward_factor(algorithm, mdp))) < 1:
            mdp = _with(mdp, rewards=mdp.stored_rewards * factor)
        if algorithm.learns_rewards and noisy:
            with_noise = mdp if mdp.noisy_rewards else _with(mdp, noisy_rewards=True)
            mdp = with_noise if algorithm.admits(with_noise) else _with(mdp, noisy_rewards=False)
    return mdp if algorithm.admits(mdp) else None


def spec_in_setting(algorithm: Algorithm, spec: str) -> str:
    """The SPEC of a family, drawn stationary if the setting asks for that and the family draws each stage."""
    is_drawn = spec.startswith(("random", "garnet"))
    return f"{spec},stationary=true" if algorithm.stationary_only and is_drawn else spec


def reward_factor(algorithm: Algorithm, mdp: MDP) -> float:
    """The multiplier on the rewards at which their largest total is the one that the setting allows."""
    if algorithm.total_reward is None or (total := largest_total(mdp)) == 0:
        return math.inf
    return algorithm.total_reward / total


def _with(mdp: MDP, **changes: Any) -> MDP:
    return MDP.from_parts(mdp.parts()._replace(**changes))
