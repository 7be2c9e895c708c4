"""What the package imports is what it declares, at versions that CI tests."""

import ast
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


def imported(node, inside_functions):
    """The top-level packages that a module imports as it loads, or also when its functions run."""
    if isinstance(node, ast.Import):
        return {alias.name.split(".")[0] for alias in node.names}
    if isinstance(node, ast.ImportFrom):
        return set() if node.level else {node.module.split(".")[0]}
    is_for_types = isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
    if is_for_types or (isinstance(node, ast.FunctionDef) and not inside_functions):
        return set()
    return set().union(*(imported(child, inside_functions) for child in ast.iter_child_nodes(node)))


def third_party(inside_functions):
    trees = (ast.parse(path.read_bytes()) for path in (ROOT / "rfcheck").rglob("*.py"))
    names = set().union(*(imported(tree, inside_functions) for tree in trees))
    hosts = {"IPython"} if inside_functions else set()  # imported only by code that is running in it
    return {canonicalize_name(name) for name in names - sys.stdlib_module_names - hosts - {"rfcheck"}}


def test_the_reading_of_imports():
    tree = ast.parse("import a.b\nif TYPE_CHECKING:\n    import c\nclass D:\n    def e():\n        from f.g import h")
    assert (imported(tree, False), imported(tree, True)) == ({"a"}, {"a", "f"})


def test_every_import_is_declared_and_no_module_needs_an_extra_to_load():
    assert third_party(inside_functions=True) - {each.name for each in CORE + EXTRAS} == set()
    assert third_party(inside_functions=False) - {each.name for each in CORE} == set()


def test_every_dependency_is_imported():
    assert {each.name for each in CORE} - third_party(inside_functions=True) == set()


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
