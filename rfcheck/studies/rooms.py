"""The rooms figure of Ménard et al. (2021), Appendix G: how fast a 1/n and a 1/√n bonus spread over a grid."""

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
from rfcheck.mdp.model import MDP
from rfcheck.mdp.successors import entry_rows
from rfcheck.progress import track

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
    """States visited and their entropy against episodes, on the exact engine, with the authors' settings."""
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
