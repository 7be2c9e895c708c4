"""The one way that rfcheck compiles its own kernels, and where it caches them."""

import hashlib
import itertools
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs

from rfcheck.files import trim_folder
from rfcheck.native.fingerprint import Unkeyable, fingerprint
from rfcheck.native.numba_internals import cache_on_disk, compile_lazily

Function = TypeVar("Function", bound=Callable[..., Any])

_MOST_BYTES = 5e8  # of compiled code on disk
_MISSES_BETWEEN_TRIMS = 100
_MISSES = itertools.count()


def kernel(function: Function) -> Function:
    """Compile a function that allocates no array. Reference counting is off, so calls with many arrays are cheap."""
    return _compile(function, _nrt=False)


def inlined_kernel(function: Function) -> Function:
    """A `kernel` that is always inlined, for the few lines inside a hot loop."""
    return _compile(function, _nrt=False, forceinline=True)


def allocating_kernel(function: Function) -> Function:
    """Compile a function that creates or returns arrays."""
    return _compile(function, _nrt=True)


def vectorised_kernel(function: Function) -> Function:
    """For long loops. It takes numba's own, slower way of compiling, which turns them into vector instructions."""
    return _compile(function, numba.njit)


def cache_root() -> Path:
    """The folder for compiled code and checkpoints: $RFCHECK_CACHE, or the user's cache folder."""
    return Path(os.environ.get("RFCHECK_CACHE") or platformdirs.user_cache_dir("rfcheck"))


def keep_on_disk(dispatcher: Any, key: Callable[[], str]) -> None:
    """Cache a numba function's machine code under a key that covers all that went into it."""

    def place(signature: str) -> Path | None:
        try:
            return _in_use(f"{hashlib.sha256((key() + signature).encode()).hexdigest()[:32]}.nbc")
        except (Unkeyable, OSError):  # a folder that cannot be read only costs compiling
            return None

    cache_on_disk(dispatcher, place)


def _in_use(name: str) -> Path:
    """The place of this file. To make room for new ones, those that have gone unused for longest are deleted."""
    path = cache_root() / "kernels" / name
    try:
        path.stat()
    except FileNotFoundError:
        if next(_MISSES) % _MISSES_BETWEEN_TRIMS == 0:
            trim_folder(path.parent, _MOST_BYTES)
    with suppress(OSError):
        os.utime(path)
    return path


def _compile(function: Function, compiler: Callable[..., Any] = compile_lazily, **options: bool) -> Function:
    if numba.config.DISABLE_JIT:
        return function
    compiled = compiler(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    keep_on_disk(compiled, cache(lambda: fingerprint(compiled)))
    return cast(Function, compiled)
