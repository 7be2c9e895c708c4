"""A binomial sampler that stays exact for counts up to 2⁵³ and probabilities down to 2⁻⁵³."""

import math

from rfcheck.arrays import Words
from rfcheck.jit import inlined_kernel, kernel
from rfcheck.native.streams import uniform

# Below this mean the rejection sampler's hat is not valid.
_REJECTION_FROM = 10.0
_HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)


@kernel
def binomial(random: Words, n: float, p: float) -> float:
    """Successes in n trials. Counts are floats, which hold them exactly and never wrap."""
    if p <= 0 or n == 0:
        return 0.0
    if p >= 1:
        return n
    rare = min(p, 1 - p)
    draw = _by_inversion(random, n, rare) if n * rare < _REJECTION_FROM else _by_rejection(random, n, rare)
    return draw if p <= 0.5 else n - draw


@inlined_kernel
def _by_inversion(random: Words, n: float, p: float) -> float:
    none, odds = math.exp(n * math.log1p(-p)), p / (1 - p)  # log(1 − p) would lose a tiny p
    while True:
        u, mass, k = uniform(random), none, 0.0
        while u >= mass > 0:
            u -= mass
            mass *= odds * (n - k) / (k + 1)
            k += 1
        if mass > 0:  # else rounding carried u past the last outcome
            return k


@inlined_kernel
def _by_rejection(random: Words, n: float, p: float) -> float:
    """Hörmann (1993), "The generation of binomial random variates", algorithm BTRS."""
    spread = math.sqrt(n * p * (1 - p))
    b = 1.15 + 2.53 * spread
    a = -0.0873 + 0.0248 * b + 0.01 * p
    whole = math.floor(n * p)  # split off, so that a huge mean does not round the offset
    fraction = n * p - whole + 0.5
    while True:
        u, v = uniform(random) - 0.5, uniform(random)
        edge = 0.5 - abs(u)
        offset = (2 * a / edge + b) * u + fraction
        if not -whole <= offset < n - whole + 1:
            continue
        k = float(whole + math.floor(offset))
        if edge >= 0.07 and v * b <= 0.92 * b - 4.2:
            return k
        height = math.log(v * (2.83 + 5.1 / b) * spread / (a / (edge * edge) + b))
        mode = float(math.floor((n + 1) * p))
        low, high = log_mass_bracket(abs(k - mode), spread * spread)
        if height <= low or (height <= high and height <= log_mass_ratio(n, p, k, mode)):
            return k


@inlined_kernel
def log_mass_bracket(distance: float, variance: float) -> tuple[float, float]:
    """Cheap ends for `log_mass_ratio`, around its normal approximation (Kachitvichyanukul and Schmeiser, 1988)."""
    if not 20 < distance < variance / 2 - 1:
        return -math.inf, math.inf
    share = distance / variance
    error = share * (((distance / 3 + 0.625) * distance + 1 / 6) / variance + 0.5)
    return -0.5 * share * distance - error, -0.5 * share * distance + error


@kernel
def log_mass_ratio(n: float, p: float, k: float, mode: float) -> float:
    """log P(k)/P(mode), arranged so that no term is larger than |k − mode|."""
    d = k - mode
    return (
        d * math.log(p * (n - k + 1) / ((1 - p) * (k + 1)))
        - (mode + 0.5) * math.log1p(d / (mode + 1))
        - (n - mode + 0.5) * math.log1p(-d / (n - mode + 1))
        + (_stirling_error(mode) + _stirling_error(n - mode) - _stirling_error(k) - _stirling_error(n - k))
    )


@inlined_kernel
def _stirling_error(k: float) -> float:
    """log k! − [(k + ½)·log(k + 1) − (k + 1) + ½·log 2π]."""
    if k < 16:
        return math.lgamma(k + 1) - (k + 0.5) * math.log(k + 1) + (k + 1) - _HALF_LOG_TWO_PI
    inverse = 1 / (k + 1)
    square = inverse * inverse
    return inverse * (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square / 1680)))
