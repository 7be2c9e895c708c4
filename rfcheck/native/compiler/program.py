"""The one way that users' code is compiled: formulas, lemmas about a run, planners and classes."""

import math
import warnings
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from numba import types

from rfcheck.jit import keep_on_disk
from rfcheck.native import numba_internals
from rfcheck.native.compiler import runtime, samplers
from rfcheck.native.compiler.kinds import LearntKind, Unsupported, View
from rfcheck.native.compiler.objects import Objects
from rfcheck.native.compiler.runtime import Watch
from rfcheck.native.compiler.translator import Translator
from rfcheck.native.compiler.writer import BITS, BRANCHES, FAILED, WORK, Writer, indented
from rfcheck.native.fingerprint import fingerprint
from rfcheck.native.origins import GENERATED
from rfcheck.native.structs import StructType

_MOST_PASSES, _REMEMBERED = 30, 2048
_BUILT: OrderedDict[str, Any] = OrderedDict()


class NotCompilable(Exception):
    """Says where and why."""


@dataclass(frozen=True, eq=False)
class Program:
    """Machine code for a function of a `Watch` and of some more structs."""

    function: Any
    objects: Objects
    places: Sequence[str]  # of its failures
    branches: Sequence[str]  # the place of each


def compile_program(
    write: Callable[..., Any],
    structs: Sequence[StructType],
    *,
    instance: Any = None,
    twin: Any = None,
    is_flat: bool = False,
) -> Program:
    """Of what write(translator, *views of the structs) translates. With `is_flat` its loops may be vectorised."""
    translator = translate(write, structs, instance, twin)
    writer = translator.writer
    try:
        function = _built(writer, structs, is_flat)
    except Exception as error:  # numba reports unsupported code with many types of error
        complaint = next(line for line in f"{error}\n{error!r}".splitlines() if line and "pipeline" not in line)
        raise NotCompilable(f"{writer.place}: numba says: {complaint}") from error
    return Program(function, translator.objects, writer.places, list(writer.branches.values()))


def translate(write: Callable[..., Any], structs: Sequence[StructType], instance: Any, twin: Any) -> Translator:
    """Each pass learns more of what attributes and lists hold. The last learns nothing."""
    cells = defaultdict[Hashable, LearntKind](LearntKind)
    for _ in range(_MOST_PASSES):
        known, writer, refusal = {key: cell.kind for key, cell in cells.items()}, Writer(cells), None
        translator = Translator(writer, Objects(writer, instance, twin))
        try:
            with writer.into(writer.root):
                write(translator, *(View(f"x{index}", struct) for index, struct in enumerate(structs)))
        except (Unsupported, TypeError, ValueError, LookupError, ArithmeticError, RecursionError) as error:
            refusal = error
        if known == {key: cell.kind for key, cell in cells.items()}:
            if refusal is not None:
                raise NotCompilable(f"{writer.place}: {refusal}") from refusal
            return translator
    raise NotCompilable(f"{writer.place}: the kinds of its attributes do not settle")


def _source(writer: Writer, arity: int) -> str:
    words = math.ceil(len(writer.branches) / BITS)
    body = [f"notes, record = words_on_the_stack({BRANCHES + words}), watch.record", *writer.root.text()]
    body += [f"watch.work += notes[{WORK}]", f"require(watch, notes[{FAILED}] == 0, 0)"]
    body += [f"note_branches(watch, {word}, notes[{BRANCHES + word}])" for word in range(words)]
    lines = [f"def entry(watch, {', '.join(f'x{index}' for index in range(arity))}):", *indented(body)]
    for (count, helper), name in writer.helpers.items():
        lines += [f"def {name}(watch, notes, {', '.join(f'x{index}' for index in range(count))}):", *indented(helper)]
    return "\n".join(lines)


def _built(writer: Writer, structs: Sequence[StructType], is_flat: bool) -> Any:
    source, signature = _source(writer, len(structs)), types.void(Watch._numba_type_, *structs)
    key = fingerprint([source, writer.scope, runtime.KERNELS, str(signature), is_flat])
    if key not in _BUILT:
        scope: dict[str, Any] = {"__name__": __name__, "np": np, "math": math, "inf": math.inf, "nan": math.nan}
        scope |= runtime.INTRINSICS | runtime.KERNELS | samplers.of_numpy() | writer.scope
        exec(compile(source, GENERATED, "exec"), scope)
        options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        for name in "entry", *writer.helpers.values():
            scope[name].__qualname__ = f"{name}_{key[:16]}"  # code from the cache is linked by name
            jit = numba.njit if is_flat and name == "entry" else numba_internals.compile_lazily
            scope[name] = jit(scope[name], boundscheck=name == "entry", **options)
        keep_on_disk(scope["entry"], lambda: key)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", numba.NumbaWarning)
            numba_internals.native_address(scope["entry"], signature)
        _BUILT[key] = scope["entry"]
        if len(_BUILT) > _REMEMBERED:
            _BUILT.popitem(last=False)
    return _BUILT[key]
