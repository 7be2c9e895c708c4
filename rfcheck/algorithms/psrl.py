"""Posterior sampling: Osband, Russo and Van Roy (2013), https://arxiv.org/abs/1306.0940.

The prior is uniform and independent over each pair's next-state law and mean reward. The paper's model is stationary.
Any other is too once the stage is made part of the state, and by default the algorithm is run on that form.
"""

import math
from functools import partial
from typing import Any, Unpack

import numpy as np

from rfcheck import MDP, Agent, Algorithm, Guarantee, Options, lemma, published

SOURCE = "Osband, Russo and Van Roy (2013)"


class Posterior:
    """Before each episode, draw a model from the posterior, and take its optimal policy and values."""

    def __init__(self, c: Any, stationary: bool, known_rewards: bool) -> None:
        self.c, self.stages, self.known_rewards = c, 1 if stationary else c.H, known_rewards
        self.moves, self.pay = np.ones((self.stages, c.S, c.A, c.S)), np.ones((2, self.stages, c.S, c.A))
        self.V, self.greedy = np.zeros((c.H + 1, c.S)), np.zeros((c.H, c.S), int)
        self.end_episode()

    def observe(self, h: int, s: int, a: int, reward: float, next_state: int) -> None:
        self.moves[h % self.stages, s, a, next_state] += 1
        self.pay[0, h % self.stages, s, a] += reward
        self.pay[1, h % self.stages, s, a] += 1 - reward

    def end_episode(self) -> None:
        weights = self.c.rng.standard_gamma(self.moves)  # normalised, a row of these is Dirichlet
        totals = weights.sum(axis=3)
        rewards = self.c.rewards if self.known_rewards else self.c.rng.beta(self.pay[0], self.pay[1])
        for h in range(self.c.H - 1, -1, -1):
            Q = rewards[h % len(rewards)] + weights[h % self.stages] @ self.V[h + 1] / totals[h % self.stages]
            self.V[h], self.greedy[h] = Q.max(axis=1), Q.argmax(axis=1)

    def policy(self) -> np.ndarray:
        return self.greedy

    def values(self) -> np.ndarray:
        return self.V


def prior(stationary: bool, noisy: bool, rng: np.random.Generator, c: Any) -> MDP:
    """A model of the sizes of `c`, drawn from the prior."""
    shape, copies = (1 if stationary else c.H, c.S, c.A), c.H if stationary else 1
    transitions, rewards = rng.dirichlet(np.ones(c.S), shape), rng.random(shape)
    return MDP(transitions.repeat(copies, axis=0), rewards.repeat(copies, axis=0), noisy_rewards=noisy)


def claims(stationary: bool, known_rewards: bool) -> tuple[Guarantee, Guarantee]:
    """Its two claims, in each of which every run draws its own model from the prior."""
    drawn = partial(prior, stationary, not known_rewards)

    @lemma(episodes="each", failure=0.75, prior=drawn, source=f"{SOURCE}, a weaker form of Lemma 1")
    def posterior_optimism(run: Any) -> tuple[float, float]:
        """Given the history, the drawn model and the true one have the same law, so either is as likely the better.

        That makes the probability exactly 1/2, which no sample could certify. So 1/4 is claimed.
        """
        return run.optimal[0, run.start], run.upper[0, run.start]

    @lemma(in_expectation=True, prior=drawn, source=f"{SOURCE}, Theorem 1")
    def bayesian_regret(run: Any) -> tuple[float, float]:
        """The mean regret under the prior is of order HS·√(AT·log(SAT)), with T = KH."""
        S, T = run.S if stationary else run.S * run.H, run.K * run.H
        return run.regret, run.H * S * math.sqrt(run.A * T * math.log(max(S * run.A * T, 2)))

    return Guarantee(posterior_optimism), Guarantee(bayesian_regret, in_expectation=True, open_constant=True)


def PSRL(**options: Unpack[Options]) -> Algorithm:
    """Each episode, play the optimal policy of one model drawn from the posterior. Its values claim no optimism.

    Parameters
    ----------
    **options
        As for `Agent`. With ``stationary_only=True`` the stages share one posterior. With ``known_rewards=False``
        each mean reward has a Beta posterior.

    Examples
    --------
    >>> import rfcheck
    >>> [claim.id for claim in rfcheck.PSRL().guarantees]
    ['posterior-optimism', 'bayesian-regret']
    """
    stationary, known_rewards = options.get("stationary_only", False), options.get("known_rewards", True)

    @published("psrl", "Posterior sampling, with a uniform prior", claims(stationary, known_rewards))
    def build(**options: Any) -> Algorithm:
        factory = partial(Posterior, stationary=stationary, known_rewards=known_rewards)
        return Agent(factory, randomised=True, **{"known_rewards": True, **options})

    return build(**options)


BUILT_IN = (PSRL(),)
