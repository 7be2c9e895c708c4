"""Baselines: what an algorithm's runs looked like, to flag drift even where its claims still hold."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from rfcheck import tolerances
from rfcheck.checking.panel import sharing_key
from rfcheck.checking.request import MOST_RUNS, Request
from rfcheck.checking.results import Drift, Outcome, median
from rfcheck.checking.run_experiment import played_case, shared_samples, slack_at_first
from rfcheck.checking.stored import Record, versions
from rfcheck.checking.witness import StoredSettings
from rfcheck.claims.case import Case
from rfcheck.claims.run_claim import RunClaim
from rfcheck.engine.settings import Settings
from rfcheck.errors import InputError
from rfcheck.judge import thresholds
from rfcheck.judge.sample import Sample
from rfcheck.mdp.json_form import from_json_dict, to_json_dict


class Entry(Record):
    """The runs of one claim on one model."""

    claim: str
    mdp: str
    settings: StoredSettings
    runs: int = Field(ge=1, le=MOST_RUNS)
    kept: int | None = Field(ge=0)  # None for a claim in expectation
    values: dict[str, tuple[float, ...]]  # per run: the slack, and metrics such as regret and stopping time

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if (self.kept or 0) > self.runs:
            raise ValueError(f"{self.kept} of its {self.runs} runs cannot have satisfied the claim")
        for name, series in self.values.items():
            if len(series) > self.runs or np.isnan(series).any():
                raise ValueError(f"{name!r} must hold at most one number for each of its {self.runs} runs")
        return self


class Baseline(Record):
    """It holds its own models and settings, so that a later comparison plays exactly the same cases."""

    format: Literal["rfcheck-baseline"] = "rfcheck-baseline"
    format_version: int = 1
    algorithm: str
    models: dict[str, dict[str, Any]]
    entries: tuple[Entry, ...]
    versions: dict[str, str] = Field(default_factory=versions)


def saved(outcome: Outcome, path: Path) -> Outcome:
    """Save the runs of the declared claims, and note that in the outcome. A check that failed replaces no baseline."""
    played = [result for result in outcome.results if result.declared and result.sample and result.found_by == "panel"]
    results = [result for result in played if result.case.claim.kind != "always"]
    if outcome.verdict in ("refuted", "diverges"):
        why = f"the verdict is `{outcome.verdict}`"
    elif outcome.regressed:
        why = "the algorithm has drifted. To accept the change, save one without comparing"
    else:
        why = "" if results else "no claim has runs to compare"
    if why:
        note = f"No baseline was saved, since {why}."
    else:
        models = {result.mdp: to_json_dict(result.case.mdp) for result in results}
        entries = tuple(_entry(result.sample) for result in results)
        Baseline(algorithm=outcome.algorithm, models=models, entries=entries).save(path)
        note = f"The baseline was saved to {path}."
    return outcome.noting(note)


def _entry(sample: Sample) -> Entry:
    case, values = played_case(sample), dict[str, list[float]]()
    for measurement in sample.trials:
        slack = {} if measurement.slack is None else {"slack": measurement.slack[0]}
        for name, value in {**slack, **measurement.metrics}.items():
            if not np.isnan(value):
                values.setdefault(name, []).append(value)
    return Entry(
        claim=case.claim.id,
        mdp=case.mdp.name,
        settings=StoredSettings(**asdict(case.settings)),
        runs=sample.size,
        kept=None if case.claim.in_expectation else sample.size - sample.failures - sample.undecided,
        values={name: tuple(series) for name, series in values.items()},
    )


def comparable(baseline: Baseline, request: Request, chosen: Sequence[RunClaim]) -> list[tuple[Entry, Case]]:
    """The baseline's cases, for the algorithm now being checked. Raises if there are none."""
    by_id, algorithm = {claim.id: claim for claim in chosen}, request.algorithm
    models = {name: from_json_dict(model) for name, model in baseline.models.items()}
    pairs = []
    for entry in baseline.entries:
        if entry.mdp not in models:
            raise InputError(f"The baseline has runs on the model {entry.mdp!r}, but not that model.")
        if (entry.settings.engine == "batched") != (entry.settings.eta is not None):
            raise InputError(f"In the baseline, the engine and the η of {entry.claim} on {entry.mdp!r} do not agree.")
        is_playable = algorithm.batchable or entry.settings.engine == "exact"
        if entry.claim in by_id and is_playable and algorithm.stops == (entry.settings.epsilon is not None):
            settings = Settings(**entry.settings.model_dump())
            if (case := Case(algorithm, by_id[entry.claim], models[entry.mdp], settings)).hypotheses_met:
                pairs.append((entry, case))
    if not pairs:
        claims = ", ".join(dict.fromkeys(entry.claim for entry in baseline.entries))
        raise InputError(
            f"{algorithm.name} can play none of the cases in the baseline of {baseline.algorithm} ({claims})."
        )
    return pairs


def drift(request: Request, pairs: Sequence[tuple[Entry, Case]]) -> tuple[Drift, ...]:
    """Play the baseline's cases afresh, and test each quantity for a change in its law.

    Drift is no verdict, and has a chance of a false alarm of its own.
    """
    groups: dict[object, list[tuple[Entry, Case]]] = {}
    for entry, case in pairs:
        groups.setdefault((entry.mdp, entry.runs, sharing_key(case)), []).append((entry, case))
    changes: list[Drift] = []
    for group in groups.values():
        samples = shared_samples([case for _, case in group], request.fresh_seed(), group[0][0].runs, slack_at_first)
        for (before, _), sample in zip(group, samples, strict=True):
            changes += _changes(before, _entry(sample))
    level = thresholds.FALSE_ALARM / max(len(changes), 1)
    return tuple(change for change in changes if change.p_value <= level and _is_material(change))


def _changes(before: Entry, after: Entry) -> Iterator[Drift]:
    from scipy import stats  # it takes a second to load, which a check with no baseline is spared

    where = {"claim": before.claim, "mdp": before.mdp}
    if before.kept is not None and after.kept is not None:
        table = [[entry.kept, entry.runs - (entry.kept or 0)] for entry in (before, after)]
        old, new = before.kept / before.runs, after.kept / after.runs
        yield Drift(**where, quantity="coverage", before=old, after=new, p_value=stats.fisher_exact(table).pvalue)
    for name in sorted(before.values.keys() & after.values.keys()):
        series = before.values[name], after.values[name]
        if all(series):
            old, new = map(median, series)
            yield Drift(**where, quantity=name, before=old, after=new, p_value=stats.ks_2samp(*series).pvalue)


def _is_material(change: Drift) -> bool:
    return not np.isclose(change.after, change.before, rtol=tolerances.DRIFT, atol=thresholds.VALUE)
