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


def diverges(values: Floats, log_constants: Floats, transient: bool) -> bool:
    """Whether an open constant, with a column for each repeat, grows as a power: in the fit, and at every step.

    Its last step must also be steeper than one logarithm of the variable explains.
    """
    exponent, (least, _) = fit_exponent(values, log_constants, transient)
    steps = np.diff(log_constants.mean(axis=1)) / np.diff(np.log(values))
    is_past_a_logarithm = steps[-1] > 1 / np.log(values[-2:]).mean() + thresholds.BEYOND_A_LOGARITHM
    return bool(least > 0 and is_past_a_logarithm and min(exponent, steps.min()) > thresholds.LEAST_DIVERGENCE)


def judge_open_constant(sample: Sample, is_growing: bool) -> Judgement:
    """The verdict of an open constant that was followed along the sizes, as far as this sample's."""
    return Judgement("diverges" if is_growing else "measured", sample)


def lasting_power(ratios: Sequence[float], factor: float) -> float | None:
    """The power at which a lemma's last three ratios grow, at sizes this factor apart; None if it may be a limit's."""
    if len(ratios) < 3 or min(ratios[-3:]) <= 0:
        return None
    before, last = (math.log(after / first, factor) for first, after in pairwise(ratios[-3:]))
    return last if min(before, last) > thresholds.LEAST_POWER and last > thresholds.KEPT_POWER * before else None
