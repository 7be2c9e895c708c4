"""Chooses the budget of episodes and the engine for a model, from pilot runs, to fit a budget of work."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rfcheck.checking.request import COARSE_ETA, LARGEST_ETA, Request, changed, with_own_delta
from rfcheck.checking.trials import Trial, trial
from rfcheck.checking.verdicts import FINE_ETA
from rfcheck.checking.work import affordable_episodes, at_eta, cost_ratio, round_down
from rfcheck.claims.catalogue import Assertion
from rfcheck.claims.claim import LONG_RUN, Case, Detail
from rfcheck.claims.trivial import largest_return, worst_loss
from rfcheck.engine.settings import DEFAULT_EPSILON, DEFAULT_ETA, episode_work
from rfcheck.mdp.model import MDP

_BUDGETS = (10**6, 10**9, 10**12, 10**15)
_ETAS = (DEFAULT_ETA, FINE_ETA, 0.1, LARGEST_ETA)
# A cost bound is tested where it is this share of the trivial bound: far enough below to be non-vacuous, and not so far
# that the interval on the mean needs very many runs.
_SHARE_OF_TRIVIAL = 0.25
_UNREACHABLE_EPSILON = 1e-12
# A run may take this many times its allowance before it is cut off, since runs differ from their pilot.
_HEADROOM = 3
_SHARE_OF_LIMIT = 2 / 3


@dataclass(frozen=True)
class Allowance:
    """Work per run: what a finer engine may cost, and the most that a run is planned to cost."""

    comfortable: float
    most: float


def planned_case(request: Request, assertion: Assertion, mdp: MDP) -> Case:
    """The case that a claim would have if work were free."""
    claim, guarantee = assertion.claim, assertion.guarantee
    if claim.length == "endless":
        return request.case(assertion, mdp, episodes=LONG_RUN, epsilon=_UNREACHABLE_EPSILON)
    if claim.length == "cost" and guarantee.bound is not None and not claim.at_least and not guarantee.open_constant:
        for K in (factor * 10**power for power in range(2, 16) for factor in (1, 3)):
            case = request.case(assertion, mdp, episodes=K, epsilon=DEFAULT_EPSILON)
            if case.bound <= _SHARE_OF_TRIVIAL * K * trivial_regret(case):
                break
        return case
    return request.case(assertion, mdp, episodes=_BUDGETS[0], epsilon=DEFAULT_EPSILON)


def trivial_regret(case: Case) -> float:
    """The most that an episode can lose. Where that is 0, or differs between runs, the most that it can earn."""
    loss = 0.0 if case.draws_models else worst_loss(case.mdp)
    return loss or min(case.mdp.H, case.algorithm.total_reward or case.mdp.H)


def is_at_stop(case: Case) -> bool:
    """Whether the claim is decided only once the algorithm stops."""
    return case.algorithm.stops and not case.claim.time_uniform and case.claim.length != "endless"


def trivial_epsilon(case: Case) -> float:
    """The ε from which whatever is handed over at a stop is ε-optimal."""
    return worst_loss(case.mdp) if "recommendation" in case.algorithm.outputs else largest_return(case)


def is_cost(case: Case) -> bool:
    """Whether the claim is about a total over the run, such as regret or a stopping time, which batches inflate."""
    return case.claim.needs_bound or case.claim.length == "cost"


def fit(request: Request, cases: Sequence[Case], allowance: Allowance) -> tuple[list[Case], float]:
    """The cases, which share their runs, with settings that fit; and about what one run then costs."""
    cases = _all(cases, seed=request.fresh_seed(), work_limit=allowance.most)
    if cases[0].claim.experiment is not None:
        return cases, 0.0
    if cases[0].settings.engine == "exact":
        cases = _shorten(request, cases, allowance)
    elif all(case.claim.scalable or is_cost(case) for case in cases):  # their runs tell how near a violation they came
        cases = _all(cases, eta=COARSE_ETA)
    cases, pilot = pilot_run(request, cases)
    work = pilot.work
    # A run that is violated may have ended early, and says little of the cost.
    judged = (m for case, m in zip(cases, pilot.measurements, strict=True) if not case.guarantee.open_constant)
    if cases[0].claim.length != "endless" and not pilot.out_of_work and all(m.finding != "violated" for m in judged):
        cases, work = on_finest_engine(request, cases, pilot.episodes, pilot.work, allowance.comfortable)
    elif cases[0].settings.eta == COARSE_ETA and cases[0].claim.length != "endless" and not pilot.out_of_work:
        cases = _all(cases, eta=LARGEST_ETA)
    return _all(cases, work_limit=allowance.most * (1 if pilot.out_of_work else _HEADROOM)), work


def pilot_run(request: Request, cases: list[Case]) -> tuple[list[Case], Trial]:
    """The cases with a K or an ε at which they can show something, if one is in reach; and a run of them."""
    pilot = trial(cases, 0, Detail.PROBE)
    if request.episodes is None and not request.algorithm.stops:
        return _until_informative(cases, pilot)
    if request.epsilon is None and cases[0].settings.engine == "exact" and any(map(is_at_stop, cases)):
        return _until_stopping(cases, pilot)
    return cases, pilot


def on_finest_engine(
    request: Request, cases: Sequence[Case], episodes: int, work: float, allowed: float
) -> tuple[list[Case], float]:
    """The cases, whose runs play so many episodes for this work, on the finest engine that costs at most `allowed`."""
    eta = cases[0].settings.eta
    if eta is None:
        return list(cases), work
    if request.engine is None and episodes * episode_work(cases[0].mdp) <= allowed:
        affordable = min(affordable_episodes(case, allowed) for case in cases)
        if episodes <= affordable:
            return _all(cases, engine="exact", eta=None, work_limit=None), allowed * episodes / affordable + work
    for finer in _ETAS:
        if finer < eta and work * cost_ratio(eta, finer) <= allowed:
            return [at_eta(case, finer) for case in cases], work * cost_ratio(eta, finer)
    return list(cases), work


def _all(cases: Sequence[Case], **settings: object) -> list[Case]:
    return [with_own_delta(changed(case, **settings)) for case in cases]


def _shorten(request: Request, cases: list[Case], allowance: Allowance) -> list[Case]:
    if request.episodes is not None:
        return _all(cases, work_limit=None)
    affordable = min(affordable_episodes(case, allowance.most / 2) for case in cases)
    episodes = min(affordable, cases[0].settings.last_episode)
    return _all(cases, **{"limit" if request.algorithm.stops else "episodes": episodes})


def _until_stopping(cases: list[Case], pilot: Trial) -> tuple[list[Case], Trial]:
    """ε doubles until a run stops well within the episodes that it can afford, unless that makes it trivial."""
    coarser, tried = cases, pilot
    while not tried.stopped or tried.episodes > _SHARE_OF_LIMIT * coarser[0].settings.last_episode:
        epsilon = 2 * (coarser[0].settings.epsilon or math.inf)
        coarser = _all(coarser, epsilon=epsilon)
        if not all(case.hypotheses_met and epsilon < trivial_epsilon(case) for case in coarser):
            return cases, pilot
        tried = trial(coarser, 0, Detail.PROBE)
    return coarser, tried


def _until_informative(cases: list[Case], pilot: Trial) -> tuple[list[Case], Trial]:
    """K grows until the bound is non-vacuous, and shrinks if a run cannot reach it."""
    if cases[0].settings.engine == "batched" and cases[0].claim.length == "any":
        for episodes in _BUDGETS[1:]:
            if pilot.out_of_work or all(m.informative for m in pilot.measurements):
                break
            cases = _all(cases, episodes=episodes)
            pilot = trial(cases, 0, Detail.PROBE)
    if pilot.out_of_work and cases[0].claim.length != "endless":
        cases = _all(cases, episodes=round_down(max(pilot.episodes, 1)))
        pilot = replace(pilot, out_of_work=False)
    return cases, pilot
