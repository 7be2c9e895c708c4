"""The three engines, and the lanes, against each other and against an independent implementation."""

import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from support.cases import case_of
from support.plain_algorithms import in_lockstep, plain_rf_express, plain_ucbvi

import rfcheck
from rfcheck.checking import playing
from rfcheck.checking.playing import play_run
from rfcheck.checking.run_experiment import sample_of
from rfcheck.claims.monitor import Detail
from rfcheck.engine import lanes
from rfcheck.engine.settings import Settings
from rfcheck.engine.simulation import Simulation

STOPPING = json.loads((Path(__file__).parents[1] / "data" / "rf_express_stopping.json").read_text())
MODELS = [
    "random:S=3,A=2,H=3,seed=1",
    "garnet:S=7,A=3,H=4,seed=2,branching=5",
    "riverswim:S=3,H=5",
    "random:S=1,A=1,H=1",
]


@pytest.mark.parametrize("spec", MODELS)
@pytest.mark.parametrize("scale", [1.0, 0.05])
def test_exact_ucbvi_makes_the_reference_choices(spec, scale):
    settings = Settings("exact", 0.1, episodes=400)
    for exact, plain in in_lockstep(rfcheck.UCBVI(scale=scale), plain_ucbvi(scale), rfcheck.resolve(spec), settings):
        np.testing.assert_array_equal(exact.out.policy, plain.out.policy)
        np.testing.assert_allclose(exact.out.upper, plain.out.upper, rtol=1e-12)
    assert plain.data.episodes == 400


@pytest.mark.parametrize("spec", MODELS)
def test_exact_rf_express_makes_the_reference_choices_and_stops_with_it(spec):
    settings, scale = Settings("exact", 0.1, epsilon=1.0, limit=2000), 1e-6
    for exact, plain in in_lockstep(
        rfcheck.RFExpress(scale=scale), plain_rf_express(scale), rfcheck.resolve(spec), settings
    ):
        np.testing.assert_array_equal(exact.out.policy, plain.out.policy)
        assert exact.out.error_bound == pytest.approx(plain.out.error_bound, rel=1e-12)
        assert exact.stopped == plain.stopped
    assert exact.stopped


@pytest.mark.parametrize(
    ("case", "engine", "share"), [(0, "exact", 1e-3), (1, "exact", 1e-3), *((i, "batched", 1e-2) for i in range(3))]
)
def test_stopping_times_match_an_independent_implementation(case, engine, share):
    known = STOPPING[case]
    mdp = rfcheck.MDP(known["transitions"], start=known["start"])
    runs = rfcheck.run(
        "rf-express", mdp, None, known["epsilon"], known["delta"], 1 if engine == "exact" else 4, engine=engine
    )
    assert runs.stopped.all()
    assert runs.episodes.mean() == pytest.approx(known["mean_stopping_time"], rel=share)


@pytest.mark.parametrize("engine", ["reference", "exact", "batched"])
def test_each_engine_draws_from_the_model(engine):
    """Chi-square at a false-alarm rate of 1e-6."""
    mdp = rfcheck.resolve("random:S=3,A=2,H=2,seed=5,alpha=5")
    counts = rfcheck.run("uniform", mdp, 3000, engine=engine, eta=0.3).counts[0]
    expected = 3000 * rfcheck.occupancies(mdp, np.full((2, 3, 2), 0.5))[..., None] * mdp.transitions
    assert (counts[0].sum(axis=(0, 1)) == counts[1].sum(axis=(1, 2))).all()
    assert stats.chisquare(counts[1].ravel(), expected[1].ravel()).pvalue > 1e-6


@pytest.mark.parametrize("spec", [*MODELS, "random:S=16,A=2,H=2"])
@pytest.mark.parametrize("scale", [1.0, 0.08, 0.0])
def test_lanes_give_each_run_what_it_gets_alone(spec, scale, monkeypatch):
    case = case_of(rfcheck.UCBVI(scale=scale), "optimism", spec, episodes=6000)
    used, together = [], lanes.advance_together
    monkeypatch.setattr(playing, "_LEAST_WORK_IN_LANES", 0)
    monkeypatch.setattr(lanes, "advance_together", lambda *runs: used.append(together(*runs)) or used[-1])
    in_lanes, alone = sample_of(case, 21).trials, [play_run([case], i, Detail.VERDICT)[0] for i in range(21)]
    assert [replace(run, work=0) for run in in_lanes] == [replace(run, work=0) for run in alone]
    assert used == [True, True]


def test_a_run_is_the_same_among_any_number_of_runs_and_workers():
    alone = rfcheck.run("ucbvi", MODELS[0], 70_000, runs=2, engine="exact", workers=1)
    in_lanes = rfcheck.run("ucbvi", MODELS[0], 70_000, runs=20, engine="exact", workers=2)
    np.testing.assert_array_equal(alone.counts, in_lanes.counts[:2])
    np.testing.assert_array_equal(alone.outputs["upper"], in_lanes.outputs["upper"][:2])
    assert (alone.counts[0] != alone.counts[1]).any()
    assert (alone.counts != rfcheck.run("ucbvi", MODELS[0], 70_000, runs=2, seed=1, engine="exact").counts).any()


def test_a_fault_met_in_lanes_is_reported_with_its_cell():
    variant = rfcheck.UCBVI(lambda c: math.nan if c.n == 3000 else 1.0)
    with pytest.raises(rfcheck.UserCodeError, match=r"stage \d, state \d, action \d.*n=3000"):
        rfcheck.run(variant, MODELS[0], 10_000, runs=16, engine="exact")


def test_pausing_changes_nothing():
    job = rfcheck.RFExpress(), rfcheck.resolve(MODELS[0]), Settings("batched", 0.1, epsilon=1.0, eta=0.1)
    straight, paused = Simulation(*job), Simulation(*job)
    straight.advance()
    for episode in np.geomspace(1, 1e9, 50):
        paused.advance(int(episode))
    np.testing.assert_array_equal(straight.data.counts, paused.data.counts)


def test_an_algorithm_sees_neither_the_true_support_nor_hidden_rewards():
    plain = np.zeros((2, 5, 1, 5))
    plain[..., 1:3] = 0.5
    wider = plain + 1e-15 * (plain == 0)
    runs = [
        Simulation(rfcheck.RFExpress(), rfcheck.MDP(p, np.ones((5, 1))), Settings("exact", 0.1, epsilon=1.0, limit=200))
        for p in (plain, wider)
    ]
    for run in runs:
        run.advance()
        assert np.isnan(run.data.rewards).all()
        assert np.isnan(run.data.step_rewards[: run.data.step_count]).all()
    for table in ("first", "seen", "visits"):
        np.testing.assert_array_equal(getattr(runs[0].data, table), getattr(runs[1].data, table))


def test_a_run_that_never_stops_gives_up_at_two_to_the_53():
    runs = rfcheck.run(rfcheck.RFExpress(bound=lambda w, c: 1.0), "random:S=2,A=2,H=2", eta=0.3)
    assert (runs.episodes.tolist(), runs.stopped.tolist(), runs.counts[0, 1].sum()) == ([2**53], [False], 2**53)


def test_a_random_start_is_reduced_and_said_to_be():
    mdp = rfcheck.MDP(np.full((2, 2, 1, 2), 0.5), [[0.0], [1.0]], start=[0.25, 0.75])
    runs = rfcheck.run("ucbvi", mdp, 100)
    assert (runs.mdp.S, runs.mdp.H, rfcheck.plan(runs.mdp).value) == (3, 3, rfcheck.plan(mdp).value)
    assert "random start" in runs.mdp.origin.notes[0]


@pytest.mark.parametrize(
    "options",
    [
        {"delta": 0},
        {"delta": 1.0},
        {"epsilon": -1},
        {"epsilon": math.nan},
        {"episodes": 2.5},
        {"runs": 0},
        {"seed": -1},
        {"engine": "fast"},
        {"workers": 0},
        {"eta": 0},
    ],
)
def test_bad_settings_are_named(options):
    with pytest.raises(rfcheck.InputError, match=next(iter(options))):
        rfcheck.run("rf-express", MODELS[0], **options)
