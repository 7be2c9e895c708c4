"""Plays an algorithm many times, with no verdict."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rfcheck.algorithms import catalogue
from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.algorithms.state import count_lists
from rfcheck.arrays import Floats, Ints
from rfcheck.engine import lanes
from rfcheck.engine.executor import resumable, runs_per_unit, using
from rfcheck.engine.reference import Reference
from rfcheck.engine.settings import DEFAULT_ETA, Settings, checked_settings
from rfcheck.engine.simulation import Simulation
from rfcheck.errors import whole_number
from rfcheck.mdp import specs
from rfcheck.mdp.model import MDP
from rfcheck.mdp.successors import Successors, entry_rows
from rfcheck.native.vectors import LANES
from rfcheck.progress import track

_FEW_RUNS = 64
_REFERENCE_WORK_PER_STEP = 3e4


@dataclass(frozen=True)
class Ending:
    """What is kept of one run."""

    episodes: int
    stopped: bool
    counts: Successors
    policy: Ints
    outputs: dict[str, Floats]
    work: float


@dataclass(frozen=True)
class Runs:
    """The ends of several runs. `mdp` is the model as played, with a random start made a fixed one."""

    algorithm: str
    mdp: MDP
    settings: Settings
    endings: tuple[Ending, ...]

    def __repr__(self) -> str:
        return f"Runs({len(self.endings)} of {self.algorithm} on {self.mdp.name}; {self.settings.describe_engine()})"

    @property
    def engine(self) -> str:
        return self.settings.engine

    @property
    def eta(self) -> float | None:
        return self.settings.eta

    @property
    def episodes(self) -> Ints:
        return np.array([ending.episodes for ending in self.endings], np.int64)

    @property
    def stopped(self) -> NDArray[np.bool_]:
        """Whether the algorithm's own rule ended each run."""
        return np.array([ending.stopped for ending in self.endings])

    @property
    def policy(self) -> Ints:
        """(runs, H, S): the policy that each run would play next, with −1 where it is randomised."""
        return np.array([ending.policy for ending in self.endings])

    @property
    def outputs(self) -> dict[str, Floats]:
        """The algorithm's named outputs at the end, each with the run as its first axis."""
        return {name: np.array([ending.outputs[name] for ending in self.endings]) for name in self.endings[0].outputs}

    @cached_property
    def counts(self) -> Ints:
        """(runs, H, S, A, S) transition counts."""
        H, S, A = self.mdp.H, self.mdp.S, self.mdp.A
        table = np.zeros((len(self.endings), H * S * A, S), np.int64)
        for dense, ending in zip(table, self.endings, strict=True):
            dense[entry_rows(ending.counts), ending.counts.states] = ending.counts.probabilities
        return table.reshape(-1, H, S, A, S)


def run(
    algorithm: Algorithm | str,
    mdp: MDP | str,
    episodes: int | None = None,
    epsilon: float | None = None,
    delta: float = 0.1,
    runs: int = 1,
    seed: int = 0,
    engine: str = "auto",
    workers: int | None = None,
    *,
    eta: float = DEFAULT_ETA,
    horizon: int | None = None,
    scheduler: str | None = None,
) -> Runs:
    """Play `runs` independent runs.

    An algorithm with a stopping rule plays until it stops (ε is 0.1 unless given) or `episodes` are up. Any other
    plays `episodes`, 100,000 unless given. `auto` is exact for short runs, and batched for long ones where it can be.
    """
    algorithm, model = catalogue.resolve(algorithm), specs.resolve(mdp, horizon).with_fixed_start()
    settings = checked_settings(
        algorithm, model, episodes=episodes, epsilon=epsilon, delta=delta, seed=seed, engine=engine, eta=eta
    )
    count, job = whole_number("runs", runs), (algorithm, model, settings)
    with using(workers, scheduler):
        endings = tuple(track(_endings(job, count), f"Running {algorithm.name}", count))
    return Runs(algorithm.name, model, settings, endings)


def _endings(job: tuple[Algorithm, MDP, Settings], count: int) -> Iterator[Ending]:
    in_python, in_lanes = job[2].engine == "reference" or Simulation(*job).runs_in_python, lanes.suits(*job, count)
    done, size = 0, LANES if in_lanes else 1
    if not in_lanes and count > _FEW_RUNS:  # the first few show how many make a unit
        first: list[Ending] = list(_played(job, range(_FEW_RUNS // 2), 1, in_python))
        yield from first
        done, size = len(first), runs_per_unit(first[0].work)
    yield from _played(job, range(done, count), size, in_python)


def _played(job: tuple[Algorithm, MDP, Settings], indices: range, size: int, in_python: bool) -> Iterator[Ending]:
    units = [(*job, indices[first : first + size]) for first in range(0, len(indices), size)]
    return resumable(_unit, units, (Ending, Successors), holds_interpreter=in_python)


def _unit(algorithm: Algorithm, mdp: MDP, settings: Settings, indices: range) -> list[Ending]:
    if len(indices) <= LANES and lanes.suits(algorithm, mdp, settings, len(indices)):
        together = [Simulation(algorithm, mdp, settings, index) for index in indices]
        if lanes.advance_together(together, [()] * len(together)):
            return [_ending(played) for played in together]
    engine = Reference if settings.engine == "reference" else Simulation
    return [_ending(engine(algorithm, mdp, settings, index)) for index in indices]


def _ending(played: Reference | Simulation) -> Ending:
    played.advance()
    played.refuse_nan()
    data, out = played.data, played.out
    outputs = {name: np.array(getattr(out, name)) for name in sorted(played.algorithm.outputs - {"stop"})}
    work = data.work + _REFERENCE_WORK_PER_STEP * data.episodes * data.H * isinstance(played, Reference)
    return Ending(data.episodes, played.stopped, count_lists(data), out.policy, outputs, work)
