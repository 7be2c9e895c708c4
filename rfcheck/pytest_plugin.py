"""Adds to pytest two options, progress on a slow case, and a line on what the quick cases left out.

pytest loads this in every project, so it imports nothing heavy and touches only the cases of `parametrize_with_checks`.
"""

import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from typing import Any

import pytest

from rfcheck import progress

_SECONDS_BETWEEN_LINES = 5.0
_QUICK = "rfcheck-quick"
_CHANNEL = "rfcheck-progress"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--rfcheck-search", action="store_true", help="Search in every case, even with quick=True.")
    parser.addoption("--rfcheck-quick", action="store_true", help="Give rfcheck's cases short runs, and no search.")


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    """xdist discards what a worker prints, so each gets a channel to the terminal."""
    channel = node.workerinput[_CHANNEL] = node.gateway.newchannel()
    channel.setcallback(partial(_write, node.config))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    checker: Any = getattr(getattr(item, "callspec", None), "params", {}).get("assert_holds")
    if type(checker).__module__ != "rfcheck.testing":
        return (yield)
    if item.config.getoption("--rfcheck-search"):
        checker.quick_by_flag = False
    elif item.config.getoption("--rfcheck-quick"):
        checker.quick_by_flag = True
    with progress.shown_by(_lines_for(item)):
        yield
    if checker.was_quick:
        item.user_properties.append((_QUICK, True))  # it travels with the report, so xdist keeps it
    return None


def _write(config: pytest.Config, line: str) -> None:
    reporter, capture = map(config.pluginmanager.getplugin, ("terminalreporter", "capturemanager"))
    if reporter:
        with capture.global_and_fixture_disabled() if capture else nullcontext():
            reporter.write_line(line)
            reporter.flush()


def _lines_for(item: pytest.Item) -> progress.Display:
    started = last = time.monotonic()
    channel = getattr(item.config, "workerinput", {}).get(_CHANNEL)
    write: Callable[[str], None] = partial(_write, item.config) if channel is None else channel.send

    def display(items: Iterable[Any], total: int, label: str) -> Iterator[Any]:
        nonlocal last
        for done, one in enumerate(items, 1):
            if (now := time.monotonic()) - last >= _SECONDS_BETWEEN_LINES:
                start = "\n" if last == started else ""  # after the dots of the cases before
                write(f"{start}{item.name} ({now - started:.0f} s): {label}, {done}/{total}")
                last = now
            yield one

    return display


def pytest_terminal_summary(terminalreporter: Any) -> None:
    quick = sum((_QUICK, True) in map(tuple, r.user_properties) for r in terminalreporter.stats.get("passed", ()))
    if quick:
        terminalreporter.line(
            f"rfcheck: {quick} passed on the panel alone, with no search, which a subtle fault can survive. "
            "--rfcheck-search looks for a counterexample."
        )
