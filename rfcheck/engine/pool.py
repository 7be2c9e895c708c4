"""The worker processes of one job on one machine. They start when they are needed, and end with the job."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError

from rfcheck.engine.parcels import Parcel
from rfcheck.engine.processes import Process


class Pool:
    """It has a process for each thread that calls `run` at the same time."""

    def __init__(self) -> None:
        self._idle: list[tuple[Process, set[str]]] = []  # each with the names of the parts that it holds
        self._started: list[Process] = []
        self._lock, self._is_closed = threading.Lock(), False

    def run(self, parcel: Parcel, raise_if_cancelled: Callable[[], None] = lambda: None) -> bytes:
        """A worker's reply to the parcel."""
        process, held = self._take()
        parts = {name: b"" if name in held else part for name, part in parcel.parts.items()}
        reply = process.ask(parcel._replace(parts=parts), raise_if_cancelled)
        self._idle.append((process, set(parts)))
        return reply

    def _take(self) -> tuple[Process, set[str]]:
        with self._lock:
            if self._is_closed:
                raise CancelledError
            if self._idle:
                return self._idle.pop()
            self._started.append(Process("rfcheck.engine.worker:reply_to"))
            return self._started[-1], set()

    def close(self) -> None:
        """A `run` that is under way ends in an error."""
        with self._lock:
            self._is_closed = True
        for process in self._started:
            process.close()
