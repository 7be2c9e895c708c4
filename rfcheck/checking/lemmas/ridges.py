"""Follows a ridge, along which several inputs have to move together: a (1+1) evolution strategy with CMA."""

import math
from collections.abc import Callable

import numpy as np

from rfcheck.arrays import Floats

_FIRST_STEP, _LEAST_STEP = 0.02, 1e-7
_SUCCESS_RATE = 2 / 11


def follow_ridge(score: Callable[[Floats], float], x: Floats, steps: int, random: np.random.Generator) -> None:
    """Climb from x within the unit cube, in steps that stretch along the directions that have paid."""
    size, best = len(x), score(x)
    memory, learning, damping = 2 / (size + 2), 2 / (size**2 + 6), (1 + size / 2) * (1 - _SUCCESS_RATE)
    covariance: Floats = np.eye(size)
    root, path = covariance, np.zeros(size)
    scale, successes = _FIRST_STEP, _SUCCESS_RATE
    for _ in range(steps):
        direction = root @ random.standard_normal(size)
        trial = np.clip(x + scale * direction, 0.0, 1.0)
        value = score(trial)
        successes += ((value > best) - successes) / 12
        scale *= math.exp((successes - _SUCCESS_RATE) / damping)
        if value > best:
            x, best, path = trial, value, (1 - memory) * path + math.sqrt(memory * (2 - memory)) * direction
            covariance = (1 - learning) * covariance + learning * np.outer(path, path) + 1e-12 * np.eye(size)
            root = np.linalg.cholesky(covariance).astype(float)
        elif scale < _LEAST_STEP:
            return
