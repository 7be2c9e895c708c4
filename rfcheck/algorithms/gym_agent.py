"""An agent that owns its episode loop, and plays in a gymnasium environment that rfcheck supplies."""

import inspect
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from importlib.util import find_spec
from types import FrameType
from typing import TYPE_CHECKING, Any

import numpy as np

from rfcheck.algorithms.agent import AdapterError, Agent
from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.errors import InputError, UserCodeError

if TYPE_CHECKING:
    import gymnasium

Callback = Callable[..., Any]


def GymAgent(
    make: Callable[["gymnasium.Env", Any], Any],
    learn: Callable[[Any, "gymnasium.Env"], Any],
    *,
    values: Callback | None = None,
    recommendation: Callback | None = None,
    policy: Callback | None = None,
    visits: Callback | None = None,
    **options: Any,
) -> Algorithm:
    """An algorithm from an agent that calls `env.reset()` and `env.step(action)` itself.

    Parameters
    ----------
    make : callable
        `make(env, c)` gives the agent of one run. Observations and actions are `Discrete`, and `info["stage"]` is h.
    learn : callable
        `learn(agent, env)` plays any number of episodes. It is called again whenever it returns.
    values : callable, optional
        `values(agent)` gives optimistic values, of shape (H, S) or (S,). Callbacks are called between episodes.
    recommendation : callable, optional
        `recommendation(agent)` gives the actions that it would return if stopped, of shape (H, S) or (S,).
    policy : callable, optional
        `policy(agent)` gives the actions of the next episode, which makes regret exact. It must then play them.
    visits : callable, optional
        `visits(agent)` gives its own counts, of shape (H, S, A) or (S, A), to be held against what it was shown.
    **options
        As for `Agent`.

    Returns
    -------
    Algorithm

    Examples
    --------
    >>> import numpy as np, rfcheck
    >>> def learn(choices, env):
    ...     (s, _), done = env.reset(), False
    ...     while not done:
    ...         s, reward, terminated, truncated, _ = env.step(choices[s])
    ...         done = terminated or truncated
    >>> rfcheck.GymAgent(lambda env, c: np.zeros(c.S, int), learn, recommendation=lambda choices: choices, name="first")
    Algorithm('first')
    """
    if not (find_spec("gymnasium") and find_spec("greenlet")):
        raise InputError('GymAgent needs gymnasium and greenlet. In a clone of rfcheck, run: pip install ".[gym]"')
    given = {"values": values, "recommendation": recommendation, "policy": policy, "visits": visits}
    callbacks = {name: callback for name, callback in given.items() if callback is not None}
    for name, callback in {"make": make, "learn": learn, **callbacks}.items():
        if not callable(callback):
            raise InputError(f"{name} must be a function, not {callback!r}.")
    outputs = [name for name, given in {"upper": values, "recommendation": recommendation}.items() if given is not None]
    options = {"name": "gym-agent", "outputs": outputs, "compile": False, **options}
    agent = Agent(partial(_Loop, make, learn, callbacks), **options)
    return replace(agent, can_be_fed=False, description="An agent with its own episode loop")


@cache
def _as_gymnasium_env() -> type["_Environment"]:
    """gymnasium is an extra, so it becomes a base class only when it is needed."""
    import gymnasium

    return type("Environment", (_Environment, gymnasium.Env), {})


class _Environment:
    """Each call of `step` suspends the agent's loop, until the engine has drawn the outcome.

    The loop also pauses once between episodes, for the callbacks. That is at `reset`, unless a wrapper resets within
    the last step: the agent has then yet to learn from that step, so the pause waits for the next.
    """

    reward_range = (0.0, 1.0)

    def __init__(self, c: Any) -> None:
        from greenlet import getcurrent
        from gymnasium.spaces import Discrete

        self.engine = getcurrent()
        self.observation_space, self.action_space = Discrete(c.S), Discrete(c.A)
        self.action_space.seed(c.seed)
        self.start, self.horizon, self.stage, self.is_over = c.start, c.H, 0, True
        self.is_learning, self.steps = False, 0
        self.owes_pause = True
        self.last_call: FrameType | None = None  # of the wrapper's `step` in which the last episode ended

    def __deepcopy__(self, memo: Any) -> "_Environment":
        return self  # libraries copy the environment that they are given

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, int]]:
        if self.stage and not self.is_over:
            raise AdapterError(
                f"it reset the environment after {self.stage} of {self.horizon} steps. Its horizon must be c.H."
            )
        if self.is_learning and (self.last_call is None or self.last_call is not _call_of_a_wrappers_step()):
            self._pause()
        self.stage, self.is_over = 0, False
        return self.start, {"stage": 0}

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict[str, int]]:
        if not self.is_learning or self.is_over:
            when = "with no episode under way" if self.is_learning else "before `learn` was called"
            raise AdapterError(
                f"it stepped the environment {when}. An episode ends once it is terminated or truncated."
            )
        self._pause()
        if not isinstance(number := np.asarray(action).tolist(), int) or not 0 <= number < self.action_space.n:
            raise UserCodeError(f"The agent gave env.step {action!r} at stage {self.stage}: not an action.")
        state, reward, terminated = self.engine.switch(number)
        self.stage, self.steps = self.stage + 1, self.steps + 1
        truncated = self.stage == self.horizon and not terminated
        self.is_over = self.owes_pause = terminated or truncated
        self.last_call = _call_of_a_wrappers_step() if self.is_over else None
        return state, reward or 0.0, terminated, truncated, {"stage": self.stage}

    def _pause(self) -> None:
        if self.owes_pause:
            self.owes_pause = False
            self.engine.switch(None)


def _call_of_a_wrappers_step() -> FrameType | None:
    """The outermost call under way of `step` on a wrapper or a vector of environments. Nothing else tells of one."""
    calls = [frame for frame, _ in traceback.walk_stack(inspect.currentframe()) if frame.f_code.co_name == "step"]
    for call in reversed(calls):
        owner = call.f_locals.get("self")
        if hasattr(owner, "observation_space") and not isinstance(owner, _Environment):
            return call
    return None


def _learn_for_ever(learn: Callback, agent: Any, env: _Environment) -> None:
    env.is_learning = True
    while True:
        steps = env.steps
        learn(agent, env)
        if env.steps == steps:
            raise AdapterError("`learn` returned without a step in the environment that rfcheck supplied.")


class _Loop:
    """The agent's loop, as an object with `act` and `observe`."""

    def __init__(self, make: Callback, learn: Callback, callbacks: dict[str, Callback], c: Any) -> None:
        from greenlet import greenlet

        env = _as_gymnasium_env()(c)
        self.agent, self.learner = make(env, c), greenlet(_learn_for_ever)
        vars(self).update({name: partial(callback, self.agent) for name, callback in callbacks.items()})
        self.action = self.learner.switch(learn, self.agent, env)  # None between episodes

    def act(self, h: int, s: int) -> int:
        if self.action is None:
            self.action = self.learner.switch()
        return self.action

    def observe(self, h: int, s: int, a: int, reward: float, next_state: int, terminated: bool) -> None:
        if self.act(h, s) != a:
            raise AdapterError(f"at stage {h}, state {s}, the agent played {self.action}, where `policy` said {a}.")
        self.action = self.learner.switch((next_state, reward, terminated))
