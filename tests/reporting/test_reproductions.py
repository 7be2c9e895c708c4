"""The two published figures, from Python and from the command line."""

import json

import pytest
from typer.testing import CliRunner

import rfcheck
from rfcheck.cli import app
from rfcheck.reporting.sections.double_chain import DoubleChain
from rfcheck.reporting.sections.rooms import Rooms


def test_rooms_agree_with_an_independent_implementation():
    """It visits about 220, 185 and 95 states in 5,000 episodes. Runs differ by a few states, and more at random."""
    record = rfcheck.reproduce_rooms(episodes=5000, runs=1, workers=1)
    express, ucrl, printed = (spread.visited[-1] for spread in record.spreads)
    assert (record.states, record.reachable) == (389, 243)
    assert (express, ucrl) == pytest.approx((220, 185), rel=0.05) and printed == pytest.approx(95, rel=0.15)
    assert all(sum(spread.visits) == 5000 * 30 for spread in record.spreads)


def test_the_double_chain_matches_its_published_bars(tmp_path):
    done = CliRunner().invoke(app, ["reproduce", "double-chain", "--runs", "1", "--workers", "1", "--out", tmp_path])
    assert done.exit_code == 0 and "as in Theorem 5" in done.stdout
    bars = DoubleChain.load(tmp_path / "double-chain.json").bars
    assert [bar.as_coded for bar in bars] == pytest.approx([bar.published for bar in bars], rel=0.25)
    assert all(bar.in_theorem > 5 * bar.as_coded for bar in bars)
    assert (tmp_path / "double-chain.svg").read_text().startswith("<svg")


def test_rooms_on_the_command_line_equal_the_call(tmp_path):
    options = ["--episodes", "3e1", "--runs", "1", "--seed", "3", "--workers", "1", "--json", "--out", tmp_path]
    done = CliRunner().invoke(app, ["reproduce", "rooms", *options])
    record = rfcheck.reproduce_rooms(episodes=30, runs=1, seed=3, workers=2)
    assert Rooms.model_validate(json.loads(done.stdout)) == Rooms.load(tmp_path / "rooms.json") == record
    assert {path.name for path in tmp_path.iterdir()} == {"rooms.json", "rooms.svg", "rooms-visits.svg"}


@pytest.mark.parametrize(
    "words", [["rooms", "--runs", "0"], ["rooms", "--episodes", "0.5"], ["double-chain", "--seed", "-1"], ["attic"]]
)
def test_bad_input_exits_with_2(words, tmp_path):
    assert CliRunner().invoke(app, ["reproduce", *words, "--out", tmp_path]).exit_code == 2
    assert not list(tmp_path.iterdir())
