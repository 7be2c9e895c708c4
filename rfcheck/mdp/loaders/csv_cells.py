"""Finds the header in the text of a CSV file, and the cells under it."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, product
from typing import TypeVar

from rfcheck.errors import InputError
from rfcheck.mdp.loaders.fields import field_of, match_fields

Value = TypeVar("Value")

SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
_SPELLINGS = {
    "state": ("s", "s0", "st", "from", "fromstate", "statefrom", "source", "currentstate", "idstatefrom", "obs"),
    "action": ("a", "at", "act", "idaction"),
    "next_state": (
        *("next", "to", "tostate", "stateto", "sprime", "stateprime", "snext", "nexts", "statenext", "sp", "ns", "s2"),
        *("state2", "st1", "newstate", "successor", "successorstate", "target", "destination", "idstateto", "nextobs"),
    ),
    "probability": (
        *("p", "pr", "prob", "proba", "probs", "probabilities"),
        *("transitionprobability", "transitionprob", "transprob"),
    ),
    "reward": ("r", "rt", "rew", "rewards", "payoff", "meanreward", "expectedreward", "immediatereward"),
    "cost": ("costs",),
    "stage": ("h", "t", "step", "time", "timestep"),
    "terminated": ("terminal", "done", "isterminal"),
}
_REQUIRED = ("state", "action", "next_state", "probability")
_DELIMITERS = ",;\t| "
_MOST_TITLE_ROWS = 100


@dataclass(frozen=True)
class Columns:
    """The cells under each known heading, and the line of the file on which each row stands."""

    cells: dict[str, list[str]]
    unread: dict[str, list[str]]  # the cells under each other heading
    lines: list[int]
    delimiter: str
    notes: tuple[str, ...]

    def read(self, field: str, convert: Callable[[str], Value]) -> list[Value]:
        """A column, converted. `convert` raises ValueError with the rest of a sentence about the cell."""
        cells, converted = self.cells[field], {}
        for cell in dict.fromkeys(cells):
            try:
                converted[cell] = convert(cell)
            except ValueError as error:
                raise InputError(f"line {self.lines[cells.index(cell)]}: The {field} {cell!r} {error}.") from None
        return [converted[cell] for cell in cells]


def find_columns(text: str) -> Columns:
    lines = io.StringIO(unicodedata.normalize("NFC", text).replace("\ufeff", ""), newline=None).readlines()
    delimiter, header_line, header = _find_header(lines)
    body = [(line, row) for line, row in _rows(lines, delimiter) if line > header_line and row != header]
    if delimiter in " \t" and _has_row_numbers([row for _, row in body], len(header)):
        header = ["", *header]
    labels, notes = match_fields(_name_s1(header), _SPELLINGS)
    places = {field: _name_s1(header).index(label) for field, label in labels.items()}
    width = max(place for place, label in enumerate(header) if label) + 1
    kept, skipped = {}, []
    for line, row in body:
        padded = row + [""] * (width - len(row))
        if not (padded[places["action"]] or padded[places["next_state"]]):  # a total, units or a footnote
            skipped.append(line)
        elif any(row[width:]) or len(row) > max(len(header), width + 1):
            raise InputError(f"line {line}: The row has more cells than the header. Quote a cell with {delimiter!r}.")
        else:
            kept[line] = padded
    if not kept:
        raise InputError(f"There are no rows under the header on line {header_line}, but for # comments.")
    if skipped:
        notes += (f"Not read, for lack of an action and a next state: {name_lines(skipped)}.",)
    below = enumerate(lines[header_line:], header_line + 1)
    if like_rows := [line for line, text in below if _is_comment(text) and text.count(delimiter) == len(header) - 1]:
        notes += (f"Not read, as # comments: {name_lines(like_rows)}. Quote a name that begins with #.",)
    cells = {field: [row[place] for row in kept.values()] for field, place in places.items()}
    others = {label: place for place, label in enumerate(header) if label and place not in places.values()}
    unread = {label: [row[place] for row in kept.values()] for label, place in others.items()}
    return Columns(cells, unread, list(kept), delimiter, notes)


def name_lines(lines: list[int]) -> str:
    first = ", ".join(map(str, lines[:8]))
    if len(lines) == 1:
        return f"line {first}"
    return f"lines {first}, …" if len(lines) > 8 else f"lines {first}"


def _find_header(lines: list[str]) -> tuple[str, int, list[str]]:
    """The delimiter, line and cells of the first row that names every required column.

    Failing that, of the first such comment, which is how NumPy writes a header.
    """
    nearest, hint = len(_REQUIRED), ""
    uncommented = [line.lstrip("#") for line in lines[:_MOST_TITLE_ROWS]]
    for candidates, delimiter in product((lines, uncommented), _DELIMITERS):
        for line, row in islice(_rows(candidates, delimiter), _MOST_TITLE_ROWS):
            named = {field_of(cell, _SPELLINGS) for cell in _name_s1(row)}
            missing = [field for field in _REQUIRED if field not in named]
            if not missing and (delimiter != " " or None not in named):  # a sentence may hold all four words
                return delimiter, line, row
            if 0 < len(missing) < nearest:
                nearest, hint = len(missing), f" Line {line} comes nearest, and lacks {', '.join(missing)}."
    raise InputError(f"No header row names the columns {', '.join(_REQUIRED)}.{hint}")


def _has_row_numbers(rows: list[list[str]], width: int) -> bool:
    """R's write.table and a printed data frame number the rows, in a column that has no heading."""
    first = 0 if rows and rows[0][0] == "0" else 1
    return all(len(row) == width + 1 and row[-1] and row[0] == str(index) for index, row in enumerate(rows, first))


def _name_s1(header: list[str]) -> list[str]:
    """s1 is the state beside s2, and otherwise the next state."""
    meaning = "state" if "s2" in map(str.lower, header) else "next_state"
    return [meaning if label.lower() == "s1" else label for label in header]


def _rows(lines: list[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, a rule or a comment, each with its line."""
    # A comment goes before it is parsed, since a quotation mark in it would swallow the rows below.
    reader = csv.reader(
        ("" if _is_comment(line) else line for line in lines), delimiter=delimiter, skipinitialspace=True
    )
    try:
        for cells in reader:
            row = [cell.strip().strip("\0\x1a\u200b") for cell in cells]
            is_quoted_comment = row and _is_comment(row[0]) and not any(row[1:])  # as a spreadsheet saves one
            if "".join(row).strip("-:") and not is_quoted_comment:
                yield reader.line_num, row
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: This is not CSV: {error}.") from None


def _is_comment(text: str) -> bool:
    return text.lstrip(" ").startswith("#") and not SPREADSHEET_ERROR.match(text)
