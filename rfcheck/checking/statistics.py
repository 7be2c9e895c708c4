"""The exact and finite-sample tests behind every verdict."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from rfcheck.arrays import Floats

FALSE_ALARM = 1e-6
# Each end of an interval errs with half of this. A claim gets at most two samples, so `holds` errs with at most this.
INTERVAL_RISK = 0.01
_STAKES = np.array([0.98, 0.8, 0.5, 0.25, 0.1, 0.03, 0.01])


@dataclass
class AlarmBudget:
    """Shares one false-alarm probability among any number of tests: the j-th gets 1/(j(j+1)) of it.

    Each test must use fresh runs. It may then be chosen in the light of all the earlier ones.
    """

    total: float = FALSE_ALARM
    tests: int = 0

    @property
    def next_level(self) -> float:
        return self.total / ((self.tests + 1) * (self.tests + 2))

    def spend(self) -> float:
        level = self.next_level
        self.tests += 1
        return level


def binomial_tail(failures: int, runs: int, probability: float) -> float:
    """P(at least this many failures)."""
    return 1.0 if failures == 0 else float(special.betainc(failures, runs - failures + 1, min(probability, 1.0)))


def clopper_pearson(count: int, runs: int, risk: float = INTERVAL_RISK) -> tuple[float, float]:
    """The exact two-sided interval for a probability."""
    lower = special.betaincinv(count, runs - count + 1, risk / 2) if count > 0 else 0.0
    upper = special.betaincinv(count + 1, runs - count, 1 - risk / 2) if count < runs else 1.0
    return float(lower), float(upper)


class Failures(NamedTuple):
    """How a claim fared in independent trials: runs, draws or paths. Undecided ones help neither verdict."""

    trials: int
    violated: int
    undecided: int
    allowed: float  # the probability with which a trial may violate it

    @property
    def p_value(self) -> float:
        """The chance of this many violations if the claim is true."""
        return binomial_tail(self.violated, self.trials, self.allowed)

    @property
    def coverage_interval(self) -> tuple[float, float]:
        most = self.trials - self.violated
        return clopper_pearson(most - self.undecided, self.trials)[0], clopper_pearson(most, self.trials)[1]

    def show_claim(self, risk: float = INTERVAL_RISK, hidden_factor: float = 1.0) -> bool:
        """Whether the rate is within what is allowed, even if it is `hidden_factor` times what trials can show."""
        if self.allowed == 0:
            return self.violated + self.undecided == 0
        return clopper_pearson(self.violated + self.undecided, self.trials, risk)[1] * hidden_factor <= self.allowed


def runs_to_certify(probability: float, risk: float = INTERVAL_RISK) -> int:
    """The fewest runs which, with no failure, put the interval's upper end at or below this probability."""
    return math.ceil(math.log(risk / 2) / math.log1p(-probability)) if 0 < probability < 1 else 1


def bernoulli_kl(p: float, q: float) -> float:
    return float(special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q))


def excess_rate(mean: float, limit: float) -> float:
    """kl(mean, limit) if mean > limit, else 0.

    n variables in [0, 1] whose expectation is at most `limit` average `mean` or more with probability at most
    exp(−n·excess_rate): Hoeffding (1963), Theorem 1.
    """
    return bernoulli_kl(min(mean, 1.0), max(limit, 0.0)) if mean > limit and limit < 1 else 0.0


class Bet(NamedTuple):
    """Evidence that a mean is above 0. By default, none."""

    growth: float = 0.0  # of the best stake's log wealth, per observation
    p_value: float = 1.0


def bet_against(values: Floats, least: float) -> Bet:
    """Test that independent values, which cannot lie below `least`, have a mean of at most 0.

    Staking a share λ of one's wealth multiplies it by 1 + λ·value/|least|, whose mean is then at most 1. So the average
    wealth over several λ passes 1/p with probability at most p (Markov's inequality). It needs no upper limit.
    """
    if least >= 0:
        return Bet(math.inf, 0.0) if values.max() > 0 else Bet()
    wealth = np.log1p(np.outer(_STAKES, np.maximum(values / -least, -1))).sum(axis=1)
    average = float(np.logaddexp.reduce(wealth)) - math.log(len(_STAKES))
    return Bet(max(float(wealth.max()) / len(values), 0.0), math.exp(-max(average, 0.0)))
