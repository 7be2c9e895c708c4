"""One algorithm started on one problem, with its functions bound and its faults explained."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

import numpy as np
from numba import types

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.algorithms.state import blank_data, blank_outputs
from rfcheck.engine.settings import Settings
from rfcheck.errors import InputError, UserCodeError
from rfcheck.mdp.model import MDP
from rfcheck.native import user_code
from rfcheck.native.blame import blame
from rfcheck.native.calls import Routine
from rfcheck.native.captures import plain
from rfcheck.native.fingerprint import once_per_job
from rfcheck.native.streams import stream
from rfcheck.native.structs import Struct

_WORK_PER_START = 2e5


class Instance:
    """The algorithm's data, outputs and own state before the first episode."""

    def __init__(self, algorithm: Algorithm, mdp: MDP, settings: Settings, index: int, capacity: int) -> None:
        self.algorithm, self.mdp = algorithm, mdp
        self.data = blank_data(
            (mdp.H, mdp.S, mdp.A),
            int(mdp.start),
            K=math.nan if settings.episodes is None else max(settings.episodes, 1),
            epsilon=settings.epsilon or math.nan,
            delta=settings.delta,
            scale=1.0 if algorithm.scale is None else algorithm.scale,
            rewards=_visible_rewards(algorithm, mdp),
            random=stream(settings.seed, index, "algorithm"),
            capacity=capacity,
            constants=list(algorithm.constants.values()),
        )
        self.data.told_S, self.data.told_A = settings.told or (mdp.S, mdp.A)
        # A sink whose 0 was rescaled still pays, so an agent must not take the episode to have ended there.
        pays = False if mdp.stored_rewards is None else mdp.stored_rewards.any(axis=(0, 2))
        self.data.terminal[:] = mdp.terminal_states & np.logical_not(pays)
        self.data.work = _WORK_PER_START + 10 * self.data.visits.size
        self.state: Any = None
        with self.blaming(algorithm.start):
            self.state = algorithm.start(self.data)
        self.out = blank_outputs(mdp.H, mdp.S, mdp.A, **getattr(self.state, "outputs", dict)())
        steps = algorithm.observe, algorithm.replan, algorithm.act
        routines: list[Routine | None] = list(
            self.state.routines(self.out) if hasattr(self.state, "routines") else map(self._bound, steps)
        )
        self.observe, self.replan, self.act = routines

    @property
    def tables(self) -> dict[str, np.ndarray]:
        """The algorithm's own tables by name. They are live: each replanning writes into these very arrays."""
        return {name: self.state.tables[name] for name in self.algorithm.tables}

    @property
    def runs_in_python(self) -> bool:
        routines = filter(None, (self.observe, self.replan, self.act))
        calls_python = getattr(self.state, "runs_in_python", False)
        return calls_python or not all(routine.compiled for routine in routines)

    def running_code(self) -> str:
        """The user's functions that compiled code is in, as far as that can be told."""
        functions = getattr(self.state, "running_functions", list)() or [self.algorithm.replan]
        return " or ".join(map(user_code.describe, functions))

    def call(self, routine: Routine | None) -> None:
        """Run one of the algorithm's functions from Python."""
        if routine is not None:
            with self.blaming(routine.function):
                routine()

    def refuse_nan(self) -> None:
        """Raise if an output is NaN. A monitor that meets one ends the run, so that it is found here."""
        for name in sorted(self.algorithm.outputs):
            if (is_nan := np.isnan(getattr(self.out, name))).any():
                cell = np.argwhere(is_nan)[0]
                where = "".join(f", {axis} {i}" for axis, i in zip(("stage", "state", "action"), cell, strict=False))
                function = user_code.describe(self.algorithm.replan)
                message = f"{function} left {name} NaN after {self.data.episodes} episodes{where}."
                raise self.explain(UserCodeError(message), self.algorithm.replan)

    @contextmanager
    def blaming(self, function: Callable[..., Any]) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            raise self.explain(error, function) from None

    def explain(self, error: BaseException, function: Callable[..., Any]) -> BaseException:
        """The error to show for one that was raised under a function of the algorithm."""
        fault = self.state.explain(error) if hasattr(self.state, "explain") else error
        if isinstance(fault, (KeyboardInterrupt, CancelledError, MemoryError, user_code.SlowCodeWarning)):
            return fault
        if not isinstance(fault, UserCodeError):
            fault = blame(fault, function, f"after {self.data.episodes} episodes")
        mdp = self.mdp
        return UserCodeError(f"{fault} [{self.algorithm.name} on {mdp.name}, (S, A, H) = {mdp.S, mdp.A, mdp.H}]")

    def _bound(self, function: Callable[..., Any] | None) -> Routine | None:
        return None if function is None else routine(function, self.state, self.data, self.out)


def routine(function: Callable[..., Any], *arguments: Any) -> Routine:
    """The function bound to its arguments, and compiled if they are all structs and numba can."""
    if all(isinstance(argument, Struct) for argument in arguments):
        function = _compiled_if_possible(function, tuple(argument._numba_type_ for argument in arguments))
    return Routine(function, *arguments)


@once_per_job
def _compiled_if_possible(function: Callable[..., Any], structs: tuple[Any, ...]) -> Callable[..., Any]:
    try:
        return user_code.compiled(function, types.void(*structs))
    except user_code.NotCompilable as reason:
        user_code.warn_slow(function, reason)
        return plain(function)


def _visible_rewards(algorithm: Algorithm, mdp: MDP) -> np.ndarray:
    shape = (mdp.H, mdp.S, mdp.A)
    if algorithm.rewards == "hidden":
        return np.full(shape, math.nan)
    if mdp.rewards is None:
        raise InputError(f"{algorithm.name} needs rewards, and the model {mdp.name!r} has none.")
    return np.array(mdp.rewards, order="C") if algorithm.rewards == "known" else np.zeros(shape)
