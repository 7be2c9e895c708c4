"""A proof: its steps, in the order of its source."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from rfcheck.claims.claim import Claim
from rfcheck.lemmas.decorator import lemma


@dataclass(frozen=True, eq=False)
class Proof:
    """Its steps about runs are checked on the built-in `algorithm`. A step with `corrected_by` is false as printed."""

    id: str
    title: str
    source: str
    algorithm: str
    steps: list[Claim] = field(default_factory=list)

    def step(self, where: str = "", **options: Any) -> Callable[[Callable[..., Any]], Any]:
        """`rfcheck.lemma`, for the next step. `where` is its place in the source.

        A step about runs may also give `applies`, as a guarantee does, and fields of `RunClaim` such as `needs`.
        """
        if "applies" in options:
            options["applies"] = (options["applies"],)
        fields = {name: options.pop(name) for name in options.keys() - inspect.signature(lemma).parameters.keys()}

        def add(function: Callable[..., Any]) -> Claim:
            own: dict[str, Any] = {"source": f"{self.source}, {where}" if where else self.source}
            own |= {"algorithm": self.algorithm} if "run" in inspect.signature(function).parameters else {}
            claim = lemma(function, **own | options)
            return self.add(replace(claim, **fields))

        return add

    def add(self, claim: Claim) -> Claim:
        self.steps.append(claim)
        return claim
