"""The same results on a cluster that loses one, and after a kill."""

import functools
import json
import math
import os
import signal
import subprocess
import sys
import time
import types

import numpy as np
import pytest

import rfcheck
from rfcheck.engine import checkpoints, executor, runs
from rfcheck.native.fingerprint import fingerprint

MODEL = "random:S=4,A=2,H=4"
VARIANT = """
import rfcheck
from bonus_helper import root

mine = rfcheck.UCBVI(lambda c: c.H * root(c.n))
"""


@pytest.fixture
def units(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "cache_root", lambda: tmp_path)
    return tmp_path / "units"


@pytest.fixture
def variant_file(tmp_path):
    (tmp_path / "bonus_helper.py").write_text("def root(n):\n    return (20 / n) ** 0.5\n")
    (tmp_path / "variant.py").write_text(VARIANT)
    yield f"{tmp_path / 'variant.py'}:mine"
    sys.modules.pop("bonus_helper", None)


def interrupted_after(count, monkeypatch):
    """Makes the job fail when it asks for one unit more than `count`. Gives the list of units that it computed."""
    done, spread = [], executor.spread

    def counted(*arguments, **options):
        for result in spread(*arguments, **options):
            if len(done) == count:
                raise KeyboardInterrupt
            done.append(result)
            yield result

    monkeypatch.setattr(executor, "spread", counted)
    return done


def with_constant(constant):
    return rfcheck.UCBVI(lambda c: constant / math.sqrt(c.n))


def test_an_interrupted_job_resumes_and_a_changed_variant_does_not(units, monkeypatch):
    job = functools.partial(rfcheck.run, mdp=MODEL, episodes=100_000, runs=3, engine="exact", workers=1)
    whole = job(with_constant(5.0))
    assert not list(units.glob("*"))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupted_after(2, patch)
        job(with_constant(5.0))
    assert len(list(units.glob("*"))) == 2
    computed = interrupted_after(99, monkeypatch)
    job(with_constant(6.0))
    assert len(computed) == 3
    resumed = job(with_constant(5.0))
    assert len(computed) == 4
    np.testing.assert_array_equal(resumed.counts, whole.counts)
    np.testing.assert_array_equal(resumed.outputs["upper"], whole.outputs["upper"])
    assert not list(units.glob("*"))


def test_a_check_resumes_past_a_damaged_unit(units, monkeypatch):
    job = functools.partial(rfcheck.check, "rf-express", mdps=[MODEL], search=False, workers=1)
    whole = job()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupted_after(4, patch)
        job()
    first, *others = units.glob("*")
    first.write_text(first.read_text()[:50])
    assert len(others) >= 2
    assert job().to_json() == whole.to_json()


def test_a_full_disk_loses_no_result(units, monkeypatch):
    def no_space(path, content):
        raise OSError(28, os.strerror(28))

    monkeypatch.setattr("pathlib.Path.write_bytes", no_space)
    with pytest.warns(UserWarning, match="No space left"):
        assert rfcheck.run("ucbvi", MODEL, 100_000, runs=2, engine="exact").episodes.tolist() == [100_000] * 2


def test_a_killed_command_resumes_with_the_same_output(tmp_path, variant_file):
    from rfcheck.jit import cache_root

    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "kernels").symlink_to(cache_root() / "kernels")
    command = [
        sys.executable,
        "-m",
        "rfcheck",
        "run",
        variant_file,
        "--mdp",
        MODEL,
        "--episodes",
        "1e15",
        "--runs",
        "30",
    ]
    command += ["--eta", "0.003", "--json", "--workers", "1"]
    environment = {**os.environ, "RFCHECK_CACHE": str(tmp_path / "cache")}
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not list((tmp_path / "cache").glob("units/[!.]*")):
            time.sleep(0.005)
        process.send_signal(signal.SIGKILL)
    assert list((tmp_path / "cache").glob("units/[!.]*"))
    resumed = subprocess.run(command, env=environment, capture_output=True, check=True)
    assert not list((tmp_path / "cache").glob("units/[!.]*"))
    whole = rfcheck.run(variant_file, MODEL, 10**15, runs=30, eta=0.003)
    assert json.loads(resumed.stdout)["figures"]["upper_value"] == whole.outputs["upper"][:, 0, 0].tolist()


def _defined(source, **captured):
    scope = {"__name__": "users_module", "math": math, "np": np, **captured}
    exec(source, scope)
    return scope["f"]


def _module(source):
    module = types.ModuleType("users_helpers")
    module.__file__ = "/home/user/users_helpers.py"
    exec(source, vars(module))
    return module


@pytest.mark.parametrize(
    "make",
    [
        lambda x: _defined(f"def f(c): return {x}"),
        lambda x: _defined("def f(c): return X", X=x),
        lambda x: _defined(f"def f(c, x={x}): return x"),
        lambda x: _defined("def f(c): return T[0]", T=np.array([x])),
        lambda x: _defined(f"def g(): return {x}\ndef f(c): return g()"),
        lambda x: _defined("def f(c): return m.g()", m=_module(f"def g(): return {x}")),
        lambda x: _defined("def f(c): return o.x", o=types.SimpleNamespace(x=x)),
        lambda x: _defined(f"class B:\n  def g(self): return {x}\nclass f(B): pass"),
        lambda x: _defined(f"import functools\n@functools.cache\ndef g(): return {x}\ndef f(c): return g()"),
        lambda x: _defined(f"import numba\n@numba.njit\ndef g(): return {x}\ndef f(c): return g()"),
        lambda x: _defined(f"def f(c): return math.{'sin' if x == 1 else 'cos'}(1)"),
        lambda x: functools.partial(max, x),
    ],
)
def test_a_fingerprint_follows_code_and_all_that_it_captures(make):
    keys = [fingerprint((rfcheck.UCBVI(make(x), name="v"), rfcheck.resolve(MODEL))) for x in (1, 1, 2)]
    assert keys[0] == keys[1] != keys[2]


def test_a_cluster_that_loses_a_worker_gives_the_same_results(variant_file, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        with distributed.Client(cluster) as client:
            victim = next(iter(client.run(os.getpid).values()))

        def losing_a_worker(items, label, total):
            for done, item in enumerate(items):
                if done == 3:
                    os.kill(victim, signal.SIGKILL)
                yield item

        variant = rfcheck.algorithms.catalogue.resolve(variant_file)
        (tmp_path / "bonus_helper.py").unlink()  # the workers have none of the user's files
        (tmp_path / "variant.py").unlink()
        job = functools.partial(rfcheck.run, variant, MODEL, 10**15, runs=40, eta=0.003)
        local = job(workers=1)
        monkeypatch.setattr(runs, "track", losing_a_worker)
        np.testing.assert_array_equal(job(scheduler=cluster.scheduler_address).counts, local.counts)
        check = functools.partial(rfcheck.check, "rf-express", mdps=[MODEL], runs=8, search=False)
        assert check(scheduler=cluster.scheduler_address).to_json() == check(workers=2).to_json()
