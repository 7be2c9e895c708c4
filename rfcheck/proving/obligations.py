"""How an attempt at a proof ends."""

import math
from typing import NamedTuple

from rfcheck.counting import count


class Obligation(NamedTuple):
    """A step of the proof, and the place where it is weakest. The variance is of an outcome scaled to [0, 1]."""

    what: str
    stage: int | None = None
    visits: float | None = None
    variance: float | None = None

    def __str__(self) -> str:
        places = []
        if self.stage is not None:
            places.append(f"stage {self.stage}")
        if self.visits is not None:
            places.append(f"count {count(self.visits)}")
        if self.variance is not None:
            places.append(f"variance {self.variance:.2g} of the squared range")
        return f"{self.what} (at {', '.join(places)})" if places else self.what


class Attempt(NamedTuple):
    """With no obligation open, the claim is proved, by `method`, to fail with probability at most `failure`."""

    open: Obligation | None = None
    failure: float | None = None
    method: str = ""
    covered: bool = True


def by_union(log_chances: list[float], allowed: float, weakest: Obligation, method: str) -> Attempt:
    """From the logs of the chances of all the ways to fail."""
    if (largest := max(log_chances, default=-math.inf)) == -math.inf:
        return Attempt(failure=0.0, method=method)
    log_total = largest + math.log(math.fsum(math.exp(one - largest) for one in log_chances)) + 1e-9
    if not (allowed > 0 and log_total <= math.log(allowed)):
        return Attempt(weakest)
    return Attempt(failure=math.exp(max(log_total, -690.0)), method=method)
