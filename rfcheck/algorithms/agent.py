"""An agent: a class with `act` and `observe`."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from types import FunctionType
from typing import Any

import numpy as np

from rfcheck.algorithms.adapters import Adapter, Driver, reward_access
from rfcheck.algorithms.algorithm import Algorithm, Guarantees, bonus_scale, checked_constants
from rfcheck.algorithms.dry_run import ACT, REPLAN, DryRun, joined, numbers_in
from rfcheck.algorithms.outputs import are_equal, declared_outputs, store
from rfcheck.algorithms.state import Data, Outputs
from rfcheck.errors import UserCodeError
from rfcheck.native.blame import traced
from rfcheck.native.user_code import describe, may_read

_FLAGS = ("terminated", "terminal", "done")
_TELLING_SIZES = (2, 3, 5)  # H, S and A differ, so that an axis is known by its length


class AdapterError(UserCodeError):
    """The code between rfcheck and an agent loses or alters data."""

    def __init__(self, fault: str) -> None:
        super().__init__(f"The adapter is at fault, so there is no verdict on the agent: {fault}")

    def __reduce__(self) -> Any:
        return UserCodeError, self.args


def Agent(
    factory: Callable[[Any], Any],
    *,
    reward_free: bool = False,
    outputs: Iterable[str] | None = None,
    known_rewards: bool = False,
    stationary_only: bool = False,
    total_reward: float | None = None,
    pooled: bool | None = None,
    randomised: bool = False,
    count_based: bool = False,
    constants: Mapping[str, float] | None = None,
    scale: float | None = None,
    tables: Iterable[str] = (),
    compile: bool = True,
    name: str | None = None,
    guarantees: Guarantees | None = None,
) -> Algorithm:
    """An algorithm with a state of its own, which sees each step.

    Parameters
    ----------
    factory : callable
        `factory(c)`, usually a class, makes the agent of one run. That has `act(h, s)` or `policy()`;
        `observe(h, s, a, reward, next_state)`, with `terminated` after them if episodes are to end early; perhaps
        `end_episode()`; and `values()`, of shape (H, S), or `error_bound()` if `reward_free`.
    reward_free : bool
        Whether the rewards are hidden from it. `reward` is then None.
    outputs : iterable of str, optional
        What it gives, each by a method of that name, and "upper" by `values()`. Each output brings its claim.
    known_rewards : bool
        If True it is given `c.rewards`, of shape (H, S, A). If False it meets noisy rewards.
    stationary_only : bool
        Whether its claims assume the same model at every stage.
    total_reward : float, optional
        Its claims assume that rewards total at most this on every path.
    pooled : bool, optional
        Whether its estimates pool the counts of all stages. True implies `stationary_only`. With `stationary_only`
        alone, a claim about its estimate holds only by stage, and is refuted only if it fails when pooled too.
    randomised : bool
        Whether its values are draws, from `c.rng`, and so claim nothing.
    count_based : bool
        Whether its values depend on its counts alone, which is then checked.
    constants : mapping, optional
        Named numbers, read as `c.name`. Changing one compiles nothing.
    scale : float, optional
        `c.scale`, for an agent that multiplies its bonus by it. By default it is 1.
    tables : iterable of str
        Attributes that hold arrays, for lemmas about its runs to read by name.
    compile : bool
        If False it runs in Python, with no warning.
    name : str, optional
    guarantees : iterable, optional
        Further claims: ids, lemmas or `Guarantee` records.

    Returns
    -------
    Algorithm

    Examples
    --------
    >>> import numpy as np, rfcheck
    >>> class LeastTried:
    ...     def __init__(self, c):
    ...         self.H, self.n = c.H, np.zeros((c.H, c.S, c.A))
    ...     def act(self, h, s):
    ...         return self.n[h, s].argmin()
    ...     def observe(self, h, s, a, reward, next_state):
    ...         self.n[h, s, a] += 1
    ...     def values(self):
    ...         return np.full(self.n.shape[:2], self.H)
    >>> rfcheck.Agent(LeastTried)
    Algorithm('LeastTried')
    """
    declared, access = declared_outputs(outputs, reward_free), reward_access(reward_free, known_rewards)
    adapter = Adapter(
        factory,
        _Acting,
        declared,
        access,
        checked_constants(constants),
        compile,
        tables=tuple(tables),
        inspect=_inspect,
    )
    if scale is None and _may_read_scale(factory) and adapter.is_swayed_by(scale=1e-3):
        scale = 1.0
    return adapter.algorithm(
        guarantees,
        claims_values=not randomised,
        name=name or getattr(factory, "__name__", "agent"),
        count_based=count_based,
        randomised=randomised,
        stationary_only=bool(stationary_only or pooled),
        pooled=pooled if stationary_only else bool(pooled),
        total_reward=total_reward,
        scale=None if scale is None else bonus_scale(scale),
        description="A stateful agent",
    )


def _may_read_scale(factory: Callable[..., Any]) -> bool:
    bases = getattr(getattr(factory, "func", factory), "__mro__", ())
    methods = [member for base in bases for member in vars(base).values() if isinstance(member, FunctionType)]
    return may_read((factory, *methods), "scale")  # type: ignore[arg-type]


class _Acting(Driver):
    def __init__(self, adapter: Adapter, data: Data) -> None:
        self.rewards = data.rewards.copy()
        super().__init__(adapter, data, **{"rewards": self.rewards} if adapter.access == "known" else {})
        self.agent = agent = self.in_python(adapter.function, self.c)
        self.episodes, self.delivered, self.has_terminated = 0, 0, False
        self.acts, self.ends_episodes = not callable(getattr(agent, "policy", None)), hasattr(agent, "end_episode")
        names = {name: "values" if name == "upper" else name for name in adapter.declared}
        names |= {} if self.acts else {"policy": "policy"}
        for method in ("observe", *names.values(), *(["act"] if self.acts else [])):
            if not callable(getattr(agent, method, None)):
                raise UserCodeError(f"The agent made by {describe(adapter.function)} has no method {method}().")
        self.readers = tuple((name, as_table(getattr(agent, way), data.H, data.S)) for name, way in names.items())
        self.takes_flag = _takes_flag(agent.observe)
        self.tables = {name: np.array(getattr(agent, name), np.float64) for name in adapter.tables}

    def step(self, mode: int, data: Data, out: Outputs) -> None:
        is_over = data.episodes > self.episodes
        while self.delivered < data.step_count and not self.has_terminated and (is_over or mode != REPLAN):
            row = data.steps[self.delivered]
            h, s, a, following = int(row[0]), int(row[1]), int(row[2]), int(row[3])
            reward = None if self.adapter.access == "hidden" else float(data.step_rewards[self.delivered])
            if self.takes_flag:
                # Where rewards are hidden, a state that is never left may yet pay.
                terminated = self.adapter.access != "hidden" and bool(data.terminal[following])
                self.agent.observe(h, s, a, reward, following, terminated)
                self.has_terminated = terminated
            else:
                self.agent.observe(h, s, a, reward, following)
            self.delivered += 1
        if self.acts and mode == ACT:
            h, s = int(data.step_count), int(data.state)
            action = 0 if self.has_terminated else self.agent.act(h, s)
            if not isinstance(action, (int, np.integer)) or not 0 <= action < data.A:
                raise self.no_action(action, data)
            out.action = int(action)
        elif mode == REPLAN:
            if self.ends_episodes and is_over:
                self.agent.end_episode()
            self.episodes, self.delivered, self.has_terminated = data.episodes, 0, False
            for name, read in self.readers:
                store(name, read(), data, out)
            for table in self.adapter.tables:
                self.tables[table][:] = getattr(self.agent, table)
            if self.stops_at_its_bound:
                out.stop = out.error_bound <= data.epsilon / 2
            if self.adapter.access == "known" and not are_equal(self.rewards, data.rewards):
                out.altered_inputs = True

    def no_action(self, action: object, data: Data) -> UserCodeError:
        where = f"at stage {data.step_count}, state {data.state}"
        return UserCodeError(f"{describe(self.agent.act)} gave {action!r} {where}: not an action.")

    def source_of(self, output: str, data: Data) -> str:
        return traced(dict(self.readers)[output])[1]


def _parameters(method: Callable[..., Any]) -> list[tuple[str, bool]]:
    """Each positional parameter's name, and whether it is required."""
    function = getattr(method, "__func__", method)
    if isinstance(function, FunctionType) and not hasattr(function, "__wrapped__"):  # much quicker, at each start
        names = function.__code__.co_varnames[function is not method : function.__code__.co_argcount]
        return [(name, place < len(names) - len(function.__defaults__ or ())) for place, name in enumerate(names)]
    items = inspect.signature(method).parameters.values()
    return [(item.name, item.default is item.empty) for item in items if item.kind <= item.POSITIONAL_OR_KEYWORD]


def _takes_flag(observe: Callable[..., Any]) -> bool:
    return any(is_required or name in _FLAGS for name, is_required in _parameters(observe)[5:6])


def as_table(method: Callable[..., Any], H: int, S: int) -> Callable[[], Any]:
    """A function of nothing, from one of nothing, of the state, or of the stage and the state."""
    count = sum(is_required for _, is_required in _parameters(method))
    if count == 1:
        return lambda: _with_stage_axis(np.array([method(s) for s in range(S)], float))
    return (lambda: np.array([[method(h, s) for s in range(S)] for h in range(H)], float)) if count else method


def _with_stage_axis(table: np.ndarray) -> np.ndarray:
    return table[None] if table.ndim == 2 else table


def _inspect(adapter: Adapter) -> None:
    """Raise `AdapterError` if what the agent learns is not what it is shown."""
    problem = adapter.sample_problem(_TELLING_SIZES)
    try:
        driver, dry_run = adapter.play_dry_run(problem, 20)
        driver.in_python(driver.step, REPLAN, dry_run.data, dry_run.out)
        visits = getattr(vars(driver)["agent"], "visits", None)
        counted = np.asarray(visits(), float) if callable(visits) else None
    except AdapterError:
        raise
    except (Exception, SystemExit):  # it may be made for one model; a real run reports any fault
        return
    shown = dry_run.data.visits if counted is None or counted.ndim == 3 else dry_run.data.visits.sum(axis=0)
    if counted is not None and counted.shape != shown.shape:
        raise UserCodeError(f"{describe(visits)} must give (H, S, A) or (S, A) counts.")  # type: ignore[arg-type]
    for cell in np.argwhere(counted != shown).tolist() if counted is not None else ():
        pair = f"({'h, s, a' if shown.ndim == 3 else 's, a'}) = {tuple(cell)}"
        raise AdapterError(f"it was shown {shown[*cell]:g} visits to {pair}, and counted {counted[*cell]:g}.")  # type: ignore[index]
    try:
        usual, other_actions, other_outcomes = (_fed(adapter, *change) for change in ((0, 0), (1, 0), (0, 1)))
    except (Exception, SystemExit):
        return
    A = problem.sizes[2]
    one, other = [joined([array for array in held if A in array.shape]) for held in (usual, other_outcomes)]
    if np.array_equal(joined(usual), joined(other_actions), equal_nan=True) and not np.array_equal(one, other, True):
        raise AdapterError(
            f"{describe(vars(driver)['agent'].observe)} drops the action. The agent's tables change with each episode, "
            "and in the same way whichever action it is told was played."
        )


def _fed(adapter: Adapter, action: int, state: int) -> list[np.ndarray]:
    """All that an agent holds after some episodes with this action and this next state throughout."""
    dry_run = DryRun(adapter.sample_problem(_TELLING_SIZES), adapter.access)
    data, driver = dry_run.data, _Acting(adapter, dry_run.data)
    data.steps[:2], data.step_rewards[:2] = ((0, 0, action, state), (1, state, action, state)), 0.5
    for data.episodes in range(5):
        data.step_count = 2 if data.episodes else 0
        driver.in_python(driver.step, REPLAN, data, dry_run.out)
    return list(numbers_in(driver.agent))
