"""Predicts how often the reward-free claims fail on one wide step: one row's bad luck, times the number of rows."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from rfcheck.arrays import Floats
from rfcheck.checking.grid import Point
from rfcheck.checking.search import chances
from rfcheck.checking.search.candidates import LONGEST, Candidate
from rfcheck.checking.search.margin_model import (
    UNREACHED,
    MarginModel,
    OutOfReach,
    Prediction,
    chance_of,
)
from rfcheck.checking.search.scripted_episodes import SKIP, ScriptedEpisodes
from rfcheck.checking.work import LARGEST_ETA
from rfcheck.claims.trivial import limit_on_total
from rfcheck.judge import thresholds
from rfcheck.mdp.families.lumped import START
from rfcheck.mdp.families.moves import Moves
from rfcheck.mdp.model import MDP

_ETA_WITH_CHOICES = 0.03  # coarser batches leave the actions' counts uneven, and the bound follows the least
_ORACLE_WORK = 3e6


def predict_fan(model: MarginModel, point: Point, *, at_stop: bool) -> Prediction:
    """One row's error in total variation, kept for H − 1 stages, passes the error bound; or ε, at the stop.

    The row is even over many states, or else a coin. At the stop, a safe action whose reward lies between the row's
    true and estimated values turns that error into a planning gap.
    """
    algorithm, is_coin = model.request.algorithm, "odds" in point
    H, rows, cells = point["H"], point.get("A", 1), point.get("width", 2)
    A, q = rows + at_stop, chance_of(point["odds"]) if is_coin else 1 / cells
    apart = H > 2  # otherwise the start can be one of the cells, and bounds grow with each state
    options = {"H": H, "A": A, "dead": cells - 1, "by": "safe" if at_stop else "chance"}
    options |= {"split": round(q, 14)} if apart else {"split": 0.0, "stay": round(1 - q if is_coin else q, 14)}
    epsilon = model.request.epsilon or point["epsilon"] if at_stop else UNREACHED
    eta = min(point.get("eta", LARGEST_ETA), _ETA_WITH_CHOICES if A > 1 else 1)
    candidate = Candidate(options, model.budget(point.get("visits", LONGEST) * A), epsilon, point["delta"], eta)

    n = model.grid(candidate.episodes // A)
    ends, actions = (2, 1) if model.is_nominal else (cells, A)
    if is_coin:
        k = chances.count_at_level(n, q, point["level"])
        arrivals = np.column_stack([k, n - k])
    else:
        arrivals = (n[:, None] + np.arange(ends)[::-1]) // ends
    usual = n[:, None] * [q, 1 - q] if is_coin else arrivals  # of the other rows
    later = np.floor((arrivals + (rows - 1) * usual) / A * (ends / cells))
    counts = np.tile(np.hstack([arrivals, later]), actions) if algorithm.batchable else arrivals
    if at_stop and not model.is_nominal:  # the safe action's row, and its state
        counts = np.hstack([counts[:, : -2 * ends], 0 * arrivals, later, n[:, None], np.repeat(n[:, None] // A, A, 1)])
    readings, simulation, allowed, replan_work = model.read(
        candidate,
        (cells + apart + at_stop, A),
        cells * H,
        lambda: _fan_paths(H, ends, actions, apart, at_stop and not model.is_nominal, algorithm.batchable),
        counts,
        n * A,
    )
    bounds = readings.error_bounds[1:]
    n = n[1 : len(bounds) + 1]
    if at_stop:
        if not simulation.stopped:
            raise OutOfReach
        n, bounds = (
            np.array([math.ceil(_stop(n, bounds, epsilon) * (1 + model.eta(candidate) / 2))], float),
            np.array([epsilon]),
        )
    prize = min(H - 1, limit_on_total(algorithm, model.claim.rewards, H) or H)
    limits = np.nan_to_num(bounds + 2 * thresholds.VALUE, nan=math.inf).clip(1e-300, 1e30) / prize
    tries = rows
    if at_stop and rows > 1:  # the gap can be the difference of any two rows' errors, and those overlap
        limits, tries = limits / math.sqrt(2), rows * (rows - 1) // 2
    if is_coin:  # the bound was read at one level, and says nothing of counts nearer the truth
        edge = np.minimum(np.ceil(n * (q - limits)) - 1, chances.count_at_level(n, q, point["level"]))
        tails = chances.log_binomial_tail(n, q, edge)
    else:
        tails = chances.distance_tail(n, cells, limits)
    log_failures = math.log(tries) + float(chances.ever_crossing(n, tails, model.eta(candidate)))
    if log_failures < chances.NEVER / 2:
        log_failures = chances.NEVER - math.log(limits.min() / (q if is_coin else 1))
    work = model.run_work(candidate, n[-1] * A, replan_work) + at_stop * _ORACLE_WORK
    return Prediction(replace(candidate, episodes=LONGEST) if at_stop else candidate, log_failures, allowed, work)


def _stop(n: Floats, bounds: Floats, epsilon: float) -> float:
    """The count at the stop, which lies between the last two. If the bound met ε/2 between them, it was there."""
    if len(n) < 2 or not 0 < bounds[-1] <= epsilon / 2 < bounds[-2] < math.inf:
        return n[-1]
    return n[-2] * (n[-1] / n[-2]) ** (math.log(2 * bounds[-2] / epsilon) / math.log(bounds[-2] / bounds[-1]))


@lru_cache(maxsize=256)
def _fan_paths(H: int, ends: int, A: int, apart: bool, safe: bool, in_pieces: bool) -> ScriptedEpisodes:
    """For each action: the first step to each end, then the stay in each end. With `safe`, the same for its state."""
    S = ends + apart + safe
    moves = Moves(1, S, A)
    moves.add(START, np.arange(S), 1 / S)
    moves.add(np.arange(1, S), np.arange(1, S))
    mdp = MDP.from_lists(moves.lists(), H, np.zeros((S, A)))
    whole = np.roll(np.arange(S - safe), -1)[:ends, None].repeat(H + 1, axis=1)
    whole[:, 0] = START
    if not in_pieces:
        return ScriptedEpisodes.through(mdp, whole, np.zeros(ends, int))
    first, later = np.where(np.arange(H + 1) < 2, whole, SKIP), np.where(np.arange(H + 1) > 0, whole, SKIP)
    states, actions = np.tile(np.vstack([first, later]), (A, 1)), np.arange(A).repeat(2 * ends)
    if safe:
        kept = np.vstack([first[:1], later[:1].repeat(A, axis=0)])
        states = np.vstack([states, np.where(kept > 0, S - 1, kept)])
        actions = np.concatenate([actions, [A - 1], np.arange(A)])
    return ScriptedEpisodes.through(mdp, states, actions)
