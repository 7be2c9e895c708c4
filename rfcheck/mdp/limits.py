"""Size limits, checked before anything of that size is allocated."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rfcheck.errors import InputError

# Each keeps the largest single array at or under 800 MB.
MOST_CELLS = 100_000_000  # H·S·A, the size of a Q table
MOST_TRANSITIONS = 100_000_000  # stored probabilities, or the entries of a dense table

MOST_TEXT_BYTES = 200_000_000  # a .json or .csv file, which takes many times its size once parsed
MOST_ARCHIVE_BYTES = 4_100_000_000  # an unpacked .npz file: room for the five arrays of a model at the limits above

_ALWAYS_FITS = 5e7  # bytes. Reading the limits takes longer than starting a small run
_CGROUPS = Path("/sys/fs/cgroup")


class TooLarge(InputError, MemoryError):
    """The job does not fit in memory. That is no fault of an algorithm's code, and no finding of a search."""


def check_size(H: int, S: int, A: int, transitions: int = 0) -> None:
    """Refuse a model with too many cells, or too many stored transitions."""
    if H * S * A > MOST_CELLS:
        raise InputError(f"H·S·A = {H:,}·{S:,}·{A:,} is past the limit of {MOST_CELLS:,} cells.")
    check_transitions(transitions)


def check_transitions(count: int, what: str = "The model") -> None:
    if count > MOST_TRANSITIONS:
        raise InputError(f"{what} would hold {count:,} transitions, past the limit of {MOST_TRANSITIONS:,}.")


def check_text(size: int) -> None:
    if size > MOST_TEXT_BYTES:
        raise InputError(f"{size:,} bytes of text are past the limit of {MOST_TEXT_BYTES:,}. Use an .npz file.")


def check_archive(size: int) -> None:
    if size > MOST_ARCHIVE_BYTES:
        raise InputError(f"The archive unpacks to {size:,} bytes, past the limit of {MOST_ARCHIVE_BYTES:,}.")


def check_memory(size: float, what: str, advice: str = "Use a smaller model or horizon.") -> None:
    """Refuse to go on if this many bytes more cannot be had."""
    if size > _ALWAYS_FITS and size > (room := _room()):
        raise TooLarge(f"{what} would take {size / 1e9:,.1f} GB, and there is room for {room / 1e9:,.1f} GB. {advice}")


def check_dense_tables(H: int, S: int, A: int, tables: int, what: str) -> None:
    check_memory(8 * tables * H * S * A * S, f"{what}, of shape (H, S, A, S) = {H, S, A, S},")


@contextmanager
def refusing_what_does_not_fit() -> Iterator[None]:
    """For what could not be foreseen, such as the arrays that a user's code makes."""
    try:
        yield
    except TooLarge:
        raise
    except MemoryError as error:
        detail = f" ({error})" if str(error) else ""
        raise TooLarge(f"The job ran out of memory{detail}. Use a smaller model, or fewer runs or workers.") from error


def _room() -> float:
    """The least that the machine, a container or a batch queue, and `ulimit` leave to this process."""
    if sys.platform == "win32":  # it refuses an allocation that it cannot back
        return math.inf
    import resource

    page, mapped, resident, data = os.sysconf("SC_PAGE_SIZE"), 0, 0, 0
    with suppress(OSError):
        mapped, resident, _, _, _, data, _ = (page * int(n) for n in Path("/proc/self/statm").read_text().split())
    rooms = [limit - resident for limit in (page * os.sysconf("SC_PHYS_PAGES"), *_cgroup_limits())]
    for kind, used in (resource.RLIMIT_AS, mapped), (resource.RLIMIT_DATA, data):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            rooms.append(limit - used)
    return max(min(rooms), 0)


def _cgroup_limits() -> Iterator[int]:
    """Those of this process's control group and of the groups above it, in version 1 or 2."""
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            group = Path(path.lstrip("/"))
            for folder in (group, *group.parents) if controllers in ("", "memory") else ():
                with suppress(OSError, ValueError):  # it has none, or says "max"
                    yield int((_CGROUPS / controllers / folder / name).read_text())
