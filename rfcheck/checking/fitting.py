"""Chooses the budget of episodes and the engine for a model, from pilot runs, to fit a budget of work."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from rfcheck.checking.request import LARGEST_ETA, Request, changed, with_own_delta
from rfcheck.checking.trials import Trial, runs_in_python, trial
from rfcheck.claims.catalogue import Assertion
from rfcheck.claims.claim import Case, Detail
from rfcheck.claims.convergence import LONG_RUN
from rfcheck.engine.settings import DEFAULT_EPSILON, DEFAULT_ETA, episode_work
from rfcheck.mdp.model import MDP

_BUDGETS = (10**6, 10**9, 10**12, 10**15)
_ETAS = (DEFAULT_ETA, 0.03, 0.1)
# A cost bound is tested where it is this share of K·H: far enough below to say something, and not so far that the
# interval on the mean needs very many runs.
_SHARE_OF_CEILING = 0.25
_UNREACHABLE_EPSILON = 1e-12
# A run may take this many times its allowance before it is cut off, since runs differ from their pilot.
_HEADROOM = 3


@dataclass(frozen=True)
class Allowance:
    """Work per run: what a finer engine may cost, and the most that a run is planned to cost."""

    comfortable: float
    most: float


def planned_case(request: Request, assertion: Assertion, mdp: MDP) -> Case:
    """The case that a claim would have if work were free."""
    if assertion.claim.length == "endless":
        return request.case(assertion, mdp, episodes=LONG_RUN, epsilon=_UNREACHABLE_EPSILON)
    if assertion.claim.length == "cost" and not assertion.claim.at_least and not assertion.guarantee.open_constant:
        for K in (factor * 10**power for power in range(2, 16) for factor in (1, 3)):
            case = request.case(assertion, mdp, episodes=K, epsilon=DEFAULT_EPSILON)
            if case.bound <= _SHARE_OF_CEILING * K * mdp.H:
                break
        return case
    return request.case(assertion, mdp, episodes=_BUDGETS[0], epsilon=DEFAULT_EPSILON)


def fitted(request: Request, cases: Sequence[Case], allowance: Allowance) -> tuple[list[Case], float]:
    """The cases, which share their runs, with settings that fit; and about what one run then costs."""
    cases = _all(cases, seed=request.fresh_seed(), work_limit=allowance.most)
    if cases[0].claim.experiment is not None:
        return cases, 0.0
    if cases[0].settings.engine == "exact":
        cases = _shortened_to_fit(request, cases, allowance)
    pilot = trial(cases, 0, Detail.PROBE)
    if request.episodes is None and not request.algorithm.stops:
        cases, pilot = _with_telling_budget(cases, pilot)
    work = pilot.work
    if cases[0].settings.engine == "batched" and cases[0].claim.length != "endless" and not pilot.out_of_work:
        cases, work = _on_finest_engine(request, cases, pilot, allowance)
    return _all(cases, work_limit=allowance.most * (1 if pilot.out_of_work else _HEADROOM)), work


def _all(cases: Sequence[Case], **settings: object) -> list[Case]:
    return [with_own_delta(changed(case, **settings)) for case in cases]


def _round_down(episodes: float) -> int:
    """To one significant digit."""
    unit = 10 ** (len(str(int(episodes))) - 1)
    return max(int(episodes) // unit * unit, 1)


def affordable_episodes(case: Case, work: float) -> int:
    """How many episodes of this case the exact engine plays for this much work, judged by its first few."""
    short, longer = (trial([changed(case, limit=n, work_limit=None)], 0, Detail.PROBE) for n in (1, 17))
    per_episode = max((longer.work - short.work) / max(longer.episodes - short.episodes, 1), episode_work(case.mdp))
    return _round_down(max(work / per_episode, 1))


def _shortened_to_fit(request: Request, cases: list[Case], allowance: Allowance) -> list[Case]:
    if request.episodes is not None:
        return _all(cases, work_limit=None)
    episodes = min(affordable_episodes(cases[0], allowance.most / 2), cases[0].settings.last_episode)
    return _all(cases, **{"limit" if request.algorithm.stops else "episodes": episodes})


def _with_telling_budget(cases: list[Case], pilot: Trial) -> tuple[list[Case], Trial]:
    """K is raised until the bound bites, and lowered if a run cannot reach it."""
    if cases[0].settings.engine == "batched" and cases[0].claim.length == "any":
        for episodes in _BUDGETS[1:]:
            if pilot.out_of_work or all(m.informative for m in pilot.measurements):
                break
            cases = _all(cases, episodes=episodes)
            pilot = trial(cases, 0, Detail.PROBE)
    if pilot.out_of_work and cases[0].claim.length != "endless":
        cases = _all(cases, episodes=_round_down(max(pilot.episodes, 1)))
        pilot = replace(pilot, out_of_work=False)
    return cases, pilot


def _on_finest_engine(
    request: Request, cases: list[Case], pilot: Trial, allowance: Allowance
) -> tuple[list[Case], float]:
    judged = (m for case, m in zip(cases, pilot.measurements, strict=True) if not case.guarantee.open_constant)
    if any(m.finding == "violated" for m in judged):  # it may have ended early, and says little of the cost
        return cases, pilot.work
    exact_work = pilot.episodes * episode_work(cases[0].mdp)
    if request.engine is None and exact_work <= allowance.comfortable and not runs_in_python(cases[0]):
        exact = _all(cases, engine="exact", eta=None)
        affordable = affordable_episodes(exact[0], allowance.comfortable)  # a backup may cost far more than a plain one
        if pilot.episodes <= affordable:
            return exact, allowance.comfortable * pilot.episodes / affordable + pilot.work
    for eta in _ETAS:
        if pilot.work * LARGEST_ETA / eta <= allowance.comfortable:
            return _all(cases, eta=eta), pilot.work * LARGEST_ETA / eta
    return cases, pilot.work
