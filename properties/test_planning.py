"""Dynamic programming, held against the definitions that it replaces."""

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rfcheck import evaluate, occupancies, plan
from rfcheck.judge import thresholds
from rfcheck.planning import brute_force
from rfcheck.strategies import mdps, policies

BACKENDS = ("reference", "numba")
seeded = settings(max_examples=80, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])

# At most 729 policies each.
enumerable_mdps = st.one_of(
    mdps(S=st.integers(2, 3), A=2, H=st.integers(2, 3), random_start=True),
    mdps(S=st.integers(1, 2), A=st.integers(1, 3), H=st.integers(1, 3), random_start=True),
)


def assert_agree(first, second):
    assert np.max(np.abs(first - second)) <= thresholds.VALUE, (first, second)


@seeded
@given(mdp=enumerable_mdps)
def test_backward_induction_finds_the_best_of_all_policies(mdp):
    """V*_h(s) = max_π V^π_h(s), likewise for Q*, and the greedy policy attains the maximum from every state."""
    V, Q = brute_force.optimal_values(mdp.transitions, mdp.rewards)
    for best in (plan(mdp, backend=backend) for backend in BACKENDS):
        assert_agree(best.V, V)
        assert_agree(best.Q, Q)
        assert_agree(best.value, mdp.start_distribution @ V[0])
        assert_agree(brute_force.returns(mdp.transitions, mdp.rewards, best.policy[None])[0], V[0])


@seeded
@given(mdp=enumerable_mdps, data=st.data())
def test_a_randomised_policy_earns_the_mean_of_the_policies_it_mixes(mdp, data):
    """V^π = Σ_μ V^μ · Π_{h,s} π_h(μ_h(s) | s), over all deterministic policies μ."""
    pi = data.draw(policies(mdp, randomised=True))
    pure = brute_force.all_policies(mdp.H, mdp.S, mdp.A)
    weights = np.take_along_axis(pi[None], pure[..., None], axis=-1).prod(axis=(1, 2, 3))
    mixed = weights @ brute_force.returns(mdp.transitions, mdp.rewards, pure)
    for backend in BACKENDS:
        assert_agree(evaluate(mdp, pi, backend=backend).V[0], mixed)


@seeded
@given(mdp=mdps(random_start=True), data=st.data())
def test_the_performance_difference_lemma(mdp, data):
    """V^π = Σ d^π·r, and V* − V^π = Σ d^π·(V* − Q*), where each d^π_h is a distribution."""
    policy = data.draw(policies(mdp, randomised=None))
    for backend in BACKENDS:
        d, best = occupancies(mdp, policy, backend=backend), plan(mdp, backend=backend)
        value = evaluate(mdp, policy, backend=backend).value
        assert_agree(d.sum(axis=(1, 2)), 1)
        assert_agree(value, (d * mdp.rewards).sum())
        assert_agree(best.value - value, (d * (best.V[:-1, :, None] - best.Q)).sum())
