"""The entry point for pytest: one named case per algorithm and claim."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pytest

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.api import check
from rfcheck.checking.check import chosen_assertions, own_models
from rfcheck.checking.lemmas.targets import Target, subject
from rfcheck.checking.results import Outcome
from rfcheck.checking.verdicts import PRECEDENCE
from rfcheck.claims.claim import Claim
from rfcheck.errors import unknown
from rfcheck.reporting import counterexample, terminal, wording

_NOT_QUICK = {"search", "baseline", "save_baseline"}  # options that say how thorough a case is


@dataclass
class ClaimCheck:
    """Call it with an algorithm. It fails on any other verdict than the expected one, a better one included."""

    claim: Any  # None for a lemma, which is its own claim
    expected: tuple[str, ...]
    options: Mapping[str, Any] = field(default_factory=dict)
    target: str | None = None
    search_requested: bool = False  # by `--rfcheck-search`
    was_quick: bool = False  # it passed, on runs of the panel alone, without the user having asked for no search

    def __call__(self, algorithm: Algorithm | Claim) -> Outcome:
        __tracebackhide__ = True
        claims = None if self.claim is None else [self.claim]
        options: dict[str, Any] = {"out": "rfcheck-out", "critical_scale": False, **self.options}
        by_default = claims is not None and not options.keys() & _NOT_QUICK
        quick = options.pop("quick", by_default) and not self.search_requested
        outcome = check(algorithm, claims, **options, quick=quick)
        # Only a refutation is final. Whatever else the short runs failed to show, the full check may.
        if quick and outcome.verdict not in (*self.expected, "refuted"):
            needs_search = bool({"refuted", "diverges"} & set(self.expected))
            outcome = check(algorithm, claims, **{"search": needs_search, **options})
        if outcome.verdict not in self.expected or outcome.regressed:
            raise AssertionError(self._explanation(outcome))
        self.was_quick = quick and outcome.verdict not in ("refuted", "diverges")
        return outcome

    def _explanation(self, outcome: Outcome) -> str:
        lines = [
            f"Expected {' or '.join(self.expected)}, got {wording.conclusion(outcome)}",
            *terminal.remarks(outcome),
        ]
        for result in outcome.refutations:
            if result.counterexample is not None:
                witness = result.counterexample.but(target=self.target)
                lines += ["", counterexample.describe(witness, result.witness)]
        return "\n".join(lines)


def parametrize_with_checks(
    algorithms: Iterable[Target],
    expected: Mapping[str, str] | None = None,
    *,
    claims: Iterable[Any] | None = None,
    **options: Any,
) -> Callable[[Any], Any]:
    """Parametrise `test(algorithm, assert_holds)` over each algorithm and each of its claims.

    By default a case is quick: short runs on the panel, with no search. `pytest --rfcheck-search`, or `search=True`,
    gives it the full check.

    Parameters
    ----------
    algorithms : iterable
        Algorithms, lemmas, or their ids.
    expected : dict, optional
        Maps a claim's id, or "algorithm/claim", to a verdict other than `holds`. Any other verdict fails the case.
    claims : iterable, optional
        The claims to check. By default, those that each algorithm declares, and the sanity checks.
    **options
        Passed to `rfcheck.check`.

    Returns
    -------
    A decorator for the test.

    Examples
    --------
    >>> import rfcheck
    >>> @rfcheck.parametrize_with_checks([rfcheck.UCBVI(scale=2)])
    ... def test_claims(algorithm, assert_holds):
    ...     assert_holds(algorithm)
    """
    expected, claims = dict(expected or {}), None if claims is None else list(claims)
    models = own_models(options.get("mdps"), options.get("horizon"))
    cases, known = [], set[str]()
    for target in algorithms if isinstance(algorithms, Iterable) and not isinstance(algorithms, str) else [algorithms]:
        algorithm, own_claims = subject(target)
        if isinstance(algorithm, list):
            known.update(lemma.id for lemma in algorithm)
            cases += [_lemma_case(lemma, target, expected.get(lemma.id, "holds"), options) for lemma in algorithm]
            continue
        for assertion in chosen_assertions(algorithm, own_claims or claims, models):
            keys = f"{algorithm.name}/{assertion.claim.id}", assertion.claim.id
            known.update(keys)
            # A sanity check can only refute. It may have nothing to say, as on a run too short to converge.
            default = ("holds",) if assertion.declared else ("holds", "vacuous", "inconclusive")
            verdicts = next(((expected[key],) for key in keys if key in expected), default)
            checker = ClaimCheck(assertion.guarantee, verdicts, options, target if isinstance(target, str) else None)
            cases.append(pytest.param(algorithm, checker, id=f"{algorithm.name}-{assertion.claim.id}"))
    for key, verdict in expected.items():
        if key not in known:
            raise unknown("claim in `expected`", key, known)
        if verdict not in PRECEDENCE:
            raise unknown("verdict", verdict, PRECEDENCE)
    return pytest.mark.parametrize(("algorithm", "assert_holds"), cases)


def _lemma_case(lemma: Claim, target: object, verdict: str, options: Mapping[str, Any]) -> Any:
    # The options of runs are for the algorithms that share the list.
    own = {name: value for name, value in options.items() if name in ("delta", "seed", "effort", "out", "quick")}
    source = target if isinstance(target, str) and ":" in target else lemma.id if isinstance(target, str) else None
    return pytest.param(lemma, ClaimCheck(None, (verdict,), own, source), id=lemma.name)
