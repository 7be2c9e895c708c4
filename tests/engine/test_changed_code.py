"""The code that runs is the code that the user has now: when compiled, in workers, from files, and on resuming."""

import os
import signal
import subprocess
import sys
import time
import types

import numba
import numpy as np
import pytest

import rfcheck
from rfcheck import jit
from rfcheck.engine import checkpoints, executor

MODEL = "random:S=2,A=2,H=2"
LEVEL, TABLE, SETTINGS = 1.0, np.ones(1), types.ModuleType("users_settings")
SETTINGS.__file__, SETTINGS.level = "/home/user/users_settings.py", 1.0
OPTIONS = {"level": 1.0}


def helper():
    return LEVEL


@numba.njit
def compiled_helper():
    return LEVEL


def start_value(algorithm, **options):
    values = rfcheck.run(algorithm, MODEL, 20, **options).outputs["upper"][:, 0, 0]
    return set(values.tolist())


def constant(backup):
    return rfcheck.ValueIteration(backup, {"upper": rfcheck.Max(unvisited=0)})


@pytest.mark.parametrize(
    "backup",
    [
        lambda c: LEVEL,
        lambda c: TABLE[0],
        lambda c: helper(),
        lambda c: SETTINGS.level,
        lambda c: OPTIONS["level"],
    ],
)
def test_a_rule_follows_what_it_captures(backup, monkeypatch):
    algorithm = constant(backup)
    assert start_value(algorithm) == {1.0}
    monkeypatch.setitem(globals(), "LEVEL", 2.0)
    monkeypatch.setattr(SETTINGS, "level", 2.0)
    monkeypatch.setitem(OPTIONS, "level", 2.0)
    TABLE[0] = 2.0
    try:
        assert start_value(algorithm) == {2.0}
    finally:
        TABLE[0] = 1.0


def test_a_helper_that_the_user_compiled_gives_what_it_gives_in_their_python(monkeypatch):
    algorithm = constant(lambda c: compiled_helper())
    assert start_value(algorithm) == {1.0}
    monkeypatch.setitem(globals(), "LEVEL", 2.0)
    with pytest.warns(rfcheck.SlowCodeWarning, match="is 2, and in Python 1"):
        assert start_value(algorithm) == {compiled_helper()} == {1.0}


def test_a_file_is_read_with_its_helpers_as_they_stand(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "v.py").write_text(
        "import rfcheck, edited_helper\n"
        "mine = rfcheck.ValueIteration(lambda c: edited_helper.LEVEL, {'upper': rfcheck.Max(unvisited=0)})"
    )
    for level, factor in (1, 1), (2, 1), (2, 3):
        (tmp_path / "edited_helper.py").write_text(f"import os\nLEVEL = {level} * float(os.environ['FACTOR'])")
        monkeypatch.setenv("FACTOR", str(factor))
        assert start_value(f"{tmp_path}/v.py:mine") == {level * factor}


def test_a_file_that_ends_the_program_is_an_error(tmp_path):
    (tmp_path / "v.py").write_text("import sys\nsys.exit(0)")
    with pytest.raises(rfcheck.UserCodeError, match=r"line 2.*SystemExit"):
        rfcheck.run(f"{tmp_path}/v.py:mine", MODEL)


@pytest.fixture
def reads_a_file(tmp_path, monkeypatch):
    """A planner in Python whose value is a global, times a variable of the environment, times the number in a file."""

    def plan(counts, c):
        with open("level.txt") as file:
            level = LEVEL * float(os.environ["FACTOR"]) * float(file.read())
        return np.zeros((c.H, c.S), int), np.full((c.H, c.S), level)

    monkeypatch.setenv("FACTOR", "1")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "level.txt").write_text("1")
    return rfcheck.Planner(plan)


@pytest.mark.filterwarnings("ignore::rfcheck.SlowCodeWarning")
def test_workers_follow_a_global_the_environment_and_the_folder(reads_a_file, tmp_path, monkeypatch):
    monkeypatch.setattr(executor, "_SECONDS_BEFORE_PROCESSES", 0.0)
    assert start_value(reads_a_file, runs=4, workers=2) == {1.0}
    monkeypatch.setitem(globals(), "LEVEL", 2.0)
    monkeypatch.setenv("FACTOR", "3")
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "level.txt").write_text("5")
    monkeypatch.chdir("other")
    assert start_value(reads_a_file, runs=4, workers=2) == {30.0}


@pytest.mark.filterwarnings("ignore::rfcheck.SlowCodeWarning")
@pytest.mark.parametrize(("resume", "values", "said"), [(False, {2.0}, "--resume"), (True, {1.0, 2.0}, "Resuming")])
def test_python_code_resumes_only_on_request(reads_a_file, resume, values, said, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(checkpoints, "cache_root", lambda: tmp_path)
    monkeypatch.setattr(executor, "_WORTH_KEEPING", 0)
    with pytest.raises(KeyboardInterrupt), executor.using(1):
        start_value(reads_a_file)
        raise KeyboardInterrupt
    (tmp_path / "level.txt").write_text("2")
    assert start_value(reads_a_file, runs=2, workers=1, resume=resume) == values
    assert said in capsys.readouterr().err


@pytest.mark.parametrize("harm", ["cut short", "unwritable"])
def test_a_bad_cache_only_costs_time(harm, tmp_path, monkeypatch):
    def fresh_kernel():
        return jit.kernel(lambda x: x + 1)

    monkeypatch.setenv("RFCHECK_CACHE", str(tmp_path))
    if harm == "unwritable":
        (tmp_path / "kernels").write_text("a file in the folder's place")
    else:
        fresh_kernel()(1)
        (kept,) = tmp_path.glob("kernels/*.nbc")
        kept.write_bytes(kept.read_bytes()[:500])
    assert fresh_kernel()(1) == 2


ENDLESS = """
import sys, threading, time
import rfcheck

def say_when_stuck():
    looks = 0
    while looks < 10:
        time.sleep(0.02)
        is_in_a_kernel = sys._current_frames()[threading.main_thread().ident].f_code.co_name == "_guarded"
        looks = looks + 1 if is_in_a_kernel else 0
    print("stuck", file=sys.stderr)

threading.Thread(target=say_when_stuck, daemon=True).start()

def bonus(c):
    width = 1.0
    while c.n == 20 and width > -1:
        width /= 2
    return width

mine = rfcheck.UCBVI(bonus)
"""


def test_ctrl_c_ends_a_formula_that_never_returns_and_names_it(tmp_path):
    (tmp_path / "v.py").write_text(ENDLESS)
    command = [sys.executable, "-m", "rfcheck", "run", f"{tmp_path}/v.py:mine", "--mdp", MODEL, "--workers", "1"]
    options = {"stderr": subprocess.PIPE, "text": True, "preexec_fn": lambda: signal.signal(2, signal.SIG_DFL)}
    with subprocess.Popen(command, **options) as process:
        try:
            assert any("stuck" in line for line in process.stderr)
            for _ in range(2):
                time.sleep(0.2)
                process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
            assert "bonus (" in process.stderr.read()
        finally:
            process.kill()


def test_the_kernels_compiled_ahead_are_those_that_a_run_calls():
    from rfcheck import precompile

    precompile.compile_kernels(*(kernels := precompile.ENGINE + precompile.LANES))
    rfcheck.run("ucbvi", MODEL, 5000, runs=16)
    rfcheck.run("ucbvi", MODEL, 5000)
    assert {len(kernel.signatures) for kernel in kernels} == {1}
