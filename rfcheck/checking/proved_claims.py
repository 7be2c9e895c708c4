"""What a check can prove beside its runs, and what it makes of a proof and a refutation that disagree."""

import warnings
from collections.abc import Sequence

from rfcheck.checking.prove import ProofOutcome, proof_of
from rfcheck.checking.request import Request
from rfcheck.checking.results import Result
from rfcheck.claims.run_claim import RunClaim
from rfcheck.engine.settings import MOST_EPISODES
from rfcheck.errors import UserCodeError
from rfcheck.judge.verdicts import once_proved
from rfcheck.proving.all_sizes import LARGEST_DELTA
from rfcheck.proving.theorems import Size, why_not_covered


def proof_in_a_check(request: Request, claim: RunClaim, on_own_models: Sequence[Result]) -> ProofOutcome | None:
    """For all sizes; or else for those sizes of the user's own models at which it is proved."""
    if why_not_covered(request.algorithm, claim) is not None:
        return None
    if request.delta <= LARGEST_DELTA and (general := _proved(request, claim, None)) is not None:
        return general
    sizes = dict.fromkeys(filter(None, map(_size_of, on_own_models)))
    proofs = [proof for size in sizes if (proof := _proved(request, claim, size)) is not None]
    if not proofs:
        return None
    failure = max(proof.failure or 0.0 for proof in proofs)
    return proofs[0].but(sizes=tuple(proof.sizes[0] for proof in proofs), failure=failure)


def _proved(request: Request, claim: RunClaim, size: Size | None) -> ProofOutcome | None:
    try:
        proof = proof_of(request.algorithm, claim, size)
    except UserCodeError:  # a formula may fail at sizes that nobody meant
        return None
    return proof if proof.proved else None


def _size_of(result: Result) -> Size | None:
    if result.sizes is None or result.delta is None:
        return None
    return Size(*result.sizes, result.episodes or MOST_EPISODES, result.delta, result.epsilon)


def beside_its_proof(result: Result, proof: ProofOutcome | None) -> Result:
    """A proof settles what runs left open. If they refute it, rfcheck itself is wrong."""
    if proof is None or (proof.sizes and _size_of(result) not in proof.sizes):
        return result
    if result.verdict == "refuted":
        fault = (
            f"A FAULT OF RFCHECK: {result.claim} of {result.algorithm} is both proved and refuted on {result.mdp}, so "
            "one of the two is wrong. Trust neither, and please report this with the witness."
        )
        warnings.warn(fault, RuntimeWarning, stacklevel=1)
        return result.noting(fault)
    verdict = once_proved(result.verdict)
    return result if verdict == result.verdict else result.but(verdict=verdict).noting("The proof settles it.")
