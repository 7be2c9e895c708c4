"""Records that Python and compiled code both read and write, with the same syntax.

A kernel receives a struct as one pointer. So a call costs the same however many tables the struct holds, and an
engine can hand a function its state without knowing that state's type.
"""

import ctypes
import hashlib
import struct as packing
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, NamedTuple, dataclass_transform, get_args, get_type_hints

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import NativeValue, lower_getattr_generic, lower_setattr_generic, models, register_model, unbox

from rfcheck.arrays import Floats, Ints, Words
from rfcheck.native.numba_internals import array_at, declare_attributes

Floats1 = Annotated[Floats, types.float64[::1]]
Floats2 = Annotated[Floats, types.float64[:, ::1]]
Floats3 = Annotated[Floats, types.float64[:, :, ::1]]
Floats4 = Annotated[Floats, types.float64[:, :, :, ::1]]
Ints1 = Annotated[Ints, types.int64[::1]]
Ints2 = Annotated[Ints, types.int64[:, ::1]]
Ints3 = Annotated[Ints, types.int64[:, :, ::1]]
Words1 = Annotated[Words, types.uint64[::1]]
FixedFloats1 = Annotated[Floats, types.float64[::1].copy(readonly=True)]
FixedInts1 = Annotated[Ints, types.int64[::1].copy(readonly=True)]

_SCALARS = {
    float: (types.float64, ctypes.c_double),
    int: (types.int64, ctypes.c_int64),
    bool: (types.boolean, ctypes.c_bool),
}
_CODES = {types.float64: "d", types.boolean: "?"}
_WORD = 8
# NumPy's C interface fixes where an array keeps its data's address. `array.ctypes.data` takes ten times as long.
_DATA_OF_ARRAY, _word_at = object.__basicsize__, ctypes.c_int64.from_address


class StructType(types.Type):
    """numba's view of a struct: a pointer, and each field's type and byte offset."""

    def __init__(self, name: str, fields: tuple[tuple[str, Any, int], ...], writeable: bool = True) -> None:
        self.fields, self.writeable = fields, writeable
        # numba hashes a type at every call from Python, which would walk all the nested structs each time.
        layout = [(field, getattr(kind, "digest", str(kind)), offset) for field, kind, offset in fields]
        self.digest = hashlib.sha256(repr((name, layout, writeable)).encode()).hexdigest()
        self.label = name
        super().__init__(f"{name}_{self.digest[:16]}")  # machine code is named, and cached, by the names of its types

    @property
    def key(self) -> str:
        return self.digest

    def field(self, name: str) -> tuple[Any, int]:
        return next(((kind, offset) for field, kind, offset in self.fields if field == name), (None, 0))

    def restricted_to(self, names: frozenset[str]) -> "StructType":
        """The same memory, read-only, showing only these fields."""
        fields = tuple(field for field in self.fields if field[0] in names)
        return StructType(f"{self.label}_{'_'.join(field[0] for field in fields)}", fields, writeable=False)


@dataclass_transform(kw_only_default=True)
class Struct:
    """Subclass it and annotate the fields: float, int, bool, another struct, or an array type from this module.

    Scalars can be assigned, and start at their default or 0. Arrays and nested structs are fixed at construction.
    """

    _numba_type_: ClassVar[StructType]
    _layout: ClassVar["_Layout"]
    _outlasts_restarts: ClassVar[bool] = False  # a `MemoryImage` leaves it out

    def __init_subclass__(cls) -> None:
        hints = {name: hint for name, hint in get_type_hints(cls, include_extras=True).items() if name[0] != "_"}
        kinds = {name: _field_kinds(cls, name, hint) for name, hint in hints.items()}
        own = {name: value for name, value in vars(cls).items() if name in hints and not isinstance(value, property)}
        cls._layout = layout = _Layout(kinds, (cls._layout.defaults if hasattr(cls, "_layout") else {}) | own)
        fields = tuple((name, kind, getattr(layout.memory, name).offset) for name, (kind, _) in kinds.items())
        cls._numba_type_ = StructType(f"{cls.__module__}.{cls.__qualname__}", fields)
        for name in layout.scalars:
            setattr(cls, name, _scalar_property(name))

    def __init__(self, **values: Any) -> None:
        layout, held = self._layout, vars(self)
        words, given = layout.blank.copy(), tuple(values)
        scalars, structs, arrays = layout.places.get(given) or layout.place(given, type(self))
        for name, place in scalars:
            words[place] = values[name]
        for name, place in structs:
            value = held[name] = values[name]
            words[place] = value._address
        for name, place, dtype, rank in arrays:
            value = held[name] = values[name]
            if value.dtype != dtype or value.ndim != rank or not value.flags.c_contiguous:
                raise TypeError(f"{type(self).__name__}.{name} has the wrong dtype or rank, or is not contiguous.")
            words[place], words[place + 1 : place + 1 + rank] = _word_at(id(value) + _DATA_OF_ARRAY).value, value.shape
        held["_memory"] = memory = layout.memory.from_buffer_copy(layout.pack(*words))
        held["_address"] = ctypes.addressof(memory)

    def __setattr__(self, name: str, value: Any) -> None:
        if not isinstance(getattr(type(self), name, None), property):
            raise AttributeError(f"{type(self).__name__}.{name} is no scalar field; write into an array with [:] =.")
        object.__setattr__(self, name, value)

    def __reduce__(self) -> Any:
        raise TypeError("A struct holds addresses, so it cannot be copied or pickled.")

    @property
    def address(self) -> int:
        return vars(self)["_address"]


class _Places(NamedTuple):
    """Where in a struct's words each given field starts."""

    scalars: list[tuple[str, int]]
    structs: list[tuple[str, int]]
    arrays: list[tuple[str, int, np.dtype, int]]  # with the dtype and rank


class _Layout:
    """A run is some twenty structs, and a check starts thousands of runs. So what can be is worked out once."""

    def __init__(self, kinds: dict[str, tuple[Any, Any]], defaults: dict[str, Any]) -> None:
        self.kinds, self.defaults = {name: kind for name, (kind, _) in kinds.items()}, defaults
        self.memory: Any = type("Memory", (ctypes.Structure,), {"_fields_": [(n, c) for n, (_, c) in kinds.items()]})
        self.scalars = [name for name, kind in self.kinds.items() if not isinstance(kind, (types.Array, StructType))]
        self.blank, self.first, codes = list[Any](), dict[str, int](), ""
        for name, kind in self.kinds.items():
            words = 1 + getattr(kind, "ndim", 0)  # an array's address, and then its shape
            self.first[name], codes = len(self.blank), codes + _CODES.get(kind, "q") * words
            self.blank += [defaults.get(name, 0)] * words
        self.pack = packing.Struct(codes + "0q").pack
        self.places: dict[tuple[str, ...], _Places] = {}

    def place(self, given: tuple[str, ...], owner: type) -> _Places:
        if not self.kinds.keys() - self.scalars <= set(given) <= self.kinds.keys():
            raise TypeError(f"{owner.__name__} takes {', '.join(self.kinds)}; got {', '.join(given)}.")
        places = _Places([], [], [])
        for name in given:
            if isinstance(kind := self.kinds[name], types.Array):
                places.arrays.append((name, self.first[name], np.dtype(str(kind.dtype)), kind.ndim))
            else:
                (places.scalars if name in self.scalars else places.structs).append((name, self.first[name]))
        self.places[given] = places
        return places


class MemoryImage:
    """A copy of some structs and of all that they reach, except through `shared`."""

    def __init__(self, structs: Iterable[Struct], shared: Struct | None = None) -> None:
        waiting, seen, blocks = list[Any](structs), {id(shared)}, list[Any]()
        while waiting:
            if id(item := waiting.pop()) not in seen and not getattr(item, "_outlasts_restarts", False):
                seen.add(id(item))
                if isinstance(item, Struct):
                    waiting += (held for name, held in vars(item).items() if name[0] != "_")
                    blocks.append(vars(item)["_memory"])
                elif item.size and item.flags.writeable:
                    blocks.append(item)
        self._copies = [(view, view.tobytes()) for view in (memoryview(block).cast("B") for block in blocks)]

    def restore(self) -> None:
        for view, content in self._copies:
            view[:] = content


def _field_kinds(owner: type, name: str, hint: Any) -> tuple[Any, Any]:
    if hint in _SCALARS:
        return _SCALARS[hint]
    if isinstance(hint, type) and issubclass(hint, Struct):
        return hint._numba_type_, ctypes.c_int64
    kind = (get_args(hint) or (None,))[-1]
    if not isinstance(kind, types.Array):
        raise TypeError(f"{owner.__name__}.{name} must be float, int, bool, a Struct or an array type such as Floats3.")
    return kind, ctypes.c_int64 * (1 + kind.ndim)


def numba_type(hint: Any) -> Any:
    """Of an annotation that a struct's field can have."""
    return _field_kinds(Struct, "field", hint)[0]


def _scalar_property(name: str) -> property:
    return property(lambda self: getattr(self._memory, name), lambda self, value: setattr(self._memory, name, value))


register_model(StructType)(models.OpaqueModel)


@unbox(StructType)
def _unbox(kind: StructType, instance: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(instance, "_address")
    pointer = c.pyapi.long_as_voidptr(address)
    c.pyapi.decref(address)
    return NativeValue(pointer)


declare_attributes(StructType, lambda struct, name: struct.field(name)[0])


def _slot(builder: Any, struct: Any, offset: int, stored: Any) -> Any:
    return builder.bitcast(builder.gep(struct, [ir.IntType(64)(offset)]), stored.as_pointer())


def _load_constant(builder: Any, slot: Any) -> Any:
    # Marked invariant, so that LLVM lifts an array's address and shape out of loops.
    value = builder.load(slot)
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


@lower_getattr_generic(StructType)
def _get(context: Any, builder: Any, kind: StructType, struct: Any, name: str) -> Any:
    field, offset = kind.field(name)
    if isinstance(field, StructType):
        return _load_constant(builder, _slot(builder, struct, offset, struct.type))
    if not isinstance(field, types.Array):
        return context.unpack_value(builder, field, _slot(builder, struct, offset, context.get_data_type(field)))
    word = ir.IntType(64)
    data = _load_constant(builder, _slot(builder, struct, offset, context.get_data_type(field.dtype).as_pointer()))
    shape = [_load_constant(builder, _slot(builder, struct, offset + _WORD * (1 + i), word)) for i in range(field.ndim)]
    return array_at(context, builder, field, data, shape)


@lower_setattr_generic(StructType)
def _set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    (kind, given), (struct, value) = signature.args, arguments
    field, offset = kind.field(name)
    if not kind.writeable or isinstance(field, (types.Array, StructType)):
        raise numba.TypingError(f"The field {name} cannot be assigned.")
    slot = _slot(builder, struct, offset, context.get_data_type(field))
    context.pack_value(builder, field, context.cast(builder, value, given, field), slot)
