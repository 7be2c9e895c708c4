"""Finds claims by id, and pairs them with an algorithm's guarantees."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from rfcheck.algorithms.algorithm import Algorithm, Guarantee, as_guarantees
from rfcheck.claims.claim import Claim
from rfcheck.claims.proofs.proof import Proof
from rfcheck.claims.sanity.setting import under_hypotheses
from rfcheck.errors import InputError, unknown
from rfcheck.registry import declared


class Assertion(NamedTuple):
    """A claim, with the terms on which an algorithm makes it."""

    claim: Claim
    guarantee: Guarantee
    declared: bool = True  # False for a sanity check, which every such algorithm gets


@cache
def built_ins() -> dict[str, Claim]:
    """The claims about runs: those that this package's modules list in `CLAIMS`, and the proofs' steps."""
    steps = [step for proof in proofs().values() for step in proof.steps if step.domain == "runs"]
    return {claim.id: claim for claim in (*declared("rfcheck.claims", "CLAIMS"), *steps)}


@cache
def proofs() -> dict[str, Proof]:
    found = sorted(declared("rfcheck.claims.proofs", "PROOFS"), key=lambda proof: proof.algorithm != "ucbvi")
    return {proof.id: proof for proof in found}


@cache
def lemmas() -> dict[str, Claim]:
    """The proofs' steps that need no run."""
    return {step.id: step for proof in proofs().values() for step in proof.steps if step.domain != "runs"}


def find_lemma(id: str | None) -> Claim | None:
    """The step of this id that needs no run, or the mutant of one."""
    mutants = declared("rfcheck.claims.proofs", "LEMMA_MUTANTS")
    return next((lemma for lemma in (*lemmas().values(), *mutants) if lemma.id == id), None)


def assertions(algorithm: Algorithm, claims: Iterable[Any] | None = None) -> list[Assertion]:
    """The claims asked for; by default, those that the algorithm declares and those expected of any like it."""
    if claims is not None:
        if not isinstance(claims, str | Guarantee):  # a built-in goes by its id, which brings the algorithm's own terms
            claims = [c.id if isinstance(c, Claim) and built_ins().get(c.id) is c else c for c in claims]
        chosen = [_assertion(algorithm, guarantee) for guarantee in as_guarantees(claims, algorithm.guarantees)]
        if not chosen:
            raise InputError("The list of claims is empty.")
        return chosen
    own = {guarantee.id: _assertion(algorithm, guarantee) for guarantee in algorithm.guarantees}
    expected = [claim for claim in built_ins().values() if claim.expected_of and claim.expected_of(algorithm)]
    checks = [Assertion(claim, under_hypotheses(Guarantee(claim.id), algorithm), False) for claim in expected]
    return [*own.values(), *(check for check in checks if check.claim.id not in own)]


def _assertion(algorithm: Algorithm, guarantee: Guarantee) -> Assertion:
    if isinstance(guarantee.claim, str) and guarantee.claim not in built_ins():
        raise unknown("claim", guarantee.claim, built_ins())
    claim = built_ins()[guarantee.claim] if isinstance(guarantee.claim, str) else guarantee.claim
    if not isinstance(claim, Claim) or claim.domain != "runs":
        raise InputError(f"{guarantee.id} is not a claim about an algorithm's runs.")
    if claim.terms is not None and guarantee == Guarantee(guarantee.claim):
        guarantee = replace(claim.terms, claim=guarantee.claim)
    if claim.in_expectation:
        guarantee = replace(guarantee, in_expectation=True)
    if missing := sorted(claim.needs - algorithm.outputs):
        raise InputError(f"The claim {claim.id} needs the output {missing[0]!r}, which {algorithm.name} does not give.")
    if claim.expected_of and not claim.expected_of(algorithm):
        raise InputError(f"The claim {claim.id} does not apply to {algorithm.name}. {claim.hypotheses}")
    if claim.needs_bound and guarantee.bound is None:
        raise InputError(
            f"{algorithm.name} states no bound for {claim.id}. Opt in to the published one with "
            f"guarantees=[{claim.id!r}], or give your own with guarantees=[rfcheck.Guarantee({claim.id!r}, bound)]."
        )
    if "each" in (claim.episodes, guarantee.episodes) and not claim.time_uniform:
        raise InputError(f"{claim.id} is not a claim about every episode, so it cannot be made at each one.")
    return Assertion(claim, under_hypotheses(guarantee, algorithm) if claim.expected_of else guarantee)
