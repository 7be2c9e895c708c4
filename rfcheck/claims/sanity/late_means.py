"""Where an algorithm stands late in a run of K episodes: means over the second half, and so over its own draws."""

import math
from typing import NamedTuple

import numpy as np

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.arrays import Floats
from rfcheck.engine.regret_sum import Losses, blank_losses, gaps, policy_loss
from rfcheck.engine.settings import Settings
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run
from rfcheck.jit import kernel
from rfcheck.mdp.model import MDP
from rfcheck.native.fingerprint import once_per_job
from rfcheck.native.structs import Struct

_EPISODES_TO_SHOW_DRAWS = 128
_SEEDS_TO_SHOW_DRAWS = 3


class LateMeans(NamedTuple):
    """NaN where the algorithm has no such output."""

    excess: float  # the positive part of V̂ − V* at the start
    distance: float  # |V̂ − V*| there
    error_bound: float
    loss: float  # of the recommended policy, or else of the one played
    is_whole: bool  # the run played all K episodes
    stopped: bool
    work: float


class LateSums(Struct):
    losses: Losses
    first: int
    recommends: bool
    episodes: float = 0.0
    excess: float = 0.0
    distance: float = 0.0
    error_bound: float = 0.0
    loss: float = 0.0


@kernel
def step(sums: LateSums, run: Run) -> None:
    weight = min(run.batch, run.data.episodes + run.batch - sums.first)
    if run.may_stop and run.out.stop:  # what it stopped with stands for ever
        weight, sums.episodes, sums.excess, sums.distance, sums.error_bound, sums.loss = 1, 0.0, 0.0, 0.0, 0.0, 0.0
    if weight <= 0:
        return
    start, out = run.data.start, run.out
    excess = out.upper[0, start] - run.true_model.optimal[0, start]
    sums.episodes += weight
    sums.excess += weight * (0.0 if excess < 0 else excess)
    sums.distance += weight * abs(excess)
    sums.error_bound += weight * out.error_bound
    if not math.isnan(sums.loss):
        policy, open_choice = (out.recommendation, 0.0) if sums.recommends else (out.policy, math.nan)
        sums.loss += weight * policy_loss(sums.losses, run, policy, open_choice)


def late_means(algorithm: Algorithm, mdp: MDP, settings: Settings, index: int, K: int) -> LateMeans:
    """Of a fresh run. The algorithm is told this K, so that terms such as 1/√K vanish as they should."""
    return _played(algorithm, mdp, settings, index, K)[0]


def _played(algorithm: Algorithm, mdp: MDP, settings: Settings, index: int, K: int) -> tuple[LateMeans, Simulation]:
    settings = settings.but(limit=K, episodes=None if algorithm.stops else K)
    sums = blank_sums(algorithm, mdp, K // 2)
    simulation = Simulation(algorithm, mdp, settings, index, [(step, sums)])
    simulation.advance(K // 2)
    early_visits = simulation.data.visits.copy()
    simulation.advance()
    simulation.refuse_nan()
    return means_of(sums, simulation, early_visits), simulation


def blank_sums(algorithm: Algorithm, mdp: MDP, first: int) -> LateSums:
    return LateSums(losses=blank_losses(mdp), first=first, recommends="recommendation" in algorithm.outputs)


def means_of(sums: LateSums, simulation: Simulation, early_visits: Floats) -> LateMeans:
    """Of a run that has ended. `early_visits` are its counts as the sums began."""
    data = simulation.data
    count, loss = sums.episodes or math.nan, sums.loss
    if math.isnan(loss):  # the policy is known only as it is played
        loss = float(((data.visits - early_visits) * gaps(simulation.run)).sum())
    return LateMeans(
        excess=sums.excess / count,
        distance=sums.distance / count,
        error_bound=sums.error_bound / count,
        loss=loss / count,
        is_whole=data.episodes == simulation.settings.last_episode,
        stopped=simulation.stopped,
        work=data.work,
    )


@once_per_job
def is_deterministic(algorithm: Algorithm, mdp: MDP, settings: Settings) -> bool:
    """Whether neither the model nor the algorithm draws anything, so that all runs are one."""
    if algorithm.randomised or mdp.noisy_rewards or (np.diff(mdp.lists.offsets) > 1).any():
        return False
    runs = (_played(algorithm, mdp, settings, index, _EPISODES_TO_SHOW_DRAWS) for index in range(_SEEDS_TO_SHOW_DRAWS))
    return len({(repr(means[:4]), simulation.data.visits.tobytes()) for means, simulation in runs}) == 1
