"""The result of a judgement on runs, with its figures, its reason and its witness."""

import math
from dataclasses import asdict
from statistics import fmean
from typing import Any

import numpy as np

from rfcheck.algorithms.setting import why_outside
from rfcheck.checking.playing import play_run
from rfcheck.checking.results import Result, coverage_of, median
from rfcheck.checking.run_experiment import played_case
from rfcheck.checking.witness import DRAWN_MODEL, RunWitness, StoredSettings, Violation
from rfcheck.claims.case import Case
from rfcheck.claims.monitor import Detail, Place
from rfcheck.claims.run_claim import procedure_of
from rfcheck.counting import count
from rfcheck.engine.settings import MOST_EPISODES
from rfcheck.judge import evidence
from rfcheck.judge.sample import Sample
from rfcheck.judge.verdicts import Judgement, untested
from rfcheck.mdp.json_form import to_json_dict
from rfcheck.shadowing.shadow import Shadowing, shadowing

_QUANTILES = (0.0, 0.1, 0.5, 0.9, 1.0)
_STEPS_VERIFIED = 60
_VERIFIED = "Python played"


def run_result(judgement: Judgement, **more: Any) -> Result:
    sample, verdict = judgement.sample, judgement.verdict
    case, runs = played_case(sample), sample.trials
    claim, settings, is_procedure = case.claim, case.settings, procedure_of(case.claim) is not None
    fields: dict[str, Any] = {"failures": None, **figures_of(sample)}
    if not claim.in_expectation and not claim.open_constant:
        fields |= coverage_of(judgement)
    if verdict == "refuted":
        how = judgement.reason or _how_confirmed(case)
        witness = witness_of(sample, how.partition(_VERIFIED)[0].strip())
        fields |= {"counterexample": witness, "notes": (witness.confirmed,)}
    elif reason := _how_runs_ended(judgement) or judgement.reason:
        fields["notes"] = (reason,)
    return Result(
        algorithm=case.algorithm.name,
        claim=claim.id,
        mdp=case.mdp.name,
        verdict=verdict,
        declared=claim.declared,
        source=claim.source,
        sizes=(case.mdp.S, case.mdp.A, case.mdp.H),
        engine="reference" if is_procedure else settings.engine,
        eta=None if is_procedure else settings.eta,
        delta=settings.delta,
        epsilon=settings.epsilon,
        episodes=None if is_procedure or settings.last_episode == MOST_EPISODES else settings.last_episode,
        runs=sample.size,
        undecided=sample.undecided,
        stopped=sum(run.stopped for run in runs) if case.algorithm.stops and not is_procedure else None,
        informative=sample.could_have_failed,
        p_value=evidence.against(sample).p_value,
        margin=min((run.margin for run in runs if run.margin is not None), default=None),
        bound=median([run.bound for run in runs if run.bound is not None]),
        work=sample.work,
        sample=sample,
        **fields | more,
    )


def figures_of(sample: Sample) -> dict[str, Any]:
    """The fields of a result that say how large the measured side was, and how tight the bound."""
    runs = sample.trials
    names = dict.fromkeys(name for run in runs for name in run.metrics)
    measured = [run.measured for run in runs if run.measured is not None]
    fields: dict[str, Any] = {
        "mean": fmean(measured) if measured and all(map(math.isfinite, measured)) else None,
        "constant": sample.constant if sample.experiment.open_constant else None,
        "figures": {name: median([run.metrics[name] for run in runs if name in run.metrics]) for name in names},
    }
    if slacks := [run.slack for run in runs if run.slack is not None]:
        least, most = zip(*slacks, strict=True)
        fields["slack"], fields["slack_interval"] = median(least), (median(least), median(most))
        fields["slack_quantiles"] = tuple(np.quantile(least, _QUANTILES, method="lower").tolist())
    return fields


def _how_confirmed(case: Case) -> str:
    if procedure_of(case.claim) is None and case.settings.eta is not None:
        return f"The runs were batched at η = {case.settings.eta:g}, which with one action is the algorithm's own law."
    if case.claim.kind == "always":
        return "One run is a counterexample."
    return "Confirmed on fresh runs." if procedure_of(case.claim) else "Confirmed on fresh runs of the exact engine."


def _how_far_verified(verified: Shadowing) -> str:
    if not verified.has_compiled_code:
        return f"{_VERIFIED} all of it."
    if verified.reached > verified.episodes[0]:
        return f"{_VERIFIED} each step of one run too, up to its violation."
    return f"{_VERIFIED} one run's steps too, up to episode {count(int(verified.reached))} and at its violation."


def _how_runs_ended(judgement: Judgement) -> str:
    """What a user can do about runs that were cut off, or did not stop."""
    sample, case = judgement.sample, played_case(judgement.sample)
    if cut_off := sum(run.cut_off for run in sample.trials):
        reached = count(max(run.episodes for run in sample.trials))
        sooner = ", or a larger ε or a shorter horizon, with which it stops sooner" if case.algorithm.stops else ""
        return f"The work budget cut off {cut_off} runs, by {reached} episodes. It takes a larger effort{sooner}."
    unstopped = sum(run.finding == "undecided" and not run.stopped for run in sample.trials)
    if judgement.verdict == "inconclusive" and unstopped and case.algorithm.stops and not procedure_of(case.claim):
        reached = count(case.settings.last_episode)
        return f"{unstopped} runs had not stopped after {reached} episodes. It takes more episodes, or a larger ε."
    return ""


def outside_hypotheses(case: Case) -> Result:
    """The result of a case that the theorem does not speak of."""
    mdp, settings = case.mdp, case.settings
    aim = f"ε = {settings.epsilon:g}" if settings.episodes is None else f"K = {count(settings.episodes)}"
    why = why_outside(case.algorithm, mdp) or f"`applies` is false here at δ = {settings.delta:g} and {aim}"
    judgement = untested(f"The theorem's hypotheses are not met: {why}.")
    return Result(
        algorithm=case.algorithm.name,
        claim=case.claim.id,
        mdp=mdp.name,
        verdict=judgement.verdict,
        declared=case.claim.declared,
        sizes=(mdp.S, mdp.A, mdp.H),
        notes=(judgement.reason,),
    )


def witness_of(sample: Sample, confirmed: str) -> RunWitness:
    """The witness of a sample that refutes its claim. Its earliest violation is played again, beside Python."""
    case, runs = played_case(sample), sample.trials
    claim, broken = case.claim, [index for index, run in enumerate(runs) if run.finding == "violated"]
    # A mean can pass its bound by less than any one run must, to count as a violation.
    index = min(broken, key=lambda i: (runs[i].place or Place(0)).episode, default=0)
    episode = (runs[index].place or Place(runs[index].episodes)).episode
    with shadowing([episode], _STEPS_VERIFIED) as verified:
        (first,) = play_run([case], index, Detail.EVIDENCE)
    if first.finding != "violated":  # an agent may have randomness of its own
        first = runs[index]
    drawn = {DRAWN_MODEL: to_json_dict(case.model(index))} if claim.draws_models else {}
    return RunWitness(
        algorithm=case.algorithm.name,
        claim=claim.id,
        statement=claim.statement,
        sides=claim.sides,
        model=to_json_dict(case.mdp),
        settings=StoredSettings(**asdict(case.settings)),
        reward_class=None if claim.rewards is None else claim.rewards.to_json_dict(),
        runs=sample.size,
        failures=sample.failures,
        allowed_failure=None if claim.in_expectation else case.allowed_failure,
        mean=fmean(run.measured or 0.0 for run in runs) if claim.in_expectation else None,
        p_value=evidence.against(sample).p_value,
        confirmed=f"{confirmed} {_how_far_verified(verified)}",
        violation=Violation(
            run=index,
            **(first.place or Place(0))._asdict(),
            measured=first.measured,
            bound=first.bound,
            evidence={**first.evidence, **drawn},
        ),
    )
