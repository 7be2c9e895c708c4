"""Works out whether a target is an algorithm or lemmas."""

from difflib import get_close_matches
from typing import Any

from rfcheck.algorithms import catalogue as algorithms
from rfcheck.algorithms.algorithm import Algorithm, Guarantee
from rfcheck.claims import known_claims as claims
from rfcheck.claims.claim import Claim
from rfcheck.claims.run_claim import RunClaim
from rfcheck.errors import InputError
from rfcheck.lemmas.statement import Lemma

GROUPS = {"lemmas": ("inputs", "symbols"), "algebra": ("symbols",)}  # of the steps that are not known to be false
Target = Algorithm | Claim | list[Claim] | str


def subject(target: Any) -> tuple[Algorithm | list[Lemma], list[Guarantee] | None]:
    """What to check and, for a lemma about a run, the one claim to check it for. A file is run once."""
    found = _found(target)
    if isinstance(found, RunClaim):
        algorithm = found.as_algorithm()
        return algorithm, list(algorithm.guarantees)
    if isinstance(found, Lemma):
        return [found], None
    if isinstance(found, (list, tuple)) and found and all(isinstance(item, Claim) for item in found):
        for lemma in found:
            if lemma.domain == "runs":
                raise InputError(f"{lemma.id} is about a run, so check it alone, or in an algorithm's claims=[...].")
        if len({lemma.id for lemma in found}) < len(found):
            raise InputError("Two of the lemmas have the same id. Give each its own with @rfcheck.lemma(id=...).")
        return list(found), None
    return algorithms.named(found, target) if found is not target else algorithms.resolve(target), None


def _found(target: Any) -> Any:
    if not isinstance(target, str) or target.endswith(".py"):
        return target
    if ":" in target:  # before the built-ins, which take time to build
        return algorithms.load(target)
    if target in algorithms.built_ins():
        return target
    lemmas = claims.lemmas()
    if target in GROUPS:
        return [lemma for lemma in lemmas.values() if lemma.corrected_by is None and lemma.domain in GROUPS[target]]
    if target in claims.built_ins():
        raise InputError(f"{target} is a claim about runs. Name an algorithm too: rfcheck check ID --claim {target}.")
    if (lemma := claims.find_lemma(target)) is not None:
        return lemma
    close = get_close_matches(target, [*lemmas, *algorithms.built_ins()], n=1)
    if close and close[0] in lemmas:
        raise InputError(f"Unknown lemma {target!r}. Did you mean {close[0]!r}? `rfcheck list` shows them all.")
    return target


def refuse_options(**options: object) -> None:
    """A lemma with no run has no use for the options of runs."""
    for name, value in options.items():
        if value is not None:
            raise InputError(f"{name} does not apply to a lemma that is not about a run.")
