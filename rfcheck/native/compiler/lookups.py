"""Finds names and attributes as Python would. A lookup that runs code is refused, unless it is a property."""

import builtins
import inspect
from dataclasses import dataclass, field
from types import FunctionType, MemberDescriptorType, ModuleType
from typing import Any

from rfcheck.native.compiler import prelude
from rfcheck.native.compiler.kinds import Known, Unsupported, Value
from rfcheck.native.compiler.objects import MISSING, Item, Objects
from rfcheck.native.compiler.writer import Junction, Names, read
from rfcheck.native.origins import origin_of_file

_STORED = (MemberDescriptorType, type(Item.key))  # a slot, and a field of a named tuple


@dataclass(eq=False)
class Frame:
    """One call of a function, or one comprehension. An inner one has the `outer` in which it was written."""

    function: Known
    locals: set[str]
    names: Names
    outer: "Frame | None" = None
    returns: Junction | None = None
    has_returned: str = ""  # a variable, for leaving its loops
    loops: list[dict[str, Junction]] = field(default_factory=list)  # where "continue" and "break" lead

    @property
    def is_prelude(self) -> bool:
        return self.function.value.__globals__ is vars(prelude)

    @property
    def is_own(self) -> bool:
        return origin_of_file(self.function.value.__code__.co_filename) == "rfcheck"


@dataclass(frozen=True)
class Bound:
    """A method: a known function or the name of one of the library's, and its first argument."""

    function: Any
    receiver: Value


@dataclass(frozen=True)
class Getter:
    """A property, which is yet to be called."""

    function: Known


def find_name(objects: Objects, frame: Frame, name: str) -> Value:
    if name in frame.locals:
        if name not in frame.names:
            raise Unsupported(f"{name} may be read before it is set")
        return read(frame.names[name])
    if frame.outer is not None:
        return find_name(objects, frame.outer, name)
    function = frame.function.value
    if name in function.__code__.co_freevars:
        cell = Item(function.__code__.co_freevars.index(name))
        return part_of(objects, frame.function, "__closure__", cell, "cell_contents")
    return objects.member(Known(function.__globals__ if name in function.__globals__ else vars(builtins)), Item(name))


def part_of(objects: Objects, owner: Known, *steps: str | Item) -> Value:
    for step in steps[:-1]:
        value = owner.value[step.key] if isinstance(step, Item) else getattr(owner.value, step)
        owner = Known(value, None if owner.path is None else (*owner.path, step))
    return objects.member(owner, steps[-1])


def find_attribute(objects: Objects, owner: Known, name: str, after: type | None = None) -> Value:
    """With `after`, as through `super()` in that class."""
    value, kind = owner.value, owner.value if isinstance(owner.value, type) else type(owner.value)
    if isinstance(value, ModuleType):
        return objects.member(Known(value), name)
    classes = kind.__mro__[0 if after is None else kind.__mro__.index(after) + 1 :]
    found: Any = next((vars(one)[name] for one in classes if name in vars(one)), MISSING)
    is_own = after is None and value is not kind and name in getattr(value, "__dict__", ())
    is_missing = found is MISSING and not is_own
    if isinstance(type(value).__getattribute__, FunctionType) or (is_missing and hasattr(type(value), "__getattr__")):
        raise Unsupported(f"it reads .{name} through __getattr__")
    if type(found) is property and value is not kind:
        return Getter(Known(found.fget))
    if (is_own and not inspect.isdatadescriptor(found)) or isinstance(found, _STORED):
        return objects.member(owner, name)
    if isinstance(found, FunctionType):
        return Known(found) if value is kind else Bound(Known(found), owner)
    if type(found) in (staticmethod, classmethod):
        return Known(found.__func__) if type(found) is staticmethod else Bound(Known(found.__func__), Known(kind))
    if hasattr(type(found), "__get__"):
        raise Unsupported(f"it uses .{name} of a {kind.__name__}, which is a {type(found).__name__}")
    return objects.member(owner, name) if after is None else objects.lifted(found)


def require_plain_store(owner: Known, name: str) -> None:
    kind, found = type(owner.value), inspect.getattr_static(type(owner.value), name, None)
    is_computed = hasattr(type(found), "__get__") and not isinstance(found, MemberDescriptorType)
    if is_computed or isinstance(kind.__setattr__, FunctionType):
        raise Unsupported(f"assigning .{name} of a {kind.__name__} runs code")
