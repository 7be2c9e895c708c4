"""Finds an algorithm from its id, `path/file.py:name` or `package.module:name`."""

from dataclasses import replace
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.errors import InputError, unknown
from rfcheck.native.blame import blame
from rfcheck.registry import declared
from rfcheck.targets_on_disk import load_module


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
    module = load_place(place)
    if not hasattr(module, name):
        offered = [key for key, value in vars(module).items() if isinstance(value, Algorithm)]
        raise InputError(f"{place} has no {name!r}. Its algorithms: {', '.join(offered) or 'none'}.")
    return getattr(module, name)


def load_place(place: str) -> ModuleType:
    """The module at `path/file.py` or `package.module`, with a clear error if it does not load."""
    if place.endswith(".py") and not Path(place).is_file():
        raise InputError(f"There is no file {place}.")
    try:
        return load_module(place)
    except SyntaxError as error:
        raise InputError(f"{error.filename}, line {error.lineno}: {error.msg}.") from None
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{place}.".startswith(f"{error.name}."):
            raise InputError(f"There is no module {place}. For a file, write path/file.py:NAME.") from None
        raise blame(error, load, f"while loading {place}") from None
