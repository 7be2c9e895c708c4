"""Ends a command whose compiled code does not come back after Ctrl-C. Python handles signals only between calls."""

import os
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from typing import Any

_SECONDS_OF_GRACE = 10.0  # for a first Ctrl-C. Kernels return within a second, but compiling can take a few


def end_if_stuck(status: int) -> None:
    """From now on, the process ends with this status at a second Ctrl-C, or a little after the first."""
    listening, told = socket.socketpair()
    told.setblocking(False)
    signal.set_wakeup_fd(told.detach(), warn_on_full_buffer=False)
    threading.Thread(target=_wait, args=(listening, status), daemon=True).start()


def _wait(signals: socket.socket, status: int) -> None:
    while signals.recv(1)[0] != signal.SIGINT:
        pass
    signals.settimeout(_SECONDS_OF_GRACE)
    try:
        signals.recv(1)
        time.sleep(0.5)  # two in quick succession may yet be handled
    except TimeoutError:
        pass
    owners: Iterator[Any] = (
        frame.f_locals.get("self") for top in sys._current_frames().values() for frame, _ in traceback.walk_stack(top)
    )
    for code in {owner.running_code() for owner in owners if hasattr(type(owner), "running_code")}:
        print(f"Compiled code has not returned from {code}. Does it have a loop that never ends?", file=sys.stderr)
    sys.stderr.flush()
    os._exit(status)
