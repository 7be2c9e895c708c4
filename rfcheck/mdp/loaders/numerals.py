"""Reads numbers as people and spreadsheets write them: 0,25 and 25% and 1/4 and (1,250.50 €)."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

_DECIMAL = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?|inf(inity)?)", re.IGNORECASE)
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # a decimal mark or a thousands separator
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,'’ ])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_NEGATIVE = re.compile(r"\((.+)\)|(.*\d)-")
_PLAIN = re.compile(r"-?\d+(?:\.(\d+))?", re.ASCII)  # as nearly every cell of a large file is
_EXACT = 17


class Numeral(NamedTuple):
    value: float
    decimals: int


class Marks(NamedTuple):
    """The decimal mark and the thousands separator of a file, where they can be known."""

    decimal: str | None = "."
    thousands: str | None = None


def find_marks(cells: Iterable[str], default: str | None) -> Marks:
    """What the cells that can be read in only one way say about those like 1,250."""
    plain = [cell if _PLAIN.fullmatch(cell) else _tidy(cell) for cell in cells]
    telling = "".join(_ungroup(cell) for cell in plain if not _EITHER.fullmatch(cell))
    if "." not in telling and "," not in telling:
        return Marks(default)
    decimal, other = (".", ",") if "." in telling else (",", ".")
    is_used = any(other in cell for cell in plain) and not any(re.match(r"[+-]?\d{4}", cell) for cell in plain)
    return Marks(decimal, other if is_used else None)


def read_numeral(cell: str, marks: Marks = Marks()) -> Numeral:  # noqa: B008 (it is immutable)
    """Raises ValueError with the rest of a sentence about the cell."""
    if marks.decimal == "." and (plain := _PLAIN.fullmatch(cell)):
        return Numeral(float(cell), len(plain[1] or ""))
    kinds = Counter(map(unicodedata.category, cell.partition(" #")[0]))
    if kinds["No"] and kinds["No"] + kinds["Nd"] > 1:  # tidying would join 1½ into 11/2, and 10³ into 103
        raise ValueError("has a raised digit or a fraction sign beside other digits; write it as a decimal")
    text = _tidy(cell)
    if text == "-":  # as accounts write 0
        return Numeral(0.0, 0)
    above, slash, below = text.partition("/")
    if slash:
        if (divisor := float(_read_decimal(below, marks))) == 0:
            raise ValueError("divides by zero")
        return Numeral(float(_read_decimal(above, marks)) / divisor, _EXACT)
    number = _read_decimal(text[:-1], marks).scaleb(-2) if text.endswith("%") else _read_decimal(text, marks)
    return Numeral(float(number), -int(number.as_tuple().exponent) if number.is_finite() else 0)


def _tidy(cell: str) -> str:
    text = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("–", "-").replace("⁄", "/")
    text = re.sub(r"\s*[$€£¥]\s*|\s#.*", "", text).replace("∞", "inf").strip()
    negative = _NEGATIVE.fullmatch(text)
    return f"-{negative[1] or negative[2]}" if negative else text


def _ungroup(text: str) -> str:
    """A number without the thousands separators that can be nothing else, as in 1,250.5 or 1 250."""
    grouped = _GROUPED.fullmatch(text)
    return text.replace(grouped[1], "") if grouped and not _EITHER.fullmatch(text) else text


def _read_decimal(text: str, marks: Marks) -> Decimal:
    text = _ungroup(text.strip())
    if marks.thousands and _EITHER.fullmatch(text):
        text = text.replace(marks.thousands, "")
    if not _DECIMAL.fullmatch(text.replace(",", ".")):
        raise ValueError("is not a number" if text else "is empty; write 0 if that is meant")
    if any(mark in text for mark in ".," if mark != marks.decimal):
        raise ValueError("is ambiguous; use one decimal mark throughout, as in 0.5, and no thousands separator")
    return Decimal(text.replace(",", "."))
