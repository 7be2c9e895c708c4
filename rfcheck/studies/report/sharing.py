"""Shares jobs between this process and one helper.

Compiling holds the interpreter, so from a cold cache threads would leave all cores but one idle. More helpers would
each compile the same kernels again, and take a few hundred megabytes.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
import warnings
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from rfcheck.engine.executor import using
from rfcheck.progress import track
from rfcheck.studies.report.jobs import Job
from rfcheck.studies.report.record import without_samples

# A process never frees what it has compiled, so the helper is replaced after jobs of this many seconds.
_LIFETIME = 45


def completed(jobs: Sequence[Job], workers: int, rebuilt: Callable[[], Sequence[Job]] | None = None) -> list[Any]:
    """The jobs' records, in order. `rebuilt` must pickle and give the same jobs; without it there is no helper."""
    pending = deque(sorted(range(len(jobs)), key=lambda index: -jobs[index].seconds))
    records: dict[int, Any] = {}
    if rebuilt is not None and workers > 1:
        with _Helper(rebuilt, workers // 2) as helper:
            first = pending.popleft()
            feeder = threading.Thread(target=helper.work_through, args=(jobs, pending, records), daemon=True)
            feeder.start()
            _work_through(jobs, deque([first]), records, workers - workers // 2)
            _work_through(jobs, pending, records, workers - workers // 2)
            _shown("Waiting for the last part", len(records), len(jobs), feeder.join)
        if helper.failure is not None:
            warnings.warn(f"The helper process failed, so its work is done here: {helper.failure}", stacklevel=2)
    _work_through(jobs, deque(index for index in range(len(jobs)) if index not in records), records, workers)
    return [records[index] for index in range(len(jobs))]


def _work_through(jobs: Sequence[Job], pending: deque[int], records: dict[int, Any], workers: int) -> None:
    with using(workers):
        while (index := _taken(pending)) is not None:
            records[index] = without_samples(_shown(jobs[index].label, len(records), len(jobs), jobs[index].work))


def _taken(pending: deque[int]) -> int | None:
    try:
        return pending.popleft()
    except IndexError:
        return None


def _shown(label: str, done: int, total: int, work: Callable[[], Any]) -> Any:
    """work(), under a bar that stands at `done` of `total`."""
    return [work() if step == done else None for step in track(range(done + 1), label, total)][-1]


class _Helper:
    """A fresh interpreter. Unlike one from `multiprocessing`, it does not run the user's script again."""

    def __init__(self, rebuilt: Callable[[], Sequence[Job]], workers: int) -> None:
        self.setup = rebuilt, workers
        self.failure: str | None = None
        self.process: subprocess.Popen[bytes] | None = None
        self.is_closed, self.lock = False, threading.Lock()

    def __enter__(self) -> "_Helper":
        return self

    def __exit__(self, *_: object) -> None:
        self.is_closed = True
        self._stop()

    def work_through(self, jobs: Sequence[Job], pending: deque[int], records: dict[int, Any]) -> None:
        age = 0.0
        try:
            while not self.is_closed and (index := _taken(pending)) is not None:
                records[index] = self._asked(index)
                if (age := age + jobs[index].seconds) >= _LIFETIME:
                    self._stop()
                    age = 0.0
        except Exception as error:
            self.failure = repr(error)

    def _asked(self, index: int) -> Any:
        with self.lock:
            if self.process is None and not self.is_closed:
                self.process = subprocess.Popen(
                    [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                )
            process: Any = self.process
        process.stdin.write(pickle.dumps((*self.setup, index)))
        process.stdin.flush()
        failure, record = pickle.load(process.stdout)
        if failure is not None:
            raise RuntimeError(failure)
        return record

    def _stop(self) -> None:
        with self.lock:
            if self.process is not None:
                with suppress(OSError), self.process as process:
                    process.kill()
            self.process = None


def serve() -> None:
    """The helper's side: do each job that is asked for on standard input, until that closes."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C reaches both processes, and one traceback is enough
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that nothing a job prints can get between the answers
    with suppress(EOFError, BrokenPipeError):
        while True:
            answers.write(_answer(*pickle.load(sys.stdin.buffer)))
            answers.flush()


def _answer(rebuilt: Callable[[], Sequence[Job]], workers: int, index: int) -> bytes:
    try:
        with using(workers):
            return pickle.dumps((None, without_samples(rebuilt()[index].work())))
    except Exception as error:
        return pickle.dumps((traceback.format_exception_only(error)[-1].strip(), None))
