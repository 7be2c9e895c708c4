"""The sharpest value of a constant: how far it can go before some model refutes the claim."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.checking.lemmas.lemma_request import lemma_requests
from rfcheck.checking.lemmas.symbolic import on_numbers
from rfcheck.checking.lemmas.targets import Target, refuse_options, subject
from rfcheck.checking.lemmas.varied_lemma import VariedLemma
from rfcheck.checking.outcome import Interrupted
from rfcheck.checking.prove import size_of
from rfcheck.checking.request import DEFAULT_DELTA, Request
from rfcheck.checking.rigorous_ends import rigorous_ends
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
from rfcheck.proving.theorems import Size
from rfcheck.shadowing.fallback import falls_back


class Sharpest(Record):
    """A bracket on the sharpest value of a constant, over the models of one size or of all sizes.

    Attributes
    ----------
    given : float
        The target's own value.
    refuted_at : float or None
        The largest value refuted, or None if none was. For a constant that is safer when smaller, the least.
    holds_at : float or None
        The nearest value beyond it that survived the search, or None if none did. This is evidence, never proof.
    proved_at : float or None
        The nearest value at which the claim is proved, or None if it is at none.
    scope : str
        The size, or the range of sizes and of δ, that these values belong to.
    witness : Witness or None
        The counterexample at `refuted_at`.
    """

    format: Literal["rfcheck-sharpest"] = "rfcheck-sharpest"
    format_version: int = 2  # version 1 had no `proved_at` or `scope`
    algorithm: str
    claim: str
    constant: str
    given: float
    refuted_at: float | None
    holds_at: float | None
    proved_at: float | None = None
    scope: str = ""
    witness: AnyWitness | None
    seed: int = 0
    effort: float = 1.0

    def __repr__(self) -> str:
        ends = ["no value was refuted" if self.refuted_at is None else f"refuted at {self.refuted_at:.6g}"]
        if self.holds_at != self.proved_at or self.holds_at is None:
            ends.append("no value survived" if self.holds_at is None else f"survives the search at {self.holds_at:.6g}")
        if self.proved_at is not None:
            ends.append(f"proved at {self.proved_at:.6g}")
        subject = ", ".join(dict.fromkeys((self.algorithm, self.claim)))
        scope = f"Over {self.scope}" if self.scope else "Over the sizes that the search reached"
        return (
            f"{subject}, with {self.constant} given as {self.given:g}: {'; '.join(ends)}.\n"
            f"{scope}. Effort {self.effort:g}, seed {self.seed}."
        )

    __str__ = __repr__


@falls_back
def sharpest(
    target: Target,
    constant: str | None = None,
    claim: str | None = None,
    *,
    S: int | None = None,
    A: int | None = None,
    H: int | None = None,
    episodes: float | None = None,
    delta: float | None = None,
    seed: int = 0,
    effort: float = 1.0,
    workers: int | None = None,
) -> Sharpest:
    """Bracket the least value of a constant at which a claim holds on all models, or on all those of one size.

    Parameters
    ----------
    target : Algorithm, lemma or str
        As for `check`.
    constant : str, optional
        One of the target's named constants, or "scale", which multiplies an algorithm's bonus or a lemma's right side.
        By default "scale", or the first named constant of an algorithm that has no scale.
    claim : str, optional
        A claim's id. By default, the first that the algorithm makes, such as "optimism".
    S, A, H, episodes : int, optional
        One size, as for `prove`. By default, all sizes.
    delta : float, optional
        Fixes δ. By default it is 0.1 at one size; and over all sizes, anything from 1e-100 to 0.1.
    seed, effort, workers
        As for `check`. More effort affords larger counterexamples, which can raise both ends.

    Returns
    -------
    Sharpest
        With `refuted_at`, `holds_at`, `proved_at` and `witness`. After Ctrl-C, the `KeyboardInterrupt` has the
        bracket so far as its `outcome`.

    Examples
    --------
    >>> import rfcheck
    >>> found = rfcheck.sharpest("ucbvi", claim="optimism")
    >>> 0.6 < found.refuted_at < found.proved_at < 0.71
    True
    """
    with using(workers):
        found, own_claims = subject(target)
        if isinstance(found, list):
            refuse_options(claim=claim, S=S, A=A, H=H, episodes=episodes)
            return _of_lemma(found, constant, delta, seed, effort)
        is_sized = any(value is not None for value in (S, A, H, episodes))
        size = size_of(found, S, A, H, episodes, delta) if is_sized else None
        request = Request(found, DEFAULT_DELTA if delta is None else delta, seed=seed, effort=effort)
        if size is None:
            request.searches_delta = delta is None
        else:
            request.sizes, request.episodes = size[:3], size.episodes
        searched = _claim_about_all_models(found, own_claims if claim is None else [claim])
        return _of_runs(request, searched, size, constant, of_claim=claim is None and own_claims is not None)


def _of_runs(request: Request, claim: RunClaim, size: Size | None, constant: str | None, of_claim: bool) -> Sharpest:
    """First the two ends that need no run. The search then has only the room between them."""
    name, given = _constant_of(claim if of_claim else request.algorithm, constant)
    varied, start = VariedRuns(request, claim, name, math.copysign(1, given), of_claim), abs(given) or 1.0
    deltas = f"every δ ≤ {request.delta:g}" if request.searches_delta else f"δ = {request.delta:g}"
    scope = f"all sizes and every K, with {deltas}" if size is None else f"every model with {size}"
    blank = _blank(request.algorithm.name, claim.id, name, given, scope).but(seed=request.seed, effort=request.effort)

    def first_value(tightening: Tightening) -> float:
        if not of_claim:
            rigorous_ends(varied, tightening, size, start)
        return varied.begin(tightening, start)

    return _tightened(blank, Tightening(varied), first_value)


def _of_lemma(lemmas: list[Lemma], constant: str | None, delta: float | None, seed: int, effort: float) -> Sharpest:
    if len(lemmas) != 1:
        raise InputError("The sharpest constant is of one lemma at a time.")
    (request,) = lemma_requests([on_numbers(lemmas[0])], delta, seed, effort)
    lemma = request.lemma
    if lemma.relation == "==":
        raise InputError(f"{lemma.id} is an identity, so no constant of it can be made smaller.")
    name, given = _constant_of(lemma, constant)
    blank = _blank(lemma.id, lemma.id, name, given, "the inputs that the lemma ranges over").but(
        seed=seed, effort=effort
    )
    varied = VariedLemma(replace(request, pushes=True), name, math.copysign(1, given))
    return _tightened(blank, Tightening(varied), lambda _: abs(given) or 1.0)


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


def _blank(target: str, claim: str, constant: str, given: float, scope: str) -> Sharpest:
    ends: dict[str, Any] = dict.fromkeys(("refuted_at", "holds_at", "witness"))
    return Sharpest(algorithm=target, claim=claim, constant=constant, given=given, scope=scope, **ends)


def _tightened(blank: Sharpest, tightening: Tightening, first_value: Callable[[Tightening], float]) -> Sharpest:
    """The record with its ends filled in. The tightening has their sizes, and the given value their sign."""

    def filled(holds_at: float | None) -> Sharpest:
        ends = {"refuted_at": tightening.refuted_at, "holds_at": holds_at, "proved_at": tightening.proved_at}
        signed = {name: math.copysign(end, blank.given) for name, end in ends.items() if end is not None}
        return blank.but(**signed, witness=tightening.refutation and tightening.refutation.counterexample)

    try:
        return filled(tightening.close(first_value(tightening)))
    except KeyboardInterrupt as interruption:
        raise Interrupted(filled(tightening.nearest("holds"))) from interruption
