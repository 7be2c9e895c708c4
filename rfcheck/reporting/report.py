"""What a report holds. This is the content of report.json."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, Field, SerializeAsAny

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.checking.census import ClaimCensus
from rfcheck.checking.critical_scale import ScaleCurve
from rfcheck.checking.prove import ProofOutcome
from rfcheck.checking.results import Result, SearchSummary, claim_verdicts, overall_verdict
from rfcheck.checking.stored import Record, versions
from rfcheck.claims import known_claims
from rfcheck.judge.verdicts import Verdict, combined
from rfcheck.mdp.model import MDP
from rfcheck.planning.values import plan
from rfcheck.reporting.display import fragment
from rfcheck.reporting.phrases import headline_claims
from rfcheck.reporting.section import Fields, Scope
from rfcheck.reporting.sections import summary
from rfcheck.reporting.sections.learning_curves import LearningCurve
from rfcheck.reporting.sections.sharpest_constants import SharpestConstant
from rfcheck.reporting.sections.slack_census import Marginal
from rfcheck.reporting.sections.tightest_run import Tightest
from rfcheck.reporting.sections.verdict_tables import Omission

Kind = TypeVar("Kind", bound=Record)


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
    format_version: int = 3  # 2 had no `proofs`, `sharpest_at_size`, `proved_at` or `scope`
    seed: int
    effort: float
    delta: float
    versions: dict[str, str] = Field(default_factory=versions)
    algorithms: tuple[AlgorithmSummary, ...]
    claims: dict[str, ClaimSummary]
    models: tuple[ModelSummary, ...]  # empty for a report on the panel
    results: tuple[Result, ...] = ()
    omissions: tuple[Omission, ...] = ()
    census: tuple[ClaimCensus, ...] = ()
    proofs: tuple[ProofOutcome, ...] = ()
    sharpest: tuple[SharpestConstant, ...] = ()
    sharpest_at_size: tuple[SharpestConstant, ...] = ()
    sweeps: tuple[Marginal, ...] = ()
    courses: tuple[LearningCurve, ...] = ()
    curves: tuple[ScaleCurve, ...] = ()
    tightest: tuple[Tightest, ...] = ()
    sections: dict[str, SerializeAsAny[Any]]  # each further section's record; plain data once loaded from a file
    figures: tuple[str, ...] = ()  # their files, within the report's folder
    replaced: Path | None = Field(default=None, exclude=True)  # where the folder's last report was put

    def __repr__(self) -> str:
        kept = "" if self.replaced is None else f"; the report that it replaced is in {self.replaced}"
        return f"Report({ {algorithm.name: algorithm.verdict for algorithm in self.algorithms} }{kept})"

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return fragment(summary.blocks(self))

    @property
    def in_depth(self) -> list[AlgorithmSummary]:
        return [algorithm for algorithm in self.algorithms if algorithm.in_depth]

    @property
    def verdict(self) -> Verdict:
        """Of the algorithms in depth together. One that could not be checked counts as inconclusive."""
        return combined(algorithm.verdict or "inconclusive" for algorithm in self.in_depth)

    def results_of(self, algorithm: str, claim: str) -> list[Result]:
        return [result for result in self.results if (result.algorithm, result.claim) == (algorithm, claim)]

    def record(self, section: str, kind: type[Kind]) -> Kind | None:
        """A section's record, also of a report that was loaded. Version 1 had other records, which stay plain data."""
        found = self.sections.get(section)
        return None if found is None or self.format_version == 1 else kind.model_validate(found)

    def model(self, name: str) -> ModelSummary | None:
        return next((model for model in self.models if model.name == name), None)

    def reward_scale(self, name: str) -> float:
        """What turns a difference of values on this model into the user's units."""
        return getattr(self.model(name), "reward_scale", 1.0)


def assemble(scope: Scope, parts: Iterable[tuple[str, Record | Fields]]) -> Report:
    """The report, from each task's result and the id of its section."""
    lists: dict[str, Any] = defaultdict(list)
    records: dict[str, Record] = {}
    for id, part in parts:
        if not isinstance(part, Record):
            for name, items in part.items():
                lists[name] += items
        elif id in records:
            joined = {name: items + getattr(part, name) for name, items in records[id] if isinstance(items, tuple)}
            records[id] = part.model_copy(update=joined)
        else:
            records[id] = part
    # A refutation replaces an earlier result of its claim and model.
    lists["results"] = list({(r.algorithm, r.claim, r.mdp): r for r in lists["results"]}.values())
    searches = dict(lists.pop("searches", ()))
    names = dict.fromkeys([*scope.names, *(item.algorithm for item in lists["results"] + lists["omissions"])])
    algorithms = [scope.algorithm(name) for name in names]
    return Report(
        seed=scope.seed,
        effort=scope.effort,
        delta=scope.delta,
        algorithms=tuple(_summary(scope, a, lists["results"], searches.get(a.name)) for a in algorithms),
        claims={
            claim.id: ClaimSummary(statement=claim.statement, hypotheses=claim.hypotheses, sides=claim.sides)
            for algorithm in algorithms
            for claim in known_claims.claims_made(algorithm)
        },
        models=tuple(map(_model_summary, scope.models or ())),
        sections=records,
        **lists,
    )


def rewrite(value: Any, change: Callable[[BaseModel], BaseModel]) -> Any:
    """The value, with `change` applied to every record in it, from the inside out."""
    if isinstance(value, BaseModel):
        return change(value.model_copy(update={name: rewrite(field, change) for name, field in value}))
    if isinstance(value, dict):
        return {key: rewrite(item, change) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(rewrite(item, change) for item in value)
    return value


def _summary(
    scope: Scope, algorithm: Algorithm, results: Sequence[Result], searches: tuple[SearchSummary, ...] | None
) -> AlgorithmSummary:
    own = [result for result in results if result.algorithm == algorithm.name]
    claims = claim_verdicts(own)
    return AlgorithmSummary(
        name=algorithm.name,
        description=algorithm.description,
        reconstructed=algorithm.reconstructed,
        settings={name: str(value) for name, value in algorithm.settings.items()},
        in_depth=algorithm.name in scope.names,
        verdict=overall_verdict(own) if own else None,
        claims=claims,
        headline=tuple(claim for claim in claims if claim in headline_claims(algorithm) or claims[claim] == "refuted"),
        searches=searches,
    )


def _model_summary(mdp: MDP) -> ModelSummary:
    kept = ("notes", "reward_scale", "value_offset", "state_names", "action_names")
    return ModelSummary(
        name=mdp.name,
        sizes=(mdp.S, mdp.A, mdp.H),
        optimal_value=None if mdp.rewards is None else mdp.to_original_units(plan(mdp).value),
        **{name: getattr(mdp.origin, name) for name in kept},
    )
