"""The sharpest value of a constant: how far it can go before some model refutes the claim."""

import math
from dataclasses import replace
from typing import Any, Literal

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.checking.lemmas.lemma_request import lemma_requests
from rfcheck.checking.lemmas.symbolic import on_numbers
from rfcheck.checking.lemmas.targets import Target, refuse_options, subject
from rfcheck.checking.lemmas.varied_lemma import VariedLemma
from rfcheck.checking.request import DEFAULT_DELTA, Request
from rfcheck.checking.search.varied_runs import VariedRuns
from rfcheck.checking.stored import Record
from rfcheck.checking.tightening import Tightening
from rfcheck.checking.witness import AnyWitness
from rfcheck.claims.claim import Claim
from rfcheck.claims.known_claims import claims_made
from rfcheck.claims.run_claim import RunClaim
from rfcheck.engine.executor import using
from rfcheck.errors import InputError, unknown
from rfcheck.lemmas.statement import Lemma
from rfcheck.shadowing.fallback import falls_back


class Sharpest(Record):
    """A bracket on the sharpest value of a constant, over all the models that the search reaches.

    Attributes
    ----------
    given : float
        The target's own value.
    refuted_at : float or None
        The largest value refuted, or None if none was. For a constant that is safer when smaller, the least.
    holds_at : float or None
        The nearest value beyond it that survived the search, or None if none did. This is evidence, never proof.
    witness : Witness or None
        The counterexample at `refuted_at`.
    """

    format: Literal["rfcheck-sharpest"] = "rfcheck-sharpest"
    format_version: int = 1
    algorithm: str
    claim: str
    constant: str
    given: float
    refuted_at: float | None
    holds_at: float | None
    witness: AnyWitness | None
    seed: int = 0
    effort: float = 1.0

    def __repr__(self) -> str:
        refuted = "no value was refuted" if self.refuted_at is None else f"refuted at {self.refuted_at:.4g}"
        holds = "no value survived" if self.holds_at is None else f"survives the search at {self.holds_at:.4g}"
        subject = ", ".join(dict.fromkeys((self.algorithm, self.claim)))
        return f"{subject}, with {self.constant} given as {self.given:g}: {refuted}; {holds}."

    __str__ = __repr__


@falls_back
def sharpest(
    target: Target,
    constant: str | None = None,
    claim: str | None = None,
    *,
    delta: float | None = None,
    seed: int = 0,
    effort: float = 1.0,
    workers: int | None = None,
) -> Sharpest:
    """Bracket the least value of a constant at which a claim holds on all models.

    Parameters
    ----------
    target : Algorithm, lemma or str
        As for `check`.
    constant : str, optional
        One of the target's named constants, or "scale", which multiplies an algorithm's bonus or a lemma's right side.
        By default "scale", or the first named constant of an algorithm that has no scale.
    claim : str, optional
        A claim's id. By default, the first that the algorithm makes, such as "optimism".
    delta : float, optional
        Fixes δ. By default every δ up to 0.1 is searched.
    seed, effort, workers
        As for `check`. More effort affords larger counterexamples, which can raise both ends.

    Returns
    -------
    Sharpest
        With `refuted_at`, `holds_at` and `witness`.

    Examples
    --------
    >>> import rfcheck
    >>> found = rfcheck.sharpest("ucbvi", claim="optimism", effort=0.02)
    >>> 0.1 < found.refuted_at < found.holds_at < 0.71
    True
    """
    with using(workers):
        found, own_claims = subject(target)
        if isinstance(found, list):
            refuse_options(claim=claim)
            return _of_lemma(found, constant, delta, seed, effort)
        fixed = DEFAULT_DELTA if delta is None else delta
        request = Request(found, fixed, seed=seed, effort=effort, searches_delta=delta is None)
        searched = _claim_about_all_models(found, own_claims if claim is None else [claim])
        of_claim = claim is None and own_claims is not None
        name, given = _constant_of(searched if of_claim else found, constant)
        varied = VariedRuns(request, searched, name, math.copysign(1, given), of_claim)
        tightening = Tightening(varied)
        holds_at = tightening.close(varied.begin(tightening, abs(given) or 1.0))
    return _record(tightening, holds_at, found.name, searched.id, name, given).but(
        seed=request.seed, effort=request.effort
    )


def _of_lemma(lemmas: list[Lemma], constant: str | None, delta: float | None, seed: int, effort: float) -> Sharpest:
    if len(lemmas) != 1:
        raise InputError("The sharpest constant is of one lemma at a time.")
    (request,) = lemma_requests([on_numbers(lemmas[0])], delta, seed, effort)
    lemma = request.lemma
    if lemma.relation == "==":
        raise InputError(f"{lemma.id} is an identity, so no constant of it can be made smaller.")
    name, given = _constant_of(lemma, constant)
    tightening = Tightening(VariedLemma(replace(request, pushes=True), name, math.copysign(1, given)))
    holds_at = tightening.close(abs(given) or 1.0)
    return _record(tightening, holds_at, lemma.id, lemma.id, name, given).but(seed=seed, effort=effort)


def _claim_about_all_models(algorithm: Algorithm, claims: list[Any] | None) -> RunClaim:
    chosen = [claim for claim in claims_made(algorithm, claims) if claim.models is None]
    if not chosen:
        raise InputError(f"{algorithm.name} has no such claim about all models, so there is nothing to search over.")
    return replace(chosen[0], open_constant=False)


def _constant_of(owner: Algorithm | Claim, wanted: str | None) -> tuple[str, float]:
    """The name and the given value."""
    known = dict(owner.constants) if owner.scale is None else {"scale": owner.scale, **owner.constants}
    if not known:
        raise InputError(f"{owner.name} reads no constant. Give it constants={{'kappa': 1.0}}, and read c.kappa.")
    name = wanted or next(iter(known))
    if name not in known:
        raise unknown("constant", name, known)
    return name, known[name]


def _record(
    tightening: Tightening, holds_at: float | None, target: str, claim: str, constant: str, given: float
) -> Sharpest:
    """The sizes that were tightened, with the constant's sign."""
    refuted_at, refutation = tightening.refuted_at, tightening.refutation
    return Sharpest(
        algorithm=target,
        claim=claim,
        constant=constant,
        given=given,
        refuted_at=None if refuted_at is None else math.copysign(refuted_at, given),
        holds_at=None if holds_at is None else math.copysign(holds_at, given),
        witness=None if refutation is None else refutation.counterexample,
    )
