"""Starts the steps' searches on a second core, and prints the checks' coverage and slack at the end."""

import os

import joblib
import pytest
from joblib.externals.loky import ProcessPoolExecutor
from step_checks import search

from rfcheck.checking.verdicts import combined
from rfcheck.claims.catalogue import lemmas
from rfcheck.reporting import wording

_COLUMNS = ("algorithm", "claim", "verdict", "models", "runs", "least coverage [99%]", "least slack")
_FEW_TESTS = 20  # for which a second process is not worth its start


@pytest.fixture(scope="session", autouse=True)
def searches(request):
    """A future for each step that needs no run. A search holds the interpreter, so threads would not overlap it."""
    wanted = sum("steps" in item.fixturenames for item in request.session.items)
    if wanted < _FEW_TESTS or joblib.cpu_count() < 2 or "PYTEST_XDIST_WORKER" in os.environ:
        yield {}
        return
    with ProcessPoolExecutor(1) as pool:
        futures = {id: pool.submit(search, id) for id in lemmas()}
        yield futures
        for future in futures.values():
            future.cancel()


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
