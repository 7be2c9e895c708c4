"""The text of the user's files: gathered where a job starts, and imported from memory on its workers."""

import dis
import linecache
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from rfcheck.native.origins import origin_of_file, origin_of_module
from rfcheck.targets_on_disk import folders_of


class ModuleFile(NamedTuple):
    filename: str | None  # None for a folder with no __init__.py
    folders: list[str] | None  # those of a package
    runs: bool = True
    may_fail: bool = False


class SourceFiles:
    """What is new in `texts` and `modules` is sent, and `install`ed on the worker."""

    def __init__(self) -> None:
        self.texts: dict[str, list[str]] = {}
        self.modules: dict[str, ModuleFile] = {}
        self._followed: set[str] = set()
        # A module whose top level is running has started this job, and would start it again.
        running = {frame.f_globals.get("__name__") for frame in _top_level_frames()} | {"__main__", "__mp_main__"}
        for name, module in list(sys.modules.items()):
            if type(module) is ModuleType and origin_of_module(module) == "user":
                filename, folders = vars(module).get("__file__"), vars(module).get("__path__")
                if filename is None or filename.endswith(".py") or name in running:
                    self._add(name, ModuleFile(filename, folders and list(folders), name not in running, may_fail=True))

    def add_text(self, filename: str) -> None:
        if filename not in self.texts:
            linecache.checkcache(filename)
            self.texts[filename] = linecache.getlines(filename)

    def follow(self, name: str, importer: str) -> None:
        """Add the module, if it is the user's, and all that it may import. Nothing is run."""
        if name in self._followed:
            return
        self._followed.add(name)
        parent = name.rpartition(".")[0]
        if parent:
            self.follow(parent, importer)
        if name not in self.modules and (found := self._find(name, importer)):
            self._add(name, found)
        file = self.modules.get(name)
        if file and file.filename and file.runs:
            with suppress(SyntaxError, ValueError):  # importing it reports that
                code = compile("".join(self.texts[file.filename]), file.filename, "exec", dont_inherit=True)
                for imported in imports_of(code, parent if file.folders is None else name):
                    self.follow(imported, file.filename if folders_of(file.filename) else importer)

    def _add(self, name: str, file: ModuleFile) -> None:
        self.modules[name] = file
        if file.filename:
            self.add_text(file.filename)
        if parent := name.rpartition(".")[0]:
            folders = list(getattr(sys.modules.get(parent), "__path__", ()))
            self.modules.setdefault(parent, ModuleFile(None, folders))

    def _find(self, name: str, importer: str) -> ModuleFile | None:
        parent, _, last = name.rpartition(".")
        spec = None
        if parent in self.modules:
            spec = PathFinder.find_spec(last, self.modules[parent].folders or [])
        elif not parent and name not in sys.modules:
            spec = PathFinder.find_spec(name, folders_of(importer)) or find_spec(name)
        if spec is None:
            return None
        folders = None if spec.submodule_search_locations is None else list(spec.submodule_search_locations)
        if spec.origin is None:
            is_the_users = folders and all(origin_of_file(folder) == "user" for folder in folders)
            return ModuleFile(None, folders) if is_the_users else None
        is_the_users = spec.origin.endswith(".py") and origin_of_file(spec.origin) == "user"
        return ModuleFile(spec.origin, folders) if is_the_users else None


def _top_level_frames() -> Iterator[Any]:
    for frame in sys._current_frames().values():
        while frame is not None:
            if frame.f_code.co_name == "<module>":
                yield frame
            frame = frame.f_back  # type: ignore[assignment]


def codes_in(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of the functions and classes defined in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


def imports_of(code: CodeType, package: str | None) -> Iterator[str]:
    """The names of the modules that the code may import."""
    for inner in codes_in(code):
        if {"import_module", "__import__"} & set(inner.co_names):
            texts = (text for text in inner.co_consts if isinstance(text, str))
            yield from (text for text in texts if all(map(str.isidentifier, text.split("."))))
        if dis.opmap["IMPORT_NAME"] not in inner.co_code[::2]:
            continue
        steps = [step for step in dis.get_instructions(inner) if step.opname != "EXTENDED_ARG"]
        for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname == "IMPORT_NAME":
                with suppress(ImportError):
                    name = resolve_name("." * level.argval + step.argval, package)
                    yield from (name, *(f"{name}.{member}" for member in members.argval or ()))


class _Importer:
    def __init__(self) -> None:
        self.modules: dict[str, ModuleFile] = {}

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        if (file := self.modules.get(name)) is None:
            return None
        spec = ModuleSpec(name, self, origin=file.filename)  # type: ignore[arg-type]
        spec.submodule_search_locations, spec.has_location = file.folders, file.filename is not None
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        file = self.modules[module.__name__]
        if file.filename is None or not file.runs:
            return
        try:
            text = "".join(linecache.getlines(file.filename))
            exec(compile(text, file.filename, "exec", dont_inherit=True), vars(module))
        except (Exception, SystemExit):
            # It may read a file that only the sender has. The sender's values of its variables follow in any case.
            if not file.may_fail:
                raise


_IMPORTER = _Importer()


def install(texts: Mapping[str, list[str]], modules: Mapping[str, ModuleFile], folders: Sequence[str]) -> None:
    """On a worker, have `import` and `linecache` find these files under their own names, whatever is on its disk."""
    for filename, lines in texts.items():
        linecache.cache[filename] = sum(map(len, lines)), None, lines, filename  # with no time, it is never stale
    _IMPORTER.modules |= modules
    if _IMPORTER not in sys.meta_path:
        sys.meta_path.insert(0, _IMPORTER)
    sys.path += [folder for folder in folders if folder not in sys.path]  # for extensions, and computed names
