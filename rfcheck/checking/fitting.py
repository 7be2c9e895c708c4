"""Chooses the budget of episodes and the engine for a model, from pilot runs, to fit a budget of work."""

import math
from collections.abc import Sequence
from dataclasses import replace

from rfcheck.checking.playing import Measurements, play_run
from rfcheck.checking.request import Request
from rfcheck.checking.work import (
    COARSE_ETA,
    LARGEST_ETA,
    affordable_episodes,
    on_finest_engine,
    round_down,
)
from rfcheck.claims.case import LONG_RUN, Case
from rfcheck.claims.monitor import Detail
from rfcheck.claims.run_claim import RunClaim, procedure_of
from rfcheck.claims.trivial import largest_return, worst_loss
from rfcheck.engine.settings import DEFAULT_EPSILON
from rfcheck.mdp.model import MDP

_BUDGETS = (10**6, 10**9, 10**12, 10**15)
# A cost bound is tested where it is this share of the trivial bound: far enough below to be non-vacuous, and not so far
# that the interval on the mean needs very many runs.
_SHARE_OF_TRIVIAL = 0.25
_UNREACHABLE_EPSILON = 1e-12
# A run may take this many times its allowance before it is cut off, since runs differ from their pilot.
_HEADROOM = 3
_SHARE_OF_LIMIT = 2 / 3


def planned_case(request: Request, claim: RunClaim, mdp: MDP) -> Case:
    """The case that a claim would have if work were free."""
    if claim.length == "endless":
        return request.case(claim, mdp, episodes=LONG_RUN, epsilon=_UNREACHABLE_EPSILON)
    if claim.length == "cost" and claim.bound is not None and not claim.at_least and not claim.open_constant:
        for K in (factor * 10**power for power in range(2, 16) for factor in (1, 3)):
            case = request.case(claim, mdp, episodes=K, epsilon=DEFAULT_EPSILON)
            if case.bound <= _SHARE_OF_TRIVIAL * K * trivial_regret(case):
                break
        return case
    return request.case(claim, mdp, episodes=_BUDGETS[0], epsilon=DEFAULT_EPSILON)


def trivial_regret(case: Case) -> float:
    """The most that an episode can lose. Where that is 0, or differs between runs, the most that it can earn."""
    loss = 0.0 if case.claim.draws_models else worst_loss(case.mdp)
    return loss or min(case.mdp.H, case.algorithm.total_reward or case.mdp.H)


def is_at_stop(case: Case) -> bool:
    """Whether the claim is decided only once the algorithm stops."""
    return case.waits_for_the_stop and case.claim.length != "endless"


def trivial_epsilon(case: Case) -> float:
    """The ε from which whatever is handed over at a stop is ε-optimal."""
    return worst_loss(case.mdp) if "recommendation" in case.algorithm.outputs else largest_return(case)


def fit(request: Request, cases: Sequence[Case], cheap: float, most: float) -> tuple[list[Case], float]:
    """The cases, which share their runs, with settings that fit; and about what one run then costs.

    A finer engine may cost a run `cheap` work, and none is planned to cost more than `most`.
    """
    cases = _all(cases, seed=request.fresh_seed(), work_limit=most)
    if procedure_of(cases[0].claim):
        return cases, 0.0
    if cases[0].settings.engine == "exact":
        cases = _shorten(request, cases, most)
    elif all(case.claim.scalable or case.claim.is_cost for case in cases):  # they tell how near a violation they came
        cases = _all(cases, eta=COARSE_ETA)
    cases, pilot = pilot_run(request, cases)
    run, work = pilot[0], pilot[0].work
    if run.cut_off:
        return _all(cases, work_limit=most), work
    # A run that is violated may have ended early, and says little of the cost.
    judged = (found for case, found in zip(cases, pilot, strict=True) if not case.claim.open_constant)
    if all(found.finding != "violated" for found in judged):
        cases, work = on_finest_engine(cases, run.episodes, work, cheap, may_be_exact=request.engine is None)
    elif cases[0].settings.eta == COARSE_ETA:
        cases = _all(cases, eta=LARGEST_ETA)
    return _all(cases, work_limit=most * _HEADROOM), work


def pilot_run(request: Request, cases: list[Case]) -> tuple[list[Case], Measurements]:
    """The cases with a K or an ε at which they can show something, if one is in reach; and a run of them."""
    pilot = play_run(cases, 0, Detail.PILOT)
    if request.episodes is None and not request.algorithm.stops:
        return _until_non_vacuous(cases, pilot)
    if request.epsilon is None and cases[0].settings.engine == "exact" and any(map(is_at_stop, cases)):
        return _until_stopping(cases, pilot)
    return cases, pilot


def _all(cases: Sequence[Case], **settings: object) -> list[Case]:
    return [case.but(**settings).with_own_delta() for case in cases]


def _shorten(request: Request, cases: list[Case], work: float) -> list[Case]:
    if request.episodes is not None:
        return _all(cases, work_limit=None)
    affordable = min(affordable_episodes(case, work / 2) for case in cases)
    episodes = min(affordable, cases[0].settings.last_episode)
    return _all(cases, **{"limit" if request.algorithm.stops else "episodes": episodes})


def _until_stopping(cases: list[Case], pilot: Measurements) -> tuple[list[Case], Measurements]:
    """ε doubles until a run stops well within the episodes that it can afford, unless that makes it trivial."""
    coarser, tried = cases, pilot
    while not tried[0].stopped or tried[0].episodes > _SHARE_OF_LIMIT * coarser[0].settings.last_episode:
        epsilon = 2 * (coarser[0].settings.epsilon or math.inf)
        coarser = _all(coarser, epsilon=epsilon)
        if not all(case.hypotheses_met and epsilon < trivial_epsilon(case) for case in coarser):
            return cases, pilot
        tried = play_run(coarser, 0, Detail.PILOT)
    return coarser, tried


def _until_non_vacuous(cases: list[Case], pilot: Measurements) -> tuple[list[Case], Measurements]:
    """K grows until the bound is non-vacuous, and shrinks if a run cannot reach it."""
    if cases[0].settings.engine == "batched" and cases[0].claim.length == "any":
        for episodes in _BUDGETS[1:]:
            if pilot[0].cut_off or all(found.non_vacuous for found in pilot):
                break
            cases = _all(cases, episodes=episodes)
            pilot = play_run(cases, 0, Detail.PILOT)
    if pilot[0].cut_off:
        cases = _all(cases, episodes=round_down(max(pilot[0].episodes, 1)))
        pilot = tuple(replace(found, cut_off=False) for found in pilot)
    return cases, pilot
