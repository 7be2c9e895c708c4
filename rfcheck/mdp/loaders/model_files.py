"""Reads and writes model files, by their extension. Nothing in a file is ever run or unpickled."""

import io
import json
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from rfcheck.errors import InputError
from rfcheck.files import write_atomically
from rfcheck.garbage import collecting_later
from rfcheck.mdp import limits, validation
from rfcheck.mdp.loaders import saved
from rfcheck.mdp.loaders.csv_table import read_csv
from rfcheck.mdp.loaders.matlab import read_variables
from rfcheck.mdp.loaders.plain import read_plain
from rfcheck.mdp.parts import Origin, Parts

_TABLES = (".csv", ".tsv", ".txt")
SUFFIXES = (".npz", ".json", ".mat", *_TABLES)
# Unicode, and the code pages in which Windows saves text.
_ENCODINGS = ["utf_8", *(f"utf_{bits}{end}" for bits in (16, 32) for end in ("", "_le", "_be"))]
_ENCODINGS += ["cp932", "gb18030", "cp949", "cp950", "cp874", *(f"cp{page}" for page in range(1250, 1259))]


@contextmanager
def blame(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Puts the file's name before any error about it."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"The path must be a text or a Path, not {type(path).__name__}.")
    try:
        yield Path(os.path.expanduser(path))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}.") from None


@collecting_later()  # parsing makes very many small lists and no cycle
def read_file(path: Path, **given: Any) -> Parts:
    """The model in a file, given the options horizon, layout, start and terminal. A file may keep its own horizon."""
    suffix, origin = path.suffix.lower(), Origin(str(path))
    options = {name: value for name, value in given.items() if value is not None}
    if suffix not in SUFFIXES:
        raise InputError(f"A model file must end in one of {', '.join(SUFFIXES)}. Save a spreadsheet as CSV.")
    if suffix == ".mat":
        limits.check_archive(path.stat().st_size)
        return read_plain(read_variables(path, options), origin, options)
    if suffix == ".npz":
        entries = _npz_arrays(path)
    else:
        text, origin = _read_text(path, origin)
        if suffix in _TABLES:
            _refuse(options, "layout")
            try:
                return read_csv(text, origin, given["horizon"], given["start"], given["terminal"])
            except InputError as error:  # a wrong guess at the encoding may be the cause
                raise InputError(" ".join([str(error), *origin.notes])) from None
        entries = _json_object(text)
    if saved.NPZ_HEADER in entries:
        parts = saved.from_npz_arrays(_json_object(str(entries.pop(saved.NPZ_HEADER))), entries)
    elif entries.keys() & {"format", "format_version", "successors"}:
        parts = saved.from_json_data(entries)
    else:
        return read_plain(entries, origin, options)
    _refuse(options, "layout", "terminal")
    start = validation.state_index("start state", options.get("start", parts.start), parts.origin.state_names)
    return parts._replace(start=start)


def write_file(path: Path, parts: Parts) -> None:
    """Writes the whole file, or leaves what was there."""
    content = io.BytesIO()
    path.parent.stat()  # a missing folder is more likely mistyped than wanted
    if path.suffix.lower() == ".npz":
        np.savez_compressed(content, **saved.to_npz_arrays(parts))
    elif path.suffix.lower() == ".json":
        lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in saved.to_json_data(parts).items())
        limits.check_text(content.write(("{\n" + ",\n".join(lines) + "\n}\n").encode()))
    else:
        raise InputError("A model is saved as .npz or .json.")
    write_atomically(path, content.getvalue())


def _refuse(options: dict[str, Any], *names: str) -> None:
    for name in options.keys() & names:
        raise InputError(f"{name} does not apply to this kind of file.")


def _read_text(path: Path, origin: Origin) -> tuple[str, Origin]:
    from charset_normalizer import from_bytes

    limits.check_text(path.stat().st_size)
    readings = from_bytes(path.read_bytes(), threshold=1.0, cp_isolation=_ENCODINGS)
    if (text := min(readings, key=_rank_reading, default=None)) is None:
        raise InputError("The file is not text in any usual encoding. Save it as UTF-8.")
    if not any(encoding.startswith(("ascii", "utf")) for encoding in text.could_be_from_charset):
        page = "cp1252" if "cp1252" in text.could_be_from_charset else text.encoding
        origin = origin.note(f"The text is read as {page}. If a name or a sign looks wrong, save the file as UTF-8.")
    return str(text), origin


def _rank_reading(reading: Any) -> tuple[bool, float, bool]:
    """A table has too few words to tell its language, so a tie goes to the commonest code page."""
    return "utf_8" not in reading.could_be_from_charset, reading.chaos, "cp1252" not in reading.could_be_from_charset


def _json_object(text: str) -> dict[str, Any]:
    try:
        data = json.loads(text, object_pairs_hook=_without_repeats)
    except InputError:
        raise
    except json.JSONDecodeError as error:
        near = text[max(error.pos - 20, 0) : error.pos + 20].strip()
        raise InputError(f"This is not valid JSON, at {near!r}: {error}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"This is not valid JSON: {error}.") from None
    if not isinstance(data, dict):
        raise InputError(
            'The file must hold one JSON object, such as {"transitions": …, "rewards": …}. '
            "Save a table with one transition a row as CSV."
        )
    return data


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    data: dict[str, Any] = {}
    for key, value in pairs:
        if key in data:
            raise InputError(f"The entry {key!r} appears twice.")
        data[key] = value
    return data


def _npz_arrays(path: Path) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as members, np.load(path, allow_pickle=False) as archive:
            limits.check_archive(sum(member.file_size for member in members.infolist()))
            return dict(archive)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, MemoryError) as error:
        reason = "it holds pickled objects, which are never loaded" if "allow_pickle" in str(error) else error
        raise InputError(f"This is not a readable .npz archive: {reason}.") from None
