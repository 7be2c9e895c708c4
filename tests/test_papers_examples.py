"""Each statement in examples/papers has the verdict that the manual gives it."""

import runpy
from pathlib import Path

import pytest

import rfcheck

PAPERS = Path(__file__).parents[1] / "examples" / "papers"
VERDICTS = {
    "active_coverage.py": {"sum-as-printed": "refuted", "max-as-printed": "refuted", "repaired": "holds"},
    "offline_model_based.py": {
        "variance-as-printed": "refuted",
        "variance-repaired": "holds",
        "count-at-16": "refuted",
        "count-at-1600": "holds",
        "pessimism": "holds",
    },
    "q_early_settled.py": {
        "optimism": "holds",
        "learning-rates": "holds",
        "q-optimistic": "holds",
        "reference-close": "holds",
    },
}


def verdicts(path, claims=None, **options):
    return rfcheck.check(str(path), claims, **options).claims


def edited(paper, old, new, folder):
    source = (PAPERS / paper).read_text(encoding="utf-8")
    assert source.count(old) == 1
    (folder / paper).write_text(source.replace(old, new), encoding="utf-8")
    return folder / paper


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_paper_is_listed():
    assert {path.name for path in PAPERS.glob("*.py")} == VERDICTS.keys()


@pytest.mark.parametrize("paper", VERDICTS)
def test_each_statement_has_its_verdict(paper):
    found = verdicts(PAPERS / paper)
    assert {claim: found[claim] for claim in VERDICTS[paper]} == VERDICTS[paper]
    assert "refuted" not in (found[sanity_check] for sanity_check in found.keys() - VERDICTS[paper].keys())


def test_vi_lcb_is_not_pessimistic_with_a_tiny_penalty(tmp_path):
    path = edited("offline_model_based.py", "C_B = 16", "C_B = 0.01", tmp_path)
    assert verdicts(path, ["pessimism"]) == {"pessimism": "refuted"}


def test_q_early_settled_is_not_optimistic_with_a_tiny_bonus(tmp_path):
    path = edited("q_early_settled.py", '"c_b": 1.0', '"c_b": 0.001', tmp_path)
    assert verdicts(path, ["q-optimistic"], quick=True) == {"q-optimistic": "refuted"}


def test_the_learning_rates_weights_sum_to_one():
    """Equation (20) of the paper."""
    weights = runpy.run_path(str(PAPERS / "q_early_settled.py"))["weights"]
    assert [weights(N, 3).sum() for N in (1, 2, 50)] == pytest.approx([1, 1, 1])
