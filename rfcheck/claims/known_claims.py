"""Finds claims by id, and gives them the terms of an algorithm's guarantees."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import Any

from rfcheck.algorithms.algorithm import Algorithm, Guarantee, as_guarantees
from rfcheck.claims.claim import Claim
from rfcheck.claims.proofs.proof import Proof
from rfcheck.claims.run_claim import RunClaim, SanityCheck
from rfcheck.errors import InputError, unknown
from rfcheck.lemmas.statement import Lemma
from rfcheck.registry import declared


@cache
def built_ins() -> dict[str, RunClaim]:
    """The claims about runs: those that this package's modules list in `CLAIMS`, and the proofs' steps."""
    steps = [step for proof in proofs().values() for step in proof.steps if isinstance(step, RunClaim)]
    return {claim.id: claim for claim in (*declared("rfcheck.claims", "CLAIMS"), *steps)}


@cache
def proofs() -> dict[str, Proof]:
    found = sorted(declared("rfcheck.claims.proofs", "PROOFS"), key=lambda proof: proof.algorithm != "ucbvi")
    return {proof.id: proof for proof in found}


@cache
def lemmas() -> dict[str, Lemma]:
    """The proofs' steps that need no run."""
    return {step.id: step for proof in proofs().values() for step in proof.steps if isinstance(step, Lemma)}


def find_lemma(id: str | None) -> Lemma | None:
    """The step of this id that needs no run, or the mutant of one."""
    mutants = declared("rfcheck.claims.proofs", "LEMMA_MUTANTS")
    return next((lemma for lemma in (*lemmas().values(), *mutants) if lemma.id == id), None)


def claims_made(algorithm: Algorithm, claims: Iterable[Any] | None = None) -> list[RunClaim]:
    """The claims asked for; by default, those that the algorithm declares and the sanity checks that apply to it."""
    if claims is not None:
        if not isinstance(claims, str | Guarantee):  # a built-in goes by its id, which brings the algorithm's own terms
            claims = [_by_id(claim) for claim in claims]
        chosen = [_claim_of(algorithm, guarantee) for guarantee in as_guarantees(claims, algorithm.guarantees)]
        if not chosen:
            raise InputError("The list of claims is empty.")
        return chosen
    own = {guarantee.id: _claim_of(algorithm, guarantee) for guarantee in algorithm.guarantees}
    checks = [claim for claim in built_ins().values() if isinstance(claim, SanityCheck) and claim.id not in own]
    expected = [replace(check, declared=False) for check in checks if check.expected_of(algorithm)]
    expected = [check for check in expected if not (check.left_to_learns and algorithm.claims_to_learn)]
    return [*own.values(), *(_within_hypotheses(check, algorithm) for check in expected)]


def _by_id(claim: Any) -> Any:
    return claim.id if isinstance(claim, Claim) and any(claim is own for own in built_ins().values()) else claim


def _claim_of(algorithm: Algorithm, guarantee: Guarantee) -> RunClaim:
    if isinstance(guarantee.claim, str) and guarantee.claim not in built_ins():
        raise unknown("claim", guarantee.claim, built_ins())
    stated = built_ins()[guarantee.claim] if isinstance(guarantee.claim, str) else guarantee.claim
    if not isinstance(stated, RunClaim):
        raise InputError(f"{guarantee.id} is not a claim about an algorithm's runs.")
    claim = stated.under(guarantee)
    if missing := sorted(claim.needs - algorithm.outputs):
        raise InputError(f"The claim {claim.id} needs the output {missing[0]!r}, which {algorithm.name} does not give.")
    if claim.needs_bound and claim.bound is None:
        raise InputError(
            f"{algorithm.name} states no bound for {claim.id}. Opt in to the published one with "
            f"guarantees=[{claim.id!r}], or give your own with guarantees=[rfcheck.Guarantee({claim.id!r}, bound)]."
        )
    if not isinstance(claim, SanityCheck):
        return claim
    if not claim.expected_of(algorithm):
        raise InputError(f"The claim {claim.id} does not apply to {algorithm.name}. {claim.hypotheses}")
    return _within_hypotheses(claim, algorithm)


def _within_hypotheses(check: SanityCheck, algorithm: Algorithm) -> SanityCheck:
    """The sanity check, limited to where the algorithm claims to be right: by its guarantees other than costs."""
    own = [guarantee for guarantee in algorithm.guarantees if guarantee.id != check.id]
    binding = [guarantee for guarantee in own if guarantee.bound is None and isinstance(guarantee.claim, str)] or own
    hypotheses = [guarantee.applies for guarantee in binding if guarantee.applies is not None]
    return replace(check, applies=(*check.applies, *hypotheses))
