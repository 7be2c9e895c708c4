"""The algorithm record: all that engines and claims know of an algorithm."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from rfcheck.algorithms.context import Formula
from rfcheck.algorithms.learner import Start
from rfcheck.algorithms.state import OUTPUTS
from rfcheck.algorithms.total_reward import largest_total
from rfcheck.errors import InputError, number_between, unknown
from rfcheck.judge import thresholds
from rfcheck.mdp.model import MDP

RewardAccess = Literal["known", "observed", "hidden"]
LEARNS = "learns"  # the claim of an ordinary learner, whose values are estimates and no bounds
_CLAIMED_BY_OUTPUTS = (
    ("optimism", {"upper"}),
    ("pessimism", {"lower"}),
    ("q-optimism", {"q_upper"}),
    ("q-pessimism", {"q_lower"}),
    ("value-error", {"error_bound"}),
    ("certificate", {"gap_bound", "recommendation"}),
    ("pac", {"error_bound", "stop"}),
    ("pac", {"recommendation", "stop"}),
)


@dataclass(frozen=True)
class Guarantee:
    """A claim that an algorithm makes. Formulas read ``c``: S, A, H, delta, K or epsilon, and the true ``mdp``.

    Parameters
    ----------
    claim : str or Claim
        A built-in claim's id, or a lemma about a run.
    bound : function of ``c``
        The right side of a bound on regret or stopping time.
    failure : float or function of ``c``
        The probability of failing, where it is not δ.
    delta : float or function of ``c``
        The δ that the theorem has the algorithm run with, where it fixes one.
    in_expectation : bool
        The bound is on the mean over runs.
    open_constant : bool
        The bound holds only up to a constant, which is then measured, and followed as the sizes grow.
    applies : function of ``c``
        The theorem's hypotheses on the sizes, ε and δ.
    rewards : RewardClass
        The rewards that it covers, where that is not all of [0, 1].
    source : str
    episodes : {"all", "each"}
        At all episodes at once, or at each fixed one. By default, as the claim says.
    prior : function of a NumPy generator, and optionally ``c``
        Each run draws its own model from it.

    Examples
    --------
    >>> import rfcheck
    >>> regret = rfcheck.Guarantee("regret", lambda c: (c.H**3 * c.S * c.A * c.K) ** 0.5, open_constant=True)
    >>> [claim.id for claim in rfcheck.UCBVI(guarantees=[regret]).guarantees]
    ['optimism', 'regret']
    """

    claim: Any
    bound: Formula | None = None
    failure: Formula | float | None = None
    delta: Formula | float | None = None
    in_expectation: bool = False
    open_constant: bool = False
    applies: Callable[[Any], bool] | None = None
    rewards: Any = None
    source: str = ""
    episodes: Literal["all", "each"] | None = None
    prior: Callable[..., MDP] | None = None

    @property
    def id(self) -> str:
        return self.claim if isinstance(self.claim, str) else self.claim.id


Guarantees = Iterable[Any]  # of ids, claims or `Guarantee` records


@dataclass(frozen=True, kw_only=True, eq=False)
class Algorithm:
    """What `ValueIteration`, `Planner`, `Agent` and each paper's constructor return. Build it with one of those.

    Attributes
    ----------
    name : str
    guarantees : tuple of Guarantee
        The claims that `check` tests.
    constants : dict of str to float
    scale : float or None
        The multiplier on its bonus.
    tables : tuple of str
        The tables that a lemma about a run can read.
    stationary_only, total_reward
        The setting that its claims assume.

    Examples
    --------
    >>> import rfcheck
    >>> rfcheck.UCBVI().with_constants(scale=0.5)
    Algorithm('ucbvi(scale=0.5)')
    """

    name: str
    start: Start  # builds the state of one run
    code: Callable[..., Any]  # the user's function or class, which errors name
    has_lanes: bool = False  # its runs can be played side by side
    outputs: frozenset[str] = frozenset()
    guarantees: tuple[Guarantee, ...] = ()
    rewards: RewardAccess = "known"
    count_based: bool = False  # its outputs are a function of its counts, whatever their order
    batchable: bool = False  # it can be shown many episodes at once
    reads_episode: bool | None = None  # its formulas read the episode's number; None if its code does not tell
    reads_previous: bool = False  # they read its previous values, so it can tell how often it has replanned
    stationary_only: bool = False  # its guarantees assume the same transitions and rewards at every stage
    total_reward: float | None = None  # its guarantees assume that rewards total at most this on every path
    pooled: bool | None = False  # its estimates pool the counts of all stages; None if they may, and it does not say
    plays_uniformly: bool = False  # it is declared to choose its actions at random, so it promises no low regret
    can_be_fed: bool = True  # it can be shown episodes that it did not choose
    randomised: bool = False  # its outputs depend on draws of its own
    constants: Mapping[str, float] = field(default_factory=dict)  # in the order of `data.constants`
    tables: tuple[str, ...] = ()  # the names of the arrays in its state's `tables`, which a lemma can read
    takes_nominal_sizes: bool = False  # its formulas read `data.nominal_S` and `nominal_A`; its loops, the real sizes
    scale: float | None = None  # the multiplier on its bonus, which it reads as `data.scale`; None if it reads none
    description: str = ""
    reconstructed: str = ""  # the parts that do not come from its paper, and what they rest on
    settings: Mapping[str, Any] = field(default_factory=dict)  # shown beside its results

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise InputError(f"An algorithm's name must be some text, not {self.name!r}.")
        if self.rewards not in ("known", "observed", "hidden"):
            raise unknown("access to rewards", self.rewards, ("known", "observed", "hidden"))
        for output in sorted(set(self.outputs) - OUTPUTS):
            raise unknown("output", output, OUTPUTS)
        if self.total_reward is not None:
            object.__setattr__(self, "total_reward", number_between("total_reward", self.total_reward, 0))
        object.__setattr__(self, "constants", checked_constants(self.constants))
        object.__setattr__(self, "outputs", frozenset(self.outputs))
        object.__setattr__(self, "guarantees", as_guarantees(self.guarantees))

    def __repr__(self) -> str:
        return f"Algorithm({self.name!r})"

    def scaled(self, factor: float) -> "Algorithm":
        """The same algorithm and guarantees, with the bonus multiplied by `factor`."""
        if self.scale is None:
            raise InputError(f"{self.name} has no bonus scale.")
        return replace(self, name=f"{self.name}-x{factor:g}", scale=self.scale * bonus_scale(factor))

    def with_constants(self, **values: float) -> "Algorithm":
        """The same algorithm and guarantees with other values of its named constants, or of `scale`."""
        known = {**self.constants, **({} if self.scale is None else {"scale": self.scale})}
        for name in sorted(values.keys() - known.keys()):
            raise unknown(f"constant of {self.name}", name, known)
        label = ", ".join(f"{name}={value:g}" for name, value in checked_constants(values).items())
        scale = bonus_scale(values.pop("scale")) if "scale" in values else self.scale
        return replace(self, name=f"{self.name}({label})", scale=scale, constants={**self.constants, **values})

    def admits(self, mdp: MDP) -> bool:
        """Whether the model lies within the setting that its guarantees assume."""
        if self.stationary_only and not mdp.stationary:
            return False
        if self.total_reward is None or self.rewards == "hidden" or mdp.rewards is None:
            return True
        return largest_total(mdp, self.learns_rewards and mdp.noisy_rewards) <= self.total_reward + thresholds.VALUE

    @property
    def learns_rewards(self) -> bool:
        """Whether it has to estimate the rewards, and so meets noisy ones."""
        return self.rewards == "observed"

    @property
    def claims_to_learn(self) -> bool:
        return any(guarantee.id == LEARNS for guarantee in self.guarantees)

    @property
    def stops(self) -> bool:
        """Whether it has a stopping rule. If so it is told ε, and otherwise its budget K."""
        return "stop" in self.outputs


def as_guarantees(items: Guarantees, published: Iterable[Guarantee] = ()) -> tuple[Guarantee, ...]:
    """Records from ids, claims and records. An id takes the published bound of that name, and later ones win."""
    known = {guarantee.id: guarantee for guarantee in published}
    records = {}
    for item in [items] if isinstance(items, (str, Guarantee)) else items:
        if isinstance(item, str):
            record = known.get(item, Guarantee(item))
        elif isinstance(item, Guarantee):
            record = item
        elif isinstance(getattr(item, "id", None), str):
            record = Guarantee(item)
        else:
            raise InputError(f"A guarantee must be a claim's id, a claim or a Guarantee, not {item!r}.")
        records[record.id] = record
    return tuple(records.values())


def claims_of(outputs: Collection[str]) -> list[str]:
    """The claims that an algorithm makes by giving these outputs."""
    return [claim for claim, needs in _CLAIMED_BY_OUTPUTS if needs <= set(outputs)]


def inherited(
    correctness: Guarantees, costs: Iterable[Guarantee], chosen: Guarantees | None, *, is_published: bool
) -> tuple[Guarantee, ...]:
    """A variant keeps the correctness claims, and opts in to the rest. The published algorithm makes them all."""
    costs = tuple(costs)
    if chosen is None:
        return as_guarantees([*correctness, *(costs if is_published else ())])
    return as_guarantees([*correctness, *as_guarantees(chosen, costs)])


def checked_constants(constants: Mapping[str, float] | None) -> dict[str, float]:
    """Named constants as floats."""
    if not isinstance(constants, Mapping | None):
        raise InputError(f"constants must map names to numbers, as in {{'kappa': 1.0}}, not {constants!r}.")
    return {name: number_between(f"The constant {name}", value, -math.inf) for name, value in (constants or {}).items()}


def bonus_scale(scale: object) -> float:
    """A valid multiplier on a bonus."""
    return 0.0 if scale == 0 else number_between("scale", scale, 0.0)
