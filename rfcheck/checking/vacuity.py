"""What would make a vacuous bound say something: a larger K, or a smaller constant."""

import math

from rfcheck.checking.fitting import trivial_regret
from rfcheck.checking.request import COARSE_ETA, changed, with_own_delta
from rfcheck.checking.results import median
from rfcheck.checking.scope import count
from rfcheck.checking.trials import trial
from rfcheck.checking.verdicts import Sample
from rfcheck.checking.work import round_down
from rfcheck.claims.claim import Case, Detail
from rfcheck.claims.tightest import OVER_TRIVIAL
from rfcheck.engine.settings import MOST_EPISODES

_LARGEST_POWER = 40


def advice(sample: Sample, work: float) -> str:
    """Why these runs are vacuous and what to do, found with single runs that cost at most about `work`."""
    case, reached = sample.case, max(sample.episodes, default=0)
    if case.allowed_failure >= 1 and not case.guarantee.in_expectation:
        return f"It may fail with probability {case.allowed_failure:.3g} at δ = {case.settings.delta:g}: lower δ."
    if case.claim.experiment is not None:
        return "Nothing in these runs could have violated it."
    if case.algorithm.stops and (case.settings.epsilon or 0) >= case.mdp.H:
        return f"Any policy is ε-optimal at ε = {case.settings.epsilon:g}: lower ε."
    if case.claim.length == "cost" and case.guarantee.bound and not case.claim.at_least and not case.algorithm.stops:
        return _by_formula(case)
    if case.mdp.A == 1 and not case.claim.time_uniform:
        return "With one action there is no choice to get wrong, so this model is no evidence."
    excess = median([m.metrics[OVER_TRIVIAL] for m in sample.measurements if OVER_TRIVIAL in m.metrics]) or 1.0
    constant = f", which takes a constant {excess:.3g} times smaller" if excess > 1.01 else ""
    start = f"Within {count(reached)} episodes the bound never fell below the trivial one{constant}."
    return f"{start} {_by_longer_runs(case, reached, work)}"


def _by_formula(case: Case) -> str:
    def excess(K: int) -> float:
        return with_own_delta(changed(case, episodes=K)).bound / (K * trivial_regret(case))

    now = case.settings.last_episode
    if excess(now) < 1:
        return "Every policy is optimal in this model, so it is no evidence."
    start = f"At K = {count(now)} the bound is {excess(now):.3g} times the trivial one."
    budgets = [factor * 10**power for power in range(_LARGEST_POWER) for factor in (1, 2, 5)]
    needed = next((K for K in budgets if now < K and excess(K) < 1), None)
    if needed is None:
        return (
            f"{start} No K brings it below: its constant is at least {min(map(excess, budgets)):.3g} times too large."
        )
    return f"{start} It is non-vacuous from K = {count(needed)}{_how(case, needed)}"


def _by_longer_runs(case: Case, reached: int, work: float) -> str:
    """The first K, in steps of about 3, at which one run is non-vacuous; else an extrapolation."""
    if case.algorithm.batchable and not case.claim.exact_only:
        case = changed(case, engine="batched", eta=COARSE_ETA)
    K, spent, seen = max(reached, 1), 0.0, list[tuple[int, float]]()
    while spent < work and (K := round_down(3.4 * K + 10)) <= MOST_EPISODES:
        longer = changed(case, **{"limit" if case.algorithm.stops else "episodes": K}, work_limit=work - spent)
        run = trial([with_own_delta(longer)], 0, Detail.PROBE)
        spent += run.work
        if run.measurements[0].informative:
            return f"It is non-vacuous by K = {count(K)}{_how(case, K)}"
        seen.append((run.episodes, run.measurements[0].metrics.get(OVER_TRIVIAL, math.nan)))
        if run.stopped:
            return "It stops before it does: lower ε."
    if len(seen) > 1 and seen[0][0] < seen[-1][0] and math.inf > seen[0][1] > 1.01 * seen[-1][1] > 1.01:
        (first, before), (last, after) = seen[0], seen[-1]
        power = math.log10(last) + math.log10(after) * math.log(last / first) / math.log(before / after)
        return (
            f"At K = {count(last)} it is {after:.3g} times that; at its rate of fall it takes about K = 1e{power:.0f}."
        )
    return f"Nor did it in one run of {count(max((episodes for episodes, _ in seen), default=reached))}."


def _how(case: Case, K: int) -> str:
    if K > MOST_EPISODES:
        return ", which no run can reach."
    effort = "" if case.algorithm.batchable else ", which plays every one of them"
    return f": give episodes={count(K).replace(',', '')}{effort}."
