"""What the claims about single steps of a proof share: a tally of the tightest moment, and a right side to cut."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from rfcheck import tolerances
from rfcheck.claims.claim import Claim, Measurement, Monitor, Place, ratio
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run, settle
from rfcheck.errors import number_between
from rfcheck.jit import kernel
from rfcheck.native.structs import Struct


@dataclass(frozen=True, kw_only=True)
class StepClaim(Claim):
    """An inequality along a run. Its watch takes `scale`, a multiplier on the right side."""

    scale: float = 1.0
    corrected_by: str | None = None  # on a statement known to be false, the id of the form to use

    def scaled(self, factor: float) -> Self:
        """The same claim with its right side multiplied by `factor`."""
        monitor: Any = self.monitor
        scale = self.scale * number_between("factor", factor, 0)
        return replace(self, scale=scale, monitor=partial(monitor, scale=scale))


class Tally(Struct):
    """The moment at which left ÷ right was largest, or first above 1."""

    scale: float
    ratio: float = 0.0
    left: float = 0.0
    right: float = 0.0
    episode: int = 0
    stage: int = -1
    state: int = -1
    action: int = -1
    informative: bool = False
    broken: bool = False


@kernel
def hold(tally: Tally, run: Run, left: float, right: float, ceiling: float) -> bool:
    """Hold left against right; `ceiling` is what left is below for free. True if this is the tightest moment yet."""
    right *= tally.scale
    tally.informative |= right < ceiling
    closeness = left / (right + tolerances.VALUE * (tally.scale + right))
    if tally.broken or not closeness > tally.ratio:
        return False
    tally.ratio, tally.left, tally.right, tally.episode = closeness, left, right, run.data.episodes
    if closeness > 1:
        tally.broken = tally.informative = True
        settle(run)
    return True


class TallyMonitor(Monitor):
    """Concludes from `self.tally`."""

    tally: Tally

    def conclude(self, simulation: Simulation) -> Measurement:
        tally, slack = self.tally, ratio(1.0, self.tally.ratio)
        cell = (tally.stage, tally.state, tally.action) if tally.stage >= 0 else ()
        is_about_the_stop = not self.case.claim.time_uniform
        is_cut_off = simulation.out_of_work or (is_about_the_stop and not simulation.stopped)
        return Measurement(
            finding="violated" if tally.broken else "undecided" if is_cut_off else "satisfied",
            informative=tally.informative,
            closeness=tally.ratio,
            slack=(slack, slack) if math.isfinite(slack) else None,
            measured=tally.left,
            bound=tally.right,
            place=Place(tally.episode, *cell) if tally.broken else None,
        )


def has_budget(c: Any) -> bool:
    """The lecture's L = log(SAHK/δ) needs a K."""
    return hasattr(c, "K")


def lecture_log(c: Any) -> float:
    """L = log(SAHK/δ)."""
    return math.log(c.S * c.A * c.H * c.K / c.delta)
