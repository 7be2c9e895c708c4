"""What a check was asked to do, and the budgets that follow from it."""

from dataclasses import dataclass, field, replace
from typing import Any

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.checking.statistics import AlarmBudget
from rfcheck.claims.catalogue import Assertion
from rfcheck.claims.claim import Case
from rfcheck.engine.settings import DEFAULT_EPSILON, MOST_EPISODES, Settings
from rfcheck.errors import InputError, number_between, unknown, whole_number
from rfcheck.mdp.model import MDP
from rfcheck.native.streams import derived_seed

# Budgets count work, so that a seed fixes the verdict. One unit is a step of a nanosecond or two.
SECOND = 1e9
DEFAULT_DELTA = 0.1
LARGEST_ETA = 0.3
COARSE_ETA = 0.9  # enough to see where a run is heading, or that it stays far from its bound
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
    alarms: AlarmBudget = field(default_factory=AlarmBudget)
    searches_delta: bool = False  # the user gave no δ, so the claims are made for every δ
    overshot: set[str] = field(default_factory=set)  # the claims that batches were seen to violate by themselves
    _seeds_drawn: int = 0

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

    def fresh_seed(self) -> int:
        """A seed that no earlier run of this check had."""
        self._seeds_drawn += 1
        return derived_seed(self.seed, self._seeds_drawn)

    def is_batched(self, assertion: Assertion) -> bool:
        claim = assertion.claim
        if not self.algorithm.batchable or self.engine == "exact" or claim.exact_only:
            return False
        # A batch holds one of a randomised algorithm's draws, and so hides all the others that could fail.
        hides_draws = self.algorithm.randomised and claim.time_uniform
        return self.engine == "batched" or not (hides_draws or claim.id in self.overshot)

    def case(self, assertion: Assertion, mdp: MDP, *, episodes: int, epsilon: float) -> Case:
        """A case on the quickest engine, with the user's own ε and budget in the place of these where given."""
        engine: dict[str, Any] = {"engine": "batched", "eta": LARGEST_ETA} if self.is_batched(assertion) else {}
        if engine and assertion.claim.length == "endless":
            engine["eta"] = COARSE_ETA
        settings = Settings(**{"engine": "exact", **engine}, delta=self.delta, accuracy=self.epsilon or DEFAULT_EPSILON)
        if self.algorithm.stops:
            is_endless = assertion.claim.length == "endless"
            chosen = epsilon if is_endless else self.epsilon or epsilon
            settings = settings.but(epsilon=chosen, limit=self.episodes or (episodes if is_endless else MOST_EPISODES))
        else:
            settings = settings.but(episodes=self.episodes or episodes)
        return with_own_delta(Case(self.algorithm, assertion.claim, assertion.guarantee, mdp, settings))


def with_own_delta(case: Case) -> Case:
    """The case with the δ that its theorem fixes, if it fixes one. That δ may depend on the sizes and the budget."""
    if case.guarantee.delta is None:
        return case
    return changed(case, delta=case.formula("δ", case.guarantee.delta))


def changed(case: Case, **settings: Any) -> Case:
    """The case with other settings."""
    return replace(case, settings=case.settings.but(**settings))
