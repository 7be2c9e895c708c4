"""RF-RL-Explore (Jin et al., 2020, "Reward-free exploration for reinforcement learning"), from a secondary source.

As published it stores all of EULER's policies, and then plays N episodes with policies drawn from that pool. Here the
draws come in sorted order, and each is played as soon as its policy exists. The dataset has the same law, and no
policy has to be kept. The episodes of the dataset are those whose policy is randomised.
"""

import math
from functools import partial
from typing import Any

from rfcheck.algorithms import euler, tallies
from rfcheck.algorithms.algorithm import Algorithm, Guarantee, Guarantees, as_guarantees, bonus_scale, variant_name
from rfcheck.algorithms.state import RANDOMISED, Data, Outputs, blank_outputs
from rfcheck.errors import number_between
from rfcheck.jit import kernel
from rfcheck.native.streams import uniform
from rfcheck.native.structs import Struct

SOURCE = "Jin et al. (2020), from a secondary source"


def episodes_per_target(c: Any, share: float) -> int:
    """N₀: EULER gets this share of the K episodes, split evenly among the SH targets."""
    return max(int(share * c.K / (c.S * c.H)), 1)


def dataset_size(c: Any, share: float) -> int:
    """N: the episodes that are left."""
    return max(int(c.K) - c.S * c.H * episodes_per_target(c, share), 0)


def significance(c: Any, share: float) -> float:
    """S²AH⁴ι³/N₀, with ι = log(SAHN₀/δ): Theorem 3.3, solved for the reach from which a state is covered."""
    N0 = episodes_per_target(c, share)
    return c.S**2 * c.A * c.H**4 * math.log(c.S * c.A * c.H * N0 / c.delta) ** 3 / N0


def accuracy(c: Any, share: float) -> float:
    """√(H⁵S²Aι/N), with ι = log(SAHN/δ): Lemma 3.6, solved for ε."""
    N = max(dataset_size(c, share), 1)
    return math.sqrt(c.H**5 * c.S**2 * c.A * math.log(c.S * c.A * c.H * N / c.delta) / N)


class State(Struct):
    euler: euler.State
    counts: Data  # of the current target's run of EULER, with that target's reward
    plan: Outputs
    per_target: int
    pool: int  # SH·N₀ policies
    draws_left: int
    draw: float = 0.0  # the next of N sorted uniform draws; policy i owns [i, i + 1)/pool
    current: int = -1  # the policy in `plan`
    is_collecting: bool = False


def RFRLExplore(
    *, share: float = 0.5, name: str | None = None, scale: float = 1.0, guarantees: Guarantees = ()
) -> Algorithm:
    """Run EULER towards every stage and state, then collect a dataset with a uniform mixture of all its policies.

    EULER gets `share` of the K episodes, and `scale` multiplies its bonus.
    """
    share, scale = number_between("share", share, 0, 1), bonus_scale(scale)
    published = (
        Guarantee("coverage", partial(significance, share=share), open_constant=True, source=f"{SOURCE}, Theorem 3.3"),
        Guarantee("dataset-error", partial(accuracy, share=share), open_constant=True, source=f"{SOURCE}, Lemma 3.6"),
    )
    return Algorithm(
        name=variant_name("rf-rl-explore", name, scale, None if share == 0.5 else share),
        start=partial(_start, share),
        observe=_observe,
        replan=_replan,
        guarantees=as_guarantees([*published, *as_guarantees(guarantees, published)]),
        rewards="hidden",
        scale=scale,
        description="Reward-free exploration by one run of EULER per stage and state (reconstructed)",
        reconstructed="EULER, from a third party's code; the statements, from a secondary source",
        settings={"share": share},
    )


def _start(share: float, data: Data) -> State:
    N0 = episodes_per_target(data, share)
    counts = tallies.blank_tally(data, data.H, N0)
    own = State(
        euler=euler.start(counts),
        counts=counts,
        plan=blank_outputs(data.H, data.S, data.A),
        per_target=N0,
        pool=data.S * data.H * N0,
        draws_left=dataset_size(data, share),
    )
    _next_draw(own, data)
    return own


@kernel
def _next_draw(own: State, data: Data) -> None:
    """The least of the uniform draws that are left, all of which lie above the last."""
    if own.draws_left > 0:
        own.draw -= (1 - own.draw) * math.expm1(math.log1p(-uniform(data.random)) / own.draws_left)


@kernel
def _observe(own: State, data: Data, out: Outputs) -> None:
    if own.is_collecting:
        own.draws_left -= 1
        _next_draw(own, data)
        return
    for h in range(data.H):
        tallies.add(own.counts, h, data.steps[h, 1], data.steps[h, 2], data.steps[h, 3], 1.0)


@kernel
def _aim(own: State, target: int, reward: float) -> None:
    for a in range(own.counts.A):
        own.counts.rewards[target // own.counts.S, target % own.counts.S, a] = reward


@kernel
def _next_policy(own: State, data: Data) -> None:
    own.current += 1
    if own.current % own.per_target == 0:
        target, targets = own.current // own.per_target, data.S * data.H
        tallies.clear(own.counts)
        _aim(own, (target + targets - 1) % targets, 0.0)
        _aim(own, target % targets, 1.0)
    own.counts.work = 0.0
    euler.replan(own.euler, own.counts, own.plan)
    data.work += own.counts.work


@kernel
def _replan(own: State, data: Data, out: Outputs) -> None:
    own.is_collecting = own.draws_left > 0 and min(int(own.draw * own.pool), own.pool - 1) == own.current
    if not own.is_collecting:
        _next_policy(own, data)
    for h in range(data.H):
        for s in range(data.S):
            out.policy[h, s] = own.plan.policy[h, s]
    if own.is_collecting:
        h, s = divmod(own.current // own.per_target, data.S)
        out.policy[h, s] = RANDOMISED
        for a in range(data.A):
            out.mixture[h, s, a] = 1 / data.A


BUILT_IN = (RFRLExplore(),)
