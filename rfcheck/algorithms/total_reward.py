"""The most reward that one episode can collect."""

import numpy as np

from rfcheck.mdp.model import MDP
from rfcheck.oracles import paths


def largest_total(mdp: MDP, noisy: bool = False) -> float:
    """The largest sum of rewards on a path of positive probability. A noisy reward pays 1 wherever it can."""
    rewards = np.broadcast_to(mdp.required_rewards(), (mdp.H, mdp.S, mdp.A))
    return paths.largest_total(mdp, np.sign(rewards) if noisy else rewards)
