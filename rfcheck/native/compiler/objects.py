"""The objects that code reads. What all runs share is frozen, and what a run can change is a field of its record."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types

from rfcheck.native.compiler.joins import codes_as, join, leaves, widen, with_codes
from rfcheck.native.compiler.kinds import (
    DTYPES,
    NONE,
    NUMBERS,
    Array,
    Generator,
    Known,
    LearntKind,
    List,
    Maybe,
    Raises,
    Unsupported,
    Value,
    described,
)
from rfcheck.native.compiler.writer import Writer

MISSING = object()


class Item(NamedTuple):
    """A step of a path that is a subscript. Any other step is an attribute's name."""

    key: Hashable


Path = tuple[str | Item, ...]


class FixedList(tuple[Value, ...]):
    """A list that all runs share."""


def follow(value: Any, path: Path) -> Any:
    try:
        for step in path:
            value = value[step.key] if isinstance(step, Item) else getattr(value, step)
    except (AttributeError, LookupError, TypeError, ValueError):
        return MISSING
    return value


def form(value: Any) -> Any:
    """What another run's value must have in common with this one, for the same compiled code to serve."""
    if value is None or type(value) in (bool, str):
        return value
    if type(value) is np.ndarray:
        return value.dtype, value.ndim, value.flags.c_contiguous, value.flags.writeable
    if type(value) is list:
        return {form(item) for item in value if type(item) is not list}
    if type(value) is tuple:
        return tuple(map(type, value))
    return getattr(value, "__code__", type(value)), type(value) is int and abs(value) >= 2**62


@dataclass
class Field:
    """An attribute in the record, from this word on. One that the instance lacks at first starts with a flag."""

    path: Path
    cell: LearntKind
    word: int
    is_late: bool
    changes: bool
    place: str

    @property
    def kind(self) -> Value:
        return Maybe("", self.cell.kind) if self.is_late else self.cell.kind

    @property
    def name(self) -> str:
        return f"the attribute {getattr(self.path[-1], 'key', self.path[-1])}"

    @cached_property
    def slots(self) -> list[tuple[Value, int]]:
        """Each leaf of its kind, with its first word."""
        parts = leaves(self.kind)
        return list(zip(parts, np.cumsum([self.word, *map(words_of, parts)]).tolist(), strict=False))


def words_of(leaf: Value) -> int:
    return 5 + 2 * leaf.rank if isinstance(leaf, Array) else 2 if isinstance(leaf, List) else 1


def numba_type(leaf: Value) -> Any:
    if isinstance(leaf, Array):
        layout = "C" if leaf.is_contiguous else "A"
        return types.Array(numba.from_dtype(leaf.dtype), leaf.rank, layout, readonly=not leaf.is_writeable)
    return types.List(types.float64) if isinstance(leaf, List) else numba.from_dtype(getattr(leaf, "dtype", np.int64))


def array_kind(array: np.ndarray) -> Array:
    if array.dtype not in DTYPES or not array.ndim:
        raise Unsupported(
            f"it uses an array of {array.dtype} with ndim {array.ndim}; bool, int32, int64 and float64 compile"
        )
    return Array("", array.dtype.type, array.ndim, array.flags.c_contiguous, array.flags.writeable)


class Objects:
    """Of an instance. Its twin was made in the same way, which shows what they share."""

    def __init__(self, writer: Writer, instance: Any, twin: Any) -> None:
        self.writer, self.instance, self.twin, self.words = writer, instance, twin, 0
        self.fields: dict[Hashable, Field] = {}
        self.forms: dict[Path, Any] = {}
        self.shared: dict[Path, Any] = {}
        self.frozen: dict[tuple[int, str | Item], tuple[Any, Any]] = {}  # with the owner, and the value then
        self._lists: dict[Hashable, Hashable] = {}  # the one field that holds each list

    def lifted(self, value: Any, path: Path | None = None) -> Value:
        """A Python object as a value."""
        if value is MISSING:
            raise Raises
        if type(value) in (tuple, list):
            items = (self.member(Known(value, path), Item(index)) for index in range(len(value)))
            return tuple(items) if type(value) is tuple else FixedList(items)
        if type(value) is np.ndarray:
            kind = array_kind(value)
            return Array(self.writer.refer_to(np.array(value, order="C")), kind.dtype, kind.rank, is_writeable=False)
        return Known(value, path)

    def member(self, owner: Known, step: str | Item) -> Value:
        value = follow(owner.value, (step,))
        if owner.path is None:
            self.frozen[id(owner.value), step] = owner.value, value.copy() if type(value) is np.ndarray else value
            return self.lifted(value)
        path, is_flag = (*owner.path, step), value is None or type(value) in (bool, str)
        is_own = follow(self.twin, path) is not value
        is_data = type(value) in NUMBERS or value is MISSING or (is_own and type(value) in _HELD)
        if self._is_assigned(_key(owner, step)) or (is_data and not is_flag):
            return self._read(self._field(owner, step), _key(owner, step))
        if is_own or is_flag:
            self.forms[path] = form(value)
            return self.lifted(value, path)
        self.shared[path] = value
        return self.member(Known((value,)), Item(0))

    def fit(self, instance: Any) -> bool:
        """Whether the code serves another instance. Making that one may have changed a global."""
        return (
            all(form(follow(instance, path)) == expected for path, expected in self.forms.items())
            and all(follow(instance, path) is value for path, value in self.shared.items())
            and all(_is_same(follow(owner, (step,)), value) for (_, step), (owner, value) in self.frozen.items())
        )

    def assign(self, owner: Known, step: str | Item, value: Value) -> None:
        if owner.path is None:
            raise Unsupported("it changes an object that all runs share")
        self.writer.cells["assigned", key := _key(owner, step)].kind = NONE
        field = self._field(owner, step)
        widen(field.cell, value)
        vars(field).pop("slots", None)  # its kind may have widened
        if any(isinstance(leaf, Generator) for leaf in leaves(field.kind)):
            raise Unsupported("it assigns a generator, which only __init__ may")
        codes = ["True"] * field.is_late + codes_as(value, field.cell.kind)
        for (leaf, word), code in zip(field.slots, codes, strict=True):
            if isinstance(leaf, List):
                self._hold(code, key)
            self.writer.unnamed.discard(code)
            self.writer.effect(f"keep(record, {word}, {self.writer.refer_to(numba_type(leaf))}, {code})")

    def _is_assigned(self, key: Hashable) -> bool:
        return ("assigned", key) in self.writer.cells

    def _hold(self, identity: Hashable, key: Hashable) -> None:
        if self._lists.setdefault(identity, key) != key:
            raise Unsupported("two attributes hold the same list")

    def _field(self, owner: Known, step: str | Item) -> Field:
        if (key := _key(owner, step)) not in self.fields:
            value, path, cell = follow(owner.value, (step,)), (*(owner.path or ()), step), self.writer.cells[key]
            if value is not MISSING:
                widen(cell, self._kind(value, key, follow(self.twin, path)))
            self.forms[path] = form(value)
            field = Field(path, cell, self.words, value is MISSING, self._is_assigned(key), self.writer.place)
            self.fields[key] = field
            self.words += sum(map(words_of, leaves(field.kind)))
        return self.fields[key]

    def _kind(self, value: Any, key: Hashable, other: Any = None) -> Value:
        if type(value) in _HELD and value is other:
            raise Unsupported("it changes an attribute whose first value all runs share")
        if type(value) is list:
            self._hold(id(value), key)
            for item in value:
                if type(item) not in (*NUMBERS, tuple):
                    raise Unsupported(f"it uses a list that holds {described(Known(item))}")
                widen(self.writer.cells["items", key], self._kind(item, key))
            return List("", self.writer.cells["items", key])
        if type(value) is tuple:
            return tuple(self._kind(item, (key, index)) for index, item in enumerate(value))
        if type(value) in (np.random.Generator, np.random.RandomState):
            return Generator("", type(value) is np.random.RandomState)
        return array_kind(value) if type(value) is np.ndarray else join(Known(value))

    def _read(self, field: Field, key: Hashable) -> Value:
        if field.cell.kind is None:
            raise Raises
        fetch, codes = "fetch" if field.changes else "fetch_fixed", []
        for leaf, word in field.slots:
            codes.append(self.writer.let(f"{fetch}(record, {word}, {self.writer.refer_to(numba_type(leaf))})", 0))
            if isinstance(leaf, List):
                self._hold(codes[-1], key)
        value = with_codes(field.kind, iter(codes))
        return self.writer.present(value) if field.is_late else value


_HELD = (np.ndarray, list, np.random.Generator, np.random.RandomState)


def _is_same(one: Any, other: Any) -> bool:
    if one is other or type(one) is not type(other):
        return one is other
    return type(one) in (*NUMBERS, str, np.ndarray) and np.array_equal(one, other, equal_nan=type(one) is not str)


def _key(owner: Known, step: str | Item) -> Hashable:
    """The same for an attribute and for its entry in `vars`, by whatever path they are reached."""
    return id(getattr(owner.value, "__dict__", owner.value)), step.key if isinstance(step, Item) else step
