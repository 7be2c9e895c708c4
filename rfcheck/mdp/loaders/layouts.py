"""Reads transitions and rewards from dense or scipy-sparse arrays in a named layout."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rfcheck.arrays import Floats, Ints
from rfcheck.errors import InputError, unknown, whole_number
from rfcheck.mdp import validation
from rfcheck.mdp.limits import MOST_CELLS, check_size, check_transitions
from rfcheck.mdp.loaders.table import TransitionTable, assemble
from rfcheck.mdp.parts import Origin, Parts

LAYOUTS = {
    "sas": "(S, A, S) or (S·A, S)",
    "ass": "(A, S, S) or (A·S, S)",
    "ssa": "(S, S, A)",
    "hsas": "(H, S, A, S)",
}
Indices = tuple[ArrayLike | None, ArrayLike | None]
Pairs = tuple[Ints, Ints]  # the state and the action of each row of a matrix


class _Nonzeros(NamedTuple):
    """An array as its shape, the rising flat positions of its stored entries, and their values."""

    shape: tuple[int, ...]
    positions: Ints
    values: Floats

    def at(self, positions: Ints) -> Floats:
        slots = np.searchsorted(self.positions, positions)
        return np.where(np.append(self.positions, -1)[slots] == positions, np.append(self.values, 0.0)[slots], 0.0)

    def dense(self) -> Floats:
        return self.at(np.arange(prod(self.shape))).reshape(self.shape)

    def actions_first(self) -> "_Nonzeros":
        """(S, S, A) as (A, S, S)."""
        S, following, A = self.shape
        positions = self.positions % A * (S * following) + self.positions // A
        order = np.argsort(positions)
        return _Nonzeros((A, S, following), positions[order], self.values[order])


def read_arrays(
    P: Any,
    R: Any,
    horizon: int | None,
    layout: str | None,
    start: ArrayLike,
    origin: Origin,
    indices: Indices,
    terminal: object,
) -> Parts:
    def read(layout: str) -> Parts:
        table = _tabulate(P, R, layout, indices, origin)
        return assemble(table, read_horizon(horizon, layout, table.shape[0]), start, terminal)

    layout = _known(layout)
    try:
        return read(layout)
    except InputError as error:
        for other in LAYOUTS:
            with suppress(InputError):
                if other != layout and read(other):
                    break
        else:
            raise
        raise InputError(f"{error} The arrays do make a model with layout={other}: {LAYOUTS[other]}.") from None


def _tabulate(P: Any, R: Any, layout: str, indices: Indices, origin: Origin) -> TransitionTable:
    P, R = _unmask(P, 0.0), _unmask(R, -np.inf)
    transitions, rewards = _nonzeros("P", P), None if R is None else _nonzeros("R", R)
    if layout == "ssa":
        layout, (transitions, rewards) = "ass", _from_ssa(transitions, rewards, P, R)
    pairs = _listed_pairs(*indices, layout, transitions.shape)
    stages, S, A = shape = _sizes(transitions.shape, layout, pairs)
    check_size(stages, S, A)
    validation.names(origin, S, A)
    model_rows = _model_rows(shape, layout, pairs)
    given_rows, states = np.divmod(transitions.positions, S)
    forbidden = np.bincount(model_rows, minlength=prod(shape)).reshape(shape) == 0
    table = TransitionTable(shape, model_rows[given_rows], states, transitions.values, origin, forbidden=forbidden)
    if rewards is None:
        return table
    if rewards.shape != transitions.shape or rewards.shape == (S, A):
        return replace(table, pair_rewards=_pair_rewards(rewards, transitions.shape, shape, model_rows))
    # An empty row has no entry to carry its −∞.
    forbidden.flat[model_rows[np.setdiff1d(rewards.positions[rewards.values == -np.inf] // S, given_rows)]] = True
    return replace(table, rewards=rewards.at(transitions.positions))


def _unmask(array: Any, blank: float) -> Any:
    """What lies under a mask is no part of the model: a masked reward forbids its action."""
    return np.ma.filled(array.astype(float), blank) if isinstance(array, np.ma.MaskedArray) else array


def _from_ssa(transitions: _Nonzeros, rewards: _Nonzeros | None, P: Any, R: Any) -> tuple[_Nonzeros, _Nonzeros | None]:
    """Both in the layout "ass". MATLAB drops a last axis of length 1, and a list has a matrix for each action."""
    shape = transitions.shape
    if not is_list_of_matrices(P):
        if len(shape) not in (2, 3) or shape[0] != shape[1] or 0 in shape:
            raise InputError(f"In the layout 'ssa' the transitions must have shape (S, S, A), not {shape}.")
        transitions = transitions._replace(shape=(*shape, 1)[:3]).actions_first()
    is_one_page = rewards is not None and (1, *rewards.shape) == transitions.shape
    if rewards is not None and not is_list_of_matrices(R) and (len(rewards.shape) == 3 or is_one_page):
        rewards = rewards._replace(shape=(*rewards.shape, 1)[:3]).actions_first()
    return transitions, rewards


def _known(layout: str | None) -> str:
    if layout is None:
        choices = "; ".join(f"layout={name} for {shape}" for name, shape in LAYOUTS.items())
        raise InputError(f"Name the order of the transitions' axes, since shapes cannot tell it: {choices}.")
    if not isinstance(layout, str) or layout.strip().lower() not in LAYOUTS:
        raise unknown("layout", layout, LAYOUTS)
    return layout.strip().lower()


def read_horizon(horizon: int | None, layout: str = "sas", stages: int = 1) -> int:
    if horizon is None and layout != "hsas":
        raise InputError("The model needs a horizon: give --horizon, or horizon= in Python.")
    H = stages if horizon is None else whole_number("horizon", horizon)
    if stages not in (1, H):
        raise InputError(f"The transitions have {stages} stages, but the horizon is {H}.")
    return H


def _nonzeros(name: str, array: Any) -> _Nonzeros:
    if _is_sparse(array):
        return _sparse_nonzeros(name, array)
    if is_list_of_matrices(array):
        return _stack(name, [_nonzeros(name, matrix) for matrix in array])
    dense = validation.numbers(name, array)
    check_transitions(dense.size, name)
    positions = np.flatnonzero(dense)
    return _Nonzeros(dense.shape, positions, dense.ravel()[positions])


def _is_sparse(array: Any) -> bool:
    return hasattr(array, "tocoo")  # asking SciPy would import it for every model


def is_list_of_matrices(array: Any) -> bool:
    if isinstance(array, np.ndarray):
        return array.dtype == object and array.ndim == 1 and len(array) > 0
    return isinstance(array, Sequence) and any(map(_is_sparse, array))


def _sparse_nonzeros(name: str, array: Any) -> _Nonzeros:
    check_transitions(array.nnz, name)
    if prod(array.shape) >= 2**62:
        raise InputError(f"{name} has shape {array.shape}, far past the size limits.")
    entries = array.tocoo()
    positions, slots = np.unique(np.ravel_multi_index(entries.coords, entries.shape), return_inverse=True)
    values = np.bincount(slots, validation.numbers(name, entries.data), len(positions)).astype(np.float64)
    return _Nonzeros(tuple(map(int, entries.shape)), positions, values)


def _stack(name: str, parts: list[_Nonzeros]) -> _Nonzeros:
    shape = parts[0].shape
    for index, part in enumerate(parts):
        if part.shape != shape:
            raise InputError(f"{name}[{index}] has shape {part.shape}, but {name}[0] has {shape}.")
    positions = np.concatenate([part.positions + index * prod(shape) for index, part in enumerate(parts)])
    return _Nonzeros((len(parts), *shape), positions, np.concatenate([part.values for part in parts]))


def _listed_pairs(
    states: ArrayLike | None, actions: ArrayLike | None, layout: str, shape: tuple[int, ...]
) -> Pairs | None:
    if states is None and actions is None:
        return None
    if states is None or actions is None or layout != "sas" or len(shape) != 2:
        raise InputError('s_indices and a_indices go together, with layout="sas" and P of shape (pairs, S).')
    pairs = validation.indices("s_indices", states, shape[1]), validation.indices("a_indices", actions, MOST_CELLS)
    if any(index.shape != shape[:1] for index in pairs):
        raise InputError(f"s_indices and a_indices must each have one entry for each of P's {shape[0]} rows.")
    return pairs


def _sizes(shape: tuple[int, ...], layout: str, pairs: Pairs | None) -> tuple[int, int, int]:
    """(stages, S, A)."""
    match layout, shape:
        case _ if 0 in shape:
            pass
        case "sas", (_, S) if pairs is not None:
            return 1, S, int(pairs[1].max()) + 1
        case "sas" | "ass", (rows, S) if rows % S == 0:
            return 1, S, rows // S
        case ("sas", (S, A, following)) | ("ass", (A, S, following)) if following == S:
            return 1, S, A
        case "hsas", (H, S, A, following) if following == S:
            return H, S, A
    raise InputError(f"In the layout {layout!r} the transitions must have shape {LAYOUTS[layout]}, not {shape}.")


def _model_rows(shape: tuple[int, int, int], layout: str, pairs: Pairs | None) -> Ints:
    """For each row of P, in P's own order, its row in the model."""
    _, S, A = shape
    if pairs is None:
        rows = np.arange(prod(shape))
        return rows.reshape(S, A).T.ravel() if layout == "ass" else rows
    rows = pairs[0] * A + pairs[1]
    for row in np.flatnonzero(np.bincount(rows) > 1)[:1]:
        raise InputError(f"State {row // A}, action {row % A} is listed more than once.")
    return rows


def _pair_rewards(rewards: _Nonzeros, given: tuple[int, ...], shape: tuple[int, int, int], model_rows: Ints) -> Floats:
    _, S, A = shape
    if rewards.shape in ((S, A), (S, A, 1)) or (len(given) == 4 and rewards.shape == shape):
        return rewards.dense().reshape(-1, S, A)
    size = prod(rewards.shape)
    vector = size if rewards.shape in ((size,), (size, 1), (1, size)) else None
    if len(given) == 2 and vector == given[0]:
        table = np.zeros(shape)
        table.flat[model_rows] = rewards.dense().ravel()
        return table
    if vector == S:
        return np.repeat(rewards.dense(), A).reshape(1, S, A)
    others = {2: f"{given[:1]} or {given}", 3: f"{given}", 4: f"{shape} or {given}"}[len(given)]
    is_staged = len(given) < 4 and rewards.shape[1:] == (S, A)
    raise InputError(
        f"The rewards must have shape (S, A) = {(S, A)}, (S,) or {others}, not {rewards.shape}."
        + (" Rewards that differ by stage need layout=hsas, with P broadcast to (H, S, A, S)." if is_staged else "")
    )
