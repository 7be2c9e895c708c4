"""What surrounds every command: progress on standard error, plain warnings, and the exit status of bad input."""

import os
import sys
import traceback
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import typer

from rfcheck import progress
from rfcheck.errors import InputError

HOLDS, REFUTED, BAD_INPUT, OTHER_VERDICT, INTERRUPTED = 0, 1, 2, 3, 130


@contextmanager
def working() -> Iterator[None]:
    """Run a command's work. What users' code prints goes to standard error, which keeps `--json` clean."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    screen = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    bars = Progress(*columns, console=screen, transient=True, disable=not screen.is_terminal)
    depth, last = 0, ""

    def display(items: Iterable[Any], total: int, label: str) -> Iterator[Any]:
        nonlocal depth, last
        if not screen.is_terminal and depth == 0 and label != last:
            last = label
            screen.print(f"{label} …")
        task, depth = bars.add_task(label, total=total), depth + 1
        try:
            for item in items:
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
