"""Finds an algorithm from its id, `path/file.py:name` or `package.module:name`."""

import hashlib
import sys
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.errors import InputError, unknown
from rfcheck.native.blame import blame
from rfcheck.registry import declared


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


_HOW_TO_BUILD = "Build one with rfcheck.UCBVI, RFExpress, Planner or Agent."


def _built_in(target: object) -> Algorithm:
    if not isinstance(target, str):
        raise InputError(f"Expected an algorithm or its id, not {target!r}. {_HOW_TO_BUILD}")
    if target.endswith(".py"):
        raise InputError(f"Say which variable of the file is the algorithm: {target}:NAME.")
    if target not in built_ins():
        raise unknown("algorithm", target, built_ins())
    return built_ins()[target]


def load(target: str) -> Any:
    """The object at `path/file.py:name` or `package.module:name`. This runs that file."""
    place, _, name = target.rpartition(":")
    if place.endswith(".py") and not Path(place).is_file():
        raise InputError(f"There is no file {place}.")
    try:
        module = _run_file(Path(place).resolve()) if place.endswith(".py") else _import(place)
    except SyntaxError as error:
        raise InputError(f"{error.filename}, line {error.lineno}: {error.msg}.") from None
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{place}.".startswith(f"{error.name}."):
            raise InputError(f"There is no module {place}. For a file, write path/file.py:{name}.") from None
        raise blame(error, load, f"while loading {place}") from None
    if not hasattr(module, name):
        offered = [key for key, value in vars(module).items() if isinstance(value, Algorithm)]
        raise InputError(f"{place} has no {name!r}. Its algorithms: {', '.join(offered) or 'none'}.")
    return getattr(module, name)


def _import(module: str) -> ModuleType:
    if "" not in sys.path:
        sys.path.append("")  # as `python -m` would, find the user's package in the current folder
    return import_module(module)


def _run_file(path: Path) -> ModuleType:
    # Compiled from source: bytecode cached on disk goes stale if the file is edited within a second.
    source = path.read_bytes()
    name = f"rfcheck_target_{hashlib.sha256(bytes(path) + source).hexdigest()[:12]}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))  # its helpers may be in files beside it
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return module
