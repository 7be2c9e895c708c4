"""Algorithms written in plain Python: a planner from counts, or a stateful agent."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rfcheck import tolerances
from rfcheck.algorithms import rf_express, ucbvi
from rfcheck.algorithms.algorithm import Algorithm, Guarantee, Guarantees, RewardAccess, bonus_scale, inherited
from rfcheck.algorithms.context import PlainContext, problem_fields
from rfcheck.algorithms.state import ASK, OUTPUTS, RANDOMISED, Data, Outputs, dense_counts
from rfcheck.errors import InputError, UserCodeError, unknown
from rfcheck.native.blame import traced
from rfcheck.native.user_code import describe, may_read

_CLAIMS_OF = {"upper": ("optimism",), "error_bound": ("value-error", "pac")}
_WORK_PER_STAGE = 12_000.0
_WORK_PER_COUNT = 6.0
_WORK_PER_CALL = 4_000.0


def Planner(
    function: Callable[..., Any],
    *,
    reward_free: bool = False,
    outputs: Iterable[str] | None = None,
    stationary_only: bool = False,
    name: str | None = None,
    scale: float = 1.0,
    guarantees: Guarantees | None = None,
) -> Algorithm:
    """An algorithm from `function(counts, c) -> (policy, bound)`, where `counts` has shape (H, S, A, S).

    The bound is the (H, S) optimistic values or, if `reward_free`, the bound on the value error at the start. To
    give more, name them in `outputs` and return a dict with those keys and "policy".
    """
    declared = _declared(function, reward_free, outputs)
    return Algorithm(
        name=name or getattr(function, "__name__", "planner"),
        start=partial(_Planning, function, declared),
        replan=_Planning.replan,
        outputs=_with_stop(declared),
        guarantees=_guarantees(declared, guarantees),
        rewards="hidden" if reward_free else "known",
        count_based=True,
        stationary_only=stationary_only,
        scale=bonus_scale(scale) if scale != 1 or may_read(function, "scale") else None,
        description="A planner written with NumPy",
    )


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
    declared = _declared(factory, reward_free, outputs)
    access: RewardAccess = "hidden" if reward_free else "known" if known_rewards else "observed"
    return Algorithm(
        name=name or getattr(factory, "__name__", "agent"),
        start=partial(_Acting, factory, declared, access),
        observe=_Acting.observe,
        replan=_Acting.replan,
        act=_Acting.act,
        outputs=_with_stop(declared),
        guarantees=_guarantees(declared, guarantees),
        rewards=access,
        count_based=count_based,
        stationary_only=stationary_only,
        description="A stateful agent",
    )


def _declared(function: object, reward_free: bool, outputs: Iterable[str] | None) -> tuple[str, ...]:
    if not callable(function):
        raise InputError(f"Expected a function or a class, not {function!r}.")
    names = ("error_bound" if reward_free else "upper",) if outputs is None else tuple(outputs)
    for name in sorted(set(names) - OUTPUTS):
        raise unknown("output", name, OUTPUTS)
    return names


def _with_stop(declared: tuple[str, ...]) -> frozenset[str]:
    return frozenset(declared) | ({"stop"} if "error_bound" in declared else frozenset())


def _guarantees(declared: tuple[str, ...], chosen: Guarantees | None) -> tuple[Guarantee, ...]:
    correctness = [claim for output in declared for claim in _CLAIMS_OF.get(output, ())]
    return inherited(correctness, [ucbvi.REGRET, rf_express.STOPPING_TIME], chosen, is_published=False)


def _context(data: Data, **more: Any) -> PlainContext:
    problem = problem_fields(data.S, data.A, data.H, data.delta, data.K, data.epsilon)
    return PlainContext(**problem, start=data.start, seed=int(data.random[0] >> np.uint64(32)), **more)


@dataclass
class _Planning:
    function: Callable[..., Any]
    declared: tuple[str, ...]
    data: Data

    def replan(self, data: Data, out: Outputs) -> None:
        counts = dense_counts(data)
        given, rewards = counts.copy(), data.rewards.copy()
        known = {} if np.isnan(rewards.flat[0]) else {"rewards": rewards}
        c = _context(data, scale=data.scale, **known)
        answer = self.function(given, c)
        if (given != counts).any() or (known and (rewards != data.rewards).any()):
            out.altered_inputs = True
        try:
            _store(self._named(answer), self.declared, data, out)
        except _BadOutput as error:
            place = traced(self.function, counts, c)[1]
            raise UserCodeError(f"{place}, after {data.episodes} episodes: {error}") from None
        data.work += _WORK_PER_STAGE * (data.H + 3) + _WORK_PER_COUNT * counts.size

    def _named(self, answer: Any) -> Mapping[str, Any]:
        names = ("policy", *self.declared)
        if isinstance(answer, tuple) and len(answer) == len(names):
            return dict(zip(names, answer, strict=True))
        if isinstance(answer, Mapping) and answer.keys() == set(names):
            return answer
        raise _BadOutput(f"it must return ({', '.join(names)}), as a tuple or as a dict with just those keys.")


class _Acting:
    def __init__(self, factory: Callable[[Any], Any], declared: tuple[str, ...], access: str, data: Data) -> None:
        self.rewards = data.rewards.copy() if access == "known" else None
        self.agent = factory(_context(data) if self.rewards is None else _context(data, rewards=self.rewards))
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
            _store({name: getattr(self.agent, way)() for name, way in self.methods.items()}, self.declared, data, out)
        except _BadOutput as error:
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


class _BadOutput(Exception):
    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output


def _store(answers: Mapping[str, Any], declared: tuple[str, ...], data: Data, out: Outputs) -> None:
    for name, answer in answers.items():
        try:
            values = np.asarray(answer, dtype=np.float64)
        except (TypeError, ValueError):
            raise _BadOutput(f"the {name} is not an array of numbers.", name) from None
        if np.isnan(values).any():
            cell = zip(("stage", "state", "action"), np.argwhere(np.isnan(values))[0], strict=False)
            where = ", ".join(f"{axis} {index}" for axis, index in cell)
            raise _BadOutput(f"the {name} is NaN{' at ' + where if where else ''}.", name)
        _store_one(name, values, data, out)
    if "error_bound" in declared and "stop" not in declared:
        out.stop = out.error_bound <= data.epsilon / 2


def _store_one(name: str, values: np.ndarray, data: Data, out: Outputs) -> None:
    H, S, A = data.visits.shape
    target = getattr(out, name)
    if name == "policy" and values.shape == (H, S, A):
        if (values < 0).any() or (np.abs(values.sum(axis=2) - 1) > tolerances.ROW_SUM).any():
            raise _BadOutput("each row of a randomised policy must be a distribution over actions.", name)
        out.policy[:], out.mixture[:] = RANDOMISED, values / values.sum(axis=2, keepdims=True)
    elif name in ("upper", "lower") and values.shape in ((H, S), (H + 1, S)):
        target[:H] = values[:H]
    elif values.shape != np.shape(target):
        shape = (H, S) if name in ("upper", "lower") else np.shape(target)
        raise _BadOutput(f"the {name} must have shape {shape}, not {values.shape}.", name)
    elif values.ndim == 0:
        setattr(out, name, type(target)(values))
    elif target.dtype.kind == "i" and not (values.min() >= 0 and values.max() < A and (values % 1 == 0).all()):
        raise _BadOutput(f"the {name} must hold actions from 0 to {A - 1}.", name)
    else:
        target[:] = values
