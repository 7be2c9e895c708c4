"""SSTP against a plain reference, its claims against mutants, and the variants of RF-Express against their formulas."""

import functools
import itertools
import math
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.figure import Figure
from support.cases import case_of

import rfcheck
from rfcheck.algorithms import horizon_free, sstp
from rfcheck.algorithms.state import dense_counts
from rfcheck.checking.playing import play_run
from rfcheck.claims.monitor import Detail
from rfcheck.engine.settings import Settings
from rfcheck.engine.simulation import Simulation
from rfcheck.native.fingerprint import snapshot
from rfcheck.reporting.section import Scope
from rfcheck.reporting.sections import horizon_free_evidence as section

pytestmark = pytest.mark.filterwarnings("error::rfcheck.native.user_code.SlowCodeWarning")
QUICK = {"search": False, "workers": 1}
RIVER = rfcheck.resolve("riverswim:S=3,H=5")


class PlainSSTP:
    """The sampling phase, by recursion over dictionaries."""

    def __init__(self, S, A, H, epsilon, length, samples, scale):
        self.S, self.A, self.H, self.epsilon, self.samples, self.scale = S, A, H, epsilon, samples, scale
        self.k, self.iota = math.floor(math.log2(2 * H / epsilon)), math.log(20)
        level = self.iota + S * math.log(S * A * H / epsilon)
        self.T = math.ceil(length * S * A * level * math.log2(2 * H) * max(1 / epsilon**2, 16))
        self.left, self.part = set(itertools.product(range(S), range(A))), {}
        self.seen, self.used = {pair: [] for pair in self.left}, dict.fromkeys(self.left, ())

    def planner(self, i):
        Z = math.ceil(max(1, min(self.H, self.H / 2**i / self.epsilon)))
        iota = self.iota + self.S * math.log(self.T * self.H)

        @functools.cache
        def Q(h, z, s, a):
            n, pay = len(self.used[s, a]), (s, a) in self.left and z < Z
            if h == self.H or n == 0:
                return 0 if h == self.H else Z
            later = {t: max(Q(h + 1, z + pay, t, b) for b in range(self.A)) for t in set(self.used[s, a])}
            mean = sum(times * later[t] for t, times in Counter(self.used[s, a]).items()) / n
            variance = sum(times * (later[t] - mean) ** 2 for t, times in Counter(self.used[s, a]).items()) / n
            bonus = math.sqrt(4 * variance * iota / n) + 14 * Z * iota / (3 * n) + 3 / (self.T * self.H)
            return min(Z, pay + mean + self.scale * bonus)

        return Q, Z

    def learn(self, i, steps):
        for _, s, a, t in steps:
            self.seen[s, a].append(t)
        for pair, seen in self.seen.items():
            self.used[pair] = tuple(seen) if len(seen) >= 2 * len(self.used[pair]) else self.used[pair]
            if pair in self.left and len(seen) >= self.samples * self.S * self.H * self.iota / 2**i / self.epsilon**2:
                self.left.remove(pair)
                self.part[pair] = i


def test_sampling_agrees_with_a_plain_reference_in_lockstep():
    constants = {"length": 0.008, "samples": 1.5}
    run = Simulation(rfcheck.SSTP(constants=constants, scale=0.02), RIVER, Settings("exact", 0.1, epsilon=0.4))
    plain, strict = PlainSSTP(3, 2, 5, 0.4, **constants, scale=0.02), 0
    while plain.left and (phase := run.data.episodes // plain.T + 1) <= plain.k:
        assert not run.stopped
        (Q, Z), z = plain.planner(phase), 0
        run.advance(run.data.episodes + 1)
        for h, s, a, _ in (steps := run.data.steps[:5].tolist()):
            assert Q(h, z, s, a) >= Q(h, z, s, 1 - a) - 1e-7
            strict, z = strict + (Q(h, z, s, a) > Q(h, z, s, 1 - a) + 1e-3), min(z + ((s, a) in plain.left), Z)
        plain.learn(phase, steps)
    parts = {pair: plain.part.get(pair, plain.k + 1) for pair in plain.seen}
    assert run.stopped and dict(np.ndenumerate(run.tables["part"])) == parts
    assert len(set(parts.values())) >= 3 and strict > run.data.episodes


def test_truncated_planning_is_optimistic_planning_on_a_model_that_can_end():
    c = SimpleNamespace(S=3, A=2, H=5, delta=0.1, epsilon=0.4, scale=0.0, **sstp.OPEN_CONSTANTS)
    agent, random = sstp.StagedSampling(c), np.random.default_rng(0)
    agent.part[:], counts = random.integers(1, 6, (3, 2)), random.multinomial(10**4, RIVER.transitions)
    P = np.zeros((5, 4, 2, 4))
    P[:, :3, :, :3] = counts.sum(axis=0) / 5e4 * (1 - 2 ** agent.part[..., None] * 0.4 / (4 * 4 * 5))
    P[..., 3] = 1 - P.sum(axis=3)
    for reward in random.random((20, 5, 3, 2)) / 5:
        expected = rfcheck.plan(rfcheck.MDP(P), np.pad(reward, [(0, 0), (0, 1), (0, 0)]), backend="reference").policy
        np.testing.assert_array_equal(agent.plan(counts, c, reward), expected[:, :3])


@pytest.mark.parametrize("Z", [1, 2, 5])
def test_truncated_visits_is_the_best_over_every_history(Z):
    members, P = np.array([[0, 0], [1, 0], [0, 1]], bool), RIVER.transitions

    def best(h, s, visits):
        if h == RIVER.H:
            return min(visits, Z)
        return max(
            sum(p * best(h + 1, t, visits + members[s, a]) for t, p in enumerate(P[h, s, a]) if p) for a in (0, 1)
        )

    assert 0 < sstp.truncated_visits(P, 0, members, Z) == pytest.approx(best(0, 0, 0))


def test_its_claims_hold_and_a_mutant_with_short_phases_is_refuted():
    sound = rfcheck.check("sstp", mdps=section.models(3)[1], epsilon=0.3, **QUICK)
    assert sound.claims == {"dataset-condition": "holds", "planner-gap": "measured", "pac": "holds"}
    hasty = rfcheck.check(rfcheck.SSTP(constants={"length": 1e-3}), **QUICK)
    assert hasty.claims["dataset-condition"] == hasty.claims["pac"] == "refuted"
    constants = [next(r.constant for r in one.results if r.claim == "planner-gap") for one in (sound, hasty)]
    assert constants[0] < 2 and constants[1] > 5


def test_the_condition_catches_a_pair_that_leaves_too_soon():
    run = SimpleNamespace(stopped=True, S=1, A=1, H=4, delta=0.1, epsilon=0.5, samples=4.0, part=np.ones((1, 1)))
    run.counts = np.full((4, 1, 1), 20.0)
    assert sstp.dataset_condition(run)[:2] == (pytest.approx(32 * math.log(20)), 80)


BACKUPS = {
    "capped": lambda H, rate, mean, variance: 15 * H * rate + (1 + 1 / H) * mean,
    "pooled": lambda H, rate, mean, variance: 15 * H * rate + (1 + 1 / H) * mean,
    "no_growth": lambda H, rate, mean, variance: 15 * rate + mean,
    "variance": lambda H, rate, mean, variance: 15 * rate + 2 * np.sqrt(variance * rate) + mean,
    "divergence": lambda H, rate, mean, variance: rate + mean,
}


@pytest.mark.parametrize("name", BACKUPS)
def test_a_variant_computes_its_recursion(name):
    run = Simulation(getattr(horizon_free, name), RIVER, Settings("batched", 0.1, epsilon=0.3, eta=0.5))
    run.advance()
    counts, W = dense_counts(run.data), np.zeros(3)
    for h in reversed(range(5)):
        rows = counts[h] if name == "capped" else counts.sum(axis=0)
        n = np.maximum(rows.sum(axis=2), 1)
        p_hat, rate = rows / n[..., None], (math.log(3 * 3 * 2 * 5 / 0.1) + 3 * np.log(8 * math.e * (n + 1))) / n
        variance = (p_hat * (W - (p_hat @ W)[..., None]) ** 2).sum(axis=2)
        W = np.minimum(BACKUPS[name](5, rate, p_hat @ W, variance), 1).max(axis=1)
    expected = (math.sqrt(W[0] / 2) if name == "divergence" else 3 * math.e * math.sqrt(W[0])) + W[0]
    assert run.stopped and run.out.error_bound == pytest.approx(expected)


def test_the_control_fails_where_the_variants_do_not():
    def findings(variant):
        case = case_of(variant, "value-error", section.models(2)[0], "batched", epsilon=1e-5, eta=0.5)
        return {play_run([case], index, Detail.VERDICT)[0].finding for index in range(8)}

    assert "violated" in findings(horizon_free.CONTROL)
    assert findings(horizon_free.variance) == findings(horizon_free.divergence) == {"satisfied"}


@pytest.mark.parametrize(("index", "power"), [(2, 1), (3, 0)])
def test_the_section_shows_a_proved_certificate_and_the_power_of_the_horizon_that_its_bonus_has(index, power):
    record = section.measure_variant(Scope(names=(), effort=0.1), index)
    _, table, figure = section.blocks(SimpleNamespace(sections={"horizon-free": record}))
    assert table.rows[0][1] == "proved for all sizes" and abs(record.growths[0].power - power) < 0.3
    figure.draw(canvas := Figure())
    assert len(canvas.axes[0].lines) == 1


def test_every_certificate_but_the_control_is_proved_for_all_sizes():
    assert all(rfcheck.prove(variant, claim) for variant in horizon_free.VARIANTS for claim in ("value-error", "pac"))
    assert not rfcheck.prove(horizon_free.CONTROL)


def test_sstp_needs_more_episodes_than_its_last_phase_needs_samples():
    """The start of `fork` is met in every episode, so both its pairs must leave by the phase with 2H/2ⁱ = 1."""
    with snapshot():
        episodes = section.fewest_episodes(section.models(4)[0], Scope(names=()), 0)
    c = SimpleNamespace(S=3, A=2, H=4, delta=0.1, epsilon=0.25, **sstp.OPEN_CONSTANTS)
    assert 2 * sstp.samples_needed(c, 3) <= episodes < sstp.phases(c) * sstp.phase_length(c) / 2
