"""The verdicts of a report: a first check of each algorithm, then more runs of its headline claims."""

from collections.abc import Sequence
from dataclasses import replace

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.algorithms.catalogue import built_ins
from rfcheck.checking.check import chosen_assertions, run_check
from rfcheck.checking.fitting import planned_case
from rfcheck.checking.panel import PANEL, Budget, default_panel, judge_model
from rfcheck.checking.request import LARGEST_ETA, SECOND, Request, changed
from rfcheck.checking.results import Result
from rfcheck.checking.trials import trial
from rfcheck.claims.catalogue import Assertion, assertions
from rfcheck.claims.claim import Detail
from rfcheck.engine.settings import episode_work
from rfcheck.errors import InputError, UserCodeError
from rfcheck.mdp.model import MDP
from rfcheck.native.streams import derived_seed
from rfcheck.studies.report.record import Findings, Omission, headline_claims
from rfcheck.studies.scope import Scope

DEEP_RUNS = 300
# The talk's own algorithm gets the work for the finest batches on the panel's largest model, and for larger models.
FLAGSHIP = "rf-express"

_PILOT_WORK = 0.02 * SECOND  # so little that a first check stays on the coarsest batches
_MOST_ON_PANEL = 10 * SECOND
_FINER_BATCHES, _FLAGSHIP_FINER_BATCHES = 2.5 * SECOND, 45 * SECOND
_ON_OWN_MODELS, _FLAGSHIP_ON_OWN_MODELS = 15 * SECOND, 45 * SECOND
_BRIEF = Budget(0.05 * SECOND, 0.6 * SECOND)
_BRIEF_ON_OWN_MODELS = 1.5 * SECOND
_BRIEF_MODELS = 2
_RUNS_OF_A_VERDICT, _RUNS_OF_A_GLIMPSE, _LENGTH_OF_A_GLIMPSE = 64, 3, 4
_LEAST_EPISODES = _RUNS_OF_A_VERDICT * 200  # over all the runs of a model; fewer would show nothing


def is_built_in(algorithm: Algorithm) -> bool:
    return built_ins().get(algorithm.name) is algorithm


def request_for(scope: Scope, algorithm: Algorithm, purpose: str | None = None) -> Request:
    """Each purpose draws runs of its own. With none, the runs are those of `check` with the same seed."""
    seed = scope.seed if purpose is None else derived_seed(scope.seed, purpose)
    return Request(algorithm, scope.delta, scope.epsilon, seed=seed, effort=scope.effort)


def claims_in(scope: Scope, algorithm: Algorithm) -> tuple[list[Assertion], list[Assertion]]:
    """The headline claims and the rest. As in `check`, a user's models get only those that speak of any model."""
    chosen = [a for a in assertions(algorithm) if scope.models is None or a.claim.models is None]
    headline = headline_claims(algorithm)
    return [a for a in chosen if a.claim.id in headline], [a for a in chosen if a.claim.id not in headline]


def in_depth(scope: Scope, algorithm: Algorithm) -> Findings:
    """A built-in's headline claims; or all the claims of a user's algorithm, with the search."""
    request, (headline, _) = request_for(scope, algorithm), claims_in(scope, algorithm)
    if is_built_in(algorithm):
        first = _judged(request, headline, scope.models, Budget(_PILOT_WORK, _most_work(scope, algorithm)))
    else:
        outcome = run_check(request, chosen_assertions(algorithm, None, scope.models), scope.models)
        first = Findings(algorithm=algorithm.name, results=outcome.results, searches=outcome.searches)
    deeper = _deepened(scope, request, headline, first.results)
    # A later result replaces an earlier one of its claim and model. Only a refutation ever follows a refutation.
    latest = {(result.claim, result.mdp): result for result in (*first.results, *deeper)}
    return first.model_copy(update={"results": tuple(latest.values())})


def briefly(scope: Scope, algorithm: Algorithm) -> Findings:
    """On a small budget, the claims of a built-in that `in_depth` leaves out."""
    (headline, rest), request = claims_in(scope, algorithm), request_for(scope, algorithm, "briefly")
    if scope.models is not None:
        chosen = [a for a in rest if a.declared] if algorithm in scope.algorithms else headline
        if not chosen and not headline:
            return _with_no_claim(algorithm, scope.models)
        return _judged(request, chosen, scope.models, replace(_BRIEF, most=_BRIEF_ON_OWN_MODELS / len(scope.models)))
    chosen = rest if algorithm in scope.algorithms else [*headline, *(a for a in rest if a.declared)]
    panel = default_panel(algorithm)[:_BRIEF_MODELS]
    anywhere = _judged(request, [a for a in chosen if a.claim.models is None], panel, _BRIEF)
    on_their_own = _judged(request, [a for a in chosen if a.claim.models is not None], None, _BRIEF)
    return anywhere.model_copy(update={"results": anywhere.results + on_their_own.results})


def coarse_work(result: Result) -> float:
    """About what one of the result's runs costs with the coarsest batches."""
    return result.work / result.runs * (result.eta or LARGEST_ETA) / LARGEST_ETA


def _most_work(scope: Scope, algorithm: Algorithm) -> float:
    """For the runs of one model."""
    if scope.models is None:
        return _MOST_ON_PANEL
    return (_FLAGSHIP_ON_OWN_MODELS if algorithm.name == FLAGSHIP else _ON_OWN_MODELS) / len(scope.models)


def _with_no_claim(algorithm: Algorithm, models: Sequence[MDP]) -> Findings:
    claims, reason = tuple(headline_claims(algorithm)), "They speak only of the models in their sources."
    omissions = (Omission(algorithm=algorithm.name, mdp=mdp.name, claims=claims, reason=reason) for mdp in models)
    return Findings(algorithm=algorithm.name, omissions=tuple(omissions))


def _judged(request: Request, chosen: Sequence[Assertion], models: Sequence[MDP] | None, budget: Budget) -> Findings:
    """A built-in that refuses a model, or that the budget cannot carry on it, is recorded as such."""
    name, claims = request.algorithm.name, tuple(assertion.claim.id for assertion in chosen)
    if models is None:
        return Findings(algorithm=name, results=run_check(request, chosen, search=False, budget=budget).results)
    results, omissions = [], []
    for mdp in models if chosen else ():
        try:
            _require_affordable(request, mdp, budget)
            results += _judged_or_glimpsed(request, chosen, mdp, budget)
        except UserCodeError:
            raise
        except InputError as error:
            omissions.append(Omission(algorithm=name, mdp=mdp.name, claims=claims, reason=str(error)))
    return Findings(algorithm=name, results=tuple(results), omissions=tuple(omissions))


def _judged_or_glimpsed(request: Request, chosen: Sequence[Assertion], mdp: MDP, budget: Budget) -> list[Result]:
    """Where enough runs for a verdict would all be too short to say anything, a few longer ones show more for less."""
    if not _is_out_of_reach(request, chosen[0], mdp, budget):
        return judge_model(request, chosen, mdp, budget)
    few = replace(request, runs=_RUNS_OF_A_GLIMPSE, seed=request.fresh_seed())
    results = judge_model(few, chosen, mdp, replace(budget, most=_LENGTH_OF_A_GLIMPSE * budget.most))
    note = f"Runs are so long here that only {_RUNS_OF_A_GLIMPSE} were played."
    return [r.noting(note) if r.runs and r.verdict in ("inconclusive", "vacuous") else r for r in results]


def _is_out_of_reach(request: Request, assertion: Assertion, mdp: MDP, budget: Budget) -> bool:
    case = planned_case(request, assertion, mdp)
    if case.settings.engine != "batched" or case.claim.monitor is None or not case.hypotheses_met:
        return False
    limit = budget.most * request.effort / _RUNS_OF_A_VERDICT
    pilot = trial([changed(case, seed=request.fresh_seed(), work_limit=limit)], 0, Detail.PROBE)
    return pilot.out_of_work and (request.algorithm.stops or not pilot.measurements[0].informative)


def _require_affordable(request: Request, mdp: MDP, budget: Budget) -> None:
    if _LEAST_EPISODES * episode_work(mdp) > budget.most * request.effort:
        raise InputError("The model is too large for this share of the work. Raise the effort, or use rfcheck check.")


def _deepened(scope: Scope, request: Request, headline: Sequence[Assertion], first: Sequence[Result]) -> list[Result]:
    """A larger, fresh sample wherever the first shows that it is affordable, of each claim not yet refuted."""
    runs, algorithm = max(round(DEEP_RUNS * scope.effort), 1), request.algorithm
    deeper = replace(request, runs=runs, seed=derived_seed(scope.seed, "deeper"))  # it shares the false-alarm budget
    most = _most_work(scope, algorithm) * scope.effort
    worthwhile: dict[MDP, list[Result]] = {}
    for result in first:
        is_wanted = scope.models is None or result.coverage is not None  # a mean gains little from more runs
        if is_wanted and _can_deepen(result, runs) and runs * coarse_work(result) <= most:
            worthwhile.setdefault(result.sample.case.mdp, []).append(result)
    results: list[Result] = []
    for mdp, earlier in worthwhile.items():
        claims = {r.claim for r in earlier} - {r.claim for r in (*first, *results) if r.verdict == "refuted"}
        is_finest = scope.is_default and algorithm.name == FLAGSHIP and mdp.name == PANEL[-1]
        finer = _FLAGSHIP_FINER_BATCHES if is_finest else _FINER_BATCHES
        budget = Budget(finer, max(finer, _most_work(scope, algorithm)))
        results += judge_model(deeper, [a for a in headline if a.claim.id in claims], mdp, budget)
    return results


def _can_deepen(result: Result, runs: int) -> bool:
    """Runs that must see each episode grow to fill their budget, so more of them would only be shorter."""
    if result.found_by != "panel" or not 0 < result.runs < runs or result.sample.cut_off:
        return False
    case = result.sample.case
    return (
        result.runs > _RUNS_OF_A_GLIMPSE
        and case.algorithm.batchable
        and case.claim.monitor is not None
        and not case.claim.exact_only
    )
