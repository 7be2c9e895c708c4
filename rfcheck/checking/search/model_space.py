"""The space that the search ranges over: lumped models, with gaps in units of ε or 1/√K, and the settings of a run."""

import math
from collections.abc import Sequence
from typing import Any

from rfcheck.checking.grid import Grid, Point, Range, fixed, ladder
from rfcheck.checking.maximising import Region
from rfcheck.checking.request import Request
from rfcheck.checking.search.candidates import FINEST_EPSILON, LONGEST, SMALLEST_DELTA, Candidate
from rfcheck.checking.search.extremes import WIDEST, extremes
from rfcheck.checking.search.margin_model import round_off
from rfcheck.checking.work import LARGEST_ETA, affordable_episodes
from rfcheck.claims.run_claim import RunClaim
from rfcheck.claims.run_view import reads_dense_tables
from rfcheck.mdp.families.lumped import PLACES, WAYS
from rfcheck.mdp.model import MDP

_RARE = (1e-6, 1e-4, 1e-3, 0.01, 0.03, 0.1, 0.2, 0.3)
_CHANCES = (0.0, *_RARE, 0.5, *(1 - chance for chance in reversed(_RARE)), 1.0)
_FLAGS = (False, True)
# What is raised together. A longer run has a narrower gap, unless that is raised too.
SIZES: tuple[str, ...] = ("forks", "paying dead", "dead", "paying", "A", "H", "patience episodes gap", "patience")
_RAISED_BY = 4
_LEAST_EPISODES, _BATCHES_PER_CHOICE = 20.0, 6
_WORK_PER_ENTRY, _WORK_PER_DENSE_ENTRY = 60, 20


def _model_ranges(request: Request) -> dict[str, Range]:
    """The options of `lumped`. `wait` is a share of H, and `gap` is in units of the least gap that matters."""
    is_free = not request.algorithm.stationary_only
    copies = Range(ladder(1, 10_000, 1.6, int), 1, 0.7, skew=2, weight=2)
    ranges = {
        "H": Range(ladder(2, 4000, 1.4, int), 4, skew=3, weight=3),
        "A": Range(ladder(1, 500, 1.5, int), 2, 0.4, skew=3, weight=3),
        "forks": Range([0, *copies.values], 0, 0.4, skew=3, weight=3),
        "paying": copies,
        "dead": copies,
        "mix": Range(_FLAGS, False, 0.6),
        "reach": Range([*ladder(1e-8, 0.1, 10), 0.3, 0.6, 1.0], 1.0, 0.6),
        "wait": Range((0.0, 0.1, 0.25, 0.5, 1.0), 0.0, 0.7),
        "stay": Range(_CHANCES, 0.0, 0.6),
        "split": Range(_CHANCES, 0.5, 0.6),
        "back": Range((0.0, 0.1, 0.5, 1.0), 0.0, 0.8),
        "once": Range(_FLAGS, False, 0.5 if request.algorithm.total_reward else 0.8, weight=0.5),
        "pay": Range((0.0, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1.0), 0.0, 0.5),
        "low": Range((0.0, 0.1, 0.5, 0.9, 1.0), 0.0, 0.8, weight=0.5),
        "late": Range(_FLAGS if is_free else (False,), False, 0.8, weight=0.5),
        "gap": Range([0.0, *ladder(0.01, 300, 1.35), WIDEST], 1.6, 0.5, weight=3),
        "by": Range(WAYS, "chance"),
        "best": Range(PLACES if is_free else PLACES[:-1], "last", 0.5, weight=0.5),
    }
    if request.sizes is None:
        return ranges
    S, A, H = request.sizes
    within = {"forks": ranges["forks"].up_to(S - 3), "paying": copies.up_to(S - 2), "dead": fixed(1)}
    return ranges | within | {"H": fixed(H), "A": fixed(A)}


def _own_ranges(models: Sequence[MDP]) -> dict[str, Range]:
    return {"model": Range(range(len(models)), 0), "gap": Range([0], 0)}


def _setting_ranges(request: Request, claim: RunClaim) -> dict[str, Range]:
    """`patience` multiplies the work of a run whose episodes are played one by one."""
    algorithm, is_batched = request.algorithm, request.is_batched(claim)
    episodes, epsilon, delta, patience = map(fixed, (LONGEST, FINEST_EPSILON, 1.0, 1.0))
    if request.episodes is None and not request.runs_to_the_stop(claim):
        usual: float = LONGEST if claim.time_uniform else 10**12
        episodes = Range(ladder(2, LONGEST if is_batched else 1e8, 1.6, int), usual, 0.4, weight=2)
    if request.epsilon is None and algorithm.stops:
        finest, usual = (FINEST_EPSILON, 0.01) if is_batched or claim.time_uniform else (0.02, 0.3)
        epsilon = Range(ladder(finest, 1, 1.6), finest if claim.time_uniform else usual, 0.4, 0.4, weight=2)
    if request.searches_delta:
        delta = Range([*ladder(SMALLEST_DELTA, 0.01, 10), 1.0], 1.0, 0.9, weight=0.5)
    if not is_batched:
        patience = Range(ladder(0.125, 64, 2), 0.5, 0.9, weight=2)
    return {"episodes": episodes, "epsilon": epsilon, "delta": delta, "patience": patience}


class ModelSpace(Grid):
    """With models of the user's own, only the settings range."""

    def __init__(self, request: Request, claim: RunClaim, models: Sequence[MDP] | None) -> None:
        ranges = _model_ranges(request) if models is None else _own_ranges(models)
        super().__init__(ranges | _setting_ranges(request, claim))
        self.request, self.claim, self.models = request, claim, models
        self.is_dense = not request.algorithm.takes_nominal_sizes or reads_dense_tables(claim.function)

    def region(self, point: Point) -> Region:
        if self.models is not None:
            return Region(point["model"])
        way = point["by"] if point["A"] > 1 else None
        return Region((way, point["stay"] > 0.5), (point["forks"] > 0, point["paying"] + point["dead"] > 8))

    def extremes(self) -> list[Point]:
        if self.models is None:
            return [self.point(**values) for values in extremes(self.request, self.claim)]
        settings = ((10**4, 1.0), (10**7, 1e-3), (10**10, 0.1), (LONGEST, FINEST_EPSILON))
        return [self.point(model=i, episodes=K, epsilon=e) for K, e in settings for i in range(len(self.models))]

    def candidate(self, point: Point) -> Candidate:
        settings = self.request.episodes or point["episodes"], self.request.epsilon or point["epsilon"], point["delta"]
        if self.models is not None:
            return Candidate({}, *settings, own_model=self.models[point["model"]])
        return Candidate(self._options(point, *settings[:2]), *settings)

    def raised(self, point: Point, names: str) -> Point:
        larger = {name: _RAISED_BY * max(point[name], name == "forks") for name in names.split() if name in point}
        if point.get("forks") == 0 and "forks" in larger:  # which take a stage to reach
            larger["H"] = point["H"] + 1
        return self.point(**{**point, **larger})

    def shortened(self, point: Point) -> Point:
        """The same model in units of ε or 1/√K, with runs about a fifth as long."""
        return self.point(**{**point, "epsilon": 2 * point["epsilon"], "episodes": point["episodes"] / 5})

    def least_work(self, point: Point) -> float:
        """About what a run takes, known without building its model. An exact run can be cut to a few episodes."""
        candidate = self.candidate(point)
        (_, A, H), replans = candidate.sizes, _LEAST_EPISODES
        if self.request.is_batched(self.claim):
            replans = math.log(candidate.episodes) / LARGEST_ETA + _BATCHES_PER_CHOICE * (H + A if A > 1 else 0)
        work_per_entry = _WORK_PER_DENSE_ENTRY if self.is_dense else _WORK_PER_ENTRY
        return min(replans, candidate.episodes) * candidate.entries(self.is_dense) * work_per_entry

    def within_work(self, point: Point, work: float) -> Point:
        """The point with no more episodes than this work plays one by one."""
        if self.request.episodes or self.request.runs_to_the_stop(self.claim):
            return point
        if (case := self.candidate(point).case(self.request, self.claim)) is None:
            return point
        return {**point, "episodes": min(point["episodes"], affordable_episodes(case, work))}

    def _options(self, point: Point, episodes: int, epsilon: float) -> dict[str, Any]:
        """Those that have no effect are left out, so that one model has one SPEC."""
        options = {name: point[name] for name in ("H", "A", "stay", "mix", "back", "once", "pay", "low", "late")}
        options["wait"] = wait = max(round(point["wait"] * point["H"]), 1) if point["forks"] else 1
        reach = max(point["reach"], round_off(min(10 / episodes, 1))) if point["forks"] else 1.0  # or it shows nothing
        options |= {name: point[name] for name in ("forks", "split", "paying", "dead")} | {"reach": reach}
        if point["A"] == 1:
            return options
        visits = episodes * reach / wait / max(point["forks"], 1) / point["A"]
        if point["by"] == "safe":  # the others have all the copies to explore
            visits /= (point["paying"] + point["dead"]) / 2
        stages = max(point["H"] - (point["forks"] > 0), 1)  # from the first choice on
        choices = min(1 / max(1 - point["stay"], 1e-9) + point["back"] * stages / 3, stages)  # in one episode
        is_at_stop = self.request.algorithm.stops and episodes >= LONGEST
        unit = epsilon / reach / choices if is_at_stop else 2 * max(stages - 1, 1) / math.sqrt(visits)
        options |= {"gap": round_off(min(point["gap"] * unit, point["H"])), "by": point["by"], "best": point["best"]}
        if point["by"] == "reward":
            options["pay"] = point["pay"] or 0.5
        return options
