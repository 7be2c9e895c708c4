"""An outcome with one row for each claim, which stands on the model or case where it is tightest."""

from collections.abc import Sequence

from rfcheck.checking.lemmas.lemma_results import ALGORITHM, PROBABILITY, TIGHTEST
from rfcheck.checking.lemmas.symbolic import ENGINE as SYMPY
from rfcheck.checking.results import Outcome, Result, claim_verdicts
from rfcheck.reporting import wording
from rfcheck.reporting.document import Table
from rfcheck.reporting.wording import NOTHING, number


def is_of_a_lemma(result: Result) -> bool:
    return result.algorithm == ALGORITHM and result.sizes is None


def closest_result(results: Sequence[Result]) -> Result:
    """The one that stands for a claim: of those with its overall verdict, the last refutation or the least slack."""
    verdict = claim_verdicts(list(results))[results[0].claim]
    alike = [result for result in results if result.verdict == verdict]
    if verdict == "refuted":
        return alike[-1]
    if is_of_a_lemma(alike[0]):  # the ratio of a crossing is one of probabilities, and not of the sides
        return max(alike, key=lambda result: (result.engine != "crossing", result.figures.get(TIGHTEST, 0.0)))
    return min(alike, key=lambda result: result.slack_interval[1] if result.slack_interval else float("inf"))


def shown_results(outcome: Outcome) -> list[Result]:
    """A sanity check has a row only if it refutes."""
    return [result for result in outcome.results if result.declared or result.verdict == "refuted"]


def one_for_each_claim(outcome: Outcome) -> list[Result]:
    results = shown_results(outcome)
    claims = dict.fromkeys(result.claim for result in results)
    return [closest_result([result for result in results if result.claim == claim]) for claim in claims]


def evidence(result: Result) -> str:
    """What the verdict on one model or case rests on, with its unit."""
    if result.engine in (SYMPY, "calculated"):
        return "all values, by sympy" if result.engine == SYMPY else "a calculation"
    if PROBABILITY in result.figures:
        return f"fails with probability {number(result.figures[PROBABILITY])}"
    if result.failures is None and not is_of_a_lemma(result):
        return wording.coverage(result)
    if result.constant is not None:
        return f"constant {number(result.constant)}"
    if is_of_a_lemma(result) and result.coverage_interval is None:
        return f"{result.runs:,} {'draws' if result.engine == 'draws' else 'cases'}"
    if result.runs == 0:
        return NOTHING
    kept = result.runs - (result.failures or 0) - result.undecided
    return f"kept in {kept:,}/{result.runs:,} {result.engine if is_of_a_lemma(result) else 'runs'}"


def slack(result: Result) -> str:
    """The bound ÷ what it bounds. A lemma's is close to 1 where it matters, so it gets more digits."""
    if not is_of_a_lemma(result):
        # It is a median over the runs, so it says nothing of a claim that a minority of them refutes.
        is_beside_the_point = result.verdict == "refuted" and (result.slack or 0) > 1
        return NOTHING if is_beside_the_point else wording.slack(result)
    is_of_sides = result.engine != "crossing" and result.figures.get(TIGHTEST, 0) > 0
    return number(1 / result.figures[TIGHTEST], 5) if is_of_sides else NOTHING


def _proved(outcome: Outcome, result: Result) -> str:
    if result.engine == SYMPY:
        return "by sympy"
    if (proof := outcome.proofs.get(result.claim)) is None:
        return "no"
    return "at these sizes" if proof.sizes else "for all sizes"


def claims_table(outcome: Outcome, *, with_sources: bool = False) -> Table:
    """With its source in the place of its tightest model, for a paper."""
    rows = []
    for result in one_for_each_claim(outcome):
        claim = result.claim
        cells = [result.verdict, _proved(outcome, result), slack(result), evidence(result)]
        rows.append([claim, result.source or NOTHING, *cells] if with_sources else [claim, *cells, result.mdp])
    columns = ["verdict", "proved", "slack", "evidence"]
    return Table(["statement", "source", *columns] if with_sources else ["claim", *columns, "tightest on"], rows)


def results_table(outcome: Outcome) -> Table:
    """With a row for each model or case."""
    rows = [
        (
            result.claim,
            result.mdp,
            result.verdict,
            slack(result),
            evidence(result),
            _chance(result),
            wording.run_on(result),
        )
        for result in shown_results(outcome)
    ]
    return Table(("claim", "model or case", "verdict", "slack", "evidence", "chance of holding [99%]", "run on"), rows)


def _chance(result: Result) -> str:
    return NOTHING if result.coverage_interval is None else wording.widened(result.coverage_interval)
