"""Workers run the user's own program, give the same results, and end with their job."""

import functools
import linecache
import math
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path

import dask
import numpy as np
import psutil
import pytest
from distributed import LocalCluster

import rfcheck
from rfcheck.engine import cluster, executor, parcels

MODEL = "riverswim:S=3,H=3"
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
# For a script, which no fixture reaches.
AT_ONCE = "import rfcheck.engine.executor\nrfcheck.engine.executor._SECONDS_BEFORE_PROCESSES = 0.0\n"


def local_cluster():
    return LocalCluster(n_workers=1, threads_per_worker=1, processes=False, protocol="tcp", **LOOPBACK)


@pytest.fixture(scope="module")
def scheduler():
    with local_cluster() as started:
        yield started.scheduler_address


@pytest.fixture(autouse=True)
def processes_start_at_once(monkeypatch):
    monkeypatch.setattr(executor, "_SECONDS_BEFORE_PROCESSES", 0.0)


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def note_process(folder):
    Path(folder, f"pid-{os.getpid()}").touch()


def others_in(folder):
    return {int(path.name[4:]) for path in Path(folder).glob("pid-*")} - {os.getpid()}


def idle(c, value):
    return np.zeros((c.H, c.S), int), np.full((c.H, c.S), float(value))


def values_of(algorithm, **where):
    return set(rfcheck.run(algorithm, MODEL, 3, runs=2, **where).outputs["upper"][:, 0, 0].tolist())


# It comes before the cluster starts, whose threads draw from `random`.
def test_a_job_leaves_the_path_and_the_generators_and_each_folder_has_its_own_helpers(tmp_path):
    variant = """
import numpy as np, rfcheck
from early_helper import EARLY
def planner(counts, c):
    from late_helper import LATE
    return np.zeros((c.H, c.S), int), np.full((c.H, c.S), EARLY + LATE)
mine = rfcheck.Planner(planner, compile=False)
"""
    for n in 1, 2:
        (tmp_path / str(n)).mkdir()
        for name, text in ("variant", variant), ("early_helper", f"EARLY = {n}"), ("late_helper", f"LATE = {n}0"):
            (tmp_path / str(n) / f"{name}.py").write_text(text)
    before = list(sys.path), random.getstate(), np.random.get_state()[1].tolist()
    found = [values_of(f"{tmp_path}/{n}/variant.py:mine", workers=workers) for n, workers in ((1, 1), (2, 1), (1, 2))]
    assert found == [{11}, {22}, {11}]
    assert (sys.path, random.getstate(), np.random.get_state()[1].tolist()) == before


class QLearning:
    def __init__(self, c):
        self.H, self.Q, self.n = c.H, np.full((c.H, c.S, c.A), float(c.H)), np.zeros((c.H, c.S, c.A))

    def act(self, h, s):
        return self.Q[h, s].argmax()

    def observe(self, h, s, a, reward, next_state):
        self.n[h, s, a] += 1
        later = min(self.H, self.Q[h + 1, next_state].max()) if h + 1 < self.H else 0.0
        rate = (self.H + 1) / (self.H + self.n[h, s, a])
        self.Q[h, s, a] += rate * (reward + later + 1 / math.sqrt(self.n[h, s, a]) - self.Q[h, s, a])

    def values(self):
        return self.Q.max(axis=2)


def way_in(name, folder):
    """An algorithm and its claims. Code that runs in Python notes its process in the folder."""

    def planner(counts, c):
        note_process(folder)
        return counts.sum(axis=3).argmin(axis=2), np.full((c.H, c.S), c.H + counts[0, 0, 1, 1])

    def agent(c):
        note_process(folder)
        return QLearning(c)

    def few_visits(run):
        note_process(folder)
        return run.counts[1].max(), 30.0

    match name:
        case "rules":
            return rfcheck.UCBVI(lambda c: c.H / math.sqrt(c.n)), ["optimism"]
        case "planner":
            return rfcheck.Planner(planner, compile=False), ["optimism"]
        case "compiled class":
            return rfcheck.Agent(QLearning), ["optimism"]
        case "class":
            return rfcheck.Agent(agent, compile=False), ["optimism"]
        case "lemma":
            return rfcheck.UCBVI(), [rfcheck.lemma(few_visits)]


@pytest.mark.parametrize("name", ["rules", "planner", "compiled class", "class", "lemma"])
def test_one_seed_gives_one_outcome_on_one_worker_on_two_and_on_a_cluster(name, scheduler, tmp_path, recwarn):
    algorithm, claims = way_in(name, tmp_path)
    check = functools.partial(rfcheck.check, algorithm, claims, MODEL, episodes=20, runs=6, search=False, seed=3)
    alone = check(workers=1).to_json()
    assert not others_in(tmp_path)
    assert check(workers=2).to_json() == alone
    local = others_in(tmp_path)
    assert all(map(has_ended, local))
    assert check(workers=1, scheduler=scheduler).to_json() == alone
    remote = others_in(tmp_path) - local
    assert bool(local) == bool(remote) == (name in ("planner", "class", "lemma"))
    assert any(warning.category is rfcheck.SlowCodeWarning for warning in recwarn) == (name == "lemma")
    eventually(lambda: all(map(has_ended, remote)))


FILES = {
    "variant.py": """
import numpy as np, rfcheck, their_code

def planner(counts, c):
    from later.caps import cap
    their_code.HORIZON = c.H
    with their_code.lock:
        value = their_code.horizon(0) + their_code.Options.shift + their_code.OFFSET + their_code.READ + cap()
    return np.zeros((c.H, c.S), int), np.full((c.H, c.S), value + their_code.draw())

mine = rfcheck.Planner(planner, compile=False)
""",
    "their_code.py": """
import functools, pathlib, threading
from numpy.random import rand as draw
HORIZON, OFFSET, lock = 0, 0, threading.Lock()

class Options:
    shift = 0

@functools.singledispatch
def horizon(_):
    return HORIZON

READ = int(pathlib.Path(__file__).with_name("number.txt").read_text())
""",
    "number.txt": "1000",
    "later/caps.py": "from .deeper import CAP\n\ndef cap():\n    return CAP\n",
    "later/deeper.py": "CAP = 10000\n",
}


def test_helpers_reach_a_worker_that_has_none_of_their_files_as_they_now_stand(scheduler, tmp_path, monkeypatch):
    folder = tmp_path / "mine"
    (folder / "later").mkdir(parents=True)
    for name, text in FILES.items():
        (folder / name).write_text(text)
    algorithm = rfcheck.algorithms.catalogue.resolve(f"{folder}/variant.py:mine")
    sys.modules["their_code"].OFFSET, sys.modules["their_code"].Options.shift = 100, 10
    here, send = values_of(algorithm, workers=1), cluster.Cluster.map

    def without_the_files(*arguments):
        folder.rename(tmp_path / "elsewhere")
        return send(*arguments)

    monkeypatch.setattr(cluster.Cluster, "map", without_the_files)
    assert values_of(algorithm, scheduler=scheduler) == here
    assert len(here) == 2 and set(map(math.floor, here)) == {11113}


def test_a_helper_that_only_a_worker_imports_is_sent_to_it(tmp_path, monkeypatch):
    (tmp_path / "only_there.py").write_text("from its_own_helper import VALUE")
    (tmp_path / "its_own_helper.py").write_text("VALUE = 7")
    monkeypatch.syspath_prepend(tmp_path)

    def task():
        (tmp_path / "its_own_helper.py").unlink(missing_ok=True)
        import only_there

        return only_there.VALUE

    with executor.using(2):
        assert list(executor.spread(task, [(), ()], holds_interpreter=True)) == [7, 7]
    assert "only_there" not in sys.modules


SCRIPT = """
import functools, inspect, os, joblib, numpy as np, rfcheck, scipy.special
print("started")
PARENT = os.getpid()

@functools.cache
def steps(n):
    return 0 if n == 0 else 1 + steps(n - 1)

def set_level(value):
    global LEVEL
    LEVEL = value

KINDS = {}

class Base:
    def __init_subclass__(cls):
        KINDS[cls.__name__] = cls

    def __init__(self, c):
        set_level(steps(c.H))
        self.c = c

    @functools.cached_property
    def level(self):
        return LEVEL + scipy.special.erf(0)

class Mine(Base):
    def __init__(self, c):
        super().__init__(c)
        assert KINDS["Mine"] is Mine and "my own words" in inspect.getsource(Mine.__init__)

    def act(self, h, s):
        return 0

    def observe(self, h, s, a, reward, next_state):
        assert self.c.K < 5 or os.getpid() == PARENT, "a fault"

    def values(self):
        return np.full((self.c.H, self.c.S), self.level * (os.getpid() != PARENT))

play = functools.partial(rfcheck.run, rfcheck.Agent(Mine, compile=False), "riverswim:S=3,H=3", runs=2, workers=2)
print(play(episodes=2).outputs["upper"][:, 0, 0])
try:
    play(episodes=5)
except rfcheck.UserCodeError as error:
    print(error)
print(joblib.Parallel(n_jobs=2)(joblib.delayed(abs)(x) for x in (-1, -2)))
"""


def test_a_script_with_no_main_guard_runs_once_and_its_errors_name_its_lines(tmp_path):
    (script := tmp_path / "script.py").write_text(AT_ONCE + SCRIPT)
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    started, values, error, by_joblib = done.stdout.splitlines()
    assert (started, values, by_joblib) == ("started", "[3. 3.]", "[1, 2]") and "started" not in done.stderr
    line = next(n for n, text in enumerate(script.read_text().splitlines(), 1) if "a fault" in text)
    assert error.startswith(f"{script}, line {line}, in observe")


class Particular(Exception):
    def __init__(self, place, *, amount):
        super().__init__(place, amount)
        self.amount = amount


def test_a_worker_has_a_notebooks_cells_and_the_jobs_settings_and_gives_back_its_exception(monkeypatch):
    cell, scope = "def own_text():\n    return linecache.getline('<cell 1>', 1)\n", {"linecache": linecache}
    monkeypatch.setitem(linecache.cache, "<cell 1>", (len(cell), None, cell.splitlines(keepends=True), "<cell 1>"))
    exec(compile(cell, "<cell 1>", "exec"), scope)

    def fail():
        raise Particular(os.getpid(), amount=np.geterr()["divide"])

    with executor.using(2):
        assert set(executor.spread(scope["own_text"], [(), ()], holds_interpreter=True)) == {"def own_text():\n"}
        with pytest.raises(Particular) as caught, np.errstate(divide="raise"):
            list(executor.spread(fail, [(), ()], holds_interpreter=True))
    assert caught.value.args[0] != os.getpid() and caught.value.args[1] == caught.value.amount == "raise"


def test_a_jobs_settings_travel_with_each_task(monkeypatch):
    def declare():
        parcels.JOB_SETTINGS = (ContextVar("mine", default="default"),)

    def read():
        return parcels.JOB_SETTINGS[0].get()

    class Declaring:
        def __reduce__(self):
            return declare, ()

    monkeypatch.setattr(parcels, "JOB_SETTINGS", (setting := ContextVar("mine"),))
    with executor.using(2):
        for value in "first", "second":
            setting.set(value)
            found = executor.spread(lambda _: read(), [(Declaring(),)] * 2, holds_interpreter=True)
            assert list(found) == [value] * 2


@pytest.mark.parametrize("make", [threading.Lock, multiprocessing.Lock])
def test_code_that_cannot_be_sent_runs_here_and_is_refused_by_a_cluster(make, scheduler):
    lock = make()

    def planner(counts, c):
        with lock:
            return idle(c, os.getpid())

    mine = rfcheck.Planner(planner, compile=False)
    assert values_of(mine, workers=2) == {os.getpid()}
    with pytest.raises(rfcheck.InputError, match="cannot be sent"):
        values_of(mine, scheduler=scheduler)


def test_a_job_has_workers_inside_another_pool(tmp_path):
    (tmp_path / "sweep.py").write_text(f"""{AT_ONCE}
import multiprocessing, os, numpy as np
def job():
    plan = lambda counts, c: (np.zeros((c.H, c.S), int), np.full((c.H, c.S), os.getpid()))
    runs = rfcheck.run(rfcheck.Planner(plan, compile=False), "bandit", 2, runs=2, workers=2)
    return os.getpid() in runs.outputs["upper"]
if __name__ == "__main__":
    with multiprocessing.Pool(1) as pool:
        assert not pool.apply(job)
""")
    subprocess.run([sys.executable, tmp_path / "sweep.py"], check=True)


def test_a_model_is_not_copied_for_each_run(scheduler):
    mdp, peaks = rfcheck.resolve("random:S=60,A=4,H=10"), []
    job = functools.partial(rfcheck.run, "ucbvi", mdp, 2, workers=1, scheduler=scheduler)
    for runs in 2, 40:
        tracemalloc.start()
        job(runs=runs)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 38 * mdp.lists.probabilities.nbytes / 2


def test_a_lost_worker_is_an_error_and_finished_runs_are_kept(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("rfcheck.engine.checkpoints.cache_root", lambda: tmp_path)
    monkeypatch.setattr(executor, "_WORTH_KEEPING", 0)
    seeds, parent, units, fatal = [], os.getpid(), str(tmp_path / "units"), str(tmp_path / "fatal")

    def agent(c):
        if os.path.exists(fatal) and os.getpid() != parent and c.seed == int(Path(fatal).read_text()):
            eventually(lambda: list(Path(units).glob("[!.]*")))
            os.kill(os.getpid(), signal.SIGKILL)
        return QLearning(c)

    rfcheck.run(
        rfcheck.Agent(lambda c: seeds.append(c.seed) or QLearning(c), compile=False), MODEL, 3, runs=2, workers=1
    )
    Path(fatal).write_text(str(seeds[-1]))
    mine = rfcheck.Agent(agent, compile=False)
    with pytest.raises(rfcheck.InputError, match="worker process ended"):
        values_of(mine, workers=2)
    values_of(mine, workers=1, resume=True)
    assert "Resuming" in capsys.readouterr().err


def never_ending(folder):
    parent = os.getpid()

    def planner(counts, c):
        note_process(folder)
        time.sleep(0 if os.getpid() == parent else 600)
        return idle(c, c.H)

    return rfcheck.Planner(planner, compile=False)


def test_a_lost_scheduler_is_an_error_and_ends_the_workers_process(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_SECONDS_TO_CONNECT", 2)
    # The worker and the cluster would try for half a minute to reach their scheduler.
    with dask.config.set({"distributed.comm.timeouts.connect": "1s"}), local_cluster() as doomed:

        def end_the_allocation():
            eventually(lambda: others_in(tmp_path))
            doomed.sync(doomed.scheduler.close)

        threading.Thread(target=end_the_allocation, daemon=True).start()
        with pytest.raises(rfcheck.InputError, match="did not finish"):
            values_of(never_ending(tmp_path), scheduler=doomed.scheduler_address)
        eventually(lambda: all(map(has_ended, others_in(tmp_path))))


NEVER_ENDING = """
import os, pathlib, sys, time, numpy as np
parent = os.getpid()
def planner(counts, c):
    if os.getpid() != parent:
        pathlib.Path(f"{FOLDER}/pid-{os.getpid()}").touch()
        time.sleep(600)
    return np.zeros((c.H, c.S), int), np.zeros((c.H, c.S))
FOLDER, *address = sys.argv[1:]
rfcheck.run(rfcheck.Planner(planner, compile=False), "bandit", 2, runs=2, workers=2, scheduler=(address or [None])[0])
"""


@pytest.mark.parametrize(("how", "on_cluster"), [("SIGKILL", False), ("SIGINT", False), ("SIGKILL", True)])
def test_no_worker_outlives_its_job(how, on_cluster, scheduler, tmp_path):
    command = [sys.executable, "-c", AT_ONCE + NEVER_ENDING, tmp_path, *([scheduler] if on_cluster else [])]
    options = {"stderr": subprocess.DEVNULL, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, **options) as job:
        try:
            eventually(lambda: others_in(tmp_path))
            job.send_signal(getattr(signal, how))
            job.wait(60)
        finally:
            job.kill()
    eventually(lambda: all(map(has_ended, others_in(tmp_path))))


def test_the_process_that_compiles_ahead_does_not_outlive_its_job(tmp_path):
    command = [sys.executable, "-m", "rfcheck", "check", "rf-express", "--quick", "--workers", "2"]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | {"RFCHECK_CACHE": str(tmp_path)}) as job:
        eventually(psutil.Process(job.pid).children)
        children = psutil.Process(job.pid).children()
        job.terminate()
    eventually(lambda: all(has_ended(child.pid) for child in children))
    assert len(list(tmp_path.glob("kernels/*.nbc"))) < 5  # it did not first finish its work
