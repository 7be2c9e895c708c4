"""Everyday Python that numba lacks for formulas: some calls on numbers, bound callables, and objects of settings."""

import inspect
import math
from collections.abc import Callable
from functools import partial
from numbers import Real
from types import FunctionType, MethodType
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from rfcheck.native.origins import GENERATED, origin_of_module


@overload(math.log, strict=False)
def _log_to_a_base(x: Any, base: Any) -> Any:
    return lambda x, base: math.log(x) / math.log(base)


@overload(np.clip, strict=False)
def _clip_a_number(a: Any, a_min: Any, a_max: Any) -> Any:
    if all(isinstance(kind, types.Number) for kind in (a, a_min, a_max)):
        return lambda a, a_min, a_max: np.minimum(np.maximum(a, a_min), a_max)
    return None


def as_function(value: Any) -> Any:
    """A plain function for a partial, or for a user's bound method or callable object. Anything else is left."""
    if isinstance(value, partial):
        return _bound(value, value.func, value.args, value.keywords)
    if isinstance(value, MethodType) and _is_users(value.__self__):
        return _bound(value, value.__func__, (_as_self(value.__self__),), {})
    if _is_users(value) and isinstance(call := inspect.getattr_static(type(value), "__call__", None), FunctionType):
        return _bound(value, call, (_as_self(value),), {})
    return value


def as_record(value: Any) -> Any:
    """The numbers in a dict or in a user's object, as a record that is read by key or attribute. Others are left."""
    if type(value) is not dict and not _is_users(value):
        return value
    members = value.items() if type(value) is dict else inspect.getmembers_static(value)
    numbers = {name: item for name, item in members if isinstance(name, str) and name and _fits_a_word(item)}
    kinds = [(name, np.asarray(item).dtype) for name, item in numbers.items()]
    return np.array(tuple(numbers.values()), np.dtype(kinds, align=True))[()] if numbers else value


def _as_self(value: Any) -> Any:
    record = as_record(value)
    return None if record is value else record


def _fits_a_word(item: object) -> bool:
    return isinstance(item, Real) and np.asarray(item).dtype.kind in "bif"


def _is_users(value: Any) -> bool:
    kind = type(value)
    is_own = kind.__name__ == "SimpleNamespace" or origin_of_module(kind.__module__) == "user"
    return is_own and not isinstance(value, (tuple, Real))


def _bound(whole: Callable[..., Any], function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    try:
        parameters = inspect.signature(whole).parameters.values()
    except ValueError:  # one written in C
        return whole
    free = [item.name for item in parameters if item.default is item.empty and item.kind <= item.POSITIONAL_OR_KEYWORD]
    scope = {f"_{key}": value for key, value in (("function", function), *enumerate(arguments), *keywords.items())}
    passed = [*(f"_{index}" for index in range(len(arguments))), *free, *(f"{key}=_{key}" for key in keywords)]
    return eval(compile(f"lambda {', '.join(free)}: _function({', '.join(passed)})", GENERATED, "eval"), scope)
