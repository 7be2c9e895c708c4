"""Runs packed tasks on a dask.distributed cluster."""

from collections.abc import Iterator
from typing import Any, Self

from rfcheck.engine.serialisation import run_packed
from rfcheck.errors import InputError

_SECONDS_TO_CONNECT = 10
_SECONDS_FOR_A_WORKER = 600  # a queue such as Slurm's can take minutes to start one


class Cluster:
    """A connection to a scheduler. The scheduler gives the tasks of a worker that it loses to the others."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError('A scheduler needs dask. In a clone of rfcheck, run: pip install ".[cluster]"') from None
        try:
            self.client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"Cannot reach a dask scheduler at {address!r}: {error}") from None
        self.address = address

    def __enter__(self) -> Self:
        try:
            self.client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
        except TimeoutError:
            self.client.close()
            raise InputError(f"No worker has joined the scheduler at {self.address}.") from None
        return self

    def __exit__(self, *_: object) -> None:
        self.client.close()

    def map(self, tasks: list[bytes]) -> Iterator[Any]:
        futures = self.client.map(run_packed, tasks, pure=False)
        try:
            for future in futures:
                yield future.result()
                future.release()
        finally:
            self.client.cancel(futures)
