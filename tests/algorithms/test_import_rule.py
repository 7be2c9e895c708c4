"""A built-in imports only what a user can: public names, and other papers' files."""

import ast
import inspect
import pkgutil
from importlib import import_module

import pytest

import rfcheck
import rfcheck.algorithms

# The three ways in, and what they are made of. Any other module of the package is a paper's.
LIBRARY = {
    *("algorithm", "catalogue", "context", "published", "state", "total_reward", "kl_ball", "learner", "setting"),
    *("rules", "planner", "agent", "gym_agent", "adapters", "outputs", "dry_run", "started"),
    *("driver_step", "shared_generators"),
}
PAPERS = sorted({module.name for module in pkgutil.iter_modules(rfcheck.algorithms.__path__)} - LIBRARY)


def private_imports(source):
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [f"{'rfcheck.' * node.level}{node.module}.{alias.name}" for alias in node.names]
    public = {"rfcheck", *(f"rfcheck.{name}" for name in rfcheck.__all__)}
    papers = tuple(f"rfcheck.algorithms.{paper}." for paper in PAPERS)
    inside = [name for name in names if name.partition(".")[0] in ("rfcheck", "numba", "llvmlite")]
    return [name for name in inside if name not in public and not f"{name}.".startswith(papers)]


@pytest.mark.parametrize("paper", PAPERS)
def test_a_paper_uses_the_public_interface(paper):
    assert private_imports(inspect.getsource(import_module(f"rfcheck.algorithms.{paper}"))) == []


def test_no_built_in_hides_in_the_library():
    assert [name for name in LIBRARY if hasattr(import_module(f"rfcheck.algorithms.{name}"), "BUILT_IN")] == []


@pytest.mark.parametrize(
    "source",
    ["from rfcheck.jit import kernel", "import numba", "from rfcheck.algorithms import state", "from . import x"],
)
def test_the_rule_catches_an_internal(source):
    assert private_imports(source)


def test_one_module_uses_numbas_private_interfaces():
    modules = pkgutil.walk_packages(rfcheck.__path__, "rfcheck.")
    sources = {found.name: found.module_finder.find_spec(found.name).loader.get_source(found.name) for found in modules}
    private = ("numba.core", "numba.np", "numba.cpython", "numba.misc")
    users = [name for name, source in sources.items() if any(package in source for package in private)]
    assert users == ["rfcheck.native.numba_internals"]
