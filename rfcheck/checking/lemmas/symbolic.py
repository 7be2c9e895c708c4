"""Checks a lemma over symbols: sympy proves it where it can, and the search over numbers has the rest."""

import dataclasses
import math
from dataclasses import replace
from typing import Any

import numpy as np

from rfcheck.checking.lemmas import deterministic
from rfcheck.checking.lemmas.lemma_request import LemmaRequest
from rfcheck.checking.lemmas.lemma_results import bare_result, ranges
from rfcheck.checking.results import Result
from rfcheck.claims.chain_steps import as_sides
from rfcheck.claims.scoring import call
from rfcheck.errors import UserCodeError
from rfcheck.judge.decide import judge
from rfcheck.judge.experiment import Experiment, Trial
from rfcheck.judge.sample import Sample, certain
from rfcheck.lemmas.inputs import Symbol
from rfcheck.lemmas.precision import ANY_MATH, sympy_math, with_math
from rfcheck.lemmas.statement import Lemma, SymbolicLemma
from rfcheck.lemmas.symbols import exactly

ENGINE = "sympy"
_MOST_DERIVATIVES = 2


class _ProofAttempt(Experiment):
    """Its one trial is satisfied if sympy proves the lemma for all values, and undecided if not."""

    def __init__(self, lemma: Lemma) -> None:
        self.lemma, self.quantifier = lemma, lemma.quantifier

    def exact(self) -> Sample:
        lemma = self.lemma
        scale, is_shown = exactly(lemma.scale), _is_zero if lemma.relation == "==" else _is_non_negative
        values = {name: exactly(value) for name, value in lemma.constants.items()} | _with_ranges(lemma)
        is_proved = all(is_shown(scale * right - left) for left, right in _pairs(lemma, values))
        return certain(self, Trial(finding="satisfied" if is_proved else "undecided"))


def check(request: LemmaRequest) -> Result:
    lemma = request.lemma
    if (proof := judge(_ProofAttempt(lemma), request.budget)).verdict == "holds":
        return bare_result(lemma, proof, engine=ENGINE, informative=True, scope=f"proved {ranges(lemma, {})}")
    result = deterministic.check(replace(request, lemma=on_numbers(lemma)))
    return result.noting("sympy could not prove it, so numbers were searched.") if result.verdict == "holds" else result


def on_numbers(lemma: Lemma) -> Lemma:
    """The same lemma as a function of numbers, in either precision."""
    if not isinstance(lemma, SymbolicLemma):
        return lemma
    sympy = sympy_math()
    plain, inverse = {name: sympy.Symbol(name, real=True) for name in lemma.arguments}, {}
    for name, kind in _symbols(lemma).items():
        shifted = plain[name] - exactly(kind.above)
        inverse[_positive(name)] = shifted if kind.below == math.inf else exactly(kind.below - kind.above) / shifted - 1
    pairs = _pairs(lemma, plain | _with_ranges(lemma))
    sides = tuple([side.xreplace(inverse) for side in column] for column in zip(*pairs, strict=True))
    names = {**vars(ANY_MATH), "Min": min, "Max": max, "Abs": abs, "E": math.e}
    own = {field.name: getattr(lemma, field.name) for field in dataclasses.fields(lemma)}
    return Lemma(**own | {"function": sympy.lambdify(list(plain.values()), sides, [names])})


def _positive(name: str) -> Any:
    return sympy_math().Symbol(name, positive=True)


def _symbols(lemma: Lemma) -> dict[str, Symbol]:
    return {name: kind for name, kind in lemma.inputs.items() if isinstance(kind, Symbol)}


def _with_ranges(lemma: Lemma) -> dict[str, Any]:
    """Each argument in terms of a positive symbol, which is all that sympy knows how to assume."""
    values = {}
    for name, kind in _symbols(lemma).items():
        x = _positive(name)
        values[name] = exactly(kind.above) + (
            x if kind.below == math.inf else exactly(kind.below - kind.above) / (1 + x)
        )
    return values


def _pairs(lemma: Lemma, values: dict[str, Any]) -> list[tuple[Any, Any]]:
    function = with_math(lemma.function, sympy_math())
    answer = call(function, [values[name] for name in lemma.arguments], lambda: "on symbols")
    try:
        left, right = np.broadcast_arrays(*(np.array(side, object) for side in as_sides(answer)))
        return [(exactly(a), exactly(b)) for a, b in zip(left.flat, right.flat, strict=True)]
    except (TypeError, ValueError, AttributeError):
        raise UserCodeError(f"{lemma.id} must return (left, right) as expressions, not {answer!r:.200}.") from None


def _is_zero(gap: Any) -> bool:
    return gap.expand() == 0 or gap.simplify() == 0


def _is_non_negative(gap: Any, derivatives: int = _MOST_DERIVATIVES) -> bool:
    """By sympy's own reasoning on signs; or because along some symbol it starts at 0 or above, and never falls."""
    sympy = sympy_math()
    if any(form(gap).is_nonnegative for form in (sympy.expand_log, sympy.factor)):
        return True
    # A kink or a pole would break the argument from the slope, so it needs a gap that is smooth and finite.
    if derivatives == 0 or not gap.is_finite or gap.has(sympy.floor, sympy.ceiling, sympy.sign, sympy.Piecewise):
        return False
    return any(
        _is_non_negative(gap.subs(x, 0), 0) and _is_non_negative(gap.diff(x), derivatives - 1)
        for x in sorted(gap.free_symbols, key=str)
    )
