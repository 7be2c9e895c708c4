"""What is true of a model whatever an algorithm does: the states that can occur, and the trivial bounds."""

import weakref
from collections.abc import Callable
from functools import wraps
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.arrays import Floats
from rfcheck.claims.case import Case
from rfcheck.judge import thresholds
from rfcheck.mdp.model import MDP
from rfcheck.oracles.reward_classes import RewardClass, TotalAtMostOne
from rfcheck.planning.values import plan

Fact = TypeVar("Fact")


def per_model(function: Callable[[MDP], Fact]) -> Callable[[MDP], Fact]:
    """Remember the answer for as long as the model lives."""
    answers: weakref.WeakKeyDictionary[MDP, Fact] = weakref.WeakKeyDictionary()

    @wraps(function)
    def remembering(mdp: MDP) -> Fact:
        if mdp not in answers:
            answers[mdp] = function(mdp)
        return answers[mdp]

    return remembering


@per_model
def reachable(mdp: MDP) -> NDArray[np.bool_]:
    """(H + 1, S): whether some policy is in the state at the stage with positive probability."""
    lists, rows = mdp.lists, mdp.S * mdp.A
    found = np.zeros((mdp.H + 1, mdp.S), bool)
    found[0] = mdp.start_distribution > 0
    for h in range(mdp.H):
        offsets = lists.offsets[h % lists.stages * rows :][: rows + 1 : mdp.A]
        found[h + 1, lists.states[offsets[0] : offsets[-1]][np.repeat(found[h], np.diff(offsets))]] = True
    return found


@per_model
def worst_loss(mdp: MDP) -> float:
    """The most that any policy loses at the start. At 0 there is nothing to choose, so no claim on choices can fail."""
    if mdp.rewards is None:
        return 0.0
    loss = plan(mdp).value - (mdp.H - plan(mdp, 1 - mdp.rewards).value)
    return loss if loss > thresholds.VALUE else 0.0


def limit_on_total(algorithm: Algorithm, rewards: RewardClass | None, H: float) -> float | None:
    """What the rewards of a reward-free claim total at most on every path. None if that limits nothing."""
    total = algorithm.total_reward if rewards is None else None
    if isinstance(rewards, TotalAtMostOne):
        total = min(algorithm.total_reward or 1.0, 1.0)
    return total if total is not None and total < H else None


def total_of(case: Case) -> float | None:
    return limit_on_total(case.algorithm, case.claim.rewards, case.mdp.H)


def largest_return(case: Case) -> float:
    """The trivial bound of a reward-free claim."""
    return total_of(case) or case.mdp.H


def largest_values(algorithm: Algorithm, mdp: MDP) -> Floats:
    """(H, S): the trivial bound on V*, which is the number of steps left, or the setting's total reward."""
    left = np.minimum(np.arange(mdp.H, 0.0, -1), algorithm.total_reward or mdp.H)
    return left[:, None] * ~mdp.terminal_states
