"""A specimen of the zoo. Each module of this package lists its own in `MUTANTS`."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.registry import declared

Way = Literal["parts", "planner", "agent", "record"]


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
