"""What would make a vacuous bound say something: a larger K, a smaller constant, or a shorter horizon."""

import math
from dataclasses import replace

from rfcheck.checking.fitting import pilot_run, planned_case, trivial_regret
from rfcheck.checking.playing import pilot_of
from rfcheck.checking.request import Request
from rfcheck.checking.run_experiment import played_case
from rfcheck.checking.work import COARSE_ETA, round_down
from rfcheck.claims.case import Case
from rfcheck.claims.monitor import Measurement
from rfcheck.claims.run_claim import procedure_of
from rfcheck.claims.tightest import OVER_TRIVIAL
from rfcheck.counting import count
from rfcheck.engine.settings import MOST_EPISODES
from rfcheck.judge import sizes
from rfcheck.judge.budget import Work
from rfcheck.judge.sample import Sample

_LARGEST_POWER, _LARGEST_SHRINKING = 40, 12
_GROWTH = 3.4
_HORIZONS = (2, 3, 5, 8, 13, 20, 30, 50, 100, 200, 500, 1000)
_MARGIN = 2  # the horizon that is named leaves this factor of work to spare


def advice(sample: Sample, work: Work, effort: float) -> str:
    """Why these runs are vacuous and what to do, found with a few single runs. `work` is that of an effort of 1."""
    case, reached, pilots = played_case(sample), _longest(sample), _PilotRuns(sample, work, effort)
    if case.allowed_failure >= 1 or procedure_of(case.claim):
        return ""
    if case.claim.bound is not None and not case.claim.at_least and case.bound == math.inf:
        return "Its bound is infinite."
    if case.claim.stated or (case.algorithm.stops and (case.settings.epsilon or 0) >= case.mdp.H):
        return f"Any policy is ε-optimal at ε = {case.settings.accuracy:g}: lower ε."
    if case.claim.length == "cost" and case.claim.bound and not case.claim.at_least and not case.algorithm.stops:
        return _by_formula(case, pilots)
    if case.mdp.A == 1 and not case.claim.time_uniform:
        return "With one action there is no choice to get wrong, so this model is no evidence."
    is_enough, longer = pilots.by_longer_runs()
    smaller = "" if is_enough else pilots.by_smaller_bonus()
    return f"Within {count(reached)} episodes the bound never fell below the trivial one. {longer}{smaller}"


def shorter_horizon(request: Request, sample: Sample, work: Work) -> str:
    """For runs that took all their work: the longest of a few shorter horizons at which a run settles the claim."""
    case, found = played_case(sample), 0
    if not _is_spent(sample, work, request.effort) or not case.mdp.stationary or case.claim.draws_models:
        return ""
    run_work = request.effort * work.sample / sizes.LEAST / _MARGIN
    for H in (H for H in _HORIZONS if H < case.mdp.H):
        planned = planned_case(request, case.claim, case.mdp.with_horizon(H))
        if not planned.hypotheses_met or not _is_settled_within(request, planned, run_work):
            break
        found = H
    return f"With H = {found} in place of {case.mdp.H}, a run settles it within the budget." if found else ""


def _is_settled_within(request: Request, case: Case, work: float) -> bool:
    (pilot,) = pilot_run(request, [case.but(eta=COARSE_ETA, work_limit=work)])[1]
    return not pilot.cut_off and pilot.non_vacuous and pilot.finding != "undecided"


def _is_spent(sample: Sample, work: Work, effort: float) -> bool:
    """Whether batched runs took about all the work that they may, so that no longer one is worth a try."""
    return sample.experiment.eta > 0 and 2 * sample.work / sample.size > effort * work.sample / sizes.LEAST


def _by_formula(case: Case, pilots: "_PilotRuns") -> str:
    def excess(K: int) -> float:
        return case.but(episodes=K).with_own_delta().bound / (K * trivial_regret(case))

    now = case.settings.last_episode
    if excess(now) < 1:
        return "Every policy is optimal in this model, so it is no evidence."
    start = f"At K = {count(now)} the bound is {_times(excess(now))} times the trivial one."
    budgets = [factor * 10**power for power in range(_LARGEST_POWER) for factor in (1, 2, 5)]
    needed = next((K for K in budgets if now < K and excess(K) < 1), None)
    if needed is None:
        least = _times(min(map(excess, budgets)))
        return f"{start} No K brings it below: its constant is at least {least} times too large."
    return f"{start} It is non-vacuous from K = {count(needed)}{pilots.how_to_reach(needed)}"


class _PilotRuns:
    """Single runs of a vacuous case, at the coarsest η, within a little work for each question."""

    def __init__(self, sample: Sample, work: Work, effort: float) -> None:
        self.case, self.reached, self.allowed, self.effort = played_case(sample), max(_longest(sample), 1), work, effort
        self.is_spent, each = _is_spent(sample, work, effort), sample.work / sample.size
        self.work = each if self.is_spent else max(work.cheap * effort, 2 * each)
        self.excess = _excess(sample.trials[0])
        if self.case.algorithm.batchable and not self.case.claim.exact_only:
            self.case = self.case.but(engine="batched", eta=COARSE_ETA)

    def _run(self, case: Case, K: int, work: float) -> Measurement:
        longer = case.but(**{"limit" if case.algorithm.stops else "episodes": K}, work_limit=work)
        return pilot_of(longer.with_own_delta())

    def _effort_of(self, run: Measurement) -> float:
        """The effort that affords a sample of such runs."""
        return run.work * sizes.LEAST / self.allowed.sample

    def how_to_reach(self, K: int, run: Measurement | None = None) -> str:
        """The options that get a check there. `run` is one of K episodes, if there has been one."""
        if K > MOST_EPISODES:
            return ", which no run can reach."
        give = f": give episodes={count(K).replace(',', '')}"
        if self.case.settings.engine == "exact":
            return f"{give}, which plays every one of them."
        if run is None and self.is_spent:
            return f"{give} and a far larger effort."
        run = run or self._run(self.case, K, self.work)
        if run.cut_off:
            return f"{give} and an effort above {max(self._effort_of(run), self.effort):.2g}."
        needed = self._effort_of(run)
        return f"{give} and an effort of {round_down(2 * needed + 1)}." if needed > self.effort else f"{give}."

    def by_longer_runs(self) -> tuple[bool, str]:
        """Whether a longer run was non-vacuous, and what it showed."""
        if self.is_spent:
            return False, "It takes a larger K, and so a larger effort."
        K, left, excess, longest = self.reached, self.work, self.excess, None
        # No bound falls faster than 1/K, so one that is x times too large takes at least x times the episodes.
        while left > 0 and (K := round_down(max(_GROWTH, min(excess, 1e3)) * K + 10)) <= MOST_EPISODES:
            run = self._run(self.case, K, left)
            left, excess = left - run.work, _excess(run)
            if run.non_vacuous:
                return True, f"It is non-vacuous by K = {count(K)}{self.how_to_reach(K, run)}"
            if run.stopped:
                return True, "It stops before it does: lower ε."
            longest = run if longest is None or run.episodes > longest.episodes else longest
        if longest is None or longest.episodes <= self.reached:
            return False, "No longer run fits the work budget."
        seen, effort = f"Nor did it in one run of {count(longest.episodes)}", self._effort_of(longest)
        if left > 0:
            return False, f"{seen}, which is as far as a run can go."
        more_effort = f", and an effort above {effort:.2g}" if effort > self.effort else ""
        return False, f"{seen}: it takes a larger K{more_effort}."

    def by_smaller_bonus(self) -> str:
        """The first power of ten by which the bonus has to shrink for runs of the same length."""
        algorithm, left = self.case.algorithm, self.work
        for power in range(1, _LARGEST_SHRINKING + 1) if algorithm.scale else ():
            work = self.work / _LARGEST_SHRINKING if self.is_spent else left  # else the first would take it all
            run = self._run(replace(self.case, algorithm=algorithm.scaled(10.0**-power)), self.reached, work)
            if run.non_vacuous:
                return (
                    f" What keeps it there is its constant: at {_times(10**power)} times less bonus it is non-vacuous."
                )
            if (left := left - run.work) <= 0:
                break
        return ""


def _longest(sample: Sample) -> int:
    return max(run.episodes for run in sample.trials)


def _excess(measurement: Measurement) -> float:
    return measurement.metrics.get(OVER_TRIVIAL, 1.0)


def _times(factor: float) -> str:
    return count(factor) if factor >= 100 else f"{factor:.3g}"
