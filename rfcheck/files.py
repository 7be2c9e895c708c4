"""Writes a file so that a crash or a full disk never leaves half of one, and keeps a cache's folder small."""

import contextlib
import math
import os
import time
import uuid
from collections.abc import Container
from pathlib import Path

from rfcheck.errors import InputError

_BLOCK = 4096  # bytes. Even an empty file takes room


def write_atomically(path: Path, content: bytes) -> None:
    """Write the file and any folders above it. Readers see the old content or the new."""
    target = Path(os.path.realpath(path))  # a link stays a link
    draft = target.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        if path.is_char_device() or path.is_fifo():  # such as /dev/stdout, which must not be replaced
            path.write_bytes(content)
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(content)
        draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def require_writable(path: Path) -> None:
    """Refuse a file that could not be written, before any long work is spent on its content."""
    existing = next(folder for folder in path.absolute().parents if folder.exists())
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder.")
    if not existing.is_dir():
        raise InputError(f"Cannot write under {existing}: it is a file, not a folder.")
    if not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write under {existing}: permission denied.")


def trim_folder(folder: Path, most_bytes: float, most_seconds: float = math.inf, spared: Container[str] = ()) -> None:
    """Delete the oldest files until the rest are within both limits. Other processes may be doing the same."""
    files = []
    with contextlib.suppress(OSError):
        for name in os.listdir(folder):
            with contextlib.suppress(OSError):
                if name not in spared:
                    status = (folder / name).stat()
                    files.append((time.time() - status.st_mtime, max(status.st_size, _BLOCK), name))
    total = 0
    for age, size, name in sorted(files):
        total += size
        if total > most_bytes or age > most_seconds:
            with contextlib.suppress(OSError):
                (folder / name).unlink()
