"""Widths are valid: a bonus or an error bound is never negative, and a bonus is finite once there is data."""

import math

from rfcheck.claims.claim import Case, Claim, Detail, Measurement, Monitor, Place
from rfcheck.claims.invariants import small_models
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run, settle
from rfcheck.jit import kernel
from rfcheck.native.structs import Struct

# A sound bonus may be infinite on its first few samples, as one with n − 1 below the line is.
_ENOUGH_VISITS = 1000


class Notes(Struct):
    has_width: bool
    has_bound: bool
    broken_at: int = -1
    stage: int = -1
    state: int = -1
    action: int = -1
    width: float = 0.0


@kernel
def monitor(notes: Notes, run: Run) -> None:
    data, out = run.data, run.out
    if notes.broken_at >= 0:
        return
    if notes.has_bound and not out.error_bound >= 0:
        notes.broken_at, notes.width = data.episodes, out.error_bound
    for h in range(data.H if notes.has_width else 0):
        for s in range(data.S):
            for a in range(data.A):
                width = out.width[h, s, a]
                if not width >= 0 or (width == math.inf and data.visits[h, s, a] >= _ENOUGH_VISITS):
                    notes.broken_at, notes.width, notes.stage, notes.state, notes.action = data.episodes, width, h, s, a
    if notes.broken_at >= 0:
        settle(run)
        if math.isnan(notes.width):
            run.batch = 0


class _Monitor(Monitor):
    def __init__(self, case: Case, detail: Detail) -> None:
        super().__init__(case, detail)
        outputs = case.algorithm.outputs
        self.notes = Notes(has_width="width" in outputs, has_bound="error_bound" in outputs)
        self.step = monitor, self.notes

    def conclude(self, simulation: Simulation) -> Measurement:
        notes = self.notes
        if notes.broken_at < 0:
            return Measurement(finding="satisfied")
        cell = (notes.stage, notes.state, notes.action) if notes.stage >= 0 else ()
        return Measurement(finding="violated", closeness=1.0, measured=notes.width, place=Place(notes.broken_at, *cell))


CLAIMS = (
    Claim(
        id="widths-valid",
        statement="Bonuses and error bounds are never negative, and a bonus is finite once its cell has 1,000 visits.",
        source="rfcheck's own check",
        hypotheses="The algorithm gives its widths or an error bound.",
        sides=("the width", "its limit"),
        kind="always",
        monitor=_Monitor,
        models=small_models,
        expected_of=lambda algorithm: bool(algorithm.outputs & {"width", "error_bound"}),
    ),
)
