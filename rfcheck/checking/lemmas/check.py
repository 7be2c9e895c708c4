"""A whole check of lemmas over inputs or symbols, and the replay of a witness of one."""

from collections.abc import Sequence

from rfcheck.checking.lemmas import deterministic, sampled, samples, symbolic
from rfcheck.checking.lemmas.cases import is_admitted, restore, summary
from rfcheck.checking.lemmas.results import ALGORITHM
from rfcheck.checking.lemmas.witness import LemmaWitness
from rfcheck.checking.outcome import on_interrupt, outcome_of
from rfcheck.checking.results import Outcome, Result
from rfcheck.checking.statistics import FALSE_ALARM, AlarmBudget
from rfcheck.checking.witness import does_not_show
from rfcheck.claims import catalogue
from rfcheck.claims.claim import Claim
from rfcheck.engine.executor import spread
from rfcheck.errors import InputError, number_between, whole_number
from rfcheck.native.streams import derived_seed
from rfcheck.progress import track

_QUICK_SHARE = 0.2
_QUICK = "This was a quick check, of a fifth of the cases. It raised a size only if left ÷ right was already growing."


def check_lemmas(
    lemmas: Sequence[Claim],
    *,
    delta: float = 0.1,
    seed: int = 0,
    effort: float = 1.0,
    searches_delta: bool = True,
    quick: bool = False,
) -> Outcome:
    """Search each lemma's inputs for a case that breaks it. A sampled one gets `delta`, and perhaps smaller ones."""
    delta, effort = number_between("delta", delta, 0, 1), number_between("effort", effort, 0)
    seed, results = whole_number("seed", seed, 0), list[Result]()
    name, share = lemmas[0].name if len(lemmas) == 1 else "lemmas", effort * (_QUICK_SHARE if quick else 1)
    false_alarm = FALSE_ALARM / max(sum(bool(lemma.drawn) for lemma in lemmas), 1)
    tasks = [(_to_send(lemma), delta, seed, share, false_alarm, searches_delta) for lemma in lemmas]
    with on_interrupt(lambda: outcome_of(name, results, seed, effort)):
        judged = spread(_judge, tasks, holds_interpreter=True)
        for own in track(judged, "Searching for cases that break the lemmas", len(tasks)):
            results += own
    return outcome_of(name, results, seed, effort, notes=(_QUICK,) * quick)


def _to_send(lemma: Claim) -> Claim | str:
    """A built-in goes to a worker by its id."""
    is_built_in = getattr(lemma.function, "__module__", "").startswith("rfcheck.")
    return lemma.id if is_built_in and catalogue.find_lemma(lemma.id) is lemma else lemma


def _judge(
    lemma: Claim | str, delta: float, seed: int, effort: float, false_alarm: float, searches_delta: bool
) -> list[Result]:
    found = catalogue.find_lemma(lemma) if isinstance(lemma, str) else lemma
    assert found is not None
    seed = derived_seed(seed, found.id)
    if found.drawn:
        return sampled.judge(samples.Inquiry(found, delta, seed, effort, AlarmBudget(false_alarm)), searches_delta)
    return [(symbolic if found.symbolic else deterministic).judge(found, seed, effort)]


def is_about_lemmas(outcome: Outcome) -> bool:
    return all(result.algorithm == ALGORITHM and result.sizes is None for result in outcome.results)


def replay_lemma(witness: LemmaWitness, lemma: Claim | None) -> Outcome:
    """Work the witness's case out again with this lemma, which may be a mended one; by default, with its built-in."""
    witness.require_consistent()
    built_in = catalogue.find_lemma(witness.target) if lemma is None else None
    if built_in is not None:
        lemma = built_in.with_constants(**witness.constants, scale=witness.scale)
    if lemma is None:
        return _as_recorded(witness)
    result = _judge_again(witness, symbolic.on_numbers(lemma) if lemma.symbolic else lemma)
    if result is not None and result.verdict == "refuted":
        return outcome_of(lemma.name, [result], notes=("The witness's own case refutes the lemma again.",))
    if built_in is not None:
        raise does_not_show(f"its case does not break {lemma.name}")
    # One case that does not fail says little, so a mended lemma gets a whole search too.
    searched = check_lemmas([lemma], delta=max(_delta(witness), 0.1))
    return searched.but(notes=("The witness's own case no longer refutes the lemma.",))


def _delta(witness: LemmaWitness) -> float:
    if witness.sample is None:
        return 0.1
    return number_between("The witness's δ", witness.case.get("delta", witness.sample.allowed_failure or 0.1), 0, 1)


def _judge_again(witness: LemmaWitness, lemma: Claim) -> Result | None:
    """None if the lemma does not speak of the witness's case."""
    record, delta = witness.sample, _delta(witness)
    case = restore(lemma, {"delta": delta, **witness.case} if lemma.drawn else witness.case)
    if not lemma.drawn:
        return deterministic.judge_case(lemma, case) if record is None else None
    if record is None or not is_admitted(lemma, case):
        return None
    if record.method in samples.EXACT:
        sample = samples.sum_exactly(lemma, case, delta)
    else:
        sample = samples.draw(lemma, case, delta, record.draws, record.seed)
    return None if sample is None else samples.judge_sample(sample, AlarmBudget().spend()).but(scope="at one case")


def _as_recorded(witness: LemmaWitness) -> Outcome:
    if witness.format_version > 1 and witness.digest != witness.content_digest:
        raise InputError("The witness has been edited, so it can only be replayed with its lemma: name that too.")
    numbers = {name: value for name, value in witness.case.items() if isinstance(value, (int, float))}
    result = Result(
        algorithm=ALGORITHM,
        claim=witness.claim,
        mdp=summary(numbers),
        verdict="refuted",
        engine=deterministic.ENGINE,
        runs=1,
        failures=1,
        counterexample=witness,
    )
    note = "The lemma was not run. This is the violation as it was recorded."
    return outcome_of(witness.claim, [result], notes=(note,))
