"""The stopping time of RF-Express, as Ménard et al. (2021) prove it, and the rates in their Table 1."""

from step_checks import false_as_printed, steps_of

from rfcheck.claims.proofs import rf_express_rates as table
from rfcheck.claims.proofs import rf_express_stopping as proof

steps = steps_of(proof.PROOF)


def test_lemma_3_the_counts_keep_up_with_the_pseudo_counts(steps):
    steps.hold(proof.count_event)


def test_on_the_event_w_unrolls_under_the_true_model(steps):
    steps.hold(proof.w_under_true_model, proof.true_model_growth, proof.w_by_occupancy)


def test_lemma_8_pseudo_counts_can_stand_for_counts(steps):
    steps.hold(proof.rf_express_beta_rises, proof.rf_express_radius_falls, proof.pseudo_counts)


def test_the_rule_stops_once_root_w_is_below_the_root_of_a_quadratic(steps):
    steps.hold(proof.stopping_root, proof.root_is_positive, proof.bound_increases)


@false_as_printed
def test_before_the_stop_the_bound_is_above_epsilon(steps):
    steps.hold(proof.before_stop_as_printed)


def test_before_the_stop_the_bound_is_above_half_epsilon(steps):
    steps.hold(proof.not_stopped, proof.before_stop)


def test_by_lemma_9_the_sum_of_w_is_logarithmic(steps):
    steps.hold(proof.log_sum, proof.pseudo_count_sum, proof.bonus_sum)


@false_as_printed
def test_lemma_13_solves_for_tau_with_8_fifths(steps):
    steps.hold(proof.inversion_as_printed)


def test_lemma_13_solves_for_tau_with_8_thirds(steps):
    steps.hold(proof.inversion)


@false_as_printed
def test_the_constants_collect_to_5587(steps):
    steps.hold(proof.stopping_constant_as_printed)


@false_as_printed
def test_equation_19_gives_the_stated_bound(steps):
    steps.hold(proof.tau_bound_as_printed)


@false_as_printed
def test_the_stopping_rule_gives_the_stated_bound(steps):
    steps.hold(proof.tau_bound_from_stopping_rule)


def test_the_stopping_rule_gives_9973_at_half_epsilon(steps):
    steps.hold(proof.stopping_constant, proof.tau_bound, proof.STOPPING_TIME_AS_PROVED)


def test_theorem_1_as_stated(steps):
    steps.hold(proof.STOPPING_TIME)


def test_its_rate_saves_one_h_and_is_within_s_or_h_of_the_lower_bounds(steps):
    steps.hold(table.express_rate, table.one_h_saved, table.above_first_floor, table.above_second_floor)


@false_as_printed
def test_rf_rl_explores_first_phase_grows_as_s_squared(steps):
    steps.hold(table.explore_rate_as_printed)


def test_rf_rl_explores_first_phase_grows_as_s_to_the_fourth(steps):
    steps.hold(table.explore_rate)
