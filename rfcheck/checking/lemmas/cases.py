"""A case is one value for each of a lemma's inputs. This evaluates it, in doubles and in high precision."""

import inspect
import math
import operator
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from rfcheck.arrays import Floats
from rfcheck.claims.chain_steps import as_sides
from rfcheck.claims.scoring import SAYS_NOTHING, Sides, call, compare
from rfcheck.errors import InputError, whole_number
from rfcheck.judge import thresholds
from rfcheck.lemmas.inputs import Known, Model
from rfcheck.lemmas.precision import DIGITS, watching_for_doubles, with_math
from rfcheck.lemmas.statement import Lemma
from rfcheck.native.blame import blame
from rfcheck.native.python_work import takes_more_than

IN_HIGH_PRECISION = f"Confirmed in {DIGITS}-digit arithmetic, its hypotheses included."
IN_DOUBLES = "The lemma does not run in high precision, so this rests on doubles, with a margin far above rounding."
WHERE_IT_APPLIES = "Use over= to keep the inputs where it does say something."


@dataclass(frozen=True)
class Point:
    """Where the search stands: the sizes, and for each input a block of the unit cube that covers those sizes."""

    sizes: Mapping[str, int]
    blocks: Mapping[str, Floats]
    # By input: what its value was decoded from, and that value. A step, which moves few blocks, hands these on.
    decoded: dict[str, tuple[tuple[Any, ...], Any]] = field(default_factory=dict, compare=False, repr=False)

    def window(self, lemma: Lemma, name: str) -> tuple[slice, ...]:
        """The part of a block that these sizes use."""
        return tuple(map(slice, lemma.inputs[name].cube_shape(self.sizes)))


def entries(lemma: Lemma, sizes: Mapping[str, int]) -> int:
    """How many numbers a case holds."""
    return sum(math.prod(kind.value_shape(sizes)) for kind in lemma.inputs.values())


def case_at(lemma: Lemma, point: Point, fixed: Known) -> dict[str, Any]:
    """The sizes and the inputs' values. Those in `fixed` are taken from there."""
    known: dict[str, Any] = {name: point.sizes[name] for name in lemma.sizes}
    sizes = tuple(known.values())
    with np.errstate(all="ignore"):
        for name, kind in lemma.inputs.items():
            sources = kind, point.blocks[name], *(known.values() if kind.needs else sizes)
            earlier, value = point.decoded.get(name, ((), None))
            if name in fixed:
                value = fixed[name]
            elif len(earlier) != len(sources) or not all(map(operator.is_, earlier, sources)):
                try:
                    value = kind.decode(point.blocks[name][point.window(lemma, name)], known)
                except (Exception, SystemExit) as error:
                    raise blame(error, lemma.function, f"while choosing {name}") from None
                point.decoded[name] = sources, value
            known[name] = value
    return known


def answer_at(lemma: Lemma, case: Known, function: Callable[..., Any] | None = None) -> Any:
    """What the lemma's function, or this one of some of its inputs, returns."""
    names = lemma.arguments if function is None else inspect.signature(function).parameters
    return call(function or lemma.function, _arguments(lemma, case, names), situation(case))


def _arguments(lemma: Lemma, case: Known, names: Iterable[str]) -> list[Any]:
    """Copies, so that a function which writes into its arguments cannot change the case that a witness stores."""
    values = [case[name] if name in case else lemma.constants[name] for name in names]
    return [value.copy() if type(value) is np.ndarray else value for value in values]


def is_slower_than(work: float, lemma: Lemma, case: Known) -> bool:
    """Whether the lemma's function takes more work than this. An error in it is left for a plain call to report."""
    with suppress(Exception), np.errstate(all="ignore"):
        return takes_more_than(work, lemma.function, *_arguments(lemma, case, lemma.arguments))
    return False


def sides_of(lemma: Lemma, case: Known) -> Sides | None:
    """The tightest entry in doubles; None where the hypotheses are not met."""
    return _compare(lemma, answer_at(lemma, case), case)


def ratio_of(sides: Sides | None) -> float:
    return SAYS_NOTHING if sides is None else sides.ratio


class WorkedAgain(NamedTuple):
    sides: Sides | None
    how: str


def worked_again(lemma: Lemma, case: Known) -> WorkedAgain:
    """The case worked out again in high precision; or, for a lemma that cannot run so, with a wider margin."""
    try:
        with watching_for_doubles() as roundings, np.errstate(all="ignore"):
            exact = {name: kind.in_high_precision(case[name]) for name, kind in lemma.inputs.items()}
            exact = {**lemma.constants, **case, **exact}
            if not is_admitted(lemma, exact):
                return WorkedAgain(None, IN_HIGH_PRECISION)
            answer = with_math(lemma.function)(*(exact[name] for name in lemma.arguments))
        sides = _compare(lemma, answer, case)
        if not roundings:
            return WorkedAgain(sides, IN_HIGH_PRECISION)
    except (Exception, SystemExit):  # such as a call into most of SciPy
        sides = sides_of(lemma, case) if is_admitted(lemma, case) else None
    if sides is not None and sides.ratio > SAYS_NOTHING:
        draws = float(np.max(case.get("n", case.get("counts", 0)))) if lemma.drawn else 0.0
        size = abs(sides.right)
        margin = thresholds.LEMMA_IN_DOUBLES * (1 + size) + thresholds.ROUNDING_PER_DRAW * draws * size
        if abs(sides.left - sides.right) < margin:
            sides = sides._replace(ratio=min(sides.ratio, 1.0) if sides.right > thresholds.LEMMA_IN_DOUBLES else 0.0)
    return WorkedAgain(sides, IN_DOUBLES)


def is_admitted(lemma: Lemma, case: Known) -> bool:
    """Whether the lemma ranges over this case."""
    has_sizes = all(name in lemma.open_sizes or case[name] in values for name, values in lemma.sizes.items())
    inputs = (name for name in lemma.inputs if name != "delta" or not lemma.drawn)  # that δ is the check's to choose
    return has_sizes and all(lemma.inputs[name].admits(case[name], case) for name in inputs)


def _compare(lemma: Lemma, answer: Any, case: Known) -> Sides | None:
    tolerance, is_identity = thresholds.VALUE_OF_DRAWS if lemma.drawn else thresholds.VALUE, lemma.relation == "=="
    answer = as_sides(answer, lemma.step)
    return compare(
        answer, lemma.function, situation(case), scale=lemma.scale, is_identity=is_identity, tolerance=tolerance
    )


def situation(case: Known) -> Callable[[], str]:
    """The case in words, worked out only if an error needs it."""

    def text() -> str:
        shown = (f"{name} = {np.array2string(np.asarray(value), threshold=12)}" for name, value in case.items())
        return "at " + " ".join(", ".join(shown).split())

    return text


def store(lemma: Lemma, case: Known) -> dict[str, Any]:
    """The case as JSON data."""
    kept = (name for name in case if not isinstance(lemma.inputs.get(name), Model))
    return {name: np.asarray(case[name]).tolist() for name in kept}


def restore(lemma: Lemma, data: Mapping[str, Any]) -> dict[str, Any]:
    """The case that `store` wrote."""
    case: dict[str, Any] = {}
    try:
        for name in lemma.sizes:
            case[name] = whole_number(name, data[name])
        for name, kind in lemma.inputs.items():
            case[name] = kind.restore(None if isinstance(kind, Model) else data[name], case)
    except (KeyError, TypeError, ValueError, OverflowError):
        raise InputError(f"The witness has no value of {name} that fits the lemma {lemma.id}.") from None
    return case


def summary(case: Known) -> str:
    """The sizes and the single numbers of a case."""
    numbers = {name: value for name, value in case.items() if isinstance(value, Real)}
    return ", ".join(f"{name}={x if isinstance(x, int) else format(x, '.3g')}" for name, x in numbers.items()) or "–"
