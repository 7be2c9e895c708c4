"""Checks a whole proof, each step alone."""

from rfcheck.algorithms import catalogue as algorithms
from rfcheck.checking.check import chosen_claims, own_models, run_check, with_saved_witnesses
from rfcheck.checking.lemmas.lemma_check import check_lemmas
from rfcheck.checking.models import PANEL
from rfcheck.checking.outcome import outcome_of
from rfcheck.checking.request import Request
from rfcheck.checking.results import Outcome, Result
from rfcheck.claims.known_claims import proofs
from rfcheck.claims.proofs.proof import Proof
from rfcheck.errors import unknown
from rfcheck.judge.budget import SECOND, Work
from rfcheck.lemmas.statement import Lemma
from rfcheck.shadowing.fallback import falls_back

MODELS = (PANEL[0], PANEL[1], PANEL[4])
SEARCH_SHARE = 0.3  # of the cases that a step gets when it is checked alone
_RUN_WORK = Work(cheap=0.03 * SECOND, sample=SECOND)


@falls_back
def check_proof(proof: Proof | str, *, delta: float = 0.1, seed: int = 0, effort: float = 1.0) -> Outcome:
    """Check every step of a built-in proof: over inputs, over runs on three small models, and over symbols.

    Parameters
    ----------
    proof : str
        "ucbvi-regret", "rf-express-error", "rf-express-stopping", "rf-express-rates", "rf-pinsker-error",
        "rf-joint-error", "mvp-optimism" or "rule-theorems".
    delta, seed, effort
        As for `rfcheck.check`.

    Returns
    -------
    Outcome
        Its results are in the order of the proof. Steps that are false as printed are among them.

    Examples
    --------
    >>> import rfcheck
    >>> rfcheck.check_proof("rf-express-rates").claims["explore-rate-as-printed"]
    'refuted'
    """
    if not isinstance(proof, Proof) and proof not in proofs():
        raise unknown("proof", proof, proofs())
    proof, results = proof if isinstance(proof, Proof) else proofs()[proof], list[Result]()
    for step in proof.steps:
        if isinstance(step, Lemma):
            share = 1.0 if step.corrected_by else SEARCH_SHARE  # a search ends at its first counterexample
            outcome = check_lemmas([step], delta=delta, seed=seed, effort=share * effort, searches_delta=True)
            results += with_saved_witnesses(outcome, None, step.id).results
    if about_runs := [step.id for step in proof.steps if step.domain == "runs"]:
        request = Request(algorithms.resolve(proof.algorithm), delta, seed=seed, effort=effort)
        models = own_models(MODELS)
        chosen = chosen_claims(request.algorithm, about_runs, models)
        outcome = run_check(request, chosen, models, search=False, work=_RUN_WORK)
        results += [result.but(sample=None) for result in with_saved_witnesses(outcome, None, proof.algorithm).results]
    order = [step.id for step in proof.steps]
    return outcome_of(proof.id, sorted(results, key=lambda result: order.index(result.claim)), seed, effort)
