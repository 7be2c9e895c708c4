"""Turns the pieces of a model into their stored, read-only form, or says what is wrong with them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rfcheck import tolerances
from rfcheck.arrays import Floats, Ints
from rfcheck.errors import InputError, unknown, whole_number
from rfcheck.mdp.limits import check_transitions
from rfcheck.mdp.parts import Origin
from rfcheck.mdp.successors import Successors, entry_rows, from_dense


def numbers(name: str, values: ArrayLike) -> Floats:
    """`values` as an array of floats."""
    try:
        array = np.asarray(values)
        if array.dtype.kind == "c":
            raise TypeError("these are complex")
        if array.dtype.kind == "U":  # the error then quotes the text as the user wrote it
            array = array.astype(object)
        if array.dtype != np.float64 and array.ndim and 0 in array.strides:  # a broadcast view stays one
            first = tuple(slice(None if stride else 1) for stride in array.strides)
            return np.broadcast_to(array[first].astype(np.float64), array.shape)
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be a rectangular array of numbers: {error}") from None


def indices(name: str, values: ArrayLike, count: int) -> Ints:
    """`values` as a list of whole numbers below `count`."""
    array = numbers(name, values)
    if array.ndim != 1:
        raise InputError(f"{name} must have one axis, not shape {array.shape}.")
    if len(bad := np.flatnonzero((array != np.floor(array)) | (array < 0) | (array >= count))):
        raise InputError(f"{name}[{bad[0]}] is {array[bad[0]]:g}, not a whole number from 0 to {count - 1}.")
    return array.astype(np.int64)


def names(origin: Origin, S: int, A: int) -> None:
    """Refuse names that do not match the states or the actions in number."""
    for kind, given, count in (("state", origin.state_names, S), ("action", origin.action_names, A)):
        if given is not None and len(given) != count:
            raise InputError(f"There are {len(given)} {kind} names for {count} {kind}s.")


def state_index(what: str, value: Any, names: tuple[str, ...] | None) -> Any:
    """The index of a state that is given by its name; any other value as it is."""
    if not isinstance(value, str):
        return value
    if names is None:
        return int(value) if value.isdecimal() else value
    if value not in names:
        raise unknown(what, value, names[:50])
    return names.index(value)


def as_list(value: Any) -> list[Any]:
    """None, one item or a collection, as a list."""
    is_collection = isinstance(value, Iterable) and not isinstance(value, str) and getattr(value, "ndim", 1) > 0
    return list(value) if is_collection else [] if value is None else [value]


def state_set(what: str, value: Any, S: int, names: tuple[str, ...] | None) -> NDArray[np.bool_]:
    """(S,): a mask from a state, from a collection of states or names, or from a flag for each state."""
    is_from_where = isinstance(value, tuple) and len(value) == 1 and np.ndim(value[0]) == 1
    states = as_list(value[0] if is_from_where else value)
    if not any(isinstance(state, bool | np.bool_) for state in states):
        listed = indices(what, [state_index(f"{what} state", state, names) for state in states], S)
        if len(listed) == S > 2 and set(states) <= {0, 1}:  # as a list, it would name a state twice
            return listed == 1
        return np.bincount(listed, minlength=S) > 0
    if len(states) != S:
        raise InputError(f"{what} has {len(states)} booleans for {S} states.")
    return np.array(states, bool)


def frozen(values: NDArray) -> NDArray:
    """A contiguous, read-only copy."""
    copy = np.array(values, order="C")
    copy.flags.writeable = False
    return copy


def dense_transitions(transitions: ArrayLike, name: str = "transitions") -> tuple[Successors, int]:
    """The lists and the horizon of an (H, S, A, S) table."""
    table = numbers(name, transitions)
    if table.ndim != 4 or table.shape[1] != table.shape[3] or 0 in table.shape:
        raise InputError(f"{name} must have shape (H, S, A, S), each at least 1, not {table.shape}.")
    check_transitions(table[0].size if table.strides[0] == 0 else table.size, name)
    return from_dense(_once_if_constant(table)), len(table)


def model_lists(lists: Successors, H: int) -> Successors:
    """Lists whose rows are distributions. Rows off by float32 rounding are renormalised."""
    if lists.stages not in (1, H):
        raise InputError(f"The transitions have {lists.stages} stages, but the horizon is {H}.")
    lists = _one_stage_if_constant(lists)
    rows, weights = entry_rows(lists), lists.probabilities
    bad = np.flatnonzero(~(weights >= 0) | np.isinf(weights))
    if len(bad):
        where = _describe_row(lists, rows[bad[0]])
        raise InputError(f"{where} has probability {weights[bad[0]]:g} for next state {lists.states[bad[0]]}.")
    totals = np.bincount(rows, weights, minlength=len(lists.offsets) - 1)
    bad = np.flatnonzero(np.abs(totals - 1) > tolerances.ROW_SUM)
    if len(bad):
        raise InputError(f"{_describe_row(lists, bad[0])} sums to {totals[bad[0]]:.9g}, not 1.")
    weights = weights / _divisors(totals, np.diff(lists.offsets))[rows]
    sizes = int(lists.stages), int(lists.S), int(lists.A)
    return Successors(frozen(lists.offsets), frozen(lists.states), frozen(weights), *sizes)


def rewards(values: ArrayLike, H: int, S: int, A: int) -> Floats:
    """Rewards of shape (1, S, A) if all stages agree, else (H, S, A)."""
    table = numbers("rewards", values)
    if table.shape not in ((H, S, A), (1, S, A), (S, A)):
        raise InputError(f"rewards must have shape (H, S, A) = {(H, S, A)} or (S, A), not {table.shape}.")
    table = _once_if_constant(table.reshape(-1, S, A))
    bad = np.argwhere(~((table >= 0) & (table <= 1)))
    if len(bad):
        h, s, a = bad[0]
        raise InputError(f"The reward at stage {h}, state {s}, action {a} is {table[h, s, a]:g}, outside [0, 1].")
    return frozen(table)


def start(value: ArrayLike, S: int) -> Floats:
    """The distribution of the first state."""
    law = numbers("start", value)
    if law.ndim == 0:
        state = whole_number("start", np.asarray(value).item(), 0, S - 1)
        return frozen(np.where(np.arange(S) == state, 1.0, 0.0))
    if law.shape != (S,) or not (law >= 0).all() or abs(law.sum() - 1) > tolerances.ROW_SUM:
        raise InputError(f"start must be a state or a distribution over {S} states, not {np.array2string(law)}.")
    return frozen(law / _divisors(law.sum(), S))


def _divisors(totals: ArrayLike, terms: ArrayLike) -> Floats:
    # A row that is right up to its own rounding stays as it is, so that saving and loading changes no bit.
    return np.where(np.abs(np.subtract(totals, 1)) <= np.multiply(terms, 2 * np.finfo(float).eps), 1.0, totals)


def _once_if_constant(table: NDArray) -> NDArray:
    return table[:1] if table.strides[0] == 0 or (table == table[0]).all() else table


def _one_stage_if_constant(lists: Successors) -> Successors:
    stages, pairs = lists.stages, lists.S * lists.A
    parts = np.diff(lists.offsets), lists.states, lists.probabilities
    if stages == 1 or any(len(part) % stages or len(_once_if_constant(part.reshape(stages, -1))) > 1 for part in parts):
        return lists
    end = lists.offsets[pairs]
    return Successors(lists.offsets[: pairs + 1], lists.states[:end], lists.probabilities[:end], 1, lists.S, lists.A)


def _describe_row(lists: Successors, row: int) -> str:
    return f"The transition row of {Origin().describe(row, lists[3:])}"
