"""The episodic MDP."""

import os
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rfcheck.arrays import Floats
from rfcheck.errors import InputError, whole_number
from rfcheck.mdp import limits, validation
from rfcheck.mdp.loaders import files
from rfcheck.mdp.loaders.arrays import read_arrays
from rfcheck.mdp.loaders.gym import read_environment
from rfcheck.mdp.parts import Origin, Parts
from rfcheck.mdp.successors import Successors, entry_rows, from_entries, to_dense


class MDP:
    """An immutable episodic MDP with S states, A actions and stages 0 to H − 1.

    `transitions` has shape (H, S, A, S). `rewards` has shape (H, S, A) and lies in [0, 1]. `start` is a state or a
    distribution over states. With `noisy_rewards`, an agent that has to learn the rewards sees Bernoulli draws.
    """

    H: int
    S: int
    A: int
    lists: Successors
    stored_rewards: Floats | None  # (1, S, A) where every stage pays the same, else (H, S, A)
    start_distribution: Floats
    noisy_rewards: bool
    origin: Origin

    def __init__(
        self,
        transitions: ArrayLike,
        rewards: ArrayLike | None = None,
        start: ArrayLike = 0,
        *,
        name: str = "custom",
        noisy_rewards: bool = False,
    ) -> None:
        lists, horizon = validation.dense_transitions(transitions)
        self._fill(lists, horizon, rewards, start, Origin(name), noisy_rewards)

    @classmethod
    def from_lists(
        cls,
        lists: Successors,
        horizon: int,
        rewards: ArrayLike | None = None,
        start: ArrayLike = 0,
        *,
        origin: Origin | None = None,
        noisy_rewards: bool = False,
    ) -> Self:
        """A model from successor lists of one stage or of all. Rewards may also have shape (S, A)."""
        model = cls.__new__(cls)
        model._fill(lists, whole_number("horizon", horizon), rewards, start, origin or Origin(), noisy_rewards)
        return model

    @classmethod
    def from_gymnasium(cls, env_or_id: Any, horizon: int, *, start: ArrayLike | None = None, **options: Any) -> Self:
        """The model in a toy-text environment's table. With an id, `options` go to `gymnasium.make`."""
        return cls.from_parts(read_environment(env_or_id, horizon, start, options))

    @classmethod
    def from_arrays(
        cls,
        P: Any,
        R: Any = None,
        horizon: int | None = None,
        layout: str | None = None,
        start: ArrayLike = 0,
        *,
        s_indices: ArrayLike | None = None,
        a_indices: ArrayLike | None = None,
        name: str = "custom",
    ) -> Self:
        """A model from dense or sparse arrays, with rewards in any units. The layout must be named.

        "sas": P is (S, A, S), or a matrix with a row for each pair, in the order of `s_indices` and `a_indices`.
        "ass": P is (A, S, S), or a list of A matrices. "hsas": P is (H, S, A, S), and gives the horizon.
        R is (S, A) in every layout; or (S,); or has a value for each row or each entry of P.
        """
        return cls.from_parts(read_arrays(P, R, horizon, layout, start, Origin(name), (s_indices, a_indices)))

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        horizon: int | None = None,
        *,
        layout: str | None = None,
        start: ArrayLike | str | None = None,
    ) -> "MDP":
        """The model in an .npz, .json or .csv file. The options supply what the file leaves out."""
        with files.blaming(path) as file:
            model = cls.from_parts(files.read_file(file, horizon, layout, start))
            return model if horizon is None else model.with_horizon(horizon)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an .npz or .json file, from which `load` gives this model back bit for bit."""
        with files.blaming(path) as file:
            files.write_file(file, self.parts())

    @classmethod
    def from_parts(cls, parts: Parts) -> Self:
        lists, horizon, rewards, start, origin, noisy = parts
        return cls.from_lists(lists, horizon, rewards, start, origin=origin, noisy_rewards=noisy)

    def parts(self) -> Parts:
        return Parts(self.lists, self.H, self.stored_rewards, self.start, self.origin, self.noisy_rewards)

    def _fill(
        self, lists: Successors, H: int, rewards: ArrayLike | None, start: ArrayLike, origin: Origin, noisy: bool
    ) -> None:
        limits.check_size(H, lists.S, lists.A, len(lists.states))
        validation.names(origin, lists.S, lists.A)
        vars(self).update(
            H=H,
            S=lists.S,
            A=lists.A,
            lists=validation.model_lists(lists, H),
            stored_rewards=None if rewards is None else validation.rewards(rewards, H, lists.S, lists.A),
            start_distribution=validation.start(start, lists.S),
            noisy_rewards=bool(noisy),
            origin=origin,
        )

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("An MDP is immutable; build a new one.")

    def __reduce__(self) -> tuple[Any, ...]:
        # Unpickled arrays are writeable, and kernels are compiled for read-only ones.
        return MDP.from_parts, (self.parts(),)

    def __repr__(self) -> str:
        return f"MDP({self.name!r}, S={self.S}, A={self.A}, H={self.H})"

    @property
    def name(self) -> str:
        return self.origin.name

    @property
    def transitions(self) -> Floats:
        """The dense (H, S, A, S) table, built on each call."""
        limits.check_transitions(self.lists.stages * self.S * self.A * self.S, "The dense table")
        return np.broadcast_to(to_dense(self.lists), (self.H, self.S, self.A, self.S))

    @property
    def rewards(self) -> Floats | None:
        """The (H, S, A) mean rewards, if the model has any."""
        return None if self.stored_rewards is None else np.broadcast_to(self.stored_rewards, (self.H, self.S, self.A))

    @property
    def start(self) -> int | Floats:
        """The start state, or its distribution where it is random."""
        possible = np.flatnonzero(self.start_distribution)
        return int(possible[0]) if len(possible) == 1 else self.start_distribution

    @property
    def stationary(self) -> bool:
        """Whether transitions and rewards are the same at every stage."""
        return self.lists.stages == 1 and (self.stored_rewards is None or len(self.stored_rewards) == 1)

    @cached_property
    def terminal_states(self) -> NDArray[np.bool_]:
        """(S,): the states that are never left and pay nothing, so that entering one ends the episode."""
        sources = entry_rows(self.lists) // self.A % self.S
        stays = np.bincount(sources, self.lists.states != sources, minlength=self.S) == 0
        return stays if self.stored_rewards is None else stays & ~self.stored_rewards.any(axis=(0, 2))

    def to_original_units(self, value: Any) -> Any:
        """A value at the start, with a loader's rescaling of the rewards undone."""
        return value * self.origin.reward_scale + self.origin.value_offset

    def renamed(self, name: str) -> Self:
        """The same model under another name."""
        model = type(self).__new__(type(self))
        vars(model).update(vars(self), origin=replace(self.origin, name=name))
        return model

    def with_rewards(self, rewards: ArrayLike | None, *, noisy_rewards: bool = False) -> "MDP":
        """The same transitions and start, with other rewards in [0, 1]."""
        origin = Origin(state_names=self.origin.state_names, action_names=self.origin.action_names)
        return MDP.from_lists(self.lists, self.H, rewards, self.start, origin=origin, noisy_rewards=noisy_rewards)

    def with_horizon(self, horizon: int) -> "MDP":
        """A stationary model, played for another number of stages."""
        H = whole_number("horizon", horizon)
        if H == self.H:
            return self
        if not self.stationary:
            raise InputError(f"The model differs between its {self.H} stages, so its horizon cannot become {H}.")
        offset = self.origin.value_offset + (H - self.H) * self.origin.reward_offset
        notes = (*self.origin.notes, f"The horizon was changed from {self.H} to {H}.")
        origin = replace(self.origin, name=f"{self.name} at H={H}", notes=notes, value_offset=offset)
        return MDP.from_parts(self.parts()._replace(horizon=H, origin=origin))

    def with_fixed_start(self) -> "MDP":
        """This model if it has one start state; else one with an added state and a first stage that pays nothing."""
        if isinstance(self.start, int):
            return self
        S, A, old = self.S, self.A, self.lists
        stage, cell = np.divmod(entry_rows(old), S * A)
        stages = 1 if old.stages == 1 else self.H + 1
        rows = [(stage + (stages > 1)) * (S + 1) * A + cell]
        states, weights = [old.states], [old.probabilities]
        if stages > 1:  # no old state occurs at the new stage, yet each needs a row there
            rows.append(cell[stage == 0])
            states.append(old.states[stage == 0])
            weights.append(old.probabilities[stage == 0])
        first = np.flatnonzero(self.start_distribution)
        added_rows = (np.arange(stages)[:, None] * (S + 1) * A + S * A + np.arange(A)).ravel()
        rows.append(np.repeat(added_rows, len(first)))
        states.append(np.tile(first, len(added_rows)))
        weights.append(np.tile(self.start_distribution[first], len(added_rows)))
        lists = from_entries(np.concatenate(rows), np.concatenate(states), np.concatenate(weights), (stages, S + 1, A))
        rewards = self.stored_rewards
        if rewards is not None:
            rewards = np.pad(rewards, ((int(len(rewards) > 1), 0), (0, 1), (0, 0)))
        note = f"The random start became a fixed one: state {S} and a first stage were added, so H = {self.H + 1}."
        names = self.origin.state_names and (*self.origin.state_names, "(start)")
        origin = replace(self.origin, notes=(*self.origin.notes, note), state_names=names)
        return MDP.from_lists(lists, self.H + 1, rewards, S, origin=origin, noisy_rewards=self.noisy_rewards)

    def required_rewards(self) -> Floats:
        """The stored rewards, for work that makes no sense without them."""
        if self.stored_rewards is None:
            raise InputError(f"The model {self.name!r} has no rewards, and this needs them.")
        return self.stored_rewards
