"""Exact failure probabilities of one cell's good events, beside the share of δ that each proof allows the cell."""

import math
from collections.abc import Iterator, Sequence

from rfcheck.algorithms import rf_express, rf_pinsker, ucbvi
from rfcheck.algorithms.context import PlainContext
from rfcheck.checking.stored import Record
from rfcheck.judge.verdicts import judge_sum
from rfcheck.oracles.crossing import count_crossing, kl_crossing, l1_crossing, mean_crossing

DELTAS = (0.1, 1e-9)
_DRAWS = {2: 2000, 3: 150}


class Crossing(Record):
    """The probability that one cell leaves its event within so many draws."""

    event: str
    p: tuple[float, ...]
    delta: float
    draws: int
    allowed: float
    probability: float

    @property
    def verdict(self) -> str:
        return judge_sum(self.probability, self.allowed)


def crossings(p: Sequence[float], delta: float, draws: int) -> Iterator[Crossing]:
    """Each event at S = len(p), A = 1 and H = 1. Larger A and H act only as a smaller δ."""
    S = len(p)

    def c(n: int) -> PlainContext:
        return PlainContext(n=n, S=S, A=1, H=1, K=draws, delta=delta)

    values = [1.0] + [0.0] * (S - 1)  # V* as far apart as H allows
    found = {
        "l1-event": (1, l1_crossing(p, draws, lambda n: math.sqrt(S) * ucbvi.bonus(c(n)))),
        "optimal-value-event": (1, mean_crossing(p, values, draws, lambda n: ucbvi.bonus(c(n)))),
        "kl-event": (3, kl_crossing(p, draws, lambda n: rf_express.beta(c(n)))),
        "count-event": (3, count_crossing(p[0], draws, math.log(3 * S / delta))),
        "pinsker-kl-event": (1, kl_crossing(p, draws, lambda n: rf_pinsker.beta(c(n)))),
        "fixed KL threshold log(S/δ)": (1, kl_crossing(p, draws, math.log(S / delta))),
    }
    for event, (parts, probability) in found.items():
        yield Crossing(
            event=event, p=tuple(p), delta=delta, draws=draws, allowed=delta / (parts * S), probability=probability
        )


def uniform_crossings(effort: float = 1.0) -> list[Crossing]:
    """For uniform p on two and three outcomes, at an ordinary δ and at one that no simulation reaches."""
    return [
        crossing
        for S, draws in _DRAWS.items()
        for delta in DELTAS
        for crossing in crossings([1 / S] * S, delta, max(int(draws * min(effort, 1)), 10))
    ]
