"""Rules over named tables, against plain loops over the samples themselves."""

import math
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from numba.core import event
from scipy import stats

import rfcheck
from rfcheck import AtPolicy, Max, ValueIteration
from rfcheck.engine import lanes
from rfcheck.engine.settings import Settings
from rfcheck.engine.simulation import Simulation
from rfcheck.mutants.learnt_and_random import MUTANTS
from rfcheck.mutants.mutant import hunt

NOISY = rfcheck.resolve("garnet:S=4,A=2,H=3,seed=3,branching=3,noisy=true")
H, S, A = NOISY.H, NOISY.S, NOISY.A
K, DELTA = 400, 0.1
pytestmark = pytest.mark.filterwarnings("error::rfcheck.SlowCodeWarning")


def along(algorithm, mdp=NOISY):
    """Before each episode: the run, and each cell's samples so far as (next state, reward)."""
    run, samples = Simulation(algorithm, mdp, Settings("exact", DELTA, episodes=K)), defaultdict(list)
    while not run.ended:
        yield run, samples
        run.advance(run.data.episodes + 1)
        for (h, s, a, following), reward in zip(run.data.steps[:H].tolist(), run.data.step_rewards, strict=False):
            samples[h, s, a].append((following, reward))


def later_and_paid(batch, values):
    return np.array([values[state] for state, _ in batch]), np.array([reward for _, reward in batch])


def assert_greedy(run, Q):
    np.testing.assert_allclose(np.take_along_axis(Q, run.out.policy[..., None], 2)[..., 0], Q.max(axis=2), atol=1e-9)


def plain_mvp(samples, scale, forgets):
    level, Q, V = math.log(200 * S * A * H**2 * K**2 / DELTA), np.full((H, S, A), float(H)), np.zeros((H + 1, S))
    for h in reversed(range(H)):
        for (_, s, a), seen in ((cell, seen) for cell, seen in samples.items() if cell[0] == h):
            end = 2 ** (len(seen).bit_length() - 1)
            later, paid = later_and_paid(seen[end // 2 * forgets : end], V[h + 1])
            rate = level / len(later)
            bonus = 460 / 9 * (later.var() * rate) ** 0.5 + 2 * (2 * paid.var() * rate) ** 0.5 + 544 / 9 * H * rate
            Q[h, s, a] = min(H, paid.mean() + later.mean() + scale * bonus)
        V[h] = Q[h].max(axis=1)
    return Q


def doubling_on_all_samples(scale):
    from rfcheck.algorithms import mvp

    return ValueIteration(
        lambda c: min(c.H, c.r + c.mean.upper + c.bonus),
        {"upper": Max(unvisited=lambda c: c.H)},
        per_visit={"bonus": mvp.bonus},
        refresh="doubling",
        known_rewards=False,
        scale=scale,
    )


@pytest.mark.parametrize("forgets", [True, False])
def test_mvp_plans_on_its_doubling_batches(forgets):
    for run, samples in along((rfcheck.MVP if forgets else doubling_on_all_samples)(scale=1e-3)):
        Q = plain_mvp(samples, 1e-3, forgets)
        np.testing.assert_allclose(run.tables["q_upper"], Q, atol=1e-7)
        assert_greedy(run, Q)
    assert Q[0, 0].max() < H


def test_euler_learns_rewards_with_their_variance():
    level, scale = math.log(4 * (S * H) * A * (K * H) / (DELTA / 7)), 0.02
    for run, samples in along(rfcheck.EULER(scale=scale, known_rewards=False)):
        Q, V = np.zeros((2, H, S, A)), np.zeros((2, H + 1, S))
        for h in reversed(range(H)):
            Q[0, h] = H - h
            for (_, s, a), seen in ((cell, seen) for cell, seen in samples.items() if cell[0] == h):
                n, (gaps, paid) = len(seen), later_and_paid(seen, V[0, h + 1] - V[1, h + 1])
                rest = (7 + H) * level / 3 / max(n - 1, 1) + (4 * H * level / 3 + H * (2 * level) ** 0.5) / n
                for side, sign in enumerate((1, -1)):
                    later, _ = later_and_paid(seen, V[side, h + 1])
                    spread = paid.std() + later.std() + np.mean(gaps**2) ** 0.5
                    value = paid.mean() + later.mean() + sign * scale * (spread * (2 * level / n) ** 0.5 + rest)
                    Q[side, h, s, a] = min(value, H - h) if sign > 0 else max(value, 0)
            V[:, h] = Q[:, h, np.arange(S), run.out.policy[h]]
        np.testing.assert_allclose([run.out.upper, run.out.lower], V, atol=1e-7)
        assert_greedy(run, Q[0])
    assert 0 < V[1, 0, 0] < V[0, 0, 0] < H


def test_rlsvi_adds_fresh_noise_of_its_variance_to_the_shrunk_estimate():
    """What is left of each Q, over its deviation, is standard normal. Both tests raise a false alarm at 1e-6."""
    left = []
    for k, (run, samples) in enumerate(along(rfcheck.RLSVI()), 1):
        Q, V = run.tables["q_V"], run.tables["V"]
        assert_greedy(run, Q)
        assert np.isnan([run.out.error_bound, run.out.gap_bound]).all() and not run.out.stop
        np.testing.assert_array_equal(V[:H], Q.max(axis=2))
        for h, s, a in np.ndindex(H, S, A):
            later, paid = later_and_paid(samples.get((h, s, a), []), V[h + 1])
            variance = S * H**3 * math.log(2 * H * S * A * k) / 2 / (len(paid) + 1)
            left.append((Q[h, s, a] - (later.sum() + paid.sum()) / (len(paid) + 1)) / variance**0.5)
    assert stats.kstest(left, "norm").pvalue > 1e-6
    assert stats.pearsonr(left[: -H * S * A], left[H * S * A :]).pvalue > 1e-6
    for run, samples in along(rfcheck.RLSVI(scale=0)):
        for (h, s, a), seen in samples.items():
            total = np.sum(later_and_paid(seen, run.tables["V"][h + 1]))
            assert run.tables["q_V"][h, s, a] == pytest.approx(total / (len(seen) + 1))


@pytest.mark.parametrize("mutant", [mutant for mutant in MUTANTS if mutant.breaks], ids=lambda mutant: mutant.name)
def test_a_lost_term_is_refuted(mutant):
    assert hunt(mutant) is not None


@pytest.mark.parametrize(
    ("algorithm", "spec"),
    [
        (rfcheck.EULER(scale=0.02), "random:S=7,A=3,H=3,seed=1"),
        (rfcheck.RFExpress(scale=5e-7), "random:S=18,A=2,H=2,seed=2"),
        (rfcheck.UCBVIBF(scale=0.001), "riverswim:S=3,H=4"),
    ],
    ids=["two tables", "stops", "pooled"],
)
def test_runs_side_by_side_are_the_runs_alone(algorithm, spec, monkeypatch):
    used, together = [], lanes.advance_together
    monkeypatch.setattr(lanes, "advance_together", lambda *runs: used.append(together(*runs)) or used[-1])
    many, few = (rfcheck.run(algorithm, spec, 8000, 0.2, runs=runs, engine="exact") for runs in (16, 3))
    assert used == [True]
    np.testing.assert_array_equal(many.counts[:3], few.counts)
    for name, values in few.outputs.items():
        np.testing.assert_array_equal(many.outputs[name][:3], values)
    assert few.stopped.all() == algorithm.stops


def bracket(width):
    def backup(c):
        return min(c.H, c.r + c.mean.upper + c.kappa * width(c.n)), max(0, c.r + c.mean.lower - c.kappa * width(c.n))

    tables = {"upper": Max(unvisited=lambda c: c.H), "lower": AtPolicy(unvisited=0)}
    return ValueIteration(backup, tables, constants={"kappa": 1.0})


def test_a_rule_that_cannot_be_compiled_gives_the_same_in_python():
    fast = rfcheck.run(bracket(lambda n: 1 / math.sqrt(n)), NOISY, 200)
    with pytest.warns(rfcheck.SlowCodeWarning, match=r"test_rules.py, line \d+"):
        slow = rfcheck.run(bracket(lambda n: float(repr(1 / math.sqrt(n)))), NOISY, 200)
    np.testing.assert_array_equal(slow.counts, fast.counts)
    np.testing.assert_array_equal(slow.outputs["lower"], fast.outputs["lower"])


@dataclass
class Width:
    factor: float = 2.0

    def __call__(self, n):
        return self.factor / math.sqrt(n)


def power(n, factor, exponent):
    return factor * n**exponent


SETTINGS, OF_ROOT = {"factor": 2, "label": "two"}, partial(power, factor=2, exponent=-0.5)


@pytest.mark.parametrize(
    "width",
    [Width(), lambda n: np.clip(OF_ROOT(n), 0, 9) * SETTINGS["factor"] * math.log(2, 4)],
    ids=["object", "calls"],
)
def test_everyday_python_is_compiled(width):
    found, expected = (rfcheck.run(bracket(form), NOISY, 200) for form in (width, lambda n: 2 / math.sqrt(n)))
    np.testing.assert_allclose(found.outputs["upper"], expected.outputs["upper"])


def test_a_new_value_of_a_constant_compiles_nothing():
    algorithm = bracket(lambda n: 1 / math.sqrt(n))
    narrow = rfcheck.run(algorithm, NOISY, 200)
    with event.install_recorder("numba:compiler_lock") as recorder:
        wide = rfcheck.run(algorithm.with_constants(kappa=2), NOISY, 200)
    assert not recorder.buffer
    assert wide.outputs["upper"][0, 0, 0] > narrow.outputs["upper"][0, 0, 0]


COUNTS_COMPILATIONS = """
import math, rfcheck
from numba.core import event
with event.install_recorder("numba:run_pass") as passes:
    mine = rfcheck.UCBVI(lambda c: math.sqrt({} * c.variance / c.n) + c.H / c.n)
    rfcheck.run(mine, "random:S=2,A=2,H=2", 5000, runs=16, workers=1)
print(len(passes.buffer))
"""


def test_a_second_process_compiles_nothing():
    command = [sys.executable, "-c", COUNTS_COMPILATIONS.format(1 + np.random.default_rng().random())]  # never cached
    first, second = (int(subprocess.run(command, capture_output=True, check=True).stdout) for _ in range(2))
    assert (first > 0, second) == (True, 0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tables": {"V": 3}}, "tables must be like"),
        ({"greedy": "W"}, "greedy table"),
        ({"constants": {"n": 1}}, "'n' is taken"),
        ({"refresh": "double"}, "Did you mean 'doubling'"),
        ({"scale": 2}, "scale multiplies nothing"),
        ({"backup": lambda c: c.mean.W}, r"c.W does not exist"),
        ({"backup": lambda c: (1.0, 2.0)}, "must give one number"),
        ({"backup": lambda c: c.noise}, "randomised=True"),
        ({"backup": lambda c: np.random.random()}, "pure function"),
        ({"reward_free": True}, "rewards are hidden"),
    ],
)
def test_a_slip_in_a_rule_is_named(changes, message):
    rule = {"backup": lambda c: c.r + c.mean.V, "tables": {"V": Max(unvisited=3)}} | changes
    with pytest.raises(rfcheck.InputError, match=message):
        rfcheck.run(ValueIteration(**rule), NOISY, 5)
