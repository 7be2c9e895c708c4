"""Which theorem speaks of which claim, at one size or at all of them."""

from typing import NamedTuple

import numpy as np

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.claims.known_claims import built_ins
from rfcheck.claims.run_claim import RunClaim
from rfcheck.counting import count
from rfcheck.proving import all_sizes
from rfcheck.proving.error_theorem import open_stop, prove_error_bound
from rfcheck.proving.formulas import Formulas, covered_rules
from rfcheck.proving.linear_forms import NotCovered
from rfcheck.proving.obligations import Attempt, Obligation
from rfcheck.proving.optimism_theorem import prove_value_bound

OUTPUTS = {"optimism": "upper", "pessimism": "lower", "q-optimism": "q_upper", "q-pessimism": "q_lower"}
COVERED = (*OUTPUTS, "value-error", "pac")


class Size(NamedTuple):
    """All the models with S states, A actions and horizon H, played for at most so many episodes with this δ."""

    S: int
    A: int
    H: int
    episodes: int
    delta: float
    epsilon: float | None = None  # None for every ε

    def __str__(self) -> str:
        accuracy = "" if self.epsilon is None else f", ε = {self.epsilon:g}"
        return (
            f"S = {count(self.S)}, A = {self.A}, H = {self.H}, K = {count(self.episodes)}, δ = {self.delta:g}{accuracy}"
        )


def why_not_covered(algorithm: Algorithm, claim: RunClaim) -> str | None:
    """What can be told with no work."""
    try:
        covered_rules(algorithm)
    except NotCovered as reason:
        return str(reason)
    if claim.id not in COVERED or claim.monitor is not built_ins()[claim.id].monitor:
        return f"the claims that can be proved are {', '.join(COVERED)}"
    return "the claim is made in expectation" if claim.in_expectation else None


def attempt_proof(algorithm: Algorithm, claim: RunClaim, size: Size | None) -> Attempt:
    """With no size, for all sizes. Not proved does not mean false."""
    reason = why_not_covered(algorithm, claim)
    if reason is None:
        try:
            with np.errstate(all="ignore"):
                return _at_all_sizes(algorithm, claim) if size is None else _at_one_size(algorithm, claim, size)
        except NotCovered as error:
            reason = str(error)
        except RecursionError:
            reason = "a formula is nested too deeply"
    return Attempt(Obligation(f"not covered: {reason}"), covered=False)


def _at_one_size(algorithm: Algorithm, claim: RunClaim, size: Size) -> Attempt:
    formulas = Formulas(algorithm, claim, *size)
    if claim.id in OUTPUTS:
        attempt = prove_value_bound(formulas, OUTPUTS[claim.id])
    elif claim.id == "pac" and (obligation := open_stop(formulas)):
        return Attempt(obligation)
    else:
        attempt = prove_error_bound(formulas)
    # A bonus with nothing to spare can be lost to the width of the cells, and yet be a textbook's.
    if (
        attempt.open
        and size.delta <= all_sizes.LARGEST_DELTA
        and not (general := attempt_proof(algorithm, claim, None)).open
    ):
        return general._replace(failure=formulas.allowed)
    return attempt


def weakest_obligation(formulas: Formulas) -> Obligation | None:
    """Where a quick attempt at one size fails. None if it succeeds."""
    with np.errstate(all="ignore"):
        if (output := OUTPUTS.get(formulas.claim.id)) is None:
            return prove_error_bound(formulas).open
        return prove_value_bound(formulas, output, is_quick=True).open


def _at_all_sizes(algorithm: Algorithm, claim: RunClaim) -> Attempt:
    if claim.id in OUTPUTS:
        return all_sizes.prove_value_bound_at_all_sizes(algorithm, claim, OUTPUTS[claim.id])
    if claim.id == "pac" and (obligation := open_stop(all_sizes.at_all_sizes(algorithm, claim))):
        return Attempt(obligation)
    return all_sizes.prove_error_bound_at_all_sizes(algorithm, claim)
