"""Which check catches each broken variant of the zoo, and for how much work."""

from rfcheck.checking.check import chosen_assertions
from rfcheck.checking.panel import Budget, judge_model
from rfcheck.checking.request import SECOND, Request
from rfcheck.checking.results import Result
from rfcheck.checking.search.explore import search_claim
from rfcheck.checking.stored import Record
from rfcheck.mutants.mutant import Mutant, mutants
from rfcheck.native.streams import derived_seed
from rfcheck.progress import track
from rfcheck.studies.scope import Scope

# Below this effort only that share of the zoo is hunted, since a smaller budget would only miss what it looks for.
_WHOLE_ZOO_FROM = 1.0
_RUNS_ON_OWN_MODELS = 12  # enough to refute a claim that every run breaks


class Catch(Record):
    variant: str
    way: str
    reason: str
    claim: str
    caught: bool
    mdp: str | None = None
    runs: int | None = None
    failures: int | None = None
    engine: str | None = None
    eta: float | None = None
    probes: int | None = None  # None for a claim with models of its own
    seconds: float  # of work, at 1e9 steps a second


class Catches(Record):
    broken: int
    correct: int
    catches: tuple[Catch, ...]


def zoo_catches(scope: Scope) -> Catches:
    """Hunt each broken variant on the first claim that it breaks, with no hint about the model and no shrinking."""
    broken = sorted((one for one in mutants().values() if one.breaks), key=lambda one: one.way != "parts")
    hunted = broken[: max(int(len(broken) * min(scope.effort / _WHOLE_ZOO_FROM, 1.0)), 1)]
    catches = (_hunt(mutant, scope) for mutant in track(hunted, "Hunting the zoo"))
    return Catches(broken=len(broken), correct=len(mutants()) - len(broken), catches=tuple(catches))


def _hunt(mutant: Mutant, scope: Scope) -> Catch:
    request = Request(mutant.algorithm, seed=derived_seed(scope.seed, mutant.name), effort=max(scope.effort, 1.0))
    (assertion,) = chosen_assertions(mutant.algorithm, mutant.breaks[:1], None)
    found: Result | None = None
    work, probes = 0.0, None
    if assertion.claim.models is None:
        found, summary = search_claim(request, assertion, None, shrink=False)
        work, probes = summary.work + (found.work if found else 0.0), summary.probes
    else:
        request.runs = _RUNS_ON_OWN_MODELS if assertion.claim.kind == "probability" else None
        for mdp in assertion.claim.models(mutant.algorithm):
            (result,) = judge_model(request, [assertion], mdp, Budget())
            work += result.work
            if result.verdict == "refuted":
                found = result
                break
    where = found.model_dump(include={"mdp", "runs", "failures", "engine", "eta"}) if found else {}
    return Catch(
        variant=mutant.name,
        way=mutant.way,
        reason=mutant.reason,
        claim=assertion.claim.id,
        caught=found is not None,
        probes=probes,
        seconds=work / SECOND,
        **where,
    )
