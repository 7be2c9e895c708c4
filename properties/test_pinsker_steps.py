"""RF-Pinsker's proof, in the order of docs/rf-pinsker.md."""

from step_checks import RUNS, steps_of

import rfcheck
from rfcheck.claims.proofs import rf_pinsker_error as proof

steps = steps_of(proof.PROOF)


def test_by_the_method_of_mixtures_the_estimate_is_close_in_kl_at_all_times(steps):
    steps.hold(proof.kl_mixture, proof.kl_time_uniform, proof.pinsker_kl_event)
    steps.hold(proof.rf_pinsker_beta_rises, proof.rf_pinsker_radius_falls)


def test_on_the_event_u_bounds_the_divergence_between_path_laws(steps):
    steps.hold(proof.path_chain_rule, proof.path_divergence_below_u)


def test_by_data_processing_and_pinsker_that_divergence_bounds_the_error(steps):
    steps.hold(proof.stage_divergence, proof.pinsker, proof.error_by_total_variation, proof.pinsker_error_bound)


def test_so_it_is_correct_at_its_stop(steps, summarise):
    steps.hold(proof.pinsker_stopping_root)
    outcome = summarise(rfcheck.check("rf-pinsker", ["value-error", "pac"], **RUNS))
    assert set(outcome.claims.values()) == {"holds"}
    assert all(result.stopped == result.runs for result in outcome.results if result.engine == "batched")


def test_it_stops_ten_thousand_times_sooner_than_rf_express():
    pinsker, express = (
        rfcheck.run(name, "random:S=5,A=2,H=5,seed=0", epsilon=0.1, runs=2) for name in ("rf-pinsker", "rf-express")
    )
    assert pinsker.stopped.all() and express.stopped.all()
    assert express.episodes.min() >= 10_000 * pinsker.episodes.max()
