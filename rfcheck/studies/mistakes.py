"""The PAC-MDP measure beside the regret: how many episodes play a policy that is not ε-optimal."""

from collections.abc import Iterator
from statistics import median

from rfcheck.algorithms.algorithm import Algorithm, Guarantee
from rfcheck.checking.request import SECOND, Request, changed
from rfcheck.checking.stored import Record
from rfcheck.checking.trials import sample_of
from rfcheck.claims.catalogue import Assertion
from rfcheck.claims.claim import Case
from rfcheck.claims.regret import REGRET, mistakes_figure
from rfcheck.engine.settings import DEFAULT_EPSILON, episode_work
from rfcheck.mdp.model import MDP
from rfcheck.mdp.specs import resolve
from rfcheck.studies.scope import Scope

_MODEL = "riverswim:S=3,H=4"
_BUDGETS = (10**3, 10**4, 10**5, 10**6, 10**8, 10**10, 10**12)
_RUNS = 3
_ETA = 0.03
_WORK_PER_RUN = 0.3 * SECOND
_UNBOUNDED = Assertion(REGRET, Guarantee("regret", lambda c: c.K * c.H))  # the runs are measured, and not judged


class Mistakes(Record):
    """Medians over the runs of one algorithm with one budget."""

    algorithm: str
    episodes: int
    engine: str
    eta: float | None
    regret: float
    mistakes: float | None  # None where the policies are known only as they are played


class MistakeCounts(Record):
    mdp: str
    epsilon: float
    runs: int
    rows: tuple[Mistakes, ...]


def plays_for_reward(algorithm: Algorithm) -> bool:
    return not algorithm.stops and algorithm.rewards != "hidden"


def mistake_counts(scope: Scope) -> MistakeCounts:
    """Both measures at each budget that a run can reach, on the user's first model with rewards or on a river."""
    mdp = next((model for model in scope.models or () if model.rewards is not None), None) or resolve(_MODEL)
    players = filter(plays_for_reward, (*scope.algorithms, *scope.others))
    suited = [algorithm for algorithm in players if mdp.stationary or not algorithm.stationary_only]
    rows = tuple(row for algorithm in suited for row in _rows(scope, algorithm, mdp))
    return MistakeCounts(mdp=mdp.name, epsilon=scope.epsilon or DEFAULT_EPSILON, runs=_RUNS, rows=rows)


def _rows(scope: Scope, algorithm: Algorithm, mdp: MDP) -> Iterator[Mistakes]:
    request, work = Request(algorithm, scope.delta, scope.epsilon, seed=scope.seed), _WORK_PER_RUN * scope.effort
    for episodes in _BUDGETS:
        case = request.case(_UNBOUNDED, mdp, episodes=episodes, epsilon=DEFAULT_EPSILON)
        if not algorithm.batchable and episodes * episode_work(mdp) > work:
            return
        row = _medians(changed(case, seed=request.fresh_seed(), work_limit=work, eta=case.settings.eta and _ETA))
        if row is None:
            return
        yield row


def _medians(case: Case) -> Mistakes | None:
    """None if the work did not last."""
    sample, settings = sample_of(case, _RUNS), case.settings
    if sample.cut_off:
        return None
    figures, name = [measurement.metrics for measurement in sample.measurements], mistakes_figure(settings.accuracy)
    return Mistakes(
        algorithm=case.algorithm.name,
        episodes=settings.last_episode,
        engine=settings.engine,
        eta=settings.eta,
        regret=median(one["regret"] for one in figures),
        mistakes=median(one[name] for one in figures) if all(name in one for one in figures) else None,
    )
