import pytest

import rfcheck

PAPER = '''"""A <b>draft</b> on distances."""
import rfcheck
from rfcheck.lemmas import kl, l1, sqrt

mine = rfcheck.UCBVI(guarantees=["optimism"])
_private = rfcheck.lemma(lambda p, q: (1, 0))


@rfcheck.lemma(source="Lemma 1")
def pinsker(p, q):
    return l1(p, q), sqrt(2 * kl(p, q))


@rfcheck.lemma(source="Lemma 2")
def too_strong(p, q):
    return l1(p, q), sqrt(kl(p, q))
'''


@pytest.fixture
def paper(tmp_path):
    (path := tmp_path / "paper.py").write_text(PAPER, encoding="utf-8")
    return str(path)


def test_each_statement_has_one_row_before_the_counterexamples(paper):
    outcome = rfcheck.check(paper, quick=True)
    table = str(outcome).partition("Counterexample")[0]
    rows = {line.split()[0]: line for line in table.splitlines()[2:] if line.strip()}
    assert outcome.verdict == "refuted"
    assert list(rows)[:3] == ["optimism", "pinsker", "too-strong"]
    assert "for all sizes" in rows["optimism"]
    assert "Lemma 1" in rows["pinsker"] and "holds" in rows["pinsker"]
    assert "Lemma 2" in rows["too-strong"] and "refuted" in rows["too-strong"]


def test_one_statement_can_be_chosen(paper):
    assert rfcheck.check(paper, ["pinsker"], quick=True).verdict == "holds"
    with pytest.raises(rfcheck.InputError, match="pinsker"):
        rfcheck.check(paper, ["pinskr"])


def test_a_critical_scale_is_computed_if_asked_for(paper):
    outcome = rfcheck.check(paper, ["optimism"], mdps="random:S=2,A=2,H=2", quick=True, critical_scale=True)
    assert outcome.results[0].critical_scale is not None


def test_two_algorithms_of_one_name_keep_their_own_verdicts(tmp_path):
    lines = [f"{name} = rfcheck.UCBVI(scale={scale}, name='same')" for name, scale in (("whole", 1), ("cut", 0))]
    (path := tmp_path / "paper.py").write_text("\n".join(["import rfcheck", *lines]))
    verdicts = rfcheck.check(str(path), ["optimism"], quick=True).claims
    assert verdicts == {"whole/optimism": "holds", "cut/optimism": "refuted"}


def test_the_page_has_each_statements_code_and_keeps_text_as_text(paper, tmp_path):
    rfcheck.report(paper, tmp_path / "out", effort=0.2)
    page = (tmp_path / "out" / "index.html").read_text(encoding="utf-8")
    assert "def too_strong" in page
    assert "&lt;b&gt;draft" in page and "<b>draft" not in page


@pytest.mark.parametrize(
    ("code", "cause"),
    [("x = 1", "defines no algorithm"), ("import rfcheck\nx = rfcheck.lemma(lambda run: (0, 1))", "of no algorithm")],
)
def test_a_file_with_nothing_to_check_is_refused(tmp_path, code, cause):
    (path := tmp_path / "paper.py").write_text(code)
    with pytest.raises(rfcheck.InputError, match=cause):
        rfcheck.check(str(path))
