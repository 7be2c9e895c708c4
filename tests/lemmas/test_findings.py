"""Each finding's witness, worked out in plain arithmetic; and the statements that are no findings."""

import math
from pathlib import Path

import numpy as np
import pytest

import rfcheck
from rfcheck.algorithms import rf_express
from rfcheck.algorithms.context import PlainContext
from rfcheck.claims.findings import FINDINGS, REMARKS
from rfcheck.claims.known_claims import proofs
from rfcheck.claims.proofs.false_steps import LEMMA_MUTANTS

STEPS = {step.id: step for proof in proofs().values() for step in proof.steps}
STORED = sorted((Path(__file__).parent / "witnesses").glob("*.json"))  # written by rfcheck 0.1.0


def test_a_solution_exceeds_lemma_13_with_8_fifths_and_not_with_8_thirds():
    A, B, C, D, E, a, tau = 1e-3, 1, 1e9, 1, 1, math.e, 2.5e21
    x, logarithm = math.log(a * tau), math.log(11 * a**2 * (A + E) * (C + D))
    printed, repaired = (
        (C**2 * (A + B) + (D + 2 * math.sqrt(D) * C) * (A + E)) * (factor * logarithm) ** 2 + 1
        for factor in (8 / 5, 8 / 3)
    )
    assert tau <= C * math.sqrt(tau * (A * x + B * x**2)) + D * (A * x + E * x**2)
    assert printed == pytest.approx(1.62e21, rel=0.005) and printed < tau < repaired


def test_a_run_that_has_not_stopped_can_have_a_bound_below_epsilon():
    assert 0.1 / 2 < 3 * math.e * math.sqrt(1e-4) + 1e-4 == pytest.approx(0.082, abs=5e-4)


def test_5587_is_the_collected_constant_without_its_square():
    D = 336 * math.e**3
    printed, repaired = ((C + math.sqrt(D)) ** 2 / math.e**6 for C in (55 * math.e**3, 55 * math.e**2.5))
    assert round(printed, 1) == 3491.6
    assert [math.ceil(x) for x in (printed * 8 / 5, printed * (8 / 5) ** 2, repaired * (8 / 3) ** 2)] == [
        5587,
        8939,
        9973,
    ]


def test_a_solution_of_equation_19_exceeds_the_printed_bound_on_tau():
    tau = 3.7e24
    c = PlainContext(S=30, A=1, H=1, delta=0.999, epsilon=1e-6, n=tau - 1)
    M = c.S * math.log(tau + 1) * rf_express.beta(c)
    assert c.epsilon * tau <= 55 * math.e**3 * math.sqrt(tau * M) + 336 * math.e**3 * M
    assert rf_express.stopping_time_bound(c) == pytest.approx(3.5e24, rel=0.015)


def test_two_paths_of_a_coin_break_lemma_17_and_a_supermartingale_repairs_it():
    p, delta = 0.01, 0.1
    assert 231 * p > math.log(1 / delta) and 531 * p > 3 + math.log(1 / delta)
    no_head, one_head = (1 - p) ** 231, 231 * p * (1 - p) ** 530
    assert (round(no_head, 3), round(one_head, 3), round(no_head + one_head, 3)) == (0.098, 0.011, 0.109)
    # By convexity E exp(−3λX) ≤ 1 − (1 − exp(−3λ))·E[X], which is at most exp(−λ·E[X]) if this holds.
    assert 1 - math.exp(-3 / 1.07) >= 1 / 1.07


def test_two_draws_from_100_outcomes_break_the_radius_with_no_s():
    apart, alike = (abs(np.bincount(draws, minlength=100) / 2 - 0.01).sum() for draws in ([0, 1], [0, 0]))
    assert alike > apart == pytest.approx(1.96) and math.sqrt(math.log(10)) == pytest.approx(1.52, abs=0.005)


def test_every_false_step_is_in_a_finding_beside_its_repair_and_no_mutant_is():
    refuted = {id: finding for finding in (*FINDINGS, *REMARKS) for id in finding.refuted}
    assert refuted.keys() == {id for id, step in STEPS.items() if step.corrected_by}
    assert all(STEPS[id].corrected_by in finding.corrected for id, finding in refuted.items())
    assert not STEPS.keys() & {mutant.id for mutant in LEMMA_MUTANTS}
    assert all(STEPS[mutant.corrected_by].corrected_by is None for mutant in LEMMA_MUTANTS)


@pytest.mark.parametrize("finding", [*FINDINGS, *REMARKS], ids=lambda finding: finding.source)
def test_the_manual_has_the_findings_own_words(finding):
    page = " ".join((Path(__file__).parents[2] / "docs" / "findings.md").read_text(encoding="utf-8").split())
    assert [text for text in (*finding[:5], *finding.refuted, *finding.corrected) if text not in page] == []


@pytest.mark.parametrize("mutant", LEMMA_MUTANTS, ids=lambda mutant: mutant.id)
def test_each_mutant_of_a_step_is_refuted(mutant):
    assert rfcheck.check(mutant.id).verdict == "refuted"


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem[:-9])
def test_a_stored_witness_still_replays_though_its_statement_may_be_withdrawn(path):
    outcome = rfcheck.replay(path, workers=1)
    assert outcome.verdict == "refuted" and "again" in outcome.notes[0]
