"""Spreads a run of the whole folder over the cores, and prints the checks' coverage and slack at the end."""

import gc
import os
from pathlib import Path

import pytest

from rfcheck.garbage import collect_seldom, collecting_later

_COLUMNS = ("algorithm", "claim", "verdict", "models", "runs", "least coverage [99%]", "least slack")
_MOST_PROCESSES = 8


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config):
    """As with `-n auto`, unless `-n` is given. A search over inputs holds the interpreter, so threads would not do."""
    option, paths = config.option, [Path(path).resolve() for path in config.args]
    is_whole = paths == [Path(__file__).parent.resolve()]
    is_free = getattr(option, "numprocesses", 0) is None and not hasattr(config, "workerinput")
    if is_whole and is_free and not option.keyword and option.capture != "no":
        option.numprocesses, option.maxprocesses, option.dist = "auto", _MOST_PROCESSES, "worksteal"
    return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    with collecting_later():
        found = yield
        gc.freeze()  # numba and SymPy are millions of objects, which every full collection would walk
    collect_seldom()
    return found


@pytest.fixture(autouse=True)
def _share_the_cores():
    from rfcheck.engine.executor import using  # here, since the process that hands the tests out needs none of it

    with using(max((os.cpu_count() or 1) // int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")), 1)):
        yield


@pytest.fixture
def summarise(record_property):
    """Call it with an outcome, or a list of results, to add them to the summary."""

    def add(outcome):
        results = list(getattr(outcome, "results", outcome))
        for key in dict.fromkeys((result.algorithm, result.claim) for result in results):
            # Properties travel with the test's report, so the summary also works under xdist.
            record_property("rfcheck", _row([result for result in results if (result.algorithm, result.claim) == key]))
        return outcome

    return add


def _row(results):
    from rfcheck.judge.verdicts import combined
    from rfcheck.reporting import wording

    least_covered = min(results, key=lambda result: 1 if result.coverage is None else result.coverage)
    slacks = [result.slack for result in results if result.slack is not None]
    return [
        results[0].algorithm,
        results[0].claim,
        combined(result.verdict for result in results),
        str(len(results)),
        f"{sum(result.runs for result in results):,}",
        wording.coverage(least_covered),
        wording.number(min(slacks, default=None)),
    ]


def pytest_terminal_summary(terminalreporter):
    reports = [r for group in terminalreporter.stats.values() for r in group if getattr(r, "when", None) == "call"]
    rows = sorted(row for report in reports for name, row in report.user_properties if name == "rfcheck")
    if rows:
        terminalreporter.section("coverage and slack")
        widths = [max(map(len, column)) for column in zip(_COLUMNS, *rows, strict=True)]
        for row in (_COLUMNS, *rows):
            terminalreporter.line("  ".join(map(str.ljust, row, widths)).rstrip())
