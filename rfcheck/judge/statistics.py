"""The finite-sample bounds that the judge rests on."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from rfcheck.arrays import Floats
from rfcheck.judge import thresholds


def binomial_tail(failures: int, trials: int, probability: float) -> float:
    """P(at least this many failures)."""
    return 1.0 if failures == 0 else float(special.betainc(failures, trials - failures + 1, min(probability, 1.0)))


def clopper_pearson(count: int, trials: int, risk: float = thresholds.INTERVAL_RISK) -> tuple[float, float]:
    """The exact two-sided interval for a probability."""
    lower = special.betaincinv(count, trials - count + 1, risk / 2) if count > 0 else 0.0
    upper = special.betainccinv(count + 1, trials - count, risk / 2) if count < trials else 1.0
    return float(lower), float(upper)


def trials_to_show(probability: float, risk: float = thresholds.INTERVAL_RISK) -> int:
    """The fewest trials which, with no failure, put the interval's upper end at or below this probability."""
    return math.ceil(math.log(risk / 2) / math.log1p(-probability)) if 0 < probability < 1 else 1


def bernoulli_kl(p: float, q: float) -> float:
    return float(special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q))


def excess_rate(mean: float, limit: float) -> float:
    """kl(mean, limit) if mean > limit, else 0.

    n variables in [0, 1] whose expectation is at most `limit` average `mean` or more with probability at most
    exp(−n·excess_rate): Hoeffding (1963), Theorem 1.
    """
    return bernoulli_kl(min(mean, 1.0), max(limit, 0.0)) if mean > limit and limit < 1 else 0.0


def hidden_factor(eta: float) -> float:
    """A random walk that is seen each time it has grown by a share η shows about 1/(1 + √η) of its crossings."""
    return 1 + math.sqrt(eta)


class Bet(NamedTuple):
    """Evidence that a mean is above 0. By default, none."""

    growth: float = 0.0  # of the best stake's log wealth, per observation
    p_value: float = 1.0


def bet_against(values: Floats, low: float) -> Bet:
    """Test that independent values, which cannot lie below `low`, have a mean of at most 0.

    Staking a share λ of one's wealth multiplies it by 1 + λ·value/|low|, whose mean is then at most 1. So the average
    wealth over several λ passes 1/p with probability at most p (Markov's inequality). It needs no upper limit.
    """
    if low == -math.inf:
        return Bet()
    if low >= 0:
        return Bet(math.inf, 0.0) if values.max() > 0 else Bet()
    wealth = np.log1p(np.outer(thresholds.STAKES, np.maximum(values / -low, -1))).sum(axis=1)
    average = float(np.logaddexp.reduce(wealth)) - math.log(len(wealth))
    return Bet(max(float(wealth.max()) / len(values), 0.0), math.exp(-max(average, 0.0)))
