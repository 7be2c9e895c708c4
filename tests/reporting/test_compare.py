"""`rfcheck.compare`: its numbers against plain runs, and its frame, figure, LaTeX and command."""

import csv
import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats
from typer.testing import CliRunner

import rfcheck
from rfcheck.checking.curves import mean_of
from rfcheck.cli import app
from rfcheck.reporting.comparison import Comparison, with_margin
from rfcheck.reporting.latex import escape
from rfcheck.reporting.svg import file_of

RIVER, SMALL = "riverswim:S=3,H=4", "random:S=3,A=2,H=3,seed=0"
NAME = r"_my $\input{x}$ & 50% #1e3 <b>"


def compare(*arguments, **options):
    return rfcheck.compare(*arguments, **{"runs": 3, "workers": 1, **options})


@pytest.fixture(scope="module")
def learners():
    return compare({NAME: rfcheck.UCBVI(scale=0.3), "ucbvi": "ucbvi"}, [RIVER, SMALL], episodes=1e7, delta=0.05)


@pytest.fixture(scope="module")
def explorers():
    return compare(["rf-express", "uniform"], SMALL, epsilon=0.5, eta=0.1)


def test_the_regret_and_its_interval_are_those_of_plain_runs(learners):
    frame = learners.to_frame().query("algorithm == 'ucbvi' and mdp == @RIVER").set_index("episodes")
    runs = rfcheck.run("ucbvi", RIVER, 1e7, delta=0.05, runs=3, checkpoints=frame.index, workers=1)
    for k in (10_000, 10**7):
        regret = runs.checkpoints[k].regret
        assert frame.regret[k] == pytest.approx(regret.mean())
        assert frame.regret_high[k] == pytest.approx(stats.ttest_1samp(regret, 0).confidence_interval(0.95).high)


def test_regret_and_mistakes_are_sums_over_the_policies_played():
    mdp, K = rfcheck.resolve(SMALL), 60
    runs = rfcheck.run(rfcheck.UCBVI(scale=0.1), mdp, K, checkpoints=range(K), workers=1).checkpoints
    losses = np.array([rfcheck.plan(mdp).value - rfcheck.evaluate(mdp, runs[k].policy[0]).value for k in range(K)])
    (curve,) = compare([rfcheck.UCBVI(scale=0.1)], mdp, K, runs=1, epsilon=0.2).curves
    assert curve.metrics["regret"][-1] == (pytest.approx(losses.sum()), None, None)
    assert 0 < curve.metrics["mistakes"][-1].mean == (losses > 0.2).sum() < K


def test_all_share_one_budget_delta_and_eta(learners):
    last = learners.to_frame().groupby(["algorithm", "mdp"]).last()
    assert len(last) == 4 and set(zip(last.episodes, last.delta, last.eta, strict=True)) == {(10**7, 0.05, 0.01)}


def test_the_true_error_and_stopping_time_are_those_of_plain_runs(explorers):
    curve = explorers.curves[0]
    marks = [*curve.episodes[:-1], 10**15]
    runs = rfcheck.run("rf-express", SMALL, epsilon=0.5, eta=0.1, runs=3, checkpoints=marks, workers=1)
    counts = runs.counts + (runs.counts.sum(axis=-1, keepdims=True) == 0)
    errors = [rfcheck.worst_value_error(runs.mdp, one / one.sum(axis=-1, keepdims=True)).lower for one in counts]
    assert curve.metrics["true_error"][-1].mean == pytest.approx(np.mean(errors))
    assert curve.metrics["error_bound"][-1].mean == pytest.approx(runs.outputs["error_bound"].mean())
    assert curve.stopping_time.mean == pytest.approx(runs.episodes.mean())
    assert (curve.episodes[-1], curve.stopped[0], curve.stopped[-1]) == (runs.episodes.max(), 0, 3)


def test_runs_that_have_not_all_stopped_give_no_stopping_time():
    found = compare(["rf-express", "ucbvi"], SMALL, episodes=1000)
    assert found.curves[0].stopping_time is None and "0/3 stopped" in str(found)
    assert found.to_frame().stopping_time.isna().all()
    assert [axes.get_ylabel() for axes in found.plot().axes] == ["regret", "error bound and true error"]


def test_the_interval_covers_a_known_mean_and_both_ends_of_a_bracket():
    """Of 400 intervals at 95%, fewer than 355 or more than 397 cover with probability below 1e-6."""
    draws = np.random.default_rng(0).normal(10, 1, (400, 4, 1))
    assert 355 <= sum(low <= 10 <= high for _, low, high in map(mean_of, draws.repeat(2, axis=2))) <= 397
    assert mean_of(np.array([[1.0, 3.0], [1.0, 3.0]])) == (1, 1, 3)


@pytest.mark.parametrize(
    ("mean", "margin", "text"),
    [
        (43.21, 5.55, "43.2 ± 5.6"),
        (189_234, 260, "189,200 ± 300"),
        (5.12e8, 3.7e5, "(5.120 ± 0.004)e8"),
        (6.47e-4, 2.6e-4, "(6.5 ± 2.6)e-4"),
        (0.25, 1e-9, "0.25000 ± 0.00001"),
        (0, 0.5, "0.00 ± 0.50"),
    ],
)
def test_a_mean_is_rounded_with_its_margin(mean, margin, text):
    assert with_margin(mean, margin) == text


def test_values_are_in_the_models_own_units():
    parts = rfcheck.resolve(SMALL).parts()
    priced = rfcheck.MDP.from_parts(parts._replace(origin=replace(parts.origin, reward_scale=40.0, value_offset=-7.0)))
    plain, own = (compare(["ucbvi"], mdp, 500).curves[0].metrics for mdp in (SMALL, priced))
    assert own["regret"][-1] == pytest.approx([40 * end for end in plain["regret"][-1]])
    assert own["upper_value"][-1].mean == pytest.approx(40 * plain["upper_value"][-1].mean - 7)
    assert own["mistakes"] == plain["mistakes"]


def test_an_algorithm_with_no_batched_form_is_played_exactly_and_named():
    every = replace(rfcheck.UCBVI(name="every"), batchable=False)
    found = compare([every, "ucbvi"], SMALL, episodes=2e6, runs=1)
    assert [curve.eta for curve in found.curves] == [None, 0.01] and "played for every" in str(found)
    assert found.curves[1].metrics["regret"][-1].mean == pytest.approx(found.curves[0].metrics["regret"][-1].mean, 0.1)
    with pytest.raises(rfcheck.InputError, match="hours"):
        compare([every, "ucbvi"], SMALL, episodes=1e12)


def test_a_model_outside_the_setting_is_named():
    assert "is not stationary" in str(compare([rfcheck.UCBVI(stationary_only=True)], SMALL, 10))


def test_the_workers_do_not_change_it_and_it_is_saved_whole(explorers, tmp_path):
    compare(["rf-express", "uniform"], SMALL, epsilon=0.5, eta=0.1, workers=2).save(tmp_path / "c.json")
    assert Comparison.load(tmp_path / "c.json") == explorers


def test_the_figure_draws_the_frames_numbers_and_names_stay_text(learners):
    figure, frame = learners.plot(), learners.to_frame().query("algorithm == 'ucbvi' and mdp == @SMALL")
    assert np.allclose(figure.axes[1].lines[-1].get_xydata()[-5:], frame[["episodes", "regret"]][-5:])
    assert f" {NAME}" in ElementTree.fromstring(file_of(figure, "svg")).itertext()
    assert "<b>" not in learners._repr_html_() and figure._repr_png_().startswith(b"\x89PNG")


def test_one_panel_goes_into_the_users_own_axes(learners):
    from matplotlib.figure import Figure

    axes = Figure().subplots()
    assert compare({NAME: "ucbvi"}, SMALL, 100).plot("upper_value", log=False, ax=axes) is axes.figure
    assert axes.get_xscale() == "linear" and file_of(axes.figure, "pdf")
    with pytest.raises(rfcheck.InputError, match="one panel"):
        learners.plot(ax=axes)


def test_latex_keeps_names_as_text_and_sets_powers_of_ten(learners, explorers):
    rows = [line for line in learners.to_latex().splitlines() if line.endswith(r"\\")]
    assert [row.replace(r"\&", "").count("&") for row in rows] == [2] * 5
    assert r"& \_my \$\textbackslash{}input\{x\}\$ \& 50\% \#1e3 \textless{}b\textgreater{} &" in rows[1]
    assert r"\times10^{" in explorers.to_latex("stopping_time")
    assert escape("a--b\n[c]") == "a-{}-b {[}c]"


def test_the_command_prints_and_writes_what_the_call_gives(explorers, tmp_path):
    words = ["compare", "rf-express", "uniform", "--mdp", SMALL, "--epsilon", "0.5", "--eta", "0.1", "--runs", "3"]
    done = CliRunner().invoke(app, [*words, "--workers", "1", "--out", str(tmp_path)])
    assert done.exit_code == 0 and "stopping time" in done.stdout
    assert json.loads((tmp_path / "comparison.json").read_bytes()) == json.loads(explorers.to_json())
    assert (tmp_path / "comparison.tex").read_text("utf-8") == explorers.to_latex()
    rows = list(csv.DictReader((tmp_path / "comparison.csv").read_text("utf-8").splitlines()))
    assert [float(row["true_error"]) for row in rows] == list(explorers.to_frame().true_error)
    assert (tmp_path / "comparison.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"algorithms": []}, "empty"),
        ({"algorithms": ["ucbv"]}, "Did you mean 'ucbvi'"),
        ({"mdps": []}, "empty"),
        ({"mdps": rfcheck.resolve(SMALL).with_rewards(None)}, "needs rewards"),
        ({"episodes": 0}, "episodes"),
        ({"runs": 10**9}, "runs"),
        ({"delta": 1}, "delta"),
        ({"eta": 0}, "eta"),
        ({"epsilon": -1}, "epsilon"),
        ({"engine": "fast"}, "engine"),
        ({"metrics": "regert"}, "Did you mean 'regret'"),
        ({"metrics": ["error_bound"]}, "None of these"),
        ({"metrics": []}, "nothing to measure"),
        ({"checkpoints": [1000]}, "checkpoints"),
        ({"checkpoints": 5}, "checkpoints"),
    ],
)
def test_bad_input_is_refused(options, cause):
    with pytest.raises(rfcheck.InputError, match=cause):
        compare(**{"algorithms": ["ucbvi"], "mdps": SMALL, "episodes": 100, **options})


def test_names_stay_text_in_a_spreadsheet():
    names = ["=1+1", "@A1", "-x", "+ 1", "plain"]
    table = rfcheck.compare(dict.fromkeys(names, "ucbvi"), "riverswim:S=2,H=2", episodes=2, runs=1, checkpoints=[2])
    assert [line.split(",")[0] for line in table.to_csv().splitlines()[1:]] == ["'=1+1", "'@A1", "'-x", "'+ 1", "plain"]


def test_batched_and_exact_regrets_are_marked_beside_each_other(learners):
    mixed = compare(["ucbvi", "q-ucb-h"], RIVER, episodes=2000, engine="auto", runs=1)
    batched, exact = mixed.curves
    mixed = mixed.but(curves=(batched.but(eta=0.01), exact))
    assert "ucbvi (batched)" in str(mixed) and "q-ucb-h (exact)" in mixed.to_latex()
    assert "(batched)" not in str(learners)


def test_the_command_keeps_the_files_that_it_replaces(tmp_path):
    (tmp_path / "comparison.tex").write_text("edited by hand")
    words = ["compare", "ucbvi", "--mdp", RIVER, "--episodes", "10", "--runs", "1", "--out", str(tmp_path)]
    done = CliRunner().invoke(app, words)
    assert (tmp_path / "earlier" / "1" / "comparison.tex").read_text() == "edited by hand" and "earlier" in done.stderr
