"""Rules of the package's layout that no linter knows."""

import ast
import re
from collections import Counter
from pathlib import Path

import rfcheck
from rfcheck.claims.known_claims import built_ins, lemmas

PACKAGE = Path(rfcheck.__file__).parent
TREES = {path: ast.parse(path.read_text(encoding="utf-8")) for path in PACKAGE.rglob("*.py")}


def repeated(names):
    return [name for name, times in Counter(names).items() if times > 1]


def test_no_two_files_or_classes_share_a_name():
    assert repeated(path.name for path in TREES) == ["__init__.py"]
    assert repeated(node.name for tree in TREES.values() for node in tree.body if isinstance(node, ast.ClassDef)) == []


def test_the_judge_names_no_claim():
    judge = [node for path, tree in TREES.items() if path.parent.name == "judge" for node in ast.walk(tree)]
    texts = {node.value for node in judge if isinstance(node, ast.Constant)}
    assert "refuted" in texts and texts.isdisjoint({*built_ins(), *lemmas()})


def test_only_the_judge_makes_a_judgement():
    def makes_one(tree):
        return any(isinstance(node, ast.Call) and ast.unparse(node.func) == "Judgement" for node in ast.walk(tree))

    assert {path.parent.name for path, tree in TREES.items() if makes_one(tree)} == {"judge"}


def test_one_module_uses_the_private_parts_of_numba():
    private = re.compile(r"numba\.(core|np|cpython)|\.nrt\b|call_conv|make_array|data_model_manager")
    users = [
        path.name for path in Path(rfcheck.__file__).parent.rglob("*.py") if private.search(path.read_text("utf-8"))
    ]
    assert users == ["numba_internals.py"]
