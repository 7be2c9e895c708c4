"""Regret and stopping times as a result reports them: from runs fine enough not to inflate them."""

from typing import Any

from rfcheck.checking.results import Result, median
from rfcheck.checking.run_experiment import sample_of
from rfcheck.checking.run_results import figures_of
from rfcheck.checking.work import at_eta, cost_ratio
from rfcheck.engine.settings import Settings
from rfcheck.judge import thresholds
from rfcheck.judge.budget import Work
from rfcheck.judge.sample import Sample

_FEWEST_RUNS, _MOST_RUNS = 2, 16
_STOPPING_TIME = "stopping time"
_NO_FIGURES: dict[str, Any] = dict.fromkeys(("mean", "slack", "slack_interval", "slack_quantiles")) | {"figures": {}}


def with_fine_costs(results: list[Result], work: Work) -> list[Result]:
    """Batches inflate regret and stopping times by about η/2, so their values come from a few finer runs."""
    coarse = [result for result in results if _reports_a_coarse_cost(result)]
    fine: dict[Settings, Sample | None] = {}
    mended = {}
    for result in sorted(coarse, key=lambda result: not result.case.claim.is_cost):
        case = result.case
        if case.claim.is_cost or case.settings not in fine:  # any runs with these settings tell when they stop
            fine[case.settings] = _fine_sample(result, work)
        mended[result.claim] = _with_costs_of(fine[case.settings], result)
    return [mended.get(result.claim, result) for result in results]


def _reports_a_coarse_cost(result: Result) -> bool:
    if (result.eta or 0) <= thresholds.FINE_ETA or result.verdict == "refuted":
        return False
    return result.case.claim.is_cost or _STOPPING_TIME in result.figures


def _fine_sample(result: Result, work: Work) -> Sample | None:
    run_work = result.work / result.runs * cost_ratio(result.eta or thresholds.FINE_ETA, thresholds.FINE_ETA)
    is_needed = result.case.claim.is_cost and result.verdict != "vacuous"
    if any(run.cut_off for run in result.sample.trials) or (not is_needed and _FEWEST_RUNS * run_work > work.cheap):
        return None
    runs = min(max(int(work.cheap / 8 / run_work), _FEWEST_RUNS), _MOST_RUNS)
    return sample_of(at_eta(result.case, thresholds.FINE_ETA), runs)


def _with_costs_of(fine: Sample | None, result: Result) -> Result:
    """The result with the costs that these finer runs measured; with none, if there are no such runs."""
    if result.case.claim.is_cost:
        measured = {} if fine is None else {**figures_of(fine), "cost_runs": fine.size}
        return result.but(**_NO_FIGURES | measured)
    figures = {name: value for name, value in result.figures.items() if name != _STOPPING_TIME}
    if fine is not None:
        figures[_STOPPING_TIME] = median([run.episodes for run in fine.trials])
    return result.but(figures=figures)
