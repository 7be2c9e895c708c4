"""The optimism of MVP, as Zhang et al. (2024) prove it, and the facts of their Appendix A."""

from hypothesis import given
from step_checks import false_as_printed, steps_of
from theorems import assert_holds, drawing, drawn_noisy_models, runs_of, violations

from rfcheck.claims.proofs import mvp_optimism as proof

steps = steps_of(proof.PROOF)


def test_lemma_16_squaring_at_most_quadruples_a_variance(steps):
    steps.hold(proof.variance_of_a_square)


@false_as_printed
def test_lemma_17_the_mean_of_a_sum_is_within_one_logarithm(steps):
    steps.hold(proof.mean_below_its_sum_as_printed)


def test_lemma_17_a_sum_and_its_mean_are_within_a_factor_3_at_all_times(steps):
    steps.hold(proof.sum_below_its_mean, proof.mean_below_its_sum)


def test_lemmas_18_and_19_bernstein_with_the_true_and_the_empirical_variance(steps):
    steps.hold(proof.bennett, proof.maurer_pontil)


def test_lemma_20_doubling_batches_sum_to_a_logarithm(steps):
    steps.hold(proof.doubling_sum)


def test_f_is_monotone_in_the_values(steps):
    steps.hold(proof.mvp_monotonicity)


def test_f_lies_between_the_true_mean_and_the_backup(steps):
    steps.hold(proof.mvp_bonus_covers_f, proof.mvp_radius, proof.mvp_f_covers_the_radius)


def test_lemma_8_so_mvp_is_optimistic_on_noisy_rewards(summarise):
    """With probability 1 − δ, Q ≥ Q* at every episode. `holds` needs runs so long that Q has fallen below H."""
    results = runs_of("mvp", ["optimism", "q-optimism"], "garnet:S=3,A=2,H=3,seed=22,noisy=true")
    assert_holds(summarise(results("optimism") + results("q-optimism")))


@drawing
@given(mdp=drawn_noisy_models)
def test_lemma_8_on_any_model(mdp):
    assert violations("mvp", ["q-optimism"], mdp) == 0
