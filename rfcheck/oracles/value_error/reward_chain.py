"""An upper bound on the worst value error of dense models: a dynamic program over the corners of each stage's reward.

Write Δ = p̂ − p, e = V̂ − V and w = V̂ − r. For Σx = 0, d ≥ 0 and a corner ρ of [−½, ½]^S, let G_h(x, d; ρ) be the largest
x·w_h + d·e_h over policies, and over rewards with r_{h+1} = ρ. The worst error is max_ρ G_0(0, start; ρ), and

    G_h(x, d; ρ) ≤ max_ρ′ Σ_s max_a [y·ρ + G_{h+1}(y, d(s)·p(s, a); ρ′)],   y = x(s)·(p̂(s, a) − c) + d(s)·Δ(s, a),

for any law c. The last term is convex and homogeneous in (x(s), d(s)), so interpolating it between a few rays errs
upward. docs/oracles.md has the proof.
"""

import numpy as np
from numpy.typing import NDArray

from rfcheck.arrays import Floats
from rfcheck.jit import vectorised_kernel
from rfcheck.oracles.pair import MOST_DENSE_ENTRIES, Pair, dense_rows

Units = NDArray[np.int32]
Singles = NDArray[np.float32]

_SLOPES = (0.7, 1.4, 2.8)
# The rays (x, d), from x < 0 round to x > 0, with x in units of a typical ‖Δ‖₁.
_RAYS = np.array([(-1, 0), *((-t, 1) for t in _SLOPES[::-1]), (0, 1), *((t, 1) for t in _SLOPES), (1, 0)], float)
_LEAST_STATES, _BLOCK = 6, 10  # the tree solves smaller models; a larger one has its reward split into blocks of states
_FEWEST_TRIED, _MOST_TRIED = 4, 48  # corners of the later reward
_ENTRIES_PER_STEP = 32  # what a step of an oracle's work buys, in vector instructions
_MOST_APART = 1.1  # from a mean row, in ‖·‖₁. Beyond that the bound grows exponentially with H
_UNITS = 2**20  # a sum of terms has at most this many, so each rounding to single precision errs by 1/16 of one


def reward_chain_bound(pair: Pair, work: int) -> float:
    """Over rewards in [0, 1]. Infinite where it is not worth the work."""
    H, S, A = pair.choices.shape
    if S < _LEAST_STATES or H < 3 or H * S * A * S > MOST_DENSE_ENTRIES:
        return np.inf
    blocks = np.array_split(np.arange(S), -(-S // _BLOCK))
    entries = (H - 2) * (S * A) ** 2 * len(_RAYS) * sum(2 ** len(block) for block in blocks)
    tried = min(work * _ENTRIES_PER_STEP // (2 * entries), _MOST_TRIED)
    if tried < _FEWEST_TRIED:
        return np.inf
    p, p_hat = dense_rows(pair)
    if np.abs(p_hat - p_hat.mean(axis=(1, 2), keepdims=True))[:-1].sum(axis=3).mean() > _MOST_APART:
        return np.inf
    return chain_over_blocks(p, p_hat, pair.start, blocks, tried)


def chain_over_blocks(p: Floats, p_hat: Floats, start: Floats, blocks: list[np.ndarray], tried: int) -> float:
    """The error is linear in the reward, so the bounds for rewards on each block of states add up."""
    H, S, A, _ = p.shape
    sizes = np.abs(p_hat - p)[:-1].sum(axis=3)
    if not sizes.any():
        return 0.0
    unit = float(np.median(sizes[sizes > 0]))
    delta, centred = (p_hat - p) / unit, p_hat - p_hat.mean(axis=(1, 2), keepdims=True)
    x, d, total = _RAYS[:, :1], _RAYS[:, 1:], 0.0
    for block in blocks:
        corners = np.zeros((S, 2 ** len(block)))
        corners[block] = (np.arange(2 ** len(block)) >> np.arange(len(block))[:, None] & 1) - 0.5
        G = np.zeros((S * A * len(_RAYS), corners.shape[1]), np.float32)
        for h in range(H - 2, -1, -1):
            xs, ds = np.zeros((1, S)), np.array([start])
            if h > 0:  # each ray of each pair of the stage before
                xs = (x * centred[h - 1, :, :, None] + d * delta[h - 1, :, :, None]).reshape(-1, S)
                ds = (d * p[h - 1, :, :, None]).reshape(-1, S)
            now, later = (
                np.array([centred[h] @ corners, delta[h] @ corners], np.float32),
                G.reshape(S, A, len(_RAYS), -1),
            )
            largest = np.abs(now).max(axis=(2, 3)), np.abs(later).max(axis=(1, 3))
            G = _back_up(xs, ds, now, later, *largest, _RAYS, tried)
        total += float(G.max())
    return total * unit


@vectorised_kernel
def _back_up(
    xs: Floats,
    ds: Floats,
    now: Singles,
    later: Singles,
    most_now: Singles,
    most_later: Singles,
    rays: Floats,
    tried: int,
) -> Singles:
    """G_h(xs[i], ds[i]; ρ), from (p̂ − c)·ρ and Δ·ρ in `now`, and G_{h+1} on the rays in `later`.

    Each term is rounded up to a whole number of units, with one to spare. That covers the five roundings to single
    precision that it goes through, from its inputs to the G that is stored. Sums and maxima of units are exact.
    """
    _, S, A, corners = now.shape
    G, weights, ray = np.empty((len(xs), corners), np.float32), np.empty((2, S)), np.empty(S, np.int64)
    terms, scratch = np.empty((2, S, A, corners), np.int32), np.empty((4, corners), np.int32)
    shifts, alive = np.empty((2, S, A), np.int32), np.empty(corners, np.int64)
    for i in range(len(xs)):
        size = 1.0
        for s in range(S):
            x, d, k = xs[i, s], ds[i, s], 0
            while k < len(rays) - 2 and x * rays[k + 1, 1] > d * rays[k + 1, 0]:
                k += 1
            area = rays[k, 0] * rays[k + 1, 1] - rays[k, 1] * rays[k + 1, 0]
            ray[s] = k
            weights[0, s] = (x * rays[k + 1, 1] - d * rays[k + 1, 0]) / area
            weights[1, s] = (d * rays[k, 0] - x * rays[k, 1]) / area
            size += abs(x) * most_now[0, s] + d * most_now[1, s]
            size += abs(weights[0, s]) * most_later[s, k] + abs(weights[1, s]) * most_later[s, k + 1]
        per_unit = _UNITS / size
        for s in range(S):
            k, first, second = ray[s], weights[0, s] * per_unit, weights[1, s] * per_unit
            for a in range(A):
                _round_up(now[0, s, a], xs[i, s] * per_unit, now[1, s, a], ds[i, s] * per_unit, terms[0, s, a])
                _round_up(later[s, a, k], first, later[s, a, k + 1], second, terms[1, s, a])
        excess = _max_over_later(terms[0], terms[1], tried, shifts, scratch, alive)
        for j in range(corners):
            G[i, j] = (scratch[0, j] + excess) / per_unit
    return G


@vectorised_kernel
def _round_up(first: Singles, u: float, second: Singles, v: float, out: Units) -> None:
    for j in range(len(out)):
        out[j] = np.int32(np.float32(u) * first[j] + np.float32(v) * second[j]) + 2


@vectorised_kernel
def _max_over_later(now: Units, later: Units, tried: int, shifts: Units, scratch: Units, alive: np.ndarray) -> int:
    """max_ρ′ Σ_s max_a (now[s, a, ρ] + later[s, a, ρ′]) is at most scratch[0, ρ] plus what this returns.

    Only some ρ′ are tried, each the one that the earlier ones cover worst. Any other beats one of them by at most
    its `excess`, and the largest of those is charged in full. It overwrites `later`.
    """
    S, A, size = later.shape
    best, excess, sums, spare = scratch[0], scratch[1], scratch[2], scratch[3]
    for j in range(size):
        best[j], excess[j] = -2 * _UNITS, 3 * _UNITS
    pick = 0
    for attempt in range(tried):
        for s in range(S):
            for a in range(A):
                shifts[0, s, a], shifts[1, s, a] = later[s, a, pick], -later[s, a, pick]
        _sum_of_maxima(now, shifts[0], sums, spare)
        for j in range(len(best)):
            best[j] = max(best[j], sums[j])
        _sum_of_maxima(later, shifts[1], sums[:size], spare)
        for j in range(size):
            excess[j] = min(excess[j], sums[j])
        if attempt & (attempt + 1) == 0:  # now and then
            size = _drop_covered(later, excess[:size], alive)
        pick = 0
        for j in range(size):
            pick = j if excess[j] > excess[pick] else pick
        if size == 0 or excess[pick] <= 0:
            return 0
    return excess[pick]


@vectorised_kernel
def _sum_of_maxima(table: Units, shift: Units, out: Units, best: Units) -> None:
    """out[j] = Σ_s max_a (table[s, a, j] + shift[s, a]). Nearly all the time is spent here."""
    S, A, _ = table.shape
    for j in range(len(out)):
        out[j] = 0
    for s in range(S):
        row, added = table[s, 0], shift[s, 0]
        for j in range(len(out)):
            best[j] = row[j] + added
        for a in range(1, A):
            row, added = table[s, a], shift[s, a]
            for j in range(len(out)):
                best[j] = max(best[j], np.int32(row[j] + added))
        for j in range(len(out)):
            out[j] += best[j]


@vectorised_kernel
def _drop_covered(later: Units, excess: Units, alive: np.ndarray) -> int:
    """Move the corners that have some excess to the front, and count them."""
    size = 0
    for j in range(len(excess)):
        if excess[j] > 0:
            alive[size], excess[size] = j, excess[j]
            size += 1
    for s in range(later.shape[0]):
        for a in range(later.shape[1]):
            row = later[s, a]
            for j in range(size):
                row[j] = row[alive[j]]
    return size
