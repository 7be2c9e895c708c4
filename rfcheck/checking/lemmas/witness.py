"""A counterexample to a lemma over inputs or symbols."""

import hashlib
from typing import Any, Literal

from pydantic import Field

from rfcheck.checking.statistics import FALSE_ALARM, binomial_tail
from rfcheck.checking.stored import Record
from rfcheck.checking.witness import Counterexample, does_not_show

Method = Literal["draws", "paths", "sum", "crossing"]


class Draws(Record):
    """The sample that refutes a sampled lemma: random draws or paths, or outcomes that were summed exactly."""

    method: Method = "draws"
    seed: int = Field(ge=0)
    draws: int = Field(ge=1, le=10**6)
    failures: int = Field(ge=0)
    allowed_failure: float | None = Field(ge=0, le=1)  # None for a lemma in expectation
    probability: float | None = Field(default=None, ge=0, le=1)  # of failing, where it was summed
    p_value: float = Field(ge=0, le=1)


class LemmaWitness(Counterexample):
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
    sample: Draws | None = None
    digest: str | None = None  # of the numbers as they were written; version 1 had none

    @property
    def content_digest(self) -> str:
        content = self.model_dump_json(include={"relation", "scale", "constants", "case", "left", "right", "sample"})
        return hashlib.sha256(content.encode()).hexdigest()[:16]

    def require_consistent(self) -> None:
        """Refuse a witness whose own numbers are no violation."""
        is_inequality = (
            self.relation == "<=" if self.relation else "≤" in self.statement and " = " not in self.statement
        )
        if not (self.left > self.right or (self.left < self.right and not is_inequality)):
            raise does_not_show(f"its sides, {self.left:.9g} and {self.right:.9g}, satisfy the lemma")
        sample = self.sample
        if sample is None or sample.allowed_failure is None:
            return
        if sample.probability is not None:
            if sample.probability <= sample.allowed_failure:
                raise does_not_show(f"it fails with probability {sample.probability:.3g}, which the lemma allows")
        elif not (
            sample.failures <= sample.draws
            and binomial_tail(sample.failures, sample.draws, sample.allowed_failure) <= FALSE_ALARM
        ):
            raise does_not_show(f"{sample.failures} failures in {sample.draws} draws do not refute the lemma")
