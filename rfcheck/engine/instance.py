"""One algorithm started on one problem, with its functions bound and its faults explained."""

import math
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any

import numpy as np

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.algorithms.state import blank_data, blank_outputs
from rfcheck.engine.settings import Settings
from rfcheck.errors import InputError, UserCodeError
from rfcheck.mdp.model import MDP
from rfcheck.native import user_code
from rfcheck.native.blame import blame
from rfcheck.native.calls import Routine
from rfcheck.seeds import stream
from rfcheck.shadowing.fallback import Mismatch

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
        self.data.nominal_S, self.data.nominal_A = settings.nominal_sizes or (mdp.S, mdp.A)
        # A sink whose 0 was rescaled still pays, so an agent must not take the episode to have ended there.
        pays = False if mdp.stored_rewards is None else mdp.stored_rewards.any(axis=(0, 2))
        self.data.terminal[:] = mdp.terminal_states & np.logical_not(pays)
        self.data.work = _WORK_PER_START + 10 * self.data.visits.size
        try:
            self.learner = algorithm.start(self.data)
        except BaseException as error:
            raise self._located(error, algorithm.code) from None
        self.out = blank_outputs(mdp.H, mdp.S, mdp.A, **self.learner.outputs())
        self.observe, self.replan, self.act = self.learner.routines(self.out)

    @property
    def tables(self) -> dict[str, np.ndarray]:
        """The algorithm's own tables by name. They are live: each replanning writes into these very arrays."""
        return {name: self.learner.tables[name] for name in self.algorithm.tables}

    @property
    def runs_in_python(self) -> bool:
        return self.learner.runs_in_python

    def running_code(self) -> str:
        """The user's functions that compiled code is in, as far as that can be told."""
        functions = self.learner.running_functions() or [self.algorithm.code]
        return " or ".join(map(user_code.describe, functions))

    def call(self, routine: Routine | None) -> None:
        """Run one of the algorithm's functions from Python."""
        try:
            if routine is not None:
                routine()
        except BaseException as error:
            raise self.explain(error) from None

    def refuse_nan(self) -> None:
        """Raise if an output is NaN. A monitor that meets one ends the run, so that it is found here."""
        for name in sorted(self.algorithm.outputs):
            if (is_nan := np.isnan(getattr(self.out, name))).any():
                cell = np.argwhere(is_nan)[0]
                where = "".join(f", {axis} {i}" for axis, i in zip(("stage", "state", "action"), cell, strict=False))
                function = user_code.describe(self.algorithm.code)
                message = f"{function} left {name} NaN after {self.data.episodes} episodes{where}."
                raise self.explain(UserCodeError(message))

    def explain(self, error: BaseException) -> BaseException:
        """The error to show for one that was raised under a function of the algorithm."""
        return self._located(self.learner.explain(error), self.algorithm.code)

    def _located(self, fault: BaseException, function: Callable[..., Any]) -> BaseException:
        if isinstance(fault, (KeyboardInterrupt, CancelledError, MemoryError, Mismatch, user_code.SlowCodeWarning)):
            return fault
        if not isinstance(fault, UserCodeError):
            fault = blame(fault, function, f"after {self.data.episodes} episodes")
        mdp = self.mdp
        return UserCodeError(f"{fault} [{self.algorithm.name} on {mdp.name}, (S, A, H) = {mdp.S, mdp.A, mdp.H}]")


def _visible_rewards(algorithm: Algorithm, mdp: MDP) -> np.ndarray:
    shape = (mdp.H, mdp.S, mdp.A)
    if algorithm.rewards == "hidden":
        return np.full(shape, math.nan)
    if mdp.rewards is None:
        raise InputError(f"{algorithm.name} needs rewards, and the model {mdp.name!r} has none.")
    return np.array(mdp.rewards, order="C") if algorithm.rewards == "known" else np.zeros(shape)
