"""Judges claims on given models. Only this can give `holds`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.checking.confirming import confirmed
from rfcheck.checking.fitting import Allowance, fitted, planned_case
from rfcheck.checking.request import SECOND, Request, changed
from rfcheck.checking.results import Result, summarised
from rfcheck.checking.statistics import runs_to_certify
from rfcheck.checking.trials import Order, play, runs_in_python, samples
from rfcheck.checking.verdicts import Sample
from rfcheck.claims.catalogue import Assertion
from rfcheck.claims.claim import Case, Detail
from rfcheck.mdp.model import MDP
from rfcheck.mdp.specs import resolve

PANEL = (
    "random:S=2,A=2,H=2,seed=0",
    "random:S=3,A=2,H=3,seed=0",
    "riverswim:S=3,H=4",
    "lock:S=3,A=2,H=3,seed=0,slip=0.1",
    "fork:S=4,A=2,H=4,stage=1,rare=0.01",
    "random:S=5,A=2,H=5,seed=0",
)
# For guarantees that cover noise. Their rows have one and two successors, so that any bound on the branching meets one.
NOISY_PANEL = ("garnet:S=2,A=2,H=2,seed=0,branching=1,noisy=true", "garnet:S=4,A=3,H=3,seed=0,noisy=true")
_LEAST_RUNS = 64
_RUNS_OF_AN_INVARIANT = 2
_RUNS_WITH_SLACK = 20
_SECOND_SAMPLE = 8
_MOST_RUNS = 100_000


@dataclass(frozen=True)
class Budget:
    """Work for the runs of one model: what a finer engine may cost, and the most that is planned."""

    comfortable: float = 0.25 * SECOND
    most: float = 2 * SECOND
    traced: bool = False  # whether the first run records both sides along the way


OWN_MODEL_BUDGET = Budget(5 * SECOND, 100 * SECOND)
_IN_PYTHON = 3  # the most that is planned for a small model is this much larger for an algorithm in Python


@cache
def _panel(specs: tuple[str, ...], stationary: bool) -> tuple[MDP, ...]:
    suffix = ",stationary=true" * stationary
    models = (resolve(spec + suffix * spec.startswith(("random", "garnet"))) for spec in specs)
    return tuple(mdp for mdp in models if mdp.stationary or not stationary)


def default_panel(algorithm: Algorithm) -> Sequence[MDP]:
    """The fixed small models. An algorithm that has to see each episode gets the three smallest."""
    noisy = _panel(NOISY_PANEL, algorithm.stationary_only) if algorithm.learns_rewards else ()
    quiet = _panel(PANEL, algorithm.stationary_only)
    return (*quiet, *noisy) if algorithm.batchable else (*quiet[:3], *noisy[:1])


def judge_model(request: Request, assertions: Sequence[Assertion], mdp: MDP, budget: Budget) -> list[Result]:
    """One result per claim. Claims with the same settings share their runs."""
    groups: dict[object, list[Case]] = {}
    results = []
    for assertion in assertions:
        case = planned_case(request, assertion, mdp)
        if case.hypotheses_met:
            alone = case.claim.id if case.claim.experiment or case.claim.draw else None
            groups.setdefault((case.settings, case.claim.length, case.claim.kind, alone), []).append(case)
        else:
            results.append(_not_applicable(case))
    for cases in groups.values():
        results += judge_cases(request, *_sized(request, cases, budget), traced=budget.traced)
    declared = {assertion.claim.id: assertion.declared for assertion in assertions}
    results.sort(key=lambda result: list(declared).index(result.claim))
    return [result.but(declared=declared[result.claim]).noting(*mdp.origin.notes) for result in results]


def _sized(request: Request, cases: list[Case], budget: Budget) -> tuple[list[Case], int, int, float]:
    """The cases with settings that fit, the runs of a first and a second sample, and about what a run costs."""
    runs = request.runs or max(_runs_needed(case) for case in cases)
    most = max(budget.most, Budget.most * _IN_PYTHON) if runs_in_python(cases[0]) else budget.most
    comfortable, most = budget.comfortable * request.effort, most * request.effort
    allowance = Allowance(comfortable / max(runs, _LEAST_RUNS), most / _LEAST_RUNS)
    cases, work = fitted(request, cases, allowance)
    affordable = min(max(int(4 * most / max(work, 1.0)), _LEAST_RUNS), _MOST_RUNS)
    runs = request.runs or min(runs, affordable)
    return cases, runs, 0 if request.runs else min(_SECOND_SAMPLE * runs, affordable), work


def _runs_needed(case: Case) -> int:
    if case.claim.kind == "always":
        return _RUNS_OF_AN_INVARIANT if case.claim.experiment else _LEAST_RUNS // 8
    if case.guarantee.in_expectation:
        return _LEAST_RUNS
    return max(_LEAST_RUNS, int(1.25 * runs_to_certify(case.allowed_failure)))


def judge_cases(
    request: Request,
    cases: Sequence[Case],
    runs: int,
    second_runs: int = 0,
    work_per_run: float | None = None,
    *,
    traced: bool = False,
) -> list[Result]:
    """Judge cases that share their runs. A claim left open by a few failures gets one larger, fresh sample."""
    results = []
    for sample in played(request, cases, runs, traced, work_per_run):
        verdict = sample.verdict(request.alarms.spend())
        if verdict == "inconclusive" and second_runs > runs and _more_runs_could_tell(sample):
            (sample,) = played(request, [sample.case], second_runs, traced, work_per_run)
            verdict = sample.verdict(request.alarms.spend())
        result = summarised(sample, verdict)
        results.append(_confirmed(request, result) if verdict == "refuted" else result.noting(*_why(sample, result)))
    return results


def played(
    request: Request, cases: Sequence[Case], runs: int, traced: bool = False, work_per_run: float | None = None
) -> list[Sample]:
    """Fresh runs of cases that share them. The first few also measure the slack."""

    def detail(index: int) -> Detail:
        return Detail.TRACE if traced and index == 0 else Detail.SLACK if index < _RUNS_WITH_SLACK else Detail.VERDICT

    seed = request.fresh_seed()
    fresh = tuple(changed(case, seed=seed) for case in cases)
    label = f"{', '.join(case.claim.id for case in cases)} on {cases[0].mdp.name}"
    return samples(fresh, play([Order(fresh, range(runs), detail, work_per_run)], label)[0])


def _more_runs_could_tell(sample: Sample) -> bool:
    return sample.case.guarantee.in_expectation or sample.undecided < sample.case.allowed_failure * sample.runs


def _confirmed(request: Request, result: Result) -> Result:
    return confirmed(request, result.sample) or result.but(verdict="inconclusive").noting(
        "These runs break the claim, but fresh runs on a finer engine did not confirm it."
    )


def _why(sample: Sample, result: Result) -> list[str]:
    """What kept a result from being `holds`."""
    case, settings = sample.case, sample.case.settings
    notes = []
    if sample.cut_off:
        notes.append(f"{sample.cut_off} runs were cut off by the work budget; a larger effort raises it.")
    elif result.verdict == "inconclusive" and result.stopped is not None and result.stopped < sample.runs:
        notes.append(f"{sample.runs - result.stopped} runs had not stopped after {settings.last_episode:.3g} episodes.")
    if result.verdict == "vacuous":
        notes.append(
            f"Within {settings.last_episode:.3g} episodes the bound said no more than holds for free. These runs could "
            "have shown a fault in that stretch; they cannot show that the claim holds. That takes more episodes."
        )
    elif result.verdict == "inconclusive" and not notes:
        needed = runs_to_certify(case.allowed_failure)
        too_few = not case.guarantee.in_expectation and sample.runs < needed
        notes.append(f"It takes {needed} runs to show this δ." if too_few else "These runs settle it neither way.")
    return notes


def _not_applicable(case: Case) -> Result:
    mdp = case.mdp
    needs_stationary = case.algorithm.stationary_only and not mdp.stationary
    why = "the model is not stationary" if needs_stationary else f"at {case.settings.context(mdp)!r}"
    return Result(
        algorithm=case.algorithm.name,
        claim=case.claim.id,
        mdp=mdp.name,
        verdict="vacuous",
        sizes=(mdp.S, mdp.A, mdp.H),
        notes=(f"The theorem's hypotheses are not met: {why}.",),
    )
