"""Reads a CSV file with one transition a row."""

import re
from decimal import Decimal
from typing import Any

import numpy as np

from rfcheck.arrays import Floats, Ints
from rfcheck.errors import InputError, whole_number
from rfcheck.mdp import validation
from rfcheck.mdp.limits import check_size
from rfcheck.mdp.loaders.csv_cells import SPREADSHEET_ERROR, Columns, find_columns, name_lines
from rfcheck.mdp.loaders.numerals import Marks, find_marks, read_numeral
from rfcheck.mdp.loaders.table import TransitionTable, assemble
from rfcheck.mdp.parts import Origin, Parts

# Spreadsheets, pandas and NumPy write 3 as 3.0 or 3.000e+00.
_WHOLE = re.compile(r"[+-]?\d{1,18}(\.0+|,00?)?|[+-]?\d([.,]\d+)?e\+(0?\d|1[0-7])", re.IGNORECASE)
_FLAGS = dict.fromkeys(("true", "yes", "t", "y"), True) | dict.fromkeys(("", "false", "no", "f", "n"), False)


def read_csv(text: str, origin: Origin, horizon: int | None, start: Any, terminal: Any) -> Parts:
    columns = find_columns(text)
    notes = [*origin.notes, *columns.notes]
    state_names, (sources, targets) = _number_labels(columns, "state", "next_state")
    action_names, (actions,) = _number_labels(columns, "action")
    stages, H = _read_stages(columns, horizon, notes)
    S, A = len(state_names), len(action_names)
    check_size(H, S, A)
    if start is None:
        start = state_names[sources[stages == 0].min()]
        notes.append(f"The start is taken to be the first state, {start!r}. The option start= names another.")
    paid = "reward" if "reward" in columns.cells else "cost"
    if "cost" in columns.cells:
        notes.append("A cost is read as a negative reward." if paid == "cost" else "Not read: the costs.")
    numeric = {cell for field in ("probability", paid) for cell in columns.cells.get(field, ())}
    marks = find_marks(numeric, None if columns.delimiter == ";" else ".")
    if marks.thousands:
        notes.append(f"{marks.thousands!r} is read as a thousands separator, since {marks.decimal!r} marks decimals.")
    rows = (stages * S + sources) * A + actions
    probabilities, decimals = _read_probabilities(columns, marks, rows, targets, notes)
    rewards = _read_rewards(columns, paid, marks, rows, notes) if paid in columns.cells else None
    table = TransitionTable(
        (int(stages.max()) + 1, S, A),
        rows,
        targets,
        probabilities,
        Origin(origin.name, tuple(notes), state_names=_if_telling(state_names), action_names=_if_telling(action_names)),
        rewards=rewards,
        ends=np.array(columns.read("terminated", _flag)) if "terminated" in columns.cells else False,
        decimals=decimals,
        locate=lambda entries: f"{name_lines([columns.lines[entry] for entry in entries])}: " if len(entries) else "",
    )
    # The options speak of states as the file does, so a number in them is a label.
    terminal = [_as_label(state) for state in validation.as_list(terminal)]
    return assemble(table, H, _as_label(start) if np.ndim(start) == 0 else start, terminal)


def _as_label(state: Any) -> str:
    return str(int(state)) if isinstance(state, float) and state.is_integer() else str(state)


def _number_labels(columns: Columns, *fields: str) -> tuple[tuple[str, ...], list[Ints]]:
    """The labels in these columns, and each cell's index. Numbers go in rising order, names as they first appear."""
    cells = [columns.read(field, _label) for field in fields]
    names = {label: label for column in cells for label in column}
    if is_numeric := all(_whole_or_none(label) is not None for label in names):
        names = {label: str(_whole(label)) for label in names}
    labels = tuple(sorted(set(names.values()), key=int) if is_numeric else names)
    rank = {name: index for index, name in enumerate(labels)}
    return labels, [np.array([rank[names[label]] for label in column]) for column in cells]


def _label(cell: str) -> str:
    if not cell or SPREADSHEET_ERROR.fullmatch(cell):
        raise ValueError("is empty or an error; every row needs a state, an action, a next state and a probability")
    return cell


def _whole_or_none(cell: str) -> int | None:
    number = Decimal(cell.replace(",", ".")) if _WHOLE.fullmatch(cell) else None
    return int(number) if number is not None and number == int(number) else None


def _whole(cell: str) -> int:
    if (number := _whole_or_none(cell)) is None:
        raise ValueError("is not a whole number")
    return number


def _flag(cell: str) -> bool:
    if (flag := _FLAGS.get(cell.lower(), _whole_or_none(cell))) not in (0, 1):
        raise ValueError("must be true or false, or 1 or 0")
    return bool(flag)


def _if_telling(labels: tuple[str, ...]) -> tuple[str, ...] | None:
    return None if all(label == str(index) for index, label in enumerate(labels)) else labels


def _read_stages(columns: Columns, horizon: int | None, notes: list[str]) -> tuple[Ints, int]:
    """Each row's stage from 0, and the horizon."""
    if "stage" not in columns.cells:
        if horizon is None:
            raise InputError("With no stage column the model needs a horizon: give --horizon, or horizon= in Python.")
        return np.zeros(len(columns.lines), np.int64), whole_number("horizon", horizon)
    stages = np.array(columns.read("stage", _whole))
    listed = np.unique(stages)
    if listed[0] not in (0, 1) or listed[-1] - listed[0] + 1 != len(listed):
        raise InputError(f"Stages must count from 0 or 1 with no gap, not {np.array2string(listed, threshold=20)}.")
    if listed[0]:
        notes.append("The file counts stages from 1; here they count from 0.")
    return stages - listed[0], len(listed)


def _read_probabilities(
    columns: Columns, marks: Marks, rows: Ints, targets: Ints, notes: list[str]
) -> tuple[Floats, Ints]:
    numerals = columns.read("probability", lambda cell: read_numeral(cell, marks))
    values, decimals = map(np.array, zip(*numerals, strict=True))
    total = _usual_total(values, rows)
    if total < 1.5:
        return values, decimals
    for label, cells in columns.unread.items():
        each = _usual_total(values, rows, np.unique(cells, return_inverse=True)[1])
        if each < total / 1.5 and (abs(each - 100) < 10 or (abs(each - 1) < 0.1 and values.max() <= 1)):
            raise InputError(f"The column {label!r} tells several models apart. Keep the rows of one of them.")
    has_repeats = len(np.unique([rows, targets], axis=1).T) < len(rows)
    if abs(total - 100) < 10 and (values.max() > 1 or not has_repeats):
        notes.append("The probabilities are read as percentages, since rows sum to 100.")
        return values / 100, decimals + 2
    return values, decimals


def _usual_total(values: Floats, *keys: Ints) -> float:
    """The median of the sums over entries that agree in all the keys."""
    groups = np.ravel_multi_index(keys, [key.max() + 1 for key in keys])
    return float(np.median(np.bincount(np.unique(groups, return_inverse=True)[1], values)))


def _read_rewards(columns: Columns, field: str, marks: Marks, rows: Ints, notes: list[str]) -> Floats:
    """A blank is 0, unless the other cells show that it may be a lost number or a merged cell."""
    rewards = np.array(columns.read(field, lambda cell: read_numeral(cell, marks).value if cell else np.nan))
    if (blank := np.isnan(rewards)).any():
        lines, firsts = np.array(columns.lines)[blank].tolist(), np.sort(np.unique(rows, return_index=True)[1])
        is_merged = np.array_equal(np.flatnonzero(~blank), firsts) and len(set(rows[blank])) > 1
        if is_merged or (rewards == 0).any():
            doubt = "it may repeat the one above" if is_merged else "other rows say 0"
            raise InputError(f"line {lines[0]}: The {field} '' is empty, and {doubt}. Write 0 if that is meant.")
        notes.append(f"A blank {field} is read as 0: {name_lines(lines)}.")
    return np.where(blank, 0.0, rewards if field == "reward" else 0 - rewards)
