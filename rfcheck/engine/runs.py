"""Plays an algorithm many times, with no verdict."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rfcheck.algorithms import catalogue
from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.algorithms.state import count_lists
from rfcheck.arrays import Floats, Ints
from rfcheck.engine import lanes
from rfcheck.engine.executor import resumable, runs_per_unit, using
from rfcheck.engine.reference_engine import Reference
from rfcheck.engine.regret_sum import Regret, add_regret, blank_losses, total_regret
from rfcheck.engine.settings import DEFAULT_ETA, MOST_EPISODES, Settings, checked_settings
from rfcheck.engine.simulation import Simulation
from rfcheck.errors import InputError, whole_number
from rfcheck.mdp import specs
from rfcheck.mdp.limits import check_dense_tables, check_memory
from rfcheck.mdp.model import MDP
from rfcheck.mdp.successors import Successors, entry_rows
from rfcheck.native.fingerprint import Answers, snapshot
from rfcheck.native.vectors import LANES
from rfcheck.progress import track
from rfcheck.shadowing.fallback import falls_back
from rfcheck.shadowing.shadow import shadowing

_FEW_RUNS = 64
_REFERENCE_WORK_PER_STEP = 3e4
_BYTES_PER_ENDING = 2000  # beside its tables


class _RunJob(NamedTuple):
    algorithm: Algorithm
    mdp: MDP
    settings: Settings
    checkpoints: tuple[int, ...]
    sums_regret: bool


@dataclass(frozen=True)
class Ending:
    """What is kept of one run, at its end or at a checkpoint."""

    episodes: int
    stopped: bool
    counts: Successors
    policy: Ints
    outputs: dict[str, Floats]
    work: float
    regret: float = math.nan
    earlier: tuple["Ending", ...] = ()  # at each checkpoint


@dataclass(frozen=True)
class Runs:
    """What `run` returns. Each array has the run as its first axis.

    Attributes
    ----------
    mdp : MDP
        The model as played, with a random start made a fixed one.
    checkpoints : dict of int to Runs
        The same runs after each of these numbers of episodes. A run that stopped sooner is as it stopped.

    Examples
    --------
    >>> import rfcheck
    >>> runs = rfcheck.run("ucbvi", "riverswim:S=3,H=4", episodes=1000, runs=8, checkpoints=[10, 100])
    >>> runs.regret.shape, runs.checkpoints[10].counts.shape
    ((8,), (8, 4, 3, 2, 3))
    """

    algorithm: str
    mdp: MDP
    settings: Settings
    endings: tuple[Ending, ...]
    checkpoints: Mapping[int, "Runs"] = field(default_factory=dict)
    _replay: Callable[[], tuple[Ending, ...]] | None = field(default=None, compare=False)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_replay": None, **({"regret": self.regret} if self._replay else {})}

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
    def regret(self) -> Floats:
        """(runs,): the sum over episodes of V* − V^π, from the exact value of each policy played.

        For an agent whose policy is known only as it acts, it is the sum of V* − Q* over its steps, with the same mean.
        """
        if self.mdp.rewards is None:
            raise InputError(f"{self.mdp.name} has no rewards, so there is no regret.")
        return np.array([ending.regret for ending in (self._replay() if self._replay else self.endings)])

    @cached_property
    def counts(self) -> Ints:
        """(runs, H, S, A, S) transition counts."""
        H, S, A = self.mdp.H, self.mdp.S, self.mdp.A
        check_dense_tables(H, S, A, len(self.endings), "The counts of each run")
        table = np.zeros((len(self.endings), H * S * A, S), np.int64)
        for dense, ending in zip(table, self.endings, strict=True):
            dense[entry_rows(ending.counts), ending.counts.states] = ending.counts.probabilities
        return table.reshape(-1, H, S, A, S)


@falls_back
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
    checkpoints: Iterable[float] = (),
    resume: bool = False,
) -> Runs:
    """Play independent runs, with no verdict.

    Parameters
    ----------
    algorithm : Algorithm or str
    mdp : MDP or str
        A model, a SPEC such as ``"riverswim:S=5,H=5"``, or a file.
    episodes : int
        The budget K, 100,000 by default. An algorithm with a stopping rule is not told it, and by default has none.
    epsilon, delta : float
        What the algorithm is told. ε is 0.1 by default.
    runs, seed : int
        A run depends only on the seed and its own index.
    engine : {"auto", "exact", "batched", "reference"}
        ``auto`` is exact for short runs, and batched for long ones where it can be.
    workers : int
        By default, all cores.
    eta : float
        The share by which a count may grow in one batch.
    horizon : int
        For a file or an environment that has none.
    scheduler : str
        The address of a dask scheduler.
    checkpoints : list of int
        Also keep each run as it is after these numbers of episodes. A batch is cut short to end there.
    resume : bool
        Take up an interrupted job even though its code runs in Python, where not every change can be seen.

    Returns
    -------
    Runs

    Examples
    --------
    >>> import rfcheck
    >>> rfcheck.run("rf-express", "riverswim:S=3,H=3", epsilon=1.0, runs=2).stopped
    array([ True,  True])
    """
    algorithm, model = catalogue.resolve(algorithm), specs.resolve(mdp, horizon).with_fixed_start()
    settings = checked_settings(
        algorithm, model, episodes=episodes, epsilon=epsilon, delta=delta, seed=seed, engine=engine, eta=eta
    )
    count, marks = whole_number("runs", runs), _checked_marks(checkpoints, settings)
    _require_room(model, count * (1 + len(marks)))
    with using(workers, scheduler, resume), snapshot() as code:
        first = Simulation(algorithm, model, settings)
        in_python = settings.engine == "reference" or first.runs_in_python
        # Summing the regret would halve a rule's speed. Its runs can be played again, bit for bit, if that is wanted.
        can_wait = first.learner.whole_state is not None and not (in_python or marks or scheduler)
        job = _RunJob(algorithm, model, settings, marks, model.rewards is not None and not can_wait)
        endings = tuple(track(_endings(job, count, in_python), f"Running {algorithm.name}", count))
    at = partial(Runs, algorithm.name, model, settings)
    earlier = {mark: at(tuple(ending.earlier[i] for ending in endings)) for i, mark in enumerate(marks)}
    can_replay = can_wait and model.rewards is not None
    return at(endings, earlier, partial(_with_regret, job, count, workers, code) if can_replay else None)


def _checked_marks(checkpoints: Iterable[float], settings: Settings) -> tuple[int, ...]:
    if not isinstance(checkpoints, Iterable) or isinstance(checkpoints, str):
        raise InputError(f"checkpoints must be numbers of episodes, such as [100, 1000], not {checkpoints!r}.")
    whole = (round(k) if isinstance(k, float) and math.isfinite(k) else k for k in checkpoints)  # as from geomspace
    return tuple(sorted({whole_number("Each of the checkpoints", k, 0, settings.last_episode) for k in whole}))


def _require_room(mdp: MDP, endings: int) -> None:
    entries = len(mdp.lists.states) * mdp.H // mdp.lists.stages
    size = endings * (_BYTES_PER_ENDING + 8 * (3 * mdp.H * mdp.S * mdp.A + 2 * entries))
    check_memory(size, "Keeping these runs", "Ask for fewer runs or checkpoints.")


def _with_regret(job: _RunJob, count: int, workers: int | None, code: Answers) -> tuple[Ending, ...]:
    with using(workers), snapshot(code), shadowing((), is_repeat=True):
        return tuple(track(_endings(job._replace(sums_regret=True), count, False), "Summing the regret", count))


def _in_lanes(job: _RunJob, runs: int) -> bool:
    return not (job.sums_regret or job.checkpoints) and lanes.suits(job.algorithm, job.mdp, job.settings, runs)


def _endings(job: _RunJob, count: int, in_python: bool) -> Iterator[Ending]:
    done, size = 0, LANES if _in_lanes(job, count) else 1
    if size == 1 and count > _FEW_RUNS:  # the first few show how many make a unit
        first: list[Ending] = list(_play(job, range(_FEW_RUNS // 2), 1, in_python))
        yield from first
        done, size = len(first), runs_per_unit(first[0].work, count)
    yield from _play(job, range(done, count), size, in_python)


def _play(job: _RunJob, indices: range, size: int, in_python: bool) -> Iterator[Ending]:
    units = [(job, indices[first : first + size]) for first in range(0, len(indices), size)]
    return resumable(_unit, units, (Ending, Successors), holds_interpreter=in_python)


def _unit(job: _RunJob, indices: range) -> list[Ending]:
    if len(indices) <= LANES and _in_lanes(job, len(indices)):
        together = [Simulation(job.algorithm, job.mdp, job.settings, index) for index in indices]
        if lanes.advance_together(together, [()] * len(together)):
            return [_ending(played, math.nan) for played in together]
    return [_play_alone(job, index) for index in indices]


def _play_alone(job: _RunJob, index: int) -> Ending:
    regret, endings = Regret(losses=blank_losses(job.mdp)), []
    played: Reference | Simulation
    if job.settings.engine == "reference":
        played = Reference(job.algorithm, job.mdp, job.settings, index)
    else:
        monitors = [(add_regret, regret)] if job.sums_regret else []
        played = Simulation(job.algorithm, job.mdp, job.settings, index, monitors, marks=job.checkpoints)
    for mark in (*job.checkpoints, MOST_EPISODES):
        played.advance(mark)
        total = played.regret if isinstance(played, Reference) else total_regret(regret, played.run)
        endings.append(_ending(played, total if job.sums_regret else math.nan))
    return replace(endings[-1], earlier=tuple(endings[:-1]))


def _ending(played: Reference | Simulation, regret: float) -> Ending:
    played.refuse_nan()
    data, out = played.data, played.out
    outputs = {name: np.array(getattr(out, name)) for name in sorted(played.algorithm.outputs - {"stop"})}
    work = data.work + _REFERENCE_WORK_PER_STEP * data.episodes * data.H * isinstance(played, Reference)
    return Ending(data.episodes, played.stopped, count_lists(data), out.policy.copy(), outputs, work, regret)
