"""Turns a suspicion into a refutation, on fresh runs of an engine whose violations are the algorithm's own."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from rfcheck.checking.fitting import is_cost
from rfcheck.checking.request import SECOND, Request, changed
from rfcheck.checking.results import Result, summarised
from rfcheck.checking.statistics import excess_rate
from rfcheck.checking.trials import Order, extended, play, suits_lanes
from rfcheck.checking.verdicts import FINE_ETA, Sample
from rfcheck.checking.witness import witness_of
from rfcheck.checking.work import CONFIRMATION, EXACT_CONFIRMATION, affordable_episodes, at_eta, cost_ratio, round_down
from rfcheck.claims.claim import Case, Detail
from rfcheck.native.vectors import LANES

_LEAST_RUNS = 16
_MOST_RUNS = 50_000
_LANE_RUNS = 2 * LANES
# The sample that raised the suspicion was picked for looking bad, so its strength is taken to be this much too high.
_SELECTION_BIAS = 2.5
# The sizes, as shares of the runs expected to be needed, at which a fresh sample is tested.
_LOOKS = (0.35, 0.6, 1.0, 1.7, 3.0)
_LEAST_EARLY = 5  # violations, for their share of the runs to be trusted
_EPISODES_TO_START = 500  # a run costs as much
_DEPTH = "deepest violation"
_RUNS_OF_A_DEPTH = 8
# A tenfold finer η divides the depth of a mere overshoot by ten. Between these shares, go finer again.
_FADES, _PERSISTS = 0.2, 0.5


class Confirmation(NamedTuple):
    result: Result | None
    faded: bool = False  # the violations went away with the batches, so they were the engine's


def runs_to_refute(request: Request, suspect: Sample) -> int:
    """How many fresh runs should be enough, if the suspicion is sound."""
    if suspect.case.claim.kind == "always":
        return math.ceil(3 * suspect.runs / max(suspect.failures, 1))
    return _runs_at(request, suspect.strength)


def _runs_at(request: Request, strength: float) -> int:
    return max(math.ceil(_SELECTION_BIAS * -math.log(request.alarms.next_level) / max(strength, 1e-9)), _LEAST_RUNS)


def has_own_law(case: Case) -> bool:
    """Whether a violation in these runs is one of the algorithm itself.

    With one action a batch holds back no choice, so the counts at each replanning have their true law. That is
    not enough for a lemma of free form, which can sum over episodes or read what a batch added.
    """
    claim = case.claim
    if claim.experiment is not None or case.settings.engine != "batched":
        return True
    reads_only_counts = claim.scalable or (case.algorithm.count_based and claim.function is None)
    return case.mdp.A == 1 and claim.time_uniform and reads_only_counts


def confirmed(request: Request, suspect: Sample, runs: int | None = None, **labels: object) -> Result | None:
    """A refuting result with its witness, or None if fresh runs do not bear the suspicion out.

    `runs` is how many fresh runs should be enough, where the caller knows better than the suspect's own runs tell.
    """
    result = confirm(request, suspect, runs).result
    return result and result.but(**labels)


def confirm(
    request: Request, suspect: Sample, runs: int | None = None, exact_work: float = EXACT_CONFIRMATION
) -> Confirmation:
    """Test the suspect's case afresh: on the exact engine if that takes at most `exact_work`, else at a finer η."""
    if suspect.case.claim.kind == "always" and has_own_law(suspect.case):
        return Confirmation(refutation(suspect))
    expected, case, work = runs or runs_to_refute(request, suspect), _cut_short(suspect), suspect.work / suspect.runs
    budget = math.inf if runs else CONFIRMATION * request.effort
    episodes, exact_work = _episodes_needed(suspect, case), exact_work * request.effort
    if runs is None and (early := _by_early_violations(request, suspect, expected * episodes, exact_work)):
        return Confirmation(refutation(early))
    if case.settings.engine == "batched" and case.claim.experiment is None:
        if episodes <= affordable_episodes(case, exact_work / expected, expected):
            case, work = changed(case, engine="exact", eta=None), exact_work / expected
        elif not has_own_law(case):
            return _at_finer_eta(request, replace(suspect, case=case), expected, budget)
    fresh, is_refuted = _test(request, case, expected, work, budget)
    return Confirmation(refutation(fresh)) if is_refuted else Confirmation(None, _has_faded(fresh))


def _by_early_violations(request: Request, suspect: Sample, episodes_otherwise: float, work: float) -> Sample | None:
    """Fresh exact runs that refute the claim, cut far shorter than it takes to see most violations.

    First violations often have a long tail, and runs without one are played to their end. So more, shorter runs can be
    many times cheaper.
    """
    case = suspect.case
    is_plain = case.claim.time_uniform and not (suspect.is_per_episode or case.guarantee.in_expectation)
    times = sorted(m.place.episode for m in suspect.measurements if m.finding == "violated" and m.place)
    plans = []
    for seen, time in enumerate(times if is_plain and case.claim.experiment is None else (), 1):
        if seen >= _LEAST_EARLY and (strength := excess_rate(seen / suspect.runs, case.allowed_failure)) > 0:
            plans.append((_runs_at(request, strength), min(round_down(2 * time + 10), case.settings.limit)))
    runs, limit = min(plans, key=lambda plan: plan[0] * (plan[1] + _EPISODES_TO_START), default=(0, 0))
    if not plans or case.claim.kind == "always" or runs * (limit + _EPISODES_TO_START) > episodes_otherwise / 2:
        return None
    short, allowed = changed(case, engine="exact", eta=None, limit=limit), work / runs
    if limit > (affordable := affordable_episodes(short, allowed)):
        return None
    fresh, is_refuted = _test(request, short, runs, allowed * limit / affordable, CONFIRMATION * request.effort)
    return fresh if is_refuted else None


def refutation(sample: Sample, how: str | None = None) -> Result:
    """The result of a sample that refutes its claim, with a witness that says `how` the engine was ruled out."""
    eta = sample.case.settings.eta
    if how is None and eta is not None and sample.case.claim.experiment is None:
        how = f"The runs were batched at η = {eta:g}, which with one action is the algorithm's own law."
    elif how is None and sample.case.claim.kind == "always":
        how = "One run is a counterexample."
    elif how is None and sample.case.claim.experiment is not None:
        how = "Confirmed on fresh runs."
    elif how is None:
        how = "Confirmed on fresh runs of the exact engine."
    return summarised(sample, "refuted", counterexample=witness_of(sample, how), notes=(how,))


def _at_finer_eta(request: Request, coarse: Sample, expected: int, budget: float) -> Confirmation:
    """A violation is the algorithm's if it keeps both its rate and its depth as η falls."""
    while True:
        case, eta, work = coarse.case, coarse.case.settings.eta or 0.0, coarse.work / coarse.runs
        depth = 0.0 if case.claim.scalable or not case.claim.time_uniform else _depth(coarse, jitter=True)
        is_dear = expected * work * cost_ratio(eta, eta / 10) > min(budget, CONFIRMATION * request.effort) / 3
        finer = eta / 3 if case.claim.scalable and (is_dear or eta <= FINE_ETA) else eta / 10
        finer = float(f"{min(finer, FINE_ETA) if is_cost(case) else finer:.2g}")
        fresh, is_refuted = _test(request, at_eta(case, finer), expected, work * cost_ratio(eta, finer), budget)
        if not is_refuted:
            return Confirmation(None, _has_faded(fresh))
        share = _depth(fresh) / depth if depth > 0 else 1.0
        if share >= _PERSISTS:
            how = f"It persists on fresh runs as η falls from {eta:g} to {finer:g}; exact ones would take too long."
            return Confirmation(refutation(fresh, how))
        if share <= _FADES or 10 * fresh.work > CONFIRMATION * request.effort:
            return Confirmation(None, share <= _FADES)
        coarse = fresh


def _depth(sample: Sample, jitter: bool = False) -> float:
    """The most by which the left side passed the right over some whole runs; 0 if the claim does not tell.

    How far a batch overshoots can be the same in every run, and small by luck. Runs at nearby η rule that out.
    """
    case, eta = sample.case, sample.case.settings.eta or 0.0
    violated = [index for index, m in enumerate(sample.measurements) if m.finding == "violated"][:_RUNS_OF_A_DEPTH]
    orders = [Order((case,), range(index, index + 1), Detail.TRACE) for index in violated]
    for step in range(1, _RUNS_OF_A_DEPTH + 1) if jitter and violated else ():
        index = violated[step % len(violated)]
        orders.append(Order((at_eta(case, eta * (1 - 0.031 * step)),), range(index, index + 1), Detail.TRACE))
    return max((one.measurements[0].metrics.get(_DEPTH, 0.0) for (one,) in play(orders)), default=0.0)


def _test(request: Request, case: Case, expected: int, work_per_run: float, budget: float) -> tuple[Sample, bool]:
    """Fresh runs, until they refute the claim or plainly will not. The looks share one test's level."""
    most = int(min(max(budget / max(work_per_run, 1.0), _LEAST_RUNS), max(_MOST_RUNS, expected)))
    least = 2 if case.claim.kind == "always" and has_own_law(case) else _LEAST_RUNS // 2
    looks = sorted({min(max(math.ceil(share * expected), least), most) for share in _LOOKS})
    if suits_lanes([case], looks[0]):  # a lane that is left empty costs as much
        looks = sorted({_LANE_RUNS * math.ceil(runs / _LANE_RUNS) for runs in looks})
    level = request.alarms.spend() / len(looks)
    sample = Sample(changed(case, seed=request.fresh_seed(), work_limit=20 * work_per_run + SECOND / 10))
    for runs in looks:
        order = Order((sample.case,), range(sample.runs, runs), Detail.VERDICT, work_per_run)
        extended(sample, play([order], f"Confirming {case.claim.id}")[0])
        if sample.p_value <= level:
            return sample, True
        if _is_hopeless(sample, looks, level):
            break
    return sample, False


def _is_hopeless(sample: Sample, looks: Sequence[int], level: float) -> bool:
    """Whether even a failure rate well above the one seen would not refute the claim by the last look."""
    if sample.case.claim.kind == "always" or sample.runs < _LEAST_RUNS:
        return False
    if sample.case.guarantee.in_expectation:
        return sample.strength == 0 and sample.runs >= looks[len(looks) // 2]
    hoped = (math.sqrt(sample.failures + 1) + 1.2) ** 2 / sample.runs  # about 2.5 standard errors up
    return looks[-1] * excess_rate(hoped, sample.case.allowed_failure) < -math.log(level)


def _has_faded(fresh: Sample) -> bool:
    return fresh.strength == 0 and fresh.failures + fresh.undecided <= fresh.case.allowed_failure * fresh.runs / 2


def _cut_short(suspect: Sample) -> Case:
    """A claim that holds at all times is refuted by the start of a run, so later episodes need not be played."""
    case = suspect.case
    times = sorted(m.place.episode for m in suspect.measurements if m.finding == "violated" and m.place)
    if suspect.is_per_episode and suspect.failures:
        enough = (suspect.failures + case.allowed_failure * suspect.runs) / 2
        times = [
            min(
                episode
                for episode, count in suspect.failures_by_episode.items()
                if count >= enough or count == suspect.failures
            )
        ]
    if not case.claim.time_uniform or case.guarantee.in_expectation or not times:
        return case
    # The fewer violations were seen, and the more they vary, the more room is left for later ones.
    room = 3 if len(times) >= 8 or suspect.is_per_episode or case.claim.kind == "always" else 30
    limit = round_down(room * times[int(0.9 * len(times))] + 10)
    return changed(case, limit=min(limit, case.settings.limit))


def _episodes_needed(suspect: Sample, case: Case) -> int:
    all_stopped = suspect.stopped == suspect.runs == len(suspect.episodes)
    return min(2 * max(suspect.episodes) + 1, case.settings.last_episode) if all_stopped else case.settings.last_episode
