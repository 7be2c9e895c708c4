"""A claim about runs as a function of one constant, and where its computed margin says that it begins to fail."""

import math
from dataclasses import dataclass, replace

from rfcheck.checking.bracketing import Edge, bracket
from rfcheck.checking.request import Request
from rfcheck.checking.results import Result
from rfcheck.checking.run_results import run_result
from rfcheck.checking.search import computed
from rfcheck.checking.search.explore import search_claim
from rfcheck.checking.search.pilots import confirm_candidate, is_worth_confirming, pilot_sample
from rfcheck.checking.tightening import Searched, Tightening
from rfcheck.claims.run_claim import RunClaim
from rfcheck.judge import evidence
from rfcheck.judge.budget import SECOND
from rfcheck.judge.sample import Sample

_CONFIRMING_WORK = 5 * SECOND  # less than in a check, since next to the edge all of it is spent at every value
_GAP = 1.24
_MOST_ALTERNATIONS, _OVERSHOOT, _SETTLED = 6, 1.05, 1.03
_RETREATS = (1.0, 1.04, 1.1, 1.25, 1.6)  # from a computed edge that real runs do not bear out
_PILOT_RUNS = 32
_SURPRISE = 4.0  # so many times the failures predicted show that the edge lies further out
_QUICK_SHARE = 0.2
_SHARE_BESIDE_A_MARGIN = 0.2  # of a check's climb, which at the edge would take all of its allowance every time
_QUICK_FACTORS = (1.0, 16.0**-1, 16.0**2, 16.0**-4, 16.0**5, 16.0**-7)
_LEAST_FACTOR = 16.0**-10


@dataclass
class VariedRuns:
    request: Request
    claim: RunClaim
    constant: str
    sign: float
    of_claim: bool  # the constant is the lemma's, and not the algorithm's

    def __post_init__(self) -> None:
        budget = self.request.budget
        budget.work = budget.work._replace(confirmation=self.request.effort * _CONFIRMING_WORK)

    def at(self, value: float) -> tuple[Request, RunClaim]:
        change = {self.constant: self.sign * value}
        if self.of_claim:
            return self.request, self.claim.with_constants(**change)
        return self.request.but(algorithm=self.request.algorithm.with_constants(**change)), self.claim

    def search(self, value: float, share: float | None = None) -> Searched:
        """A value survives unless it is refuted: next to the edge, some failure is always predicted."""
        share = share or (_SHARE_BESIDE_A_MARGIN if self.claim.margin else 1.0)
        results, _ = search_claim(*self.at(value), None, share, shrink=False)
        refutation = next((result for result in results if result.verdict == "refuted"), None)
        return Searched("holds" if refutation is None else refutation.verdict, refutation)

    def _pilot(self, instance: Result, value: float) -> Sample:
        request, claim = self.at(value)
        case = replace(instance.case, algorithm=request.algorithm, claim=claim)
        return pilot_sample(request, case).grow_to(_PILOT_RUNS)

    def looks_refuted(self, instance: Result, value: float) -> bool:
        return is_worth_confirming(self._pilot(instance, value))

    def refute(self, instance: Result, value: float) -> Result | None:
        pilot = self._pilot(instance, value)
        return self._confirmed(pilot) if evidence.strength(pilot) > 0 else None

    def _confirmed(self, candidate: Sample) -> Result | None:
        judgement = confirm_candidate(self.request, candidate)
        return run_result(judgement, found_by="search") if judgement.verdict == "refuted" else None

    def gap(self, instance: Result) -> float:
        return _GAP

    def rounded(self, value: float, side: int) -> float:
        """To two digits, or three where that would lose over 5%."""
        unit = 10.0 ** (math.floor(math.log10(value / 2)) - 1)
        return float(f"{side * math.ceil(side * value / unit - 1e-9) * unit:.3g}")

    def begin(self, tightening: Tightening, start: float) -> float:
        """Find a first refutation more cheaply than whole searches would. Gives where they start if there is none."""
        if tightening.refutation is None and not self._by_computing(tightening, start):
            for value in (start * factor for factor in _QUICK_FACTORS):
                if (refutation := self.search(value, _QUICK_SHARE).tightest) is not None:
                    tightening.push(refutation, value)
                    break
        return start * _LEAST_FACTOR

    def _by_computing(self, tightening: Tightening, start: float) -> bool:
        searches = computed.margin_searches(*self.at(start))
        edges = [(edge, search) for search in searches if (edge := self._computed_edge(search, start))]
        for edge, search in sorted(edges, key=lambda pair: -pair[0].safer * pair[0].fails_at):
            for retreat in _RETREATS:
                value = self.rounded(edge.fails_at / retreat**edge.safer, -edge.safer)
                search.request, search.trust = self.at(value)[0], 1.0
                prediction = search.best(afresh=False)
                if prediction is None or (sample := search.try_out(prediction)) is None:
                    continue
                if is_worth_confirming(sample) and (refutation := self._confirmed(sample)):
                    tightening.safer = edge.safer
                    tightening.record(value, refutation)
                    if sample.failures > _SURPRISE * sample.size * computed.failure_rate(prediction.log_failures):
                        tightening.push(refutation, value)
                    return True
        return False

    def _computed_edge(self, search: computed.MarginSearch, start: float) -> Edge | None:
        """In turn: the best model at a value, and the furthest value that this model is predicted to refute."""

        def fails(value: float) -> bool:
            search.request = self.at(value)[0]
            return search.point is not None and search.score(search.point) > 0

        value, furthest = start, None
        for _ in range(_MOST_ALTERNATIONS):
            search.request = self.at(value)[0]
            safer = 1 if furthest is None else furthest.safer
            if search.best() is None or (edge := bracket(fails, value, 1.01, safer)) is None:
                break
            has_settled = furthest is not None and (edge.fails_at / furthest.fails_at) ** edge.safer < _SETTLED
            # Where it fails already, the best model is the cheapest. Just beyond, it is the one that comes closest.
            furthest, value = edge, edge.fails_at * _OVERSHOOT**edge.safer
            if has_settled:
                break
        return furthest
