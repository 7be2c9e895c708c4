"""Widths are valid: a bonus or an error bound is never negative, and a bonus is finite once there is data."""

import math

from rfcheck.claims.claim import Case, Claim, Detail, Measurement
from rfcheck.claims.invariants import small_models
from rfcheck.claims.sanity import SOURCE
from rfcheck.claims.tightest import Tally, TightestMoment, hold, is_due
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run
from rfcheck.jit import kernel
from rfcheck.native.structs import Struct

# A sound bonus may be infinite on its first few samples, as one with n − 1 below the line is.
_ENOUGH_VISITS = 1000


class Notes(Struct):
    tally: Tally
    has_width: bool
    has_bound: bool


@kernel
def step(notes: Notes, run: Run) -> None:
    if not is_due(notes.tally, run):
        return
    data, value, cell = run.data, run.out.error_bound if notes.has_bound else 0.0, (-1, -1, -1)
    for h in range(data.H if notes.has_width else 0):
        for s in range(data.S):
            for a in range(data.A):
                width = run.out.width[h, s, a]
                if not width >= 0 or (width == math.inf and data.visits[h, s, a] >= _ENOUGH_VISITS):
                    value, cell = width, (h, s, a)
    if cell[0] >= 0 or not value >= 0:
        hold(notes.tally, run, True, 1.0, value, 0.0, cell)
        run.batch *= not math.isnan(value)


class _Monitor(TightestMoment):
    def __init__(self, case: Case, detail: Detail) -> None:
        super().__init__(case, min(detail, Detail.SLACK))
        outputs = case.algorithm.outputs
        self.step = step, Notes(tally=self.tally, has_width="width" in outputs, has_bound="error_bound" in outputs)

    def conclude(self, simulation: Simulation) -> Measurement:
        finding = "violated" if self.tally.violated else "satisfied"
        return self.measurement(simulation, finding=finding, informative=True, slack=None, bound=None)


CLAIMS = (
    Claim(
        id="widths-valid",
        statement="Bonuses and error bounds are never negative, and a bonus is finite once its cell has 1,000 visits.",
        source=SOURCE,
        hypotheses="The algorithm gives its widths or an error bound.",
        sides=("the width", "its limit"),
        kind="always",
        monitor=_Monitor,
        models=small_models,
        expected_of=lambda algorithm: bool(algorithm.outputs & {"width", "error_bound"}),
    ),
)
