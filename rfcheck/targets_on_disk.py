"""Runs the file or module that a target names, with the helpers beside it, and leaves `sys.path` as it was."""

import hashlib
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, NamedTuple

from rfcheck.native.origins import origin_of_file, origin_of_module

_TARGET = "rfcheck_target_"


class _Helper(NamedTuple):
    """A module of the user's that a target brought in, with all that it rested on then."""

    filename: str
    source: bytes | None
    folder: str
    environment: dict[str, str]


_HELPERS: dict[str, _Helper] = {}
_FOLDERS: dict[str, str] = {}  # for each file of a target, where its imports are looked for


def load_module(place: str) -> ModuleType:
    """The module at `path/file.py` or `package.module`. A file is run afresh."""
    if place.endswith(".py"):
        path = Path(place).resolve()
        with _importing_from(str(path.parent), first=True):
            return _run_file(path)
    with _importing_from(os.getcwd(), first=False):
        return import_module(place)


def folders_of(filename: str) -> list[str]:
    """Where this file's imports are looked for before `sys.path`."""
    return [_FOLDERS[filename]] if filename in _FOLDERS else []


def _run_file(path: Path) -> ModuleType:
    source = path.read_bytes()
    name = f"{_TARGET}{hashlib.sha256(bytes(path) + source).hexdigest()[:12]}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__, _FOLDERS[str(path)] = str(path), str(path.parent)
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return module


@contextmanager
def _importing_from(folder: str, *, first: bool) -> Iterator[None]:
    _forget_stale_helpers(folder)
    invalidate_caches()
    if _LateImports not in sys.meta_path:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _LateImports)
    before, was_off = set(sys.modules), sys.dont_write_bytecode
    sys.dont_write_bytecode = True  # bytecode on disk goes stale if its file is edited within a second
    sys.path.insert(0 if first else len(sys.path), folder)
    try:
        yield
    finally:
        sys.dont_write_bytecode = was_off
        with suppress(ValueError):  # the entry that was added, and not an equal one
            del sys.path[[entry is folder for entry in sys.path].index(True)]
        for name in sys.modules.keys() - before:
            module = sys.modules[name]
            if not name.startswith(_TARGET) and type(module) is ModuleType and origin_of_module(module) == "user":
                _remember(name, vars(module).get("__file__") or "", folder)


def _forget_stale_helpers(folder: str) -> None:
    """Helpers are imported again if one was edited, or if the folder or the environment is another."""
    if any(then != _helper(then.filename, folder) for then in _HELPERS.values()):
        for name, helper in _HELPERS.items():
            if getattr(sys.modules.get(name), "__file__", None) == helper.filename:
                parent, _, last = name.rpartition(".")
                getattr(sys.modules.get(parent), "__dict__", {}).pop(last, None)
                del sys.modules[name]
        _HELPERS.clear()


def _helper(filename: str, folder: str) -> _Helper:
    path = Path(filename)
    return _Helper(filename, path.read_bytes() if path.is_file() else None, folder, dict(os.environ))


def _remember(name: str, filename: str, folder: str) -> None:
    _HELPERS[name], _FOLDERS[filename] = _helper(filename, folder), folder


class _LateImports:
    """Finds the helpers that a target's functions import as they run. No other code can import from its folder."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: Any = None) -> ModuleSpec | None:
        frame: FrameType | None = sys._getframe()
        while frame is not None and origin_of_file(frame.f_code.co_filename) != "user":
            frame = frame.f_back
        folders = [] if frame is None else folders_of(frame.f_code.co_filename)
        # A package's own folders are on `path`. A bare folder must not hide a library of its name.
        spec = PathFinder.find_spec(name, path or [*folders, *sys.path]) if folders else None
        if spec is not None and spec.origin is not None and origin_of_file(spec.origin) == "user":
            _remember(name, spec.origin, folders[0])
        return spec
