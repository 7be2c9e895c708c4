import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from rfcheck.cli import app

MODEL = "random:S=2,A=2,H=2"
QUICK = ["--mdp", MODEL, "--no-search", "--effort", "0.02"]
DESIGNED_IDS = [
    *("ucbvi", "rf-express", "rf-pinsker", "rf-joint", "rf-ucrl", "rf-rl-explore", "bpi-ucrl", "bpi-ucbvi", "mdp-gape"),
    *("ucbvi-ch", "ucbvi-bf", "q-ucb-h", "q-ucb-b", "ucbzero", "rf-lsvi", "uniform"),
]
FIELDS = {
    "algorithm",
    "claim",
    "mdp",
    "verdict",
    "engine",
    "runs",
    "failures",
    "coverage_interval",
    "slack",
    "critical_scale",
    "witness",
}
VARIANTS = """import math, rfcheck
print("loading")
none = rfcheck.UCBVI(lambda c: 0.0, name="[bold]none[/oops]")
faulty = rfcheck.UCBVI(lambda c: math.sqrt(3 - c.n))
slow = rfcheck.UCBVI(lambda c: float(str(c.H * 9 / c.n**0.5)))
number = 3
"""
INTERRUPTING = """import rfcheck
def applies(c):
    if c.K != 1e6:  # the search has begun
        raise KeyboardInterrupt
    return True
mine = rfcheck.UCBVI(scale=0.6, guarantees=[rfcheck.Guarantee("optimism", applies=applies)], name="mine")
"""


@pytest.fixture(autouse=True)
def _in_a_users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("variants.py").write_text(VARIANTS)


def rfcheck(*arguments):
    return CliRunner().invoke(app, arguments)


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_list_names_every_algorithm_and_headline_claim():
    ids = {
        group: {item["id"] for item in items} for group, items in strict_json(rfcheck("list", "--json").stdout).items()
    }
    assert ids["algorithms"] >= set(DESIGNED_IDS)
    assert ids["claims"] >= {"optimism", "regret", "value-error", "pac", "stopping-time"}
    assert ids["mdps"] >= {"random", "garnet", "riverswim", "lock", "fork"}
    assert "rf-express" in rfcheck("list").stdout


@pytest.mark.parametrize("id", DESIGNED_IDS)
def test_every_built_in_runs(id):
    result = rfcheck("run", id, "--mdp", f"{MODEL},stationary=true", "--episodes", "1e3", "--runs", "2", "--json")
    assert result.exit_code == 0
    assert all(0 < episodes <= 1000 for episodes in strict_json(result.stdout)["episodes"])


def test_run_shows_values_in_the_models_own_units():
    result = rfcheck("run", "ucbvi", "--mdp", "gym:CliffWalking-v1", "--horizon", "20", "--episodes", "10")
    assert "V* = -13\n" in result.stdout


def test_check_prints_one_json_object_with_the_designed_fields():
    result = rfcheck("check", "rf-express", "--claim", "pac", *QUICK, "--effort", "0.2", "--critical-scale", "--json")
    data = strict_json(result.stdout)
    assert (result.exit_code, data["verdict"], data["format_version"]) == (0, "holds", 3)
    (item,) = data["results"]
    assert item.keys() >= FIELDS
    assert item["slack"] > 100 and 0 < item["critical_scale"] < 1e-3 and item["witness"] is None
    assert "pac" in result.stderr


def test_a_refutation_exits_1_and_its_witness_replays():
    result = rfcheck("check", "variants.py:none", *QUICK, "--out", "found", "--json")
    witness = strict_json(result.stdout)["results"][0]["witness"]
    assert (result.exit_code, Path(witness).parts[0]) == (1, "found")
    replays = [rfcheck("replay", witness, *target) for target in ([], ["variants.py:none"], ["ucbvi"])]
    assert [replay.exit_code for replay in replays] == [1, 1, 0]
    assert "Counterexample to optimism for [bold]none[/oops]" in replays[0].stdout
    assert f"rfcheck replay {witness} variants.py:none" in replays[0].stdout


def test_other_verdicts_exit_3_and_evidence_is_never_called_proved():
    assert rfcheck("check", "ucbvi", *QUICK, "--episodes", "3").exit_code == 3
    held = rfcheck("check", "ucbvi", "--claim", "regret", *QUICK)
    assert (held.exit_code, "not a proof" in held.stdout) == (0, True)
    assert held.stdout.splitlines()[2].split()[:3] == ["regret", "holds", "no"]  # under "proved"
    assert held.stdout.count("proved") == 1


def test_prove_exits_0_if_every_claim_is_proved_and_3_if_not():
    general, sized = rfcheck("prove", "euler"), rfcheck("prove", "euler", "--S", "5", "--A", "2", "--H", "5", "--json")
    assert (general.exit_code, sized.exit_code, rfcheck("prove", "ucbvi").exit_code) == (3, 0, 0)
    assert "give --S, --A and --H" in general.stdout
    assert [json.loads(line)["claim"] for line in sized.stdout.splitlines()] == ["optimism", "pessimism"]
    assert rfcheck("prove", "q-ucb-h").exit_code == 3 and rfcheck("prove", "ucbvi", "--S", "5").exit_code == 2


@pytest.mark.parametrize("target", ["q-ucb-h", "bpi-ucbvi"])
def test_prove_suggests_no_size_for_what_is_not_covered(target):
    shown = rfcheck("prove", target).stdout
    assert "not covered" in shown and "--S" not in shown


def test_prove_compiles_nothing(tmp_path):
    environment = {**os.environ, "RFCHECK_CACHE": str(tmp_path / "cache")}
    subprocess.run([sys.executable, "-m", "rfcheck", "prove", "ucbvi"], env=environment, check=True)
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.suffix in (".nbc", ".nbi", ".o")]


def test_a_note_that_several_models_share_is_shown_once():
    models = ["--mdp", MODEL, "--mdp", "random:S=3,A=2,H=3"]
    shown = rfcheck("check", "ucbvi-ch", "--claim", "optimism", *models, "--no-search").stdout
    assert shown.count("the model is not stationary") == 1
    assert "optimism on random:S=2,A=2,H=2,seed=0; random:S=3,A=2,H=3,seed=0: " in shown


def test_drift_exits_1_though_the_claims_hold():
    assert rfcheck("check", "rf-express", *QUICK, "--save-baseline", "base.json").exit_code == 0
    result = rfcheck("check", "uniform", *QUICK, "--baseline", "base.json")
    assert (result.exit_code, "stopping time went from" in result.stdout) == (1, True)


@pytest.mark.filterwarnings("default")
def test_the_user_is_told_why_a_part_is_slow():
    result = rfcheck("run", "variants:slow", "--mdp", MODEL, "--episodes", "10")
    sys.modules.pop("variants")
    assert (result.exit_code, "runs in Python" in result.stderr) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check", "ucbv"], "Did you mean 'ucbvi'"),
        (["check", "missing.py:x"], "no file missing.py"),
        (["check", "missing.module:x"], "no module missing.module"),
        (["sharpest", "variants.py"], "variants.py:NAME"),
        (["check", "variants.py:nome"], "Its algorithms: none, faulty, slow"),
        (["check", "variants.py:number"], "not an algorithm"),
        (["check", "variants.py:faulty"], "variants.py, line 4"),
        (["check", "ucbvi", "--delta", "2"], "delta"),
        (["check", "ucbvi", "--runs", "1000000000"], "runs must be between"),
        (["check", "ucbvi", "--claim", "nope"], "Unknown claim"),
        (["check", "ucbvi", "--mdp", "gym:FrozenLake-v1"], "needs a horizon"),
        (["check", "ucbvi", "--out", "variants.py"], "not a folder"),
        (["check", "ucbvi", "--baseline", "variants.py"], "not JSON"),
        (["check", "ucbvi", "--save-baseline", "."], "is a folder"),
        (["run", "ucbvi", "--mdp", "random:S=0"], "S must be"),
        (["run", "ucbvi", "--mdp", MODEL, "--episodes", "nan"], "whole number"),
        (["replay", "missing.json"], "Cannot read"),
    ],
)
def test_bad_input_exits_2_with_the_cause_and_no_traceback(arguments, message):
    result = rfcheck(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr and "Traceback" not in result.stderr


def test_a_file_that_fails_to_load_gives_its_line():
    Path("broken.py").write_text("x = 1\ny = x / 0\n")
    Path("unparsable.py").write_text("x = 1\ndef (\n")
    for name in ("broken.py", "unparsable.py"):
        assert f"{name}, line 2" in rfcheck("check", f"{name}:x").stderr


@pytest.mark.filterwarnings("ignore::rfcheck.SlowCodeWarning")
@pytest.mark.parametrize(
    "source",
    [
        "mine = rfcheck.UCBVI()\nsys.exit(0)",
        "mine = rfcheck.Planner(lambda counts, c: sys.exit())",
        "mine = rfcheck.Planner(lambda counts, c: sys.exit('solver failed'))",
    ],
)
def test_an_exit_in_users_code_never_reads_as_a_verdict(source):
    Path("exits.py").write_text(f"import sys, rfcheck\n{source}\n")
    result = rfcheck("check", "exits.py:mine", *QUICK)
    assert (result.exit_code, result.stdout, "exits.py, line" in result.stderr) == (2, "", True)


def test_ctrl_c_prints_what_was_settled_and_exits_130():
    Path("late.py").write_text(INTERRUPTING)
    result = rfcheck("check", "late.py:mine", "--claim", "optimism", "--search", *QUICK[:2], "--effort", "0.01")
    assert result.exit_code == 130
    assert "51/51" in result.stdout and "interrupted" in result.stdout and "mine: inconclusive" in result.stdout


def test_printing_an_outcome_shows_what_the_command_does():
    from rfcheck import check

    shown = rfcheck("check", "ucbvi", "--claim", "optimism", *QUICK).stdout
    printed = str(check("ucbvi", ["optimism"], [MODEL], search=False, effort=0.02))
    assert [line.rstrip() for line in shown.splitlines()] == printed.splitlines()


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


def test_a_check_loads_no_library_that_it_does_not_need():
    code = "import sys, rfcheck\nprint(rfcheck.check('ucbvi', effort=0.01).verdict, *sys.modules)"
    assert not {"scipy.stats", "sympy", "hypothesis", "matplotlib", "pandas", "pytest"} & set(python(code).split())


def test_help_loads_no_heavy_library():
    code = "import sys, rfcheck.cli\ntry: rfcheck.cli.app(['--help'])\nexcept SystemExit: print(sorted(sys.modules))"
    assert not {"'numpy'", "'numba'", "'scipy'", "'matplotlib'", "'pydantic'"} & set(
        python(code).replace(",", " ").split()
    )


def test_a_second_process_compiles_nothing():
    code = f"""
import rfcheck
from numba.core import event
with event.install_recorder("numba:compile") as recorder:
    for id in {DESIGNED_IDS}:
        rfcheck.run(id, "{MODEL},stationary=true", 6000, runs=4)
    for id in ("ucbvi", "rf-express"):
        rfcheck.check(id, effort=0.02, search=False)
print(sorted({{e.data["dispatcher"].__name__ for _, e in recorder.buffer}}))
"""
    python(code)
    assert python(code) == "[]\n"
