"""Whether a ratio grows as a power of a size. That is a fit, so it never refutes."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import special

from rfcheck.arrays import Floats
from rfcheck.judge import thresholds
from rfcheck.judge.sample import Sample
from rfcheck.judge.verdicts import Judgement

LEAST_VALUES = 3  # that can tell a power from logarithms
NO_CONSTANT = "Here the right side is 0 and the left is not, or the left is infinite. So no constant will do."


def fit_exponent(values: Floats, logs: Floats, transient: bool = False) -> tuple[float, tuple[float, float]]:
    """The mean of each column's least-squares slope against log(values), with Student's interval over the columns.

    A cost like (H − 2)³ outgrows H³ for a while. With `transient` a term in 1/value absorbs that.
    """
    terms = [np.log(values), np.ones(len(values))]
    if transient:
        terms.append(values[0] / values)
    slopes = np.linalg.lstsq(np.column_stack(terms), logs)[0][0]
    mean, repeats = float(slopes.mean()), len(slopes)
    quantile = special.stdtrit(repeats - 1, (1 + thresholds.GROWTH_CONFIDENCE) / 2)
    margin = float(quantile * slopes.std(ddof=1) / math.sqrt(repeats))
    return mean, (mean - margin, mean + margin)


def diverges(values: Floats, log_constants: Floats) -> bool:
    """Whether an open constant at three values, with a column for each repeat, surely grows, and as a power."""
    least = fit_exponent(values, log_constants)[1][0]
    return least > 0 and power_beyond_logarithms(values, np.exp(log_constants.mean(axis=1))) is not None


def power_beyond_logarithms(values: Sequence[float] | Floats, constants: Sequence[float] | Floats) -> float | None:
    """The exponent of the last of two steps, unless logarithms can explain them.

    The last must be steeper than one logarithm. And either both together outgrow its square, or the fit of
    xᵖ·logᵏ x leaves much to p.
    """
    if len(values) < LEAST_VALUES or min(constants[-3:]) <= 0:
        return None
    logs, margin = np.log(values[-3:]), thresholds.BEYOND_A_LOGARITHM
    slopes, middles = np.diff(np.log(constants[-3:])) / np.diff(logs), (logs[1:] + logs[:-1]) / 2
    if slopes[0] <= margin or slopes[1] <= 1 / middles[1] + margin:
        return None
    (power,) = np.diff(slopes * middles) / np.diff(middles)  # since each slope is p + k/log x
    outgrows_the_square = slopes.mean() > (2 / middles).mean() + margin / 2
    return float(slopes[1]) if outgrows_the_square or power > thresholds.LEAST_DIVERGENCE else None


def has_no_constant(left: float, right: float) -> bool:
    """Whether left ≤ C·right fails for every C, by far more than rounding."""
    return (right <= 0 and left > thresholds.LEMMA_IN_DOUBLES) or right < left == math.inf


def judge_open_constant(sample: Sample, is_growing: bool) -> Judgement:
    """The verdict of an open constant that was followed along the sizes, as far as this sample's."""
    return Judgement("diverges" if is_growing else "measured", sample)


def lasting_power(ratios: Sequence[float], factor: float) -> float | None:
    """The power at which a lemma's last three ratios grow, at sizes this factor apart; None if it may be a limit's."""
    if len(ratios) < 3 or min(ratios[-3:]) <= 0:
        return None
    before, last = (math.log(after / first, factor) for first, after in pairwise(ratios[-3:]))
    return last if min(before, last) > thresholds.LEAST_POWER and last > thresholds.KEPT_POWER * before else None
