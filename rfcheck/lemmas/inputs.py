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

    def in_high_precision(self, value: Any) -> Any:
        return precise(value)

    def restored(self, stored: Any, known: Known) -> Any:
        """The value of its JSON form."""
        return np.array(stored, float).reshape(self.value_shape(known))[()]

    def __post_init__(self) -> None:
        if not isinstance(self.axes, str) or set(self.axes) - {*SIZES, "1"}:
            raise InputError(f"axes must be letters from S, A, H and 1, such as 'HSA', not {self.axes!r}.")


@dataclass(frozen=True)
class Real(Input):
    """Numbers from `low` to `high`. With `log` the search spreads over their orders of magnitude."""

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


@dataclass(frozen=True)
class Count(Input):
    """Whole numbers from `least` to `most`, held as floats and spread over their orders of magnitude."""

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


@dataclass(frozen=True)
class Choice(Input):
    """Indices of actions, or of states if `among` is "S". A policy is Choice("A", "HS")."""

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
        return bool(np.all((value >= 0) & (value < known[self.among])))

    def in_high_precision(self, value: Any) -> Any:
        return value

    def restored(self, stored: Any, known: Known) -> Any:
        return super().restored(stored, known).astype(np.int64)


@dataclass(frozen=True)
class Distribution(Input):
    """Distributions over S outcomes, along one more axis. Transitions are Distribution("HSA")."""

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
        return bool(np.all(in_range) and np.all(abs(value.sum(axis=-1) - 1) <= tolerances.VALUE))

    def in_high_precision(self, value: Any) -> Any:
        rows, totals = precise(value), precise(value).sum(axis=-1, keepdims=True)
        return rows / np.where(totals > 0, totals, 1)


def weights_of(point: Floats, full_support: bool = False) -> Floats:
    """From 1 down to 1e-9 and then 0, with fine steps near 1."""
    return np.exp(-24 * (1 - point) ** 3) * (full_support | (point > _ZERO_BELOW))


class Derived(Input):
    """An input that the search does not move."""

    def cube_shape(self, known: Known) -> tuple[int, ...]:
        return (0,)


class Model(Derived):
    """P and r as an `rfcheck.MDP`, which holds doubles only."""

    needs = ("P", "r")

    def decode(self, point: Floats, known: Known) -> Any:
        return MDP(known["P"], known["r"])

    def admits(self, value: Any, known: Known) -> bool:
        return True

    def in_high_precision(self, value: Any) -> Any:
        raise TypeError("An MDP holds doubles.")

    def restored(self, stored: Any, known: Known) -> Any:
        return MDP(known["P"], known["r"])


class Empirical(Derived, Distribution):
    """The empirical distribution of n independent draws from p. It makes a lemma a probabilistic one."""

    needs = ("p", "n")
    is_drawn = True

    def decode(self, point: Floats, known: Known) -> Any:
        return known["p"]

    def draws(self, known: Known, how_many: int, random: np.random.Generator) -> Floats:
        return random.multinomial(int(known["n"]), known["p"], how_many) / int(known["n"])


# What an argument ranges over if its lemma does not say.
BY_NAME: dict[str, Input] = {
    "p": Distribution(),
    "q": Distribution(),
    "f": Real(axes="S"),
    "g": Real(axes="S"),
    "n": Count(),
    "delta": Real(1e-9, 0.5, log=True),
    "p_hat": Empirical(),
    "P": Distribution("HSA"),
    "P_hat": Distribution("HSA"),
    "r": Real(axes="HSA"),
    "policy": Choice("A", "HS"),
    "counts": Count(0, axes="HSA"),
    "mdp": Model(),
}
