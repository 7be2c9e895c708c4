"""The manual's examples run, its walkthroughs end as it says, and its links lead somewhere."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from support.cases import quick_check
from typer.testing import CliRunner

from rfcheck.cli import app
from rfcheck.reporting.report import Report
from rfcheck.reporting.sections import summary

ROOT = Path(__file__).parents[1]
README, TUTORIAL = ROOT / "README.md", ROOT / "docs" / "tutorial.md"
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [README, ROOT / "CHANGELOG.md", *MANUAL]


def blocks(page, language="python"):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.fixture
def rfcheck(tmp_path, monkeypatch):
    """Runs a command line in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return lambda command: CliRunner().invoke(app, command.split())


@pytest.mark.parametrize(
    "source",
    [pytest.param(block, id=f"{page.name}-{n}") for page in PAGES for n, block in enumerate(blocks(page), 1)],
)
def test_a_block_runs_when_pasted_alone(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "example.py").write_text(source, encoding="utf-8")
    runpy.run_path(str(tmp_path / "example.py"), run_name="__main__")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert anchor in slugs, f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = README.read_text(encoding="utf-8")
    assert [page.name for page in MANUAL if f"docs/{page.name}" not in readme] == []


def test_the_readmes_figures_are_those_of_the_committed_report():
    """Its table is some rows and columns of the one that opens the report."""
    table = summary.table(Report.model_validate_json((ROOT / "reports" / "report.json").read_bytes()))
    reported = {tuple(row[:2]): dict(zip(map(str.lower, table.columns), row, strict=True)) for row in table.rows}
    text = re.sub(r"`|\[(?=`)|\]\(.*?\)", "", README.read_text(encoding="utf-8"))  # without code marks and links
    lines = re.search(r"^\| Algorithm \| Claim \|.*\n(\|.*\n){2,}", text, re.MULTILINE)[0].splitlines()
    header, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in lines)
    assert rows == [[reported.get(tuple(row[:2]), {}).get(column.lower()) for column in header] for row in rows]


def test_the_site_builds_with_no_warning_and_lists_every_public_name(tmp_path):
    import rfcheck

    pytest.importorskip("mkdocstrings")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    finished = subprocess.run(command, cwd=ROOT, capture_output=True, check=False)
    assert finished.returncode == 0, finished.stderr.decode()
    reference = (tmp_path / "reference.html").read_text(encoding="utf-8")
    assert [name for name in rfcheck.__all__ if not re.search(rf">\s*rfcheck\.{name}\s*<", reference)] == []


def assert_refuted_then_mended(rfcheck, wrong, mend):
    """`mend` writes the mended algorithm, and gives its target."""
    refuted = rfcheck(f"check {wrong}")
    witness = re.search(rf"Replay\. rfcheck replay (\S+) {wrong}", refuted.stdout)[1]
    assert (refuted.exit_code, rfcheck(f"replay {witness} {wrong}").exit_code) == (1, 1)
    mended = mend()
    assert [rfcheck(command).exit_code for command in (f"replay {witness} {mended}", f"check {mended}")] == [0, 0]


def save(file, source, name=""):
    Path(file).write_text(source, encoding="utf-8")
    return f"{file}:{name}"


def test_the_readmes_variant_is_refuted_replayed_and_mended(rfcheck):
    source = blocks(README)[0]
    mended = source.replace("c.H * L / c.n", "c.H * math.sqrt(L / c.n)")
    assert_refuted_then_mended(rfcheck, save("variant.py", source, "mine"), lambda: save("variant.py", mended, "mine"))


def test_the_tutorial_goes_from_a_counterexample_to_a_passing_test(rfcheck):
    draft, mended, test = blocks(TUTORIAL)
    assert_refuted_then_mended(rfcheck, save("draft.py", draft, "draft"), lambda: save("mended.py", mended, "mended"))
    save("test_bonus.py", test)
    finished = subprocess.run([sys.executable, "-m", "pytest", "test_bonus.py"], capture_output=True, check=False)
    assert b" 2 passed" in finished.stdout, finished.stdout.decode()


@pytest.mark.parametrize("target", ["parts.py:bernstein", "planner.py:hoeffding", "agent.py:q_learning"])
def test_each_way_in_has_an_example_that_holds(target):
    outcome = quick_check(str(ROOT / "examples" / target), mdps=["random:S=2,A=2,H=2"], effort=0.05)
    assert outcome.verdict == "holds"


def test_the_properties_can_be_run_alone():
    """In the whole suite, earlier imports would hide a circular one."""
    command = [sys.executable, "-m", "pytest", "properties", "--collect-only", "-q"]
    finished = subprocess.run(command, cwd=ROOT, capture_output=True, check=False)
    assert finished.returncode == 0, finished.stdout.decode()
