"""Shows a saved counterexample again, or tries it on a mended algorithm or lemma."""

import math
from dataclasses import replace

from rfcheck.algorithms import catalogue as algorithms
from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.checking.check import chosen_claims, with_saved_witnesses
from rfcheck.checking.lemmas.lemma_check import replay_lemma
from rfcheck.checking.lemmas.targets import Target, subject
from rfcheck.checking.outcome import outcome_of
from rfcheck.checking.panel import judge_model
from rfcheck.checking.request import DEFAULT_DELTA, Request
from rfcheck.checking.results import Outcome, Result
from rfcheck.checking.run_experiment import RunExperiment
from rfcheck.checking.run_results import run_result
from rfcheck.checking.witness import AnyWitness, LemmaWitness, RunWitness, does_not_show, recorded_verdict
from rfcheck.claims.case import Case
from rfcheck.claims.known_claims import built_ins
from rfcheck.claims.monitor import Place
from rfcheck.engine.settings import Settings
from rfcheck.errors import InputError
from rfcheck.judge import thresholds
from rfcheck.judge.decide import retest
from rfcheck.mdp.json_form import from_json_dict
from rfcheck.mdp.limits import check_memory
from rfcheck.oracles.reward_classes import RewardClass

_BYTES_PER_RUN = 1000


def replay_witness(witness: AnyWitness, target: Target | None) -> Outcome:
    """Try a witness of any claim on this target. With none, only on a built-in: a file never decides what is run."""
    if target is None and isinstance(witness, RunWitness) and witness.target in algorithms.built_ins():
        target = witness.target
    found, own_claims = (None, None) if target is None else subject(target)
    if isinstance(witness, LemmaWitness):
        if found is not None and not (isinstance(found, list) and len(found) == 1):
            raise InputError(f"This witness is of the lemma {witness.claim}, so it is replayed with one lemma.")
        outcome = replay_lemma(witness, found[0] if found else None)
    elif found is None:
        outcome = _recheck(witness)
    elif isinstance(found, list):
        raise InputError(f"This witness is of runs of {witness.algorithm}, so it is replayed with an algorithm.")
    else:  # a mended lemma may have another name
        outcome = replay_on(witness.but(claim=own_claims[0].id) if own_claims else witness, found)
    return with_saved_witnesses(outcome, None, witness.target if target is None else target)


def replay_on(witness: RunWitness, algorithm: Algorithm) -> Outcome:
    """Play the witness's own runs. If they no longer refute the claim, judge it afresh on the witness's model."""
    check_memory(_BYTES_PER_RUN * witness.runs, f"The witness's {witness.runs:,} runs", "Was it edited?")
    mdp, settings = from_json_dict(witness.model).with_fixed_start(), Settings(**witness.settings.model_dump())
    rewards = None if witness.reward_class is None else RewardClass.from_json_dict(witness.reward_class)
    (claim,) = chosen_claims(algorithm, [witness.claim], None, rewards)
    if algorithm.stops != (settings.epsilon is not None):
        raise InputError(
            f"One of {algorithm.name} and {witness.algorithm} has a stopping rule, and the other has none."
        )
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
