"""Whole reports, on one tiny model and with little effort."""

import json
import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support.reports import contents
from typer.testing import CliRunner

import rfcheck
from rfcheck import reports
from rfcheck.cli import app
from rfcheck.reporting.document import Paragraph
from rfcheck.reporting.report import Report
from rfcheck.reporting.section import Section, SectionTask, sections
from rfcheck.reporting.sections import summary
from rfcheck.reporting.sections.verdict_tables import Omission
from rfcheck.reporting.wording import number

TINY = "random:S=2,A=2,H=2,seed=0"
NAME = "<blink>shop</blink> $x_$ | 1"
SCALE, OFFSET, EFFORT = 40.0, -20.0, 0.25
FIELDS = {"algorithm", "claim", "mdp", "verdict", "engine", "eta", "runs", "failures", "coverage_interval", "slack"}
FIELDS |= {"critical_scale", "witness"}


def own_model():
    parts = rfcheck.resolve(TINY).parts()
    changes = {"notes": ("Rewards were rescaled.",), "state_names": ("<blink>", "b"), "action_names": ("$x_$", "buy")}
    origin = replace(parts.origin, name=NAME, reward_scale=SCALE, value_offset=OFFSET, **changes)
    return rfcheck.MDP.from_parts(parts._replace(origin=origin))


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    report = rfcheck.report(["rf-express", "ucbvi"], folder, mdps=own_model(), effort=EFFORT, workers=1)
    return SimpleNamespace(report=report, folder=folder, page=(folder / "index.html").read_text("utf-8"))


def test_the_json_has_one_full_result_for_each_algorithm_claim_and_model(own):
    data = json.loads((own.folder / "report.json").read_bytes(), parse_constant=pytest.fail)
    assert data["format_version"] == 3
    assert all(set(result) >= FIELDS for result in data["results"])
    results = {(result["algorithm"], result["claim"]): result for result in data["results"]}
    assert len(results) == len(data["results"])
    pac = results["rf-express", "pac"]
    assert (pac["verdict"], pac["stopped"], pac["epsilon"]) == ("holds", pac["runs"], 0.1)
    assert 0 < pac["critical_scale"] < 1e-3
    assert Report.load(own.folder / "report.json").to_json() == own.report.to_json()


def test_a_reconstructed_algorithm_is_named_as_one(own, tmp_path):
    recalled = replace(rfcheck.UCBVI(), reconstructed="Its cap is recalled.")
    rfcheck.report(recalled, tmp_path, sections="method", only=True)
    assert "Its cap is recalled." in (tmp_path / "index.html").read_text("utf-8")
    assert "reconstructed" not in own.page


def test_the_page_opens_with_the_verdicts_and_needs_no_other_file(own):
    assert own.page.index("critical scale</th>") < own.page.index("<figure")
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:href="|src="|url\()([^")]*)', own.page))
    assert "<script" not in own.page
    assert own.page.count("<svg") == own.page.count("<figcaption") == len(own.report.figures)
    assert not re.search(r"\b(proved|verified)\b", own.page.partition('<section id="verdicts">')[0])


def test_the_markdown_shows_every_figure_file(own):
    shown = re.findall(r"\]\((figures/.*)\)", (own.folder / "report.md").read_text("utf-8"))
    assert set(shown) == {name for name in contents(own.folder) if name.startswith("figures/")}
    wanted = ("value-error-by-episodes", "regret-by-episodes", "coverage-by-scale")
    assert set(shown) >= {f"figures/{name}.svg" for name in (*wanted, "tightest-rf-express")}


def test_names_stay_text_in_every_file(own):
    assert "&lt;blink&gt;shop" in own.page
    assert [name for name, content in contents(own.folder).items() if b"<blink" in content] == ["report.json"]


def test_values_are_in_the_users_units(own):
    optimal = rfcheck.plan(rfcheck.resolve(TINY)).value * SCALE + OFFSET
    assert "Rewards were rescaled." in own.page
    assert f"V* = {number(optimal, 6)}" in own.page
    courses = {course.claim: course for course in own.report.courses}
    assert np.allclose([point.lower for point in courses["optimism"].points], optimal)
    assert courses["value-error"].points[-1].bound == pytest.approx(SCALE * 0.1 / 2, rel=0.05)  # it stops at ε/2
    (regret,) = own.report.results_of("ucbvi", "regret")
    assert f"mean {number(regret.mean * SCALE)}," in own.page


def test_an_open_bracket_is_shown_as_an_interval(own):
    results = tuple(result.but(slack=12.0, slack_interval=(12.0, 34.0)) for result in own.report.results)
    table = summary.table(own.report.model_copy(update={"results": results}))
    assert {row[table.columns.index("slack, tightest model")] for row in table.rows} == {"12 to 34"}


def test_two_processes_write_the_same_bytes_as_one(tmp_path, monkeypatch):
    monkeypatch.setattr(reports, "_SECONDS_FOR_PROCESSES", (0, 1e9))
    ids = ["summary", "census", "learning-curves", "waterfalls"]
    for workers in (1, 2):
        report = rfcheck.report("ucbvi", tmp_path / str(workers), sections=ids, only=True, effort=0.01, workers=workers)
    assert report.results and report.courses
    assert contents(tmp_path / "1") == contents(tmp_path / "2")


def test_a_fault_that_only_the_search_finds_is_refuted_shown_and_replayable(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text("import rfcheck\nrootless = rfcheck.RFExpress(bound=lambda w, c: w, scale=3)\n")
    target, options = f"{tmp_path}/mine.py:rootless", {"mdps": TINY, "effort": 0.05, "workers": 1}
    report = rfcheck.report(target, tmp_path / "out", **options)
    (variant,) = report.algorithms
    (result,) = report.results_of(variant.name, "value-error")
    assert (result.verdict, result.found_by) == ("refuted", "search")
    assert variant.claims == rfcheck.check(target, **options).claims
    assert rfcheck.replay(result.witness, target, workers=1).verdict == "refuted"
    page = (tmp_path / "out/index.html").read_text("utf-8")
    assert f"rfcheck replay {result.witness} {target}" in page


def test_a_model_with_no_rewards_is_reported_as_such(tmp_path):
    bare = rfcheck.resolve(TINY).with_rewards(None)
    report = rfcheck.report("ucbvi", tmp_path, mdps=bare, effort=0.1, workers=1)
    assert report.algorithms[0].verdict is None
    assert "needs rewards" in report.omissions[0].reason


@pytest.mark.parametrize(
    ("words", "shown"), [([], "a"), (["--section", "b"], "ab"), (["--all"], "abc"), (["--only", "--section", "c"], "c")]
)
def test_a_section_is_run_stored_and_shown_by_default_or_on_request(tmp_path, monkeypatch, words, shown):
    def section(id):
        def tasks(scope):
            for claim in "xy":
                yield SectionTask(
                    1, lambda claim=claim: Omission(algorithm=id, mdp="", claims=(claim,), reason=str(scope.seed))
                )

        def blocks(report):
            yield Paragraph(f"Seed {report.sections[id].reason} of {id}.")

        return Section(id=id, title=id, position=0, tasks=tasks, blocks=blocks, by_default=lambda _: id == "a")

    monkeypatch.setattr(reports, "known_sections", lambda: {id: section(id) for id in "abc"})
    printed = CliRunner().invoke(app, ["report", "ucbvi", "--seed", "7", "--out", str(tmp_path), "--json", *words])
    assert printed.exit_code == 0
    assert printed.stdout == (tmp_path / "report.json").read_text("utf-8")
    assert {id: one["claims"] for id, one in json.loads(printed.stdout)["sections"].items()} == {
        id: ["x", "y"] for id in shown
    }
    assert re.findall(r"<p>Seed 7 of (.)\.</p>", (tmp_path / "index.html").read_text("utf-8")) == list(shown)


def test_the_default_sections_are_the_mission():
    scope = reports.Scope(names=reports.IN_DEPTH, is_named=False)
    default = {id for id, section in sections().items() if section.by_default(scope)}
    assert {"summary", "verdicts", "census", "proofs", "learning-curves"} <= default
    assert not {"survey", "rooms", "double-chain", "mutants"} & default


@pytest.mark.parametrize(
    ("source", "words", "status"),
    [
        ("mine = rfcheck.UCBVI(scale=0)", [], 0),
        ("mine = rfcheck.UCBVI(scale=0)", ["--strict"], 1),
        ("mine = rfcheck.UCBVI(scale=2)", ["--strict"], 0),
        ("raise SystemExit(0)", [], 2),
    ],
)
def test_the_exit_status_says_whether_it_was_written_or_on_request_the_verdict(tmp_path, source, words, status):
    (tmp_path / "v.py").write_text(f"import rfcheck\n{source}\n")
    options = ["--mdp", TINY, "--effort", "0.05", "--workers", "1", "--only", "--section", "verdicts", *words]
    printed = CliRunner().invoke(app, ["report", f"{tmp_path}/v.py:mine", "--out", str(tmp_path / "out"), *options])
    assert printed.exit_code == status
    assert (tmp_path / "out/index.html").exists() == (status != 2)


def test_a_report_of_version_1_opens_whole():
    path = Path(__file__).with_name("report-1.json")
    stored, opened = json.loads(path.read_bytes()), json.loads(Report.load(path).to_json())

    def within(old, new):
        if isinstance(old, dict):
            return all(within(value, new[key]) for key, value in old.items())
        return all(map(within, old, new)) and len(old) == len(new) if isinstance(old, list) else old == new

    assert 'class="verdict' in Report.load(path)._repr_html_()
    assert all(stored[name] for name in ("results", "courses", "curves", "sweeps", "tightest", "sections"))
    assert [name for name in stored if not within(stored[name], opened[name])] == []


def test_an_error_in_users_code_leaves_the_old_report_whole(own):
    before = contents(own.folder)
    with pytest.raises(rfcheck.UserCodeError):
        rfcheck.report(rfcheck.UCBVI(bonus=lambda c: np.nan), own.folder, mdps=TINY, effort=0.05, workers=1)
    assert contents(own.folder) == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["rf-expres"], "Did you mean 'rf-express'"),
        (["--section", "room"], "Did you mean 'rooms'"),
        (["--only"], "--section"),
        (["--effort", "0"], "effort"),
        (["--delta", "2"], "delta"),
        (["--workers", "0"], "workers"),
        (["--horizon", "3"], "--mdp"),
        (["--mdp", "missing.csv"], "missing.csv"),
        (["--out", __file__], "not a folder"),
    ],
)
def test_bad_input_is_refused_before_any_work(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(reports, "_work", lambda *_: pytest.fail("The work began."))
    printed = CliRunner().invoke(app, ["report", *arguments])
    assert printed.exit_code == 2
    assert cause in printed.stderr
    assert not any(Path().iterdir())
