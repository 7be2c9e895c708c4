"""UCBZero (Zhang, Ma and Singla, 2020, "Task-agnostic exploration in reinforcement learning").

Only the paper's abstract was available. The updates are reconstructed, as Q-learning with the Hoeffding bonus.
"""

import math
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rfcheck.algorithms.algorithm import Algorithm, Guarantee, Guarantees, as_guarantees, bonus_scale, variant_name
from rfcheck.algorithms.state import Data, Outputs
from rfcheck.errors import whole_number
from rfcheck.jit import kernel
from rfcheck.native.structs import Floats3, Ints3, Struct
from rfcheck.oracles.reward_classes import FiniteRewards

SOURCE = "Zhang, Ma and Singla (2020), abstract; reconstructed"
DEFAULT_TASKS = 4
_WORK_PER_UPDATE = 12.0


def level(c: Any, tasks: int) -> float:
    """log N + ι, with ι = log(SAHK/δ)."""
    return math.log(tasks * c.S * c.A * c.H * c.K / c.delta)


def accuracy(c: Any, tasks: int) -> float:
    """√(H⁵SA·(log N + ι)/K): the published number of episodes, solved for ε."""
    return math.sqrt(c.H**5 * c.S * c.A * level(c, tasks) / c.K)


class Learners(Struct):
    """Q-learners that all see the same episodes. The first axis of each table is the learner."""

    Q: Floats3  # (learners, H·S, A)
    greedy: Ints3  # (learners, H, S)
    width: float  # the bonus at a first visit


def learners(c: Any, count: int, width: float) -> Learners:
    """Learners that start from Q = H. `c` has S, A and H."""
    Q = np.full((count, c.H * c.S, c.A), float(c.H))
    return Learners(Q=Q, greedy=np.zeros((count, c.H, c.S), np.int64), width=width)


def first_bonus(c: Any, tasks: int, scale: float) -> float:
    """b₁, where b_t = scale·√(H³·(log N + ι)/t)."""
    return scale * math.sqrt(c.H**3 * level(c, tasks))


@kernel
def learn(own: Learners, learner: int, data: Data, h: int, reward: float) -> bool:
    """Q ← (1 − α)·Q + α·(r + V′ + b_t), α = (H + 1)/(H + t), at stage h of the last episode. Did the policy change?"""
    s, a, following = data.steps[h, 1], data.steps[h, 2], data.steps[h, 3]
    Q, greedy, t, later = own.Q[learner], own.greedy[learner], data.visits[h, s, a], 0.0
    if h + 1 < data.H:
        later = min(data.H, Q[(h + 1) * data.S + following, greedy[h + 1, following]])
    row, rate, before, choice = Q[h * data.S + s], (data.H + 1) / (data.H + t), greedy[h, s], 0
    row[a] += rate * (reward + later + own.width / math.sqrt(t) - row[a])
    for other in range(1, data.A):
        choice = other if row[other] > row[choice] else choice
    greedy[h, s] = choice
    data.work += _WORK_PER_UPDATE
    return choice != before


def UCBZero(
    tasks: int | Iterable[ArrayLike] = DEFAULT_TASKS,
    *,
    name: str | None = None,
    scale: float = 1.0,
    guarantees: Guarantees = (),
) -> Algorithm:
    """Q-learning with zero reward and a doubled bonus. `scale` is the constant that the paper leaves open.

    `tasks` is their number N, or the rewards themselves. Exploration uses only N.
    """
    given = list(tasks) if isinstance(tasks, Iterable) else None
    rewards = None if given is None else FiniteRewards(given)
    count, scale = whole_number("tasks", tasks if given is None else len(given)), bonus_scale(scale)
    published = Guarantee(
        "replay-gap", partial(accuracy, tasks=count), open_constant=True, rewards=rewards, source=SOURCE
    )
    return Algorithm(
        name=variant_name("ucbzero", name, scale, None if given is None and count == DEFAULT_TASKS else count),
        start=partial(_start, count),
        observe=_observe,
        replan=_replan,
        guarantees=as_guarantees([published, *as_guarantees(guarantees, [published])]),
        rewards="hidden",
        scale=scale,
        description="Model-free exploration for a finite set of rewards (reconstructed)",
        reconstructed="Everything but the setting and the rate",
        settings={"tasks": count},
    )


def _start(tasks: int, data: Data) -> Learners:
    return learners(data, 1, 2 * first_bonus(data, tasks, data.scale))


@kernel
def _observe(own: Learners, data: Data, out: Outputs) -> None:
    for h in range(data.H):
        learn(own, 0, data, h, 0.0)


@kernel
def _replan(own: Learners, data: Data, out: Outputs) -> None:
    for h in range(data.H):
        for s in range(data.S):
            out.policy[h, s] = own.greedy[0, h, s]


BUILT_IN = (UCBZero(),)
