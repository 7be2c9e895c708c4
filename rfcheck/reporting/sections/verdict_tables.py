"""The checks behind the verdicts: their counterexamples, the survey of the field, and every result."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from rfcheck.checking.check import chosen_claims, run_check
from rfcheck.checking.request import Request
from rfcheck.checking.results import Result
from rfcheck.checking.stored import Record
from rfcheck.claims.known_claims import claims_made
from rfcheck.errors import InputError, UserCodeError
from rfcheck.mdp.model import MDP
from rfcheck.reporting import wording
from rfcheck.reporting.claim_rows import closest_result
from rfcheck.reporting.display import witness_blocks
from rfcheck.reporting.document import Block, Details, Heading, Items, Paragraph, Table
from rfcheck.reporting.phrases import RESULT_COLUMNS, counted, listed, result_cells, tally
from rfcheck.reporting.section import Fields, Scope, Section, SectionTask, always, sections

if TYPE_CHECKING:
    from rfcheck.reporting.report import AlgorithmSummary, Report

_RUNS, _LEAST_RUNS = 300, 64


class Omission(Record):
    """Something that was not checked, and why."""

    algorithm: str
    mdp: str
    claims: tuple[str, ...]
    reason: str


def tasks(scope: Scope) -> Iterator[SectionTask]:
    for algorithm in scope.algorithms:
        yield SectionTask(5, partial(_check, scope, algorithm.name))


def _check(scope: Scope, name: str) -> Fields:
    """A user's algorithm gets exactly what `check` gives it. A built-in gets more runs in place of the search."""
    algorithm, runs = scope.algorithm(name), round(_RUNS * scope.effort)
    found: dict[str, Any]
    if name in scope.variants:
        outcome = run_check(scope.request(name), chosen_claims(algorithm, None, scope.models), scope.models)
        found = {"results": outcome.results, "searches": [(name, outcome.searches)]}
    else:
        is_cheap = algorithm.batchable and scope.models is None and runs > _LEAST_RUNS
        found = dict(check_built_in(scope.request(name, runs=runs if is_cheap else None), scope.models))
    for id, section in sections().items():
        if section.from_check and id in scope.sections:
            found |= section.from_check(scope, found["results"])
    return found


def check_built_in(request: Request, models: Sequence[MDP] | None) -> Fields:
    """The claims that it declares, with no search. A model that it refuses is recorded as such."""
    name, declared = request.algorithm.name, [a for a in claims_made(request.algorithm) if a.declared]
    if models is None:
        return {"results": run_check(request, declared, search=False).results}
    chosen, claims = [a for a in declared if a.models is None], tuple(a.id for a in declared)
    results, omissions = list[Result](), []
    for mdp in models:
        try:
            if not chosen:
                raise InputError("They speak only of the models in their sources.")
            results += run_check(request, chosen, [mdp], search=False).results
        except UserCodeError:
            raise
        except InputError as error:
            omissions.append(Omission(algorithm=name, mdp=mdp.name, claims=claims, reason=str(error)))
    return {"results": results, "omissions": omissions}


def open_questions(report: "Report", algorithms: Sequence["AlgorithmSummary"]) -> Iterator[str]:
    """What was left out, and what kept each open claim from being settled."""
    for algorithm in algorithms:
        for omission in (omission for omission in report.omissions if omission.algorithm == algorithm.name):
            about = f"{algorithm.name} ({', '.join(omission.claims)})"
            yield f"{about} was not checked on {omission.mdp}. {omission.reason}"
        reasons: dict[str, list[str]] = {}
        for claim in algorithm.headline:
            result = closest_result(report.results_of(algorithm.name, claim))
            if result.verdict in ("inconclusive", "vacuous", "diverges") and (notes := _notes(report, result)):
                reasons.setdefault(notes, []).append(claim)
        yield from (f"{algorithm.name}, {listed(claims)}: {notes}" for notes, claims in reasons.items())


def _notes(report: "Report", result: Result) -> str:
    """Without those on its model, which are given once."""
    return " ".join(note for note in result.notes if not any(note in model.notes for model in report.models))


def counterexample_blocks(report: "Report") -> Iterator[Block]:
    for algorithm in report.algorithms:
        for claim in (claim for claim, verdict in algorithm.claims.items() if verdict == "refuted"):
            result = closest_result(report.results_of(algorithm.name, claim))
            if result.counterexample is not None:
                yield Heading(f"{algorithm.name} violates {claim}")
                yield from witness_blocks(result.counterexample, result.witness)


def model_blocks(report: "Report") -> Iterator[Block]:
    for model in report.models:
        text = "{}: S = {}, A = {}, H = {}. ".format(model.name, *model.sizes)
        text += (
            "It has no rewards." if model.optimal_value is None else f"V* = {wording.number(model.optimal_value, 6)}."
        )
        if (model.reward_scale, model.value_offset) != (1, 0):
            text += " Values, errors and regret are in its own units. ε and counterexamples are for rewards in [0, 1],"
            text += f" where 1 is {wording.number(model.reward_scale)} of those units."
        yield Paragraph(" ".join([text, *model.notes]))


def blocks(report: "Report") -> Iterator[Block]:
    for algorithm in report.algorithms:
        if algorithm.claims:
            counts = tally(Counter(algorithm.claims.values()))
            summary = f"{algorithm.name}, {counted(len(algorithm.claims), 'claim')}: {counts}"
            yield Details(summary, list(_results_of(report, algorithm)))


def _results_of(report: "Report", algorithm: "AlgorithmSummary") -> Iterator[Block]:
    settings = [f"{name} = {value}" for name, value in algorithm.settings.items()]
    if about := "; ".join(filter(None, [algorithm.description.rstrip("."), *settings])):
        yield Paragraph(f"{about}.")
    results = [result for claim in algorithm.claims for result in report.results_of(algorithm.name, claim)]
    sanity = "The sanity checks. They can refute an algorithm, but say nothing for its claims."
    for declared, caption in ((True, "The claims that it makes."), (False, sanity)):
        if rows := [(r.claim, *result_cells(r, report.reward_scale(r.mdp))) for r in results if r.declared == declared]:
            yield Table(("claim", *RESULT_COLUMNS), rows, caption)
    notes = [f"{r.claim} on {r.mdp}: {text}" for r in results if (text := _notes(report, r))]
    if lines := [*notes, *map(wording.search, algorithm.searches or ())]:
        yield Items(lines)
    sources = {result.claim: result.source for result in results if result.source}
    said = [(id, report.claims[id]) for id in algorithm.claims if id in report.claims]
    statements = [(id, f"{claim.statement} {claim.hypotheses}", sources.get(id, "")) for id, claim in said]
    yield Table(("claim", "statement", "source"), statements)


SECTIONS = (
    Section(id="counterexamples", title="Counterexamples", position=1, blocks=counterexample_blocks, by_default=always),
    Section(id="models", title="Your models", position=2, blocks=model_blocks, by_default=always),
    Section(id="verdicts", title="Every result", position=90, tasks=tasks, blocks=blocks, by_default=always),
)
