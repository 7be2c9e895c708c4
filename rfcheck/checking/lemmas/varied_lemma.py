"""A lemma over inputs as a function of one constant."""

import math
from dataclasses import dataclass, field, replace

from rfcheck.checking.lemmas import deterministic, sampled
from rfcheck.checking.lemmas.case_experiment import CaseExperiment
from rfcheck.checking.lemmas.cases import Point, restore
from rfcheck.checking.lemmas.draws import SUMMED, CrossingExperiment, DrawExperiment
from rfcheck.checking.lemmas.larger_sizes import POWER
from rfcheck.checking.lemmas.lemma_request import LemmaRequest
from rfcheck.checking.lemmas.lemma_results import TIGHTEST
from rfcheck.checking.results import Result
from rfcheck.checking.tightening import Searched
from rfcheck.judge.verdicts import combined

_GAP, _GAP_OF_DRAWS = 1.004, 1.03  # draws cannot settle a value very near the edge


@dataclass
class VariedLemma:
    request: LemmaRequest
    constant: str
    sign: float
    starts: list[Point] = field(default_factory=list)  # where the earlier searches ended

    def at(self, value: float) -> LemmaRequest:
        lemma = self.request.lemma.with_constants(**{self.constant: self.sign * value})
        return replace(self.request, lemma=lemma, seed=self.request.budget.fresh_seed())

    def search(self, value: float) -> Searched:
        request = self.at(value)
        results = sampled.check(request) if request.lemma.drawn else [deterministic.check(request, self.starts)]
        verdict = combined(result.verdict for result in results)
        tightest = max(results, key=lambda result: (result.verdict == "refuted", result.figures.get(TIGHTEST, 0)))
        is_unbounded = any(POWER in result.figures for result in results)
        return Searched(verdict, None if verdict == "vacuous" else tightest, is_unbounded)

    def _experiment(self, request: LemmaRequest, instance: Result) -> CaseExperiment:
        lemma, delta = request.lemma, instance.delta or request.delta
        case = restore(lemma, instance.worst_case or {})
        if not lemma.drawn:
            return CaseExperiment(lemma, case)
        return (CrossingExperiment if instance.engine == "crossing" else DrawExperiment)(lemma, case, delta)

    def looks_refuted(self, instance: Result, value: float) -> bool:
        is_summed = instance.engine in SUMMED
        return self._experiment(self.at(value), instance).pilot_ratio(self.request.seed, is_summed) > 1

    def refute(self, instance: Result, value: float) -> Result | None:
        request = self.at(value)
        result = request.result_on(self._experiment(request, instance))
        return result if result.verdict == "refuted" else None

    def gap(self, instance: Result) -> float:
        return _GAP_OF_DRAWS if instance.engine in ("draws", "paths", "crossing") else _GAP

    def rounded(self, value: float, side: int) -> float:
        """To four digits."""
        unit = 10.0 ** (math.floor(math.log10(value)) - 3)
        return float(f"{side * math.ceil(side * value / unit - 1e-9) * unit:.4g}")
