"""What a check of one lemma over inputs was asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from rfcheck.checking.lemmas.case_experiment import CaseExperiment
from rfcheck.checking.lemmas.cases import Point, case_at
from rfcheck.checking.lemmas.draws import DRAW_WORK
from rfcheck.checking.lemmas.lemma_results import lemma_result
from rfcheck.checking.request import DEFAULT_DELTA
from rfcheck.checking.results import Result
from rfcheck.errors import number_between, whole_number
from rfcheck.judge import thresholds
from rfcheck.judge.budget import Budget
from rfcheck.judge.decide import judge
from rfcheck.lemmas.inputs import Count, Known
from rfcheck.lemmas.statement import Lemma
from rfcheck.seeds import derived_seed


@dataclass(frozen=True)
class LemmaRequest:
    lemma: Lemma
    delta: float
    seed: int  # of its search; the judge draws its own from the budget
    effort: float
    budget: Budget
    searches_delta: bool = False  # the user gave no δ
    pushes: bool = False  # it seeks the largest violation, and not the plainest

    def case(self, point: Point, over: Lemma | None = None) -> Known:
        """The case at a point of the lemma's inputs, or of those of `over`. A path runs to the largest n."""
        fixed: dict[str, Any] = {"delta": self.delta} if self.lemma.drawn else {}
        if self.lemma.for_all:
            fixed["n"] = np.floor(cast(Count, self.lemma.inputs["n"]).most)
        return case_at(over or self.lemma, point, fixed)

    def result_on(self, experiment: CaseExperiment) -> Result:
        (budget,) = self.budget.split(1, self.budget.work)
        return lemma_result(judge(experiment, budget, experiment.first_trials))


def lemma_requests(
    lemmas: Sequence[Lemma], delta: float | None, seed: int, effort: float, searches_delta: bool = False
) -> list[LemmaRequest]:
    """One for each lemma. They share one chance of a false alarm, and a search of δ starts from `delta`."""
    fixed = number_between("delta", DEFAULT_DELTA if delta is None else delta, 0, 1)
    seed, effort = whole_number("seed", seed, 0), number_between("effort", effort, 0)
    false_alarm = thresholds.FALSE_ALARM / max(sum(bool(lemma.drawn) for lemma in lemmas), 1)
    requests = []
    for lemma in lemmas:
        budget = Budget(derived_seed(seed, lemma.id, "judge"), DRAW_WORK.times(max(effort, 1)), false_alarm)
        searches = searches_delta or delta is None
        requests.append(LemmaRequest(lemma, fixed, derived_seed(seed, lemma.id), effort, budget, searches))
    return requests
