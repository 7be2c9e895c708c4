"""The comparison of stopping times, and the crossing of RF-Express and RF-UCRL."""

import json
from pathlib import Path

import pytest

import rfcheck
from rfcheck.reporting.document import Figure, Paragraph, Table
from rfcheck.reporting.sections import stopping_times
from rfcheck.reporting.sections.stopping_times import StoppingTimes, blocks
from rfcheck.reporting.svg import svg_of


@pytest.fixture(scope="module")
def record():
    return rfcheck.compare_stopping_times(["rf-express", "rf-ucrl"], effort=0.1, workers=1)


def test_measured_times_lie_between_the_bounds(record):
    assert all(row.lower < row.measured < row.upper for row in record.placings)


def test_the_fits_are_those_of_the_rates_and_a_file_of_version_1_opens(record, tmp_path):
    (in_H,) = (fit for fit in record.fits if (fit.algorithm, fit.variable) == ("rf-express", "H"))
    assert in_H.claimed == 3 and in_H.exponent == pytest.approx(3, abs=0.3)
    old = json.loads(Path(__file__).with_name("report-1.json").read_bytes())["sections"]["comparison"]
    for stored in (old, json.loads(record.to_json())):
        (tmp_path / "times.json").write_text(json.dumps(stored))
        assert json.loads(StoppingTimes.load(tmp_path / "times.json").to_json()) == stored


def test_a_wrong_power_and_an_early_stop_are_seen():
    rootless = rfcheck.RFExpress(bound=lambda w, c: w, scale=1e-5)
    found = rfcheck.compare_stopping_times(rootless, effort=0.01, workers=1)
    assert next(fit.exponent for fit in found.fits if fit.variable == "1/ε") < 1.5
    table = next(block for block in blocks(found) if isinstance(block, Table))
    assert table.rows[0][-1] == "below the lower bound"


def test_runs_that_cannot_stop_give_no_fit():
    found = rfcheck.compare_stopping_times(rfcheck.RFUCRL(scale=1e9), effort=0.01, workers=1)
    assert found.placings[0].measured is None and all(fit.exponent is None for fit in found.fits)
    assert all(svg_of(block) for block in blocks(found) if isinstance(block, Figure))


def test_the_formula_for_even_counts_matches_runs(record):
    for pair in record.crossover.short:
        assert pair.measured == pytest.approx(pair.computed, rel=0.05)


def test_the_first_horizon_ahead_is_the_first():
    H = stopping_times.first_horizon_ahead(2, 2, 1.0, 0.1)
    before, after = (stopping_times.stopping_pair(2, 2, horizon, 1.0, 0.1).computed for horizon in (H - 1, H))
    assert before[0] >= before[1] and after[0] < after[1]


def test_the_section_answers_the_question(record):
    shown = list(blocks(record))
    text = " ".join(block.text for block in shown if isinstance(block, Paragraph))
    assert "Yes, in the exponent" in text and f"from H = {record.crossover.crossings[0].sizes[2]:,}" in text
    assert all("rf-ucrl" in svg_of(block) for block in shown if isinstance(block, Figure))


@pytest.mark.parametrize(("algorithms", "message"), [(["ucbvi"], "no stopping rule"), ([], "empty")])
def test_bad_input(algorithms, message):
    with pytest.raises(rfcheck.InputError, match=message):
        rfcheck.compare_stopping_times(algorithms)
