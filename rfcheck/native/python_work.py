"""What users' Python costs, from the lines that it runs and the calls that it makes. A clock would depend on luck."""

import math
import sys
import tracemalloc
from collections.abc import Callable
from types import FrameType
from typing import Any

from rfcheck.native.origins import origin_of_file

_WORK_PER_LINE = 1500.0
_WORK_PER_NUMPY_CALL = 3000.0
_WORK_PER_OTHER_CALL = 20_000.0
_WORK_PER_BYTE = 2.0
_LIGHT_LINES = {"rfcheck": 0.25, "numpy": 0.1}


class _TooMuchWork(BaseException):
    """It passes through the function's own handlers."""


def with_work(function: Callable[..., Any], *arguments: Any, most: float = math.inf) -> tuple[Any, float]:
    """The function's answer and its work. Past `most` it is broken off, and the answer is None."""
    work, home = 0.0, getattr(getattr(function, "__code__", None), "co_filename", None)

    def is_own(frame: FrameType | None) -> bool:
        name = frame.f_code.co_filename if frame else ""
        return name == home or origin_of_file(name) == "user"

    def trace(frame: FrameType, event: str, _: Any) -> Any:
        nonlocal work
        if event == "call" and not is_own(frame):
            if is_own(frame.f_back):
                is_cheap = frame.f_globals.get("__name__", "").startswith(("numpy", "rfcheck.claims.run_state"))
                work += _WORK_PER_NUMPY_CALL if is_cheap else _WORK_PER_OTHER_CALL
            return None
        if event == "line":
            work += _WORK_PER_LINE
        if work > most:
            raise _TooMuchWork
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        return function(*arguments), work
    except _TooMuchWork:
        return None, work
    finally:
        sys.settrace(previous)


def takes_more_than(most: float, function: Callable[..., Any], *arguments: Any) -> bool:
    """Whether one call takes more than this work, counting also the arrays that it fills."""
    was_tracing = tracemalloc.is_tracing()
    tracemalloc.start()
    try:
        tracemalloc.reset_peak()
        before = tracemalloc.get_traced_memory()[0]
        work = with_work(function, *arguments, most=most)[1]
        return work + _WORK_PER_BYTE * (tracemalloc.get_traced_memory()[1] - before) > most
    finally:
        if not was_tracing:
            tracemalloc.stop()


def count_lines(function: Callable[[], Any]) -> float:
    """For an agent, whose work may all be in a library: every line that it runs. rfcheck's and NumPy's count less."""
    lines, previous = 0.0, sys.gettrace()

    def trace(frame: FrameType, event: str, _: Any) -> Any:
        nonlocal lines
        if event == "line":
            lines += _LIGHT_LINES.get(frame.f_globals.get("__name__", "").partition(".")[0], 1)
        return trace

    sys.settrace(trace)
    try:
        function()
    finally:
        sys.settrace(previous)
    return lines
