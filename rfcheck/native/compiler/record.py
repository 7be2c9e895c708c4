"""One run's attributes, in the memory that compiled code reads and writes."""

import ctypes
import weakref
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numba import types

from rfcheck.jit import allocating_kernel
from rfcheck.native.compiler.joins import leaves
from rfcheck.native.compiler.kinds import Array, Generator, Known, List, Maybe, Number, Value
from rfcheck.native.compiler.objects import MISSING, Field, Item, Objects, follow, words_of
from rfcheck.native.numba_internals import OWNER, fetch, keep

_LIST = types.List(types.float64)
_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class AttributeRecord:
    """Arrays stay shared with the instance. Numbers and lists are copied, by `load` and `write_back`."""

    def __init__(self, objects: Objects, instance: Any) -> None:
        self.fields, self.instance, self.words = (
            list(objects.fields.values()),
            instance,
            np.zeros(objects.words, np.int64),
        )
        self.address, self._held = self.words.ctypes.data, _Held()
        self._owners = [word for field in self.fields for leaf, word in field.slots if isinstance(leaf, (Array, List))]
        weakref.finalize(self, _release_at, self.words, self._owners).atexit = False
        self.load()

    def values(self) -> list[Any]:
        return [follow(self.instance, field.path) for field in self.fields]

    def load(self) -> None:
        _release_at(self.words, self._owners)
        for field, value in zip(self.fields, self.values(), strict=True):
            self._held.values.append(value)
            for (leaf, word), part in zip(field.slots, _flat(value, field.kind, field.is_late), strict=True):
                self._store(leaf, word, part)

    def _store(self, leaf: Value, word: int, value: Any) -> None:
        if value is None:
            self.words[word : word + words_of(leaf)] = 0
        elif isinstance(leaf, Array):  # as numba lays it out, with no owner
            layout = 0, 0, value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides
            self.words[word : word + len(layout)] = layout
        elif isinstance(leaf, List):
            numbers = [number or 0 for item in value for number in _flat(item, leaf.items.kind)]
            _store_list(self.address, word, np.array(numbers, np.float64))
        elif isinstance(leaf, Generator):
            self.words[word] = _pointer_in(bits_of(value).capsule, b"BitGenerator")
        else:
            self.words.view(np.float64 if leaf.dtype is np.float64 else np.int64)[word] = value

    def write_back(self) -> None:
        for field, old in zip(self.fields, self.values(), strict=True):
            if not field.changes and not any(isinstance(leaf, List) for leaf, _ in field.slots):
                continue
            parts = iter([self._fetch(leaf, word) for leaf, word in field.slots])
            value = MISSING if field.is_late and not next(parts) else _built(field.cell.kind, parts)
            if field.changes:
                self.set(field, value)
            else:
                old[:] = value

    def set(self, field: Field, value: Any) -> None:
        owner, last = follow(self.instance, field.path[:-1]), field.path[-1]
        if value is MISSING:
            (owner if isinstance(last, Item) else vars(owner)).pop(getattr(last, "key", last), None)
        elif follow(owner, (last,)) is not value:
            owner.__setitem__(last.key, value) if isinstance(last, Item) else object.__setattr__(owner, last, value)

    def _fetch(self, leaf: Value, word: int) -> Any:
        if isinstance(leaf, List):
            numbers = _fetch_list(self.address, word).tolist() if self.words[word] else []
            items, width = iter(numbers), len(leaves(leaf.items.kind))
            return [_built(leaf.items.kind, items) for _ in range(len(numbers) // width)]
        if not isinstance(leaf, Array):
            return self.words.view(np.float64 if leaf.dtype is np.float64 else np.int64)[word]
        owner, _, _, _, data, *axes = self.words[word : word + words_of(leaf)].tolist()
        self._held.owners += [owner] if owner else []  # Python takes it over
        self.words[word] = 0
        interface = {"shape": tuple(axes[: leaf.rank]), "strides": tuple(axes[leaf.rank :]), "version": 3}
        interface |= {"typestr": np.dtype(leaf.dtype).str, "data": (data, not leaf.is_writeable)}
        return np.asarray(SimpleNamespace(__array_interface__=interface, held=self._held)) if data else None


class _Held:
    """Keeps alive the memory of every array that has been in a record, since compiled code may hold a view of it."""

    def __init__(self) -> None:
        self.values, self.owners = list[Any](), list[int]()
        weakref.finalize(self, _release_all, self.owners).atexit = False


def bits_of(generator: Any) -> np.random.BitGenerator:
    return generator.bit_generator if isinstance(generator, np.random.Generator) else generator._bit_generator


def _flat(value: Any, kind: Value, is_late: bool = False) -> list[Any]:
    """One entry for each leaf, with None where there is none."""
    if isinstance(kind, Maybe):
        is_absent = value is (MISSING if is_late else None)
        return [False, *[None] * len(leaves(kind.inner))] if is_absent else [True, *_flat(value, kind.inner)]
    if isinstance(kind, tuple):
        return [entry for item, part in zip(value, kind, strict=True) for entry in _flat(item, part)]
    return [] if isinstance(kind, Known) else [value]


def _built(kind: Value, parts: Iterator[Any]) -> Any:
    """A number that may be of several types takes the one that raises least."""
    if isinstance(kind, Maybe):
        is_present, inner = next(parts), _built(kind.inner, parts)
        return inner if is_present else None
    if isinstance(kind, tuple):
        return tuple(_built(part, parts) for part in kind)
    if isinstance(kind, Number):
        return next(one for one in (np.float64, float, int, np.int64, np.int32, bool, np.bool_) if one in kind.types)(
            next(parts)
        )
    return kind.value if isinstance(kind, Known) else next(parts)


def _release_at(words: np.ndarray, owners: Sequence[int]) -> None:
    _release_all(words[owners].tolist())
    words[owners] = 0


def _release_all(owners: Sequence[int]) -> None:
    for owner in filter(None, owners):
        _release(np.array([owner, 0]))


@allocating_kernel
def _release(words: np.ndarray) -> None:
    """Put the second word, which is no owner, in the place of the first."""
    keep(words.ctypes.data, 0, OWNER, fetch(words.ctypes.data, 1, OWNER))


@allocating_kernel
def _store_list(record: int, word: int, numbers: np.ndarray) -> None:
    keep(record, word, _LIST, list(numbers))


@allocating_kernel
def _fetch_list(record: int, word: int) -> np.ndarray:
    return np.array(fetch(record, word, _LIST))
