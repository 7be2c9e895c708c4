"""Turns a suspicion into a refutation, on fresh runs and the most faithful engine that is affordable."""

import math

from rfcheck.checking.fitting import affordable_episodes
from rfcheck.checking.request import SECOND, Request, changed
from rfcheck.checking.results import Result, summarised
from rfcheck.checking.trials import sample_of, suits_lanes
from rfcheck.checking.verdicts import Sample
from rfcheck.checking.witness import witness_of
from rfcheck.claims.claim import Case, Detail
from rfcheck.engine import lanes
from rfcheck.engine.simulation import Simulation

_EXACT_WORK = 2 * SECOND
_MOST_WORK = 30 * SECOND
_LEAST_RUNS = 16
_MOST_RUNS = 20_000
# The sample that raised the suspicion was picked for looking bad, so its strength is taken to be this much too high.
_SELECTION_BIAS = 2.5


def runs_to_refute(request: Request, suspect: Sample) -> int:
    """How many fresh runs should be enough, if the suspicion is sound."""
    if suspect.case.claim.kind == "always":
        return suspect.runs
    needed = _SELECTION_BIAS * -math.log(request.alarms.next_level) / max(suspect.strength, 1e-9)
    return max(math.ceil(needed), _LEAST_RUNS)


def confirmed(request: Request, suspect: Sample, **labels: object) -> Result | None:
    """A refuting result with its witness, or None if fresh runs do not bear the suspicion out."""
    if suspect.case.claim.kind == "always":
        return _refutation(suspect, "One run is a counterexample.", labels)
    runs, case = runs_to_refute(request, suspect), _cut_short(suspect)
    work_per_run, how = suspect.work / suspect.runs, "Confirmed on fresh runs of the exact engine."
    if case.settings.engine == "batched":
        exact = changed(case, engine="exact", eta=None)
        allowed = _EXACT_WORK * request.effort / runs
        in_lanes = suits_lanes([exact], runs) and _has_lane_form(exact)
        if _episodes_needed(suspect, case) <= affordable_episodes(exact, allowed * (lanes.SPEED_UP if in_lanes else 1)):
            case, work_per_run = exact, allowed
        else:
            case, work_per_run = changed(case, eta=round((case.settings.eta or 0) / 10, 12)), 10 * work_per_run
            how = f"Confirmed on fresh batched runs at η = {case.settings.eta:g}; exact ones would take too long."
    runs = min(runs, _MOST_RUNS, max(int(_MOST_WORK * request.effort / work_per_run), _LEAST_RUNS))
    case = changed(case, seed=request.fresh_seed(), work_limit=20 * work_per_run + SECOND / 10)
    fresh = sample_of(case, runs, Detail.VERDICT, f"Confirming {case.claim.id}")
    return _refutation(fresh, how, labels) if fresh.verdict(request.alarms.spend()) == "refuted" else None


def _has_lane_form(case: Case) -> bool:
    return lanes.form_of(Simulation(case.algorithm, case.mdp, case.settings)) is not None


def _cut_short(suspect: Sample) -> Case:
    """A claim that holds at all times is refuted by the start of a run, so later episodes need not be played."""
    case = suspect.case
    times = sorted(m.place.episode for m in suspect.measurements if m.finding == "violated" and m.place)
    if not case.claim.time_uniform or len(times) < 4:
        return case
    limit = 10 ** math.ceil(math.log10(2 * times[int(0.8 * len(times))] + 10))
    return changed(case, limit=min(limit, case.settings.limit))


def _episodes_needed(suspect: Sample, case: Case) -> int:
    ends = [m.place.episode for m in suspect.measurements if m.place]
    all_stopped = suspect.stopped == suspect.runs == len(ends)
    return min(2 * max(ends) + 1, case.settings.last_episode) if all_stopped else case.settings.last_episode


def _refutation(sample: Sample, how: str, labels: dict[str, object]) -> Result:
    return summarised(sample, "refuted", counterexample=witness_of(sample, how), notes=(how,), **labels)
