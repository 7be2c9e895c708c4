"""Reads a .json, .npz or .mat file that holds the user's own arrays under plain names."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from rfcheck.errors import InputError
from rfcheck.mdp import validation
from rfcheck.mdp.loaders.fields import field_of, match_fields
from rfcheck.mdp.loaders.gym import read_table
from rfcheck.mdp.loaders.layouts import is_list_of_matrices, read_arrays, read_horizon
from rfcheck.mdp.loaders.numerals import read_numeral
from rfcheck.mdp.parts import Origin, Parts

SPELLINGS = {
    "transitions": ("p", "transition", "kernel", "transitionmatrix", "transitionprobabilities"),
    "rewards": ("r", "reward", "rewardmatrix"),
    "horizon": ("h",),
    "layout": (),
    "start": ("s0", "startstate", "initialstate", "startdistribution", "initialstatedistribution", "initial", "mu0"),
    "terminal": ("terminals", "terminalstate", "terminalstates"),
    "state_names": ("states",),
    "action_names": ("actions",),
    "s_indices": (),
    "a_indices": (),
}


def read_plain(entries: Mapping[str, Any], origin: Origin, options: Mapping[str, Any]) -> Parts:
    """`options` are the caller's horizon, layout, start and terminal, which take the place of the file's."""
    if entries and all(map(str.isdecimal, entries)):  # json.dump(env.P)
        entries = {"P": entries}
    entries = rename_t(entries)
    labels, notes = match_fields(entries, SPELLINGS)
    given = {field: _unwrap(entries[label]) for field, label in labels.items() if entries[label] is not None}
    if "transitions" not in given:
        found = ", ".join(map(repr, list(entries)[:10])) or "nothing"
        raise InputError(f"There is no entry named 'transitions' or 'P'. The file holds {found}.")
    if not isinstance(layout := given.get("layout", options.get("layout", "")), str):
        raise InputError(f"layout must be a text such as 'sas', not {layout!r}.")
    if options.get("layout", layout) != layout:
        raise InputError(f"The file names the layout {layout!r}, not {options['layout']!r}.")
    given |= options
    states, actions = (_read_names(field, given.get(field)) for field in ("state_names", "action_names"))
    origin = replace(origin, notes=origin.notes + notes, state_names=states, action_names=actions)
    start = given.get("start", 0)
    start = _read_numbers("start", start) if isinstance(start, list) else start
    if isinstance(given["transitions"], Mapping):
        return _read_gymnasium_table(given, start, origin)
    P, R = (_read_numbers(field, given.get(field)) for field in ("transitions", "rewards"))
    # Only one layout has four axes, and only MATLAB holds a cell array of matrices.
    layout = layout or ("ssa" if is_list_of_matrices(P) else "hsas" if np.ndim(P) == 4 else None)
    indices = given.get("s_indices"), given.get("a_indices")
    return read_arrays(P, R, given.get("horizon"), layout, start, origin, indices, given.get("terminal"))


def rename_t(entries: Mapping[str, Any]) -> dict[str, Any]:
    """T holds the transitions where nothing else does. Beside P it is more likely a number of steps."""
    has_transitions = any(field_of(name, SPELLINGS) == "transitions" for name in entries)
    return {"P" if name == "T" and not has_transitions else name: value for name, value in entries.items()}


def _read_gymnasium_table(given: Mapping[str, Any], start: Any, origin: Origin) -> Parts:
    for field in sorted(given.keys() & {"rewards", "layout", "s_indices", "a_indices"}):
        raise InputError(f"{field} does not go with a table of (probability, next state, reward, terminated).")
    if "start" not in given:
        origin = origin.note("The start is taken to be state 0. The option start= names another.")
    H = read_horizon(given.get("horizon"))
    return read_table(given["transitions"], H, start, origin, terminal=given.get("terminal"))


def _unwrap(value: Any) -> Any:
    """NumPy saves a number or a text as an array."""
    return value.tolist() if isinstance(value, np.ndarray) and (value.ndim == 0 or value.dtype.kind == "U") else value


def _read_names(field: str, values: Any) -> tuple[str, ...] | None:
    names = validation.as_list(values)
    if not names or (len(names) == 1 and isinstance(names[0], Real)):  # a count, which the shapes give too
        return None
    labels = tuple(f"{name:.15g}" if isinstance(name, Real) else str(name) for name in names)
    if len(set(labels)) < len(labels):
        raise InputError(f"{field} holds a name twice.")
    return labels


def _read_numbers(name: str, values: Any) -> Any:
    """Nested lists as an array. JSON has no fractions, percentages or infinity, so these may come as texts."""
    if not isinstance(values, list):
        return values
    try:
        array = np.asarray(values)
    except ValueError:
        return validation.numbers(name, values)  # which says what is wrong
    if array.dtype.kind != "U":
        return validation.numbers(name, array)
    numbers = {}
    for text in np.unique(array).tolist():
        try:
            numbers[text] = read_numeral(text).value
        except ValueError as error:
            raise InputError(f"In {name}, {text!r} {error}.") from None
    return np.vectorize(numbers.get, [float])(array)
