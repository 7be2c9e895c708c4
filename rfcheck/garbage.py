"""Holds back the garbage collector, which would slow importing, compiling and parsing, and free little."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collecting_later() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def collect_seldom() -> None:
    """For a process that is rfcheck's own. Most of its objects are numba's, and live to the end."""
    gc.set_threshold(50_000, 20, 20)
