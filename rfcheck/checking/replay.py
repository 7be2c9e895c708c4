"""Shows a saved counterexample again, or tries it on a mended algorithm or lemma."""

import math
from dataclasses import replace

import numpy as np

from rfcheck.algorithms import catalogue as algorithms
from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.checking.calculated import Coins, calculated_result, calculation_at
from rfcheck.checking.check import chosen_claims, with_saved_witnesses
from rfcheck.checking.lemmas.lemma_check import replay_lemma
from rfcheck.checking.lemmas.targets import Target, subject
from rfcheck.checking.outcome import outcome_of
from rfcheck.checking.panel import judge_model
from rfcheck.checking.prove import proof_of
from rfcheck.checking.request import DEFAULT_DELTA, Request
from rfcheck.checking.results import Outcome, Result
from rfcheck.checking.run_experiment import RunExperiment
from rfcheck.checking.run_results import run_result
from rfcheck.checking.witness import (
    AnyWitness,
    CalculatedWitness,
    LemmaWitness,
    RunWitness,
    does_not_show,
    recorded_verdict,
)
from rfcheck.claims.case import Case
from rfcheck.claims.known_claims import built_ins
from rfcheck.claims.monitor import Place
from rfcheck.claims.run_claim import RunClaim
from rfcheck.engine.settings import Settings
from rfcheck.errors import InputError
from rfcheck.judge import thresholds
from rfcheck.judge.decide import retest
from rfcheck.mdp.json_form import from_json_dict
from rfcheck.mdp.limits import check_memory
from rfcheck.oracles.reward_classes import RewardClass
from rfcheck.proving.linear_forms import NotCovered
from rfcheck.proving.theorems import Size

_BYTES_PER_RUN = 1000


def replay_witness(witness: AnyWitness, target: Target | None) -> Outcome:
    """Try a witness of any claim on this target. With none, only on a built-in: a file never decides what is run."""
    if target is None and not isinstance(witness, LemmaWitness) and witness.target in algorithms.built_ins():
        target = witness.target
    found, own_claims = (None, None) if target is None else subject(target)
    if isinstance(witness, LemmaWitness):
        if found is not None and not (isinstance(found, list) and len(found) == 1):
            raise InputError(f"This witness is of the lemma {witness.claim}, so it is replayed with one lemma.")
        outcome = replay_lemma(witness, found[0] if found else None)
    elif found is None:
        outcome = _recheck(witness) if isinstance(witness, RunWitness) else _as_calculated(witness)
    elif isinstance(found, list):
        raise InputError(f"This witness is of runs of {witness.algorithm}, so it is replayed with an algorithm.")
    else:  # a mended lemma may have another name
        outcome = replay_on(witness.but(claim=own_claims[0].id) if own_claims else witness, found)
    return with_saved_witnesses(outcome, None, witness.target if target is None else target)


def replay_on(witness: RunWitness | CalculatedWitness, algorithm: Algorithm) -> Outcome:
    """Play the witness's own runs. If they no longer refute the claim, judge it afresh on the witness's model."""
    settings = Settings(**witness.settings.model_dump())
    rewards = None if witness.reward_class is None else RewardClass.from_json_dict(witness.reward_class)
    (claim,) = chosen_claims(algorithm, [witness.claim], None, rewards)
    if algorithm.stops != (settings.epsilon is not None):
        raise InputError(
            f"One of {algorithm.name} and {witness.algorithm} has a stopping rule, and the other has none."
        )
    if isinstance(witness, CalculatedWitness):
        return _calculate_again(witness, algorithm, claim)
    check_memory(_BYTES_PER_RUN * witness.runs, f"The witness's {witness.runs:,} runs", "Was it edited?")
    mdp = from_json_dict(witness.model).with_fixed_start()
    case = Case(algorithm, claim, mdp, settings)
    if case.hypotheses_met and (algorithm.batchable or settings.engine == "exact"):
        judgement = retest(RunExperiment(case, label=f"Replaying {claim.id}"), settings.seed, witness.runs)
        if judgement.verdict == "refuted":
            result = run_result(replace(judgement, reason=witness.confirmed))
            notes = ("The witness's own runs refute the claim again.",)
            return outcome_of(algorithm.name, [result], settings.seed, notes=notes)
    # A mended algorithm is held to the ε or K that broke the old one, unless its bound says nothing there.
    request = Request(algorithm, settings.delta if claim.delta is None else DEFAULT_DELTA, seed=settings.seed)
    same_aim = request.but(epsilon=settings.epsilon, episodes=settings.episodes if algorithm.batchable else None)
    results = judge_model(same_aim, [claim], mdp)
    if results[0].verdict in ("vacuous", "inconclusive"):
        results = judge_model(request, [claim], mdp)
    notes = ("The witness's own runs no longer refute the claim.",)
    return outcome_of(algorithm.name, results, request.seed, notes=notes)


def _calculate_again(witness: CalculatedWitness, algorithm: Algorithm, claim: RunClaim) -> Outcome:
    """The same calculation on this algorithm. If that no longer refutes the claim, a proof can settle it."""
    model, settings = witness.model, witness.settings
    if why := witness.why_no_violation():
        raise does_not_show(why)
    size = Size(model.S, 1, model.H, settings.episodes or settings.limit, settings.delta, settings.epsilon)
    coins = Coins(model.stage, witness.draws, model.heads)
    try:
        calculation = calculation_at(algorithm, claim, size)
        if coins.stage not in calculation.stages() or coins.draws not in calculation.counts(
            coins.stage, np.array([coins.draws])
        ):
            raise NotCovered("the witness's model or count lies outside its setting")
    except NotCovered as reason:
        raise InputError(f"This witness is a calculation, which does not cover {algorithm.name}: {reason}.") from None
    if (result := calculated_result(calculation, coins)).verdict == "refuted":
        return outcome_of(algorithm.name, [result], notes=("The witness's calculation refutes the claim again.",))
    proof, notes = proof_of(algorithm, claim, size), ("The witness's calculation no longer refutes the claim.",)
    if proof.failure is None:
        return outcome_of(algorithm.name, [result.noting(proof.sentence)], notes=notes)
    result = calculated_result(calculation, coins, at_most=proof.failure)
    return outcome_of(algorithm.name, [result], notes=notes, proofs={claim.id: proof})


def _as_calculated(witness: CalculatedWitness) -> Outcome:
    result = Result(
        algorithm=witness.algorithm,
        claim=witness.claim,
        mdp=witness.model.name,
        verdict=recorded_verdict(witness),
        engine="calculated",
        failures=None,
        informative=True,
        counterexample=witness,
    )
    note = "The algorithm was not loaded. This is the calculation as it was recorded."
    return outcome_of(witness.algorithm, [result], notes=(note,))


def _recheck(witness: RunWitness) -> Outcome:
    """Work the violation out again from the stored model and evidence. No algorithm is loaded or run."""
    verdict = recorded_verdict(witness)
    violation, claim, mdp = witness.violation, built_ins().get(witness.claim), witness.mdp
    note = "The algorithm was not run. This is the violation as it was recorded."
    if claim is not None and claim.recheck is not None and violation.measured is not None:
        place = Place(violation.episode, violation.stage, violation.state, violation.action)
        try:
            measured = claim.recheck(mdp, place, violation.evidence)
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(f"The witness's evidence does not fit its model: {error}") from None
        agrees = math.isclose(measured, violation.measured, rel_tol=thresholds.SAME_VALUES, abs_tol=thresholds.VALUE)
        excess = math.nan if violation.bound is None else measured - violation.bound
        if not agrees or not (abs(excess) if claim.two_sided else excess) > 0:
            raise does_not_show(
                f"{claim.sides[0]} works out as {measured:.9g}, where it records {violation.measured:.9g} against a "
                f"bound of {violation.bound}"
            )
        note = f"The algorithm was not run. {claim.sides[0]} was worked out again from the model, and agrees."
    result = Result(
        algorithm=witness.algorithm,
        claim=witness.claim,
        mdp=mdp.name,
        verdict=verdict,
        sizes=(mdp.S, mdp.A, mdp.H),
        engine=witness.settings.engine,
        eta=witness.settings.eta,
        runs=witness.runs,
        failures=witness.failures,
        informative=True,
        counterexample=witness,
    )
    return outcome_of(witness.algorithm, [result], notes=(note,))
