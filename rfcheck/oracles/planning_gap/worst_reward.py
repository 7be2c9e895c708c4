"""Turns a candidate for the planning gap into a reward, and measures what a planner loses on a reward."""

from typing import NamedTuple

import numpy as np

from rfcheck import tolerances
from rfcheck.arrays import Floats, Ints
from rfcheck.jit import kernel
from rfcheck.oracles.pair import Pair


class Loss(NamedTuple):
    """What planning on the estimate loses on one reward."""

    loss: float  # V* − V^π̂, with ties going to the lowest action
    with_worst_ties: float
    least_lead: float  # of π̂ over any other action, in Q̂
    policy: Ints


def tied_reward(pair: Pair, paid: Floats, planned: Ints) -> Floats:
    """The reward that pays `planned` about `paid`, and ties every other action with it where [0, 1] allows.

    At unreachable states it overwrites `planned` with a greedy action.
    """
    H, S, A = pair.choices.shape
    reward = np.empty((H, S, A))
    _fill_tied_reward(pair, paid, planned, reward, np.zeros((H + 1, S)))
    return reward


def break_ties(pair: Pair, reward: Floats, planned: Ints, bonus: float = 1.0) -> tuple[float, Ints, Floats]:
    """Mix in just enough of bonus·1{a = planned} that no planner has a tie left: the loss, the policy, the reward."""
    H, _, A = reward.shape
    favour, margin = bonus * (np.arange(A) == planned[..., None]), H**2 * tolerances.GREEDY_MARGIN
    share = margin / bonus
    while True:
        mixed = reward + min(share, 1.0) * (favour - reward)
        loss, _, least_lead, policy = planning_loss(pair, mixed)
        if share >= 1 or least_lead >= margin / 2:
            return loss, policy, mixed
        share *= 4


def planning_loss(pair: Pair, reward: Floats) -> Loss:
    """Plan on the estimate, and evaluate on the true model."""
    H, S, A = reward.shape
    policy = np.empty((H, S), np.int64)
    values = np.zeros((H + 1, S, 4))
    lead = _plan_and_evaluate(pair, reward, H**2 * tolerances.GREEDY_MARGIN / 4, policy, values, np.empty((A, 4)))
    _, best, planned, unluckiest = values[0].T
    return Loss(float(pair.start @ (best - planned)), float(pair.start @ (best - unluckiest)), lead, policy)


@kernel
def _fill_tied_reward(pair: Pair, paid: Floats, planned: Ints, reward: Floats, V_hat: Floats) -> None:
    H, S, A = reward.shape
    total = 0.0
    for h in range(H - 1, -1, -1):
        next_total, total = total, 0.0
        for s in range(S):
            top = 0
            for a in range(A):
                row = (h * S + s) * A + a
                reward[h, s, a] = pair.uniform[row] * next_total
                for i in range(pair.offsets[row], pair.offsets[row + 1]):
                    reward[h, s, a] += pair.p_hat[i] * V_hat[h + 1, pair.states[i]]
                top = a if reward[h, s, a] > reward[h, s, top] else top
            if pair.counts[h, s] == 0:
                planned[h, s] = top
            ahead = reward[h, s, planned[h, s]]
            V_hat[h, s] = min(max(paid[h, s] + ahead, reward[h, s, top]), 1 + ahead)
            total += V_hat[h, s]
            for a in range(A):
                reward[h, s, a] = min(max(V_hat[h, s] - reward[h, s, a], 0.0), 1.0)


@kernel
def _plan_and_evaluate(pair: Pair, reward: Floats, tie: float, policy: Ints, V: Floats, Q: Floats) -> float:
    """The last axis of V and Q holds the optimum under p̂, then under p: the optimum, π̂, the worst greedy policy."""
    H, S, A = reward.shape
    total, lead = 0.0, np.inf
    for h in range(H - 1, -1, -1):
        next_total, total = total, 0.0
        for s in range(S):
            top = 0
            for a in range(A):
                row = (h * S + s) * A + a
                for k in range(4):
                    mean = pair.uniform[row] * next_total if k == 0 else 0.0
                    for i in range(pair.offsets[row], pair.offsets[row + 1]):
                        mean += (pair.p_hat[i] if k == 0 else pair.p[i]) * V[h + 1, pair.states[i], k]
                    Q[a, k] = reward[h, s, a] + mean
                top = a if Q[a, 0] > Q[top, 0] else top
            policy[h, s] = top
            for k in range(4):
                V[h, s, k] = Q[top, k]
            for a in range(A):
                V[h, s, 1] = max(V[h, s, 1], Q[a, 1])
                if a != top:
                    lead = min(lead, Q[top, 0] - Q[a, 0])
                if Q[top, 0] - Q[a, 0] <= tie:
                    V[h, s, 3] = min(V[h, s, 3], Q[a, 3])
            total += V[h, s, 0]
    return lead
