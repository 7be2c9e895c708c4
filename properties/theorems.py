"""What the files of theorems share: runs on fixed models, and runs on models that Hypothesis draws."""

from functools import cache

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

import rfcheck
from rfcheck import strategies
from rfcheck.reporting.counterexample import describe

QUICK = {"search": False, "critical_scale": False}
drawing = settings(
    max_examples=20, derandomize=True, deadline=None, database=None, suppress_health_check=[*HealthCheck]
)
# With zero and tiny probabilities, tied actions, unreachable states, and a single state, action or stage.
drawn_models = strategies.mdps(S=st.integers(1, 3), A=st.integers(1, 2), H=st.integers(1, 3))
drawn_noisy_models = drawn_models.map(
    lambda mdp: rfcheck.MDP(mdp.transitions, mdp.rewards, mdp.start, noisy_rewards=True)
)


def runs_of(algorithm, claims, mdps, effort=0.05, **options):
    """A function from a claim to its results. The claims of one paper are judged on the same runs, played once."""
    outcome = cache(lambda: rfcheck.check(algorithm, claims, mdps, effort=effort, **QUICK, **options))
    return lambda claim: [result for result in outcome().results if result.claim == claim]


def assert_holds(results):
    """On every model, and with every run that has a stopping rule played to its stop."""
    assert results
    for result in results:
        why = describe(result.counterexample) if result.counterexample else " ".join(result.notes)
        assert result.verdict == "holds", f"{result.claim} is {result.verdict} on {result.mdp}. {why}"
        assert result.stopped in (None, result.runs)


def violations(algorithm, claims, mdp):
    """In two runs at δ = 1e-9. So a true claim fails a whole test with probability below 1e-7."""
    results = rfcheck.check(algorithm, claims, mdp, delta=1e-9, runs=2, effort=0.002, **QUICK).results
    assert all(result.runs and not result.undecided for result in results)
    return sum(result.failures for result in results)
