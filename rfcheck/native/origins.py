"""Tells rfcheck's own code, installed libraries and the user's code apart."""

import hashlib
import sys
import sysconfig
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Literal

GENERATED = "<rfcheck>"  # the file name of code that rfcheck writes, whose indices need no checks
PACKAGE = Path(__file__).parents[1]
_INSTALLED = [Path(sysconfig.get_path(name)) for name in ("stdlib", "platstdlib", "purelib", "platlib")]

Origin = Literal["rfcheck", "installed", "user"]


@cache
def origin_of_file(filename: str) -> Origin:
    path = Path(filename)
    if path.is_relative_to(PACKAGE) or filename == GENERATED:
        return "rfcheck"
    is_installed = any(map(path.is_relative_to, _INSTALLED)) or {"site-packages", "dist-packages"} & set(path.parts)
    return "installed" if is_installed or filename.startswith("<frozen") else "user"


def origin_of_module(module: ModuleType | str | None) -> Origin:
    """A module with no file is built in, unless it is a script or a notebook."""
    found = sys.modules.get(module or "") if not isinstance(module, ModuleType) else module
    if found is None or found.__name__ == "__main__":
        return "user"
    filename = vars(found).get("__file__")
    return "installed" if filename is None else origin_of_file(filename)


@cache
def source_digest() -> str:
    """Identifies this copy of rfcheck by its code."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(PACKAGE.rglob("*.py")))).hexdigest()
