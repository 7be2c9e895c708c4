"""What is known of an object when it is compiled, and where its numbers and arrays are found in each run."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from rfcheck.native.classes.generators import family_of

MISSING = object()


class Item(NamedTuple):
    """A step of a path that is a subscript. Any other step is an attribute's name."""

    key: Hashable


Path = tuple[str | Item, ...]


class Known(NamedTuple):
    """A value that is settled at compile time. One with a path differs from run to run, though not in kind."""

    value: Any
    path: Path | None = None


class Slot(NamedTuple):
    """A value that is read at run time, from the record's field of this name."""

    name: str
    value: Any


def follow(value: Any, path: Path) -> Any:
    try:
        for step in path:
            value = value[step.key] if isinstance(step, Item) else getattr(value, step)
    except (AttributeError, LookupError, TypeError, ValueError):
        return MISSING
    return value


def is_data(value: Any) -> bool:
    """Whether it is a number, an array, or a tuple or list of those."""
    if type(value) in (tuple, list):
        return all(item is None or is_data(item) for item in value)
    if type(value) is np.ndarray:
        return value.dtype.kind in "biuf"
    return isinstance(value, (int, float, np.number, np.bool_)) and not isinstance(value, Enum)


def comparison_key(value: Any) -> Any:
    """What another run's value must share with a `Known` one, for the same compiled code to serve."""
    if value is None or isinstance(value, (bool, str)):
        return value
    if type(value) in (tuple, list):
        return len(value)
    return getattr(value, "__code__", type(value))


@dataclass
class Attributes:
    """The attributes that compiled code uses, found from two instances: one as constructed, and one that has run."""

    fresh: Any
    used: Any
    assigned: set[Hashable] = field(default_factory=set)  # carried over when a translation starts again
    paths: dict[str, Path] = field(default_factory=dict)  # of each field
    places: dict[str, str] = field(default_factory=dict)  # the user's line that first uses each
    changing: set[str] = field(default_factory=set)
    alike: dict[Path, Any] = field(default_factory=dict)  # the `comparison_key` that these must have
    same: dict[Path, Any] = field(default_factory=dict)  # objects that all runs share, and so are constants
    folded: set[Hashable] = field(default_factory=set)
    _names: dict[Hashable, str] = field(default_factory=dict)

    def member(self, owner: Known, step: str | Item, *, is_assigned: bool = False) -> Known | Slot:
        value = follow(owner.value, (step,))
        if owner.path is None:
            return Known(value)
        path, key = (*owner.path, step), (id(getattr(owner.value, "__dict__", owner.value)), getattr(step, "key", step))
        if is_assigned:
            self.assigned.add(key)
        is_flag = value is None or isinstance(value, (bool, str))
        is_shared = follow(self.fresh, path) is value
        is_variable = family_of(value) is not None or (
            is_data(value) and not is_flag and not (type(value) is tuple and not value)
        )
        if key in self.assigned or (is_variable and not (is_shared and type(value) is list)):
            name = self._names.setdefault(key, f"field_{len(self._names)}")
            self.paths.setdefault(name, path)
            if key in self.assigned or type(value) is list:
                self.changing.add(name)
            return Slot(name, value)
        self.folded.add(key)
        if is_shared and not is_flag:
            self.same[path] = value
            return Known(value)
        self.alike[path] = comparison_key(value)
        return Known(value, None if is_flag else path)

    def fit(self, instance: Any) -> bool:
        """Whether the code that was compiled with these attributes serves another instance."""
        return all(follow(instance, path) is value for path, value in self.same.items()) and all(
            comparison_key(follow(instance, path)) == expected for path, expected in self.alike.items()
        )
