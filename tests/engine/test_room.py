"""A job that cannot fit in memory is refused, and the cache on disk stays small."""

import os
import resource
import shutil
import subprocess
import sys

import numpy as np
import psutil
import pytest

import rfcheck
from rfcheck import jit
from rfcheck.engine import checkpoints
from rfcheck.mdp import limits

LARGE = "garnet:S=2000,A=4,H=30"  # a dense table takes 3.8 GB


@pytest.fixture
def two_gigabytes():
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2 * 10**9, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_AS, before)


def least_tried(counts, c):
    return counts.sum(axis=3).argmin(axis=2), np.full((c.H, c.S), 1.0 * c.H)


@pytest.mark.usefixtures("two_gigabytes")
def test_a_planner_is_refused_where_rules_play():
    assert rfcheck.run("ucbvi", LARGE, 2, workers=1).episodes == [2]
    with pytest.raises(rfcheck.InputError, match=r"^A planner's counts.* 7.7 GB, and there is room for [12]\.\d GB"):
        rfcheck.run(rfcheck.Planner(least_tried), LARGE, 2, workers=1)


@pytest.mark.usefixtures("two_gigabytes")
@pytest.mark.filterwarnings("ignore::rfcheck.SlowCodeWarning")
@pytest.mark.parametrize(
    "sides",
    [
        lambda run: (run.P_hat[0, 0, 0, 0], 1.0),
        lambda run: (run.P[0, 0, 0, 0], 1.0),
        lambda run: (float(str(run.P_hat.size)), 1.0),
    ],
)
def test_a_lemma_that_reads_a_dense_table_is_refused(sides):
    with pytest.raises(rfcheck.InputError, match="there is room for"):
        rfcheck.check("ucbvi", [rfcheck.lemma(sides, id="dense")], LARGE, episodes=2, runs=1, workers=1)


@pytest.mark.usefixtures("two_gigabytes")
def test_memory_that_users_code_asks_for_in_vain_is_an_error_of_rfcheck():
    greedy = rfcheck.Planner(lambda counts, c: np.ones(10**9), compile=False)
    with pytest.raises(rfcheck.InputError, match="ran out of memory"):
        rfcheck.run(greedy, "bandit", 2, workers=1)


def test_a_witness_of_too_many_runs_is_refused():
    (witness,) = rfcheck.check(rfcheck.UCBVI(scale=0), ["optimism"], fail_fast=True, workers=1).witnesses
    with pytest.raises(rfcheck.InputError, match="runs would take"):
        rfcheck.replay(witness.but(runs=10**12), "ucbvi", workers=1)


@pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")
def test_the_limit_of_a_container_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "_CGROUPS", tmp_path)
    (tmp_path / "memory").mkdir()
    for name in "memory.max", "memory/memory.limit_in_bytes":
        (tmp_path / name).write_text("1000")
    with pytest.raises(rfcheck.InputError, match=r"room for 0\.0 GB"):
        rfcheck.run("ucbvi", "bandit", 1, runs=10**5, workers=1)


def old_files(folder, count):
    """Of 100 kB each, the oldest first."""
    folder.mkdir(exist_ok=True)
    for n in range(count):
        (folder / f"old{n}").write_bytes(bytes(100_000))
        os.utime(folder / f"old{n}", (0, folder.stat().st_mtime - 1000 + n))


def test_compiled_code_that_has_gone_unused_for_longest_makes_room(tmp_path, monkeypatch):
    def add_one():
        return jit.kernel(lambda x: x + 1)(1)

    monkeypatch.setenv("RFCHECK_CACHE", str(tmp_path))
    monkeypatch.setattr(jit, "_MOST_BYTES", 290_000)
    monkeypatch.setattr(jit, "_MISSES_BETWEEN_TRIMS", 1)
    add_one()
    (used,) = tmp_path.glob("kernels/*.nbc")
    os.utime(used, (0, 0))
    old_files(used.parent, 5)
    add_one()
    jit.kernel(lambda x: x + 2)(1)
    assert used.exists() and sorted(path.name for path in used.parent.glob("old*")) == ["old3", "old4"]


def test_the_oldest_units_of_other_jobs_are_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "cache_root", lambda: tmp_path)
    monkeypatch.setattr(checkpoints, "_MOST_BYTES_LEFT_OVER", 290_000)
    old_files(tmp_path / "units", 5)
    rfcheck.run("ucbvi", "bandit", 2, workers=1)
    assert sorted(os.listdir(tmp_path / "units")) == ["old3", "old4"]


def test_a_cache_folder_that_cannot_be_read_only_costs_compiling(tmp_path):
    # Permissions bind root only once it has given up these two rights.
    as_a_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    if as_a_user and not shutil.which("setpriv"):
        pytest.skip("root can read any folder")
    program = (
        "import rfcheck; assert rfcheck.check(rfcheck.lemma(lambda p: (p, 1.0), id='a'), quick=True).verdict == 'holds'"
    )
    program += "; rfcheck.plan(rfcheck.resolve('bandit'))"
    tmp_path.chmod(0)
    try:
        environment = os.environ | {"RFCHECK_CACHE": str(tmp_path / "cache")}
        subprocess.run([*as_a_user, sys.executable, "-c", program], env=environment, check=True)
    finally:
        tmp_path.chmod(0o700)
