"""What planners and agents share: their record, their `c`, and how their code is called."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rfcheck.algorithms import rf_express, ucbvi
from rfcheck.algorithms.algorithm import (
    LEARNS,
    Algorithm,
    Guarantees,
    RewardAccess,
    as_guarantees,
    claims_of,
    inherited,
)
from rfcheck.algorithms.context import Formula, PlainContext, problem_fields
from rfcheck.algorithms.dry_run import DryRun, Problem, joined
from rfcheck.algorithms.shared_generators import LentGenerators, shared_generators
from rfcheck.algorithms.started import Started
from rfcheck.algorithms.state import Data, Outputs
from rfcheck.errors import InputError, UserCodeError
from rfcheck.native.blame import traced
from rfcheck.native.captures import attributes_read

_VALUES = {"upper", "lower", "q_upper", "q_lower"}
_FIELDS = {"S", "A", "H", "K", "delta", "epsilon", "start", "seed", "rng", "scale", "rewards", "reward_variance"}


class RunContext(PlainContext):
    """The `c` of a planner or an agent."""

    __slots__ = ("_fields", "_pair")

    def __init__(self, shared: dict[str, Any], **own: Any) -> None:
        super().__init__(**shared, **own)
        object.__setattr__(self, "_pair", PlainContext(**shared, n=1.0, h=0, variance=0.0))
        object.__setattr__(self, "_fields", vars(self._pair))

    def __reduce__(self) -> Any:
        shared = {name: vars(self)[name] for name in self._fields if name in vars(self)}
        return partial(
            RunContext, shared, **{name: value for name, value in vars(self).items() if name not in shared}
        ), ()

    def evaluate(self, formula: Formula, n: float, h: int = 0, variance: float = 0.0) -> float:
        """A formula of `c`, such as a bonus, at a pair with n visits."""
        self._fields["n"], self._fields["h"], self._fields["variance"] = max(float(n), 1.0), h, variance
        value = formula(self._pair)
        if not value > -math.inf:
            raise UserCodeError(f"{traced(formula, self._pair)[1]} ({self._pair!r}): it gives {value}.")
        return value


class Driver(ABC):
    """Passes data to the user's code, and stores its outputs. One `step` serves Python and compiled code alike."""

    def __init__(self, adapter: "Adapter", data: Data, **fields: Any) -> None:
        self.adapter, self.c, self.stops_at_its_bound = (
            adapter,
            adapter.context(data, **fields),
            adapter.stops_at_its_bound,
        )
        self.tables: dict[str, np.ndarray] = {}
        self.numpy_generator = np.random.RandomState(self.c.rng.bit_generator)  # compiled code's `np.random`
        self.lent = LentGenerators(shared_generators(adapter.function), self.c.rng, self.c.seed)

    @abstractmethod
    def step(self, mode: int, data: Data, out: Outputs) -> None: ...

    @abstractmethod
    def source_of(self, output: str, data: Data) -> str:
        """The line of the user's code that returns this output."""

    def generator_states(self) -> str:
        return repr((self.c.rng.bit_generator.state, self.lent.states))

    def in_python(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call the user's code, with the run's generators in the place of the shared ones."""
        return self.lent.call(function, *arguments)


@dataclass(frozen=True, eq=False)
class Adapter:
    """A planner or an agent as its user gave it."""

    function: Callable[..., Any]
    driver: Callable[["Adapter", Data], Driver]
    declared: tuple[str, ...]
    access: RewardAccess
    constants: Mapping[str, float]
    compile: bool
    is_planner: bool = False
    tables: tuple[str, ...] = ()
    inspect: Callable[["Adapter"], None] | None = None  # raises if the user's wrapper is at fault

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(f"Expected a function or a class, not {self.function!r}.")
        for name in sorted(self.constants.keys() & _FIELDS):
            raise InputError(f"A constant cannot be called {name}: c.{name} is taken.")

    @property
    def stops_at_its_bound(self) -> bool:
        return "error_bound" in self.declared and "stop" not in self.declared

    def context(self, data: Data, **more: Any) -> RunContext:
        problem = problem_fields(data.S, data.A, data.H, data.delta, data.K, data.epsilon)
        constants = dict(zip(self.constants, data.constants.tolist(), strict=True))
        seed, rng = int(data.random[0] >> np.uint64(32)), np.random.default_rng(data.random)
        return RunContext(problem | constants, start=data.start, scale=data.scale, seed=seed, rng=rng, **more)

    def sample_problem(self, sizes: tuple[int, int, int], **changes: Any) -> Problem:
        stops = bool({"error_bound", "stop"} & set(self.declared))
        K = None if stops else 1e12 if self.is_planner else 1e3
        return Problem(sizes, K, 0.1 if stops else None, constants=tuple(self.constants.values()))._replace(**changes)

    def play_dry_run(self, problem: Problem, episodes: int) -> tuple[Driver, DryRun]:
        """In Python. A planner is shown random actions, in ever larger batches."""
        dry_run = DryRun(problem, self.access)
        driver, (H, _, A) = self.driver(self, dry_run.data), problem.sizes
        script = np.random.default_rng(1).integers(A, size=H * episodes).tolist() if self.is_planner else None

        def step(mode: int) -> None:
            driver.in_python(driver.step, mode, dry_run.data, dry_run.out)

        return driver, dry_run.play(step, episodes, script, in_batches=self.is_planner)

    def is_swayed_by(self, **changes: Any) -> bool:
        """Whether another problem, or a second try, changes what it gives on the same data."""
        try:
            problems = self.sample_problem((2, 2, 2)), self.sample_problem((2, 2, 2), **changes)
            runs = [self.play_dry_run(problem, 20)[1] for problem in problems]
        except (Exception, SystemExit):  # a real run reports it
            return False
        one, other = (joined(run.values + run.choices) for run in runs)
        return not np.array_equal(one, other, equal_nan=True)

    def draws(self) -> bool:
        """Whether it takes a number from any generator in a short dry run, or has code that could take one later."""
        if {"rng", "seed"} & (attributes_read(self.function) or set()):
            return True
        problem = self.sample_problem((2, 2, 2))
        try:
            idle, used = self.driver(self, DryRun(problem, self.access).data), self.play_dry_run(problem, 20)[0]
        except (Exception, SystemExit):  # a real run reports it
            return False
        return idle.generator_states() != used.generator_states() or self.is_swayed_by()

    def algorithm(self, guarantees: Guarantees | None, *, claims_values: bool, **fields: Any) -> Algorithm:
        outputs = frozenset(self.declared) | ({"stop"} if self.stops_at_its_bound else frozenset())
        guarantees = list(guarantees) if isinstance(guarantees, Iterator) else guarantees  # it is read twice
        only_learns = any(guarantee.id == LEARNS for guarantee in as_guarantees(guarantees or ()))
        claims = claims_of(outputs if claims_values and not only_learns else outputs - _VALUES)
        return Algorithm(
            start=partial(Started, self),
            code=self.function,
            outputs=outputs,
            guarantees=inherited(claims, [ucbvi.REGRET, rf_express.STOPPING_TIME], guarantees, is_published=False),
            rewards=self.access,
            constants=self.constants,
            tables=self.tables,
            **fields,
        )


def reward_access(reward_free: bool, known_rewards: bool) -> RewardAccess:
    return "hidden" if reward_free else "known" if known_rewards else "observed"
