"""Keeps the finished units of a job on disk until the job ends, so that an interrupted one resumes.

A unit is stored under the fingerprint of everything that went into it, as plain JSON.
"""

import base64
import contextlib
import dataclasses
import json
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from rfcheck.errors import InputError
from rfcheck.files import trim_folder, write_atomically
from rfcheck.jit import cache_root
from rfcheck.native.fingerprint import Unkeyable, fingerprint
from rfcheck.native.origins import origin_of_module, source_digest

_MOST_BYTES_LEFT_OVER = 1e9
_ABANDONED_AFTER = 30 * 24 * 3600
_PLAYED_AGAIN = (
    "An interrupted job left runs of this algorithm. It runs in Python, where not every change can be seen, so they "
    "are played again. To keep them, give --resume, or resume=True."
)


class Checkpoints:
    def __init__(self, resumes_python: bool = False) -> None:
        self.folder, self._resumes_python = cache_root() / "units", resumes_python
        self._said: set[str] = set()
        self._left_over: set[str] = set()
        with contextlib.suppress(OSError):
            self._left_over = set(os.listdir(self.folder))
        self._used: set[str] = set()
        self._digests: dict[int, tuple[str, Any]] = {}
        self._may_write = True

    def read(self, unit: Any, records: Sequence[type], runs_in_python: bool) -> Any:
        """The result that an interrupted job left for this unit, or None. Only the given `records` are ever built."""
        key = self._key(unit) if self._left_over else None
        if key is None or key not in self._left_over:
            return None
        self._used.add(key)
        if runs_in_python and not self._resumes_python:
            self._say(_PLAYED_AGAIN)
            return None
        try:
            result = _decoded(json.loads((self.folder / key).read_bytes()), {kind.__name__: kind for kind in records})
        except (OSError, ValueError, LookupError, TypeError):  # lost or damaged, so it is done again
            return None
        self._say("Resuming an interrupted job: the runs that it finished are not played again.")
        return result

    def write(self, unit: Any, result: Any) -> None:
        key = self._key(unit) if self._may_write else None
        if key is None:
            return
        try:
            write_atomically(self.folder / key, json.dumps(_encoded(result)).encode())
            self._used.add(key)
        except InputError as error:
            self._may_write = False
            warnings.warn(f"{error} The work goes on, but what follows cannot be resumed.", stacklevel=2)

    def discard(self) -> None:
        """The job is done, so its units are no longer needed."""
        for key in self._used:
            with contextlib.suppress(OSError):
                (self.folder / key).unlink()

    def trim(self) -> None:
        """Drop the oldest of the units that other jobs left."""
        if self._left_over:
            trim_folder(self.folder, _MOST_BYTES_LEFT_OVER, _ABANDONED_AFTER, spared=self._used)

    def _say(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            print(message, file=sys.stderr)

    def _key(self, unit: Any) -> str | None:
        try:
            return fingerprint((source_digest(), self._digest(unit)))
        except Unkeyable:
            return None

    def _digest(self, value: Any) -> str:
        """Units share their algorithms and models, which are costly to walk."""
        if value is None or isinstance(value, (int, float, str, range)):
            return repr(value)
        if id(value) not in self._digests:
            parts = value if isinstance(value, tuple) else None
            if dataclasses.is_dataclass(value) and origin_of_module(type(value).__module__) == "rfcheck":
                parts = tuple(getattr(value, field.name) for field in dataclasses.fields(value))
            content = value if parts is None else f"{type(value).__name__}{[self._digest(part) for part in parts]}"
            self._digests[id(value)] = fingerprint(content), value  # held, so that its id is not reused
        return self._digests[id(value)][0]


def _encoded(value: Any) -> Any:
    """Everything but a number, a string or None becomes [kind, content]."""
    if isinstance(value, np.ndarray):
        return ["array", [value.dtype.str, value.shape, base64.b64encode(value.tobytes()).decode()]]
    if dataclasses.is_dataclass(value):
        return [type(value).__name__, {f.name: _encoded(getattr(value, f.name)) for f in dataclasses.fields(value)}]
    if hasattr(value, "_asdict"):
        return [type(value).__name__, {name: _encoded(item) for name, item in value._asdict().items()}]
    if isinstance(value, dict):
        return ["dict", {name: _encoded(item) for name, item in value.items()}]
    if isinstance(value, (list, tuple)):
        return [type(value).__name__, [_encoded(item) for item in value]]
    return value.item() if isinstance(value, np.generic) else value


def _decoded(value: Any, records: dict[str, type]) -> Any:
    if not isinstance(value, list):
        return value
    kind, content = value
    if kind == "array":
        return np.frombuffer(base64.b64decode(content[2]), content[0]).reshape(content[1]).copy()
    if kind in ("list", "tuple"):
        return (list if kind == "list" else tuple)(_decoded(item, records) for item in content)
    return {"dict": dict, **records}[kind](**{name: _decoded(item, records) for name, item in content.items()})
