import numpy as np
import pytest
from scipy.stats import binomtest
from support import worst_cases as plain

from rfcheck import MDP, InputError
from rfcheck.mdp.successors import to_dense
from rfcheck.reporting.sections.rewards import SIZES, RewardSearchComparison, compare_reward_searches, sampled_estimate


def test_a_given_model_is_measured_against_its_exact_answers():
    p, p_hat, start = plain.instance(2, 2, 3, samples=100)
    error, gap = compare_reward_searches(MDP(p), p_hat, draws=300)
    assert (error.quantity, gap.quantity, error.samples, error.draws) == ("value-error", "planning-gap", None, 300)
    for record, answer in ((error, plain.value_error(p, p_hat, start)), (gap, plain.planning_gap(p, p_hat, start))):
        assert record.exact and [record.lower, record.upper] == pytest.approx([answer] * 2, abs=1e-9)
        assert 0 < record.random_rewards < record.search <= record.upper
    assert error.binary_rewards > error.random_rewards


def test_the_default_study_repeats_and_survives_json():
    records = compare_reward_searches(draws=10, effort=0.01)
    assert [(record.S, record.A, record.H) for record in records[::2]] == list(SIZES)
    assert records == compare_reward_searches(draws=10, effort=0.01)
    assert records[0].exact and not records[-1].exact and records[-1].lower < records[-1].upper
    assert RewardSearchComparison.model_validate_json(records[-1].model_dump_json()) == records[-1]


@pytest.mark.parametrize("stationary", [False, True])
def test_a_sampled_estimate_has_the_models_law(stationary):
    p, _, _ = plain.instance(5, 2, 3, "sparse")
    p = np.broadcast_to(p[0], p.shape) if stationary else p
    counts = (to_dense(sampled_estimate(MDP(p), 10_000, np.random.default_rng(0))) * 10_000).round().astype(int)
    # False-alarm rate at most 1e-6, by a union bound over the entries.
    assert min(binomtest(k, 10_000, q).pvalue for k, q in zip(counts.flat, p.flat, strict=True)) > 1e-6 / p.size
    assert (counts[0] != counts[1]).any()


@pytest.mark.parametrize("options", [{"p_hat": np.ones((1, 1, 1, 1))}, {"mdp": "chain"}, {"draws": 0}, {"effort": -1}])
def test_bad_input_is_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        compare_reward_searches(**options)
