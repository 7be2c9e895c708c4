"""RF-Joint's proof, in the order of docs/rf-joint.md."""

import itertools
import math
from types import SimpleNamespace

import numpy as np
from step_checks import RUNS, steps_of

import rfcheck
from rfcheck.algorithms import rf_joint
from rfcheck.claims.proofs import rf_joint_error as proof

steps = steps_of(proof.PROOF)


def test_the_worst_rewards_and_policies_are_counted():
    for S, A, H in (2, 1, 2), (3, 2, 2), (3, 2, 4):
        sets = [ones for ones in itertools.product((0, 1), repeat=S) if 0 < sum(ones) < S]
        pairs = len(sets) ** (H - 1) * A * (A**S) ** (H - 2) / 2
        assert math.isclose(rf_joint.log_pairs(S, A, H), math.log(pairs), abs_tol=1e-12)


def test_the_error_is_a_sum_of_martingales_that_a_gaussian_mixture_bounds(steps):
    steps.hold(proof.error_as_weighted_martingales, proof.self_normalised_step, proof.gaussian_mixture)


def test_on_the_kl_event_the_variance_of_every_true_value_is_bounded(steps):
    steps.hold(proof.deviation_by_hellinger, proof.joint_variance_bound, proof.squares_below_their_chord)


def test_so_it_is_correct_at_its_stop(summarise):
    outcome = summarise(rfcheck.check("rf-joint", ["value-error", "pac"], **RUNS))
    assert set(outcome.claims.values()) == {"holds"} and outcome.results[0].slack < 4.5


def test_on_one_coin_the_bound_is_the_theorems_formula():
    n, delta, epsilon = 4000, 0.1, 0.1
    counts = np.zeros((2, 2, 1, 2), np.int64)
    counts[0, 0, 0] = n // 2
    kappa = (math.log(2 / (0.1 * delta)) + 1 + math.log(1 + n)) / n
    v = (0.25 + kappa / 2 + 2 * 0.25) / 3

    def bound(k):
        tau, weight = 2**k * epsilon / 2, 1.2 / ((abs(k) + 2) * (abs(k) + 3))
        beta = 2 * math.log(1 / (0.9 * delta * weight)) + math.log(1 + tau**2 * n * v)
        return math.sqrt(beta * (n * v + tau**-2)) / n

    c = SimpleNamespace(S=2, A=1, H=2, start=0, delta=delta, epsilon=epsilon, scale=1.0)
    assert math.isclose(rf_joint.plan(counts, c)[1], min(map(bound, range(-8, 9))))
