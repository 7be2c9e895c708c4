"""The setting of an algorithm: which models its guarantees speak of. No model outside it is ever evidence."""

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


def fit_to_setting(algorithm: Algorithm, mdp: MDP) -> MDP | None:
    """The model, moved into the setting; None if it cannot be.

    Rewards are scaled down to the allowed total. They become noisy for an algorithm that learns them, unless the noise
    would break that total.
    """
    if mdp.stored_rewards is not None:
        if algorithm.total_reward is not None and (total := largest_total(mdp)) > algorithm.total_reward:
            mdp = _with(mdp, rewards=mdp.stored_rewards * (algorithm.total_reward / total))
        if algorithm.learns_rewards:
            noisy = mdp if mdp.noisy_rewards else _with(mdp, noisy_rewards=True)
            mdp = noisy if algorithm.admits(noisy) else _with(mdp, noisy_rewards=False)
    return mdp if algorithm.admits(mdp) else None


def _with(mdp: MDP, **changes: object) -> MDP:
    return MDP.from_parts(mdp.parts()._replace(**changes))  # type: ignore[arg-type]
