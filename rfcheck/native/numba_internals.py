"""All that rfcheck needs of numba's private interfaces. `pyproject.toml` bounds numba's version for this file."""

import contextlib
import hashlib
import pickle
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, entrypoints, serialize
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult, run_frontend
from numba.core.dispatcher import Dispatcher
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic
from numba.np.arrayobj import populate_array

from rfcheck.errors import InputError
from rfcheck.files import write_atomically
from rfcheck.garbage import collecting_later

OWNER = types.MemInfoPointer(types.voidptr)  # the first word of an array or a list, which counts its references
_DIGEST_BYTES = 32
_SECONDS_OF_PATIENCE = 10.0


class _DiskCache(NullCache):
    """numba's own cache goes by a file's time, so it misses an edited helper or global. This one goes by a key."""

    def __init__(self, place: Callable[[str], Path | None]) -> None:
        self.place = place

    def _path(self, signature: Any, context: Any) -> Path | None:
        return self.place(repr((tuple(getattr(signature, "args", signature)), context.codegen().magic_tuple())))

    def load_overload(self, signature: Any, context: Any) -> Any:
        path, stored = self._path(signature, context), b""
        with contextlib.suppress(OSError):
            stored = path.read_bytes() if path else b""
        digest, content = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
        if hashlib.sha256(content).digest() != digest:
            return None
        _define_symbols(context)
        return CompileResult._rebuild(context, *pickle.loads(content))

    @contextlib.contextmanager
    def taking_turns(self, signature: Any, context: Any) -> Iterator[None]:
        """Wait for a process that has begun to compile this, and have others wait for this one."""
        path = self._path(signature, context)
        with contextlib.ExitStack() as stack:
            if path is not None and not path.exists():
                from filelock import FileLock  # here, since most processes compile nothing

                with contextlib.suppress(OSError, NotImplementedError):  # a timeout, or a disk that has no locks
                    stack.enter_context(FileLock(path.with_suffix(".lock"), timeout=_SECONDS_OF_PATIENCE))
            yield

    def save_overload(self, signature: Any, result: Any) -> None:
        path = self._path(signature, result.target_context)
        if path is None or result.lifted or result.library.has_dynamic_globals:  # it holds addresses of this process
            return
        content = serialize.dumps(result._reduce())
        with contextlib.suppress(InputError):  # a full or read-only disk only costs the next process its time
            write_atomically(path, hashlib.sha256(content).digest() + content)


@cache
def _define_symbols(context: Any) -> None:
    """All that machine code needs in order to load. numba's own `refresh` also loads all that compiling needs."""
    rtsys.initialize(context)
    import_module("numba.cpython.hashing")
    entrypoints.init_all()


def cache_on_disk(dispatcher: Any, place: Callable[[str], Path | None]) -> None:
    """Keep each compiled form of a numba function at place(text that identifies its signature and processor)."""
    dispatcher._cache = _DiskCache(place)


class _KernelCode(JITCodeLibrary):
    def add_ir_module(self, module: Any) -> None:
        """Loops over states, actions and successors are short, so unrolling or vectorising them costs a tenth more."""
        for function in module.functions:
            if not function.is_declaration:
                function.attributes.add("optsize")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _Unoptimised(_KernelCode):
    """Code that is only ever linked into a caller, which optimises it. It is given no machine code of its own."""

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class _OptimisedOnce(_KernelCode):
    """A kernel counts few references or none, so it needs neither of the two rounds of passes that prune counts."""

    def _optimize_final_module(self) -> None:
        passes = self._codegen._module_pass_manager(opt=2, loop_vectorize=False)
        if isinstance(passes, tuple):  # with their builder, from numba 0.62
            passes[0].run(self._final_module, passes[1])
        else:
            passes.run(self._final_module)

    def _get_module_for_linking(self) -> Any:
        """Callers link another form. All that the cache needs of this one is the names of what it defines."""
        stubs, defined = ir.Module(), self._final_module
        for name in (item.name for item in (*defined.functions, *defined.global_variables) if not item.is_declaration):
            ir.GlobalVariable(stubs, ir.IntType(8), name).initializer = ir.IntType(8)(0)
        return binding.parse_assembly(str(stubs))


class _ForCalling(Compiler):
    def __init__(self, typing: Any, target: Any, _: Any, *rest: Any) -> None:
        library = _OptimisedOnce(target.codegen(), "kernel")
        library.enable_object_caching()
        super().__init__(typing, target, library, *rest)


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
        with collecting_later(), self._cache.taking_turns(signature, self.targetctx):
            return super().compile(signature)

    @cached_property
    def _for_linking(self) -> Any:
        options = self.targetoptions | {"no_cpython_wrapper": True}
        return _Callee(self.py_func, targetoptions=options, pipeline_class=_ForLinking)

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self._for_linking)


def is_jitted(function: Any) -> bool:
    """As numba's own, which runs an import statement at each call."""
    return isinstance(function, Dispatcher)


def is_vectorised(function: Any) -> bool:
    return type(function).__name__ == "DUFunc"


def compile_lazily(function: Callable[..., Any], **options: Any) -> Any:
    """As `numba.njit`, but quicker to compile a tree of calls. The function must not print."""
    return _Kernel(
        function, targetoptions={"nopython": True, "boundscheck": None, **options}, pipeline_class=_ForCalling
    )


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


def parts_of(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    """Emit access to an array's `data` and `nitems`."""
    return context.make_array(kind)(context, builder, array)


def emit_raise(context: Any, builder: Any, error: type[Exception]) -> None:
    context.call_conv.return_user_exc(builder, error, ())


def _word_of(context: Any, builder: Any, kind: Any, record: Any, word: Any) -> Any:
    return builder.inttoptr(
        builder.add(record, builder.mul(word, word.type(8))), context.get_data_type(kind).as_pointer()
    )


def _fetching(is_fixed: bool) -> Any:
    """fetch(address, word, numba type). Python keeps a fixed array alive, so no reference to it is counted."""

    @intrinsic
    def fetch(_: Any, record: Any, word: Any, wanted: Any) -> Any:
        kind = wanted.instance_type

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            stored = builder.load(_word_of(context, builder, kind, *values[:2]))
            value = context.data_model_manager[kind].from_data(builder, stored)
            if is_fixed:
                stored.set_metadata("invariant.load", builder.module.add_metadata([]))
            if is_fixed and isinstance(kind, types.Array):
                return builder.insert_value(value, value.type.elements[0](None), 0)
            context.nrt.incref(builder, kind, value)
            return value

        return kind(types.int64, types.int64, wanted), generate

    return fetch


fetch, fetch_fixed = _fetching(False), _fetching(True)


@intrinsic
def keep(_: Any, record: Any, word: Any, wanted: Any, value: Any) -> Any:
    """Store what `fetch` reads, and let go of what was there."""
    kind = wanted.instance_type

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        slot = _word_of(context, builder, kind, *values[:2])
        context.nrt.incref(builder, kind, values[3])
        context.nrt.decref(builder, kind, context.unpack_value(builder, kind, slot))
        context.pack_value(builder, kind, values[3], slot)
        return context.get_dummy_value()

    return types.void(types.int64, types.int64, wanted, kind), generate


def blocks_of(function: Any) -> dict[int, list[Any]]:
    """Its bytecode as numba's plain statements, by the label of their block."""
    return {label: block.body for label, block in sorted(run_frontend(function).blocks.items())}
