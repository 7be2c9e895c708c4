"""The error bound of RF-Express, as Ménard et al. (2021) prove it."""

from step_checks import steps_of

from rfcheck.claims.proofs import rf_express_error as proof

steps = steps_of(proof.PROOF)


def test_lemma_3_the_estimate_is_close_in_kl(steps):
    steps.hold(proof.kl_event)


def test_lemma_10_closeness_in_kl_gives_a_tight_bernstein_bound(steps):
    assert steps.hold(proof.bernstein_transport) >= 0.99


def test_lemmas_11_and_12_one_variance_can_stand_for_another(steps):
    steps.hold(proof.variance_to_estimate, proof.variance_from_estimate)
    steps.hold(proof.variance_of_another_function, proof.variance_by_l1)


def test_on_the_event_the_error_is_below_z(steps):
    steps.hold(proof.error_recursion, proof.one_step_bound, proof.error_below_z)


def test_z_splits_into_y_with_the_reward_and_w_without(steps):
    steps.hold(proof.split_into_y_and_w)


def test_by_the_law_of_total_variance_y_is_below_3e_root_w(steps):
    steps.hold(proof.total_variance, proof.variances_sum_to_h_squared, proof.growth, proof.y_by_cauchy_schwarz)
    steps.hold(proof.b_below_w, proof.y_below_root_w)


def test_no_policy_has_a_larger_w_than_the_greedy_one(steps):
    steps.hold(proof.w_of_policy)


def test_lemma_1_the_error_is_at_most_3e_root_w_plus_w(steps):
    steps.hold(proof.error_lemma, proof.error_lemma_long_horizons, proof.error_lemma_at_every_pair)


def test_errors_of_half_epsilon_give_an_epsilon_optimal_policy(steps):
    steps.hold(proof.sufficient_condition)
