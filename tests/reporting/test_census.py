"""The census of random models."""

import json
from itertools import islice

import numpy as np
import pytest
from typer.testing import CliRunner

import rfcheck
from rfcheck.checking.census import FAMILIES, common_traits, random_models
from rfcheck.cli import app
from rfcheck.reporting.sections.slack_census import Census

SIZES = {2: 1, 3: 1, 5: 1}


@pytest.fixture(scope="module")
def ucbvi():
    return rfcheck.census("ucbvi", models=60, workers=1)


@pytest.mark.parametrize(
    "setting", [{}, {"stationary_only": True}, {"total_reward": 1}, {"known_rewards": False}], ids=str
)
def test_models_are_distinct_lie_in_the_setting_and_are_rebuilt_by_their_names(setting):
    algorithm = rfcheck.UCBVI(**setting)
    families, models = zip(*islice(random_models(algorithm, 0, SIZES), 150), strict=True)
    assert set(families) == set(FAMILIES) - ({"fork"} if algorithm.stationary_only else set())
    assert len({mdp.name for mdp in models}) == 150
    for mdp in models:
        again = rfcheck.resolve(mdp.name)
        assert algorithm.admits(again) and again.noisy_rewards == mdp.noisy_rewards == algorithm.learns_rewards
        assert np.array_equal(again.transitions, mdp.transitions) and np.allclose(again.rewards, mdp.rewards)


def test_every_model_is_counted_once_in_each_view(ucbvi):
    frame = ucbvi.to_frame()
    for found in ucbvi.claims:
        own = frame[frame.claim == found.claim]
        assert found.models == len(own) == sum(cell.models for cell in found.cells) == 60
        assert sum(group.models for group in found.families.values()) == 60
        assert found.slack_quantiles[0] == own.slack.min() and found.tightest[0].slack < own.slack.median()
        assert [result.verdict for result in found.results] == ["holds"]
    assert (ucbvi["optimism"].coverage, ucbvi["regret"].coverage) == (1, None)


def test_a_bound_is_vacuous_until_it_falls_below_the_trivial_one(ucbvi):
    for row in ucbvi["optimism"].rows[:5]:
        marks = [int(row.vacuous_until / 3), int(row.vacuous_until * 2)]
        runs = rfcheck.run("ucbvi", row.mdp, 1e9, checkpoints=marks, eta=0.3, workers=1).checkpoints
        early, late = (runs[mark].outputs["upper"][0, 0, 0] for mark in marks)
        assert late < early == row.H
    huge = rfcheck.census(rfcheck.UCBVI(scale=1e9), models=5, workers=1)["optimism"]
    assert (huge.vacuous, huge.vacuous_until, huge.slack_quantiles) == (5, np.inf, None)


@pytest.mark.parametrize(("algorithm", "claim"), [("ucbvi", "regret"), ("rf-express", "stopping-time")])
def test_the_slack_of_a_cost_is_that_of_fine_batches(algorithm, claim):
    rows = rfcheck.census(algorithm, [claim], models=12, workers=1)[claim].rows
    options = {"search": False, "workers": 1, "runs": 2, "effort": 0.1}
    fine = rfcheck.check(algorithm, [claim], [row.mdp for row in rows], **options).results
    ratios = [row.slack / result.slack for row, result in zip(rows, fine, strict=True) if row.slack]
    assert np.median(ratios) == pytest.approx(1, abs=0.08)


def test_a_bonus_that_fails_on_some_models_is_refuted_with_a_witness_that_replays(ucbvi, tmp_path):
    (tmp_path / "v.py").write_text("import rfcheck\nmine = rfcheck.UCBVI(scale=0.03)\n")
    target = f"{tmp_path}/v.py:mine"
    found = rfcheck.census(target, models=60, workers=1)["optimism"]
    assert 0 < found.violated_on < 60 and found.coverage_quantiles[0] < 0.5 < found.coverage_quantiles[2]
    assert found.eta < ucbvi["optimism"].eta
    assert rfcheck.replay(found.results[-1].counterexample, target, workers=1).verdict == "refuted"
    printed = CliRunner().invoke(app, ["census", target, "--models", "60", "--workers", "1", "--json"])
    assert printed.exit_code == 1
    assert Census.model_validate(json.loads(printed.stdout))["optimism"].tightest == found.tightest


def test_a_trait_is_named_only_where_the_tightest_share_it(ucbvi):
    """Each of the 18 traits passes its test by chance with probability at most 1e-3."""
    rows = ucbvi["optimism"].rows * 20
    assert common_traits(sorted(rows, key=lambda row: row.family != "lock"))[0].trait == "lock"
    assert common_traits(rows) == ()


def test_the_workers_do_not_change_it(ucbvi):
    assert rfcheck.census("ucbvi", models=60, workers=2).to_json() == ucbvi.to_json()


@pytest.mark.parametrize(
    ("options", "cause"), [({"models": 0}, "models"), ({"claims": ["optimsm"]}, "optimism"), ({"claims": []}, "empty")]
)
def test_bad_input_is_refused(options, cause):
    with pytest.raises(rfcheck.InputError, match=cause):
        rfcheck.census("ucbvi", **options)


def test_a_spec_can_shrink_its_rewards():
    plain, shrunk = (rfcheck.resolve(f"chain:S=2,{more}H=2") for more in ("", "noisy=true,reward_factor=0.25,"))
    assert shrunk.noisy_rewards and np.array_equal(4 * shrunk.rewards, plain.rewards)
    with pytest.raises(rfcheck.InputError, match="reward_factor"):
        rfcheck.resolve("chain:reward_factor=2")
