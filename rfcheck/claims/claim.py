"""The one record of a statement, left ≤ right. `rfcheck.lemma`, a `Guarantee` and each built-in claim all make one."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Self

from rfcheck.algorithms.algorithm import checked_constants
from rfcheck.errors import InputError, number_between, unknown
from rfcheck.judge.quantifiers import Always, InExpectation, Quantifier, WithProbability

Domain = Literal["inputs", "runs", "symbols"]


@dataclass(frozen=True, kw_only=True, repr=False)
class Claim:
    """A lemma or theorem: left ≤ right over inputs, over an algorithm's runs, or over symbols.

    `rfcheck.lemma` builds one from a function that returns both sides, and calling the claim calls that function.
    A claim about runs needs named outputs, never a type of algorithm.

    Attributes
    ----------
    id, statement, source, hypotheses : str
        Text for results. None of it is ever parsed.
    domain : {"inputs", "runs", "symbols"}
        What it ranges over.
    kind, episodes, for_all, in_expectation
        Its quantifiers, as given to `rfcheck.lemma`.
    constants : mapping of str to float
        Its named constants, which `with_constants` and `rfcheck.sharpest` vary.
    needs : set of str
        The outputs that an algorithm must give.

    Examples
    --------
    >>> import rfcheck
    >>> @rfcheck.lemma
    ... def doubling(n):
    ...     return n + 1, 2 * n
    >>> doubling, doubling.domain, doubling(3)
    (Claim('doubling'), 'inputs', (4, 6))
    """

    domain: ClassVar[Domain]

    id: str
    statement: str
    source: str = ""
    hypotheses: str = ""
    quantifier: Quantifier = field(default_factory=WithProbability)
    needs: frozenset[str] = frozenset()
    function: Callable[..., Any] | None = None  # gives both sides; a built-in claim has only its monitor
    open_constant: bool = False  # left ≲ right: it holds up to a constant and logarithms
    scale: float = 1.0  # a multiplier on the function's right side
    constants: Mapping[str, float] = field(default_factory=dict, hash=False)  # which the function takes by name
    corrected_by: str | None = None  # on a statement known to be false, the id of the form to use

    def __repr__(self) -> str:
        return f"Claim({self.name!r})"

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """Both sides, as the undecorated function gives them."""
        if self.function is None:
            raise InputError(f"{self.id} is measured along runs, and has no function to call.")
        return self.function(*arguments, **keywords)

    @property
    def name(self) -> str:
        return self.id if self.scale == 1 else f"{self.id}-x{self.scale:g}"

    @property
    def kind(self) -> Literal["probability", "always"]:
        return "always" if isinstance(self.quantifier, Always) else "probability"

    @property
    def in_expectation(self) -> bool:
        return isinstance(self.quantifier, InExpectation)

    @property
    def episodes(self) -> Literal["all", "each"]:
        return "each" if isinstance(self.quantifier, WithProbability) and self.quantifier.at_each else "all"

    @property
    def for_all(self) -> Literal["n"] | None:
        return "n" if isinstance(self.quantifier, WithProbability) and self.quantifier.for_all_n else None

    @property
    def failure(self) -> Callable[..., float] | float | None:
        """The probability with which it may fail, or its formula. None stands for δ."""
        return self.quantifier.failure if isinstance(self.quantifier, WithProbability) else 0.0

    @property
    def within(self) -> Callable[..., Any] | tuple[float, float] | None:
        """The range that was declared for the sides of a mean, or its formula."""
        return self.quantifier.within if isinstance(self.quantifier, InExpectation) else None

    def scaled(self, factor: float) -> Self:
        """The same lemma with its right side multiplied by `factor`."""
        if self.function is None:
            raise InputError(f"{self.id} has no right side of its own to scale.")
        return replace(self, scale=self.scale * number_between("factor", factor, 0))

    def with_constants(self, **values: float) -> Self:
        """The same lemma with other values of its named constants, or of `scale`, the multiplier on its right side."""
        for name in sorted(values.keys() - {"scale", *self.constants}):
            raise unknown(f"constant of {self.id}", name, ["scale", *self.constants])
        scale = number_between("scale", values.pop("scale", self.scale), 0)
        return replace(self, scale=scale, constants={**self.constants, **checked_constants(values)})


def checked_range(claim_id: str, ends: Any) -> tuple[float, float]:
    """The value of a lemma's `within`."""
    try:
        low, high = map(float, ends)
    except (TypeError, ValueError):
        low = high = math.nan
    if not low <= high:
        raise InputError(f"{claim_id}: within must give two numbers (low, high) with low ≤ high, not {ends!r}.")
    return low, high


def quotient(numerator: float, denominator: float) -> float:
    """Of two non-negative numbers, with x/0 = ∞."""
    return numerator / denominator if denominator > 0 else math.inf
