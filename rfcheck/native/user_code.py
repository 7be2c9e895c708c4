"""How messages name a user's function, and the warning that it runs in Python."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

from rfcheck.native.captures import attributes_read, plain


class SlowCodeWarning(UserWarning):
    """A function runs in Python, because compiled code could not be relied on to give Python's answers."""


def warn_slow(name: str, reason: object) -> None:
    warnings.warn(f"{name} runs in Python, which is slower: {reason}", SlowCodeWarning, stacklevel=2)


def describe(function: Callable[..., Any]) -> str:
    """A function's name, with its file and line."""
    function = plain(function.func if isinstance(function, partial) else function)
    name, code = getattr(function, "__name__", type(function).__name__), getattr(function, "__code__", None)
    return name if code is None else f"{name} ({code.co_filename}, line {code.co_firstlineno})"


def may_read(function: Callable[..., Any], attribute: str) -> bool:
    """Whether the function, or anything it can call, mentions `.attribute`. True where that cannot be told."""
    return attribute in (attributes_read(function) or {attribute})
