"""The findings that only the search turned up, shown again with none of its code."""

import math

import numpy as np

import rfcheck
from rfcheck.algorithms import rf_express
from rfcheck.algorithms.context import PlainContext


def test_both_terms_under_the_root_fail_at_episode_0_of_a_real_run():
    S, H = 8, 300
    stays, uniform = np.zeros((H, S, 1, S)), np.full((H, S, 1, S), 1 / S)
    stays[..., 0] = 1
    reward = np.ones((H, S, 1))
    reward[:, 0] = 0
    error = rfcheck.plan(rfcheck.MDP(uniform, reward)).value - rfcheck.plan(rfcheck.MDP(stays, reward)).value
    w = H  # nothing has been visited
    assert 3 * math.e * math.sqrt(w + w) < error <= rf_express.bound(w, None)


def test_a_solution_exceeds_the_printed_inversion_lemma():
    A, B, C, D, E, a, tau = 1e-3, 1, 1e9, 1e-3, 1, math.e, 2.5e21
    x, c = math.log(a * tau), 8 / 5 * math.log(11 * a**2 * (A + E) * (C + D))
    assert tau <= C * math.sqrt(tau * (A * x + B * x**2)) + D * (A * x + E * x**2)
    assert tau > C**2 * (A + B) * c**2 + (D + 2 * math.sqrt(D) * C) * (A + E) * c**2 + 1


def test_a_solution_exceeds_the_printed_bound_on_tau():
    tau = 3.7e24
    c = PlainContext(S=30, A=1, H=1, delta=0.999, epsilon=1e-6, n=tau - 1)
    M = c.S * math.log(tau + 1) * rf_express.beta(c)
    assert c.epsilon * tau <= 55 * math.e**3 * math.sqrt(tau * M) + 336 * math.e**3 * M
    assert tau > rf_express.stopping_time_bound(c)
