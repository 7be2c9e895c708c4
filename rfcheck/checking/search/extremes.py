"""The points of the model space that every search tries first. Each names only what differs from the usual one."""

from collections.abc import Iterator
from typing import Any

from rfcheck.checking.request import Request
from rfcheck.claims.run_claim import RunClaim

WIDEST = 1e9  # a gap that is as wide as the model allows
_RARE_FORK = {"A": 1, "forks": 1, "reach": 1e-4}
_BANDIT = {"stay": 1.0, "pay": 0.5, "by": "reward"}
_LOCK = {"A": 4, "stay": 1.0, "pay": 1.0, "gap": WIDEST, "best": "varied"}
_MIXING = {"paying": 10, "dead": 10, "mix": True}
_STILL = {"stay": 1 - 1e-6, "split": 0.0, "pay": 1.0, "episodes": 2, "epsilon": 1.0}
_BRIEF = {"episodes": 1000, "epsilon": 0.5}
_EXTREMES: tuple[dict[str, Any], ...] = (
    # Each kind of model while it is small.
    {**_RARE_FORK, "H": 3, "reach": 0.01},
    {**_RARE_FORK, "H": 20, "reach": 1e-6},
    {**_RARE_FORK, "H": 10, "wait": 0.5},
    {**_RARE_FORK, "H": 8, "A": 12, "gap": WIDEST},
    {"H": 2},
    {"H": 16, "by": "safe"},
    {"H": 3, "by": "risky", "best": "first"},
    {"H": 8, "back": 1.0, "forks": 3},
    {"H": 20, "A": 1, "stay": 0.97, "split": 1.0},
    {"H": 6, "low": 0.9, "gap": WIDEST},
    {**_BANDIT, "H": 4},
    {**_LOCK, "H": 6, "late": True},
    {**_MIXING, "H": 8, "A": 1, "split": 1.0, "pay": 1.0},
    {**_MIXING, "H": 4, "by": "safe"},
    # Uneven coins.
    {"H": 3, "split": 0.03},
    {"H": 3, "split": 0.97, "pay": 1.0},
    {"H": 3, "A": 1, "split": 1e-6},
    {"H": 3, "A": 1, "split": 1.0},
    # Few samples, which can miss a prize or a loss.
    {**_BRIEF, "H": 4, "epsilon": 1.0},
    {**_BRIEF, "H": 2, "by": "risky"},
    {**_BRIEF, "H": 28, "by": "risky", "split": 0.03},
    {**_BRIEF, "H": 28, "by": "safe", "split": 0.97},
    {**_BRIEF, "H": 3, "A": 1, "dead": 60, "split": 0.2},
    {**_BRIEF, "H": 3, "A": 1, "paying": 60, "split": 0.8},
    # One size or two, as large as a first look can afford.
    {"H": 2, "A": 1, "paying": 25, "dead": 25},
    {"H": 2, "A": 32},
    {"H": 3, "A": 4, "forks": 40},
    {"H": 76},
    {**_BANDIT, "H": 2, "A": 4, "forks": 40},
    {**_BANDIT, "H": 32, "A": 4},
    {**_BANDIT, "H": 4, "A": 4, "forks": 10, "mix": True},
    {**_LOCK, "H": 26},
    {**_RARE_FORK, "H": 40, "wait": 0.5, "reach": 1e-6},
)
_SIZES_BEFORE_ANY_DATA = ((10, 1, 1000), (300, 1, 8), (1, 300, 4), (40, 2, 100), (1, 1, 4000), (10_000, 1, 3))


def extremes(request: Request, claim: RunClaim) -> Iterator[dict[str, Any]]:
    yield from _EXTREMES
    if request.algorithm.total_reward is not None:
        yield from ({**_RARE_FORK, "H": 12, "wait": 0.5, "once": True}, {"H": 6, "once": True})
    if not request.runs_to_the_stop(claim):  # so that a run can be short, and its model large
        for dead, A, H in _SIZES_BEFORE_ANY_DATA:
            yield {**_STILL, "dead": dead, "A": A, "H": H}
        unexplored = "paying" if claim.needs & {"upper", "q_upper"} else "dead"
        yield {"H": 3, "A": 4, unexplored: 1000, "gap": 0.0, "episodes": 3 * 10**5}
