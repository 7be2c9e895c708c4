"""The record that holds a compiled object's attributes. Unlike a `Struct`, it can rebind arrays and hold lists."""

import hashlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_getattr_generic, models, register_model

from rfcheck.native.numba_internals import declare_attributes

SLOT_BYTES = 136  # an optional array of five axes
OR_NONE = "_or_none"  # reading a field raises if it holds None, unless its name is given this ending
_BYTE = ir.IntType(8)


class Field(NamedTuple):
    name: str
    kind: Any
    changes: bool  # if not, Python keeps its value alive, and it is read without counting references


class RecordType(types.Type):
    """A pointer to one slot for each field."""

    def __init__(self, fields: Iterable[Field]) -> None:
        self.fields = {field.name: field for field in fields}
        self.misfits: dict[str, Any] = {}  # the types that compiling tried to store, and that did not fit
        super().__init__(f"Record_{hashlib.sha256(repr(self.fields).encode()).hexdigest()[:16]}")

    def kind_of(self, name: str) -> Any:
        field = self.fields.get(name.removesuffix(OR_NONE))
        if field is None:
            return None
        return field.kind.type if isinstance(field.kind, types.Optional) and field.name == name else field.kind


def type_of(value: Any) -> Any:
    """numba's type for a number, an array, None, or a tuple or list of those. An empty list's items are undefined."""
    if isinstance(value, list):
        items = types.undefined
        for item in value:
            items = common_type(items, type_of(item))
        return items if items is None else types.List(items) if value else types.undefined
    return types.BaseTuple.from_types(list(map(type_of, value))) if type(value) is tuple else numba.typeof(value)


def common_type(one: Any, other: Any) -> Any:
    """The type that holds the values of both without loss, or None."""
    if one is None or other is None:
        return None
    one, other = types.unliteral(one), types.unliteral(other)
    if one == other or types.undefined in (one, other):
        return other if one == types.undefined else one
    if any(isinstance(kind, (types.NoneType, types.Optional)) for kind in (one, other)):
        inner = common_type(*(types.undefined if k == types.none else getattr(k, "type", k) for k in (one, other)))
        return inner and types.Optional(inner)
    if all(isinstance(kind, (types.Number, types.Boolean)) for kind in (one, other)):
        return numba.from_dtype(np.result_type(str(one), str(other)))
    if all(isinstance(kind, types.Array) for kind in (one, other)):
        alike = (one.dtype, one.ndim) == (other.dtype, other.ndim)
        layout, readonly = one.layout if one.layout == other.layout else "A", not (one.mutable and other.mutable)
        return one.copy(layout=layout, readonly=readonly) if alike else None
    if all(isinstance(kind, types.BaseTuple) for kind in (one, other)) and len(one) == len(other):
        items = list(map(common_type, one, other))
        return None if None in items else types.BaseTuple.from_types(items)
    if all(isinstance(kind, types.List) for kind in (one, other)):
        item = common_type(one.dtype, other.dtype)
        return item and types.List(item)
    return None


register_model(RecordType)(models.OpaqueModel)
declare_attributes(RecordType, RecordType.kind_of)


def _slot(context: Any, builder: Any, kind: RecordType, record: Any, field: Field) -> Any:
    stored = context.get_data_type(field.kind)
    if context.get_abi_sizeof(stored) > SLOT_BYTES:
        raise numba.TypingError(f"an attribute of type {field.kind} is too large")
    offset = ir.IntType(64)(SLOT_BYTES * list(kind.fields).index(field.name))
    return builder.bitcast(builder.gep(record, [offset]), stored.as_pointer())


@lower_getattr_generic(RecordType)
def _get(context: Any, builder: Any, kind: RecordType, record: Any, name: str) -> Any:
    field = kind.fields[name.removesuffix(OR_NONE)]
    stored = builder.load(_slot(context, builder, kind, record, field))
    value = context.data_model_manager[field.kind].from_data(builder, stored)
    if not field.changes:
        stored.set_metadata("invariant.load", builder.module.add_metadata([]))
    if not field.changes and isinstance(field.kind, types.Array):
        array = context.make_array(field.kind)(context, builder, value)
        array.meminfo, array.parent = array.meminfo.type(None), array.parent.type(None)
        return array._getvalue()
    value = context.cast(builder, value, field.kind, kind.kind_of(name))
    context.nrt.incref(builder, kind.kind_of(name), value)
    return value


@intrinsic(prefer_literal=True)
def store(_: Any, record: RecordType, name: Any, given: Any) -> Any:
    """record.name = given. numba's own assignment would round a float to fit an integer."""
    if not isinstance(name, types.StringLiteral):
        return None
    field, given = record.fields[name.literal_value], types.unliteral(given)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if common_type(field.kind, given) != field.kind:
            record.misfits[field.name] = given
            raise numba.TypingError(f"an attribute that holds {field.kind} is given {given}")
        slot, value = _slot(context, builder, record, values[0], field), values[2]
        value = context.cast(builder, value, given, field.kind)
        if field.changes or not isinstance(field.kind, types.Array):
            context.nrt.incref(builder, field.kind, value)
            context.nrt.decref(builder, field.kind, context.unpack_value(builder, field.kind, slot))
        context.pack_value(builder, field.kind, value, slot)
        return context.get_dummy_value()

    return types.void(record, name, given), generate


@intrinsic
def release(_: Any, record: RecordType) -> Any:
    """Let go of all that the record holds."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        for field in record.fields.values():
            if field.changes or not isinstance(field.kind, types.Array):
                slot = _slot(context, builder, record, values[0], field)
                context.nrt.decref(builder, field.kind, context.unpack_value(builder, field.kind, slot))
        return context.get_dummy_value()

    return types.void(record), generate


def record_at(kind: RecordType) -> Any:
    """A compiled function from an address to the record there."""

    @intrinsic
    def at(_: Any, address: Any) -> Any:
        return kind(types.int64), lambda context, builder, _, values: builder.inttoptr(values[0], _BYTE.as_pointer())

    return at


@intrinsic
def charge(_: Any, record: RecordType, value: Any, once: Any, per_item: Any) -> Any:
    """The value. If it is an array, its cost is first added to the record's field `work`."""
    value = types.unliteral(value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if isinstance(value, types.Array):
            items = context.make_array(value)(context, builder, values[1]).nitems
            slot = _slot(context, builder, record, values[0], record.fields["work"])
            builder.store(builder.add(builder.load(slot), builder.add(values[2], builder.mul(values[3], items))), slot)
        context.nrt.incref(builder, value, values[1])
        return values[1]

    return value(record, value, types.int64, types.int64), generate
