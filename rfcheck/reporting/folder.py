"""Puts a report or a comparison into a folder: all of it or none, and with nothing lost that was there."""

import filecmp
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from rfcheck.checking.stored import read_json
from rfcheck.errors import InputError
from rfcheck.files import require_writable
from rfcheck.reporting.svg import MARK

PAGE, MARKDOWN, JSON, EARLIER = "index.html", "report.md", "report.json", "earlier"
_MARKED_WITHIN = 4096  # bytes


def require_room(folder: Path) -> None:
    """Refuse a folder that a report could not go into, before the work is done."""
    for inner in ("figures", "witnesses", EARLIER):
        require_writable(folder / inner / "any")
    for path in (folder / PAGE, folder / MARKDOWN, folder / JSON):
        require_writable(path)
        if path.exists() and not _is_ours(path):
            raise InputError(
                f"{path} is not part of a report, and would be replaced. Move it, or choose another folder."
            )


def install(folder: Path, write: Callable[[Path], None]) -> Path | None:
    """Let `write` fill an empty draft, then move its files into the folder.

    If that would change or drop any file, those that were there are first copied to `earlier/N`, which is returned.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".rfcheck-", dir=folder) as draft:
            write(Path(draft))
            return _move_in(Path(draft), folder)
    except OSError as error:
        raise InputError(f"Cannot write under {folder}: {error.strerror}.") from None


def _move_in(draft: Path, folder: Path) -> Path | None:
    # The main files go last, so that they never name a figure or witness that is not there yet.
    names = sorted((p.relative_to(draft) for p in draft.rglob("*") if p.is_file()), key=lambda p: -len(p.parts))
    stale = _listed_figures(folder) - set(names) if Path(JSON) in names else set()
    old = [name for name in names if (folder / name).exists()]
    is_same = not stale and all(filecmp.cmp(draft / name, folder / name, shallow=False) for name in old)
    kept = None if is_same else _unused(folder / EARLIER)
    try:
        if kept:
            for name in (*old, *stale):
                (kept / name).parent.mkdir(exist_ok=True)
                shutil.copy2(folder / name, kept / name)
        for name in names:
            (folder / name).parent.mkdir(exist_ok=True)
            os.replace(draft / name, folder / name)
    except BaseException:
        for name in (name for name in names if not (draft / name).exists()):
            if name not in old:
                (folder / name).unlink()
            elif kept:
                os.replace(kept / name, folder / name)
        if kept:
            shutil.rmtree(kept)
        raise
    for name in stale:
        with suppress(OSError):
            (folder / name).unlink()
    return kept


def _unused(parent: Path) -> Path:
    """A new folder, numbered after the last."""
    path = parent / str(1 + max((int(p.name) for p in parent.glob("*") if p.name.isdecimal()), default=0))
    path.mkdir(parents=True)
    return path


def _listed_figures(folder: Path) -> set[Path]:
    """The figures of the report that is there."""
    try:
        listed = set(read_json(folder / JSON)["figures"])
    except (InputError, KeyError, TypeError):
        return set()
    found = (path.relative_to(folder) for path in (folder / "figures").glob("*.svg") if _is_ours(path))
    return {name for name in found if name.as_posix() in listed}


def _is_ours(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return MARK.encode() in file.read(_MARKED_WITHIN)
    except OSError:
        return False
