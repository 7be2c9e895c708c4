"""A whole check of lemmas over inputs or symbols, and the replay of a witness of one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rfcheck.checking.lemmas import deterministic, open_constants, sampled, symbolic
from rfcheck.checking.lemmas.case_experiment import CaseExperiment
from rfcheck.checking.lemmas.cases import answer_at, is_admitted, restore, summary
from rfcheck.checking.lemmas.draws import SUMMED, CrossingExperiment, DrawExperiment
from rfcheck.checking.lemmas.lemma_request import LemmaRequest, lemma_requests
from rfcheck.checking.lemmas.lemma_results import ALGORITHM, lemma_result
from rfcheck.checking.outcome import on_interrupt, outcome_of
from rfcheck.checking.request import DEFAULT_DELTA
from rfcheck.checking.results import Outcome, Result
from rfcheck.checking.witness import LemmaWitness, does_not_show, recorded_verdict
from rfcheck.claims import known_claims
from rfcheck.claims.chain_steps import step_name, steps_of
from rfcheck.engine.executor import spread
from rfcheck.errors import InputError, number_between
from rfcheck.judge.decide import retest
from rfcheck.judge.verdicts import Judgement, Verdict
from rfcheck.lemmas.statement import Lemma, SymbolicLemma
from rfcheck.progress import track

_QUICK_SHARE = 0.2
_QUICK = "This was a quick check, of a fifth of the cases. It raised a size only if left ÷ right was already growing."


def check_lemmas(
    lemmas: Sequence[Lemma],
    *,
    delta: float | None = None,
    seed: int = 0,
    effort: float = 1.0,
    searches_delta: bool = False,
    quick: bool = False,
) -> Outcome:
    """Search each lemma's inputs for a case that breaks it. With no δ, a sampled one gets several."""
    requests, results = lemma_requests(lemmas, delta, seed, effort, searches_delta), list[Result]()
    name, share = lemmas[0].name if len(lemmas) == 1 else "lemmas", _QUICK_SHARE if quick else 1
    tasks = [_task(replace(request, effort=share * request.effort)) for request in requests]
    with on_interrupt(lambda: outcome_of(name, results, seed, effort)):
        checked = spread(_check_one, tasks, holds_interpreter=True)
        for own in track(checked, "Searching for cases that break the lemmas", len(tasks)):
            results += own
    return outcome_of(name, results, seed, effort, notes=(_QUICK,) if quick else ())


def _task(request: LemmaRequest) -> tuple[Lemma | str, dict[str, Any]]:
    """A built-in goes to a worker by its id."""
    fields = dict(vars(request))
    lemma = fields.pop("lemma")
    if getattr(lemma.function, "__module__", "").startswith("rfcheck.") and known_claims.find_lemma(lemma.id) is lemma:
        return request.lemma.id, fields
    return request.lemma, fields


def _check_one(lemma: Lemma | str, fields: dict[str, Any]) -> list[Result]:
    found = known_claims.find_lemma(lemma) if isinstance(lemma, str) else lemma
    assert found is not None
    request = LemmaRequest(found, **fields)
    results = _results_of(request)
    # Together, the steps of a chain get one search, which a tight step can hold back from a false one.
    for step in _steps_at(found, results[-1]) if results[-1].verdict != "refuted" else ():
        of_step = _results_of(replace(request, lemma=replace(found, step=step)))
        results += [result.but(mdp=f"{step_name(step)}: {result.mdp}") for result in of_step]
        if results[-1].verdict == "refuted":
            break
    return results


def _results_of(request: LemmaRequest) -> list[Result]:
    if isinstance(request.lemma, SymbolicLemma):
        return [symbolic.check(request)]
    if request.lemma.open_constant:
        return [open_constants.check(request)]
    return sampled.check(request) if request.lemma.drawn else [deterministic.check(request)]


def _steps_at(lemma: Lemma, result: Result) -> list[tuple[str, str]]:
    """Those of a chain of several, as the result's case shows them."""
    if result.worst_case is None or isinstance(lemma, SymbolicLemma):
        return []
    steps = steps_of(answer_at(lemma, restore(lemma, result.worst_case)))
    return steps if len(steps) > 1 else []


def is_about_lemmas(outcome: Outcome) -> bool:
    return all(result.algorithm == ALGORITHM and result.sizes is None for result in outcome.results)


def replay_lemma(witness: LemmaWitness, lemma: Lemma | None) -> Outcome:
    """Work the witness's case out again with this lemma, which may be a mended one; by default, with its built-in."""
    verdict = recorded_verdict(witness)
    built_in = known_claims.find_lemma(witness.target) if lemma is None else None
    if built_in is not None:
        lemma = built_in.with_constants(**witness.constants, scale=witness.scale)
    if lemma is None:
        return _as_recorded(witness, verdict)
    judgement = _retest(witness, symbolic.on_numbers(lemma))
    if judgement is not None and judgement.verdict == "refuted":
        notes = ("The witness's own case refutes the lemma again.",)
        return outcome_of(lemma.name, [lemma_result(judgement)], notes=notes)
    if built_in is not None:
        raise does_not_show(f"its case does not break {lemma.name}")
    # One case that does not fail says little, so a mended lemma gets a whole search too.
    searched = check_lemmas([lemma], delta=max(_delta(witness), DEFAULT_DELTA), searches_delta=True)
    return searched.but(notes=("The witness's own case no longer refutes the lemma.",))


def _delta(witness: LemmaWitness) -> float:
    if witness.sample is None:
        return DEFAULT_DELTA
    delta = witness.case.get("delta", witness.sample.allowed_failure or DEFAULT_DELTA)
    return number_between("The witness's δ", delta, 0, 1)


def _retest(witness: LemmaWitness, lemma: Lemma) -> Judgement | None:
    """None if the lemma does not speak of the witness's case."""
    stored, delta = witness.sample, _delta(witness)
    case = restore(lemma, {"delta": delta, **witness.case} if lemma.drawn else witness.case)
    if not lemma.drawn:
        return retest(CaseExperiment(lemma, case), 0, 1) if stored is None else None
    if stored is None or not is_admitted(lemma, case):
        return None
    is_crossing = lemma.for_all and stored.method in SUMMED
    experiment = (CrossingExperiment if is_crossing else DrawExperiment)(lemma, case, delta)
    return retest(experiment, stored.seed, stored.draws)


def _as_recorded(witness: LemmaWitness, verdict: Verdict) -> Outcome:
    if witness.format_version > 1 and witness.digest != witness.content_digest:
        raise InputError("The witness has been edited, so it can only be replayed with its lemma: name that too.")
    numbers = {name: value for name, value in witness.case.items() if isinstance(value, (int, float))}
    result = Result(
        algorithm=ALGORITHM,
        claim=witness.claim,
        mdp=summary(numbers),
        verdict=verdict,
        engine=deterministic.ENGINE,
        runs=1,
        failures=1,
        counterexample=witness,
    )
    note = "The lemma was not run. This is the violation as it was recorded."
    return outcome_of(witness.claim, [result], notes=(note,))
