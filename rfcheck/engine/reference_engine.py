"""The reference engine: one episode at a time, on dense tables, in plain Python."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.algorithms.state import ASK, RANDOMISED
from rfcheck.arrays import Floats
from rfcheck.engine.executor import raise_if_cancelled
from rfcheck.engine.instance import Instance
from rfcheck.engine.settings import MOST_EPISODES, Settings
from rfcheck.mdp.model import MDP
from rfcheck.planning.values import evaluate, plan

Transition = Callable[[int, int, int], int]
Step = tuple[int, int, int, int]  # stage, state, action, next state


class Reference(Instance):
    """An algorithm driven from Python. It can play its own episodes, or be fed data of the caller's choosing."""

    def __init__(self, algorithm: Algorithm, mdp: MDP, settings: Settings, index: int = 0) -> None:
        super().__init__(algorithm, mdp, settings, index, capacity=mdp.H * mdp.S * mdp.A * mdp.S)
        self.settings, self.regret = settings, 0.0
        self.random = np.random.default_rng([settings.seed, index])
        self.data.first[:] = mdp.S * np.arange(self.data.first.size).reshape(self.data.first.shape)
        self.transitions, self.tally = mdp.transitions, np.zeros((mdp.H, mdp.S, mdp.A, mdp.S))
        self.rewards = np.zeros(self.data.visits.shape) if mdp.rewards is None else mdp.rewards
        self.call(self.replan)

    @property
    def stopped(self) -> bool:
        return self.algorithm.stops and self.out.stop

    def advance(self, until_episode: int = MOST_EPISODES) -> None:
        """Play to this episode, or to the end of the run."""
        while not self.stopped and self.data.episodes < min(until_episode, self.settings.last_episode):
            raise_if_cancelled()
            choices = self.out.policy[..., None]
            policy = np.where(choices == RANDOMISED, self.out.mixture, choices == np.arange(self.mdp.A))
            is_known = not (choices == ASK).any()
            steps = self.play_episode()
            if is_known:
                self.regret += self._optimal.value - evaluate(self.mdp, policy, self.rewards).value
            else:
                self.regret += sum(self._optimal.V[h, s] - self._optimal.Q[h, s, a] for h, s, a, _ in steps)

    @cached_property
    def _optimal(self) -> Any:
        return plan(self.mdp, self.rewards)

    def play_episode(self, transition: Transition | None = None) -> list[Step]:
        """Play the current policy once, and replan. Next states come from `transition`, or else from the model."""
        steps, s = [], self.data.start
        self.data.step_count = 0
        for h in range(self.mdp.H):
            a = self._action(h, s)
            following = transition(h, s, a) if transition else self._draw(self.transitions[h, s, a])
            self._add(h, s, a, following)
            steps.append((h, s, a, following))
            s = following
        self.data.episodes += 1
        self.call(self.observe)
        self.call(self.replan)
        return steps

    def _draw(self, law: Floats) -> int:
        return int(self.random.choice(len(law), p=law))

    def _action(self, h: int, s: int) -> int:
        choice = int(self.out.policy[h, s])
        if choice == ASK:
            self.data.state = s
            self.call(self.act)
            return self.out.action
        return self._draw(self.out.mixture[h, s]) if choice == RANDOMISED else choice

    def _add(self, h: int, s: int, a: int, following: int) -> None:
        data, first = self.data, self.data.first[h, s, a]
        row = self.tally[h, s, a]
        row[following] += 1
        (known,) = row.nonzero()
        data.seen[h, s, a] = len(known)
        data.successors[first : first + len(known)], data.counts[first : first + len(known)] = known, row[known]
        data.visits[h, s, a] += 1
        reward = self.rewards[h, s, a]
        if self.algorithm.rewards == "observed":
            reward = float(self.random.binomial(1, reward)) if self.mdp.noisy_rewards else reward
            for means, value in (data.rewards, reward), (data.reward_squares, reward**2):
                means[h, s, a] += (value - means[h, s, a]) * (1 / data.visits[h, s, a])
        data.steps[data.step_count] = h, s, a, following
        data.step_rewards[data.step_count] = np.nan if self.algorithm.rewards == "hidden" else reward
        data.step_count += 1
