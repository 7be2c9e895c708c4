"""V* − V^π for a policy of a run, and its sum over the episodes played."""

import math

import numpy as np

from rfcheck.algorithms.state import ASK, RANDOMISED
from rfcheck.arrays import Floats, Ints
from rfcheck.engine.true_model import Run, true_mean
from rfcheck.jit import kernel
from rfcheck.judge import thresholds
from rfcheck.mdp.model import MDP
from rfcheck.native.structs import Floats2, Ints2, Struct

_NO_POLICY = -3


class Losses(Struct):
    table: Floats2  # (H + 1, S)
    policy: Ints2  # the policy that the table belongs to


def blank_losses(mdp: MDP) -> Losses:
    return Losses(table=np.zeros((mdp.H + 1, mdp.S)), policy=np.full((mdp.H, mdp.S), _NO_POLICY))


@kernel
def policy_loss(losses: Losses, run: Run, policy: Ints, open_choice: float) -> float:
    """The loss at the start; NaN if that meets no action. From a state that holds ASK, the loss is `open_choice`.

    A sum of gaps is exactly 0 for an optimal policy. A difference of values is not, and 1e15 episodes would show it.
    """
    model, table, stale = run.true_model, losses.table, 0
    for h in range(model.H):
        for s in range(model.S):
            if policy[h, s] != losses.policy[h, s] or policy[h, s] == RANDOMISED:
                losses.policy[h, s], stale = policy[h, s], h + 1
    for h in range(stale - 1, -1, -1):
        for s in range(model.S):
            choice = policy[h, s]
            loss = open_choice if choice == ASK else 0.0 if RANDOMISED <= choice < model.A else math.nan
            first, end = (0, model.A) if choice == RANDOMISED else (choice, choice + (0 <= choice < model.A))
            for a in range(first, end):
                gap = model.optimal[h, s] - model.optimal_q[h, s, a] + true_mean(model, h, s, a, table[h + 1])
                loss += gap * (run.out.mixture[h, s, a] if choice == RANDOMISED else 1.0)
            table[h, s] = loss
    run.data.work += model.H * model.S + stale * (4 * model.S + len(run.places) / (model.A * model.H))
    return table[0, model.start]


def gaps(run: Run) -> Floats:
    """(H, S, A): V* − Q*. Summed over an episode's steps, their mean is its loss."""
    return run.true_model.optimal[:-1, :, None] - run.true_model.optimal_q


class Regret(Struct):
    losses: Losses
    accuracy: float = math.inf  # an episode whose policy loses more is a mistake
    total: float = 0.0  # of the episodes played so far
    mistakes: float = 0.0
    loss: float = 0.0  # of each episode of the batch about to be played; NaN once a policy was known only as played
    batch: int = 0

    @property
    def is_exact(self) -> bool:
        return not math.isnan(self.loss)


@kernel
def add_regret(regret: Regret, run: Run) -> None:
    """A monitor's step."""
    if not math.isnan(regret.loss):
        regret.total += regret.batch * regret.loss
        regret.mistakes += regret.batch * (regret.loss > regret.accuracy + thresholds.VALUE)
        regret.loss, regret.batch = policy_loss(regret.losses, run, run.out.policy, math.nan), run.batch


def total_regret(regret: Regret, run: Run) -> float:
    """Exact where the policies are known. Otherwise the sum of V* − Q* over the steps, which has the same mean."""
    return regret.total if regret.is_exact else float((run.data.visits * gaps(run)).sum())
