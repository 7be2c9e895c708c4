"""The sets of rewards that an oracle or a claim may range over."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from rfcheck.arrays import Floats
from rfcheck.errors import InputError, unknown
from rfcheck.judge import thresholds
from rfcheck.mdp import validation
from rfcheck.mdp.model import MDP
from rfcheck.oracles.paths import largest_total


class RewardClass:
    """A set of rewards. The oracles know `UnitBox`, `FiniteRewards` and `TotalAtMostOne`.

    Examples
    --------
    >>> import rfcheck
    >>> rfcheck.RewardClass.from_json_dict(rfcheck.UnitBox().to_json_dict())
    UnitBox()
    """

    kind: ClassVar[str]

    @property
    def description(self) -> str:
        """A phrase that completes "for ..."."""
        raise NotImplementedError

    def contains(self, mdp: MDP, reward: ArrayLike) -> bool:
        """Whether an (H, S, A) reward belongs to the class on this model."""
        table = validation.numbers("reward", reward)
        return table.shape == (mdp.H, mdp.S, mdp.A) and bool(((table >= 0) & (table <= 1)).all())

    def to_json_dict(self) -> dict[str, Any]:
        """A form that `from_json_dict` reads back."""
        return {"kind": self.kind}

    @staticmethod
    def from_json_dict(data: Mapping[str, Any]) -> "RewardClass":
        """The class that `to_json_dict` described."""
        if not isinstance(data, Mapping) or "kind" not in data:
            raise InputError(f"A reward class needs a 'kind', one of: {', '.join(_KINDS)}.")
        if data["kind"] == FiniteRewards.kind:
            return FiniteRewards(data.get("rewards", ()))
        if data["kind"] not in _KINDS:
            raise unknown("reward class", data["kind"], _KINDS)
        return UnitBox() if data["kind"] == UnitBox.kind else TotalAtMostOne()


@dataclass(frozen=True)
class UnitBox(RewardClass):
    """Every reward with r_h(s, a) in [0, 1].

    Examples
    --------
    >>> import rfcheck
    >>> mdp = rfcheck.resolve("chain")
    >>> rfcheck.UnitBox().contains(mdp, mdp.rewards)
    True
    """

    kind = "unit-box"

    @property
    def description(self) -> str:
        return "every reward in [0, 1]"


@dataclass(frozen=True)
class TotalAtMostOne(RewardClass):
    """Every reward in [0, 1] that sums to at most 1 along each path that the true model can take from its start.

    Examples
    --------
    >>> import rfcheck
    >>> mdp = rfcheck.resolve("chain")  # its last state can pay three times
    >>> rfcheck.TotalAtMostOne().contains(mdp, mdp.rewards), rfcheck.TotalAtMostOne().contains(mdp, mdp.rewards / 3)
    (False, True)
    """

    kind = "total-at-most-one"

    @property
    def description(self) -> str:
        return "every reward with a total of at most 1 on each path"

    def contains(self, mdp: MDP, reward: ArrayLike) -> bool:
        return super().contains(mdp, reward) and largest_total(mdp, np.asarray(reward, float)) <= 1 + thresholds.VALUE


class FiniteRewards(RewardClass):
    """A finite set of rewards.

    Parameters
    ----------
    rewards : iterable of arrays (H, S, A) or (S, A)
        Each lies in [0, 1].

    Examples
    --------
    >>> import rfcheck
    >>> rfcheck.FiniteRewards([[[0, 1], [1, 0]], [[1, 1], [0, 0]]]).description
    '2 given rewards'
    """

    kind = "finite"

    def __init__(self, rewards: Iterable[ArrayLike]) -> None:
        if not isinstance(rewards, Iterable):
            raise InputError(f"A finite reward class needs a list of rewards, not {rewards!r}.")
        self._tables = tuple(_read_table(index, reward) for index, reward in enumerate(rewards))
        if not self._tables:
            raise InputError("A finite reward class needs at least one reward.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FiniteRewards) and self.to_json_dict() == other.to_json_dict()

    def __hash__(self) -> int:
        return hash(tuple(table.shape for table in self._tables))

    def __repr__(self) -> str:
        return f"FiniteRewards(<{self.description}>)"

    @property
    def description(self) -> str:
        return "1 given reward" if len(self._tables) == 1 else f"{len(self._tables)} given rewards"

    def tables(self, mdp: MDP) -> list[Floats]:
        """The rewards as (H, S, A) arrays, checked against the model's sizes."""
        shape = mdp.H, mdp.S, mdp.A
        for index, table in enumerate(self._tables):
            if table.shape not in (shape, shape[1:]):
                raise InputError(f"Reward {index} has shape {table.shape}, but the model has (H, S, A) = {shape}.")
        return [np.array(np.broadcast_to(table, shape), order="C") for table in self._tables]

    def contains(self, mdp: MDP, reward: ArrayLike) -> bool:
        return any(np.array_equal(table, reward) for table in self.tables(mdp))

    def to_json_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, "rewards": [table.tolist() for table in self._tables]}


_KINDS = (UnitBox.kind, FiniteRewards.kind, TotalAtMostOne.kind)


def reward_class(rewards: RewardClass | None) -> RewardClass:
    """The class that a `rewards=` argument means: the unit box if it is None."""
    if rewards is None:
        return UnitBox()
    if not isinstance(rewards, UnitBox | FiniteRewards | TotalAtMostOne):
        raise InputError(
            f"rewards must be UnitBox(), TotalAtMostOne() or FiniteRewards([...]), not {type(rewards).__name__}."
        )
    return rewards


def _read_table(index: int, reward: ArrayLike) -> Floats:
    table = validation.numbers(f"Reward {index}", reward)
    if table.ndim not in (2, 3):
        raise InputError(f"Reward {index} must have shape (H, S, A) or (S, A), not {table.shape}.")
    outside = np.argwhere(~((table >= 0) & (table <= 1)))
    if len(outside):
        where = tuple(outside[0].tolist())
        raise InputError(f"Reward {index} is {table[where]:g} at {where}, outside [0, 1].")
    return validation.frozen(table)
