"""Each statistical test here has a false-alarm rate of 1e-6."""

import mpmath
import numba
import numpy as np
import pytest
from scipy import stats
from support.bare import bare_algorithm

import rfcheck
from rfcheck.algorithms.state import dense_counts
from rfcheck.engine.sampling import binomial, log_mass_bracket, log_mass_ratio
from rfcheck.engine.settings import Settings
from rfcheck.engine.simulation import Simulation
from rfcheck.seeds import stream

FALSE_ALARM = 1e-6


@numba.njit
def draws(random, n, p, count):
    return np.array([binomial(random, n, p) for _ in range(count)])


def fit(observed, probabilities):
    return stats.chisquare(observed, probabilities * observed.sum() / probabilities.sum()).pvalue


@pytest.mark.parametrize(
    ("n", "p"),
    [(1, 0.3), (7, 0.5), (19, 0.5), (20, 0.5), (45, 0.77), (1000, 0.0101), (1e6, 0.999995), (1e9, 0.4), (1e12, 3e-11)],
)
def test_the_binomial_has_its_law(n, p):
    law = stats.binom(n, p)
    edges = np.unique([-1, *law.ppf([1e-4, 1e-3, *np.linspace(0.01, 0.99, 50), 0.999, 0.9999]), n])
    sample = draws(stream(n, p), float(n), p, 500_000)
    assert fit(np.histogram(sample, edges + 0.5)[0], np.diff(law.cdf(edges))) > FALSE_ALARM


def test_the_binomial_at_the_largest_count_is_normal():
    n, p = 2.0**53, 0.3
    sample = (draws(stream("huge"), n, p, 200_000) - n * p) / np.sqrt(n * p * (1 - p))
    assert stats.kstest(sample, "norm").pvalue > FALSE_ALARM


def test_the_far_tail_of_a_tiny_probability_is_there():
    n, p, count = 1e12, 1.4381270903010034e-12, 5_000_000  # a sampler with log(1 − p) gives no draw above 8
    above = int((draws(stream("tail"), n, p, count) > 8).sum())
    assert stats.binomtest(above, count, stats.poisson.sf(8, n * p)).pvalue > FALSE_ALARM


@pytest.mark.parametrize(("n", "p", "offset"), [(25, 0.4, -10), (25, 0.4, 9), (1e6, 0.01, 300), (2.0**53, 0.3, 1e8)])
def test_the_mass_ratio_keeps_its_digits(n, p, offset):
    mode = float(int((n + 1) * p))
    with mpmath.workdps(60):
        N, P = mpmath.mpf(n), mpmath.mpf(p)
        logs = [mpmath.log(mpmath.binomial(N, k) * P**k * (1 - P) ** (N - k)) for k in (int(mode + offset), int(mode))]
        assert log_mass_ratio(float(n), p, mode + offset, mode) == pytest.approx(float(logs[0] - logs[1]), abs=1e-7)


def test_the_cheap_bracket_holds_the_mass_ratio():
    random, closed = np.random.default_rng(0), 0
    for n, p, z in zip(
        10 ** random.uniform(2, 9, 5000) // 1,
        10 ** random.uniform(-3, -0.3, 5000),
        random.normal(0, 3, 5000),
        strict=True,
    ):
        variance, mode = n * p * (1 - p), (n + 1) * p // 1
        k = np.clip(mode + z * variance**0.5 // 1, 0, n)
        low, high = log_mass_bracket(abs(k - mode), variance)
        assert low <= log_mass_ratio(n, p, k, mode) <= high
        closed += high < np.inf
    assert closed > 2000


def test_a_batch_has_the_law_of_that_many_episodes():
    """The joint law of all counts after 3 episodes of a randomised policy, against the sum over every path."""
    mdp, mixture = rfcheck.resolve("random:S=2,A=2,H=2,seed=3,alpha=5"), np.array([0.3, 0.7])
    paths = {}
    for a, s, b, t in np.ndindex(2, 2, 2, 2):
        counts = np.zeros((2, 2, 2, 2))
        counts[0, 0, a, s] = counts[1, s, b, t] = 1
        paths[counts.tobytes()] = mixture[a] * mdp.transitions[0, 0, a, s] * mixture[b] * mdp.transitions[1, s, b, t]
    law = {np.zeros(16).tobytes(): 1.0}
    for _ in range(3):
        before, law = law, {}
        for (counts, p), (path, q) in ((x, y) for x in before.items() for y in paths.items()):
            key = (np.frombuffer(counts) + np.frombuffer(path)).tobytes()
            law[key] = law.get(key, 0.0) + p * q

    def replan(data, out):
        out.policy[:], out.mixture[:] = -1, mixture

    fixed = bare_algorithm(replan, count_based=True, batchable=True)
    seen = dict.fromkeys(law, 0)
    for index in range(6000):
        simulation = Simulation(fixed, mdp, Settings("batched", 0.1, episodes=3, eta=1e9), index)
        assert simulation.run.batch == 3
        simulation.advance()
        seen[dense_counts(simulation.data).tobytes()] += 1
    observed, expected = np.array(list(seen.values())), np.array(list(law.values()))
    rare = expected * observed.sum() < 8
    pooled = [np.append(values[~rare], values[rare].sum()) for values in (observed, expected)]
    assert len(pooled[0]) > 100
    assert fit(*pooled) > FALSE_ALARM
