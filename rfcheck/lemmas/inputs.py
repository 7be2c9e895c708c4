"""What a lemma ranges over. Each input maps points of a unit cube onto its values, ends and corners included.

`axes` gives an array's shape, one letter per axis: S, A, H, or 1. Without axes the value is a single one.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rfcheck import tolerances
from rfcheck.arrays import Floats
from rfcheck.errors import InputError
from rfcheck.judge import thresholds
from rfcheck.lemmas.precision import precise
from rfcheck.mdp.model import MDP

Known = Mapping[str, Any]  # S, A, H and the inputs before this one
SIZES = ("S", "A", "H")
_ZERO_BELOW = 0.05


class Input:
    """One argument of a lemma."""

    axes: str = ""
    is_drawn = False

    @property
    def needs(self) -> tuple[str, ...]:
        """The inputs that have to be chosen first."""
        return ()

    @property
    def value_axes(self) -> str:
        return self.axes

    def value_shape(self, known: Known) -> tuple[int, ...]:
        return tuple(1 if axis == "1" else known[axis] for axis in self.value_axes)

    def cube_shape(self, known: Known) -> tuple[int, ...]:
        return self.value_shape(known) or (1,)

    def decode(self, point: Floats, known: Known) -> Any:
        raise NotImplementedError

    def admits(self, value: Any, known: Known) -> bool:
        """Whether the value is one that this input ranges over."""
        raise NotImplementedError

    def describe(self, name: str) -> str:
        """What it ranges over, as a verdict says it."""
        return name

    def in_high_precision(self, value: Any) -> Any:
        return precise(value)

    def restore(self, stored: Any, known: Known) -> Any:
        """The value of its JSON form."""
        return np.array(stored, float).reshape(self.value_shape(known))[()]

    def __post_init__(self) -> None:
        if not isinstance(self.axes, str) or set(self.axes) - {*SIZES, "1"}:
            raise InputError(f"axes must be letters from S, A, H and 1, such as 'HSA', not {self.axes!r}.")


@dataclass(frozen=True)
class Real(Input):
    """Numbers from `low` to `high`.

    Parameters
    ----------
    low, high : float
        The ends, which are included.
    axes : str
        The shape, such as "HSA". By default it is one number.
    log : bool
        Spread the search over orders of magnitude.

    Examples
    --------
    >>> from rfcheck.lemmas import Real
    >>> over = {"epsilon": Real(1e-6, 1, log=True), "V": Real(0, 1, "HS")}
    """

    low: float = 0.0
    high: float = 1.0
    axes: str = ""
    log: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not -math.inf < self.low <= self.high < math.inf or (self.log and self.low <= 0):
            raise InputError(f"{self} needs finite ends with low ≤ high, and low > 0 on a log scale.")

    def decode(self, point: Floats, known: Known) -> Any:
        value = self.low * (self.high / self.low) ** point if self.log else self.low + (self.high - self.low) * point
        value = np.minimum(value, self.high)
        return value if self.axes else value[0]

    def admits(self, value: Any, known: Known) -> bool:
        return bool(np.all((self.low <= value) & (value <= self.high)))

    def describe(self, name: str) -> str:
        return f"{name} in [{self.low:g}, {self.high:g}]"


@dataclass(frozen=True)
class Symbol(Input):
    """An argument of a symbolic lemma: every real number between two ends, which are left out.

    Parameters
    ----------
    above, below : float
        The ends. By default it is any positive number.

    Examples
    --------
    >>> from rfcheck.lemmas import Symbol
    >>> over = {"H": Symbol(1), "delta": Symbol(0, 1)}
    """

    above: float = 0.0
    below: float = math.inf

    def __post_init__(self) -> None:
        if not -math.inf < self.above < self.below:
            raise InputError(f"{self} needs a finite lower end, below the upper one.")

    def decode(self, point: Floats, known: Known) -> Any:
        x = 10 ** (18 * point[0] - 9)
        return self.above + (x if self.below == math.inf else (self.below - self.above) / (1 + x))

    def admits(self, value: Any, known: Known) -> bool:
        return bool(self.above < value < self.below)

    def describe(self, name: str) -> str:
        return f"{name} > {self.above:g}" if self.below == math.inf else f"{name} in ({self.above:g}, {self.below:g})"


@dataclass(frozen=True)
class Count(Input):
    """Whole numbers, held as floats and spread over their orders of magnitude.

    Parameters
    ----------
    least, most : int
        The ends, which are included.
    axes : str
        The shape, such as "HSA". By default it is one number.

    Examples
    --------
    >>> from rfcheck.lemmas import Count
    >>> over = {"n": Count(2, 1e6)}
    """

    least: int = 1
    most: float = 1e12
    axes: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.least <= self.most <= 2**53:
            raise InputError(f"{self} needs 0 ≤ least ≤ most ≤ 2^53.")

    def decode(self, point: Floats, known: Known) -> Any:
        value = self.least - 1 + np.rint((math.floor(self.most) - self.least + 1) ** point)
        return value if self.axes else value[0]

    def admits(self, value: Any, known: Known) -> bool:
        return bool(np.all((self.least <= value) & (value <= self.most) & (value % 1 == 0)))

    def describe(self, name: str) -> str:
        return f"{name} from {self.least:g} to {self.most:g}"

    def coordinate(self, value: float) -> float:
        """The point that decodes to this count, or to the nearest end."""
        span = math.floor(self.most) - self.least + 1
        return min(math.log(max(value - self.least + 1, 1)) / math.log(max(span, 2)), 1.0)


@dataclass(frozen=True)
class Choice(Input):
    """Indices of actions, states or stages.

    Parameters
    ----------
    among : {"A", "S", "H"}
        What is chosen.
    axes : str
        The shape. By default it is one index.

    Examples
    --------
    >>> from rfcheck.lemmas import Choice
    >>> over = {"s": Choice("S"), "other_policy": Choice("A", "HS")}
    """

    among: str = "A"
    axes: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.among not in SIZES:
            raise InputError(f"A choice is among S, A or H, not {self.among!r}.")

    def decode(self, point: Floats, known: Known) -> Any:
        value = np.minimum((point * known[self.among]).astype(np.int64), known[self.among] - 1)
        return value if self.axes else value[0]

    def admits(self, value: Any, known: Known) -> bool:
        return bool(np.all((value >= 0) & (value < known[self.among]) & (value % 1 == 0)))

    def in_high_precision(self, value: Any) -> Any:
        return value

    def restore(self, stored: Any, known: Known) -> Any:
        return super().restore(stored, known).astype(np.int64)


@dataclass(frozen=True)
class Distribution(Input):
    """Distributions over S outcomes, along one more axis.

    Parameters
    ----------
    axes : str
        The axes before the last: transitions have "HSA".
    full_support : bool
        Leave out zeros.

    Examples
    --------
    >>> from rfcheck.lemmas import Distribution
    >>> over = {"P": Distribution("SA"), "q": Distribution(full_support=True)}
    """

    axes: str = ""
    full_support: bool = False

    @property
    def value_axes(self) -> str:
        return self.axes + "S"

    def decode(self, point: Floats, known: Known) -> Any:
        weights = weights_of(point, self.full_support)
        weights[..., 0] += weights.sum(axis=-1) == 0
        return weights / weights.sum(axis=-1, keepdims=True)

    def admits(self, value: Any, known: Known) -> bool:
        in_range = value > 0 if self.full_support else value >= 0
        return bool(np.all(in_range) and np.all(abs(value.sum(axis=-1) - 1) <= thresholds.VALUE))

    def in_high_precision(self, value: Any) -> Any:
        rows = precise(value)
        totals = rows.sum(axis=-1, keepdims=True)
        return rows / np.where(abs(totals - 1) <= tolerances.ROW_SUM, totals, 1)

    def describe(self, name: str) -> str:
        return f"{'kernels' if self.axes else 'distributions'} {name}"


def weights_of(point: Floats, full_support: bool = False) -> Floats:
    """From 1 down to 1e-9 and then 0, with fine steps near 1."""
    return np.exp(-24 * (1 - point) ** 3) * (full_support | (point > _ZERO_BELOW))


def coordinates_of(weights: Floats) -> Floats:
    """The inverse of `weights_of`."""
    return 1 - np.cbrt(-np.log(np.maximum(weights, math.exp(-24))) / 24)


class Unmoved(Input):
    """An input that the search does not move."""

    def cube_shape(self, known: Known) -> tuple[int, ...]:
        return (0,)


class Model(Unmoved):
    """P and r as an `rfcheck.MDP`, which holds doubles only."""

    needs = ("P", "r")

    def decode(self, point: Floats, known: Known) -> Any:
        return MDP(known["P"], known["r"])

    def admits(self, value: Any, known: Known) -> bool:
        return True

    def in_high_precision(self, value: Any) -> Any:
        raise TypeError("An MDP holds doubles.")

    def restore(self, stored: Any, known: Known) -> Any:
        return MDP(known["P"], known["r"])


@dataclass(frozen=True)
class Empirical(Unmoved, Distribution):
    """The empirical distribution of independent draws from each row of another input. It makes a lemma a sampled one.

    Parameters
    ----------
    axes : str
        Those of the input that is drawn from.
    of : str
        The input that is drawn from.
    count : str
        The input that says how many draws: one number, or one for each row. A row with none is uniform.

    Examples
    --------
    >>> from rfcheck.lemmas import Empirical
    >>> over = {"P_hat": Empirical("HSA", of="P", count="counts")}
    """

    of: str = "p"
    count: str = "n"
    is_drawn = True

    @property
    def needs(self) -> tuple[str, ...]:
        return self.count, self.of

    def decode(self, point: Floats, known: Known) -> Any:
        return known[self.of]

    def describe(self, name: str) -> str:
        law = f"each row of {self.of}" if self.axes else self.of
        return f"{name} from {self.count} draws from {law}"


# What an argument ranges over if its lemma does not say.
BY_NAME: dict[str, Input] = {
    "p": Distribution(),
    "q": Distribution(),
    "f": Real(axes="S"),
    "g": Real(axes="S"),
    "n": Count(),
    "delta": Real(1e-9, 0.5, log=True),
    "p_hat": Empirical(),
    "q_hat": Empirical(of="q"),
    "P": Distribution("HSA"),
    "P_hat": Distribution("HSA"),
    "r": Real(axes="HSA"),
    "policy": Choice("A", "HS"),
    "counts": Count(0, axes="HSA"),
    "mdp": Model(),
}
