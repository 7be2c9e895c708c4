"""Runs parcels on a dask.distributed cluster.

A dask worker hands each to a process of the job's `Pool`. So the user's modules never enter the dask worker, which
other jobs share, and a task can be ended as soon as its job is.
"""

import asyncio
import logging
import random
import threading
import time
import warnings
from collections.abc import Generator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from rfcheck.engine.parcels import Parcel
from rfcheck.engine.pool import Pool
from rfcheck.engine.processes import WorkerLost
from rfcheck.errors import InputError

_SECONDS_TO_CONNECT = 10
_SECONDS_FOR_A_WORKER = 600  # a queue such as Slurm's can take minutes to start one
_SECONDS_BETWEEN_CHECKS = 5
_RETRIES = 3
_LARGE_PART = 10_000  # bytes. A smaller one costs less to repeat in each task than to schedule by itself

_POOLS: dict[str, Pool] = {}  # on a dask worker, for each job
_ONE_AT_A_TIME = threading.Lock()


class Cluster:
    """A connection to a scheduler. The scheduler gives the tasks of a worker that it loses to the others."""

    def __init__(self, address: str) -> None:
        self._random_state = random.getstate()  # dask draws from the global generator
        self.client, self.address = _connect(address), address
        self._sent: dict[str, Any] = {}
        # The scheduler forgets this task once the client has gone, however it went. Workers watch for that.
        self._job = self.client.submit(int, pure=False)

    def close(self) -> None:
        from distributed.utils import silence_logging_cmgr

        with silence_logging_cmgr(logging.CRITICAL):  # it would log a traceback if the scheduler has gone
            self.client.close()
        random.setstate(self._random_state)

    def map(self, parcels: Sequence[Parcel]) -> Generator[bytes, None, None]:
        """The reply to each parcel."""
        futures = []
        try:
            futures = self._submit(parcels)
            for future in futures:
                yield self._result(future)
                future.release()
        except WorkerLost:
            raise
        except (Exception, asyncio.CancelledError) as error:  # the cluster's, since a task's own is in its reply
            raise InputError(
                f"The cluster at {self.address} did not finish the job ({type(error).__name__}: {error}). "
                "Finished runs are kept: give the command again with --resume."
            ) from None
        finally:
            for future in futures:
                future.release()

    def _submit(self, parcels: Sequence[Parcel]) -> list[Any]:
        large = {name: part for parcel in parcels for name, part in parcel.parts.items() if len(part) > _LARGE_PART}
        with warnings.catch_warnings():
            # dask advises `scatter`, whose data would be lost with the worker that held it.
            warnings.filterwarnings("ignore", "Sending large graph")
            self._sent = {
                name: self._sent.get(name) or self.client.submit(bytes, part, pure=False)
                for name, part in large.items()
            }
        tasks = [parcel.task for parcel in parcels]
        parts = [{name: self._sent.get(name, part) for name, part in parcel.parts.items()} for parcel in parcels]
        return self.client.map(partial(_run_in_pool, self._job.key), tasks, parts, pure=False, retries=_RETRIES)

    def _result(self, future: Any) -> bytes:
        last_seen = time.monotonic()
        while time.monotonic() - last_seen < _SECONDS_FOR_A_WORKER:
            try:
                return future.result(_SECONDS_BETWEEN_CHECKS)
            except TimeoutError:
                if self.client.nthreads():
                    last_seen = time.monotonic()
        raise TimeoutError(f"it has had no worker for {_SECONDS_FOR_A_WORKER} seconds")


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('A scheduler needs dask. In a clone of rfcheck, run: pip install ".[cluster]"') from None
    try:
        return Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"Cannot reach a dask scheduler at {address!r}: {error}") from None


def _run_in_pool(job: str, task: bytes, parts: dict[str, bytes]) -> bytes:
    from distributed import get_worker

    with _ONE_AT_A_TIME:
        if (pool := _POOLS.get(job)) is None:
            pool = _POOLS[job] = Pool()
            get_worker().loop.add_callback(_close_pool_after, job, get_worker())
    return pool.run(Parcel(task, parts))


async def _close_pool_after(job: str, worker: Any) -> None:
    try:
        with suppress(OSError, RuntimeError):  # the scheduler has gone, or this worker is closing
            while (await worker.scheduler.get_task_status(keys=[job]))[job] is not None:
                await asyncio.sleep(0.5)
    finally:
        _POOLS.pop(job).close()
