"""Python processes of rfcheck's own. Each ends when it is closed, or when the process that started it ends.

They are plain subprocesses. Those of `multiprocessing` would run the user's script again, and cannot start in a pool.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pkgutil import resolve_name
from queue import SimpleQueue
from typing import IO, Any

from rfcheck.errors import InputError
from rfcheck.garbage import collect_seldom

_SECONDS_BETWEEN_CHECKS = 0.1
# Ctrl-C reaches every process of a terminal, and is the parent's to handle.
_START = """
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
sys.path[:] = sys.argv[2:]
from rfcheck.engine.processes import serve
serve(sys.argv[1])
"""


class WorkerLost(InputError):
    """A process ended before it had answered."""


class Process:
    """Calls the function named "module:name" on each message that it is sent."""

    def __init__(self, function: str) -> None:
        command = [sys.executable, "-P", "-c", _START, function, *map(str, sys.path)]
        self._child: Any = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._waiter = ThreadPoolExecutor(1)

    def send(self, message: Any) -> None:
        pickle.dump(message, self._child.stdin)
        self._child.stdin.flush()

    def ask(self, message: Any, raise_if_cancelled: Callable[[], None]) -> Any:
        """The function's answer. After any exception the process is closed."""
        try:
            answer = self._waiter.submit(self._exchange, message)
            while not wait([answer], _SECONDS_BETWEEN_CHECKS).done:
                raise_if_cancelled()
            return answer.result()
        except BaseException:
            self.close()
            raise

    def _exchange(self, message: Any) -> Any:
        try:
            self.send(message)
            return pickle.load(self._child.stdout)
        except (OSError, ValueError, EOFError, pickle.UnpicklingError):
            raise WorkerLost(
                f"A worker process ended with status {self._child.wait()}, perhaps for lack of memory. Finished runs "
                "are kept: give the command again with --resume, and perhaps with fewer --workers."
            ) from None

    def close(self) -> None:
        self._child.kill()
        self._child.wait()
        self._waiter.shutdown(wait=False)
        for pipe in self._child.stdin, self._child.stdout:
            with suppress(OSError):
                pipe.close()


def serve(function: str) -> None:
    """The child's side. What users' code prints goes to standard error, which keeps the answers and `--json` clean."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    messages: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, messages), daemon=True).start()
    collect_seldom()
    answer = resolve_name(function)
    while True:
        content = pickle.dumps(answer(messages.get()))
        try:
            answers.write(content)
            answers.flush()
        except OSError:
            os._exit(0)


def _listen(requests: IO[bytes], messages: SimpleQueue[Any]) -> None:
    """The pipe closes however the parent ends, even by SIGKILL."""
    try:
        while True:
            messages.put(pickle.load(requests))
    finally:
        os._exit(0)
