"""For the properties that follow a proof. A step holds, and its check catches it once its right side is cut."""

from dataclasses import replace

import pytest

import rfcheck
from rfcheck.checking.lemmas.case_experiment import CaseExperiment
from rfcheck.checking.lemmas.cases import restore
from rfcheck.judge.verdicts import conclude

RUNS = {
    "mdps": ["random:S=3,A=2,H=3,seed=0"],
    "search": False,
    "effort": 0.04,
    "workers": 1,
}


class Refuted(Exception):
    """A statement has a counterexample."""


# A strict expected failure. Any other verdict than `refuted` is a real one.
false_as_printed = pytest.mark.xfail(strict=True, raises=Refuted, reason="see docs/findings.md")


class Steps:
    """Checks the steps of one proof, and adds them to the summary."""

    def __init__(self, proof, summarise):
        self.proof, self.summarise = proof, summarise

    def hold(self, *steps):
        """The tightest ratio of the last."""
        for step in steps:
            outcome, when_cut = self._on_runs(step) if step.domain == "runs" else _on_inputs(step)
            if self.summarise(outcome).witnesses:
                raise Refuted(step.statement)
            assert outcome.verdict == "holds", step.id
            if step.domain == "symbols":
                assert outcome.results[0].engine == "sympy", f"{step.id} was not proved for all values"
            else:
                assert when_cut == "refuted", f"{step.id} could not have failed"
        return max(result.figures.get("tightest ratio", 0) for result in outcome.results)

    def _on_runs(self, step):
        outcome = rfcheck.check(self.proof.algorithm, [step], **RUNS)
        return outcome, _cut_on_runs(step, outcome).verdict if outcome.verdict == "holds" else None


def _on_inputs(step):
    """Its outcome at its own sizes, and the verdict once its right side is cut to just below the tightest ratio found.

    That is the verdict at the tightest case. A sampled step is cut to 0.6 of its ratio, and searched anew.
    """
    step, options = replace(step, open_sizes=()), {"delta": 0.1, "effort": 1 if step.corrected_by else 0.2}
    outcome = rfcheck.check(step, **options)
    if outcome.verdict != "holds" or step.domain == "symbols":
        return outcome, None
    if step.drawn:
        ratios = [1 / result.slack for result in outcome.results if result.engine != "crossing"]
        is_tight = any("It is tight at" in note for result in outcome.results for note in result.notes)
        return outcome, rfcheck.check(step.scaled(0.6 * (1 if is_tight else max(ratios))), **options).verdict
    (tightest,) = outcome.results
    cut = CaseExperiment(step.scaled(0.99 / tightest.slack), restore(step, tightest.worst_case))
    return outcome, conclude(cut.exact()).verdict


def _cut_on_runs(step, outcome):
    """An event is cut until half its runs fail, and an inequality that always holds to below its tightest ratio.

    A cost that batches only estimate has to pass its bound by a margin, so it is cut to 2/3 of the median run.
    """
    result = outcome.results[0]
    case, options = result.case, {**RUNS, "episodes": result.episodes}
    if step.function and step.time_uniform:  # short exact runs refute it with no confirmation on a finer engine
        options |= {"episodes": 300, "engine": "exact"}
        result = rfcheck.check(case.algorithm, [step], **options | {"runs": 16}).results[0]
    claim = case.claim
    if claim.in_expectation:
        # The test of a mean has power where the regret is a fair share of K·H, which is in short runs.
        options |= {"episodes": 100, "runs": 1000, "engine": "exact"}
        mean = rfcheck.check(case.algorithm, [claim], **options | {"runs": 32}).results[0].mean
        cut = replace(claim, bound=lambda c: mean / 2)
    elif step.needs_bound:
        cut = replace(claim, bound=lambda c: claim.bound(c) / result.slack / 1.5)
    else:
        slack = result.slack_quantiles[0] / 0.99 if step.kind == "always" else result.slack
        cut = claim.scaled(1 / slack)
    return rfcheck.check(case.algorithm, [cut], fail_fast=True, **options)


def steps_of(proof):
    """The fixture `steps`, for a file that follows this proof."""
    return pytest.fixture(name="steps")(lambda summarise: Steps(proof, summarise))
