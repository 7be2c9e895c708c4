"""MVP, EULER and RLSVI with a term lost."""

import math

from rfcheck import EULER, MVP, RLSVI, Context
from rfcheck.mutants.mutant import Mutant


def _mvp_for_known_rewards(c: Context) -> float:
    rate = math.log(200 * c.S * c.A * c.H**2 * c.K**2 / c.delta) / c.n
    return 460 / 9 * math.sqrt(c.variance * rate) + 544 / 9 * c.H * rate


def _euler_without_roots(c: Context, variance: float) -> float:
    return 2 * c.L * (variance + c.mean.gap) / c.n + (7 + 5 * c.H) * c.L / c.n


MUTANTS = (
    Mutant(
        MVP(_mvp_for_known_rewards, name="mvp-no-reward-variance"),
        "rules",
        "At the last stage the bonus falls as 1/n, and the error of a noisy reward's mean only as 1/√n.",
        breaks=("optimism",),
    ),
    Mutant(
        EULER(_euler_without_roots, name="euler-without-roots"),
        "rules",
        "Every term falls as 1/n, so both ends close on the empirical value, whose error falls as 1/√n.",
        breaks=("pessimism", "optimism"),
    ),
    Mutant(
        EULER(known_rewards=False, name="euler-learning-rewards"),
        "rules",
        "Its first term is the empirical Bernstein bound for the reward.",
        keeps=("optimism", "pessimism"),
    ),
    Mutant(
        RLSVI(lambda c: 0.1 / (c.visits + 1), name="rlsvi-faint-noise"),
        "rules",
        "Dividing by n + 1 takes Q/(n + 1) from each value. Where nothing else is random, the noise cannot undo that.",
        breaks=("optimistic-at-the-start",),
    ),
)
