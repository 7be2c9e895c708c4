"""The section on the findings."""

import html
import re

import rfcheck
from rfcheck.claims.catalogue import proofs
from rfcheck.claims.findings import FINDINGS

WITHDRAWN = ("simulation-step-as-equality", "error-lemma-as-printed", "counts-agree-as-printed", "start-bound-at-later")


def test_each_finding_has_its_page_cause_witness_and_consequence_and_each_step_a_row(tmp_path):
    report = rfcheck.report(None, tmp_path, sections=["summary", "proofs"], only=True, effort=0.02, workers=1)
    page = html.unescape(re.sub(r"</?sup>", "", (tmp_path / "index.html").read_text("utf-8")))
    assert all(part in page for finding in FINDINGS for part in finding[:5])
    assert all(f"<td>{step.id}</td>" in page for step in proofs()["rf-express-stopping"].steps)
    assert not [id for id in WITHDRAWN if id in page] and "also refutes" not in page
    (lemma_13,) = (result for result in report.sections["proofs"].results if result.claim == "inversion-as-printed")
    assert rfcheck.replay(lemma_13.witness).verdict == "refuted"
