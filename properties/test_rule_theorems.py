"""The theorems behind `rfcheck.prove`, in the order of docs/proofs.md."""

import math

import numpy as np
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from step_checks import steps_of

import rfcheck
from rfcheck.claims.proofs import rule_theorems as proof
from rfcheck.oracles.crossing import crossing_probability, kl_crossing
from rfcheck.proving.crossing_bounds import Boundary, log_crossing, log_divergence_crossing

steps = steps_of(proof.PROOF)
drawn = settings(max_examples=60, deadline=None, database=None)
chances = st.sampled_from([0.5, 0.3, 0.1, 0.02, 0.7, 0.9, 0.99])


def test_a_crossing_makes_both_supermartingales_large(steps):
    steps.hold(proof.log_above_quadratic, proof.hoeffdings_lemma, proof.wealth_of_a_bet, proof.jeffreys_mixture)


def test_clipped_values_have_no_more_variance(steps):
    steps.hold(proof.clipping_lowers_variance, proof.deviations_add)


def test_a_path_can_be_cut_at_its_first_capped_pair(steps):
    steps.hold(proof.cut_simulation_lemma, proof.cut_pinsker)


def test_the_empirical_bernstein_width_needs_no_monotone_backup(steps):
    steps.hold(proof.deviation_below_a_gap, proof.bernstein_at_all_sizes)


def rows_of(n, width, variance=0.25):
    n, width, variance = (np.ravel(x).astype(float) for x in np.broadcast_arrays(n, width, variance))
    return Boundary(n, n, width, variance, np.zeros(len(n), int))


@seed(0)
@drawn
@given(chances, st.integers(1, 300), st.floats(1, 8), st.floats(0, 3), st.floats(0, 1))
def test_a_drawn_boundary_is_crossed_no_more_often_than_its_bound_says(p, draws, level, linear, growth):
    def width(n, variance):
        rate = (level + growth * np.log(n)) / n
        return np.sqrt(2 * variance * rate) + linear * rate + 1e-3

    edges = np.linspace(0, 0.25, 51)
    n = np.arange(1, draws + 1)[:, None]
    bound = math.exp(log_crossing(rows_of(n, width(n, edges[:-1]), edges[1:])))

    def crosses(counts, n):
        share = counts[0] / n
        return p - share > width(n, np.maximum(share * (1 - share), 0))

    assert crossing_probability((p, 1 - p), draws, crosses) <= bound


def test_the_bound_on_a_mean_is_near_the_truth_so_that_a_smaller_one_would_be_caught():
    n = np.arange(1, 2001)
    exact = crossing_probability((0.5, 0.5), 2000, lambda counts, n: 0.5 - counts[0] / n > math.sqrt(4 / n))
    assert exact <= math.exp(log_crossing(rows_of(n, np.sqrt(4 / n)))) <= 2.5 * exact


@seed(0)
@drawn
@given(
    st.sampled_from([(0.5, 0.5), (0.03, 0.97), (0.2, 0.3, 0.5), (0.01, 0.09, 0.9)]), st.floats(2, 12), st.floats(0, 2)
)
def test_a_drawn_boundary_on_the_divergence_is_crossed_no_more_often(p, level, growth):
    n = np.arange(1, 81)
    bound = math.exp(log_divergence_crossing(rows_of(n, (level + growth * np.log(n)) / n), len(p)))
    assert kl_crossing(p, 80, lambda n: level + growth * math.log(n)) <= bound


@seed(0)
@drawn
@given(st.floats(0, 3), st.floats(0.1, 3), st.floats(0, 1.5), st.integers(2, 200))
def test_a_small_rule_fails_on_no_coin_more_often_than_is_proved(root, linear, flat, K):
    """With H = 2 the start is a coin between values 1 and 0, so the chance of failing is a crossing probability."""

    def bonus(n, variance):
        return root * (variance / n) ** 0.5 + 3 * linear / n + flat / n**0.5

    def backup(c):
        return c.r if c.h == 1 else c.r + c.mean.V + bonus(c.n, c.var.V)

    rule = rfcheck.ValueIteration(backup, {"V": rfcheck.Max(unvisited=2)})
    found = rfcheck.prove(rule, "optimism", S=2, A=1, H=2, episodes=K, delta=0.999)
    for p in (0.5, 0.2, 0.05, 0.9):

        def fails(counts, n, p=p):
            share = counts[0] / n
            return share + bonus(n, np.maximum(share * (1 - share), 0)) < p

        assert crossing_probability((p, 1 - p), K, fails) <= (found.failure if found.proved else 1)
