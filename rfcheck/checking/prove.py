"""`prove`: a claim about rules, settled for every model of a size or for all sizes."""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import Field

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.checking.lemmas.targets import Target, subject
from rfcheck.checking.stored import Record, versions
from rfcheck.claims.known_claims import claims_made
from rfcheck.claims.run_claim import RunClaim
from rfcheck.engine.settings import DEFAULT_DELTA, MOST_EPISODES
from rfcheck.errors import InputError, number_between, whole_number
from rfcheck.proving.all_sizes import LARGEST_DELTA
from rfcheck.proving.obligations import Attempt
from rfcheck.proving.theorems import COVERED, Size, attempt_proof, why_not_covered

ALL_SIZES = f"all sizes, every K and every δ ≤ {LARGEST_DELTA}"
USUAL_EPISODES = 10**6


class ProofOutcome(Record):
    """Whether a claim was proved, and for which models. Not proved does not mean false.

    Attributes
    ----------
    proved : bool
    covered : bool
        Whether the theorems speak of this algorithm and claim.
    sizes : tuple of (S, A, H, episodes, delta, epsilon)
        It is about every model of each of these sizes. With none, it is about all sizes.
    failure : float or None
        If it is proved at given sizes: a bound on the chance of failing.
    method : str
        If it is proved: what the proof rests on.
    why : str
        If not: the obligation that is open, or why the claim is not covered.
    """

    format: Literal["rfcheck-proof"] = "rfcheck-proof"
    format_version: int = 1
    algorithm: str
    claim: str
    proved: bool
    covered: bool = True
    sizes: tuple[Size, ...] = ()
    failure: float | None = None
    method: str = ""
    why: str = ""
    versions: dict[str, str] = Field(default_factory=versions)

    @property
    def scope(self) -> str:
        return f"every model with {', or with '.join(map(str, self.sizes))}" if self.sizes else ALL_SIZES

    @property
    def sentence(self) -> str:
        if not self.proved:
            return f"{self.claim} is not proved for {self.scope}: {self.why}."
        chance = "" if self.failure is None else f" It fails with probability at most {_rounded_up(self.failure)}."
        return f"{self.claim} is proved for {self.scope}, by {self.method}.{chance}"

    def __repr__(self) -> str:
        return f"{self.algorithm}: {self.sentence}"

    __str__ = __repr__

    def __bool__(self) -> bool:
        return self.proved


def _rounded_up(chance: float) -> str:
    return next(text for text in (f"{chance:.2g}", f"{1.1 * chance:.2g}") if float(text) >= chance)


def prove(
    target: Target,
    claim: Any = None,
    *,
    S: int | None = None,
    A: int | None = None,
    H: int | None = None,
    episodes: float | None = None,
    delta: float | None = None,
    epsilon: float | None = None,
) -> ProofOutcome:
    """Prove a claim about rules for every model of a size, or with no size for all sizes. Nothing is run.

    Parameters
    ----------
    target : Algorithm or str
        As for `check`. Only rules can be proved, and not a planner or a class.
    claim : str or Guarantee, optional
        optimism, pessimism, q-optimism, q-pessimism, value-error or pac. By default, the first that it makes.
    S, A, H : int, optional
        All three, or none.
    episodes : int, optional
        With a size: K, by default 1e6. For an algorithm that stops, the episodes covered, by default 9e15.
    delta : float, optional
        With a size: δ, by default 0.1.
    epsilon : float, optional
        With a size: ε. By default, every ε.

    Returns
    -------
    ProofOutcome
        With `proved`; `failure`, a bound on the chance of failing; or `why`, the obligation that is open.

    Examples
    --------
    >>> import rfcheck
    >>> rfcheck.prove("ucbvi", "optimism").proved
    True
    >>> rfcheck.prove(rfcheck.UCBVI(scale=0.4), "optimism", S=10, A=2, H=10, episodes=1e6, delta=0.1).proved
    True
    """
    algorithm = algorithm_to_prove(target)
    first = claims_to_prove(algorithm, None if claim is None else [claim])[0]
    return proof_of(algorithm, first, size_of(algorithm, S, A, H, episodes, delta, epsilon))


def algorithm_to_prove(target: Target) -> Algorithm:
    algorithm, own_claims = subject(target)
    if isinstance(algorithm, list) or own_claims is not None:
        raise InputError(f"A lemma is not covered: `check` tests it. What can be proved is {', '.join(COVERED)}.")
    return algorithm


def claims_to_prove(algorithm: Algorithm, wanted: Iterable[Any] | None) -> list[RunClaim]:
    """By default those that it makes and that are covered; or else its first, which is then said not to be."""
    if wanted is not None:
        return claims_made(algorithm, wanted)
    if not algorithm.guarantees:
        raise InputError(f"{algorithm.name} makes no claim, so there is nothing to prove.")
    own = claims_made(algorithm, algorithm.guarantees)
    return [claim for claim in own if why_not_covered(algorithm, claim) is None] or own[:1]


def size_of(
    algorithm: Algorithm, S: Any, A: Any, H: Any, episodes: Any, delta: Any, epsilon: Any = None
) -> Size | None:
    """From a user's arguments. None stands for all sizes."""
    if all(value is None for value in (S, A, H, episodes, delta, epsilon)):
        return None
    if None in (S, A, H):
        raise InputError("Give all of S, A and H. For all sizes give none of them, and no episodes, δ or ε.")
    if episodes is None:
        episodes = MOST_EPISODES if algorithm.stops else USUAL_EPISODES
    return Size(
        whole_number("S", S, 1, MOST_EPISODES),
        whole_number("A", A, 1, MOST_EPISODES),
        whole_number("H", H, 1, 10**5),
        whole_number("episodes", episodes, 1, MOST_EPISODES),
        number_between("delta", DEFAULT_DELTA if delta is None else delta, 0, 1),
        None if epsilon is None else number_between("epsilon", epsilon, 0),
    )


def proof_of(algorithm: Algorithm, claim: RunClaim, size: Size | None) -> ProofOutcome:
    attempt: Attempt = attempt_proof(algorithm, claim, size)
    return ProofOutcome(
        algorithm=algorithm.name,
        claim=claim.id,
        proved=attempt.open is None,
        covered=attempt.covered,
        sizes=() if size is None else (size,),
        failure=attempt.failure,
        method=attempt.method,
        why="" if attempt.open is None else str(attempt.open),
    )
