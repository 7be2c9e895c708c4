"""Reads a table as gymnasium holds it: P[state][action] lists (probability, next state, reward, terminated)."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from inspect import getattr_static
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rfcheck.errors import InputError, whole_number
from rfcheck.mdp import validation
from rfcheck.mdp.limits import MOST_CELLS, check_size
from rfcheck.mdp.loaders.table import TransitionTable, assemble
from rfcheck.mdp.parts import Origin, Parts
from rfcheck.mdp.spec_options import format_options

# Any other wrapper may change observations, actions or rewards, which the table would not show.
_TRANSPARENT_WRAPPERS = {
    "HumanRendering",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "TimeLimit",
}


def read_environment(env_or_id: Any, horizon: int, start: ArrayLike | None, options: Mapping[str, object]) -> Parts:
    H = whole_number("horizon", horizon)
    if isinstance(env_or_id, str):
        name = ",".join(filter(None, [f"gym:{env_or_id}", format_options(options)]))
        with closing(_make(env_or_id, options)) as env:
            return _read(env, name, H, start)
    if options:
        raise InputError(f"Options such as {next(iter(options))} go with an environment's id, not with an environment.")
    if isinstance(env_or_id, Mapping | list):
        if start is None:
            raise InputError("A table alone has no start. Pass start=, a state or a distribution.")
        return read_table(env_or_id, H, start, Origin())
    spec = getattr(env_or_id, "spec", None)
    return _read(env_or_id, spec.id if spec else type(getattr(env_or_id, "unwrapped", env_or_id)).__name__, H, start)


def read_table(
    P: Any, H: int, start: ArrayLike, origin: Origin, sizes: tuple[int, int] | None = None, terminal: object = None
) -> Parts:
    """An action that its state does not list is forbidden. `sizes` are (S, A), by default the least that fit."""
    outcomes = {(s, a): listed for s, actions in _items(P, "P") for a, listed in _items(actions, f"P[{s}]")}
    entries = [entry for pair, listed in outcomes.items() for entry in _read_entries(*pair, listed)]
    columns = np.array(entries, float).reshape(-1, 6).T
    (sources, actions, targets), (weights, rewards, ends) = columns[:3].astype(np.int64), columns[3:]
    S, A = sizes or (int(columns[[0, 2]].max(initial=0)) + 1, int(actions.max(initial=0)) + 1)
    check_size(H, S, A)
    validation.names(origin, S, A)
    for entry in np.flatnonzero((np.maximum(sources, targets) >= S) | (actions >= A))[:1]:
        where = f"P[{sources[entry]}][{actions[entry]}], with the next state {targets[entry]},"
        raise InputError(f"{where} lies outside the spaces, of {S} states and {A} actions.")
    rows = sources * A + actions
    forbidden = np.bincount(rows, minlength=S * A).reshape(1, S, A) == 0
    table = TransitionTable((1, S, A), rows, targets, weights, origin, rewards, ends=ends != 0, forbidden=forbidden)
    return assemble(table, H, start, terminal)


def _make(id: str, options: Mapping[str, Any]) -> Any:
    if ":" in id:
        raise InputError(f"The id {id!r} would import a module. Make the environment yourself, and pass that.")
    try:
        import gymnasium
    except ImportError:
        raise InputError('An environment needs gymnasium. In a clone of rfcheck, run: pip install ".[gym]"') from None
    try:
        return gymnasium.make(id, **options)
    except Exception as error:  # an environment's constructor may raise anything on a bad option
        raise InputError(f"gymnasium cannot make {id!r}: {type(error).__name__}: {error}") from error


def _read(env: Any, name: str, H: int, start: ArrayLike | None) -> Parts:
    holder = _find_table(env, name)
    has_spaces = hasattr(holder, "observation_space") and hasattr(holder, "action_space")
    sizes = (_count(holder, "observation_space", name), _count(holder, "action_space", name)) if has_spaces else None
    start = _find_start(env, name) if start is None else start
    return read_table(holder.P, H, start, Origin(name, _time_limit_notes(env, H)), sizes)


def _layers(env: Any) -> Iterator[Any]:
    """The wrappers from the outside in, then the environment."""
    while env is not getattr(env, "unwrapped", env):
        yield env
        env = env.env
    yield env


def _has_own(layer: Any, attribute: str) -> bool:
    """The wrappers of old versions forward what they lack, so `hasattr` would not tell."""
    return getattr_static(layer, attribute, None) is not None


def _overrides(layer: Any, method: str) -> bool:
    """Whether the object or its class replaces a working method, for which the table may have been written."""
    owners = [layer, *(kind for kind in type(layer).__mro__ if kind.__module__ not in ("gymnasium.core", "gym.core"))]
    found = [vars(owner)[method] for owner in owners if method in getattr(owner, "__dict__", ())]
    return sum(not getattr(function, "__isabstractmethod__", False) for function in found) > 1


def _find_table(env: Any, name: str) -> Any:
    """The outermost layer with a table, if that table is what `step` does."""
    layers = list(_layers(env))
    if not any(_has_own(layer, "P") for layer in layers):
        raise InputError(f"{name} has no transition table `P`, as FrozenLake, CliffWalking and Taxi have.")
    holder = next(x for x in layers if _has_own(x, "P") or type(x).__name__ not in _TRANSPARENT_WRAPPERS)
    if not _has_own(holder, "P"):
        raise InputError(
            f"{name}: under the wrapper {type(holder).__name__} the table may not be what `step` does. "
            "Pass env.unwrapped to read the table alone."
        )
    if _overrides(holder, "step"):
        raise InputError(
            f"{name}: {type(holder).__name__} overrides `step`, so the table may not be what that does. "
            "Pass env.unwrapped.P and start= to read the table alone."
        )
    if getattr(layers[-1], "fickle_passenger", False):
        raise InputError(f"{name}: with fickle_passenger the table is not what `step` does, so it cannot be read.")
    return holder


def _find_start(env: Any, name: str) -> Any:
    for layer in _layers(env):
        if _overrides(layer, "reset"):
            raise InputError(
                f"{name}: {type(layer).__name__} overrides `reset`. Pass start=, a state or a distribution."
            )
        for attribute in ("initial_state_distrib", "isd"):
            if _has_own(layer, attribute):
                return getattr(layer, attribute)
        changes_states = _has_own(layer, "observation") or "reset" in vars(type(layer))
        if changes_states and type(layer).__name__ not in _TRANSPARENT_WRAPPERS:  # the start inside is not its own
            break
    raise InputError(f"{name} has no `initial_state_distrib` or `isd`. Pass start=, a state or a distribution.")


def _count(core: Any, attribute: str, name: str) -> int:
    space = getattr(core, attribute, None)
    if getattr(space, "shape", ()) != () or getattr(space, "start", 0) != 0 or not hasattr(space, "n"):
        raise InputError(f"{name}: the {attribute} must be Discrete and start at 0, not {space}.")
    return whole_number(f"The size of the {attribute}", getattr(space, "n", None))


def _items(container: Any, name: str) -> Iterator[tuple[int, Any]]:
    """A dict or a list, by its indices. JSON turns those of a dict into texts."""
    if not isinstance(container, Mapping | list | tuple | np.ndarray):
        raise InputError(f"{name} must be a dict or a list, not {type(container).__name__}.")
    for key, value in container.items() if isinstance(container, Mapping) else enumerate(container):
        index = int(key) if isinstance(key, str) and key.isdecimal() else key
        yield whole_number(f"A key of {name}", index, 0, MOST_CELLS), value


def _read_entries(s: int, a: int, outcomes: Any) -> Iterator[tuple[int, int, int, float, float, bool]]:
    try:
        for probability, state, reward, terminated, *_ in outcomes:  # some add `truncated`, which the horizon decides
            state = whole_number("the next state", state, 0, MOST_CELLS)
            yield s, a, state, float(probability), float(reward), bool(terminated)
    except (TypeError, ValueError) as error:
        raise InputError(f"P[{s}][{a}] must list (probability, next state, reward, terminated): {error}") from None


def _time_limit_notes(env: Any, H: int) -> tuple[str, ...]:
    limit = min(
        (layer._max_episode_steps for layer in _layers(env) if _has_own(layer, "_max_episode_steps")), default=H
    )
    if limit >= H:
        return ()
    return (f"The environment's own time limit of {limit} steps is ignored: episodes last H = {H}.",)
