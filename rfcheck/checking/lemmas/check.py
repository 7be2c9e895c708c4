"""A whole check of lemmas, and the replay of a lemma's witness."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rfcheck.checking.lemmas import deterministic, sampled
from rfcheck.checking.lemmas.cases import confirmation, restored, summary
from rfcheck.checking.lemmas.witness import LemmaWitness
from rfcheck.checking.results import Outcome, Result, claim_verdicts, overall_verdict
from rfcheck.checking.statistics import AlarmBudget
from rfcheck.claims.claim import Claim
from rfcheck.errors import InputError, number_between, whole_number
from rfcheck.lemmas import catalogue
from rfcheck.native.streams import derived_seed
from rfcheck.progress import track


def check_lemmas(lemmas: Sequence[Claim], *, delta: float = 0.1, seed: int = 0, effort: float = 1.0) -> Outcome:
    """Search each lemma's inputs for a case that breaks it. `delta` is that of the probabilistic ones."""
    delta, effort = number_between("delta", delta, 0, 1), number_between("effort", effort, 0)
    seed, alarms = whole_number("seed", seed, 0), AlarmBudget()
    results: list[Result] = []
    for lemma in track(lemmas, "Searching for cases that break the lemmas"):
        own_seed = derived_seed(seed, lemma.id)
        if lemma.drawn:
            results += sampled.judge(lemma, delta, own_seed, effort, alarms)
        else:
            results.append(deterministic.judge(lemma, own_seed, effort))
    return _outcome(lemmas[0].name if len(lemmas) == 1 else "lemmas", results, seed=seed, effort=effort)


def is_about_lemmas(outcome: Outcome) -> bool:
    return any(result.engine in (deterministic.ENGINE, sampled.ENGINE) for result in outcome.results)


def _outcome(name: str, results: list[Result], **more: Any) -> Outcome:
    fields = {"seed": 0, "effort": 1.0, **more}
    verdict, claims = overall_verdict(results), claim_verdicts(results)
    return Outcome(algorithm=name, verdict=verdict, claims=claims, results=tuple(results), **fields)


def replay_lemma(witness: LemmaWitness, lemma: Claim | None) -> Outcome:
    """Work the witness's case out again with this lemma, which may be a mended one; by default, with its built-in."""
    if lemma is None and witness.target in catalogue.built_ins():
        lemma = replace(catalogue.built_ins()[witness.target], scale=witness.scale)
        result = _judged_again(witness, lemma)
        if result.verdict != "refuted":
            raise InputError(f"The witness does not show what it says: its case does not break {lemma.name}.")
    elif lemma is None:
        return _as_recorded(witness)
    else:
        result = _judged_again(witness, lemma)
    if result.verdict == "refuted":
        return _outcome(lemma.name, [result], notes=("The witness's own case refutes the lemma again.",))
    # One case that no longer fails says little, so a mended lemma gets a whole search too.
    searched = check_lemmas([lemma], delta=_delta(witness))
    return searched.model_copy(update={"notes": ("The witness's own case no longer refutes the lemma.",)})


def _delta(witness: LemmaWitness) -> float:
    return witness.case.get("delta", witness.sample.allowed_failure or 0.1) if witness.sample else 0.1


def _judged_again(witness: LemmaWitness, lemma: Claim) -> Result:
    if (witness.sample is None) == bool(lemma.drawn):
        raise InputError(f"One of {lemma.id} and the witness's {witness.claim} is probabilistic, and the other is not.")
    case = restored(lemma, {"delta": _delta(witness), **witness.case} if witness.sample else witness.case)
    if witness.sample is None:
        found = confirmation(lemma, case)
        if found.sides is None:
            return deterministic.result_of(lemma, case, None, verdict="vacuous")
        return deterministic.judged_at(lemma, case, found, 1)
    delta = number_between("The witness's δ", _delta(witness), 0, 1)
    for name, kind in lemma.inputs.items():
        if name != "delta" and not kind.admits(case[name], case):
            raise InputError(f"The witness's {name} is not one that {lemma.id} ranges over.")
    sample = sampled.sample_at(lemma, case, delta, witness.sample.draws, witness.sample.seed)
    return sampled.judged_on(lemma, sample, AlarmBudget().spend())


def _as_recorded(witness: LemmaWitness) -> Outcome:
    numbers = {name: value for name, value in witness.case.items() if isinstance(value, (int, float))}
    result = Result(
        algorithm="lemma",
        claim=witness.claim,
        mdp=summary(numbers),
        verdict="refuted",
        engine=deterministic.ENGINE,
        runs=1,
        failures=1,
        counterexample=witness,
    )
    return _outcome(
        witness.claim, [result], notes=("The lemma was not run. This is the violation as it was recorded.",)
    )
