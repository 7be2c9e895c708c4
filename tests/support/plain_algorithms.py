"""UCB-VI and RF-Express as printed, in plain loops over dense counts. They share no code with the compiled ones."""

import math

import numpy as np

import rfcheck
from rfcheck.engine.reference_engine import Reference
from rfcheck.engine.simulation import Simulation


def ucbvi(counts, c):
    L = math.log(c.S * c.A * c.H * c.K / c.delta)
    Q, V = np.full((c.H, c.S, c.A), float(c.H)), np.zeros((c.H + 1, c.S))
    for h in reversed(range(c.H)):
        for s, a in np.argwhere(counts[h].sum(axis=2)):
            n = counts[h, s, a].sum()
            later = sum(counts[h, s, a] * V[h + 1]) / n
            Q[h, s, a] = min(c.H, c.rewards[h, s, a] + c.scale * (c.H * math.sqrt(L / n)) + later)
        V[h] = Q[h].max(axis=1)
    return Q.argmax(axis=2), V


def rf_express(counts, c):
    W, best = np.full((c.H, c.S, c.A), float(c.H)), np.zeros(c.S)
    for h in reversed(range(c.H)):
        for s, a in np.argwhere(counts[h].sum(axis=2)):
            n = counts[h, s, a].sum()
            beta = math.log(3 * c.S * c.A * c.H / c.delta) + c.S * math.log(8 * math.e * (n + 1))
            W[h, s, a] = min(
                c.H, c.scale * (15 * c.H**2 * beta / n) + (1 + 1 / c.H) * (sum(counts[h, s, a] * best) / n)
            )
        best = W[h].max(axis=1)
    return W.argmax(axis=2), 3 * math.e * math.sqrt(best[c.start]) + best[c.start]


def plain_ucbvi(scale=1.0):
    return rfcheck.Planner(ucbvi, scale=scale)


def plain_rf_express(scale=1.0):
    return rfcheck.Planner(rf_express, reward_free=True, scale=scale)


def in_lockstep(fast, plain, mdp, settings):
    """Yields the exact engine's run and the reference engine's after each episode, with the same transitions."""
    exact, reference = Simulation(fast, mdp, settings), Reference(plain, mdp, settings)
    yield exact, reference
    while not exact.ended:
        exact.advance(exact.data.episodes + 1)
        steps = [tuple(step) for step in exact.data.steps[: mdp.H].tolist()]
        assert reference.play_episode(lambda h, s, a, steps=steps: steps[h][3]) == steps
        yield exact, reference
