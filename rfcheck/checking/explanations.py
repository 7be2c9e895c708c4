"""Results that say what kept them from a verdict."""

import math

from rfcheck.checking.results import Result, summarised
from rfcheck.checking.scope import count
from rfcheck.checking.setting import why_outside
from rfcheck.checking.statistics import runs_to_certify
from rfcheck.checking.verdicts import Sample, Verdict
from rfcheck.checking.work import LEAST_RUNS
from rfcheck.claims.claim import Case


def explained(sample: Sample, verdict: Verdict) -> Result:
    """The result, with what kept it from `holds`."""
    case, result = sample.case, summarised(sample, verdict)
    if sample.cut_off:
        sooner = ", or a larger ε or a shorter horizon, with which it stops sooner" * case.algorithm.stops
        when = f"The work budget cut off {sample.cut_off} runs, by {count(max(sample.episodes))} episodes."
        return result.noting(f"{when} It takes a larger effort{sooner}.")
    if verdict != "inconclusive":
        return result
    if result.stopped is not None and result.stopped < sample.runs and sample.undecided:
        unstopped = sample.runs - result.stopped
        return result.noting(f"{unstopped} runs had not stopped after {case.settings.last_episode:.3g} episodes.")
    needed = runs_to_certify(case.allowed_failure)
    if not case.guarantee.in_expectation and sample.runs < needed:
        return result.noting(f"It takes {count(needed)} runs to show this δ.")
    if (
        case.guarantee.in_expectation
        and (result.mean or 0) < (result.bound or 0) < sample.span[1] / LEAST_RUNS < math.inf
    ):
        return result.noting(
            f"The mean is below its bound, but a rare run could reach {count(sample.span[1])}, and these runs are too "
            "few to rule that out. It takes a K at which the bound is nearer to that: leave episodes out."
        )
    if sample.is_too_coarse:
        return result.noting("These runs come near the bound, where it takes a finer η: raise the effort.")
    return result.noting("These runs settle it neither way.")


def not_applicable(case: Case) -> Result:
    """The result of a case that the theorem does not speak of."""
    mdp, settings = case.mdp, case.settings
    aim = f"ε = {settings.epsilon:g}" if settings.episodes is None else f"K = {count(settings.episodes)}"
    why = why_outside(case.algorithm, mdp) or f"`applies` is false here at δ = {settings.delta:g} and {aim}"
    return Result(
        algorithm=case.algorithm.name,
        claim=case.claim.id,
        mdp=mdp.name,
        verdict="vacuous",
        sizes=(mdp.S, mdp.A, mdp.H),
        notes=(f"The theorem's hypotheses are not met: {why}.",),
    )
