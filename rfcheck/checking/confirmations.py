"""Proposes the runs that should confirm a candidate most cheaply: exact ones if possible, else smaller batches."""

from collections.abc import Iterator
from typing import NamedTuple

from rfcheck.checking.work import affordable_episodes, at_eta, cost_ratio, on_exact_engine, round_down
from rfcheck.claims.case import Case
from rfcheck.claims.run_claim import procedure_of
from rfcheck.judge import sizes, thresholds
from rfcheck.judge.budget import Budget
from rfcheck.judge.experiment import Fidelity
from rfcheck.judge.sample import Sample
from rfcheck.judge.statistics import excess_rate

_SHARE_FOR_EXACT_RUNS = 1 / 15  # of the work of a confirmation, where smaller batches would do too
_LEAST_EARLY = 5  # violations, for their share of the runs to be trusted
_EPISODES_TO_START = 500  # a run costs as much


class Confirmation(NamedTuple):
    """A case to test afresh, about how many runs of it should refute the claim, and the work of each."""

    case: Case
    runs: int
    run_work: float


def plans(candidate: Sample, budget: Budget) -> Iterator[Confirmation]:
    """The cheapest first."""
    fidelity, runs, case = candidate.experiment.fidelity, sizes.to_refute(candidate, budget), _cut_short(candidate)
    run_work, episodes = candidate.work / candidate.size, _episodes_needed(candidate, case)
    if procedure_of(case.claim):
        return
    exact_work = budget.work.confirmation * (1 if fidelity is Fidelity.UNKNOWN else _SHARE_FOR_EXACT_RUNS)
    if early := _by_early_violations(candidate, budget, runs * episodes, exact_work):
        yield early
    if case.settings.eta and episodes <= (affordable := affordable_episodes(case, exact_work / runs, runs)):
        yield Confirmation(on_exact_engine(case), runs, exact_work / runs * episodes / affordable)
    elif fidelity is Fidelity.EXACT:
        yield Confirmation(case, runs, run_work)
    elif fidelity is Fidelity.CONVERGENT:
        yield _in_smaller_batches(case, runs, run_work, budget)


def _in_smaller_batches(case: Case, runs: int, run_work: float, budget: Budget) -> Confirmation:
    """A tenth of η tells an overshoot by its depth. A claim that compares outputs has none, so a third can do."""
    eta = case.settings.eta or 0.0
    is_expensive = runs * run_work * cost_ratio(eta, eta / 10) > budget.work.confirmation / 3
    finer = eta / 3 if case.claim.scalable and (is_expensive or eta <= thresholds.FINE_ETA) else eta / 10
    finer = float(f"{min(finer, thresholds.FINE_ETA) if case.claim.is_cost else finer:.2g}")
    return Confirmation(at_eta(case, finer), runs, run_work * cost_ratio(eta, finer))


def _by_early_violations(
    candidate: Sample, budget: Budget, episodes_otherwise: float, work: float
) -> Confirmation | None:
    """Exact runs that are cut far shorter than it takes to see most violations.

    First violations often have a long tail, and runs without one are played to their end. So more, shorter runs can be
    many times cheaper.
    """
    case = candidate.experiment.case
    if not case.claim.time_uniform or case.claim.kind == "always" or candidate.is_at_each_episode:
        return None
    options = []
    for seen, time in enumerate(_violation_times(candidate), 1):
        if seen >= _LEAST_EARLY and (strength := excess_rate(seen / candidate.size, case.allowed_failure)) > 0:
            options.append((sizes.at_strength(strength, budget), min(round_down(2 * time + 10), case.settings.limit)))
    if not options:
        return None
    runs, limit = min(options, key=lambda option: option[0] * (option[1] + _EPISODES_TO_START))
    if runs * (limit + _EPISODES_TO_START) > episodes_otherwise / 2:
        return None
    short = on_exact_engine(case).but(limit=limit)
    affordable = affordable_episodes(short, work / runs)
    return Confirmation(short, runs, work / runs * limit / affordable) if limit <= affordable else None


def _violation_times(sample: Sample) -> list[int]:
    return sorted(run.place.episode for run in sample.trials if run.finding == "violated" and run.place)


def _cut_short(candidate: Sample) -> Case:
    """A claim about every episode is refuted by the start of a run, so later episodes need not be played."""
    case, times = candidate.experiment.case, _violation_times(candidate)
    if candidate.is_at_each_episode and candidate.failures:
        enough = min((candidate.failures + case.allowed_failure * candidate.size) / 2, candidate.failures)
        times = [min(episode for episode, failures in candidate.failures_by_episode.items() if failures >= enough)]
    if not case.claim.time_uniform or not times:
        return case
    # The fewer violations were seen, and the more they vary, the more room is left for later ones.
    room = 3 if len(times) >= 8 or candidate.is_at_each_episode or case.claim.kind == "always" else 30
    limit = round_down(room * times[int(0.9 * len(times))] + 10)
    return case.but(limit=min(limit, case.settings.limit))


def _episodes_needed(candidate: Sample, case: Case) -> int:
    if not all(run.stopped for run in candidate.trials):
        return case.settings.last_episode
    return min(2 * max(run.episodes for run in candidate.trials) + 1, case.settings.last_episode)
