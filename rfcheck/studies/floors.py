"""How far the best-policy and the regret algorithms stay above the lower bounds."""

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.checking.panel import judge_cases
from rfcheck.checking.request import Request, changed
from rfcheck.checking.results import Result
from rfcheck.checking.stored import Record
from rfcheck.claims import lower_bounds
from rfcheck.claims.catalogue import assertions
from rfcheck.engine.settings import DEFAULT_EPSILON
from rfcheck.mdp.families.hard import domingues
from rfcheck.mdp.model import MDP
from rfcheck.studies.mistakes import plays_for_reward
from rfcheck.studies.scope import Scope

_SIZES = (6, 2, 6)
_EPISODES = 10_000
_RUNS = 24
# The claims of one group share their runs.
_STOPPING_FLOORS = ("stopping-time-floor", "stopping-time-floor-sharp")
_BUDGET_FLOORS = (("regret-floor", "regret-floor-sharp"), ("mistakes-floor",))


class Floors(Record):
    mdp: str
    statements: dict[str, str]  # of each claim, with its source
    results: tuple[Result, ...]


def judge_lower_bounds(scope: Scope) -> Floors:
    """The floors on the family's smallest instance, for each algorithm that they speak of."""
    mdp, results = domingues(*_SIZES, x=0.0, member=0), []
    for algorithm in (*scope.algorithms, *scope.others):
        if _identifies_a_policy(algorithm):
            results += _judged(scope, algorithm, mdp, _STOPPING_FLOORS)
        elif plays_for_reward(algorithm) and not algorithm.stationary_only:
            results += [result for ids in _BUDGET_FLOORS for result in _judged(scope, algorithm, mdp, ids)]
    statements = {claim.id: f"{claim.statement} {claim.source}." for claim in lower_bounds.CLAIMS}
    return Floors(mdp=mdp.name, statements=statements, results=tuple(result.but(sample=None) for result in results))


def _identifies_a_policy(algorithm: Algorithm) -> bool:
    is_whole = algorithm.settings.get("recommends") != "the first action"
    return algorithm.stops and "recommendation" in algorithm.outputs and is_whole


def _judged(scope: Scope, algorithm: Algorithm, mdp: MDP, ids: tuple[str, ...]) -> list[Result]:
    request = Request(algorithm, scope.delta, min(scope.epsilon or DEFAULT_EPSILON, mdp.H / 24), seed=scope.seed)
    cases = [request.case(one, mdp, episodes=_EPISODES, epsilon=DEFAULT_EPSILON) for one in assertions(algorithm, ids)]
    if not algorithm.stops:  # so few episodes can all be played
        cases = [changed(case, engine="exact", eta=None) for case in cases]
    return judge_cases(request, cases, max(round(_RUNS * scope.effort), 2))
