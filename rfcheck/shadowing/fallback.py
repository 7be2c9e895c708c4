"""Once compiled code has parted from Python, all that a job measured is discarded, and it starts again in Python."""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar, cast

from rfcheck.native.user_code import warn_slow

Function = TypeVar("Function", bound=Callable[..., Any])

# The names of the code that this job must not compile. None outside a job.
DISTRUSTED: ContextVar[frozenset[str] | None] = ContextVar("distrusted", default=None)


class Mismatch(Exception):
    """Its arguments are the name of the code, and where and how it differs from Python."""


def is_distrusted(name: str) -> bool:
    return name in (DISTRUSTED.get() or ())


def falls_back(job: Function) -> Function:
    """For each function that users call. Of nested ones, the outermost starts again."""

    @wraps(job)
    def attempts(*arguments: Any, **options: Any) -> Any:
        if DISTRUSTED.get() is not None:
            return job(*arguments, **options)
        arguments, options = tuple(map(_lasting, arguments)), {key: _lasting(value) for key, value in options.items()}
        distrusted = frozenset[str]()
        while True:
            token = DISTRUSTED.set(distrusted)
            try:
                return job(*arguments, **options)
            except Mismatch as mismatch:
                name, how = mismatch.args
                if name in distrusted:
                    raise
            finally:
                DISTRUSTED.reset(token)
            distrusted |= {name}
            warn_slow(name, f"{how}. What was measured with compiled code is discarded.")

    return cast(Function, attempts)


def _lasting(argument: Any) -> Any:
    return list(argument) if isinstance(argument, Iterator) else argument
