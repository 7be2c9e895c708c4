"""Stopping time: the algorithm stops within the number of episodes that its theorem gives."""

import math
from functools import partial

from rfcheck.claims.case import Case
from rfcheck.claims.costs import NOT_NEGATIVE, cost_measurement
from rfcheck.claims.monitor import AtTheEnd, Detail, Measurement
from rfcheck.claims.run_claim import RunClaim
from rfcheck.engine.simulation import Simulation


def _measure(case: Case, simulation: Simulation, detail: Detail) -> Measurement:
    played = simulation.data.episodes
    return cost_measurement(
        case,
        float(played if simulation.stopped else played + 1),
        played,
        NOT_NEGATIVE,
        is_final=simulation.stopped,
        non_vacuous=math.isfinite(case.bound),
        metrics={"stopping time": float(played)},
    )


STOPPING_TIME = RunClaim(
    id="stopping-time",
    statement="With probability at least 1 − δ, the algorithm stops within its bound on τ.",
    source="Ménard et al. (2021), Theorem 1",
    sides=("τ", "its bound"),
    needs=frozenset({"stop"}),
    monitor=partial(AtTheEnd, _measure),
    needs_bound=True,
)
CLAIMS = (STOPPING_TIME,)
