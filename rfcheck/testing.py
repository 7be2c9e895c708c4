"""The entry point for pytest: one named case per algorithm and claim."""

import subprocess
import sys
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.api import check
from rfcheck.checking.check import chosen_claims, own_models, with_saved_witnesses
from rfcheck.checking.lemmas.targets import Target, subject
from rfcheck.checking.outcome import Interrupted
from rfcheck.checking.results import Outcome
from rfcheck.claims.claim import Claim
from rfcheck.claims.run_claim import RunClaim
from rfcheck.errors import InputError, unknown
from rfcheck.files import require_writable
from rfcheck.judge.verdicts import PRECEDENCE, combined
from rfcheck.reporting import counterexample, terminal, wording

_OF_BASELINES = ("baseline", "save_baseline")
_OF_LEMMAS = ("delta", "seed", "effort", "out", "quick")  # the others are for the algorithms that share the list
_LOAD = "import sys; from rfcheck.api import subject; subject(sys.argv[1])"  # as a replay does
_HOW_TO_REPLAY = (
    "For FILE.py:NAME, give the algorithm or lemma a name at the top level of a module that loads without pytest. "
    "An algorithm must declare any statement that was passed in `claims`."
)


@dataclass(kw_only=True)
class PytestCase:
    """What `assert_holds` is."""

    options: Mapping[str, Any]
    target: Target | None  # what a replay must load, if anything makes this claim
    quick_by_flag: bool | None = None  # True by `--rfcheck-quick`, and False by `--rfcheck-search`
    was_quick: bool = False  # it passed with no search

    @property
    def is_quick(self) -> bool:
        return bool(self.options.get("quick")) if self.quick_by_flag is None else self.quick_by_flag

    def check(self, algorithm: Algorithm | Claim, claims: list[RunClaim] | None, **changes: Any) -> Outcome:
        """`rfcheck.check` sees only an object, so the witnesses are saved here, with where that object is defined."""
        out = self.options.get("out", "rfcheck-out")
        folder = None if out is None else Path(out)
        if folder is not None:
            require_writable(folder / "witnesses" / "any")

        def saved(outcome: Outcome) -> Outcome:
            return with_saved_witnesses(outcome, folder, _address(self.target)) if outcome.witnesses else outcome

        try:
            return saved(check(algorithm, claims, **{**self.options, **changes, "out": None}))
        except Interrupted as interruption:
            interruption.outcome = saved(interruption.outcome)
            raise

    def failure(self, expected: str, outcome: Outcome) -> AssertionError:
        lines = [f"Expected {expected}, got {wording.conclusion(outcome)}", *terminal.remarks(outcome)]
        for result in outcome.refutations:
            if result.counterexample is not None:
                lines += ["", counterexample.describe(result.counterexample, result.witness)]
                if result.witness is not None and result.counterexample.target is None:
                    lines.append(_HOW_TO_REPLAY)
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
            cases += [_lemma_case(lemma, target, len(found), expected, options) for lemma in found]
        else:
            chosen = chosen_claims(found, own_claims or claims, models)
            known.update(key for claim in chosen for key in _keys(found, claim))
            # A replay takes the claim from its target, which knows nothing of a statement that was given here.
            statements = [] if own_claims else [claim for claim in claims or () if not isinstance(claim, str)]
            stated = {claim.id for claim in chosen_claims(found, statements, models)} if statements else set()
            cases += _algorithm_cases(found, chosen, target, stated, expected, options)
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
    target: Target,
    stated: set[str],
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
        checker = ClaimCheck(claim, verdicts, options=own, target=None if claim.id in stated else target)
        if claim.declared and verdict not in ("refuted", "diverges"):
            sound.append(claim)
        yield pytest.param(algorithm, checker, id=f"{algorithm.name}-{claim.id}")
    if any(options.get(name) is not None for name in _OF_BASELINES):
        baseline = BaselineCheck(sound, options=options, target=None if stated else target)
        yield pytest.param(algorithm, baseline, id=f"{algorithm.name}-baseline")


def _lemma_case(
    lemma: Claim, target: Target, count: int, expected: Mapping[str, str], options: Mapping[str, Any]
) -> Any:
    own = {name: value for name, value in options.items() if name in _OF_LEMMAS}
    source: Target = lemma
    if isinstance(target, str) and ":" not in target:
        source = lemma.id
    elif isinstance(target, str) and count == 1:  # a replay takes one lemma
        source = target
    checker = ClaimCheck(None, (expected.get(lemma.id, "holds"),), options=own, target=source)
    return pytest.param(lemma, checker, id=lemma.name)


def _address(target: Target | None) -> str | None:
    """How the command line names this target, if a module that it can load holds the target at its top level."""
    if target is None or isinstance(target, str):
        return target
    return next((address for address in _addresses(target) if _loads(address, Path.cwd())), None)


def _addresses(target: Target) -> Iterator[str]:
    # To load a script that is now running would start this check again.
    running = {
        frame.f_code.co_filename for frame, _ in traceback.walk_stack(None) if frame.f_code.co_name == "<module>"
    }
    modules = [vars(module) for module in list(sys.modules.values()) if type(module) is ModuleType]
    holders = [
        (Path(filename), module["__name__"], name)
        for module in modules
        if (filename := module.get("__file__")) and filename not in running
        for name, value in list(module.items())
        if value is target
    ]
    # Test files come last, since they may only have imported it.
    for path, module_name, name in sorted(holders, key=lambda holder: "test" in holder[0].stem.split("_")):
        if path.is_relative_to(Path.cwd()):
            path = path.relative_to(Path.cwd())
            places = [str(path), ".".join(path.with_suffix("").parts), module_name]
        else:
            places = [module_name, str(path)]
        yield from (f"{place}:{name}" for place in places)


@cache
def _loads(address: str, folder: Path) -> bool:
    """pytest adds to `sys.path`, so only a fresh interpreter can tell."""
    command = [sys.executable, "-P", "-c", _LOAD, address]
    return subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0
