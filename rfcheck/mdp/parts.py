"""What a model is made of."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from numpy.typing import ArrayLike

from rfcheck.mdp.successors import Successors


@dataclass(frozen=True)
class Origin:
    """What a model was before it was loaded: its names, its units, and what was done to it.

    An original reward is reward·reward_scale + reward_offset; an original value at the start is
    value·reward_scale + value_offset.
    """

    name: str = "custom"
    notes: tuple[str, ...] = ()
    reward_scale: float = 1.0
    value_offset: float = 0.0
    state_names: tuple[str, ...] | None = None
    action_names: tuple[str, ...] | None = None
    reward_offset: float = 0.0

    def note(self, text: str) -> Self:
        return replace(self, notes=(*self.notes, text))

    def add_state(self, name: str) -> Self:
        return replace(self, state_names=self.state_names and (*self.state_names, name))

    def state(self, s: int) -> str:
        return repr(self.state_names[s]) if self.state_names else str(s)

    def describe(self, row: int, shape: tuple[int, int, int]) -> str:
        """Row (stage·S + s)·A + a of a table of (stages, S, A), in the user's words."""
        stages, S, A = shape
        stage = f"stage {row // (S * A)}, " if stages > 1 else ""
        action = repr(self.action_names[row % A]) if self.action_names else row % A
        return f"{stage}state {self.state(row // A % S)}, action {action}"


class Parts(NamedTuple):
    """A model before its final validation."""

    lists: Successors
    horizon: int
    rewards: ArrayLike | None
    start: ArrayLike
    origin: Origin
    noisy_rewards: bool = False
