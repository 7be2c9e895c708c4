"""How much planning on a run's estimate p̂ can go wrong, over the rewards that a claim speaks of."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rfcheck.arrays import Floats
from rfcheck.claims.estimate import EstimatedModel, counts_of, estimate_of, normalise, pair_of, refresh
from rfcheck.claims.trivial import limit_on_total
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run, row_of
from rfcheck.jit import inlined_kernel, kernel
from rfcheck.mdp.model import MDP
from rfcheck.mdp.successors import Successors, entry_rows
from rfcheck.native.structs import Floats1, Floats2, Ints2, Struct
from rfcheck.oracles.bracket import Bracket, bracket
from rfcheck.oracles.paths import largest_total
from rfcheck.oracles.reward_classes import RewardClass, TotalAtMostOne


class UpperBound(Struct):
    """What `error_upper_bound` needs."""

    estimate: EstimatedModel
    spans: Floats1  # by stage: how far apart two returns from the later stages can be
    keeps_to_paths: bool  # p̂ takes no step that p cannot
    table: Floats2  # (H, S), with a last stage of 0
    policy: Ints2  # which attains the first bound, and so is where an oracle should start


@kernel
def error_upper_bound(upper_bound: UpperBound, run: Run, enough: float) -> float:
    """A proved upper end of the value error: the lesser of two, unless the first is at most `enough`.

    The first is U = max_a [span·TV(p̂, p) + Σ min(p̂, p)·U′]. The second is the whole span times a bound on the total
    variation between the laws of the path, √(D·(2 − D)), from their squared Hellinger distance D. It is the better
    one at a long horizon, since D adds up over the stages where U adds up its square root.
    """
    refresh(upper_bound.estimate, run)
    least = math.inf
    for is_hellinger in range(2):
        if least > enough or upper_bound.keeps_to_paths:
            top = _back_up(upper_bound, run, is_hellinger == 1)
            least = min(least, upper_bound.spans[0] * math.sqrt(top * (2 - top)) if is_hellinger else top)
    return least


@inlined_kernel
def _back_up(upper_bound: UpperBound, run: Run, is_hellinger: bool) -> float:
    model, estimate, U = run.true_model, upper_bound.estimate, upper_bound.table
    for h in range(model.H - 2, -1, -1):
        span = 1.0 if is_hellinger else upper_bound.spans[h]
        for s in range(model.start if h == 0 else 0, model.start + 1 if h == 0 else model.S):
            visits = 0.0
            for a in range(model.A):
                visits += estimate.visits[pair_of(estimate, run, h, s, a)]
            U[h, s] = 0.0 if visits > 0 else span  # its rows are not read, since only an unvisited pair leads here
            for a in range(model.A if visits > 0 else 0):
                distance, shared = _compare_rows(upper_bound, run, h, s, a, is_hellinger)
                if span * distance + shared > U[h, s]:
                    U[h, s] = span * distance + shared
                    upper_bound.policy[h, s] = upper_bound.policy[h, s] if is_hellinger else a
    run.data.work += run.data.visits.size
    return U[0, model.start]


@inlined_kernel
def _compare_rows(upper_bound: UpperBound, run: Run, h: int, s: int, a: int, is_hellinger: bool) -> tuple[float, float]:
    """The distance between p̂ and p, and the next stage's table weighed by what they have in common."""
    model, estimate = run.true_model, upper_bound.estimate
    pair, row = pair_of(estimate, run, h, s, a), row_of(model, h, s, a)
    first, end, slot, n = model.offsets[row], model.offsets[row + 1], estimate.first[pair], estimate.visits[pair]
    last = slot + estimate.seen[pair]
    total = n if n > 0 else float(end - first if upper_bound.keeps_to_paths else model.S)
    distance, shared, elsewhere, share = 0.0, 0.0, total, 1 / total
    for entry in range(first, end):
        state, p = model.states[entry], model.probabilities[entry]
        while slot < last and estimate.successors[slot] < state:
            slot += 1
        count = 1.0 if n == 0 else estimate.counts[slot] if slot < last and estimate.successors[slot] == state else 0.0
        if is_hellinger:
            root, root_hat = math.sqrt(p), math.sqrt(count * share)
            common, distance = root * root_hat, distance + 0.5 * (root - root_hat) ** 2
        else:
            common = min(p, count * share)
            distance += p - common
        shared, elsewhere = shared + common * upper_bound.table[h + 1, state], elsewhere - count
    run.data.work += (3 + 4 * is_hellinger) * (end - first)
    return distance + 0.5 * elsewhere * share * is_hellinger, shared


class ModelError:
    """One run's estimate, set against the truth, over a class of rewards or else over those of its setting."""

    def __init__(self, simulation: Simulation, rewards: RewardClass | None = None, discount: float = 1.0) -> None:
        self.mdp, self.run, self.rewards = simulation.mdp, simulation.run, rewards
        self.total = limit_on_total(simulation.algorithm, rewards, self.mdp.H)
        self.weights = discount ** np.arange(self.mdp.H, dtype=float)
        self.trivial = min(float(self.weights.sum()), self.total or math.inf)
        # Under a limit on the total, a uniform row could collect rewards along a path that cannot occur.
        keeps_to_paths = self.total is not None and (self.mdp.stationary or not simulation.algorithm.pooled)
        later = np.append(self.weights[:0:-1].cumsum()[::-1], 0.0)
        self.upper_bound = UpperBound(
            estimate=estimate_of(simulation),
            spans=np.minimum(later, self.trivial if keeps_to_paths else math.inf),
            keeps_to_paths=keeps_to_paths,
            table=np.zeros((self.mdp.H, self.mdp.S)),
            policy=np.zeros((self.mdp.H, self.mdp.S), np.int64),
        )

    def upper_end(self) -> float:
        """Of the value error. The planning gap is at most twice that."""
        return error_upper_bound(self.upper_bound, self.run, 0.0)

    def counts(self) -> Successors:
        refresh(self.upper_bound.estimate, self.run)
        return counts_of(self.upper_bound.estimate, self.run, self.upper_bound.keeps_to_paths)

    def p_hat(self) -> Successors:
        normalise(lists := self.counts())
        return lists

    def worst(self, oracle: Callable[..., Bracket], effort: float, threshold: float | None = None) -> Bracket:
        """The bracket of `worst_value_error` or `worst_planning_gap`."""
        return over_rewards(oracle, self.mdp, self.p_hat(), self.rewards, self.total, effort, threshold)

    def evidence(self, worst: Bracket) -> dict[str, Any]:
        """The counts behind p̂, as rows (h, s, a, next state, count), with the worst policy and reward."""
        lists = self.counts()
        cells = np.unravel_index(entry_rows(lists), self.run.data.visits.shape)
        counts = np.column_stack([*cells, lists.states, lists.probabilities.astype(np.int64)])
        return {"counts": counts.tolist(), "policy": worst.policy.tolist(), "reward": worst.reward.tolist()}


def over_rewards(
    oracle: Callable[..., Bracket],
    mdp: MDP,
    p_hat: Floats | Successors,
    rewards: RewardClass | None,
    total: float | None,
    effort: float,
    threshold: float | None = None,
) -> Bracket:
    """An oracle's bracket over a class of rewards, or else over those in [0, 1] that total at most `total`.

    Both worst cases scale with the reward. So a total below 1 is the oracles' class, shrunk; and one above 1 lies
    within that class, stretched, and within the unit box.
    """
    if total is None:
        return oracle(mdp, p_hat, rewards=rewards, effort=effort, threshold=threshold)
    found = [oracle(mdp, p_hat, rewards=TotalAtMostOne(), effort=effort, threshold=threshold and threshold / total)]
    upper = total * found[0].upper
    if total > 1:
        found.append(oracle(mdp, p_hat, effort=effort))
        upper = min(upper, found[1].upper)
    best, factor = max(((one, room_for(mdp, one.reward, total)) for one in found), key=lambda x: x[0].lower * x[1])
    return bracket(factor * best.lower, upper, best.policy, np.minimum(factor * best.reward, 1.0))


def room_for(mdp: MDP, reward: Floats, total: float) -> float:
    """The largest factor that keeps each reward at most 1, and their total at most this."""
    return 1 / (max(largest_total(mdp, reward) / total, reward.max() / min(total, 1.0)) or 1.0)


def estimated_model(mdp: MDP, evidence: Mapping[str, Any]) -> MDP:
    """The empirical model of the counts in a witness, with its reward."""
    counts = np.zeros((mdp.H, mdp.S, mdp.A, mdp.S))
    for h, s, a, following, count in evidence["counts"]:
        counts[h, s, a, following] = count
    counts[counts.sum(axis=3) == 0] = 1.0
    return MDP(counts / counts.sum(axis=3, keepdims=True), evidence["reward"], mdp.start)
