"""Finds an algorithm from its id, `path/file.py:name` or `package.module:name`."""

import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from importlib import import_module, invalidate_caches
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.errors import InputError, unknown
from rfcheck.native.blame import blame
from rfcheck.native.origins import origin_of_module
from rfcheck.registry import declared

_TARGET = "rfcheck_target_"
_LOADED: dict[ModuleType, Any] = {}


@cache
def built_ins() -> dict[str, Algorithm]:
    """The algorithms that the modules of this package list in `BUILT_IN`."""
    return {algorithm.name: algorithm for algorithm in declared("rfcheck.algorithms", "BUILT_IN")}


def resolve(target: Algorithm | str) -> Algorithm:
    """The algorithm that `target` names. A variant with no name of its own takes that of its variable."""
    if isinstance(target, Algorithm):
        return target
    return named(load(target) if isinstance(target, str) and ":" in target else _built_in(target), target)


def named(found: object, target: str) -> Algorithm:
    """What was found at `target`, which must be an algorithm."""
    if not isinstance(found, Algorithm):
        raise InputError(f"{target} is of type {type(found).__name__}, not an algorithm. {_HOW_TO_BUILD}")
    is_unnamed = found.name.endswith("-variant")
    return replace(found, name=target.rpartition(":")[2]) if is_unnamed else found


_HOW_TO_BUILD = "Build one with rfcheck.UCBVI, RFExpress, ValueIteration, Planner or Agent."


def _built_in(target: object) -> Algorithm:
    if not isinstance(target, str):
        raise InputError(f"Expected an algorithm or its id, not {target!r}. {_HOW_TO_BUILD}")
    if target.endswith(".py"):
        raise InputError(f"Say which variable of the file is the algorithm: {target}:NAME.")
    module = f"rfcheck.algorithms.{target.replace('-', '_')}"
    if module.count(".") == 2 and find_spec(module):  # most are in the module of their name, and the rest need not load
        for algorithm in getattr(import_module(module), "BUILT_IN", ()):
            if algorithm.name == target:
                return algorithm
    if target not in built_ins():
        raise unknown("algorithm", target, built_ins())
    return built_ins()[target]


def load(target: str) -> Any:
    """The object at `path/file.py:name` or `package.module:name`. This runs that file."""
    place, _, name = target.rpartition(":")
    if place.endswith(".py") and not Path(place).is_file():
        raise InputError(f"There is no file {place}.")
    try:
        with _importing_afresh(place):
            module = _run_file(Path(place).resolve()) if place.endswith(".py") else _import(place)
    except SyntaxError as error:
        raise InputError(f"{error.filename}, line {error.lineno}: {error.msg}.") from None
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{place}.".startswith(f"{error.name}."):
            raise InputError(f"There is no module {place}. For a file, write path/file.py:{name}.") from None
        raise blame(error, load, f"while loading {place}") from None
    if not hasattr(module, name):
        offered = [key for key, value in vars(module).items() if isinstance(value, Algorithm)]
        raise InputError(f"{place} has no {name!r}. Its algorithms: {', '.join(offered) or 'none'}.")
    return getattr(module, name)


@contextmanager
def _importing_afresh(place: str) -> Iterator[None]:
    """The user's modules that an earlier `load` brought in are read again if anything that they rest on has changed."""
    surroundings = Path(place).resolve().parent, dict(os.environ)
    if any(then != (_source(module), surroundings) for module, then in _LOADED.items()):
        for module in _LOADED:
            if sys.modules.get(module.__name__) is module:
                del sys.modules[module.__name__]
        _LOADED.clear()
    invalidate_caches()
    before, was_off = set(sys.modules), sys.dont_write_bytecode
    sys.dont_write_bytecode = True  # bytecode on disk goes stale if its file is edited within a second
    try:
        yield
    finally:
        sys.dont_write_bytecode = was_off
        for name in sys.modules.keys() - before:
            module = sys.modules[name]
            if not name.startswith(_TARGET) and type(module) is ModuleType and origin_of_module(module) == "user":
                _LOADED[module] = _source(module), surroundings


def _source(module: ModuleType) -> bytes | None:
    path = Path(module.__file__ or "")
    return path.read_bytes() if path.is_file() else None


def _import(module: str) -> ModuleType:
    if "" not in sys.path:
        sys.path.append("")  # as `python -m` would, find the user's package in the current folder
    return import_module(module)


def _run_file(path: Path) -> ModuleType:
    source = path.read_bytes()
    name = f"{_TARGET}{hashlib.sha256(bytes(path) + source).hexdigest()[:12]}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))  # its helpers may be in files beside it
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return module
