"""RF-Express and RF-UCRL as their authors ran them for their figures. They claim nothing.

Unlike in the theorems, an unvisited pair takes the bonus of β(0) over a count of 1, plus the mean next value.
"""

import math
from dataclasses import replace

from rfcheck import Algorithm, Context, Formula, Max, ValueIteration
from rfcheck.algorithms import rf_express, rf_ucrl

CHAIN_DISCOUNT = 0.99


def _root_bonus(c: Context) -> float:
    return c.H * math.sqrt(c.beta / c.n)


def _chain_bonus(c: Context) -> float:
    """γσ·√(β/n), where σ also counts this stage's reward."""
    return CHAIN_DISCOUNT * (1 - CHAIN_DISCOUNT ** (c.H - c.h)) / (1 - CHAIN_DISCOUNT) * math.sqrt(c.beta / c.n)


def _chain_growth(c: Context) -> float:
    return CHAIN_DISCOUNT


def _no_cap(c: Context) -> float:
    return math.inf


def _backup(c: Context) -> float:
    return min(c.cap, c.bonus + c.growth * c.mean.W)


def _express_beta(c: Context) -> float:
    return math.log(3 * c.S * c.A * c.H / c.delta) + c.S * math.log(8 * math.e * (c.visits + 1))


def _ucrl_beta(c: Context) -> float:
    return math.log(2 * c.S * c.A * c.H / c.delta) + (c.S - 1) * (1 + math.log1p(c.visits / max(c.S - 1, 1)))


def _plotted(
    name: str, beta: Formula, bonus: Formula, growth: Formula, cap: Formula, *, pooled: bool, random_ties: bool
) -> Algorithm:
    algorithm = ValueIteration(
        _backup,
        {"W": Max(unvisited=None)},
        per_visit={"beta": beta, "growth": growth, "cap": cap, "bonus": bonus},
        reward_free=True,
        error_bound=lambda c: c.start.W,
        stop=False,
        pooled=pooled,
        policy="random-ties" if random_ties else "greedy",
    )
    return replace(algorithm, name=name, guarantees=())


_EXPRESS = _express_beta, rf_express.bonus, rf_express.growth
_ROOT = _express_beta, _root_bonus, rf_ucrl.growth
ROOMS = (
    _plotted("RF-Express, uncapped", *_EXPRESS, _no_cap, pooled=False, random_ties=False),
    _plotted("RF-UCRL, uncapped", *_ROOT, _no_cap, pooled=False, random_ties=False),
    _plotted("RF-Express as printed", *_EXPRESS, rf_express.cap, pooled=False, random_ties=True),
)
CHAIN = _plotted("RF-UCRL as coded", _ucrl_beta, _chain_bonus, _chain_growth, _no_cap, pooled=True, random_ties=True)
