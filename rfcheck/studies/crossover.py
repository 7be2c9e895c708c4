"""From which horizon RF-Express stops sooner than RF-UCRL, on the model whose rows are all uniform."""

import math
from types import ModuleType

import numpy as np
from scipy import optimize

from rfcheck.algorithms import rf_express, rf_ucrl
from rfcheck.algorithms.context import PlainContext
from rfcheck.checking.request import LARGEST_ETA
from rfcheck.checking.stored import Record
from rfcheck.engine.settings import DEFAULT_ETA, Settings
from rfcheck.engine.simulation import Simulation
from rfcheck.mdp.model import MDP

_RIVALS = (rf_express, rf_ucrl)
_EPSILON = 1.0  # the largest that RF-Express's theorem allows
# With one action and so large an ε, runs on both sides of the crossing end within 2⁵³ episodes.
_LOOSE_EPSILON = 50.0
_EITHER_SIDE = 1.25
_NEARLY_THERE = 1.5


class Duel(Record):
    """Stopping times, RF-Express's first. `measured` is None where a run could not reach its stop."""

    sizes: tuple[int, int, int]  # (S, A, H)
    epsilon: float
    computed: tuple[float, float]
    measured: tuple[float, float] | None = None


class Crossover(Record):
    short: tuple[Duel, ...]  # at horizons that two actions can reach
    crossings: tuple[Duel, ...]  # computed: the first horizon at which RF-Express is ahead, for several S
    long: tuple[Duel, ...]  # on both sides of a crossing, with one action


def crossover(*, delta: float = 0.1, seed: int = 0, effort: float = 1.0) -> Crossover:
    """Even counts give each stopping time in closed form. Runs test that form, at short horizons and at a crossing."""
    horizons = 2 ** np.arange(1, max(5 + int(math.log(effort, 4)), 2) + 1)
    around = first_horizon_ahead(2, 1, _LOOSE_EPSILON, delta)
    sides = (round(around / _EITHER_SIDE), round(around * _EITHER_SIDE)) if effort >= 1 else ()
    return Crossover(
        short=tuple(duel(2, 2, int(H), _EPSILON, delta, seed) for H in horizons),
        crossings=tuple(duel(S, 2, first_horizon_ahead(S, 2, _EPSILON, delta), _EPSILON, delta) for S in (2, 10, 100)),
        long=tuple(duel(2, 1, H, _LOOSE_EPSILON, delta, seed) for H in sides),
    )


def duel(S: int, A: int, H: int, epsilon: float, delta: float, seed: int | None = None) -> Duel:
    """Both computed stopping times and, given a seed, both measured ones."""
    computed = [even_stopping_time(rival, S, A, H, epsilon, delta) for rival in _RIVALS]
    measured = None
    if seed is not None:
        mdp = MDP.from_arrays(np.full((S, A, S), 1 / S), np.zeros((S, A)), horizon=H, layout="sas")
        settings = Settings("batched", delta, seed, epsilon=epsilon, eta=LARGEST_ETA)
        times = [_measured(rival, mdp, settings) for rival in _RIVALS]
        measured = None if None in times else times
    return Duel.model_validate({"sizes": (S, A, H), "epsilon": epsilon, "computed": computed, "measured": measured})


def even_stopping_time(rival: ModuleType, S: int, A: int, H: int, epsilon: float, delta: float) -> float:
    """τ if every pair that can be reached at a stage has the same count, and no cap binds at the stop."""
    stages = np.arange(H)

    def bonus(n: float, h: object) -> np.ndarray:
        fields = {"S": S, "A": A, "H": H, "delta": delta, "n": n, "h": h}
        return rival.bonus(PlainContext(**fields, beta=rival.beta(PlainContext(**fields))))

    def excess(log_episodes: float) -> float:
        c, per_action = PlainContext(H=H), math.exp(log_episodes) / A
        w = bonus(per_action, 0) + (rival.growth(c) ** stages[1:] * bonus(per_action / S, stages[1:])).sum()
        return rival.bound(w, c) - epsilon / 2

    return math.exp(optimize.brentq(excess, -50, 200))


def first_horizon_ahead(S: int, A: int, epsilon: float, delta: float) -> int:
    """The least H at which RF-Express's computed stopping time is the smaller."""
    behind, ahead = 2, 4
    while not _is_ahead(S, A, ahead, epsilon, delta):
        behind, ahead = ahead, 2 * ahead
    while ahead - behind > 1:
        middle = (behind + ahead) // 2
        behind, ahead = (behind, middle) if _is_ahead(S, A, middle, epsilon, delta) else (middle, ahead)
    return ahead


def _is_ahead(S: int, A: int, H: int, epsilon: float, delta: float) -> bool:
    express, ucrl = duel(S, A, H, epsilon, delta).computed
    return express < ucrl


def _measured(rival: ModuleType, mdp: MDP, settings: Settings) -> float | None:
    """Long batches until the stop is near, and then short ones, so that the last does not overshoot it."""
    simulation = Simulation(rival.BUILT_IN[0], mdp, settings)
    while not simulation.ended and simulation.out.error_bound > _NEARLY_THERE * simulation.data.epsilon / 2:
        simulation.advance(int(1.1 * simulation.data.episodes) + 1)
    simulation.run.eta = 2 * DEFAULT_ETA
    simulation.advance()
    return simulation.data.episodes if simulation.stopped else None
