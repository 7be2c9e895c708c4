"""An agent: a class with `act` and `observe`."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from rfcheck.algorithms.adapters import BadOutput, context_of, declared_outputs, guarantees_of, store, with_stop
from rfcheck.algorithms.algorithm import Algorithm, Guarantees, RewardAccess
from rfcheck.algorithms.state import ASK, Data, Outputs
from rfcheck.errors import UserCodeError
from rfcheck.native.blame import traced
from rfcheck.native.user_code import describe

_WORK_PER_CALL = 4_000.0


def Agent(
    factory: Callable[[Any], Any],
    *,
    reward_free: bool = False,
    known_rewards: bool = False,
    outputs: Iterable[str] | None = None,
    count_based: bool = False,
    stationary_only: bool = False,
    name: str | None = None,
    guarantees: Guarantees | None = None,
) -> Algorithm:
    """An algorithm from `factory(c)`, which makes an object with these methods:

    act(h, s) → action; observe(h, s, a, reward, next_state); and values() → (H, S) optimistic values or, if
    `reward_free`, error_bound() → float. It may also have end_episode(), and policy() → (H, S), which is then
    played in place of `act` and makes regret exact. Any further `outputs` are read from methods of their names.
    """
    declared = declared_outputs(factory, reward_free, outputs)
    access: RewardAccess = "hidden" if reward_free else "known" if known_rewards else "observed"
    return Algorithm(
        name=name or getattr(factory, "__name__", "agent"),
        start=partial(_Acting, factory, declared, access),
        observe=_Acting.observe,
        replan=_Acting.replan,
        act=_Acting.act,
        outputs=with_stop(declared),
        guarantees=guarantees_of(declared, guarantees),
        rewards=access,
        count_based=count_based,
        stationary_only=stationary_only,
        description="A stateful agent",
    )


class _Acting:
    def __init__(self, factory: Callable[[Any], Any], declared: tuple[str, ...], access: str, data: Data) -> None:
        self.rewards = data.rewards.copy() if access == "known" else None
        self.agent = factory(context_of(data) if self.rewards is None else context_of(data, rewards=self.rewards))
        self.declared, self.hides_rewards, self.delivered = declared, access == "hidden", 0
        self.methods = {name: "values" if name == "upper" else name for name in declared}
        if callable(getattr(self.agent, "policy", None)):
            self.methods["policy"] = "policy"
        for method in ("observe", *self.methods.values(), *(() if "policy" in self.methods else ("act",))):
            if not callable(getattr(self.agent, method, None)):
                raise UserCodeError(f"The agent made by {describe(factory)} has no method {method}().")

    def act(self, data: Data, out: Outputs) -> None:
        self._deliver(data)
        h, s = data.step_count, data.state
        action = self.agent.act(h, s)
        if not isinstance(action, (int, np.integer)) or not 0 <= action < data.A:
            raise UserCodeError(f"{describe(self.agent.act)} gave {action!r} at stage {h}, state {s}: not an action.")
        out.action = int(action)

    def observe(self, data: Data, out: Outputs) -> None:
        self._deliver(data)
        self.delivered = 0
        if hasattr(self.agent, "end_episode"):
            self.agent.end_episode()

    def replan(self, data: Data, out: Outputs) -> None:
        out.policy[:] = ASK
        try:
            store({name: getattr(self.agent, way)() for name, way in self.methods.items()}, self.declared, data, out)
        except BadOutput as error:
            place = traced(getattr(self.agent, self.methods[error.output]))[1]
            raise UserCodeError(f"{place}, after {data.episodes} episodes: {error}") from None
        if self.rewards is not None and (self.rewards != data.rewards).any():
            out.altered_inputs = True
        data.work += _WORK_PER_CALL * (3 * data.H + 4)

    def _deliver(self, data: Data) -> None:
        for step in range(self.delivered, data.step_count):
            h, s, a, following = data.steps[step].tolist()
            self.agent.observe(h, s, a, None if self.hides_rewards else float(data.step_rewards[step]), following)
        self.delivered = data.step_count
