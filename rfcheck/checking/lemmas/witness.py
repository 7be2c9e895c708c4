"""A counterexample to a lemma."""

import os
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from rfcheck.checking.stored import Record, read_json, versions
from rfcheck.checking.witness import Witness, saved_under


class Draws(Record):
    """The sample that refutes a probabilistic lemma."""

    seed: int = Field(ge=0)
    draws: int = Field(ge=1, le=10**6)
    failures: int = Field(ge=1)
    allowed_failure: float
    p_value: float


class LemmaWitness(Record):
    """At `case`, the left side is above the right one, or differs from it if the lemma is an identity."""

    format: Literal["rfcheck-lemma-witness"] = "rfcheck-lemma-witness"
    format_version: int = 1
    claim: str
    target: str | None = None  # where the lemma came from. It is shown, and never loaded unless it is a built-in
    statement: str
    scale: float = Field(default=1.0, gt=0)  # the multiplier on the right side
    case: dict[str, Any]
    left: float
    right: float
    sample: Draws | None = None
    confirmed: str  # how, in words
    versions: dict[str, str] = Field(default_factory=versions)

    def save_under(self, folder: Path) -> Path:
        """Save it under a name made from its content."""
        return saved_under(self, folder, self.claim[:60])


def load_witness(path: str | os.PathLike[str]) -> Witness | LemmaWitness:
    """A witness of either kind. This runs no code."""
    data = read_json(path)
    is_of_a_lemma = isinstance(data, dict) and data.get("format") == LemmaWitness.model_fields["format"].default
    return LemmaWitness.load(path) if is_of_a_lemma else Witness.load(path)
