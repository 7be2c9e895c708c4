"""All that rfcheck needs of numba's private interfaces. `pyproject.toml` bounds numba's version for this file."""

import contextlib
import gc
import hashlib
import pickle
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, serialize
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.registry import CPUDispatcher
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_global
from numba.extending import infer_getattr
from numba.np.arrayobj import populate_array

from rfcheck.errors import InputError
from rfcheck.files import write_atomically

_DIGEST_BYTES = 32


class _DiskCache(NullCache):
    """numba's own cache goes by a file's time, so it misses an edited helper or global. This one goes by a key."""

    def __init__(self, place: Callable[[str], Path | None]) -> None:
        self.place = place

    def _path(self, signature: Any, context: Any) -> Path | None:
        return self.place(repr((tuple(getattr(signature, "args", signature)), context.codegen().magic_tuple())))

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        path, stored = self._path(signature, context), b""
        with contextlib.suppress(OSError):
            stored = path.read_bytes() if path else b""
        digest, content = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
        is_whole = hashlib.sha256(content).digest() == digest
        return CompileResult._rebuild(context, *pickle.loads(content)) if is_whole else None

    def save_overload(self, signature: Any, result: Any) -> None:
        path = self._path(signature, result.target_context)
        if path is None or result.lifted or result.library.has_dynamic_globals:  # it holds addresses of this process
            return
        content = serialize.dumps(result._reduce())
        with contextlib.suppress(InputError):  # a full or read-only disk only costs the next process its time
            write_atomically(path, hashlib.sha256(content).digest() + content)


def cache_on_disk(dispatcher: Any, place: Callable[[str], Path | None]) -> None:
    """Keep each compiled form of a numba function at place(text that identifies its signature and processor)."""
    dispatcher._cache = _DiskCache(place)


class _Unoptimised(JITCodeLibrary):
    """Code that is only ever linked into a caller, which optimises it. It is given no machine code of its own."""

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class _ForLinking(Compiler):
    def __init__(self, typing: Any, target: Any, _: Any, *rest: Any) -> None:
        super().__init__(typing, target, _Unoptimised(target.codegen(), "callee"), *rest)


class _Callee(CPUDispatcher):
    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """One form serves all the literal numbers that it is called with."""
        return super().get_call_template(tuple(map(types.unliteral, arguments)), keywords)


class _Kernel(CPUDispatcher):
    """numba optimises a function anew for each level of calls above it. Compiled callers get a form that it skips."""

    def compile(self, signature: Any) -> Any:
        collects = gc.isenabled()
        gc.disable()  # compiling makes millions of objects, and collecting meanwhile takes a tenth of its time
        try:
            return super().compile(signature)
        finally:
            if collects:
                gc.enable()

    @cached_property
    def _for_linking(self) -> Any:
        options = self.targetoptions | {"no_cpython_wrapper": True}
        return _Callee(self.py_func, targetoptions=options, pipeline_class=_ForLinking)

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self._for_linking)


def compile_lazily(function: Callable[..., Any], **options: Any) -> Any:
    """As `numba.njit`, but quicker to compile a tree of calls. The function must not print."""
    return _Kernel(function, targetoptions={"nopython": True, "boundscheck": None, **options})


@cache
def native_address(function: Any, signature: Any) -> int:
    """Where the machine code of a numba function starts. The cache also keeps that code alive."""
    function.compile(signature)
    compiled = function.overloads[signature.args]
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


def call_by_address(context: Any, builder: Any, returns: Any, kinds: Any, address: Any, arguments: Any) -> Any:
    """Emit a call to a compiled function that passes its exceptions on."""
    function = builder.inttoptr(address, context.call_conv.get_function_type(returns, kinds).as_pointer())
    status, result = context.call_conv.call_function(builder, function, returns, kinds, arguments)
    with cgutils.if_unlikely(builder, status.is_error):
        context.call_conv.return_status_propagate(builder, status)
    return result


def array_at(context: Any, builder: Any, kind: Any, data: Any, shape: Sequence[Any]) -> Any:
    """Emit a contiguous array over memory that it does not own."""
    size = ir.IntType(64)(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    strides = [size]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(kind)(context, builder)
    populate_array(array, data, list(shape), strides, size, meminfo=None)
    return array._getvalue()


def declare_attributes(kind: type, type_of: Callable[[Any, str], Any]) -> None:
    """Give each instance of a class of numba types the attributes for which type_of(instance, name) is not None."""
    members = {"key": kind, "generic_resolve": lambda _, instance, name: type_of(instance, name)}
    infer_getattr(type("Attributes", (AttributeTemplate,), members))


def declare_for_numbers(function: Callable[..., Any]) -> None:
    """Type a function of two or more numbers, whose result has their common type."""

    def generic(self: Any, arguments: Any, keywords: Any) -> Any:
        if len(arguments) < 2 or keywords or not all(isinstance(kind, types.Number) for kind in arguments):
            return None
        common = self.context.unify_types(*arguments)
        return common(*[common] * len(arguments))

    infer_global(function)(type("Numbers", (AbstractTemplate,), {"generic": generic}))
