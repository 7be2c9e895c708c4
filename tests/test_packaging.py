"""What the package imports is what it declares, at versions that CI tests."""

import ast
import subprocess
import sys
import tomllib
from fnmatch import fnmatch
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
CORE = [Requirement(line) for line in SETTINGS["project"]["dependencies"]]
EXTRAS = [
    Requirement(line)
    for extra, lines in SETTINGS["project"]["optional-dependencies"].items()
    if extra not in ("dev", "docs")
    for line in lines
]


def imported_packages():
    nodes = [node for path in (ROOT / "rfcheck").rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))]
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    return {canonicalize_name(name) for name in {module.split(".")[0] for module in modules} - sys.stdlib_module_names}


def test_every_import_is_declared_and_every_dependency_is_imported():
    found = imported_packages() - {"rfcheck", "ipython"}  # IPython is imported only by code that is running in it
    assert found - {each.name for each in CORE + EXTRAS} == set()
    assert {each.name for each in CORE} - found == {"pytest-xdist"}  # which properties/conftest.py turns on


def test_the_public_names_and_the_command_line_load_without_the_extras():
    hide = f"import sys; sys.modules.update(dict.fromkeys({[each.name for each in EXTRAS]}))"
    load = "from rfcheck import *; from rfcheck.lemmas import *; from rfcheck.cli import app; app(['list'])"
    finished = subprocess.run([sys.executable, "-c", f"{hide}; {load}"], capture_output=True, check=False)
    assert finished.returncode == 0, finished.stderr


def test_the_lower_bounds_are_the_oldest_versions_tested():
    lines = (ROOT / ".ci" / "oldest.txt").read_text(encoding="utf-8").splitlines()
    oldest = {each.name: each.specifier for each in (Requirement(line) for line in lines if line and line[0] != "#")}
    bounds = {each.name: part.version for each in CORE + EXTRAS for part in each.specifier if part.operator == ">="}
    assert oldest == {each.name: f"=={bounds[each.name]}" for each in CORE + EXTRAS}


def test_numba_is_bounded_above():
    (numba,) = (each for each in CORE if each.name == "numba")
    assert "<" in {part.operator for part in numba.specifier}


def test_a_wheel_holds_every_file_of_the_package():
    package, patterns = ROOT / "rfcheck", SETTINGS["tool"]["setuptools"]["package-data"]["rfcheck"]
    files = [path for path in package.rglob("[!.]*") if path.is_file() and "__pycache__" not in path.parts]
    data = [path.relative_to(package).as_posix() for path in files if path.suffix != ".py"]
    assert [name for name in data if not any(fnmatch(name, pattern) for pattern in patterns)] == []
