"""Puts claims on one model to the judge, with settings that fit the budget. Only this can lead to `holds`."""

from collections.abc import Hashable, Sequence
from typing import Any

from rfcheck.checking.fidelity import may_pool_unsaid
from rfcheck.checking.fine_costs import with_fine_costs
from rfcheck.checking.fitting import fit
from rfcheck.checking.hypotheses import case_within_hypotheses
from rfcheck.checking.playing import pilot_of, runs_in_python
from rfcheck.checking.request import Request
from rfcheck.checking.results import Result
from rfcheck.checking.run_experiment import (
    RunExperiment,
    SharedRuns,
    label_of,
    played_case,
    shared_samples,
    slack_at_first,
)
from rfcheck.checking.run_results import outside_hypotheses, run_result
from rfcheck.checking.scope import scope_of
from rfcheck.checking.work import (
    PANEL_WORK,
    SAMPLE_IN_PYTHON,
    affordable_episodes,
    on_exact_engine,
    round_down,
    start_work,
)
from rfcheck.claims.case import Case
from rfcheck.claims.monitor import Detail
from rfcheck.claims.run_claim import RunClaim, SanityCheck, procedure_of
from rfcheck.counting import count
from rfcheck.errors import InputError
from rfcheck.judge import sizes
from rfcheck.judge.budget import Work
from rfcheck.judge.decide import confirm, judge
from rfcheck.judge.experiment import Fidelity
from rfcheck.judge.sample import Sample
from rfcheck.judge.verdicts import Judgement
from rfcheck.mdp.model import MDP

_RUNS_OF_A_PROCEDURE = 2  # of a sanity check that must always hold
_RUNS_OF_AN_INVARIANT = 8  # of any other such claim, unless more are cheap; the panel's models add up to more
_EXACT_RUNS = 2
_FINEST_ETA = 1e-4


def judge_model(request: Request, claims: Sequence[RunClaim], mdp: MDP, work: Work = PANEL_WORK) -> list[Result]:
    """One result per claim. Claims with the same settings share their runs."""
    groups: dict[object, list[Case]] = {}
    results = []
    for claim in claims:
        case = case_within_hypotheses(request.for_claim(claim), claim, mdp)
        if claim.prior is not None:
            case = case_within_hypotheses(request, claim, prior_model(case))
        if not case.hypotheses_met:
            results.append(outside_hypotheses(case))
        elif case.allowed_failure < 0:
            raise InputError(f"The failure probability of {claim.id} is {case.allowed_failure:g}, below 0.")
        else:
            groups.setdefault((sharing_key(case), claim.length, claim.kind), []).append(case)
    for cases in groups.values():
        is_slow = any(map(runs_in_python, cases)) and not request.quick
        allowed = work._replace(sample=max(work.sample, SAMPLE_IN_PYTHON)) if is_slow else work
        results += _judge_planned(request.for_claim(cases[0].claim), cases, allowed.times(request.effort))
    order = [claim.id for claim in claims]
    results.sort(key=lambda result: order.index(result.claim))
    return [result.but(scope=scope_of([result])).noting(*mdp.origin.notes) for result in results]


def sharing_key(case: Case) -> Hashable:
    """Cases on one model that have the same key can watch the same runs."""
    is_alone = procedure_of(case.claim) or case.claim.draws_models
    return case.settings, case.claim.id if is_alone else None


def prior_model(case: Case) -> MDP:
    """A model that stands for the prior's draws while K and η are chosen."""
    drawn = case.model(0)
    return drawn.renamed(f"drawn from the prior, S={drawn.S},A={drawn.A},H={drawn.H}")


def _judge_planned(request: Request, planned: Sequence[Case], work: Work) -> list[Result]:
    """Judge cases that share their runs, once their K and engine are fitted to the work."""
    runs = request.runs or max(map(_runs_wanted, planned))
    # A constant, or a mean over models, cannot be taken from a few finer runs, so all of them are finer.
    claims = [case.claim for case in planned]
    needs_fine = any(claim.is_cost and (claim.open_constant or claim.draws_models) for claim in claims)
    cheap, most = (work.sample if needs_fine else work.cheap) / max(runs, sizes.LEAST), work.sample / sizes.LEAST
    cases, run_work = fit(request, planned, cheap, most)
    if not all(case.hypotheses_met for case in cases):  # fitting chose a K of which the theorem does not speak
        if planned[0].settings.engine == "exact":
            return _judge_those_met(request, planned, cases, work)
        cases, run_work = fit(request.but(episodes=planned[0].settings.episodes), planned, cheap, most)
    if request.runs is None:
        runs = _runs_within(cases[0], runs, run_work, work)
    results = judge_cases(request, cases, runs, work, run_work)
    return _with_exact_runs(request, with_fine_costs(results, work), work)


def _runs_wanted(case: Case) -> int:
    if case.claim.kind == "always":
        return _RUNS_OF_A_PROCEDURE if procedure_of(case.claim) else _RUNS_OF_AN_INVARIANT
    return sizes.needed(case.allowed_failure)


def _runs_within(case: Case, wanted: int, run_work: float, work: Work) -> int:
    trial_work = run_work + start_work(case.algorithm)
    cheap = int(work.cheap / trial_work)
    if case.claim.kind == "always":
        return wanted if procedure_of(case.claim) else min(max(wanted, cheap // 10), sizes.LEAST)
    # Where δ cannot be shown, the runs can only refute, and a few do that.
    return wanted if wanted <= sizes.affordable(trial_work, work) else max(sizes.LEAST, cheap)


def _judge_those_met(request: Request, planned: Sequence[Case], shortened: Sequence[Case], work: Work) -> list[Result]:
    K = count(planned[0].settings.last_episode)
    note = f"They are met at K = {K}, which exact runs do not reach at this effort: give that as episodes."
    met = [case for case, short in zip(planned, shortened, strict=True) if short.hypotheses_met]
    unmet = [outside_hypotheses(case).noting(note) for case in shortened if not case.hypotheses_met]
    return _judge_planned(request, met, work) + unmet if met else unmet


def judge_cases(
    request: Request, cases: Sequence[Case], runs: int, work: Work, run_work: float | None = None
) -> list[Result]:
    """Judge cases that share their runs, with the settings that they have."""
    shared, results = SharedRuns(cases, run_work), []
    for case, budget in zip(cases, request.budget.split(len(cases), work), strict=True):
        options: dict[str, Any] = {"label": label_of([case]), "shared": shared, "may_be_exact": request.engine is None}
        experiment = RunExperiment(case, run_work, slack_at_first, **options)
        is_fixed, only_refutes = request.runs is not None, _only_refutes(request, case.claim)
        judgement = judge(experiment, budget, runs, is_fixed=is_fixed, only_refutes=only_refutes)
        if judgement.has_faded and request.engine is None and case.settings.eta and not may_pool_unsaid(case):
            results.append(_after_overshoot(request, judgement, work))
        else:
            results.append(run_result(judgement))
    return results


def _only_refutes(request: Request, claim: RunClaim) -> bool:
    return not claim.declared or (request.quick and isinstance(claim, SanityCheck))


def _after_overshoot(request: Request, overshot: Judgement, work: Work) -> Result:
    """The violations were the batches' own. They can hide a later true one, so whole runs get smaller batches."""
    experiment = overshot.sample.experiment
    case, runs = experiment.case, request.runs or _runs_wanted(experiment.case)
    if experiment.fidelity is Fidelity.UNKNOWN:
        return _without_batches(request, case, work)
    if not case.claim.time_uniform:
        return run_result(overshot)
    finer = case.but(eta=float(f"{experiment.eta / 10:.2g}"), work_limit=work.sample / runs)
    if experiment.eta / 10 < _FINEST_ETA or (whole := pilot_of(finer, Detail.TRACE)).cut_off:
        return _without_batches(request, case, work)
    return judge_cases(request, [finer.but(work_limit=3 * work.sample / runs)], runs, work, whole.work)[0]


def _without_batches(request: Request, case: Case, work: Work) -> Result:
    """Judge on the exact engine, from now on, a claim that only batches violate."""
    request.overshot.add(case.claim.id)
    if request.episodes is not None:  # a K that was meant for batches is played as far as exact runs can go
        case = case.but(limit=min(affordable_episodes(case, work.sample / sizes.LEAST), case.settings.limit))
    (exact,) = _judge_planned(request, [on_exact_engine(case)], work)
    if exact.verdict == "holds" and (exact.episodes or 0) < (request.episodes or 0):
        exact = exact.doubted("Exact runs do not reach the K that was asked for: raise the effort.")
    return exact.noting(
        f"Batches at η = {case.settings.eta:g} violate it, but smaller ones do not, so batching caused that. "
        "It is judged on exact runs alone."
    )


def _with_exact_runs(request: Request, results: list[Result], work: Work) -> list[Result]:
    """Batches skip episodes, so a claim about every episode is also followed through the start of exact runs."""
    wanted = {result.claim: result for result in results if _needs_exact_runs(request, result)}
    if not wanted:
        return results
    cases = [result.case for result in wanted.values()]
    # What batches hide of a smooth bound is allowed for already. Others could fail at any single episode.
    uneven = [case for case in cases if not case.claim.scalable or case.algorithm.reads_episode]
    allowed = work.cheap if uneven else work.cheap / 5
    # A few long runs would miss a failure that has only some chance, so many short ones come first.
    for runs in (sizes.LEAST, _EXACT_RUNS) if uneven else (_EXACT_RUNS,):
        limit = min(min(affordable_episodes(case, allowed / runs), case.settings.limit) for case in cases)
        exact = [on_exact_engine(case).but(limit=limit) for case in cases]
        for case, sample in zip(cases, shared_samples(exact, request.fresh_seed(), runs, Detail.VERDICT), strict=True):
            if (result := wanted[case.claim.id]).verdict != "refuted":
                wanted[result.claim] = _after_exact_runs(request, result, sample, work)
    return [wanted.get(result.claim, result) for result in results]


def _needs_exact_runs(request: Request, result: Result) -> bool:
    claim, is_open = result.case.claim, result.verdict in ("holds", "inconclusive")
    is_wanted = is_open and not _only_refutes(request, claim) and request.engine is None
    return is_wanted and result.eta is not None and claim.time_uniform


def _after_exact_runs(request: Request, result: Result, exact: Sample, work: Work) -> Result:
    """Where some of them failed, the claim is judged on exact runs that go a little past their violations."""
    if exact.failures:
        case, (budget,) = played_case(exact), request.budget.split(1, work)
        if case.claim.kind == "always":
            return run_result(confirm(exact, budget))
        latest = max(run.place.episode for run in exact.trials if run.place)
        shorter = case.but(limit=min(round_down(4 * latest + 10), case.settings.limit))
        run_work = pilot_of(shorter, Detail.TRACE).work
        judgement = judge(RunExperiment(shorter, run_work, label=label_of([case])), budget, _runs_wanted(case))
        if judgement.verdict in ("refuted", "inconclusive"):
            return run_result(judgement)
    return result.but(exact_episodes=min(run.episodes for run in exact.trials))
