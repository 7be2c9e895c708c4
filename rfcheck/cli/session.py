"""What surrounds every command: progress on standard error, plain warnings, and the exit status of bad input."""

import os
import sys
import time
import traceback
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import typer

from rfcheck import progress
from rfcheck.errors import InputError

HOLDS, REFUTED, BAD_INPUT, OTHER_VERDICT, INTERRUPTED = 0, 1, 2, 3, 130
_SECONDS_BETWEEN_LINES = 10.0


@contextmanager
def working() -> Iterator[None]:
    """Run a command's work. What users' code prints goes to standard error, which keeps `--json` clean."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    screen = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    bars = Progress(*columns, console=screen, transient=True, disable=not screen.is_terminal)
    depth, seen, last = 0, set[str](), time.monotonic()

    def log(line: str) -> None:
        nonlocal last
        screen.print(line)
        last = time.monotonic()

    def display(items: Iterable[Any], total: int, label: str) -> Iterator[Any]:
        nonlocal depth
        # A log gets one line for each kind of work, whatever its model, and then a sign of life now and then.
        if not screen.is_terminal and depth == 0 and (kind := label.partition(" on ")[0]) not in seen:
            seen.add(kind)
            log(f"{label} …")
        task, depth = bars.add_task(label, total=total), depth + 1
        try:
            for done, item in enumerate(items, 1):
                if not screen.is_terminal and time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
                    log(f"{label}, {done}/{total} …")
                yield item
                bars.advance(task)
        finally:
            bars.remove_task(task)
            depth -= 1

    try:
        with redirect_stdout(sys.stderr), bars, progress.shown_by(display), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: screen.print(f"Warning: {message}", style="yellow")
            yield
    except InputError as error:
        screen.print(f"Error: {error}", style="red")
        raise typer.Exit(BAD_INPUT) from None
    except KeyboardInterrupt:
        raise
    except SystemExit as error:  # its own status could be that of a verdict
        frame = traceback.extract_tb(error.__traceback__)[-1]
        screen.print(f"Error: {frame.filename}, line {frame.lineno}, ended the program: {error!r}.", style="red")
        raise typer.Exit(BAD_INPUT) from None
    except BaseException:  # Python's own status would be 1, which means `refuted`
        screen.print_exception()
        raise typer.Exit(BAD_INPUT) from None


@contextmanager
def showing() -> Iterator[None]:
    """Print a command's answer. A reader that has gone, such as `head`, does not change the exit status."""
    try:
        if hasattr(sys.stdout, "reconfigure"):  # a console that lacks δ or ≥ still gets the verdict
            sys.stdout.reconfigure(errors="replace")
        yield
        sys.stdout.flush()
    except (BrokenPipeError, SystemExit):  # rich answers a closed pipe with SystemExit(1)
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        typer.echo(f"Error: cannot print the answer: {error.strerror}.", err=True)
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit(BAD_INPUT) from None
