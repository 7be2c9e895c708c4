"""The result of a judgement on a lemma over inputs, with its witness."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rfcheck.checking.lemmas.case_experiment import CaseExperiment, sides_in
from rfcheck.checking.lemmas.cases import answer_at, ratio_of, sides_of, store, summary
from rfcheck.checking.results import Result, coverage_of
from rfcheck.checking.witness import LemmaWitness, StoredSample
from rfcheck.claims.chain_steps import step_name, steps_of
from rfcheck.claims.claim import quotient
from rfcheck.claims.scoring import SAYS_NOTHING
from rfcheck.judge import evidence
from rfcheck.judge.sample import Sample
from rfcheck.judge.verdicts import Judgement
from rfcheck.lemmas.inputs import Known
from rfcheck.lemmas.statement import Lemma

ALGORITHM = "lemma"  # in place of an algorithm's name
TIGHTEST = "tightest ratio"
PROBABILITY = "failure probability"
_IN_DOUBLES_OF_A_MEAN = "The means are taken in doubles, with a margin far above rounding."


def bare_result(claim: Lemma, judgement: Judgement, **fields: Any) -> Result:
    notes = (judgement.reason,) if judgement.reason else ()
    own: dict[str, Any] = {"mdp": summary({}), "verdict": judgement.verdict, "notes": notes}
    return Result(
        algorithm=ALGORITHM, claim=claim.id, found_by="search", stage="search", source=claim.source, **own | fields
    )


def lemma_result(judgement: Judgement) -> Result:
    """`mdp` describes the case, which `worst_case` holds, and `runs` counts its trials."""
    sample = judgement.sample
    experiment: CaseExperiment = sample.experiment
    lemma, case, figures = experiment.lemma, experiment.case, {}
    fields: dict[str, Any] = {"runs": sample.size, "failures": None, "engine": experiment.method(sample)}
    if (sides := experiment.tightest(sample)) is not None and sides.ratio > SAYS_NOTHING:
        slack, figures[TIGHTEST] = quotient(1.0, sides.ratio), sides.ratio
        fields |= {"slack": slack, "slack_interval": (slack, slack), "mean": sides.left, "bound": sides.right}
    if lemma.drawn and not lemma.in_expectation:
        fields |= {**coverage_of(judgement), "delta": case.get("delta")}
        if sample.is_exact:
            figures[PROBABILITY] = evidence.summed_failure(sample)
    if not sample.is_exact:
        fields["p_value"] = evidence.against(sample).p_value
    elif not lemma.in_expectation:  # of sums, and not of their outcomes
        fields["failures"] = int(judgement.verdict == "refuted")
    if judgement.verdict == "refuted":
        fields["counterexample"] = _witness_of(sample)
    shown = {"mdp": summary(case), "worst_case": store(lemma, case), "scope": "at one case", "figures": figures}
    return bare_result(lemma, judgement, informative=sample.could_have_failed, **shown, **fields)


def _witness_of(sample: Sample) -> LemmaWitness:
    """It shows the widest violation, which the judge has verified; or the two means."""
    experiment: CaseExperiment = sample.experiment
    lemma = experiment.lemma
    if lemma.in_expectation:
        case, sides, how = experiment.case, experiment.tightest(sample), _IN_DOUBLES_OF_A_MEAN
    else:
        widest = max((sample.trials[index] for index in sorted(sample.verified)), key=lambda trial: trial.ratio)
        case, sides, how = widest.case, sides_in(widest), widest.confirmed
    assert sides is not None
    witness = LemmaWitness(
        claim=lemma.id,
        statement=lemma.statement,
        relation=lemma.relation,
        scale=lemma.scale,
        constants=dict(lemma.constants),
        case=store(lemma, case),
        left=sides.left,
        right=sides.right,
        confirmed=f"{_failing_step(lemma, case)}{how}",
        sample=_stored(sample) if lemma.drawn else None,
    )
    return witness.but(digest=witness.content_digest)


def _failing_step(lemma: Lemma, case: Known) -> str:
    """Of a chain. In a mean, one case does not tell which it is."""
    step, steps = lemma.step, steps_of(answer_at(lemma, case))
    if step is None and steps and not lemma.in_expectation:
        step = max(steps, key=lambda one: ratio_of(sides_of(replace(lemma, step=one), case)))
    return "" if step is None else f"That is the step {step_name(step)}. "


def _stored(sample: Sample) -> StoredSample:
    has_probability = sample.is_exact and not sample.is_of_a_mean
    return StoredSample(
        method=sample.experiment.method(sample),
        seed=sample.seed,
        draws=sample.size,
        failures=sample.failures,
        allowed_failure=None if sample.is_of_a_mean else sample.experiment.allowed_failure,
        probability=evidence.summed_failure(sample) if has_probability else None,
        p_value=evidence.against(sample).p_value,
    )


def ranges(lemma: Lemma, reach: Mapping[str, int], but: tuple[str, ...] = ()) -> str:
    """What the lemma was tried over, with each open size as far as the search reached."""
    parts = [
        f"{name} ≤ {reach[name]:,}" if name in lemma.open_sizes else f"{name} = {' or '.join(map(str, values))}"
        for name, values in lemma.sizes.items()
    ]
    if sum(reach[name] > lemma.sizes[name][-1] for name in lemma.open_sizes) > 1:
        parts[-1] += " (not all that large at once)"
    parts += [kind.describe(name) for name, kind in lemma.inputs.items() if not kind.is_drawn and name not in but]
    fixed = ", ".join(f"{name} = {value:g}" for name, value in lemma.constants.items())
    return (f"for all {', '.join(parts)}" if parts else "with no inputs") + (fixed and f", at {fixed}")
