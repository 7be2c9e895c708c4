"""Compiles one method of an object, and runs it on other objects of the same make."""

import ast
import contextlib
import hashlib
import linecache
import pickle
import re
import warnings
import weakref
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.extending import is_jitted

from rfcheck.errors import InputError
from rfcheck.files import write_atomically
from rfcheck.jit import cache_root, keep_on_disk
from rfcheck.native.calls import Routine
from rfcheck.native.classes import record
from rfcheck.native.classes.attributes import MISSING, Attributes, Item, Known, follow, is_data
from rfcheck.native.classes.forms import Failed
from rfcheck.native.classes.generators import family_of, handle_of
from rfcheck.native.classes.lookup import Hint
from rfcheck.native.classes.record import Field, RecordType, common_type, type_of
from rfcheck.native.classes.translation import Translation
from rfcheck.native.fingerprint import fingerprint
from rfcheck.native.numba_internals import native_address
from rfcheck.native.origins import origin_of_file
from rfcheck.native.structs import Struct
from rfcheck.native.user_code import NotCompilable


class Step(Struct):
    """A call of `step(mode, data, out)` on the object whose record is at this address."""

    record: int
    mode: int


class Machine(NamedTuple):
    step: Any  # a numba function of (Step, data, out)
    load: Any  # (address, *values) fills the record
    read: Any  # (address, whether to release it) gives the values of the fields that change


class Failure(NamedTuple):
    reason: str
    misfits: dict[str, Any]


_BUILT: dict[str, Machine] = {}
_ENTRIES = """
def step(call, data, out):
    _record = _record_at(call.record)
    {before}
    {method}(_record, call.mode, data, out)
    data.work += _record.work
    _store(_record, "work", 0)

def load(address, {names}):
    _record = _record_at(address)
    {stores}

def read(address, is_last):
    _record = _record_at(address)
    values = ({changing})
    if is_last:
        _release(_record)
    return values
"""


@dataclass(frozen=True, eq=False)
class Program:
    """Machine code for the method `step(mode, data, out)` of objects like those that it was compiled from."""

    attributes: Attributes
    fields: tuple[Field, ...]
    forms: list[Any]  # of the fields' values in an object as constructed
    machine: Machine
    lines: list[str]

    def values_of(self, instance: Any) -> list[tuple[str, Any]]:
        """The attributes that compiled code uses, each with its name and a line that uses it."""
        names = (_named(self.attributes, name) for name in self.attributes.paths)
        return list(zip(names, _values(self.attributes, instance), strict=True))

    def fits(self, instance: Any) -> bool:
        return self.attributes.fit(instance) and self.forms == [_form(v) for v in _values(self.attributes, instance)]


class CompiledObject:
    """An object's attributes in a record. Arrays that are never rebound stay shared with the object."""

    def __init__(self, program: Program, instance: Any) -> None:
        self.program, self.instance = program, instance
        self._held = _values(program.attributes, instance)
        self._memory = np.zeros(record.SLOT_BYTES * (len(program.fields) + 2), np.uint8)
        self._address = self._memory.ctypes.data
        stored = _as_stored(self._held)
        program.machine.load(self._address, *stored[: len(program.fields)])
        self._held += stored
        weakref.finalize(self, _release, program.machine, self._memory, self._held).atexit = False

    def routine(self, mode: int, data: Struct, out: Struct) -> Routine:
        return Routine(self.program.machine.step, Step(record=self._address, mode=mode), data, out)

    def last_line(self) -> str:
        """The user's line that compiled code began last."""
        return self.program.lines[self._memory.view(np.int64)[-record.SLOT_BYTES // 8]]

    def write_back(self) -> None:
        """Give the Python object the values that compiled code has assigned."""
        changing = [field.name for field in self.program.fields if field.changes]
        for name, value in zip(changing, self.program.machine.read(self._address, False), strict=True):
            *path, last = self.program.attributes.paths[name]
            owner = follow(self.instance, tuple(path))
            if isinstance(last, Item):
                owner[last.key] = value
            else:
                object.__setattr__(owner, last, value)


def _release(machine: Machine, memory: np.ndarray, held: Any) -> None:
    machine.read(memory.ctypes.data, True)


def _values(attributes: Attributes, instance: Any) -> list[Any]:
    return [follow(instance, path) for path in attributes.paths.values()]


def _as_stored(values: Sequence[Any]) -> list[Any]:
    """What `load` takes for these values, followed by whatever else has to outlive the record."""
    held: list[Any] = []
    handles = {id(value): handle_of(value, held) for value in values if family_of(value)}
    tables = {id(value): np.array(value, float) for value in values if _depth(value) > 1}  # numba takes no nested list
    return [{**handles, **tables, id(MISSING): None}.get(id(value), value) for value in values] + held


def _depth(value: Any) -> int:
    return 1 + _depth(value[0]) if type(value) is list and value else 0


def _lists_in(value: Any) -> list[list[Any]]:
    return [value, *(inner for item in value for inner in _lists_in(item))] if type(value) is list else []


def _named(attributes: Attributes, name: str) -> str:
    last = attributes.paths[name][-1]
    return f"{attributes.places.get(name, 'in its code')}: the attribute {getattr(last, 'key', last)}"


def _form(value: Any) -> Any:
    """All that a value's type depends on. It is much quicker to find than the type."""
    if type(value) is np.ndarray:
        return value.dtype, value.ndim, value.flags.c_contiguous, value.flags.writeable
    if _depth(value) > 1 and len({len(row) if type(row) is list else -1 for row in value}) > 1:
        return "ragged"
    return (type(value), *dict.fromkeys(map(_form, value))) if type(value) in (tuple, list) else type(value)


def compile_step(fresh: Any, used: Any, signature: Sequence[Any], keys: tuple[str, ...], is_narrow: bool) -> Program:
    """From two objects of one make: as constructed, and after running, which shows what its attributes come to hold.

    `signature` has the types of `data` and `out`. Raises `NotCompilable`.
    """
    assigned: set[Any] = set()
    while True:  # a flag that proves to be assigned is no constant
        attributes = Attributes(fresh, used, assigned)
        translation = Translation(attributes, keys, is_narrow)
        try:
            method = translation.function(
                Known(type(used).step), {"self": Known(used, ())}, dict.fromkeys(("mode", "data", "out"), Hint())
            )
        except NotCompilable:
            if not attributes.folded & assigned:
                raise
        if not attributes.folded & assigned:
            break
    fields = {name: _field(attributes, name) for name in attributes.paths}
    _refuse_shared_lists(attributes)
    inline = True
    while isinstance(built := _build(translation, method, tuple(fields.values()), signature, inline), Failure):
        wider = {name: common_type(fields[name].kind, given) for name, given in built.misfits.items()}
        if not wider and inline and ", line " not in built.reason:  # numba's inliner now and then loses a variable
            inline = False
        elif not wider or None in wider.values():
            raise NotCompilable(built.reason)
        fields |= {name: fields[name]._replace(kind=kind) for name, kind in wider.items()}
    forms = [_form(value) for value in _values(attributes, fresh)]
    return Program(attributes, tuple(fields.values()), forms, built, translation.lines)


def _refuse_shared_lists(attributes: Attributes) -> None:
    """Compiled code holds a copy of each list, so a change to one would not show under its other name."""
    for instance in attributes.fresh, attributes.used:
        seen = set()
        for name, value in zip(attributes.paths, _values(attributes, instance), strict=True):
            for inner in _lists_in(value):
                if id(inner) in seen:
                    raise NotCompilable(f"{_named(attributes, name)} holds a list that also stands elsewhere")
                seen.add(id(inner))


def _field(attributes: Attributes, name: str) -> Field:
    path = attributes.paths[name]
    first, later = (follow(instance, path) for instance in (attributes.fresh, attributes.used))
    kind = None
    with contextlib.suppress(ValueError, TypeError):
        stored = _as_stored([first, later])[:2]
        if all(value is None or type(value) is str or is_data(value) for value in stored):
            values = (old if type(old) is list else new for old, new in zip((first, later), stored, strict=True))
            kind = common_type(*map(type_of, values))
    is_shared_or_rebound = family_of(later) and (first is later or name in attributes.changing)
    if kind in (None, types.undefined) or is_shared_or_rebound:
        held = " and later ".join(dict.fromkeys(map(_described, (first, later))))
        raise NotCompilable(f"{_named(attributes, name)} holds {held}")
    if first is later and isinstance(kind, types.Array):  # all runs share it
        kind = kind.copy(readonly=True)
    return Field(name, kind, name in attributes.changing)


def _described(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"a {value.ndim}-axis array of {value.dtype}"
    return "nothing" if value is MISSING else f"a {type(value).__name__}"


@cache
def _own_digest() -> str:
    return hashlib.sha256(
        b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    ).hexdigest()


def _build(
    translation: Translation, method: str, fields: Sequence[Field], signature: Sequence[Any], inline: bool
) -> Machine | Failure:
    kind = RecordType([*fields, Field("work", types.int64, True), Field("line", types.int64, True)])
    named = {name: _identity(value) for name, value in translation.scope.items() if name.startswith("_global")}
    trees = [ast.dump(tree) for tree, _ in translation.functions]
    key = fingerprint([_own_digest(), inline, kind.name, trees, named, [struct.digest for struct in signature]])
    if key in _BUILT:
        return _BUILT[key]
    places = [(filename, tree.lineno, tree.end_lineno) for tree, filename in translation.functions]
    note = cache_root() / "kernels" / f"{fingerprint([key, places])[:32]}.failed"
    with contextlib.suppress(Exception):  # a damaged note only costs the time to fail again
        return Failure(*pickle.loads(note.read_bytes()))
    scope = _scope(translation, method, kind, key, inline)
    signatures = {
        "step": types.void(Step._numba_type_, *signature),
        "load": types.void(types.int64, *(_loading(field)[0] for field in fields)),
    }
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", numba.NumbaWarning)
            warnings.simplefilter("ignore", numba.NumbaPendingDeprecationWarning)
            native_address(scope["step"], signatures["step"])
            load, read = scope["load"].compile(signatures["load"]), scope["read"].compile((types.int64, types.boolean))
    except Exception as error:  # numba reports unsupported code with many types of error
        failure = Failure(_reason(error, {filename for _, filename in translation.functions}), dict(kind.misfits))
        if isinstance(error, numba.NumbaError):
            with contextlib.suppress(InputError):
                write_atomically(note, pickle.dumps(tuple(failure)))
        return failure
    _BUILT[key] = Machine(scope["step"], load, read)
    return _BUILT[key]


def _identity(value: Any) -> Any:
    if is_jitted(value) or is_data(value):
        return value
    return getattr(value, "label", None) or (getattr(value, "__module__", None), value.__name__)


def _loading(field: Field) -> tuple[Any, str]:
    """The type of the value that `load` takes for the field, and the expression that it stores."""
    item, depth = field.kind, 0
    while isinstance(item, types.List):
        item, depth = item.dtype, depth + 1
    if depth < 2:
        return (field.kind.copy(reflected=True), f"{field.name}[:]") if depth else (field.kind, field.name)
    rows = f"{ {types.int64: 'int', types.boolean: 'bool'}.get(item, '') }(x{depth})"
    for level in range(depth, 0, -1):
        rows = f"[{rows} for x{level} in {f'x{level - 1}' if level > 1 else field.name}]"
    return types.Array(types.float64, depth, "C"), rows


def _scope(translation: Translation, method: str, kind: RecordType, key: str, inline: bool) -> dict[str, Any]:
    """The translation's functions, and the three that Python calls, as numba functions."""
    scope = {
        **translation.scope,
        "__name__": __name__,
        "_record_at": record.record_at(kind),
        "_store": record.store,
        "_charge": record.charge,
        "_release": record.release,
        "_Failed": Failed,
    }
    fields = list(kind.fields.values())[:-2]
    stores = [f"_store(_record, '{field.name}', {_loading(field)[1]})" for field in fields]
    # As in Python, where the run's generator is put in NumPy's place at each step, no normal draw is carried over.
    shared = [name for name, path in translation.attributes.paths.items() if path == ("numpy_generator",)]
    entries = _ENTRIES.format(
        method=method,
        before="".join(f"_record.{name}[1] = 0" for name in shared),
        names=", ".join(field.name for field in fields),
        stores="; ".join(stores),
        changing="".join(f"_record.{field.name}{record.OR_NONE}, " for field in fields if field.changes),
    )
    outer = [(tree, __file__) for tree in ast.parse(entries).body if isinstance(tree, ast.FunctionDef)]
    functions = [*translation.functions, *outer]
    calls = Counter(node.id for tree, _ in functions for node in ast.walk(tree) if isinstance(node, ast.Name))
    for tree, filename in functions:
        is_entry = not tree.name.startswith("_")
        exec(compile(_located(ast.Module([tree], [])), filename, "exec", dont_inherit=True), scope)
        scope[tree.name].__qualname__ = f"{tree.name}_{key[:16]}"  # code from the cache is linked by name
        options = {"no_cfunc_wrapper": True, "no_cpython_wrapper": not is_entry, "error_model": "numpy"}
        # LLVM optimises and emits a function again for each caller above it, so one that is called once is inlined.
        options["inline"] = "always" if inline and calls[tree.name] == 1 else "never"
        scope[tree.name] = numba.njit(nogil=True, boundscheck=True, **options)(scope[tree.name])
        if is_entry:
            keep_on_disk(scope[tree.name], lambda name=tree.name: key + name)  # type: ignore[misc]
    return scope


def _located(node: Any, line: int = 1) -> Any:
    """The tree, each of whose new nodes stands on the line of what it replaced."""
    line = line if getattr(node, "id", None) == "_record" else getattr(node, "lineno", line)
    if "lineno" in node._attributes:
        node.lineno, node.end_lineno, node.col_offset, node.end_col_offset = line, line, 0, 0
    for child in ast.iter_child_nodes(node):
        _located(child, line)
    return node


def _reason(error: Exception, filenames: set[str]) -> str:
    """numba's complaint, at the innermost line of the user's that it names."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    found = re.findall(r'File "(.+)", line (\d+)|at (\S.*) \((\d+)\)', text)
    named = {str(Path(filename).resolve()): filename for filename in filenames}
    places = [(named.get(str(Path(a or c).resolve())), int(b or d)) for a, b, c, d in found]
    ours = sorted(
        ((name, line) for name, line in places if name), key=lambda place: origin_of_file(place[0]) == "rfcheck"
    )
    complaint = next(
        (line.strip() for line in text.splitlines() if line.strip() and "pipeline" not in line), repr(error)
    )
    if not ours:
        return complaint
    filename, line = ours[0]
    if "No implementation" in complaint or "Untyped global" in complaint:
        complaint = "numba has no such operation for these types"
    return f"{filename}, line {line}, `{linecache.getline(filename, line).strip()}`: {complaint}"
