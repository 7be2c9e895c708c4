"""A counterexample, with all that is needed to show it and to play it again."""

import hashlib
import os
import re
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from rfcheck.checking.statistics import FALSE_ALARM
from rfcheck.checking.stored import Record, read_json, versions
from rfcheck.checking.trials import model_of_run, trial
from rfcheck.checking.verdicts import Sample
from rfcheck.claims.claim import Detail, Place
from rfcheck.engine.settings import DEFAULT_EPSILON
from rfcheck.errors import InputError
from rfcheck.mdp.json_form import from_json_dict, to_json_dict
from rfcheck.mdp.model import MDP

DRAWN_MODEL = "drawn model"  # in the evidence of a run that had a model of its own


class StoredSettings(Record):
    """The fields of `Settings`, as files hold them."""

    engine: Literal["exact", "batched"]
    delta: float = Field(gt=0, le=1)
    seed: int = Field(ge=0)
    episodes: int | None = Field(ge=0, le=2**53)
    epsilon: float | None = Field(gt=0)
    eta: float | None = Field(gt=0, lt=1)
    limit: int = Field(ge=0, le=2**53)
    work_limit: float | None
    accuracy: float = Field(default=DEFAULT_EPSILON, gt=0)


class Violation(Record):
    """The first violation in one run. `episode` counts the episodes played before it."""

    run: int = Field(ge=0)
    episode: int
    stage: int | None = Field(ge=0)
    state: int | None = Field(ge=0)
    action: int | None = Field(ge=0)
    measured: float | None
    bound: float | None
    evidence: dict[str, Any]


class Counterexample(Record):
    """What every witness has."""

    format: str
    format_version: int
    claim: str
    target: str | None = None  # where the code came from. It is shown, and never loaded unless it is a built-in
    statement: str
    confirmed: str  # how, in words
    versions: dict[str, str] = Field(default_factory=versions)

    @property
    def label(self) -> str:
        return self.claim[:60]

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Any:
        """Read a witness of any claim: about runs, inputs or symbols. This runs no code."""
        data, of_a_lemma = read_json(path), import_module("rfcheck.checking.lemmas.witness").LemmaWitness
        is_of_a_lemma = isinstance(data, dict) and data.get("format") == of_a_lemma.model_fields["format"].default
        return (of_a_lemma if is_of_a_lemma else Witness)._from_json(data, path)

    def save_under(self, folder: Path) -> Path:
        """Save it under a name made from its content, so that parallel checks never overwrite one another's."""
        digest = hashlib.sha256(self.to_json().encode()).hexdigest()[:8]
        path = folder / "witnesses" / (re.sub(r"[^\w-]+", "-", f"{self.label}-{digest}") + ".json")
        self.save(path)
        return path

    def _repr_html_(self) -> str:
        return import_module("rfcheck.reporting.display").html(self)


def does_not_show(why: str) -> InputError:
    return InputError(f"The witness does not show what it says: {why}.")


class Witness(Counterexample):
    """A counterexample: on `model`, with `settings`, the runs of index 0 to `runs` − 1 refute the claim.

    Attributes
    ----------
    mdp : MDP
        The model. Under a prior, the one that the run of the `violation` drew.
    runs, failures, p_value
        The evidence.
    violation : Violation
        The earliest: its run, episode, stage, state and action, and both sides there.

    Examples
    --------
    >>> import rfcheck
    >>> (witness,) = rfcheck.check(rfcheck.UCBVI(scale=0), ["optimism"], fail_fast=True).witnesses
    >>> witness.violation.measured > witness.violation.bound
    True
    """

    format: Literal["rfcheck-witness"] = "rfcheck-witness"
    format_version: int = 1
    algorithm: str
    sides: tuple[str, str]
    model: dict[str, Any]
    settings: StoredSettings
    reward_class: dict[str, Any] | None = None
    runs: int = Field(ge=1)
    failures: int
    allowed_failure: float | None  # None for a claim in expectation
    mean: float | None  # of the cost, for a claim in expectation
    p_value: float
    violation: Violation

    @property
    def mdp(self) -> MDP:
        return from_json_dict(self.violation.evidence.get(DRAWN_MODEL, self.model))

    @property
    def label(self) -> str:
        return f"{self.algorithm[:60]}-{self.claim[:60]}"

    def require_consistent(self) -> None:
        """Refuse a witness whose own numbers are no refutation."""
        least = 0 if self.allowed_failure is None else 1
        if not (least <= self.failures <= self.runs and self.violation.run < self.runs and self.p_value <= FALSE_ALARM):
            raise does_not_show(f"it records {self.failures} failures in {self.runs} runs, at p = {self.p_value:.2g}")
        if self.allowed_failure is not None and self.failures <= self.allowed_failure * self.runs:
            raise does_not_show(f"the claim allows {self.failures} failures in {self.runs} runs")


def witness_of(sample: Sample, confirmed: str) -> Witness:
    """The witness of a sample that refutes its claim. Its earliest violation is played again to collect evidence."""
    case, measurements = sample.case, sample.measurements
    broken = [index for index, m in enumerate(measurements) if m.finding == "violated"]
    # A mean can pass its bound by less than any one run must, to count as a violation.
    index = min(broken, key=lambda i: (measurements[i].place or (0,))[0], default=0)
    first = trial([case], index, Detail.EVIDENCE).measurements[0]
    first = first if first.finding == "violated" else measurements[index]  # an agent may have randomness of its own
    in_expectation, rewards = case.guarantee.in_expectation, case.guarantee.rewards
    drawn = {DRAWN_MODEL: to_json_dict(model_of_run(case, index))} if case.draws_models else {}
    return Witness(
        algorithm=case.algorithm.name,
        claim=case.claim.id,
        statement=case.claim.statement,
        sides=case.claim.sides,
        model=to_json_dict(case.mdp),
        settings=StoredSettings(**asdict(case.settings)),
        reward_class=None if rewards is None else rewards.to_json_dict(),
        runs=sample.runs,
        failures=sample.failures,
        allowed_failure=None if in_expectation else case.allowed_failure,
        mean=sum(m.measured or 0.0 for m in measurements) / sample.runs if in_expectation else None,
        p_value=sample.p_value,
        confirmed=confirmed,
        violation=Violation(
            run=index,
            **(first.place or Place(0))._asdict(),
            measured=first.measured,
            bound=first.bound,
            evidence={**first.evidence, **drawn},
        ),
    )
