"""How long work tells whoever is watching how far it has got. By default, only a notebook is."""

import html
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any, TypeVar

Item = TypeVar("Item")
Display = Callable[[Iterable[Any], int, str], Iterator[Any]]

_DISPLAY: ContextVar[Display | None] = ContextVar("display", default=None)
_BAR = SimpleNamespace(cell=None, handle=None, drawn_at=0.0)
_SECONDS_BETWEEN_DRAWINGS = 0.3


@contextmanager
def shown_by(display: Display) -> Iterator[None]:
    """Within the block, tracked loops pass through display(items, total, label)."""
    token = _DISPLAY.set(display)
    try:
        yield
    finally:
        _DISPLAY.reset(token)


def track(items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
    """The items, with a progress bar if one is being shown."""
    display = _DISPLAY.get() or _default_display()
    if display is None:
        return iter(items)
    if total is None:
        items = list(items)
        total = len(items)
    return display(items, total, label)


def _in_notebook(items: Iterable[Any], total: int, label: str) -> Iterator[Any]:
    """One bar for each cell, which appears once the cell has run for a moment and is empty between loops."""
    from IPython.display import HTML, display  # type: ignore[import-not-found, unused-ignore]

    cell = sys.modules["IPython"].get_ipython().execution_count
    if _BAR.cell != cell:
        _BAR.cell, _BAR.handle, _BAR.drawn_at = cell, None, time.monotonic()
    is_shown = False
    try:
        for done, item in enumerate(items, 1):
            if time.monotonic() - _BAR.drawn_at >= _SECONDS_BETWEEN_DRAWINGS:
                bar = HTML(f'<progress value="{done}" max="{total}"></progress> {html.escape(label)}')
                if _BAR.handle is None:
                    _BAR.handle = display(bar, display_id=True)
                else:
                    _BAR.handle.update(bar)
                _BAR.drawn_at, is_shown = time.monotonic(), True
            yield item
    finally:
        if is_shown:
            _BAR.handle.update(HTML(""))


def _default_display() -> Display | None:
    shell = sys.modules["IPython"].get_ipython() if "ipykernel" in sys.modules else None
    return _in_notebook if hasattr(shell, "kernel") and threading.current_thread() is threading.main_thread() else None
