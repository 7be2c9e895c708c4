"""Variants known to be wrong or right. Each module of this package lists its own in `MUTANTS`."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.checking.check import chosen_claims, run_check
from rfcheck.checking.request import Request
from rfcheck.checking.results import Result
from rfcheck.engine.executor import using
from rfcheck.registry import declared

Way = Literal["rules", "planner", "agent", "record"]


@dataclass(frozen=True)
class Mutant:
    """A variant, with the claims that it breaks or keeps for a reason that owes nothing to the checker."""

    algorithm: Algorithm
    way: Way  # how it is handed to rfcheck
    reason: str
    breaks: tuple[str, ...] = ()  # none for a correct variant
    keeps: tuple[str, ...] = ()
    rescaled: bool = False  # it merely multiplies a constant

    @property
    def name(self) -> str:
        return self.algorithm.name


@cache
def mutants() -> dict[str, Mutant]:
    return {mutant.name: mutant for mutant in declared("rfcheck.mutants", "MUTANTS")}


def hunt(mutant: Mutant, seed: int = 0, effort: float = 1.0) -> Result | None:
    """A refutation of the first claim that the mutant breaks, or of any that a correct one keeps. It is not shrunk."""
    request = Request(mutant.algorithm, seed=seed, effort=effort, fail_fast=True, searches_delta=True)
    with using(None):
        outcome = run_check(request, chosen_claims(mutant.algorithm, mutant.breaks[:1] or mutant.keeps, None))
    return next(iter(outcome.refutations), None)
