"""A case is one value for each of a lemma's inputs. This evaluates it, in doubles and in high precision."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from rfcheck import tolerances
from rfcheck.arrays import Floats
from rfcheck.claims.claim import Claim
from rfcheck.errors import InputError, whole_number
from rfcheck.lemmas.inputs import Known, Model
from rfcheck.lemmas.precision import DIGITS, watching_for_doubles, with_math
from rfcheck.lemmas.scoring import Sides, called, compared
from rfcheck.native.blame import blame

IN_HIGH_PRECISION = f"Confirmed in {DIGITS}-digit arithmetic, its hypotheses included."
IN_DOUBLES = "The lemma does not run in high precision, so this rests on doubles, with a margin far above rounding."


@dataclass(frozen=True)
class Point:
    """Where the search stands: the sizes, and for each input a block of the unit cube, shaped for the largest sizes."""

    sizes: Mapping[str, int]
    blocks: Mapping[str, Floats]

    def window(self, lemma: Claim, name: str) -> tuple[slice, ...]:
        """The part of a block that these sizes use."""
        return tuple(map(slice, lemma.inputs[name].cube_shape(self.sizes)))


def case_at(lemma: Claim, point: Point, fixed: Known) -> dict[str, Any]:
    """The sizes and the inputs' values. Those in `fixed` are taken from there."""
    known: dict[str, Any] = {name: point.sizes[name] for name in lemma.sizes}
    with np.errstate(all="ignore"):
        for name, kind in lemma.inputs.items():
            try:
                block = point.blocks[name][point.window(lemma, name)]
                known[name] = fixed[name] if name in fixed else kind.decode(block, known)
            except Exception as error:
                raise blame(error, lemma.function, f"while choosing {name}") from None
    return known


def sides_of(lemma: Claim, case: Known) -> Sides | None:
    """The tightest entry in doubles; None where the hypotheses are not met."""
    # Copies, so that a function which writes into its arguments cannot change the case that a witness stores.
    arguments = [case[name].copy() if isinstance(case[name], np.ndarray) else case[name] for name in lemma.arguments]
    return _compared(lemma, called(lemma.function, arguments, _situation(case)), case)


class Confirmation(NamedTuple):
    sides: Sides | None
    how: str

    @property
    def is_violation(self) -> bool:
        return self.sides is not None and self.sides.ratio > 1


def confirmation(lemma: Claim, case: Known) -> Confirmation:
    """The case worked out again in high precision; or, for a lemma that cannot run so, with a wider margin."""
    try:
        with watching_for_doubles() as roundings, np.errstate(all="ignore"):
            exact = {**case, **{name: kind.in_high_precision(case[name]) for name, kind in lemma.inputs.items()}}
            if not all(kind.admits(exact[name], exact) for name, kind in lemma.inputs.items()):
                return Confirmation(None, IN_HIGH_PRECISION)
            answer = with_math(lemma.function)(*(exact[name] for name in lemma.arguments))
        sides = _compared(lemma, answer, case)
        if not roundings:
            return Confirmation(sides, IN_HIGH_PRECISION)
    except Exception:  # such as a call into SciPy, or 1/0, which is ∞ only in doubles
        is_admitted = all(kind.admits(case[name], case) for name, kind in lemma.inputs.items())
        sides = sides_of(lemma, case) if is_admitted else None
    if sides and abs(sides.left - sides.right) < tolerances.LEMMA_IN_DOUBLES * (1 + abs(sides.right)):
        sides = sides._replace(ratio=min(sides.ratio, 1.0) if sides.right > tolerances.LEMMA_IN_DOUBLES else 0.0)
    return Confirmation(sides, IN_DOUBLES)


def _compared(lemma: Claim, answer: Any, case: Known) -> Sides | None:
    return compared(answer, lemma.function, _situation(case), scale=lemma.scale, is_identity=lemma.relation == "==")


def _situation(case: Known) -> Callable[[], str]:
    def text() -> str:
        shown = (f"{name} = {np.array2string(np.asarray(value), threshold=12)}" for name, value in case.items())
        return "at " + " ".join(", ".join(shown).split())

    return text


def stored(lemma: Claim, case: Known) -> dict[str, Any]:
    """The case as JSON data."""
    kept = (name for name in case if not isinstance(lemma.inputs.get(name), Model))
    return {name: np.asarray(case[name]).tolist() for name in kept}


def restored(lemma: Claim, data: Mapping[str, Any]) -> dict[str, Any]:
    """The case that `stored` wrote."""
    case: dict[str, Any] = {}
    try:
        for name in lemma.sizes:
            case[name] = whole_number(name, data[name])
        for name, kind in lemma.inputs.items():
            case[name] = kind.restored(None if isinstance(kind, Model) else data[name], case)
    except (KeyError, TypeError, ValueError):
        raise InputError(f"The witness has no value of {name} that fits the lemma {lemma.id}.") from None
    return case


def summary(case: Known) -> str:
    """The sizes and the single numbers of a case."""
    return ", ".join(f"{name}={value:.3g}" for name, value in case.items() if isinstance(value, Real)) or "–"
