"""The entry point for pytest: one named case per algorithm and claim."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pytest

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.api import check
from rfcheck.checking.check import chosen_claims, own_models
from rfcheck.checking.lemmas.targets import Target, subject
from rfcheck.checking.results import Outcome
from rfcheck.claims.claim import Claim
from rfcheck.claims.run_claim import RunClaim
from rfcheck.errors import InputError, unknown
from rfcheck.judge.verdicts import PRECEDENCE, combined
from rfcheck.reporting import counterexample, terminal, wording

_OF_BASELINES = ("baseline", "save_baseline")
_OF_LEMMAS = ("delta", "seed", "effort", "out", "quick")  # the others are for the algorithms that share the list


@dataclass(kw_only=True)
class PytestCase:
    """What `assert_holds` is."""

    options: Mapping[str, Any]
    target: str | None
    quick_by_flag: bool | None = None  # True by `--rfcheck-quick`, and False by `--rfcheck-search`
    was_quick: bool = False  # it passed with no search

    @property
    def is_quick(self) -> bool:
        return bool(self.options.get("quick")) if self.quick_by_flag is None else self.quick_by_flag

    def check(self, algorithm: Algorithm | Claim, claims: list[RunClaim] | None, **changes: Any) -> Outcome:
        return check(algorithm, claims, **{"out": "rfcheck-out", **self.options, **changes})

    def failure(self, expected: str, outcome: Outcome) -> AssertionError:
        lines = [f"Expected {expected}, got {wording.conclusion(outcome)}", *terminal.remarks(outcome)]
        for result in outcome.refutations:
            if result.counterexample is not None:
                lines += ["", counterexample.describe(result.counterexample.but(target=self.target), result.witness)]
        return AssertionError("\n".join(lines))


@dataclass
class ClaimCheck(PytestCase):
    """Call it with an algorithm. It fails on any other verdict than the expected one, a better one included."""

    claim: RunClaim | None  # None for a lemma, which is its own claim
    expected: tuple[str, ...]

    def __call__(self, algorithm: Algorithm | Claim) -> Outcome:
        __tracebackhide__ = True
        claims = None if self.claim is None else [self.claim]
        outcome = self.check(algorithm, claims, quick=self.is_quick)
        # Only a refutation is final. Whatever else the short runs failed to show, the full check may.
        if self.is_quick and combined(outcome.claims.values()) not in (*self.expected, "refuted"):
            needs_search = bool({"refuted", "diverges"} & set(self.expected))
            outcome = self.check(algorithm, claims, quick=False, search=self.options.get("search", needs_search))
        if combined(outcome.claims.values()) not in self.expected:
            raise self.failure(" or ".join(self.expected), outcome)
        for line in wording.sanity_warnings(outcome):
            warnings.warn(line, stacklevel=2)
        self.was_quick = self.is_quick and outcome.verdict not in ("refuted", "diverges")
        return outcome


@dataclass
class BaselineCheck(PytestCase):
    """Call it with an algorithm. It holds all these claims against one baseline, or saves them as one."""

    claims: list[RunClaim]

    def __call__(self, algorithm: Algorithm) -> Outcome:
        __tracebackhide__ = True
        is_saving = self.options.get("save_baseline") is not None
        # A comparison plays the baseline's own cases, and each claim has a pytest case for its verdict.
        outcome = self.check(algorithm, self.claims, quick=self.is_quick or not is_saving)
        if outcome.regressed:
            raise self.failure("no drift", outcome)
        if is_saving and outcome.verdict in ("refuted", "diverges"):
            raise self.failure("a baseline to save", outcome)
        return outcome


def parametrize_with_checks(
    algorithms: Iterable[Target],
    expected: Mapping[str, str] | None = None,
    *,
    claims: Iterable[Any] | None = None,
    **options: Any,
) -> Callable[[Any], Any]:
    """Parametrise `test(algorithm, assert_holds)` over each algorithm and each of its claims.

    Each case gets the full check, with its search. `quick=True` or `pytest --rfcheck-quick` gives it short runs on the
    panel instead, and `pytest --rfcheck-search` overrides either.

    Parameters
    ----------
    algorithms : iterable
        Algorithms, lemmas, or their ids.
    expected : dict, optional
        Maps a claim's id, or "algorithm/claim", to a verdict other than `holds`. Any other verdict fails the case.
    claims : iterable, optional
        The claims to check. By default, those that each algorithm declares, and the sanity checks.
    **options
        Passed to `rfcheck.check`. With `baseline` or `save_baseline`, each algorithm gets one more case, which has
        all of its claims that are expected to hold.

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
    for verdict in set(expected.values()) - set(PRECEDENCE):
        raise unknown("verdict", verdict, PRECEDENCE)
    models = own_models(options.get("mdps"), options.get("horizon"))
    cases, known, names = [], set[str](), []
    for target in algorithms if isinstance(algorithms, Iterable) and not isinstance(algorithms, str) else [algorithms]:
        found, own_claims = subject(target)
        if isinstance(found, list):
            known.update(lemma.id for lemma in found)
            cases += [_lemma_case(lemma, target, expected.get(lemma.id, "holds"), options) for lemma in found]
        else:
            chosen = chosen_claims(found, own_claims or claims, models)
            known.update(key for claim in chosen for key in _keys(found, claim))
            cases += _algorithm_cases(found, chosen, target if isinstance(target, str) else None, expected, options)
            names.append(found.name)
    for key in sorted(expected.keys() - known):
        raise unknown("claim in `expected`", key, known)
    if len(names) > 1 and options.get("save_baseline") is not None:
        raise InputError(f"save_baseline names one file, which cannot hold the baselines of {' and '.join(names)}.")
    return pytest.mark.parametrize(("algorithm", "assert_holds"), cases)


def _keys(algorithm: Algorithm, claim: RunClaim) -> tuple[str, str]:
    return f"{algorithm.name}/{claim.id}", claim.id


def _algorithm_cases(
    algorithm: Algorithm,
    claims: Sequence[RunClaim],
    target: str | None,
    expected: Mapping[str, str],
    options: Mapping[str, Any],
) -> Iterator[Any]:
    own, sound = {name: value for name, value in options.items() if name not in _OF_BASELINES}, []
    for claim in claims:
        verdict = next((expected[key] for key in _keys(algorithm, claim) if key in expected), None)
        if verdict is not None:
            claim = replace(claim, declared=True)  # to expect something of a sanity check is to ask for it by name
        # One that was not asked for can only refute, and may have nothing to say.
        verdicts = (verdict or "holds",) if claim.declared else ("holds", "vacuous", "inconclusive")
        checker = ClaimCheck(claim, verdicts, options=own, target=target)
        if claim.declared and verdict not in ("refuted", "diverges"):
            sound.append(claim)
        yield pytest.param(algorithm, checker, id=f"{algorithm.name}-{claim.id}")
    if any(options.get(name) is not None for name in _OF_BASELINES):
        yield pytest.param(
            algorithm, BaselineCheck(sound, options=options, target=target), id=f"{algorithm.name}-baseline"
        )


def _lemma_case(lemma: Claim, target: object, verdict: str, options: Mapping[str, Any]) -> Any:
    own = {name: value for name, value in options.items() if name in _OF_LEMMAS}
    source = target if isinstance(target, str) and ":" in target else lemma.id if isinstance(target, str) else None
    return pytest.param(lemma, ClaimCheck(None, (verdict,), options=own, target=source), id=lemma.name)
