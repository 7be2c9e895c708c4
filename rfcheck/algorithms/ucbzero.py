"""UCBZero: Zhang, Ma and Singla (2020), https://arxiv.org/abs/2006.09497.

It is reconstructed from the abstract of "Task-agnostic exploration in reinforcement learning", as Q-learning with the
Hoeffding bonus.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from rfcheck import Algorithm, Context, FiniteRewards, Guarantee, InputError, Options, published
from rfcheck.algorithms.q_learning import q_learner

SOURCE = "Zhang, Ma and Singla (2020), abstract; reconstructed"
DEFAULT_TASKS = 4


def level(c: Any, tasks: int) -> float:
    """log N + ι, with ι = log(SAHK/δ)."""
    return math.log(tasks * c.S * c.A * c.H * c.K / c.delta)


def accuracy(c: Context, tasks: int) -> float:
    """√(H⁵SA·(log N + ι)/K): the published number of episodes, solved for ε."""
    return math.sqrt(c.H**5 * c.S * c.A * level(c, tasks) / c.K)


def first_bonus(c: Any, tasks: int, scale: float) -> float:
    """b₁, where b_n = scale·√(H³·(log N + ι)/n)."""
    return scale * math.sqrt(c.H**3 * level(c, tasks))


def doubled_bonus(c: Context, tasks: int) -> float:
    return first_bonus(c, tasks, 2.0) / math.sqrt(c.n)


def UCBZero(tasks: int | Iterable[ArrayLike] = DEFAULT_TASKS, **options: Unpack[Options]) -> Algorithm:
    """Q-learning with zero reward and a doubled bonus.

    Parameters
    ----------
    tasks : int, or list of (H, S, A) arrays
        The number N of rewards, or the rewards themselves. Exploration uses only N.
    **options
        As for `Agent`. `scale` is the constant that the paper leaves open.

    Examples
    --------
    >>> import rfcheck
    >>> rfcheck.UCBZero(tasks=8).settings
    {'tasks': 8}
    """
    given = list(tasks) if isinstance(tasks, Iterable) else None
    rewards = None if given is None else FiniteRewards(given)
    count = np.asarray(tasks).tolist() if given is None else len(given)
    if not isinstance(count, int) or count < 1:
        raise InputError(f"tasks must be a whole number, at least 1, or a list of rewards; not {tasks!r}.")
    claim = Guarantee("replay-gap", partial(accuracy, tasks=count), open_constant=True, rewards=rewards, source=SOURCE)
    description = "Model-free exploration for a finite set of rewards (reconstructed)"

    @published("ucbzero", description, [claim], reconstructed="Everything but the setting and the rate")
    def build(tasks: object = DEFAULT_TASKS, **options: Any) -> Algorithm:
        return q_learner(partial(doubled_bonus, tasks=count), reward_free=True, outputs=(), **options)

    return replace(build(tasks, **options), settings={"tasks": count})


BUILT_IN = (UCBZero(),)
