"""Predicts how often a claim fails on a family's model, from one pair's bad luck times the number of pairs.

The algorithm is fed counts that lie a chosen distance from the truth, and its outputs show where the boundary is.
A rule is told the large sizes on a small model. Other code gets the real model, of which only a few states are fed.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rfcheck import tolerances
from rfcheck.arrays import Floats, Ints
from rfcheck.checking.request import LARGEST_ETA, Request
from rfcheck.checking.search import chances, families
from rfcheck.checking.search.families import DEAD, FIRST_FORK, PAYING, START
from rfcheck.checking.search.feeding import SKIP, Readings, Routes, feed
from rfcheck.checking.search.probes import LONGEST, Probe
from rfcheck.claims.catalogue import Assertion
from rfcheck.engine.simulation import Simulation
from rfcheck.mdp.families.moves import Moves
from rfcheck.mdp.model import MDP

_LEVELS = np.array([0.0, 2.0, 3.0, 4.0, 5.5, 8.0, 16.0])  # in standard deviations
_TOLD_TIMES, _REAL_TIMES = 32, 16
_FED_STAGES = 3
_ETA_WITH_CHOICES = 0.03  # coarser batches leave the actions' counts uneven, and the bound follows the least
_UNREACHED = 1e-12  # an ε at which nothing stops
_MOST_DENSE_ENTRIES = 2e6
# The work of a run: its start and each cell's share of that; each batch's scan of a cell, and its draws at a live one.
START_WORK, _CELL_WORK, _SCAN_WORK, _DRAW_WORK, _ORACLE_WORK = 6e5, 150.0, 8.0, 130.0, 3e6

Point = Mapping[str, float]


class Prediction(NamedTuple):
    probe: Probe
    log_failures: float  # of their expected number in a run. Below −200 it only says which way is closer
    allowed: float  # the failure probability that the claim allows
    run_work: float


class OutOfReach(Exception):
    """The point lies outside the hypotheses, or costs too much. A lower `excess` is nearer."""

    def __init__(self, excess: float = 1.0) -> None:
        self.excess = excess


@dataclass
class Bench:
    """Where one claim of one algorithm is measured."""

    request: Request
    assertion: Assertion
    most_run_work: float  # of a real run, for it to be confirmed
    most_feed_work: float
    spent: float = 0.0

    @property
    def is_told(self) -> bool:
        return self.request.algorithm.takes_told_sizes and self.request.algorithm.batchable

    def eta(self, probe: Probe) -> float:
        return (probe.eta or LARGEST_ETA) if self.request.is_batched(self.assertion) else 0.0

    def batches(self, probe: Probe, episodes: float) -> float:
        """Each plays one action, and lets counts grow by a share η. Choices are confirmed at a third of that."""
        (S, A, _), eta = probe.sizes, self.eta(probe)
        return (
            min(episodes, (3 * A if A > 1 else 1) * (1 + math.log(1 + episodes / A) + math.log(S)) / eta)
            if eta
            else episodes
        )

    def budget(self, episodes: float) -> int:
        return self.request.episodes or int(_round(min(max(episodes, 1), LONGEST)))

    def read(
        self,
        probe: Probe,
        sizes: tuple[int, int],
        live: float,
        routes: Callable[[], Routes],
        counts: Floats,
        episodes: Floats,
        output: str = "upper",
        places: Ints | None = None,
    ) -> tuple[Readings, Simulation, float, float]:
        """Feed the counts. Also gives the failure probability allowed, and the work of one replanning of a real run.

        The real model has these (S, A), and `live` cells are played in a batch.
        """
        (S, A), H, guarantee = sizes, probe.numbers["H"], self.assertion.guarantee
        engine = H * S * A * _SCAN_WORK + live * (_DRAW_WORK if self.eta(probe) else 0)
        least = H * S * A * _CELL_WORK + engine * self.batches(
            probe, episodes[-1] if probe.epsilon == _UNREACHED else 1
        )
        excess = max(least / self.most_run_work, counts.size * H / self.most_feed_work)
        if not self.is_told:
            excess = max(excess, H * S * A * S / _MOST_DENSE_ENTRIES)
        if not self.request.algorithm.batchable:
            excess = max(excess, counts[-1].sum() * H * 50 / self.most_feed_work)
        if excess > 1:
            raise OutOfReach(excess)
        fed = routes()
        reads_model = guarantee.applies or callable(guarantee.failure) or callable(guarantee.delta)
        if (case := probe.case(self.request, self.assertion, None if reads_model else fed.mdp)) is None:
            raise OutOfReach
        settings = case.settings.but(engine="exact", eta=None, told=sizes if self.is_told else None)
        simulation = Simulation(case.algorithm, fed.mdp, settings)
        before, table = simulation.data.work, getattr(simulation.out, output)
        places = np.zeros(0, np.int64) if places is None else places
        readings = feed(simulation, fed, counts, episodes, table, places, before + self.most_feed_work)
        work = simulation.data.work - before
        self.spent += work
        if len(readings.values) < 2:
            raise OutOfReach
        replans = len(readings.values) if case.algorithm.batchable else simulation.data.episodes
        return readings, simulation, case.allowed_failure, engine + work / max(replans, 1)

    def run_work(self, probe: Probe, episodes: float, replan_work: float) -> float:
        S, A, H = probe.sizes
        return START_WORK + H * S * A * _CELL_WORK + self.batches(probe, episodes) * replan_work

    def grid(self, last: float) -> Floats:
        """Rising counts from 0. Code with a state of its own often acts at doublings, so it is seen on both sides."""
        algorithm, last = self.request.algorithm, max(last, 1)
        if algorithm.count_based:
            counts = last ** np.linspace(0, 1, _TOLD_TIMES if self.is_told else _REAL_TIMES)
        else:
            counts = (2.0 ** np.arange(math.log2(last) + 1)[:, None] * [1, 1, 1.4, 1.7] - [1, 0, 0, 0]).clip(0, last)
        return np.unique(np.append(counts.round(), 0))


def _round(value: float) -> float:
    return float(f"{value:.2g}")


def _split(odds: float) -> float:
    return _round(odds / (1 + odds)) if odds < 1 else round(1 - _round(1 / (1 + odds)), 14)


# Optimism and pessimism


def predict_forks(bench: Bench, point: Point, *, output: str, noise: bool) -> Prediction:
    """The output `upper` or `q_upper` falls below the truth at some fork; or `lower` or `q_lower` rises above it."""
    algorithm, is_upper = bench.request.algorithm, "upper" in output
    H, width, depth = int(_round(point["H"])), int(_round(point["width"])), round(point.get("depth", 1))
    rare, q = _round(point["rarity"] / width / depth), _split(point["odds"])
    total, last = algorithm.total_reward or math.inf, H - 2 + noise
    numbers = {"H": H, "width": width, "rare": rare, "split": q if is_upper else round(1 - q, 14)}
    numbers |= {"depth": depth} if depth > 1 else {}
    numbers |= {"noise": True} if noise else {}
    numbers |= {"once": True} if total <= 1 or (noise and total < H) else {}
    probe = Probe("forks", numbers, bench.budget(point["visits"] / rare), _UNREACHED, _round(point["delta"]))

    reach = min(last, 2 * depth - 1)
    stages = np.unique(np.linspace(1, reach, _FED_STAGES).round().astype(int))
    left = (1 - 1 / depth) ** np.append(0, stages)  # the share of episodes still at the start
    first = bench.grid(math.floor(probe.episodes * rare))
    n = np.floor(first[:, None] * (1 - 1 / depth) ** (stages - 1))  # (times, stages)
    k = chances.count_at_level(n[..., None], q, _LEVELS)
    episodes = np.minimum(np.floor(first / rare), probe.episodes)
    # The forks that are not fed would send half of their episodes to each end as well.
    unfed = width - len(_LEVELS) if algorithm.batchable else 0
    common = np.floor(episodes[:, None] * -np.diff(left) * max(1 - (width - unfed) * rare * depth, 0) / 2)
    paying = k if is_upper else n[..., None] - k
    counts = np.concatenate([paying, n[..., None] - paying, common[..., None].repeat(2, axis=2)], axis=2)

    forks = len(_LEVELS) if bench.is_told else width
    pay = min(1.0, total if "once" in numbers else total / (H - 1))
    readings, _, allowed, replan_work = bench.read(
        probe,
        (FIRST_FORK + width, 1),
        2 * H + width * reach * min(1, first[-1]),
        lambda: _fork_routes(H, forks, tuple(stages), pay, "once" in numbers, noise),
        counts.reshape(len(n), -1),
        episodes,
        output,
        (stages[:, None] * (FIRST_FORK + forks) + FIRST_FORK + np.arange(len(_LEVELS))).ravel(),
    )
    prize = 1.0 if noise else pay * (1 if "once" in numbers else H - 1 - stages[:, None])
    margins = readings.values.reshape(-1, *k.shape[1:]) - numbers["split"] * prize
    margins = (margins if is_upper else -margins)[1:] + 2 * tolerances.VALUE
    n, k = np.maximum(n[1 : len(margins) + 1], 1), k[1 : len(margins) + 1]
    crossings = chances.ever_crossing(n, chances.binomial_tail(n, q, _boundary(k, margins)), bench.eta(probe))
    log_failures = math.log(width * reach / len(stages)) + np.logaddexp.reduce(crossings)
    if log_failures < -200:
        log_failures = -200 - 100 * float(np.clip(margins[..., -1] / np.abs(margins[..., 0]), 0, 1).min())
    return Prediction(probe, log_failures, allowed, bench.run_work(probe, probe.episodes, replan_work))


def _boundary(k: Floats, margins: Floats) -> Floats:
    """The largest count with a negative margin, or −1, from the margins at falling counts along the last axis.

    A margin that has not moved may be a running minimum. It then says nothing of the counts of this time.
    """
    margins = np.nan_to_num(margins, nan=1e30, posinf=1e30, neginf=-1e30)
    frozen = np.zeros(margins.shape, bool)
    frozen[1:] = (margins[1:] == margins[:-1]) & (k[1:] > k[:-1])
    below = (margins < 0).argmax(axis=-1)
    rows = tuple(np.indices(below.shape))
    at, above, higher = ((*rows, np.maximum(below - step, 0)) for step in range(3))
    inner = margins[above] - margins[at]
    outer = (margins[higher] - margins[above]) * (k[above] - k[at]) / np.maximum(k[higher] - k[above], 1)
    fall = np.where(frozen[at], np.minimum(np.maximum(outer, margins[above]), inner), inner)
    between = np.ceil(k[above] - (k[above] - k[at]) * margins[above] / np.maximum(fall, 1e-300)) - 1
    count = np.where(below > 0, np.maximum(between, k[at]), k[at])
    return np.where((margins[at] < 0) & ~(frozen[at] & frozen[above]), count, -1)


@lru_cache(maxsize=256)
def _fork_routes(H: int, width: int, stages: tuple[int, ...], pay: float, once: bool, noise: bool) -> Routes:
    """For each fed stage: each level's lucky route, each level's unlucky one, and the two common ones."""
    mdp = families.forks(H, 1, width, depth=2, rare=0.1 / width, once=once, noise=noise)
    mdp = mdp.with_rewards(mdp.required_rewards() * pay)
    levels = len(_LEVELS)
    states, rewards = (
        np.full((len(stages), 2 * levels + 2, H + 1), DEAD),
        np.full((len(stages), 2 * levels + 2, H), np.nan),
    )
    for path, reward, h in zip(states, rewards, stages, strict=True):
        path[:, :h] = START
        path[:-2, h] = FIRST_FORK + np.arange(2 * levels) % levels
        path[-2, h : h + 1 if once else None] = PAYING
        if noise:
            reward[:-2, h] = np.arange(2 * levels) < levels
        else:
            path[:levels, h + 1 : h + 2 if once else None] = PAYING
    states = states.reshape(-1, H + 1)
    return Routes.through(mdp, states, np.zeros(len(states), int), rewards.reshape(-1, H))


# The reward-free claims


def predict_fan(bench: Bench, point: Point, *, at_stop: bool) -> Prediction:
    """One row's error in total variation, kept for H − 1 stages, passes the error bound; or ε, at the stop.

    The row is even over many states, or else a coin. At the stop, a safe action whose reward lies between the row's
    true and estimated values turns that error into a planning gap.
    """
    algorithm, is_coin = bench.request.algorithm, "odds" in point
    H, cells, A = int(_round(point["H"])), 2 if is_coin else int(_round(point["width"])) + 1, round(point.get("A", 1))
    rows, A = A, A + at_stop
    q, apart = _split(point["odds"]) if is_coin else 1 / cells, algorithm.stationary_only and H > 2
    numbers = {"H": H, "A": A, "width": cells - 1, "rare": q if is_coin else 1 - q}
    numbers |= ({"safe": True} if at_stop else {}) | ({"apart": True} if apart else {})
    epsilon = bench.request.epsilon or _round(point["epsilon"]) if at_stop else _UNREACHED
    probe = Probe("fan", numbers, bench.budget(point.get("visits", LONGEST) * A), epsilon, _round(point["delta"]))
    probe = replace(probe, eta=_ETA_WITH_CHOICES) if A > 1 else probe

    n = bench.grid(probe.episodes // A)
    ends, actions = (2, 1) if bench.is_told else (cells, A)
    if is_coin:
        k = chances.count_at_level(n, q, point["level"])
        arrivals = np.column_stack([k, n - k])
    else:
        arrivals = (n[:, None] + np.arange(ends)[::-1]) // ends
    later = np.floor(arrivals * (rows / A) * (ends / cells))
    counts = np.tile(np.hstack([arrivals, later]), actions) if algorithm.batchable else arrivals
    if at_stop and not bench.is_told:  # the safe action's row, and its state
        counts = np.hstack([counts[:, : -2 * ends], 0 * arrivals, later, n[:, None], np.repeat(n[:, None] // A, A, 1)])
    readings, simulation, allowed, replan_work = bench.read(
        probe,
        (cells + apart + at_stop, A),
        cells * H,
        lambda: _fan_routes(H, ends, actions, apart, at_stop and not bench.is_told, algorithm.batchable),
        counts,
        n * A,
    )
    bounds = readings.error_bounds[1:]
    n = n[1 : len(bounds) + 1]
    if at_stop:
        if not simulation.stopped:
            raise OutOfReach
        n, bounds = (
            np.array([math.ceil(_stop(n, bounds, epsilon) * (1 + bench.eta(probe) / 2))], float),
            np.array([epsilon]),
        )
    limits = np.nan_to_num(bounds + 2 * tolerances.VALUE, nan=math.inf).clip(1e-300, 1e30) / (H - 1)
    if is_coin:  # the bound was read at one level, and says nothing of counts nearer the truth
        edge = np.minimum(np.ceil(n * (q - limits)) - 1, chances.count_at_level(n, q, point["level"]))
        tails = chances.binomial_tail(n, q, edge)
    else:
        tails = chances.distance_tail(n, cells, limits)
    log_failures = math.log(rows) + float(chances.ever_crossing(n, tails, bench.eta(probe)))
    if log_failures < chances.NEVER / 2:
        log_failures = chances.NEVER - math.log(limits.min() / (q if is_coin else 1))
    work = bench.run_work(probe, n[-1] * A, replan_work) + at_stop * _ORACLE_WORK
    return Prediction(replace(probe, episodes=LONGEST) if at_stop else probe, log_failures, allowed, work)


def _stop(n: Floats, bounds: Floats, epsilon: float) -> float:
    """The count at the stop, which lies between the last two. If the bound met ε/2 between them, it was there."""
    if len(n) < 2 or not 0 < bounds[-1] <= epsilon / 2 < bounds[-2] < math.inf:
        return n[-1]
    return n[-2] * (n[-1] / n[-2]) ** (math.log(2 * bounds[-2] / epsilon) / math.log(bounds[-2] / bounds[-1]))


@lru_cache(maxsize=256)
def _fan_routes(H: int, ends: int, A: int, apart: bool, safe: bool, in_pieces: bool) -> Routes:
    """For each action: the first step to each end, then the stay in each end. With `safe`, the same for its state."""
    moves = Moves(1, ends + apart + safe, A)
    S = ends + apart + safe
    moves.add(START, np.arange(S), 1 / S)
    moves.add(np.arange(1, S), np.arange(1, S))
    mdp = MDP.from_lists(moves.lists(), H, np.zeros((S, A)))
    whole = np.roll(np.arange(S - safe), -1)[:ends, None].repeat(H + 1, axis=1)
    whole[:, 0] = START
    if not in_pieces:
        return Routes.through(mdp, whole, np.zeros(ends, int))
    first, later = np.where(np.arange(H + 1) < 2, whole, SKIP), np.where(np.arange(H + 1) > 0, whole, SKIP)
    states, actions = np.tile(np.vstack([first, later]), (A, 1)), np.arange(A).repeat(2 * ends)
    if safe:
        kept = np.vstack([first[:1], later[:1].repeat(A, axis=0)])
        states = np.vstack([states, np.where(kept > 0, S - 1, kept)])
        actions = np.concatenate([actions, [A - 1], np.arange(A)])
    return Routes.through(mdp, states, actions)
