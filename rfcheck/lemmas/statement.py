"""A claim over inputs or symbols, which needs no run."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal

from rfcheck.claims.claim import Claim, Domain
from rfcheck.lemmas.inputs import Input


@dataclass(frozen=True, kw_only=True, repr=False)
class Lemma(Claim):
    """A claim over inputs, such as distributions, counts and models. Some of them may be drawn at random."""

    domain: ClassVar[Domain] = "inputs"

    function: Callable[..., Any] = field()
    inputs: Mapping[str, Input] = field(hash=False)  # each after those that it needs
    sizes: Mapping[str, tuple[int, ...]] = field(default_factory=dict, hash=False)  # the S, A and H to try first
    open_sizes: tuple[str, ...] = ()  # those that the statement does not limit, so that the search may raise them
    relation: Literal["<=", "=="] = "<="
    step: tuple[str, str] | None = None  # of a chain: the two entries to compare. By default, each with the next
    cost: float = 1.0  # the search tries this many times fewer cases

    @cached_property
    def arguments(self) -> tuple[str, ...]:
        return tuple(inspect.signature(self.function).parameters)

    @cached_property
    def drawn(self) -> tuple[str, ...]:
        """The inputs that are drawn at random. A lemma with any is a sampled one."""
        return tuple(name for name, kind in self.inputs.items() if kind.is_drawn)


@dataclass(frozen=True, kw_only=True, repr=False)
class SymbolicLemma(Lemma):
    """A claim whose function takes sympy's symbols."""

    domain = "symbols"
