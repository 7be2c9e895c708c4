"""The user's program as a job's workers get it: the same modules, with the same values in their variables.

A worker imports each module from its source. A script or a notebook starts empty instead, since it must not run again.
Either may have changed since it was loaded, so the variables that the work uses are then given the sender's values.
Every function reads its own module's one set of globals.
"""

import functools
import io
import operator
import pickle
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from rfcheck.engine.serialisation import Packer, Unpacker, Unserialisable, library_of, module_of, reduce_function
from rfcheck.engine.source_files import SourceFiles, codes_in, imports_of, install
from rfcheck.native.captures import captured
from rfcheck.native.origins import origin_of_module
from rfcheck.targets_on_disk import folders_of

_CACHED = type(functools.cache(abs))


def is_users_code(value: Any) -> bool:
    """Whether it is a module, a class or a function of the user's."""
    if isinstance(value, ModuleType):
        return origin_of_module(value) == "user" or module_of(vars(value)) is None
    if isinstance(value, FunctionType) and module_of(value.__globals__):  # a wrapper takes the module of what it wraps
        return library_of(value) is None
    return isinstance(value, (type, FunctionType, _CACHED)) and origin_of_module(value.__module__) == "user"


@dataclass(eq=False)
class _Home:
    """Unpickles as the module that has these globals."""

    scope: dict[str, Any]
    is_imported: bool  # on the worker, by running its source

    def __reduce__(self) -> tuple[Any, ...]:
        names = {name: self.scope[name] for name in ("__name__", "__file__", "__package__") if name in self.scope}
        return _module, (names, module_of(self.scope) is not None)


@dataclass
class _Variables:
    """Gives these variables of a module their values, as it is unpickled."""

    home: _Home
    names: Collection[str]

    def __reduce__(self) -> tuple[Any, ...]:
        values = {name: self.home.scope[name] for name in self.names}
        # Such a thing as a lock or an open file stays as importing made it.
        left = [name for name, value in values.items() if self.home.is_imported and not _can_be_sent(value)]
        kinds = {name: type(values.pop(name)).__qualname__ for name in left}
        return _assign, (self.home, values, kinds)


class ProgramWriter(Packer):
    """Writes the program in instalments of one pickle, so that an object which is met again is not copied."""

    def __init__(self) -> None:
        self._buffer = io.BytesIO()
        super().__init__(self._buffer)
        self.objects: dict[str, Any] = {}  # those that tasks and replies refer to by name
        self._names: dict[int, str] = {}
        self._unwritten: list[Any] = []
        self._homes: dict[int, _Home] = {}
        self._classes: set[type] = set()
        self._files, self._files_sent = SourceFiles(), set[str]()

    def name_of(self, value: Any) -> str:
        """Its name on the workers, from the next instalment on."""
        if id(value) not in self._names:
            name = self._names[id(value)] = f"object {len(self.objects)}"
            self.objects[name] = value
            self._unwritten.append(name)
        return self._names[id(value)]

    def instalment(self) -> bytes | None:
        """All that has been named since the last one."""
        if not self._unwritten:
            return None
        with _classes_by_value():
            while self._unwritten:
                names, self._unwritten = self._unwritten, []
                self.dump({name: self.objects[name] for name in names})
        content = self._buffer.getvalue()
        self._buffer.seek(0)
        self._buffer.truncate()
        texts = {name: text for name, text in self._files.texts.items() if name not in self._files_sent}
        self._files_sent.update(texts)
        folders = sorted({folder for filename in texts for folder in folders_of(filename)})
        return pickle.dumps((texts, self._files.modules, folders, content))

    def reducer_override(self, value: Any) -> Any:
        if not is_users_code(value):
            return super().reducer_override(value)
        self.name_of(value)  # a reply may hold it, as the class of an exception
        if isinstance(value, ModuleType):
            home = self._home(vars(value))
            variables = _Variables(home, [name for name in vars(value) if not name.startswith("__")])
            return _itself, (home,), variables, None, None, _itself
        if isinstance(value, FunctionType):
            return self._reduce_function(value)
        if isinstance(value, type) and value not in self._classes:
            self._classes.add(value)  # its bases go first, or one that keeps a list of subclasses would make it twice
            return operator.getitem, ((value.__bases__, value), 1)
        if isinstance(value, _CACHED):
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)

    def _reduce_function(self, function: FunctionType) -> tuple[Any, ...]:
        code, scope = function.__code__, function.__globals__
        home, used = self._home(scope), captured(function)
        variables = _Variables(home, [name for name in used if name not in code.co_freevars])
        self._files.add_text(code.co_filename)
        modules = list(_submodules(function, used.values()))
        for name in imports_of(code, scope.get("__package__")):
            self._files.follow(name, code.co_filename)
            if is_users_code(sys.modules.get(name)):
                modules.append(sys.modules[name])
        return reduce_function(function, home, (variables, modules))

    def _home(self, scope: dict[str, Any]) -> _Home:
        if id(scope) not in self._homes:
            file = self._files.modules.get(scope["__name__"]) if module_of(scope) else None
            if file is not None:
                self._files.follow(scope["__name__"], file.filename or "")
            self._homes[id(scope)] = _Home(scope, file is not None and file.runs)
        return self._homes[id(scope)]


class ProgramReader:
    """The worker's side."""

    def __init__(self) -> None:
        self.objects: dict[str, Any] = {}
        self._buffer = io.BytesIO()
        self._unpacker = Unpacker(self._buffer, {})

    def read(self, instalment: bytes) -> None:
        *files, content = pickle.loads(instalment)
        install(*files)
        self._buffer.seek(0)
        self._buffer.write(content)
        self._buffer.seek(0)
        while self._buffer.tell() < len(content):
            self.objects |= self._unpacker.load()


@contextmanager
def _classes_by_value() -> Iterator[None]:
    """A class's attributes may have been set since its module was imported."""
    already = cloudpickle.list_registry_pickle_by_value()
    modules = [
        module
        for name, module in list(sys.modules.items())
        if type(module) is ModuleType and module.__name__ == name not in already and origin_of_module(module) == "user"
    ]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _submodules(function: FunctionType, used: Collection[Any]) -> Iterator[ModuleType]:
    """Those that it names, as in `scipy.special.erf`, which importing their package may not bring."""
    names = sorted({name for code in codes_in(function.__code__) for name in code.co_names})
    packages = [value for value in used if isinstance(value, ModuleType)]
    for package in packages:  # the list grows as it is read
        inside = [sys.modules.get(f"{package.__name__}.{name}") for name in names]
        found = [module for module in inside if module is not None and module not in packages]
        packages += found
        yield from found


def _can_be_sent(value: Any) -> bool:
    """As far as its data tell. The code in it is not followed."""
    try:
        Packer(io.BytesIO(), lambda part: "" if is_users_code(part) else None).dump(value)
    except Exception:  # an object refuses with any type of error
        return False
    return True


def _module(names: dict[str, Any], is_listed: bool) -> ModuleType:
    module = import_module(names["__name__"]) if is_listed else ModuleType("")
    vars(module).update(names)
    return module


def _assign(module: ModuleType, values: dict[str, Any], kinds: dict[str, str]) -> None:
    vars(module).update(values)
    for name, kind in kinds.items():
        if type(vars(module).get(name)).__qualname__ != kind:
            raise Unserialisable(f"{name}, a {kind} in {module.__name__}, cannot be pickled")


def _itself(value: Any, *_: Any) -> Any:
    return value


def _cached(function: FunctionType, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)
