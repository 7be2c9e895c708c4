"""Lemmas through the command line, witness files and pytest."""

import json
import math

import pytest
from typer.testing import CliRunner

import rfcheck
from rfcheck.checking.witness import LemmaWitness
from rfcheck.claims.known_claims import lemmas as built_ins
from rfcheck.cli import app
from rfcheck.engine import executor
from rfcheck.lemmas import L1Ball, l1

SOURCE = '''
from pathlib import Path
import rfcheck

with Path(__file__).with_suffix(".loads").open("a") as loads:
    loads.write("x")

@rfcheck.lemma
def wrong(p):
    """[bold]No probability is above 1/2.[/bold]"""
    return p, 0.5

@rfcheck.lemma
def mended(p):
    return p, 1

@rfcheck.lemma
def other(q):
    return q, 1
'''


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(SOURCE)
    return lambda *words: CliRunner().invoke(app, words)


def witness_path(command, target):
    done = command("check", target, "--json", "--effort", "0.2")
    assert done.exit_code == 1
    return json.loads(done.stdout)["results"][-1]["witness"]


def test_a_file_is_checked_replayed_and_mended(command, tmp_path):
    path = witness_path(command, "mine.py:wrong")
    shown = command("replay", path)
    assert shown.exit_code == 1 and "was not run" in shown.stdout and "[bold]No probability" in shown.stdout
    assert (tmp_path / "mine.loads").read_text() == "x", "a check loads the file once, and a witness never does"
    assert command("replay", path, "mine.py:wrong").exit_code == 1
    mended = command("replay", path, "mine.py:mended")
    assert mended.exit_code == 0 and "no longer refutes" in mended.stdout and "not a proof" in mended.stdout
    assert [command("replay", path, target).exit_code for target in ("mine.py:other", "ucbvi")] == [2, 2]
    assert not (tmp_path / ".hypothesis").exists()


@pytest.mark.parametrize("id", ["optimism-with-zero-bonus-unvisited", "l1-dimension-free"])
def test_a_built_in_witness_is_worked_out_again(command, id):
    done = command("replay", witness_path(command, id))
    assert done.exit_code == 1 and "refutes the lemma again" in done.stdout


def test_a_witness_outside_the_hypotheses_is_refused(command, tmp_path):
    path = tmp_path / witness_path(command, "optimism-with-zero-bonus-unvisited")
    data = json.loads(path.read_text())
    for change, message in (({"K": 0.5}, "does not show what it says"), ({"P": [1]}, "no value of P")):
        path.write_text(json.dumps({**data, "case": data["case"] | change}))
        with pytest.raises(rfcheck.InputError, match=message):
            rfcheck.replay(path)
    path.write_text(json.dumps({**data, "format_version": 99}))
    with pytest.raises(rfcheck.InputError, match="format version 99"):
        LemmaWitness.load(path)


def test_list_shows_every_lemma_and_each_correction_is_one_of_them(command):
    listed = json.loads(command("list", "--json").stdout)
    ids = [item["id"] for group in ("algorithms", "claims", "lemmas") for item in listed[group]]
    assert len(ids) == len(set(ids)) and set(built_ins()) <= set(ids)
    corrections = {item["corrected_by"] for item in listed["lemmas"]} - {""}
    assert corrections and all(built_ins()[id].corrected_by is None for id in corrections)


def test_a_list_of_lemmas_gives_the_same_outcome_in_other_processes(monkeypatch):
    monkeypatch.setattr(executor, "_SECONDS_BEFORE_PROCESSES", 0.0)
    ball = {"q": L1Ball(lambda n: math.sqrt(1 / n), around="p", axes="")}
    lemmas = [built_ins()["tau-bound"], rfcheck.lemma(lambda p, q, n: (l1(p, q), 1 / n), over=ball, id="mine")]
    here, there = (rfcheck.check(lemmas, effort=0.05, workers=workers) for workers in (1, 2))
    assert here.to_json() == there.to_json() and here.claims == {"tau-bound": "holds", "mine": "refuted"}


def test_expectations_in_pytest_are_strict_for_lemmas():
    lemmas = ["holder", rfcheck.lemma(lambda p: (p, 0.5), id="half")]
    for expected, failing in (({}, "half"), ({"half": "refuted", "holder": "refuted"}, "holder")):
        mark = rfcheck.parametrize_with_checks(lemmas, expected, effort=0.05, out=None, search=False)
        for lemma, assert_holds in (case.values for case in mark.args[1]):
            if lemma.id == failing:
                with pytest.raises(AssertionError, match="Expected"):
                    assert_holds(lemma)
            else:
                assert_holds(lemma)
