"""Small models on which to try a planner, and their simpler neighbours."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rfcheck.arrays import Floats

_MOST_POLICIES = 1024
_ROUND_REWARDS = (0.0, 1.0, 0.5)
_DIGITS = (1, 2, 4, 8)


class SmallModel(NamedTuple):
    """Transitions (H, S, A, S), rewards (H, S, A) and the start state."""

    p: Floats
    r: Floats
    start: int


def draw_small_model(rng: np.random.Generator, any_start: bool, stationary: bool = False) -> SmallModel:
    """A model within reach of brute force, often with zeros, rare transitions, ties or near ties."""
    H, S, A = _draw_sizes(rng)
    p = rng.dirichlet(np.full(S, rng.choice([1, 1, 0.1])), size=(H, S, A))
    if rng.random() < 0.3:
        p = np.where(p >= p.max(axis=-1, keepdims=True) * rng.choice([0.5, 1]), p, 0.0)
        p /= p.sum(axis=-1, keepdims=True)
    r = rng.random((H, S, A))
    r = (r, r, r.round(), 0.5 + 1e-6 * r, r * (rng.random(r.shape) < 0.2))[rng.integers(5)]
    if rng.random() < 0.15 or stationary:
        p[:], r[:] = p[0], r[0]
    return SmallModel(p, r, int(rng.integers(S)) if any_start else 0)


def simpler_models(model: SmallModel, stationary: bool = False) -> Iterator[SmallModel]:
    """Models that are smaller or rounder than this one, the largest step first. No chain of them is endless."""
    yield from _smaller(model)
    p, r, start = model
    for cell in np.ndindex(r[: 1 if stationary else None].shape):
        changed = (slice(None), *cell[1:]) if stationary else cell
        for reward in _before(r[cell], [*_ROUND_REWARDS, *(r[cell].round(digits) for digits in _DIGITS)]):
            yield SmallModel(p, _replaced(r, changed, reward), start)
        for row in _before(p[cell], [*np.eye(p.shape[-1]), *(_rounded(p[cell], digits) for digits in _DIGITS)]):
            yield SmallModel(_replaced(p, changed, row), r, start)


def _draw_sizes(rng: np.random.Generator) -> tuple[int, int, int]:
    A = int(rng.choice([1, 2, 2, 2, 2, 3, 3, 4]))
    fitting = [(H, S, A) for H in range(1, 11) for S in range(1, 7) if A ** (S * H) <= _MOST_POLICIES]
    weights = np.array([5.0 if min(H, S) > 1 else 1.0 for H, S, _ in fitting])  # elsewhere transitions do not matter
    return fitting[rng.choice(len(fitting), p=weights / weights.sum())]


def _smaller(model: SmallModel) -> Iterator[SmallModel]:
    p, r, start = model
    H, S, A = r.shape
    for h in range(H if H > 1 else 0):
        yield SmallModel(np.delete(p, h, 0), np.delete(r, h, 0), start)
    for a in range(A if A > 1 else 0):
        yield SmallModel(np.delete(p, a, 2), np.delete(r, a, 2), start)
    for dropped, heir in np.ndindex(S, S):
        if dropped != heir:
            kept = [s for s in range(S) if s != dropped]
            merged = p[..., kept] + p[..., [dropped]] * np.equal(kept, heir)
            yield SmallModel(merged[:, kept], r[:, kept], 0 if start == dropped else kept.index(start))


def _before(current: Floats, candidates: list) -> Iterator[Floats]:
    """The candidates that rank before the current value, which may itself be one of them."""
    for candidate in candidates:
        if np.array_equal(candidate, current):
            return
        yield candidate


def _rounded(row: Floats, digits: int) -> Floats:
    """The row in so many decimal places. Rounding its running sum keeps the total at 1."""
    return np.diff(np.cumsum(row).round(digits), prepend=0).round(digits)


def _replaced(table: Floats, cell: tuple[int | slice, ...], value: Floats) -> Floats:
    copy = table.copy()
    copy[cell] = value
    return copy
