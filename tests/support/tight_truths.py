"""Twenty true statements with no room to spare. Each docstring says why it is true.

`python benchmarks/score.py truths --seeds 20` checks that none is ever refuted.
"""

import math

import numpy as np
from scipy import stats

import rfcheck
from rfcheck import Guarantee, lemma
from rfcheck.lemmas import Count, mean, variance

COIN = rfcheck.MDP([[[[0.5, 0.5]], [[0.5, 0.5]]]] * 2, [[0.0], [1.0]], name="coin")
TWO_ARMS = rfcheck.MDP([[[[1.0], [1.0]]]], [[1.0, 0.0]], name="two arms")


@lemma(in_expectation=True, relation="==", within=(0, 1))
def unbiased_mean(p_hat, p, f, n):
    """E[p̂] = p."""
    return mean(p_hat, f), mean(p, f)


@lemma(in_expectation=True, relation="==", within=(0, 2), S=30)
def squared_distance(p_hat, p, n):
    """Each entry of p̂ has variance p(1 − p)/n."""
    return (p_hat - p) @ (p_hat - p), (1 - p @ p) / n


@lemma(in_expectation=True, relation="==")
def product_of_entries(p_hat, p, n):
    """Two entries of p̂ have covariance −p₀p₁/n."""
    return p_hat[0] * p_hat[1], (1 - 1 / n) * p[0] * p[1]


@lemma(in_expectation=True, relation="==", S=20, over={"n": Count(most=1e6)})
def unseen_mass(p_hat, p, n):
    """An outcome is unseen with probability (1 − p)^n."""
    return p @ (p_hat == 0), p @ (1 - p) ** n


@lemma(in_expectation=True, relation="==")
def chi_square(p_hat, p, n):
    """Each possible outcome adds 1 − p. Rare ones add it by rare huge values."""
    possible = p > 1e-100
    return n * ((p_hat - p)[possible] ** 2 / p[possible]).sum(), (1 - p[possible]).sum()


@lemma(in_expectation=True, within=(0, math.inf), S=2)
def inverse_count(p_hat, p, n):
    """E[(n + 1)p/(N + 1)] = 1 − (1 − p)^(n + 1) for a binomial N."""
    return (n + 1) * p[0] / (n * p_hat[0] + 1), 1.0


@lemma
def chebyshev(p_hat, p, f, n, delta):
    """Chebyshev's inequality, which one draw from three outcomes attains."""
    return abs(mean(p_hat - p, f)), math.sqrt(variance(p, f) / (delta * n))


@lemma(S=2, over={"n": Count(most=1e4)}, cost=20)
def binomial_quantile(p_hat, p, n, delta):
    """A count passes its own 1 − δ quantile with probability at most δ."""
    return round(float(n * p_hat[0])), stats.binom.isf(float(delta), int(n), float(p[0]))


@lemma(for_all="n", S=2)
def reversed_martingale(p_hat, p, n, delta):
    """Doob's inequality for the running mean, which a coin with chance δ attains at its first toss."""
    return delta * p_hat[0], p[0]


@lemma
def bhatia_davis(p, f):
    """E[(max f − f)(f − min f)] ≥ 0, with equality on two points."""
    return variance(p, f), (f.max() - mean(p, f)) * (mean(p, f) - f.min())


@lemma(in_expectation=True)
def fair_coin(run):
    """Half of the episodes reach state 1, in expectation."""
    return run.counts[1, 1, 0], run.K / 2, 1.0 * run.K


@lemma(in_expectation=True, within=lambda c: (0, c.K))
def pseudo_counts(run):
    """A count less the sum of its occupancies is a martingale."""
    return run.counts[1, 1, 0], run.pseudo_counts[1, 1, 0], 1.0 * run.K


@lemma(episodes="each", failure=0.5)
def even_count(run):
    """After any episode, a fair coin has shown an odd number of heads with probability 1/2."""
    return run.counts[1, 1, 0] % 2 + 0.1, 0.5


def two_uniform_arms(rng):
    return rfcheck.MDP([[[[1.0], [1.0]]]], [rng.random(2)])


@lemma(in_expectation=True, prior=two_uniform_arms)
def best_of_two(run):
    """The larger of two uniform numbers has mean 2/3."""
    return run.optimal[0, 0], 2 / 3, 1.0


@lemma(prior=two_uniform_arms, failure=0.19)
def best_below_nine_tenths(run):
    """Both are below 0.9 with probability 0.81."""
    return run.optimal[0, 0], 0.9


def any_horizon(rng):
    H, S = int(rng.integers(1, 9)), int(rng.integers(1, 4))
    return rfcheck.MDP(rng.dirichlet(np.ones(S), (H, S, 2)), np.ones((H, S, 2)))


@lemma(prior=any_horizon, failure=0)
def pays_its_horizon(run):
    """Where every step pays 1, V* = H."""
    return run.optimal[0, 0], 1.0 * run.H


class ExploresAtDoublings:
    """It plays the worse arm in episodes 1, 2, 4, …, so its regret is ⌊log₂ K⌋ + 1."""

    def __init__(self, c):
        self.played = 0

    def policy(self):
        episode = self.played + 1
        return np.full((1, 1), 1 if episode & (episode - 1) == 0 else 0)

    def observe(self, h, s, a, reward, next_state):
        self.played += 1


def bonus_at_doublings(c):
    """Hoeffding's bound, with a union over the log₂ K episodes at which it is used."""
    episode = int(c.episodes)
    if episode & (episode - 1):
        return 1.0 * c.H
    return (c.H - 1 - c.h) * math.sqrt(math.log((1 + math.log2(c.K)) / c.delta) / (2 * c.n))


def stop_at_a_doubling(c):
    """It stops after 2^20 episodes."""
    episode = int(c.episodes)
    return episode > 10**6 and episode & (episode - 1) == 0


def explore_at_doublings(counts, c):
    """The worse arm after 1, 2, 4, … episodes, so its regret is ⌊log₂(K − 1)⌋ + 1. Batches would hold that arm."""
    episodes = int(counts[0].sum())
    is_doubling = episodes > 0 and episodes & (episodes - 1) == 0
    return np.full((c.H, c.S), 1 if is_doubling else 0), np.full((c.H, c.S), 1.0 * c.H)


def truths():
    """The arguments of `rfcheck.check`, by name."""
    about_inputs = [unbiased_mean, squared_distance, product_of_entries, unseen_mass, chi_square, inverse_count]
    about_inputs += [chebyshev, binomial_quantile, reversed_martingale, bhatia_davis]
    found = {claim.id: {"algorithm": claim} for claim in about_inputs}

    def add(name, algorithm, claim, mdp=None, **options):
        found[name] = {"algorithm": algorithm, "claims": [claim], "mdps": mdp, **options}

    add("fair-coin", "ucbvi", fair_coin, COIN, episodes=10_000)
    add("pseudo-counts", "ucbvi", pseudo_counts, "random:S=2,A=2,H=2", episodes=1000)
    add("even-count", "ucbvi", even_count, COIN, episodes=1000)
    for claim in (best_of_two, best_below_nine_tenths, pays_its_horizon):
        add(claim.id, "ucbvi", claim, episodes=10)
    doublings = Guarantee("regret", lambda c: math.floor(math.log2(c.K)) + 1, failure=0)
    explorer = rfcheck.Agent(ExploresAtDoublings, known_rewards=True, outputs=[])
    add("class-at-doublings", explorer, doublings, TWO_ARMS, search=False)
    add("planner-at-doublings", rfcheck.Planner(explore_at_doublings), doublings, TWO_ARMS, search=False)
    add("bonus-at-doublings", rfcheck.UCBVI(bonus_at_doublings), "optimism", COIN, search=False)
    stopper = rfcheck.ValueIteration(
        lambda c: 1 / c.n,
        {"W": rfcheck.Max(unvisited=1)},
        reward_free=True,
        error_bound=lambda c: c.H,
        stop=stop_at_a_doubling,
    )
    add("stop-at-a-doubling", stopper, Guarantee("stopping-time", lambda c: 2**20, failure=0), COIN, search=False)
    return found
