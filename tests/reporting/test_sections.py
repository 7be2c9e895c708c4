"""Single sections of the report, each on a small budget."""

import html
import json
import re
from dataclasses import replace

import pytest

import rfcheck
from rfcheck.claims.findings import FINDINGS
from rfcheck.claims.known_claims import proofs
from rfcheck.mutants.mutant import Mutant
from rfcheck.reporting.report import Report
from rfcheck.reporting.section import Scope
from rfcheck.reporting.sections import hard_instances, mutant_score, scales, summary
from rfcheck.reporting.sections import proofs as proofs_section

WITHDRAWN = ("simulation-step-as-equality", "error-lemma-as-printed", "counts-agree-as-printed", "start-bound-at-later")


@pytest.fixture
def write(tmp_path):
    """A report of these sections alone, and the text of its page."""

    def written(algorithms, *sections, **options):
        report = rfcheck.report(algorithms, tmp_path, sections=sections, only=True, workers=1, **options)
        return report, html.unescape(re.sub(r"</?sup>", "", (tmp_path / "index.html").read_text("utf-8")))

    return written


def test_each_finding_has_its_page_cause_witness_and_consequence(write, monkeypatch, tmp_path):
    whole = proofs()["rf-express-stopping"]
    short = replace(whole, steps=[step for step in whole.steps if step.id.startswith("inversion")])
    monkeypatch.setattr(proofs_section, "proofs", lambda: {short.id: short})
    report, page = write(None, "summary", "proofs", effort=0.02)
    assert all(part in page for finding in FINDINGS for part in finding[:5])
    assert "inversion-as-printed refuted, inversion holds" in page and "1 finding " in page
    assert not [id for id in WITHDRAWN if id in page] and "also refutes" not in page
    assert "1 finding " in Report.load(tmp_path / "report.json")._repr_html_()
    (lemma_13,) = (result for result in report.sections["proofs"].results if result.claim == "inversion-as-printed")
    assert rfcheck.replay(lemma_13.witness).verdict == "refuted"


def test_the_answer_has_the_census_and_the_sharpest_constant_beside_the_given_one(write, tmp_path):
    report, page = write("ucbvi", "summary", "verdicts", "census", "sharpest", "waterfalls", effort=0.02)
    stored = json.loads((tmp_path / "report.json").read_bytes())
    assert {(one["algorithm"], one["claim"], one["models"]) for one in stored["census"]} == {
        ("ucbvi", "optimism", 20),
        ("ucbvi", "regret", 20),
    }
    (found,) = stored["sharpest"]
    assert (found["algorithm"], found["claim"]) == ("ucbvi", "optimism")
    assert 0.1 < found["refuted_at"] < found["holds_at"] < 0.71
    assert rfcheck.replay(found["witness"], rfcheck.UCBVI(scale=found["refuted_at"]), workers=1).verdict == "refuted"
    assert f"rfcheck replay {found['witness']}</pre>" in page and rfcheck.replay(found["witness"]).verdict == "refuted"
    table = summary.table(report)
    optimism, regret = (dict(zip(table.columns, row, strict=True)) for row in table.rows)
    assert optimism["sharpest constant, all sizes"] == f"{found['refuted_at']:g} to {found['proved_at']:g}"
    assert optimism["sharpest constant at (S, A, H) = (10, 2, 10)"].endswith(
        f"{report.sharpest_at_size[0].proved_at:g}"
    )
    assert (optimism["proved"], regret["proved"]) == ("for all sizes", "–")
    assert "as given" not in optimism and regret["the step that loses most"].startswith("optimism (×")
    assert summary.table(Report.load(tmp_path / "report.json")) == table
    assert page.index("sharpest constant, all sizes</th>") < page.index("<figure")


def test_a_counterexample_beyond_the_given_constant_refutes_the_algorithm_as_it_is(write):
    report, _ = write(rfcheck.UCBVI(scale=0.1), "summary", "sharpest", effort=0.02)
    assert report.sharpest[0].refuted_at > 0.1 and report.verdict == "refuted"


def test_side_by_side_gives_each_kind_of_algorithm_one_budget(write):
    every = replace(rfcheck.UCBVI(name="every"), batchable=False)
    algorithms = ["ucbvi", every, "rf-express", "uniform"]
    report, page = write(algorithms, "side-by-side", mdps="random:S=2,A=2,H=2", effort=0.01)
    playing, exploring = report.sections["side-by-side"].comparisons
    assert [curve.episodes[-1] for curve in playing.curves] == [playing.episodes] * 2 and playing.episodes < 1e6
    assert exploring.episodes is None and all(curve.stopping_time for curve in exploring.curves)
    assert "episodes not ε-optimal" in page


def test_a_critical_scale_names_its_model_and_is_left_out_where_the_oracle_cannot_decide(write):
    report, page = write("ucbvi", "summary", "critical-scales", mdps="riverswim:S=3,H=3", effort=0.05)
    (curve,) = report.curves
    assert curve.interval[0] < curve.critical_scale < curve.interval[1] < 1 and "belongs to its one model" in page
    (result,) = rfcheck.check("ucbvi", ["optimism"], "riverswim:S=3,H=3", effort=0.05).results
    assert not scales.from_check(Scope(names=()), [result.but(slack_interval=(10, 20))])["curves"]


def test_the_regret_grows_as_the_root_of_the_budget(write):
    report, page = write("ucbvi", "regret-rates", effort=0.01)
    (in_K,) = (rate for rate in report.sections["regret-rates"].rates if rate.variable == "K")
    assert in_K.exponent == pytest.approx(0.5, abs=0.1) and "claimed 0.5" in page


def test_each_algorithm_meets_only_the_lower_bounds_that_speak_of_it(write, monkeypatch):
    monkeypatch.setattr(hard_instances, "_EPISODES", 2000)
    pooled = rfcheck.UCBVI(stationary_only=True, name="pooled")
    report, _ = write(["ucbvi", pooled, "bpi-ucbvi"], "lower-bounds", effort=0.1)
    results = report.sections["lower-bounds"].results
    assert [(result.algorithm, result.claim) for result in results] == [
        *(("ucbvi", claim) for claim in ("regret-floor", "regret-floor-sharp", "mistakes-floor")),
        *(("bpi-ucbvi", claim) for claim in ("stopping-time-floor", "stopping-time-floor-sharp")),
    ]
    assert all(result.verdict != "refuted" for result in results)


def test_a_mutant_is_shown_as_caught_only_if_it_was(write, monkeypatch):
    wrong = Mutant(rfcheck.UCBVI(scale=0), "rules", "It has no bonus.", breaks=("optimism",))
    monkeypatch.setattr(mutant_score, "mutants", lambda: {"a": wrong, "b": replace(wrong, breaks=())})
    assert re.search("checked 1 mutant.* and refuted 1", write(None, "mutants")[1])
    monkeypatch.setattr(mutant_score, "hunt", lambda *_: None)
    assert "and refuted 0" in write(None, "mutants")[1]
