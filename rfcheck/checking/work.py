"""What runs cost, and what judging a claim on one model may spend. Work is counted, never timed."""

import math
from collections.abc import Sequence

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.checking.playing import pilot_of, plays_in_lanes
from rfcheck.claims.case import Case
from rfcheck.engine import lanes
from rfcheck.engine.settings import DEFAULT_ETA, episode_work
from rfcheck.judge import thresholds
from rfcheck.judge.budget import SECOND, Work

PANEL_WORK = Work(cheap=0.2 * SECOND, sample=2 * SECOND)
QUICK_WORK = Work(cheap=0.1 * SECOND, sample=1 * SECOND)  # for a test at every commit
OWN_MODEL_WORK = Work(cheap=5 * SECOND, sample=100 * SECOND)
SAMPLE_IN_PYTHON = 6 * SECOND  # the least, unless the check is a quick one

START_WORK = 6e5  # of a run, beyond what it counts itself. It matters only where there are thousands of short ones
_RESTART_WORK = 1.2e5

LARGEST_ETA = 0.3
COARSE_ETA = 0.9  # enough to see where a run is heading, or that it stays far from its bound
_ETAS = (DEFAULT_ETA, thresholds.FINE_ETA, 0.1, LARGEST_ETA)


def start_work(algorithm: Algorithm) -> float:
    """Of one among many runs of a case. Those of a rule restart."""
    return _RESTART_WORK if algorithm.takes_nominal_sizes and not algorithm.randomised else START_WORK


def affordable_episodes(case: Case, work: float, runs: int = 1) -> int:
    """How many episodes each of so many exact runs plays for this much work a run, judged by the first few."""
    exact = on_exact_engine(case)
    short, longer = (pilot_of(exact.but(limit=limit)) for limit in (1, 17))
    per_episode = max((longer.work - short.work) / max(longer.episodes - short.episodes, 1), episode_work(case.mdp))
    speed_up = lanes.SPEED_UP if plays_in_lanes(exact, runs) else 1
    return round_down(max(speed_up * work / per_episode, 1))


def cost_ratio(eta: float, finer: float) -> float:
    """How much more a run costs at the finer η. Each batch multiplies some count by 1 + η."""
    return math.log1p(eta) / math.log1p(finer)


def at_eta(case: Case, eta: float) -> Case:
    """The batched case at another η, with a limit on its work that lets it go as far."""
    limit = case.settings.work_limit
    return case.but(eta=eta, work_limit=limit and limit * max(cost_ratio(case.settings.eta or eta, eta), 1))


def on_exact_engine(case: Case) -> Case:
    return case.but(engine="exact", eta=None, work_limit=None)


def on_finest_engine(
    cases: Sequence[Case], episodes: int, work: float, allowed: float, may_be_exact: bool
) -> tuple[list[Case], float]:
    """The cases, whose runs play so many episodes for this work, on the finest engine that costs at most `allowed`."""
    eta = cases[0].settings.eta
    if eta is None:
        return list(cases), work
    if may_be_exact and episodes * episode_work(cases[0].mdp) <= allowed:
        affordable = min(affordable_episodes(case, allowed) for case in cases)
        if episodes <= affordable:
            return list(map(on_exact_engine, cases)), allowed * episodes / affordable + work
    for finer in _ETAS:
        if finer < eta and work * cost_ratio(eta, finer) <= allowed:
            return [at_eta(case, finer) for case in cases], work * cost_ratio(eta, finer)
    return list(cases), work


def round_down(episodes: float) -> int:
    """To one significant digit."""
    unit = 10 ** (len(str(int(episodes))) - 1)
    return max(int(episodes) // unit * unit, 1)
