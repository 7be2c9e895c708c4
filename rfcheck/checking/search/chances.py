"""Approximate chances that an estimate ever crosses a boundary. They steer the search, and decide nothing."""

import math
from functools import cache

import numpy as np
from scipy import special

from rfcheck.arrays import Floats

NEVER = -1e8  # the log of a chance of 0, kept finite so that it can be averaged
_SUMMED = 8
_HALF_NORMAL_MEAN = math.sqrt(2 / math.pi)


def count_at_level(n: Floats, q: float, z: Floats | float) -> Floats:
    """A count of successes about z standard deviations below n·q. It and n minus it never fall as n grows."""
    angle = np.maximum(math.asin(math.sqrt(q)) - z / (2 * np.sqrt(np.maximum(n, 1))), 0)
    return np.floor(n * np.sin(angle) ** 2 + 0.25)


def log_binomial_tail(n: Floats, q: float, k: Floats) -> Floats:
    """log P(Binomial(n, q) ≤ k): exact for small k, else by the signed root of the divergence."""
    f = np.clip((k + 0.5) / n, 0, 1 - 1e-16)
    root = np.sign(f - q) * np.sqrt(2 * n * np.abs(special.rel_entr(f, q) + (1 - f) * np.log1p((q - f) / (1 - q))))
    if not np.any((k >= 0) & (k < _SUMMED)):
        return np.where(k < 0, NEVER, special.log_ndtr(root)).clip(NEVER, 0)
    j, trials = np.arange(_SUMMED), np.asarray(n)[..., None]
    choices = np.log(np.maximum(trials - j + 1, 1e-300) / np.maximum(j, 1)).cumsum(axis=-1) - np.log(trials + 1)
    terms = choices + j * math.log(q) + (trials - j) * math.log1p(-q)
    exact = np.logaddexp.reduce(np.where(j <= np.asarray(k)[..., None], terms, NEVER), axis=-1)
    return np.where(k < _SUMMED, exact, special.log_ndtr(root)).clip(NEVER, 0)


def count_reached(n: Floats, episodes: float, rates: Floats) -> Floats:
    """About log P(Binomial(episodes, rate) ≥ n)."""
    mean = episodes * rates
    return special.log_ndtr((mean - n + 0.5) / np.sqrt(mean * (1 - rates) + 1e-9))


def distance_tail(n: Floats, cells: int, limit: Floats) -> Floats:
    """log P(TV(p̂, p) > limit) after n draws from a uniform p: de Moivre's mean, and the tail of a sum of |normals|."""
    q, m = 1 / cells, np.floor(n / cells) + 1
    exact = np.log(m) - special.betaln(m + 1, np.maximum(n - m, 0) + 1) - np.log(n + 1) + m * math.log(q)
    exact = np.exp(np.minimum(exact + (n - m + 1) * math.log1p(-q), 50)) * cells / n
    mean = np.where(n < 1e4 * cells, exact, np.sqrt((cells - 1) / (2 * math.pi * n)))
    means, roots = _half_normal_roots()
    root = np.interp(limit / mean * _HALF_NORMAL_MEAN, means, roots) * math.sqrt(cells - 1)
    return np.where(limit < 1 - q, special.log_ndtr(-root), NEVER).clip(NEVER)


@cache
def _half_normal_roots() -> tuple[Floats, Floats]:
    """Values x of a mean of |normals|, and the signed √(2·I(x)), with I Cramér's rate."""
    tilts = np.concatenate([np.linspace(-20, 8, 281), [12, 20, 50, 1e4]])
    log_cdf = special.log_ndtr(tilts)
    means = tilts + np.exp(-(tilts**2) / 2 - log_cdf) / math.sqrt(2 * math.pi)
    rates = tilts * means - (tilts**2 / 2 + math.log(2) + log_cdf)
    return means, np.sign(tilts) * np.sqrt(2 * np.abs(rates))


def once_an_octave(n: Floats, tails: Floats) -> float:
    """log of the expected number of crossings, if each doubling of the count gives only its likeliest one."""
    best = np.full(64, NEVER)
    np.maximum.at(best, np.log2(n).astype(int), tails)
    return float(np.logaddexp.reduce(best))


def ever_crossing(n: Floats, tails: Floats, eta: float) -> Floats:
    """log of the expected number of separate crossings, from log P(being across) at counts `n` rising along axis 0.

    A path that is z standard deviations out forgets that after about 1/z² in log n. It is seen only at whole counts,
    each a share η or more above the last, which Siegmund's ν allows for.
    """
    z = np.maximum(-special.ndtri_exp(np.minimum(tails, -1e-9)), 0.7)
    half = z * np.sqrt(np.maximum(eta, 1 / n)) / 2
    cdf = special.ndtr(half)
    nu = (cdf - 0.5) / half / (half * cdf + np.exp(-(half**2) / 2) / math.sqrt(2 * math.pi))
    rates = tails + np.log(z**2 / 2 * nu)
    high, fall = np.maximum(rates[1:], rates[:-1]), np.maximum(np.abs(np.diff(rates, axis=0)), 1e-9)
    top = tails.max(axis=0)
    between = np.exp(high - top) * -np.expm1(-fall) / fall * np.diff(np.log(n), axis=0)
    best = np.minimum(top, -1e-9)
    # Where being across is likely, the number that has the same chance of no crossing.
    alone = np.where(best > -30, -np.log(-np.expm1(best)) / np.exp(np.maximum(best, -30)), 1.0)
    return top + np.log(np.maximum(between.sum(axis=0) + 0.5, alone))
