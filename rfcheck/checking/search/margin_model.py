"""Where a margin is measured: the algorithm is fed chosen counts, and its outputs show where the claim would fail.

Rules get a small model, and read the large sizes as nominal ones. Other code gets the real model, of which only a
few states are fed.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rfcheck.arrays import Floats, Ints
from rfcheck.checking.request import Request
from rfcheck.checking.search.candidates import LONGEST, Candidate
from rfcheck.checking.search.scripted_episodes import Readings, ScriptedEpisodes, feed
from rfcheck.checking.work import LARGEST_ETA, start_work
from rfcheck.claims.run_claim import RunClaim
from rfcheck.engine.simulation import Simulation

_NOMINAL_TIMES, _REAL_TIMES = 32, 16
_LEAST_ALLOWED = 1e-12  # in place of a failure probability of 0, whose divergences are infinite
UNREACHED = 1e-12  # an ε at which nothing stops
# The work of a run: each cell's share of its start; each batch's scan of a cell, and its draws at a live one.
_CELL_WORK, _SCAN_WORK, _DRAW_WORK = 150.0, 8.0, 130.0


class Prediction(NamedTuple):
    candidate: Candidate
    log_failures: float  # of their expected number in a run. Below −200 it only says which way is closer
    allowed: float  # the failure probability that the claim allows
    run_work: float


class OutOfReach(Exception):
    """The point lies outside the hypotheses, or costs too much. A lower `excess` is nearer."""

    def __init__(self, excess: float = 1.0) -> None:
        self.excess = excess


@dataclass
class MarginModel:
    """Where one claim of one algorithm is measured."""

    request: Request
    claim: RunClaim
    most_run_work: float  # of a real run, for it to be confirmed
    most_feed_work: float
    spent: float = 0.0

    @property
    def is_nominal(self) -> bool:
        return self.request.algorithm.takes_nominal_sizes and self.request.algorithm.batchable

    def eta(self, candidate: Candidate) -> float:
        return (candidate.eta or LARGEST_ETA) if self.request.is_batched(self.claim) else 0.0

    def batches(self, candidate: Candidate, episodes: float) -> float:
        """Each plays one action, and lets counts grow by a share η. Choices are confirmed at a third of that."""
        (S, A, _), eta = candidate.sizes, self.eta(candidate)
        return (
            min(episodes, (3 * A if A > 1 else 1) * (1 + math.log(1 + episodes / A) + math.log(S)) / eta)
            if eta
            else episodes
        )

    def budget(self, episodes: float) -> int:
        return self.request.episodes or int(round_off(min(max(episodes, 1), LONGEST)))

    def read(
        self,
        candidate: Candidate,
        sizes: tuple[int, int],
        live: float,
        paths: Callable[[], ScriptedEpisodes],
        counts: Floats,
        episodes: Floats,
        output: str = "upper",
        places: Ints | None = None,
    ) -> tuple[Readings, Simulation, float, float]:
        """Feed the counts. Also gives the failure probability allowed, and the work of one replanning of a real run.

        The real model has these (S, A), and `live` cells are played in a batch.
        """
        (S, A), H, claim = sizes, candidate.options["H"], self.claim
        engine = H * S * A * _SCAN_WORK + live * (_DRAW_WORK if self.eta(candidate) else 0)
        least = H * S * A * _CELL_WORK + engine * self.batches(
            candidate, episodes[-1] if candidate.epsilon == UNREACHED else 1
        )
        excess = max(least / self.most_run_work, counts.size * H / self.most_feed_work)
        if not self.is_nominal:  # it may read a dense table at each replanning
            excess = max(excess, H * S * A * S * len(counts) / self.most_feed_work)
        if self.request.algorithm.pooled:  # each cell that is played sums its counts over the stages
            excess = max(excess, 10 * H**2 * len(counts) / self.most_feed_work)
        if not self.request.algorithm.batchable:
            excess = max(excess, counts[-1].sum() * H * 50 / self.most_feed_work)
        if excess > 1:
            raise OutOfReach(excess)
        fed = paths()
        reads_model = claim.applies or callable(claim.failure) or callable(claim.delta)
        if (case := candidate.case(self.request, self.claim, None if reads_model else fed.mdp)) is None:
            raise OutOfReach
        settings = case.settings.but(engine="exact", eta=None, nominal_sizes=sizes if self.is_nominal else None)
        simulation = Simulation(case.algorithm, fed.mdp, settings)
        before, table = simulation.data.work, getattr(simulation.out, output)
        places = np.zeros(0, np.int64) if places is None else places
        readings = feed(simulation, fed, counts, episodes, table, places, before + self.most_feed_work)
        work = simulation.data.work - before
        self.spent += work
        if len(readings.values) < 2:
            raise OutOfReach
        replans = len(readings.values) if case.algorithm.batchable else simulation.data.episodes
        return readings, simulation, max(case.allowed_failure, _LEAST_ALLOWED), engine + work / max(replans, 1)

    def run_work(self, candidate: Candidate, episodes: float, replan_work: float) -> float:
        S, A, H = candidate.sizes
        return (
            start_work(self.request.algorithm)
            + H * S * A * _CELL_WORK
            + self.batches(candidate, episodes) * replan_work
        )

    def grid(self, last: float) -> Floats:
        """Rising counts from 0. Code with a state of its own often acts at doublings, so it is seen on both sides."""
        algorithm, last = self.request.algorithm, max(last, 1)
        if algorithm.count_based:
            counts = last ** np.linspace(0, 1, _NOMINAL_TIMES if self.is_nominal else _REAL_TIMES)
        else:
            counts = (2.0 ** np.arange(math.log2(last) + 1)[:, None] * [1, 1, 1.4, 1.7] - [1, 0, 0, 0]).clip(0, last)
        return np.unique(np.append(counts.round(), 0))


def round_off(value: float) -> float:
    """To two digits, so that a witness has round numbers."""
    return float(f"{value:.2g}")


def chance_of(odds: float) -> float:
    """The probability with these odds, with two digits of the rarer side."""
    return round_off(odds / (1 + odds)) if odds < 1 else round(1 - round_off(1 / (1 + odds)), 14)
