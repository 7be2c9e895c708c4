"""What a report holds. This is the content of report.json."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from pydantic import BaseModel, Field, SerializeAsAny

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.checking.results import Result, SearchSummary, claim_verdicts, overall_verdict
from rfcheck.checking.stored import Record, versions
from rfcheck.checking.verdicts import Verdict
from rfcheck.claims import catalogue
from rfcheck.mdp.model import MDP
from rfcheck.planning.api import plan
from rfcheck.studies.courses import Course
from rfcheck.studies.critical_scale import ScaleCurve
from rfcheck.studies.scope import Scope
from rfcheck.studies.slack_sweep import SlackPoint
from rfcheck.studies.tightest import Tightest

HEADLINE_CLAIMS = ("optimism", "regret", "value-error", "pac", "stopping-time")


class Omission(Record):
    """Something that was not checked, and why."""

    algorithm: str
    mdp: str
    claims: tuple[str, ...]
    reason: str


class Findings(Record):
    """What one job found about one algorithm."""

    algorithm: str
    results: tuple[Result, ...] = ()
    searches: tuple[SearchSummary, ...] | None = None
    courses: tuple[Course, ...] = ()
    curves: tuple[ScaleCurve, ...] = ()
    sweeps: tuple[SlackPoint, ...] = ()
    tightest: tuple[Tightest, ...] = ()
    omissions: tuple[Omission, ...] = ()


class AlgorithmSummary(Record):
    name: str
    description: str
    reconstructed: str
    settings: dict[str, str]
    in_depth: bool
    verdict: Verdict | None  # None if nothing could be checked
    claims: dict[str, Verdict]
    headline: tuple[str, ...]  # the claims that open the report
    searches: tuple[SearchSummary, ...] | None  # None if it was not searched


class ClaimSummary(Record):
    statement: str
    hypotheses: str
    sides: tuple[str, str]


class ModelSummary(Record):
    """One of the user's models. A value at the start is value·reward_scale + value_offset in its own units."""

    name: str
    sizes: tuple[int, int, int]  # (S, A, H)
    notes: tuple[str, ...]
    reward_scale: float
    value_offset: float
    optimal_value: float | None  # in its own units
    state_names: tuple[str, ...] | None
    action_names: tuple[str, ...] | None


class Report(Record):
    format: Literal["rfcheck-report"] = "rfcheck-report"
    format_version: int = 1
    seed: int
    effort: float
    delta: float
    versions: dict[str, str] = Field(default_factory=versions)
    algorithms: tuple[AlgorithmSummary, ...]
    claims: dict[str, ClaimSummary]
    models: tuple[ModelSummary, ...]  # empty for a report on the panel
    results: tuple[Result, ...]
    omissions: tuple[Omission, ...]
    courses: tuple[Course, ...]
    curves: tuple[ScaleCurve, ...]
    sweeps: tuple[SlackPoint, ...]
    tightest: tuple[Tightest, ...]
    sections: dict[str, SerializeAsAny[Any]]  # each further section's record; plain data once loaded from a file
    figures: tuple[str, ...] = ()  # their files, within the report's folder

    def __repr__(self) -> str:
        return f"Report({ {algorithm.name: algorithm.verdict for algorithm in self.algorithms} })"

    __str__ = __repr__

    def results_of(self, algorithm: str, claim: str) -> list[Result]:
        return [result for result in self.results if (result.algorithm, result.claim) == (algorithm, claim)]


def assembled(scope: Scope, findings: Sequence[Findings], sections: Mapping[str, Record]) -> Report:
    algorithms = (*scope.algorithms, *scope.others)
    gathered = ("results", "omissions", "courses", "curves", "sweeps", "tightest")
    lists: dict[str, Any] = {name: [item for part in findings for item in getattr(part, name)] for name in gathered}
    return Report(
        seed=scope.seed,
        effort=scope.effort,
        delta=scope.delta,
        algorithms=tuple(_summary(algorithm, algorithm in scope.algorithms, findings) for algorithm in algorithms),
        claims={
            claim.id: ClaimSummary(statement=claim.statement, hypotheses=claim.hypotheses, sides=claim.sides)
            for algorithm in algorithms
            for claim, _, _ in catalogue.assertions(algorithm)
        },
        models=tuple(map(_model_summary, scope.models or ())),
        sections=dict(sections),
        **lists,
    )


def headline_claims(algorithm: Algorithm) -> list[str]:
    """The main theorems among its claims, with any that a user wrote; all of them if it has neither."""
    claims = [guarantee.id for guarantee in algorithm.guarantees]
    return [claim for claim in claims if claim in HEADLINE_CLAIMS or claim not in catalogue.built_ins()] or claims


def closest_result(results: Sequence[Result]) -> Result:
    """The one that stands for a claim: of those with its overall verdict, the last refutation or the least slack."""
    verdict = claim_verdicts(list(results))[results[0].claim]
    alike = [result for result in results if result.verdict == verdict]
    if verdict == "refuted":
        return alike[-1]
    return min(alike, key=lambda result: result.slack_interval[1] if result.slack_interval else float("inf"))


def rewritten(value: Any, change: Callable[[BaseModel], BaseModel]) -> Any:
    """A record, with `change` applied to it and to every record inside it, from the inside out."""
    if isinstance(value, BaseModel):
        fields = {name: rewritten(field, change) for name, field in value}
        return change(value.model_copy(update=fields))
    if isinstance(value, dict):
        return {key: rewritten(item, change) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(rewritten(item, change) for item in value)
    return value


def without_samples(record: Any) -> Any:
    """The record without the runs behind its results, which hold whole algorithms."""
    return rewritten(record, lambda part: part.but(sample=None) if isinstance(part, Result) else part)


def _summary(algorithm: Algorithm, in_depth: bool, findings: Sequence[Findings]) -> AlgorithmSummary:
    own = [part for part in findings if part.algorithm == algorithm.name]
    results = [result for part in own for result in part.results]
    claims = claim_verdicts(results)
    return AlgorithmSummary(
        name=algorithm.name,
        description=algorithm.description,
        reconstructed=algorithm.reconstructed,
        settings={name: str(value) for name, value in algorithm.settings.items()},
        in_depth=in_depth,
        verdict=overall_verdict(results) if results else None,
        claims=claims,
        headline=tuple(claim for claim in claims if claim in headline_claims(algorithm) or claims[claim] == "refuted"),
        searches=next((part.searches for part in own if part.searches is not None), None),
    )


def _model_summary(mdp: MDP) -> ModelSummary:
    origin = mdp.origin
    return ModelSummary(
        name=mdp.name,
        sizes=(mdp.S, mdp.A, mdp.H),
        notes=origin.notes,
        reward_scale=origin.reward_scale,
        value_offset=origin.value_offset,
        optimal_value=None if mdp.rewards is None else mdp.to_original_units(plan(mdp).value),
        state_names=origin.state_names,
        action_names=origin.action_names,
    )
