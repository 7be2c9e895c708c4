"""Spreads independent tasks over threads, processes or a cluster. Results come back in order, whoever computed them."""

import math
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import joblib

from rfcheck.engine.checkpoints import Checkpoints
from rfcheck.engine.cluster import Cluster
from rfcheck.engine.parcels import Sender, job_settings
from rfcheck.engine.pool import Pool
from rfcheck.engine.processes import Process
from rfcheck.engine.serialisation import Unserialisable
from rfcheck.errors import whole_number
from rfcheck.jit import cache_root
from rfcheck.mdp.limits import refusing_what_does_not_fit
from rfcheck.native.fingerprint import snapshot
from rfcheck.native.origins import source_digest
from rfcheck.shadowing.fallback import Mismatch

Result = TypeVar("Result")

# Starting processes takes a few seconds, so code in Python runs here until a job has used this many.
_SECONDS_BEFORE_PROCESSES = 2.0
# A unit of less work than this is quicker to do again than to keep.
_WORTH_KEEPING = 1e7
_WORTH_HANDING_OUT = 1e6
_UNITS_TO_SHARE = 16
_MOST_RUNS_PER_UNIT = 64


class _Job:
    """What all the work within the outermost `using` shares. Closing it ends its processes."""

    def __init__(self, resume: bool) -> None:
        self.checkpoints, self.pool = Checkpoints(resume), Pool()
        self.compilers: dict[str, Process | None] = {}
        self.seconds_in_python, self.may_send = 0.0, True

    @cached_property
    def sender(self) -> Sender:
        return Sender()

    def close(self) -> None:
        self.pool.close()
        for compiler in filter(None, self.compilers.values()):
            compiler.close()
        self.checkpoints.trim()


@dataclass(frozen=True)
class _Resources:
    workers: int | None = None
    cluster: Cluster | None = None
    job: _Job | None = None


_RESOURCES: ContextVar[_Resources] = ContextVar("resources", default=_Resources())  # noqa: B039 (it is frozen)
_this_thread = threading.local()


@contextmanager
def using(workers: int | None, scheduler: str | None = None, resume: bool = False) -> Iterator[None]:
    """One job, on this many cores or on a dask cluster. None keeps what an enclosing block set, or else all cores.

    If the outermost block ends in an exception, its finished units stay on disk for the next attempt. Code that
    runs in Python can read what no fingerprint sees, so its units are taken up only with `resume`.
    """
    outer = _RESOURCES.get()
    count = count_workers() if workers is None else whole_number("workers", workers)
    with ExitStack() as stack:
        job = outer.job or stack.enter_context(closing(_Job(resume)))
        cluster = outer.cluster if scheduler is None else stack.enter_context(closing(Cluster(scheduler)))
        stack.callback(_RESOURCES.reset, _RESOURCES.set(_Resources(count, cluster, job)))
        try:
            with snapshot(), refusing_what_does_not_fit():
                yield
        except Mismatch:  # nothing that was measured may be resumed
            job.checkpoints.discard()
            raise
        if outer.job is None:
            job.checkpoints.discard()


def count_workers() -> int:
    """Those of this job, or else all the cores."""
    return _RESOURCES.get().workers or joblib.cpu_count()


def keep_to_one_core() -> None:
    """For a process that is itself a worker."""
    _RESOURCES.set(replace(_RESOURCES.get(), workers=1))


def precompile(kind: str) -> None:
    """If the job has another core, compile there what it will come to with this kind of algorithm.

    That is done once for each copy of rfcheck and each cache. numba compiles on one thread, so it takes a process.
    """
    job = _RESOURCES.get().job
    if job is None or count_workers() == 1 or kind in job.compilers:
        return
    job.compilers.setdefault(kind, None)
    marker = cache_root() / "kernels" / f"precompiled-{kind}-{source_digest()[:32]}"
    with suppress(OSError):
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch(exist_ok=False)
        compiler = job.compilers[kind] = Process("rfcheck.precompile:main")
        compiler.send(kind)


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
    job, task = _RESOURCES.get().job, (function, job_settings())
    checkpoints = job.checkpoints if job else None
    kept = [checkpoints.read((task, unit), records, holds_interpreter) if checkpoints else None for unit in units]
    missing = [unit for unit, items in zip(units, kept, strict=True) if items is None]
    computed = spread(function, missing, holds_interpreter=holds_interpreter)
    try:
        for unit, items in zip(units, kept, strict=True):
            if items is None:
                items = next(computed)
                if checkpoints and sum(item.work for item in items) >= _WORTH_KEEPING:  # type: ignore[attr-defined]
                    checkpoints.write((task, unit), items)
            yield from items
        for _ in computed:  # lets the pool close in good order
            pass
    finally:
        computed.close()


def spread(
    function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]], *, holds_interpreter: bool = False
) -> Generator[Result, None, None]:
    """function(*task) for each task. Tasks that hold the interpreter gain nothing from threads, and use processes."""
    resources, workers = _RESOURCES.get(), count_workers()
    job = resources.job
    if job is not None and resources.cluster is not None and tasks:
        with closing(resources.cluster.map(job.sender.parcels(function, tasks))) as replies:
            yield from map(job.sender.result, replies)
    elif min(workers, len(tasks)) <= 1 or hasattr(_this_thread, "cancelled"):
        yield from (function(*task) for task in tasks)
    elif not holds_interpreter:
        yield from _in_threads(function, tasks, workers)
    elif job is not None:
        yield from _here_then_in_processes(function, tasks, workers, job)
    else:  # only a job has processes
        yield from (function(*task) for task in tasks)


def _in_threads(
    function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]], workers: int
) -> Generator[Result, None, None]:
    cancelled, context = threading.Event(), copy_context()
    with ThreadPoolExecutor(workers, initializer=setattr, initargs=(_this_thread, "cancelled", cancelled)) as pool:
        try:
            yield from pool.map(lambda task: context.copy().run(function, *task), tasks)
        finally:
            cancelled.set()
            pool.shutdown(cancel_futures=True)


def _here_then_in_processes(
    function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]], workers: int, job: _Job
) -> Iterator[Result]:
    done = 0
    while done < len(tasks) and job.seconds_in_python < _SECONDS_BEFORE_PROCESSES:
        started = time.perf_counter()
        result, done = function(*tasks[done]), done + 1
        job.seconds_in_python += time.perf_counter() - started
        yield result
    if job.may_send and done < len(tasks):
        try:
            orders = [(parcel, raise_if_cancelled) for parcel in job.sender.parcels(function, tasks[done:])]
            with closing(_in_threads(job.pool.run, orders, workers)) as replies:
                for result in map(job.sender.result, replies):
                    done += 1
                    yield result
        except Unserialisable:
            job.may_send = False
    yield from (function(*task) for task in tasks[done:])
