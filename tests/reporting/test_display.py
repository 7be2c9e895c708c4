"""What a notebook shows."""

import base64
import re
from dataclasses import replace

import numpy as np
import pytest

import rfcheck
from rfcheck.reporting.graph import graph_of
from rfcheck.reporting.svg import svg_of

NAME = "<blink>$x_$</blink>"


def pictures(html):
    return [base64.b64decode(data).decode() for data in re.findall(r'base64,([^"]*)"', html)]


@pytest.fixture(scope="module")
def refuted():
    variant = rfcheck.UCBVI(scale=0.001, name=NAME)
    return rfcheck.check(variant, ["optimism"], fail_fast=True, workers=1)


def test_an_outcome_shows_its_verdict_and_its_counterexample_as_a_graph(refuted):
    html = refuted._repr_html_()
    assert '<span class="verdict refuted">' in html and "&lt;blink&gt;" in html and "<blink" not in html
    assert pictures(html) == pictures(refuted.witnesses[0]._repr_html_()) != []


def test_an_outcomes_frame_has_a_row_for_each_result(refuted):
    frame = refuted.to_frame()
    assert list(frame.verdict) == [result.verdict for result in refuted.results]
    assert list(frame.coverage_high) == [result.coverage_interval[1] for result in refuted.results]


def test_a_lemmas_outcome_and_witness_display():
    outcome = rfcheck.check("l1-dimension-free", effort=0.1)
    assert "verdict refuted" in outcome._repr_html_() and "Counterexample" in outcome.witnesses[0]._repr_html_()


def test_a_models_names_stay_text():
    parts = rfcheck.resolve("random:S=2,A=2,H=2").parts()
    origin = replace(parts.origin, name=NAME, state_names=("<blink>", "$x_$"), action_names=("_a", NAME))
    html = rfcheck.MDP.from_parts(parts._replace(origin=origin))._repr_html_()
    (picture,) = pictures(html)
    assert "<blink" not in html + picture and "$x_$" in picture and "_a" in picture


def test_a_graph_has_each_probability_of_its_model():
    P = np.array([[[0.25, 0.75], [1, 0]], [[0.4, 0.6], [0.4, 0.6]]])
    texts = re.findall(r">([^<]+)</text>", svg_of(graph_of(rfcheck.MDP.from_arrays(P, np.eye(2), 3, "sas"))))
    assert sorted(text for text in texts if text.startswith("0.")) == ["0.25", "0.4", "0.6", "0.75"]
    assert {"r = 1, 0", "r = 0, 1", "action 0", "action 1"} <= set(texts)


@pytest.mark.parametrize("spec", ["random:S=1,A=1,H=1", "fork:H=4", "garnet:S=300,A=4,H=50", "riverswim:S=6,H=1000"])
def test_a_model_of_any_size_gives_a_small_page_with_a_picture(spec):
    mdp = rfcheck.resolve(spec)
    assert len(pictures(mdp._repr_html_())) == 1 and len(mdp._repr_html_()) < 300_000
    assert "<table>" in mdp.with_rewards(None)._repr_html_()
