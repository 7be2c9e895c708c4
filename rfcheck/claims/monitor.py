"""How a claim follows one run, and what it reports of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

from rfcheck.claims.case import Case
from rfcheck.engine.lanes import Guard
from rfcheck.engine.simulation import MonitorStep, Simulation
from rfcheck.engine.true_model import Run
from rfcheck.judge.experiment import Trial
from rfcheck.native.structs import Struct


class Detail(IntEnum):
    """How much a run is asked for, beyond whether the claim was kept."""

    PILOT = 0  # a quick answer that only steers, and may stay undecided
    VERDICT = 1
    SLACK = 2  # also the slack, where that takes an oracle
    TRACE = 3  # also both sides along the run, and the worst policy and reward at its end
    EVIDENCE = 4  # what a witness stores of a violation


class Place(NamedTuple):
    """When and where in a run. `episode` counts the episodes played before."""

    episode: int
    stage: int | None = None
    state: int | None = None
    action: int | None = None


class TracePoint(NamedTuple):
    """The bound after some episodes, and a bracket on what it bounds."""

    episode: int
    bound: float
    lower: float
    upper: float


@dataclass(kw_only=True, slots=True)
class Measurement(Trial):
    """What one run showed of one claim."""

    slack: tuple[float, float] | None = None  # a bracket on bound ÷ measured value
    margin: float | None = None  # the least bound − measured value
    place: Place | None = None  # of the first violation
    metrics: Mapping[str, float] = field(default_factory=dict)  # other numbers, which baselines also watch
    trace: tuple[TracePoint, ...] = ()
    evidence: Mapping[str, Any] = field(default_factory=dict)  # JSON data
    episodes: int = 0  # that the run played
    stopped: bool = False  # by the algorithm's own rule
    cut_off: bool = False  # by the limit on its work


class Monitor:
    """Follows one run for one claim, with a `kernel` or with `pauses`, and concludes."""

    kernel: Callable[[Any, Run], None] | None = None  # gets what `bind` gave, at every replanning from episode 0
    pauses: Sequence[int] = ()  # episodes after which `pause` is called, at the next replanning
    guard: Guard | None = None  # lets runs be played side by side, if the monitor reads only the upper values
    can_restart = False  # short of a trace or evidence, it keeps all that it notes of a run in what `bind` gave
    in_python = False  # it needs the interpreter at each replanning, which is known once the run has begun

    def __init__(self, case: Case, detail: Detail) -> None:
        self.case, self.detail = case, detail

    @property
    def step(self) -> MonitorStep | None:
        return None if self.kernel is None else (self.kernel, self.bind)

    def bind(self, simulation: Simulation) -> Struct:
        """The kernel's first argument, for a run that has not yet planned."""
        raise NotImplementedError

    def pause(self, simulation: Simulation) -> None:
        """Read the run from Python."""

    def conclude(self, simulation: Simulation) -> Measurement:
        raise NotImplementedError

    def release(self) -> None:
        """Drop what refers back to this monitor, which would keep the whole run alive."""


class AtTheEnd(Monitor):
    """For a claim that only the end of a run decides: `partial(AtTheEnd, measure)`."""

    can_restart = True

    def __init__(self, measure: Callable[[Case, Simulation, Detail], Measurement], case: Case, detail: Detail) -> None:
        super().__init__(case, detail)
        self.measure = measure

    def conclude(self, simulation: Simulation) -> Measurement:
        return self.measure(self.case, simulation, self.detail)
