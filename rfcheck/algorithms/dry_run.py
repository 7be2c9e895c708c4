"""A few episodes of a planner or an agent on a made-up model, to see how it behaves before it is relied on."""

import math
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from rfcheck.algorithms.state import ASK, RANDOMISED, Data, Outputs, blank_data, blank_outputs
from rfcheck.arrays import Floats
from rfcheck.seeds import stream

REPLAN, ACT = 0, 1  # what a driver's `step` is asked for
_SUCCESSORS = 3
_LARGEST_BATCH = 1e12
_DEPTH = 4


class Problem(NamedTuple):
    """All that an algorithm is told, but for the rewards. None stands for what does not apply."""

    sizes: tuple[int, int, int]  # H, S, A
    K: float | None
    epsilon: float | None
    delta: float = 0.1
    scale: float = 1.0
    constants: tuple[float, ...] = ()

    @classmethod
    def of(cls, data: Data) -> "Problem":
        K, epsilon = (None if math.isnan(value) else value for value in (data.K, data.epsilon))
        return cls((data.H, data.S, data.A), K, epsilon, data.delta, data.scale, tuple(data.constants.tolist()))


class DryRun:
    """The made-up model, and the data and outputs of one run on it."""

    def __init__(self, problem: Problem, access: str) -> None:
        sizes, self.access, self.random = problem.sizes, access, np.random.default_rng(0)
        self.means, width = self.random.random(sizes), min(_SUCCESSORS, sizes[1])
        rewards = {"known": self.means.copy(), "observed": np.zeros(sizes), "hidden": np.full(sizes, math.nan)}
        self.data = data = blank_data(
            sizes,
            0,
            K=problem.K or math.nan,
            epsilon=problem.epsilon or math.nan,
            delta=problem.delta,
            scale=problem.scale,
            rewards=rewards[access],
            random=stream(0, "dry run"),
            capacity=width * self.means.size,
            constants=problem.constants,
        )
        data.first[:], data.seen[:] = width * np.arange(self.means.size).reshape(sizes), width
        data.successors[:] = ((self.random.integers(data.S, size=(self.means.size, 1)) + range(width)) % data.S).ravel()
        self.out = blank_outputs(*sizes)
        self.out.policy[:] = ASK
        self.actions: list[int] = []  # those played
        self.choices: list[Any] = []  # all whole-number outputs along the way
        self.values: list[Any] = []  # and all others

    def play(
        self,
        step: Callable[[int], None],
        episodes: int,
        script: Sequence[int] | None = None,
        *,
        in_batches: bool = False,
    ) -> "DryRun":
        """Play its own actions or the script's. The last episode is not yet handed over."""
        largest = min(_LARGEST_BATCH, self.data.K / episodes) if in_batches else 1.0
        for episode in range(episodes):
            step(REPLAN)
            self.note_outputs()
            times = max(math.floor(largest ** max(2 * (episode + 1) / episodes - 1, 0)), 1)
            self.data.step_count = self.data.state = 0
            for h in range(self.data.H):
                chosen = self._choose(step, h)
                self.add_step(chosen if script is None else script[len(self.actions)], times)
            self.data.episodes += times
        return self

    def _choose(self, step: Callable[[int], None], h: int) -> int:
        chosen = int(self.out.policy[h, self.data.state])
        if chosen == ASK:
            step(ACT)
            self.choices.append(chosen := self.out.action)
        return int(self.out.mixture[h, self.data.state].argmax()) if chosen == RANDOMISED else chosen

    def add_step(self, a: int, times: int = 1) -> None:
        data = self.data
        h, s, (u, v) = data.step_count, data.state, self.random.random(2)
        slot = data.first[h, s, a] + int(u * data.seen[h, s, a])
        data.counts[slot] += times
        data.visits[h, s, a] += times
        reward = data.rewards[h, s, a]
        if self.access == "observed":
            reward = float(v < self.means[h, s, a])
            data.rewards[h, s, a] += (reward - data.rewards[h, s, a]) * times / data.visits[h, s, a]
            data.reward_squares[h, s, a] = data.rewards[h, s, a]
        data.state, data.step_count = int(data.successors[slot]), h + 1
        data.steps[h], data.step_rewards[h] = (h, s, a, data.state), reward
        self.actions.append(a)

    def note_outputs(self) -> None:
        out: Outputs = self.out
        self.choices += [out.policy.copy(), out.recommendation.copy(), out.stop]
        tables = out.mixture, out.upper, out.lower, out.q_upper, out.q_lower, out.width
        self.values += [*(table.copy() for table in tables), out.error_bound, out.gap_bound]


def joined(items: Sequence[Any]) -> Floats:
    """All the numbers in one row."""
    return np.concatenate([np.zeros(0), *(np.ravel(item) for item in items)])


def numbers_in(value: Any, depth: int = _DEPTH) -> Iterator[np.ndarray]:
    """The numbers and arrays that an object holds, directly or in the objects that it holds."""
    if isinstance(value, (np.ndarray, np.generic, int, float)):
        if (array := np.array(value)).dtype.kind in "biuf":
            yield array
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from numbers_in(item, depth)
    elif depth and not isinstance(value, (type, ModuleType)):
        members = value.items() if isinstance(value, dict) else getattr(value, "__dict__", {}).values()
        for member in members:
            yield from numbers_in(member, depth - 1)
