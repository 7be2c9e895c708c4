"""The claim record: a statement, what it ranges over, and how to measure both of its sides."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np

from rfcheck.algorithms import catalogue
from rfcheck.algorithms.algorithm import Algorithm, Guarantee, checked_constants
from rfcheck.engine.lanes import Guard
from rfcheck.engine.settings import Settings
from rfcheck.engine.simulation import MonitorStep, Simulation
from rfcheck.engine.true_model import Run
from rfcheck.errors import InputError, UserCodeError, number_between, unknown
from rfcheck.mdp.model import MDP
from rfcheck.native.blame import blame, traced
from rfcheck.native.streams import derived_seed
from rfcheck.native.structs import Struct

if TYPE_CHECKING:
    from rfcheck.lemmas.inputs import Input

Finding = Literal["satisfied", "violated", "undecided"]
Episodes = Literal["all", "each"]  # at all episodes at once, or at each fixed one
LONG_RUN = 10**15  # the episodes of an "endless" run on the batched engine


class Detail(IntEnum):
    """How much a run is asked for, beyond whether the claim was kept."""

    PROBE = 0  # a quick answer for the search, which may stay undecided
    VERDICT = 1
    SLACK = 2  # also the slack, where that takes an oracle
    TRACE = 3  # also both sides along the run, and the worst policy and reward at its end
    EVIDENCE = 4  # what a witness stores of a violation


class Place(NamedTuple):
    """When and where in a run. `episode` counts the episodes played before."""

    episode: int
    stage: int | None = None
    state: int | None = None
    action: int | None = None


class TracePoint(NamedTuple):
    """The bound after some episodes, and a bracket on what it bounds."""

    episode: int
    bound: float
    lower: float
    upper: float


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """What one run showed of one claim."""

    finding: Finding
    informative: bool = True  # the bound said more than holds for free
    closeness: float = 0.0  # guides the search: 0 is far from a violation, and above 1 is one
    slack: tuple[float, float] | None = None  # a bracket on bound ÷ measured value
    margin: float | None = None  # the least bound − measured value
    measured: float | None = None  # both sides: at the violation if there was one, else at the end
    bound: float | None = None
    place: Place | None = None  # of the first violation
    span: tuple[float, float] | None = None  # what `measured` must lie within, for a claim in expectation
    is_final: bool = True  # False for a cost that was still growing when the run was cut off
    metrics: Mapping[str, float] = field(default_factory=dict)  # other numbers, which baselines also watch
    by_episode: tuple[tuple[int, bool], ...] = ()  # for episodes="each": (episode, violated), on the case's one grid
    trace: tuple[TracePoint, ...] = ()
    evidence: Mapping[str, Any] = field(default_factory=dict)  # JSON data


@dataclass(frozen=True)
class Case:
    """One guarantee of one algorithm, on one model, with fixed settings."""

    algorithm: Algorithm
    claim: "Claim"
    guarantee: Guarantee
    mdp: MDP
    settings: Settings

    def __reduce__(self) -> tuple[Any, ...]:
        return Case, (self.algorithm, self.claim, self.guarantee, self.mdp, self.settings)  # without what is cached

    @cached_property
    def bound(self) -> float:
        """The right side of a cost bound."""
        return self.formula("bound", self.guarantee.bound)

    @cached_property
    def allowed_failure(self) -> float:
        """The probability with which a run may break the claim."""
        if self.claim.kind == "always":
            return 0.0
        given = self.guarantee.failure
        return self.settings.delta if given is None else self.formula("failure probability", given)

    @property
    def hypotheses_met(self) -> bool:
        if not self.algorithm.admits(self.mdp):
            return False
        return self.guarantee.applies is None or bool(self.formula("hypothesis", self.guarantee.applies))

    @property
    def episodes(self) -> Episodes:
        """The quantifier over episodes: "each" if the claim or its guarantee says so."""
        return "each" if "each" in (self.claim.episodes, self.guarantee.episodes) else "all"

    @property
    def draws_models(self) -> bool:
        """Whether each run has a model of its own."""
        return self.claim.prior is not None or self.claim.draw is not None

    def model(self, index: int) -> MDP:
        """The model of the run of this index."""
        prior = self.claim.prior
        if prior is None:
            return self.claim.draw(self, index) if self.claim.draw else self.mdp
        rng, c = (
            np.random.default_rng(derived_seed(self.settings.seed, "prior", index)),
            self.settings.context(self.mdp),
        )
        try:
            model = prior(rng, c) if len(inspect.signature(prior).parameters) > 1 else prior(rng)
        except (Exception, SystemExit) as error:
            raise blame(error, prior, f"for the prior of {self.claim.id} ({c!r})") from None
        if not isinstance(model, MDP):
            raise UserCodeError(f"The prior of {self.claim.id} must return an rfcheck.MDP, not {model!r}.")
        return model

    def formula(self, role: str, formula: Any) -> float:
        """The value here of one of the guarantee's formulas."""
        if not callable(formula):
            return float(formula)
        c = self.settings.context(self.mdp)
        try:
            value = formula(c)
        except (Exception, SystemExit) as error:
            raise blame(error, formula, f"for the {role} of {self.claim.id} ({c!r})") from None
        if not isinstance(value, Real | np.bool_) or math.isnan(value):
            raise UserCodeError(f"{traced(formula, c)[1]}: the {role} of {self.claim.id} is {value!r} ({c!r}).")
        return float(value)


class Monitor:
    """Follows one run for one claim, with a `kernel` or with `pauses`, and concludes."""

    kernel: Callable[[Any, Run], None] | None = None  # gets what `bind` gave, at every replanning from episode 0
    pauses: Sequence[int] = ()  # episodes after which `pause` is called, at the next replanning
    guard: Guard | None = None  # lets runs be played side by side, if the monitor reads only the upper values
    can_restart = False  # short of a trace or evidence, it keeps all that it notes of a run in what `bind` gave

    def __init__(self, case: Case, detail: Detail) -> None:
        self.case, self.detail = case, detail

    @property
    def step(self) -> MonitorStep | None:
        return None if self.kernel is None else (self.kernel, self.bind)

    def bind(self, simulation: Simulation) -> Struct:
        """The kernel's first argument, for a run that has not yet planned."""
        raise NotImplementedError

    def pause(self, simulation: Simulation) -> None:
        """Look at the run from Python."""

    def conclude(self, simulation: Simulation) -> Measurement:
        raise NotImplementedError

    def release(self) -> None:
        """Drop what refers back to this monitor, which would keep the whole run alive."""


class AtTheEnd(Monitor):
    """For a claim that only the end of a run decides: `partial(AtTheEnd, measure)`."""

    can_restart = True

    def __init__(self, measure: Callable[[Case, Simulation, Detail], Measurement], case: Case, detail: Detail) -> None:
        super().__init__(case, detail)
        self.measure = measure

    def conclude(self, simulation: Simulation) -> Measurement:
        return self.measure(self.case, simulation, self.detail)


@dataclass(frozen=True, kw_only=True, repr=False)
class Claim:
    """A lemma or theorem: left ≤ right over inputs, over an algorithm's runs, or over symbols.

    `rfcheck.lemma` builds one from a function that returns both sides, and calling the claim calls that function.
    A claim about runs needs named outputs, never a type of algorithm.

    Attributes
    ----------
    id, statement, source, hypotheses : str
    domain : {"inputs", "runs", "symbols"}
        What it ranges over.
    kind, episodes, for_all, in_expectation
        Its quantifiers, as given to `rfcheck.lemma`.
    constants : mapping of str to float
        Its named constants, which `with_constants` and `rfcheck.sharpest` vary.
    needs : set of str
        The outputs that an algorithm must give.

    Examples
    --------
    >>> import rfcheck
    >>> @rfcheck.lemma
    ... def doubling(n):
    ...     return n + 1, 2 * n
    >>> doubling, doubling.domain, doubling(3)
    (Claim('doubling'), 'inputs', (4, 6))
    """

    id: str
    statement: str
    source: str = ""
    hypotheses: str = ""
    sides: tuple[str, str] = ("the measured value", "the bound")  # how a witness names them
    function: Callable[..., Any] | None = None  # gives both sides; a headline claim has only its monitor
    relation: Literal["<=", "=="] = "<="
    scale: float = 1.0  # a multiplier on the function's right side
    constants: Mapping[str, float] = field(default_factory=dict, hash=False)  # which the function takes by name
    corrected_by: str | None = None  # on a statement known to be false, the id of the form to use

    # Its quantifiers.
    kind: Literal["probability", "always"] = "probability"  # a guarantee may make it one in expectation
    episodes: Episodes = "all"  # what its probability is of: no violation at any episode, or none at a fixed one
    for_all: Literal["n"] | None = None  # of a sampled lemma: its probability is of no violation at any n
    in_expectation: bool = False  # it bounds the mean of its left side, under any guarantee
    prior: Callable[..., MDP] | None = None  # of a NumPy generator, and perhaps `c`: each run draws its own model

    # Over inputs or symbols.
    inputs: Mapping[str, "Input"] = field(default_factory=dict, hash=False)  # each after those that it needs
    sizes: Mapping[str, tuple[int, ...]] = field(default_factory=dict, hash=False)  # the S, A and H to try first
    open_sizes: tuple[str, ...] = ()  # those that the statement does not limit, so that the search may raise them
    failure: Callable[..., float] | float | None = None  # of a sampled lemma, where it is not δ
    symbolic: bool = False
    cost: float = 1.0  # the search tries this many times fewer cases

    # Over runs.
    algorithm: Algorithm | str | None = None  # the one to play if the claim is checked alone
    needs: frozenset[str] = frozenset()
    monitor: Callable[[Case, Detail], Monitor] | None = None
    experiment: Callable[[Case, int], Measurement] | None = None  # in place of a monitor: (case, run index)
    # How long a run must be: any length at which the bound is non-vacuous; one at which a cost bound is well below
    # the trivial one; or as long as an engine can go.
    length: Literal["any", "cost", "endless"] = "any"
    time_uniform: bool = False  # it speaks of every episode, so the start of a run can break it
    needs_bound: bool = False  # its guarantee gives the right side
    terms: Guarantee | None = None  # its source's own bound and δ, for an algorithm that does not declare it
    at_least: bool = False  # the bound is a lower one
    two_sided: bool = False  # there is a bound on each side, and a witness holds the one that was crossed
    exact_only: bool = False  # it sums over episodes, which a batch blurs
    scalable: bool = False  # a smaller bonus brings it closer to failing, so it has a critical scale
    models: Callable[[Algorithm], Sequence[MDP]] | None = None  # its own panel; it is then not searched
    draw: Callable[[Case, int], MDP] | None = None  # the model of each run, for a claim about a family's average
    expected_of: Callable[[Algorithm], bool] | None = None  # checked for these algorithms though they do not declare it
    recheck: Callable[[MDP, Place, Mapping[str, Any]], float] | None = None  # `measured` from a witness's evidence

    def __post_init__(self) -> None:
        if (self.monitor and self.experiment) or not (self.monitor or self.experiment or self.function):
            raise InputError(f"The claim {self.id!r} needs a function, or either a monitor or an experiment.")
        if self.episodes not in ("all", "each"):
            raise unknown("value of episodes", self.episodes, ("all", "each"))

    def __repr__(self) -> str:
        return f"Claim({self.name!r})"

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """Both sides, as the undecorated function gives them."""
        if self.function is None:
            raise InputError(f"{self.id} is measured along runs, and has no function to call.")
        return self.function(*arguments, **keywords)

    @property
    def name(self) -> str:
        return self.id if self.scale == 1 else f"{self.id}-x{self.scale:g}"

    @property
    def domain(self) -> Literal["inputs", "runs", "symbols"]:
        return "runs" if self.monitor or self.experiment else "symbols" if self.symbolic else "inputs"

    @cached_property
    def arguments(self) -> tuple[str, ...]:
        return tuple(inspect.signature(self.function).parameters) if self.function else ()

    @cached_property
    def drawn(self) -> tuple[str, ...]:
        """The inputs that are drawn at random. A lemma with any is a sampled one."""
        return tuple(name for name, kind in self.inputs.items() if kind.is_drawn)

    def scaled(self, factor: float) -> Self:
        """The same lemma with its right side multiplied by `factor`."""
        if self.function is None:
            raise InputError(f"{self.id} has no right side of its own to scale.")
        return replace(self, scale=self.scale * number_between("factor", factor, 0))

    def with_constants(self, **values: float) -> Self:
        """The same lemma with other values of its named constants, or of `scale`, the multiplier on its right side."""
        for name in sorted(values.keys() - {"scale", *self.constants}):
            raise unknown(f"constant of {self.id}", name, ["scale", *self.constants])
        scale = number_between("scale", values.pop("scale", self.scale), 0)
        return replace(self, scale=scale, constants={**self.constants, **checked_constants(values)})

    def as_algorithm(self) -> Algorithm:
        """Its algorithm, with this claim as the only guarantee."""
        if self.algorithm is None:
            raise InputError(
                f"{self.id} is about a run, but of no algorithm. Write @rfcheck.lemma(algorithm='ucbvi'), or pass it "
                "to an algorithm in guarantees=[...]."
            )
        return replace(catalogue.resolve(self.algorithm), guarantees=(Guarantee(self),))


def ratio(numerator: float, denominator: float) -> float:
    """A quotient of two non-negative numbers, with x/0 = ∞."""
    return numerator / denominator if denominator > 0 else math.inf
