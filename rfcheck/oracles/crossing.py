"""The probability that one cell's counts ever cross a boundary, by dynamic programming over those counts.

Only positive terms are added, so a probability of 1e-12 is as accurate, relative to its size, as one of 0.5.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import rel_entr

from rfcheck import tolerances
from rfcheck.arrays import Floats
from rfcheck.errors import InputError, whole_number

_DRAWS_BETWEEN_TRIMS = 8

Crosses = Callable[[list[Any], int], Any]  # (each outcome's count, as arrays that broadcast; n) -> where it is crossed
Threshold = Callable[[int], float] | float


def crossing_probability(p: Sequence[float] | Floats, draws: int, crosses: Crosses) -> float:
    """P(crosses(counts, n) for some n ≤ draws), for independent draws from two or three outcomes."""
    law = _checked(p)
    free = len(law) - 1
    # `alive` is the probability of each vector of the first counts with no crossing so far. It starts at `corner`.
    alive, corner, crossed = np.ones((1,) * free), [0] * free, []
    draws = whole_number("draws", draws, 0)
    every = np.ix_(*[np.arange(draws + 1.0)] * free)
    for n in range(1, draws + 1):
        alive = _after_one_draw(alive, law)
        axes = [
            counts[(slice(None),) * axis + (slice(first, first + size),)]
            for axis, (counts, first, size) in enumerate(zip(every, corner, alive.shape, strict=True))
        ]
        over = np.asarray(crosses([*axes, np.maximum(n - sum(axes[1:], axes[0]), 0)], n), bool)
        over = over if over.shape == alive.shape else np.broadcast_to(over, alive.shape)
        crossed.append(alive[over].sum())
        alive[over] = 0.0
        if n % _DRAWS_BETWEEN_TRIMS == 0:
            if not alive.any():
                break
            alive, corner = _trimmed(alive, corner)
    return min(math.fsum(crossed), 1.0)


def kl_crossing(p: Sequence[float] | Floats, draws: int, threshold: Threshold) -> float:
    """P(n·KL(p̂, p) > threshold(n) for some n ≤ draws)."""
    law = _checked(p)

    def crosses(counts: list[Any], n: int) -> Any:
        return sum(rel_entr(count, n * share) for count, share in zip(counts, law, strict=True)) > _at(threshold, n)

    return crossing_probability(law, draws, crosses)


def l1_crossing(p: Sequence[float] | Floats, draws: int, radius: Threshold) -> float:
    """P(‖p̂ − p‖₁ > radius(n) for some n ≤ draws)."""
    law = _checked(p)

    def crosses(counts: list[Any], n: int) -> Any:
        return sum(abs(count - n * share) for count, share in zip(counts, law, strict=True)) > n * _at(radius, n)

    return crossing_probability(law, draws, crosses)


def mean_crossing(p: Sequence[float] | Floats, values: Sequence[float], draws: int, radius: Threshold) -> float:
    """P(|(p̂ − p)·values| > radius(n) for some n ≤ draws)."""
    law = _checked(p)
    if len(values) != len(law):
        raise InputError(f"There are {len(law)} outcomes but {len(values)} values.")

    def crosses(counts: list[Any], n: int) -> Any:
        total = sum((count - n * share) * value for count, share, value in zip(counts, law, values, strict=True))
        return abs(total) > n * _at(radius, n)

    return crossing_probability(law, draws, crosses)


def count_crossing(reach: float, episodes: int, threshold: Threshold) -> float:
    """P(n < n̄/2 − threshold after some episode), for a cell that each episode reaches with this probability."""
    return crossing_probability(
        (reach, 1 - reach), episodes, lambda counts, t: counts[0] < t * reach / 2 - _at(threshold, t)
    )


def _at(threshold: Threshold, n: int) -> float:
    value = float(threshold(n) if callable(threshold) else threshold)
    if math.isnan(value):
        raise InputError(f"The threshold is NaN at n = {n}.")
    return value


def _checked(p: Sequence[float] | Floats) -> Floats:
    law = np.asarray(p, float)
    if law.shape not in ((2,), (3,)) or not np.all(law >= 0) or abs(law.sum() - 1) > tolerances.ROW_SUM:
        raise InputError(f"p must be a distribution over two or three outcomes, not {p!r}.")
    return law / law.sum()


def _after_one_draw(alive: Floats, law: Floats) -> Floats:
    grown, same = np.zeros([size + 1 for size in alive.shape]), [slice(0, -1)] * alive.ndim
    grown[tuple(same)] = law[-1] * alive
    for axis in range(alive.ndim):
        grown[(*same[:axis], slice(1, None), *same[axis + 1 :])] += law[axis] * alive
    return grown


def _trimmed(alive: Floats, corner: list[int]) -> tuple[Floats, list[int]]:
    """The smallest box that holds every count still alive. The boundary keeps it about √n wide."""
    others = [tuple(other for other in range(alive.ndim) if other != axis) for axis in range(alive.ndim)]
    kept = [np.flatnonzero(alive.any(axis=axes)) for axes in others]
    box = tuple(slice(indices[0], indices[-1] + 1) for indices in kept)
    return alive[box], [first + int(indices[0]) for first, indices in zip(corner, kept, strict=True)]


def binomial_law(n: float, p: float, negligible: float) -> tuple[int, Floats]:
    """The least count that is not negligible, and the probabilities from it on. They are accurate at any n."""
    if p >= 1 or p <= 0 or n == 0:
        return int(n) if p >= 1 else 0, np.ones(1)
    reach = 10 * math.sqrt(n * p * (1 - p)) + 40  # beyond it lies less than 1e-20
    k = np.arange(max(math.floor(n * p - reach), 0), min(math.ceil(n * p + reach), n), dtype=float)
    logarithms = np.concatenate([[0.0], np.log((n - k) / (k + 1) * (p / (1 - p))).cumsum()])
    law = np.exp(logarithms - logarithms.max())
    law /= law.sum()
    first, last = np.flatnonzero(law >= min(negligible, law.max()))[[0, -1]]
    return int(k[0] + first), law[first : last + 1]


def coin_crossings(
    p: float, checks: Iterable[int], crosses: Callable[[int, int], bool], negligible: float
) -> Iterator[tuple[int, int, float]]:
    """Each (n, count) at which a coin first crosses, among the n in `checks`, with its probability.

    `crosses(n, count)` is asked only from the outermost counts inward, so this suits a boundary that is slow to
    evaluate. The sum is the crossing probability if the safe counts form an interval, and is below it otherwise.
    """
    alive, first, done = np.ones(1), 0, 0
    step = lru_cache(maxsize=1)(lambda draws: binomial_law(draws, p, negligible))
    for n in checks:
        least, law = step(n - done)
        alive, first, done = np.convolve(alive, law), first + least, n
        ends = [0, len(alive) - 1]
        for end, inward in ((0, 1), (1, -1)):
            while ends[0] <= ends[1]:
                if (mass := float(alive[ends[end]])) >= negligible:
                    if not crosses(n, first + ends[end]):
                        break
                    yield n, first + ends[end], mass
                ends[end] += inward
        if ends[0] > ends[1]:
            return
        alive, first = alive[ends[0] : ends[1] + 1], first + ends[0]
