"""A table of transitions in the user's own terms, and the steps that make it a model. Loaders share these."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import prod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rfcheck import tolerances
from rfcheck.arrays import Floats, Ints
from rfcheck.errors import InputError
from rfcheck.mdp import validation
from rfcheck.mdp.limits import check_size
from rfcheck.mdp.loaders.rounding import is_rounded
from rfcheck.mdp.parts import Origin, Parts
from rfcheck.mdp.successors import from_entries

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class TransitionTable:
    """Entry i leads from row rows[i] = (stage·S + s)·A + a to states[i]. Entries may repeat, or have probability 0."""

    shape: tuple[int, int, int]  # (stages, S, A)
    rows: Ints
    states: Ints
    probabilities: Floats
    origin: Origin
    rewards: Floats | None = None  # of each entry
    pair_rewards: Floats | None = None  # in their place: (1 or stages, S, A)
    ends: Mask | bool = False  # whether the entry ends the episode
    forbidden: Mask | bool = False  # (stages, S, A), beside the pairs whose reward is −∞
    decimals: Ints | int = 0  # how many each probability was written with, where that is known
    locate: Callable[[Ints], str] = lambda entries: ""  # a prefix that says where in a file some entries stand

    def sum_rows(self, weights: ArrayLike) -> Floats:
        return np.bincount(self.rows, weights, prod(self.shape)).astype(np.float64).reshape(self.shape)

    def per_entry(self, values: NDArray) -> NDArray:
        """What an array over (stages, S, A) holds for each entry's row."""
        return np.broadcast_to(values, self.shape).ravel()[self.rows]

    def blame(self, rows: Mask, what: str, fault: Callable[[int], str]) -> None:
        """Raise an error about the first of these rows, if there is any."""
        for row in np.flatnonzero(rows)[:1]:
            where = self.locate(np.flatnonzero(self.rows == row))
            raise InputError(f"{where}The {what} of {self.origin.describe(row, self.shape)} {fault(row)}")

    def note(self, text: str) -> Self:
        return replace(self, origin=self.origin.note(text))


def assemble(table: TransitionTable, H: int, start: ArrayLike, terminal: object = None) -> Parts:
    """The model of a table. The episode ends after a step from any of the states in `terminal`."""
    _, S, A = table.shape
    check_size(H, S, A, len(table.rows))
    table, law = _read_start(table, start)
    last = validation.state_set("terminal", terminal, S, table.origin.state_names)[:, None]
    filled = table.sum_rows(table.probabilities != 0) > 0
    forbidden = _find_forbidden(table, filled)
    actionless = (forbidden | ~filled).all(axis=2, keepdims=True)
    _check_never_entered(table, actionless & ~last, forbidden | last, law)
    # The row of a terminal state is read only to weigh rewards on its transitions.
    table = _renormalise(table, ~(forbidden | actionless | (last & (~filled | (table.rewards is None)))))
    copied = np.where(forbidden, np.argmax(~forbidden, axis=2)[..., None], np.arange(A))
    rewards = _mean_rewards(table, copied, (actionless & ~last) | forbidden.all(axis=2, keepdims=True))
    if (unused := actionless & ~last).any():
        count = unused.any(axis=0).sum()
        table = table.note(f"States with no rows, where no episode goes on, absorb and pay 0: {count} of them.")
    if (replaced := forbidden & ~actionless).any():
        example = table.origin.describe(int(np.argmax(replaced)), table.shape)
        table = table.note(f"Forbidden actions copy their state's first allowed one: {replaced.sum()}, as {example}.")
    table = _copy_rows(_add_loops(table, np.broadcast_to(actionless | last, table.shape)), copied)
    if (leaking := _find_leaks(table, rewards)).any():
        table, law = _add_sink(table, leaking), np.append(law, 0.0)
        rewards = None if rewards is None else np.pad(rewards, ((0, 0), (0, 1), (0, 0)))
    rewards, origin = (None, table.origin) if rewards is None else _rescale(rewards, table.origin, H)
    return Parts(from_entries(table.rows, table.states, table.probabilities, table.shape), H, rewards, law, origin)


def _read_start(table: TransitionTable, start: ArrayLike) -> tuple[TransitionTable, Floats]:
    start = validation.state_index("start state", start, table.origin.state_names)
    law = validation.numbers("start", start)
    is_off = law.ndim == 1 and (law >= 0).all() and tolerances.ROW_SUM < abs(law.sum() - 1) < 1
    if is_off and is_rounded(np.zeros(len(law), np.int64), law)[0]:
        table, start = table.note(f"The start's probabilities sum to {law.sum():.9g}: renormalised."), law / law.sum()
    return table, validation.start(start, table.shape[1])


def _find_forbidden(table: TransitionTable, filled: Mask) -> Mask:
    found = np.broadcast_to(table.forbidden, table.shape)
    if table.rewards is not None:
        counts = (table.probabilities != 0) | ~table.per_entry(filled)
        return found | (table.sum_rows(counts & (table.rewards == -np.inf)) > 0)
    return found if table.pair_rewards is None else found | (table.pair_rewards == -np.inf)


def _check_never_entered(table: TransitionTable, actionless: Mask, unread: Mask, law: Floats) -> None:
    """Refuse a state with no action, at a stage at which an episode can go on in it."""
    stages, S, A = table.shape
    stage = table.rows // (S * A) + (stages > 1)
    goes_on = (table.probabilities != 0) & ~(table.ends | table.per_entry(unread)) & (stage < stages)
    entries = np.flatnonzero(goes_on & actionless[stage % stages, table.states, 0])[:1]
    if len(states := table.states[entries] if len(entries) else np.flatnonzero(actionless[0, :, 0] & (law > 0))):
        name, when = table.origin.state(states[0]), f" at stage {stage[entries[0]]}" if stage[entries].any() else ""
        advice = "Add them, or list the state in terminal= if episodes end there."
        raise InputError(
            f"{table.locate(entries)}The {'next' if len(entries) else 'start'} state {name} has no rows of its own"
            f"{when}, or only forbidden ones. {'A row that begins with # is a comment.' if '#' in name[:2] else advice}"
        )


def _renormalise(table: TransitionTable, read: Mask) -> TransitionTable:
    """The table in which the rows that are read are distributions, and the others are empty."""
    weights = np.where(table.per_entry(read), table.probabilities, 0.0)
    for entry in np.flatnonzero(~(weights >= 0) | np.isinf(weights))[:1]:
        raise InputError(
            f"{table.locate(np.array([entry]))}The transition row of "
            f"{table.origin.describe(table.rows[entry], table.shape)} has probability {weights[entry]:g} "
            f"for next state {table.origin.state(table.states[entry])}."
        )
    totals = table.sum_rows(weights)
    advice = "is missing or all 0. If the state lacks that action, give the pair a reward of -inf."
    if names := table.origin.action_names:  # which shows a misspelt one
        advice += f" The actions are {', '.join(map(repr, names[:10]))}{', …' if len(names) > 10 else ''}."
    table.blame(read & (totals == 0), "transition row", lambda row: advice)
    if (off := read & (np.abs(totals - 1) > tolerances.ROW_SUM)).any():
        chosen, faulty = table.per_entry(off), off.copy()
        rows = np.unique(table.rows[chosen], return_inverse=True)[1]
        faulty[off] = ~is_rounded(rows, weights[chosen], np.broadcast_to(table.decimals, chosen.shape)[chosen])
        table.blame(faulty, "transition row", lambda row: f"sums to {totals.flat[row]:.9g}, not 1, beyond rounding.")
        weights = weights / table.per_entry(np.where(off, totals, 1.0))
        miss = np.abs(totals[off] - 1).max()
        table = table.note(f"Rows of rounded probabilities were renormalised: {off.sum()}, off by at most {miss:.2g}.")
    return replace(table, probabilities=weights)


def _mean_rewards(table: TransitionTable, copied: Ints, unpaid: Mask) -> Floats | None:
    means = table.pair_rewards
    if table.rewards is not None:
        with np.errstate(over="ignore"):
            weighted = table.probabilities * np.where(table.probabilities > 0, table.rewards, 0.0)
        totals = table.sum_rows(table.probabilities)
        means = table.sum_rows(weighted) / np.where(totals > 0, totals, 1.0)
    if means is None:
        return None
    rewards = np.where(unpaid, 0.0, np.take_along_axis(np.broadcast_to(means, table.shape), copied, 2))
    is_own = copied == np.arange(table.shape[2])
    table.blame(~np.isfinite(rewards) & is_own, "reward", lambda row: f"is {rewards.flat[row]:g}.")
    return rewards


def _add_loops(table: TransitionTable, looping: Mask) -> TransitionTable:
    """The transitions alone, where each of these rows stays in its state and ends the episode."""
    _, S, A = table.shape
    kept, rows = (table.probabilities > 0) & ~table.per_entry(looping), np.flatnonzero(looping)
    return TransitionTable(
        table.shape,
        np.append(table.rows[kept], rows),
        np.append(table.states[kept], rows // A % S),
        np.append(table.probabilities[kept], np.ones(len(rows))),
        table.origin,
        ends=np.append(np.broadcast_to(table.ends, kept.shape)[kept], np.ones(len(rows), bool)),
    )


def _copy_rows(table: TransitionTable, copied: Ints) -> TransitionTable:
    """The table in which action a does what action copied[stage, s, a] does."""
    A = table.shape[2]
    if (copied == np.arange(A)).all():
        return table
    sources, sizes = np.arange(copied.size) // A * A + copied.ravel(), np.bincount(table.rows, minlength=copied.size)
    rows = np.repeat(np.arange(copied.size), sizes[sources])
    shifts = np.cumsum(sizes)[sources] - np.cumsum(sizes[sources])
    taken = np.argsort(table.rows, kind="stable")[np.arange(len(rows)) + shifts[rows]]
    ends = np.asarray(table.ends)[taken]
    return replace(table, rows=rows, states=table.states[taken], probabilities=table.probabilities[taken], ends=ends)


def _find_leaks(table: TransitionTable, rewards: Floats | None) -> Mask:
    """The entries that end the episode in a state from which the table goes on to move or to pay."""
    _, S, A = table.shape
    sources = table.rows // A % S
    live = np.bincount(sources, sources != table.states, S) > 0
    return table.ends & (live if rewards is None else live | rewards.any(axis=(0, 2)))[table.states]


def _add_sink(table: TransitionTable, leaking: Mask) -> TransitionTable:
    stages, S, A = table.shape
    sink_rows = (np.arange(stages)[:, None] * (S + 1) * A + S * A + np.arange(A)).ravel()
    note = f"State {S} was added as a sink: transitions that end the episode lead there, and its original reward is 0."
    return TransitionTable(
        (stages, S + 1, A),
        np.append(table.rows + table.rows // (S * A) * A, sink_rows),
        np.append(np.where(leaking, S, table.states), np.full(len(sink_rows), S)),
        np.append(table.probabilities, np.ones(len(sink_rows))),
        table.origin.add_state("(sink)").note(note),
    )


def _rescale(rewards: Floats, origin: Origin, H: int) -> tuple[Floats, Origin]:
    low, high = float(rewards.min()), float(rewards.max())
    if low >= 0 and high <= 1 + tolerances.REWARD_SPREAD:
        return np.minimum(rewards, 1.0), origin
    size = max(-low, high, 1.0)
    scale = high - low if high - low > tolerances.REWARD_SPREAD * size else size
    if not np.isfinite(H * (scale + abs(low))):
        raise InputError(f"The rewards run from {low:g} to {high:g}, so their sum over {H} stages overflows.")
    formula = f"{scale:g}·r {'−' if low < 0 else '+'} {abs(low):g}"
    note = f"Mean rewards from {low:g} to {high:g} were rescaled into [0, 1]: a reward r stands for {formula}."
    origin = replace(origin.note(note), reward_scale=scale, reward_offset=low, value_offset=H * low)
    return (rewards - low) / scale, origin
