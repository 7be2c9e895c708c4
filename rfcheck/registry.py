"""Collects what the modules of a package declare, so that a new algorithm or claim is one new file."""

import pkgutil
from importlib import import_module
from typing import Any

from rfcheck.garbage import collecting_later


def declared(package: str, attribute: str) -> list[Any]:
    """The items of the tuple `attribute` in every module under `package` that has one."""
    modules = pkgutil.walk_packages(import_module(package).__path__, f"{package}.")
    with collecting_later():
        return [item for module in modules for item in vars(import_module(module.name)).get(attribute, ())]
