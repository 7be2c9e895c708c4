"""From the results of any kind of claim to the outcome of a check, even one that was interrupted."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.checking.results import Outcome, Result, claim_verdicts, overall_verdict
from rfcheck.checking.scope import scope_of
from rfcheck.claims.run_claim import RunClaim
from rfcheck.judge.verdicts import doubted

_INTERRUPTED = "The check was interrupted before its end. Run it again to finish it."


def outcome_of(name: str, results: Sequence[Result], seed: int = 0, effort: float = 1.0, **more: Any) -> Outcome:
    """Each claim's verdict, with the scope of the results that gave it."""
    results = [result if result.scope else result.but(scope=scope_of([result])) for result in results]
    claims, scopes = claim_verdicts(results), {}
    for claim, verdict in claims.items():
        behind = [result for result in results if result.claim == claim and result.verdict == verdict]
        scopes[claim] = scope_of(behind[-1:] if verdict == "refuted" else behind)
    return Outcome(
        algorithm=name,
        verdict=overall_verdict(results),
        claims=claims,
        seed=seed,
        effort=effort,
        results=tuple(results),
        scopes={claim: scope for claim, scope in scopes.items() if scope},
        **more,
    )


def unchecked_outputs(algorithm: Algorithm, chosen: Sequence[RunClaim]) -> tuple[str, ...]:
    """The algorithm's outputs that none of these claims reads."""
    read = {output for claim in chosen for output in claim.needs | claim.also_reads}
    return tuple(sorted(algorithm.outputs - read))


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a check, or `sharpest`. `outcome` has what was settled by then, and is never `holds`."""

    def __init__(self, outcome: Any) -> None:
        super().__init__()
        self.outcome = outcome

    def __str__(self) -> str:
        return f"what had been settled:\n{self.outcome}"


@contextmanager
def on_interrupt(settled: Callable[[], Outcome]) -> Iterator[None]:
    """Turn a Ctrl-C within the block into an `Interrupted` that has `settled()`."""
    try:
        yield
    except KeyboardInterrupt as interruption:
        outcome = settled()
        raise Interrupted(outcome.but(verdict=doubted(outcome.verdict)).noting(_INTERRUPTED)) from interruption
