"""The regret bound of UCB-VI, as Wang's Lecture 9 proves it."""

from step_checks import false_as_printed, steps_of

from rfcheck.claims.proofs import ucbvi_regret as proof

steps = steps_of(proof.PROOF)


def test_the_estimate_is_a_distribution(steps):
    steps.hold(proof.counts_agree)


def test_lemma_2_the_estimate_is_close_in_l1(steps):
    """Weissman's bound gives the radius for S ≥ 3. At S = 2 the probability is computed exactly."""
    steps.hold(proof.l1_weissman, proof.l1_event_two_states, proof.l1_event)


@false_as_printed
def test_the_radius_can_do_without_s(steps):
    steps.hold(proof.l1_dimension_free)


def test_lemma_3_the_estimate_values_v_star_well(steps):
    steps.hold(proof.optimal_value_event)


def test_lemma_4_on_that_event_the_values_are_optimistic(steps):
    steps.hold(proof.optimism_on_event)


def test_by_the_simulation_lemma_and_holder_an_episode_loses_at_most_its_bonuses(steps):
    steps.hold(proof.simulation_lemma, proof.simulation_step, proof.holder)
    steps.hold(proof.episode_regret_on_event, proof.episode_regret)


def test_the_bonuses_add_up_to_2h_root_sak(steps):
    steps.hold(proof.inverse_root_sum, proof.visit_sum, proof.cauchy_schwarz)


def test_so_the_regret_is_at_most_4_h2_s_root_akl(steps):
    steps.hold(proof.regret_collected, proof.regret_constant, proof.REGRET_AS_PROVED)


@false_as_printed
def test_that_is_the_constant_of_theorem_1(steps):
    steps.hold(proof.regret_constant_as_stated)


def test_centring_the_values_wins_back_the_factor_2(steps):
    steps.hold(proof.episode_regret_centred, proof.centring_halves)


def test_theorem_1_as_stated(steps):
    steps.hold(proof.REGRET)
