"""A claim about an algorithm's runs, and how a guarantee sets its terms."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, Self

from rfcheck.algorithms import catalogue
from rfcheck.algorithms.algorithm import Algorithm, Guarantee
from rfcheck.algorithms.context import Formula
from rfcheck.claims.claim import Claim
from rfcheck.errors import InputError, unknown
from rfcheck.judge.quantifiers import Always, InExpectation, Quantifier, WithProbability
from rfcheck.mdp.model import MDP

if TYPE_CHECKING:
    from rfcheck.claims.case import Case
    from rfcheck.claims.monitor import Detail, Measurement, Monitor, Place


@dataclass(frozen=True, kw_only=True, repr=False)
class RunClaim(Claim):
    """One trial of it is one whole run, which its monitor follows."""

    domain = "runs"

    # How it is measured.
    monitor: "Callable[[Case, Detail], Monitor] | None" = None
    sides: tuple[str, str] = ("the measured value", "the bound")  # how a witness names them
    also_reads: frozenset[str] = frozenset()  # outputs that it checks if the algorithm gives them
    reads_estimate: bool = False  # it is about the p̂ that the algorithm plans on
    recheck: "Callable[[MDP, Place, Mapping[str, Any]], float] | None" = None  # `measured` from a witness's evidence
    # How long a run must be: any length at which the bound is non-vacuous; one at which a cost bound is well below
    # the trivial one; or as long as an engine can go.
    length: Literal["any", "cost", "endless"] = "any"
    time_uniform: bool = False  # it speaks of every episode, so the start of a run can break it
    at_end_only: bool = False  # it is evaluated when the run ends, and at no other replanning
    exact_only: bool = False  # it sums over episodes, which a batch blurs
    scalable: bool = False  # it compares outputs with the truth, and a smaller bonus brings it closer to failing
    margin: Literal["values", "error bound", "stop"] | None = None  # how the search computes its chance of failing

    # Its terms, which a `Guarantee` can set.
    needs_bound: bool = False
    bound: Formula | None = None
    at_least: bool = False  # the bound is a lower one
    two_sided: bool = False  # there is a bound on each side, and a witness holds the one that was crossed
    delta: Formula | float | None = None  # that the theorem has the algorithm run with
    applies: tuple[Callable[[Any], bool], ...] = ()  # its hypotheses, as formulas
    stated: tuple[int, float] | None = None  # the K and ε that it is about, unless the user gives others
    rewards: Any = field(default=None, hash=False)

    # What it ranges over.
    algorithm: Algorithm | str | None = None  # the one to play if the claim is checked alone
    models: Callable[[Algorithm], Sequence[MDP]] | None = None  # its own panel; it is then not searched
    prior: Callable[..., MDP] | None = None  # of a NumPy generator, and perhaps `c`: each run draws its own model
    draw: "Callable[[Case, int], MDP] | None" = None  # the model of each run, for a claim about a family's average
    declared: bool = True  # False for a sanity check that nobody asked for by name

    @property
    def is_cost(self) -> bool:
        """Whether it is about a total over the run, such as regret or a stopping time, which batches inflate."""
        return self.needs_bound or self.length == "cost"

    @property
    def takes_any_model(self) -> bool:
        """Whether it can be checked on a model of the user's."""
        return self.models is None or self.stated is not None

    @property
    def draws_models(self) -> bool:
        return self.prior is not None or self.draw is not None

    def under(self, guarantee: Guarantee) -> Self:
        """The claim with the terms that the guarantee gives, and its own where that is silent."""
        if guarantee.prior is not None and not callable(guarantee.prior):
            raise InputError(
                f"The prior of {self.id} must be a function of a NumPy generator, not {guarantee.prior!r}."
            )
        if guarantee.prior is not None and self.models is not None:
            raise InputError(f"{self.id} has models of its own, so it cannot be made under a prior.")
        quantifier = self._quantifier_under(guarantee)
        return replace(
            self,
            quantifier=quantifier,
            time_uniform=self.time_uniform and not isinstance(quantifier, InExpectation),
            source=guarantee.source or self.source,
            bound=self.bound if guarantee.bound is None else guarantee.bound,
            open_constant=self.open_constant or guarantee.open_constant,
            delta=self.delta if guarantee.delta is None else guarantee.delta,
            applies=self.applies if guarantee.applies is None else (*self.applies, guarantee.applies),
            rewards=self.rewards if guarantee.rewards is None else guarantee.rewards,
            prior=guarantee.prior or self.prior,
        )

    def _quantifier_under(self, guarantee: Guarantee) -> Quantifier:
        if self.in_expectation:
            return self.quantifier
        if guarantee.in_expectation:
            return InExpectation()
        failure = self.failure if guarantee.failure is None else guarantee.failure
        episodes = guarantee.episodes or self.episodes
        if episodes == "each" and not self.time_uniform:
            raise InputError(f"{self.id} is not a claim about every episode, so it cannot be made at each one.")
        return over_episodes(failure, episodes)

    def as_algorithm(self) -> Algorithm:
        """Its algorithm, with this claim as the only guarantee."""
        if self.algorithm is None:
            raise InputError(
                f"{self.id} is about a run, but of no algorithm. Write @rfcheck.lemma(algorithm='ucbvi'), or pass it "
                "to an algorithm in guarantees=[...]."
            )
        return replace(catalogue.resolve(self.algorithm), guarantees=(Guarantee(self),))


@dataclass(frozen=True, kw_only=True, repr=False)
class SanityCheck(RunClaim):
    """A claim that is checked for every algorithm of some kind, though none declares it."""

    expected_of: Callable[[Algorithm], bool]
    left_to_learns: bool = False  # an algorithm that claims `learns` gets it only by name
    procedure: "Callable[[Case, int], Measurement] | None" = None  # in place of a monitor: (case, index of the trial)
    warning: str = ""  # if a correct algorithm may fail it: why. It then refutes only where it is asked for by name


def procedure_of(claim: RunClaim) -> "Callable[[Case, int], Measurement] | None":
    """What plays a trial of the claim, unless that is one monitored run."""
    return claim.procedure if isinstance(claim, SanityCheck) else None


def over_episodes(failure: Formula | float | None, episodes: str) -> Quantifier:
    """The quantifier that the options `failure` and `episodes` stand for."""
    if episodes not in ("all", "each"):
        raise unknown("value of episodes", episodes, ("all", "each"))
    return Always() if failure == 0 else WithProbability(failure, at_each=episodes == "each")
