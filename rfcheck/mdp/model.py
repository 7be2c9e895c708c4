"""The episodic MDP."""

import os
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rfcheck.arrays import Floats
from rfcheck.errors import InputError, whole_number
from rfcheck.mdp import limits, validation
from rfcheck.mdp.loaders import model_files
from rfcheck.mdp.loaders.gym import read_environment
from rfcheck.mdp.loaders.layouts import read_arrays
from rfcheck.mdp.parts import Origin, Parts
from rfcheck.mdp.successors import Successors, entry_rows, from_entries, to_dense


class MDP:
    """An immutable episodic MDP with S states, A actions and stages 0 to H − 1.

    Parameters
    ----------
    transitions : array (H, S, A, S)
    rewards : array (H, S, A) or (S, A), optional
        Mean rewards in [0, 1]. `from_arrays` takes any units.
    start : int or array (S,)
        A state or a distribution over states.
    name : str
    noisy_rewards : bool
        Whether an algorithm that has to learn the rewards sees Bernoulli draws.

    Attributes
    ----------
    S, A, H : int
    start_distribution : array (S,)
    origin
        What a loader kept: `notes` on each change that it made, `state_names` and `action_names`.

    Examples
    --------
    >>> import numpy as np, rfcheck
    >>> rfcheck.MDP(np.full((3, 2, 2, 2), 0.5), [[0, 0.5], [1, 0]])
    MDP('custom', S=2, A=2, H=3)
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
        """The model in the table `P` of a gymnasium environment, or of a wrapper.

        Parameters
        ----------
        env_or_id : environment, str or dict
            An environment, its id, or the table alone.
        horizon : int
        start : int or array (S,), optional
            By default the environment's `initial_state_distrib` or `isd`.
        **options
            With an id, these go to `gymnasium.make`.

        Examples
        --------
        >>> import rfcheck
        >>> table = {0: {0: [(0.5, 0, 0, False), (0.5, 1, 1, True)]}}
        >>> rfcheck.plan(rfcheck.MDP.from_gymnasium(table, horizon=2, start=0)).value
        0.75
        """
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
        terminal: ArrayLike | Collection[int] | None = None,
        s_indices: ArrayLike | None = None,
        a_indices: ArrayLike | None = None,
        name: str = "custom",
    ) -> Self:
        """A model from dense or sparse arrays, with rewards in any units.

        Parameters
        ----------
        P : array, sparse matrix, or list of A matrices
        R : array (S, A) or (S,), optional
            Or a value for each row or each entry of P. −∞ marks an action that a state does not have.
        horizon : int
            The layout "hsas" needs none.
        layout : {"sas", "ass", "ssa", "hsas"}
            P is (S, A, S) or (S·A, S); (A, S, S) or (A·S, S); (S, S, A); or (H, S, A, S). There is no default.
        start : int or array (S,)
        terminal : list of int, or bool array (S,), optional
            The episode ends after a step from one of these states.
        s_indices, a_indices : int arrays, optional
            The state and the action of each row of a matrix P. A pair that is not listed is forbidden.
        name : str

        Examples
        --------
        >>> import rfcheck
        >>> mdp = rfcheck.MDP.from_arrays([[[0, 1]], [[0, 1]]], [[0], [5]], 9, "sas", terminal=[1])
        >>> mdp.to_original_units(rfcheck.plan(mdp).value)
        5.0
        """
        return cls.from_parts(read_arrays(P, R, horizon, layout, start, Origin(name), (s_indices, a_indices), terminal))

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        horizon: int | None = None,
        *,
        layout: str | None = None,
        start: ArrayLike | str | None = None,
        terminal: ArrayLike | Collection[int | str] | None = None,
    ) -> "MDP":
        """The model in an .npz, .json, .mat or .csv file. Nothing in the file is run.

        Parameters
        ----------
        path : str or Path
        horizon, layout, start, terminal : optional
            As for `from_arrays`. States may be given by the names that the file has for them.
        """
        with model_files.blame(path) as file:
            model = cls.from_parts(
                model_files.read_file(file, horizon=horizon, layout=layout, start=start, terminal=terminal)
            )
            return model if horizon is None else model.with_horizon(horizon)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an .npz or .json file, from which `load` gives this model back bit for bit."""
        with model_files.blame(path) as file:
            model_files.write_file(file, self.parts())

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

    def _repr_html_(self) -> str:
        return import_module("rfcheck.reporting.display").html(self)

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
        """(S,): the states that are never left and whose original reward is 0, so that entering one ends the episode.

        Where a loader has shifted the rewards, such a state pays the rescaled 0, which may be anywhere in [0, 1].
        """
        sources = entry_rows(self.lists) // self.A % self.S
        stays = np.bincount(sources, self.lists.states != sources, minlength=self.S) == 0
        zero = -self.origin.reward_offset / self.origin.reward_scale
        return stays if self.stored_rewards is None else stays & (self.stored_rewards == zero).all(axis=(0, 2))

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
        origin = self.origin.note(f"The horizon was changed from {self.H} to {H}.")
        origin = replace(origin, name=f"{self.name} at H={H}", value_offset=offset)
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
            rewards = np.concatenate([rewards[:1], rewards]) if len(rewards) > 1 else rewards  # so a sink stays one
            rewards = np.pad(rewards, ((0, 0), (0, 1), (0, 0)))
        note = f"The random start became a fixed one: state {S} and a first stage were added, so H = {self.H + 1}."
        origin = self.origin.add_state("(start)").note(note)
        return MDP.from_lists(lists, self.H + 1, rewards, S, origin=origin, noisy_rewards=self.noisy_rewards)

    def required_rewards(self) -> Floats:
        """The stored rewards, for work that makes no sense without them."""
        if self.stored_rewards is None:
            raise InputError(f"The model {self.name!r} has no rewards, and this needs them.")
        return self.stored_rewards
