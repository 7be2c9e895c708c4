import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, find, given, settings
from hypothesis import strategies as st

from rfcheck import InputError, evaluate, occupancies, plan, strategies
from rfcheck.judge import thresholds

seeded = settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])


def examples_of(strategy):
    """What one test of Hypothesis's default length would see."""
    seen = []
    settings(seeded, max_examples=100, phases=[Phase.generate])(given(strategy)(lambda value: seen.append(value)))()
    return seen


@pytest.fixture(scope="module")
def models():
    return examples_of(strategies.mdps())


def has_unreachable_state(mdp):
    d = occupancies(mdp, np.full((mdp.H, mdp.S, mdp.A), 1 / mdp.A))
    return mdp.H > 1 and (d.sum(axis=(0, 2)) == 0).any()


def has_tied_best_actions(mdp):
    best = plan(mdp)
    return (((best.V[:-1, :, None] == best.Q) & (best.Q > 0)).sum(axis=-1) > 1).any()


HARD_CASES = {
    "one state": lambda mdp: mdp.S == 1 and mdp.A * mdp.H > 1,
    "one action": lambda mdp: mdp.A == 1 and mdp.S * mdp.H > 1,
    "one stage": lambda mdp: mdp.H == 1 and mdp.S * mdp.A > 1,
    "no size is 1": lambda mdp: min(mdp.S, mdp.A, mdp.H) > 1,
    "a zero in a random row": lambda mdp: ((mdp.transitions == 0).any(-1) & (mdp.transitions.max(-1) < 1)).any(),
    "a full row": lambda mdp: mdp.S > 1 and (mdp.transitions > 0).all(axis=-1).any(),
    "a rare transition": lambda mdp: mdp.lists.probabilities.min() < 1e-6,
    "ties": has_tied_best_actions,
    "unreachable states": has_unreachable_state,
    "stationary": lambda mdp: mdp.stationary and mdp.H > 1,
    "stage-dependent": lambda mdp: mdp.lists.stages > 1,
}


@pytest.mark.parametrize("case", HARD_CASES)
def test_models_reach_the_hard_cases(models, case):
    assert any(map(HARD_CASES[case], models))


def test_counts_reach_unvisited_pairs_single_visits_and_huge_numbers():
    visits = np.concatenate([n.sum(axis=-1).ravel() for n in examples_of(strategies.mdps().flatmap(strategies.counts))])
    assert {0, 1} <= set(visits)
    assert visits.max() > 2**32


@seeded
@given(strategies.mdps(S=3, A=st.integers(2, 3), H=2, stationary=True, random_start=True), st.data())
def test_draws_fit_their_model(mdp, data):
    assert (mdp.S, mdp.H, mdp.stationary) == (3, 2, True)
    rewards, counts = data.draw(strategies.rewards(mdp)), data.draw(strategies.counts(mdp, most=5))
    assert counts.shape == mdp.transitions.shape
    assert ((counts >= 0) & (counts <= 5 * (mdp.transitions > 0))).all()
    for randomised, shape in ((False, (2, 3)), (True, (2, 3, mdp.A))):
        policy = data.draw(strategies.policies(mdp, randomised=randomised))
        assert policy.shape == shape
        assert evaluate(mdp, policy, rewards).value <= plan(mdp, rewards).value + thresholds.VALUE


@seeded
@given(strategies.distributions(5))
def test_distributions_are_distributions(law):
    assert law.shape == (5,)
    assert law.min() >= 0
    assert abs(law.sum() - 1) <= thresholds.VALUE


def test_a_failing_model_shrinks_to_one_cell():
    smallest = find(strategies.mdps(), lambda mdp: mdp.rewards.max() > 0.9, settings=seeded)
    assert smallest.rewards.tolist() == [[[1.0]]]


@pytest.mark.parametrize("strategy", [strategies.mdps(S=0), strategies.policies(strategies.mdps())])
def test_bad_arguments_are_refused(strategy):
    with pytest.raises(InputError):
        examples_of(strategy)
