"""A change that should alter no verdict reproduces these. tests/support/stored_checks.py stores them afresh."""

import json

import pytest
from support.stored_checks import STORE, checks, outcome_of, verdicts_of

STORED = json.loads(STORE.read_text())
CHECKS = checks()


def test_every_check_and_every_verdict_is_stored():
    verdicts = {outcome["verdict"] for outcome in STORED.values()}
    assert STORED.keys() == CHECKS.keys()
    assert verdicts == {"holds", "refuted", "diverges", "inconclusive", "measured", "vacuous"}


@pytest.mark.parametrize("name", CHECKS)
def test_a_check_has_its_stored_outcome_and_a_reason_for_each_open_verdict(name):
    outcome = outcome_of(CHECKS[name])
    assert verdicts_of(outcome) == STORED[name]
    assert all(result.notes for result in outcome.results if result.verdict not in ("holds", "refuted"))
