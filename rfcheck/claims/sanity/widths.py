"""Widths are valid: a bonus or an error bound is never negative, and a bonus is finite once there is data."""

import math
from typing import Any

import numpy as np

from rfcheck.claims.case import Case
from rfcheck.claims.monitor import Detail, Measurement
from rfcheck.claims.run_claim import SanityCheck
from rfcheck.claims.sanity.invariants import small_models
from rfcheck.claims.sanity.tiny_models import SOURCE, no_evidence
from rfcheck.claims.tightest import Tally, TightestMoment, hold, is_due
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run
from rfcheck.jit import kernel
from rfcheck.judge import thresholds
from rfcheck.judge.quantifiers import Always


@kernel
def step(tally: Tally, run: Run) -> None:
    """An output that the algorithm does not give is NaN, and passes. A sound bonus may be infinite at first."""
    if not is_due(tally, run):
        return
    data, value, cell = run.data, run.out.error_bound, (-1, -1, -1)
    for h in range(data.H):
        for s in range(data.S):
            for a in range(data.A):
                width = run.out.width[h, s, a]
                if width < 0 or (width == math.inf and data.visits[h, s, a] >= thresholds.ENOUGH_VISITS):
                    value, cell = width, (h, s, a)
    if cell[0] >= 0 or value < 0:
        hold(tally, run, True, 1.0, value, 0.0, cell)


class _WidthsMonitor(TightestMoment):
    kernel = staticmethod(step)

    def __init__(self, case: Case, detail: Detail) -> None:
        super().__init__(case, min(detail, Detail.SLACK))

    def measure(self, simulation: Simulation, **own: Any) -> Measurement:
        if self.tally.stage >= 0 and self.case.algorithm.randomised and _draws_widths(simulation):
            return no_evidence()
        finding = "violated" if self.tally.violated else "satisfied"
        return super().measure(simulation, finding=finding, non_vacuous=True, slack=None, bound=None)


def _draws_widths(simulation: Simulation) -> bool:
    """Whether planning again on the same data gives other widths. Noise may be negative."""
    before = simulation.out.width.copy()
    simulation.call(simulation.observe)
    simulation.call(simulation.replan)
    return not np.array_equal(before, simulation.out.width)


CLAIMS = (
    SanityCheck(
        id="widths-valid",
        statement="Bonuses and error bounds are never negative, and a bonus is finite once its cell has 1,000 visits.",
        source=SOURCE,
        hypotheses="The algorithm gives its widths or an error bound.",
        sides=("the width", "its limit"),
        quantifier=Always(),
        monitor=_WidthsMonitor,
        also_reads=frozenset({"width"}),
        models=small_models,
        expected_of=lambda algorithm: bool(algorithm.outputs & {"width", "error_bound"}),
    ),
)
