"""What a check of an algorithm was asked to do."""

from dataclasses import dataclass, field, replace
from typing import Any

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.checking.work import COARSE_ETA, LARGEST_ETA, PANEL_WORK
from rfcheck.claims.case import Case
from rfcheck.claims.run_claim import RunClaim
from rfcheck.engine.settings import DEFAULT_DELTA, DEFAULT_EPSILON, MOST_EPISODES, Settings
from rfcheck.errors import InputError, number_between, unknown, whole_number
from rfcheck.judge.budget import Budget
from rfcheck.mdp.model import MDP

MOST_RUNS = 10**6  # each run's measurements are kept, in about a kilobyte


@dataclass
class Request:
    """`epsilon`, `episodes`, `runs` and `engine` are None where the check is free to choose."""

    algorithm: Algorithm
    delta: float = DEFAULT_DELTA
    epsilon: float | None = None
    episodes: int | None = None
    seed: int = 0
    effort: float = 1.0
    runs: int | None = None
    engine: str | None = None
    fail_fast: bool = False  # end at the first refutation, and do not shrink it
    quick: bool = False
    searches_delta: bool = False  # the user gave no δ, so the claims are made for every δ
    sizes: tuple[int, int, int] | None = None  # the one (S, A, H) that the search keeps to
    overshot: set[str] = field(default_factory=set)  # the claims that batches were seen to violate by themselves
    budget: Budget = field(init=False)

    def __post_init__(self) -> None:
        self.delta = number_between("delta", self.delta, 0, 1)
        self.effort = number_between("effort", self.effort, 0)
        self.seed = whole_number("seed", self.seed, 0)
        if self.epsilon is not None:
            self.epsilon = number_between("epsilon", self.epsilon, 0)
        if self.episodes is not None:
            self.episodes = whole_number("episodes", self.episodes, 1, MOST_EPISODES)
        if self.runs is not None:
            self.runs = whole_number("runs", self.runs, 1, MOST_RUNS)
        if self.engine not in (None, "exact", "batched"):
            raise unknown("engine", self.engine, ("exact", "batched"))
        if self.engine == "batched" and not self.algorithm.batchable:
            raise InputError(f"{self.algorithm.name} has no batched form: it has to see each episode.")
        self.budget = Budget(self.seed, PANEL_WORK.times(self.effort))

    def but(self, **changes: Any) -> "Request":
        """Part of the same check, so it has the same budget."""
        changed = replace(self, **changes)
        changed.budget = self.budget
        return changed

    def for_claim(self, claim: RunClaim) -> "Request":
        """With the K and ε that the claim states, if it states any and the user did not."""
        if claim.stated is None:
            return self
        return self.but(episodes=self.episodes or claim.stated[0], epsilon=self.epsilon or claim.stated[1])

    def fresh_seed(self) -> int:
        """A seed that no earlier run of this check had."""
        return self.budget.fresh_seed()

    def is_batched(self, claim: RunClaim) -> bool:
        if not self.algorithm.batchable or self.engine == "exact" or claim.exact_only:
            return False
        return self.engine == "batched" or claim.id not in self.overshot

    def runs_to_the_stop(self, claim: RunClaim) -> bool:
        """Whether only the algorithm's own stop can end a run of this claim."""
        return self.algorithm.stops and not claim.time_uniform

    def case(self, claim: RunClaim, mdp: MDP, *, episodes: int, epsilon: float) -> Case:
        """A case on the quickest engine, with the user's own ε and budget in the place of these where given."""
        is_endless = claim.length == "endless"
        settings = Settings("exact", self.delta, accuracy=self.epsilon or DEFAULT_EPSILON)
        if self.is_batched(claim):
            settings = settings.but(engine="batched", eta=COARSE_ETA if is_endless else LARGEST_ETA)
        if not self.algorithm.stops:
            settings = settings.but(episodes=self.episodes or episodes)
        elif is_endless:
            settings = settings.but(epsilon=epsilon, limit=self.episodes or episodes)
        else:
            settings = settings.but(epsilon=self.epsilon or epsilon, limit=self.episodes or MOST_EPISODES)
        return Case(self.algorithm, claim, mdp, settings).with_own_delta()
