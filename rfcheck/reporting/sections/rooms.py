"""The rooms figure of Ménard et al. (2021), Appendix G: how fast a 1/n and a 1/√n bonus spread over a grid."""

from collections.abc import Iterator
from functools import partial
from typing import Literal

import numpy as np
from scipy import special

from rfcheck.algorithms import as_plotted
from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.arrays import Floats
from rfcheck.checking.stored import Record
from rfcheck.engine.executor import spread, using
from rfcheck.engine.settings import Settings, checked_settings
from rfcheck.engine.simulation import Simulation
from rfcheck.errors import whole_number
from rfcheck.mdp import families
from rfcheck.mdp.families.grids import floor_plan
from rfcheck.mdp.model import MDP
from rfcheck.mdp.successors import entry_rows
from rfcheck.progress import track
from rfcheck.reporting.document import Block, Canvas, Figure, Paragraph, Table
from rfcheck.reporting.section import Scope, Section, SectionTask
from rfcheck.reporting.wording import number

EPISODES = 20_000
RUNS = 4
_CHECKPOINTS = 100


class Spread(Record):
    """One algorithm's means over runs, at each checkpoint."""

    algorithm: str
    visited: tuple[float, ...]
    entropy: tuple[float, ...]  # in bits, of the visits to each state over all stages
    visits: tuple[int, ...]  # to each state, in the first run


class Rooms(Record):
    format: Literal["rfcheck-rooms"] = "rfcheck-rooms"
    format_version: int = 1
    seed: int
    runs: int
    horizon: int
    states: int
    reachable: int
    episodes: tuple[int, ...]
    spreads: tuple[Spread, ...]


def reproduce_rooms(*, episodes: int = EPISODES, runs: int = RUNS, seed: int = 0, workers: int | None = None) -> Rooms:
    """Run the rooms experiment of Ménard et al. (2021), Appendix G, on the exact engine with the authors' settings.

    Parameters
    ----------
    episodes, runs, seed, workers : int

    Returns
    -------
    Rooms
        `spreads` has each algorithm's mean `visited` states and `entropy`, after each of `episodes`.

    Examples
    --------
    >>> import rfcheck
    >>> rfcheck.reproduce_rooms(episodes=100, runs=1).reachable
    243
    """
    episodes, runs, mdp = whole_number("episodes", episodes), whole_number("runs", runs), families.rooms()
    marks = sorted({max(episodes * mark // _CHECKPOINTS, 1) for mark in range(1, _CHECKPOINTS + 1)})
    settings = checked_settings(as_plotted.ROOMS[0], mdp, episodes=episodes, seed=seed, engine="exact")
    tasks = [(algorithm, mdp, settings, index, marks) for algorithm in as_plotted.ROOMS for index in range(runs)]
    with using(workers):
        visits = np.array(list(track(spread(_visits, tasks), "Exploring the rooms", len(tasks))))
    spreads = map(_spread, as_plotted.ROOMS, visits.reshape(-1, runs, len(marks), mdp.S))
    return Rooms(
        seed=settings.seed,
        runs=runs,
        horizon=mdp.H,
        states=mdp.S,
        reachable=_reachable(mdp),
        episodes=tuple(marks),
        spreads=tuple(spreads),
    )


def _visits(algorithm: Algorithm, mdp: MDP, settings: Settings, index: int, marks: list[int]) -> list[Floats]:
    simulation, visits = Simulation(algorithm, mdp, settings, index), []
    for mark in marks:
        simulation.advance(mark)
        visits.append(simulation.data.visits.sum(axis=0).sum(axis=1))
    return visits


def _spread(algorithm: Algorithm, visits: Floats) -> Spread:
    """From (runs, checkpoints, states) visits."""
    entropy = special.entr(visits / visits.sum(axis=2, keepdims=True)).sum(axis=2) / np.log(2)
    return Spread(
        algorithm=algorithm.name,
        visited=(visits > 0).sum(axis=2).mean(axis=0).tolist(),
        entropy=entropy.mean(axis=0).tolist(),
        visits=visits[0, -1].astype(int).tolist(),
    )


def _reachable(mdp: MDP) -> int:
    """The states in which some policy acts, in a stationary model."""
    sources, reached = entry_rows(mdp.lists) // mdp.A, mdp.start_distribution > 0
    for _ in range(mdp.H - 1):
        reached[mdp.lists.states[reached[sources]]] = True
    return int(reached.sum())


def blocks(record: Rooms) -> Iterator[Block]:
    yield Paragraph(
        f"The figure of Ménard et al. (2021), Appendix G, on 15 rooms: {record.states} states, of which "
        f"{record.reachable} can be reached within H = {record.horizon}. Its authors switch off the cap at H. As "
        "printed, every W stays at that cap for this long, and with random ties the algorithm walks at random."
    )
    runs = f"as means of {record.runs} exact runs" if record.runs > 1 else "in one exact run"
    yield Figure("rooms", f"Entropy of the visits to states, and states visited, {runs}.", partial(_lines, record))
    marks = sorted({max(len(record.episodes) // 4 - 1, 0), len(record.episodes) - 1})
    columns = ("algorithm", *(f"visited after {record.episodes[mark]:,}" for mark in marks), "final entropy (bits)")
    rows = [
        (one.algorithm, *(number(one.visited[mark], 4) for mark in marks), f"{one.entropy[-1]:.2f}")
        for one in record.spreads
    ]
    yield Table(columns, rows)
    sentence = "Visits to each cell in one run, on a shared logarithmic scale. Darker is more, and grey is none."
    yield Figure("rooms-visits", sentence, partial(_maps, record), 2.0)


def _lines(record: Rooms, canvas: Canvas) -> None:
    entropy, visited = canvas.subplots(1, 2)
    for one in record.spreads:
        entropy.plot(record.episodes, one.entropy, label=one.algorithm)
        visited.plot(record.episodes, one.visited)
    visited.axhline(record.reachable, color="#999999", linestyle=":")
    entropy.set(xlabel="episodes", ylabel="entropy (bits)")
    visited.set(xlabel="episodes", ylabel="states visited")
    for axes in (entropy, visited):
        axes.locator_params("x", nbins=4)
    canvas.legend(loc="outside lower center", ncols=len(record.spreads))


def _maps(record: Rooms, canvas: Canvas) -> None:
    plan, most = floor_plan(), max(max(one.visits) for one in record.spreads)
    for axes, one in zip(canvas.subplots(1, len(record.spreads)), record.spreads, strict=True):
        picture = np.zeros(plan.shape)
        picture[plan] = one.visits
        axes.imshow(np.ma.masked_where(~plan, plan), cmap="Greys", vmin=0, vmax=6, interpolation="none")
        visits = np.ma.masked_equal(picture, 0)
        axes.imshow(visits, cmap="YlGnBu", norm="log", vmin=1, vmax=max(most, 2), interpolation="none")
        axes.set_title(one.algorithm)
        axes.set_axis_off()


def tasks(scope: Scope) -> Iterator[SectionTask]:
    episodes, runs = max(int(EPISODES * min(scope.effort, 1)), 1), max(round(scope.effort), 1)
    yield SectionTask(10, partial(reproduce_rooms, episodes=episodes, runs=runs, seed=scope.seed))


SECTIONS = (
    Section(
        id="rooms",
        title="Exploring the rooms",
        position=70,
        tasks=tasks,
        blocks=lambda report: blocks(report.sections["rooms"]),
    ),
)
