"""A lemma about a run, as a claim like any other."""

from functools import partial
from typing import Any

from rfcheck.algorithms.algorithm import Guarantee
from rfcheck.claims.claim import Claim
from rfcheck.claims.run_lemmas import Lemma, LemmaMonitor


def run_lemma(function: Lemma, failure: Any, algorithm: Any, **fields: Any) -> Claim:
    """`failure` is a number or a function of `c`; 0 means that the lemma always holds."""
    usual: dict[str, Any] = {
        "sides": ("the left side", "the right side"),
        "kind": "always" if failure == 0 else "probability",
        "time_uniform": not fields.get("in_expectation"),
        "terms": Guarantee(fields["id"], failure=failure),
    }
    return Claim(**usual | fields, function=function, monitor=partial(LemmaMonitor, function), algorithm=algorithm)
