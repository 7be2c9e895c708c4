"""The computed margin: its approximations against plain simulation, and the kinds of fault that it is there to find."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import rfcheck
from rfcheck.checking.request import Request
from rfcheck.checking.search import chances, pilots
from rfcheck.checking.search.explore import search_claim
from rfcheck.checking.search.fork_margin import predict_forks
from rfcheck.checking.search.margin_model import MarginModel
from rfcheck.claims.known_claims import claims_made
from rfcheck.claims.monitor import Measurement, Monitor, Place
from rfcheck.engine.executor import using
from rfcheck.mutants.mutant import mutants


def hoeffding(c):
    """Each constant says whether the union bound remembers one thing. One compiled rule serves for all."""
    return (c.H - 1 - c.h) * math.sqrt(math.log(c.S * c.H**c.of_H * c.K**c.of_K / c.delta**c.of_delta) / (2 * c.n))


HOEFFDING = rfcheck.UCBVI(hoeffding, constants={"of_H": 1, "of_K": 1, "of_delta": 1})


@pytest.mark.parametrize(("n", "q", "k"), [(10, 0.79, 3), (1000, 0.002, 0), (1000, 0.01, 2), (1e12, 0.5, 0.5e12 - 2e6)])
def test_the_binomial_tail_is_within_a_fifth(n, q, k):
    assert chances.log_binomial_tail(np.array(n), q, np.array(k)) == pytest.approx(stats.binom.logcdf(k, n, q), abs=0.2)


@pytest.mark.parametrize(("n", "cells"), [(400, 2), (1000, 6), (5000, 100), (10**9, 30)])
def test_the_tail_of_the_distance_is_within_a_factor_of_three(n, cells):
    counts = np.random.default_rng(0).multinomial(n, np.full(cells, 1 / cells), 20_000)
    limit = np.quantile(np.abs(counts / n - 1 / cells).sum(axis=1) / 2, 0.99)
    assert chances.distance_tail(np.array(float(n)), cells, limit) == pytest.approx(math.log(0.01), abs=math.log(3))


def planner(counts, c):
    n, V = np.maximum(counts.sum(axis=3), 1)[..., 0], np.zeros((c.H + 1, c.S))
    for h in reversed(range(c.H)):
        bonus = (c.H - 1 - h) * np.sqrt(math.log(c.S) / (2 * n[h]))
        V[h] = np.where(counts[h].any(axis=(1, 2)), c.rewards[h, :, 0] + bonus + counts[h, :, 0] @ V[h + 1] / n[h], c.H)
    return np.zeros((c.H, c.S), int), V


class Averages:
    def __init__(self, c):
        self.c, self.counts = c, np.zeros((c.H, c.S, 1, c.S))

    def act(self, h, s):
        return 0

    def observe(self, h, s, a, reward, next_state):
        self.counts[h, s, a, next_state] += 1

    def values(self):
        return planner(self.counts, self.c)[1]


def predicted(algorithm, recent=False, engine="exact", **point):
    margin = MarginModel(Request(algorithm, engine=engine), claims_made(algorithm, ["optimism"])[0], 1e12, 1e12)
    with using(1), np.errstate(all="ignore"):
        point = {"H": 3, "rarity": 1.0, "delta": 0.1, **point}
        return predict_forks(margin, point, output="upper", noise=False, recent=recent)


@pytest.mark.parametrize(
    "algorithm",
    [
        HOEFFDING.with_constants(of_H=0, of_K=0, of_delta=0),
        rfcheck.Planner(planner, compile=False),
        rfcheck.Agent(Averages, known_rewards=True, compile=False),
    ],
    ids=["rule", "planner", "class"],
)
def test_the_predicted_failures_are_those_of_a_plain_simulation(algorithm):
    """The simulation sees about 800 crossings, so a factor of 2 is far outside its noise."""
    width, visits, q = 47, 200, 0.6
    n = np.arange(1, visits + 1)
    means = (np.random.default_rng(0).random((20_000, visits)) < q).cumsum(axis=1) / n
    expected = width * (means + np.sqrt(math.log(width + 3) / (2 * n)) < q).any(axis=1).mean()
    prediction = predicted(algorithm, width=width, visits=visits, odds=q / (1 - q))
    assert prediction.log_failures == pytest.approx(math.log(expected), abs=math.log(2))


class Stale(Averages):
    """Its estimate is that of the last doubling, its bonus that of the current count, and its values never rise."""

    def __init__(self, c):
        super().__init__(c)
        self.p_hat, self.V = np.zeros_like(self.counts), np.vstack([np.full((c.H, c.S), float(c.H)), np.zeros(c.S)])

    def observe(self, h, s, a, reward, next_state):
        super().observe(h, s, a, reward, next_state)
        if (n := int(self.counts[h, s].sum())) & (n - 1) == 0:
            self.p_hat[h, s] = self.counts[h, s] / n

    def values(self):
        for h in reversed(range(self.c.H)):
            n = self.counts[h].sum(axis=(1, 2))
            bonus = np.where(n > 0, (self.c.H - 1 - h) * np.sqrt(5 / np.maximum(n, 1)), np.inf)
            self.V[h] = np.minimum(self.V[h], self.c.rewards[h, :, 0] + bonus + self.p_hat[h, :, 0] @ self.V[h + 1])
        return self.V


@pytest.mark.parametrize("q", [0.58, 0.64, 0.7])
def test_a_stale_estimate_is_predicted_from_the_counts_that_it_rests_on(q):
    refreshes = 2 ** np.arange(7)
    limits = np.ceil(refreshes * (q - np.sqrt(5 / (2 * refreshes - 1)))) - 1
    agent = rfcheck.Agent(Stale, known_rewards=True, compile=False)
    prediction = predicted(agent, width=10, visits=160, odds=q / (1 - q))
    assert prediction.log_failures == pytest.approx(math.log(10 * stats.binom.cdf(limits, refreshes, q).sum()), abs=0.3)


def test_an_estimate_from_the_latest_block_alone_is_predicted_by_unlucky_blocks():
    blocks, width = 2.0 ** np.arange(30), 20
    limits = np.ceil(blocks * (0.5 - np.sqrt(math.log((width + 3) / 0.1) / (2 * blocks)))) - 1
    expected = math.log(width * stats.binom.cdf(limits, blocks, 0.5).sum())
    algorithm, point = mutants()["no-union-over-epochs"].algorithm, {"width": width, "visits": 1.2e9, "odds": 1.0}
    assert predicted(algorithm, True, None, **point).log_failures == pytest.approx(expected, abs=0.3)
    assert predicted(algorithm, False, None, **point).log_failures < expected - 2


def refutation(results):
    return next((result for result in results if result.verdict == "refuted"), None)


def search(algorithm, **options):
    with using(1):
        request = Request(algorithm, **{"searches_delta": True, **options})
        return refutation(search_claim(request, claims_made(algorithm)[0], None, shrink=False)[0])


KINDS = {
    "no union over time": HOEFFDING.with_constants(of_K=0),
    "delta dropped": HOEFFDING.with_constants(of_delta=0),
    "only among thousands of cells": rfcheck.UCBVI(scale=0.28),
    "a wide row": mutants()["radius-halved-twice"].algorithm,
    "a long run of a class": mutants()["step-size-with-a-floor"].algorithm,
}


@pytest.mark.parametrize("algorithm", KINDS.values(), ids=KINDS)
def test_a_fault_past_the_small_models_is_refuted_with_a_witness_that_replays(algorithm):
    assert rfcheck.replay(search(algorithm).counterexample, algorithm, workers=1).verdict == "refuted"


def test_the_twin_with_the_whole_union_bound_survives_and_so_does_a_delta_that_the_user_fixed():
    assert search(HOEFFDING, effort=0.3) is None
    assert search(KINDS["delta dropped"], effort=0.3, searches_delta=False) is None


def search_with_a_coin(times_delta, seed):
    """The margin predicts certain failure, and each real run fails with probability `times_delta`·δ."""

    class Coin(Monitor):
        def conclude(self, simulation):
            fails = np.random.default_rng(simulation.run.random).random() < times_delta * self.case.settings.delta
            return Measurement(finding="violated" if fails else "satisfied", ratio=1.0, place=Place(0))

    algorithm = rfcheck.UCBVI(scale=0.1)
    (optimism,) = claims_made(algorithm, ["optimism"])
    request = Request(algorithm, seed=seed, effort=0.04, searches_delta=True)
    with using(1):
        return refutation(search_claim(request, replace(optimism, monitor=Coin), None, shrink=False)[0])


def test_a_claim_that_fails_with_probability_exactly_delta_survives_the_whole_search(monkeypatch):
    """Every lucky pilot sample is passed on, so that only the fresh runs protect the claim. False alarms: 3e-6."""
    monkeypatch.setattr(pilots, "_WORTH_CONFIRMING", 0.5)
    assert not any(search_with_a_coin(1, seed) for seed in range(3))
    assert search_with_a_coin(8, seed=0).verdict == "refuted"
