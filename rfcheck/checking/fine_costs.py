"""Regret and stopping times as a result reports them: from runs fine enough not to inflate them."""

from rfcheck.checking.fitting import is_cost
from rfcheck.checking.results import Result, median, summarised
from rfcheck.checking.trials import sample_of
from rfcheck.checking.verdicts import FINE_ETA, Sample
from rfcheck.checking.work import Budget, at_eta, cost_ratio

_FINE_RUNS = 2, 16  # the fewest and the most that measure a cost
_STOPPING_TIME = "stopping time"


def with_fine_costs(results: list[Result], budget: Budget) -> list[Result]:
    """Batches inflate regret and stopping times by about η/2, so their values come from a few finer runs."""
    coarse = [r for r in results if (r.eta or 0) > FINE_ETA and r.verdict != "refuted" and _reports_a_cost(r)]
    fine: dict[object, Sample | None] = {}
    for result in sorted(coarse, key=lambda result: not is_cost(result.sample.case)):
        settings = result.sample.case.settings
        if is_cost(result.sample.case) or settings not in fine:  # any runs with these settings tell when they stop
            fine[settings] = _fine_sample(result, budget)
        results = [_with_costs_of(fine[settings], result) if other is result else other for other in results]
    return results


def _fine_sample(result: Result, budget: Budget) -> Sample | None:
    (fewest, most), case = _FINE_RUNS, result.sample.case
    work = result.work / result.runs * cost_ratio(result.eta or FINE_ETA, FINE_ETA)
    is_needed = is_cost(case) and result.verdict != "vacuous"
    if result.sample.cut_off or (not is_needed and fewest * work > budget.comfortable):
        return None
    return sample_of(at_eta(case, FINE_ETA), min(max(int(budget.comfortable / 8 / work), fewest), most))


def _reports_a_cost(result: Result) -> bool:
    return is_cost(result.sample.case) or _STOPPING_TIME in result.figures


def _with_costs_of(fine: Sample | None, result: Result) -> Result:
    """The result with the costs that these finer runs measured; with none, if there are no such runs."""
    if not is_cost(result.sample.case):
        times = {} if fine is None else {_STOPPING_TIME: median(fine.episodes)}
        return result.but(figures={k: v for k, v in result.figures.items() if k != _STOPPING_TIME} | times)
    measured = result.but(mean=None, slack=None, slack_interval=None, slack_quantiles=None, figures={})
    measured = measured if fine is None else summarised(fine, result.verdict)
    names = ("mean", "slack", "slack_interval", "slack_quantiles", "figures", "constant")
    return result.but(**{name: getattr(measured, name) for name in names}, cost_runs=fine and fine.runs)
