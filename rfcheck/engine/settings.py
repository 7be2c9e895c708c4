"""The settings that, with an algorithm, a model and a run index, determine a run."""

import math
from dataclasses import dataclass, replace
from typing import Any

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.algorithms.context import PlainContext, problem_fields
from rfcheck.errors import InputError, number_between, unknown, whole_number
from rfcheck.mdp.model import MDP

ENGINES = ("reference", "exact", "batched")
MOST_EPISODES = 2**53
DEFAULT_EPISODES = 100_000
DEFAULT_EPSILON = 0.1
DEFAULT_DELTA = 0.1
DEFAULT_ETA = 0.01
# `auto` plays every episode where that takes a run at most this much work.
_EXACT_WORK = 2e8


@dataclass(frozen=True)
class Settings:
    engine: str
    delta: float
    seed: int = 0
    episodes: int | None = None  # K, which an algorithm with no stopping rule is told
    epsilon: float | None = None  # which an algorithm with a stopping rule is told
    eta: float | None = None  # the batched engine's share of growth
    limit: int = MOST_EPISODES  # the run is cut off here, unknown to the algorithm
    work_limit: float | None = None  # and after this much work
    nominal_sizes: tuple[int, int] | None = (
        None  # the S and A that formulas read, in a pilot run that only proposes a model
    )
    accuracy: float = DEFAULT_EPSILON  # an episode counts as a mistake if its policy loses more; no algorithm is told

    @property
    def last_episode(self) -> int:
        return min(self.limit, self.episodes if self.episodes is not None else MOST_EPISODES)

    def but(self, **changes: Any) -> "Settings":
        return replace(self, **changes)

    def context(self, mdp: MDP) -> PlainContext:
        """The `c` of a guarantee's formulas."""
        K = math.nan if self.episodes is None else float(self.episodes)
        return PlainContext(**problem_fields(mdp.S, mdp.A, mdp.H, self.delta, K, self.epsilon or math.nan), mdp=mdp)

    def describe_engine(self) -> str:
        return self.engine if self.eta is None else f"{self.engine}, η = {self.eta:g}"


def episode_work(mdp: MDP) -> float:
    """Roughly what one compiled episode with its replanning costs, in the work units of `Data.work`."""
    entries = len(mdp.lists.states) * mdp.H / mdp.lists.stages
    return 30 + 25 * mdp.H + 1.5 * mdp.H * mdp.S * mdp.A + 0.5 * entries


def checked_settings(
    algorithm: Algorithm,
    mdp: MDP,
    *,
    episodes: int | None = None,
    epsilon: float | None = None,
    delta: float = 0.1,
    seed: int = 0,
    engine: str = "auto",
    eta: float = DEFAULT_ETA,
) -> Settings:
    """Settings from a user's arguments, with the defaults filled in."""
    if engine not in ("auto", *ENGINES):
        raise unknown("engine", engine, ("auto", *ENGINES))
    if engine == "batched" and not algorithm.batchable:
        raise InputError(f"{algorithm.name} has no batched form: it has to see each episode. Use engine='exact'.")
    delta, eta = number_between("delta", delta, 0, 1), number_between("eta", eta, 0, 1)
    seed = whole_number("seed", seed, 0)
    episodes = None if episodes is None else whole_number("episodes", episodes, 0, MOST_EPISODES)
    epsilon = DEFAULT_EPSILON if epsilon is None else number_between("epsilon", epsilon, 0)
    if algorithm.stops:
        settings = Settings(engine, delta, seed, epsilon=epsilon, limit=MOST_EPISODES if episodes is None else episodes)
    else:
        settings = Settings(engine, delta, seed, episodes=DEFAULT_EPISODES if episodes is None else episodes)
    if engine == "auto":
        is_long = settings.last_episode * episode_work(mdp) > _EXACT_WORK
        engine = "batched" if algorithm.batchable and is_long else "exact"
    return settings.but(engine=engine, eta=eta if engine == "batched" else None)
