"""A counterexample, with all that is needed to show it and to play it again."""

import hashlib
import os
import re
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from rfcheck.checking.stored import Record, read_json, versions
from rfcheck.engine.settings import DEFAULT_EPSILON
from rfcheck.errors import InputError
from rfcheck.judge.verdicts import Verdict, judge_record
from rfcheck.mdp.json_form import from_json_dict
from rfcheck.mdp.model import MDP
from rfcheck.proving.coin_model import CoinModel

DRAWN_MODEL = "drawn model"  # in the evidence of a run that had a model of its own
Method = Literal["draws", "paths", "sum", "crossing"]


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


class StoredSample(Record):
    """The sample that refutes a claim: random draws, paths or runs; or outcomes that were summed exactly."""

    method: Method = "draws"
    seed: int = Field(ge=0)
    draws: int = Field(ge=1, le=10**6)
    failures: int = Field(ge=0)
    allowed_failure: float | None = Field(ge=0, le=1)  # None for a claim in expectation
    probability: float | None = Field(default=None, ge=0, le=1)  # of failing, where it was summed
    p_value: float = Field(ge=0, le=1)


class Witness(Record):
    """A counterexample to a claim about runs, or to a lemma over inputs.

    Attributes
    ----------
    claim, statement : str
    sample
        The trials or the exact sum that refute the claim: `draws`, `failures`, `probability` and `p_value`. None for a
        lemma that one case refutes.
    mdp : MDP
        Of runs: the model. Under a prior, the one that the run of the `violation` drew.
    runs, failures, p_value
        Of runs: the evidence.
    violation : Violation
        Of runs: the earliest, with its run, episode, stage, state and action, and both sides there.
    case, left, right
        Of a lemma over inputs: the inputs, and both sides there.
    model, draws, probability
        Of a calculation: the few numbers that describe `mdp`, a coin's draws, and the least chance of failing.

    Examples
    --------
    >>> import rfcheck
    >>> (witness,) = rfcheck.check(rfcheck.UCBVI(scale=0), ["optimism"], fail_fast=True).witnesses
    >>> witness.violation.measured > witness.violation.bound
    True
    """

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
        data = read_json(path)
        kinds = {kind.model_fields["format"].default: kind for kind in (LemmaWitness, CalculatedWitness)}
        return kinds.get(str(data.get("format")) if isinstance(data, dict) else "", RunWitness)._from_json(data, path)

    def save_under(self, folder: Path) -> Path:
        """Save it under a name made from its content, so that parallel checks never overwrite one another's."""
        digest = hashlib.sha256(self.to_json().encode()).hexdigest()[:8]
        path = folder / "witnesses" / (re.sub(r"[^\w-]+", "-", f"{self.label}-{digest}") + ".json")
        self.save(path)
        return path

    def _repr_html_(self) -> str:
        return import_module("rfcheck.reporting.display").html(self)


class RunWitness(Witness):
    """On `model`, with `settings`, the runs of index 0 to `runs` − 1 refute the claim."""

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

    @property
    def sample(self) -> StoredSample:
        numbers: dict[str, Any] = self.model_dump(include={"failures", "allowed_failure", "p_value"})
        return StoredSample.model_construct(seed=self.settings.seed, draws=self.runs, **numbers)

    def why_no_violation(self) -> str:
        return f"its violation is in run {self.violation.run} of {self.runs}" if self.violation.run >= self.runs else ""


class CalculatedWitness(Witness):
    """On `model`, once a coin's estimate rests on `draws` draws, the claim fails with at least this `probability`.

    `heads` is the likeliest count of heads that breaks it, and `measured` and `bound` are the two sides there.
    """

    format: Literal["rfcheck-calculated-witness"] = "rfcheck-calculated-witness"
    format_version: int = 1
    algorithm: str
    sides: tuple[str, str]
    model: CoinModel
    settings: StoredSettings
    reward_class: dict[str, Any] | None = None
    draws: int = Field(ge=1, le=2**53)
    heads: int = Field(ge=0)
    probability: float = Field(ge=0, le=1)
    allowed_failure: float = Field(ge=0)
    measured: float
    bound: float

    @property
    def mdp(self) -> MDP:
        """The model itself, unless it is too large to build."""
        return self.model.build()

    @property
    def label(self) -> str:
        return f"{self.algorithm[:60]}-{self.claim[:60]}"

    @property
    def sample(self) -> StoredSample:
        numbers: dict[str, Any] = self.model_dump(include={"probability", "allowed_failure"})
        return StoredSample.model_construct(method="sum", seed=0, draws=1, failures=1, p_value=0.0, **numbers)

    def why_no_violation(self) -> str:
        return "" if self.model.is_valid and self.heads <= self.draws else "its numbers describe no model"


class LemmaWitness(Witness):
    """At `case`, the left side is above the right one, or differs from it if the lemma is an identity.

    For a sampled lemma, `case` holds a draw that violates it. In expectation, the sides are means.
    """

    format: Literal["rfcheck-lemma-witness"] = "rfcheck-lemma-witness"
    format_version: int = 2
    relation: Literal["<=", "=="] | None = None  # version 1 did not record it
    scale: float = Field(default=1.0, gt=0)  # the multiplier on the right side
    constants: dict[str, float] = Field(default_factory=dict)
    case: dict[str, Any]
    left: float
    right: float
    sample: StoredSample | None = None
    digest: str | None = None  # of the numbers as they were written; version 1 had none

    @property
    def content_digest(self) -> str:
        content = self.model_dump_json(include={"relation", "scale", "constants", "case", "left", "right", "sample"})
        return hashlib.sha256(content.encode()).hexdigest()[:16]

    def why_no_violation(self) -> str:
        relation = self.relation
        if relation is None:  # version 1 stored it only as text
            relation = "<=" if "≤" in self.statement and " = " not in self.statement else "=="
        is_violated = self.left > self.right or (self.left < self.right and relation == "==")
        return "" if is_violated else f"its sides, {self.left:.9g} and {self.right:.9g}, satisfy the lemma"


AnyWitness = RunWitness | CalculatedWitness | LemmaWitness


def recorded_verdict(witness: AnyWitness) -> Verdict:
    """The verdict of the witness's own numbers. One that they do not refute is refused."""
    if why := witness.why_no_violation():
        raise does_not_show(why)
    if (sample := witness.sample) is None:  # the one case is a trial that may not fail
        return judge_record(failures=1, trials=1, allowed=0.0)
    verdict = judge_record(sample.failures, sample.draws, sample.allowed_failure, sample.probability, sample.p_value)
    if verdict == "refuted":
        return verdict
    if sample.probability is not None:
        raise does_not_show(f"it fails with probability {sample.probability:.3g}, which the claim allows")
    raise does_not_show(
        f"{sample.failures} failures in {sample.draws} trials, at p = {sample.p_value:.2g}, refute nothing"
    )


def does_not_show(why: str) -> InputError:
    return InputError(f"The witness does not show what it says: {why}.")
