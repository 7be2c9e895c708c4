"""Spreads independent tasks over threads, processes or a cluster. Results come back in order, whoever computed them."""

import atexit
import math
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field, replace
from functools import cache, partial
from subprocess import DEVNULL
from typing import Any, Generic, TypeVar

import joblib
from joblib.externals.loky import get_reusable_executor

from rfcheck.engine import serialisation
from rfcheck.engine.checkpoints import Checkpoints
from rfcheck.engine.cluster import Cluster
from rfcheck.errors import whole_number
from rfcheck.garbage import collect_seldom
from rfcheck.jit import cache_root
from rfcheck.native.fingerprint import snapshot
from rfcheck.native.origins import source_digest

Result = TypeVar("Result")

# Starting processes takes a few seconds, so code in Python runs here until a job has used this many.
_SECONDS_BEFORE_PROCESSES = 2.0
# A unit of less work than this is quicker to do again than to keep.
_WORTH_KEEPING = 1e7
_WORTH_HANDING_OUT = 1e6
_UNITS_TO_SHARE = 16
_MOST_RUNS_PER_UNIT = 64


@dataclass
class _Interpreter:
    seconds: float = 0.0
    may_send: bool = True


@dataclass
class _Spare:
    thread: ThreadPoolExecutor = field(default_factory=partial(ThreadPoolExecutor, 1))
    cancellations: list[threading.Event] = field(default_factory=list)

    def close(self) -> None:
        for cancelled in self.cancellations:
            cancelled.set()
        self.thread.shutdown()


@dataclass(frozen=True)
class _Job:
    workers: int | None = None
    cluster: Cluster | None = None
    checkpoints: Checkpoints | None = None
    interpreter: _Interpreter | None = None
    spare: _Spare | None = None


_JOB: ContextVar[_Job] = ContextVar("job", default=_Job())  # noqa: B039 (it is frozen)
_this_thread = threading.local()


@contextmanager
def using(workers: int | None, scheduler: str | None = None, resume: bool = False) -> Iterator[None]:
    """One job, on this many cores or on a dask cluster. None keeps what an enclosing block set, or else all cores.

    If the outermost block ends in an exception, its finished units stay on disk for the next attempt. Code that
    runs in Python can read what no fingerprint sees, so its units are taken up only with `resume`.
    """
    outer = _JOB.get()
    job = replace(outer, workers=count_workers() if workers is None else whole_number("workers", workers))
    with ExitStack() as stack:
        if scheduler is not None:
            job = replace(job, cluster=stack.enter_context(Cluster(scheduler)))
        if outer.checkpoints is None:
            job = replace(job, checkpoints=Checkpoints(resume), interpreter=_Interpreter(), spare=(spare := _Spare()))
            stack.callback(spare.close)
        stack.enter_context(snapshot())
        stack.callback(_JOB.reset, _JOB.set(job))
        yield
    if outer.checkpoints is None and job.checkpoints is not None:
        job.checkpoints.close()


def count_workers() -> int:
    """Those of this job, or else all the cores."""
    return _JOB.get().workers or joblib.cpu_count()


def precompile(kind: str) -> None:
    """If the job has another core, compile there what it will come to with this kind of algorithm."""
    if _JOB.get().workers not in (None, 1):
        _precompile_in_a_process(kind)


@cache
def _precompile_in_a_process(kind: str) -> None:
    """Once for each copy of rfcheck and each cache. numba compiles on one thread, so it takes a process."""
    marker = cache_root() / "kernels" / f"precompiled-{kind}-{source_digest()[:32]}"
    with suppress(OSError):
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch(exist_ok=False)
        command = [sys.executable, "-P", "-m", "rfcheck.precompile", kind]
        process = subprocess.Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL)
        atexit.register(process.wait)
        atexit.register(process.kill)  # the last registered runs first


def raise_if_cancelled() -> None:
    """For a long task to call now and then, so that Ctrl-C or another task's error ends it."""
    cancelled = getattr(_this_thread, "cancelled", None)
    if cancelled is not None and cancelled.is_set():
        raise CancelledError


def runs_per_unit(work_per_run: float | None, runs: int) -> int:
    """How many of these runs to hand out together. It never depends on the workers.

    A unit is worth keeping if that leaves enough of them to share out, and else at least worth handing out.
    """
    if not work_per_run:
        return 1
    least, most = (math.ceil(work / work_per_run) for work in (_WORTH_HANDING_OUT, 2 * _WORTH_KEEPING))
    return min(max(runs // _UNITS_TO_SHARE, least), most, _MOST_RUNS_PER_UNIT)


def resumable(
    function: Callable[..., list[Result]],
    units: Sequence[tuple[Any, ...]],
    records: Sequence[type],
    *,
    holds_interpreter: bool = False,
) -> Iterator[Result]:
    """The items of function(*unit) for each unit, taken from the job's checkpoints where it has them.

    Each item has a `work`, and is made of the dataclasses and named tuples in `records`.
    """
    checkpoints = _JOB.get().checkpoints
    kept = [checkpoints.read((function, unit), records, holds_interpreter) if checkpoints else None for unit in units]
    missing = [unit for unit, items in zip(units, kept, strict=True) if items is None]
    computed = spread(function, missing, holds_interpreter=holds_interpreter)
    try:
        for unit, items in zip(units, kept, strict=True):
            if items is None:
                items = next(computed)
                if checkpoints and sum(item.work for item in items) >= _WORTH_KEEPING:  # type: ignore[attr-defined]
                    checkpoints.write((function, unit), items)
            yield from items
        for _ in computed:  # lets the pool close in good order
            pass
    finally:
        computed.close()


def spread(
    function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]], *, holds_interpreter: bool = False
) -> Generator[Result, None, None]:
    """function(*task) for each task. Tasks that hold the interpreter gain nothing from threads, and use processes."""
    job, workers = _JOB.get(), count_workers()
    if job.cluster is not None and tasks:
        yield from job.cluster.map(serialisation.pack_tasks(function, tasks))
    elif min(workers, len(tasks)) <= 1 or hasattr(_this_thread, "cancelled"):
        yield from (function(*task) for task in tasks)
    elif holds_interpreter:
        yield from _here_then_in_processes(function, tasks, workers, job.interpreter or _Interpreter())
    else:
        yield from _in_threads(function, tasks, workers)


class Ahead(Generic[Result]):
    """A task that is begun now on the job's spare thread, if it has one, and else once its result is wanted.

    So work that holds the interpreter overlaps with runs that do not. It must share no state with them.
    """

    def __init__(self, task: Callable[[], Result], *, may_thread: bool) -> None:
        self._task, self._cancelled, self._future = task, threading.Event(), None
        job = _JOB.get()
        if may_thread and job.spare is not None and job.workers != 1 and not hasattr(_this_thread, "cancelled"):
            self._future = job.spare.thread.submit(copy_context().run, self._run)
            job.spare.cancellations.append(self._cancelled)

    def _run(self) -> Result:
        _this_thread.cancelled = self._cancelled
        raise_if_cancelled()
        return self._task()

    def result(self) -> Result:
        return self._task() if self._future is None else self._future.result()

    def cancel(self) -> None:
        self._cancelled.set()


def _in_threads(function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]], workers: int) -> Iterator[Result]:
    cancelled, context = threading.Event(), copy_context()
    with ThreadPoolExecutor(workers, initializer=setattr, initargs=(_this_thread, "cancelled", cancelled)) as pool:
        try:
            yield from pool.map(lambda task: context.copy().run(function, *task), tasks)
        finally:
            cancelled.set()
            pool.shutdown(cancel_futures=True)


def _here_then_in_processes(
    function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]], workers: int, interpreter: _Interpreter
) -> Iterator[Result]:
    done = 0
    if interpreter.may_send and interpreter.seconds < _SECONDS_BEFORE_PROCESSES:
        for task in tasks:
            if interpreter.seconds >= _SECONDS_BEFORE_PROCESSES:
                break
            started = time.perf_counter()
            result, done = function(*task), done + 1
            interpreter.seconds += time.perf_counter() - started
            yield result
    if interpreter.may_send and done < len(tasks):
        try:
            for result in _in_processes(serialisation.pack_tasks(function, tasks[done:]), workers):
                done += 1
                yield result
        except serialisation.Unserialisable:
            interpreter.may_send = False
    yield from (function(*task) for task in tasks[done:])


def _in_processes(tasks: list[bytes], workers: int) -> Iterator[Any]:
    pool = get_reusable_executor(workers, timeout=30, initializer=_start_worker)
    try:
        yield from pool.map(partial(_run_as_if_here, dict(os.environ), os.getcwd()), tasks)
    except BaseException:
        pool.shutdown(wait=False, kill_workers=True)
        raise


def _start_worker() -> None:
    os.dup2(2, 1)  # whatever users' code prints goes to standard error, which keeps `--json` clean
    collect_seldom()


def _run_as_if_here(environment: dict[str, str], folder: str, task: bytes) -> Any:
    """A worker outlives a job, so it may have started in another environment and folder."""
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    return serialisation.run_packed(task)
