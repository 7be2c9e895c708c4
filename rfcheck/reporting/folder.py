"""Puts a report into a folder: all of it or none, and never over a file that is not a report's."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rfcheck.checking.stored import read_json
from rfcheck.errors import InputError
from rfcheck.files import require_writable
from rfcheck.reporting.svg import MARK

PAGE, MARKDOWN, JSON = "index.html", "report.md", "report.json"
_MARKED_WITHIN = 500  # bytes


def require_room(folder: Path) -> None:
    """Refuse a folder that a report could not go into, before the work is done."""
    for inner in ("figures", "witnesses"):
        require_writable(folder / inner / "any")
    for name in (PAGE, MARKDOWN, JSON):
        _require_replaceable(folder / name)


@contextmanager
def draft_for(folder: Path) -> Iterator[Path]:
    """An empty folder to write in. If the block ends well, its files take their places in `folder`."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=".rfcheck-", dir=folder))
        try:
            yield scratch / "new"
            _publish(scratch / "new", folder, scratch / "old")
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    except OSError as error:
        raise InputError(f"Cannot write the report under {folder}: {error.strerror}.") from None


def _publish(draft: Path, folder: Path, backup: Path) -> None:
    # The main files go last, so that they never name a figure or witness that is not there yet.
    names = sorted((p.relative_to(draft) for p in draft.rglob("*") if p.is_file()), key=lambda p: -len(p.parts))
    stale = _listed_figures(folder) - {folder / name for name in names}
    for name in names:
        if name.parts[0] != "witnesses":  # these are named after their content
            _require_replaceable(folder / name)
        if (folder / name).exists():
            (backup / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(folder / name, backup / name)
    try:
        for name in names:
            (folder / name).parent.mkdir(exist_ok=True)
            os.replace(draft / name, folder / name)
    except BaseException:
        _restore([name for name in names if not (draft / name).exists()], folder, backup)
        raise
    for path in stale:
        with suppress(OSError):
            path.unlink()


def _restore(moved: list[Path], folder: Path, backup: Path) -> None:
    for name in moved:
        if (backup / name).exists():
            os.replace(backup / name, folder / name)
        else:
            (folder / name).unlink()


def _listed_figures(folder: Path) -> set[Path]:
    """The figures of the report that is there now."""
    try:
        listed = set(read_json(folder / JSON)["figures"])
    except (InputError, KeyError, TypeError):
        return set()
    return {path for path in (folder / "figures").glob("*.svg") if f"figures/{path.name}" in listed and _is_ours(path)}


def _require_replaceable(path: Path) -> None:
    require_writable(path)
    if path.exists() and not _is_ours(path):
        raise InputError(
            f"{path} is not part of a report, and would be overwritten. Move it, or choose another folder."
        )


def _is_ours(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return MARK.encode() in file.read(_MARKED_WITHIN)
    except OSError:
        return False
