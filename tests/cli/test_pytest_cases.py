"""`parametrize_with_checks` and its plugin, as a user's own suite meets them."""

import json
import re
import shlex
import subprocess
import sys

import pytest

import rfcheck

SUITE = """
import rfcheck

broken = rfcheck.UCBVI(scale=0, name="broken")
subtle = rfcheck.UCBVI(scale=0.2, name="subtle")  # optimistic on the panel, and not on every model

@rfcheck.parametrize_with_checks(["ucbvi", broken, subtle], claims=["optimism"], effort=0.3, fail_fast=True)
def test_plain(algorithm, assert_holds):
    assert_holds(algorithm)

@rfcheck.parametrize_with_checks(["ucbvi", broken], {"optimism": "refuted"}, claims=["optimism"], effort=0.02)
def test_expected(algorithm, assert_holds):
    assert_holds(algorithm)
"""
IMPATIENT = "import rfcheck.pytest_plugin\nrfcheck.pytest_plugin._SECONDS_BETWEEN_LINES = 0\n"


def run_suite(folder, *arguments, prelude=""):
    (folder / "test_mine.py").write_text(prelude + SUITE)
    command = [sys.executable, "-m", "pytest", "-rA", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False).stdout


def test_cases_are_named_and_strict_and_quick_ones_say_so_under_xdist(tmp_path):
    pytest.importorskip("xdist")
    output = run_suite(tmp_path, "-n1", "--rfcheck-quick")
    passed = "PASSED {}plain[ucbvi", "PASSED {}plain[subtle", "PASSED {}expected[broken"
    for line in (*passed, "FAILED {}plain[broken", "FAILED {}expected[ucbvi"):
        assert line.format("test_mine.py::test_") + "-optimism]" in output
    assert "rfcheck replay rfcheck-out/witnesses/broken-optimism-" in output
    assert "rfcheck: 2 passed on the panel alone" in output


def test_cases_are_searched_by_default_and_a_slow_one_shows_progress(tmp_path):
    output = run_suite(tmp_path, "-k", "subtle", prelude=IMPATIENT)
    assert "FAILED test_mine.py::test_plain[subtle-optimism]" in output and "on the panel alone" not in output
    assert re.search(r"subtle-optimism\] \(\d+ s\): optimism on random:S=2", output)


def test_progress_reaches_the_terminal_from_a_worker_of_xdist(tmp_path):
    output = run_suite(tmp_path, "-n1", "--rfcheck-quick", "-k", "plain and subtle", prelude=IMPATIENT)
    assert "1 passed" in output and "Captured" not in output
    assert re.search(r"subtle-optimism\] \(\d+ s\): ", output)


PROJECT = {
    "pytest.ini": "[pytest]\npythonpath = . helpers\n",
    "helpers/flat.py": "import rfcheck\nflat = rfcheck.UCBVI(scale=0, name='flat')\n",
    "package/__init__.py": "SCALE = 0\n",
    "package/inner.py": "import rfcheck\nfrom . import SCALE\ninner = rfcheck.UCBVI(scale=SCALE, name='inner')\n",
    "my tests/test_lemmas.py": """
import rfcheck
from rfcheck.lemmas import mean

@rfcheck.lemma
def too_tight(p, f):
    return mean(p, f), 0.5 * f.max()

@rfcheck.parametrize_with_checks([[too_tight]], quick=True)
def test_lemma(algorithm, assert_holds):
    assert_holds(algorithm)
""",
    "checks/test_own.py": """
import rfcheck
from package import SCALE

own = rfcheck.UCBVI(scale=SCALE)

@rfcheck.parametrize_with_checks([own], claims=["optimism"], quick=True, fail_fast=True, workers=1)
def test_own(algorithm, assert_holds):
    assert_holds(algorithm)
""",
    "my tests/test_algorithms.py": """
import rfcheck
from flat import flat
from package.inner import inner

nameless = [rfcheck.UCBVI(scale=0, name="nameless")]

@rfcheck.parametrize_with_checks([flat, inner, *nameless], claims=["optimism"], quick=True, fail_fast=True, workers=1)
def test_algorithm(algorithm, assert_holds):
    assert_holds(algorithm)
""",
}


def test_a_replay_line_runs_as_printed_and_its_witness_names_the_same_target(tmp_path):
    def run(*arguments):
        command = [sys.executable, "-P", "-m", *arguments]  # as a console script, with no current folder on the path
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    for name, text in PROJECT.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    output = run("pytest", "--import-mode=importlib").stdout
    lines = {line[-1]: line for line in map(shlex.split, re.findall(r"Replay\. (rfcheck replay .*)", output))}
    assert lines.pop("FILE.py:NAME") and "give the algorithm or lemma a name" in output
    files, modules = (
        {"helpers/flat.py:flat", "my tests/test_lemmas.py:too_tight"},
        {"package.inner:inner", "checks.test_own:own"},
    )
    assert set(lines) == files | modules
    for target, line in lines.items():
        assert json.loads((tmp_path / line[2]).read_text())["target"] == target
        replayed = run(*line, "--workers", "1")
        assert replayed.returncode == 1 and "again" in replayed.stdout, replayed.stderr


def failed_cases(algorithms, **options):
    """Run each case here, as pytest would."""
    failed = []
    for case in rfcheck.parametrize_with_checks(algorithms, workers=1, **options).args[1]:
        algorithm, assert_holds = case.values
        try:
            assert_holds(algorithm)
        except AssertionError:
            failed.append(case.id)
    return failed


def test_a_baseline_keeps_every_claim_and_fails_only_changed_code(tmp_path):
    path, options = tmp_path / "baseline.json", {"claims": ["optimism", "pessimism"], "quick": True, "out": tmp_path}
    assert failed_cases(["euler"], save_baseline=path, **options) == []
    assert {entry["claim"] for entry in json.loads(path.read_text())["entries"]} == {"optimism", "pessimism"}
    assert failed_cases(["euler"], baseline=path, **options) == []
    assert failed_cases([rfcheck.EULER(scale=2, name="wide")], baseline=path, **options) == ["wide-baseline"]
    with pytest.raises(rfcheck.InputError, match="one file"):
        rfcheck.parametrize_with_checks(["euler", "ucbvi"], save_baseline=path)


@pytest.mark.parametrize("expected", [{"optimsm": "refuted"}, {"optimism": "fails"}])
def test_a_misspelt_expectation_is_refused(expected):
    with pytest.raises(rfcheck.InputError, match="Unknown"):
        rfcheck.parametrize_with_checks(["ucbvi"], expected)
