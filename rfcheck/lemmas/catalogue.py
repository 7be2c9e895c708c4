"""Finds the built-in lemmas."""

from functools import cache

from rfcheck.claims.claim import Claim
from rfcheck.registry import declared


@cache
def built_ins() -> dict[str, Claim]:
    """The lemmas that the modules under `steps/` list in `LEMMAS`."""
    return {lemma.id: lemma for lemma in declared("rfcheck.lemmas.steps", "LEMMAS")}
