"""The computed margin: its approximations against plain simulation, and the kinds of fault that it is there to find."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import rfcheck
from rfcheck.checking.request import Request
from rfcheck.checking.search import chances, computed
from rfcheck.checking.search.bench import Bench
from rfcheck.checking.search.explore import search_claim
from rfcheck.checking.search.fork_margin import predict_forks
from rfcheck.claims.catalogue import assertions
from rfcheck.claims.claim import Measurement, Monitor, Place
from rfcheck.engine.executor import using


def hoeffding(c, union):
    return (c.H - 1 - c.h) * math.sqrt(math.log(union) / (2 * c.n))


@pytest.mark.parametrize(("n", "q", "k"), [(10, 0.79, 3), (1000, 0.002, 0), (1000, 0.01, 2), (1e12, 0.5, 0.5e12 - 2e6)])
def test_the_binomial_tail_is_within_a_fifth(n, q, k):
    assert chances.binomial_tail(np.array(n), q, np.array(k)) == pytest.approx(stats.binom.logcdf(k, n, q), abs=0.2)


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


@pytest.mark.filterwarnings("ignore::rfcheck.SlowCodeWarning")
@pytest.mark.parametrize(
    "algorithm",
    [
        rfcheck.UCBVI(lambda c: hoeffding(c, c.S)),
        rfcheck.Planner(planner),
        rfcheck.Agent(Averages, known_rewards=True),
    ],
    ids=["rule", "planner", "class"],
)
def test_the_predicted_failures_are_those_of_a_plain_simulation(algorithm):
    """The simulation sees about 800 crossings, so a factor of 2 is far outside its noise."""
    width, visits, q = 47, 200, 0.6
    n = np.arange(1, visits + 1)
    means = (np.random.default_rng(0).random((20_000, visits)) < q).cumsum(axis=1) / n
    expected = width * (means + np.sqrt(math.log(width + 3) / (2 * n)) < q).any(axis=1).mean()
    bench = Bench(Request(algorithm, engine="exact"), assertions(algorithm, ["optimism"])[0], 1e12, 1e12)
    point = {"H": 3, "width": width, "rarity": 1.0, "visits": visits, "odds": q / (1 - q), "delta": 0.1}
    with using(1), np.errstate(all="ignore"):
        prediction = predict_forks(bench, point, output="upper", noise=False)
    assert prediction.log_failures == pytest.approx(math.log(expected), abs=math.log(2))


def short_lower_order_term(c):
    rate = math.log(c.S * c.A * c.H * c.K / c.delta) / c.n
    return math.sqrt(2 * c.variance * rate) + 0.2 * (c.H - 1 - c.h) * rate


WITHOUT_DELTA = rfcheck.UCBVI(lambda c: hoeffding(c, c.S * c.A * c.H * c.K))
KINDS = {
    "no union over time": rfcheck.UCBVI(lambda c: hoeffding(c, c.S * c.A * c.H / c.delta)),
    "delta dropped": WITHOUT_DELTA,
    "short lower-order term": rfcheck.UCBVI(short_lower_order_term),
    "wrong before any data": rfcheck.RFExpress(bound=lambda w, c: 3 * math.e * math.sqrt(w)),
}


@pytest.mark.parametrize("algorithm", KINDS.values(), ids=KINDS)
def test_a_fault_past_the_small_models_is_refuted_with_a_witness_that_replays(algorithm):
    outcome = rfcheck.check(algorithm, algorithm.guarantees[:1], fail_fast=True)
    assert outcome.verdict == "refuted"
    assert rfcheck.replay(outcome.witnesses[0], algorithm).verdict == "refuted"


def test_a_delta_that_the_user_fixed_is_not_searched():
    assert rfcheck.check(WITHOUT_DELTA, ["optimism"], delta=0.1, effort=0.3, critical_scale=False).verdict == "holds"


def search_with_a_coin(times_delta, seed):
    """The margin predicts certain failure, and each real run fails with probability `times_delta`·δ."""

    class Coin(Monitor):
        def conclude(self, simulation):
            fails = np.random.default_rng(simulation.run.random).random() < times_delta * self.case.settings.delta
            return Measurement(finding="violated" if fails else "satisfied", closeness=1.0, place=Place(0))

    algorithm = rfcheck.UCBVI(scale=0.1)
    (optimism,) = assertions(algorithm, ["optimism"])
    request = Request(algorithm, seed=seed, effort=0.1, searches_delta=True)
    with using(1):
        return search_claim(
            request, optimism._replace(claim=replace(optimism.claim, monitor=Coin)), None, shrink=False
        )[0]


def test_a_claim_that_fails_with_probability_exactly_delta_survives_the_whole_search(monkeypatch):
    """Every lucky pilot sample is passed on, so that only the fresh runs protect the claim. False alarms: 6e-6."""
    monkeypatch.setattr(computed, "SUSPECT", 0.5)
    assert not any(search_with_a_coin(1, seed) for seed in range(6))
    assert search_with_a_coin(6, seed=0).verdict == "refuted"
