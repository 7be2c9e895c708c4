"""Judges a lemma about n draws from p. The search picks S, p and n; fresh draws then decide, by an exact test."""

import inspect
import math
from dataclasses import dataclass
from numbers import Real
from statistics import fmean
from typing import Any

import numpy as np

from rfcheck.checking.lemmas.cases import Point, case_at, confirmation, sides_of
from rfcheck.checking.lemmas.deterministic import result_of, witness_at
from rfcheck.checking.lemmas.search import NOT_MET, Search, simplest
from rfcheck.checking.lemmas.witness import Draws
from rfcheck.checking.results import Result
from rfcheck.checking.statistics import AlarmBudget, binomial_tail, clopper_pearson, runs_to_certify
from rfcheck.claims.claim import Claim
from rfcheck.errors import UserCodeError
from rfcheck.lemmas.inputs import Known
from rfcheck.lemmas.scoring import Sides, called
from rfcheck.native.streams import derived_seed

ENGINE = "draws"
_CASES = 400
_DRAWS_OF_A_PROBE = 16
_FINALISTS = 4
_LEAST_DRAWS = 400
_MOST_DRAWS = 40_000
_SECOND_SAMPLE = 10


@dataclass(frozen=True)
class Sample:
    """Draws at one case. One that does not meet the hypotheses keeps the lemma."""

    seed: int
    allowed: float
    cases: list[Known]
    sides: list[Sides | None]

    @property
    def ratios(self) -> list[float]:
        return [NOT_MET if sides is None or sides.right == math.inf else sides.ratio for sides in self.sides]

    @property
    def critical(self) -> int:
        """The draw at the 1 − δ quantile of left ÷ right: the lemma is tight if that is 1."""
        met = sum(value > NOT_MET for value in self.ratios)
        return int(np.argsort(self.ratios)[-1 - min(int(self.allowed * len(self.sides)), max(met - 1, 0))])

    @property
    def score(self) -> float:
        return self.ratios[self.critical]


def sample_at(lemma: Claim, case: Known, delta: float, draws: int, seed: int) -> Sample:
    kind: Any = lemma.inputs[lemma.drawn[0]]
    cases: list[Known] = [{**case, lemma.drawn[0]: row} for row in kind.draws(case, draws, np.random.default_rng(seed))]
    return Sample(seed, _allowed_failure(lemma, case, delta), cases, [sides_of(lemma, one) for one in cases])


def _allowed_failure(lemma: Claim, case: Known, delta: float) -> float:
    if not callable(lemma.failure):
        return float(case.get("delta", delta)) if lemma.failure is None else lemma.failure
    arguments = [case[name] for name in inspect.signature(lemma.failure).parameters]
    value = called(lemma.failure, arguments, lambda: f"for the failure probability of {lemma.id}")
    if not isinstance(value, Real) or not float(value) >= 0:
        raise UserCodeError(f"The failure probability of {lemma.id} is {value!r}.")
    return min(float(value), 1.0)


def judge(lemma: Claim, delta: float, seed: int, effort: float, alarms: AlarmBudget) -> list[Result]:
    """One result for each of the tightest choices of sizes, up to the first that refutes the lemma."""
    fixed = {"delta": delta}

    def probe(point: Point, draws: int = _DRAWS_OF_A_PROBE) -> Sample:
        return sample_at(lemma, case_at(lemma, point, fixed), delta, draws, derived_seed(seed, "probe"))

    def fails_plainly(point: Point) -> bool:
        sample = probe(point, 4 * _DRAWS_OF_A_PROBE)
        return fmean(value > 1 for value in sample.ratios) > (1 + sample.allowed) / 2

    search = Search(lemma, lambda point: probe(point).score, seed, enough=2.0)
    results = []
    for index, lead in enumerate(search.run(int(effort * _CASES / lemma.cost))[:_FINALISTS]):
        point = simplest(lemma, lead.point, fails_plainly, most=30) if fails_plainly(lead.point) else lead.point
        results.append(judged_afresh(lemma, case_at(lemma, point, fixed), delta, derived_seed(seed, index), alarms))
        if results[-1].verdict == "refuted":
            break
    nothing = result_of(lemma, None, None, verdict="vacuous", engine=ENGINE)
    return results or [nothing.noting(f"None of the {search.tried:,} cases tried met the hypotheses.")]


def judged_afresh(lemma: Claim, case: Known, delta: float, seed: int, alarms: AlarmBudget) -> Result:
    """The verdict of fresh draws. If they leave it open, of one larger sample."""
    draws = max(_LEAST_DRAWS, 2 * runs_to_certify(_allowed_failure(lemma, case, delta)))
    for attempt, size in enumerate(min(size, _MOST_DRAWS) for size in (draws, _SECOND_SAMPLE * draws)):
        result = judged_on(lemma, sample_at(lemma, case, delta, size, derived_seed(seed, attempt)), alarms.spend())
        if result.verdict != "inconclusive" or size == _MOST_DRAWS:
            break
    return result


def judged_on(lemma: Claim, sample: Sample, level: float) -> Result:
    """The verdict of one sample whose size was fixed beforehand. Its worst draw is confirmed in high precision."""
    draws, failures = len(sample.sides), sum(value > 1 for value in sample.ratios)
    p_value, interval = binomial_tail(failures, draws, sample.allowed), clopper_pearson(draws - failures, draws)
    fields: dict[str, Any] = {"verdict": "inconclusive", "runs": draws, "failures": failures, "p_value": p_value}
    worst = sample.cases[int(np.argmax(sample.ratios))]
    if p_value <= level and (found := confirmation(lemma, worst)).sides is not None and found.is_violation:
        record = Draws(
            seed=sample.seed, draws=draws, failures=failures, allowed_failure=sample.allowed, p_value=p_value
        )
        fields |= {
            "verdict": "refuted",
            "counterexample": witness_at(lemma, worst, found.sides, found.how, sample=record),
        }
    elif sample.score == NOT_MET or sample.allowed >= 1:
        fields["verdict"] = "vacuous"
    elif 1 - interval[0] <= sample.allowed or sample.allowed == failures == 0:
        fields["verdict"] = "holds"
    fields |= {"allowed_failure": sample.allowed, "coverage": 1 - failures / draws, "coverage_interval": interval}
    return result_of(lemma, sample.cases[sample.critical], sample.sides[sample.critical], engine=ENGINE, **fields)
