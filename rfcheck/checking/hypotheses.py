"""Finds the K or ε, and the panel, at which a theorem's hypotheses are met, where the usual ones are outside them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.checking.fitting import planned_case
from rfcheck.checking.models import default_panel
from rfcheck.checking.request import Request
from rfcheck.claims.case import Case
from rfcheck.claims.run_claim import RunClaim, SanityCheck
from rfcheck.mdp.model import MDP

_BUDGETS = tuple(10**power for power in range(1, 16))
_EPSILONS = (0.03, 0.01, 0.003, 0.001, 1e-4, 0.3, 1.0)


def case_within_hypotheses(request: Request, claim: RunClaim, mdp: MDP) -> Case:
    """The planned case; or, as after a burn-in, one at the nearest K or ε that the theorem speaks of."""
    case = planned_case(request, claim, mdp)
    if case.hypotheses_met or isinstance(claim, SanityCheck) or not request.algorithm.admits(mdp):
        return case
    if request.algorithm.stops:
        others = [case.but(epsilon=epsilon) for epsilon in _EPSILONS if request.epsilon is None]
    else:
        planned = case.settings.last_episode
        budgets = sorted(_BUDGETS, key=lambda K: (planned > K, abs(K - planned)))
        others = [case.but(episodes=K) for K in budgets if request.episodes is None]
    return next((other for other in map(Case.with_own_delta, others) if other.hypotheses_met), case)


def panel_within_hypotheses(request: Request, claim: RunClaim) -> Sequence[MDP]:
    """The setting's panel. If the hypotheses admit none of it, that of a narrower setting."""
    for algorithm in _narrower_settings(request.algorithm) if claim.applies else ():
        panel = default_panel(algorithm)
        if any(case_within_hypotheses(request, claim, mdp).hypotheses_met for mdp in panel):
            return panel
    return default_panel(request.algorithm)


def _narrower_settings(algorithm: Algorithm) -> Iterator[Algorithm]:
    """The algorithm in its own setting, and then in those that a hypothesis on the model most often asks for."""
    for total in dict.fromkeys((algorithm.total_reward, min(algorithm.total_reward or 1.0, 1.0))):
        for stationary in dict.fromkeys((algorithm.stationary_only, True)):
            yield replace(algorithm, total_reward=total, stationary_only=stationary)
