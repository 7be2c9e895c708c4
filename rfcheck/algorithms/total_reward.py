"""The most reward that one episode can collect."""

import numpy as np

from rfcheck.mdp.model import MDP


def largest_total(mdp: MDP, noisy: bool = False) -> float:
    """The largest sum of rewards on a path of positive probability. A noisy reward pays 1 wherever it can."""
    lists, rewards = mdp.lists, mdp.required_rewards()
    rows, totals = mdp.S * mdp.A, np.zeros(mdp.S)
    for h in reversed(range(mdp.H)):
        offsets = lists.offsets[h % lists.stages * rows :][: rows + 1]
        later = np.maximum.reduceat(totals[lists.states[offsets[0] : offsets[-1]]], offsets[:-1] - offsets[0])
        paid = rewards[h % len(rewards)]
        totals = ((paid > 0 if noisy else paid) + later.reshape(mdp.S, mdp.A)).max(axis=1)
    return float(totals[mdp.start_distribution > 0].max())
